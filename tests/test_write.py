"""Streaming to the four formats, and what is left when it fails."""

import json
import os
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
import scmimic
from click.testing import CliRunner
from scmimic._cli import main
from scmimic._files import ensure_not_input, replacing
from scmimic._simulation import Simulation
from scmimic._write import elements, stream, zarr_store

OUTPUTS = ["sim.h5ad", "sim.zarr", "sim.h5", "sim"]
LABELS = ["NK/T", "B", "B/plasma", "=1+1", "..", "Müller"]


@pytest.fixture(scope="module")
def model(pilot):
    return scmimic.fit(pilot, cell_type="cell_type", rng=0)


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    monkeypatch.setattr(stream, "_MAX_NONZEROS", 250_000)
    monkeypatch.setattr(zarr_store, "ENTRIES_PER_CHUNK", 50_000)


def sidecar(path, name):
    return path / name if path.is_dir() else path.with_suffix(f".{name}")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "compression"), [(name, how) for name in OUTPUTS for how in (None, "gzip")] + [("sim.zarr", "zstd")]
)
def test_scanpy_reads_the_counts_of_simulate(model, tmp_path, name, compression):
    import scanpy as sc

    path, expected = tmp_path / name, model.simulate(9_000, rng=1)
    assert model.simulate_to(path, 9_000, compression=compression, rng=1) == 1
    readers = {".h5ad": sc.read_h5ad, ".zarr": anndata.read_zarr, ".h5": sc.read_10x_h5, "": sc.read_10x_mtx}
    is_10x = path.suffix in {".h5", ""}
    ours = scmimic.read(path, cell_info=sidecar(path, "cells.csv") if is_10x else None)
    for adata in (readers[path.suffix](path), ours):
        assert (adata.X != expected.X).nnz == 0
        assert list(adata.obs_names) == list(expected.obs_names)
        assert list(adata.var_names) == list(expected.var_names)
    pd.testing.assert_frame_equal(ours.obs, expected.obs, check_dtype=not is_10x, check_index_type=False)
    assert (json.loads(sidecar(path, "scmimic.json").read_text()) if is_10x else ours.uns) == dict(expected.uns)


@pytest.mark.parametrize("name", OUTPUTS)
def test_one_cell_without_counts(model, tmp_path, name):
    model.simulate_to(tmp_path / name, 1, counts_per_cell=1e-9, rng=0)
    adata = scmimic.read(tmp_path / name)
    assert (adata.shape, adata.X.nnz) == ((1, 60), 0)


@pytest.fixture(scope="module")
def truth(pilot):
    """With labels that are hard to store, and all that a simulation can carry."""
    places = np.random.default_rng(0).random((400, 2))
    return scmimic.fit(pilot, cell_type=pd.Categorical.from_codes(np.arange(400) % 6, LABELS), spatial=places, rng=0)


@pytest.fixture
def simulated(truth, tmp_path, name):
    model, request = truth.with_de(balance=False, rng=0), {"expected_counts": ["g5", "g59"], "rng": 1}
    with pytest.warns(UserWarning, match="AnnData cannot store the name") as caught:  # noqa: PT031
        model.simulate_to(tmp_path / name, 9_000, **request)
        cells = model.simulate(9_000, **request)
    assert {warning.filename for warning in caught if "cannot store" in str(warning.message)} == {__file__}
    np.testing.assert_array_equal(cells.varm["log2_fold_change"], model.log2_fold_change[LABELS])
    return tmp_path / name, cells


@pytest.mark.parametrize("name", ["sim.h5ad", "sim.zarr"])
def test_ground_truth_goes_into_anndata_by_our_writers_and_its_own(simulated):
    path, expected = simulated
    own = path.with_stem("own")
    getattr(expected, f"write_{path.suffix[1:]}")(own)
    for adata in map(scmimic.read, (path, own)):
        assert adata.obs.to_dict("list") == expected.obs.to_dict("list")
        assert list(adata.varm["log2_fold_change"]) == ["NK%2FT", "B", "B%2Fplasma", "=1+1", "%2E.", "Müller"]
        np.testing.assert_array_equal(adata.varm["log2_fold_change"], expected.varm["log2_fold_change"])
        for key in ("spatial", "expected_counts"):
            np.testing.assert_array_equal(adata.obsm[key], expected.obsm[key])
        assert list(adata.uns["scmimic"]["expected_genes"]) == ["g5", "g59"]


