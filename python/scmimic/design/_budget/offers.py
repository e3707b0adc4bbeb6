"""The designs that a search chooses among, each with its bill."""

from typing import Any, NamedTuple

from ..._model import Model
from .._cell_types import shares_of
from .._de.pilot import compared_types, pilot_donors
from .._grid import Design, designs_of
from .._library import with_new_donors
from .._words import text_of
from .costs import Prices

_DONORS = (*range(3, 13), 14, 16, 20, 24)


class Offer(NamedTuple):
    """A design as the lab orders it, and the arguments of the study that simulates what is left after multiplets."""

    design: Design
    bill: dict[str, float]
    simulated: dict[str, Any]


class Offers:
    """`options` are those of the goal."""

    def __init__(
        self, model: Model, is_de: bool, options: dict[str, Any], grid: dict[str, Any], prices: Prices
    ) -> None:
        compared = compared_types(model, options.get("groups"), options.get("cell_type")) if is_de else []
        # Two types are compared within one library, which the donors share.
        self.has_conditions, is_pooled = len(compared) == 1, len(compared) == 2
        if is_pooled and "pooled" in options:
            raise ValueError("a budget always compares two types in one library; leave out pooled")
        if compared and grid["n_donors"] is None:
            grid = grid | {"n_donors": _DONORS if self.has_conditions else pilot_donors(model, in_a_condition=False)}
        if grid["n_cells"] is None or grid["reads_per_cell"] is None:
            raise TypeError("n_cells and reads_per_cell must be numbers, not None")
        self.designs = designs_of(grid)

        n_samples: dict[int | None, int] = {None: 1}
        for n_donors in {design["n_donors"] for design in self.designs if "n_donors" in design}:
            if compared:
                n_samples[n_donors] = n_donors * (2 if self.has_conditions else 1)
            else:
                n_samples[n_donors] = with_new_donors(model, {**options, "n_donors": n_donors}, 0)[1]
        rarest = min((shares_of(model, options.get("proportions"))[name] for name in compared), default=1)
        self._offers = []
        for design in self.designs:
            bill = prices.bill(n_samples[design.get("n_donors")], design["n_cells"], design["reads_per_cell"])
            n_cells = bill["usable_cells"] * (bill["n_samples"] if is_pooled else 1)
            simulated = {**design, "n_cells": n_cells, "reads_per_cell": bill["usable_reads_per_cell"]}
            if rarest * n_cells >= 1:
                self._offers.append(Offer(design, bill, simulated | ({"pooled": True} if is_pooled else {})))
        if not self._offers:
            raise ValueError(f"at a share of {rarest:.3g}, no design is expected to hold a cell of a compared type")

    def within(self, budget: float | None) -> list[Offer]:
        cheapest = min(offer.bill["cost"] for offer in self._offers)
        if budget is not None and budget < cheapest:
            raise ValueError(f"a budget of {text_of(budget)} buys no design; the cheapest costs {text_of(cheapest)}")
        return [offer for offer in self._offers if budget is None or offer.bill["cost"] <= budget]
