"""`scmimic zero-sources`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import scmimic

from .._files import write_h5ad
from . import options

_Command = Callable[..., None]


def _rate(name: str, meaning: str, default: float | None = None) -> Callable[[_Command], _Command]:
    given: dict[str, Any] = {"required": True} if default is None else {"default": [default]}
    return click.option(f"--{name}", type=float, multiple=True, help=meaning, **given)


@click.command("zero-sources")
@options.h5ad_output
@click.option("--n-cells", type=int, required=True, help="How many cells.")
@click.option("--reads-per-cell", type=int, required=True, help="Drawn from each cell's amplified library.")
@_rate("activation", "The rate of switching on.")
@_rate("inactivation", "The rate of switching off.")
@_rate("transcription", "The rate of making mRNA while on.", 200)
@_rate("degradation", "The rate at which an mRNA decays.", 1)
@_rate("capture", "The chance that an mRNA becomes cDNA.", 0.2)
@_rate("amplification", "The chance that a cDNA is copied in a cycle.", 0.8)
@click.option("--pcr-cycles", default=14, help="The number of cycles.")
@options.seed
@options.n_threads
def command(output: Path, **settings: Any) -> None:
    """Follow molecules to reads, and label each zero by its cause. Give a rate once, or once for each gene."""
    rates = {name: options.one_or_several(value) for name, value in settings.items() if isinstance(value, tuple)}
    cells = scmimic.zero_sources(**settings | rates)
    write_h5ad(cells, output)
    for kind in ("biological", "technical", "sampling"):
        click.echo(f"{kind} zeros: {cells.layers[f'{kind}_zero'].mean():.1%} of all entries")
    click.echo(f"Wrote {output} (seed {cells.uns['scmimic']['seed']})")
