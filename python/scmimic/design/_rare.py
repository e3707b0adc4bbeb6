"""How many cells and reads it takes to notice a rare cell type."""

from functools import partial
from typing import Any

import numpy as np
from anndata import AnnData
from sklearn.metrics import average_precision_score

from .._arguments import Rng, listing, number
from .._counts import CountData
from .._files import AnyPath
from .._labels import LabelData
from .._model import Model
from ._analyses import Choices, by_cell, chosen
from ._capture import cells_to_capture
from ._cell_types import ensure_known, ensure_model, ensure_several, scarcity, shares_of
from ._curves import CurveStudy
from ._experiment import Experiment
from ._goal import Goal
from ._grid import Numbers, WholeNumbers, values_of
from ._loop import LoopOptions
from ._metrics import RARE_CELLS
from ._sample import labelled, sample_study
from ._words import text_of

# The notes say how many cells it takes to capture this many of the type.
_WANTED = 10


def rare_cells(
    model: Model,
    *,
    rare: str,
    share: Numbers | None = None,
    n_cells: WholeNumbers | None = None,
    counts_per_cell: Numbers | None = None,
    total_counts: Numbers | None = None,
    reads_per_cell: Numbers | None = None,
    n_donors: WholeNumbers | None = None,
    log2_sd: float | None = None,
    detect: Choices = ("hashing", "gini"),
    pilot: CountData | None = None,
    cell_type: LabelData = "cell_type",
    layer: str | None = None,
    replicates: int = 10,
    rng: Rng = None,
    n_threads: int | None = None,
    executor: Any = None,
    checkpoint: AnyPath | None = None,
) -> CurveStudy:
    """How well a detector that knows no labels finds one rare cell type, over numbers of cells and depths.

    Parameters
    ----------
    model
        One with the rare type among others.
    rare
        The type to find. Cells of other rare types count as false calls; `Model.subset` leaves them out.
    share
        One or more shares of the cells, in place of the type's own.
    n_cells, counts_per_cell, total_counts, reads_per_cell, n_donors, log2_sd, pilot, cell_type, layer
        As in `clustering`.
    detect
        "hashing", "gini", or `detect(adata)` giving each cell a score, or True if it is rare; or a list or dict of
        these. A score is a call if it is more than 1.5 interquartile ranges above the third quartile.
    replicates, rng, n_threads, executor, checkpoint
        As in `run`.

    Returns
    -------
    A study with `precision`, `recall`, `f1`, `auprc` and `n_rare`. Scores are 0 in a replicate that has no rare cell,
    and so is the precision of one without calls.
    """
    options = LoopOptions.of(replicates, rng, n_threads, executor, checkpoint)
    ensure_model(model)
    ensure_known([rare := str(rare)], model.cell_types)
    ensure_several(model.cell_types)
    shares = [shares_of(model)[rare]] if share is None else [number("share", one) for one in values_of("share", share)]
    if not all(0 < one < 1 for one in shares):
        raise ValueError(f"the share of {rare!r} must lie between 0 and 1, not {listing(shares)}")
    real = None if pilot is None else labelled(pilot, cell_type, layer)
    if real is not None and rare not in real.obs["cell_type"].cat.categories:
        raise KeyError(f"the pilot has no {rare!r} cells; it has {listing(real.obs['cell_type'].cat.categories)}")
    donors = values_of("n_donors", n_donors)
    grid = {
        "n_cells": n_cells,
        "counts_per_cell": counts_per_cell,
        "total_counts": total_counts,
        "reads_per_cell": reads_per_cell,
        "proportions": None if share is None else [{rare: one} for one in shares],
        "n_donors": donors,
        "log2_sd": log2_sd,
    }
    notes = (*(_capture_note(one, donors) for one in shares), *scarcity(model, [rare]))
    goal = Goal("Finding a rare cell type", rare, RARE_CELLS, notes=notes)
    experiment = Experiment(chosen("detect", detect), partial(_score, rare), settings={"rare": rare})
    return sample_study(model, grid, experiment, goal, real, options)._warned()


def _capture_note(share: float, donors: list[Any]) -> str:
    needed = partial(cells_to_capture, _WANTED, share=share)
    each = (
        f"; in every one of {text_of(n)} donors, {needed(n_donors=n):,} a donor" for n in donors if n not in (None, 1)
    )
    return (
        f"At a share of {100 * share:.3g}%, capturing {_WANTED} with 95% certainty takes {needed():,} cells in all"
        f"{''.join(each)}."
    )


def _score(rare: str, result: Any, adata: AnnData) -> dict[str, float]:
    scores, is_rare = by_cell(result, adata, "a score"), (adata.obs["cell_type"] == rare).to_numpy()
    is_called = scores
    if scores.dtype != bool:
        first, third = np.quantile(scores := scores.astype(float), [0.25, 0.75])
        is_called = scores > third + 1.5 * (third - first)
    n_found, n_called, n_rare = (is_called & is_rare).sum(), is_called.sum(), is_rare.sum()
    return {
        "precision": n_found / max(n_called, 1),
        "recall": n_found / max(n_rare, 1),
        "f1": 2 * n_found / max(n_called + n_rare, 1),
        "auprc": average_precision_score(is_rare, scores) if n_rare else 0.0,
        "n_rare": n_rare,
    }
