"""`scmimic simulate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

import scmimic

from .._choices import Compression
from .._files import ensure_not_input
from . import options

if TYPE_CHECKING:
    import pandas as pd


@click.command("simulate")
@click.argument("model", type=options.EXISTING)
@click.option("-o", "--output", type=click.Path(), required=True, help="An .h5ad, .zarr, 10x .h5 or 10x folder.")
@click.option(
    "--n-cells",
    type=options.ByType(),
    metavar="[TYPE=]NUMBER",
    multiple=True,
    help="A total, or repeated with a number for each type.",
)
@click.option("--cells", type=options.EXISTING, help="A table with a row for each cell, in place of --n-cells.")
@click.option("--proportion", "proportions", type=options.ByType(), multiple=True, help="A type's share; repeat it.")
@click.option("--exact-shares", is_flag=True, help="Round the shares to whole cells, where they are otherwise drawn.")
@click.option("--counts-per-cell", type=float, help="The expected depth. The fitted one by default.")
@click.option("--total-counts", type=float, help="The expected depth of all cells together.")
@click.option("--exact-total", is_flag=True, help="Draw exactly the expected total (multinomial resequencing).")
@click.option("--expected-counts", metavar="GENE", multiple=True, help="Also store its noise-free means; repeat it.")
@click.option("--compression", type=click.Choice(get_args(Compression)), help="None by default. zstd is for Zarr.")
@options.seed
@options.n_threads
def command(
    model: Path,
    output: str,
    n_cells: list[tuple[str, Any]],
    cells: Path | None,
    proportions: list[tuple[str, float]],
    **settings: Any,
) -> None:
    """Draw new cells from MODEL."""
    from .._write import sidecars

    beside = [Path(output).with_suffix(f".{name}") for name in sidecars.FILES] if output.lower().endswith(".h5") else []
    for path in [Path(output), *beside]:
        ensure_not_input(path, model, cells)
    numbers = dict(n_cells)
    if len(numbers) < len(n_cells) or ("" in numbers and len(numbers) > 1) or bool(numbers) == bool(cells):
        raise click.UsageError("give --n-cells once with a total or once for each type as TYPE=NUMBER, or give --cells")
    fitted = scmimic.load(model)
    request = _with_names(options.read_table(cells)) if cells else numbers.get("", numbers)
    seed = fitted.simulate_to(output, request, proportions=dict(proportions) or None, **settings)
    total = len(request) if cells else sum(numbers.values())
    click.echo(f"Wrote {total:,.0f} cells x {len(fitted.genes):,} genes to {output} (seed {seed})")


def _with_names(table: "pd.DataFrame") -> "pd.DataFrame":
    """A cell's name decides its lineage, and a saved `obs` has the names first."""
    first = table.iloc[:, 0]
    return table.set_axis(first.tolist()) if first.is_unique and first.dtype.kind != "f" else table
