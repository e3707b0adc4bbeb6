"""The model as users hold it."""

from collections.abc import Iterable
from functools import cached_property
from os import PathLike
from typing import Any, Unpack

import numpy as np
import pandas as pd
from anndata import AnnData

from . import _core
from ._arguments import Rng, listing, seed_of
from ._files import naming
from ._request import CellRequest, RequestOptions, build_request
from ._simulation import Simulation


class Model:
    """A fitted model, from `fit` or `load`. It never changes: an edit returns a new one."""

    def __init__(self, handle: _core.Model) -> None:
        self._handle = handle

    @cached_property
    def _summary(self) -> dict[str, Any]:
        return self._handle.summary()

    @cached_property
    def genes(self) -> "pd.Index[str]":
        """The input's genes, in its order."""
        return pd.Index(self._handle.genes())

    @property
    def cell_types(self) -> list[str]:
        return [cell_type["name"] for cell_type in self._summary["cell_types"]]

    @property
    def covariates(self) -> dict[str, list[str]]:
        """The levels of each label that cells have besides their type."""
        return {covariate["name"]: list(covariate["levels"]) for covariate in self._summary["covariates"]}

    @property
    def options(self) -> dict[str, Any]:
        """What the fit was told."""
        return dict(self._summary["options"])

    @property
    def method(self) -> str:
        return str(self.options["method"])

    @property
    def seed(self) -> int:
        """The `rng` that repeats the fit."""
        return int(self.options["seed"])

    def summary(self) -> pd.DataFrame:
        """A row for each cell type.

        Its `share` of simulated cells; its real cells (`n_cells`), those that dispersions and the copula were
        fitted on (`n_cells_used`) and their mean `library_size`; the expected `counts_per_cell` when simulating;
        the genes that it expresses (`n_genes`), those that are correlated (`n_copula_genes`), and the number of
        factors (`rank`).
        """
        return pd.DataFrame(self._summary["cell_types"]).set_index("name").rename_axis("cell_type")

    def marginals(self) -> pd.DataFrame:
        """A row for each gene in each cell type.

        A count is zero with probability `pi`, and otherwise negative binomial with mean `mu` and variance
        `mu + mu**2 / theta`. `mean` is `(1 - pi) * mu`. `family` is "poisson", "zip", "nb", "zinb" or "zero".
        `status` is "converged", "boundary" (theta is at its limit), "stalled" (the search ran out of steps) or
        "too_rare". `chi_square` is Pearson's statistic of the fit, with `chi_square_df` degrees of freedom;
        where those are 0, the gene has too few distinct counts to test.
        """
        columns = self._handle.marginals()
        for name in ("family", "status"):
            names, codes = columns[name]
            columns[name] = np.array(names, object)[codes]
        cell_types = np.repeat(np.array(self.cell_types, object), len(self.genes))
        return pd.DataFrame({"cell_type": cell_types, "gene": np.tile(self.genes, len(self.cell_types)), **columns})

    def correlation(self, cell_type: str, genes: Iterable[str]) -> pd.DataFrame:
        """The copula correlation between genes in a cell type: that of their normal scores, not of their counts."""
        positions = self._positions(genes)
        names = self.genes[positions]
        return pd.DataFrame(self._handle.correlation(str(cell_type), positions), index=names, columns=names)

    def loadings(self, cell_type: str, genes: Iterable[str] | None = None) -> pd.DataFrame:
        """Genes x factors: how each gene's normal score depends on the factors of a cell type."""
        positions = self._positions(genes)
        values = self._handle.loadings(str(cell_type), positions)
        return pd.DataFrame(values, index=self.genes[positions]).rename_axis(columns="factor")

    def simulate(
        self,
        n_cells: CellRequest,
        *,
        rng: Rng = None,
        n_threads: int | None = None,
        **options: Unpack[RequestOptions],
    ) -> AnnData:
        """Draw new cells.

        Parameters
        ----------
        n_cells
            A number, a mapping from cell types to numbers, or a DataFrame with a row for each cell, whose order is
            kept. Its columns are `cell_type`, the model's `covariates` and, if wanted, `size_factor`.
        proportions
            With a number of cells: the share of each type, in place of the fitted ones.
        exact_shares
            With a number of cells: round the shares to whole cells, where they are otherwise drawn.
        counts_per_cell, total_counts
            The expected depth, reached by scaling every mean by one factor. By default it is the fitted depth.
        exact_total
            Multinomial resequencing: draw exactly the expected total from the genes' expression levels.
        rng
            A seed or a NumPy generator.
        n_threads
            All cores by default. The counts do not depend on it.

        Returns
        -------
        Cells x the input's genes. `X` is CSR int32; `obs` has `cell_type` and each covariate (categorical) and
        `size_factor` (float32); `uns["scmimic"]` has the `seed`, `depth_factor`, `method` and `version`.
        """
        if options.get("exact_total"):
            # Planning an exact total takes a pass over all cells, so first see that they fit.
            self._simulation(n_cells, 0, n_threads, {**options, "exact_total": False}).plan.ensure_room()
        return self._simulation(n_cells, rng, n_threads, options).to_anndata()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file. A failure leaves an older file as it was."""
        with naming(path) as file:
            self._handle.save(file)

    def _simulation(self, n_cells: CellRequest, rng: Rng, n_threads: int | None, options: RequestOptions) -> Simulation:
        if unknown := options.keys() - RequestOptions.__optional_keys__:
            raise TypeError(f"unknown option {listing(unknown)}; there are {listing(RequestOptions.__annotations__)}")
        return Simulation(self, build_request(self._summary, n_cells, **options), seed_of(rng), n_threads)

    def _positions(self, genes: Iterable[str] | None) -> list[int]:
        if genes is None:
            return list(range(len(self.genes)))
        names = pd.Index([genes] if isinstance(genes, str) else [str(gene) for gene in genes])
        if not (unknown := names[~names.isin(self.genes)]).empty:
            raise KeyError(f"the model has no gene {listing(unknown, most=10)}")
        if not (repeated := names[names.isin(self.genes[self.genes.duplicated()])]).empty:
            raise ValueError(
                f"several genes are named {listing(repeated)}; call var_names_make_unique() before fitting"
            )
        return list(self.genes.get_indexer_for(names).tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Model) and self._handle == other._handle

    def __hash__(self) -> int:
        return hash((self.seed, len(self.genes)))

    def __reduce__(self) -> tuple[type["Model"], tuple[_core.Model]]:
        return Model, (self._handle,)

    def __repr__(self) -> str:
        summary = self.summary()
        lines = [
            f"scmimic model ({self.method}, seed {self.seed}): {len(self.genes):,} genes, "
            f"{len(summary):,} cell types, {summary['n_cells'].sum():,} real cells",
            *(f"{name}: {listing(levels, most=8)}" for name, levels in self.covariates.items()),
            summary.round({"share": 3, "library_size": 1, "counts_per_cell": 1}).to_string(
                max_rows=40, index_names=False
            ),
        ]
        return "\n".join(lines)


def load(path: str | PathLike[str]) -> Model:
    """Open a model that `Model.save` wrote. Nothing in the file is run."""
    with naming(path) as file:
        return Model(_core.Model.load(file))
