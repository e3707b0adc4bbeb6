"""Finished replicates in a file of JSON lines, from which a study resumes."""

import hashlib
import json
from numbers import Real
from pathlib import Path
from typing import Any, TypeAlias

from .. import _core
from .._files import AnyPath, naming, replacing
from ._analyses import name_of
from ._experiment import Experiment, Outcome

# The key of a design, and the number of a replicate.
Task: TypeAlias = tuple[str, int]

_FORMAT = "scmimic study"


def seed_in(path: AnyPath) -> int | None:
    """The seed of the study that a file holds, if it exists."""
    with naming(path) as file:
        return int(_header_of(file)["seed"]) if file.exists() else None


class Checkpoint:
    def __init__(self, path: AnyPath, pickled_source: bytes, experiment: Experiment, seed: int) -> None:
        self._file = Path(path).expanduser()
        header = {
            "format": _FORMAT,
            "version": _core.__version__,
            "seed": seed,
            "analysis": [[name, _identity(analysis)] for name, analysis in experiment.analyses.items()],
            "setting": [name_of(experiment.simulate), name_of(experiment.score), experiment.settings],
            "model or truth": hashlib.sha256(pickled_source).hexdigest(),
        }
        if not self._file.exists():
            with replacing(path) as draft:
                draft.write_text(json.dumps(header), "utf-8")
        with naming(path):
            stored = _header_of(self._file)
            for name, value in json.loads(json.dumps(header)).items():
                if stored.get(name) != value:
                    raise ValueError(f"this checkpoint is of a study with another {name}; remove it or name another")

    def read(self) -> dict[Task, Outcome]:
        outcomes = {}
        for line in self._file.read_bytes().splitlines()[1:]:
            try:
                key, number, outcome = json.loads(line)
            except ValueError:
                continue  # Cut short when the process was killed, so the replicate runs again.
            outcomes[key, number] = outcome
        return outcomes

    def add(self, task: Task, outcome: Outcome) -> None:
        with self._file.open("a", encoding="utf-8") as file:
            file.write("\n" + json.dumps([*task, outcome]))


def _identity(function: Any) -> list[Any]:
    """Its name, and the plain settings that `partial` gave it."""
    settings = {
        name: value for name, value in getattr(function, "keywords", {}).items() if isinstance(value, str | Real)
    }
    return [repr(settings), *_identity(function.func)] if hasattr(function, "func") else [name_of(function)]


def _header_of(file: Path) -> dict[str, Any]:
    with file.open("rb") as lines:
        line = lines.readline(2**20)
    if not line.startswith(json.dumps({"format": _FORMAT})[:-1].encode()):
        raise ValueError("this file is not the checkpoint of a study; name a new one")
    return dict(json.loads(line))
