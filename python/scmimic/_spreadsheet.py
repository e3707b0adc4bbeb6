"""Text that a spreadsheet would run as a formula is written behind an apostrophe."""

import re
from typing import TYPE_CHECKING

from ._files import AnyPath, replacing

if TYPE_CHECKING:
    import pandas as pd

_FORMULA = re.compile(r"'*\s*[=+\-@]")


def quoted(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unquoted(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_csv(table: "pd.DataFrame", path: AnyPath) -> None:
    with replacing(path) as draft:
        table.map(lambda value: quoted(value) if isinstance(value, str) else value).to_csv(draft, index=False)
