"""Designs and scores as text."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

import pandas as pd


class Axis(NamedTuple):
    title: str
    unit: str


AXES = {
    "n_cells": Axis("Cells", "cells"),
    "n_cells_second": Axis("Cells in the second group", "cells in the second group"),
    "n_donors": Axis("Donors", "donors"),
    "counts_per_cell": Axis("Counts per cell", "counts a cell"),
    "reads_per_cell": Axis("Reads per cell", "reads a cell"),
    "total_counts": Axis("Counts per library", "counts a library"),
}


def text_of(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, Real):
        return str(value)
    return f"{float(value):,.0f}" if 999.5 <= abs(float(value)) < 1e15 else f"{float(value):.3g}"


def phrase(row: "pd.Series[Any]", columns: Iterable[str]) -> str:
    values = {name: text_of(row[name]) for name in columns if pd.notna(row[name])}
    return ", ".join(f"{text} {AXES[name].unit}" if name in AXES else f"{name} {text}" for name, text in values.items())


def interval(row: "pd.Series[Any]", metric: str) -> str:
    mean, low, high = (text_of(row[metric + part]) for part in ("", "_low", "_high"))
    return mean if pd.isna(row[f"{metric}_se"]) else f"{mean} (95% CI {low} to {high})"
