"""`scmimic design zeros`."""

from pathlib import Path
from typing import Any

import click

import scmimic

from ...design._metrics import ZEROS
from .. import options
from . import common
from .common import Several


@click.command("zeros")
@click.argument("source", type=options.EXISTING)
@click.option("--scheme", type=Several("NAME", str), help="Of masking, as in `scmimic mask`. All five by default.")
@click.option("--proportion", type=Several(), default="0.3,0.6,0.9", help="Of the non-zero counts to mask.")
@click.option("--impute", type=Several("NAME", str), default="observed,binarised", help="Or diffusion, mixture.")
@click.option("--cluster", default="graph", help="Or consensus, or none.")
@click.option("--embed", default="pca", help="Or ica, tsne, umap, or none.")
@click.option("--test", default="hurdle", help="Or wilcoxon, t_nonzero, nb, proportion, or none.")
@click.option("--groups", nargs=2, metavar="TYPE TYPE", help="The types to test. The two largest by default.")
@click.option("--n-cells", type=float, help="To simulate. As many as the pilot had by default.")
@click.option("--n-de-genes", type=int, help="The genes left to differ between the groups of a model; up to 1,500.")
@common.labels_from_clustering
@common.metric_option(ZEROS)
@common.loop
@click.option("--cell-type", help="The column of labels, if SOURCE has real counts.")
@common.layer
@options.reading
def command(source: Path, reading: dict[str, Any], **settings: Any) -> None:
    """What extra zeros do to analyses, and whether binarising or imputing helps.

    SOURCE is a model or, with --cell-type, real counts.
    """

    def study_of(**given: Any) -> Any:
        data = scmimic.read(source, **reading) if "cell_type" in given else scmimic.load(source)
        left_out: dict[str, Any] = {name: None for name in ("cluster", "embed", "test") if given[name] == "none"}
        return scmimic.design.zeros(data, **given | left_out)

    common.run_study(study_of, ZEROS, [source, reading["cell_info"]], **settings)
