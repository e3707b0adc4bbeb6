"""How well whole cells of two samples mix: in a plane, and in the eyes of a classifier."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from .. import _core
from .profile import Values

_GENES = 2000
_PERPLEXITY = 30


class Space:
    """Log counts of the genes that the real cells express most. Planes hold the real cells and then the others."""

    def __init__(self, real: sparse.csr_matrix, seed: int, n_threads: int | None) -> None:
        self._real, self._seed, self._n_threads = real, seed % 2**32, n_threads
        self._genes = np.argsort(-_sums(real, axis=0), kind="stable")[:_GENES]
        logged = np.log1p(self._dense(real))
        self._centre, self._axes = logged.mean(axis=0), self._principal_axes(logged, 2)

    def pca(self, other: sparse.csr_matrix) -> Values:
        """Both samples on the first two components of the real one."""
        return np.asarray((np.log1p(self._dense(self._with_real(other))) - self._centre) @ self._axes)

    def tsne(self, other: sparse.csr_matrix) -> Values:
        from sklearn.manifold import TSNE

        scores = self._components(np.log1p(self._dense(self._with_real(other))), 50)
        tsne = TSNE(perplexity=_perplexity(scores), init="random", random_state=self._seed)
        return np.asarray(tsne.fit_transform(scores))

    def milisi(self, plane: Values) -> float:
        """From 1, when the samples keep apart, to 2."""
        labels = (np.arange(len(plane)) < self._real.shape[0]).astype(np.uint32)
        return float(np.median(_core.lisi(plane.astype(np.float64), labels, _perplexity(plane), self._n_threads)))

    def auc(self, other: sparse.csr_matrix) -> float:
        """Out of bag, of a forest that sees 20 components of normalised counts, the depth and the genes detected."""
        both = self._with_real(other)
        depth = _sums(both, axis=1)
        scale = (np.median(_sums(self._real, axis=1)) / np.maximum(depth, 1)).astype(np.float32)
        scores = self._components(np.log1p(self._dense(both) * scale[:, None]), 20)
        features = np.column_stack([scores, depth, np.diff(both.indptr)]).astype(np.float32)
        is_real = np.arange(len(depth)) < self._real.shape[0]
        votes = _core.out_of_bag_votes(features, is_real, self._seed, self._n_threads)
        return _share_above(votes[is_real], votes[~is_real])

    def _with_real(self, other: sparse.csr_matrix) -> sparse.csr_matrix:
        return sparse.vstack([self._real, other], format="csr")

    def _dense(self, counts: sparse.csr_matrix) -> Any:
        return counts[:, self._genes].toarray().astype(np.float32)

    def _components(self, values: Values, n: int) -> Values:
        return np.asarray(values @ self._principal_axes(values, n))

    def _principal_axes(self, values: Values, n: int) -> Any:
        centred = values - values.mean(axis=0)
        return randomized_svd(centred, min(n, *values.shape), n_iter=4, random_state=self._seed)[2].T


def _share_above(first: Values, second: Values) -> float:
    """The AUC, with ties as halves. For a small type, scikit-learn's checks take longer than the forest."""
    second = np.sort(second)
    below = np.searchsorted(second, first, "left") + np.searchsorted(second, first, "right")
    return float(below.mean() / (2 * len(second)))


def _sums(counts: sparse.csr_matrix, *, axis: int) -> NDArray[np.int64]:
    return np.asarray(counts.sum(axis=axis, dtype=np.int64)).ravel()


def _perplexity(points: Values) -> float:
    return min(_PERPLEXITY, (len(points) - 1) / 3)
