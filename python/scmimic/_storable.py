"""Users' labels as names within AnnData, whose files make a path of every key and column."""

import re

from ._warn import warn

_UNSTORABLE = re.compile(r"\.*|_index|zarr\.json|\.z.*|__.*|.*[/\\].*", re.DOTALL)


def storable(name: str) -> str:
    """The name, or if HDF5 or Zarr cannot hold it, the name with its punctuation escaped as in a URL."""
    if not _UNSTORABLE.fullmatch(name):
        return name
    escaped = re.sub(r"[/\\%]|^[._z]", lambda mark: f"%{ord(mark[0]):02X}", name)
    warn(f"AnnData cannot store the name {name!r}, so in varm it is {escaped!r}")
    return escaped
