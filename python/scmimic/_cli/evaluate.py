"""`scmimic evaluate`."""

from pathlib import Path
from typing import Any, get_args

import click

import scmimic

from .._choices import Method
from .._files import ensure_not_input
from .._spreadsheet import write_csv
from . import options


@click.command("evaluate")
@click.argument("real", type=options.EXISTING)
@click.argument("synthetic", type=options.EXISTING, nargs=-1)
@click.option("-o", "--output", type=options.Output(".html"), help="The HTML report to write.")
@click.option("--table", type=options.Output(".csv"), help="A CSV file to write all scores to.")
@options.cell_type
@click.option("--synthetic-cell-type", help="The column in SYNTHETIC, if it is neither the same nor cell_type.")
@click.option("--synthetic-cell-info", type=options.EXISTING, multiple=True, help="A cell table for each SYNTHETIC.")
@click.option("--train", type=options.EXISTING, help="The cells that the simulator saw, if REAL was held out.")
@click.option("--model", type=options.EXISTING, help="The model behind the first SYNTHETIC, to show its fits.")
@click.option(
    "--method",
    "methods",
    type=click.Choice(get_args(Method)),
    multiple=True,
    help="Without SYNTHETIC: one to fit and score; repeat it.",
)
@click.option("--pseudotime", help="The column of pseudotimes, to compare trends along it.")
@click.option("--spatial", metavar="KEY", help="The coordinates in obsm, to compare Moran's I.")
@options.layer
@options.round_counts
@click.option("--shared-only", is_flag=True, help="Leave out genes and types that some data set lacks.")
@click.option("--max-cells", default=1_000, help="The most cells of a type to draw from each data set.")
@click.option("--tsne", is_flag=True, help="Add t-SNE, which is slow.")
@options.reading
@options.seed
@options.n_threads
def command(
    real: Path,
    synthetic: tuple[Path, ...],
    output: Path | None,
    table: Path | None,
    synthetic_cell_type: str | None,
    synthetic_cell_info: tuple[Path, ...],
    train: Path | None,
    model: Path | None,
    methods: tuple[str, ...],
    reading: dict[str, Any],
    **settings: Any,
) -> None:
    """Score the cells in SYNTHETIC, from any simulator, against those in REAL.

    Without SYNTHETIC, fit on half of REAL and score against the other half.
    The options for reading files apply to REAL and --train.
    """
    if synthetic and methods:
        raise click.UsageError("give SYNTHETIC or --method, not both")
    if not synthetic and (train or model or synthetic_cell_type):
        raise click.UsageError("--train, --model and --synthetic-cell-type go with SYNTHETIC")
    if len(synthetic_cell_info) not in (0, len(synthetic)):
        raise click.UsageError("give --synthetic-cell-info once for each SYNTHETIC")
    for path in filter(None, [output, table]):
        ensure_not_input(path, real, *synthetic, *synthetic_cell_info, train, model, reading["cell_info"])
    if synthetic:
        files = {"synthetic": synthetic[0]} if len(synthetic) == 1 else {str(path): path for path in synthetic}
        cell_info = dict(zip(synthetic, synthetic_cell_info, strict=False))
        result = scmimic.evaluate(
            scmimic.read(real, **reading),
            {name: scmimic.read(path, cell_info=cell_info.get(path)) for name, path in files.items()},
            synthetic_cell_type=synthetic_cell_type,
            train=scmimic.read(train, **reading) if train else None,
            model={next(iter(files)): scmimic.load(model)} if model else None,
            **settings,
        )
    else:
        result = scmimic.compare(scmimic.read(real, **reading), methods=methods or None, **settings)
    click.echo(f"{result}\nSeed {result.seed}")
    if table:
        write_csv(result.table, table)
        click.echo(f"Wrote {table}")
    if output:
        result.to_html(output)
        click.echo(f"Wrote {output}")
