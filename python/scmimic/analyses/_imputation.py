"""What can be done about zeros. Each gives cells x genes, on the scale of the counts."""

from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import nnls
from sklearn.decomposition import TruncatedSVD

from .. import _core
from .._arguments import whole_number
from .._counts import Counts
from ._expression import Components, moments, scaled, seed_in, totals_of, values_in
from ._graph import SharedNeighbours, links, neighbours

_PSEUDOCOUNT = 1.01
_MIN_GROUP = 10


def binarised(adata: AnnData) -> sparse.csr_matrix:
    """One wherever there is a count.

    Parameters
    ----------
    adata
        Counts.
    """
    return (values_in(adata) > 0).astype(np.int32)


def diffusion_imputed(adata: AnnData, *, n_neighbors: int = 5, n_steps: int = 3) -> NDArray[np.float32]:
    """Expression smoothed over a graph of similar cells, by the method of MAGIC (van Dijk et al. 2018).

    Parameters
    ----------
    adata
        Counts, or imputed values on their scale. The seed is `uns["seed"]`, or else 0.
    n_neighbors
        The distance to this neighbour is the width of a cell's kernel, which reaches three times as many.
    n_steps
        Of diffusion.
    """
    values, n_neighbors = values_in(adata), whole_number("n_neighbors", n_neighbors, minimum=1)
    n_steps, totals = whole_number("n_steps", n_steps, minimum=1, limit=1_000), totals_of(values)
    roots = scaled(values, 1 / totals).sqrt()
    if values.shape[1] < 2 or not moments(roots)[1].any():
        # Cells that are all alike have nothing to learn from each other.
        return np.asarray(values.toarray(), np.float32)
    # Without centring, the first component is the mean, and distances are the same.
    points = TruncatedSVD(min(101, *roots.shape), n_iter=3, random_state=seed_in(adata)).fit_transform(roots)
    distances, positions = neighbours(points, 3 * n_neighbors + 1)
    widths = distances[:, : n_neighbors + 1].max(axis=1, keepdims=True)
    kernel = links(positions, np.exp(-distances / np.maximum(widths, 1e-6)))
    kernel = kernel + kernel.T
    walk, smooth = scaled(kernel, 1 / totals_of(kernel)), roots
    for _ in range(n_steps):
        smooth = walk @ smooth
        smooth = smooth.toarray() if sparse.issparse(smooth) else smooth
    smooth **= 2
    smooth *= (totals / np.maximum(smooth.sum(axis=1), 1e-12))[:, None]
    return np.asarray(smooth)


def mixture_imputed(adata: AnnData, *, n_neighbors: int = 50) -> NDArray[np.float32]:
    """Likely dropouts predicted from similar cells, in the style of scImpute (Li and Li 2018). Other counts stay.

    In each of the `graph_clusters`, a gene's log counts per million are a mixture of a Gamma, for dropouts, and a
    Normal. A cell's dropouts are predicted by non-negative least squares on its other genes.

    Parameters
    ----------
    adata
        Counts. The seed is `uns["seed"]`, or else 0.
    n_neighbors
        The cells of its cluster that a cell is regressed on.
    """
    counts, seed = Counts(values_in(adata)).whole().to_scipy(), seed_in(adata)
    n_neighbors = whole_number("n_neighbors", n_neighbors, minimum=1)
    points = Components(counts, 10, seed).scores
    labels = SharedNeighbours(points).communities(0.5, seed)
    imputed, per_million = counts.astype(np.float32).toarray(), totals_of(counts)[:, None] / 1e6
    for label in np.flatnonzero(np.bincount(labels) >= _MIN_GROUP):
        cells = np.flatnonzero(labels == label)
        genes, is_dropout = _core.dropouts(Counts(counts[cells]).whole(), 1)
        is_dropout, block = is_dropout.reshape(len(genes), len(cells)).T, np.ix_(cells, genes)
        logged = np.log10(imputed[block] / per_million[cells] + _PSEUDOCOUNT).astype(np.float32)
        predicted = _regressed(logged, is_dropout, neighbours(points[cells], n_neighbors + 1)[1])
        levels = np.maximum(10**predicted - _PSEUDOCOUNT, 0) * per_million[cells]
        imputed[block] = np.where(is_dropout, levels, imputed[block])
    return np.asarray(imputed)


def _regressed(logged: NDArray[Any], is_dropout: NDArray[np.bool_], positions: NDArray[np.intp]) -> NDArray[Any]:
    predicted = logged.copy()
    for cell, near in enumerate(positions):
        if len(trusted := np.flatnonzero(~is_dropout[cell])):
            others = logged[near[near != cell]]
            weights = nnls(others[:, trusted].T, logged[cell, trusted], maxiter=30 * len(near))[0]
            predicted[cell] = weights.astype(np.float32) @ others
    return np.asarray(np.minimum(predicted, logged.max(axis=0)))
