"""Fitting from disk and from Dask, and simulating on Dask."""

import os
import sys
import tracemalloc

import anndata
import dask.array as da
import distributed
import numpy as np
import pandas as pd
import pytest
import scmimic
from click.testing import CliRunner
from scipy import sparse
from scmimic import _lazy, _stored
from scmimic._cli import main
from scmimic._write import cluster, zarr_store

LAYOUTS = {"csr": sparse.csr_matrix, "csc": sparse.csc_matrix, "dense": lambda matrix: matrix.toarray()}


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(_stored, "_ENTRIES_PER_BLOCK", 7_000)
    monkeypatch.setattr(_stored, "_NONZEROS_PER_BAND", 8_000)
    monkeypatch.setattr(_lazy, "NONZEROS_PER_TASK", 150_000)
    monkeypatch.setattr(cluster, "NONZEROS_PER_TASK", 150_000)


@pytest.fixture
def fit(method):
    return lambda adata, **options: scmimic.fit(adata, cell_type="cell_type", method=method, rng=0, **options)


def save(adata, path):
    (adata.write_zarr if path.suffix == ".zarr" else adata.write_h5ad)(path)
    return path


@pytest.mark.filterwarnings("ignore:Writing zarr v2")
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["a.h5ad", "a.zarr"])
def test_a_fit_from_disk_equals_one_from_memory(pilot, model, fit, tmp_path, layout, name):
    counts = LAYOUTS[layout](pilot.X)
    path = save(anndata.AnnData(counts / 3, pilot.obs, pilot.var, layers={"counts": counts}), tmp_path / name)
    backed = scmimic.read(path, backed=True)
    assert not _stored.is_in_memory(backed.layers["counts"])
    assert fit(backed, layer="counts") == model
    with pytest.raises(ValueError, match="use layer='counts'"):
        fit(backed)


def test_anndatas_backed_mode_and_its_views(pilot, fit, tmp_path):
    backed = anndata.read_h5ad(save(pilot.copy(), tmp_path / "a.h5ad"), backed="r")
    assert fit(backed, max_nonzeros=4_000) == fit(pilot, max_nonzeros=4_000)
    for cells, genes in [(pilot.obs["cell_type"] != "B", [40, 3, 50]), (slice(150, 300), slice(None))]:
        assert fit(backed[cells, genes]) == fit(pilot[cells, genes].copy())


@pytest.mark.parametrize("chunks", [(150, -1), (150, 25), (-1, 25)])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_matrix])
def test_a_fit_from_dask_equals_one_from_memory(pilot, model, fit, chunks, layout):
    counts = da.from_array(pilot.X.toarray(), chunks).map_blocks(layout)
    assert fit(anndata.AnnData(counts, pilot.obs, pilot.var)) == model


def test_a_bad_value_on_disk_is_located(pilot, fit, tmp_path):
    adata = anndata.AnnData(pilot.X.toarray(), pilot.obs, pilot.var)
    adata.X[333, 7] = -1
    with pytest.raises(ValueError, match="gene 'g7' in cell 'c333' is -1"):
        fit(scmimic.read(save(adata, tmp_path / "a.h5ad"), backed=True))


@pytest.mark.filterwarnings("ignore:.*not in cell_info")
def test_the_command_line_does_not_load_the_matrix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(_stored, "_ENTRIES_PER_BLOCK", 50_000)
    counts = sparse.csr_matrix(np.random.default_rng(0).integers(1, 5, (4_000, 500), np.int32))
    adata = anndata.AnnData(counts, layers={"copy": counts})
    adata.write_h5ad("a.h5ad")
    pd.DataFrame({"id": adata.obs_names[10:], "type": "B"}).to_csv("cells.csv", index=False)
    line = "fit a.h5ad --cell-info cells.csv --cell-type type --max-nonzeros 2e4 -o m.scmimic"
    CliRunner().invoke(main, line)
    tracemalloc.start()
    result = CliRunner().invoke(main, line)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "3,990 real cells" in result.output
    assert peak < counts.data.nbytes / 2


