"""A user's wishes for a simulation, in the form that the engine takes."""

import warnings
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, TypedDict

import numpy as np
import pandas as pd

from ._arguments import listing, number, whole_number
from ._labels import labels_of
from ._positions import placed

CellRequest: TypeAlias = "int | Mapping[Any, int] | pd.Series[int] | pd.DataFrame"


class RequestOptions(TypedDict, total=False):
    """The keywords that every way of simulating takes. `Model.simulate` describes them."""

    proportions: "Mapping[Any, float] | pd.Series[float] | None"
    exact_shares: bool
    counts_per_cell: float | None
    total_counts: float | None
    exact_total: bool
    expected_counts: Iterable[str] | None


def build_request(
    summary: dict[str, Any],
    n_cells: CellRequest,
    *,
    proportions: "Mapping[Any, float] | pd.Series[float] | None" = None,
    exact_shares: bool = False,
    counts_per_cell: float | None = None,
    total_counts: float | None = None,
    exact_total: bool = False,
) -> dict[str, Any]:
    """`summary` is the model's. The result is plain data, so it can be pickled."""
    cells: dict[str, Any]
    if not isinstance(n_cells, pd.DataFrame | pd.Series | Mapping):
        total = whole_number("n_cells", n_cells, minimum=1)
        cells = {
            "total": {
                "n_cells": total,
                "proportions": _shares(proportions),
                "exact_shares": bool(exact_shares),
            }
        }
    elif proportions is not None:
        raise ValueError("proportions go with a total number of cells, but n_cells already gives the types")
    elif isinstance(n_cells, pd.DataFrame):
        cells = {"table": _table(summary, n_cells)}
    else:
        cells = {"per_type": [(str(name), whole_number(f"n_cells[{name!r}]", n)) for name, n in n_cells.items()]}
    return {"cells": cells, "depth": _depth(counts_per_cell, total_counts), "exact_total": bool(exact_total)}


def n_cells_in(request: dict[str, Any]) -> int:
    ((kind, cells),) = request["cells"].items()
    if kind == "per_type":
        return sum(n_cells for _, n_cells in cells)
    return int(cells["n_cells"]) if kind == "total" else len(cells["cell_type"])


def _shares(proportions: object) -> list[tuple[str, float]] | None:
    if proportions is None:
        return None
    if not isinstance(proportions, pd.Series | Mapping):
        raise TypeError(f"proportions must map cell types to shares, not be {proportions!r}")
    return [(str(name), number(f"proportions[{name!r}]", share)) for name, share in proportions.items()]


def _depth(counts_per_cell: float | None, total_counts: float | None) -> str | dict[str, float]:
    given = {"counts_per_cell": counts_per_cell, "total_counts": total_counts}
    depth = {name: number(name, value) for name, value in given.items() if value is not None}
    if len(depth) > 1:
        raise ValueError("give counts_per_cell or total_counts, not both")
    return depth or "fitted"


def _table(summary: dict[str, Any], table: pd.DataFrame) -> dict[str, Any]:
    known = [covariate["name"] for covariate in summary["covariates"]]
    if idle := [name for name in ("condition", "batch", "donor") if name in table and name not in known]:
        warnings.warn(f"the model has no {listing(idle)}, so the table's labels for that have no effect", stacklevel=6)
    cell_types = [cell_type["name"] for cell_type in summary["cell_types"]]
    table, points = placed(summary, table)
    return {
        "position": points.tolist(),
        "cell_type": codes_of(table, "cell_type", cell_types),
        "levels": [codes_of(table, covariate["name"], covariate["levels"]) for covariate in summary["covariates"]],
        "size_factor": table["size_factor"].to_numpy(np.float64, na_value=np.nan).tolist()
        if "size_factor" in table
        else [],
    }


def codes_of(table: pd.DataFrame, column: str, levels: list[str]) -> list[int]:
    if column not in table:
        if len(levels) == 1:
            return [0] * len(table)
        raise KeyError(f"the table of cells needs a column {column!r}; it has {listing(table.columns)}")
    names, codes = labels_of(table, column, column)
    positions = pd.Index(levels).get_indexer(pd.Index(names))
    if unknown := [name for name, position in zip(names, positions, strict=True) if position < 0]:
        raise KeyError(f"the model has no {column} {listing(unknown)}; it has {listing(levels)}")
    return list(positions[codes].tolist())
