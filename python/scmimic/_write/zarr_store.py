"""AnnData in a Zarr store."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from .._simulation import Chunk, Simulation
from . import elements
from .stream import Offset, local_parts, stream

ENTRIES_PER_CHUNK = 2**20
# What AnnData puts at the top of a store.
ENTRIES = (
    *("X", "layers", "obs", "obsm", "obsp", "raw", "uns", "var", "varm", "varp"),
    *("zarr.json", ".zattrs", ".zgroup", ".zmetadata"),
)
_CODECS = {
    None: None,
    "gzip": zarr.codecs.GzipCodec(level=1),
    "zstd": zarr.codecs.BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"),
}


def write(simulation: Simulation, path: Path, compression: str | None) -> None:
    parts = local_parts(simulation)
    store = Store(simulation, path, compression, parts)

    def write_part(chunk: Chunk, offset: Offset) -> None:
        elements.write_cells(store.root, chunk, offset)
        for name in elements.ENTRY_ARRAYS:
            write_entries(store.root, name, offset.entry, getattr(chunk.counts, name))

    store.finish(stream(simulation, parts, write_part))


def write_entries(root: zarr.Group, name: str, start: int, values: Any) -> None:
    root[f"X/{name}"][start : start + len(values)] = values


class Store:
    """A new store whose arrays are cut where the parts are, so that no two parts share a file of cell values."""

    def __init__(
        self, simulation: Simulation, path: Path, compression: str | None, parts: list[tuple[int, int]]
    ) -> None:
        plan = simulation.plan
        self._path, self.root = path, zarr.open_group(path, mode="w-", zarr_format=3)
        self._create = partial(self.root.create_array, compressors=_CODECS[compression])
        cells_per_part = parts[0][1] * plan.cells_per_block

        def create(name: str, shape: tuple[int, ...], dtype: Any) -> zarr.Array:
            chunks = (cells_per_part, *shape[1:])
            return self._create(name, shape=shape, chunks=chunks, dtype=str if dtype.kind == "O" else dtype)

        with _without_format_notices():
            elements.write_outline(self.root, simulation, create)
        # The number of non-zeros is known only at the end, and chunks that are never written take no room.
        most = plan.n_cells * len(simulation.model.genes)
        self._entries_per_chunk = min(most, ENTRIES_PER_CHUNK)
        self._describe_entries(most)

    def finish(self, end: Offset) -> None:
        self.root["X/indptr"][end.cell] = end.entry
        self._describe_entries(end.entry)
        with _without_format_notices():
            zarr.consolidate_metadata(self.root.store)

    def _describe_entries(self, length: int) -> None:
        for name in elements.ENTRY_ARRAYS:
            # `resize` would try to delete every chunk that might have been written.
            (self._path / "X" / name / "zarr.json").unlink(missing_ok=True)
            self._create(f"X/{name}", shape=(length,), chunks=(self._entries_per_chunk,), dtype=np.int32)


@contextmanager
def _without_format_notices() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part|.*autosharding")
        yield
