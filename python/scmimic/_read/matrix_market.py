"""Matrix Market files, in a form that SciPy's parser reads safely."""

import gzip
import io
from pathlib import Path
from typing import Any

from scipy import sparse

_BUFFER = 2**20


def read(path: Path) -> sparse.coo_matrix:
    # It takes longer to import than the rest of `read`.
    from scipy.io import mmread

    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as file:
        return sparse.coo_matrix(mmread(io.BufferedReader(_Guarded(file), _BUFFER), spmatrix=False))


class _Guarded(io.RawIOBase):
    """The parser crashes at a zero byte or an unfinished last line, and takes the "integer" 1e5 for 1."""

    def __init__(self, file: Any) -> None:
        self._file, self._end = file, b"\n"
        self._banner: bytes = file.readline(200).replace(b" integer ", b" real ")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        text, self._banner = self._banner or self._file.read(len(buffer)), b""
        if not text:
            text, self._end = self._end, b""
        if b"\0" in text:
            raise ValueError("the matrix has zero bytes among its text, so it is damaged or not UTF-8")
        buffer[: len(text)] = text
        return len(text)
