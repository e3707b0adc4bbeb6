"""A table that describes the cells, and its join to the counts."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from .._arguments import listing
from .._spreadsheet import unquoted
from .._warn import warn
from .contents import tidy
from .delimited import MISSING, open_table

# Neither takes a leading zero, so that the label 01 stays a label.
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")
_REAL = re.compile(r"-?(?:(?:0|[1-9][0-9]{0,17})?(?:\.[0-9]+)?(?<=[0-9])(?:[eE][-+]?[0-9]+)?|[iI]nf)")


def read(path: Path, *, single_column: str | None = None) -> pd.DataFrame:
    with open_table(path, single_column=single_column) as table:
        columns = zip(*(fields for _, fields in table.rows(table.lines)), strict=True)
        names = [unquoted(tidy(name)) for name in table.header]
        if repeated := {name for name in names if name and names.count(name) > 1}:
            raise ValueError(f"several columns are named {listing(sorted(repeated))}")
        return pd.DataFrame(
            {
                name: _typed(texts, has_decimal_commas=table.separator == ";")
                for position, (name, texts) in enumerate(zip(names, columns, strict=True))
                if name or position == 0
            }
        )


def _typed(texts: tuple[str, ...], *, has_decimal_commas: bool) -> Any:
    """Numbers if that keeps all values apart, and otherwise the text as it was written."""
    codes, distinct = pd.factorize(np.array(texts, object))
    is_given = np.array([text not in MISSING for text in distinct])
    given = [text.replace(",", ".") if has_decimal_commas else text for text in distinct[is_given]]
    if given and all(map(_REAL.fullmatch, given)):
        are_whole = all(map(_INTEGER.fullmatch, given))
        numbers = np.array(given, object).astype(np.int64 if are_whole else np.float64)
        # The clusters 1.1 and 1.10 are two.
        if are_whole or len(np.unique(numbers)) == len(numbers):
            values = pd.array(numbers.tolist(), dtype="Int64") if are_whole and not is_given.all() else numbers
            positions = np.where(is_given, np.cumsum(is_given) - 1, -1)[codes]
            return pd.api.extensions.take(values, positions, allow_fill=True)
    return np.array([unquoted(tidy(text)) or None for text in distinct], object)[codes]


def positions(cells: "pd.Index[str]", table: pd.DataFrame) -> NDArray[np.intp]:
    """The row of each cell in the table, or -1."""
    return _match(cells, table)[1]


def join(adata: AnnData, table: pd.DataFrame) -> NDArray[np.bool_]:
    """Adds the table's columns to `obs`, and returns which cells it lists."""
    key, rows = _match(adata.obs_names, table)
    barcodes = _barcodes(table, key)
    if not (listed := rows >= 0).any():
        first = table.iloc[:, 0] if isinstance(table.index, pd.RangeIndex) and table.shape[1] else table.index
        raise ValueError(
            f"no column of cell_info has the names of the cells, such as {listing(adata.obs_names[:2])}; "
            f"it starts with {listing(first[:2])}. Rows are never matched by position"
        )
    if not barcodes.is_unique:
        distinct = barcodes[~table.assign(**{"": barcodes}).duplicated().to_numpy()]
        if len(repeated := distinct[distinct.duplicated() & distinct.isin(barcodes[rows[listed]])]):
            raise ValueError(f"cell_info has differing rows for {listing(repeated.unique(), most=3)}; keep one of each")
    if not listed.all():
        warn(
            f"{(~listed).sum():,} of {len(listed):,} cells are not in cell_info and are left out "
            f"({listing(adata.obs_names[~listed], most=3)})"
        )
    # Cells that are left out borrow a listed row, since gaps would turn whole numbers into floats.
    joined = table.iloc[np.where(listed, rows, rows.max())]
    for name, column in joined.items():
        if name not in (key, ""):
            is_label = pd.api.types.is_string_dtype(column.dtype) and not column.is_unique
            adata.obs[str(name)] = pd.Categorical(column) if is_label else column.array
    return listed


def _barcodes(table: pd.DataFrame, key: str | None) -> "pd.Index[str]":
    barcodes: pd.Index[str] = pd.Index(table.index if key is None else table[key], dtype=str)
    return barcodes


def _match(cells: "pd.Index[str]", table: pd.DataFrame) -> tuple[str | None, NDArray[np.intp]]:
    """The column that names most cells (None for the index), and the row of each cell."""
    keys: list[str | None] = [name for name, column in table.items() if not pd.api.types.is_float_dtype(column)]  # type: ignore[misc]
    # Ties go to a named column, since one without a name may only number the rows.
    keys.sort(key=lambda key: key == "")
    if not isinstance(table.index, pd.RangeIndex):
        keys.append(None)
    best: tuple[str | None, NDArray[np.intp]] = (None, np.full(len(cells), -1))
    for respell in (False, True):
        names = _respelled(cells) if respell else cells
        if respell and (np.any(best[1] >= 0) or not names.is_unique):
            break
        for key in keys:
            barcodes = _respelled(_barcodes(table, key)) if respell else _barcodes(table, key)
            firsts = np.flatnonzero(~barcodes.duplicated())
            # Labels repeat, and numbered ones could pass for the names of numbered cells.
            if 2 * len(firsts) >= len(barcodes):
                rows = np.append(firsts, -1)[barcodes[firsts].get_indexer(names)]
                best = max(best, (key, rows), key=lambda match: int(np.sum(match[1] >= 0)))
            if np.all(best[1] >= 0):
                return best
    return best


def _respelled(barcodes: "pd.Index[str]") -> "pd.Index[str]":
    """R turns the barcode AAAC-1 into AAAC.1, and Seurat can drop the 1."""
    return barcodes.str.replace("-", ".").str.replace(r"(?<=[ACGT])\.1$", "", regex=True)
