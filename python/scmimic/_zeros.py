"""Adding zeros to counts, and simulating where zeros come from."""

from typing import Literal, get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import sparse

from . import _core
from ._arguments import Rng, number, one_of, seed_of, whole_number
from ._counts import CountData, Counts
from ._derived import with_counts
from ._rows import Rows

Scheme = Literal["random_all", "quantile_all", "random_per_gene", "quantile_same", "quantile_per_gene"]


def mask(
    adata: CountData,
    *,
    scheme: Scheme = "random_all",
    proportion: float,
    layer: str | None = None,
    rng: Rng = None,
    n_threads: int | None = None,
) -> AnnData:
    """Turn a share of the non-zero counts into zeros. Under one seed, a higher share contains a lower one.

    Parameters
    ----------
    adata
        Cells x genes counts. They are not changed.
    scheme
        Which counts go: any ("random_all"); the lowest of all ("quantile_all"); any, more often in genes with low
        counts ("random_per_gene"); the lowest of each gene, in equal shares ("quantile_same") or in larger shares
        for genes with low counts ("quantile_per_gene").
    proportion
        The share of the non-zero counts to remove.
    layer
        The layer that holds the counts, in place of `X`.
    rng
        A seed or a NumPy generator.
    n_threads
        All cores by default. The result does not depend on it.

    Returns
    -------
    The same cells and annotations. `X` has the counts that remain and `layers["masked"]` those removed (CSR int32);
    `uns["scmimic_mask"]` has the settings and the seed.
    """
    scheme_name = one_of("scheme", scheme, get_args(Scheme))
    proportion, seed = number("proportion", proportion), seed_of(rng)
    counts = Counts(adata, layer=layer)
    kept, removed = _core.mask(counts.whole(), scheme_name, proportion, seed, n_threads)
    masked = with_counts(adata, counts, Rows(*kept))
    masked.layers["masked"] = Rows(*removed).to_scipy()
    masked.uns["scmimic_mask"] = {"scheme": scheme, "proportion": proportion, "seed": seed}
    return masked


def zero_sources(
    n_cells: int,
    *,
    activation: ArrayLike,
    inactivation: ArrayLike,
    transcription: ArrayLike = 200.0,
    degradation: ArrayLike = 1.0,
    capture: ArrayLike = 0.2,
    amplification: ArrayLike = 0.8,
    pcr_cycles: int = 14,
    reads_per_cell: int,
    rng: Rng = None,
    n_threads: int | None = None,
) -> AnnData:
    """Follow molecules from bursty transcription to reads, and label each zero by the stage that caused it.

    Rates and chances are one number for all genes, or one for each. A Series names the genes.

    Parameters
    ----------
    n_cells
        How many cells.
    activation, inactivation
        The rates at which a gene switches on and off.
    transcription, degradation
        The rate at which an active gene makes mRNA, and that at which a molecule decays.
    capture
        The chance that an mRNA becomes cDNA.
    amplification
        The chance that a cDNA is copied in each of the `pcr_cycles`.
    reads_per_cell
        The reads drawn from each cell's amplified library.
    rng
        A seed or a NumPy generator.
    n_threads
        All cores by default. The result does not depend on it.

    Returns
    -------
    Reads in `X` (CSR int32) and the rates in `var`. The dense layers `mrna`, `cdna` and `amplified` count the
    molecules, and each zero is true in one of `biological_zero`, `technical_zero` and `sampling_zero`.
    """
    rates = {
        "activation": activation,
        "inactivation": inactivation,
        "transcription": transcription,
        "degradation": degradation,
        "capture": capture,
        "amplification": amplification,
    }
    lengths = {name: np.size(rate) for name, rate in rates.items() if np.ndim(rate)}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"rates need one value, or one for each gene, but their lengths are {lengths}")
    var = pd.DataFrame(rates, index=None if lengths else [0], dtype=float).rename(index=str)
    protocol = {
        "n_cells": whole_number("n_cells", n_cells, minimum=1),
        "pcr_cycles": whole_number("pcr_cycles", pcr_cycles, limit=2**32),
        "reads_per_cell": whole_number("reads_per_cell", reads_per_cell),
    }
    seed = seed_of(rng)
    stages = _core.simulate_stages(var.to_dict("records"), protocol, seed, n_threads)
    mrna, cdna, amplified, reads = (stage.reshape(-1, len(var)) for stage in stages)
    layers = {
        "mrna": mrna,
        "cdna": cdna,
        "amplified": amplified,
        "biological_zero": mrna == 0,
        "technical_zero": (mrna > 0) & (cdna == 0),
        "sampling_zero": (cdna > 0) & (reads == 0),
    }
    counts = sparse.csr_matrix(reads, dtype=np.int32)
    return AnnData(counts, var=var, layers=layers, uns={"scmimic": {**protocol, "seed": seed}})
