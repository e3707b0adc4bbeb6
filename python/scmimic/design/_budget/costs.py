"""What an experiment on a droplet platform costs, and what is left of it after multiplets."""

import math
from dataclasses import dataclass

from ..._arguments import number, whole_number


@dataclass(frozen=True)
class Prices:
    lane_price: float
    price_per_million_reads: float
    price_per_sample: float
    cells_per_lane: int
    samples_per_lane: int
    multiplets_per_thousand: float

    def __post_init__(self) -> None:
        for name in ("lane_price", "price_per_million_reads", "price_per_sample", "multiplets_per_thousand"):
            if not 0 <= number(name, getattr(self, name)) < math.inf:
                raise ValueError(f"{name} must be zero or a positive number, not {getattr(self, name)}")
        if not (self.lane_price or self.price_per_million_reads or self.price_per_sample):
            raise ValueError("all prices are zero, so every design is free")
        whole_number("samples_per_lane", self.samples_per_lane, minimum=1)
        if whole_number("cells_per_lane", self.cells_per_lane, minimum=1) * self.multiplets_per_thousand > 500:
            raise ValueError("a full lane would be mostly multiplets; lower cells_per_lane or multiplets_per_thousand")

    def bill(self, n_samples: int, n_cells: int, reads_per_cell: float) -> dict[str, float]:
        """For `n_cells` barcodes in each sample. Multiplets are removed, and the reads that they took are lost."""
        n_pools, total_cells = math.ceil(n_samples / self.samples_per_lane), n_samples * n_cells
        n_lanes = n_pools * math.ceil(total_cells / n_pools / self.cells_per_lane)
        multiplets = self.multiplets_per_thousand * total_cells / n_lanes / 1e3
        million_reads = total_cells * reads_per_cell / 1e6
        return {
            "cost": n_samples * self.price_per_sample
            + n_lanes * self.lane_price
            + million_reads * self.price_per_million_reads,
            "n_samples": n_samples,
            "n_lanes": n_lanes,
            "million_reads": million_reads,
            "multiplet_share": multiplets,
            "usable_cells": max(round(n_cells * (1 - multiplets)), 1),
            # A multiplet has two cells' molecules.
            "usable_reads_per_cell": reads_per_cell / (1 + multiplets),
        }
