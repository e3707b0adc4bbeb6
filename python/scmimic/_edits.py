"""The edits of a model. Each returns a new one."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from . import _core
from ._arguments import Rng, names_of, number, optional_number, seed_of, whole_number
from ._marginal_changes import marginal_changes
from ._parameters import Parameters


class Edits(Parameters):
    def subset(self, *, cell_types: Iterable[str] | None = None, genes: Iterable[str] | None = None) -> Self:
        """Keep some cell types or genes, in the order given."""
        model = self if cell_types is None else self._edited({"cell_types": names_of(cell_types)})
        if genes is None:
            return model
        part = model._edited({"genes": self._positions(genes)})
        if "de" in self.effects and (shift := part._planted_shift()) > max(0.01, 2 * model._planted_shift()):
            warnings.warn(
                f"among these genes the planted changes move a library size by {shift:.0%}, so normalisation shifts "
                "the null genes; subset first and plant afterwards",
                stacklevel=2,
            )
        return part

    def with_marginals(self, table: pd.DataFrame) -> Self:
        """Set marginals from a table like that of `marginals()`.

        It needs a column `gene`, and any of `mu`, `theta`, `pi` and `mean`; what it leaves out stays as it is.
        Without a column `cell_type`, a row applies to every type.
        """
        return self._edited({"marginals": marginal_changes(self, table)})

    def without_zero_inflation(self) -> Self:
        """Set every `pi` to zero. As in the zeros paper `mu` stays, so genes that had extra zeros gain counts."""
        return self._edited("no_zero_inflation")

    def without_correlation(self) -> Self:
        """Make genes independent, given a cell's size and covariates."""
        return self._edited("no_correlation")

    def without(self, effect: str) -> Self:
        """Take away one of `effects`, or all that depend on "condition", "batch" or "donor".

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
            to that end, and the sizes then scaled by at most 1.5;
            named genes stay as given if they move it by under 0.5%.
        rng
            A seed or a NumPy generator.
        """
        is_signed = isinstance(log2_fold_change, Mapping | pd.Series)
        if (fraction is not None) + (genes is not None) + is_signed > 1:
            raise ValueError("choose genes in one way: by fraction, by genes, or by a mapping as log2_fold_change")
        chosen: dict[str, Any] = {"fraction": number("fraction", 0.1 if fraction is None else fraction)}
        sizes = (0.0, 0.0)
        if isinstance(log2_fold_change, Mapping | pd.Series):
            values = [number(f"log2_fold_change[{gene!r}]", value) for gene, value in log2_fold_change.items()]
            chosen = {"given": list(zip(self._positions(log2_fold_change.keys()), values, strict=True))}
        else:
            sizes = _range("log2_fold_change", log2_fold_change)
        if genes is not None:
            chosen = {"named": self._positions(genes)}
        options = {
            "genes": chosen,
            "log2_fold_change": sizes,
            "up": number("up", up),
            "cell_types": None if cell_types is None else names_of(cell_types),
            "balance": bool(balance),
            "seed": seed_of(rng),
        }
        return self._edited({"de": options})

    def with_top_differences(self, reference: str, other: str, *, n_genes: int = 1500) -> Self:
        """Keep the largest differences in mean between two cell types and make the rest equal, as the zeros paper does.

        So that the rest stay null after normalisation, both types get one depth, and `other` takes the cell
        sizes, correlations and effects of `reference`. The truth is the column `other` of `log2_fold_change`.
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
            The standard deviation of a gene's log2 mean between donors. The fitted one by default.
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
            "paired": None if paired is None else bool(paired),
            "proportions": self._compositions(proportions),
            "seed": seed_of(rng),
        }
        return self._edited({"donors": options})

    def _planted_shift(self) -> float:
        """The largest relative change of a type's library size between the conditions."""
        means = self._count_marginals()["mean"].to_numpy().reshape(len(self.cell_types), -1)
        gains = means * (2 ** self.log2_fold_change.to_numpy().T - 1)
        return float(np.max(np.abs(gains.sum(1)) / np.maximum(means.sum(1), 1e-300)))

    def _compositions(self, proportions: Any) -> list[list[tuple[str, float]]] | None:
        if proportions is None:
            return None
        table = pd.DataFrame(proportions)
        if isinstance(table.columns, pd.RangeIndex) and not isinstance(proportions, pd.DataFrame):
            if table.shape[1] != len(self.cell_types):
                raise ValueError(f"proportions needs a column for each of the {len(self.cell_types)} cell types")
            table.columns = pd.Index(self.cell_types)
        rows = table.to_numpy(np.float64, na_value=0).tolist()
        return [list(zip(names_of(table.columns), row, strict=True)) for row in rows]

    def _edited(self, edit: str | dict[str, Any]) -> Self:
        return type(self)(_core.edited(self._handle, edit))


def _range(name: str, value: Any) -> tuple[float, float]:
    ends = [number(name, end) for end in (value if np.ndim(value) == 1 else [value, value])]
    if len(ends) != 2:
        raise ValueError(f"{name} must be a number, a range (low, high), or a mapping from genes to values")
    return ends[0], ends[1]
