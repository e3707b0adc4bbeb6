"""Options that several commands share."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from .._choices import Axis
from .._files import naming

if TYPE_CHECKING:
    import pandas as pd

EXISTING = click.Path(exists=True, path_type=Path)
OUTPUT = click.Path(path_type=Path)

seed = click.option("--seed", "rng", type=click.IntRange(min=0), help="Repeats a result. Random by default.")
n_threads = click.option("--n-threads", type=click.IntRange(min=1), help="All cores by default.")
layer = click.option("--layer", help="The layer that holds the counts, in place of X.")
round_counts = click.option("--round-counts", is_flag=True, help="Round fractional count estimates.")
cell_type = click.option("--cell-type", help="The column of cell labels.")


class Output(click.Path):
    """Checked before the work starts. The ending keeps a slip from replacing data with a model or a report."""

    def __init__(self, *endings: str) -> None:
        super().__init__(path_type=Path, dir_okay=False)
        self._endings = endings

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        path = Path(os.fsdecode(super().convert(value, param, ctx))).expanduser()
        if path.suffix.lower() not in self._endings:
            self.fail(f"it must end in {self._endings[0]}", param, ctx)
        if not path.parent.is_dir():
            self.fail(f"the folder {path.parent} does not exist", param, ctx)
        return path


h5ad_output = click.option("-o", "--output", type=Output(".h5ad"), required=True, help="The .h5ad file to write.")
model_output = click.option(
    "-o", "--output", type=Output(".scmimic", ""), required=True, help="The .scmimic file to write."
)

_READING: dict[str, dict[str, Any]] = {
    "cell_info": {"type": EXISTING, "help": "A table of the cells' labels, joined by barcode."},
    "genes_in": {"type": click.Choice(get_args(Axis)), "help": "Of a table or an R matrix. Rows by default."},
    "feature_type": {"help": 'Such as "Antibody Capture", or "all". Gene expression by default.'},
    "genome": {"help": 'For a file with several: one of them, or "all".'},
    "raw": {"is_flag": True, "help": "Take the counts in .raw of an .h5ad or .zarr."},
}


def reading(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options of `scmimic.read`. The command gets them as one dictionary, named `reading`."""

    @functools.wraps(command)
    def gathered(**arguments: Any) -> None:
        chosen = {name: arguments.pop(name) for name in _READING}
        command(reading=chosen, **arguments)

    for name, settings in reversed(_READING.items()):
        click.option(f"--{name.replace('_', '-')}", **settings)(gathered)
    return gathered


def read_table(path: Path) -> "pd.DataFrame":
    from .._read import cell_table

    with naming(path):
        return cell_table.read(path, single_column="cell_type")


class ByType(click.ParamType[tuple[str, float]]):
    """NAME=NUMBER, where the name may itself hold an equals sign."""

    name = "TYPE=NUMBER"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[str, float]:
        name, _, number = value.rpartition("=")
        return name, click.FLOAT.convert(number, param, ctx)


def one_or_several(values: tuple[Any, ...]) -> Any:
    """Of an option that can be repeated, for a call that takes one value or a list."""
    return values[0] if len(values) == 1 else values or None
