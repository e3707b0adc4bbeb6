"""A simulation as Dask tasks."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from ._extras import import_extra
from ._simulation import Chunk, Simulation

NONZEROS_PER_TASK = 2**23
# Python's strings, and the table with which AnnData checks that they differ.
_BYTES_PER_NAME = 130


class Recipe:
    """A simulation that travels as its arguments, and is planned again where it is first used."""

    def __init__(self, simulation: Simulation) -> None:
        # Dask itself runs a task on each core.
        n_threads = simulation.n_threads or 1
        self._plan = partial(
            type(simulation),
            simulation.model,
            simulation.request,
            simulation.seed,
            n_threads,
            simulation.expected_genes,
        )

    @cached_property
    def _simulation(self) -> Simulation:
        return self._plan()

    def draw(self, start: int, stop: int) -> Chunk:
        return self._simulation.chunk(start, stop)

    def __getstate__(self) -> dict[str, Any]:
        return {"_plan": self._plan}


def ensure_room_for_names(n_cells: int) -> None:
    if (needed := _BYTES_PER_NAME * n_cells) > import_extra("psutil", "dask").virtual_memory().available:
        raise MemoryError(
            f"the names of {n_cells:,} cells would take about {needed / 1e9:.1f} GB of memory, which is more "
            "than is free; stream the cells to a file with simulate_to"
        )


def to_lazy_anndata(simulation: Simulation) -> AnnData:
    dask, array = (import_extra(module, "dask") for module in ("dask", "dask.array"))
    plan = simulation.plan
    parts = simulation.parts(NONZEROS_PER_TASK)
    sizes = np.diff([*(start * plan.cells_per_block for start, _ in parts), plan.n_cells]).tolist()
    recipe = dask.delayed(Recipe(simulation), pure=False)
    chunks = [dask.delayed(Recipe.draw, pure=False)(recipe, *part) for part in parts]
    obs, sample = simulation.labels(), simulation.chunk(0, 1)

    def stacked(pieces: list[Any], like: Any) -> Any:
        shapes = [(size, *like.shape[1:]) for size in sizes]
        blocks = [array.from_delayed(*block, meta=like[:0]) for block in zip(pieces, shapes, strict=True)]
        return array.concatenate(blocks)

    drawn = [dask.delayed(_drawn_values)(chunk, list(obs.columns)) for chunk in chunks]
    obsm = {
        name: stacked([values[name] for values in drawn], like)
        for name, like in _drawn_values(sample, list(obs.columns)).items()
    }
    counts = stacked([chunk.counts for chunk in chunks], sample.counts)
    return AnnData(counts, obs=obs, obsm=obsm, **simulation.annotations())


def _drawn_values(chunk: Chunk, labels: list[str]) -> dict[str, NDArray[Any]]:
    columns: pd.DataFrame = chunk.obs.drop(columns=labels)
    return {**{name: columns[[name]].to_numpy() for name in columns.columns}, **chunk.obsm}
