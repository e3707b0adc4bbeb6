"""The result of a study of one sample: where its curves turn, and how the real pilot scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ._answer import Answer
from ._grid import DEPTHS
from ._study import Study
from ._words import phrase, text_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A curve that stays this near to its top is level.
_LEVEL = 0.02
_TURNS = {"saturates": "saturates at", "peaks": "peaks at", "rises": "is still rising at", "level": "is level from"}


class CurveStudy(Study):
    """A `Study` that also has `turning_points`, and `pilot`.

    Attributes
    ----------
    pilot
        If the real pilot was given: for each method, a row of its scores on the "real" cells, and one on "simulated"
        samples of that size and depth.
    """

    def __init__(self, study: Study, at_pilot: Mapping[str, Study]) -> None:
        super().__init__(study._records, study._goal, study.seed, n_missing=study._n_missing)
        self._at_pilot = at_pilot
        self.pilot: pd.DataFrame | None = None
        if at_pilot:
            table = pd.concat([each.table.assign(cells=cells) for cells, each in at_pilot.items()], ignore_index=True)
            scores = [name + part for name in self._scores.metrics for part in ("", "_se") if name in table]
            self.pilot = table[["method", "cells", "n_cells", "counts_per_cell", *scores]]

    @property
    def problems(self) -> list[str]:
        """Replicates that failed or never ran, those of the pilot included."""
        studies = self._at_pilot.items()
        own = [f"At the pilot's size ({cells} cells): {text}" for cells, each in studies for text in each.problems]
        return [*super().problems, *own]

    @cached_property
    def turning_points(self) -> pd.DataFrame:
        """A row for each method and each line of three or more designs `along` the cells or the depth.

        The `shape` is "saturates" at the first design within 0.02 of the top, or "level" if that is the first of
        all; "peaks" at the top, if the last design is clearly lower; or "rises" to the last.
        """
        methods = list(self.table.groupby("method", sort=False)) if self._scores.metrics else []
        turns = [turn for _, rows in methods for turn in self._turns(rows, self._metric(None, rows))]
        return pd.DataFrame(turns, columns=["method", "metric", "along", "shape", *self._scores.axes, "score"])

    def plot(self, metric: str | Sequence[str] | None = None, *, x: str | None = None, **where: Any) -> "Figure":
        """Curves of the scores. A dotted line is a method's score on the real pilot.

        Parameters
        ----------
        metric, x, **where
            As in `Study.plot`.
        """
        from ._plot import mark_levels

        figure = super().plot(metric, x=x, **where)
        if self.pilot is not None:
            real = self.pilot[self.pilot["cells"] == "real"].set_index("method")
            real = real.loc[[where["method"]]] if "method" in where else real
            for panel, name in zip(figure.axes, self._plotted(metric), strict=True):
                mark_levels(panel, real.get(name, pd.Series()).dropna().add_prefix("real: "))
        return figure

    def _answer(self, metric: str | None, target: float | None, where: dict[str, Any]) -> Answer:
        answer = super()._answer(metric, target, where)
        if not self._scores.metrics:
            return answer
        rows = self._compared(where)
        return replace(answer, notes=[*self._findings(rows, self._metric(metric, rows)), *answer.notes])

    def _findings(self, rows: pd.DataFrame, metric: str) -> Iterator[str]:
        label = self._goal.about(metric).label
        for turn in self._turns(rows, metric):
            fixed = phrase(pd.Series(turn), [axis for axis in self._scores.axes if axis != turn["along"]])
            yield (
                f"{f'With {fixed},' if fixed else 'The'} {label} {_TURNS[turn['shape']]} "
                f"{phrase(pd.Series(turn), [turn['along']])} ({turn['score']:.2f})."
            )
        if self.pilot is not None and metric in self.pilot:
            both = self.pilot[self.pilot["method"] == rows["method"].iloc[0]]
            if both[metric].count() == 2:
                real, simulated = map(text_of, both[metric])
                size = phrase(both.iloc[0], ["n_cells", "counts_per_cell"])
                yield f"On the real pilot ({size}) {label} is {real}, and on simulated samples like it {simulated}."

    def _turns(self, rows: pd.DataFrame, metric: str) -> Iterator[dict[str, Any]]:
        axes = self._scores.axes
        rows = rows[(rows["n_failed"] == 0) & rows[metric].notna()]
        for along in (axis for axis in axes if axis in ("n_cells", *DEPTHS)):
            for _, line in rows.sort_values(along).groupby(["method", *(axis for axis in axes if axis != along)]):
                if len(line) >= 3:
                    shape, at = turn_of(line[metric].to_numpy(), line[f"{metric}_se"].fillna(0).to_numpy())
                    design = {name: line[name].iloc[at] for name in ["method", *axes]}
                    yield {**design, "metric": metric, "along": along, "shape": shape, "score": line[metric].iloc[at]}


def turn_of(scores: Any, errors: Any) -> tuple[str, int]:
    top = int(scores.argmax())
    if scores[top] - scores[-1] > max(_LEVEL, 2 * np.hypot(errors[top], errors[-1])):
        return "peaks", top
    first = int((scores >= scores[top] - _LEVEL).argmax())
    return "level" if first == 0 else "rises" if first == len(scores) - 1 else "saturates", first
