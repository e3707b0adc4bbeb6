"""The edits of a model. Each returns a new one."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._arguments import (
    Rng,
    bounds,
    data_frame,
    flag,
    listing,
    names_of,
    number,
    numbers_by_name,
    optional_number,
    seed_of,
    table_of_numbers,
    whole_number,
)
from .._warn import warn
from .marginal_changes import marginal_changes
from .parameters import Parameters


class Edits(Parameters):
    def subset(self, *, cell_types: Iterable[str] | None = None, genes: Iterable[str] | None = None) -> Self:
        """Keep some `cell_types` or `genes`, in the order given."""
        model = self if cell_types is None else self._edited({"cell_types": names_of(cell_types)})
        if genes is None:
            return model
        part = model._edited({"genes": self._gene_indices(genes)})
        if "de" in self.effects and (shift := part._planted_shift()) > max(0.01, 2 * model._planted_shift()):
            warn(
                f"among these genes the planted changes move a library size by {shift:.0%}, so normalisation shifts "
                "the null genes; subset first and plant afterwards"
            )
        return part

    def with_marginals(self, table: pd.DataFrame) -> Self:
        """Set marginals from a `table` like that of `marginals()`.

        It needs a column `gene`, and any of `mu`, `theta`, `pi` and `mean`; what it leaves out stays as it is.
        Without a column `cell_type`, a row applies to every type.
        """
        return self._edited({"marginals": marginal_changes(self, data_frame("table", table))})

    def without_zero_inflation(self) -> Self:
        """Set every `pi` to zero. As in the zeros paper `mu` stays, so genes that had extra zeros gain counts."""
        return self._edited("no_zero_inflation")

    def without_correlation(self) -> Self:
        """Make genes independent, given a cell's size and covariates."""
        return self._edited("no_correlation")

    def without(self, effect: str) -> Self:
        """Take away `effect`: one of `effects`, or all that depend on "condition", "batch" or "donor".

        The labels stay, and one seed gives the same cells as before, without the effect.
        """
        return self._edited({"without": str(effect)})

    def with_de(
        self,
        *,
        fraction: float | None = None,
        genes: Iterable[str] | None = None,
        log2_fold_change: "float | tuple[float, float] | Mapping[str, float] | pd.Series[float]" = (1.0, 2.0),
        cell_types: Iterable[str] | None = None,
        up: float = 0.5,
        balance: bool = True,
        rng: Rng = None,
    ) -> Self:
        """Plant differential expression between "control" and "treated" cells. Other genes are exactly null.

        Planting again adds to what is there; a fitted condition effect is replaced. The final values are in
        `log2_fold_change`, and in `varm["log2_fold_change"]` of simulated cells.

        Parameters
        ----------
        fraction
            The share of the expressed genes to change; 0.1 unless genes are named.
        genes
            The genes to change.
        log2_fold_change
            A size, a range to draw sizes from, or a mapping from genes to signed values.
        cell_types
            Where the genes change. All by default.
        up
            The share of the changes that go up, unless they are signed.
        balance
            Keep each type's library size, so that null genes stay null after normalisation. Directions are dealt
            to that end, and the sizes then scaled by at most 1.5. Named genes stay as given if they move it by
            under 0.5%.
        rng
            A seed or a NumPy generator.
        """
        is_signed = isinstance(log2_fold_change, Mapping | pd.Series)
        if (fraction is not None) + (genes is not None) + is_signed > 1:
            raise ValueError("choose genes in one way: by fraction, by genes, or by a mapping as log2_fold_change")
        chosen: dict[str, Any] = {"fraction": number("fraction", 0.1 if fraction is None else fraction)}
        sizes = (0.0, 0.0)
        if isinstance(log2_fold_change, Mapping | pd.Series):
            values = numbers_by_name("log2_fold_change", log2_fold_change)
            chosen = {"given": list(zip(self._gene_indices(values), values.values(), strict=True))}
        else:
            sizes = bounds("log2_fold_change", log2_fold_change)
        if genes is not None:
            chosen = {"named": self._gene_indices(genes)}
        options = {
            "genes": chosen,
            "log2_fold_change": sizes,
            "up": number("up", up),
            "cell_types": None if cell_types is None else names_of(cell_types),
            "balance": flag("balance", balance),
            "seed": seed_of(rng),
        }
        return self._edited({"de": options})

    def with_top_differences(self, reference: str, other: str, *, n_genes: int = 1500) -> Self:
        """Keep the largest differences in mean between two cell types and make the rest equal, as the zeros paper does.

        So that the rest stay null after normalisation, both types get one depth, and `other` takes the cell
        sizes, correlations and effects of `reference`, and is spread over the samples as that is. The truth is the
        column `other` of `log2_fold_change`, or if the model has conditions, of
        `varm["log2_fold_change_between_types"]` in simulated cells.

        Parameters
        ----------
        reference, other
            The two cell types.
        n_genes
            How many differences to keep.
        """
        return self._edited({"top_differences": (str(reference), str(other), whole_number("n_genes", n_genes))})

    def with_batches(
        self,
        n_batches: int,
        *,
        log2_sd: float | None = None,
        type_specific_sd: float | None = None,
        depth: float | Sequence[float] | None = None,
        proportions: pd.DataFrame | ArrayLike | None = None,
        rng: Rng = None,
    ) -> Self:
        """Replace the batches by new ones of equal size. Every condition and donor is spread over all of them.

        Parameters
        ----------
        n_batches
            They are named "batch_1", "batch_2", ...
        log2_sd
            The standard deviation of a gene's log2 mean between batches. The fitted one by default.
        type_specific_sd
            The same, for a further part that each cell type has to itself.
        depth
            Each batch's depth, as a multiple of the model's.
        proportions
            Batches x cell types: the share of each type in each batch.
        rng
            A seed or a NumPy generator.
        """
        n_batches = whole_number("n_batches", n_batches, minimum=1)
        depths: Any = [depth] * min(n_batches, 10**6) if isinstance(depth, Real) else depth
        options = {
            "n_batches": n_batches,
            "log2_sd": optional_number("log2_sd", log2_sd),
            "type_specific_sd": optional_number("type_specific_sd", type_specific_sd),
            "depth": None if depth is None else [number("depth", factor) for factor in depths],
            "proportions": self._compositions(proportions),
            "seed": seed_of(rng),
        }
        return self._edited({"batches": options})

    def with_donors(
        self,
        n_donors: int,
        *,
        log2_sd: float | None = None,
        response_sd: float | None = None,
        paired: bool | None = None,
        proportions: pd.DataFrame | ArrayLike | None = None,
        rng: Rng = None,
    ) -> Self:
        """Replace the donors by new ones, each with the same number of cells.

        Parameters
        ----------
        n_donors
            In all conditions together. They are named "donor_1", "donor_2", ...
        log2_sd
            The standard deviation of a gene's log2 mean between donors. The fitted one by default; for
            unpaired donors from a paired fit, that includes the variance of a donor's response.
        response_sd
            That of a paired donor's log2 fold change. By default the fitted one, or else the same as `log2_sd`.
        paired
            Whether each donor is seen in every condition, or the donors are dealt to the conditions in turn.
            By default, as the model's donors are. Pairing adds "control" and "treated" if there are no conditions.
        proportions
            Donors x cell types: the share of each type in each donor. By default they vary as the pilot's did.
        rng
            A seed or a NumPy generator.
        """
        options = {
            "n_donors": whole_number("n_donors", n_donors, minimum=1),
            "log2_sd": optional_number("log2_sd", log2_sd),
            "response_sd": optional_number("response_sd", response_sd),
            "paired": None if paired is None else flag("paired", paired),
            "proportions": self._compositions(proportions),
            "seed": seed_of(rng),
        }
        return self._edited({"donors": options})

    def with_new_genes(
        self,
        n_genes: int | None = None,
        *,
        means: "ArrayLike | Mapping[str, float] | pd.Series[float] | None" = None,
        cell_type: str | None = None,
        rng: Rng = None,
    ) -> Self:
        """A model of one cell type whose genes are new, but distributed like the real ones.

        Each gene takes its `sigma` and `dropout_rate` from a random real gene with a similar mean. Effects and
        covariates are left behind. It needs `method="scdesign"`.

        Parameters
        ----------
        n_genes
            How many means to draw, from a Gamma distribution of the real `mu`. By default, as many as were fitted.
        means
            Your own `mu` for each gene, as log10(count + 1.01). A Series or a mapping also names the genes, which
            are otherwise "gene_1", "gene_2", ...
        cell_type
            The type to learn from, if the model has several.
        rng
            A seed or a NumPy generator.
        """
        if cell_type is None and len(self.cell_types) > 1:
            raise ValueError(f"say which cell_type to learn from: {listing(self.cell_types)}")
        genes: dict[str, Any]
        if means is None:
            genes = {"drawn": None if n_genes is None else whole_number("n_genes", n_genes, minimum=1, limit=2**31)}
        elif n_genes is not None:
            raise ValueError("give n_genes or means, not both")
        elif isinstance(means, pd.Series | Mapping):
            genes = {"given": list(numbers_by_name("means", means).items())}
        elif np.ndim(means) == 1:
            genes = {
                "given": [
                    (f"gene_{at}", number("each mean", mu)) for at, mu in enumerate(np.asarray(means).tolist(), 1)
                ]
            }
        else:
            raise TypeError(f"means must be a list, a Series or a mapping with a number for each gene, not {means!r}")
        name = self.cell_types[0] if cell_type is None else str(cell_type)
        return self._edited({"new_genes": (name, genes, seed_of(rng))})

    def with_path(
        self,
        n_states: int,
        *,
        fraction: float = 0.1,
        fold_change: float | tuple[float, float] = (2.0, 5.0),
        up: float = 0.5,
        rng: Rng = None,
    ) -> Self:
        """Put the cells in states along a differentiation path, with known genes that change at each step.

        Simulated cells get `obs["state"]` ("state_1", "state_2", ...) and `varm["path_log2_fold_change"]`, which is
        `path_log2_fold_change`. It works for every method.

        Parameters
        ----------
        n_states
            At least two. They are equally common, and the first is the model as it is.
        fraction
            The share of the expressed genes that change from each state to the next.
        fold_change
            The factor by which their means are multiplied or divided, or the bounds of a uniform one.
        up
            The share of the changes that go up.
        rng
            A seed or a NumPy generator.
        """
        path = {
            "n_states": whole_number("n_states", n_states, minimum=2),
            "fraction": number("fraction", fraction),
            "up": number("up", up),
            "seed": seed_of(rng),
            "fold_change": bounds("fold_change", fold_change),
        }
        return self._edited({"path": path})

    def _planted_shift(self) -> float:
        """The largest relative change of a type's library size between the conditions."""
        means = self._count_marginals()["mean"].to_numpy().reshape(len(self.cell_types), -1)
        gains = means * (2 ** self.log2_fold_change.to_numpy().T - 1)
        return float(np.max(np.abs(gains.sum(1)) / np.maximum(means.sum(1), 1e-300)))

    def _compositions(self, proportions: Any) -> list[list[tuple[str, float]]] | None:
        if proportions is None:
            return None
        table = table_of_numbers("proportions", proportions)
        if isinstance(table.columns, pd.RangeIndex) and not isinstance(proportions, pd.DataFrame):
            if table.shape[1] != len(self.cell_types):
                raise ValueError(f"proportions needs a column for each of the {len(self.cell_types)} cell types")
            table.columns = pd.Index(self.cell_types)
        rows = table.to_numpy(na_value=0).tolist()
        return [list(zip(names_of(table.columns), row, strict=True)) for row in rows]
