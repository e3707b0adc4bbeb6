"""What `simulate` returns, and that it has the model's parameters."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scmimic
from scipy import special, stats


def test_the_output_is_sparse_anndata_with_the_input_genes(pilot, model):
    cells = model.simulate(10, rng=1)
    assert (cells.X.format, cells.X.dtype, cells.X.indices.dtype) == ("csr", np.int32, np.int32)
    cells.X.check_format()
    assert cells.X.data.min() > 0
    assert cells.var_names.equals(pilot.var_names)
    assert cells.obs_names.is_unique
    assert cells[:, "g0"].X.nnz == 0
    assert cells.uns["scmimic"]["seed"] == 1


def test_seeds_repeat_on_any_number_of_threads(pilot, model, method):
    expected = model.simulate(5_000, rng=3).X
    for n_threads in (1, 3, 81):
        assert scmimic.fit(pilot, cell_type="cell_type", method=method, rng=0, n_threads=n_threads) == model
        assert (expected != model.simulate(5_000, rng=3, n_threads=n_threads).X).nnz == 0
    assert (expected != model.simulate(5_000, rng=4).X).nnz > 0


@pytest.mark.parametrize("rng", [None, np.random.default_rng(0), np.random.SeedSequence(5), 2**70])
def test_the_recorded_seed_repeats_the_result(pilot, rng):
    model = scmimic.fit(pilot, cell_type="cell_type", rng=rng)
    assert scmimic.fit(pilot, cell_type="cell_type", rng=model.seed) == model
    cells = model.simulate(50, rng=rng)
    assert (model.simulate(50, rng=cells.uns["scmimic"]["seed"]).X != cells.X).nnz == 0


def test_numbers_of_each_type(model):
    def numbers(*args, **options):
        return model.simulate(*args, rng=0, **options).obs["cell_type"].value_counts().to_dict()

    assert numbers({"T": 7, "B": 3, "NK": 0}) == {"T": 7, "B": 3}
    assert numbers(pd.Series({"NK": 2})) == {"NK": 2}
    assert numbers(1e3, exact_shares=True) == {"B": 300, "NK": 200, "T": 500}
    assert numbers(101, proportions={"B": 0.9, "NK": 0.1}, exact_shares=True) == {"B": 91, "NK": 10}
    drawn = [model.simulate(100, rng=seed).obs["cell_type"].eq("B").sum() for seed in range(200)]
    np.testing.assert_allclose([np.mean(drawn), np.var(drawn)], [30, 21], rtol=0.25)


def test_a_table_of_cells_keeps_its_order(pilot, model):
    cells = model.simulate(pilot.obs.assign(size_factor=np.tile([0.1, 10], 200)), rng=0)
    assert list(cells.obs["cell_type"]) == list(pilot.obs["cell_type"])
    depth = cells.X.sum(1).A1
    assert 80 < depth[1::2].sum() / depth[::2].sum() < 125


def test_depth_is_met_when_the_shares_change(model):
    # The R package scales by the overall mean depth, and misses this.
    cells = model.simulate(30_000, proportions={"B": 0.05, "NK": 0.95}, counts_per_cell=2_000, rng=0)
    assert cells.X.sum() == pytest.approx(6e7, rel=0.01)
    natural = model.summary()["counts_per_cell"] @ cells.obs["cell_type"].value_counts().reindex(
        ["B", "NK", "T"]
    ).fillna(0)
    assert cells.uns["scmimic"]["depth_factor"] == pytest.approx(6e7 / natural, rel=1e-5)
    assert model.simulate(30_000, total_counts=1e6, rng=0).X.sum() == pytest.approx(1e6, rel=0.01)


def test_an_exact_total_keeps_the_dispersion(model):
    # In the R package every cell gets the same level of a correlated gene, so all are Poisson.
    plain = model.simulate({"T": 20_000}, counts_per_cell=400, rng=0).X.toarray()
    exact = model.simulate({"T": 20_000}, counts_per_cell=400, exact_total=True, rng=1).X.toarray()
    assert exact.sum() == 8_000_000
    common = plain.mean(0) > 0.5
    np.testing.assert_allclose(exact.mean(0)[common], plain.mean(0)[common], rtol=0.06)
    np.testing.assert_allclose(exact.var(0)[common], plain.var(0)[common], rtol=0.15)
    assert exact.sum(1).std() == pytest.approx(plain.sum(1).std(), rel=0.15)


@pytest.fixture(scope="module")
def correlated():
    """Counts from a known Gaussian copula, made with SciPy."""
    correlation = np.array([[1, 0.7, -0.4, 0], [0.7, 1, -0.2, 0], [-0.4, -0.2, 1, 0], [0, 0, 0, 1]])
    scores = np.random.default_rng(0).multivariate_normal(np.zeros(4), correlation, 8_000)
    return correlation, stats.nbinom.ppf(special.ndtr(scores), 2, 2 / (2 + np.array([30, 2_000, 100, 10])))


@pytest.mark.parametrize("jitter", [True, False])
def test_scdesign2_recovers_and_reproduces_correlations(correlated, jitter):
    correlation, counts = correlated
    model = scmimic.fit(counts, method="scdesign2", jitter=jitter, rng=0)
    np.testing.assert_allclose(model.correlation("all", model.genes), correlation, atol=0.035)
    ours = stats.spearmanr(model.simulate(40_000, rng=0).X.toarray()).statistic
    np.testing.assert_allclose(ours, stats.spearmanr(counts).statistic, atol=0.025)


def test_without_a_copula_genes_are_independent(correlated):
    model = scmimic.fit(correlated[1], method="scdesign2", copula=False, rng=0)
    np.testing.assert_array_equal(model.correlation("all", model.genes), np.eye(4))
    np.testing.assert_allclose(np.corrcoef(model.simulate(40_000, rng=0).X.toarray().T), np.eye(4), atol=0.02)


def test_the_copula_is_the_correlation_of_normal_scores_with_more_genes_than_cells():
    counts = np.random.default_rng(1).negative_binomial(3, 0.3, (130, 400))
    model = scmimic.fit(counts, method="scdesign2", family="nb", jitter=False, rng=0)
    fitted = model.marginals()
    marginal = stats.nbinom(fitted["theta"], fitted["theta"] / (fitted["theta"] + fitted["mu"]))
    scores = special.ndtri(np.clip((marginal.cdf(counts - 1) + marginal.cdf(counts)) / 2, 1e-5, 1 - 1e-5))
    np.testing.assert_allclose(model.correlation("all", model.genes), np.corrcoef(scores.T), atol=2e-4)
    # The factors are a triangle, not the scores of real cells.
    assert not np.triu(model.loadings("all"), 1).any()
    simulated = np.corrcoef(model.simulate(20_000, rng=0).X.toarray().T)
    assert np.abs(simulated - np.corrcoef(scores.T)).mean() < 0.012


@pytest.mark.parametrize("method", ["factor", "scdesign2"], indirect=True)
def test_the_counts_are_not_copied_on_their_way_to_numpy(model):
    tracemalloc.start()
    cells = model.simulate(100_000, counts_per_cell=1e5, rng=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < cells.X.data.nbytes


@pytest.mark.parametrize(
    ("n_cells", "options", "error", "message"),
    [
        (0, {}, ValueError, "n_cells must be a whole number of at least 1"),
        (2.5, {}, ValueError, "whole number"),
        ("10", {}, TypeError, "must be a number"),
        ({"B": -1}, {}, ValueError, "at least 0"),
        ({}, {}, ValueError, "no cells"),
        ({"DC": 5}, {}, KeyError, 'no cell type is named "DC".*"B", "NK", "T"'),
        (pd.DataFrame({"cell_type": ["DC"]}), {}, KeyError, "no cell_type 'DC'"),
        (pd.DataFrame({"leiden": ["B"]}), {}, KeyError, "needs a column 'cell_type'"),
        (pd.DataFrame({"cell_type": ["B"], "size_factor": np.nan}), {}, ValueError, "size factor in row 0"),
        (10, {"proportions": {"B": 0.5}}, ValueError, "add up to 0.5"),
        (10, {"proportions": {"B": np.nan}}, ValueError, "from 0 to 1"),
        ({"B": 1}, {"proportions": {"B": 1}}, ValueError, "already gives the types"),
        (10, {"counts_per_cell": 0}, ValueError, "positive"),
        (10, {"total_counts": np.inf}, ValueError, "positive"),
        (10, {"counts_per_cell": 1, "total_counts": 1}, ValueError, "not both"),
        (10, {"counts_per_cell": 1e13}, ValueError, "too large for 32-bit"),
        (10, {"depth": 5}, TypeError, "unknown option 'depth'.*counts_per_cell"),
        (10**10, {}, MemoryError, "GB of memory.*simulate_to"),
        (10**10, {"exact_total": True}, MemoryError, "GB of memory.*simulate_to"),
        (10**15, {}, ValueError, "the limit is"),
    ],
)
def test_a_bad_request_is_named(model, n_cells, options, error, message):
    with pytest.raises(error, match=message):
        model.simulate(n_cells, **options)


def test_a_count_that_overflows_is_an_error():
    counts = np.random.default_rng(0).negative_binomial(0.05, 0.05 / 1e4, (200, 1))
    with pytest.raises(ValueError, match="exceeds 2147483647"):
        scmimic.fit(counts, method="scdesign2", rng=0).simulate(1_000, counts_per_cell=5e8, rng=0)


@pytest.mark.parametrize("call", ["simulate", "simulate_lazy"])
def test_a_warning_comes_once_and_points_at_the_call(model, call):
    with pytest.warns(UserWarning, match="has no 'batch'") as caught:
        getattr(model, call)(pd.DataFrame({"cell_type": ["B"], "batch": "x"}), exact_total=True, rng=0)
    assert [warning.filename for warning in caught] == [__file__]
