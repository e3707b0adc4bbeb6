"""Reading the rows of a matrix that is on disk or in Dask, a bounded number at a time."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
from anndata import AnnData
from scipy import sparse

from ._rows import to_csr

# Small enough to answer Ctrl-C at once, and to hold even when dense.
_ENTRIES_PER_BLOCK = 2**25
# A matrix that is stored by gene is read once for each band of cells with this many non-zeros.
_NONZEROS_PER_BAND = 2**26


def is_in_memory(matrix: Any) -> bool:
    return isinstance(matrix, np.ndarray) or bool(sparse.issparse(matrix))


def block_bounds(length: int, width: int) -> list[int]:
    """Where to cut a matrix along one axis, given its size along the other."""
    return [*range(0, length, max(1, _ENTRIES_PER_BLOCK // max(1, width))), length]


def matrix_of(adata: AnnData, layer: str | None) -> Any:
    """X or a layer, unread. AnnData itself would load all of a view's cells, and has no public way around it."""
    whole = adata._adata_ref if adata.is_view else adata
    matrix = whole.X if layer is None else whole.layers[layer]
    if whole is adata or matrix is None:
        return matrix
    cells, genes = (
        np.arange(size)[index if isinstance(index, slice) else np.asarray(index)]
        for size, index in zip(whole.shape, (adata._oidx, adata._vidx), strict=True)
    )
    if is_in_memory(matrix) or np.any(np.diff(cells) < 0):
        return adata.X if layer is None else adata.layers[layer]
    return _Selection(matrix, cells, genes)


def row_blocks(matrix: Any) -> Iterator[sparse.csr_matrix]:
    if isinstance(matrix, _Selection):
        return iter(matrix)
    if _is_stored_by_gene(matrix):
        return _bands(matrix)
    return (_load(matrix[start:stop]) for start, stop in pairwise(_bounds(matrix, 0)))


class _Selection:
    """Some cells, in their stored order, and some genes."""

    def __init__(self, matrix: Any, cells: Any, genes: Any) -> None:
        self._matrix, self._cells, self._genes = matrix, cells, genes
        self.shape, self.dtype = (len(cells), len(genes)), matrix.dtype

    def __iter__(self) -> Iterator[sparse.csr_matrix]:
        has_all_genes = np.array_equal(self._genes, np.arange(self._matrix.shape[1]))
        start = 0
        for block in row_blocks(self._matrix):
            first, last = np.searchsorted(self._cells, [start, start + block.shape[0]])
            if first < last:
                chosen = block[self._cells[first:last] - start]
                yield chosen if has_all_genes else to_csr(chosen[:, self._genes])
            start += block.shape[0]


def _is_dask(matrix: Any) -> bool:
    return hasattr(matrix, "__dask_graph__")


def _is_stored_by_gene(matrix: Any) -> bool:
    if _is_dask(matrix):
        return bool(matrix.numblocks[0] == 1 < matrix.numblocks[1])
    return getattr(matrix, "format", None) == "csc"


def _bounds(matrix: Any, axis: int) -> list[int]:
    if _is_dask(matrix):
        # Dask computes a whole chunk for any part of it.
        return list(np.unique(np.cumsum([0, *matrix.chunks[axis]])).tolist())
    return block_bounds(matrix.shape[axis], matrix.shape[1 - axis])


def _load(part: Any) -> sparse.csr_matrix:
    return to_csr(part.compute() if _is_dask(part) else part)


def _bands(matrix: Any) -> Iterator[sparse.csr_matrix]:
    n_cells = matrix.shape[0]
    # By non-zeros where they are known, since a few genes of many cells are too little to read at a time.
    if _is_dask(matrix):
        bounds = _bounds(matrix, 1)
    else:
        starts = matrix.group["indptr"][:-1]
        bounds = [*np.unique(starts // (_NONZEROS_PER_BAND // 4), return_index=True)[1].tolist(), len(starts)]

    def strips() -> Iterator[sparse.csc_matrix]:
        for start, stop in pairwise(bounds):
            strip = matrix[:, start:stop]
            yield sparse.csc_matrix(strip.compute() if _is_dask(strip) else strip)

    nonzeros = sum(np.bincount(strip.indices, minlength=n_cells) for strip in strips())
    firsts = np.unique(np.cumsum(nonzeros) // _NONZEROS_PER_BAND, return_index=True)[1]
    for start, stop in pairwise([*firsts, n_cells]):
        yield to_csr(sparse.hstack([strip[start:stop] for strip in strips()], format="csc"))
