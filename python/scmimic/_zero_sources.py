"""Simulating where zeros come from."""

import numpy as np
from anndata import AnnData
from numpy.typing import ArrayLike
from scipy import sparse

from . import _core
from ._arguments import Rng, seed_of, table_of_numbers, whole_number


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
    amplification, pcr_cycles
        The chance that a cDNA is copied in a cycle, and the number of cycles.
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
    var = table_of_numbers("the rates", rates if lengths else [rates]).rename(index=str)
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
