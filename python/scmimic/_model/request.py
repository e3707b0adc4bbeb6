"""A user's wishes for a simulation, in the form that the engine takes."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias, TypedDict

import pandas as pd

from .._arguments import (
    data_frame,
    ensure_known,
    flag,
    listing,
    number,
    numbers_by_name,
    table_of_numbers,
    whole_number,
)
from .._labels import labels_of
from .._positions import placed
from .._warn import warn

CellRequest: TypeAlias = "int | Mapping[Any, int] | pd.Series[int] | pd.DataFrame"


class RequestOptions(TypedDict, total=False):
    """The keywords that every way of simulating takes. `Model.simulate` describes them."""

    proportions: "Mapping[Any, float] | pd.Series[float] | None"
    exact_shares: bool
    counts_per_cell: float | None
    total_counts: float | None
    exact_total: bool
    expected_counts: Iterable[str] | None


def build_request(summary: dict[str, Any], n_cells: CellRequest, options: RequestOptions) -> dict[str, Any]:
    """`summary` is the model's. The result is plain data, so it can be pickled."""
    if unknown := options.keys() - RequestOptions.__optional_keys__:
        raise TypeError(f"unknown option {listing(unknown)}; there are {listing(RequestOptions.__annotations__)}")
    proportions = options.get("proportions")
    cells: dict[str, Any]
    if not isinstance(n_cells, pd.DataFrame | pd.Series | Mapping):
        total = whole_number("n_cells", n_cells, minimum=1)
        cells = {
            "total": {
                "n_cells": total,
                "proportions": None
                if proportions is None
                else list(numbers_by_name("proportions", proportions).items()),
                "exact_shares": flag("exact_shares", options.get("exact_shares", False)),
            }
        }
    elif proportions is not None:
        raise ValueError("proportions go with a total number of cells, but n_cells already gives the types")
    elif isinstance(n_cells, pd.DataFrame):
        cells = {"table": _table(summary, data_frame("n_cells", n_cells))}
    else:
        cells = {"per_type": [(str(name), whole_number(f"n_cells[{name!r}]", n)) for name, n in n_cells.items()]}
    return {
        "cells": cells,
        "depth": _depth(options),
        "exact_total": flag("exact_total", options.get("exact_total", False)),
    }


def n_cells_in(request: dict[str, Any]) -> int:
    ((kind, cells),) = request["cells"].items()
    if kind == "per_type":
        return sum(n_cells for _, n_cells in cells)
    return int(cells["n_cells"]) if kind == "total" else len(cells["cell_type"])


def _depth(options: RequestOptions) -> str | dict[str, float]:
    given = {name: options.get(name) for name in ("counts_per_cell", "total_counts")}
    depth = {name: number(name, value) for name, value in given.items() if value is not None}
    if len(depth) > 1:
        raise ValueError("give counts_per_cell or total_counts, not both")
    return depth or "fitted"


def _table(summary: dict[str, Any], table: pd.DataFrame) -> dict[str, Any]:
    known = [covariate["name"] for covariate in summary["covariates"]]
    if idle := [name for name in ("condition", "batch", "donor") if name in table and name not in known]:
        warn(f"the model has no {listing(idle)}, so the table's labels for that have no effect")
    cell_types = [cell_type["name"] for cell_type in summary["cell_types"]]
    table, points = placed(summary, table)
    return {
        "position": points.tolist(),
        "cell_type": codes_of(table, "cell_type", cell_types),
        "levels": [codes_of(table, covariate["name"], covariate["levels"]) for covariate in summary["covariates"]],
        "size_factor": table_of_numbers("size_factor", table.filter(["size_factor"])).to_numpy().ravel().tolist(),
    }


def codes_of(table: pd.DataFrame, column: str, levels: list[str]) -> list[int]:
    if column not in table:
        if len(levels) == 1:
            return [0] * len(table)
        raise KeyError(f"the table of cells needs a column {column!r}; it has {listing(table.columns)}")
    names, codes = labels_of(table, column, column)
    ensure_known(column, names, levels)
    return list(pd.Index(levels).get_indexer(pd.Index(names))[codes].tolist())
