"""scDesign2's marginal fits against R, SciPy and known parameters."""

import anndata
import numpy as np
import pandas as pd
import pytest
import rdata
import scmimic
from scipy import optimize, stats


def fit_columns(counts, **options):
    return scmimic.fit(counts, method="scdesign2", rng=0, **options).marginals()


def log_likelihood(counts, mu, theta, pi):
    plain = stats.poisson(mu) if theta > 1e8 else stats.nbinom(theta, theta / (theta + mu))
    log_mass = np.log1p(-pi) + plain.logpmf(counts)
    return np.where(counts == 0, np.logaddexp(np.log(max(pi, 1e-300)), log_mass), log_mass).sum()


def draw(rng, n, mu, theta, pi):
    levels = mu if np.isinf(theta) else rng.gamma(theta, mu / theta, n)
    return rng.poisson(levels, n) * (rng.random(n) >= pi)


def read_counts(path):
    if path.suffix == ".h5ad":
        return anndata.read_h5ad(path)
    counts = rdata.read_rds(path).to_pandas().T.rename(columns=str.strip).reset_index(drop=True).rename(index=str)
    return anndata.AnnData(counts.astype(int), obs=pd.DataFrame({"cell_type": path.stem}, index=counts.index))


@pytest.mark.parametrize(
    ("files", "agreement"),
    [
        (["haber_intestine_10x_demo.h5ad"], 1),
        (["formats/astrocytes.rds", "formats/oligodendrocytes.rds"], 0.925),
    ],
)
def test_fits_agree_with_r(shared, files, agreement):
    reference = pd.read_csv(shared("reference/scdesign2_marginals.csv"), keep_default_na=False)
    reference = reference[reference["file"].isin(files)].astype({"theta": float})
    reference["gene"] = reference["gene"].str.strip()
    pilots = [read_counts(shared(f"data/{file}")) for file in files]
    fitted = pd.concat([fit_columns(adata, cell_type="cell_type") for adata in pilots])
    both = reference.merge(fitted, on=["cell_type", "gene"], suffixes=("_r", ""))
    assert len(both) == len(reference) > 1000
    assert (both["family"] != "zero").all()
    same = (np.isinf(both["theta"]) == np.isinf(both["theta_r"])) & ((both["pi"] > 0) == (both["pi_r"] > 0))
    assert same.mean() >= agreement
    counts = {
        name: cells for adata in pilots for name, cells in adata.to_df().groupby(adata.obs["cell_type"].astype(str))
    }
    for row, is_same in zip(both.itertuples(), same, strict=True):
        column = counts[row.cell_type][row.gene].to_numpy()
        ours = log_likelihood(column, row.mu, row.theta, row.pi)
        theirs = log_likelihood(column, row.mu_r, row.theta_r, row.pi_r)
        # Where R has another family, its fit is not better by enough to pass the paper's own test.
        assert ours > theirs - (0.001 if is_same else stats.chi2.isf(0.05, 1) / 2), row


def test_known_parameters_are_recovered():
    rng = np.random.default_rng(1)
    truth = pd.DataFrame(
        [
            ("nb", 0.3, 0.5, 0),
            ("nb", 50, 8, 0),
            ("nb", 3e4, 0.2, 0),
            ("zinb", 20, 3, 0.4),
            ("zinb", 2e3, 1.5, 0.7),
        ],
        columns=["family", "mu", "theta", "pi"],
    )
    fitted = fit_columns(np.column_stack([draw(rng, 40_000, *row[1:]) for row in truth.to_numpy()]))
    assert list(fitted["family"]) == list(truth["family"])
    assert set(fitted["status"]) == {"converged"}
    np.testing.assert_allclose(fitted[["mu", "theta", "pi"]], truth[["mu", "theta", "pi"]], rtol=0.07)


@pytest.mark.parametrize("family", ["zip", "nb", "zinb"])
def test_forced_families_reach_the_maximum_that_scipy_finds(family):
    counts = draw(np.random.default_rng(2), 300, 9, 2, 0.3)
    fitted = fit_columns(counts[:, None], family=family).iloc[0]

    def loss(x):
        theta, pi = (
            np.inf if family == "zip" else np.exp(x[1]),
            0 if family == "nb" else 1 / (1 + np.exp(-x[2])),
        )
        return -log_likelihood(counts, np.exp(x[0]), theta, pi)

    best = optimize.minimize(loss, [2, 0, 0], method="Nelder-Mead", options={"fatol": 1e-9, "xatol": 1e-7})
    assert fitted["family"] == family
    assert log_likelihood(counts, *fitted[["mu", "theta", "pi"]]) == pytest.approx(-best.fun, abs=1e-5)


def test_underdispersed_genes_get_a_poisson_family():
    identical, spiked = np.full(200, 4), np.repeat([0, 9], [10, 190])
    fitted = fit_columns(np.column_stack([identical, spiked]))
    assert list(fitted["family"]) == ["poisson", "zip"]
    assert np.isinf(fitted["theta"]).all()
    np.testing.assert_allclose(fitted["mean"], [4, 8.55])
    assert set(fit_columns(np.column_stack([identical, spiked]), family="poisson")["family"]) == {"poisson"}


def test_the_test_level_sets_how_often_zero_inflation_is_found_by_chance():
    counts = draw(np.random.default_rng(3), (300, 2000), 3, 2, 0)
    for level in (0.05, 0.4):
        # The null lies on the boundary, which halves the size of the chi-square test.
        assert (fit_columns(counts, test_level=level)["pi"] > 0).mean() == pytest.approx(level / 2, rel=0.35)


def test_chi_square_is_calibrated_and_finds_a_misfit():
    rng = np.random.default_rng(4)
    counts = draw(rng, (1000, 500), 6, 2, 0)
    counts[:, 0] = rng.poisson(rng.choice([2, 40], 1000))
    fitted = fit_columns(counts)
    p_values = stats.chi2.sf(fitted["chi_square"], fitted["chi_square_df"])
    assert p_values.argmin() == 0
    assert 0.02 < np.mean(p_values[1:] < 0.05) < 0.1


def test_genes_fall_into_the_three_groups():
    counts = np.zeros((100, 5), int)
    for gene, positives in enumerate([90, 21, 20, 3, 2]):
        counts[:positives, gene] = 1 + np.arange(positives) % 3
    model = scmimic.fit(counts, method="scdesign2", rng=0)
    assert list(model.marginals()["family"] == "zero") == [False, False, False, False, True]
    assert list(model.loadings("all").any(axis=1)) == [True, True, False, False, False]
    wider = scmimic.fit(counts, method="scdesign2", zero_cutoff=0.98, min_cells=2, rng=0).summary()
    assert (wider["n_genes"].item(), wider["n_copula_genes"].item()) == (5, 4)


def test_awkward_genes_get_finite_fits():
    counts = np.zeros((500, 4), int)
    counts[:3, 0] = [1, 1, 2_000_000_000]
    counts[:, 1] = 2_000_000_000
    counts[::2, 2] = 1_000_000
    counts[:3, 3] = [1, 1, 2]
    fitted = fit_columns(counts)
    assert np.isfinite(fitted[["mu", "pi", "chi_square"]]).all(axis=None)
    assert set(fitted["status"]) <= {"converged", "boundary"}
    np.testing.assert_allclose(fitted["mean"], counts.mean(0))
