"""The cells of one replicate of a DE study."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from ..._model import Model
from ..._positions import PARTS
from ..._simulation import Simulation
from .._cell_types import shares_of
from .._grid import Design, child_seed
from .._library import Library, ensure_room


@dataclass(frozen=True)
class Comparison:
    """Two groups of cells: two types in a library each or in one, or two conditions with a library for each sample."""

    layout: Literal["separate", "pooled", "samples"]
    # The pilot sets shares and depths, and cells are drawn from `model`.
    pilot: Model
    model: Model
    # The pilot's two types, or the one whose conditions are compared.
    names: list[str]
    # In `model`, the groups are the conditions if the truth is planted, and otherwise the types.
    is_planted: bool
    # Arguments of `with_donors`.
    donors: dict[str, Any]

    @property
    def groupby(self) -> str:
        return "condition" if self.layout == "samples" else "cell_type"

    @property
    def groups(self) -> list[str]:
        return ["control", "treated"] if self.layout == "samples" else self.names

    def describe(self, design: Design) -> dict[str, float]:
        """Refuses an impossible design, and gives the columns that follow from a possible one."""
        self._with_donors(design, 0)
        if self.layout == "separate":
            first, second = self._libraries(design)
            n_cells = first.n_cells + second.n_cells
            ensure_room(self.model, n_cells, max(first.counts_per_cell, second.counts_per_cell))
            return first.columns(n_cells) | {"depth_factor": max(first.depth_factor, second.depth_factor)}
        library, shares, depth = self._mixed_library(design)
        for name, share in zip(self.names, shares, strict=True):
            if share * library.n_cells < 1:
                raise ValueError(
                    f"at a share of {share:.3g}, {library.n_cells:,} cells are expected to hold no {name!r} cell; "
                    "ask for more cells or a larger share"
                )
        n_cells = library.n_cells * (2 * design["n_donors"] if self.layout == "samples" else 1)
        ensure_room(self.model, round(n_cells * sum(shares)), depth)
        return library.columns(n_cells)

    def simulate(self, design: Design, seed: int) -> AnnData:
        model = self._with_donors(design, child_seed(seed, "donors"))
        rng = np.random.default_rng(child_seed(seed, "cells"))
        n_donors = design.get("n_donors", 1)
        if self.layout == "separate":
            libraries = self._libraries(design)
            numbers = np.array([_dealt(library.n_cells, n_donors) for library in libraries])
            draws = [(numbers * (np.arange(2) == at)[:, None], libraries[at].counts_per_cell) for at in range(2)]
        elif self.layout == "pooled":
            library, shares, depth = self._mixed_library(design)
            numbers = rng.multinomial(_dealt(library.n_cells, n_donors), [*shares, max(1 - sum(shares), 0)]).T[:2]
            draws = [(numbers, depth)]
        else:
            library, (share,), depth = self._mixed_library(design)
            draws = [(rng.binomial(library.n_cells, self._donor_shares(share, n_donors, rng), (2, n_donors)), depth)]
        tables = [self._cells(model, numbers, rng) for numbers, _ in draws]
        blocks = [_counts(model, tables[at], depth, child_seed(seed, at)) for at, (_, depth) in enumerate(draws)]
        cells = pd.concat(tables, ignore_index=True).rename("cell_{}".format)
        obs = pd.DataFrame(
            {self.groupby: pd.Categorical.from_codes(cells["group"], pd.Index(self.groups))}, cells.index
        )
        if "n_donors" in design:
            obs["donor"] = pd.Categorical.from_codes(cells["donor"], pd.Index(model.covariates["donor"]))
        counts = sparse.vstack(blocks, format="csr") if len(blocks) > 1 else blocks[0]
        counts.has_canonical_format = True
        return AnnData(counts, obs=obs, var=pd.DataFrame(index=self.model.genes.copy()))

    def _libraries(self, design: Design) -> list[Library]:
        """A copy of the first type gets its depth, since a difference in depth alone makes null genes significant."""
        names = self.names[:1] * 2 if self.is_planted else self.names
        numbers = design["n_cells"], design.get("n_cells_second", design["n_cells"])
        return [Library.of(self.pilot, {name: 1.0}, n, design) for name, n in zip(names, numbers, strict=True)]

    def _mixed_library(self, design: Design) -> tuple[Library, list[float], float]:
        """A library of all types, the shares of those that are compared, and the counts per cell that these get."""
        shares = shares_of(self.pilot, design.get("proportions"))
        if absent := [name for name in self.names if shares[name] == 0]:
            raise ValueError(f"the share of {absent[0]!r} is 0, so its group would have no cells")
        # Cells of no known type are taken to be as deep as the others.
        known = {name: share / sum(shares.values()) for name, share in shares.items()}
        library = Library.of(self.pilot, known, design["n_cells"], design)
        compared = [shares[name] for name in self.names]
        fitted = {cell_type["name"]: cell_type["counts_per_cell"] for cell_type in self.pilot._summary["cell_types"]}
        depth = library.depth_factor * np.average([fitted[name] for name in self.names], weights=compared)
        return library, compared, float(depth)

    def _with_donors(self, design: Design, seed: int) -> Model:
        if "n_donors" not in design:
            return self.model
        n_donors = design["n_donors"] * (2 if self._is_unpaired else 1)
        return self.model.with_donors(n_donors, **self.donors, rng=seed)

    @property
    def _is_unpaired(self) -> bool:
        return self.layout == "samples" and not self.donors["paired"]

    def _donor_shares(self, share: float, n_donors: int, rng: np.random.Generator) -> Any:
        """The type's share of each donor's cells, which varies as it did in the pilot."""
        concentrations = {each["name"]: each["concentration"] for each in self.pilot._summary["covariates"]}
        if (concentration := concentrations.get("donor")) is None or share >= 1:
            return min(share, 1)
        return rng.beta(share * concentration, (1 - share) * concentration, (1 + self._is_unpaired, n_donors))

    def _cells(self, model: Model, numbers: NDArray[np.int64], rng: np.random.Generator) -> pd.DataFrame:
        """The codes of each cell's labels, from groups x donors numbers of cells. All are of the first batch."""
        group, donor = np.divmod(np.repeat(np.arange(numbers.size), numbers.ravel()), numbers.shape[1])
        codes = dict.fromkeys(["cell_type", *model.covariates], 0 * group) | {
            "group": group,
            "condition" if self.is_planted else "cell_type": group,
            # Unpaired donors are dealt to the conditions in turn.
            "donor": 2 * donor + group if self._is_unpaired else donor,
        }
        for part in model.covariates.keys() & PARTS.values():
            codes[part] = self._parts(part, codes["cell_type"], rng)
        return pd.DataFrame(codes)

    def _parts(self, part: str, cell_types: NDArray[np.int64], rng: np.random.Generator) -> NDArray[np.int64]:
        """Each cell's lineage or section, by the shares that these have of its type."""
        shares = self.model.samples().groupby(part).sum().reindex(self.model.covariates[part], fill_value=0)
        return np.asarray(rng.multinomial(1, (shares / shares.sum()).to_numpy().T[cell_types]).argmax(axis=1))


def _counts(model: Model, codes: pd.DataFrame, counts_per_cell: float, seed: int) -> sparse.csr_matrix:
    """Unlike `simulate`, it leaves positions to be drawn, and skips annotations that take longer than small counts."""
    if codes.empty:
        return sparse.csr_matrix((0, len(model.genes)), dtype=np.int32)
    table = {"cell_type": codes["cell_type"].tolist(), "levels": [codes[name].tolist() for name in model.covariates]}
    request = model._request(len(codes), {"counts_per_cell": counts_per_cell}) | {"cells": {"table": table}}
    simulation = Simulation(model, request, seed, 1)
    return simulation.chunk(0, simulation.plan.n_blocks).counts


def _dealt(n_cells: int, n_donors: int) -> NDArray[np.int64]:
    return (n_cells + np.arange(n_donors)) // n_donors
