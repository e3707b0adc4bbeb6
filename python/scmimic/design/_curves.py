"""Studies of one sample of all types: where their curves turn, and how the real pilot scores."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._counts import CountData, Counts
from .._labels import LabelData, labels_of
from .._model import Model
from .._refine import look_like_clusters
from ._answer import Answer, phrase
from ._experiment import Experiment
from ._goal import Goal
from ._grid import DEPTHS, Design, text_of, values_of
from ._loop import Loop, LoopOptions, settled
from ._study import Study, StudyWarning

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

    def __init__(self, study: Study, pilot: pd.DataFrame | None) -> None:
        super().__init__(study._records, study._goal, study.seed, n_missing=study._n_missing)
        self.pilot = pilot

    @cached_property
    def turning_points(self) -> pd.DataFrame:
        """A row for each method and each line of three or more designs `along` the cells or the depth.

        The `shape` is "saturates" at the first design within 0.02 of the top, or "level" if that is the first of
        all; "peaks" at the top, if the last design is clearly lower; or "rises" to the last.
        """
        rows = [turn for method in self.table["method"].unique() for turn in self._turns(method, None)]
        return pd.DataFrame(rows, columns=["method", "metric", "along", "shape", *self._scores.axes, "score"])

    def plot(self, metrics: str | Sequence[str] | None = None, *, x: str | None = None, **where: Any) -> "Figure":
        """As for any study. A dotted line is a method's score on the real pilot."""
        from .._report import style

        names = self._scores.metrics if metrics is None else values_of("metrics", metrics)
        names = [name for name in names if metrics is not None or self._goal.about(name).is_plotted]
        figure = super().plot(names or None, x=x, **where)
        if self.pilot is not None:
            real = self.pilot[self.pilot["cells"] == "real"].set_index("method")
            real = real.loc[[where["method"]]] if "method" in where else real
            for panel, name in zip(figure.axes, names, strict=False):
                scores = real.get(name, pd.Series()).dropna()
                for at, (method, score) in enumerate(scores.items()):
                    panel.axhline(score, color=style.INK, linestyle=":", linewidth=1)
                    label, place = f" real: {style.literal(method, most=12)}", panel.get_yaxis_transform()
                    panel.text(at / len(scores), score, label, transform=place, va="top", size=7)
        return figure

    def _answer(self, metric: str | None, target: float | None, where: dict[str, Any]) -> Answer:
        if not self._scores.metrics:
            return super()._answer(metric, target, where)
        method = where.get("method", self.table["method"].iloc[0])
        metric = self._metric_of(method, metric)
        answer, label = super()._answer(metric, target, where), self._goal.about(metric).label
        findings = []
        for turn in self._turns(method, metric):
            row = pd.Series(turn)
            fixed = phrase(row, [axis for axis in self._scores.axes if axis != turn["along"]])
            findings.append(
                f"{f'With {fixed},' if fixed else 'The'} {label} {_TURNS[turn['shape']]} "
                f"{phrase(row, [turn['along']])} ({turn['score']:.2f})."
            )
        if self.pilot is not None and metric in self.pilot:
            real, simulated = (row for _, row in self.pilot[self.pilot["method"] == method].iterrows())
            findings.append(
                f"On the real pilot ({phrase(real, ['n_cells', 'counts_per_cell'])}) {label} is "
                f"{text_of(real[metric])}, and on simulated samples like it {text_of(simulated[metric])}."
            )
        return replace(answer, notes=[*findings, *answer.notes])

    def _metric_of(self, method: str, metric: str | None) -> str:
        """By default the goal's, unless the method has only others, as an embedding does."""
        rows = self.table[self.table["method"] == method]
        own = [name for name in self._scores.metrics if rows[name].notna().any()]
        if metric is None and self._goal.metric not in own:
            metric = (own or self._scores.metrics)[0]
        return self._metric(metric)

    def _turns(self, method: str, metric: str | None) -> Iterator[dict[str, Any]]:
        if not self._scores.metrics:
            return
        axes, metric = self._scores.axes, self._metric_of(method, metric)
        rows = self.table[(self.table["method"] == method) & (self.table["n_failed"] == 0) & self.table[metric].notna()]
        for along in (axis for axis in axes if axis in ("n_cells", *DEPTHS)):
            for _, line in rows.sort_values(along).groupby(["method", *(axis for axis in axes if axis != along)]):
                if len(line) >= 3:
                    shape, at = turn_of(line[metric].to_numpy(), line[f"{metric}_se"].fillna(0).to_numpy())
                    design, score = {axis: line[axis].iloc[at] for axis in axes}, line[metric].iloc[at]
                    yield {"method": method, "metric": metric, "along": along, "shape": shape, **design, "score": score}


