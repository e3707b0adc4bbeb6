"""Drawing one part of the cells while the one before it is written."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

from .._progress import Bar
from .._simulation import Chunk, Simulation

# Keeps the threads busy. Two parts are in memory at a time.
_NONZEROS_PER_THREAD = 2**21
_MAX_NONZEROS = 2**25


class Offset(NamedTuple):
    """How many cells and non-zeros come before a chunk."""

    cell: int
    entry: int

    def after(self, n_cells: int, n_entries: int) -> "Offset":
        return Offset(self.cell + n_cells, self.entry + n_entries)


def thread_count(simulation: Simulation) -> int:
    return simulation.n_threads or os.cpu_count() or 1


def local_parts(simulation: Simulation) -> list[tuple[int, int]]:
    return simulation.parts(min(_NONZEROS_PER_THREAD * thread_count(simulation), _MAX_NONZEROS))


def stream(simulation: Simulation, parts: list[tuple[int, int]], write: Callable[[Chunk, Offset], None]) -> Offset:
    """Calls `write` for each part in turn, and returns the end of the last."""
    offset = Offset(0, 0)
    written: Future[None] | None = None
    with Bar(delay=1) as bar, ThreadPoolExecutor(1) as writer:
        for part in parts:
            bar.show("Writing", offset.cell, simulation.plan.n_cells)
            chunk = simulation.chunk(*part)
            if written is not None:
                written.result()
            written = writer.submit(write, chunk, offset)
            offset = offset.after(len(chunk.obs), chunk.counts.nnz)
        if written is not None:
            written.result()
    return offset
