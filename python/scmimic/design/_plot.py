"""The curves of a study."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from .._report import style
from ._grid import text_of
from ._tables import select

if TYPE_CHECKING:
    from ._study import Study

_LABELS = {
    "n_cells": "Cells",
    "n_donors": "Donors",
    "counts_per_cell": "Counts per cell",
    "reads_per_cell": "Reads per cell",
    "total_counts": "Counts per library",
}
_UNITS = {"n_cells": "cells", "n_donors": "donors", "counts_per_cell": "counts", "reads_per_cell": "reads"}
_DASHES = ("-", "--", ":", "-.")


def curves(study: "Study", metrics: list[str] | None, x: str | None, where: dict[str, Any]) -> Figure:
    """A panel for each score, and a line for each analysis and each value of the grid's other axes."""
    goal, axes = study._goal, study._scores.axes
    metrics = metrics or [name for name in study._scores.metrics if goal.about(name).is_plotted]
    metrics = metrics or [study._metric(None)]
    where = {**study._defaults(), **where}
    rows = select(study.table, where)
    x = x or max(
        axes, key=lambda axis: (rows[axis].dtype.kind in "iuf" and rows[axis].nunique() > 1, rows[axis].nunique())
    )
    if x not in rows:
        raise KeyError(f"the study has no column {x!r} to plot along")
    # An axis that x determines, such as a depth that goes with each number of cells, makes no lines of its own.
    lines = [name for name in [goal.analysis, *axes] if rows.groupby(x)[name].nunique(dropna=False).max() > 1]
    n_columns = min(len(metrics), 3)
    with style.panels(-(-len(metrics) // n_columns), n_columns, height=2.7) as (figure, grid):
        for panel, metric in zip(grid.flat, metrics, strict=False):
            about = goal.about(metric)
            handles = _draw(panel, rows, x, metric, lines, goal.analysis)
            panel.set(title=style.literal(about.label, most=48), xlabel=style.literal(_LABELS.get(x, x)))
            if about.reference:
                panel.axhline(where[about.reference], color=style.GREY, linestyle="--", linewidth=1)
        for panel in grid.flat[len(metrics) :]:
            panel.remove()
        if lines:
            _legend(figure, handles)
    return figure


def breakdown(study: "Study", name: str, where: dict[str, Any]) -> Figure:
    """A line for each design. With several analyses, a line for each, and a panel for each of three designs."""
    goal, axes, rows = study._goal, study._scores.axes, study.breakdowns[name]
    about = goal.breakdowns[name]
    rows = select(rows, {**{key: value for key, value in study._defaults().items() if key in rows}, **where})
    varying = [axis for axis in axes if rows[axis].nunique() > 1]
    parts, lines = [rows], varying
    if rows[goal.analysis].nunique() > 1:
        lines = [goal.analysis]
        parts = [part for _, part in rows.groupby(axes, dropna=False)]
        parts = [parts[at] for at in np.unique(np.linspace(0, len(parts) - 1, 3).astype(int))]
    with style.panels(1, len(parts), height=3.2) as (figure, grid):
        for panel, part in zip(grid.flat, parts, strict=True):
            handles = _draw(panel, part, name, about.metric, lines, goal.analysis)
            title = _label(part.iloc[0], varying, goal.analysis) if len(parts) > 1 else ""
            panel.set(xlabel=about.label, ylabel=goal.about(about.metric).label, title=style.literal(title, most=48))
        if lines:
            _legend(figure, handles)
    return figure


def _legend(figure: Figure, handles: dict[str, Artist]) -> None:
    """Above the panels, or beside them if a row of the labels would not fit."""
    if max(map(len, handles)) * min(len(handles), 5) <= 100:
        style.legend(figure, handles)
    else:
        labels = [f" {style.literal(label, most=48)}" for label in handles]
        figure.legend(list(handles.values()), labels, loc="outside right upper", fontsize="small")


def _draw(panel: Axes, rows: pd.DataFrame, x: str, metric: str, lines: list[str], analysis: str) -> dict[str, Artist]:
    rows = rows[rows[x].notna()]
    is_numeric = rows[x].dtype.kind in "iuf"
    ticks = np.sort(rows[x].unique()) if is_numeric else rows[x].unique()
    rows = rows.assign(_at=rows[x] if is_numeric else pd.Index(ticks).get_indexer(pd.Index(rows[x])))
    handles: dict[str, Artist] = {}
    parts = [part for _, part in rows.groupby(lines, sort=False, dropna=False)] if lines else [rows]
    for index, part in enumerate(parts):
        part, colour = part.sort_values("_at"), style.colour(index)
        dashes = _DASHES[index // len(style.PALETTE) % len(_DASHES)] if is_numeric else ""
        (line,) = panel.plot(part["_at"], part[metric], color=colour, linestyle=dashes, marker="o", markersize=3)
        limits = part["_at"], part[f"{metric}_low"], part[f"{metric}_high"]
        if is_numeric and len(part) > 1:
            panel.fill_between(*limits, color=colour, alpha=0.15, linewidth=0)
        else:
            panel.vlines(*limits, color=colour, linewidth=1)
        handles[_label(part.iloc[0], lines, analysis)] = line
    if not is_numeric:
        panel.set_xticks(range(len(ticks)), [style.literal(tick, most=24) for tick in ticks], rotation=20, ha="right")
        return handles
    if ticks[0] > 0 and np.median(ticks) < 0.4 * (ticks[0] + ticks[-1]):
        panel.set_xscale("log")
    if len(ticks) <= 11:
        panel.set_xticks(ticks, [_short(tick) for tick in ticks])
        panel.xaxis.set_minor_locator(NullLocator())
    return handles


def _label(row: "pd.Series[Any]", columns: list[str], analysis: str) -> str:
    def part(name: str) -> str:
        if name == analysis or isinstance(row[name], str):
            return str(row[name])
        return f"{_short(row[name])} {_UNITS[name]}" if name in _UNITS else f"{name} {_short(row[name])}"

    return ", ".join(map(part, columns))


def _short(value: float) -> str:
    for size, unit in [(1e9, "G"), (1e6, "M"), (1e3, "k")]:
        if value >= 10 * size or (value >= size and (size > 1e3 or value % 100 == 0)):
            return f"{value / size:.3g}{unit}"
    return text_of(value)
