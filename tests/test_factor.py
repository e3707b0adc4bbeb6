"""The default model, on counts that NumPy draws from known parameters."""

import pickle

import numpy as np
import pandas as pd
import pytest
import scmimic
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import stats


def draw(rng, means, n_cells, *, theta=5.0, loadings=None, size_sd=0.35):
    """Negative binomial counts under a Gaussian copula, in cells of lognormal size."""
    loadings = np.zeros((len(means), 1)) if loadings is None else loadings
    scores = rng.normal(size=(n_cells, loadings.shape[1])) @ loadings.T
    scores += rng.normal(size=scores.shape) * np.sqrt(1 - (loadings**2).sum(1))
    expected = means * rng.lognormal(-(size_sd**2) / 2, size_sd, (n_cells, 1))
    if not loadings.any():
        return rng.negative_binomial(theta, theta / (theta + expected))
    return stats.nbinom.ppf(stats.norm.cdf(scores), theta, theta / (theta + expected)).astype(int)


def fit_types(**counts):
    labels = np.repeat(list(counts), [len(cells) for cells in counts.values()])
    return scmimic.fit(np.vstack(list(counts.values())), cell_type=labels, rng=0)


def marginals(model, cell_type="all"):
    return model.marginals().query("cell_type == @cell_type")


def simulate(model, cells, **options):
    return model.simulate(cells, rng=1, **options).X.toarray()


def test_recovers_means_dispersions_correlations_and_sizes():
    rng = np.random.default_rng(0)
    means, theta = np.geomspace(0.2, 10, 400), rng.uniform(2, 8, 400)
    loadings = rng.choice([-0.5, 0, 0.5], (400, 2), p=[0.2, 0.6, 0.2])
    model = scmimic.fit(draw(rng, means, 1000, theta=theta, loadings=loadings), find_groups=False, rng=0)
    fitted = marginals(model)
    assert model.method == "factor"
    assert np.median(abs(fitted["mean"] / means - 1)) < 0.04
    assert np.median((fitted["theta"] / theta)[means > 1]) == pytest.approx(1, abs=0.08)
    assert model.loadings("all").shape == (400, 3)

    pairs = np.triu_indices(400, 1)
    found, true = model.correlation("all", model.genes).to_numpy()[pairs], (loadings @ loadings.T)[pairs]
    assert np.sqrt(np.mean((found - true) ** 2)) < 0.025
    assert found @ true / (true @ true) == pytest.approx(1, abs=0.1)

    sizes = model.simulate(20_000, rng=1).obs["size_factor"]
    assert sizes.mean() == pytest.approx(1, abs=0.01)
    assert np.log(sizes).std() == pytest.approx(0.35, abs=0.02)


def test_independent_genes_get_no_correlation():
    model = scmimic.fit(draw(np.random.default_rng(1), np.geomspace(0.1, 5, 1000), 100), find_groups=False, rng=0)
    found = model.correlation("all", model.genes).to_numpy()[np.triu_indices(1000, 1)]
    assert found.std() < 0.015  # that of sample correlations is 0.1


@pytest.fixture(scope="module")
def lopsided():
    """A tenth of the cells are twice as deep and have a programme of their own."""
    rng = np.random.default_rng(2)
    means = np.geomspace(0.05, 30, 300)
    other = 2 * means * rng.choice([0.2, 1, 6], 300, p=[0.15, 0.7, 0.15])
    counts = np.vstack([draw(rng, means, 900), draw(rng, other, 100)])
    return counts, scmimic.fit(counts, find_groups=False, rng=0), other / means > 10


def test_stated_means_are_realised_under_skewed_factors_that_follow_depth(lopsided):
    counts, model, _ = lopsided
    simulated, stated = simulate(model, 40_000), marginals(model)["mean"].to_numpy()
    errors = simulated.std(0) / np.sqrt(len(simulated))
    assert (abs(simulated.mean(0) - stated) < 4 * errors + 0.02 * stated).all()
    assert stated.sum() == pytest.approx(counts.sum(1).mean())
    assert simulated.sum(1).mean() == pytest.approx(stated.sum(), rel=0.02)


