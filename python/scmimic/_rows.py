"""Blocks of rows as the engine takes them: checked counts in CSR form."""

from collections.abc import Callable
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

MAX_COUNT = np.iinfo(np.int32).max


class Rows(NamedTuple):
    """Sorted CSR arrays without stored zeros."""

    indptr: NDArray[np.uintp]
    indices: NDArray[np.int32]
    counts: NDArray[np.int32]
    n_genes: int

    @classmethod
    def of(cls, matrix: sparse.csr_matrix) -> Self:
        """Of a matrix that was cut from checked blocks."""
        return cls(matrix.indptr.astype(np.uintp), matrix.indices.astype(np.int32), matrix.data, matrix.shape[1])

    def to_scipy(self) -> sparse.csr_matrix:
        """Shares the counts and, below 2^31 of them, the indices."""
        index_type = np.int32 if len(self.counts) <= MAX_COUNT else np.int64
        matrix = sparse.csr_matrix((len(self.indptr) - 1, self.n_genes), dtype=np.int32)
        matrix.indptr, matrix.indices = (
            self.indptr.astype(index_type),
            self.indices.astype(index_type, copy=False),
        )
        matrix.data = self.counts
        matrix.has_canonical_format = True
        return matrix


# Makes the error for a value, given its row, its column and what is wrong with it.
Complaint = Callable[[int, int, Any, str], Exception]


def to_csr(block: Any) -> sparse.csr_matrix:
    """Any matrix in memory as canonical CSR. The input is never changed."""
    if not sparse.issparse(block):
        block = np.ma.filled(block.astype(float), np.nan) if np.ma.isMaskedArray(block) else np.asarray(block)
        # SciPy has neither half floats nor foreign byte orders.
        block = block.astype(np.float32 if block.dtype == np.float16 else block.dtype.newbyteorder("="), copy=False)
        return _from_dense(block)
    matrix = sparse.csr_matrix(block)
    if not matrix.has_canonical_format:
        matrix = matrix.astype(np.float64)
        matrix.sum_duplicates()
    return matrix


def _from_dense(block: NDArray[Any]) -> sparse.csr_matrix:
    """Several times quicker than SciPy's own conversion, which searches the values in two dimensions."""
    rows, columns = np.divmod(np.flatnonzero(block != 0), max(1, block.shape[1]))
    indptr = np.searchsorted(rows, np.arange(len(block) + 1))
    return sparse.csr_matrix((block[rows, columns], columns, indptr), shape=block.shape)


def to_rows(matrix: sparse.csr_matrix, start: int, stop: int, *, rounded: bool, complain: Complaint) -> Rows:
    """Rows of a canonical matrix, without a copy if they are 32-bit integers already."""
    indptr = matrix.indptr[start : stop + 1]
    entries = slice(indptr[0], indptr[-1])
    indptr, indices, values = indptr - indptr[0], matrix.indices[entries], matrix.data[entries]
    if rounded and values.dtype.kind == "f":
        values = np.rint(values)
    with np.errstate(invalid="ignore"):
        counts = np.ascontiguousarray(values, np.int32)
    smallest = counts.min(initial=1)
    if smallest < 0 or (values.dtype != np.int32 and not np.array_equal(counts, values)):
        at, fault = _worst_fault(values)
        raise complain(start + int(np.searchsorted(indptr, at, "right")) - 1, indices[at], values[at], fault)
    if smallest == 0:
        stored = counts > 0
        indptr, indices, counts = np.r_[0, np.cumsum(stored)][indptr], indices[stored], counts[stored]
    return Rows(indptr.astype(np.uintp), np.ascontiguousarray(indices, np.int32), counts, matrix.shape[1])


def _worst_fault(values: NDArray[Any]) -> tuple[int, str]:
    values = values.astype(np.float64)
    faults = {
        "missing": np.isnan(values),
        "negative": values < 0,
        "too large": values > MAX_COUNT,
        "fractional": values != np.rint(values),
    }
    return next(((int(found.argmax()), fault) for fault, found in faults.items() if found.any()), (0, "fractional"))
