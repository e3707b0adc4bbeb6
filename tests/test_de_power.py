"""DE studies: their scores, their truth, their designs and the paper's results."""

import numpy as np
import pandas as pd
import pytest
import scmimic
from click.testing import CliRunner
from scipy import stats
from scmimic import design
from scmimic._cli import main
from sklearn import metrics
from statsmodels.stats.multitest import multipletests

TYPES = {"groups": ("B", "NK"), "rng": 0}
DONORS = {"cell_type": "T", "log2_fold_change": 1, "fraction": 0.3, "rng": 0}


def cells_of(model, **options):
    """The cells that a test is shown in each replicate."""
    seen = []

    def watch(adata, groupby):
        seen.append(adata)
        adata.obs["group"], adata.obs["total"] = adata.obs[groupby], np.ravel(adata.X.sum(axis=1))
        return np.ones(adata.n_vars)

    design.de_power(model, test=watch, n_threads=1, **{"replicates": 1, **options})
    return seen


@pytest.fixture(scope="module")
def blood(dataset):
    pbmc = dataset("pbmc3k_10x")
    return pbmc[pbmc.obs["cell_type"].isin(["B", "NK", "CD14+ Mono"])]


@pytest.fixture(scope="module")
def factor_model(pilot):
    return scmimic.fit(pilot, cell_type="cell_type", rng=0)


def test_scores_are_those_of_scikit_learn(model):
    p_values = pd.Series(np.random.default_rng(0).random(60).round(1) ** 6, index=model.genes)
    given = p_values.iloc[:4:-1]
    study = design.de_power(model, n_cells=5, test=lambda *_: given, fdr=[0.01, 0.1], replicates=1, **TYPES)
    truth = study.truth.query("expression > 0")
    for _, row in study.table.iterrows():
        called = truth.index.isin(given.index[multipletests(given, row["fdr"], "fdr_bh")[0]])
        recall, specificity = (metrics.recall_score(truth["is_de"], called, pos_label=label) for label in (1, 0))
        expected = {
            "precision": metrics.precision_score(truth["is_de"], called),
            "recall": recall,
            "true_negative_rate": specificity,
            "f1": metrics.f1_score(truth["is_de"], called),
            "harmonic_recall_tnr": stats.hmean([recall, specificity]),
            "realised_fdr": (called & ~truth["is_de"]).sum() / called.sum(),
            "auprc": metrics.average_precision_score(truth["is_de"], -given.reindex(truth.index, fill_value=2)),
        }
        assert row[list(expected)].to_dict() == pytest.approx(expected)
        for name in ("expression", "log2_fold_change"):
            parts = study.breakdowns[name].loc[lambda table, fdr=row["fdr"]: table["fdr"] == fdr]
            assert np.average(parts["recall"], weights=parts["n_genes"]) == pytest.approx(recall)


def test_the_counts_bear_out_the_planted_truth(model):
    options = {"log2_fold_change": 1.5, "fraction": 0.3, **TYPES}
    truth = design.de_power(model, n_cells=2, replicates=1, **options).truth.query("expression > 1")
    (cells,) = cells_of(model, n_cells=4_000, **options)
    means = cells.to_df().groupby(cells.obs["group"], observed=True).mean()[truth.index]
    assert 0 < truth["is_de"].sum() < len(truth)
    np.testing.assert_allclose(np.log2(means.loc["NK"] / means.loc["B"]), truth["log2_fold_change"], atol=0.15)


def test_separate_libraries_each_get_the_total(model):
    (cells,) = cells_of(model, n_cells=[(300, 900)], total_counts=2e5, **TYPES)
    libraries = cells.obs.groupby("group", observed=True)["total"]
    assert libraries.size().to_dict() == {"B": 300, "NK": 900}
    np.testing.assert_allclose(libraries.sum(), 2e5, rtol=0.06)


def test_pooled_groups_are_drawn_by_their_shares(model):
    pair = model.subset(cell_types=["B", "NK"])
    seen = cells_of(
        pair, n_cells=400, total_counts=4e4, pooled=True, proportions={"B": 0.2, "NK": 0.05}, replicates=30, **TYPES
    )
    numbers = pd.DataFrame([cells.obs["group"].value_counts() for cells in seen])
    assert numbers.mean().to_dict() == pytest.approx({"B": 80, "NK": 20}, abs=4)
    assert numbers["B"].std() == pytest.approx(8, rel=0.4)
    assert np.mean([cells.obs["total"].mean() for cells in seen]) == pytest.approx(100, rel=0.03)


