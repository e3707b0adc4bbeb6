"""`scmimic inspect`."""

from pathlib import Path

import click

import scmimic

from . import options


@click.command("inspect")
@click.argument("model", type=options.EXISTING)
@click.option("--gene", "genes", multiple=True, help="Show this gene's marginals; repeat it for correlations too.")
@click.option("--cell-type", help="Show this type only.")
def command(model: Path, genes: tuple[str, ...], cell_type: str | None) -> None:
    """Describe MODEL, or some of its genes."""
    fitted = scmimic.load(model).subset(cell_types=None if cell_type is None else [cell_type])
    marginals = fitted.marginals()
    if not genes:
        families = marginals.groupby(["cell_type", "family"]).size().unstack(fill_value=0).loc[fitted.cell_types]
        click.echo(f"{fitted}\n\nGenes in each family\n{families.to_string(index_names=False)}")
        return
    for name in fitted.cell_types:
        correlation = fitted.correlation(name, genes)
        rows = marginals[(marginals["cell_type"] == name) & marginals["gene"].isin(genes)]
        click.echo(f"{name}\n{rows.drop(columns='cell_type').to_string(index=False, float_format='{:.4g}'.format)}")
        if len(genes) > 1:
            click.echo(correlation.to_string(float_format="{:.3f}".format))
        click.echo()
