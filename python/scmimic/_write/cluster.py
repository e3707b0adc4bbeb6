"""Writing a Zarr store with the workers of a Dask cluster.

Each part is drawn on a worker and stays there. The client adds up the sizes of the parts, and tells each where it
starts. Every file has one task that writes it, and a task that runs again writes the same bytes, so there are no locks
and a lost worker costs only the parts that it held.
"""

from collections import deque
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from .._extras import import_extra
from .._lazy import NONZEROS_PER_TASK, Recipe
from .._progress import Bar
from .._simulation import Chunk, Simulation
from . import elements
from .stream import Offset
from .zarr_store import Store, write_entries

# Parts that are drawn ahead of the one that is placed, and as many that wait to be written.
_PARTS_PER_THREAD = 2
_SECONDS_TO_STOP = 30


def write(simulation: Simulation, path: Path, compression: str | None, client: Any) -> None:
    distributed = import_extra("distributed", "dask")
    if not isinstance(client, distributed.Client):
        raise TypeError(f"client must be a distributed.Client, not {client!r}")
    parts = simulation.parts(NONZEROS_PER_TASK)
    store = Store(simulation, path, compression, parts)
    # The result of a task can be made again after a loss, which scattered data cannot.
    recipe = client.submit(_identity, Recipe(simulation), pure=False)
    drawing: deque[tuple[int, Any, Any]] = deque()
    writing: deque[Any] = deque()
    waiting, offset = iter(parts), Offset(0, 0)
    try:
        with Bar(delay=1) as bar:
            for _ in parts:
                bar.show("Writing", offset.cell, simulation.plan.n_cells)
                # Asked each time, since a cluster can grow.
                window = _PARTS_PER_THREAD * max(1, sum(client.nthreads().values()))
                for start, stop in islice(waiting, max(0, window - len(drawing))):
                    chunk = client.submit(Recipe.draw, recipe, start, stop, pure=False)
                    drawing.append((stop, chunk, client.submit(_size_of, chunk, priority=1)))
                stop, chunk, size = drawing.popleft()
                end = offset.after(*size.result())
                following = range(stop, simulation.plan.n_blocks)
                writing.append(client.submit(_write_part, path, chunk, offset, end, recipe, following, priority=1))
                offset = end
                while len(writing) > window or (writing and writing[0].done()):
                    writing[0].result()
                    writing.popleft()
            client.gather(list(writing))
    except BaseException:
        # A task cannot be stopped once it runs, and must not write into a draft that has been removed.
        (path / "zarr.json").unlink()
        with suppress(TimeoutError):
            distributed.wait(list(writing), timeout=_SECONDS_TO_STOP)
        raise
    # Files that a lost worker had begun.
    for leftover in path.rglob("*.partial"):
        leftover.unlink()
    store.finish(offset)


def _identity(recipe: Recipe) -> Recipe:
    return recipe


def _size_of(chunk: Chunk) -> tuple[int, int]:
    return len(chunk.obs), chunk.counts.nnz


def _write_part(path: Path, chunk: Chunk, offset: Offset, end: Offset, recipe: Recipe, following: range) -> None:
    """Writes the files of non-zeros that start in this part, drawing the following cells that the last one holds."""
    if not (path / "zarr.json").exists():
        raise FileNotFoundError("a worker cannot see the output; choose a file system that all workers share")
    if offset.after(*_size_of(chunk)) != end:
        raise ValueError("two workers drew different counts; give them one version of scmimic and one kind of CPU")
    root = zarr.open_group(path, mode="r+")
    elements.write_cells(root, chunk, offset)
    (per_file,) = root["X/data"].chunks
    skipped, missing = -offset.entry % per_file, -end.entry % per_file
    if skipped >= chunk.counts.nnz:
        return
    matrices, length = [chunk.counts], chunk.counts.nnz + missing
    for block in following:
        if missing <= 0:
            break
        matrices.append(recipe.draw(block, block + 1).counts)
        missing -= matrices[-1].nnz
    for name in elements.ENTRY_ARRAYS:
        values = np.concatenate([getattr(matrix, name) for matrix in matrices])
        write_entries(root, name, offset.entry + skipped, values[skipped:length])