def test_a_replicate_that_captures_no_cell_finds_nothing(model):
    study = design.de_power(model, n_cells=2, pooled=True, proportions={"B": 0.5, "NK": 0.5}, replicates=8, **TYPES)
    assert study.table[["n_failed", "recall"]].to_numpy().tolist() == [[0, 0]]


@pytest.mark.parametrize("paired", [False, True])
def test_donors_are_new_in_each_replicate(model, paired):
    seen = cells_of(model, n_cells=600, n_donors=3, log2_sd=0.5, paired=paired, replicates=2, **DONORS)
    samples = pd.crosstab(seen[0].obs["donor"], seen[0].obs["condition"])
    assert (samples > 0).sum(axis=1).tolist() == ([2] * 3 if paired else [1] * 6)
    assert samples.to_numpy().sum() == pytest.approx(6 * 300, rel=0.05)
    controls = [cells[cells.obs["condition"] == "control", -25:] for cells in seen]
    logs = [np.log2(cells.to_df().groupby(cells.obs["donor"], observed=True).mean()) for cells in controls]
    assert (logs[0] - logs[1]).to_numpy().std() == pytest.approx(0.5 * np.sqrt(3 if paired else 2), rel=0.3)


def test_donors_bring_power_that_cells_cannot(factor_model):
    options = {"n_cells": [300, 1_200], "n_donors": [3, 12], "log2_sd": 0.5, "replicates": 10, **DONORS}
    study = design.de_power(factor_model, test=["pseudobulk", "wilcoxon"], **options)
    table = study.table.set_index(["test", "n_donors", "n_cells"]).loc["pseudobulk"]
    assert table.loc[(12, 300), "recall"] > table.loc[(3, 1_200), "recall"] + 0.3
    assert (table["realised_fdr_low"] <= 0.05).all()
    assert [note.split(":")[0] for note in study.notes if "FDR" in note] == ["The FDR is not held by wilcoxon"]
    paired = design.de_power(factor_model, response_sd=0.2, **{**options, "n_cells": 300, "n_donors": 3})
    assert paired.table["test"].item() == "pseudobulk"
    assert paired.table["recall"].item() > table.loc[(3, 300), "recall"] + 0.2


def test_a_model_with_donors_and_truth_brings_its_own(model):
    truth = model.with_de(fraction=0.3, rng=0).with_donors(8, log2_sd=0.3, rng=0)
    within = design.de_power(truth, cell_type="B", n_cells=100, replicates=2)
    between = design.de_power(truth, groups=("B", "T"), n_cells=100, replicates=2)
    assert within.table[["test", "n_donors", "n_failed"]].to_numpy().tolist() == [["pseudobulk", 4, 0]]
    assert between.table[["test", "n_donors", "n_failed"]].to_numpy().tolist() == [["pseudobulk", 8, 0]]
    np.testing.assert_array_equal(within.truth["log2_fold_change"], truth.log2_fold_change["B"])


def test_effect_scores_serve_every_method(model):
    study = design.de_power(model, n_cells=200, truth="effect_score", n_de_genes=8, replicates=2, **TYPES)
    assert study.truth["is_de"].sum() == 8
    assert study.table["recall"].item() > 0.7


def test_a_callable_sees_the_same_cells_as_a_built_in_test(factor_model):
    def scipy_wilcoxon(adata, groupby):
        shares = adata.to_df().pipe(lambda counts: counts.div(counts.sum(axis=1), axis=0))
        shares = shares.loc[:, (shares > 0).sum() >= 3]
        groups = [shares[adata.obs[groupby] == name] for name in ("B", "NK")]
        return pd.Series(stats.mannwhitneyu(*groups, method="asymptotic").pvalue, index=shares.columns)

    table = design.de_power(factor_model, n_cells=40, test=[scipy_wilcoxon, "wilcoxon"], replicates=2, **TYPES).table
    assert table["test"].tolist() == ["scipy_wilcoxon", "wilcoxon"]
    assert 0 < table["f1"].iloc[0] == table["f1"].iloc[1] < 1


