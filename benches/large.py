"""Streaming and fitting at atlas size, with a model such as that of PBMC 3k with all its 32,738 genes.

    python benches/large.py MODEL [--folder FOLDER] [--scale 0.1] [stream] [formats] [past-32-bits] [fit]

Each step runs in a new process, so that its peak memory is its own. At full size the folder needs 22 GB.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import anndata
import numpy as np
import scmimic
from scmimic._write.stream import local_parts


def parts_of(model, n_cells):
    simulation = model._simulation(n_cells, 1, None, {})
    return (simulation.chunk(*part).counts for part in local_parts(simulation))


def generate(model, n_cells):
    return f"{sum(counts.nnz for counts in parts_of(model, n_cells)):,} non-zeros"


def write(model, path, n_cells, compression=None):
    model.simulate_to(path, n_cells, compression=compression, rng=1)
    return f"{sum(file.stat().st_size for file in [path, *path.rglob('*')]) / 1e9:.2f} GB on disk"


def totals(blocks):
    """For each cell and for each gene."""
    by_cell, by_gene = [], 0
    for counts in blocks:
        by_cell.append(np.asarray(counts.sum(axis=1, dtype=np.int64)).ravel())
        by_gene += np.bincount(counts.indices, counts.data, counts.shape[1])
    return np.concatenate(by_cell), by_gene


def read_back(model, path, n_cells):
    adata = anndata.read_h5ad(path, backed="r")
    stored, drawn = totals(counts for counts, _, _ in adata.chunked_X(10_000)), totals(parts_of(model, n_cells))
    for pair in zip(stored, drawn, strict=True):
        np.testing.assert_array_equal(*pair)
    return f"{adata.X.group['indptr'][-1]:,} non-zeros, {stored[0].sum():,} counts; cell and gene totals match"


def fit(path):
    model = scmimic.fit(scmimic.read(path, backed=True), cell_type="cell_type", rng=0)
    return f"{model.method}, {model.summary()['n_cells_used'].sum():,} cells used"


def measured(step, *arguments):
    start = time.perf_counter()
    note = step(*arguments)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return time.perf_counter() - start, peak, note


def run(label, step, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        seconds, peak, note = process.submit(measured, step, *arguments).result()
    print(f"{label:40} {seconds:7.1f} s {peak / 1e9:6.2f} GB  {note}", flush=True)
    return seconds


def stream(model, folder, n_cells):
    alone = run(f"generate {n_cells:,} cells", generate, model, n_cells)
    streamed = run("stream them to .h5ad", write, model, folder / "cells.h5ad", n_cells)
    print(f"streaming takes {streamed / alone:.2f} times as long")


def formats(model, folder, n_cells):
    n_cells //= 10
    run(f"generate {n_cells:,} cells", generate, model, n_cells)
    for name in ("cells.h5ad", "cells.zarr", "cells.h5", "10x"):
        for compression in (None, "gzip", "zstd") if name.endswith(".zarr") else (None, "gzip"):
            with tempfile.TemporaryDirectory(dir=folder) as inner:
                run(f"{name}, compression={compression}", write, model, Path(inner, name), n_cells, compression)


def past_32_bits(model, folder, n_cells):
    run(f"stream {3 * n_cells:,} cells", write, model, folder / "cells.h5ad", 3 * n_cells)
    run("read them back, and draw them again", read_back, model, folder / "cells.h5ad", 3 * n_cells)


def fit_from_disk(model, folder, n_cells):
    seconds = []
    for size in (n_cells // 10, n_cells):
        write(model, folder / f"{size}.h5ad", size)
        seconds.append(run(f"fit {size:,} cells from disk", fit, folder / f"{size}.h5ad"))
    print(f"ten times the cells take {seconds[1] / seconds[0]:.2f} times as long")


if __name__ == "__main__":
    benchmarks = {"stream": stream, "formats": formats, "past-32-bits": past_32_bits, "fit": fit_from_disk}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("names", nargs="*", default=list(benchmarks))
    parser.add_argument("--folder", help="Where to write; the system's temporary folder by default.")
    parser.add_argument("--scale", type=float, default=1.0, help="Multiplies the numbers of cells.")
    options = parser.parse_intermixed_args()
    for name in options.names:
        with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
            benchmarks[name](scmimic.load(options.model), Path(scratch), round(1_000_000 * options.scale))
