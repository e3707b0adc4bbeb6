"""Scores of each sample against the real one, and grades against what a second real sample scores."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import sparse

from .mixing import Space
from .profile import OF_CELLS, STATISTICS, Profile, Values, profiles_of
from .sources import REAL, REFERENCE

# Cells of a type in each sample: with fewer it is not scored, or not to be trusted.
MIN_CELLS, TRUSTED_CELLS = 5, 30
GRADES = ("close", "differs", "far")

# How much worse than the second real sample a score may be before it "differs", and before it is "far".
_MARGINS = {"ks": (0.05, 0.15), "auc": (0.1, 0.3), "milisi": (0.1, 0.3)}
_MSE_RATIOS = (2, 4)


class Group:
    """One cell type, or all together, in samples of equal size."""

    def __init__(
        self, counts: Mapping[str, sparse.csr_matrix], *, tsne: bool, seed: int, n_threads: int | None
    ) -> None:
        self.n_cells: int = counts[REAL].shape[0]
        self.profiles, space = profiles_of(counts, n_threads), Space(counts[REAL], seed, n_threads)
        others = {name: matrix for name, matrix in counts.items() if name != REAL}
        embeddings = {"pca": space.pca, "tsne": space.tsne} if tsne else {"pca": space.pca}
        self.planes = {
            kind: {name: embed(other) for name, other in others.items()} for kind, embed in embeddings.items()
        }
        self.scores = {
            name: {
                ("classifier", "auc"): space.auc(other),
                **{(kind, "milisi"): space.milisi(planes[name]) for kind, planes in self.planes.items()},
                **_distances(self.profiles[REAL], self.profiles[name]),
            }
            for name, other in others.items()
        }

    def table(self) -> pd.DataFrame:
        rows = [
            (method, *key, value, self.scores[REFERENCE][key], self.n_cells)
            for method, scores in self.scores.items()
            if method != REFERENCE
            for key, value in scores.items()
        ]
        return _graded(pd.DataFrame(rows, columns=["method", "statistic", "metric", "value", "reference", "n_cells"]))


def mean_of(table: pd.DataFrame, weights: "pd.Series[int]") -> pd.DataFrame:
    """The mean of each score over the cell types of a table, by their `weights`."""
    weight = table["cell_type"].map(weights).where(table["value"].notna() & table["reference"].notna(), 0)
    weighted = table.assign(value=table["value"] * weight, reference=table["reference"] * weight, weight=weight)
    sums = weighted.groupby(["method", "statistic", "metric"], sort=False)[
        ["value", "reference", "n_cells", "weight"]
    ].sum()
    sums[["value", "reference"]] = sums[["value", "reference"]].div(sums.pop("weight"), axis=0)
    return _graded(sums.reset_index())


def _graded(table: pd.DataFrame) -> pd.DataFrame:
    rows = table[["metric", "value", "reference", "n_cells"]].itertuples(index=False)
    return table.assign(grade=[_grade(*row) for row in rows])


def _grade(metric: str, value: float, reference: float, n_cells: int) -> str:
    if np.isnan(value):
        return GRADES[0 if np.isnan(reference) else -1]
    if metric == "mse":
        return GRADES[sum(value > ratio * reference for ratio in _MSE_RATIOS)]
    # The second real sample's AUC is chance, unless it is clearly more.
    chance = max(0.5, reference - noise(n_cells))
    excess = {"ks": value - reference, "auc": value - chance, "milisi": reference - value}[metric]
    return GRADES[sum(excess > margin + noise(n_cells) for margin in _MARGINS[metric])]


def noise(n_cells: int) -> float:
    """About two standard errors of a KS distance or an AUC between samples of this many cells."""
    return float(n_cells**-0.5)


def _distances(real: Profile, other: Profile) -> dict[tuple[str, str], float]:
    distances = {}
    for statistic in STATISTICS:
        distances[statistic, "ks"] = _ks(real.distribution(statistic), other.distribution(statistic))
        if statistic not in OF_CELLS:
            squares = (real.matched(statistic) - other.matched(statistic)) ** 2
            distances[statistic, "mse"] = float(pd.Series(squares, dtype=float).mean())
    return distances


def _ks(first: Values, second: Values) -> float:
    """The largest gap between two empirical distribution functions. SciPy's test spends far longer on its p-value."""
    if not (len(first) and len(second)):
        return np.nan
    first, second = np.sort(first), np.sort(second)
    return max(_largest_lead(first, second), _largest_lead(second, first))


def _largest_lead(first: Values, second: Values) -> float:
    """Of one sorted sample's distribution function over another's. It is reached at the last of equal values."""
    ends = np.flatnonzero(np.append(first[1:] != first[:-1], True))
    return float(((ends + 1) / len(first) - np.searchsorted(second, first[ends], "right") / len(second)).max())
