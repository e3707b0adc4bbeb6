"""`scmimic demo`."""

from importlib import resources
from pathlib import Path

import click

import scmimic

from .._files import write_h5ad
from . import options


@click.command("demo")
@click.option("-o", "--output", type=options.OUTPUT, default="scmimic-demo", help="The folder to write to.")
def command(output: Path) -> None:
    """Fit a model, simulate from it and write a report, without any download."""
    with resources.as_file(resources.files("scmimic") / "data" / "pbmc3k.scmimic") as shipped:
        pilot = scmimic.load(shipped).simulate(2_638, rng=0)
    click.echo(
        f"The pilot is {pilot.n_obs:,} synthetic cells x {pilot.n_vars:,} genes. They are drawn from a model of "
        "PBMC 3k\n(data: 10x Genomics; cell types: the Seurat tutorial), since no real cells are shipped.\n"
    )
    model = scmimic.fit(pilot, cell_type="cell_type", rng=0)
    click.echo(f"{model}\n")
    cells = model.simulate(20_000, rng=1)
    output.mkdir(parents=True, exist_ok=True)
    model.save(output / "pbmc.scmimic")
    write_h5ad(pilot, output / "pilot.h5ad")
    write_h5ad(cells, output / "synthetic.h5ad")
    click.echo(f"Wrote pilot.h5ad, pbmc.scmimic and synthetic.h5ad ({cells.n_obs:,} new cells) to {output}")
    result = scmimic.evaluate(pilot, cells, cell_type="cell_type", model=model, rng=0)
    note = "In this demo the 'real' cells are synthetic too, so they are easier to imitate than real ones."
    result.to_html(output / "report.html", note=note)
    click.echo(f"\n{result}\n{note}\n\nOpen {output / 'report.html'}")
