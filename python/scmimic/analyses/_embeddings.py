"""Cells as points in a plane. All start from the principal components of the variable genes."""

import threading
import warnings
from typing import Any

import numpy as np
from anndata import AnnData
from numpy.typing import NDArray
from sklearn.decomposition import FastICA
from sklearn.manifold import TSNE

from .._extras import import_extra
from ._expression import Components, seed_in, values_in

_N_COMPONENTS = 10
# The default thread pool of numba ends the process if two threads enter it at once.
_NUMBA = threading.Lock()


def pca_embedding(adata: AnnData) -> NDArray[Any]:
    """Cells x 2: the first two principal components.

    Parameters
    ----------
    adata
        Counts, or imputed values on their scale. The seed is `uns["seed"]`, or else 0.
    """
    return _components(adata, 2)


def ica_embedding(adata: AnnData) -> NDArray[Any]:
    """Cells x 2: scikit-learn's FastICA.

    Parameters
    ----------
    adata
        Counts, or imputed values on their scale. The seed is `uns["seed"]`, or else 0.
    """
    points = _components(adata, 2)
    return np.asarray(FastICA(2, max_iter=1_000, random_state=seed_in(adata)).fit_transform(points))


def tsne_embedding(adata: AnnData) -> NDArray[Any]:
    """Cells x 2: scikit-learn's t-SNE, with a perplexity of 30, or a third of fewer than 90 cells.

    Parameters
    ----------
    adata
        Counts, or imputed values on their scale. The seed is `uns["seed"]`, or else 0.
    """
    points = _components(adata, _N_COMPONENTS)
    tsne = TSNE(perplexity=min(30, adata.n_obs / 3), random_state=seed_in(adata))
    return np.asarray(tsne.fit_transform(points))


def umap_embedding(adata: AnnData) -> NDArray[Any]:
    """Cells x 2: UMAP, with Seurat's settings. It needs umap-learn, which `scmimic[scanpy]` installs.

    Parameters
    ----------
    adata
        Counts, or imputed values on their scale. The seed is `uns["seed"]`, or else 0.
    """
    points = _components(adata, _N_COMPONENTS)
    umap = import_extra("umap", "scanpy").UMAP(
        n_neighbors=min(30, adata.n_obs - 1), min_dist=0.3, metric="cosine", random_state=seed_in(adata), n_jobs=1
    )
    # umap-learn 0.6 announces a new default on every call.
    with _NUMBA, warnings.catch_warnings(action="ignore", category=FutureWarning):
        return np.asarray(umap.fit_transform(points))


def _components(adata: AnnData, n: int) -> NDArray[Any]:
    points = Components(values_in(adata), n, seed_in(adata)).scores
    if points.shape[1] < 2 or np.linalg.matrix_rank(points) < 2:
        raise ValueError("the cells lie on a line and not in a plane: there are too few of them, or of their genes")
    return points
