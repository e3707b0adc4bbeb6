"""Streams more than 2^31 non-zeros to .h5ad and reads them back: `python benches/past_32_bits.py MODEL [N_CELLS]`.

With a model of all genes of PBMC 3k, the 3,000,000 cells take 22 GB in the temporary folder.
"""

import sys
import tempfile
from pathlib import Path

import anndata
import measure
import numpy as np
import scmimic


def totals(blocks):
    """For each cell and for each gene."""
    by_cell, by_gene = [], 0
    for counts in blocks:
        by_cell.append(np.asarray(counts.sum(axis=1, dtype=np.int64)).ravel())
        by_gene += np.bincount(counts.indices, counts.data, counts.shape[1])
    return np.concatenate(by_cell), by_gene


def main(model_path, n_cells=3_000_000):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cells.h5ad")
        arguments = ["simulate", model_path, f"--n-cells={n_cells}", "--seed=1", "-o", path]
        figure, _ = measure.of_command(sys.executable, "-m", "scmimic", *arguments, max_seconds=3_600)
        adata = anndata.read_h5ad(path, backed="r")
        print(f"{adata.X.group['indptr'][-1]:,} non-zeros in {figure.seconds:.0f} s and {figure.megabytes:.0f} MB")
        stored = totals(counts for counts, _, _ in adata.chunked_X(10_000))
    lazy = scmimic.load(model_path).simulate_lazy(n_cells, rng=1)
    for pair in zip(stored, totals(block.compute() for block in lazy.X.blocks.ravel()), strict=True):
        np.testing.assert_array_equal(*pair)
    print("The totals of all cells and genes match those of a second draw.")


if __name__ == "__main__":
    main(sys.argv[1], *map(int, sys.argv[2:]))
