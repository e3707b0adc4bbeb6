"""The result of a study."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from .._arguments import listing, number, optional_number
from .._files import AnyPath
from ._answer import Answer, choose, doubts
from ._goal import Goal
from ._grid import values_of
from ._tables import Record, Scores, select
from ._words import text_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PROTOCOL = "The answer holds for the pilot's protocol and tissue only."


class StudyWarning(RuntimeWarning):
    """Replicates of a study failed, or never ran."""


class Study:
    """Scores of an analysis over a grid of designs. It prints as its table and its answers.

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
        return [*doubts(self.table, self._goal), *self._general_notes]

    def answer(self, metric: str | None = None, *, target: float | None = None, **where: Any) -> Answer:
        """What `best` or, with a target, `smallest` finds, in words.

        Parameters
        ----------
        metric
            The score to go by: by default F1 or ARI, or else the analysis's first.
        target
            The score to reach.
        **where
            Values that pick rows of the table, as in `fdr=0.01` or `test="nb"`. Designs are compared for one analysis
            and one threshold: by default the first analysis, and the FDR nearest to 0.05.

        Returns
        -------
        A sentence, its row of the table, and its caveats.
        """
        found = self._answer(metric, target, where)
        return replace(found, notes=[*found.notes, *self._general_notes])

    def best(self, metric: str | None = None, **where: Any) -> "pd.Series[Any]":
        """The smallest design within a standard error of the top score.

        Parameters
        ----------
        metric, **where
            As in `answer`.

        Returns
        -------
        Its row of the table, with its caveats as `notes`.
        """
        return _row_of(self.answer(metric, **where))

    def smallest(self, metric: str, target: float, **where: Any) -> "pd.Series[Any]":
        """The smallest design whose mean score reaches a target. ValueError if none does.

        The smallest has the fewest cells in all; then the fewest donors; then the least depth.

        Parameters
        ----------
        metric, target, **where
            As in `answer`.

        Returns
        -------
        Its row of the table, with its caveats as `notes`.
        """
        return _row_of(self.answer(metric, target=number("target", target), **where))

    def plot(self, metric: str | Sequence[str] | None = None, *, x: str | None = None, **where: Any) -> "Figure":
        """Curves of the scores, with 95% confidence bands.

        Parameters
        ----------
        metric
            One or more scores, each of which gets a panel. By default all the main ones.
        x
            The column of the table to plot along, or one of the `breakdowns`. By default the longest axis of the grid.
        **where
            As in `answer`.

        Returns
        -------
        A Matplotlib figure that pyplot does not know; `savefig` writes it.
        """
        from . import _plot

        if x in list(self.breakdowns):
            return _plot.breakdown(self, str(x), where)
        return _plot.curves(self, self._plotted(metric), x, where)

    def to_html(self, path: AnyPath, *, metric: str | None = None, target: float | None = None) -> None:
        """Write a self-contained report: the answer for each analysis, the curves and the table.

        Parameters
        ----------
        path
            The file to write. A failure leaves an older one as it was.
        metric, target
            As in `answer`.
        """
        from ._page import page_of

        page_of(self, metric, target).write(path)

    @property
    def _general_notes(self) -> list[str]:
        return [*self.problems, *self._goal.explain(self.table), *self._goal.notes, _PROTOCOL]

    def _warned(self) -> Self:
        """The last step of a public call."""
        for problem in self.problems:
            warnings.warn(problem, StudyWarning, stacklevel=3)
        return self

    def _metric(self, name: str | None, rows: pd.DataFrame | None = None) -> str:
        """By default the first that these rows have: an embedding has no ARI."""
        metrics, rows = self._scores.metrics, self.table if rows is None else rows
        if not metrics:
            raise ValueError(" ".join(["the study has no scores.", *self.problems]))
        if name is None:
            ranked = [name for name in [*self._goal.metrics, *metrics] if name in metrics]
            return next((name for name in ranked if rows[name].notna().any()), ranked[0])
        if not isinstance(name, str) or name not in metrics:
            raise KeyError(f"the study has no score {name!r}; it has {listing(metrics)}")
        return name

    def _plotted(self, metric: str | Sequence[str] | None) -> list[str]:
        main = [name for name in self._scores.metrics if self._goal.about(name).is_plotted] or None
        return [self._metric(name) for name in values_of("metric", main if metric is None else metric)]

    def _defaults(self) -> dict[str, Any]:
        """The threshold, or other key, that answers and plots go by."""
        return {key: self._goal.keys.get(key, self.table[key].dropna().iloc[0]) for key in self._scores.keys}

    def _compared(self, where: dict[str, Any]) -> pd.DataFrame:
        """A row for each design, of one analysis and at one threshold."""
        where = {self._goal.analysis: self.table[self._goal.analysis].iloc[0], **self._defaults(), **where}
        # A design whose replicates all failed has no threshold, and must still be counted.
        rows = select(self.table, {name: value for name, value in where.items() if name not in self._scores.keys})
        for key in self._scores.keys:
            select(self.table, {key: where[key]})
            rows = rows[rows[key].isna() | (rows[key] == where[key])].assign(**{key: where[key]})
        return rows

    def _answer(self, metric: str | None, target: float | None, where: dict[str, Any]) -> Answer:
        if not self._scores.metrics:
            return Answer("No design can be recommended: every replicate failed.", None)
        rows, analysis = self._compared(where), self._goal.analysis
        metric = self._metric(metric, rows)
        if (target := optional_number("target", target)) is not None:
            self._goal.about(metric).ensure_reachable(target)
        named = [*([analysis] if self.table[analysis].nunique() > 1 else []), *self._scores.keys]
        given = ", ".join(f"{name} {text_of(value)}" for name in named for value in rows[name].iloc[:1])
        return choose(rows, self._scores.axes, self._goal, metric, target, given and f" ({given})")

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

    def _text(self, metric: str | None, target: float | None) -> str:
        answers, notes = self._answers(metric, target)
        return "\n".join([self._overview(), "", *map(str, answers), *notes])

    def __repr__(self) -> str:
        return self._text(None, None)


def _row_of(answer: Answer) -> "pd.Series[Any]":
    if answer.design is None:
        raise ValueError(str(answer))
    return pd.Series({**answer.design.to_dict(), "notes": " ".join(answer.notes)}, name=answer.design.name)
