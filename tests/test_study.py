"""The study loop, and what a Study says."""

import _thread
import multiprocessing
import signal
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scmimic
from anndata import AnnData
from scipy import stats
from scmimic import design

GRID = {"n_cells": [20, 40], "counts_per_cell": [100, 400]}


def total(adata):
    return adata.X.sum()


def per_cell(result, adata):
    return {"depth": result / adata.n_obs, "share_b": (adata.obs["cell_type"] == "B").mean()}


def known(curve, grid, **options):
    """A study whose score is a given function of the design."""

    def simulate(_, design, seed):
        return AnnData(np.array([[curve(**design)]]))

    return design.run(None, grid, total, lambda value, _: value, simulate=simulate, **{"rng": 0, **options})


@pytest.fixture(scope="module")
def model(pilot):
    """The loop does not depend on the method."""
    return scmimic.fit(pilot, cell_type="cell_type", rng=0)


@pytest.fixture(scope="module")
def study(model):
    return design.run(model, GRID, total, per_cell, replicates=6, rng=0)


def test_the_table_has_means_and_t_intervals(study):
    assert study.table[["n_cells", "counts_per_cell"]].to_numpy().tolist() == [
        [20, 100],
        [20, 400],
        [40, 100],
        [40, 400],
    ]
    np.testing.assert_allclose(study.table["depth"], study.table["counts_per_cell"], rtol=0.1)
    np.testing.assert_allclose(study.table["total_counts"], [2_000, 8_000, 4_000, 16_000])
    values, row = study.replicates.query("n_cells == 40 and counts_per_cell == 100")["depth"], study.table.iloc[2]
    assert values.nunique() == row["n_replicates"] == 6
    assert (row["depth_low"], row["depth_high"]) == pytest.approx(stats.ttest_1samp(values, 0).confidence_interval())


def test_a_replicate_is_the_same_in_any_grid(model, study):
    alone = design.run(model, [{"counts_per_cell": 4e2, "n_cells": np.int64(40)}], total, per_cell, replicates=3, rng=0)
    assert alone.replicates["depth"].tolist() == study.replicates["depth"].iloc[18:21].tolist()
    other = design.run(model, GRID, total, per_cell, replicates=6)
    assert not other.table.equals(study.table)
    assert design.run(model, GRID, total, per_cell, replicates=6, rng=other.seed).table.equals(other.table)


def dask_client():
    from distributed import Client

    return Client(processes=False, n_workers=2, protocol="tcp://", host="127.0.0.1", dashboard_address=None)


def processes():
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))


@pytest.mark.parametrize("executor", [ThreadPoolExecutor, processes, dask_client])
def test_executors_give_the_same_numbers(model, executor):
    options = {"groups": ("B", "NK"), "n_cells": [20, 40], "replicates": 3, "rng": 0}
    with executor() as pool:
        there = design.de_power(model, executor=pool, **options)
    pd.testing.assert_frame_equal(there.replicates, design.de_power(model, n_threads=1, **options).replicates)


def test_analyses_get_identical_cells_and_no_truth(model):
    seen = []

    def vandal(adata):
        seen.append((list(adata.obs), list(adata.varm), list(adata.uns)))
        before = adata.X.sum()
        adata.X.data[:] = 0
        return before

    analyses = {"first": vandal, "second": vandal}
    study = design.run(model.with_de(rng=0), {"n_cells": 30}, analyses, lambda n, cells: n / total(cells), replicates=2)
    assert study.replicates["score"].tolist() == [1] * 4
    assert seen == [(["condition"], [], ["seed"])] * 4


def test_shares_and_donors_are_axes(model):
    def score(_, adata):
        return {**per_cell(0, adata), "cells": adata.n_obs, "donors": adata.obs["donor"].nunique()}

    grid = {"n_cells": 200, "proportions": [{"B": 0.05}, {"B": 0.8}], "n_donors": 3, "log2_sd": 0.2}
    study = design.run(model, grid, total, score, replicates=3, rng=0)
    assert study.table[["cells", "total_cells", "donors"]].to_numpy().tolist() == [[600, 600, 3]] * 2
    np.testing.assert_allclose(study.table["share_b"], [0.05, 0.8], atol=0.03)
    assert study.best("share_b")["proportions"] == "B=0.8"