def turn_of(scores: Any, errors: Any) -> tuple[str, int]:
    top = int(scores.argmax())
    if scores[top] - scores[-1] > max(_LEVEL, 2 * np.hypot(errors[top], errors[-1])):
        return "peaks", top
    first = int((scores >= scores[top] - _LEVEL).argmax())
    return "level" if first == 0 else "rises" if first == len(scores) - 1 else "saturates", first


def curve_study(
    model: Model,
    grid: dict[str, Any],
    experiment: Experiment,
    goal: Goal,
    pilot: AnnData | None,
    replicates: int,
    options: LoopOptions,
) -> CurveStudy:
    """Without `n_cells`, the grid has as many as the pilot."""
    options = settled(options)[1]
    if grid["n_cells"] is None:
        grid = {**grid, "n_cells": int(model.summary()["n_cells"].sum())}
    if grid["n_donors"] is None and grid["log2_sd"] is not None:
        raise ValueError("log2_sd goes with n_donors")
    study = Loop(model, experiment, goal, options).run(grid, replicates)
    if pilot is None or not study.is_complete:
        return CurveStudy(study, None)
    options["checkpoint"] = None
    design = {"n_cells": pilot.n_obs, "counts_per_cell": pilot.X.sum() / pilot.n_obs}
    sources = {
        "real": (pilot, replace(experiment, simulate=_as_it_is, describe=None)),
        "simulated": (model, experiment),
    }
    tables = []
    for cells, (source, setting) in sources.items():
        loop = Loop(source, setting, goal, options)
        loop.extend(design, replicates)
        scored = loop.study()
        tables.append(scored.table.assign(cells=cells))
        for problem in scored.problems:
            warnings.warn(f"At the pilot's size ({cells} cells): {problem}", StudyWarning, stacklevel=3)
    table = pd.concat(tables, ignore_index=True)
    scores = [name + part for name in study._scores.metrics for part in ("", "_se") if name in table]
    return CurveStudy(study, table[["method", "cells", *design, *scores]])


def labelled(adata: CountData, cell_type: LabelData, layer: str | None = None) -> AnnData:
    """Real cells with nothing but their checked counts and `obs["cell_type"]`."""
    counts = Counts(adata, layer=layer, label_columns=[cell_type])
    names, codes = labels_of(counts.obs, cell_type, "cell_type")
    obs = pd.DataFrame({"cell_type": pd.Categorical.from_codes(codes, pd.Index(names))}).rename("cell_{}".format)
    return AnnData(counts.whole().to_scipy(), obs=obs, var=pd.DataFrame(index=counts.genes))


def circularity(cell_types: Sequence[str], labels_from_clustering: bool | None) -> tuple[str, ...]:
    consequence = (
        "the score is circular: it says how well a design finds those clusters again, not whether they are cell types."
    )
    if labels_from_clustering is None and not look_like_clusters(cell_types):
        return (f"If the pilot's labels came from clustering, {consequence}",)
    return () if labels_from_clustering is False else (f"The pilot's labels came from clustering, so {consequence}",)


def _as_it_is(adata: AnnData, _design: Design, _seed: int) -> AnnData:
    return adata
