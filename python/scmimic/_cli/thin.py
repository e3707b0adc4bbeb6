"""`scmimic thin`."""

from pathlib import Path
from typing import Any

import click

import scmimic

from .._files import ensure_not_input, write_h5ad
from . import options


@click.command("thin")
@click.argument("counts", type=options.EXISTING)
@options.h5ad_output
@click.option("--fraction", type=float, required=True, help="The expected share of the counts to keep.")
@options.layer
@options.round_counts
@options.reading
@options.seed
@options.n_threads
def command(counts: Path, output: Path, reading: dict[str, Any], **settings: Any) -> None:
    """Write the cells in COUNTS as a shallower run would have seen them."""
    ensure_not_input(output, counts, reading["cell_info"])
    thinned = scmimic.thin(scmimic.read(counts, **reading), **settings)
    write_h5ad(thinned, output)
    click.echo(f"Kept {thinned.X.sum():,} counts and wrote {output} (seed {thinned.uns['scmimic_thin']['seed']})")
