"""Fidelity and speed of fits along pseudotime and in space.

    python benches/positions.py SHARED [trends] [moran] [speed] [mgcv] [scdesigner=PYTHON]

SHARED holds `data/` and `yardstick/`. mgcv needs Rscript; PYTHON is that of an environment with scDesigner.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import scmimic
from scmimic._evaluate.positions import log_normalised, morans_i

SHARED = Path(sys.argv[1])

MGCV = """
suppressMessages(library(mgcv))
counts <- as.matrix(read.csv("counts.csv")); t <- read.csv("times.csv")[[1]]; offset <- log(rowSums(counts))
genes <- seq(1, ncol(counts), by = 4)
fit <- function(formula) sapply(genes, function(gene) {
  fitted(gam(formula, data = data.frame(y = counts[, gene], t, offset), family = nb(), method = "REML"))
})
cat(system.time(means <- fit(y ~ s(t, k = 10, bs = "cr") + offset(offset)))[["elapsed"]] / length(genes))
write.csv(means / rowSums(counts), "relative.csv", row.names = FALSE)
write.csv(fit(y ~ s(t, k = 10, bs = "cr")), "absolute.csv", row.names = FALSE)
"""

SCDESIGNER = """
import sys, time, anndata
from scdesigner import simulators
adata = anndata.read_h5ad(sys.argv[1])
adata.X = adata.X.toarray().astype("float32")
for name in ["NegBinIRLSCopula", "NegBinCopula"]:
    start = time.perf_counter()
    getattr(simulators, name)(mean_formula="~ bs(pseudotime, df=10)").fit(adata, verbose=False)
    print(f"scDesigner {name}: {time.perf_counter() - start:.2f} s")
"""


def path_of(name):
    return SHARED / "data" / f"{name}.h5ad"


def seconds(call, repeats=3):
    def once():
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def pancreas():
    """The cells, and the time of a whole fit on one thread."""
    adata = anndata.read_h5ad(path_of("scdesign3_pancreas_traj"))
    return adata, seconds(lambda: scmimic.fit(adata, pseudotime="pseudotime", rng=0, n_threads=1))


def mgcv():
    adata, ours = pancreas()
    model = scmimic.fit(adata, pseudotime="pseudotime", rng=0)
    with tempfile.TemporaryDirectory() as folder:
        adata.to_df().to_csv(f"{folder}/counts.csv", index=False)
        adata.obs["pseudotime"].to_csv(f"{folder}/times.csv", index=False)
        theirs = float(subprocess.check_output(["Rscript", "-e", MGCV], cwd=folder))
        for kind in ("relative", "absolute"):
            curves = model.curves(
                adata.var_names[::4], at=adata.obs.assign(cell_type="all"), relative=kind == "relative"
            )
            means = pd.read_csv(f"{folder}/{kind}.csv").set_axis(curves.columns, axis=1)
            correlations = curves.reset_index(drop=True).corrwith(means).fillna(0)
            print(f"{kind} means against mgcv: median r {correlations.median():.4f}, least {correlations.min():.3f}")
    ours /= adata.n_vars
    print(f"a gene takes mgcv {1e3 * theirs:.0f} ms and scmimic {1e3 * ours:.2f} ms: {theirs / ours:.0f}x")


def scdesigner(python):
    print(f"scmimic: {pancreas()[1]:.3f} s", flush=True)
    subprocess.run([python, "-c", SCDESIGNER, path_of("scdesign3_pancreas_traj")], check=True)


def trends():
    sys.path.append(str(SHARED / "yardstick"))
    import fidelity

    adata = anndata.read_h5ad(path_of("paul15_marsseq_traj"))
    scores = []
    # One split varies by far more than the two models differ.
    for seed in range(100):
        train, test = fidelity.split(adata, seed)
        sizes, own = test.obs["cell_type"].value_counts(), {}
        for name, options in {"types": {}, "pseudotime": {"pseudotime": "pseudotime"}}.items():
            cells = scmimic.fit(train, cell_type="cell_type", rng=seed, **options).simulate(sizes, rng=seed)
            own[name] = np.average(
                [tell_apart(fidelity, each, train, test, cells) for each in sizes.index], weights=sizes
            )
        scores.append(own | {"difference": own["pseudotime"] - own["types"]})
    print(pd.DataFrame(scores).agg(["mean", "sem"]).round(4))
    print(scmimic.evaluate(test, cells, cell_type="cell_type", train=train, rng=0).positions.to_string(index=False))


def tell_apart(fidelity, cell_type, *sets):
    train, test, cells = (fidelity._dense(data, cell_type) for data in sets)
    genes = np.argsort(-train.mean(0), kind="stable")[: train.any(0).sum()][:2000]
    return fidelity._tell_apart(test, cells, genes, train)


def moran():
    adata = anndata.read_h5ad(path_of("mob_st_spatial"))
    points = np.asarray(adata.obsm["spatial"], float)
    table = adata.obs.assign(spatial_x=points[:, 0], spatial_y=points[:, 1])
    genes = np.argsort(-np.asarray(adata.X.sum(axis=0)).ravel())[:1000]
    depth = np.median(np.asarray(adata.X.sum(axis=1)))

    def of(cells):
        return morans_i(log_normalised(cells.X, genes, depth), points, np.zeros(len(points)))

    typed, spatial = {"cell_type": "cell_type"}, {"spatial": "spatial"}
    for name, options in {"types": typed, "space": spatial, "types and space": typed | spatial}.items():
        model = scmimic.fit(adata, rng=0, **options)
        cells = table if "cell_type" in options else table.assign(cell_type="all")
        simulated = np.mean([of(model.simulate(cells, rng=seed)) for seed in range(10)], axis=0)
        correlation = np.corrcoef(of(adata), simulated)[0, 1]
        print(f"Moran's I with {name}: r {correlation:.3f}, mean {simulated.mean():.3f} (real {of(adata).mean():.3f})")


def speed():
    for name, positions in [("paul15_marsseq_traj", "pseudotime"), ("mob_st_spatial", "spatial")]:
        adata = anndata.read_h5ad(path_of(name))
        time_both(name, adata, positions, cell_type="cell_type")
        time_both(f"{name} without types", adata, positions)
    # A whole transcriptome with real patterns, in many more cells.
    tissue = scmimic.fit(adata, spatial="spatial", rng=0).simulate(10_000, counts_per_cell=3_000, rng=0)
    time_both("a simulated tissue", tissue, "spatial")
    tissue.obs["pseudotime"] = tissue.obsm["spatial"][:, 0]
    time_both("a simulated tissue", tissue, "pseudotime")


def time_both(name, adata, positions, **options):
    times = []
    for own in ({}, {positions: positions}):
        start = time.perf_counter()
        model = scmimic.fit(adata, find_groups=False, rng=0, **options, **own)
        times.append((time.perf_counter() - start, seconds(lambda model=model: model.simulate(5_000, rng=0), 2)))
    (plain_fit, plain), (fit, simulation) = times
    print(
        f"{name}, {adata.n_obs} x {adata.n_vars}, {positions}: fit {fit:.2f} s (plain {plain_fit:.2f}); "
        f"5,000 cells {simulation:.3f} s, {simulation / plain:.2f}x plain"
    )


for task in sys.argv[2:] or ["trends", "moran", "speed"]:
    name, *arguments = task.split("=")
    {call.__name__: call for call in (trends, moran, speed, mgcv, scdesigner)}[name](*arguments)
