"""scDesign against R's values, the paper's procedure in NumPy, and known parameters."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scmimic
from scipy import stats

STATES = ["astrocytes", "oligodendrocytes"]


@pytest.fixture(scope="module")
def known():
    """The parameters of 300 genes, and 500 deeply sequenced cells drawn from them."""
    rng = np.random.default_rng(0)
    genes = pd.DataFrame({"mu": rng.uniform(2, 3, 300), "sigma": rng.uniform(0.1, 0.3, 300)}).rename(index="g{}".format)
    genes["dropout_rate"] = 0.8 - 0.7 * (genes["mu"] - 2)
    levels = 10 ** rng.normal(genes["mu"], genes["sigma"], (500, 300)) * rng.normal(1, 0.2, (500, 1))
    counts = rng.poisson(levels * (rng.random(levels.shape) > genes["dropout_rate"].to_numpy()))
    return genes, pd.DataFrame(counts, columns=genes.index).rename(index=str)


@pytest.fixture(scope="module")
def fitted(known):
    return scmimic.fit(known[1], method="scdesign", rng=0)


def t_test_scores(first, second, truth, thresholds):
    """The precision and recall of Welch's t test on the log CPM of non-zero counts."""
    moments, is_tested = [], True
    for counts in (first, second):
        logs = counts.astype(float)
        logs.data = np.log10(1 + 1e6 * logs.data / np.repeat(counts.sum(axis=1).A1, np.diff(counts.indptr)))
        n = np.maximum(logs.getnnz(axis=0), 2)
        mean = logs.sum(axis=0).A1 / n
        moments += [mean, np.sqrt(np.abs(logs.power(2).sum(axis=0).A1 - n * mean**2) / (n - 1)), n]
        is_tested &= n > max(5, round(0.05 * counts.shape[0]))
    p_values = stats.ttest_ind_from_stats(*(moment[is_tested] for moment in moments), equal_var=False).pvalue
    is_called = stats.false_discovery_control(p_values) < np.asarray(thresholds)[:, None]
    hits = (is_called & truth[is_tested]).sum(axis=1)
    return np.column_stack([hits / is_called.sum(axis=1), hits / truth.sum()])


def test_mixtures_agree_with_r(glia, shared):
    reference = pd.read_csv(shared("reference/scdesign_mixture_astrocytes.csv"), index_col="gene")
    ours = glia.marginals().query("cell_type == 'astrocytes'").set_index("gene").loc[reference.index]
    errors = np.abs(ours[["dropout_rate", "mu", "sigma"]].to_numpy() - reference[["rate", "mu", "sigma"]].to_numpy())
    assert (errors < 0.001).all(axis=1).mean() > 0.99
    assert (ours["status"][reference["mu"].isna()] == "boundary").all()


def test_true_de_genes_agree_with_r(glia, shared):
    reference = shared("reference/scdesign_true_de.txt").read_text().split()
    assert glia.effect_scores(*STATES).nlargest(1000).index.isin(reference).sum() >= 980


@pytest.mark.parametrize(("n_cells", "replicates"), [(64, 10), (128, 6), (256, 3), (512, 2), (1024, 2)])
def test_the_power_of_the_t_test_agrees_with_r(glia, shared, n_cells, replicates):
    reference = pd.read_csv(shared("reference/scdesign_power.csv")).query(f"source == 'rerun' and n_cells == {n_cells}")
    truth = glia.genes.isin(glia.effect_scores(*STATES).nlargest(1000).index)
    scores = []
    for seed in range(replicates):
        libraries = [glia.simulate({state: n_cells}, total_counts=1e8, rng=seed).X for state in STATES]
        scores.append(t_test_scores(*libraries, truth, reference["fdr"]))
    np.testing.assert_allclose(np.mean(scores, axis=0), reference[["precision", "recall"]], atol=0.05)


def test_known_parameters_are_recovered_from_real_and_simulated_cells(known, fitted):
    again = scmimic.fit(fitted.simulate(2000, rng=1), method="scdesign")
    for model in (fitted, again):
        errors = model.marginals().set_index("gene")[known[0].columns] - known[0]
        assert (errors.abs().max() < 0.1).all()
        assert (errors.mean().abs() < 0.015).all()


