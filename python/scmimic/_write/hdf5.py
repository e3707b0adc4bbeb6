"""The two HDF5 formats: AnnData's .h5ad and Cell Ranger's .h5."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from .._simulation import Chunk, Simulation
from . import elements, sidecars
from .stream import Offset, local_parts, stream

_ROWS_PER_CHUNK = 2**16


def write_h5ad(simulation: Simulation, path: Path, compression: str | None) -> None:
    with _new_file(path) as (file, disk):
        create = partial(_create, file, compression)
        elements.write_outline(file, simulation, create)
        for name in elements.ENTRY_ARRAYS:
            create(f"X/{name}", (0,), np.dtype(np.int32))

        def write(chunk: Chunk, offset: Offset) -> None:
            elements.write_cells(file, chunk, offset)
            _append_entries(file["X"], chunk, offset)
            disk.check()

        file["X/indptr"][-1] = stream(simulation, local_parts(simulation), write).entry


def write_10x(simulation: Simulation, path: Path, compression: str | None) -> None:
    n_cells, genes = simulation.plan.n_cells, simulation.model.genes
    with _new_file(path) as (file, disk), sidecars.writing(simulation, path.parent, f"{path.stem}.") as describe:
        file.attrs.update(filetype="matrix", version=2)
        # Genes x cells by column is cells x genes by row.
        matrix = file.create_group("matrix")
        matrix["shape"] = np.array([len(genes), n_cells], np.int32 if n_cells < 2**31 else np.int64)
        features: dict[str, Iterable[str]] = {
            "id": genes,
            "name": genes,
            "feature_type": ["Gene Expression"] * len(genes),
        }
        for name, values in {**features, "genome": ["simulated"] * len(genes), "_all_tag_keys": ["genome"]}.items():
            matrix[f"features/{name}"] = _encoded(values)
        create = partial(_create, matrix, compression)
        last_block = simulation.chunk(simulation.plan.n_blocks - 1, simulation.plan.n_blocks)
        barcodes = create("barcodes", (n_cells,), _encoded(last_block.obs.index).dtype)
        indptr = create("indptr", (n_cells + 1,), np.dtype(np.int64))
        create("data", (0,), np.dtype(np.int32))
        create("indices", (0,), np.dtype(np.int64))

        def write(chunk: Chunk, offset: Offset) -> None:
            cells = slice(offset.cell, offset.cell + len(chunk.obs))
            barcodes[cells], indptr[cells] = _encoded(chunk.obs.index), elements.row_starts(chunk, offset)
            _append_entries(matrix, chunk, offset)
            disk.check()
            describe(chunk)

        indptr[-1] = stream(simulation, local_parts(simulation), write).entry


class _Disk(io.FileIO):
    """HDF5 crashes when it closes a file after a failed write, so it is never told, and `check` raises the error."""

    _error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data).cast("B")
        length = len(rest)
        with self._keeping_errors():
            while rest:
                rest = rest[super().write(rest) :]
        return length

    def truncate(self, size: int | None = None) -> int:
        with self._keeping_errors():
            super().truncate(size)
        return size or 0

    def check(self) -> None:
        if self._error is not None:
            raise self._error

    @contextmanager
    def _keeping_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._error = error.with_traceback(None)


@contextmanager
def _new_file(path: Path) -> Iterator[tuple[h5py.File, _Disk]]:
    with _Disk(path, "w+") as disk:
        try:
            # Without a cache, whole arrays go to the disk with no copy in between.
            with h5py.File(disk, "w", rdcc_nbytes=0) as file:
                yield file, disk
        finally:
            disk.check()


def _create(group: h5py.Group, compression: str | None, path: str, shape: tuple[int, ...], dtype: Any) -> h5py.Dataset:
    """An array without rows can grow."""
    if dtype.kind == "O":
        return group.create_dataset(path, shape, h5py.string_dtype())
    options: dict[str, Any] = (
        {"compression": compression, "compression_opts": 1, "shuffle": True} if compression else {}
    )
    if shape == (0,):
        options |= {"maxshape": (None,), "chunks": (_ROWS_PER_CHUNK,), "fill_time": None if compression else "never"}
    return group.create_dataset(path, shape, dtype, **options)


def _append_entries(matrix: h5py.Group, chunk: Chunk, offset: Offset) -> None:
    for name in elements.ENTRY_ARRAYS:
        array = matrix[name]
        array.resize((offset.entry + chunk.counts.nnz,))
        array[offset.entry :] = getattr(chunk.counts, name).astype(array.dtype, copy=False)


def _encoded(names: Iterable[str]) -> NDArray[np.bytes_]:
    return np.array([name.encode() for name in names], np.bytes_)
