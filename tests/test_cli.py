"""The command line, from files to files."""

import subprocess
import sys
from importlib.resources import files

import anndata
import pandas as pd
import pytest
import scmimic
from click.testing import CliRunner
from scmimic._cli import main
from sklearn.metrics import adjusted_rand_score


@pytest.fixture
def run(tmp_path, monkeypatch, pilot, model):
    monkeypatch.chdir(tmp_path)
    pilot.write_h5ad("pilot.h5ad")
    model.save("model.scmimic")
    return lambda line: CliRunner().invoke(main, line, catch_exceptions=False)


def test_fit_and_simulate_equal_the_python_calls(run, model, method):
    assert run(f"fit pilot.h5ad --cell-type cell_type --method {method} --seed 0 -o new.scmimic").exit_code == 0
    assert scmimic.load("new.scmimic") == model
    for options, expected in {
        "--n-cells 1e3 --proportion B=0.25 --proportion T=0.75": model.simulate(
            1000, proportions={"B": 0.25, "T": 0.75}, rng=1
        ),
        "--n-cells NK=5 --n-cells B=9 --counts-per-cell 70": model.simulate(
            {"NK": 5, "B": 9}, counts_per_cell=70, rng=1
        ),
    }.items():
        assert run(f"simulate new.scmimic {options} --seed 1 -o cells.h5ad").exit_code == 0
        cells = anndata.read_h5ad("cells.h5ad")
        assert (cells.X != expected.X).nnz == 0
        assert list(cells.obs["cell_type"]) == list(expected.obs["cell_type"])


def test_edits_and_masks_equal_the_python_calls(run, model, tmp_path):
    (tmp_path / "shares.csv").write_text("batch;T;B\nfirst;0,9;0,1\nsecond;0,5;0,5\n")
    (tmp_path / "marginals.csv").write_text("gene,mean\ng37,3.5\n")
    (tmp_path / "cells.csv").write_text(
        "cell_type,condition,batch,donor\nT,treated,batch_2,donor_1\nB,control,batch_1,donor_3\n"
    )
    edits = (
        "subset --cell-type B --cell-type T with-marginals marginals.csv without correlation "
        "with-de --fraction 0.3 --log2-fold-change 1 --seed 1 with-donors --log2-sd 0.2 --paired --seed 2 --n-donors 3 "
        "with-batches --log2-sd 0.3 --depth 1 --depth 2 --proportions shares.csv --seed 3 --n-batches 2"
    )
    assert run(f"edit -o truth.scmimic model.scmimic {edits}").exit_code == 0
    truth = (
        model.subset(cell_types=["B", "T"])
        .with_marginals(pd.DataFrame({"gene": ["g37"], "mean": 3.5}))
        .without_correlation()
        .with_de(fraction=0.3, log2_fold_change=1, rng=1)
        .with_donors(3, log2_sd=0.2, paired=True, rng=2)
        .with_batches(2, log2_sd=0.3, depth=[1, 2], proportions=[[0.1, 0.9], [0.5, 0.5]], rng=3)
    )
    assert scmimic.load("truth.scmimic") == truth
    assert run("simulate truth.scmimic --cells cells.csv --seed 4 -o cells.h5ad").exit_code == 0
    assert run("mask cells.h5ad --scheme quantile_all --proportion 0.4 --seed 5 -o masked.h5ad").exit_code == 0
    expected = scmimic.mask(
        truth.simulate(pd.read_csv("cells.csv"), rng=4), scheme="quantile_all", proportion=0.4, rng=5
    )
    assert (anndata.read_h5ad("masked.h5ad").layers["masked"] != expected.layers["masked"]).nnz == 0


def test_a_table_of_cells_can_have_one_column_and_is_never_replaced(run, tmp_path):
    (tmp_path / "out.cells.csv").write_text("cell_type\nNK\nB\n")
    assert "would replace an input" in run("simulate model.scmimic --cells out.cells.csv -o out.h5").stderr
    assert run("simulate model.scmimic --cells out.cells.csv -o out.h5ad").exit_code == 0
    assert list(anndata.read_h5ad("out.h5ad").obs["cell_type"]) == ["NK", "B"]


def test_the_demo_runs_without_any_input(tmp_path):
    shown = CliRunner().invoke(main, ["demo", "-o", str(tmp_path)]).output
    assert "synthetic cells" in shown
    assert "10x Genomics" in shown
    assert "How real are" in (tmp_path / "report.html").read_text()
    assert (files("scmimic") / "data" / "pbmc3k.scmimic").stat().st_size < 3e6