def test_counts_have_the_stated_means_and_library_sizes(known, fitted):
    sim = fitted.simulate(20_000, rng=2)
    counts, real_sizes = sim.X.toarray(), known[1].sum(axis=1)
    assert counts.sum() == pytest.approx(20_000 * real_sizes.mean(), rel=1e-6)
    errors = (counts.mean(axis=0) - fitted.marginals()["mean"]) / stats.sem(counts)
    assert errors.abs().max() < 4.5
    assert sim.obs["size_factor"].mean() == pytest.approx(1, abs=0.006)
    assert sim.obs["size_factor"].std() == pytest.approx(real_sizes.std() / real_sizes.mean(), rel=0.04)


def test_cells_differ_in_dropouts_as_when_they_are_placed_without_replacement():
    rng = np.random.default_rng(3)
    is_kept = rng.random((400, 500)) > rng.uniform(0.2, 0.9, 500) * rng.uniform(0.6, 1, (400, 1))
    model = scmimic.fit(rng.poisson(10 ** rng.normal(3, 0.2, is_kept.shape)) * is_kept, method="scdesign")
    rates, weights = model.marginals()["dropout_rate"], rng.choice(1 - is_kept.mean(axis=1), 3000)
    expected = np.zeros(3000)
    for rate in rates:
        expected[rng.choice(3000, rng.binomial(3000, rate), replace=False, p=weights / weights.sum())] += 1
    is_zero = model.simulate(3000, rng=3).X.toarray() == 0
    np.testing.assert_allclose(is_zero.mean(axis=0), rates, atol=0.04)
    assert is_zero.sum(axis=1).std() == pytest.approx(expected.std(), rel=0.06)


def test_libraries_are_pooled_or_separate(glia, tmp_path):
    cells = {"oligodendrocytes": 30, "astrocytes": 300}
    pooled = glia.simulate(cells, total_counts=5e7, rng=0)
    assert pooled.X.sum() == 5e7
    assert pooled.X[:30].sum() < 5e6
    separate = glia.simulate_separately(cells, total_counts={"astrocytes": 1e7, "oligodendrocytes": 2e7}, rng=0)
    assert (separate.X[:30].sum(), separate.X[30:].sum()) == (2e7, 1e7)
    assert separate.obs["cell_type"].tolist() == pooled.obs["cell_type"].tolist()
    assert separate.obs_names.equals(pooled.obs_names)
    assert separate.var_names.equals(glia.genes)
    separate.write_h5ad(tmp_path / "separate.h5ad")
    assert anndata.read_h5ad(tmp_path / "separate.h5ad").uns["scmimic"]["seed"] == 0


def test_new_genes_are_distributed_like_the_real_ones(fitted):
    real, model = fitted.marginals(), fitted.with_new_genes(5000, rng=0)
    new = model.marginals()
    mean, variance = real["mu"].mean(), real["mu"].var()
    assert stats.kstest(new["mu"], stats.gamma(mean**2 / variance, scale=variance / mean).cdf).pvalue > 0.001
    assert new["sigma"].isin(real["sigma"]).all()
    assert new["mu"].corr(new["dropout_rate"]) < -0.9
    assert model.simulate(10, rng=0).var_names[-1] == "gene_5000"
    assert len(fitted.with_new_genes().genes) == 300


def test_given_means_are_simulated(fitted):
    means = pd.Series(np.linspace(2, 3, 300)).rename(index="mine{}".format)
    cells = fitted.with_new_genes(means=means, rng=0).simulate(2000, rng=0)
    counts = pd.DataFrame(cells.X.toarray(), columns=cells.var_names)
    assert counts.columns.equals(means.index)
    assert (np.log10(counts.where(counts > 0)).mean() - means).std() < 0.015
    assert fitted.with_new_genes(means=[1, 2.5]).marginals()["mu"].tolist() == [1, 2.5]


def test_a_path_changes_the_genes_that_it_says(fitted, tmp_path):
    fitted.with_path(3, fraction=0.15, fold_change=(2, 4), up=2 / 3, rng=0).save(tmp_path / "path.scmimic")
    model = scmimic.load(tmp_path / "path.scmimic")
    sim = model.simulate(30_000, rng=0)
    truth = sim.varm["path_log2_fold_change"]
    assert truth.equals(model.path_log2_fold_change)
    assert ((truth > 0).sum().tolist(), (truth < 0).sum().tolist()) == ([30, 30], [15, 15])
    assert np.all((truth == 0) | ((truth.abs() >= 1) & (truth.abs() <= 2)))
    observed = np.log2(sim.to_df().groupby(sim.obs["state"], observed=True).mean()).diff().T
    np.testing.assert_allclose(observed[["state_2", "state_3"]], truth, atol=0.2)

    separate = model.simulate_separately({"state_1": 20, "state_3": 50}, total_counts=1e6, by="state")
    assert separate.to_df().sum(axis=1).groupby(separate.obs["state"], observed=True).sum().tolist() == [1e6, 1e6]
    assert separate.varm["path_log2_fold_change"].equals(truth)