@pytest.mark.parametrize(
    ("result", "message"),
    [(np.ones(3), "for each of the 60"), (np.full(60, -2.0), "not p-values"), ({"x": 0.1}, "not genes")],
)
def test_what_is_no_p_value_fails_the_replicate(factor_model, result, message):
    with pytest.warns(design.StudyWarning, match=message):
        design.de_power(factor_model, n_cells=5, test=lambda *_: result, replicates=1, **TYPES)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"groups": ("B", "DC")}, KeyError, "no cell type 'DC'"),
        ({"groups": ("B", "B")}, ValueError, "two different"),
        ({}, ValueError, "either groups"),
        ({**TYPES, "n_cells": [(10, 0)]}, ValueError, "at least 1"),
        ({**TYPES, "pooled": True, "proportions": {"B": 0.7, "NK": 0.6}}, ValueError, "more than 1"),
        ({**TYPES, "pooled": True, "proportions": {"B": 0.7, "NK": 0}}, ValueError, "no cells"),
        ({**TYPES, "pooled": True, "n_cells": [100, 2]}, ValueError, "expected to hold no"),
        ({**TYPES, "proportions": {"B": 0.2, "NK": 0.2}}, ValueError, "pooled=True"),
        ({**TYPES, "test": "pseudobulk"}, ValueError, "n_donors"),
        ({**TYPES, "fdr": 5}, ValueError, "between 0 and 1"),
        ({**TYPES, "truth": "effect_score"}, ValueError, "n_de_genes"),
        ({**TYPES, "replicate": 3}, TypeError, "unexpected keyword"),
        (DONORS, ValueError, "needs n_donors"),
        ({**DONORS, "n_donors": 3}, ValueError, "state log2_sd"),
        ({"cell_type": "B", "n_donors": 3, "log2_sd": 0.3}, ValueError, "state log2_fold_change"),
    ],
)
def test_impossible_designs_are_refused(factor_model, options, error, message):
    with pytest.raises(error, match=message):
        design.de_power(factor_model, **{"n_cells": 50, **options})


def test_the_command_line_gives_the_same_study(factor_model, tmp_path):
    factor_model.save(path := tmp_path / "model")
    table, report = tmp_path / "table.csv", tmp_path / "report.html"
    words = (
        "--groups B NK --n-cells 20:30,80 --total-counts 2e4 --test nb,hurdle --replicates 3 --seed 0 --target 0.999"
    )
    result = CliRunner().invoke(main, ["design", "de", str(path), *words.split(), "-o", report, "--table", table])
    assert result.exit_code == 0, result.output
    options = {"n_cells": [(20, 30), 80], "total_counts": 2e4, "test": ["nb", "hurdle"], "replicates": 3}
    np.testing.assert_allclose(pd.read_csv(table)["f1"], design.de_power(factor_model, **options, **TYPES).table["f1"])
    assert result.output.count("out of reach") == report.read_text().count("out of reach") == 2
    assert report.read_text().count("<img") == 4
    refused = CliRunner().invoke(main, ["design", "de", str(path), "--groups", "B", "DC", "--n-cells", "9"])
    assert refused.exit_code == 1
    assert "no cell type 'DC'" in refused.output


def test_a_target_that_no_score_can_have_is_refused(factor_model, tmp_path):
    with pytest.raises(ValueError, match=r"for 80%, give 0\.8"):
        design.de_power(factor_model, n_cells=5, replicates=1, **TYPES).smallest("f1", 80)
    factor_model.save(path := tmp_path / "model")
    words = f"design de {path} --groups B NK --n-cells 9 --target 80 --checkpoint {tmp_path / 'work'}"
    assert "F1 lies from 0 to 1" in CliRunner().invoke(main, words).output
    assert not (tmp_path / "work").exists()


def test_a_thin_pilot_and_a_shallow_design_are_pointed_out(pilot):
    cells = pilot[:100]
    model = scmimic.fit(cells, cell_type="cell_type", donor=np.arange(100) % 2, rng=0)
    notes = "".join(design.de_power(model, n_cells=90, pooled=True, counts_per_cell=20, replicates=1, **TYPES).notes)
    assert f"only {(cells.obs['cell_type'] == 'NK').sum()} cells of NK" in notes
    assert "learnt from only 2" in notes
    assert "type is taken to be known" in notes


def test_pilot_differences_recover_real_changes_and_not_noise():
    rng = np.random.default_rng(0)
    changes = np.where(rng.random(2_000) < 0.1, rng.choice([-1.5, 1.5], 2_000), 0)
    first = rng.lognormal(-1, 1, 2_000)
    second = first * 2**changes
    means = np.repeat([first, 1.5 * second], 150, axis=0)
    counts = rng.poisson(means * rng.gamma(2, 0.5, means.shape))
    found = design.pilot_differences(
        scmimic.fit(counts, cell_type=np.repeat(["a", "b"], 150), rng=0), groups=("a", "b")
    )
    true = changes - np.log2(second.sum() / first.sum())
    # With 50 counts in a group, a change of 1.5 lies four standard errors from none.
    assert (found[(changes != 0) & (150 * first > 50)] != 0).mean() > 0.9
    assert (found[changes == 0] != 0).mean() < 0.02
    assert np.median((found / true)[(changes != 0) & (found != 0)]) == pytest.approx(1, abs=0.15)


