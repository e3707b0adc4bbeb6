"""How many cells and reads it takes to tell the cell types apart."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from anndata import AnnData
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score, silhouette_score

from .._arguments import Rng, listing
from .._counts import CountData
from .._files import AnyPath
from .._labels import LabelData
from .._model import Model
from ..analyses import consensus_clusters
from ._analyses import Analysis, Choices, by_cell, chosen
from ._cell_types import circularity, ensure_model, ensure_several
from ._curves import CurveStudy
from ._experiment import Experiment
from ._goal import Goal
from ._grid import Numbers, Proportions, WholeNumbers
from ._loop import LoopOptions
from ._metrics import CLUSTERING
from ._sample import labelled, sample_study
from ._words import phrase, text_of

# The silhouette takes time in the square of the cells.
_SILHOUETTE_SAMPLE = 5_000
# With this many clusters to a type, the scores fall mostly because types are split.
_SPLITTING = 1.5


def clustering(
    model: Model,
    *,
    n_cells: WholeNumbers | None = None,
    counts_per_cell: Numbers | None = None,
    total_counts: Numbers | None = None,
    reads_per_cell: Numbers | None = None,
    proportions: "Proportions | None" = None,
    n_donors: WholeNumbers | None = None,
    log2_sd: float | None = None,
    cluster: Choices | None = None,
    embed: Choices | None = None,
    pilot: CountData | None = None,
    cell_type: LabelData = "cell_type",
    layer: str | None = None,
    labels_from_clustering: bool | None = None,
    replicates: int = 5,
    rng: Rng = None,
    n_threads: int | None = None,
    executor: Any = None,
    checkpoint: AnyPath | None = None,
) -> CurveStudy:
    """How well clustering recovers the model's cell types, over numbers of cells and depths.

    The values of `n_cells`, the depth, `proportions` and `n_donors` are crossed. The scDesign2 paper's three scenarios
    are several depths; several `n_cells` with one `total_counts`; and several `n_cells` with one `counts_per_cell`.

    Parameters
    ----------
    model
        One with at least two cell types.
    n_cells
        As many as the pilot had by default.
    counts_per_cell, total_counts, reads_per_cell, proportions, n_donors, log2_sd
        As in the grid of `run`. The depth is the pilot's by default.
    cluster
        "graph" (the default, unless `embed` is given), "consensus", which is told the number of types, or
        `cluster(adata)` giving a label for each cell; or a list or dict of these, which run on identical cells.
    embed
        Likewise: "pca", "ica", "tsne", "umap", or `embed(adata)` giving coordinates for each cell.
    pilot, cell_type, layer
        The real counts and their labels, as for `fit`, to be scored beside a simulation of their size and depth.
    labels_from_clustering
        Whether the model's types were found by clustering, which makes the score circular. By default they are taken
        to be if they are named as `refine`, Seurat and scanpy name clusters.
    replicates, rng, n_threads, executor, checkpoint
        As in `run`.

    Returns
    -------
    A study with `ari`, `ami` and `n_clusters` for each clustering, and the true types' `silhouette` in each embedding.
    """
    options = LoopOptions.of(replicates, rng, n_threads, executor, checkpoint)
    ensure_model(model)
    ensure_several(model.cell_types)
    n_types = len(model.cell_types)
    if cluster is None and embed is None:
        cluster = "graph"
    clusterings = {} if cluster is None else clusterings_of(cluster, n_types)
    embeddings = {} if embed is None else chosen("embed", embed)
    if both := clusterings.keys() & embeddings.keys():
        raise ValueError(f"cluster and embed both have {listing(both)}; pass dicts that name them apart")
    methods = {name: _Scored(one, cluster_scores) for name, one in clusterings.items()}
    methods |= {name: _Scored(one, embedding_scores) for name, one in embeddings.items()}
    grid = {
        "n_cells": n_cells,
        "counts_per_cell": counts_per_cell,
        "total_counts": total_counts,
        "reads_per_cell": reads_per_cell,
        "proportions": proportions,
        "n_donors": n_donors,
        "log2_sd": log2_sd,
    }
    notes = circularity(model.cell_types, labels_from_clustering) + uncorrected(model)
    if pilot is None:
        notes += ("Simulated cells can be easier or harder to cluster than real ones; pilot= compares them.",)
    goal = Goal(
        "Clustering accuracy", f"{n_types} cell types", CLUSTERING, notes=notes, explain=partial(_splits, n_types)
    )
    real = None if pilot is None else labelled(pilot, cell_type, layer)
    return sample_study(model, grid, Experiment(methods, _score), goal, real, options)._warned()


def uncorrected(model: Model) -> tuple[str, ...]:
    """A note on the effects that can split a type into several clusters."""
    return tuple(
        f"The cells carry the model's {name} effect, which can split a type unless the analysis corrects it; "
        f'model.without("{name}") takes it away.'
        for name in model.effects
        if name in ("condition", "de", "batch")
    )


def _splits(n_types: int, table: pd.DataFrame) -> Iterator[str]:
    if "n_clusters" in table and table["n_clusters"].max() >= _SPLITTING * n_types:
        row = table.iloc[table["n_clusters"].argmax()]
        yield (
            f"With {phrase(row, ['n_cells'])}, {row['method']} finds {text_of(row['n_clusters'])} clusters for "
            f"{n_types} types. ARI and AMI count a split type as an error, so they can favour fewer cells than a "
            "coarser clustering would."
        )


def clusterings_of(cluster: Choices, n_types: int) -> dict[str, Analysis]:
    return chosen("cluster", cluster, consensus=partial(consensus_clusters, n_clusters=n_types))


def cluster_scores(labels: Any, adata: AnnData) -> dict[str, float]:
    found, names = pd.factorize(by_cell(labels, adata, "a label"))
    truth = adata.obs["cell_type"].cat.codes
    return {
        "ari": adjusted_rand_score(truth, found),
        "ami": adjusted_mutual_info_score(truth, found),
        "n_clusters": len(names),
    }


def embedding_scores(points: Any, adata: AnnData) -> dict[str, float]:
    points, truth = by_cell(points, adata, "coordinates", 2), adata.obs["cell_type"].cat.codes.to_numpy()
    if not 1 < len(set(truth)) < len(truth):
        raise ValueError(f"a silhouette needs two types, and two cells of one; {len(truth):,} cells are too few")
    return {"silhouette": silhouette_score(points, truth, sample_size=_SILHOUETTE_SAMPLE, random_state=0)}


@dataclass(frozen=True)
class _Scored:
    """An analysis whose result says how it is scored."""

    func: Analysis
    score: Callable[[Any, AnnData], dict[str, float]]

    def __call__(self, adata: AnnData) -> Callable[[AnnData], dict[str, float]]:
        return partial(self.score, self.func(adata))


def _score(result: Callable[[AnnData], dict[str, float]], adata: AnnData) -> dict[str, float]:
    return result(adata)
