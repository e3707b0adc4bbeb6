"""A planned simulation, from which every kind of output takes its cells."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from . import _core
from ._rows import Rows
from ._storable import storable

if TYPE_CHECKING:
    from ._model import Model

_PROBED_BLOCKS = 8
# A cell's name and labels take the memory of this many counts.
_NONZEROS_PER_NAME = 32
_DIGITS = np.array(list("0123456789"), object)


@dataclass(frozen=True)
class Chunk:
    """Consecutive cells. The categories of `obs` are the same in every chunk of a simulation."""

    counts: sparse.csr_matrix
    obs: pd.DataFrame
    obsm: dict[str, NDArray[Any]] = field(default_factory=dict)


class Simulation:
    """The counts depend on the model, the request and the seed alone, however they are chunked."""

    def __init__(
        self,
        model: "Model",
        request: dict[str, Any],
        seed: int,
        n_threads: int | None,
        expected_genes: Sequence[int] = (),
    ) -> None:
        self.expected_genes = expected_genes
        self.model, self.request, self.seed, self.n_threads = model, request, seed, n_threads
        self.plan = _core.Plan(model._handle, request, seed, n_threads)
        self._groups = np.array([[group["cell_type"], *group["levels"]] for group in self.plan.groups()])
        names = {"cell_type": list(model.cell_types), **model.covariates}
        self._labels = {
            column: _Categories(levels, np.unique(used))
            for (column, levels), used in zip(names.items(), self._groups.T, strict=True)
        }

    def chunk(self, start: int, stop: int) -> Chunk:
        """The cells of the blocks from `start` up to `stop`."""
        block = self.plan.collect(start, stop, self.n_threads)
        obs = self._label_table([block["cell_type"], *block["levels"]], start * self.plan.cells_per_block)
        obs["size_factor"] = block["size_factor"]
        points = block["position"].reshape(-1, 2)
        if "pseudotime" in self.model.effects:
            obs["pseudotime"] = points[:, 0]
        obsm: dict[str, NDArray[Any]] = {"spatial": points} if "spatial" in self.model.effects else {}
        if self.expected_genes:
            obsm["expected_counts"] = self.plan.expected_counts(start, stop, self.expected_genes, self.n_threads).T
        return Chunk(Rows(*block["counts"]).to_scipy(), obs, obsm)

    def labels(self) -> pd.DataFrame:
        """The columns of `obs` that are known without drawing any cell."""
        ends, groups = np.array(self.plan.runs()).T
        return self._label_table((np.repeat(codes, np.diff(ends, prepend=0)) for codes in self._groups[groups].T), 0)

    def parts(self, n_nonzeros: int) -> list[tuple[int, int]]:
        """Ranges of blocks that cover all cells, each with up to about this many non-zeros."""
        n_blocks = self.plan.n_blocks
        if n_blocks <= _PROBED_BLOCKS:
            return [(0, n_blocks)]
        probed = np.linspace(0, n_blocks - 2, _PROBED_BLOCKS).astype(int).tolist()
        fullest = max(self.chunk(block, block + 1).counts.nnz for block in probed)
        per_cell = _NONZEROS_PER_NAME + len(self.expected_genes)
        step = max(1, n_nonzeros // (fullest + per_cell * self.plan.cells_per_block))
        return list(pairwise([*range(0, n_blocks, step), n_blocks]))

    def annotations(self) -> dict[str, Any]:
        """The arguments of AnnData that do not depend on the cells."""
        settings: dict[str, Any] = {
            "version": _core.__version__,
            "method": self.model.method,
            "seed": self.seed,
            "depth_factor": self.plan.depth_factor,
        }
        if self.expected_genes:
            settings["expected_genes"] = self.model.genes[list(self.expected_genes)].to_numpy(object)
        truth: dict[str, Any] = self.model._truth()
        # A copy, so that renaming the output's genes leaves the model's alone.
        return {
            "var": pd.DataFrame(index=self.model.genes.copy(deep=True)),
            "varm": {storable(key): table.set_axis(list(map(storable, table)), axis=1) for key, table in truth.items()},
            "uns": {"scmimic": settings},
        }

    def to_anndata(self) -> AnnData:
        chunk = self.chunk(0, self.plan.n_blocks)
        return AnnData(chunk.counts, obs=chunk.obs, obsm=chunk.obsm, **self.annotations())

    def _label_table(self, codes: Iterable[NDArray[np.uint32]], first: int) -> pd.DataFrame:
        columns = {column: labels.of(code) for (column, labels), code in zip(self._labels.items(), codes, strict=True)}
        return pd.DataFrame(columns, index=_cell_names(first, len(columns["cell_type"])))


def joined(libraries: Sequence[AnnData], labels: list[str], seed: int) -> AnnData:
    """Simulations of one model as one. `anndata.concat` refuses repeated gene names."""
    first, obs = libraries[0], pd.concat([library.obs for library in libraries], ignore_index=True)
    obs = obs.astype(dict.fromkeys(labels, "category")).set_axis(_cell_names(0, len(obs)))
    obsm = {key: np.vstack([library.obsm[key] for library in libraries]) for key in first.obsm}
    depth_factors = np.array([library.uns["scmimic"]["depth_factor"] for library in libraries])
    uns = {"scmimic": {**first.uns["scmimic"], "seed": seed, "depth_factor": depth_factors}}
    counts = sparse.vstack([library.X for library in libraries], format="csr")
    return AnnData(counts, obs=obs, var=first.var, obsm=obsm, varm=dict(first.varm), uns=uns)


def _cell_names(first: int, n_cells: int) -> "pd.Index[str]":
    """From "cell_0" on. Appending the last digit is several times quicker than formatting every number."""
    tens = np.array([f"cell_{ten or ''}" for ten in range(first // 10, (first + n_cells) // 10 + 1)], object)
    names: pd.Index[str] = pd.Index(np.add.outer(tens, _DIGITS).ravel()[first % 10 :][:n_cells])
    return names


class _Categories:
    """Only the levels that were simulated, since empty categories trip up scanpy."""

    def __init__(self, levels: list[str], used: NDArray[np.integer[Any]]) -> None:
        self._dtype = pd.CategoricalDtype([levels[level] for level in used])
        self._code_of_level = np.zeros(len(levels), np.int32)
        self._code_of_level[used] = np.arange(len(used))

    def of(self, levels: NDArray[np.uint32]) -> "pd.Categorical":
        return pd.Categorical.from_codes(self._code_of_level[levels], dtype=self._dtype)
