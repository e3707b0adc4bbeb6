"""The analyses that a user chooses, by name or as callables, and checks of what they return."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from .. import analyses
from .._arguments import listing, one_of
from .._extras import import_extra

Analysis: TypeAlias = Callable[[AnnData], Any]
Choice: TypeAlias = str | Analysis
Choices: TypeAlias = Choice | Sequence[Choice] | Mapping[str, Choice]

_BUILT_IN = {
    "cluster": {"graph": "graph_clusters", "consensus": "consensus_clusters"},
    "embed": {name: f"{name}_embedding" for name in ("pca", "ica", "tsne", "umap")},
    "detect": {"hashing": "hashing_rarity", "gini": "gini_rarity"},
    "impute": {"binarised": "binarised", "diffusion": "diffusion_imputed", "mixture": "mixture_imputed"},
}


def chosen(argument: str, given: Any, **own: Callable[..., Any]) -> dict[str, Any]:
    """Callables by name, from one, a list or a mapping. `own` adds built-in ones, or replaces them."""
    if isinstance(given, Mapping):
        named = {str(name): analysis for name, analysis in given.items()}
    else:
        several = list(given) if isinstance(given, list | tuple) else [given]
        named = {one if isinstance(one, str) else name_of(one): one for one in several}
        if len(named) < len(several):
            raise ValueError(f"several of {argument} have one name; pass a dict that names them")
    if not named:
        raise ValueError(f"{argument} is empty")
    return {name: one if callable(one) else _built_in(argument, one, own) for name, one in named.items()}


def only(argument: str, named: Mapping[str, Any]) -> Any:
    if len(named) > 1:
        raise ValueError(f"this study takes one {argument}, not {listing(named)}")
    return next(iter(named.values()))


def name_of(function: object) -> str:
    """Looks through `partial`, and any other wrapper that has a `func`."""
    if hasattr(function, "func"):
        return name_of(function.func)
    return str(getattr(function, "__name__", type(function).__name__))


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


def _built_in(argument: str, name: object, own: Mapping[str, Any]) -> Any:
    functions = _BUILT_IN.get(argument, {})
    if not (isinstance(name, str) and (own or functions)):
        kinds = "a name, a callable" if own or functions else "a callable"
        raise TypeError(f"{argument} must be {kinds}, or a list or dict of them, not {name!r}")
    if one_of(argument, name, {**own, **functions}) == "umap":
        # Before any replicate runs.
        import_extra("umap", "scanpy")
    return own.get(name) or getattr(analyses, functions[name])
