"""Local quadratic regression, as R's `loess` computes it by default."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicHermiteSpline


def loess(x: NDArray[Any], y: NDArray[Any], span: float) -> Callable[[NDArray[Any]], NDArray[np.float64]]:
    """The curve, from local fits at a few knots. It has a value even where most points are tied."""
    order = np.argsort(x)
    x, y = x[order].astype(np.float64), y[order].astype(np.float64)
    margin = 0.005 * (x[-1] - x[0] or 1)
    knots = np.unique([x[0] - margin, *_medians(x, max(int(0.2 * span * len(x)), 1)), x[-1] + margin])
    n_near = max(int(span * len(x)), 1)
    fits = []
    for knot in knots:
        radius = max(np.partition(np.abs(x - knot), n_near - 1)[n_near - 1], 1e-9) * (1 + 1e-6)
        near = slice(*np.searchsorted(x, [knot - radius, knot + radius]))
        offsets = (x[near] - knot) / radius
        powers = np.vander(offsets, 3, increasing=True)
        weighted = powers.T * (1 - np.abs(offsets) ** 3) ** 3
        value, slope, _ = np.linalg.lstsq(weighted @ powers, weighted @ y[near], rcond=1e-12)[0]
        fits.append((value, slope / radius))
    return CubicHermiteSpline(knots, *np.transpose(fits))  # type: ignore[no-any-return]


def _medians(x: NDArray[np.float64], most: int) -> list[float]:
    """Those that halve sorted values until no part has more than `most`."""
    if len(x) <= most:
        return []
    half = (len(x) + 1) // 2
    return [*_medians(x[:half], most), (x[half - 1] + x[half]) / 2, *_medians(x[half:], most)]
