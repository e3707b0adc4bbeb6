"""AnnData's layout on disk, which is the same in HDF5 and in Zarr."""

import re
import warnings
from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import quote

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
_RESERVED = re.compile(r"\.*|_index|zarr\.json|\.z.*|__.*|.*\\.*", re.DOTALL)


def write_outline(root: Any, simulation: Simulation, create: CreateArray) -> None:
    """All that does not depend on the cells, and an array to fill for each value that a cell has."""
    sample, n_cells = simulation.chunk(0, 1), simulation.plan.n_cells
    _mark(root, "anndata", "0.1.0")
    slots: dict[str, Any] = {
        name: {} for name in ("obsm", "varm", "obsp", "varp", "layers", "uns")
    } | simulation.annotations()
    for name, value in {"obs": sample.obs.iloc[:0], **slots}.items():
        _write(root, name, value)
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
    for key, (_, column) in zip(_column_keys(chunk.obs), chunk.obs.items(), strict=True):
        if isinstance(column.dtype, pd.CategoricalDtype):
            arrays[f"obs/{key}/codes"] = column.cat.codes.to_numpy()
        else:
            arrays[f"obs/{key}"] = column.to_numpy()
    return arrays | {f"obsm/{_key(name)}": values for name, values in chunk.obsm.items()}


def _mark(element: Any, encoding: str, version: str) -> Any:
    element.attrs.update({"encoding-type": encoding, "encoding-version": version})
    return element


def _write(group: Any, key: str, value: Any) -> None:
    """Like `write_elem`, which refuses the slash in a label such as "NK/T" although every reader follows it."""
    *folders, name = key.split("/")
    for folder in folders:
        group = group.require_group(folder)
    if isinstance(value, pd.DataFrame):
        names, keys, members = list(value.columns), _column_keys(value), [column.values for _, column in value.items()]
        write_elem(group, name, value[[]])
        group[name].attrs["column-order"] = keys
    elif isinstance(value, Mapping):
        names, keys, members = list(value), [_key(name) for name in value], list(value.values())
        write_elem(group, name, {})
    else:
        write_elem(group, name, value)
        return
    for label, inner_key, member in zip(names, keys, members, strict=True):
        if inner_key != str(label):
            warnings.warn(f"{label!r} cannot be a name in {key}, and is written as {inner_key!r}", stacklevel=1)
        _write(group[name], inner_key, member)


def _key(label: object) -> str:
    """The label, or if it cannot name a member of a group, the label with its punctuation escaped as in a URL."""
    name = str(label)
    if "/" not in name and not _RESERVED.fullmatch(name):
        return name
    return quote(name, safe=" +").replace(".", "%2E").replace("_", "%5F")


def _column_keys(frame: pd.DataFrame) -> list[str]:
    """A column's name can be a path, unless that leads through another column."""
    names = [str(name) for name in frame.columns]

    def is_free_path(name: str) -> bool:
        steps = name.split("/")
        is_blocked = any("/".join(steps[:depth]) in names for depth in range(1, len(steps)))
        return not is_blocked and not any(_RESERVED.fullmatch(step) for step in steps)

    return [name if is_free_path(name) else _key(name) for name in names]
