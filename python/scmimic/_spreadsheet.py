"""Text that a spreadsheet would run as a formula is written behind an apostrophe."""

import re

_FORMULA = re.compile(r"'*\s*[=+\-@]")


def quoted(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def unquoted(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
