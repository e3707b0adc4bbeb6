"""Checks of the arguments that many calls share."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

Rng: TypeAlias = int | Sequence[int] | np.random.SeedSequence | np.random.Generator | np.random.BitGenerator | None

# Seeds and numbers are stored in AnnData files, whose integers are signed.
_INTEGER_LIMIT = 2**63
# A fresh seed survives R and JSON, which keep it as a double and print 15 digits.
_FRESH_SEED_LIMIT = 10**15


def seed_of(rng: Rng) -> int:
    """The seed to use and record. An integer is its own seed, so a recorded one repeats the result."""
    if isinstance(rng, Integral) and 0 <= int(rng) < _INTEGER_LIMIT:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(_FRESH_SEED_LIMIT if rng is None else _INTEGER_LIMIT))
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be a non-negative integer, a NumPy Generator or None, not {rng!r}") from None


def number(name: str, value: object) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r:.80}")
    try:
        return float(value)
    except OverflowError:
        raise ValueError(f"{name} is too large") from None


def flag(name: str, value: object) -> bool:
    """Refuses what is merely true, such as the text "False"."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r:.80}")
    return bool(value)


def optional_number(name: str, value: object) -> float | None:
    return None if value is None else number(name, value)


def share(name: str, value: object) -> float:
    if not 0 <= (real := number(name, value)) <= 1:
        raise ValueError(f"{name} must lie from 0 to 1, not {value}")
    return real


def bounds(name: str, value: Any) -> tuple[float, float]:
    """One number stands for both ends."""
    ends = list(value) if np.ndim(value) == 1 else [value, value]
    if len(ends) != 2:
        raise ValueError(f"{name} must be a number or a range (low, high), not {value!r}")
    return number(name, ends[0]), number(name, ends[1])


def numbers_by_name(name: str, values: object) -> dict[str, float]:
    if not isinstance(values, pd.Series | Mapping):
        raise TypeError(f"{name} must map names to numbers, not be {values!r:.80}")
    named = {str(key): number(f"{name}[{key!r}]", value) for key, value in values.items()}
    if len(named) < len(values):
        raise ValueError(f"{name} has a name twice: {listing(values.keys())}")
    return named


def whole_number(name: str, value: object, *, minimum: int = 0, limit: int = _INTEGER_LIMIT) -> int:
    """Takes 1e6 as well as 1_000_000."""
    real = number(name, value)
    if not (real.is_integer() and real >= minimum):
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value}")
    if real >= limit:
        raise ValueError(f"{name} is too large: {value}")
    return int(real)


def one_of(name: str, value: str, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {listing(choices)}, not {value!r}")
    return value


def data_frame(name: str, value: object) -> pd.DataFrame:
    if not isinstance(value, pd.DataFrame):
        raise TypeError(f"{name} must be a DataFrame, not {value!r:.80}")
    if not value.columns.is_unique:
        raise ValueError(f"{name} has several columns named {listing(value.columns[value.columns.duplicated()])}")
    return value


def table_of_numbers(name: str, values: Any) -> pd.DataFrame:
    """Missing values become NaN."""
    try:
        table = pd.DataFrame(values)
        # The detour, which takes every kind of missing value, is slow.
        return (table if (table.dtypes == np.float64).all() else table.astype("Float64")).astype(float)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} must hold numbers only, in a column or a table ({error})") from None


def ensure_known(kind: str, names: Iterable[str], known: Collection[str]) -> None:
    """For the model's cell types, and the levels of its covariates."""
    if unknown := [name for name in dict.fromkeys(names) if name not in known]:
        raise KeyError(f"the model has no {kind} {listing(unknown)}; it has {listing(known)}")


def names_of(names: object) -> list[str]:
    """One name may stand for a list of one."""
    return [str(name) for name in names] if isinstance(names, Iterable) and not isinstance(names, str) else [str(names)]


def listing(names: Iterable[object], *, most: int = 30) -> str:
    """Names for an error message."""
    names = list(names)
    shown = ", ".join(repr(str(name)) for name in names[:most]) or "none"
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
