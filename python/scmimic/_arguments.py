"""Checks of the arguments that many calls share."""

from collections.abc import Collection, Iterable, Sequence
from numbers import Integral, Real
from typing import TypeAlias

import numpy as np

Rng: TypeAlias = int | Sequence[int] | np.random.SeedSequence | np.random.Generator | np.random.BitGenerator | None

# Seeds and numbers are stored in AnnData files, whose integers are signed.
_INTEGER_LIMIT = 2**63


def seed_of(rng: Rng) -> int:
    """The seed to use and record. An integer is its own seed, so a recorded one repeats the result."""
    if isinstance(rng, Integral) and 0 <= int(rng) < _INTEGER_LIMIT:
        return int(rng)
    try:
        return int(np.random.default_rng(rng).integers(_INTEGER_LIMIT))
    except (TypeError, ValueError) as error:
        raise type(error)(f"rng must be a non-negative integer, a NumPy Generator or None, not {rng!r}") from None


def number(name: str, value: object) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}")
    return float(value)


def optional_number(name: str, value: object) -> float | None:
    return None if value is None else number(name, value)


def whole_number(name: str, value: object, *, minimum: int = 0, limit: int = _INTEGER_LIMIT) -> int:
    """Takes 1e6 as well as 1_000_000."""
    real = number(name, value)
    if not (real.is_integer() and real >= minimum):
        raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value}")
    if real >= limit:
        raise ValueError(f"{name} is too large: {value}")
    return int(real)


def one_of(name: str, value: str, choices: Collection[str]) -> str:
    if value not in choices:
        raise ValueError(f"{name} must be one of {listing(choices)}, not {value!r}")
    return value


def names_of(names: Iterable[object]) -> list[str]:
    """One name may stand for a list of one."""
    return [names] if isinstance(names, str) else [str(name) for name in names]


def listing(names: Iterable[object], *, most: int = 30) -> str:
    """Names for an error message."""
    names = list(names)
    shown = ", ".join(repr(str(name)) for name in names[:most]) or "none"
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"
