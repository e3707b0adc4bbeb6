"""Paths in error messages, and writes that happen whole or not at all."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    from anndata import AnnData

AnyPath: TypeAlias = str | PathLike[str]


@contextmanager
def naming(path: AnyPath) -> Iterator[Path]:
    """Puts the path in front of the message of an error about a file."""
    try:
        yield Path(path).expanduser()
    except OSError as error:
        # HDF5 buries the cause in a line of its own details.
        raise type(error)(f"{os.fspath(path)}: {os.strerror(error.errno) if error.errno else error}") from None
    except ValueError as error:
        raise ValueError(f"{os.fspath(path)}: {error}") from None


@contextmanager
def replacing(path: AnyPath) -> Iterator[Path]:
    """A place to write a file or a folder, which becomes `path` only if the block ends without an error.

    Files that are written beside the draft move along with it.
    """
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {os.fspath(path)}: the folder {target.parent} does not exist")
    # Not hidden, since a killed process leaves it behind and it can be large.
    with tempfile.TemporaryDirectory(prefix=f"{target.name[:40]}.", suffix=".partial", dir=target.parent) as folder:
        new, old = Path(folder, "new"), Path(folder, "old")
        new.mkdir()
        old.mkdir()
        draft = new / target.name
        yield draft
        with ExitStack() as undo:
            for written in [*(set(new.iterdir()) - {draft}), draft]:
                place = target.with_name(written.name)
                if place.exists() and place.is_dir() != written.is_dir():
                    raise FileExistsError(f"cannot write {place}: a file and a folder cannot replace each other")
                # One rename cannot replace a folder, nor can it be taken back if a later one fails.
                if place.exists() and (place.is_dir() or written != draft):
                    undo.callback(place.replace(old / place.name).replace, place)
                undo.callback(written.replace(place).replace, written)
            undo.pop_all()


def write_h5ad(adata: "AnnData", path: AnyPath) -> None:
    with replacing(path) as draft, naming(path):
        adata.write_h5ad(draft)


def ensure_not_input(output: AnyPath, *inputs: AnyPath | None) -> None:
    """Refuses an output that is an input, a folder that holds one, or a part of a Zarr store or a 10x folder."""
    target = Path(output).expanduser().resolve()
    sources = [Path(path).expanduser().resolve() for path in inputs if path is not None]
    if target.exists() and any(_overlaps(target, source) for source in sources):
        raise ValueError(f"the output {os.fspath(output)} would replace an input; choose another name")


def _overlaps(target: Path, source: Path) -> bool:
    if any(place.exists() and target.samefile(place) for place in (source, *source.parents)):
        return True
    if source.suffix.lower() == ".zarr":
        return target.is_relative_to(source)
    folder = source.parent if ".mtx" in source.suffixes else source
    return target.is_relative_to(folder) and not {".mtx", ".tsv"}.isdisjoint(target.suffixes)