@pytest.mark.parametrize("name", ["sim.h5", "sim"])
def test_ground_truth_goes_beside_10x_as_text(simulated):
    path, expected = simulated
    cells, genes = (pd.read_csv(sidecar(path, table), index_col=0) for table in ("cells.csv", "genes.csv"))
    assert set(cells["cell_type"]) == set(LABELS) - {"=1+1"} | {"'=1+1"}
    np.testing.assert_allclose(cells[["spatial:0", "spatial:1"]], expected.obsm["spatial"], atol=1e-12)
    changes = expected.varm["log2_fold_change"].add_prefix("log2_fold_change:")
    pd.testing.assert_frame_equal(genes, changes, check_names=False)
    assert json.loads(sidecar(path, "scmimic.json").read_text())["scmimic"]["expected_genes"] == ["g5", "g59"]
    joined = scmimic.read(path, cell_info=sidecar(path, "cells.csv"))
    assert list(joined.obs["cell_type"]) == list(expected.obs["cell_type"])


def test_rows_can_start_beyond_32_bits(model, tmp_path):
    model.simulate_to(tmp_path / "sim.h5ad", 10, rng=0)
    chunk = model._simulation(10, 0, None, {}).chunk(0, 1)
    with h5py.File(tmp_path / "sim.h5ad", "r+") as file:
        elements.write_cells(file, chunk, stream.Offset(0, 2**31 - 1))
        assert list(file["X/indptr"][:10]) == [2**31 - 1 + int(start) for start in chunk.counts.indptr[:10]]


def test_memory_does_not_grow_with_the_cells(model, tmp_path):
    def peak(n_cells):
        tracemalloc.start()
        model.simulate_to(tmp_path / "sim.h5ad", n_cells, rng=0)
        size = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return size

    assert peak(100_000) < 1.5 * peak(10_000)


@pytest.mark.parametrize("name", OUTPUTS)
def test_an_interrupted_write_leaves_the_old_output(model, tmp_path, monkeypatch, name):
    model.simulate_to(tmp_path / name, 10, rng=0)
    before, chunk = contents(tmp_path), Simulation.chunk

    def interrupted(self, start, stop):
        if start > 0 and stop - start > 1:
            raise KeyboardInterrupt
        return chunk(self, start, stop)

    with monkeypatch.context() as patch:
        patch.setattr(Simulation, "chunk", interrupted)
        with pytest.raises(KeyboardInterrupt):
            model.simulate_to(tmp_path / name, 20_000, rng=1)
    assert contents(tmp_path) == before
    model.simulate_to(tmp_path / name, 20, rng=1)
    assert scmimic.read(tmp_path / name).n_obs == 20
    assert not list(tmp_path.glob("*.partial"))


