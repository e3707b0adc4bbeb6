"""The result of a study of zeros: which method is best, and which masks do most harm."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from ..._arguments import one_of
from .._answer import Answer
from .._experiment import Outcome
from .._grid import key_of
from .._study import Study
from .._tables import Record, select
from .._words import text_of
from .tasks import UNMASKED

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TASKS = {"ari": "clustering", "silhouette": "embedding", "f1": "DE"}


class ZerosStudy(Study):
    """A `Study` that compares methods and masks, where others choose a design."""

    def __init__(self, study: Study) -> None:
        joined: dict[tuple[str, int], Record] = {}
        for record in study._records:
            design = {name: value for name, value in record.design.items() if name != "part"}
            first = joined.get(key := (key_of(design), record.number))
            outcome = record.outcome if first is None else _joined(first.outcome, record.outcome)
            joined[key] = (first or record)._replace(design=design, outcome=outcome)
        super().__init__(list(joined.values()), study._goal, study.seed, n_missing=study._n_missing)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """Task, scheme and proportion x methods: 1 is the best, ties share their ranks, and a failure comes last."""
        return pd.concat({_TASKS[metric]: self._ranks(metric) for metric in self._headlines}, names=["task"])

    def plot(self, metric: str | Sequence[str] | None = None, *, x: str | None = None, **where: Any) -> "Figure":
        """A row for each score, a column for each method and a line for each scheme.

        Parameters
        ----------
        metric
            One or more scores. By default ARI, the silhouette and the F1 of DE.
        x
            "proportion" (the default) or "zero_share".
        **where
            Values that pick rows of the table, as in `method="observed"`.
        """
        from ..._report import style
        from .._plot import draw

        names = self._plotted(self._headlines if metric is None else metric)
        x = one_of("x", x or "proportion", ("proportion", "zero_share"))
        rows, unmasked = select(self.table, where), self.table[self.table["scheme"] == UNMASKED]
        # Every scheme starts from the unmasked counts.
        schemes = [name for name in rows["scheme"].unique() if name != UNMASKED] or [UNMASKED]
        starts = [unmasked.assign(scheme=name) for name in schemes]
        methods, rows = rows["method"].unique(), pd.concat([*starts, rows[rows["scheme"] != UNMASKED]])
        with style.panels(len(names), len(methods), height=2.1) as (figure, grid):
            for panels, score in zip(grid, names, strict=True):
                for panel, name in zip(panels, methods, strict=True):
                    handles = draw(panel, rows[rows["method"] == name], x, score, ["scheme"], "method")
                for panel in panels[1:]:
                    panel.sharey(panels[0])
                panels[0].set_ylabel(self._goal.about(score).label)
                panels[0].autoscale(axis="y")
            for top, bottom, name in zip(grid[0], grid[-1], methods, strict=True):
                top.set_title(style.literal(name))
                bottom.set_xlabel("Share masked" if x == "proportion" else "Share of zeros")
            style.legend(figure, handles)
        return figure

    @property
    def _headlines(self) -> list[str]:
        return [metric for metric in _TASKS if metric in self._scores.metrics] or [self._metric(None)]

    def _means(self, metric: str, where: dict[str, Any]) -> pd.DataFrame:
        rows = select(self.table, where)
        scores = rows.set_index(["scheme", "proportion", "method"])[metric].where(rows["n_failed"].to_numpy() == 0)
        return scores.unstack(sort=False)

    def _ranks(self, metric: str, **where: Any) -> pd.DataFrame:
        ascending = self._goal.about(metric).lower_is_better
        return self._means(metric, where).rank(axis=1, ascending=ascending, na_option="bottom")

    def _answer(self, metric: str | None, target: float | None, where: dict[str, Any]) -> Answer:
        if not self._scores.metrics:
            return Answer("Nothing can be compared: every replicate failed.", None)
        if target is not None:
            raise ValueError("a study of zeros ranks its methods, and takes no target")
        metric = self._metric(metric)
        if self._means(metric, where).isna().all(axis=None):
            return Answer(f"Nothing can be compared: no method has a {self._goal.about(metric).label}.", None)
        ranks = self._ranks(metric, **where).mean().sort_values(kind="stable")
        best, label = ranks.index[0], self._goal.about(metric).label
        order = ", ".join(f"{name} {rank:.1f}" for name, rank in ranks.items())
        means = self._means(metric, where)[best].groupby("scheme", sort=False).mean()
        by_scheme = ", ".join(f"{name} {text_of(mean)}" for name, mean in means.sort_values(ascending=False).items())
        verdict = "no method leads" if ranks.duplicated(keep=False).iloc[0] else f"the best method is {best}"
        return Answer(
            f"For {label}, {verdict} (mean ranks: {order}).",
            select(self.table, {**where, "method": best}).iloc[0],
            [f"Mean {label} of {best} by scheme: {by_scheme}."],
        )

    def _answers(self, metric: str | None, target: float | None) -> tuple[list[Answer], list[str]]:
        metrics = self._headlines if metric is None and self._scores.metrics else [metric]
        return [self._answer(name, target, {}) for name in metrics], self.notes


def _joined(first: Outcome, second: Outcome) -> Outcome:
    """The scores of both parts of a replicate in one row, or the error of either."""
    return {
        name: one if isinstance(one, str) else other if isinstance(other, str) else [other[0] | one[0]]
        for (name, one), other in zip(first.items(), second.values(), strict=True)
    }
