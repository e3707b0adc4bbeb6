"""The sampler's counts against SciPy's quantiles."""

import numpy as np
import pytest
from scipy import special, stats
from scmimic import _core

MEANS = [1e-4, 1e-2, 0.3, 1, 4.4, 12, 30, 47, 75, 90, 300, 1e4, 1e6]
THETAS = [0.01, 0.1, 0.7, 3, 25, 400, 1e5, np.inf]
SCORES = np.random.default_rng(0).uniform(-5.5, 5.5, 600).astype(np.float32).astype(float)


def scipy_quantiles(scores, mu, theta, pi):
    plain = stats.poisson(mu) if np.isinf(theta) else stats.nbinom(theta, theta / (theta + mu))
    return np.maximum(plain.ppf(np.maximum(special.ndtr(scores) - pi, 0) / (1 - pi)), 0)


@pytest.mark.parametrize("pi", [0, 0.35])
@pytest.mark.parametrize("theta", THETAS)
def test_exact_quantiles_equal_scipy(theta, pi):
    scores = SCORES[np.abs(SCORES) < 4.5]
    for mu in MEANS:
        ours = _core.exact_quantiles(special.ndtr(scores), mu, theta, pi)
        # Near a billion, one count has less mass than the distribution function has precision.
        np.testing.assert_allclose(ours, scipy_quantiles(scores, mu, theta, pi), rtol=1e-7)


@pytest.mark.parametrize("pi", [0, 0.35])
@pytest.mark.parametrize("theta", THETAS)
def test_sampled_counts_are_the_quantiles(theta, pi):
    for mu in MEANS:
        ours = np.array(_core.sampled_quantiles(SCORES, mu, theta, pi))
        low, high = (scipy_quantiles(SCORES + shift, mu, theta, pi) for shift in (-1e-3, 1e-3))
        slack = np.where(ours > 48, 1, 0)
        assert np.all((low - slack <= ours) & (ours <= high + slack)), mu
        if mu <= 300:
            assert np.mean(ours == scipy_quantiles(SCORES, mu, theta, pi)) > 0.93, mu


def test_extreme_parameters_take_bounded_time_and_stay_ordered():
    scores = np.linspace(-7, 7, 2001)
    for mu, theta, pi in [
        (1e9, np.inf, 0),
        (1e9, 1e9, 0),
        (1e3, 1e-6, 0),
        (1e-12, 1e-6, 0),
        (5, 2, 0.999999),
    ]:
        counts = np.array(_core.sampled_quantiles(scores, mu, theta, pi), np.int64)
        assert np.all(np.diff(counts) >= 0), (mu, theta)