def test_failures_are_recorded_and_never_recommended(model):
    def fragile(adata):
        if adata.n_obs == 80 or (adata.n_obs == 40 and adata.uns["seed"] % 2):
            raise RuntimeError("no convergence")
        return adata.n_obs

    analyses = {"fragile": fragile, "sound": len}
    with pytest.warns(design.StudyWarning, match="RuntimeError: no convergence"):
        study = design.run(model, {"n_cells": [20, 40, 80]}, analyses, lambda n, _: n, replicates=8, rng=0)
    table = study.table.query("method == 'fragile'")
    assert (table["n_failed"] + table["n_replicates"] == 8).all()
    assert table["n_failed"].iloc[0] == 0 < table["n_failed"].iloc[1] < table["n_failed"].iloc[2] == 8
    assert study.replicates["error"].notna().sum() == table["n_failed"].sum()
    assert (study.best()["n_cells"], study.best(method="sound")["n_cells"]) == (20, 80)
    assert "2 of 3 designs were passed over" in repr(study)


def test_a_study_in_which_all_fails_still_reports(model, tmp_path):
    with pytest.warns(design.StudyWarning, match="score must return"):
        study = design.run(model, {"n_cells": 5}, total, lambda *_: None, replicates=2)
    study.to_html(tmp_path / "report.html")
    assert "every replicate failed" in repr(study)
    with pytest.raises(ValueError, match="score must return"):
        study.best()


def test_an_undefined_score_is_not_averaged_away():
    values = iter([1, np.nan, 3])
    assert known(lambda x: next(values), {"x": 1}, replicates=3).table["score"].isna().all()


