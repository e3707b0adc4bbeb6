"""The eight statistics of the scDesign2 paper, and how three of them follow a gene's mean."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from .. import _core
from .._rows import Rows
from .sources import REAL

Values: TypeAlias = NDArray[np.floating[Any]]

STATISTICS = {
    "gene_mean": "Gene mean",
    "gene_variance": "Gene variance",
    "gene_cv": "Gene cv",
    "gene_zeros": "Gene zero share",
    "cell_zeros": "Cell zero share",
    "library_size": "Library size",
    "pearson": "Pearson correlation",
    "kendall": "Kendall's tau",
}
OF_CELLS, OF_PAIRS = ("cell_zeros", "library_size"), ("pearson", "kendall")
LOGGED = ("gene_mean", "gene_variance", "library_size")
TRENDS = ("gene_zeros", "gene_variance", "gene_cv")

_PAIRED_GENES = 500
_MIN_DENSE_GENES = 20
_TREND_POINTS = 60


@dataclass(frozen=True)
class PairedGenes:
    """The genes whose correlations are compared, highest real mean first.

    `pairs` marks each pair once in their matrix, and `dense_pairs` those of two genes with few zeros.
    """

    genes: NDArray[np.intp]
    pairs: NDArray[np.bool_]
    dense_pairs: NDArray[np.bool_]

    @classmethod
    def of(cls, moments: Mapping[str, Values]) -> Self:
        genes = np.argsort(-moments["gene_mean"], kind="stable")[:_PAIRED_GENES]
        genes = genes[: max(2, np.count_nonzero(moments["gene_mean"]))]
        zeros = moments["gene_zeros"][genes]
        is_dense = np.zeros(len(genes), bool)
        # Shallow cells may have no gene that is mostly positive.
        is_dense[np.argsort(zeros, kind="stable")[: max(_MIN_DENSE_GENES, int(np.sum(zeros < 0.5)))]] = True
        pairs = ~np.tri(len(genes), dtype=bool)
        return cls(genes, pairs, pairs & np.outer(is_dense, is_dense))


def profiles_of(counts: Mapping[str, sparse.csr_matrix], n_threads: int | None) -> dict[str, "Profile"]:
    moments = {name: _core.moments(Rows.of(matrix)) for name, matrix in counts.items()}
    paired = PairedGenes.of(moments[REAL])
    return {name: Profile(matrix, moments[name], paired, n_threads) for name, matrix in counts.items()}


class Profile:
    """The statistics of one sample of cells."""

    def __init__(
        self, counts: sparse.csr_matrix, moments: Mapping[str, Values], paired: PairedGenes, n_threads: int | None
    ) -> None:
        self._counts, self._paired, self._n_threads = counts, paired, n_threads
        with np.errstate(invalid="ignore"):
            cv = np.sqrt(moments["gene_variance"]) / moments["gene_mean"]
        self.values: dict[str, Values] = {**moments, "gene_cv": cv}

    @cached_property
    def correlations(self) -> dict[str, Values]:
        top = Rows.of(self._counts[:, self._paired.genes].sorted_indices())
        return {"pearson": _core.pearson(top), "kendall": _core.kendall(top, self._n_threads)}

    def distribution(self, statistic: str) -> Values:
        """The values whose distributions are compared."""
        if statistic in OF_PAIRS:
            return self.correlations[statistic][self._paired.dense_pairs]
        values = self.values[statistic]
        return values[~np.isnan(values)]

    def matched(self, statistic: str) -> Values:
        """The values that are compared one by one. A gene without counts has no cv."""
        if statistic in OF_PAIRS:
            return self.correlations[statistic][self._paired.pairs]
        values = self.values[statistic]
        return np.log10(1 + values) if statistic in LOGGED else values

    def trend(self, statistic: str) -> tuple[Values, Values]:
        """log10(mean), and a local linear fit of the statistic on it. The variance is log10(1 + variance)."""
        is_seen = self.values["gene_mean"] > 0
        x, y = np.log10(self.values["gene_mean"][is_seen]), self.matched(statistic)[is_seen]
        if len(x) < 2 or np.ptp(x) == 0:
            return x[:1], y[:1]
        grid = np.linspace(x.min(), x.max(), _TREND_POINTS)
        offsets = (x - grid[:, None]) / np.ptp(x)
        # The window widens where genes are few.
        few = min(10, len(x) - 1)
        widths = np.maximum(0.03, np.partition(np.abs(offsets), few, axis=1)[:, [few]] / 2)
        weights = np.exp(-0.5 * (offsets / widths) ** 2)
        weights /= weights.sum(axis=1, keepdims=True)
        centre = (weights * offsets).sum(axis=1)
        centred = offsets - centre[:, None]
        slope = (weights * centred) @ y / ((weights * centred**2).sum(axis=1) + 1e-9)
        return grid, np.clip(weights @ y - slope * centre, y.min(), y.max())
