"""The cell types that a study names: checks, their shares, and what a reader must know about them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._arguments import listing, number
from .._model import Model
from .._refine import look_like_clusters

# A type with fewer real cells has means and dispersions that are mostly noise, or borrowed from other types.
_FEW_CELLS = 30


def ensure_model(model: Model) -> None:
    if not isinstance(model, Model):
        raise TypeError(f"a study needs a model from scmimic.fit or scmimic.load, not a {type(model).__name__}")


def ensure_known(names: Sequence[str], cell_types: Sequence[str]) -> None:
    if unknown := [name for name in names if name not in cell_types]:
        raise KeyError(f"there is no cell type {listing(unknown)}; there are {listing(cell_types)}")


def ensure_several(cell_types: Sequence[str]) -> None:
    if len(cell_types) < 2:
        raise ValueError(f"telling cell types apart needs at least two, but there is only {listing(cell_types)}")


def pair_of(groups: Any, cell_types: Sequence[str]) -> list[str]:
    names = [str(name) for name in np.ravel(np.array(groups, object))]
    if not len(names) == len(set(names)) == 2:
        raise ValueError(f"groups must be two different cell types, not {groups!r}")
    ensure_known(names, cell_types)
    return names


def shares_of(model: Model, stated: object = None) -> dict[str, float]:
    """The share of every type. Those that are not stated divide the rest as they did in the pilot.

    If all are stated, the shares may add up to less than one.
    """
    if not isinstance(stated := {} if stated is None else stated, Mapping | pd.Series):
        raise TypeError(f"proportions must map cell types to shares, not be {stated!r}")
    shares = {str(name): number(f"proportions[{name!r}]", share) for name, share in stated.items()}
    ensure_known(list(shares), model.cell_types)
    if not (all(share >= 0 for share in shares.values()) and sum(shares.values()) <= 1 + 1e-9):
        raise ValueError(f"proportions cannot be negative or add up to more than 1, but they are {shares}")
    fitted = {cell_type["name"]: cell_type["share"] for cell_type in model._summary["cell_types"]}
    others = sum(share for name, share in fitted.items() if name not in shares)
    scale = max(1 - sum(shares.values()), 0) / others if others else 0
    return {name: shares.get(name, share * scale) for name, share in fitted.items()}


def scarcity(model: Model, names: Sequence[str]) -> tuple[str, ...]:
    """A note for each of these types that the pilot barely shows."""
    return tuple(
        f"The pilot has only {n_cells} cells of {name}, so the model of that type is a rough one."
        for name, n_cells in model.summary()["n_cells"][list(names)].items()
        if n_cells < _FEW_CELLS
    )


def circularity(cell_types: Sequence[str], labels_from_clustering: bool | None) -> tuple[str, ...]:
    consequence = (
        "the score is circular: it says how well a design finds those clusters again, not whether they are cell types."
    )
    if labels_from_clustering is None and not look_like_clusters(cell_types):
        return (f"If the pilot's labels came from clustering, {consequence}",)
    return () if labels_from_clustering is False else (f"The pilot's labels came from clustering, so {consequence}",)