@pytest.fixture
def ctrl_c():
    """A shell starts a background job with the signal ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.usefixtures("ctrl_c")
def test_an_interrupted_study_keeps_its_work_and_resumes(model, study, tmp_path):
    calls, path = [], tmp_path / "study.jsonl"

    def counting(adata):
        calls.append(0)
        if len(calls) == 9:
            _thread.interrupt_main()
        time.sleep(0.02 * (len(calls) == 9))
        return total(adata)

    def run(**options):
        return design.run(model, GRID, {"total": counting}, per_cell, replicates=6, checkpoint=path, **options)

    with pytest.warns(design.StudyWarning, match="interrupted after"):
        partial = run(rng=0, n_threads=1)
    assert not partial.is_complete
    assert len(partial.table) == 4
    assert 8 <= len(partial.replicates) < 24
    time.sleep(0.1)
    before = len(calls)
    path.write_text(path.read_text()[:-5])
    pd.testing.assert_frame_equal(run().replicates, study.replicates)
    assert len(calls) - before == 24 - len(partial.replicates) + 1
    with pytest.raises(ValueError, match="another seed"):
        run(rng=1)
    with pytest.raises(ValueError, match="another model"):
        design.run(model.without_correlation(), GRID, {"total": counting}, per_cell, checkpoint=path)


def test_a_checkpoint_knows_the_settings_of_an_analysis(model, tmp_path):
    options = {"groups": ("B", "NK"), "n_cells": 9, "replicates": 1, "checkpoint": tmp_path / "study.jsonl"}
    first = design.de_power(model, test={"mine": "nb"}, **options)
    assert design.de_power(model, test={"mine": "nb"}, **options).table.equals(first.table)
    with pytest.raises(ValueError, match="another analysis"):
        design.de_power(model, test={"mine": "hurdle"}, **options)


def test_another_file_is_never_taken_for_a_checkpoint(model, tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(ValueError, match="not the checkpoint"):
        design.run(model, GRID, total, per_cell, checkpoint=path, rng=0)
    assert path.read_text() == "mine"


def test_best_is_the_smallest_within_a_standard_error_of_the_top():
    # Each design has two replicates, 0.1 from its mean, which makes that the standard error.
    means, offsets = {4: 1.0, 1: 0.5, 2: 0.88, 3: 0.92}, {x: [-0.1, 0.1] for x in range(5)}
    study = known(lambda x: means[x] + offsets[x].pop(), {"x": list(means)}, replicates=2, n_threads=1)
    assert study.best()["x"] == 3
    assert "within a standard error of the top" in study.best()["notes"]
    assert "interval includes the target" in study.smallest("score", 0.85)["notes"]


def test_edges_and_targets():
    peak, rise = known(lambda x: -abs(x - 2), {"x": [1, 2, 3]}), known(lambda x: x, {"x": [1, 2, 3]})
    assert peak.best()["x"] == 2
    assert "edge" not in peak.best()["notes"]
    assert "a larger x than 3" in rise.best()["notes"]
    assert "pilot's protocol" in rise.best()["notes"]
    assert rise.smallest("score", 1.5)["x"] == 2
    assert rise.answer("score", target=9).design is None
    with pytest.raises(ValueError, match=r"out of reach.*x 3, score is 3"):
        rise.smallest("score", 9)
    assert known(lambda x: x, {"x": [1, 2, 3]}, lower_is_better="score").best()["x"] == 1
    with pytest.raises(KeyError, match="no score 'f1'"):
        rise.best("f1")


def test_a_depth_far_beyond_the_pilots_is_pointed_out(model, study):
    assert not any("far beyond" in note for note in study.notes)
    deep = design.run(model, {"n_cells": 5, "counts_per_cell": 1e4}, total, per_cell, replicates=2)
    assert "far beyond" in deep.best()["notes"]


def test_plots_and_reports_keep_text_as_text(model, tmp_path):
    name = r"<script>$\bad{$"
    study = design.run(model, GRID, {name: total, "cells": len}, lambda n, _: {name: n}, replicates=2, rng=0)
    (panel,) = study.plot(method=name).axes
    assert [line.get_ydata().tolist() for line in panel.lines] == [
        study.table.query("method == @name and counts_per_cell == @depth")[name].tolist() for depth in (100, 400)
    ]
    study.to_html(path := tmp_path / "report.html")
    assert "<script>" not in path.read_text()
    assert "&lt;script&gt;" in path.read_text()
    assert "data:image/png" in path.read_text()


@pytest.mark.parametrize(
    ("grid", "error", "message"),
    [
        ({"n_cells": [10, 0]}, ValueError, "at least 1"),
        ({"n_cells": [10, 1e10]}, MemoryError, "smaller designs"),
        ({"n_cells": []}, ValueError, "empty"),
        ({"counts_per_cell": 10}, KeyError, "needs n_cells"),
        ({"n_cells": 10, "depth": 5}, KeyError, "cannot have 'depth'"),
        ({"n_cells": 10, "counts_per_cell": float("nan")}, ValueError, "positive"),
        ({"n_cells": 10, "counts_per_cell": 5, "total_counts": 5}, ValueError, "one measure of depth"),
        ({"n_cells": 10, "proportions": {"B": 0.7, "T": 0.6}}, ValueError, "more than 1"),
        ({"n_cells": 10, "proportions": {"DC": 0.1}}, KeyError, "no cell type 'DC'"),
        ({"n_cells": 10, "n_donors": 3}, ValueError, "log2_sd"),
        ({"n_cells": 10, "reads_per_cell": 1e4}, ValueError, "reads are not UMIs"),
    ],
)
def test_impossible_designs_are_refused_before_any_work(model, grid, error, message):
    calls = []
    with pytest.raises(error, match=message):
        design.run(model, grid, calls.append, per_cell)
    assert not calls


def test_reads_saturate_as_drawing_molecules_does(pilot, tmp_path):
    """A pilot in which 80% of the reads are usable, and these fall on three times fewer molecules."""
    umis, rng = pilot.X.sum() / pilot.n_obs, np.random.default_rng(0)

    def seen(reads_per_molecule):
        return len(np.unique(rng.integers(200_000, size=int(200_000 * reads_per_molecule)))) / 200_000

    molecules = umis / seen(3)
    reads = 3 * molecules / 0.8
    fitted = scmimic.fit(
        pilot, cell_type="cell_type", reads_per_cell=reads, saturation=1 - umis / (3 * molecules), rng=0
    )
    fitted.save(tmp_path / "model")
    model = scmimic.load(tmp_path / "model")
    grid = {"n_cells": 500, "reads_per_cell": reads * np.array([0.1, 1, 4])}
    table = design.run(model, grid, total, per_cell, replicates=3, rng=0).table
    expected = [molecules * seen(3 * scale) for scale in (0.1, 1, 4)]
    np.testing.assert_allclose(table["counts_per_cell"], expected, rtol=0.01)
    np.testing.assert_allclose(table["depth"], expected, rtol=0.05)
    back = design.run(model, {"n_cells": 5, "counts_per_cell": table["counts_per_cell"]}, total, per_cell, replicates=1)
    np.testing.assert_allclose(back.table["reads_per_cell"], grid["reads_per_cell"])
    with pytest.raises(ValueError, match="molecules"):
        design.run(model, {"n_cells": 5, "counts_per_cell": 1.02 * molecules}, total, per_cell)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reads_per_cell": 5e4}, "both"),
        ({"reads_per_cell": 5e4, "saturation": 65}, "0.65 for 65%"),
        ({"reads_per_cell": 500, "saturation": 0.9}, "take at least"),
    ],
)
def test_impossible_sequencing_is_refused(pilot, options, message):
    with pytest.raises(ValueError, match=message):
        scmimic.fit(pilot, **options)
