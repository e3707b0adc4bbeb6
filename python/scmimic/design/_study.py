"""The result of a study."""

from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import pandas as pd

from .._arguments import listing, number
from ._answer import Answer, choose, doubts
from ._goal import Goal
from ._grid import text_of, values_of
from ._tables import Record, Scores, select

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PROTOCOL = "The answer holds for the pilot's protocol and tissue only."


class StudyWarning(RuntimeWarning):
    """Replicates of a study failed, or never ran."""


class Study:
    """Scores of an analysis over a grid of designs.

    Attributes
    ----------
    table
        A row for each design, analysis and threshold. Each score is a mean, with its standard error (`f1_se`) and
        95% confidence interval (`f1_low`, `f1_high`), over the `n_replicates` that worked; `n_failed` did not.
    replicates
        The same for each replicate, with its `seed` and, if it failed, its `error`.
    seed
        The `rng` that repeats the study.
    truth
        What the analyses were scored against, if all replicates share it.
    """

    def __init__(self, records: Sequence[Record], goal: Goal, seed: int, *, n_missing: int = 0) -> None:
        self._records, self._goal, self._n_missing = records, goal, n_missing
        self._scores = Scores(records, goal)
        self.table, self.replicates, self.seed = self._scores.means, self._scores.replicates, seed
        self.truth: pd.DataFrame | None = None

    @cached_property
    def breakdowns(self) -> dict[str, pd.DataFrame]:
        """Tables like `table` that split a score further, such as recall by expression."""
        parts = {name: Scores(self._records, self._goal, name) for name in self._goal.breakdowns}
        return {name: part.means for name, part in parts.items() if part.metrics}

    @property
    def is_complete(self) -> bool:
        """False if it was interrupted."""
        return self._n_missing == 0

    @property
    def problems(self) -> list[str]:
        """Replicates that failed or never ran."""
        problems = []
        if len(errors := self.replicates["error"].dropna()):
            runs = sum(len(record.outcome) for record in self._records)
            problems.append(
                f"{len(errors):,} of {runs:,} replicates failed, and their designs are never recommended. "
                f"The commonest error: {errors.mode().iloc[0]}"
            )
        if not self.is_complete:
            total = len(self._records) + self._n_missing
            problems.append(f"The study was interrupted after {len(self._records):,} of {total:,} replicates.")
        return problems

    @property
    def notes(self) -> list[str]:
        """All that a reader of the table must know."""
        return [*self.problems, *doubts(self.table, self._goal), *self._goal.notes, _PROTOCOL]

    def answer(self, metric: str | None = None, target: float | None = None, **where: Any) -> Answer:
        """What `best` or, with a target, `smallest` finds, as a sentence with its caveats."""
        found = self._answer(metric, target, where)
        return Answer(found.sentence, found.design, [*found.notes, *self.problems, *self._goal.notes, _PROTOCOL])

    def best(self, metric: str | None = None, **where: Any) -> "pd.Series[Any]":
        """The row of the smallest design within a standard error of the top score, with its caveats as `notes`.

        `where` picks rows by their columns, as in `fdr=0.01` or `test="nb"`. Designs are compared for one analysis
        and one threshold: by default the first analysis, and the FDR nearest to 0.05.
        """
        return _row_of(self.answer(metric, **where))

    def smallest(self, metric: str, target: float, **where: Any) -> "pd.Series[Any]":
        """Like `best`, for the smallest design whose mean score reaches a target. ValueError if none does.

        The smallest has the fewest cells in all; then the fewest donors; then the least depth.
        """
        return _row_of(self.answer(metric, number("target", target), **where))

    def plot(self, metrics: str | Sequence[str] | None = None, *, x: str | None = None, **where: Any) -> "Figure":
        """Curves of the scores along the column `x`, with 95% confidence bands. `x` may also name a breakdown."""
        from . import _plot

        if x in self.breakdowns:
            return _plot.breakdown(self, x, where)
        names = None if metrics is None else [self._metric(name) for name in values_of("metrics", metrics)]
        return _plot.curves(self, names, x, where)

    def to_html(self, path: str | PathLike[str], metric: str | None = None, target: float | None = None) -> None:
        """Write a self-contained report: the answer for each analysis, the curves and the table."""
        from ._page import page_of

        page_of(self, metric, target).write(path)

    def _metric(self, name: str | None) -> str:
        metrics = self._scores.metrics
        if not metrics:
            raise ValueError(" ".join(["the study has no scores.", *self.problems]))
        if (name := name or self._goal.metric or metrics[0]) not in metrics:
            raise KeyError(f"the study has no score {name!r}; it has {listing(metrics)}")
        return name

    def _defaults(self) -> dict[str, Any]:
        """The threshold, or other key, that answers and plots go by."""
        stated = {key: value for key, value in self._goal.keys.items() if value is not None}
        return {key: stated.get(key, self.table[key].dropna().iloc[0]) for key in self._scores.keys}

    def _answer(self, metric: str | None, target: float | None, where: dict[str, Any]) -> Answer:
        if not self._scores.metrics:
            return Answer("No design can be recommended: every replicate failed.", None)
        analyses = self.table[self._goal.analysis]
        where = {self._goal.analysis: analyses.iloc[0], **self._defaults(), **where}
        named = [*([self._goal.analysis] if analyses.nunique() > 1 else []), *self._scores.keys]
        given = f" ({', '.join(f'{name} {text_of(where[name])}' for name in named)})" if named else ""
        # A design whose replicates all failed has no threshold, and must still be counted.
        rows = select(self.table.fillna({key: where[key] for key in self._scores.keys}), where)
        target = None if target is None else number("target", target)
        return choose(rows, self._scores.axes, self._goal, self._metric(metric), target, given)

    def _answers(self, metric: str | None, target: float | None) -> tuple[list[Answer], list[str]]:
        """One for each analysis, and the notes that these leave unsaid."""
        column = self._goal.analysis
        answers = [self._answer(metric, target, {column: name}) for name in self.table[column].unique()]
        return answers, [note for note in self.notes if not any(note in answer.notes for answer in answers)]

    def _overview(self) -> str:
        scores = self._scores
        shown = [name for name in [*scores.axes, self._goal.analysis, *scores.keys] if self.table[name].nunique() > 1]
        failures = ["n_failed"] if self.table["n_failed"].any() else []
        table = self.table[[*(shown or scores.axes), *scores.metrics, *failures]]
        heading = ". ".join(filter(None, [self._goal.title, self._goal.subtitle, f"Seed {self.seed}"]))
        return f"{heading}\n{table.to_string(index=False, max_rows=60, float_format=text_of)}"

    def __repr__(self) -> str:
        answers, notes = self._answers(None, None)
        return "\n".join([self._overview(), "", *map(str, answers), *notes])


def _row_of(answer: Answer) -> "pd.Series[Any]":
    if answer.design is None:
        raise ValueError(str(answer))
    return pd.Series({**answer.design.to_dict(), "notes": " ".join(answer.notes)}, name=answer.design.name)
