"""`scmimic mask`."""

from pathlib import Path
from typing import Any, get_args

import click

import scmimic

from .._choices import Scheme
from .._files import ensure_not_input, write_h5ad
from . import options


@click.command("mask")
@click.argument("counts", type=options.EXISTING)
@options.h5ad_output
@click.option("--scheme", type=click.Choice(get_args(Scheme)), default="random_all", help="Which counts go.")
@click.option("--proportion", type=float, required=True, help="The share of the non-zero counts to remove.")
@options.layer
@options.round_counts
@options.reading
@options.seed
@options.n_threads
def command(counts: Path, output: Path, reading: dict[str, Any], **settings: Any) -> None:
    """Turn a share of the non-zeros in COUNTS into zeros. The layer "masked" keeps what was removed."""
    ensure_not_input(output, counts, reading["cell_info"])
    masked = scmimic.mask(scmimic.read(counts, **reading), **settings)
    write_h5ad(masked, output)
    removed, seed = masked.layers["masked"].nnz, masked.uns["scmimic_mask"]["seed"]
    click.echo(f"Removed {removed:,} of {removed + masked.X.nnz:,} non-zeros and wrote {output} (seed {seed})")
