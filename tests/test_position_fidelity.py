"""What a fit with positions learns from many genes together, on counts whose truth is known."""

import numpy as np
import pandas as pd
import pytest
import scmimic
from scipy import stats


def correlation(counts):
    """The mean one among every second gene."""
    pairs = np.corrcoef(np.log1p(counts[:, ::2]).T)
    return pairs[np.triu_indices_from(pairs, 1)].mean()


def at(t):
    return pd.DataFrame({"pseudotime": t})


@pytest.fixture(scope="module")
def fanning():
    """Every gene has one distribution throughout, but two halves of the genes oppose each other more and more."""
    rng = np.random.default_rng(0)
    t, signs = rng.random(2_000), np.resize([1, -1], 300)
    shares = (0.05 + 0.5 * t)[:, None]
    logs = np.sqrt(shares) * np.outer(rng.normal(size=len(t)), signs)
    logs += np.sqrt(1 - shares) * rng.normal(size=logs.shape)
    counts = rng.poisson(4 * np.exp(0.5 * logs))
    return counts, t, scmimic.fit(counts, pseudotime=t, rng=0)


def test_genes_vary_together_as_much_as_they_do_at_each_position(fanning):
    counts, t, model = fanning
    drawn = model.simulate(at(np.tile(t, 3)), rng=0).X.toarray()
    real = [correlation(counts[third]) for third in (t < 0.33, t > 0.67)]
    assert real[1] > 2.5 * real[0]
    ours = [correlation(drawn[np.tile(third, 3)]) for third in (t < 0.33, t > 0.67)]
    assert ours == pytest.approx(real, abs=0.03)


def test_flat_genes_have_one_distribution_whatever_the_amplitude(fanning):
    flat = fanning[2].without("pseudotime")
    early, late = (flat.simulate(at(np.full(20_000, t)), rng=1).X.toarray() for t in (0.05, 0.95))
    assert late.mean(axis=0) == pytest.approx(early.mean(axis=0), rel=0.005)
    assert late.var(axis=0) == pytest.approx(early.var(axis=0), rel=0.01)


def test_depth_is_not_taken_for_amplitude():
    rng = np.random.default_rng(5)

    def draw(t):
        logs = 0.4 * np.outer(rng.normal(size=len(t)), np.resize([1, -1], 300)) + rng.normal(0, 0.3, (len(t), 300))
        return rng.poisson(0.1 * 10 ** t[:, None] * np.exp(logs))

    t = rng.random(3_000)
    model = scmimic.fit(draw(t), pseudotime=t, rng=0)
    shallow, deep = (np.full(8_000, t) for t in (0.1, 0.9))
    ours = [correlation(model.simulate(at(t), rng=0).X.toarray()) for t in (shallow, deep)]
    assert ours[1] / ours[0] == pytest.approx(correlation(draw(deep)) / correlation(draw(shallow)), rel=0.25)


def test_a_peak_on_one_of_a_few_days_is_kept():
    rng = np.random.default_rng(6)
    days, peaks = rng.integers(0, 8, 3_000), rng.normal(0, 0.1, 1_000)
    model = scmimic.fit(rng.poisson(np.exp(np.outer(days == 3, peaks))), pseudotime=days, rng=0)
    curves = np.log(model.curves(model.genes, at=at(np.arange(8))).to_numpy())
    assert (curves[3] - np.delete(curves, 3, axis=0).mean(axis=0)) @ peaks / (peaks @ peaks) > 0.65


def test_poisson_genes_with_weak_curves_stay_poisson_and_favour_the_true_order():
    rng = np.random.default_rng(0)
    t = rng.random(60)
    counts = rng.poisson(np.exp(2 + np.outer(np.sin(5 * t), rng.normal(0, 0.08, 500))))
    true, permuted = (scmimic.fit(counts, pseudotime=order, rng=0) for order in (t, rng.permutation(t)))
    assert (true.marginals()["family"] == "poisson").mean() > 0.7
    assert true.aic < permuted.aic
    assert true.bic < permuted.bic


