"""`scmimic.read` against the usual reader of each format, on cells drawn from a model such as that of PBMC 3k.

    python benches/readers.py MODEL

Needs the scanpy and r extras. Loom is compared if loompy, which scanpy reads it with, is installed.
"""

import importlib.util
import sys
import tempfile
import timeit
import warnings
from functools import partial
from pathlib import Path

import anndata
import pandas as pd
import rdata
import scanpy as sc
import scmimic

# The dense formats take the size of a pilot.
SPARSE_CELLS, DENSE_CELLS = 20_000, 500


def cases(model, folder):
    for name, reader, compression in [
        ("cells.h5ad", sc.read_h5ad, None),
        ("cells.zarr", anndata.read_zarr, "zstd"),
        ("cells.h5", sc.read_10x_h5, "gzip"),
        ("10x", sc.read_10x_mtx, "gzip"),
    ]:
        model.simulate_to(folder / name, SPARSE_CELLS, compression=compression, rng=0)
        yield folder / name, reader
    cells = model.simulate(DENSE_CELLS, rng=0)
    table = cells.to_df().T
    table.to_csv(folder / "counts.csv")
    yield folder / "counts.csv", partial(pd.read_csv, index_col=0)
    table.to_csv(folder / "counts.tsv.gz", sep="\t", compression={"method": "gzip", "compresslevel": 1})
    yield folder / "counts.tsv.gz", partial(pd.read_csv, sep="\t", index_col=0)
    rdata.write_rds(folder / "counts.rds", table.iloc[:, :300].astype(float).set_axis(table.index.astype(object)))
    yield folder / "counts.rds", rdata.read_rds
    if importlib.util.find_spec("loompy"):
        cells.write_loom(folder / "cells.loom")
        yield folder / "cells.loom", anndata.io.read_loom


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as scratch:
        for path, usual in cases(scmimic.load(sys.argv[1]), Path(scratch)):
            rounds = [
                [timeit.timeit(partial(read, path), number=1) for read in (scmimic.read, usual)] for _ in range(3)
            ]
            ours, theirs = map(min, zip(*rounds, strict=True))
            name = getattr(usual, "func", usual).__name__
            print(f"{path.name:14} {ours:6.3f} s   {name:13} {theirs:6.3f} s   ratio {ours / theirs:.2f}", flush=True)
