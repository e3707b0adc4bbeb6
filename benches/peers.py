"""The usual way to do what scmimic does, to time beside it."""

from functools import partial
from importlib.util import find_spec

import anndata
import numpy as np
import pandas as pd
import rdata
import scanpy
from scipy import sparse

READERS = {
    "h5ad": scanpy.read_h5ad,
    "zarr": anndata.read_zarr,
    "h5": scanpy.read_10x_h5,
    "mtx": scanpy.read_10x_mtx,
    "csv": partial(pd.read_csv, index_col=0),
    "tsv": partial(pd.read_csv, sep="\t", index_col=0),
    "rds": rdata.read_rds,
    "loom": find_spec("loompy") and partial(anndata.io.read_loom, validate=False),
}


def mask(counts, scheme, proportion):
    """In NumPy. Partitions where it can, and sorts once where each gene needs its own ranks."""
    keys = np.random.default_rng(0).random(counts.nnz)
    if scheme.startswith("quantile"):
        keys += counts.data
    if scheme in ("quantile_same", "quantile_per_gene", "random_per_gene"):
        positives = np.bincount(counts.indices, minlength=counts.shape[1])
        if scheme != "random_per_gene":
            order = np.argsort(keys + counts.indices * (counts.data.max() + 1.0))
            genes = counts.indices[order]
            keys[order] = (np.arange(counts.nnz) - (np.cumsum(positives) - positives)[genes] + 0.5) / positives[genes]
        if scheme != "quantile_same":
            means = np.bincount(counts.indices, counts.data, counts.shape[1]) / np.maximum(positives, 1)
            keys = np.log(keys) / (np.log(means + 1.01) ** 2)[counts.indices]
    rank = round(proportion * counts.nnz)
    goes = keys < np.partition(keys, rank)[rank]
    parts = []
    for flags in (~goes, goes):
        part = sparse.csr_matrix((counts.data * flags, counts.indices.copy(), counts.indptr.copy()), counts.shape)
        part.eliminate_zeros()
        parts.append(part)
    return parts
