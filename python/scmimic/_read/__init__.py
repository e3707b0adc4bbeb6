"""Reading counts from the files that users have."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arguments import one_of
from .._choices import Axis
from .._files import AnyPath, naming
from .._warn import warn
from . import annotated, cell_table, count_table, loom, rds, tenx
from .contents import Contents
from .delimited import format_suffix

_BARCODE = r"[ACGT]{12}"


def read(
    path: AnyPath,
    *,
    cell_info: AnyPath | pd.DataFrame | None = None,
    genes_in: Axis | None = None,
    feature_type: str | None = None,
    genome: str | None = None,
    raw: bool = False,
    backed: bool = False,
) -> AnnData:
    """Read a count matrix with the names and labels of its cells and genes.

    Parameters
    ----------
    path
        An .h5ad, .zarr, .loom, 10x .h5 or .rds file, a 10x folder or its matrix.mtx, or a .csv, .tsv or .txt table.
        Text and R files can be gzipped.
    cell_info
        A table with a row for each cell, joined to `obs` by barcode. Cells that it does not list are left out,
        with a warning.
    genes_in
        For tables and R matrices. By default genes are in rows, unless `cell_info` shows that cells are.
    feature_type
        For files with several: "Gene Expression" by default, another such as "Antibody Capture", or "all".
    genome
        Needed for files with several: one of them, or "all".
    raw
        For .h5ad and .zarr: take the matrix and the genes of `.raw`.
    backed
        For .h5ad and .zarr: leave `X` and the layers on disk, where `fit` reads them in blocks.

    Returns
    -------
    Cells x genes. AnnData files keep their form. From the others `X` is CSR, int32 if its values are whole, repeated
    gene names get a number, and cell names that mostly repeat become `obs["cell_type"]`.
    """
    if genes_in is not None:
        one_of("genes_in", genes_in, get_args(Axis))
    if cell_info is None or isinstance(cell_info, pd.DataFrame):
        cells = cell_info
    else:
        with _reading(cell_info) as file:
            cells = cell_table.read(file)
    with _reading(path) as file:
        if format_suffix(file) in {".h5ad", ".zarr"}:
            adata = annotated.read(file, raw=raw, backed=backed)
        elif raw:
            raise ValueError("only .h5ad and .zarr files have .raw")
        else:
            adata = _oriented(_contents_of(file, genome), genes_in, cells).to_anndata()
        if 0 in adata.shape:
            raise ValueError("the count matrix is empty: {} cells x {} genes".format(*adata.shape))
        genes = _chosen_features(adata.var, feature_type, genome)
    listed = np.ones(adata.n_obs, bool) if cells is None else cell_table.join(adata, cells)
    if listed.all() and genes.all():
        return adata
    if annotated.is_on_disk(adata):
        # A view would load it.
        del adata.raw
        return adata[listed, genes]
    return adata[slice(None) if listed.all() else listed, slice(None) if genes.all() else genes].copy()


@contextmanager
def _reading(path: AnyPath) -> Iterator[Path]:
    """Parsers answer a damaged or foreign file with errors of many types."""
    with naming(path) as file:
        if not file.exists():
            raise FileNotFoundError(errno.ENOENT, path)
        try:
            yield file
        except UnicodeDecodeError as error:
            raise ValueError(f"its text is not UTF-8; save it as UTF-8 ({error})") from error
        except (ValueError, OSError, MemoryError, ImportError, Warning):
            raise
        except Exception as error:
            raise ValueError(f"it is damaged, or not what its name says ({type(error).__name__}: {error})") from error


def _contents_of(path: Path, genome: str | None) -> Contents:
    match format_suffix(path):
        case suffix if suffix == ".mtx" or path.is_dir():
            return tenx.read_folder(path, genome)
        case ".h5" | ".hdf5":
            return tenx.read_hdf5(path, genome)
        case ".loom":
            return loom.read(path)
        case ".rds":
            return rds.read(path)
        case ".csv" | ".tsv" | ".txt" | ".tab":
            return count_table.read(path)
    raise ValueError(
        "the name must end in .h5ad, .zarr, .loom, .h5, .mtx, .rds, .csv, .tsv or .txt, or be a 10x folder"
    )


def _oriented(contents: Contents, genes_in: str | None, cells: pd.DataFrame | None) -> Contents:
    if not contents.is_bare:
        return contents
    rows, columns = contents.var.index, contents.obs.index
    if genes_in is None and cells is not None:
        in_rows, in_columns = (cell_table.positions(names, cells) >= 0 for names in (rows, columns))
        genes_in = "columns" if in_rows.mean() > in_columns.mean() else "rows"
    if genes_in is None and len(rows) and rows[:100].str.contains(_BARCODE).all():
        warn(
            f"the rows are read as genes, but {rows[0]!r} looks like a barcode; if they are cells, pass "
            'genes_in="columns" (--genes-in columns)'
        )
    return contents.transposed() if genes_in == "columns" else contents


def _chosen_features(var: pd.DataFrame, feature_type: str | None, genome: str | None) -> Any:
    chosen = np.ones(len(var), bool)
    for column, option, wanted, default in [
        ("feature_types", "feature_type", feature_type, tenx.GENE_EXPRESSION),
        ("genome", "genome", genome, None),
    ]:
        if wanted == "all" or (wanted is None and column not in var):
            continue
        values = var[column].to_numpy(object, na_value="") if column in var else np.full(len(var), default or "")
        # Antibodies and other tags have no genome.
        if (offered := [value for value in pd.unique(values[chosen]) if value]) or wanted is not None:
            chosen &= np.isin(values, [tenx.choose(option, wanted, offered, default), ""])
    return chosen
