"""A user's count matrix, whatever holds it, as a source of row blocks with names."""

from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from ._arguments import flag, listing
from ._rows import MAX_COUNT, Rows, to_csr, to_rows
from ._stored import block_bounds, is_in_memory, matrix_of, row_blocks

CountData: TypeAlias = AnnData | pd.DataFrame | sparse.sparray | sparse.spmatrix | ArrayLike

_FAULTS = {
    "missing": "counts cannot be missing or NaN",
    "negative": "counts cannot be negative, so the data look scaled",
    "too large": f"a count can be at most {MAX_COUNT:,}",
    "fractional": "counts are whole numbers, so the data look normalised",
}


class Counts:
    """Cells x genes counts. Iterating gives checked blocks of rows, and can be repeated.

    `label_columns` are the columns of a DataFrame that hold labels and not counts.
    """

    def __init__(
        self,
        data: CountData,
        *,
        layer: str | None = None,
        round_counts: bool = False,
        label_columns: Iterable[object] = (),
    ) -> None:
        self._adata = data if isinstance(data, AnnData) else None
        self._layer, self._rounded = layer, flag("round_counts", round_counts)
        self.obs: pd.DataFrame
        if self._adata is not None:
            self._matrix, self.obs, genes = (
                _layer_of(self._adata, layer),
                self._adata.obs,
                self._adata.var_names,
            )
        elif layer is not None:
            raise ValueError(f"layer={layer!r} needs an AnnData, not a {type(data).__name__}")
        elif isinstance(data, pd.DataFrame):
            frame = data.drop(columns=[name for name in label_columns if isinstance(name, str) and name in data])
            self._matrix, self.obs, genes = _values_of(frame), data, frame.columns
        else:
            self._matrix = _array_of(data)
            self.obs = pd.DataFrame(index=pd.RangeIndex(self._matrix.shape[0]))
            genes = pd.RangeIndex(self._matrix.shape[1])
        self.genes: pd.Index[str] = genes if genes.inferred_type == "string" else genes.map(str)
        if np.dtype(self._matrix.dtype).kind not in "buif":
            raise TypeError(f"counts must be real numbers, not {self._matrix.dtype}")
        if 0 in self._matrix.shape:
            raise ValueError("the count matrix is empty: {} cells x {} genes".format(*self._matrix.shape))

    def __iter__(self) -> Iterator[Rows]:
        return iter(self._blocks_in_memory) if is_in_memory(self._matrix) else self._read()

    def blocks(self) -> Iterator[tuple[NDArray[np.intp], sparse.csr_matrix]]:
        """Each block as a SciPy matrix, after the numbers of its cells."""
        start = 0
        for rows in self:
            block = rows.to_scipy()
            yield np.arange(start, start := start + block.shape[0]), block

    def take(self, cells: NDArray[np.intp]) -> sparse.csr_matrix:
        """These cells in this order, from one pass over the blocks."""
        is_taken = np.zeros(len(self.obs), bool)
        is_taken[cells] = True
        taken = sparse.vstack([block[is_taken[at]] for at, block in self.blocks()], format="csr")
        return taken[np.cumsum(is_taken)[cells] - 1]

    def whole(self) -> Rows:
        """All cells as one block."""
        if sparse.issparse(self._matrix):
            matrix = to_csr(self._matrix)
        else:
            matrix = sparse.vstack([block.to_scipy() for block in self], format="csr")
        return to_rows(matrix, 0, matrix.shape[0], rounded=self._rounded, complain=self._complaint)

    @cached_property
    def _blocks_in_memory(self) -> list[Rows]:
        return list(self._read())

    def _read(self) -> Iterator[Rows]:
        first = 0
        for matrix in [to_csr(self._matrix)] if sparse.issparse(self._matrix) else row_blocks(self._matrix):
            complain = partial(self._complaint, first=first)
            for start, stop in pairwise(block_bounds(*matrix.shape)):
                yield to_rows(matrix, start, stop, rounded=self._rounded, complain=complain)
            first += matrix.shape[0]

    def _complaint(self, row: int, gene: int, value: Any, fault: str, *, first: int = 0) -> Exception:
        cell = first + row
        message = f"gene {self.genes[gene]!r} in cell {str(self.obs.index[cell])!r} is {value!s}, but {_FAULTS[fault]}"
        if fault == "too large":
            return ValueError(message)
        remedies = [] if self._adata is None else _other_counts(self._adata, self._layer)
        remedy = " or ".join(remedies) or "pass the raw counts"
        if fault == "fractional":
            remedy += ". If these are count estimates, round them with round_counts=True (--round-counts)"
        return ValueError(f"{message}; {remedy}")


def _layer_of(adata: AnnData, layer: str | None) -> Any:
    layers = [name for name in adata.layers if name is not None]
    if layer is not None and (not isinstance(layer, str) or layer not in layers):
        raise KeyError(f"no layer is named {layer!r}; the layers are {listing(layers)}")
    matrix = matrix_of(adata, layer)
    if matrix is None:
        raise ValueError(f"the AnnData has no X; pass one of its layers with layer=: {listing(layers)}")
    return matrix


def _values_of(frame: pd.DataFrame) -> Any:
    text = [name for name, dtype in frame.dtypes.items() if not pd.api.types.is_numeric_dtype(dtype)]
    if text:
        raise TypeError(f"these columns are not numbers: {listing(text, most=5)}; each column must be a gene")
    if all(isinstance(dtype, np.dtype) and dtype.kind != "b" for dtype in frame.dtypes):
        return frame.to_numpy()
    return frame.to_numpy(np.float64, na_value=np.nan)


def _array_of(data: Any) -> Any:
    if not hasattr(data, "shape") and not isinstance(data, list | tuple):
        raise TypeError(f"counts must be an AnnData, a DataFrame, or a dense or sparse array, not {data!r:.80}")
    matrix = data if hasattr(data, "shape") else np.asarray(data)
    if len(matrix.shape) != 2:
        raise ValueError(f"counts must be a matrix of cells x genes, but their shape is {matrix.shape}")
    return matrix


def _other_counts(adata: AnnData, tried: str | None) -> list[str]:
    """How to use each other matrix of the AnnData whose first cells hold counts."""
    others = {
        f"use layer={name!r}, which holds counts": matrix_of(adata, name)
        for name in adata.layers
        if name not in (None, tried)
    }
    if tried is not None and (main := matrix_of(adata, None)) is not None:
        others["leave out layer=, since X holds counts"] = main
    if adata.raw is not None:
        others["use adata.raw.to_adata() (--raw on the command line), since .raw holds counts"] = adata.raw.X
    return [remedy for remedy, matrix in others.items() if _holds_counts(matrix)]


def _holds_counts(matrix: Any) -> bool:
    values = (to_csr(matrix[:200]) if is_in_memory(matrix) else next(row_blocks(matrix))).data.astype(np.float64)
    return bool(len(values) and np.all((values >= 0) & (values == np.rint(values))))
