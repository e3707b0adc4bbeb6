"""The built-in tests, and any test as an analysis of the study loop."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from ... import _core
from ..._arguments import listing, one_of
from ..._counts import CountData, Counts
from ..._labels import LabelData, labels_of

Test: TypeAlias = str | Callable[[AnnData, str], Any]

_TESTS = ("wilcoxon", "t_nonzero", "hurdle", "nb", "proportion", "pseudobulk")


def de_test(
    adata: CountData,
    groupby: LabelData,
    *,
    test: str = "wilcoxon",
    donor: LabelData = "donor",
    layer: str | None = None,
    n_threads: int | None = None,
) -> "pd.Series[float]":
    """Test each gene for a difference between two groups of cells.

    Parameters
    ----------
    adata
        Raw counts, cells x genes. Each test allows for library sizes in its own way.
    groupby
        A column of `obs`, or a label for each cell, with two values.
    test
        "wilcoxon", "t_nonzero", "hurdle", "nb", "proportion" or "pseudobulk".
    donor
        For "pseudobulk": a column of `obs`, or a label for each cell.
    layer
        The layer that holds the counts, in place of `X`.
    n_threads
        All cores by default. The result does not depend on it.

    Returns
    -------
    Two-sided p-values by gene, not adjusted. NaN where a gene is seen too rarely to be tested.
    """
    one_of("test", test, _TESTS)
    counts = Counts(adata, layer=layer, label_columns=[groupby, donor])
    names, codes = labels_of(counts.obs, groupby, "groupby")
    if len(names) != 2:
        raise ValueError(f"groupby must have two groups, but it has {listing(names)}")
    donors = labels_of(counts.obs, donor, "donor").codes if test == "pseudobulk" else np.zeros(0, np.uint32)
    p_values = _core.p_values(counts.whole(), codes == 1, donors, test, n_threads)
    return pd.Series(p_values, index=counts.genes, name="p_value")


BUILT_IN = {name: partial(de_test, test=name, n_threads=1) for name in _TESTS}


@dataclass(frozen=True)
class Tested:
    """Gives a p-value or NaN for each gene, in their order."""

    func: Callable[[AnnData, str], Any]
    groupby: str

    @property
    def leaves_counts(self) -> bool:
        return getattr(self.func, "func", self.func) is de_test

    def __call__(self, adata: AnnData) -> NDArray[np.float64]:
        genes = adata.var_names.copy()
        # An experiment that happens to capture no cell of a group finds nothing.
        if adata.obs[self.groupby].nunique() < 2:
            return np.full(len(genes), np.nan)
        result = self.func(adata, self.groupby)
        result = pd.Series(result, dtype=float) if isinstance(result, dict) else result
        if isinstance(result, pd.Series) and not (
            isinstance(result.index, pd.RangeIndex) or result.index.equals(genes)
        ):
            if len(unknown := result.index.difference(genes)):
                raise KeyError(f"the test gave p-values for {listing(unknown, most=3)}, which are not genes")
            result = result.reindex(genes)
        if np.shape(result) != genes.shape:
            raise ValueError(f"a test must give a p-value for each of the {len(genes):,} genes, or a Series by gene")
        p_values = pd.Series(result).to_numpy(np.float64, na_value=np.nan)
        if ((p_values < 0) | (p_values > 1)).any():
            raise ValueError("the test gave values outside 0 to 1, which are not p-values")
        return p_values
