"""From a user's edited table of marginals to the rows that differ from the model."""

from typing import Any

import numpy as np
import pandas as pd

from ._arguments import listing
from ._parameters import Parameters
from ._scdesign import in_count_terms

_PARAMETERS = ["mu", "theta", "pi"]


def marginal_changes(model: Parameters, table: pd.DataFrame) -> list[dict[str, Any]]:
    if not isinstance(table, pd.DataFrame):
        raise TypeError(f"marginals must be a DataFrame like that of marginals(), not a {type(table).__name__}")
    if model.method == "scdesign":
        table = in_count_terms(model, table)
    if "gene" not in table or not table.columns.isin([*_PARAMETERS, "mean"]).any():
        raise KeyError(
            f"marginals need a column 'gene' and one of mu, theta, pi and mean, not {listing(table.columns)}"
        )
    if "cell_type" not in table:
        table = table.merge(pd.DataFrame({"cell_type": model.cell_types}), how="cross")
    table = table.astype({"cell_type": str, "gene": str}).reset_index(drop=True)
    _refuse(table, table.duplicated(["cell_type", "gene"]), "has two rows")
    cell_types = pd.Index(model.cell_types).get_indexer(pd.Index(table["cell_type"]))
    if (cell_types < 0).any():
        unknown = table["cell_type"][cell_types < 0].unique()
        raise KeyError(f"the model has no cell type {listing(unknown)}; it has {listing(model.cell_types)}")
    genes = np.array(model._positions(table["gene"]), int)
    old = model._count_marginals().iloc[cell_types * len(model.genes) + genes].reset_index(drop=True)
    new = pd.DataFrame({name: (table if name in table else old)[name].astype(float) for name in _PARAMETERS})
    _follow_derived_columns(table, old, new)
    changed = new[_differs(new, old[_PARAMETERS]).any(axis=1)]
    return [
        {"cell_type": name, "marginals": list(zip(genes[rows.index].tolist(), rows.to_dict("records"), strict=True))}
        for name, rows in changed.groupby(table["cell_type"])
    ]


def _follow_derived_columns(table: pd.DataFrame, old: pd.DataFrame, new: pd.DataFrame) -> None:
    """An edit of `mean` sets `mu`. An edit of `mean` or `family` that contradicts the parameters is an error."""
    if "mean" in table:
        mu = table["mean"].astype(float) / (1 - new["pi"])
        is_edited = _differs(table["mean"].astype(float), old["mean"]) | ("mu" not in table)
        _refuse(
            table, is_edited & _differs(new["mu"], old["mu"]) & _differs(new["mu"], mu), "has mean != (1 - pi) * mu"
        )
        new["mu"] = new["mu"].mask(is_edited & _differs(new["mu"], mu), mu)
    if "family" in table:
        families = np.array([["nb", "zinb"], ["poisson", "zip"]])[np.isinf(new["theta"]) * 1, (new["pi"] > 0) * 1]
        is_wrong = (table["family"] != old["family"]) & (table["family"] != np.where(new["mu"] == 0, "zero", families))
        _refuse(table, is_wrong, "has a family that its mu, theta and pi do not give; set those instead")


def _differs(new: Any, old: Any) -> Any:
    """Beyond what a round trip through a text file changes."""
    return ~np.isclose(new, old, rtol=1e-9, atol=0)


def _refuse(table: pd.DataFrame, rows: Any, fault: str) -> None:
    if np.any(rows):
        row = table[rows].iloc[0]
        raise ValueError(f"gene {row['gene']!r} in cell type {row['cell_type']!r} {fault}")
