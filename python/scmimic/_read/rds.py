"""R's .rds files with a matrix, a data frame, a sparse matrix or a SingleCellExperiment."""

import warnings
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._extras import import_extra
from .._rows import to_csr
from .contents import Contents, named


def read(path: Path) -> Contents:
    rdata = import_extra("rdata", "r")
    with warnings.catch_warnings():
        # An object of a class that rdata does not know comes as a namespace of its slots, which is all that is needed.
        warnings.filterwarnings("ignore", "Missing constructor for R class")
        value = rdata.read_rds(path, default_encoding="utf-8")
    if isinstance(value, SimpleNamespace) and hasattr(value, "colData"):
        return _experiment(value)
    matrix, genes, cells = _matrix(value)
    return Contents(matrix.T, named(cells), named(genes), is_bare=True)


def _matrix(value: Any) -> tuple[Any, Any, Any]:
    """A sparse matrix, with the names of its rows and of its columns."""
    names: list[Any] = [None, None]
    if isinstance(value, pd.DataFrame):
        matrix, names = to_csr(value.to_numpy(np.float64, na_value=np.nan)), [value.index, value.columns]
    elif getattr(value, "ndim", None) == 2:
        matrix = to_csr(value)
        if hasattr(value, "coords"):
            names = [value.coords[axis].to_numpy() if axis in value.coords else None for axis in value.dims]
    elif (kind := _class_of(value)) in {"dgCMatrix", "dgRMatrix", "dgTMatrix", "dgeMatrix"}:
        matrix = _general_matrix(value, kind)
        names = list(value.Dimnames.values() if isinstance(value.Dimnames, dict) else value.Dimnames)
    else:
        raise ValueError(
            f"it holds a {kind}, not a matrix or a SingleCellExperiment in memory; in R, save the counts themselves, "
            "or for a Seurat object, save as.SingleCellExperiment(object)"
        )
    rows, columns = (range(size) if given is None else given for given, size in zip(names, matrix.shape, strict=True))
    return matrix, rows, columns


def _class_of(value: Any) -> str:
    return str(getattr(value, "class", ["list" if isinstance(value, dict | list) else "vector"])[0])


def _general_matrix(slots: SimpleNamespace, kind: str) -> Any:
    shape = tuple(slots.Dim)
    if kind == "dgeMatrix":
        return to_csr(slots.x.reshape(shape, order="F"))
    if kind == "dgTMatrix":
        return sparse.coo_matrix((slots.x, (slots.i, slots.j)), shape=shape)
    layout, indices = (sparse.csc_matrix, slots.i) if kind == "dgCMatrix" else (sparse.csr_matrix, slots.j)
    matrix = layout((slots.x, indices, slots.p), shape=shape)
    matrix.check_format()
    return matrix


def _experiment(experiment: SimpleNamespace) -> Contents:
    """`X` is the assay "counts", or else the first. The others become layers."""
    assays = experiment.assays.data.listData
    assays = {str(name): assay for name, assay in (assays.items() if isinstance(assays, dict) else enumerate(assays))}
    matrix, genes, cells = _matrix(assays.pop("counts" if "counts" in assays else next(iter(assays))))
    if (ranges := getattr(experiment, "rowRanges", None)) is None:
        gene_names, gene_data = experiment.NAMES, experiment.elementMetadata
    else:
        gene_names = (ranges.partitioning if hasattr(ranges, "partitioning") else ranges.ranges).NAMES
        gene_data = ranges.elementMetadata
    internal = _members(getattr(experiment, "int_colData", None))
    coordinates = {**_members(internal.get("reducedDims")), "spatial": internal.get("spatialCoords")}
    return Contents(
        matrix.T,
        _table(experiment.colData.rownames, cells, experiment.colData),
        _table(gene_names, genes, gene_data),
        layers={name: _matrix(assay)[0].T for name, assay in assays.items()},
        obsm={name: np.asarray(values) for name, values in coordinates.items() if getattr(values, "ndim", 0) == 2},
    )


def _members(frame: Any) -> dict[str, Any]:
    """The columns of a Bioconductor DataFrame."""
    return {str(name): column for name, column in dict(getattr(frame, "listData", {})).items()}


def _table(names: Any, fallback: Any, frame: Any) -> pd.DataFrame:
    columns = {
        name: column if isinstance(column, pd.Categorical | np.ndarray) else np.asarray(column)
        for name, column in _members(frame).items()
        if getattr(column, "ndim", 0) == 1
    }
    # An empty slot is a marker text.
    return named(names if isinstance(names, np.ndarray) else fallback, columns)
