"""Two ways to find rare cells. Each gives a score, which is higher for a rarer cell."""

from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import ndtr
from sklearn.cluster import DBSCAN

from .._arguments import number, whole_number
from .._loess import loess
from ._expression import gene_sums, largest, moments, scaled, seed_in, totals_of, values_in


def hashing_rarity(adata: AnnData, *, n_hashes: int = 100, n_bits: int = 50) -> NDArray[np.float64]:
    """How few cells share a cell's bucket under random hashes, by the method of FiRE (Jindal et al. 2018).

    Parameters
    ----------
    adata
        Counts, or imputed values on their scale. The seed is `uns["seed"]`, or else 0.
    n_hashes
        The score is -2 log(the bucket's share of the cells), summed over these.
    n_bits
        In each hash. A bit says whether one of the 1,000 most dispersed genes is above a random level.
    """
    values, rng = values_in(adata), np.random.default_rng(seed_in(adata))
    n_bits = whole_number("n_bits", n_bits, minimum=1, limit=10**4)
    n_hashes = whole_number("n_hashes", n_hashes, minimum=1, limit=10**6)
    scores = np.zeros(values.shape[0])
    expressed = values[:, gene_sums(values, values.data > 2) > 3]
    if expressed.shape[1] == 0:
        return scores
    totals = totals_of(expressed)
    normalised = scaled(expressed, np.median(totals) / totals)
    logged = normalised[:, _dispersed_genes(normalised)].log1p().tocsc()
    lowest, highest = logged.min(), logged.max()
    for _ in range(n_hashes):
        bits = logged[:, rng.integers(logged.shape[1], size=n_bits)]
        bits.data = bits.data > np.repeat(rng.uniform(lowest, highest, n_bits), np.diff(bits.indptr))
        buckets = pd.factorize(bits @ rng.integers(2**63, size=n_bits, dtype=np.uint64))[0]
        scores -= 2 * np.log(np.bincount(buckets)[buckets] / len(scores))
    return scores


def _dispersed_genes(normalised: sparse.csr_matrix) -> NDArray[np.intp]:
    means, variances = moments(normalised)
    bins = np.searchsorted(np.quantile(means, np.arange(2, 20) / 20), means)
    dispersions = pd.Series(variances / means)
    deviations = (dispersions - dispersions.groupby(bins).transform("median")).abs()
    return largest((deviations / deviations.groupby(bins).transform("median")).fillna(0).to_numpy(), 1_000)


def gini_rarity(adata: AnnData, *, max_share: float = 0.05) -> NDArray[np.float64]:
    """Small groups of cells that share genes with a high Gini index, in the style of GiniClust (Jiang et al. 2016).

    A cell in such a group scores the number of these genes that it has on, and any other cell 0.

    Parameters
    ----------
    adata
        Counts, or imputed values on their scale.
    max_share
        A group with a larger share of the cells is not rare.
    """
    if not 0 < number("max_share", max_share) < 0.25:
        raise ValueError(f"max_share must lie between 0 and 0.25, not {max_share}")
    values = values_in(adata)
    scores = np.zeros(values.shape[0])
    columns = values[:, gene_sums(values, values.data > 0) >= 3].tocsc()
    is_on = _uneven_genes(columns)
    is_on = is_on[:, is_on.mean(axis=0) <= 2 * max_share]
    n_on = is_on.sum(axis=1)
    if len(cells := np.flatnonzero(n_on >= 2)):
        patterns, pattern_of, repeats = np.unique(is_on[cells], axis=0, return_inverse=True, return_counts=True)
        search = DBSCAN(0.3, min_samples=max(3, len(scores) // 1_000), metric="cosine")
        groups = search.fit_predict(patterns.astype(np.float32), sample_weight=repeats)[pattern_of.ravel()]
        is_rare = (groups >= 0) & (np.bincount(groups + 1)[groups + 1] <= max_share * len(scores))
        scores[cells] = is_rare * n_on[cells]
    return scores


def _uneven_genes(columns: sparse.csc_matrix) -> NDArray[np.bool_]:
    """Cells x the genes whose Gini index is far above the trend with their maximum: whether each is on."""
    n_cells, n_genes = columns.shape
    if n_genes < 10:
        return np.zeros((n_cells, 0), bool)
    rising: list[NDArray[Any]] = [np.sort(gene) for gene in np.split(columns.data.astype(float), columns.indptr[1:-1])]
    weights = (2 * np.arange(n_cells) + 1 - n_cells) / n_cells
    ginis = np.array([weights[-len(gene) :] @ gene / gene.sum() for gene in rising])
    peaks = np.log2([gene[-1] + 0.1 for gene in rising])
    excess = ginis - loess(peaks, ginis, 0.9)(peaks)
    is_usual = excess <= np.quantile(excess, 0.75)
    excess = ginis - loess(peaks[is_usual], ginis[is_usual], 0.9)(peaks)
    genes = np.flatnonzero((ndtr((excess.mean() - excess) / (excess.std() or 1)) < 1e-4) & (ginis >= 0.6))
    # A gene is on at the counts that hold nine tenths of its total, but a single molecule is too often a stray.
    levels = [rising[gene][np.searchsorted(rising[gene].cumsum(), 0.1 * rising[gene].sum())] for gene in genes]
    return np.asarray(columns[:, genes].toarray() >= np.maximum(levels, 2))
