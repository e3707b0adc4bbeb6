"""Studies of one sample of all types, beside the real pilot."""

from dataclasses import replace
from typing import Any

import pandas as pd
from anndata import AnnData

from .._counts import CountData, Counts
from .._labels import LabelData, labels_of
from .._model import Model
from ._curves import CurveStudy
from ._experiment import Experiment
from ._goal import Goal
from ._grid import Design
from ._loop import Loop, LoopOptions


def sample_study(
    model: Model, grid: dict[str, Any], experiment: Experiment, goal: Goal, pilot: AnnData | None, options: LoopOptions
) -> CurveStudy:
    """Without `n_cells`, the grid has as many as the pilot."""
    if grid["n_cells"] is None:
        grid = {**grid, "n_cells": int(model.summary()["n_cells"].sum())}
    loops = {"grid": Loop(model, grid, experiment, goal, options)}
    if pilot is not None:
        design = {"n_cells": pilot.n_obs, "counts_per_cell": pilot.X.sum() / pilot.n_obs}
        unsaved, as_it_is = replace(options, checkpoint=None), replace(experiment, simulate=_as_it_is, describe=None)
        loops["real"] = Loop(pilot, design, as_it_is, goal, unsaved)
        loops["simulated"] = Loop(model, design, experiment, goal, unsaved)
    study = loops.pop("grid").run()
    return CurveStudy(study, {cells: loop.run() for cells, loop in loops.items() if study.is_complete})


def labelled(adata: CountData, cell_type: LabelData, layer: str | None) -> AnnData:
    """Real cells with nothing but their checked counts and `obs["cell_type"]`."""
    counts = Counts(adata, layer=layer, label_columns=[cell_type])
    names, codes = labels_of(counts.obs, cell_type, "cell_type")
    obs = pd.DataFrame({"cell_type": pd.Categorical.from_codes(codes, pd.Index(names))}).rename("cell_{}".format)
    return AnnData(counts.whole().to_scipy(), obs=obs, var=pd.DataFrame(index=counts.genes))


def _as_it_is(adata: AnnData, _design: Design, _seed: int) -> AnnData:
    return adata
