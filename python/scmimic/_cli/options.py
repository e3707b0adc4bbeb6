"""Options that several commands share."""

from pathlib import Path
from typing import Any

import click

EXISTING = click.Path(exists=True, path_type=Path)
OUTPUT = click.Path(path_type=Path)

seed = click.option("--seed", "rng", type=click.IntRange(min=0), help="Repeats a result. Random by default.")
n_threads = click.option("--n-threads", type=click.IntRange(min=1), help="All cores by default.")


class ByType(click.ParamType[tuple[str, float]]):
    """NAME=NUMBER, where the name may itself hold an equals sign."""

    name = "TYPE=NUMBER"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, float]:
        name, _, number = value.rpartition("=")
        return name, click.FLOAT.convert(number, param, ctx)
