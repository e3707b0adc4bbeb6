"""Options that several commands share."""

import functools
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


def _ending_in_h5ad(_context: click.Context, _option: click.Parameter, path: Path) -> Path:
    if path.suffix.lower() != ".h5ad":
        raise click.BadParameter("it must end in .h5ad")
    return path


h5ad_output = click.option(
    "-o", "--output", type=OUTPUT, required=True, callback=_ending_in_h5ad, help="The .h5ad file to write."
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
