"""The shape of a text table: its separator, its header, and the lines that hold data."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import TypeAlias

# A line's number, and its text.
Line: TypeAlias = tuple[int, str]

MISSING = frozenset(["", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "None"])
_SEPARATORS = "\t;, "
_BLANK = _SEPARATORS + '"\n'
_SAMPLED_LINES = 30
_CORNER = re.compile(r"((cell|gene)[ _.]?)?(barcode|id|name|index)?s?", re.IGNORECASE)


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


@dataclass(frozen=True)
class Table:
    """`header` has a name for every column. The first is empty where R left it out."""

    separator: str
    header: list[str]
    sample: list[list[str]]
    lines: Iterator[Line]

    def rows(self, lines: Iterable[Line]) -> Iterator[tuple[int, list[str]]]:
        """Each row with the number of its line."""
        for number, fields in _split(lines, self.separator, strict=True):
            if len(fields) != len(self.header):
                raise ValueError(f"line {number} has {len(fields):,} fields, but the others have {len(self.header):,}")
            yield number, fields


@contextmanager
def open_table(path: Path, *, single_column: str | None = None) -> Iterator[Table]:
    """A table may have one column only if that is named `single_column`."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig") as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.lstrip(_BLANK))
        first = list(islice(lines, _SAMPLED_LINES))
        if len(first) < 2:
            raise ValueError("the table needs a header and at least one row")
        if first[0][1].strip('" \n') == single_column and not any(mark in first[1][1] for mark in "\t;,"):
            separator, width, rows = ",", 1, list(_split(first, ",", strict=False))
        else:
            separator, width, rows = _likeliest_split(first)
        # A title has one field. So has R's header for two columns, unless the next line is clearly the header.
        while (
            len(rows) > 2
            and sum(map(bool, rows[0][1])) <= 1 < width
            and (width > 2 or _CORNER.fullmatch(rows[1][1][0]))
        ):
            del rows[0]
        (number, header), sample = rows[0], [fields for _, fields in rows[1:] if len(fields) == width]
        # With a separator at the end of each line, a short header ends in an empty name too.
        header = [""] * (len(header) == width - 1) + header
        if len(header) != width or not sample:
            raise ValueError(
                f"line {number} has {len(rows[0][1]):,} fields, but the rows have {width:,}; "
                "remove any lines above the header"
            )
        for column in range(1, width):
            if not header[column] and any(fields[column] for fields in sample):
                raise ValueError(
                    f"line {number} has no name for column {column + 1}; remove any lines above the header"
                )
        yield Table(separator, header, sample, chain([line for line in first if line[0] > number], lines))


def _likeliest_split(lines: list[Line]) -> tuple[str, int, list[tuple[int, list[str]]]]:
    """The separator that gives most lines the same number of fields, that number, and the rows."""
    candidates = []
    for separator in _SEPARATORS:
        if not any(separator in text for _, text in lines):
            continue
        rows = list(_split(lines, separator, strict=False))
        widths = Counter(len(fields) for _, fields in reversed(rows[1:]) if len(fields) > 1)
        for width, count in widths.most_common(1):
            agreeing = count + (len(rows[0][1]) == width) + 0.5 * (len(rows[0][1]) == width - 1)
            # Titles and labels have spaces in them too.
            candidates.append((agreeing / (2 if separator == " " else 1), separator, width, rows))
    if not candidates:
        raise ValueError("it has one column only; fields must be separated by tabs, commas, semicolons or spaces")
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _split(lines: Iterable[Line], separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    number = 0

    def texts() -> Iterator[str]:
        nonlocal number
        for current, text in lines:
            number = current
            yield text.strip() if separator == " " else text

    try:
        for fields in csv.reader(texts(), delimiter=separator, skipinitialspace=True, strict=strict):
            yield number, [field.strip() for field in fields]
    except csv.Error as error:
        if strict:
            raise ValueError(f"the quotes do not match by line {number} ({error})") from None
