"""What is timed: one row for each public feature.

A call's parameters and a command's fields are attributes of `inputs.Case`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import peers
import scmimic
from inputs import SHAPES
from scmimic import design

ALL = tuple(SHAPES)
PILOTS = ("droplets", "panel", "sparse", "types", "deep")
FEW = ("droplets", "panel")
SCHEMES = ("random_all", "quantile_all", "random_per_gene", "quantile_same", "quantile_per_gene")
TESTS = ("wilcoxon", "t_nonzero", "hurdle", "nb", "proportion", "pseudobulk")


class Feature(NamedTuple):
    name: str
    # A key of `Case.sizes`.
    unit: str
    python: Callable | None
    command: str = ""
    # The arguments of engine.rs.
    rust: str = ""
    peer: Callable | None = None
    inputs: tuple[str, ...] = PILOTS
    # A command spends a second on imports, so most run on few inputs.
    command_inputs: tuple[str, ...] = ("droplets",)
    # Also time two threads against one.
    threads: bool = False
    # The attribute that the parameter `given` stands for.
    given: str = ""


def flags(options):
    return " ".join(f"--{name.replace('_', '-')} {value}".removesuffix(" True") for name, value in options.items())


def read(kind, unit, inputs):
    usual = peers.READERS[kind]
    peer = usual and (lambda given: usual(given))
    return Feature(f"read {kind}", unit, lambda given: scmimic.read(given), peer=peer, inputs=inputs, given=kind)


def fit(name, options, **more):
    def call(adata, n_threads):
        return scmimic.fit(adata, cell_type="cell_type", rng=0, n_threads=n_threads, **options)

    command = f"fit {{h5ad}} --cell-type cell_type {flags(options)} --seed 0 -o {{out}}/model.scmimic"
    return Feature(f"fit {name}", "input", call, command, f"fit {{arrays}} {name}", **more)


def simulate(name, source, options=None, **more):
    def call(given, n, n_threads):
        return given.simulate(n, rng=0, n_threads=n_threads, **options or {})

    command = f"simulate {{{source}}} --n-cells {{n}} {flags(options or {})} --seed 0 -o {{out}}/cells.h5ad"
    rust = f"simulate {{{source}}} {{n}} {flags(options or {})}"
    return Feature(f"simulate {name}", "output", call, command, rust, given=f"{source}_model", **more)


def simulate_to(name, compression=None, **more):
    def call(model, n, out):
        model.simulate_to(out / name, n, compression=compression, rng=0)

    option = f"--compression {compression}" if compression else ""
    command = f"simulate {{factor}} --n-cells {{n}} {option} --seed 0 -o {{out}}/{name}"
    return Feature(f"simulate_to {name.removeprefix('cells')} {compression or ''}", "output", call, command, **more)


def edit(name, call, command="", rust=""):
    command = command and f"edit -o {{out}}/model.scmimic {{factor}} {command}"
    return Feature(f"edit {name}", "model", call, command, rust and f"edit {{factor}} {rust}")


def mask(scheme, inputs):
    return Feature(
        f"mask {scheme}",
        "input",
        lambda adata: scmimic.mask(adata, scheme=scheme, proportion=0.5, rng=0),
        f"mask {{h5ad}} --scheme {scheme} --proportion 0.5 --seed 0 -o {{out}}/masked.h5ad",
        f"mask {{arrays}} {scheme}",
        lambda adata: peers.mask(adata.X, scheme, 0.5),
        inputs,
    )


def de_test(test):
    def call(adata):
        return design.de_test(adata, "condition", test=test)

    return Feature(f"de_test {test}", "input", call, rust=f"test {{arrays}} {test}", inputs=(*PILOTS, "100k"))


def study(name, call, command, **more):
    command = f"design {name} {{factor}} {command} --replicates 2 --seed 0"
    return Feature(f"design {name}", "study", call, command, **more)


def compute_lazily(model, n):
    return model.simulate_lazy(n, rng=0).X.map_blocks(lambda block: np.array([[block.nnz]]), dtype=int).compute()


def evaluate(adata, synthetic, out):
    scmimic.evaluate(adata, synthetic, cell_type="cell_type", rng=0).to_html(out / "report.html")


STUDY = {"n_cells": 1_000, "replicates": 2, "rng": 0}
PRICES = {"lane_price": 1_500, "price_per_million_reads": 3, "budget": 1e6, "n_designs": 4}
KINETICS = {"activation": 1, "inactivation": 1, "reads_per_cell": 50}

FEATURES = [
    read("h5ad", "input", ALL),
    *(read(kind, "input", (*PILOTS, "100k")) for kind in ("zarr", "h5", "mtx")),
    *(read(kind, "dense", FEW) for kind in ("csv", "tsv", "loom")),
    read("rds", "dense", ("droplets",)),
    fit("factor", {}, inputs=ALL, command_inputs=ALL, threads=True),
    fit("scdesign2", {"method": "scdesign2"}, inputs=ALL),
    fit("scdesign", {"method": "scdesign"}, inputs=(*PILOTS, "100k")),
    fit("effects", {name: name for name in ("condition", "batch", "donor")}, inputs=(*PILOTS, "100k")),
    fit("pseudotime", {"pseudotime": "pseudotime"}, inputs=(*PILOTS, "100k")),
    fit("spatial", {"spatial": "spatial"}),
    Feature(
        "fit from disk",
        "input",
        lambda h5ad: scmimic.fit(scmimic.read(h5ad, backed=True), cell_type="cell_type", rng=0),
        inputs=("droplets", "100k", "million"),
    ),
    Feature("save", "model", lambda model, out: model.save(out / "model.scmimic"), rust="save {factor} {out}/model"),
    Feature("load", "model", lambda factor: scmimic.load(factor), "inspect {factor}", "load {factor}"),
    Feature("marginals", "model", lambda model: model.marginals()),
    Feature("curve_tests", "model", lambda pseudotime_model: pseudotime_model.curve_tests()),
    simulate("factor", "factor", inputs=ALL, command_inputs=(), threads=True),
    simulate("at another depth", "factor", {"counts_per_cell": 1_000}),
    simulate("exact total", "factor", {"exact_total": True}, inputs=(*PILOTS, "100k")),
    *(simulate(source, source) for source in ("scdesign2", "scdesign", "effects", "pseudotime", "spatial")),
    simulate_to("cells.h5ad", inputs=ALL, command_inputs=ALL),
    *(simulate_to(name, inputs=FEW) for name in ("cells.zarr", "cells.h5", "10x")),
    *(simulate_to(name, "gzip", inputs=("droplets",), command_inputs=()) for name in ("cells.h5ad", "10x")),
    simulate_to("cells.zarr", "zstd", inputs=FEW, command_inputs=()),
    Feature(
        "simulate separately",
        "output",
        lambda model, n, a, b: model.simulate_separately({a: n // 2, b: n // 2}, total_counts=1e3 * n, rng=0),
        inputs=FEW,
    ),
    Feature("simulate_lazy", "output", compute_lazily, inputs=ALL),
    edit(
        "with_de",
        lambda model: model.with_de(fraction=0.2, balance=False, rng=0),
        "with-de --fraction 0.2 --no-balance --seed 0",
        "with_de",
    ),
    edit(
        "with_batches",
        lambda model: model.with_batches(4, log2_sd=0.3, rng=0),
        "with-batches --log2-sd 0.3 --n-batches 4",
        "with_batches",
    ),
    edit(
        "with_donors",
        lambda model: model.with_donors(40, log2_sd=0.2, rng=0),
        "with-donors --log2-sd 0.2 --n-donors 40",
        "with_donors",
    ),
    edit(
        "with_top_differences",
        lambda model, a, b: model.with_top_differences(a, b, n_genes=10),
        "with-top-differences --n-genes 10 --reference {a} --other {b}",
        "with_top_differences",
    ),
    edit(
        "without_correlation", lambda model: model.without_correlation(), "without correlation", "without_correlation"
    ),
    edit("subset", lambda model: model.subset(genes=model.genes[::2]), rust="subset"),
    edit("with_marginals", lambda model, marginals: model.with_marginals(marginals)),
    edit("with_path", lambda scdesign_model, a: scdesign_model.subset(cell_types=[a]).with_path(5, rng=0)),
    edit("with_new_genes", lambda scdesign_model, a: scdesign_model.with_new_genes(cell_type=a, rng=0)),
    edit("with_flat", lambda pseudotime_model: pseudotime_model.with_flat(pseudotime_model.genes[::2])),
    edit("without_zero_inflation", lambda model: model.without_zero_inflation()),
    mask(SCHEMES[0], ALL),
    *(mask(scheme, (*PILOTS, "100k")) for scheme in SCHEMES[1:]),
    Feature(
        "thin",
        "input",
        lambda adata: scmimic.thin(adata, 0.25, rng=0),
        "thin {h5ad} --fraction 0.25 --seed 0 -o {out}/thin.h5ad",
        "thin {arrays}",
        inputs=ALL,
    ),
    Feature(
        "zero_sources",
        "cells",
        lambda n: scmimic.zero_sources(n, **KINETICS, rng=0),
        f"zero-sources --n-cells {{n}} {flags(KINETICS)} -o {{out}}/cells.h5ad",
        "zero_sources {n}",
        inputs=FEW,
    ),
    Feature(
        "evaluate",
        "input",
        evaluate,
        "evaluate {h5ad} {synthetic_h5ad} --cell-type cell_type --seed 0 -o {out}/report.html",
    ),
    Feature(
        "evaluate by compare", "input", lambda adata: scmimic.compare(adata, cell_type="cell_type", rng=0), inputs=FEW
    ),
    Feature(
        "rogue", "input", lambda adata: scmimic.rogue(adata), inputs=tuple(name for name in ALL if name != "panel")
    ),
    Feature(
        "refine",
        "input",
        lambda adata: scmimic.refine(adata, cell_type="cell_type", rng=0),
        inputs=("droplets", "sparse", "deep"),
    ),
    *map(de_test, TESTS),
    study("de", lambda model, a, b: design.de_power(model, groups=(a, b), **STUDY), "--groups {a} {b} --n-cells 1000"),
    Feature(
        "design run",
        "study",
        lambda model: design.run(
            model,
            {"n_cells": [1_000]},
            lambda cells: cells.X.nnz,
            lambda found, _: {"nonzeros": found},
            replicates=2,
            rng=0,
        ),
        inputs=FEW,
    ),
    study("clustering", lambda model: design.clustering(model, **STUDY), "--n-cells 1000"),
    study(
        "rare-cells",
        lambda model, a: design.rare_cells(model, rare=a, share=0.02, **STUDY),
        "--rare {a} --share 0.02 --n-cells 1000",
    ),
    study(
        "zeros",
        lambda model: design.zeros(model, scheme=SCHEMES[0], proportion=0.5, **STUDY),
        f"--scheme {SCHEMES[0]} --proportion 0.5 --n-cells 1000",
    ),
    study(
        "budget",
        lambda model: design.budget(model, goal="clustering", **PRICES, **STUDY),
        f"--goal clustering --n-cells 1000 {flags(PRICES)}",
        inputs=FEW,
    ),
]
