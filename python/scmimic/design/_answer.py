"""Choosing a design, and saying what a reader must know about the choice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ._goal import Goal
from ._words import interval, phrase, text_of

# Beyond this multiple of the pilot's depth, the genes that the pilot missed begin to matter.
_FAR = 3.0
# Designs are ordered from small to large by those of these columns that the table has.
_SIZE = ("total_cells", "n_donors", "counts_per_cell")


@dataclass(frozen=True)
class Answer:
    """What a study recommends. It prints as its sentence and its notes.

    Attributes
    ----------
    sentence
        The recommendation in words.
    design
        Its row of the study's table, or None if no design can be recommended.
    notes
        Its caveats.
    """

    sentence: str
    design: "pd.Series[Any] | None"
    notes: Sequence[str] = ()

    def __repr__(self) -> str:
        return "\n".join([self.sentence, *(f"- {note}" for note in self.notes)])


def choose(rows: pd.DataFrame, axes: list[str], goal: Goal, metric: str, target: float | None, given: str) -> Answer:
    """`rows` has one for each design. `given` says which analysis and threshold they are for."""
    about = goal.about(metric)
    usable = rows[(rows["n_failed"] == 0) & rows[metric].notna()]
    if usable.empty:
        return Answer(f"No design can be recommended{given}: each has failed replicates or no {about.label}.", None)
    numeric = [axis for axis in axes if rows[axis].dtype.kind in "iuf"]
    usable = usable.sort_values([name for name in _SIZE if name in rows] + numeric, kind="stable")
    merit = about.sign * usable[metric]
    top = usable.iloc[merit.argmax()]
    error = usable[f"{metric}_se"].fillna(0).iloc[merit.argmax()]
    bar = merit.max() - error if target is None else about.sign * target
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

    notes = [*ties(usable[metric]), *edges(usable[numeric], row, seeks_more=target is None or not is_reached)]
    if target is None and row.name != top.name:
        notes.append(f"It is within a standard error of the top, {top[metric]:.3g} with {phrase(top, axes)}.")
    if len(usable) < len(rows):
        notes.append(
            f"{len(rows) - len(usable)} of {len(rows)} designs were passed over for failed or undefined scores."
        )
    return Answer(
        sentence, row if is_reached else None, [*notes, *unsettled(row, metric, target), *doubts(chosen, goal)]
    )


def doubts(rows: pd.DataFrame, goal: Goal) -> Iterator[str]:
    """Why the scores in these rows may mislead."""
    if "depth_factor" in rows and (deepest := rows["depth_factor"].max()) > _FAR:
        yield (
            f"A depth of {text_of(deepest)} times the pilot's lies far beyond what it shows: the genes that the pilot "
            "missed stay silent, and a real library may not have so many molecules."
        )
    yield from goal.warn(rows)


def unsettled(row: "pd.Series[Any]", metric: str, target: float | None) -> Iterator[str]:
    if target is not None and row[f"{metric}_low"] < target < row[f"{metric}_high"]:
        yield "The confidence interval includes the target; more replicates would settle it."


def ties(scores: "pd.Series[float]") -> Iterator[str]:
    if len(scores) > 1 and scores.nunique() == 1:
        yield f"Every design scores {scores.iloc[0]:.3g}, so this study cannot tell them apart."


def edges(designs: pd.DataFrame, row: "pd.Series[Any]", *, seeks_more: bool) -> Iterator[str]:
    """For each column of the designs at whose end this row lies."""
    for axis, values in designs.loc[:, designs.nunique() > 1].items():
        if (value := row[str(axis)]) == values.min():
            yield f"This lies on the edge of the grid: a smaller {axis} than {text_of(value)} may do as well."
        elif seeks_more and value == values.max():
            yield f"This lies on the edge of the grid: a larger {axis} than {text_of(value)} may do better."
