"""Splitting impure cell types, as in the scDesign2 paper, and finding groups in unlabelled cells."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ._arguments import Rng, flag, seed_of, share, whole_number
from ._counts import CountData, Counts
from ._labels import LabelData, Labels, labels_of, one_population
from ._rogue import MIN_CELLS, MIN_GENES
from ._warn import warn

# Of each type. The rest are labelled by a classifier, so time grows only with the reading of the counts.
_SAMPLE = 5_000
# A smaller type stays whole: in its graph of neighbours, nearly all cells are joined.
_SMALLEST = 5 * MIN_CELLS


def refine(
    adata: CountData,
    *,
    cell_type: LabelData | None = None,
    max_groups: int | None = None,
    tolerance: float = 0.01,
    umi: bool = True,
    layer: str | None = None,
    round_counts: bool = False,
    rng: Rng = None,
) -> "pd.Series[str]":
    """Split each cell type into more and more clusters, until their mean ROGUE score levels off.

    Parameters
    ----------
    adata
        Cells x genes raw counts, as for `fit`.
    cell_type
        A column of `obs`, or a label for each cell. Without it, all cells are split into the groups that `fit` finds.
    max_groups
        For each type: 6 by default, as in the paper, or 30 without `cell_type`.
    tolerance
        The split with the fewest groups that is within this of the top score is taken, provided that it scores this
        much more than the same groups with their cells shuffled.
    umi
        As for `rogue`.
    layer, round_counts
        As for `fit`.
    rng
        A seed or a NumPy generator.

    Returns
    -------
    A categorical label for each cell: "T cell_1", "T cell_2" and so on by size, or the type's name if it stays whole.
    Without `cell_type`: "cluster_1" and so on, or "all". `attrs` has the `seed`, and the scores for `plot_refinement`.
    """
    counts, seed = Counts(adata, layer=layer, round_counts=round_counts, label_columns=[cell_type]), seed_of(rng)
    types = None if cell_type is None else labels_of(counts.obs, cell_type, "cell_type")
    tolerance, umi = share("tolerance", tolerance), flag("umi", umi)
    max_groups = None if max_groups is None else whole_number("max_groups", max_groups, minimum=1)
    groups, curves = _groups_in(counts, types, seed, max_groups=max_groups, tolerance=tolerance, umi=umi)
    labels = pd.Series(pd.Categorical.from_codes(groups.codes, pd.Index(groups.names)), counts.obs.index)
    labels.attrs = {"seed": seed, "rogue": curves}
    return labels


def found_groups(counts: Counts, seed: int, *, has_covariates: bool) -> Labels:
    """For `fit` without labels."""
    groups, _ = _groups_in(counts, None, seed)
    if len(groups.names) > 1:
        caveat = " Groups that follow a condition, batch or donor hide its effect." if has_covariates else ""
        warn(
            f"No cell_type was given, so the cells were clustered into {len(groups.names)} groups; "
            f"refine(adata, rng={seed}) gives their labels, and find_groups=False fits one population.{caveat}"
        )
    return groups


def _groups_in(
    counts: Counts,
    types: Labels | None,
    seed: int,
    *,
    max_groups: int | None = None,
    tolerance: float = 0.01,
    umi: bool = True,
) -> tuple[Labels, dict[str, Any]]:
    """The finer labels, and for each type that was tried, its score by number of groups and the number chosen."""
    names, codes = types or one_population(len(counts.obs))
    tried = np.flatnonzero((np.bincount(codes) >= _SMALLEST) & (len(counts.genes) >= MIN_GENES))
    settings = max_groups or (6 if types else 30), tolerance, umi, seed % 2**31
    parts, splits = _parts(counts, codes, tried, seed, settings) if len(tried) else (np.zeros_like(codes), {})
    finer = []
    for code, name in enumerate(names):
        n_groups = splits[code].n_groups if code in splits else 1
        prefix = name if types else "cluster"
        finer.append([f"{prefix}_{part + 1}" for part in range(n_groups)] if n_groups > 1 else [name])
    flat = [name for each in finer for name in each]
    if len(set(flat)) < len(flat):
        raise ValueError(
            f"a part of a type would take the name of another type, {pd.Series(flat).mode()[0]!r}; rename it"
        )
    firsts = np.cumsum([0, *map(len, finer)], dtype=np.uint32)
    curves = {names[code]: {"scores": split.scores, "chosen": split.n_groups} for code, split in splits.items()}
    return Labels(flat, firsts[codes] + parts), curves


def _parts(
    counts: Counts,
    codes: NDArray[np.uint32],
    tried: NDArray[np.intp],
    seed: int,
    settings: tuple[int, float, bool, int],
) -> tuple[NDArray[np.uint32], dict[int, Any]]:
    """Each cell's group within its type, and the `Split` of each type that is tried."""
    from ._split import Split

    rng, parts = np.random.default_rng(seed), np.zeros_like(codes)
    samples = {int(code): np.sort(rng.permutation(np.flatnonzero(codes == code))[:_SAMPLE]) for code in tried}
    sampled = np.sort(np.concatenate(list(samples.values())))
    cells = counts.take(sampled)
    splits = {code: Split(cells[np.searchsorted(sampled, sample)], *settings) for code, sample in samples.items()}
    if partial := [code for code in splits if splits[code].n_groups > 1 and (codes == code).sum() > _SAMPLE]:
        for at, block in counts.blocks():
            for code in np.intersect1d(partial, codes[at]):
                parts[at[codes[at] == code]] = splits[code].predict(block[codes[at] == code])
    for code, sample in samples.items():
        parts[sample] = splits[code].labels
    return parts, splits


def look_like_clusters(names: Iterable[str]) -> bool:
    """Whether labels are those of `refine`, or the numbers that Seurat and scanpy give."""
    return any(re.fullmatch(r"(.+_)?\d+", name) for name in names)