def test_one_odd_cell_bends_no_curves():
    rng = np.random.default_rng(1)
    t = np.r_[0.2 * rng.random(50), 0.5, 0.8 + 0.2 * rng.random(50)]
    logs = np.outer(np.r_[rng.normal(size=50), 5, rng.normal(size=50)], rng.normal(0, 0.3, 1_000))
    model = scmimic.fit(rng.poisson(2 * np.exp(logs)), pseudotime=t, rng=0)
    curves = np.log(model.curves(model.genes, at=at(np.linspace(0.1, 0.9, 50))))
    assert (curves.max() - curves.min()).median() < 0.3


def test_cells_at_a_sparse_end_are_as_deep_as_the_real_ones():
    rng = np.random.default_rng(2)
    t = np.r_[0.1 * rng.random(25), 0.5 + 0.5 * rng.random(400)]
    profiles = rng.gamma(1, 1, 1_500) * np.array([rng.lognormal(0, 0.7, 1_500), np.ones(1_500)])
    depths = np.where(t < 0.3, 400, 2_000)
    means = (profiles / profiles.sum(axis=1, keepdims=True))[(t > 0.3).astype(int)] * depths[:, None]
    early = scmimic.fit(rng.poisson(means), pseudotime=t, rng=0).simulate(at(np.tile(t[:25], 40)), rng=0)
    assert early.X.sum() / early.n_obs == pytest.approx(400, rel=0.03)


def test_a_small_type_learns_its_means_from_the_near_end_of_its_neighbour():
    rng = np.random.default_rng(3)
    t, types = np.r_[rng.random(600), 1 + 0.02 * rng.random(20)], np.repeat(["path", "tip"], [600, 20])
    means = rng.gamma(2, 0.3, 1_000) * np.exp(np.outer(t - 0.5, rng.normal(0, 0.8, 1_000)))
    counts, truth = rng.poisson(means), means[600:].mean(axis=0)

    def error(**options):
        genes = scmimic.fit(counts, cell_type=types, rng=0, **options).marginals()
        return np.mean((genes.query("cell_type == 'tip'")["mean"] - truth) ** 2 / truth)

    assert error(pseudotime=t) < 0.5 * error()


def test_genes_with_noisy_curves_vary_as_much_as_the_real_ones():
    rng = np.random.default_rng(4)
    t = rng.random(60)
    waves = stats.zscore(np.cos(np.pi * np.outer(t, [1, 2, 3])))
    counts = rng.poisson(10 * np.exp(waves @ rng.normal(0, 0.08, (3, 2_000))) * rng.gamma(10, 0.1, (60, 2_000)))
    drawn = scmimic.fit(counts, pseudotime=t, rng=0).simulate(at(np.tile(t, 30)), rng=0).X.toarray()
    assert drawn.var(axis=0).mean() == pytest.approx(counts.var(axis=0, ddof=1).mean(), rel=0.025)


def test_curves_predict_held_out_cells_in_every_large_type(dataset):
    adata = dataset("paul15_marsseq_traj")
    inside = adata.obs["pseudotime"].between(*adata.obs["pseudotime"].quantile([0.005, 0.995]))
    for offset in range(2):
        is_held_out = inside & (np.arange(adata.n_obs) % 2 == offset)
        model = scmimic.fit(adata[~is_held_out], cell_type="cell_type", pseudotime="pseudotime", rng=0)
        for name in ["Erythrocyte", "Monocytes", "Basophils", "GMP", "Neutrophils"]:
            cells = adata[is_held_out & (adata.obs["cell_type"] == name)]
            counts = cells.X.toarray()

            def log_likelihood(each, cells=cells, counts=counts):
                means = each.curves(each.genes, at=cells.obs).to_numpy() + 1e-4
                means *= (counts.sum(axis=1) / means.sum(axis=1))[:, None]
                return stats.nbinom.logpmf(counts, 5, 5 / (5 + means)).sum()

            assert log_likelihood(model) > log_likelihood(model.without("pseudotime")), name
