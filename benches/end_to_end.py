"""Fit and simulation through Python and the command line: `python benches/end_to_end.py [COUNTS.h5ad ...]`.

Files need `obs["cell_type"]`. Without any, it makes up inputs of several shapes. `cargo bench` times the Rust calls.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import scmimic
from measure import best_time, peak_memory
from scipy import sparse

N_SIMULATED = 20_000
# Cells, genes, types, counts a cell, and theta.
SHAPES = {
    "30-gene panel": (20_000, 30, 10, 200, 3),
    "droplets": (3_000, 20_000, 8, 3_000, 3),
    "150,000 sparse features": (2_000, 150_000, 4, 4_000, 3),
    "200 cell types": (8_000, 5_000, 200, 2_000, 3),
    "deep reads": (200, 12_000, 4, 1e6, 0.3),
}


def made_up(n_cells, n_genes, n_types, depth, theta):
    rng = np.random.default_rng(0)
    base, programme = rng.lognormal(0, 1.8, n_genes), rng.normal(0, 0.2, n_genes)
    blocks, labels = [], np.sort(np.arange(n_cells) % n_types)
    for size in np.bincount(labels):
        profile = base * rng.lognormal(0, 0.5, n_genes)
        for cells in np.array_split(np.arange(size), 1 + size * n_genes // 10**7):
            logs = rng.normal(0, 0.3, (len(cells), 1)) + rng.normal(size=(len(cells), 1)) * programme
            means = depth * profile / profile.sum() * np.exp(logs)
            blocks.append(sparse.csr_matrix(rng.negative_binomial(theta, theta / (theta + means)), dtype=np.int32))
    return anndata.AnnData(sparse.vstack(blocks, format="csr"), obs={"cell_type": pd.Categorical(labels.astype(str))})


def shell_time(*arguments):
    command = [sys.executable, "-m", "scmimic", *map(str, arguments)]
    return best_time(lambda: subprocess.run(command, check=True, capture_output=True), rounds=1)


def figures(path, method):
    adata = anndata.read_h5ad(path)
    model = scmimic.fit(adata, cell_type="cell_type", method=method, rng=0)
    seconds = best_time(lambda: model.simulate(N_SIMULATED, rng=0), rounds=2)
    with tempfile.TemporaryDirectory() as scratch:
        saved, output = Path(scratch, "model.scmimic"), Path(scratch, "cells.h5ad")
        return {
            "fit s": best_time(lambda: scmimic.fit(adata, cell_type="cell_type", method=method, rng=0), rounds=2),
            "simulate s": seconds,
            "gain over 1 thread": best_time(lambda: model.simulate(N_SIMULATED, rng=0, n_threads=1), rounds=1)
            / seconds,
            "output MB": 8 * model.simulate(N_SIMULATED, rng=0).X.nnz / 2**20,
            "peak MB": peak_memory(lambda: model.simulate(N_SIMULATED, rng=0)),
            "shell fit s": shell_time("fit", path, "--cell-type", "cell_type", "--method", method, "-o", saved),
            "shell simulate s": shell_time("simulate", saved, "--n-cells", N_SIMULATED, "-o", output),
        }


def main(paths):
    print(f"scmimic --help: {min(shell_time('--help') for _ in range(3)):.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        for name, shape in [] if paths else SHAPES.items():
            paths = [*paths, Path(folder, f"{name}.h5ad")]
            made_up(*shape).write_h5ad(paths[-1])
        rows = {
            (Path(path).stem, method): figures(path, method) for path in paths for method in ("factor", "scdesign2")
        }
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main(sys.argv[1:])
