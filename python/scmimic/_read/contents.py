"""What a reader found in a file, before its names are cleaned and its cells are chosen."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique
from scipy import sparse

from .._arguments import listing
from .._rows import MAX_COUNT
from .._warn import warn


@dataclass
class Contents:
    """Cells x genes. A bare matrix, whose format does not say which axis is which, is taken to have genes in rows."""

    matrix: Any
    obs: pd.DataFrame
    var: pd.DataFrame
    layers: dict[str, Any] = field(default_factory=dict)
    obsm: dict[str, Any] = field(default_factory=dict)
    is_bare: bool = False

    def transposed(self) -> "Contents":
        return Contents(self.matrix.T, self.var, self.obs, is_bare=True)

    def to_anndata(self) -> AnnData:
        obs, var = self.obs, self.var
        if not obs.index.is_unique:
            if obs.index.duplicated(keep=False).mean() > 0.5 and "cell_type" not in obs:
                # scDesign2 names each cell after its type.
                names = [f"cell_{cell}" for cell in range(len(obs))]
                obs = obs.assign(cell_type=pd.Categorical(obs.index)).set_axis(names)
            else:
                repeated = listing(obs.index[obs.index.duplicated()].unique(), most=3)
                warn(f"several cells are named {repeated}; the later ones get a number")
                obs = obs.set_axis(make_index_unique(obs.index))
        var = var.set_axis(make_index_unique(var.index))
        layers = {name: _compact(layer) for name, layer in self.layers.items()}
        return AnnData(_compact(self.matrix), obs=obs, var=var, layers=layers, obsm=self.obsm)


def tidy(text: str) -> str:
    """Without padding, and with one spelling for spaces and accents that look alike."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.replace("\N{NO-BREAK SPACE}", " "))
    return text.rstrip("\0").strip()


def named(names: Iterable[object], columns: dict[str, Any] | None = None) -> pd.DataFrame:
    """A table of cells or genes."""
    return pd.DataFrame(columns, index=pd.Index([tidy(str(name)) for name in names], dtype=str))


def decoded(values: Any) -> list[str]:
    """The texts of an HDF5 dataset."""
    return [value.decode() for value in values[...].tolist()]


def _compact(matrix: Any) -> sparse.csr_matrix:
    """CSR, with 32-bit integers where that changes no value."""
    matrix = sparse.csr_matrix(matrix)
    if matrix.dtype != np.int32 and np.abs(matrix.data).max(initial=0) <= MAX_COUNT:
        counts = matrix.data.astype(np.int32)
        if np.array_equal(counts, matrix.data):
            matrix.data = counts
    return matrix
