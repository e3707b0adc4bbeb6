"""Times the scDesign paper's power study and the DE tests, and checks planted truth on PBMC 3k.

Usage: python benches/design.py {paper,pooled,planted,tests} FOLDER [REPLICATES]
The folder holds the public data and the reference values, as for the tests.
"""

import resource
import sys
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import rdata
import scmimic
from scmimic import design

STATES = ["astrocytes", "oligodendrocytes"]
R_SECONDS_PER_REPLICATE = 29


def paper(folder, replicates=100, *, pooled=False):
    tables = [rdata.read_rds(folder / f"data/formats/{state}.rds").to_pandas().T for state in STATES]
    counts = pd.concat(tables, ignore_index=True).fillna(0).rename(columns=str.strip, index=str)
    reference = pd.read_csv(folder / "reference/scdesign_power.csv")
    reference = reference.query("design == 'pooled'" if pooled else "source == 'rerun'")
    started, cpu = time.perf_counter(), time.process_time()
    model = scmimic.fit(counts, cell_type=np.repeat(STATES, list(map(len, tables))), method="scdesign", rng=0)
    study = design.de_power(
        model,
        groups=STATES,
        n_cells=reference["n_cells"].unique(),
        total_counts=1e8,
        pooled=pooled,
        proportions=dict(zip(STATES, (0.2, 0.15), strict=True)) if pooled else None,
        truth="effect_score",
        test="t_nonzero",
        fdr=reference["fdr"].unique(),
        replicates=replicates,
        rng=0,
    )
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    both = study.table.merge(reference, on=["n_cells", "fdr"], suffixes=("", "_r"))
    print(both[["n_cells", "fdr", "precision", "precision_r", "recall", "recall_r"]].to_string(index=False))
    for score in ("precision", "recall"):
        print(f"Largest difference in {score}: {(both[score] - both[f'{score}_r']).abs().max():.3f}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"Fit and {replicates} replicates: {seconds:.1f} s ({cpu:.1f} s of CPU), peak {peak:.2f} GB")
    if not pooled:
        print(f"{R_SECONDS_PER_REPLICATE * replicates / seconds:.0f} times as fast as R")


def pooled(folder, replicates=10):
    paper(folder, replicates, pooled=True)


def planted(folder, replicates=20):
    pbmc = anndata.read_h5ad(folder / "data/pbmc3k_10x.h5ad")
    model = scmimic.fit(pbmc, cell_type="cell_type", rng=0)
    options = {"n_cells": [50, 200, 800], "counts_per_cell": 2_000, "replicates": replicates, "rng": 0}
    study = design.de_power(model, groups=("B", "NK"), **options)
    print(study.table[["n_cells", "recall", "realised_fdr", "realised_fdr_low", "realised_fdr_high"]])
    print(f"B against NK plants {study.truth['is_de'].sum()} genes")
    for name in ("B", "NK", "CD14+ Mono"):
        cells = pbmc[pbmc.obs["cell_type"] == name]
        halves = np.random.default_rng(0).permutation(np.resize(["a", "b"], cells.n_obs))
        for method in ("factor", "scdesign2", "scdesign"):
            split = scmimic.fit(cells, cell_type=halves, method=method, rng=0)
            n_planted = np.count_nonzero(design.pilot_differences(split, groups=("a", "b")))
            print(f"{name} split at random, {method}: {n_planted} genes")


def tests(folder):
    model = scmimic.fit(anndata.read_h5ad(folder / "data/pbmc3k_10x.h5ad"), cell_type="cell_type", rng=0)
    de_test = design.de_test
    for n_cells in (2_000, 20_000):
        cells = model.simulate({"B": n_cells, "NK": n_cells}, rng=0)
        for test in ("wilcoxon", "t_nonzero", "hurdle", "nb", "proportion", "pseudobulk"):
            started = time.process_time()
            de_test(cells, "cell_type", test=test, donor=np.arange(cells.n_obs) % 8, n_threads=1)
            print(f"{test}, {cells.n_obs:,} cells, {cells.X.nnz:,} non-zeros: {time.process_time() - started:.3f} s")


if __name__ == "__main__":
    part = {part.__name__: part for part in (paper, pooled, planted, tests)}[sys.argv[1]]
    part(Path(sys.argv[2]), *map(int, sys.argv[3:]))
