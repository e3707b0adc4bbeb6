"""Paths in error messages, and writes that happen whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path


@contextmanager
def naming(path: str | PathLike[str]) -> Iterator[Path]:
    """Puts the path in front of the message of an error about a file."""
    try:
        yield Path(path).expanduser()
    except OSError as error:
        raise type(error)(f"{os.fspath(path)}: {error.strerror or error}") from None
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


@contextmanager
def replacing(path: str | PathLike[str]) -> Iterator[Path]:
    """A place to write, which becomes `path` only if the block ends without an error."""
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {os.fspath(path)}: the folder {target.parent} does not exist")
    with tempfile.TemporaryDirectory(prefix=f".{target.name[:40]}.", dir=target.parent) as folder:
        draft = Path(folder, target.name)
        yield draft
        draft.replace(target)


def ensure_not_input(output: str | PathLike[str], *inputs: str | PathLike[str]) -> None:
    if Path(output).exists() and any(Path(output).samefile(path) for path in inputs):
        raise ValueError(f"the output {os.fspath(output)} would replace an input; choose another name")
