"""The built-in analyses by name, and checks of what any analysis returns."""

from collections.abc import Callable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from .. import analyses
from .._arguments import one_of
from ._experiment import Analysis, analyses_of

Choice: TypeAlias = str | Analysis
Choices: TypeAlias = Choice | Sequence[Choice] | Mapping[str, Choice]

_BUILT_IN = {
    "cluster": {"graph": "graph_clusters", "consensus": "consensus_clusters"},
    "embed": {name: f"{name}_embedding" for name in ("pca", "ica", "tsne", "umap")},
    "detect": {"hashing": "hashing_rarity", "gini": "gini_rarity"},
    "inputs": {"binarised": "binarised", "diffusion": "diffusion_imputed", "mixture": "mixture_imputed"},
}


def chosen(argument: str, given: Choices, **own: Callable[..., Any]) -> dict[str, Analysis]:
    """Analyses by name. `own` adds built-in ones, or replaces them."""
    names = _BUILT_IN[argument]

    def built_in(name: str) -> Any:
        one_of(argument, name, {**own, **names})
        if name == "umap" and find_spec("umap") is None:
            raise ImportError('UMAP needs umap-learn: pip install "scmimic[scanpy]"')
        return own.get(name) or getattr(analyses, names[name])

    return analyses_of(argument, given, built_in)


def by_cell(result: Any, adata: AnnData, what: str, n_dimensions: int = 1) -> NDArray[Any]:
    """A result in the order of the cells. A pandas one that names them is matched by name."""
    if isinstance(result, pd.Series | pd.DataFrame) and result.index.isin(adata.obs_names).all():
        result = result if result.index.equals(adata.obs_names) else result.reindex(adata.obs_names)
    values = np.asarray(result)
    if values.ndim != n_dimensions or len(values) != adata.n_obs:
        raise ValueError(f"the analysis must give {what} for each of the {adata.n_obs:,} cells, not {values.shape}")
    if (n_missing := pd.isna(values).reshape(len(values), -1).any(axis=1).sum()) > 0:
        raise ValueError(f"the analysis must give {what} for each cell, but {n_missing:,} have none")
    return values
