"""`scmimic fit`."""

from pathlib import Path
from typing import Any, get_args

import click

import scmimic

from .._choices import Family, Method
from .._files import ensure_not_input
from . import options


@click.command("fit")
@click.argument("counts", type=options.EXISTING)
@options.model_output
@options.cell_type
@click.option("--find-groups/--no-find-groups", default=True, help="Without --cell-type: cluster the cells.")
@click.option("--condition", help="A column of conditions, whose effects are learned. The first is the reference.")
@click.option("--batch", help="A column of batches, whose effects are learned.")
@click.option("--donor", help="A column of donors, whose effects and variance are learned.")
@click.option("--pseudotime", multiple=True, help="The column of pseudotimes; repeat it for several lineages.")
@click.option("--lineage-weight", "lineage_weights", multiple=True, help="The column of weights of each lineage.")
@click.option("--spatial", multiple=True, help="The coordinates: a key of obsm, or given twice, two columns.")
@click.option("--section", help="The column of sections, if the coordinates are from several.")
@click.option("--method", type=click.Choice(get_args(Method)), default="factor", help="The kind of model.")
@options.layer
@options.round_counts
@click.option(
    "--reads-per-cell", type=float, help="The mean of the run. With --saturation, studies can speak of reads."
)
@click.option("--saturation", type=float, help="The run's sequencing saturation, from 0 to 1.")
@click.option(
    "--family", type=click.Choice(get_args(Family)), default="auto", help="Of all genes; auto tests for zero inflation."
)
@click.option("--test-level", default=0.05, help="Of the test for zero inflation.")
@click.option("--copula/--no-copula", default=True, help="Whether genes are correlated.")
@click.option("--jitter/--no-jitter", default=True, help="scdesign2: randomise the distributional transform.")
@click.option("--zero-cutoff", default=0.8, help="scdesign2: genes with a smaller share of zeros are correlated.")
@click.option("--min-cells", default=3, help="scdesign2: other genes need this many positive cells.")
@click.option("--max-nonzeros", default=5e7, help="Beyond this, all but sizes and means is fitted on a sample.")
@options.reading
@options.seed
@options.n_threads
def command(counts: Path, output: Path, reading: dict[str, Any], **settings: Any) -> None:
    """Learn a model from the raw counts in COUNTS: .h5ad, .zarr, .loom, 10x .h5 or folder, a text table or .rds."""
    settings |= {name: options.one_or_several(settings[name]) for name in ("pseudotime", "lineage_weights", "spatial")}
    ensure_not_input(output, counts, reading["cell_info"])
    model = scmimic.fit(scmimic.read(counts, backed=True, **reading), **settings)
    model.save(output)
    click.echo(f"{model}\nWrote {output}")
