"""`scmimic design clustering`, `rare-cells` and `cells-to-capture`: studies of a sample of all types."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click

import scmimic

from ...design._metrics import CLUSTERING, RARE_CELLS, Metric
from .. import options
from . import common
from .common import Several

_sample = common.together(
    click.option("--n-cells", type=Several(), help="As many as the pilot had by default."),
    click.option("--n-donors", type=Several(), help="With these, cells and depth are those of each sample."),
    common.log2_sd,
    common.depth,
    common.target,
    common.loop,
    click.option("--pilot", type=options.EXISTING, help="The real counts, to score beside the simulated ones."),
    click.option("--cell-type", default="cell_type", help="The column of the pilot's labels."),
    common.layer,
    options.reading,
)


def _run(
    name: str, metrics: Mapping[str, Metric], *, model: Path, pilot: Path | None, reading: Any, **settings: Any
) -> None:
    def study_of(**given: Any) -> Any:
        real = scmimic.read(pilot, **reading) if pilot else None
        return getattr(scmimic.design, name)(scmimic.load(model), pilot=real, **given)

    common.run_study(study_of, metrics, [model, pilot, reading["cell_info"]], **settings)


@click.command()
@common.model
@click.option("--cluster", type=Several("NAME", str), help="graph (the default) or consensus.")
@click.option("--embed", type=Several("NAME", str), help="pca, ica, tsne or umap, to score by silhouette.")
@common.proportions
@common.labels_from_clustering
@common.metric_option(CLUSTERING)
@_sample
def clustering(**settings: Any) -> None:
    """How many cells and reads it takes to tell the cell types apart."""
    _run("clustering", CLUSTERING, **settings)


@click.command("rare-cells")
@common.model
@click.option("--rare", required=True, help="The cell type to find.")
@click.option("--share", type=Several(), help="Of the cells, in place of the type's own.")
@click.option("--detect", type=Several("NAME", str), default="hashing,gini", help="The detectors.")
@common.metric_option(RARE_CELLS)
@_sample
def rare_cells(**settings: Any) -> None:
    """How many cells and reads it takes to notice a rare cell type."""
    _run("rare_cells", RARE_CELLS, **settings)


@click.command("cells-to-capture")
@click.argument("n_rare", type=int)
@click.option("--share", type=float, required=True, help="The type's share of the cells, such as 0.01.")
@click.option("--certainty", default=0.95, help="The chance of getting at least N_RARE.")
@click.option("--n-donors", default=1, help="With several, the cells of each for every one of them to have N_RARE.")
def cells_to_capture(n_rare: int, **settings: Any) -> None:
    """How many cells it takes to get N_RARE of a type."""
    click.echo(scmimic.design.cells_to_capture(n_rare, **settings))
