"""Matrices in forms that few programs make."""

import numpy as np
from scipy import sparse


def with_stored_zeros_and_duplicates(counts):
    """Each count is split over two entries, in reverse gene order."""
    n_cells, n_genes = counts.shape
    halves = np.hstack([counts // 2, counts - counts // 2])[:, ::-1]
    indices = np.tile(np.arange(n_genes)[::-1], 2 * n_cells)
    return sparse.csr_matrix((halves.ravel(), indices, np.arange(n_cells + 1) * 2 * n_genes), counts.shape)