def test_a_difference_that_cannot_be_balanced_stays_null():
    means = np.full((200, 100), 5.0)
    means[100:, :2] *= 4
    means[:, 1] /= 10
    model = scmimic.fit(np.random.default_rng(0).poisson(means), cell_type=np.repeat(["a", "b"], 100), rng=0)
    assert np.flatnonzero(design.pilot_differences(model, groups=("a", "b"))).tolist() == [0, 1]
    truth = design.de_power(model, groups=("a", "b"), n_cells=9, replicates=1).truth
    assert np.flatnonzero(truth["is_de"]).tolist() == [1]


def test_wilcoxon_holds_its_fdr_and_gains_from_cells(blood):
    model = scmimic.fit(blood, cell_type="cell_type", rng=0)
    study = design.de_power(model, n_cells=[50, (300, 100), 450], counts_per_cell=2_000, **TYPES)
    assert (study.table["realised_fdr_low"] <= 0.05).all()
    assert (study.table["recall"].diff().dropna() > 0.1).all()
    assert study.truth.loc[["CD79A", "NKG7"], "log2_fold_change"].mul([-1, 1]).min() > 2


def test_a_type_split_at_random_plants_almost_nothing(blood, method):
    cells = blood[blood.obs["cell_type"] == "B"]
    halves = np.random.default_rng(0).permutation(np.resize(["a", "b"], cells.n_obs))
    model = scmimic.fit(cells, cell_type=halves, method=method, rng=0)
    assert design.de_power(model, groups=("a", "b"), n_cells=20, replicates=1).truth["is_de"].sum() <= 5


def test_a_pilot_with_conditions_and_donors_needs_nothing_stated(factor_model):
    world = factor_model.with_de(fraction=0.3, rng=0).with_donors(6, log2_sd=0.4, response_sd=0.1, rng=0)
    model = scmimic.fit(
        world.simulate(6_000, rng=0), cell_type="cell_type", condition="condition", donor="donor", rng=0
    )
    study = design.de_power(model, cell_type="T", n_cells=200, replicates=3, rng=0)
    assert study.table[["test", "n_donors"]].to_numpy().tolist() == [["pseudobulk", 6]]
    assert ", paired" in repr(study)
    is_expressed = study.truth["expression"] > 0.5
    planted, true = study.truth["log2_fold_change"][is_expressed], world.log2_fold_change["T"][is_expressed]
    np.testing.assert_allclose(planted, true, atol=0.3)
    assert (planted[true == 0] == 0).mean() > 0.9


def test_pseudobulk_holds_its_fdr_among_real_donors(dataset):
    model = scmimic.fit(dataset("kang_8donors_10x"), cell_type="cell_type", donor="donor", rng=0)
    options = {"cell_type": "CD14+ Monocytes", "n_cells": 500, "n_donors": [3, 8], "log2_fold_change": 1}
    table = design.de_power(model, rng=0, **options).table
    assert table["recall"].diff().iloc[1] > 0.1
    assert (table["realised_fdr_low"] <= 0.05).all()


def test_the_scdesign_papers_power_is_reproduced(glia, shared):
    options = {"total_counts": 1e8, "truth": "effect_score", "test": "t_nonzero", "rng": 0}
    reference = pd.read_csv(shared("reference/scdesign_power.csv")).query("source == 'rerun'")
    sizes, fdrs = reference["n_cells"].unique(), reference["fdr"].unique()
    study = design.de_power(glia, groups=glia.cell_types, n_cells=sizes, fdr=fdrs, replicates=10, **options)
    np.testing.assert_allclose(study.table[["precision", "recall"]], reference[["precision", "recall"]], atol=0.05)

    options |= {
        "pooled": True,
        "proportions": dict(zip(glia.cell_types, (0.2, 0.15), strict=True)),
        "fdr": 1e-4,
        "replicates": 1,
    }
    pooled = design.de_power(glia, groups=glia.cell_types, n_cells=[512, 1_024, 2_048, 4_096, 8_192], **options).table
    assert pooled["precision"].is_monotonic_decreasing
    assert 0 < pooled["recall"].argmax() < 4