def test_a_sub_population_survives(lopsided):
    counts, model, is_marker = lopsided
    real, simulated = (x[:, is_marker].sum(1) / x.sum(1) for x in (counts, simulate(model, 5_000)))
    low, high = np.median(real[:900]), np.median(real[900:])
    third = (high - low) / 3
    assert np.mean(simulated > low + 1.5 * third) == pytest.approx(0.1, abs=0.03)
    assert np.mean((simulated > low + third) & (simulated < high - third)) < 0.04


def test_a_given_size_brings_the_factors_that_go_with_it(lopsided):
    _, model, is_marker = lopsided
    sizes = np.repeat([0.5, 3.0], 500)
    cells = model.simulate(pd.DataFrame({"cell_type": "all", "size_factor": sizes}), rng=1)
    assert (cells.obs["size_factor"] == sizes).all()
    shares = cells.X[:, is_marker].sum(1) / cells.X.sum(1)
    assert shares[500:].mean() > 2 * shares[:500].mean()


def test_a_small_type_borrows_means_but_keeps_its_markers():
    rng = np.random.default_rng(3)
    common = np.geomspace(0.01, 3, 2000)
    own = common.copy()
    own[1000:1400:20] *= 30
    few = draw(rng, own, 15, size_sd=0)
    fitted = marginals(fit_types(many=draw(rng, common, 500), few=few), "few")["mean"].to_numpy()
    is_marker = own > common

    def error(means):
        return np.mean((np.sqrt(means) - np.sqrt(own))[~is_marker] ** 2)

    assert error(fitted) < 0.2 * error(few.mean(0))
    assert np.median((fitted / own)[is_marker]) == pytest.approx(1, abs=0.15)
    assert (fitted[few.sum(0) == 0] > 0).mean() > 0.99


@pytest.mark.parametrize("depth", [1, 1000])
@pytest.mark.parametrize("elsewhere", [0, 1e-3, 0.03])
def test_markers_keep_their_means_however_rare_in_other_types(depth, elsewhere):
    rng = np.random.default_rng(10)
    own = depth * np.geomspace(0.05, 30, 1000)
    other, markers = own.copy(), np.arange(700, 1000, 30)
    other[markers] *= elsewhere
    few = draw(rng, own, 30, theta=2.0)
    fitted = marginals(fit_types(many=draw(rng, other, 200, theta=2.0), few=few), "few")["mean"].to_numpy()
    np.testing.assert_allclose(fitted[markers], few.mean(0)[markers], rtol=0.05)


def test_a_gene_that_is_high_in_a_few_cells_stays_out_of_the_others():
    rng = np.random.default_rng(11)
    theta = np.where(np.arange(600) % 60 == 0, 0.03, 5.0)
    counts = draw(rng, np.full(600, 3.0), 100, theta=theta)
    simulated = simulate(scmimic.fit(counts, family="nb", rng=0), 2_000)
    assert np.mean(simulated[:, theta < 1] > 0) == pytest.approx(np.mean(counts[:, theta < 1] > 0), rel=0.2)


@pytest.mark.parametrize("n_cells", [1, 2, 9])
def test_a_tiny_type_borrows_factors_and_the_spread_of_sizes(n_cells):
    rng = np.random.default_rng(4)
    means, loadings = np.full(100, 5.0), np.r_[[0.7] * 10, [-0.7] * 10, [0] * 80][:, None]
    counts = draw(rng, means, 400 + n_cells, loadings=loadings)
    model = fit_types(many=counts[:400], few=counts[400:])
    assert model.correlation("few", model.genes[:2]).iloc[0, 1] > 0.2
    assert 0.2 < np.log(model.simulate({"few": 2_000}, rng=1).obs["size_factor"]).std() < 0.5


def test_a_panel_keeps_the_spread_of_its_library_sizes():
    counts = draw(np.random.default_rng(5), np.geomspace(0.3, 20, 33), 3000, theta=1.5, size_sd=0.2)
    spreads = [
        np.log(x.sum(1)).std() for x in (counts, simulate(scmimic.fit(counts, find_groups=False, rng=0), 20_000))
    ]
    assert spreads[1] == pytest.approx(spreads[0], rel=0.07)


