"""Loom files: HDF5 with a dense genes x cells matrix."""

import html
from itertools import pairwise
from pathlib import Path
from typing import Any

import h5py
import pandas as pd
from scipy import sparse

from .._rows import to_csr
from .._stored import block_bounds
from .contents import Contents, decoded, named


def read(path: Path) -> Contents:
    with h5py.File(path, "r") as file:
        n_genes, n_cells = file["matrix"].shape
        obs, obsm = _attributes(file["col_attrs"], ["CellID", "obs_names"], n_cells)
        var, _ = _attributes(file["row_attrs"], ["Gene", "var_names", "Accession"], n_genes)
        layers = {name: _transposed(layer) for name, layer in file.get("layers", {}).items()}
        return Contents(_transposed(file["matrix"]), obs, var, layers, obsm)


def _transposed(matrix: h5py.Dataset) -> sparse.csr_matrix:
    bounds = block_bounds(*reversed(matrix.shape))
    return sparse.vstack([to_csr(matrix[:, start:stop]).T.tocsr() for start, stop in pairwise(bounds)], format="csr")


def _attributes(group: h5py.Group, name_keys: list[str], length: int) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table of one axis, and the attributes that have several columns."""
    columns = {
        # Loom keeps characters beyond ASCII as XML references.
        key: [html.unescape(text) if "&#" in text else text for text in decoded(values)]
        if values.dtype.kind in "SO"
        else values[...]
        for key, values in group.items()
        if values.ndim == 1
    }
    names = next((columns.pop(key) for key in name_keys if key in columns), range(length))
    return named(names, columns), {key: values[...] for key, values in group.items() if values.ndim > 1}
