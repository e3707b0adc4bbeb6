"""`scmimic design de`."""

from pathlib import Path
from typing import Any

import click

import scmimic

from ...design._metrics import DE
from . import common
from .common import Several, number_or_pair

# What is compared, and how. A budget takes these too.
comparison = common.together(
    click.option("--groups", nargs=2, metavar="TYPE TYPE", help="Two cell types to compare."),
    click.option("--cell-type", help="Or the type in which to compare treated with control cells."),
    click.option("--paired/--unpaired", default=None, help="Whether each donor is in both conditions."),
    click.option("--response-sd", type=float, help="Of a paired donor's log2 fold change."),
    click.option(
        "--log2-fold-change", type=number_or_pair, metavar="SIZE[:SIZE]", help="To plant. The pilot's by default."
    ),
    click.option("--fraction", type=float, help="The share of the expressed genes to plant it in."),
    click.option("--gene", "genes", multiple=True, help="Or a gene to plant it in; repeat it."),
    click.option(
        "--test", type=Several("NAME", str), help="wilcoxon, t_nonzero, hurdle, nb, proportion or pseudobulk."
    ),
    click.option("--fdr", type=Several(), help="0.05 by default."),
)


@click.command("de")
@common.model
@click.option("--n-cells", type=Several(each=number_or_pair), required=True, help="Of a library; 100:300 is unequal.")
@click.option("--n-donors", type=Several(), help="In each condition. As many as the pilot had by default.")
@common.log2_sd
@common.depth
@click.option("--pooled", is_flag=True, help="Both types are in one library, among the others.")
@common.proportions
@comparison
@click.option("--balance/--no-balance", default=True, help="Whether planting keeps the library size.")
@click.option(
    "--truth",
    type=click.Choice(["planted", "effect_score"]),
    default="planted",
    help="Planted changes among null genes, or the scDesign paper's top genes.",
)
@click.option("--n-de-genes", default=1_000, help="The number of true genes under --truth effect_score.")
@common.metric_option(DE)
@common.target
@common.loop
def command(model: Path, **settings: Any) -> None:
    """How many cells, donors and reads it takes to find differentially expressed genes."""
    common.run_study(lambda **given: scmimic.design.de_power(scmimic.load(model), **given), DE, [model], **settings)
