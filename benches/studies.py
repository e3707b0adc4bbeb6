"""Measures the studies: python benches/studies.py {predictions,findings,speed,scanpy} DATA_FOLDER [FIGURE.png]

predictions  ARI predicted from half of a data set, against the other half really thinned and subsampled
findings     the papers' findings on depth, on cell numbers at a fixed total, and on masks
speed        a clustering study of 12 designs x 5 replicates of up to 10,000 cells
scanpy       the same study, with scanpy's defaults as the analysis
"""

import sys
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import scmimic
from scmimic import design
from scmimic._report import style
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import train_test_split

LABELS = {"pbmc_facs_10x": "cell_type_fine", "pbmc3k_10x": "cell_type"}


def read(name):
    adata = anndata.read_h5ad(Path(sys.argv[2], f"{name}.h5ad"))
    adata.obs["cell_type"] = adata.obs[LABELS.get(name, "cell_type")]
    return adata


def thinned(adata, wanted, seed):
    kept = np.random.default_rng(seed).permutation(adata.n_obs)[: wanted["n_cells"]]
    cells = anndata.AnnData(adata.X[kept], obs=adata.obs.iloc[kept])
    return scmimic.thin(cells, min(wanted["counts_per_cell"] * adata.n_obs / adata.X.sum(), 1), rng=seed)


def ari(labels, adata):
    return {"ari": adjusted_rand_score(adata.obs["cell_type"], labels)}


def predicted_and_real(adata, seed):
    halves = train_test_split(range(adata.n_obs), test_size=0.5, stratify=adata.obs["cell_type"], random_state=seed)
    pilot, other = (adata[half].copy() for half in halves)
    depths = (other.X.sum() / other.n_obs * np.array([0.1, 0.25, 0.5, 1])).astype(int)
    designs = {"n_cells": [300, 600, other.n_obs], "counts_per_cell": depths}
    predicted = design.clustering(scmimic.fit(pilot, cell_type="cell_type", rng=seed), **designs, rng=seed)
    real = design.run(other, designs, scmimic.analyses.graph_clusters, ari, simulate=thinned, replicates=5, rng=seed)
    return predicted.table[[*designs, "ari"]].assign(real=real.table["ari"])


def predictions():
    with style.panels(1, 2, height=2.8, width=8) as (figure, grid):
        for panel, name in zip(grid.flat, LABELS, strict=True):
            tables = [predicted_and_real(read(name), seed) for seed in range(3)]
            for gaps in (table["ari"] - table["real"] for table in tables):
                print(f"{name}: mean absolute gap {gaps.abs().mean():.3f}, mean gap {gaps.mean():+.3f}")
            table = sum(tables) / len(tables)
            for index, (n_cells, line) in enumerate(table.groupby("n_cells")):
                panel.plot(
                    "counts_per_cell", "ari", "o-", data=line, color=style.colour(index), label=f"{n_cells:,.0f} cells"
                )
                panel.plot("counts_per_cell", "real", "x--", data=line, color=style.colour(index), label="_")
            panel.set(title=f"{name}: predicted (solid), real (dashed)", xlabel="Counts per cell", ylabel="ARI")
            panel.legend()
    return figure


def findings():
    with style.panels(1, 3, height=2.8) as (figure, grid):
        for index, name in enumerate(LABELS):
            adata = read(name)
            model, options = scmimic.fit(adata, cell_type="cell_type", rng=0), {"replicates": 3, "rng": 0}
            scenarios = [
                ("counts_per_cell", {"n_cells": 2_000, "counts_per_cell": 125 * 2 ** np.arange(8)}),
                ("n_cells", {"n_cells": 125 * 2 ** np.arange(8), "total_counts": 2e6}),
            ]
            for panel, (x, designs) in zip(grid.flat, scenarios, strict=False):
                study = design.clustering(model, **designs, **options)
                print(name, study, sep="\n")
                panel.semilogx(x, "ari", "o-", data=study.table, color=style.colour(index), label=name)
            study = design.zeros(model, n_cells=2_000, impute="observed", embed=None, **options)
            for metric in ("ari", "f1"):
                print(metric, study.table.pivot(index="scheme", columns="proportion", values=metric).round(3), sep="\n")
            unmasked, masked = study.table.iloc[:1], study.table.iloc[1:]
            for kind, dashes in [("quantile", "o-"), ("random", "x--")]:
                rows = pd.concat([unmasked, masked[masked["scheme"].str.startswith(kind)]])
                grid[0, 2].plot(rows.groupby("proportion")["ari"].mean(), dashes, color=style.colour(index))
        grid[0, 0].set(title="2,000 cells", xlabel="Counts per cell", ylabel="ARI")
        grid[0, 1].set(title="2 million counts in all", xlabel="Cells")
        grid[0, 2].set(title="Masks: quantile (solid), random (dashed)", xlabel="Share of non-zero counts masked")
        grid[0, 0].legend()
    return figure


def scanpy_defaults(adata):
    import scanpy as sc

    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2_000)
    sc.pp.pca(adata)
    # The default below 8,192 cells. The approximate search for more spends minutes compiling.
    sc.pp.neighbors(adata, transformer="sklearn")
    sc.tl.leiden(adata, flavor="igraph", n_iterations=2)
    return adata.obs["leiden"]


def speed(**options):
    model = scmimic.fit(read("pbmc3k_10x"), cell_type="cell_type", rng=0)
    designs = {"n_cells": [1_000, 2_500, 5_000, 10_000], "counts_per_cell": [500, 1_000, 2_500]}
    wall, cpu = time.perf_counter(), time.process_time()
    print(design.clustering(model, **designs, **options, replicates=5, rng=0).table[[*designs, "ari"]])
    print(f"{time.perf_counter() - wall:.1f} s, {time.process_time() - cpu:.1f} s of CPU")


def scanpy():
    speed(cluster=scanpy_defaults, n_threads=1)


figure = {run.__name__: run for run in (predictions, findings, speed, scanpy)}[sys.argv[1]]()
for path in sys.argv[3:]:
    figure.savefig(path, dpi=90)
