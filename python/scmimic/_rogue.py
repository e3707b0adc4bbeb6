"""ROGUE, the purity of a population of cells (Liu et al., Nature Communications 11:3155, 2020)."""

from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtr

from ._arguments import flag
from ._counts import CountData, Counts
from ._loess import loess

# Genes that fewer cells express are left out.
MIN_CELLS = 10
# Fewer do not show the trend that impure genes depart from.
MIN_GENES = 100

_Column: TypeAlias = NDArray[np.float64]


def rogue(adata: CountData, *, umi: bool = True, layer: str | None = None, round_counts: bool = False) -> float:
    """How pure a population is: 1 if no gene varies more than others of its mean do, and toward 0 for a mixture.

    Parameters
    ----------
    adata
        Cells x genes raw counts, as for `fit`. The genes that 10 or more cells express are used.
    umi
        False for the read counts of a full-length protocol, which are scored on another scale.
    layer, round_counts
        As for `fit`.
    """
    counts = Counts(adata, layer=layer, round_counts=round_counts)
    score = _score(_deficits(*_statistics(block for _, block in counts.blocks())[1:]), flag("umi", umi))
    if np.isnan(score):
        raise ValueError(f"ROGUE needs {MIN_GENES} genes that are each seen in {MIN_CELLS} cells; give more of either")
    return score


def trimmed_rogue(counts: sparse.csr_matrix, *, umi: bool) -> float:
    """As ROGUE's authors score clusters: an impure gene loses its two largest counts. NaN with too few genes.

    Otherwise a stray cell weighs more in a smaller group, and purer groups can score lower.
    """
    genes, means, entropies = _statistics([counts])
    if len(impure := np.flatnonzero(_deficits(means, entropies) > 0)):
        rest = np.sort(counts[:, genes[impure]].toarray(), axis=0)[:-2]
        means[impure], entropies[impure] = rest.mean(axis=0), np.log1p(rest).mean(axis=0)
    return _score(_deficits(means, entropies), umi)


def _statistics(blocks: Iterable[sparse.csr_matrix]) -> tuple[NDArray[np.intp], _Column, _Column]:
    """The genes that are used, with the means of their counts and of their log counts."""
    n_cells, sums = 0, np.zeros((3, 1))
    for block in blocks:
        n_cells += block.shape[0]
        genes = block.indices.astype(np.intp)
        sums = sums + [np.bincount(genes, each, block.shape[1]) for each in (None, block.data, np.log1p(block.data))]
    used = np.flatnonzero(sums[0] >= MIN_CELLS)
    return used, sums[1, used] / n_cells, sums[2, used] / n_cells


def _deficits(means: _Column, entropies: _Column) -> _Column:
    """How far each gene's entropy is below the trend with the mean, or 0 unless that is significant."""
    if len(means) < MIN_GENES:
        return np.array([np.nan])
    log_means, is_usual = np.log1p(means), np.ones(len(means), bool)
    for _ in range(3):
        fitted = log_means[is_usual]
        is_covered = (log_means >= fitted.min()) & (log_means <= fitted.max())
        deficits = loess(fitted, entropies[is_usual], 0.5)(log_means) - entropies
        scores = (deficits - deficits[is_covered].mean()) / max(deficits[is_covered].std(ddof=1), 1e-12)
        p_values = np.where(is_covered, ndtr(-scores), 1)
        is_usual = is_covered & (p_values > 0.1)
    # Benjamini and Hochberg's rule.
    ranked = np.sort(p_values[is_covered])
    bar = ranked[ranked < 0.05 * np.arange(1, len(ranked) + 1) / len(ranked)].max(initial=-1)
    return np.where(p_values <= bar, np.abs(deficits), 0)


def _score(deficits: _Column, umi: bool) -> float:
    scale = 45 if umi else 500
    return float(scale / (scale + deficits.sum()))
