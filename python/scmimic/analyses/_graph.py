"""The graph of shared nearest neighbours, and its communities."""

import random
import threading
from typing import Any

import igraph
import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

# igraph has one generator for the whole process.
_GENERATOR = threading.Lock()
_LEAST_OVERLAP = 1 / 15


def neighbours(points: NDArray[Any], n: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Distances and positions, nearest first. A point is its own neighbour."""
    search = NearestNeighbors(n_neighbors=min(n, len(points)), algorithm="auto" if len(points) > 50_000 else "brute")
    distances, positions = search.fit(points).kneighbors(points)
    return distances, positions


def links(positions: NDArray[np.intp], weights: NDArray[Any]) -> sparse.csr_matrix:
    """Cells x cells, from each cell's neighbours."""
    n_cells, n = positions.shape
    return sparse.csr_matrix((weights.ravel(), positions.ravel(), np.arange(n_cells + 1) * n), (n_cells, n_cells))


class SharedNeighbours:
    """Two cells are joined by the Jaccard index of their neighbourhoods."""

    def __init__(self, points: NDArray[Any], n_neighbors: int = 20) -> None:
        positions = neighbours(points, n_neighbors)[1]
        near = links(positions, np.ones(positions.shape, np.float32))
        shared = sparse.triu(near @ near.T, 1)
        overlaps = shared.data / (2 * positions.shape[1] - shared.data)
        kept = overlaps >= _LEAST_OVERLAP
        self._graph = igraph.Graph(len(points), zip(shared.row[kept].tolist(), shared.col[kept].tolist(), strict=True))
        self._weights = overlaps[kept].tolist()

    def communities(self, resolution: float, seed: int) -> NDArray[np.intp]:
        """Leiden's, by modularity."""
        with _GENERATOR:
            igraph.set_random_number_generator(random.Random(seed))
            try:
                found = self._graph.community_leiden("modularity", self._weights, resolution=resolution)
            finally:
                igraph.set_random_number_generator(random)
        return np.array(found.membership)