def test_deep_reads_keep_their_depth_and_zeros():
    rng = np.random.default_rng(6)
    counts = draw(rng, np.geomspace(1, 50_000, 500), 60, theta=0.4) * (rng.random((60, 500)) > 0.3)
    simulated = simulate(scmimic.fit(counts, find_groups=False, rng=0), 3_000)
    assert simulated.mean() == pytest.approx(counts.mean(), rel=0.04)
    assert np.mean(simulated == 0) == pytest.approx(np.mean(counts == 0), abs=0.03)


def test_depth_extrapolates_from_a_shallow_pilot():
    rng = np.random.default_rng(7)
    deep = draw(rng, np.geomspace(0.01, 10, 2000), 500, theta=2.0)
    model = scmimic.fit(rng.binomial(deep, 0.25), find_groups=False, rng=0)
    simulated = simulate(model, 3_000, counts_per_cell=deep.sum(1).mean())
    assert (simulated > 0).sum(1).mean() == pytest.approx((deep > 0).sum(1).mean(), rel=0.02)


def test_one_odd_cell_makes_no_factor():
    rng = np.random.default_rng(8)
    means = np.full(600, 3.0)
    odd = draw(rng, means * rng.lognormal(0, 2, 600), 1)
    loadings = scmimic.fit(np.vstack([draw(rng, means, 60), odd]), find_groups=False, rng=0).loadings("all")
    assert all(abs(stats.spearmanr(loadings[factor], odd[0]).statistic) < 0.5 for factor in loadings.columns[1:])


def test_the_model_does_not_grow_with_the_cells():
    rng = np.random.default_rng(9)
    sizes = [
        len(pickle.dumps(scmimic.fit(draw(rng, np.full(300, 1.0), n), find_groups=False, rng=0))) for n in (300, 10_000)
    ]
    assert sizes[1] < 1.3 * sizes[0]


def test_without_a_copula_cells_still_have_sizes(pilot):
    model = scmimic.fit(pilot, cell_type="cell_type", copula=False, rng=0)
    assert (model.summary()["rank"] == 0).all()
    assert np.log(model.simulate(2_000, rng=1).obs["size_factor"]).std() > 0.2


@pytest.mark.parametrize(("family", "allowed"), [("poisson", {"poisson"}), ("nb", {"poisson", "nb"})])
def test_a_forced_family_holds(pilot, family, allowed):
    fitted = scmimic.fit(pilot, cell_type="cell_type", family=family, rng=0).marginals()
    assert {family} <= set(fitted["family"]) - {"zero"} <= allowed


@given(
    arrays.arrays(
        np.int32,
        st.tuples(st.integers(1, 120), st.integers(1, 12)),
        elements=st.sampled_from([0, 0, 1, 2, 7, 300, 1_000_000]),
    ).filter(np.any),
    st.integers(1, 4),
    st.integers(0, 3),
)
def test_odd_matrices_give_a_model_of_their_depth(counts, n_types, noise):
    counts = counts + np.random.default_rng(0).integers(0, noise + 1, counts.shape)
    model = scmimic.fit(counts, cell_type=np.arange(len(counts)) % n_types, rng=0)
    summary = model.summary()
    np.testing.assert_allclose(summary["counts_per_cell"], summary["library_size"], rtol=1e-5)
    assert model.simulate(20, counts_per_cell=100, rng=1).obs["size_factor"].gt(0).all()


def test_a_fit_at_a_quarter_of_the_depth_predicts_the_genes_detected_at_full_depth(dataset):
    real = dataset("pbmc_facs_10x")
    model = scmimic.fit(scmimic.thin(real, 0.25, rng=0), cell_type="cell_type", rng=0)
    cells = model.simulate(real.obs["cell_type"].value_counts(), total_counts=float(real.X.sum()), rng=0)
    assert np.median(cells.X.getnnz(1)) == pytest.approx(np.median(real.X.getnnz(1)), rel=0.05)
