"""Two ways to cluster cells."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.linalg import eigh
from scipy.spatial.distance import squareform
from scipy.stats import rankdata
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from .._arguments import number, whole_number
from ._expression import Components, gene_sums, largest, scaled, seed_in, totals_of, values_in
from ._graph import SharedNeighbours


def graph_clusters(
    adata: AnnData, *, resolution: float = 0.5, n_components: int = 10, n_neighbors: int = 20
) -> NDArray[np.intp]:
    """A label for each cell: Leiden communities of shared neighbours, with the settings of Seurat's PBMC tutorial.

    Parameters
    ----------
    adata
        Counts, or imputed values on their scale. The seed is `uns["seed"]`, or else 0.
    resolution
        A higher one gives more clusters.
    n_components
        Principal components of the 2,000 most variable genes.
    n_neighbors
        Of each cell, itself included.
    """
    if not 0 < number("resolution", resolution) < np.inf:
        raise ValueError(f"resolution must be a positive number, not {resolution}")
    points = Components(values_in(adata), whole_number("n_components", n_components, minimum=1), seed_in(adata)).scores
    graph = SharedNeighbours(points, whole_number("n_neighbors", n_neighbors, minimum=2))
    return graph.communities(resolution, seed_in(adata))


def consensus_clusters(adata: AnnData, *, n_clusters: int | None = None, max_cells: int = 1_000) -> NDArray[np.intp]:
    """A label for each cell: the consensus of k-means over three distances and two transforms, in the style of SC3.

    Parameters
    ----------
    adata
        Counts, or imputed values on their scale. The seed is `uns["seed"]`, or else 0.
    n_clusters
        By default, the number of eigenvalues of the cells' correlations that pass the Tracy-Widom bound.
    max_cells
        Beyond this many, a sample is clustered and a linear support vector machine labels the rest.
    """
    values, seed = values_in(adata), seed_in(adata)
    if (n_cells := values.shape[0]) < 3:
        raise ValueError(f"a consensus needs at least 3 cells, not {n_cells}")
    detected, totals = gene_sums(values, values.data > 0) / n_cells, totals_of(values)
    # The genes that 10-90% of the cells express or, in data too shallow or too dense for that, the nearest to it.
    n_genes = max(int((np.abs(detected - 0.5) < 0.4).sum()), 100)
    logged = scaled(values[:, largest(-np.abs(detected - 0.5), n_genes)], np.median(totals) / totals).log1p()
    sample = np.random.default_rng(seed).permutation(n_cells)[: whole_number("max_cells", max_cells, minimum=3)]
    cells = logged[sample].toarray()
    k = _n_signals(cells) if n_clusters is None else whole_number("n_clusters", n_clusters, minimum=1)
    k = min(k, len(cells) - 1)

    dimensions = np.unique(np.clip(np.linspace(0.04, 0.07, 5) * len(cells), k, len(cells) - 1).astype(int))
    runs = [
        KMeans(k, n_init=3, random_state=seed).fit_predict(vectors[:, :n])
        for vectors in _spectra(cells, dimensions[-1])
        for n in dimensions
    ]
    members = np.hstack([np.eye(k, dtype=np.float32)[run] for run in runs])
    distances = squareform(pairwise_distances(members @ members.T / len(runs)), checks=False)
    found = fcluster(linkage(distances, "complete"), k, "maxclust") - 1

    labels = np.zeros(n_cells, np.intp)
    if len(sample) < n_cells and found.any():
        labels[:] = LinearSVC(C=0.01, dual=False).fit(logged[sample], found).predict(logged)
    labels[sample] = found
    return labels


def _spectra(cells: NDArray[Any], n: int) -> Iterator[NDArray[Any]]:
    """The leading vectors of each distance matrix, as principal components and as those of a graph Laplacian."""
    profiles = [StandardScaler().fit_transform(each.T).T for each in (cells, rankdata(cells, axis=1))]
    for distances in [pairwise_distances(cells), *(pairwise_distances(each, metric="cosine") for each in profiles)]:
        standardised = StandardScaler().fit_transform(distances)
        affinities = np.exp(-distances / (distances.max() or 1))
        degrees = np.sqrt(affinities.sum(axis=1))
        for matrix in (standardised.T @ standardised, affinities / np.outer(degrees, degrees)):
            yield eigh(matrix, subset_by_index=(len(cells) - n, len(cells) - 1))[1][:, ::-1]


def _n_signals(cells: NDArray[Any]) -> int:
    standardised = StandardScaler().fit_transform(cells.T)
    roots = np.sqrt([max(cells.shape[1] - 1, 1), len(cells)])
    bound = roots.sum() ** 2 + 3.273 * roots.sum() * (1 / roots).sum() ** (1 / 3)
    return max(int((np.linalg.eigvalsh(standardised.T @ standardised) > bound).sum()), 1)
