"""`scmimic design clustering`, `rare-cells` and `capture`: studies of a sample of all types."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import scmimic

from ..._files import ensure_not_input
from .. import options
from .common import Several, run_study, study_options

labels_from_clustering = click.option(
    "--labels-from-clustering/--independent-labels", default=None, help="Whether the score is circular."
)


def _sample_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in [
        study_options,
        click.option("--cell-type", default="cell_type", help="The column of the pilot's labels."),
        click.option("--pilot", type=options.EXISTING, help="The real counts, to score beside the simulated ones."),
        click.option("--log2-sd", type=float, help="Of a gene's mean between donors. The fitted one by default."),
        click.option("--n-donors", type=Several(), help="With these, cells and depth are those of each sample."),
        click.option("--n-cells", type=Several(), help="As many as the pilot had by default."),
    ]:
        command = option(command)
    return command


def _run(study_of: Callable[..., Any], *, pilot: Path | None, **settings: Any) -> None:
    for path in filter(None, [settings["output"], settings["table"], settings["checkpoint"]]):
        ensure_not_input(path, *filter(None, [pilot]))
    run_study(study_of, pilot=scmimic.read(pilot) if pilot else None, **settings)


@click.command()
@click.option("--cluster", type=Several("NAME", str), help="graph (the default) or consensus.")
@click.option("--embed", type=Several("NAME", str), help="pca, ica, tsne or umap, to score by silhouette.")
@click.option("--proportion", "proportions", type=options.ByType(), multiple=True, help="A type's share; repeat it.")
@labels_from_clustering
@_sample_options
def clustering(proportions: list[tuple[str, float]], **settings: Any) -> None:
    """How many cells and reads it takes to tell the cell types apart."""
    click.Choice(["ari", "ami", "silhouette"])(settings["metric"])
    _run(scmimic.design.clustering, proportions=dict(proportions) or None, **settings)


@click.command("rare-cells")
@click.option("--rare", required=True, help="The cell type to find.")
@click.option("--share", type=Several(), help="Of the cells, in place of the type's own.")
@click.option("--detect", type=Several("NAME", str), default="hashing,gini")
@click.option("--capture", default=10, help="Also say how many cells it takes to get this many of the type.")
@_sample_options
def rare_cells(**settings: Any) -> None:
    """How many cells and reads it takes to notice a rare cell type."""
    click.Choice(["precision", "recall", "f1", "auprc"])(settings["metric"])
    _run(scmimic.design.rare_cells, **settings)


@click.command()
@click.argument("k", type=int)
@click.option("--share", type=float, required=True, help="The type's share of the cells.")
@click.option("--certainty", default=0.95)
@click.option("--n-donors", default=1, help="With several, the cells of each for every one of them to have K.")
def capture(k: int, **settings: Any) -> None:
    """How many cells it takes to get K of a type."""
    click.echo(scmimic.design.cells_to_capture(k, **settings))
