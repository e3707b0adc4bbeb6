"""ROGUE, splitting impure types, and fitting without labels."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scmimic
from scipy import sparse
from scmimic import _refine
from scmimic._loess import loess
from sklearn.metrics import adjusted_rand_score


@pytest.fixture(scope="module")
def mixed():
    """The label "mixed" hides two populations, and "pure" is one."""
    rng = np.random.default_rng(0)
    hidden = rng.permutation(np.repeat([0, 1, 2], [200, 120, 150]))
    profiles = np.tile(np.geomspace(0.1, 8, 800), (3, 1))
    for profile in profiles:
        profile[rng.choice(800, 15, replace=False)] *= 25
    counts = rng.poisson(profiles[hidden] * rng.lognormal(0, 0.2, (len(hidden), 1)))
    obs = pd.DataFrame({"hidden": hidden, "cell_type": np.where(hidden < 2, "mixed", "pure")}).rename("c{}".format)
    return anndata.AnnData(sparse.csr_matrix(counts), obs=obs)


def test_rogue_equals_the_r_package(dataset, shared):
    adata = dataset("pbmc3k_10x")
    for name, _, expected in pd.read_csv(shared("reference/rogue_pbmc3k.csv")).itertuples(index=False):
        cells = adata if name == "all" else adata[adata.obs["cell_type"] == name]
        assert scmimic.rogue(cells) == pytest.approx(expected, abs=0.002)


def test_rogue_falls_in_a_mixture_and_needs_enough_genes(mixed):
    assert scmimic.rogue(mixed) < 0.9 < 0.98 < scmimic.rogue(mixed[mixed.obs["hidden"] == 0])
    assert 500 * (1 / scmimic.rogue(mixed, umi=False) - 1) == pytest.approx(45 * (1 / scmimic.rogue(mixed) - 1))
    assert scmimic.rogue(np.full((20, 200), 3)) == 1
    with pytest.raises(ValueError, match="100 genes"):
        scmimic.rogue(mixed[:9])


def test_loess_follows_a_parabola_and_survives_ties():
    x = np.random.default_rng(0).exponential(size=500)
    np.testing.assert_allclose(loess(x, 1 + x - x**2, 0.3)(x), 1 + x - x**2, atol=1e-6)
    tied = np.r_[np.zeros(400), x[:100]]
    np.testing.assert_allclose(loess(tied, 2 + tied, 0.3)(tied), 2 + tied, atol=0.05)


def test_refine_splits_only_the_impure_type(mixed):
    labels = scmimic.refine(mixed, cell_type="cell_type", rng=0)
    assert labels.index.equals(mixed.obs_names)
    assert labels.tolist() == np.array(["mixed_1", "mixed_2", "pure"])[mixed.obs["hidden"]].tolist()
    assert scmimic.refine(mixed, cell_type="cell_type", max_groups=1).tolist() == mixed.obs["cell_type"].tolist()
    curve, mark = scmimic.plot_refinement(labels).axes[0].lines
    assert curve.get_ydata()[0] < curve.get_ydata()[1] == mark.get_ydata()[0]


def test_cells_beyond_the_sample_are_labelled_block_by_block(mixed, monkeypatch):
    monkeypatch.setattr(_refine, "_SAMPLE", 200)
    monkeypatch.setattr("scmimic._stored._ENTRIES_PER_BLOCK", 800 * 64)
    assert adjusted_rand_score(mixed.obs["hidden"], scmimic.refine(mixed, rng=0)) == 1


def test_fit_without_labels_finds_groups_and_says_so(mixed):
    with pytest.warns(UserWarning, match="clustered into 3 groups.*rng=5"):
        model = scmimic.fit(mixed, rng=5)
    assert model.summary()["n_cells"].to_dict() == {"cluster_1": 200, "cluster_2": 150, "cluster_3": 120}
    assert model == scmimic.fit(mixed, cell_type=scmimic.refine(mixed, rng=5), rng=5)
    assert scmimic.fit(mixed, find_groups=False).cell_types == ["all"]


@pytest.mark.filterwarnings("error")
def test_cells_without_structure_stay_one_population(mixed):
    rng = np.random.default_rng(0)
    noisy = rng.negative_binomial(0.5, 0.5 / (0.5 + np.geomspace(0.05, 30, 500)), (300, 500))
    for counts in (mixed[mixed.obs["hidden"] == 0], noisy, np.ones((60, 200), int), np.zeros((60, 200), int)):
        assert set(scmimic.refine(counts, rng=0)) == {"all"}


def test_bad_requests_are_refused(mixed):
    with pytest.raises(ValueError, match="tolerance"):
        scmimic.refine(mixed, tolerance=-1)
    with pytest.raises(ValueError, match="mixed_1"):
        scmimic.refine(mixed, cell_type=mixed.obs["cell_type"].replace("pure", "mixed_1"), rng=0)
    with pytest.raises(ValueError, match="what refine returned"):
        scmimic.plot_refinement(mixed.obs["cell_type"])
