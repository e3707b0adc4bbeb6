"""AnnData's own formats."""

import warnings
from pathlib import Path
from typing import Any

import anndata
import h5py
import zarr
from anndata import AnnData
from anndata.io import read_elem, sparse_dataset

from .._stored import is_in_memory


def read(path: Path, *, raw: bool, backed: bool) -> AnnData:
    with warnings.catch_warnings():
        # Advice for those who keep the file, which is read correctly as it is.
        warnings.simplefilter("ignore", anndata.OldFormatWarning)
        warnings.filterwarnings("ignore", "Moving element from", FutureWarning)
        if backed and "encoding-type" in (root := _open(path)).attrs:
            adata = _backed(root)
        elif path.is_dir():
            adata = anndata.read_zarr(path)
        else:
            # Files from before anndata 0.8 need its own reader.
            adata = anndata.read_h5ad(path, backed="r" if backed else None)
    if not raw:
        return adata
    if adata.raw is None:
        raise ValueError("it has no .raw")
    return AnnData(adata.raw.X, obs=adata.obs, var=adata.raw.var, obsm=dict(adata.obsm), uns=adata.uns)


def is_on_disk(adata: AnnData) -> bool:
    return any(matrix is not None and not is_in_memory(matrix) for matrix in [adata.X, *adata.layers.values()])


def _open(path: Path) -> Any:
    return zarr.open_group(path, mode="r") if path.is_dir() else h5py.File(path, "r")


def _backed(root: Any) -> AnnData:
    """AnnData's own backed mode loads every layer, and does not exist for Zarr."""
    slots = {name: read_elem(root[name]) for name in ("obs", "var", "obsm", "varm", "uns") if name in root}
    if "layers" in root:
        slots["layers"] = {name: _unread(root["layers"][name]) for name in root["layers"]}
    if "raw" in root and _is_group(root["raw"]):
        slots["raw"] = {"X": _unread(root["raw/X"]), "var": read_elem(root["raw/var"])}
    return AnnData(_unread(root["X"]) if "X" in root else None, **slots)


def _is_group(element: Any) -> bool:
    return isinstance(element, h5py.Group | zarr.Group)


def _unread(element: Any) -> Any:
    return sparse_dataset(element) if _is_group(element) else element
