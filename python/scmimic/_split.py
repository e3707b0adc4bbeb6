"""The groups within one population of cells."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from ._rogue import MIN_CELLS, trimmed_rogue
from .analyses._expression import Components, moments
from .analyses._graph import SharedNeighbours

_RESOLUTIONS = (0.01, 0.03, 0.06, 0.12, 0.2, 0.3, 0.5, 0.75, 1.0)
_N_COMPONENTS = 20


class Split:
    """`labels` number the groups by falling size. `scores` has the mean ROGUE of each number of groups tried."""

    def __init__(self, counts: sparse.csr_matrix, max_groups: int, tolerance: float, umi: bool, seed: int) -> None:
        self._counts, self._umi = counts, umi
        self.labels: NDArray[np.intp] = np.zeros(counts.shape[0], np.intp)
        self.scores: dict[int, float] = {}
        if np.isnan(whole := trimmed_rogue(counts, umi=umi)):
            return
        self.scores[1] = whole
        if whole > 1 - tolerance or max_groups == 1 or np.count_nonzero(moments(counts)[1]) < 2:
            return
        self._components = Components(counts, _N_COMPONENTS, seed)
        graph, found = SharedNeighbours(self._components.scores), {}
        for resolution in _RESOLUTIONS:
            labels = graph.communities(resolution, seed)
            if (n_groups := len(sizes := np.bincount(labels))) > max_groups:
                break
            if n_groups not in self.scores and sizes.min() >= MIN_CELLS and not np.isnan(score := self._score(labels)):
                self.scores[n_groups], found[n_groups] = score, np.argsort(np.argsort(-sizes, kind="stable"))[labels]
        self.scores = dict(sorted(self.scores.items()))
        elbow = min(n for n, score in self.scores.items() if score >= max(self.scores.values()) - tolerance)
        if elbow > 1:
            # Smaller groups have fewer significant genes, so even a meaningless split can raise the score.
            shuffled = self._score(np.random.default_rng(seed).permutation(found[elbow]))
            if self.scores[elbow] > shuffled + tolerance:
                self.labels = found[elbow]

    @property
    def n_groups(self) -> int:
        return int(self.labels.max()) + 1

    def predict(self, counts: sparse.csr_matrix) -> NDArray[np.intp]:
        """The groups of other cells."""
        return np.asarray(self._classifier.predict(self._components.project(counts)))

    @cached_property
    def _classifier(self) -> Any:
        return LogisticRegression(max_iter=1_000).fit(self._components.scores, self.labels)

    def _score(self, labels: NDArray[np.intp]) -> float:
        """The mean over the cells. Groups too small to score are left out, unless they have a tenth of the cells."""
        sizes = np.bincount(labels)
        scores = np.array([trimmed_rogue(self._counts[labels == group], umi=self._umi) for group in range(len(sizes))])
        is_known = ~np.isnan(scores)
        return float(np.average(scores[is_known], weights=sizes[is_known])) if is_known[labels].mean() > 0.9 else np.nan
