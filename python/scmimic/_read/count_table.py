"""Counts in a CSV, TSV or TXT file with names for the rows and the columns."""

import io
import math
import re
import warnings
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from .._rows import to_csr
from .contents import Contents, named
from .delimited import MISSING, Line, Table, open_table

_VALUES_PER_BATCH = 2**24
# Where semicolons separate the fields, this is either a thousand and more or a fraction.
_GROUPED = re.compile(r"(?<![^;\" ])[1-9]\d{0,2}\.\d{3}(?![^;\"\s])")
_TOTAL = re.compile(r"(grand )?(totals?|sum):?", re.IGNORECASE)


def read(path: Path) -> Contents:
    """Columns of text after the first, such as gene symbols beside IDs, describe the rows."""
    with open_table(path) as table:
        header = np.array(table.header, object)
        is_count = np.array([column > 0 and not _is_text(table, column) for column in range(len(header))])
        if not is_count.any():
            _complain(table, list(islice(table.lines, 1)), np.arange(len(header)) > 0)
        counts, texts = [], []
        while batch := list(islice(table.lines, max(1, _VALUES_PER_BATCH // len(header)))):
            batch_counts, batch_texts = _parse(table, batch, is_count)
            counts.append(batch_counts)
            texts.append(batch_texts)
    names, *notes = np.concatenate(texts).T
    notes_by_name = {
        name: [text.strip() for text in note] for name, note in zip(header[~is_count][1:], notes, strict=True) if name
    }
    if notes_by_name and not header[0] and list(names) in _numberings(len(names)):
        # R and pandas write row numbers before the column of names.
        names = np.array(notes_by_name.pop(next(iter(notes_by_name))), object)
    rows, columns = named(names, notes_by_name), named(header[is_count])
    _check_names(rows.index.tolist(), "row", has_corner=bool(header[0]))
    _check_names(columns.index.tolist(), "column", has_corner=bool(header[0]))
    if header[0] and list(rows.columns) == [header[-1]] and all(map(_is_number, rows.index)):
        raise ValueError(
            f"the names of the rows must come first; move {header[-1]!r} there, or if {header[0]!r} holds them, "
            "leave the first field of the header empty"
        )
    return Contents(sparse.vstack(counts, format="csr").T, columns, rows, is_bare=True)


def _numberings(n: int) -> list[list[str]]:
    return [[str(number) for number in range(first, first + n)] for first in (0, 1)]


def _is_number(text: str) -> bool:
    try:
        return text.isascii() and "_" not in text and math.isfinite(float(text))
    except ValueError:
        return False


def _is_text(table: Table, column: int) -> bool:
    """A separator at the end of each line gives a column without a name."""
    if not table.header[column]:
        return True
    if any(_is_number(fields[column]) for fields in table.sample):
        return False
    return any(fields[column] not in MISSING and re.search(r"[^\W\d]", fields[column]) for fields in table.sample)


def _parse(table: Table, batch: list[Line], is_count: NDArray[np.bool_]) -> tuple[sparse.csr_matrix, NDArray[Any]]:
    """The counts and the texts of some lines."""
    lines = [text.strip() + "\n" if table.separator == " " else text for _, text in batch]
    try:
        with warnings.catch_warnings():
            # A column of both numbers and words is reported below.
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)
            frame = pd.read_csv(
                io.BytesIO("".join(lines).encode()),
                sep=table.separator,
                header=None,
                skipinitialspace=True,
                na_filter=False,
                converters=dict.fromkeys(np.flatnonzero(~is_count).tolist(), str),
            )
    except (ValueError, IndexError):
        _complain(table, batch, is_count)
    if frame.shape[1] != len(is_count):
        _complain(table, batch, is_count)
    texts = np.column_stack([frame.pop(column).to_numpy(object) for column in frame.columns[~is_count]])
    values = frame.to_numpy()
    is_ambiguous = table.separator == ";" and any(_GROUPED.search(line.partition(";")[2]) for line in lines)
    if values.dtype.kind not in "iuf" or is_ambiguous or not np.isfinite((counts := to_csr(values)).data).all():
        _complain(table, batch, is_count)
    return counts, texts


def _complain(table: Table, batch: list[Line], is_count: NDArray[np.bool_]) -> NoReturn:
    for number, fields in table.rows(batch):
        for column in np.flatnonzero(is_count):
            if not _is_number(text := fields[column]) or (table.separator == ";" and _GROUPED.fullmatch(text)):
                raise ValueError(
                    f"line {number} ({fields[0]!r}) has {text!r} in column {table.header[column]!r}; under one line "
                    "of names, counts must be plain numbers, with no gaps and no separators of thousands"
                )
    raise ValueError(f"lines {batch[0][0]} to {batch[-1][0]} cannot be read as counts")


def _check_names(names: list[str], axis: str, *, has_corner: bool) -> None:
    if "" in names:
        raise ValueError(f"{axis} {names.index('') + 1:,} of the counts has no name")
    if _TOTAL.fullmatch(names[-1]):
        raise ValueError(f"the last {axis} is {names[-1]!r}, which is no gene or cell; remove it")
    if not (has_corner and all(map(_is_number, names))):
        return
    # Numbered cells ascend, and gene IDs are large.
    numbers = [float(name) for name in names]
    if len(set(names)) < len(names) or (axis == "column" and numbers != sorted(numbers) and max(numbers) < 100):
        raise ValueError(
            f"the {axis}s have no names, since {', '.join(names[:4])} look like counts; add names, or if these are "
            "labels, leave the first field of the header empty"
        )
