"""What a design means for a sequencing library: its cell types and its depth."""

from collections.abc import Mapping
from dataclasses import dataclass

from anndata import AnnData

from .. import _core
from .._arguments import listing
from .._model import Model
from ._cell_types import ensure_model, shares_of
from ._grid import DEPTHS, Design, child_seed
from ._reads import Saturation
from ._words import text_of


@dataclass(frozen=True)
class Library:
    n_cells: int
    counts_per_cell: float
    # What the model's means are multiplied by.
    depth_factor: float
    reads_per_cell: float | None

    @classmethod
    def of(cls, model: Model, shares: Mapping[str, float], n_cells: int, design: Design) -> "Library":
        """A library of these types at the design's depth, or the pilot's. Refuses a depth that cannot be had."""
        types = {cell_type["name"]: cell_type for cell_type in model._summary["cell_types"]}
        fitted, real = (
            sum(share * types[name][column] for name, share in shares.items())
            for column in ("counts_per_cell", "library_size")
        )
        if not fitted > 0:
            raise ValueError(f"the model expresses no gene in {listing(shares)}")
        counts = design["total_counts"] / n_cells if "total_counts" in design else design.get("counts_per_cell", fitted)
        if (curve := Saturation.of(model)) is None:
            if "reads_per_cell" in design:
                raise ValueError(
                    "reads are not UMIs, and this model cannot convert them; fit it with the pilot's reads_per_cell= "
                    "and saturation=, or give counts_per_cell"
                )
            return cls(n_cells, counts, counts / fitted, None)
        size = real / model._summary["library_size"]
        if "reads_per_cell" in design:
            depth = curve.depth(design["reads_per_cell"], size)
            return cls(n_cells, depth * fitted, depth, design["reads_per_cell"])
        if counts / fitted >= curve.most_depth:
            raise ValueError(
                f"{text_of(counts)} UMIs a cell were asked for, but by the pilot's saturation these cells have only "
                f"{curve.most_depth * fitted:,.0f} molecules; ask for fewer, or give reads_per_cell"
            )
        return cls(n_cells, counts, counts / fitted, curve.reads(counts / fitted, size))

    def columns(self, total_cells: int) -> dict[str, float]:
        """For the table of a study whose libraries have `total_cells` between them."""
        reads = {} if self.reads_per_cell is None else {"reads_per_cell": self.reads_per_cell}
        return {
            "total_cells": total_cells,
            "counts_per_cell": self.counts_per_cell,
            "total_counts": self.counts_per_cell * self.n_cells,
            **reads,
            "depth_factor": self.depth_factor,
        }


def ensure_room(model: Model, n_cells: int, counts_per_cell: float) -> None:
    """Refuses a replicate that would not fit in memory, or whose counts would be too large."""
    try:
        _core.ensure_room(model._handle, model._request(n_cells, {"counts_per_cell": counts_per_cell}), 1)
    except MemoryError:
        raise MemoryError(f"a replicate of {n_cells:,} cells would not fit in memory; study smaller designs") from None


def describe_sample(model: Model, design: Design) -> dict[str, float]:
    """Refuses a design that `simulate_sample` cannot draw, and gives the columns that follow from it."""
    ensure_model(model)
    if "n_cells" not in design:
        raise KeyError(f"a design needs n_cells, but this one has {listing(design)}")
    shares = shares_of(model, design.get("proportions"))
    if sum(shares.values()) < 0.98:
        raise ValueError(f"the proportions of all types add up to {sum(shares.values()):.3g}, not to 1")
    library = Library.of(model, shares, design["n_cells"], design)
    n_cells = design["n_cells"] * with_new_donors(model, design, 0)[1]
    ensure_room(model, n_cells, library.counts_per_cell)
    return library.columns(n_cells)


def simulate_sample(model: Model, design: Design, seed: int) -> AnnData:
    """All types together. With `n_donors`, the donors are new, and `n_cells` and the depth are those of each sample."""
    library = Library.of(model, shares := shares_of(model, design.get("proportions")), design["n_cells"], design)
    model, n_samples = with_new_donors(model, design, child_seed(seed, "donors"))
    return model.simulate(
        design["n_cells"] * n_samples,
        proportions=shares if "proportions" in design else None,
        counts_per_cell=library.counts_per_cell if design.keys() & DEPTHS else None,
        rng=seed,
        n_threads=1,
    )


def with_new_donors(model: Model, design: Design, seed: int) -> tuple[Model, int]:
    """The model with the design's donors, and the number of its samples."""
    if "n_donors" not in design:
        if "log2_sd" in design:
            raise ValueError("log2_sd goes with n_donors")
        return model, 1
    model = model.with_donors(design["n_donors"], log2_sd=design.get("log2_sd"), rng=seed)
    # Batches, lineages and sections divide a sample's cells, and add none.
    return model, len(model.samples().groupby([name for name in ("condition", "donor") if name in model.covariates]))
