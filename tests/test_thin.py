import numpy as np
import pytest
import scmimic
from scipy import stats


@pytest.mark.parametrize("count", [1, 24, 25, 3_000, 2**31 - 1])
def test_counts_are_binomial(count):
    kept = scmimic.thin(np.full((2_000, 10), count), 0.3, rng=0).X.toarray().ravel()
    values = np.unique(kept)
    observed = np.searchsorted(np.sort(kept), values, "right") / len(kept)
    assert np.abs(observed - stats.binom.cdf(values, count, 0.3)).max() < 1.95 / np.sqrt(len(kept))


def test_cells_are_thinned_independently():
    kept = scmimic.thin(np.full((1_000, 40), 10), 0.5, rng=0).X.toarray()
    assert len(np.unique(kept, axis=0)) == 1_000


def test_the_same_cells_come_back_and_the_input_is_kept(pilot):
    adata = pilot.copy()
    adata.obsm["spatial"], adata.layers["counts"], adata.X = np.ones((400, 2)), pilot.X, pilot.X / 3
    thinned = scmimic.thin(adata, 0.5, layer="counts", rng=0)
    assert thinned.obs.equals(pilot.obs)
    assert thinned.var_names.equals(pilot.var_names)
    assert (thinned.X > pilot.X).nnz == 0
    assert thinned.X.dtype == np.int32
    assert thinned.X.data.min() == 1
    assert "counts" not in thinned.layers
    thinned.obsm["spatial"][:] = 0
    assert adata.obsm["spatial"].all()
    assert not adata.uns


def test_the_recorded_seed_repeats_it_on_any_threads(pilot):
    first = scmimic.thin(pilot, 0.5, n_threads=1)
    seed = first.uns["scmimic_thin"]["seed"]
    assert (first.X != scmimic.thin(pilot.to_df(), 0.5, rng=seed, n_threads=3).X).nnz == 0
    assert (first.X != scmimic.thin(pilot, 0.5, rng=seed + 1).X).nnz > 0


def test_the_ends_keep_all_and_nothing(pilot):
    assert (scmimic.thin(pilot, 1).X != pilot.X).nnz == 0
    assert scmimic.thin(pilot, 0).X.nnz == 0


@pytest.mark.parametrize("fraction", [-0.1, 1.5, np.nan])
def test_other_fractions_are_refused(pilot, fraction):
    with pytest.raises(ValueError, match="between 0 and 1"):
        scmimic.thin(pilot, fraction)
