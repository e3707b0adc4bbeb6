"""A planned simulation, from which every kind of output takes its cells."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from . import _core
from ._rows import Rows

if TYPE_CHECKING:
    from ._model import Model


@dataclass(frozen=True)
class Chunk:
    """Consecutive cells. The categories of `obs` are the same in every chunk of a simulation."""

    counts: sparse.csr_matrix
    obs: pd.DataFrame


class Simulation:
    """The counts depend on the model, the request and the seed alone, however they are chunked."""

    def __init__(self, model: "Model", request: dict[str, Any], seed: int, n_threads: int | None) -> None:
        self.model, self.request, self.seed, self.n_threads = model, request, seed, n_threads
        self.plan = _core.Plan(model._handle, request, seed, n_threads)
        groups = np.array([[group["cell_type"], *group["levels"]] for group in self.plan.groups()])
        names = {"cell_type": list(model.cell_types), **model.covariates}
        self._labels = {
            column: _Categories(levels, np.unique(used))
            for (column, levels), used in zip(names.items(), groups.T, strict=True)
        }

    def chunk(self, start: int, stop: int) -> Chunk:
        """The cells of the blocks from `start` up to `stop`."""
        block = self.plan.collect(start, stop, self.n_threads)
        codes = [block["cell_type"], *block["levels"]]
        columns = {column: labels.of(code) for (column, labels), code in zip(self._labels.items(), codes, strict=True)}
        first = start * self.plan.cells_per_block
        names = [f"cell_{cell}" for cell in range(first, first + len(block["size_factor"]))]
        obs = pd.DataFrame({**columns, "size_factor": block["size_factor"]}, index=names)
        return Chunk(Rows(*block["counts"]).to_scipy(), obs)

    def annotations(self) -> dict[str, Any]:
        """The arguments of AnnData that do not depend on the cells."""
        settings = {
            "version": _core.__version__,
            "method": self.model.method,
            "seed": self.seed,
            "depth_factor": self.plan.depth_factor,
        }
        # A copy, so that renaming the output's genes leaves the model's alone.
        return {
            "var": pd.DataFrame(index=self.model.genes.copy(deep=True)),
            "varm": self.model._truth(),
            "uns": {"scmimic": settings},
        }

    def to_anndata(self) -> AnnData:
        chunk = self.chunk(0, self.plan.n_blocks)
        return AnnData(chunk.counts, obs=chunk.obs, **self.annotations())


class _Categories:
    """Only the levels that were simulated, since empty categories trip up scanpy."""

    def __init__(self, levels: list[str], used: NDArray[np.integer[Any]]) -> None:
        self._dtype = pd.CategoricalDtype([levels[level] for level in used])
        self._code_of_level = np.zeros(len(levels), np.int32)
        self._code_of_level[used] = np.arange(len(used))

    def of(self, levels: NDArray[np.uint32]) -> "pd.Categorical":
        return pd.Categorical.from_codes(self._code_of_level[levels], dtype=self._dtype)
