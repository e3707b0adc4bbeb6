"""Designs: plain values by name, such as {"n_cells": 500, "counts_per_cell": 2000}."""

import hashlib
import itertools
import json
import math
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from .._arguments import listing, number, whole_number
from ._words import text_of

Design: TypeAlias = Mapping[str, Any]
Grid: TypeAlias = Mapping[str, Any] | Iterable[Design] | pd.DataFrame
Numbers: TypeAlias = float | Iterable[float]
WholeNumbers: TypeAlias = int | Iterable[int]
Proportions: TypeAlias = "Mapping[str, float] | pd.Series[float] | Iterable[Mapping[str, float]]"

DEPTHS = ("counts_per_cell", "total_counts", "reads_per_cell")
_WHOLE = ("n_cells", "n_cells_second", "n_donors")


def designs_of(grid: Grid) -> list[Design]:
    """A mapping is crossed, and a table or a list is taken row by row. None and repeated designs are left out."""
    rows: Iterable[Mapping[Any, Any]]
    if isinstance(grid, pd.DataFrame):
        rows = grid.astype(object).where(grid.notna(), None).to_dict("records")
    elif isinstance(grid, Mapping):
        axes = [values_of(name, values) for name, values in grid.items()]
        rows = (dict(zip(grid, values, strict=True)) for values in itertools.product(*axes))
    elif np.iterable(grid):
        rows = grid
    else:
        raise TypeError(f"grid must be a mapping, a DataFrame or a list of designs, not {grid!r}")
    designs = {key_of(design): design for design in map(_checked, rows)}
    if not designs:
        raise ValueError("the grid has no design")
    return list(designs.values())


def values_of(name: str, values: Any) -> list[Any]:
    """One value, or several, as a list."""
    if name == "proportions" and isinstance(values, pd.Series):
        return [values.to_dict()]
    if isinstance(values, str | Mapping) or not np.iterable(values):
        return [values]
    if not (values := list(values)):
        raise ValueError(f"{name} is empty; give at least one value")
    return list(values)


def key_of(design: Design) -> str:
    return json.dumps(design, sort_keys=True)


def child_seed(seed: int, *purpose: object) -> int:
    """The same on every machine, and unrelated for different purposes."""
    return int.from_bytes(hashlib.sha256(json.dumps([seed, *purpose]).encode()).digest()[:8]) >> 1


def columns_of(design: Design) -> dict[str, Any]:
    """A design as the cells of a table, where shares are text."""
    return {
        name: ", ".join(f"{part}={text_of(share)}" for part, share in value.items())
        if isinstance(value, Mapping)
        else value
        for name, value in design.items()
    }


def _checked(design: object) -> Design:
    if not isinstance(design, Mapping):
        raise TypeError(f"a design maps names to values, such as {{'n_cells': 500}}; it cannot be {design!r}")
    given = {str(name): value for name, value in design.items() if value is not None}
    for name, value in given.items():
        if name in _WHOLE:
            whole_number(name, value, minimum=1)
        elif name in DEPTHS and not 0 < number(name, value) < math.inf:
            raise ValueError(f"{name} must be a positive number, not {value}")
    if not given:
        raise ValueError("a design has no values; give at least n_cells")
    if len(depths := [name for name in DEPTHS if name in given]) > 1:
        raise ValueError(f"give one measure of depth, not {listing(depths)}")
    return {name: _plain(name, value) for name, value in given.items()}


def _plain(name: str, value: object) -> Any:
    """1e3 and 1000 are one value, so that they get one seed."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | bool | Integral):
        return value
    if isinstance(value, Real):
        return int(float(value)) if float(value).is_integer() and abs(float(value)) < 2**53 else float(value)
    if isinstance(value, Mapping):
        return {str(part): _plain(name, share) for part, share in value.items()}
    raise TypeError(f"a value of {name} must be a number, text or a mapping, not {value!r}")
