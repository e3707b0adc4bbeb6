"""The engine's statistics against SciPy and harmonypy."""

import harmonypy
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scmimic import _core
from scmimic._counts import Counts


@given(st.integers(0, 10**6), st.integers(2, 300))
def test_kendall_is_scipys_tau_b(seed, n_cells):
    """From constant genes through heavy ties to read counts with none."""
    rng = np.random.default_rng(seed)
    counts = rng.poisson(np.array([0, 0.05, 1, 5, 60, 1e4, 1e7]) * rng.lognormal(0, 0.5, (n_cells, 1)))
    counts[:, -1] *= rng.random(n_cells) < 0.7
    expected = [[stats.kendalltau(a, b, method="auto").statistic for a in counts.T] for b in counts.T[::2]]
    np.testing.assert_allclose(_core.kendall(Counts(counts).whole(), 2)[::2], np.nan_to_num(expected), atol=1e-6)


def test_moments_and_pearson_are_numpys(pilot):
    counts = pilot.X.toarray()
    counts[:, 1] = 2**31 - 1
    rows = Counts(counts).whole()
    expected = {
        "gene_mean": counts.mean(0),
        "gene_variance": counts.var(0, ddof=1),
        "gene_zeros": (counts == 0).mean(0),
        "cell_zeros": (counts == 0).mean(1),
        "library_size": counts.sum(1),
    }
    for name, values in _core.moments(rows).items():
        np.testing.assert_allclose(values, expected[name])
    pearson = _core.pearson(rows)
    assert not pearson[:2].any()
    np.testing.assert_allclose(pearson[2:, 2:], np.corrcoef(counts[:, 2:].T), atol=1e-5)


@pytest.mark.parametrize(("perplexity", "scale"), [(30, 1), (30, 300), (5, 0.01)])
def test_lisi_is_harmonypys(perplexity, scale):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=600).astype(np.uint32)
    points = (rng.normal(size=(600, 2)) + labels[:, None]) * scale
    expected = harmonypy.compute_lisi(points, pd.DataFrame({"label": labels}), ["label"], perplexity)[:, 0]
    np.testing.assert_allclose(_core.lisi(points, labels, perplexity, None), expected, atol=1e-4)


def test_lisi_of_coincident_points_is_finite_and_nan_is_refused():
    labels = np.arange(200, dtype=np.uint32) % 2
    np.testing.assert_allclose(_core.lisi(np.zeros((200, 2)), labels, 30, None), 2, atol=0.01)
    with pytest.raises(ValueError, match="finite"):
        _core.lisi(np.full((200, 2), np.nan), labels, 30, None)
