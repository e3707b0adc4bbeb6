"""From a user's edited table of marginals to the rows that differ from the model."""

from typing import Any

import numpy as np
import pandas as pd

from .._arguments import ensure_known, listing, table_of_numbers
from .parameters import Parameters

_PARAMETERS = ["mu", "theta", "pi"]


def marginal_changes(model: Parameters, table: pd.DataFrame) -> list[dict[str, Any]]:
    is_mixture = model.method == "scdesign"
    settable = ["dropout_rate", "mean"] if is_mixture else [*_PARAMETERS, "mean"]
    if "gene" not in table or not table.columns.isin(settable).any():
        raise KeyError(f"marginals need a column 'gene' and one of {listing(settable)}, not {listing(table.columns)}")
    shown = model.marginals()
    # A misspelt column would otherwise change nothing, or every type. A saved table's row numbers have no name.
    if unknown := [name for name in table if name not in (*shown, *_PARAMETERS, "", "Unnamed: 0")]:
        raise KeyError(f"marginals have no column {listing(unknown)}; they have {listing(shown)}")
    if "cell_type" not in table:
        table = table.merge(pd.DataFrame({"cell_type": model.cell_types}), how="cross")
    table = table.astype({"cell_type": str, "gene": str}).reset_index(drop=True)
    for name in table.columns.intersection([*_PARAMETERS, *settable, "sigma"]):
        table[name] = table_of_numbers(name, table[name])
    codes, cell_types = pd.factorize(table["cell_type"], use_na_sentinel=False)
    ensure_known("cell type", cell_types, model.cell_types)
    names, genes = table["gene"].to_numpy(object), np.empty(len(table), int)
    for rows in table.groupby(codes).indices.values():
        genes[rows] = model._gene_indices(names[rows].tolist())
    at = pd.Index(model.cell_types).get_indexer(cell_types)[codes] * len(model.genes) + genes
    _refuse(table, pd.Index(at).duplicated(), "has two rows")
    if is_mixture:
        table = _in_count_terms(table, shown.iloc[at])
    old = (model._count_marginals() if is_mixture else shown)[[*_PARAMETERS, "mean", "family"]].iloc[at]
    old.index = table.index
    new = pd.DataFrame({name: (table if name in table else old)[name] for name in _PARAMETERS})
    _follow_derived_columns(table, old, new)
    changed = new[_differs(new, old[_PARAMETERS]).any(axis=1)]
    return [
        {"cell_type": cell_types[code], "marginals": list(zip(genes[rows.index].tolist(), _records(rows), strict=True))}
        for code, rows in changed.groupby(codes[changed.index])
    ]


def _records(rows: pd.DataFrame) -> list[dict[str, float]]:
    """Several times quicker than `to_dict`."""
    columns = (rows[name].tolist() for name in _PARAMETERS)
    return [{"mu": mu, "theta": theta, "pi": pi} for mu, theta, pi in zip(*columns, strict=True)]


def _in_count_terms(table: pd.DataFrame, old: pd.DataFrame) -> pd.DataFrame:
    """Of scDesign's columns, `mean` and `dropout_rate` can be set."""
    for name in table.columns.intersection(["mu", "sigma", "theta"]):
        if name not in old or _differs(table[name], old[name]).any():
            raise ValueError(
                f"{name} cannot be set in a scDesign model: set mean or dropout_rate, or use with_new_genes"
            )
    table = table.filter(["cell_type", "gene", "mean", "dropout_rate"]).rename(columns={"dropout_rate": "pi"})
    if "pi" in table and "mean" in table:
        # Genes that are always zero are shown with a rate of one.
        table["pi"] = table["pi"].mask((table["pi"] == 1) & (table["mean"] == 0), 0.0)
    return table


def _follow_derived_columns(table: pd.DataFrame, old: pd.DataFrame, new: pd.DataFrame) -> None:
    """An edit of `mean` sets `mu`. An edit of `mean` or `family` that contradicts the parameters is an error."""
    if "mean" in table:
        mu = table["mean"] / (1 - new["pi"])
        is_edited = _differs(table["mean"], old["mean"]) | ("mu" not in table)
        _refuse(
            table, is_edited & _differs(new["mu"], old["mu"]) & _differs(new["mu"], mu), "has mean != (1 - pi) * mu"
        )
        new["mu"] = new["mu"].mask(is_edited & _differs(new["mu"], mu), mu)
    if "family" in table:
        given = table["family"].to_numpy(object, na_value="")
        is_wrong = given != old["family"].to_numpy(object)
        rows = np.flatnonzero(is_wrong)
        base, theta, pi = (new[name].to_numpy()[rows] for name in _PARAMETERS)
        families = np.array([["nb", "zinb"], ["poisson", "zip"]])[np.isinf(theta) * 1, (pi > 0) * 1]
        is_wrong[rows] = given[rows] != np.where(base == 0, "zero", families)
        _refuse(table, is_wrong, "has a family that its mu, theta and pi do not give; set those instead")


def _differs(new: Any, old: Any) -> Any:
    """Beyond what a round trip through a text file changes."""
    return ~np.isclose(new, old, rtol=1e-9, atol=0)


def _refuse(table: pd.DataFrame, rows: Any, fault: str) -> None:
    if np.any(rows):
        row = table[rows].iloc[0]
        raise ValueError(f"gene {row['gene']!r} in cell type {row['cell_type']!r} {fault}")
