"""How many cells and reads it takes to tell the cell types apart."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
from anndata import AnnData
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score, silhouette_score

from .._arguments import listing
from .._counts import CountData
from .._labels import LabelData
from .._model import Model
from ..analyses import consensus_clusters
from ._checked import Choices, by_cell, chosen
from ._curves import CurveStudy, circularity, curve_study, labelled
from ._de.power import Numbers
from ._experiment import Analysis, Experiment, name_of
from ._goal import Goal, Metric
from ._library import ensure_types
from ._loop import LoopOptions

METRICS = {
    "ari": Metric("ARI", (-1.0, 1.0)),
    "ami": Metric("AMI", (-1.0, 1.0)),
    "n_clusters": Metric("clusters found", (1.0, np.inf), is_plotted=False),
    "silhouette": Metric("silhouette", (-1.0, 1.0)),
}
# The silhouette takes time in the square of the cells.
_SILHOUETTE_SAMPLE = 5_000


def clustering(
    model: Model,
    *,
    n_cells: int | Iterable[int] | None = None,
    counts_per_cell: Numbers | None = None,
    total_counts: Numbers | None = None,
    reads_per_cell: Numbers | None = None,
    proportions: Mapping[str, float] | Sequence[Mapping[str, float]] | None = None,
    n_donors: int | Iterable[int] | None = None,
    log2_sd: float | None = None,
    cluster: Choices | None = None,
    embed: Choices | None = None,
    pilot: CountData | None = None,
    cell_type: LabelData = "cell_type",
    labels_from_clustering: bool | None = None,
    replicates: int = 5,
    **options: Unpack[LoopOptions],
) -> CurveStudy:
    """How well clustering recovers the model's cell types, over numbers of cells and depths.

    The values of `n_cells`, the depth, `proportions` and `n_donors` are crossed. The scDesign2 paper's three scenarios
    are several depths; several `n_cells` with one `total_counts`; and several `n_cells` with one `counts_per_cell`.

    Parameters
    ----------
    n_cells
        As many as the pilot had by default.
    counts_per_cell, total_counts, reads_per_cell, proportions, n_donors, log2_sd
        As in the grid of `run`. The depth is the pilot's by default.
    cluster
        "graph" (the default, unless `embed` is given), "consensus", which is told the number of types, or
        `cluster(adata)` giving a label for each cell; or a list or dict of these, which run on identical cells.
    embed
        Likewise: "pca", "ica", "tsne", "umap", or `embed(adata)` giving coordinates for each cell.
    pilot, cell_type
        The real counts and their labels, to be scored beside a simulation of their size and depth.
    labels_from_clustering
        Whether the model's types were found by clustering, which makes the score circular. By default they are taken
        to be if they are named as `refine`, Seurat and scanpy name clusters.
    replicates, rng, n_threads, executor, checkpoint
        As in `run`.

    Returns
    -------
    A study with `ari`, `ami` and `n_clusters` for each clustering, and the true types' `silhouette` in each embedding.
    """
    ensure_types(model, [])
    ensure_several(model.cell_types)
    if cluster is None and embed is None:
        cluster = "graph"
    clusterings = {} if cluster is None else clusterings_of(cluster, len(model.cell_types))
    embeddings = {} if embed is None else chosen("embed", embed)
    if both := clusterings.keys() & embeddings.keys():
        raise ValueError(f"cluster and embed both have {listing(both)}; pass dicts that name them apart")
    methods = {name: _Tagged(one, name in embeddings) for name, one in (clusterings | embeddings).items()}
    grid = {
        "n_cells": n_cells,
        "counts_per_cell": counts_per_cell,
        "total_counts": total_counts,
        "reads_per_cell": reads_per_cell,
        "proportions": proportions,
        "n_donors": n_donors,
        "log2_sd": log2_sd,
    }
    notes = circularity(model.cell_types, labels_from_clustering)
    if pilot is None:
        notes += ("Simulated cells can be easier or harder to cluster than real ones; give the pilot to compare.",)
    goal = Goal("Clustering accuracy", f"{len(model.cell_types)} cell types", "ari", METRICS, notes=notes)
    real = None if pilot is None else labelled(pilot, cell_type)
    return curve_study(model, grid, Experiment(methods, _score), goal, real, replicates, options)


def ensure_several(cell_types: Sequence[str]) -> None:
    if len(cell_types) < 2:
        raise ValueError(f"telling cell types apart needs at least two, but there is only {listing(cell_types)}")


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
    return {"silhouette": silhouette_score(points, truth, sample_size=_SILHOUETTE_SAMPLE, random_state=0)}


@dataclass(frozen=True)
class _Tagged:
    """Tells the score which kind of result it gets."""

    analysis: Analysis
    is_embedding: bool

    @property
    def __name__(self) -> str:
        return name_of(self.analysis)

    def __call__(self, adata: AnnData) -> tuple[bool, Any]:
        return self.is_embedding, self.analysis(adata)


def _score(result: tuple[bool, Any], adata: AnnData) -> dict[str, float]:
    is_embedding, values = result
    return (embedding_scores if is_embedding else cluster_scores)(values, adata)
