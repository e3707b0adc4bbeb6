"""Fitting a model to real counts."""

from collections.abc import Sequence
from typing import get_args

from . import _core
from ._arguments import Rng, flag, number, one_of, optional_number, seed_of, whole_number
from ._choices import Family, Method
from ._counts import CountData, Counts
from ._labels import LabelData, labels_of, one_population
from ._model import Model
from ._positions import PositionData, columns_named, positions_of


def fit(
    adata: CountData,
    *,
    cell_type: LabelData | None = None,
    find_groups: bool = True,
    condition: LabelData | None = None,
    batch: LabelData | None = None,
    donor: LabelData | None = None,
    pseudotime: PositionData | None = None,
    lineage_weights: Sequence[str] | None = None,
    spatial: PositionData | None = None,
    section: LabelData | None = None,
    method: Method = "factor",
    layer: str | None = None,
    round_counts: bool = False,
    reads_per_cell: float | None = None,
    saturation: float | None = None,
    family: Family = "auto",
    test_level: float = 0.05,
    copula: bool = True,
    jitter: bool = True,
    zero_cutoff: float = 0.8,
    min_cells: int = 3,
    max_nonzeros: int = 50_000_000,
    rng: Rng = None,
    n_threads: int | None = None,
) -> Model:
    """Learn a model of each cell type from raw counts.

    Parameters
    ----------
    adata
        Cells x genes: an AnnData, a DataFrame, or a SciPy or NumPy array of any numeric type.
    cell_type
        A column of `obs`, or a label for each cell.
    find_groups
        Without `cell_type`, split the cells as `refine` does, and warn if there are several groups.
        False keeps them as one population, "all", as does a fit with positions.
    condition, batch, donor
        Further columns or labels, whose effects on each gene are learned. The first condition (its first category,
        or else the first in sorted order) is the reference. Donors may be nested in conditions or paired.
    pseudotime
        A column of `obs` or a number for each cell: each gene's mean becomes a smooth curve along it, in each type.
        Several columns are lineages, with NaN where a cell is not on one.
    lineage_weights
        A column for each lineage: the chance that a cell is put on it. By default its lineages are equally likely.
    spatial
        A key of `obsm`, two columns of `obs`, or cells x 2 coordinates: each gene's mean becomes a smooth surface.
    section
        A column or labels, if the coordinates are from several sections. Each gets its own surfaces.
    method
        "factor" gives each cell a size, ties all genes together through a few factors, and lets the types borrow
        from each other. "scdesign2" is the method of Sun et al. (2021). "scdesign" is that of Li and Li
        (2019), which has no use for the options from `family` to `min_cells`.
    layer
        The layer that holds the counts, in place of `X`.
    round_counts
        Round fractional count estimates, such as those of Salmon or kallisto.
    reads_per_cell, saturation
        Cell Ranger's "Mean Reads per Cell" and "Sequencing Saturation" (as a share) for these data.
        With both, studies can speak of reads.
    family
        One family for all genes. "auto" tests for zero inflation. A gene that is not overdispersed gets
        "poisson" in place of "nb" and "zip" in place of "zinb"; one without extra zeros is not inflated.
    test_level
        The level of the likelihood ratio test for zero inflation.
    copula
        Whether genes are correlated, beyond what the size of a cell does to all of them.
    jitter
        scDesign2 only: randomise the distributional transform. Otherwise it takes the midpoints.
    zero_cutoff
        scDesign2 only: genes with a smaller share of zeros join the copula.
    min_cells
        scDesign2 only: other genes need this many positive cells in a type, or stay zero there.
    max_nonzeros
        Beyond this many non-zero counts, dispersions and the copula are fitted on a sample of each type.
        Library sizes and means always use every cell.
    rng
        A seed or a NumPy generator. The seed that was used is `model.seed`.
    n_threads
        All cores by default. The model does not depend on it.
    """
    options = {
        "method": one_of("method", method, get_args(Method)),
        "seed": (seed := seed_of(rng)),
        "family": None if one_of("family", family, get_args(Family)) == "auto" else family,
        "reads_per_cell": optional_number("reads_per_cell", reads_per_cell),
        "saturation": optional_number("saturation", saturation),
        "test_level": number("test_level", test_level),
        "copula": flag("copula", copula),
        "jitter": flag("jitter", jitter),
        "zero_cutoff": number("zero_cutoff", zero_cutoff),
        "min_cells": whole_number("min_cells", min_cells, minimum=1, limit=2**32),
        "max_nonzeros": whole_number("max_nonzeros", max_nonzeros, minimum=1),
    }
    columns: dict[str, LabelData | None] = {"condition": condition, "batch": batch, "donor": donor}
    labelled = [cell_type, section, *columns.values(), *columns_named(pseudotime, lineage_weights, spatial)]
    counts = Counts(adata, layer=layer, round_counts=round_counts, label_columns=labelled)
    if cell_type is not None:
        cell_types = labels_of(counts.obs, cell_type, "cell_type")
    elif flag("find_groups", find_groups) and pseudotime is None and spatial is None:
        from ._refine import found_groups

        cell_types = found_groups(counts, seed, has_covariates=any(each is not None for each in columns.values()))
    else:
        cell_types = one_population(len(counts.obs))
    covariates = [None if labels is None else labels_of(counts.obs, labels, name) for name, labels in columns.items()]
    positions = positions_of(
        adata, counts.obs, pseudotime=pseudotime, lineage_weights=lineage_weights, spatial=spatial, section=section
    )
    return Model(_core.fit(counts, counts.genes.tolist(), cell_types, covariates, positions, options, n_threads))
