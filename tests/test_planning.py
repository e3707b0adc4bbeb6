"""Studies of clustering, rare cells, zeros and budgets, and their commands."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scmimic
from click.testing import CliRunner
from scipy import stats
from scmimic import design
from scmimic._cli import main
from scmimic.design._budget.costs import Prices
from scmimic.design._curves import turn_of
from sklearn.metrics import adjusted_mutual_info_score, adjusted_rand_score

PRICES = {"lane_price": 1_000, "price_per_million_reads": 4, "price_per_sample": 100}


@pytest.fixture(scope="module")
def model(pilot):
    return scmimic.fit(pilot, cell_type="cell_type", reads_per_cell=2_000, saturation=0.5, rng=0)


def test_clustering_improves_with_depth_on_any_number_of_threads(model, tmp_path):
    grid = {"n_cells": 150, "counts_per_cell": [4, 40, 400, 500], "replicates": 2, "rng": 0}
    study = design.clustering(model, **grid)
    assert study.table["ari"][0] < 0.3 < 0.9 < study.table["ari"][3]
    ((along, depth),) = study.turning_points[["along", "counts_per_cell"]].to_numpy()
    assert along == "counts_per_cell"
    assert depth >= 400
    pd.testing.assert_frame_equal(study.table, design.clustering(model, **grid, n_threads=1).table)
    study.to_html(tmp_path / "report.html")
    assert f"at {depth} counts a cell (" in (tmp_path / "report.html").read_text()


def test_the_real_pilot_is_scored_beside_its_simulation(model, pilot):
    def by_gene(adata):
        assert "cell_type" not in adata.obs
        return pd.Series(adata.X[:, 59].toarray().ravel() > 40, adata.obs_names)[::-1]

    study = design.clustering(model, n_cells=50, cluster=by_gene, embed="pca", pilot=pilot, replicates=2, rng=0)
    scores, labels = study.pilot.set_index(["method", "cells"]), pilot.X[:, 59].toarray().ravel() > 40
    for name, score in {"ari": adjusted_rand_score, "ami": adjusted_mutual_info_score}.items():
        assert scores[name]["by_gene", "real"] == pytest.approx(score(pilot.obs["cell_type"], labels))
    assert scores["silhouette"]["pca", "simulated"] == pytest.approx(scores["silhouette"]["pca", "real"], abs=0.1)
    assert "On the real pilot" in str(study.answer(method="pca"))
    assert study.plot("ari").axes[0].lines[-1].get_ydata()[0] == scores["ari"]["by_gene", "real"]


def test_a_score_on_clusters_is_called_circular(model, pilot):
    def notes(model, **options):
        return " ".join(design.clustering(model, n_cells=30, replicates=1, **options).notes)

    assert "If the pilot's labels came from clustering" in notes(model)
    assert 'without("batch")' in notes(model.with_batches(2, log2_sd=0.3, rng=0))
    assert "finds 30 clusters for 3 types" in notes(model, cluster=lambda adata: np.arange(adata.n_obs))
    assert "circular" not in notes(model, labels_from_clustering=False)
    assert "so the score is circular" in notes(scmimic.fit(pilot, cell_type=pilot.obs["cell_type"].cat.codes))


@pytest.mark.parametrize(
    ("scores", "error", "expected"),
    [
        ([0.2, 0.79, 0.8, 0.8], 0, ("saturates", 1)),
        ([0.2, 0.8, 0.7], 0.01, ("peaks", 1)),
        ([0.2, 0.8, 0.7], 0.1, ("saturates", 1)),
        ([0.2, 0.5, 0.8], 0, ("rises", 2)),
        ([0.8, 0.81, 0.8], 0, ("level", 0)),
    ],
)
def test_turning_points(scores, error, expected):
    assert turn_of(np.array(scores), np.full(len(scores), error)) == expected


@pytest.mark.parametrize(
    ("k", "share", "n_donors"), [(10, 0.01, 1), (10, 0.01, 20), (1, 0.3, 3), (200, 1e-4, 1), (3, 1, 2)]
)
def test_the_cells_to_capture_are_the_fewest_that_do(k, share, n_donors):
    n_cells = design.cells_to_capture(k, share=share, n_donors=n_donors)
    one_fewer, enough = stats.binom.sf(k - 1, [n_cells - 1, n_cells], share) ** n_donors
    assert one_fewer < 0.95 <= enough


def test_rare_cell_scores_follow_from_the_calls(model):
    marked = model.with_marginals(pd.DataFrame({"cell_type": ["NK"], "gene": ["g0"], "mu": [60.0]}))
    detectors = {
        "marker": lambda adata: adata.X[:, 0].toarray().ravel(),
        "all": lambda adata: np.ones(adata.n_obs, bool),
        "none": lambda adata: np.zeros(adata.n_obs),
    }
    study = design.rare_cells(marked, rare="NK", share=0.04, n_cells=1_000, detect=detectors, replicates=4, rng=0)
    table = study.table.set_index("method")
    share = table["n_rare"]["all"] / 1_000
    assert share == pytest.approx(0.04, abs=0.01)
    expected = [[1, 1, 1, 1], [share, 1, 2 * share / (1 + share), share], [0, 0, 0, share]]
    np.testing.assert_allclose(table[["precision", "recall", "f1", "auprc"]], expected, atol=1e-3)
    assert f"takes {design.cells_to_capture(10, share=0.04)} cells" in str(study)


def test_random_masks_do_more_harm_and_inputs_are_ranked(model, tmp_path):
    inputs = {
        "observed": "observed",
        "halved": lambda adata: adata.X / 2,
        "noise": lambda adata: np.random.default_rng(0).random(adata.shape),
    }
    study = design.zeros(
        model,
        scheme=["random_all", "quantile_all"],
        proportion=0.6,
        impute=inputs,
        n_cells=200,
        n_de_genes=20,
        replicates=1,
        rng=0,
    )
    table = study.table.set_index(["method", "scheme"])
    assert table["ari"]["observed", "random_all"] + 0.3 < table["ari"]["observed", "quantile_all"]
    assert table["f1"]["observed", "none"] > 0.8
    np.testing.assert_allclose(table["f1"]["halved"], table["f1"]["observed"])
    assert 1 - table["zero_share"]["observed", "random_all"] == pytest.approx(
        0.4 * (1 - table["zero_share"]["observed", "none"]), abs=0.02
    )
    assert study.ranks.loc[("DE", "none", 0)].to_dict() == {"observed": 1.5, "halved": 1.5, "noise": 3}
    study.to_html(tmp_path / "report.html")
    assert "For DE F1, no method leads (mean ranks: observed 1.5, halved 1.5" in (tmp_path / "report.html").read_text()


def test_real_counts_go_through_the_outside_program_of_the_docs(pilot, tmp_path):
    page = (Path(__file__).parents[1] / "docs/studies.md").read_text()
    example = {}
    exec(re.search(r"```python\n(import subprocess.*?)\n\n\nstudy", page, re.S)[1], example)
    # In place of Rscript: it doubles each entry of a Matrix Market file.
    (tmp_path / "double.awk").write_text("/^%/ || !seen++ {print > out; next} {print $1, $2, 2 * $3 > out}")
    command = ["sh", "-c", 'awk -v out="$2" -f "$0" "$1"', tmp_path / "double.awk"]
    inputs = {"observed": "observed", "outside": example["outside"](*command), "broken": example["outside"]("false")}
    with pytest.warns(design.StudyWarning, match="CalledProcessError"):
        study = design.zeros(pilot, scheme="random_all", proportion=0.5, impute=inputs, replicates=1, rng=0)
    scores = study.table.set_index(["method", "scheme"])[["ari", "silhouette", "f1"]]
    np.testing.assert_allclose(scores.loc["outside"], scores.loc["observed"], atol=1e-3)
    assert scores["f1"]["observed", "none"] == 1
    assert (study.ranks["broken"] == 3).all()


def test_a_bill_counts_lanes_multiplets_and_reads():
    bill = Prices(1_000, 4, 100, 20_000, 4, 0.008).bill(8, 6_000, 10_000)
    assert (bill["n_lanes"], bill["usable_cells"], bill["cost"]) == (4, 5_424, 800 + 4_000 + 480 * 4)
    assert bill["multiplet_share"] == pytest.approx(0.096)


def known_score(n_cells, reads):
    return (1 - np.exp(-n_cells / 3_000)) * reads / (reads + 8_000)


def known_goal(model, *, n_cells, reads_per_cell, **options):
    grid = {"n_cells": n_cells, "reads_per_cell": reads_per_cell}
    one_cell = model.simulate(1, rng=0)
    return design.run(
        model, grid, len, lambda *_: known_score(n_cells, reads_per_cell), simulate=lambda *_: one_cell, **options
    )


@pytest.mark.parametrize("aim", [{"budget": 1_500}, {"target": 0.6}])
def test_the_search_does_as_well_as_trying_every_design(model, aim):
    cells, reads = np.geomspace(250, 16_000, 13).round(), np.geomspace(1e3, 1e5, 13).round()
    study = design.budget(
        model, goal=known_goal, **PRICES, **aim, n_cells=cells, reads_per_cell=reads, n_designs=15, replicates=1
    )
    n, r = np.meshgrid(cells, reads)
    costs, scores = 1_100 + 4e-6 * n * r, known_score(n * (1 - 8e-6 * n), r / (1 + 8e-6 * n))
    best = study.best()
    if "budget" in aim:
        assert study.table["cost"].max() <= 1_500
        assert best["score"] > scores[costs <= 1_500].max() - 0.01
    else:
        assert best["score"] >= 0.6
        assert best["cost"] < 1.03 * costs[scores >= 0.6].min()
    assert (len(study.table), best["n_replicates"]) == (15, 3)
    assert (study.frontier[["cost", "score"]].diff().iloc[1:] > 0).all(axis=None)
    assert f"sequence {best['n_cells']:,} cells at {best['reads_per_cell']:,} reads a cell" in study.recommendation


def test_a_de_budget_pays_for_both_conditions_and_admits_a_target_out_of_reach(model):
    goal = {"goal": "de", "cell_type": "T", "log2_fold_change": 0.3, "fraction": 0.3, "log2_sd": 0.5}
    study = design.budget(
        model, **goal, **PRICES, budget=7_000, target=0.99, n_cells=100, n_designs=2, replicates=1, rng=0
    )
    assert study.table[["n_donors", "n_lanes"]].drop_duplicates().values.tolist() == [[3, 6]]
    assert study.recommendation.startswith("No design that was tried within the budget of 7,000 reaches 0.99")
    assert study.answer().design is None


def test_a_budget_passes_over_samples_too_small_to_hold_the_type(model):
    goal = {"goal": "de", "groups": ("B", "NK"), "proportions": {"NK": 0.01}, "reads_per_cell": 2e3}
    study = design.budget(model, **goal, **PRICES, budget=2_000, n_cells=[20, 50, 400], replicates=1, rng=0)
    assert study.table["n_cells"].tolist() == [400]


def test_a_de_budget_needs_no_cell_type_if_there_is_one(model, tmp_path):
    options = {"log2_fold_change": 1, "log2_sd": 0.2, "n_cells": 50, "n_designs": 1, "replicates": 1, "rng": 0}
    study = design.budget(model.subset(cell_types=["T"]), goal="de", **PRICES, budget=7_000, **options)
    assert "3 donors in each condition" in study.recommendation
    study.to_html(tmp_path / "report.html")
    assert f"{study.best()['cost']:,.0f}</t" in (tmp_path / "report.html").read_text().partition("designs in full")[0]


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        (design.clustering, {"cluster": "seurat"}, "one of 'consensus', 'graph'"),
        (design.clustering, {"log2_sd": 0.3}, "goes with n_donors"),
        (design.rare_cells, {"rare": "DC"}, "no cell type 'DC'"),
        (design.rare_cells, {"rare": "B", "share": 5}, "between 0 and 1"),
        (design.zeros, {"groups": ["B", "B"]}, "two different"),
        (design.zeros, {"proportion": 50}, "below 1"),
        (
            design.budget,
            {"goal": "rare_cells", **PRICES, "target": 1, "rare": "B", "share": [0.1, 0.2], "n_cells": 30},
            "one value",
        ),
        (design.budget, {"goal": "clustering", **PRICES}, "give a budget"),
        (design.budget, {"goal": "clustering", **PRICES, "target": 80}, "ARI lies from -1 to 1"),
        (design.budget, {"goal": "clustering", **PRICES, "target": 0.8, "metric": "f1"}, "no score 'f1'"),
        (design.budget, {"goal": "clustering", **PRICES, "budget": 900}, "the cheapest costs 1,101"),
        (design.budget, {"goal": "clustering", **PRICES, "lane_price": -1, "budget": 900}, "lane_price"),
    ],
)
def test_bad_requests_are_refused(model, study, options, message):
    with pytest.raises((ValueError, KeyError), match=message):
        study(model, **options)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("clustering m --n-cells 60,120 --total-counts 2e4 --pilot p.h5ad", "On the real pilot"),
        ("rare-cells m --rare NK --share 0.01 --n-cells 200", "takes 1,568 cells"),
        ("zeros m --scheme random_all --proportion 0.5 --n-cells 80 --n-de-genes 9 --embed none", "9 true DE genes"),
        ("zeros p.h5ad --cell-type cell_type --scheme random_all --proportion 0.5", "found before masking"),
        (
            "budget m --goal rare_cells --rare NK --budget 2e3 --lane-price 900 --price-per-million-reads 3 "
            "--n-cells 100,200 --n-designs 2 -o budget.html",
            "For the best F1 within the budget of 2,000, sequence",
        ),
    ],
)
def test_commands(model, pilot, tmp_path, monkeypatch, line, expected):
    monkeypatch.chdir(tmp_path)
    model.save("m")
    pilot.write_h5ad("p.h5ad")
    result = CliRunner().invoke(main, f"design {line} --replicates 1 --seed 0", catch_exceptions=False)
    assert (result.exit_code, expected in result.output) == (0, True), result.output


def test_the_capture_command():
    assert CliRunner().invoke(main, "design cells-to-capture 10 --share 0.01 --n-donors 20").output == "2107\n"


def test_a_budget_says_when_no_design_scores_anything(model):
    prices = {"lane_price": 100, "price_per_million_reads": 1, "budget": 1e4}
    blind = {"goal": "clustering", "cluster": lambda cells: np.zeros(cells.n_obs, int)}
    study = scmimic.design.budget(model, **blind, **prices, n_cells=[60, 90], n_designs=4, replicates=2, rng=0)
    assert "Every design scores 0," in study.answer().notes[0]
