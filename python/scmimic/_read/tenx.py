"""Cell Ranger's HDF5 files and Matrix Market folders, in the layouts before and since its version 3."""

import re
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from scipy import sparse

from .._arguments import listing
from . import matrix_market
from .contents import Contents, decoded, named

GENE_EXPRESSION = "Gene Expression"
_MATRIX = re.compile(r"(.*?)(?:matrix)?\.mtx(?:\.gz)?", re.IGNORECASE)
# With several genomes, each gene's ID starts with the name of its own.
_GENOME_OF_ID = re.compile(r"(.+?)_+ENS[A-Z]*G\d+")


def choose(option: str, wanted: str | None, offered: list[str], default: str | None = None) -> str:
    """One of the genomes or feature types of a file, which is never a guess."""
    if wanted is None and len(offered) == 1:
        return offered[0]
    if (choice := wanted or default) is not None and choice in offered:
        return choice
    problem = "it has several" if wanted is None else f"it has no {wanted!r} among its"
    raise ValueError(
        f"{problem} {option.replace('_', ' ')}s: {listing(offered)}; "
        f"choose with {option}= (--{option.replace('_', '-')})"
    )


def read_hdf5(path: Path, genome: str | None) -> Contents:
    with h5py.File(path, "r") as file:
        groups = [name for name, group in file.items() if isinstance(group, h5py.Group) and "barcodes" in group]
        if not groups:
            raise ValueError("it holds no 10x count matrix; if it is AnnData, end its name in .h5ad")
        if "matrix/features" in file:
            group, features = file["matrix"], file["matrix/features"]
            names = decoded(features["name"])
            fields = {"gene_ids": "id", "feature_types": "feature_type", "genome": "genome"}
            columns = {column: decoded(features[field]) for column, field in fields.items() if field in features}
        else:
            genome = choose("genome", genome, groups)
            group = file[genome]
            names = decoded(group["gene_names"])
            columns = {"gene_ids": decoded(group["genes"]), "genome": [genome] * len(names)}
        obs = named(decoded(group["barcodes"]))
        arrays = tuple(group[name][...] for name in ("data", "indices", "indptr"))
    matrix = sparse.csr_matrix(arrays, shape=(len(obs), len(names)))
    matrix.check_format()
    return Contents(matrix, obs, named(names, columns))


def read_folder(path: Path, genome: str | None) -> Contents:
    """`path` is the folder or its matrix. GEO puts the name of the sample in front of each file's."""
    matrix_path, columns = path, {}
    if path.is_dir():
        found = _matrices_in(path)
        genomes = sorted(inner.name for inner in path.glob("*/") if (inner / "genes.tsv").exists())
        if genomes and not found:
            columns["genome"] = choose("genome", genome, genomes)
            found = _matrices_in(path / columns["genome"])
        if not found:
            raise FileNotFoundError("the folder holds no matrix.mtx or matrix.mtx.gz")
        if len(found) > 1:
            raise ValueError(f"the folder holds {listing(file.name for file in found)}; give the path of one")
        matrix_path = found[0]
    obs = named(_names_beside(matrix_path, "barcodes")[0])
    var = _genes_of(_names_beside(matrix_path, "features", "genes")).assign(**columns)
    matrix = matrix_market.read(matrix_path)
    if matrix.shape == (len(var), len(obs)):
        matrix = matrix.T
    if matrix.shape != (len(obs), len(var)):
        raise ValueError(
            f"the matrix is {matrix.shape[0]:,} x {matrix.shape[1]:,}, but the files beside it have {len(var):,} "
            f"lines of genes and {len(obs):,} of barcodes; they must have no header"
        )
    return Contents(matrix, obs, var)


def _matrices_in(folder: Path) -> list[Path]:
    """One of each name, whether it has been unpacked or not."""
    files = [file for file in sorted(folder.iterdir()) if _MATRIX.fullmatch(file.name) and file.name[0] != "."]
    return list({file.name.removesuffix(".gz"): file for file in reversed(files)}.values())[::-1]


def _names_beside(matrix_path: Path, *kinds: str) -> pd.DataFrame:
    prefix = _MATRIX.sub(r"\1", matrix_path.name)
    names = [f"{prefix}{kind}.tsv{packing}" for kind in kinds for packing in ("", ".gz")]
    for name in names:
        if (path := matrix_path.with_name(name)).exists():
            return pd.read_csv(path, sep="\t", header=None, dtype=str, na_filter=False)
    raise FileNotFoundError(f"{matrix_path.name} needs one of {listing(names)} beside it")


def _genes_of(features: pd.DataFrame) -> pd.DataFrame:
    ids = features[0].to_numpy()
    var = named(features.get(1, ids), {"gene_ids": ids})
    if 2 in features:
        var["feature_types"] = features[2].to_numpy()
    if _GENOME_OF_ID.match(ids[0]):
        var["genome"] = np.array([found[1] if (found := _GENOME_OF_ID.match(name)) else "" for name in ids], object)
    return var
