"""Seeded counts of several shapes, and the models and files that the features need of them."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import anndata
import h5py
import numpy as np
import pandas as pd
import rdata
import scmimic
from scipy import sparse


class Shape(NamedTuple):
    n_cells: int
    n_genes: int
    n_types: int
    depth: int
    theta: float
    n_simulated: int

    def scaled(self, scale):
        n_cells = max(round(scale * self.n_cells), 12 * self.n_types)
        return self._replace(n_cells=n_cells, n_simulated=math.ceil(scale * self.n_simulated))


SHAPES = {
    "droplets": Shape(3_000, 20_000, 8, 3_000, 3, 20_000),
    "panel": Shape(20_000, 30, 10, 200, 3, 500_000),
    "sparse": Shape(2_000, 150_000, 4, 4_000, 3, 5_000),
    "types": Shape(8_000, 5_000, 200, 2_000, 3, 20_000),
    "deep": Shape(300, 12_000, 4, 1_000_000, 0.3, 2_000),
    # These two differ in size alone, so they show growth that is worse than linear.
    "100k": Shape(100_000, 1_000, 20, 100, 3, 100_000),
    "million": Shape(1_000_000, 1_000, 20, 100, 3, 1_000_000),
}
N_DONORS = 6
DENSE_ENTRIES = 5_000_000


def covariates(n_cells):
    rng = np.random.default_rng(0)
    donors = rng.integers(N_DONORS, size=n_cells)
    labels = {"donor": donors, "condition": donors % 2, "batch": rng.integers(2, size=n_cells)}
    places = {name: rng.random(n_cells) for name in ("pseudotime", "spatial_x", "spatial_y")}
    return pd.DataFrame({name: pd.Categorical(codes.astype(str)) for name, codes in labels.items()} | places)


def made_up(shape):
    """Negative binomial counts that vary with cell size, two hidden programmes, donor and position."""
    rng, obs = np.random.default_rng(1), covariates(shape.n_cells)
    types = np.sort(np.arange(shape.n_cells) % shape.n_types)
    profiles = rng.lognormal(0, 1.8, shape.n_genes) * rng.lognormal(0, 0.5, (shape.n_types, shape.n_genes))
    profiles *= shape.depth / profiles.sum(axis=1, keepdims=True)
    places = np.sin(5 * obs.select_dtypes(float))
    scores = np.column_stack([rng.normal(size=(shape.n_cells, 2)), places, pd.get_dummies(obs["donor"])])
    loadings = rng.normal(0, 0.15, (scores.shape[1], shape.n_genes))

    def draw(cells, rng):
        means = profiles[types[cells]] * np.exp(scores[cells] @ loadings + rng.normal(0, 0.3, (len(cells), 1)))
        return sparse.csr_matrix(rng.negative_binomial(shape.theta, 1 / (1 + means / shape.theta)), dtype=np.int32)

    blocks = np.array_split(np.arange(shape.n_cells), 1 + shape.n_cells * shape.n_genes // 10**6)
    with ThreadPoolExecutor(4) as pool:
        counts = sparse.vstack(list(pool.map(draw, blocks, rng.spawn(len(blocks)))), format="csr")
    obs = obs.assign(cell_type=pd.Categorical([f"t{code}" for code in types])).rename(index="c{}".format)
    return anndata.AnnData(counts, obs=obs, var=pd.DataFrame(index=[f"g{gene}" for gene in range(shape.n_genes)]))


def made_up_file(shape, cache):
    """Drawing takes a minute, so the counts are kept for the next run."""
    path = cache / f"{'-'.join(map(str, shape))}.h5ad"
    if not path.exists():
        made_up(shape).write_h5ad(cache / "partial.h5ad")
        (cache / "partial.h5ad").rename(path)
    return path


def file(name):
    """Makes `write(case, path)` the property of a path, which is written when it is first needed."""

    def decorate(write):
        def path(case):
            if not (case.folder / name).exists():
                write(case, case.folder / name)
            return case.folder / name

        return property(path)

    return decorate


def simulated_file(name, compression):
    return file(name)(lambda case, path: case.model.simulate_to(path, case.n_cells, compression=compression, rng=0))


@dataclass
class Case:
    """One input. A feature names the attributes that it needs, and they are made before the clock starts."""

    source: Path
    # The number of cells to simulate.
    n: int
    folder: Path
    n_threads: int | None = None

    def __getitem__(self, name):
        """An attribute, or with `_model` after the name of a model's file, that model."""
        path = name.removesuffix("_model")
        return getattr(self, name) if path == name else scmimic.load(getattr(self, path))

    @file("counts.h5ad")
    def h5ad(self, path):
        adata = anndata.read_h5ad(self.source)
        obs = covariates(adata.n_obs).set_axis(adata.obs_names).assign(cell_type=adata.obs["cell_type"])
        anndata.AnnData(sparse.csr_matrix(adata.X), obs=obs, var=adata.var).write_h5ad(path)

    @cached_property
    def adata(self):
        adata = anndata.read_h5ad(self.h5ad)
        adata.obsm["spatial"] = adata.obs[["spatial_x", "spatial_y"]].to_numpy()
        return adata

    @property
    def out(self):
        """A folder that is emptied before each call."""
        return self.folder / "out"

    def fit(self, **options):
        return scmimic.fit(self.adata, cell_type="cell_type", rng=0, n_threads=self.n_threads, **options)

    def with_truth(self):
        planted = self.model.with_de(fraction=0.1, balance=False, rng=0)
        return planted.with_batches(4, log2_sd=0.3, rng=0).with_donors(40, log2_sd=0.2, rng=0)

    factor = file("factor.scmimic")(lambda case, path: case.fit(**case.sequencing).save(path))
    scdesign2 = file("scdesign2.scmimic")(lambda case, path: case.fit(method="scdesign2").save(path))
    scdesign = file("scdesign.scmimic")(lambda case, path: case.fit(method="scdesign").save(path))
    pseudotime = file("pseudotime.scmimic")(lambda case, path: case.fit(pseudotime="pseudotime").save(path))
    spatial = file("spatial.scmimic")(lambda case, path: case.fit(spatial="spatial").save(path))
    effects = file("effects.scmimic")(lambda case, path: case.with_truth().save(path))

    model = cached_property(lambda case: scmimic.load(case.factor))
    marginals = cached_property(lambda case: case.model.marginals().query("family != 'zero'"))
    synthetic = cached_property(lambda case: anndata.read_h5ad(case.synthetic_h5ad))
    sequencing = property(lambda case: {"reads_per_cell": 4 * case.adata.X.sum() / case.n_cells, "saturation": 0.6})
    n_cells = property(lambda case: case.adata.n_obs)
    a = property(lambda case: case.model.cell_types[0])
    b = property(lambda case: case.model.cell_types[1])

    synthetic_h5ad = simulated_file("synthetic.h5ad", None)
    zarr = simulated_file("cells.zarr", "zstd")
    h5 = simulated_file("cells.h5", "gzip")
    mtx = simulated_file("10x", "gzip")

    @cached_property
    def dense(self):
        """Genes x the first cells."""
        return self.adata[: DENSE_ENTRIES // self.adata.n_vars].to_df().T

    csv = file("counts.csv")(lambda case, path: case.dense.to_csv(path))
    tsv = file("counts.tsv.gz")(lambda case, path: case.dense.to_csv(path, sep="\t"))

    @file("counts.rds")
    def rds(self, path):
        rdata.write_rds(path, self.dense.astype(float).set_axis(self.dense.index.astype(object)))

    @file("counts.loom")
    def loom(self, path):
        with h5py.File(path, "w") as loom:
            loom.create_dataset("matrix", data=self.dense, compression="gzip")
            loom["row_attrs/Gene"] = np.array(self.dense.index, "S")
            loom["col_attrs/CellID"] = np.array(self.dense.columns, "S")

    @file("arrays")
    def arrays(self, path):
        """What engine.rs reads."""
        path.mkdir()
        counts, obs = self.adata.X.sorted_indices(), self.adata.obs
        columns = {"indptr": counts.indptr, "genes": counts.indices, "counts": counts.data, "shape": counts.shape}
        columns |= {name: pd.factorize(labels)[0] for name, labels in obs.select_dtypes("category").items()}
        for name, values in columns.items():
            np.asarray(values, np.uint32).tofile(path / name)
        for name, values in obs.select_dtypes(float).items():
            values.to_numpy().tofile(path / name)

    def sizes(self):
        """The units of work that throughput is counted in."""
        counts = self.adata.X
        per_cell = counts.nnz / self.n_cells
        return {
            "input": counts.nnz,
            "output": self.n * per_cell,
            "cells": self.n,
            "dense": min(DENSE_ENTRIES, math.prod(counts.shape)),
            "model": counts.shape[1] * len(self.model.cell_types),
            "study": 1_000 * per_cell,
        }
