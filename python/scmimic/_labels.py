"""A label for each cell, from a column name or an array."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ._arguments import listing

LabelData: TypeAlias = str | pd.Categorical | Sequence[object] | ArrayLike


class Labels(NamedTuple):
    """Labels as text, and each cell's position among them. Every name is used."""

    names: list[str]
    codes: NDArray[np.uint32]


def one_population(n_cells: int) -> Labels:
    """For cells without labels."""
    return Labels(["all"], np.zeros(n_cells, np.uint32))


def labels_of(obs: pd.DataFrame, labels: LabelData, argument: str) -> Labels:
    """A categorical keeps the order of its categories; other labels are sorted."""
    if isinstance(labels, str):
        if labels not in obs:
            remedy = "" if obs.shape[1] else "; read the labels from a table with cell_info= (--cell-info)"
            raise KeyError(f"{argument}={labels!r} is not a column of the cell table, which has {listing(obs)}{remedy}")
        labels = obs[labels]
    elif isinstance(labels, pd.Series):
        labels = aligned(labels, obs.index, argument)
    if np.ndim(labels) != 1:  # type: ignore[arg-type]
        raise TypeError(f"{argument} must be a column name or one label for each cell")
    categorical = pd.Categorical(labels)  # type: ignore[arg-type]
    if len(categorical) != len(obs):
        raise ValueError(f"{argument} has {len(categorical):,} labels, but there are {len(obs):,} cells")
    categorical = categorical.remove_unused_categories()
    # 1 and "1" become one name.
    code_of_category, names = pd.factorize(np.array([str(name) for name in categorical.categories], object))
    is_blank = np.array([not name.strip() for name in names[code_of_category]] + [True])
    if (missing := np.flatnonzero(is_blank[categorical.codes])).size:
        raise ValueError(
            f"{missing.size:,} of {len(obs):,} cells have no {argument} label ({listing(obs.index[missing], most=3)}); "
            "label them or leave them out"
        )
    return Labels(list(names), code_of_category.astype(np.uint32)[categorical.codes])


def aligned(labels: "pd.Series[Any]", cells: "pd.Index[str]", argument: str) -> "pd.Series[Any]":
    """A Series that is indexed by cell names is matched by name, not by position."""
    if labels.index.equals(cells) or not (labels.index.inferred_type == cells.inferred_type == "string"):
        return labels
    if not labels.index.is_unique or not cells.isin(labels.index).any():
        raise ValueError(
            f"the index of {argument} does not name the cells one to one; to go by position, pass an array"
        )
    return labels.reindex(cells)
