"""Streaming a simulation to a file or a folder."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

from .._arguments import listing, one_of
from .._choices import Compression
from .._files import AnyPath, naming, replacing
from .._simulation import Simulation
from . import cluster, hdf5, matrix_market, sidecars, zarr_store

_WRITERS: dict[str, Callable[[Simulation, Path, str | None], None]] = {
    ".h5ad": hdf5.write_h5ad,
    ".zarr": zarr_store.write,
    ".h5": hdf5.write_10x,
    "": matrix_market.write,
}


def write(simulation: Simulation, path: AnyPath, *, compression: str | None, client: Any) -> None:
    target = Path(path).expanduser()
    with naming(path):
        suffix = _format_of(target, ends_in_slash=os.fspath(path).endswith(("/", os.sep)))
        _ensure_replaceable(target, suffix)
    if compression is not None:
        one_of("compression", compression, get_args(Compression) if suffix == ".zarr" else ["gzip"])
    if client is not None and suffix != ".zarr":
        raise ValueError("several workers can only write a Zarr store; end the path in .zarr, or leave out client")
    with replacing(path) as draft, naming(path):
        if client is None:
            _WRITERS[suffix](simulation, draft, compression)
        else:
            cluster.write(simulation, draft, compression, client)


def _format_of(target: Path, *, ends_in_slash: bool) -> str:
    if target.suffix.lower() in _WRITERS:
        return target.suffix.lower()
    if ends_in_slash or target.is_dir():
        return ""
    raise ValueError("the output must end in .h5ad, .zarr or .h5, or in a slash for a folder of 10x files")


def _ensure_replaceable(target: Path, suffix: str) -> None:
    """A folder is replaced whole, so it may hold nothing but an earlier output."""
    if not target.exists():
        return
    if target.is_dir() != (suffix in {".zarr", ""}):
        raise FileExistsError(f"a {'folder' if target.is_dir() else 'file'} of this name is in the way")
    if not target.is_dir():
        return
    if Path.cwd().is_relative_to(target.resolve()):
        raise FileExistsError("the working directory cannot be replaced; choose a new folder")
    names = sorted(entry.name for entry in target.iterdir() if not entry.name.startswith(".DS_Store"))
    known = zarr_store.ENTRIES if suffix == ".zarr" else matrix_market.FILES + sidecars.FILES
    if others := [name for name in names if name not in known]:
        raise FileExistsError(f"the folder would be replaced, but it holds {listing(others, most=3)}; choose a new one")