@pytest.mark.parametrize("cells", [12_000, pd.DataFrame({"cell_type": ["T", "B", "B", "NK"] * 5})], ids=["n", "table"])
def test_lazy_cells_equal_those_in_memory(model, cells):
    lazy, expected = model.simulate_lazy(cells, rng=1), model.simulate(cells, rng=1)
    assert lazy.X.numblocks[0] > 1 or lazy.n_obs == 20
    assert (lazy.X.compute() != expected.X).nnz == 0
    assert (lazy[5:9].X.compute() != expected.X[5:9]).nnz == 0
    pd.testing.assert_frame_equal(lazy.obs, expected.obs.drop(columns="size_factor"))
    np.testing.assert_array_equal(lazy.obsm["size_factor"].compute()[:, 0], expected.obs["size_factor"])
    assert lazy.uns == expected.uns


def test_lazy_cells_need_their_extra_and_room_for_names(model, monkeypatch):
    with pytest.raises(MemoryError, match="simulate_to"):
        model.simulate_lazy(5e10)
    monkeypatch.setitem(sys.modules, "dask", None)
    with pytest.raises(ImportError, match=r"scmimic\[dask\]"):
        model.simulate_lazy(10)


@pytest.fixture(scope="module")
def client():
    settings = {"n_workers": 2, "threads_per_worker": 1, "processes": True}
    with (
        distributed.LocalCluster(host="127.0.0.1", dashboard_address=None, **settings) as workers,
        distributed.Client(workers) as connected,
    ):
        yield connected


def assert_same_cells(path, expected):
    adata = anndata.read_zarr(path)
    assert (adata.X != expected.X).nnz == 0
    assert adata.obs.to_dict("split") == expected.obs.to_dict("split")


@pytest.mark.parametrize(("entries_per_file", "options"), [(30_000, {}), (200_000, {"exact_total": True})])
def test_workers_write_the_same_cells(model, client, tmp_path, monkeypatch, entries_per_file, options):
    monkeypatch.setattr(zarr_store, "ENTRIES_PER_CHUNK", entries_per_file)
    model.simulate_to(tmp_path / "a.zarr", 12_000, client=client, rng=1, **options)
    expected = model.simulate(12_000, rng=1, **options)
    assert_same_cells(tmp_path / "a.zarr", expected)
    assert (client.compute(model.simulate_lazy(12_000, rng=1, **options).X).result() != expected.X).nnz == 0


def test_a_workers_error_leaves_nothing(model, client, tmp_path, monkeypatch):
    submit = client.submit

    def elsewhere(function, *arguments, **options):
        """As if the workers had another file system."""
        if function is cluster._write_part:
            arguments = (tmp_path / "absent", *arguments[1:])
        return submit(function, *arguments, **options)

    monkeypatch.setattr(client, "submit", elsewhere)
    with pytest.raises(OSError, match="all workers share"):
        model.simulate_to(tmp_path / "a.zarr", 12_000, client=client)
    assert not list(tmp_path.iterdir())


def test_the_loss_of_a_worker_changes_nothing(model, client, tmp_path, monkeypatch):
    marker = tmp_path / "died"

    class Dying(distributed.WorkerPlugin):
        """The first worker that has written two parts dies as it starts on a third, with drawn parts in memory."""

        started = 0

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing" and "write_part" in str(key)
            if self.started == 3 and not marker.exists():
                marker.touch()
                os._exit(1)

    monkeypatch.setattr(zarr_store, "ENTRIES_PER_CHUNK", 30_000)
    client.register_plugin(Dying(), name="dying")
    model.simulate_to(tmp_path / "a.zarr", 30_000, client=client, rng=1)
    assert marker.exists()
    assert_same_cells(tmp_path / "a.zarr", model.simulate(30_000, rng=1))
