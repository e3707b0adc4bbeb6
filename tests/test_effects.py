"""Learning conditions, batches and donors from made-up and real cells."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scmimic
from scipy import stats

N_GENES = 600


def experiment(samples, *, donor_sd=0.0, response_sd=0.0, batch_sd=0.0, concentration=1e6, cells=60):
    """Cells of two types for each row of `samples`, made with NumPy. The first 60 genes answer the treatment."""
    rng = np.random.default_rng(0)
    obs = samples.loc[samples.index.repeat(2 * cells)].reset_index(names="sample").rename(index=str)
    obs["cell_type"] = np.where(
        rng.random(len(obs)) < rng.beta(concentration / 2, concentration / 2, len(samples))[obs["sample"]], "A", "B"
    )
    changes = np.r_[np.tile([-1.5, 1.0], 30), np.zeros(N_GENES - 60)]
    log2 = rng.normal(1.5, 1, (2, N_GENES))[(obs["cell_type"] == "B") * 1] + rng.normal(0, 0.4, (len(obs), 1))
    truth = {}
    for column, sd in {"donor": donor_sd, "batch": batch_sd, "sample": response_sd / np.sqrt(2)}.items():
        if column in obs:
            truth[column] = rng.normal(0, sd, (obs[column].max() + 1, N_GENES))
            log2 += truth[column][obs[column]]
    if "condition" in obs:
        log2 += np.outer(obs["condition"], changes)
    if "batch" in obs:
        log2 += obs[["batch"]].to_numpy() - 1
    return anndata.AnnData(rng.negative_binomial(4, 4 / (4 + 2**log2)), obs=obs), {**truth, "condition": changes}


def fit(adata, **options):
    columns = {name: name for name in ["cell_type", "condition", "batch", "donor"] if name in adata.obs}
    return scmimic.fit(adata, **{**columns, "rng": 0, **options})


def log_cpm(cells, *columns):
    sums = cells.to_df().groupby([cells.obs[column] for column in columns], observed=True).sum()
    return np.log2(1e6 * (sums + 0.5).div(sums.sum(axis=1), axis=0))


@pytest.mark.parametrize("method", ["factor", "scdesign2"], indirect=True)
def test_nested_donors_are_not_mistaken_for_the_condition(method):
    adata, truth = experiment(
        pd.DataFrame({"donor": range(12), "condition": np.arange(12) % 2}), donor_sd=0.3, concentration=20
    )
    model = fit(adata, method=method)
    assert model.effects == ["condition", "donor"]
    np.testing.assert_allclose(model.log2_sd("donor").median(), 0.3, rtol=0.1)
    changes = model.log2_fold_change["A"].to_numpy()
    assert np.polyfit(truth["condition"], changes, 1)[0] == pytest.approx(1, abs=0.08)
    # Raw differences between six and six donors would have a standard deviation of 0.18.
    assert np.mean(changes[60:] == 0) > 0.85
    assert changes[60:].std() < 0.12
    new = model.with_donors(200, rng=0)
    shares = new.samples()["A"] / new.samples().sum(axis=1)
    assert shares.std() == pytest.approx(
        pd.crosstab(adata.obs["donor"], adata.obs["cell_type"], normalize="index")["A"].std(), rel=0.3
    )
    assert new.effect("donor", "A").stack().corr(new.effect("donor", "B").stack()) > 0.85


def test_paired_donors_have_a_response_variance():
    samples = pd.DataFrame({"donor": np.arange(16) // 2, "condition": np.arange(16) % 2})
    model = fit(experiment(samples, donor_sd=0.4, response_sd=0.25)[0])
    np.testing.assert_allclose(model.log2_sd("donor").median(), 0.4, rtol=0.12)
    np.testing.assert_allclose(model.log2_sd("response").median() * np.sqrt(2), 0.25, rtol=0.12)
    assert len(model.with_donors(20, rng=0).samples()) == 40


def test_donors_that_do_not_differ_get_almost_no_variance():
    assert fit(experiment(pd.DataFrame({"donor": range(8)}))[0]).log2_sd("donor").median().max() < 0.04


@pytest.mark.parametrize("method", ["factor", "scdesign2"], indirect=True)
def test_unbalanced_batches_are_told_from_the_condition_and_reproduced(method):
    samples = pd.DataFrame({"batch": [0, 0, 0, 0, 1, 1, 2, 2, 2, 2], "condition": [0, 0, 0, 1, 0, 1, 0, 1, 1, 1]})
    adata, truth = experiment(samples, batch_sd=0.5)
    model = fit(adata, method=method)
    effect = model.effect("batch", "A")
    np.testing.assert_allclose(effect["2"] - effect["0"], 2 + truth["batch"][2] - truth["batch"][0], atol=0.6)
    assert np.corrcoef(model.log2_fold_change["B"], truth["condition"])[0, 1] > 0.97
    cells = model.simulate(pd.concat([adata.obs.drop(columns="sample")] * 5), rng=0)
    for column in ("batch", "condition"):
        real, ours = (each.to_df().groupby(each.obs[column].astype(str)).mean() for each in (adata, cells))
        np.testing.assert_allclose(np.log2(ours / real).median(axis=1), 0, atol=0.08)
        assert np.log2(ours / real).to_numpy().std() < 0.12
    # The effects are not counted a second time as dispersion.
    assert model.marginals()["theta"].median() == pytest.approx(4 if method == "factor" else 2.9, rel=0.15)
    assert model == fit(adata, method=method, n_threads=1)


def test_two_donors_never_give_a_variance_of_zero():
    assert (fit(experiment(pd.DataFrame({"donor": range(2)}), cells=10)[0]).log2_sd("donor") > 0.01).all(axis=None)


def test_scdesign_takes_no_condition(pilot):
    with pytest.raises(ValueError, match="make the conditions cell types"):
        scmimic.fit(pilot, cell_type="cell_type", condition=np.arange(400) % 2, method="scdesign")


def test_a_donor_study_of_a_strong_response_holds_its_fdr(dataset):
    design = {"cell_type": "CD14+ Monocytes", "n_donors": 12, "n_cells": 2_000, "replicates": 4}
    assert scmimic.design.de_power(fit(dataset("kang_ifnb_10x")), rng=0, **design).table["realised_fdr"].item() < 0.05


def test_scdesign_does_not_count_batches_as_spread():
    samples = pd.DataFrame({"batch": range(3)})
    sigmas = [
        fit(experiment(samples, batch_sd=sd)[0], method="scdesign").marginals()["sigma"].median() for sd in (0, 1)
    ]
    assert sigmas[1] == pytest.approx(sigmas[0], rel=0.1)


def test_a_type_that_one_condition_lacks_is_kept(pilot):
    condition = np.where(pilot.obs["cell_type"] == "NK", "a", np.tile(["a", "b", "c", "a"], 100))
    model = scmimic.fit(pilot, cell_type="cell_type", condition=condition, donor=np.arange(400) // 80, rng=0)
    cells = model.simulate(3_000, rng=0)
    assert set(cells.obs.loc[cells.obs["cell_type"] == "NK", "condition"]) == {"a"}
    assert set(cells.varm) == {"log2_fold_change_b", "log2_fold_change_c"}
    assert model.with_de(fraction=0.5, rng=0).covariates["condition"] == ["control", "treated"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"condition": "half", "batch": "half"}, "batch cannot be told apart from that of condition"),
        ({"condition": "half", "batch": "quarter"}, "batch cannot be told apart from that of condition"),
        ({"condition": "half", "donor": "half"}, "donor cannot be told apart from that of condition"),
        (
            {"condition": "odd", "batch": "quarter", "donor": "quarter"},
            "donor cannot be told apart from that of batch,",
        ),
        ({"batch": "cell_type"}, "batch cannot be told apart from that of cell_type"),
        ({"donor": "same"}, "same donor"),
    ],
)
def test_effects_that_cannot_be_told_apart_are_refused(pilot, columns, message):
    cells = np.arange(400)
    labels = pilot.obs.assign(half=cells // 200, quarter=cells // 100, odd=cells % 2, same=1)
    with pytest.raises(ValueError, match=message):
        scmimic.fit(pilot, cell_type="cell_type", **{name: labels[column] for name, column in columns.items()})


def test_simulated_stimulation_matches_the_real_one(dataset):
    real = dataset("kang_ifnb_10x")
    cells = fit(real).simulate(20_000, rng=0)
    theirs, ours = (log_cpm(each, "cell_type", "condition") for each in (real, cells))
    control, stimulated = real.obs["condition"].cat.categories
    for name in real.obs["cell_type"].unique():
        expressed = real[real.obs["cell_type"] == name].X.mean(0).A1 > 0.5
        changes = [(each.loc[name, stimulated] - each.loc[name, control])[expressed] for each in (theirs, ours)]
        assert np.corrcoef(changes)[0, 1] > 0.9, name


@pytest.fixture(scope="module")
def eight_donors(dataset):
    real = dataset("kang_8donors_10x")
    return real, fit(real)


def test_new_donors_vary_as_the_real_ones(eight_donors):
    real, model = eight_donors
    table = real.obs.assign(donor="donor_" + (real.obs["donor"].cat.codes + 1).astype(str))
    draws = [
        log_cpm(model.with_donors(8, rng=seed).simulate(table, rng=seed), "cell_type", "donor") for seed in range(3)
    ]
    for name in ("CD4 T cells", "CD14+ Monocytes"):
        ratios = [
            (draw.loc[name].var() / log_cpm(real, "cell_type", "donor").loc[name].var()).median() for draw in draws
        ]
        assert np.mean(ratios) == pytest.approx(1, abs=0.25), name


def test_a_donor_level_null_fools_a_cell_test_but_not_a_pseudobulk_test(eight_donors):
    null = eight_donors[1].subset(cell_types=["CD14+ Monocytes"]).with_de(fraction=0).with_donors(8, rng=0)
    cells = null.simulate(3_000, rng=0)
    cells = cells[:, cells.X.getnnz(0) > 100]
    normalised, treated = cells.X.toarray() / cells.X.sum(1).A, (cells.obs["condition"] == "treated").to_numpy()
    by_cell = stats.mannwhitneyu(normalised[treated], normalised[~treated]).pvalue
    pseudobulk = log_cpm(cells, "condition", "donor")
    by_donor = stats.ttest_ind(pseudobulk.loc["treated"], pseudobulk.loc["control"]).pvalue
    assert np.sum(stats.false_discovery_control(by_cell) < 0.05) > 100
    assert np.sum(stats.false_discovery_control(by_donor) < 0.05) <= 1
    assert np.mean(by_donor < 0.05) == pytest.approx(0.05, abs=0.025)
