"""The built-in DE tests against SciPy and statsmodels."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import optimize, special, stats
from scmimic.design import de_test
from statsmodels.stats.proportion import proportions_ztest

TESTS = ["wilcoxon", "t_nonzero", "hurdle", "nb", "proportion", "pseudobulk"]


def made_up(n_cells=240, n_genes=50, *, most=300, theta=2.0, size_sd=0.5, log_sd=0.4, seed=0):
    """Unequal groups in random order, with genes from rare to deep."""
    rng = np.random.default_rng(seed)
    group = (rng.random(n_cells) < 0.35).astype(int)
    means = np.geomspace(0.03, most, n_genes) * rng.lognormal(0, size_sd, (n_cells, 1))
    means *= np.exp(group[:, None] * rng.normal(0, log_sd, n_genes))
    return rng.poisson(means * rng.gamma(theta, 1 / theta, means.shape)), group


def log_cpm(counts):
    return np.log10(counts / counts.sum(axis=1, keepdims=True) * 1e6 + 1)


@pytest.mark.parametrize("most", [1, 3_000])
def test_wilcoxon_of_equal_groups_is_scipys(most):
    counts, group = made_up(most=most)
    counts, group = counts[np.argsort(-group)][: 2 * group.sum()], np.repeat([1, 0], group.sum())
    counts[0] = 0
    values = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    expected = stats.mannwhitneyu(values[group == 0], values[group == 1], method="asymptotic").pvalue
    expected[(counts > 0).sum(axis=0) < 3] = np.nan
    np.testing.assert_allclose(de_test(counts, group), expected, rtol=1e-9)


def test_wilcoxon_of_unequal_groups_keeps_its_level_for_rare_genes():
    rng = np.random.default_rng(0)
    counts, group = rng.poisson(np.r_[np.full(10, 500), np.full(20_000, 0.03)], (300, 20_010)), np.arange(300) < 25
    values = counts / counts.sum(axis=1, keepdims=True)
    ours, normal = de_test(counts, group), stats.mannwhitneyu(values[group], values[~group], method="asymptotic").pvalue
    np.testing.assert_allclose(ours[:10], normal[:10], rtol=1e-9)
    assert (normal < 0.001).mean() > 0.004
    assert (ours < 0.001).mean() < 0.001
    # Against twice the tail of the permutation distribution, where the normal one is far off.
    genes = np.flatnonzero((normal > 1e-5) & (normal < 1e-3) & ours.notna())
    ranks, shuffled = stats.rankdata(values[:, genes], axis=0), rng.permuted(np.tile(group, (30_000, 1)), axis=1)
    permutation = 2 * (shuffled @ ranks >= group @ ranks).mean(axis=0)
    assert np.median(normal[genes] / permutation) < 0.1
    assert np.median(ours.iloc[genes] / permutation) == pytest.approx(1, abs=0.4)


@pytest.mark.parametrize(("n_cells", "log_sd"), [(240, 0.4), (9_000, 0.05)])
def test_t_nonzero_is_welchs_on_the_positive_values(n_cells, log_sd):
    counts, group = made_up(n_cells, log_sd=log_sd)
    expected = np.full(counts.shape[1], np.nan)
    for gene, values in enumerate(log_cpm(counts).T):
        parts = [values[(group == at) & (values > 0)] for at in (0, 1)]
        if all(len(part) > max(5, 0.05 * (group == at).sum()) for at, part in enumerate(parts)):
            expected[gene] = stats.ttest_ind(*parts, equal_var=False).pvalue
    assert 0 < np.isnan(expected).sum() < 15
    np.testing.assert_allclose(de_test(counts, group, test="t_nonzero"), expected, rtol=1e-5)


def test_proportion_is_statsmodels():
    counts, group = made_up(most=3)
    seen = np.array([(counts[group == at] > 0).sum(axis=0) for at in (0, 1)])
    expected = [
        proportions_ztest(of_gene, np.bincount(group))[1] if of_gene.sum() >= 3 else np.nan for of_gene in seen.T
    ]
    np.testing.assert_allclose(de_test(counts, group, test="proportion"), expected, rtol=1e-9)


def test_hurdle_adds_the_likelihood_ratios_of_statsmodels():
    counts, group = made_up(most=3_000)
    ours, design, n_parts = de_test(counts, group, test="hurdle").to_numpy(), sm.add_constant(group), set()
    for gene, values in enumerate(log_cpm(counts).T):
        is_seen, parts = values > 0, []
        table = pd.crosstab(group, is_seen).to_numpy()
        if is_seen.sum() < 3:
            continue
        if not is_seen.all():
            parts.append(stats.chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic)
        if table.min() > 0 and parts:
            assert parts[0] == pytest.approx(sm.Logit(is_seen, design).fit(disp=0).llr, abs=1e-6)
        if table[:, -1].min() > 0:
            full, null = (sm.OLS(values[is_seen], design[is_seen, :n]).fit() for n in (2, 1))
            parts.append(2 * (full.llf - null.llf) * (is_seen.sum() - 2.5) / is_seen.sum())
        n_parts.add(len(parts))
        assert ours[gene] == pytest.approx(stats.chi2.sf(sum(parts), len(parts)), rel=1e-7)
    assert n_parts == {1, 2}


@pytest.mark.parametrize(("theta", "size_sd", "most"), [(2.0, 0.5, 30), (0.3, 1.5, 1e5), (1e4, 0.3, 10)])
def test_nb_is_the_likelihood_ratio_of_statsmodels(theta, size_sd, most):
    counts, group = made_up(n_genes=12, theta=theta, size_sd=size_sd, most=most)
    counts, group = counts[counts.any(axis=1)], group[counts.any(axis=1)]
    design, offset = sm.add_constant(group), np.log(counts.sum(axis=1))

    def maximum(gene, n_terms):
        def cost(log_alpha):
            family = sm.families.NegativeBinomial(alpha=np.exp(log_alpha))
            return -sm.GLM(gene, design[:, :n_terms], family, offset=offset).fit().llf

        return -optimize.minimize_scalar(cost, bounds=(-13, 6), options={"xatol": 1e-2}).fun

    ours = de_test(counts, group, test="nb").dropna()
    assert len(ours) >= 11
    with warnings.catch_warnings(action="ignore"):
        expected = [2 * (maximum(gene, 2) - maximum(gene, 1)) for gene in counts.T[ours.index.astype(int)]]
    np.testing.assert_allclose(stats.chi2.isf(ours, 1), expected, atol=2e-3, rtol=1e-4)


def by_donor(n_genes, paired, *, seed=0):
    """Null genes whose donors vary more for some than for others; also the sums of each sample."""
    rng = np.random.default_rng(seed)
    samples = pd.DataFrame({"group": np.arange(8) % 2, "donor": np.arange(8) // 2 if paired else np.arange(8)})
    sds = 0.3 / np.sqrt(rng.chisquare(8, n_genes) / 8)
    effects = rng.normal(0, sds, (8, n_genes))[samples["donor"]] + rng.normal(0, sds / 2, (8, n_genes))
    sample = np.repeat(np.arange(8), rng.integers(15, 30, 8))
    counts = rng.poisson(np.geomspace(0.3, 30, n_genes) * np.exp(effects)[sample])
    return counts, samples.iloc[sample].to_numpy().T, samples, pd.DataFrame(counts).groupby(sample).sum().to_numpy()


def linear_fits(sums, factors, samples, paired):
    logs = np.log((sums + 0.5) / factors[:, None])
    blocks = pd.get_dummies(samples["donor"]).to_numpy(float) if paired else np.ones((8, 1))
    return logs, [sm.OLS(gene, np.column_stack([samples["group"], blocks])).fit() for gene in logs.T]


@pytest.mark.parametrize("paired", [False, True])
def test_pseudobulk_of_few_genes_is_a_linear_model(paired):
    counts, (group, donor), samples, sums = by_donor(30, paired)
    fits = linear_fits(sums, sums.sum(axis=1), samples, paired)[1]
    ours = de_test(counts, group, test="pseudobulk", donor=donor)
    np.testing.assert_allclose(ours, [fit.pvalues[0] for fit in fits], rtol=1e-8)


@pytest.mark.parametrize("paired", [False, True])
def test_pseudobulk_moderates_variances_by_smyths_formulas(paired):
    counts, (group, donor), samples, sums = by_donor(401, paired)
    logs, fits = linear_fits(sums, sums.sum(axis=1), samples, paired)
    half, variances = fits[0].df_resid / 2, np.array([fit.scale for fit in fits])
    ordered = pd.Series(np.log(variances) - special.digamma(half) + np.log(half)).iloc[np.argsort(logs.sum(axis=0))]
    trend = ordered.rolling(101, center=True, min_periods=1).mean()
    excess = ((ordered - trend) ** 2).sum() / 400 - special.polygamma(1, half)
    prior_half = optimize.brentq(lambda x: special.polygamma(1, x) - excess, 0.01, 500)
    priors = np.exp(trend.sort_index().to_numpy() + special.digamma(prior_half)) / prior_half
    moderated = (prior_half * priors + half * variances) / (prior_half + half)
    t = np.array([fit.tvalues[0] for fit in fits]) * np.sqrt(variances / moderated)
    ours = de_test(counts, group, test="pseudobulk", donor=donor)
    np.testing.assert_allclose(ours, 2 * stats.t.sf(np.abs(t), 2 * (half + prior_half)), rtol=1e-4)


@pytest.mark.parametrize("paired", [False, True])
def test_pseudobulk_holds_its_level_where_a_test_of_cells_does_not(paired):
    counts, (group, donor), _, _ = by_donor(4_000, paired, seed=1)
    assert (de_test(counts, group, test="pseudobulk", donor=donor) < 0.05).mean() == pytest.approx(0.05, abs=0.015)
    assert (de_test(counts, group) < 0.05).mean() > 0.15


def test_pseudobulk_holds_its_level_when_one_group_is_deeper():
    rng = np.random.default_rng(0)
    group = np.arange(16) % 2
    counts = rng.poisson(np.geomspace(0.2, 50, 4_000) * (1 + 4 * group[:, None]) * rng.lognormal(0, 0.2, (16, 4_000)))
    assert (de_test(counts, group, test="pseudobulk", donor=np.arange(16) // 2).dropna() < 0.05).mean() < 0.065


@pytest.mark.parametrize("test", TESTS)
def test_threads_and_the_order_of_groups_change_nothing(test):
    counts, group = made_up(n_genes=300)
    donor = np.arange(len(group)) % 5
    one = de_test(counts, group, test=test, donor=donor, n_threads=1)
    pd.testing.assert_series_equal(one, de_test(counts, group, test=test, donor=donor, n_threads=3), check_exact=True)
    np.testing.assert_allclose(one, de_test(counts, 1 - group, test=test, donor=donor), rtol=1e-6)


@given(
    arrays(np.int64, st.tuples(st.integers(2, 14), st.integers(1, 4)), elements=st.sampled_from([0, 1, 2, 2**31 - 1]))
)
def test_degenerate_counts_give_p_values_or_nan(counts):
    cells = np.arange(len(counts))
    for test in TESTS:
        p_values = de_test(counts, cells % 2, test=test, donor=cells // 3)
        assert (p_values.isna() | p_values.between(0, 1)).all()
        assert p_values[~counts.any(axis=0)].isna().all()


def test_bad_input_is_refused(pilot):
    two = pilot[pilot.obs["cell_type"] != "T"]
    with pytest.raises(ValueError, match="two groups"):
        de_test(pilot, "cell_type")
    with pytest.raises(ValueError, match="test must be one of"):
        de_test(two, "cell_type", test="t")
    with pytest.raises(KeyError, match="donor"):
        de_test(two, "cell_type", test="pseudobulk")
    with pytest.raises(ValueError, match="normalised"):
        de_test(two.X / 3, two.obs["cell_type"].to_numpy())
