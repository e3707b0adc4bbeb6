"""The curves of a study."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from .._arguments import listing
from .._report import style
from ._tables import select
from ._words import AXES, phrase, text_of

if TYPE_CHECKING:
    from ._study import Study

_DASHES = ("-", "--", ":", "-.")
# A score with bounds gets an axis this long or longer, so that noise does not look like a trend.
_LEAST_SPAN = 0.1


def curves(study: "Study", metrics: list[str], x: str | None, where: dict[str, Any]) -> Figure:
    """A panel for each score, and a line for each analysis and each value of the grid's other axes."""
    goal, axes = study._goal, study._scores.axes
    where = {**study._defaults(), **where}
    rows = select(study.table, where)
    if x is None:
        x = max(
            axes, key=lambda axis: (rows[axis].nunique() > 1 and rows[axis].dtype.kind in "iuf", rows[axis].nunique())
        )
    elif x not in (columns := [*study._scores.design_columns, goal.analysis, *study._scores.metrics]):
        raise KeyError(f"x must be one of {listing([*columns, *study.breakdowns])}, not {x!r}")
    # An axis that x determines, such as a depth that goes with each number of cells, makes no lines of its own.
    lines = [name for name in [goal.analysis, *axes] if rows.groupby(x)[name].nunique(dropna=False).max() > 1]
    n_columns = 2 if len(metrics) == 4 else min(len(metrics), 3)
    with style.panels(-(-len(metrics) // n_columns), n_columns, height=2.7) as (figure, grid):
        for panel, metric in zip(grid.flat, metrics, strict=False):
            about = goal.about(metric)
            handles = draw(panel, rows, x, metric, lines, goal.analysis)
            panel.set(
                title=style.literal(about.label, most=48), xlabel=style.literal(AXES[x].title if x in AXES else x)
            )
            _widen(panel, about.bounds)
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
            handles = draw(panel, part, name, about.metric, lines, goal.analysis)
            title = _label(part.iloc[0], varying, goal.analysis) if len(parts) > 1 else ""
            panel.set(xlabel=about.label, ylabel=goal.about(about.metric).label, title=style.literal(title, most=48))
        if lines:
            _legend(figure, handles)
    return figure


def mark_levels(panel: Axes, levels: "pd.Series[float]") -> None:
    """A dotted line for each, with its name."""
    for at, (name, level) in enumerate(levels.items()):
        panel.axhline(level, color=style.INK, linestyle=":", linewidth=1)
        label, place = f" {style.literal(name, most=18)}", panel.get_yaxis_transform()
        panel.text(at / len(levels), level, label, transform=place, va="top", size=7)


def _widen(panel: Axes, bounds: tuple[float, float]) -> None:
    low, high = panel.dataLim.intervaly
    if np.isfinite([*bounds, low, high]).all() and high - low < _LEAST_SPAN:
        start = np.clip((low + high - _LEAST_SPAN) / 2, bounds[0], bounds[1] - _LEAST_SPAN)
        panel.update_datalim([(1, start), (1, start + _LEAST_SPAN)], updatex=False)
        panel.autoscale(axis="y")


def _legend(figure: Figure, handles: dict[str, Artist]) -> None:
    """Above the panels, or beside them if a row of the labels would not fit."""
    if max(map(len, handles), default=0) * min(len(handles), 5) <= 100:
        style.legend(figure, handles)
    else:
        labels = [f" {style.literal(label, most=48)}" for label in handles]
        figure.legend(list(handles.values()), labels, loc="outside right upper", fontsize="small")


def draw(panel: Axes, rows: pd.DataFrame, x: str, metric: str, lines: list[str], analysis: str) -> dict[str, Artist]:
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
    if len(ticks) and ticks[0] > 0 and np.median(ticks) < 0.4 * (ticks[0] + ticks[-1]):
        panel.set_xscale("log")
    if len(ticks) <= 11:
        panel.set_xticks(ticks, [_short(tick) for tick in ticks])
        panel.xaxis.set_minor_locator(NullLocator())
    return handles


def _label(row: "pd.Series[Any]", columns: list[str], analysis: str) -> str:
    def part(name: str) -> str:
        return str(row[name]) if name == analysis or isinstance(row[name], str) else phrase(row, [name])

    return ", ".join(filter(None, map(part, columns)))


def _short(value: float) -> str:
    for size, unit in [(1e9, "G"), (1e6, "M"), (1e3, "k")]:
        if value >= 10 * size or (value >= size and (size > 1e3 or value % 100 == 0)):
            return f"{value / size:.3g}{unit}"
    return text_of(value)