def test_inspect_shows_the_model_and_its_genes(run, model):
    assert repr(model) in run("inspect model.scmimic").output
    shown = run("inspect model.scmimic --gene g58 --gene g59 --cell-type T").output
    assert f"{model.correlation('T', ['g58', 'g59']).iloc[0, 1]:.3f}" in shown


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit pilot.h5ad --cell-type leiden -o out.scmimic", "'leiden' is not a column"),
        ("thin pilot.h5ad --fraction 0.5 -o pilot.h5ad", "would replace an input"),
        ("simulate pilot.h5ad --n-cells 5 -o out.h5ad", "pilot.h5ad: this is not a scmimic model"),
        ("simulate model.scmimic --n-cells DC=5 -o out.h5ad", "no cell type is named"),
        ("inspect model.scmimic --cell-type DC", "no cell type is named"),
        ("inspect model.scmimic --gene CD3E", "no gene 'CD3E'"),
    ],
)
def test_bad_input_prints_one_line_and_writes_nothing(run, tmp_path, line, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    result = run(line)
    assert result.exit_code == 1
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "scmimic", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "simulate" in result.stdout
    assert "numpy" not in result.stderr


def test_scanpy_clusters_simulated_pbmcs_into_their_types(shared, tmp_path):
    import scanpy as sc

    model, output = tmp_path / "m.scmimic", tmp_path / "sim.h5ad"
    for line in (
        f"fit {shared('data/pbmc3k_10x.h5ad')} --cell-type cell_type --seed 0 -o {model}",
        f"simulate {model} --n-cells 2500 --seed 0 -o {output}",
    ):
        assert CliRunner().invoke(main, line).exit_code == 0
    cells = sc.read_h5ad(output)
    sc.pp.normalize_total(cells)
    sc.pp.log1p(cells)
    sc.pp.highly_variable_genes(cells, n_top_genes=2000, subset=True)
    sc.pp.pca(cells, 20)
    sc.pp.neighbors(cells, transformer="sklearn")
    sc.tl.leiden(cells, flavor="igraph", resolution=0.6, n_iterations=2)
    assert adjusted_rand_score(cells.obs["cell_type"], cells.obs["leiden"]) > 0.55


def test_an_edit_without_a_seed_prints_the_one_that_repeats_it(run, model):
    shown = run("edit model.scmimic -o path.scmimic with-path --n-states 3 --fraction 0.2").output
    seed = int(shown.splitlines()[0].removeprefix("with-path has seed "))
    assert scmimic.load("path.scmimic") == model.with_path(3, fraction=0.2, rng=seed)


def test_thin_equals_the_python_call(run, pilot):
    assert run("thin pilot.h5ad --fraction 0.3 --seed 1 -o thin.h5ad").exit_code == 0
    assert (anndata.read_h5ad("thin.h5ad").X != scmimic.thin(pilot, 0.3, rng=1).X).nnz == 0


@pytest.mark.parametrize("method", ["factor"], indirect=True)
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit model.scmimic -o pilot.h5ad", "must end in .scmimic"),
        ("evaluate model.scmimic -o pilot.h5ad", "must end in .html"),
        ("fit pilot.h5ad -o absent/new.scmimic", "absent does not exist"),
        ("edit with-de --help", "--log2-fold-change"),
    ],
)
def test_usage_is_settled_before_any_work(run, line, message):
    assert message in run(line).output


@pytest.mark.parametrize("method", ["factor"], indirect=True)
def test_coordinates_can_be_two_columns(run, pilot):
    placed = anndata.AnnData(pilot.X, obs=pilot.obs.assign(X=range(400), Y=[0, 1, 2, 3] * 100))
    placed.write_h5ad("placed.h5ad")
    assert run("fit placed.h5ad --spatial X --spatial Y --seed 0 -o new.scmimic").exit_code == 0
    assert scmimic.load("new.scmimic") == scmimic.fit(placed, spatial=["X", "Y"], rng=0)


def test_commands_that_touch_no_cells_do_not_import_anndata(model, tmp_path):
    model.save(tmp_path / "a.scmimic")
    script = """
import sys
from scmimic._cli import main
for command in ("inspect a.scmimic", "edit -o b.scmimic a.scmimic without correlation"):
    main(command.split(), standalone_mode=False)
sys.exit("anndata" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert scmimic.load(tmp_path / "b.scmimic") == model.without_correlation()
