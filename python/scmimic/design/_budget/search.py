"""Choosing which design to simulate next, from a Gaussian process of the scores so far."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

# A design is promising if it would do with a score this many standard deviations above the predicted one.
_HOPE = 1.0


class Search:
    """Over designs that are rows of positive `sizes`. Merits and the target are higher for better."""

    def __init__(self, sizes: pd.DataFrame, costs: list[float]) -> None:
        logs = np.log(sizes.to_numpy(float))
        self._points = (logs - logs.min(axis=0)) / np.maximum(np.ptp(logs, axis=0), 1e-9)
        self._costs = np.array(costs)
        self._n_spread = 2 * np.count_nonzero(np.ptp(logs, axis=0)) + 2

    def next(self, merits: dict[int, float], target: float | None) -> int:
        """`merits` has the designs that were tried, with NaN for those that failed."""
        left = np.setdiff1d(np.arange(len(self._points)), list(merits))
        known = {at: merit for at, merit in merits.items() if not np.isnan(merit)}
        if len(merits) < self._n_spread or len(set(known.values())) < 2:
            return int(left[self._remoteness(left, list(merits)).argmax()])
        hopes = self._hopes({at: known.get(at, min(known.values())) for at in merits}, left)
        if target is None:
            return int(left[hopes.argmax()])
        cheapest = min((self._costs[at] for at in known if known[at] >= target), default=np.inf)
        is_cheaper = self._costs[left] < cheapest
        if (is_promising := is_cheaper & (hopes >= target)).any():
            return int(left[np.where(is_promising, self._costs[left], np.inf).argmin()])
        return int(left[np.where(is_cheaper, hopes, -np.inf).argmax() if is_cheaper.any() else hopes.argmax()])

    def _remoteness(self, left: NDArray[np.intp], tried: list[int]) -> NDArray[Any]:
        """The first designs spread out from the middle, short of the corners, which are dear or useless."""
        points = self._points[left]
        from_middle = np.linalg.norm(points - self._points.mean(axis=0), axis=1)
        if not tried:
            return np.asarray(-from_middle)
        gaps = np.linalg.norm(points[:, None] - self._points[tried], axis=2).min(axis=1)
        return np.asarray(gaps - 2 * from_middle**2)

    def _hopes(self, merits: dict[int, float], left: NDArray[np.intp]) -> NDArray[Any]:
        kernel = ConstantKernel(1, (0.1, 100)) * Matern(np.ones(self._points.shape[1]), (0.25, 10), nu=2.5)
        process = GaussianProcessRegressor(kernel + WhiteKernel(0.02, (1e-4, 1)), normalize_y=True)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            process.fit(self._points[list(merits)], list(merits.values()))
        means, sds = process.predict(self._points[left], return_std=True)
        return np.asarray(means + _HOPE * sds)
