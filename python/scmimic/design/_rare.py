"""How many cells and reads it takes to capture a rare cell type, and to notice it."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Unpack

import numpy as np
from anndata import AnnData
from scipy.stats import nbinom
from sklearn.metrics import average_precision_score

from .._arguments import listing, number, whole_number
from .._counts import CountData
from .._labels import LabelData
from .._model import Model
from ._checked import Choices, by_cell, chosen
from ._curves import CurveStudy, curve_study, labelled
from ._de.power import Numbers
from ._de.scores import METRICS
from ._experiment import Experiment
from ._goal import Goal, Metric
from ._grid import values_of
from ._library import ensure_types, shares_of
from ._loop import LoopOptions

_METRICS = {**METRICS, "n_rare": Metric("rare cells captured", (0.0, np.inf), is_plotted=False)}


def cells_to_capture(k: int, *, share: float, certainty: float = 0.95, n_donors: int = 1) -> int:
    """The fewest cells that hold `k` of a type. It is exact for cells that are drawn independently.

    Parameters
    ----------
    share
        The type's share of the cells.
    certainty
        The chance of getting at least `k`.
    n_donors
        With several, the answer is the cells of each donor for every one of them to have `k`. For `k` in all the
        donors together, leave this at 1 and divide the answer among them.

    Examples
    --------
    >>> cells_to_capture(10, share=0.01), cells_to_capture(10, share=0.01, n_donors=20)
    (1568, 2107)
    """
    k, n_donors = (
        whole_number("k", k, minimum=1, limit=10**9),
        whole_number("n_donors", n_donors, minimum=1, limit=10**9),
    )
    if not 1e-9 <= number("share", share) <= 1:
        raise ValueError(f"share must lie from 1e-9 to 1, not {share}")
    if not 0 < number("certainty", certainty) < 1:
        raise ValueError(f"certainty must lie between 0 and 1, not {certainty}")
    # The other cells that come before the k-th are negative binomial.
    return k + int(nbinom.isf(-np.expm1(np.log(certainty) / n_donors), k, share))


def rare_cells(
    model: Model,
    *,
    rare: str,
    share: Numbers | None = None,
    n_cells: int | Iterable[int] | None = None,
    counts_per_cell: Numbers | None = None,
    total_counts: Numbers | None = None,
    reads_per_cell: Numbers | None = None,
    n_donors: int | Iterable[int] | None = None,
    log2_sd: float | None = None,
    detect: Choices = ("hashing", "gini"),
    capture: int = 10,
    pilot: CountData | None = None,
    cell_type: LabelData = "cell_type",
    replicates: int = 10,
    **options: Unpack[LoopOptions],
) -> CurveStudy:
    """How well a detector that knows no labels finds one rare cell type, over numbers of cells and depths.

    Parameters
    ----------
    rare
        The type to find. Cells of other rare types count as false calls; `Model.subset` leaves them out.
    share
        One or more shares of the cells, in place of the type's own.
    n_cells, counts_per_cell, total_counts, reads_per_cell, n_donors, log2_sd, pilot, cell_type
        As in `clustering`.
    detect
        "hashing", "gini", or `detect(adata)` giving each cell a score, or True if it is rare; or a list or dict of
        these. A score is a call if it is more than 1.5 interquartile ranges above the third quartile.
    capture
        The study's notes say how many cells it takes to get this many of the type; see `cells_to_capture`.
    replicates, rng, n_threads, executor, checkpoint
        As in `run`.

    Returns
    -------
    A study with `precision`, `recall`, `f1`, `auprc` and `n_rare`. Scores are 0 in a replicate that has no rare cell,
    and so is the precision of one without calls.
    """
    ensure_types(model, [rare := str(rare)])
    if len(model.cell_types) < 2:
        raise ValueError(f"{rare!r} is the model's only cell type, so it cannot be rare")
    shares = [shares_of(model)[rare]] if share is None else [number("share", one) for one in values_of("share", share)]
    if not all(0 < one < 1 for one in shares):
        raise ValueError(f"the share of {rare!r} must lie between 0 and 1, not {listing(shares)}")
    real = None if pilot is None else labelled(pilot, cell_type)
    if real is not None and rare not in real.obs["cell_type"].cat.categories:
        raise KeyError(f"the pilot has no {rare!r} cells; it has {listing(real.obs['cell_type'].cat.categories)}")
    grid = {
        "n_cells": n_cells,
        "counts_per_cell": counts_per_cell,
        "total_counts": total_counts,
        "reads_per_cell": reads_per_cell,
        "proportions": None if share is None else [{rare: one} for one in shares],
        "n_donors": n_donors,
        "log2_sd": log2_sd,
    }
    capture = whole_number("capture", capture, minimum=1)
    notes = tuple(_capture_note(capture, one, n_donors) for one in shares)
    goal = Goal("Finding a rare cell type", rare, "f1", _METRICS, notes=notes)
    experiment = Experiment(chosen("detect", detect), partial(_score, rare), settings={"rare": rare})
    return curve_study(model, grid, experiment, goal, real, replicates, options)


def _capture_note(k: int, share: float, n_donors: Any) -> str:
    each = [
        f"; for {k:,} in every one of {n:g} donors, {cells_to_capture(k, share=share, n_donors=n):,} a donor"
        for n in values_of("n_donors", n_donors)
        if n not in (None, 1)
    ]
    return (
        f"At a share of {100 * share:.3g}%, capturing {k:,} with 95% certainty takes "
        f"{cells_to_capture(k, share=share):,} cells in all{''.join(each)}."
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