def test_genes_and_cells_that_cannot_be_fitted():
    counts = np.array([[4, 0, 5, 0], [4, 0, 0, 5], [0, 0, 0, 0], [0, 0, 0, 0], [1, 2, 3, 4]])
    model = scmimic.fit(counts, cell_type=["A", "A", "A", "empty", "single"], method="scdesign")
    table = model.marginals()
    assert table["status"].tolist() == ["boundary"] + ["too_rare"] * 11
    assert table["dropout_rate"].tolist() == pytest.approx([1 / 3] + [1] * 11)
    assert model.simulate({"A": 100, "empty": 5, "single": 5}, rng=0).X.sum(axis=0).tolist() == [[600, 0, 0, 0]]
    assert model.effect_scores("A", "single").isna().all()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda model: model.effect_scores("all", "B"), KeyError, "no cell type 'B'"),
        (lambda model: model.with_new_genes(5, means=[1]), ValueError, "not both"),
        (lambda model: model.with_new_genes(means=[250]), ValueError, "log10"),
        (lambda model: model.with_new_genes(means=[np.nan]), ValueError, "log10"),
        (lambda model: model.with_new_genes(means=[]), ValueError, "at least one gene"),
        (lambda model: model.with_new_genes(means=2), TypeError, "for each gene"),
        (lambda model: model.with_path(1), ValueError, "n_states"),
        (lambda model: model.with_path(2, fraction=1.4), ValueError, "fraction must lie from 0 to 1"),
        (lambda model: model.with_path(2, fold_change=(5, 2)), ValueError, "lower bound first"),
        (lambda model: model.with_path(2).with_path(2), ValueError, "already"),
        (lambda model: model.path_log2_fold_change, ValueError, "no path"),
        (lambda model: model.simulate_separately({"all": 5}, total_counts={"B": 9}), KeyError, "name the groups"),
        (
            lambda model: model.simulate_separately({"all": 5}, total_counts=9, by="state"),
            ValueError,
            "by must be one of",
        ),
        (lambda model: model.simulate(100, counts_per_cell=5e10, rng=0), ValueError, "fewer counts"),
        (lambda model: model.simulate(10**11), MemoryError, "simulate_to"),
    ],
)
def test_bad_requests_are_refused(fitted, call, error, message):
    with pytest.raises(error, match=message):
        call(fitted)


def test_other_methods_have_no_mixture(pilot):
    model = scmimic.fit(pilot, cell_type="cell_type", method="scdesign2")
    for call in (lambda: model.effect_scores("B", "T"), lambda: model.with_new_genes(cell_type="B")):
        with pytest.raises(ValueError, match='method="scdesign"'):
            call()


def test_edits_apply_to_the_mixture(fitted):
    table = fitted.marginals()
    assert fitted.with_marginals(table) == fitted
    kept = fitted.subset(genes=["g7", "g2"]).marginals()
    assert kept[["mu", "sigma"]].to_numpy().tolist() == table.loc[[7, 2], ["mu", "sigma"]].to_numpy().tolist()
    edit = pd.DataFrame({"gene": ["g0"], "mean": [500], "dropout_rate": [0.5]})
    counts = fitted.with_marginals(edit).simulate(4000, rng=0).to_df()["g0"]
    assert (counts.mean(), (counts == 0).mean()) == pytest.approx((500, 0.5), rel=0.07)
    with pytest.raises(ValueError, match="sigma cannot be set"):
        fitted.with_marginals(table.assign(sigma=1))

    sim = fitted.with_de(fraction=0.2, rng=0).simulate(20_000, rng=0)
    observed = np.log2(sim.to_df().groupby(sim.obs["condition"], observed=True).mean()).diff().loc["treated"]
    np.testing.assert_allclose(observed, sim.varm["log2_fold_change"]["all"], atol=0.2)
