"""Edits, and that simulated counts bear out the truth that they report."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scmimic
from scipy import stats


@pytest.fixture(scope="module")
def wide(method):
    """Two types x 1,500 genes, with a few that dominate the library as in real cells."""
    rng = np.random.default_rng(0)
    base = rng.lognormal(-0.5, 1.5, 1500)
    means = np.repeat([base, 1.6 * base * rng.lognormal(0, 0.5, 1500)], 300, axis=0) * rng.lognormal(0, 0.3, (600, 1))
    counts = rng.negative_binomial(5, 5 / (5 + means))
    return scmimic.fit(counts, cell_type=np.repeat(["A", "B"], 300), method=method, copula=False, rng=0)


def group_means(cells, *columns):
    return cells.to_df().groupby([cells.obs[column] for column in columns], observed=True).mean()


def wilcoxon_after_normalising(cells, is_second):
    counts = cells.X.toarray()
    normalised = counts / counts.sum(1, keepdims=True)
    return stats.mannwhitneyu(normalised[is_second], normalised[~is_second]).pvalue


def means_of(model):
    return model.marginals().pivot(index="gene", columns="cell_type", values="mean").loc[model.genes]


def test_a_subset_keeps_marginals_correlations_and_effects(model):
    whole = model.with_de(fraction=0.5, rng=0).with_donors(4, log2_sd=0.2, rng=0)
    genes = ["g59", "g0", "g31", "g50"]
    with pytest.warns(UserWarning, match="subset first"):
        part = whole.subset(cell_types=["T", "B"], genes=genes)
    assert (part.cell_types, list(part.genes)) == (["T", "B"], genes)
    np.testing.assert_allclose(part.summary()["share"], [5 / 8, 3 / 8])
    pd.testing.assert_frame_equal(means_of(part), means_of(whole).loc[genes, ["B", "T"]], check_names=False)
    pd.testing.assert_frame_equal(part.correlation("T", genes), whole.correlation("T", genes), atol=1e-6)
    pd.testing.assert_frame_equal(part.log2_fold_change, whole.log2_fold_change.loc[genes, ["T", "B"]])
    pd.testing.assert_frame_equal(part.effect("donor", "B"), whole.effect("donor", "B").loc[genes])
    assert part.with_donors(2, rng=0).simulate(9, rng=0).shape == (9, 4)


@pytest.mark.parametrize("method", ["factor", "scdesign2"], indirect=True)
def test_new_marginals_are_simulated(model):
    table = pd.DataFrame({"gene": ["g0", "g59"], "mu": [7.0, 0.0], "theta": [2.0, np.inf], "pi": [0.5, 0.0]})
    edited = model.with_marginals(table.assign(cell_type="NK"))
    cells = edited.simulate(pd.DataFrame({"cell_type": ["NK"] * 20_000, "size_factor": 1.0}), rng=0)
    counts = cells[:, "g0"].X.toarray()
    np.testing.assert_allclose([counts.mean(), np.mean(counts == 0)], [3.5, 0.5 + 0.5 * (2 / 9) ** 2], rtol=0.03)
    assert cells[:, "g59"].X.nnz == 0
    assert (edited.marginals()["status"] == "edited").sum() == 2
    assert (model.with_marginals(table).marginals()["status"] == "edited").sum() == 6


@pytest.mark.parametrize("method", ["factor", "scdesign2"], indirect=True)
def test_the_whole_table_can_be_edited_and_passed_back(model):
    table = model.marginals()
    assert model.with_marginals(table) == model
    for column in ("mu", "mean"):
        doubled = model.with_marginals(table.assign(**{column: 2 * table[column]}))
        np.testing.assert_allclose(doubled.marginals()["mean"], 2 * table["mean"])


@pytest.mark.parametrize("method", ["factor", "scdesign2"], indirect=True)
def test_without_zero_inflation_keeps_mu(model):
    inflated = model.with_marginals(pd.DataFrame({"gene": ["g59"], "pi": 0.4}))
    plain = inflated.without_zero_inflation().marginals()
    assert (plain["pi"] == 0).all()
    assert plain["mu"].equals(inflated.marginals()["mu"])


@pytest.mark.parametrize("method", ["factor", "scdesign2"], indirect=True)
def test_without_correlation_genes_are_independent_given_the_size(model):
    cells = pd.DataFrame({"cell_type": ["T"] * 5_000, "size_factor": 1.0})

    def largest_correlation(model):
        return np.abs(np.corrcoef(model.simulate(cells, rng=0).X[:, 40:].toarray().T) - np.eye(20)).max()

    assert largest_correlation(model.without_correlation()) < 0.06 < 0.15 < largest_correlation(model)


def test_realised_fold_changes_match_the_truth(wide):
    cells = wide.with_de(fraction=0.1, log2_fold_change=(1, 2), cell_types=["B"], rng=0).simulate(16_000, rng=1)
    truth, means = cells.varm["log2_fold_change"], group_means(cells, "cell_type", "condition")
    assert list(cells.obs["condition"].value_counts()) == [8_000, 8_000]
    assert (truth["A"] == 0).all()
    assert abs((truth["B"] > 0).sum() - 75) <= 1
    assert abs((truth["B"] < 0).sum() - 75) <= 1
    assert truth["B"][truth["B"] != 0].abs().between(0.9, 2.2).all()
    for cell_type in "AB":
        control, treated = means.loc[cell_type, "control"], means.loc[cell_type, "treated"]
        common = control > 1
        np.testing.assert_allclose(np.log2(treated / control)[common], truth[cell_type][common], atol=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_null_genes_stay_null_after_normalisation(wide, seed):
    def null_p_values(**options):
        cells = wide.with_de(fraction=0.2, rng=seed, **options).simulate({"A": 1_200}, rng=seed)
        p_values = wilcoxon_after_normalising(cells, (cells.obs["condition"] == "treated").to_numpy())
        return p_values[(cells.varm["log2_fold_change"]["A"] == 0) & (cells.X.mean(0).A1 > 0.1)]

    assert stats.kstest(null_p_values(), "uniform").pvalue > 0.001
    assert np.mean(null_p_values(balance=False) < 0.05) > 0.1


def test_balance_keeps_each_library_size(wide):
    planted = wide.with_de(fraction=0.1, rng=0).with_de(fraction=0.05, cell_types="A", rng=1)
    np.testing.assert_allclose((means_of(wide) * 2**planted.log2_fold_change).sum(), means_of(wide).sum(), rtol=1e-6)
    assert abs((planted.log2_fold_change["A"] != 0).sum() - 225) <= 2


def test_named_genes_get_the_fold_changes_asked_for(wide):
    genes = list(means_of(wide).sum(axis=1).sort_values().index[700:703])
    assert wide.with_de(genes=genes, log2_fold_change=2, up=1).log2_fold_change.loc[genes].round(6).eq(2).all(axis=None)
    signed = dict(zip(genes, [-1.5, 0.25, 0], strict=True))
    np.testing.assert_allclose(
        wide.with_de(log2_fold_change=signed).log2_fold_change["B"][genes], [-1.5, 0.25, 0], atol=1e-6
    )


def test_top_differences_leave_the_other_genes_null(wide):
    model = wide.with_top_differences("A", "B", n_genes=200)
    cells = model.simulate({"A": 800, "B": 800}, rng=0)
    truth, shares = cells.varm["log2_fold_change"]["B"], means_of(wide) / means_of(wide).sum()
    assert set(truth.index[truth != 0]) == set((shares["A"] - shares["B"]).abs().nlargest(200).index)
    np.testing.assert_allclose(np.log2(means_of(model)["B"] / means_of(model)["A"]).fillna(0), truth, atol=1e-5)
    p_values = wilcoxon_after_normalising(cells, (cells.obs["cell_type"] == "B").to_numpy())
    assert stats.kstest(p_values[(truth == 0) & (cells.X.mean(0).A1 > 0.1)], "uniform").pvalue > 0.001
    assert np.median(p_values[truth != 0]) < 1e-10


def test_batches_have_the_stated_spread_depth_and_composition(wide):
    shares = pd.DataFrame({"B": [0.5, 1.0, 0.2], "A": [0.5, 0.0, 0.8]})
    model = wide.with_batches(3, log2_sd=0.3, type_specific_sd=0.4, depth=[1, 0.5, 2], proportions=shares, rng=0)
    cells = model.simulate(9_000, rng=0)
    np.testing.assert_allclose(
        pd.crosstab(cells.obs["batch"], cells.obs["cell_type"]) / 3_000, shares[["A", "B"]], atol=0.03
    )
    means = group_means(cells, "cell_type", "batch").loc["B"]
    np.testing.assert_allclose(means.sum(axis=1) / means_of(wide)["B"].sum(), [1, 0.5, 2], rtol=0.04)
    common = means.min() > 1
    realised = np.log2(means.loc["batch_2"] / means.loc["batch_1"])[common]
    first, second = (model.effect("batch", name).eval("batch_2 - batch_1") for name in "AB")
    np.testing.assert_allclose(realised, second[common], atol=0.25)
    assert second.std() / np.sqrt(2) == pytest.approx(0.5, rel=0.08)
    assert first.corr(second) == pytest.approx(0.36, abs=0.08)


@pytest.mark.parametrize("method", ["factor", "scdesign2"], indirect=True)
def test_without_batch_gives_the_same_cells_without_the_effect(model):
    batched = model.with_batches(2, log2_sd=0.5, rng=0)
    with_effect, without = batched.simulate(2_000, rng=1), batched.without("batch").simulate(2_000, rng=1)
    pd.testing.assert_frame_equal(with_effect.obs, without.obs)
    assert (model.simulate(without.obs[["cell_type"]], rng=1).X != without.X).nnz == 0
    # The same noise, so each count moves only in the direction of its gene's effect.
    cells = ((without.obs["batch"] == "batch_1") & (without.obs["cell_type"] == "T")).to_numpy()
    moves = (with_effect.X[cells] - without.X[cells]).toarray() * np.sign(
        batched.effect("batch", "T")["batch_1"].to_numpy()
    )
    assert moves.min() == 0 < moves.max()


@pytest.mark.parametrize("de_first", [True, False])
@pytest.mark.parametrize(("paired", "conditions_per_donor"), [(None, 1), (True, 2)])
def test_donors_are_nested_or_paired_in_either_order(model, de_first, paired, conditions_per_donor):
    edits = [lambda m: m.with_de(fraction=0.3, rng=0), lambda m: m.with_donors(6, log2_sd=0.3, paired=paired, rng=0)]
    first, second = edits if de_first else edits[::-1]
    obs = second(first(model).with_batches(2, log2_sd=0.1, rng=0)).simulate(1_200, rng=0).obs
    assert set(obs["donor"].value_counts()) == {200}
    assert set(obs["condition"].value_counts()) == set(obs["batch"].value_counts()) == {600}
    assert set(obs.groupby("donor", observed=True)["condition"].nunique()) == {conditions_per_donor}


def test_paired_donors_respond_with_the_stated_spread(wide):
    response = wide.with_donors(5, log2_sd=0.5, response_sd=0.2, rng=0).effect("response", "A")
    changes = response.xs("treated", axis=1, level="condition") - response.xs("control", axis=1, level="condition")
    assert changes.std().mean() == pytest.approx(0.2, rel=0.05)


def test_a_table_of_covariates_gives_exactly_those_cells(model):
    model = model.with_de(fraction=0.3, rng=0).with_donors(4, log2_sd=0.3, rng=0)
    table = model.simulate(500, rng=0).obs.sample(frac=1, random_state=0).reset_index(drop=True)
    pd.testing.assert_frame_equal(model.simulate(table, rng=1).obs.reset_index(drop=True), table)
    with pytest.raises(KeyError, match="needs a column 'donor'"):
        model.simulate(table.drop(columns="donor"))


def test_edits_survive_saving_and_leave_the_original_alone(model):
    before = pickle.dumps(model)
    edited = (
        model.with_top_differences("B", "T", n_genes=9)
        .with_de(fraction=0.3, rng=0)
        .with_donors(4, log2_sd=0.3, paired=True, rng=0)
    )
    assert pickle.loads(pickle.dumps(edited)) == edited != model == pickle.loads(before)
    assert set(edited.simulate(5, rng=0).varm) == {"log2_fold_change", "log2_fold_change_between_types"}


@pytest.mark.parametrize(
    ("edit", "error", "message"),
    [
        (lambda m: m.subset(genes=[]), ValueError, "at least one gene"),
        (lambda m: m.subset(genes=["g1", "g1"]), ValueError, "twice"),
        (lambda m: m.subset(cell_types=["DC"]), KeyError, '"DC"'),
        (lambda m: m.without("batch"), KeyError, 'no effect is named "batch"'),
        (lambda m: m.with_marginals(pd.DataFrame({"gene": ["g1"], "pi": 1})), ValueError, 'gene "g1".*pi from 0'),
        (lambda m: m.with_marginals(pd.DataFrame({"gene": ["g1"], "mu": np.nan})), ValueError, 'gene "g1"'),
        (lambda m: m.with_marginals(pd.DataFrame({"gene": ["g1"], "size": 1})), KeyError, "one of 'mu', 'theta'"),
        (lambda m: m.with_marginals(m.marginals().assign(family="zip")), ValueError, "has a family that"),
        (lambda m: m.with_de(fraction=1.5), ValueError, "fraction"),
        (lambda m: m.with_de(fraction=0.5, genes=["g1"]), ValueError, "in one way"),
        (lambda m: m.with_de(genes=["g0"]), ValueError, '"g0".*never expressed'),
        (lambda m: m.with_de(log2_fold_change=-1), ValueError, "`up` sets the directions"),
        (lambda m: m.with_de(log2_fold_change={"g5": np.nan}), ValueError, '"g5"'),
        (lambda m: m.with_de(fraction=0.5, up=1), ValueError, "alter the library size.*balance=False"),
        (lambda m: m.with_de(log2_fold_change={"g59": 3, "g50": -1}), ValueError, "alter the library size"),
        (
            lambda m: m.with_top_differences("B", "T", n_genes=5).with_top_differences("B", "NK"),
            ValueError,
            "holds one",
        ),
        (lambda m: m.with_top_differences("B", "B"), ValueError, "twice"),
        (lambda m: m.with_top_differences("B", "T"), ValueError, "express only"),
        (lambda m: m.with_donors(5), ValueError, "fit with donor=, or state log2_sd"),
        (lambda m: m.with_donors(5, log2_sd=0.1, response_sd=0.1, paired=False), ValueError, "needs paired"),
        (lambda m: m.with_donors(10**9, log2_sd=0.1), ValueError, "from 1 to 10000"),
        (lambda m: m.with_batches(2, log2_sd=-1), ValueError, "log2_sd"),
        (lambda m: m.with_batches(2, log2_sd=0.1, depth=[1, 2, 3]), ValueError, "each of the 2 batches"),
        (lambda m: m.with_batches(2, log2_sd=0.1, proportions=[[0.5, 0.5, 0.5]] * 2), ValueError, "add up to 1.5"),
        (lambda m: m.log2_fold_change, ValueError, "with_de"),
    ],
)
@pytest.mark.parametrize("method", ["factor", "scdesign2"], indirect=True)
def test_a_bad_edit_is_named(model, edit, error, message):
    with pytest.raises(error, match=message):
        edit(model)


def test_expected_counts_are_the_means_of_the_counts(model, tmp_path):
    model = model.with_de(fraction=0.3, rng=0).with_batches(2, log2_sd=0.4, rng=0)
    request = {"n_cells": 40_000, "counts_per_cell": 900, "expected_counts": ["g59", "g0", "g45"], "rng": 0}
    cells = model.simulate(**request)
    expected = pd.DataFrame(cells.obsm["expected_counts"], cells.obs_names, cells.uns["scmimic"]["expected_genes"])
    groups = [cells.obs[column] for column in ("cell_type", "condition", "batch")]
    realised = group_means(cells, "cell_type", "condition", "batch")[expected.columns]
    np.testing.assert_allclose(expected.groupby(groups, observed=True).mean(), realised, rtol=0.08)
    at_size_one = expected.div(cells.obs["size_factor"], axis=0).groupby(groups, observed=True)
    np.testing.assert_allclose(at_size_one.min(), at_size_one.max(), rtol=1e-5)
    model.simulate_to(tmp_path / "cells.h5ad", **request)
    streamed = scmimic.read(tmp_path / "cells.h5ad")
    np.testing.assert_array_equal(streamed.obsm["expected_counts"], expected)
    assert streamed.varm["log2_fold_change"].equals(model.log2_fold_change)


@pytest.mark.filterwarnings("ignore:Variable names are not unique")
@pytest.mark.parametrize("method", ["factor", "scdesign"], indirect=True)
def test_genes_of_one_name_are_meant_in_turn(pilot, method):
    counts = pilot.to_df().rename(columns={"g58": "g59"})
    model = scmimic.fit(counts, cell_type=pilot.obs["cell_type"], method=method, rng=0)
    table = model.marginals()
    assert model.with_marginals(table) == model.subset(genes=model.genes) == model
    table.loc[59, "mean"] = 7.0
    np.testing.assert_allclose(model.with_marginals(table).marginals()["mean"], table["mean"], rtol=1e-5)
    assert model.simulate_separately({"T": 3, "B": 2}, total_counts=90, rng=0).shape == (5, 60)
    with pytest.raises(ValueError, match="2 genes are named 'g59'"):
        model.with_marginals(table.drop(58))


def test_a_misspelt_column_of_marginals_is_refused(model):
    with pytest.raises(KeyError, match="no column 'Cell Type'"):
        model.with_marginals(pd.DataFrame({"gene": ["g5"], "Cell Type": "B", "mean": 2.0}))


def test_random_edits_record_the_seeds_that_repeat_them(model):
    edited = model.with_batches(2, log2_sd=0.2).with_de(fraction=0.5, log2_fold_change=0.2, balance=False)
    (first, batch_seed), (second, de_seed) = edited.edit_seeds
    assert (model.edit_seeds, first, second) == ([], "with_batches", "with_de")
    batches = model.with_batches(2, log2_sd=0.2, rng=batch_seed)
    assert batches.with_de(fraction=0.5, log2_fold_change=0.2, balance=False, rng=de_seed) == edited


def test_unpaired_donors_vary_as_much_as_the_samples_of_paired_ones(model):
    paired = model.with_donors(2, log2_sd=0.3, response_sd=0.4 * np.sqrt(2), rng=0)
    unpaired = paired.with_donors(400, paired=False, rng=0)
    assert unpaired.effect("donor", "B").iloc[5:30].std(axis=1).mean() == pytest.approx(0.5, rel=0.1)


def test_top_differences_spread_both_types_alike_over_the_samples(model):
    uneven = model.with_batches(2, log2_sd=0.5, proportions=[[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]], rng=0)
    obs = uneven.with_top_differences("B", "T", n_genes=5).simulate(4_000, exact_shares=True, rng=0).obs
    in_first = (obs["batch"] == "batch_1").groupby(obs["cell_type"], observed=True).mean()
    assert in_first[["B", "NK", "T"]].tolist() == pytest.approx([0.875, 0.5, 0.875], abs=0.002)


def test_separate_libraries_by_a_covariate_need_one_cell_type(model):
    with pytest.raises(ValueError, match=r"several levels of 'cell_type'.*subset"):
        model.with_path(2, rng=0).simulate_separately({"state_1": 5}, by="state", total_counts=100)
