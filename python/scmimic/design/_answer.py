"""Choosing a design, and saying what a reader must know about the choice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ._goal import Goal
from ._grid import text_of

# Beyond this multiple of the pilot's depth, the genes that the pilot missed begin to matter.
_FAR = 3.0
_PHRASES = {
    "n_cells": "{} cells",
    "n_cells_second": "{} cells in the second group",
    "n_donors": "{} donors",
    "counts_per_cell": "{} counts a cell",
    "reads_per_cell": "{} reads a cell",
    "total_counts": "{} counts a library",
}


@dataclass(frozen=True)
class Answer:
    """A recommendation in a sentence, its row of the study's table (None if there is none), and its caveats."""

    sentence: str
    design: "pd.Series[Any] | None"
    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        return "\n".join([self.sentence, *(f"- {note}" for note in self.notes)])


def choose(rows: pd.DataFrame, axes: list[str], goal: Goal, metric: str, target: float | None, given: str) -> Answer:
    """`rows` has one for each design. `given` says which analysis and threshold they are for."""
    about = goal.about(metric)
    sign = -1 if about.lower_is_better else 1
    usable = rows[(rows["n_failed"] == 0) & rows[metric].notna()]
    if usable.empty:
        return Answer(f"No design can be recommended{given}: each has failed replicates or no {about.label}.", None)
    numeric = [axis for axis in axes if rows[axis].dtype.kind in "iuf"]
    usable = usable.sort_values([name for name in goal.size if name in rows] + numeric, kind="stable")
    merit = sign * usable[metric]
    top = usable.iloc[merit.argmax()]
    bar = merit.max() - usable[f"{metric}_se"].fillna(0).iloc[merit.argmax()] if target is None else sign * target
    is_reached = bool((merit >= bar).any())
    chosen = usable[merit >= bar].iloc[:1] if is_reached else usable.loc[[top.name]]
    row = chosen.iloc[0]
    design, result = phrase(row, axes), f"{about.label} is {interval(row, metric)}"
    if target is None:
        sentence = f"The best design for {about.label}{given} has {design}: {result}."
    elif is_reached:
        sentence = f"The smallest design whose {about.label} reaches {target:g}{given} has {design}: {result}."
    else:
        sentence = f"The target of {target:g} is out of reach in this grid{given}. At best, with {design}, {result}."

    notes = list(_edges(usable, row, numeric, seeks_more=target is None or not is_reached))
    if len(usable) > 1 and usable[metric].nunique() == 1:
        notes.insert(0, f"Every design scores {top[metric]:.3g}, so this grid cannot tell them apart.")
    if target is None and row.name != top.name:
        notes.append(f"It is within a standard error of the top, {top[metric]:.3g} with {phrase(top, axes)}.")
    if target is not None and is_reached and sign * row[f"{metric}_{'low' if sign > 0 else 'high'}"] < bar:
        notes.append("The confidence interval includes the target; more replicates would settle it.")
    if len(usable) < len(rows):
        notes.append(
            f"{len(rows) - len(usable)} of {len(rows)} designs were passed over for failed or undefined scores."
        )
    return Answer(sentence, row if is_reached else None, [*notes, *doubts(chosen, goal)])


def doubts(rows: pd.DataFrame, goal: Goal) -> Iterator[str]:
    """Why the scores in these rows may mislead."""
    if "depth_factor" in rows and (deepest := rows["depth_factor"].max()) > _FAR:
        yield (
            f"A depth of {text_of(deepest)} times the pilot's lies far beyond what it shows: the genes that the pilot "
            "missed stay silent, and a real library may not have so many molecules."
        )
    if goal.warn:
        yield from goal.warn(rows)


def phrase(row: "pd.Series[Any]", columns: Sequence[str]) -> str:
    parts = (
        _PHRASES[name].format(text_of(row[name])) if name in _PHRASES else f"{name} {text_of(row[name])}"
        for name in columns
        if pd.notna(row[name])
    )
    return ", ".join(parts)


def interval(row: "pd.Series[Any]", metric: str) -> str:
    mean, low, high = (text_of(row[metric + part]) for part in ("", "_low", "_high"))
    return mean if pd.isna(row[f"{metric}_se"]) else f"{mean} (95% CI {low} to {high})"


def _edges(rows: pd.DataFrame, row: "pd.Series[Any]", axes: list[str], *, seeks_more: bool) -> Iterator[str]:
    for axis in axes:
        if rows[axis].nunique() < 2:
            continue
        if row[axis] == rows[axis].min():
            yield f"This lies on the edge of the grid: a smaller {axis} than {text_of(row[axis])} may do as well."
        elif seeks_more and row[axis] == rows[axis].max():
            yield f"This lies on the edge of the grid: a larger {axis} than {text_of(row[axis])} may do better."
