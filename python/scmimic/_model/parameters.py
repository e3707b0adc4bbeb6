"""Reading a model's parameters and ground truth."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from .. import _core
from .._arguments import ensure_known, listing, names_of


class Parameters:
    def __init__(self, handle: _core.Model) -> None:
        self._handle = handle

    @cached_property
    def _summary(self) -> dict[str, Any]:
        return {**self._handle.summary(), "smooth": _core.smooth_summary(self._handle)}

    @cached_property
    def genes(self) -> "pd.Index[str]":
        """The input's genes, in its order."""
        return pd.Index(self._handle.genes())

    @property
    def cell_types(self) -> list[str]:
        """Their names, in the model's order."""
        return [cell_type["name"] for cell_type in self._summary["cell_types"]]

    @property
    def covariates(self) -> dict[str, list[str]]:
        """The levels of each label that cells have besides their type."""
        return {covariate["name"]: list(covariate["levels"]) for covariate in self._summary["covariates"]}

    @property
    def effects(self) -> list[str]:
        """What acts on the means: "condition", "de", "batch", "donor", "response", "state", and those of position."""
        return [name for name, _ in self._summary["effects"]]

    @property
    def options(self) -> dict[str, Any]:
        """What the fit was told."""
        return dict(self._summary["options"])

    @property
    def method(self) -> str:
        """That of the fit: "factor", "scdesign2" or "scdesign"."""
        return str(self.options["method"])

    @property
    def seed(self) -> int:
        """The `rng` that repeats the fit."""
        return int(self.options["seed"])

    @property
    def edit_seeds(self) -> list[tuple[str, int]]:
        """Each random edit that led to this model, such as "with_de", with the `rng` that repeats it."""
        return list(self._summary["edit_seeds"])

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
        `status` is "converged", "boundary" (theta is at its limit), "stalled" (the search ran out of steps),
        "too_rare" or "edited". `chi_square` is Pearson's statistic of the fit, with `chi_square_df` degrees of freedom;
        where those are 0, the gene has too few distinct counts to test.

        With `method="scdesign"`, a gene drops out at its `dropout_rate`, and otherwise log10(count + 1.01) is normal
        with `mu` and `sigma`. `mean` is its expected count, and `family` "gamma_normal", "normal" or "zero".
        """
        table = self._count_marginals()
        if self.method != "scdesign":
            return table
        mu, sigma = _core.log_expression(self._handle)
        family = np.select([table["mean"] == 0, table["pi"] == 0], ["zero", "normal"], "gamma_normal").astype(object)
        dropout_rate = table["pi"].where(~np.isnan(mu), 1.0)
        table = table.assign(family=family, dropout_rate=dropout_rate, mu=np.nan_to_num(mu), sigma=np.nan_to_num(sigma))
        return table[["cell_type", "gene", "family", "dropout_rate", "mu", "sigma", "mean", "status"]]

    def _count_marginals(self) -> pd.DataFrame:
        """With `mu`, `theta` and `pi` for every method. For scDesign they match the moments of the counts."""
        columns = self._handle.marginals()
        for name in ("family", "status"):
            names, codes = columns[name]
            columns[name] = np.array(names, object)[codes]
        cell_types = np.repeat(np.array(self.cell_types, object), len(self.genes))
        return pd.DataFrame({"cell_type": cell_types, "gene": np.tile(self.genes, len(self.cell_types)), **columns})

    def correlation(self, cell_type: str, genes: Iterable[str]) -> pd.DataFrame:
        """The copula correlation between `genes` in `cell_type`: that of their normal scores, not of their counts."""
        indices = self._gene_indices(genes)
        names = self.genes[indices]
        return pd.DataFrame(self._handle.correlation(str(cell_type), indices), index=names, columns=names)

    def loadings(self, cell_type: str, genes: Iterable[str] | None = None) -> pd.DataFrame:
        """Genes x factors: how the normal scores of `genes`, or of all, depend on the factors of `cell_type`."""
        indices = self._gene_indices(genes)
        values = self._handle.loadings(str(cell_type), indices)
        return pd.DataFrame(values, index=self.genes[indices]).rename_axis(columns="factor")

    @property
    def log2_fold_change(self) -> pd.DataFrame:
        """Genes x cell types: the true log2 fold change between two conditions, second over first. Nulls have 0."""
        truth = self._truth()
        if "log2_fold_change" not in truth:
            remedy = 'read effect("condition", cell_type)' if "condition" in self.effects else "plant some with with_de"
            raise ValueError(f"the model does not have exactly two conditions to compare; {remedy}")
        return truth["log2_fold_change"]

    @property
    def path_log2_fold_change(self) -> pd.DataFrame:
        """Genes x states: the change from the state before, which is exactly zero for all but the planted genes."""
        if "state" not in self.effects:
            raise ValueError("the model has no path; add one with with_path")
        return self._truth()["path_log2_fold_change"]

    def effect(self, effect: str, cell_type: str) -> pd.DataFrame:
        """Genes x levels: the log2 factor that `effect`, one of `effects`, puts on each mean in `cell_type`."""
        values = _core.log2_effect(self._handle, str(effect), str(cell_type))
        covariates = [self._summary["covariates"][at] for at in dict(self._summary["effects"])[effect]]
        levels = pd.MultiIndex.from_product(
            [each["levels"] for each in covariates], names=[each["name"] for each in covariates]
        )
        return pd.DataFrame(
            values, index=self.genes, columns=levels if levels.nlevels > 1 else levels.get_level_values(0)
        )

    def log2_sd(self, effect: str) -> pd.DataFrame:
        """Genes x cell types: the standard deviation between the levels of `effect`: batch, donor or response."""
        values = _core.log2_spread(self._handle, str(effect))
        if values is None:
            raise ValueError(f"the effect {effect!r} has fixed levels and no standard deviation")
        return pd.DataFrame(values, index=self.genes, columns=self.cell_types)

    def samples(self) -> pd.DataFrame:
        """Samples x cell types: the share of all simulated cells in each. The index has the covariates."""
        samples, covariates = self._summary["samples"], self.covariates
        labels = {
            name: [levels[sample["levels"][at]] for sample in samples]
            for at, (name, levels) in enumerate(covariates.items())
        }
        index = pd.MultiIndex.from_frame(pd.DataFrame(labels)) if labels else None
        shares = [np.multiply(sample["composition"], sample["share"]) for sample in samples]
        return pd.DataFrame(shares, index=index, columns=self.cell_types)

    def effect_scores(self, first: str, second: str) -> "pd.Series[float]":
        """How far apart the cell types `first` and `second` are in each gene: `|mu1 - mu2| / (sigma1 + sigma2)`.

        The paper's true DE genes are `.nlargest(1000)`. A gene that was not fitted in both types has NaN.
        It needs `method="scdesign"`.
        """
        if self.method != "scdesign":
            raise ValueError(f'effect scores need a model that was fitted with method="scdesign", not {self.method!r}')
        ensure_known("cell type", [str(first), str(second)], self.cell_types)
        table = self.marginals()
        table["sigma"] = table["sigma"].where((table["status"] != "boundary") & (table["family"] != "zero"))
        a, b = (table[table["cell_type"] == str(name)].set_axis(self.genes) for name in (first, second))
        return ((a["mu"] - b["mu"]).abs() / (a["sigma"] + b["sigma"])).rename("effect_score")

    def _edited(self, edit: str | dict[str, Any]) -> Self:
        return type(self)(_core.edited(self._handle, edit))

    def _truth(self) -> dict[str, pd.DataFrame]:
        """The tables that go into `varm`. When there are several, each is named after what it compares."""
        tables = _core.fold_changes(self._handle)
        keys = [f"log2_fold_change_{'between_types' if name is None else name}" for name, _ in tables]
        if len(tables) == 1 or (len(tables) == 2 and tables[1][0] is None):
            keys[0] = "log2_fold_change"
        frames = (pd.DataFrame(values.astype(float), index=self.genes, columns=self.cell_types) for _, values in tables)
        truth = dict(zip(keys, frames, strict=True))
        if (steps := _core.path_steps(self._handle)) is not None:
            truth["path_log2_fold_change"] = pd.DataFrame(steps.astype(float), self.genes, self.covariates["state"][1:])
        return truth

    def _gene_indices(self, genes: Iterable[str] | None) -> list[int]:
        """A name that several genes share must be given once for each, and then means each in turn."""
        if genes is None:
            return list(range(len(self.genes)))
        names = pd.Index(np.fromiter(names_of(genes), object), dtype=object)
        found = self.genes.get_indexer_for(names)
        if (found < 0).any():
            raise KeyError(f"the model has no gene {listing(names[~names.isin(self.genes)], most=10)}")
        if self.genes.is_unique:
            return list(found.tolist())
        indices = np.empty(len(names), int)
        of_name = pd.Series(self.genes).groupby(self.genes).indices
        for name, given in pd.Series(names).groupby(names).indices.items():
            if len(of_name[name]) not in (1, len(given)):
                raise ValueError(
                    f"{len(of_name[name])} genes are named {name!r}; give the name once for each, "
                    "or call var_names_make_unique() before fitting"
                )
            indices[given] = of_name[name]
        return list(indices.tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Parameters) and self._handle == other._handle

    def __hash__(self) -> int:
        return hash((self.seed, len(self.genes)))

    def __reduce__(self) -> tuple[type[Self], tuple[_core.Model]]:
        return type(self), (self._handle,)

    def __repr__(self) -> str:
        summary = self.summary()
        lines = [
            f"scmimic model ({self.method}, seed {self.seed}): {len(self.genes):,} genes, "
            f"{len(summary):,} cell type{'s' * (len(summary) != 1)}, {summary['n_cells'].sum():,} real cells",
            *(f"{name}: {listing(levels, most=8)}" for name, levels in self.covariates.items()),
            *([f"effects: {listing(self.effects)}"] if self.effects else []),
            summary.round({"share": 3, "library_size": 1, "counts_per_cell": 1}).to_string(
                max_rows=40, index_names=False
            ),
        ]
        return "\n".join(lines)
