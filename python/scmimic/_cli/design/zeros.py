"""`scmimic design zeros`."""

from typing import Any

import click

import scmimic

from .common import Several, loop_options, run_study
from .sample import labels_from_clustering


@click.command("zeros")
@click.option("--cell-type", help="The column of labels, to study real counts in place of MODEL.")
@click.option("--layer", help="With --cell-type: the layer that holds the counts, in place of X.")
@click.option("--schemes", type=Several("NAME", str), help="Of masking. All five by default.")
@click.option("--proportions", type=Several(), default="0.3,0.6,0.9", help="Of the non-zero counts to mask.")
@click.option("--inputs", type=Several("NAME", str), default="observed,binarised", help="Or diffusion, mixture.")
@click.option("--cluster", default="graph", help="Or consensus.")
@click.option("--embed", default="pca", help="Or ica, tsne, umap.")
@click.option("--test", default="hurdle", help="Or wilcoxon, t_nonzero, nb, proportion.")
@click.option("--groups", nargs=2, metavar="TYPE TYPE", help="The types to test. The two largest by default.")
@click.option("--n-cells", type=float, help="To simulate. As many as the pilot had by default.")
@click.option("--n-de-genes", type=int, help="The genes left to differ between the groups of a model; up to 1,500.")
@labels_from_clustering
@loop_options
def command(**settings: Any) -> None:
    """What extra zeros do to analyses, and whether binarising or imputing helps."""
    click.Choice(["ari", "ami", "silhouette", "precision", "recall", "f1"])(settings["metric"])
    if settings["target"] is not None:
        raise click.UsageError("a study of zeros ranks its inputs, and takes no --target")
    run_study(scmimic.design.zeros, load=scmimic.read if settings["cell_type"] else scmimic.load, **settings)