@pytest.mark.skipif(os.name != "posix", reason="limits the size of files")
def test_a_full_disk_leaves_the_old_output(model, tmp_path):
    model.save(tmp_path / "m.scmimic")
    for name in OUTPUTS:
        model.simulate_to(tmp_path / name, 10, rng=0)
    before = contents(tmp_path)
    script = f"""
import resource, scmimic
model = scmimic.load("m.scmimic")
resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))
for name in {OUTPUTS}:
    try:
        model.simulate_to(name, 20_000)
    except OSError as error:
        print(error)
"""
    result = subprocess.run([sys.executable, "-Bc", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert result.stdout.splitlines() == [f"{name}: File too large" for name in OUTPUTS]
    assert not result.stderr
    assert contents(tmp_path) == before


@pytest.mark.skipif(os.name != "posix", reason="sends signals")
@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGKILL"])
def test_a_signal_leaves_the_old_output(model, tmp_path, signal_name):
    model.save(tmp_path / "m.scmimic")
    (tmp_path / "sim.h5ad").write_text("old")
    line = [sys.executable, "-m", "scmimic", "simulate", "m.scmimic", "--n-cells", "2e7", "-o", "sim.h5ad"]
    with subprocess.Popen(line, cwd=tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as run:
        while run.poll() is None and not any(file.stat().st_size > 1e6 for file in tmp_path.glob("*/new/*")):
            time.sleep(0.02)
        run.send_signal(getattr(signal, signal_name))
    assert run.returncode != 0
    assert (tmp_path / "sim.h5ad").read_text() == "old"
    assert len(list(tmp_path.glob("*.partial"))) == (signal_name == "SIGKILL")


def test_files_that_move_together_are_taken_back_together(tmp_path):
    (tmp_path / "a").mkdir()
    (tmp_path / "b").write_text("old")

    def write():
        with replacing(tmp_path / "a") as draft:
            for name in "abc":
                draft.with_name(name).write_text("new")

    with pytest.raises(FileExistsError):
        write()
    assert contents(tmp_path) == {tmp_path / "b": b"old"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("sim.csv", {}, "must end in .h5ad"),
        ("absent/sim.h5ad", {}, "does not exist"),
        ("mine", {}, "it holds 'thesis.tex'"),
        ("mine.zarr", {}, "a file of this name"),
        (".", {}, "working directory"),
        ("sim.h5ad", {"compression": "zstd"}, "compression must be one of 'gzip'"),
        ("sim.h5ad", {"client": object()}, "only write a Zarr store"),
    ],
)
def test_bad_outputs_change_nothing(model, tmp_path, monkeypatch, name, options, message):
    monkeypatch.chdir(tmp_path)
    Path("mine").mkdir()
    Path("mine/thesis.tex").touch()
    Path("mine.zarr").touch()
    before = contents(tmp_path)
    with pytest.raises((ValueError, OSError), match=message):
        model.simulate_to(name, 10, **options)
    assert contents(tmp_path) == before


def test_an_output_never_replaces_an_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("10x/matrix.mtx.gz", "10x/barcodes.tsv.gz", "10x/m.scmimic", "a.zarr/zarr.json"):
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).touch()
    Path("link").symlink_to("10x/m.scmimic")
    for output, source in [
        ("link", "10x/m.scmimic"),
        ("10x", "10x/m.scmimic"),
        ("10x/matrix.mtx.gz", "10x"),
        ("10x/barcodes.tsv.gz", "10x/matrix.mtx.gz"),
        ("a.zarr/zarr.json", "a.zarr"),
    ]:
        with pytest.raises(ValueError, match="would replace an input"):
            ensure_not_input(output, None, source)
    ensure_not_input("10x/m.scmimic", "10x")


@pytest.mark.parametrize("name", ["sim.zarr", "sim.h5", "depth_0.5/"])
def test_the_command_line_writes_each_format(model, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    model.save("m.scmimic")
    result = CliRunner().invoke(main, f"simulate m.scmimic --n-cells 50 --compression gzip -o {name}")
    seed = int(result.output.split()[-1].rstrip(")"))
    assert (scmimic.read(name).X != model.simulate(50, rng=seed).X).nnz == 0


def test_10x_text_has_numbers_of_any_width_and_names_across_parts(tmp_path, monkeypatch):
    counts = np.random.default_rng(0).poisson(np.geomspace(0.1, 1e8, 12), (40, 12))
    model = scmimic.fit(counts, find_groups=False, rng=0)
    monkeypatch.setattr("scmimic._write.stream._NONZEROS_PER_THREAD", 1)
    model.simulate_to(tmp_path / "10x", 20_003, rng=0)
    written = scmimic.read(tmp_path / "10x")
    assert (written.X != model.simulate(20_003, rng=0).X).nnz == 0
    assert written.obs_names.tolist() == [f"cell_{cell}" for cell in range(20_003)]
