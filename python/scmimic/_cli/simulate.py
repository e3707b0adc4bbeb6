"""`scmimic simulate`."""

from pathlib import Path
from typing import Any

import click

import scmimic

from .._files import ensure_not_input, replacing
from . import options


@click.command("simulate")
@click.argument("model", type=options.EXISTING)
@click.option("-o", "--output", type=options.OUTPUT, required=True, help="The .h5ad file to write.")
@click.option(
    "--n-cells",
    type=options.ByType(),
    metavar="[TYPE=]NUMBER",
    multiple=True,
    required=True,
    help="A total, or repeated with a number for each type.",
)
@click.option("--proportion", "proportions", type=options.ByType(), multiple=True, help="A type's share; repeat it.")
@click.option("--exact-shares", is_flag=True, help="Round the shares to whole cells, where they are otherwise drawn.")
@click.option("--counts-per-cell", type=float, help="The expected depth. The fitted one by default.")
@click.option("--total-counts", type=float, help="The expected depth of all cells together.")
@click.option("--exact-total", is_flag=True, help="Draw exactly the expected total (multinomial resequencing).")
@options.seed
@options.n_threads
def command(
    model: Path,
    output: Path,
    n_cells: list[tuple[str, Any]],
    proportions: list[tuple[str, float]],
    **settings: Any,
) -> None:
    """Draw new cells from MODEL."""
    ensure_not_input(output, model)
    numbers = dict(n_cells)
    if len(numbers) < len(n_cells) or ("" in numbers and len(numbers) > 1):
        raise click.UsageError("give --n-cells once with a total, or once for each type as TYPE=NUMBER")
    if output.suffix != ".h5ad":
        raise click.UsageError("the output must end in .h5ad")
    with replacing(output) as draft:
        cells = scmimic.load(model).simulate(
            numbers.get("", numbers), proportions=dict(proportions) or None, **settings
        )
        cells.write_h5ad(draft)
    click.echo(
        f"Wrote {cells.n_obs:,} cells x {cells.n_vars:,} genes to {output} (seed {cells.uns['scmimic']['seed']})"
    )
