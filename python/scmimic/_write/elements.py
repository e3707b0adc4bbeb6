"""AnnData's layout on disk, which is the same in HDF5 and in Zarr."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from anndata.io import write_elem
from numpy.typing import NDArray

from .._simulation import Chunk, Simulation
from .stream import Offset

# Makes the array at a path of the store, given its shape and type.
CreateArray = Callable[[str, tuple[int, ...], np.dtype[Any]], Any]

# The arrays of a CSR matrix that have an entry for each non-zero.
ENTRY_ARRAYS = ("data", "indices")


def write_outline(root: Any, simulation: Simulation, create: CreateArray) -> None:
    """All that does not depend on the cells, and an array to fill for each value that a cell has."""
    sample, n_cells = simulation.chunk(0, 1), simulation.plan.n_cells
    _mark(root, "anndata", "0.1.0")
    slots: dict[str, Any] = {
        name: {} for name in ("obsm", "varm", "obsp", "varp", "layers", "uns")
    } | simulation.annotations()
    for name, value in {"obs": sample.obs.iloc[:0], **slots}.items():
        write_elem(root, name, value)
    counts = _mark(root.create_group("X"), "csr_matrix", "0.1.0")
    counts.attrs["shape"] = [n_cells, sample.counts.shape[1]]
    create("X/indptr", (n_cells + 1,), np.dtype(np.int64))
    for path, values in _cell_arrays(sample).items():
        if path in root:
            del root[path]
        array = create(path, (n_cells, *values.shape[1:]), values.dtype)
        _mark(array, "string-array" if values.dtype == object else "array", "0.2.0")


def write_cells(root: Any, chunk: Chunk, offset: Offset) -> None:
    """All of a chunk but its non-zeros."""
    for path, values in {**_cell_arrays(chunk), "X/indptr": row_starts(chunk, offset)}.items():
        root[path][offset.cell : offset.cell + len(values)] = values


def row_starts(chunk: Chunk, offset: Offset) -> NDArray[np.int64]:
    return np.asarray(chunk.counts.indptr[:-1], np.int64) + offset.entry


def _cell_arrays(chunk: Chunk) -> dict[str, NDArray[Any]]:
    arrays = {"obs/_index": chunk.obs.index.to_numpy(object)}
    for key, column in chunk.obs.items():
        if isinstance(column.dtype, pd.CategoricalDtype):
            arrays[f"obs/{key}/codes"] = column.cat.codes.to_numpy()
        else:
            arrays[f"obs/{key}"] = column.to_numpy()
    return arrays | {f"obsm/{name}": values for name, values in chunk.obsm.items()}


def _mark(element: Any, encoding: str, version: str) -> Any:
    element.attrs.update({"encoding-type": encoding, "encoding-version": version})
    return element
