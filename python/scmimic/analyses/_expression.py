"""From counts to normalised expression and principal components, without making the matrix dense."""

from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse
from sklearn.decomposition import PCA

from .._loess import loess
from .._rows import to_csr

_N_VARIABLE_GENES = 2_000
# In standard deviations.
_CEILING = 10


def values_in(adata: AnnData) -> sparse.csr_matrix:
    """May share its arrays with `adata`."""
    if not isinstance(adata, AnnData):
        raise TypeError(f"an analysis takes an AnnData, not a {type(adata).__name__}")
    values = to_csr(adata.X)
    if not 0 <= values.data.min(initial=0) <= values.data.max(initial=0) < np.inf:
        raise ValueError("X has negative or missing values; an analysis takes counts, or values on their scale")
    return values


def seed_in(adata: AnnData) -> int:
    return int(adata.uns.get("seed", 0))


def totals_of(values: sparse.csr_matrix) -> NDArray[np.float64]:
    """Of each cell. An empty one gets 1, so that it can divide."""
    totals = np.asarray(values.sum(axis=1), np.float64).ravel()
    return np.where(totals > 0, totals, 1)


def with_data(values: sparse.csr_matrix, data: NDArray[Any]) -> sparse.csr_matrix:
    return sparse.csr_matrix((data, values.indices, values.indptr), values.shape)


def scaled(values: sparse.csr_matrix, factors: NDArray[Any]) -> sparse.csr_matrix:
    """Each cell times its factor."""
    data = np.repeat(factors.astype(np.float32), np.diff(values.indptr))
    return with_data(values, np.multiply(data, values.data, out=data))


def gene_sums(values: sparse.csr_matrix, data: NDArray[Any]) -> NDArray[np.float64]:
    """`data` has a number for each stored value."""
    return np.asarray(np.ones(values.shape[0]) @ with_data(values, data))


def moments(values: sparse.csr_matrix) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each gene's mean and variance."""
    data = values.data.astype(np.float64)
    means = gene_sums(values, data) / values.shape[0]
    squares = gene_sums(values, np.square(data, out=data)) / values.shape[0]
    # What is left of a constant gene's variance is rounding.
    return means, np.where(squares > means**2 * (1 + 1e-9), squares - means**2, 0)


def largest(scores: NDArray[Any], n: int) -> NDArray[np.intp]:
    """Their positions, in order."""
    return np.sort(np.argsort(-scores, kind="stable")[:n])


def variable_genes(values: sparse.csr_matrix) -> NDArray[np.intp]:
    """Those whose variance, with outlying cells cut back, is furthest above the trend with the mean."""
    means, variances = moments(values)
    varying = np.flatnonzero(variances)
    if len(varying) <= _N_VARIABLE_GENES:
        return varying
    log_means = np.log(means[varying])
    expected = np.exp(loess(log_means, np.log(variances[varying]), 0.3)(log_means))
    ceilings = np.zeros(len(means), np.float32)
    ceilings[varying] = means[varying] + np.sqrt(expected * values.shape[0])
    cut_means, cut_variances = moments(with_data(values, np.minimum(values.data, ceilings[values.indices])))
    spread = (cut_variances + (cut_means - means) ** 2)[varying]
    return varying[largest(spread / expected, _N_VARIABLE_GENES)]


class Components:
    """Principal components of the variable genes' standardised log expression. `scores` are the given cells'."""

    def __init__(self, values: sparse.csr_matrix, n_components: int, seed: int) -> None:
        self._genes = variable_genes(values)
        logged = self._logged(values)
        means, variances = moments(logged)
        self._sds = np.sqrt(np.where(variances > 0, variances, 1)).astype(np.float32)
        self._ceilings = (means / self._sds + _CEILING).astype(np.float32)
        self._pca = leading_components(n_components, logged.shape, seed)
        if not variances.any() or self._pca.n_components < 1:
            raise ValueError("the cells have no principal components: fewer than two genes vary between them")
        self.scores: NDArray[np.float32] = self._pca.fit_transform(self._standardised(logged))

    def project(self, values: sparse.csr_matrix) -> NDArray[np.float32]:
        """The scores of other cells."""
        return np.asarray(self._pca.transform(self._standardised(self._logged(values))))

    def _logged(self, values: sparse.csr_matrix) -> sparse.csr_matrix:
        return scaled(values[:, self._genes], 1e4 / totals_of(values)).log1p()

    def _standardised(self, logged: sparse.csr_matrix) -> Any:
        genes = logged.indices
        standardised = with_data(logged, np.minimum(logged.data / self._sds[genes], self._ceilings[genes]))
        return standardised.toarray() if logged.nnz > 0.3 * np.prod(logged.shape) else standardised


def leading_components(n_components: int, shape: tuple[int, int], seed: int) -> PCA:
    """As many as the shape allows. It centres a sparse matrix implicitly."""
    return PCA(min(n_components, min(shape) - 1), svd_solver="arpack", tol=1e-2, random_state=seed)
