"""`scmimic design de`."""

from typing import Any

import click

import scmimic

from .. import options
from .common import Several, run_study, study_options

_METRICS = ("precision", "recall", "true_negative_rate", "f1", "harmonic_recall_tnr", "realised_fdr", "auprc")


def _numbers(text: str) -> tuple[float, ...] | float:
    """A number, or two with a colon between them."""
    numbers = tuple(map(click.FLOAT, text.split(":")))
    return numbers if len(numbers) > 1 else numbers[0]


@click.command("de")
@click.option("--groups", nargs=2, metavar="TYPE TYPE", help="Two cell types to compare.")
@click.option("--cell-type", help="Or the type in which to compare treated with control cells.")
@click.option("--n-cells", type=Several(each=_numbers), required=True, help="In each library; 100:300 is unequal.")
@click.option("--pooled", is_flag=True, help="Both types are in one library, among the others.")
@click.option("--proportion", "proportions", type=options.ByType(), multiple=True, help="A type's share; repeat it.")
@click.option("--n-donors", type=Several(), help="In each condition. As many as the pilot had by default.")
@click.option("--paired/--unpaired", default=None, help="Whether each donor is in both conditions.")
@click.option("--log2-sd", type=float, help="Of a gene's mean between donors. The fitted one by default.")
@click.option("--response-sd", type=float, help="Of a paired donor's log2 fold change.")
@click.option("--truth", type=click.Choice(["planted", "effect_score"]), default="planted")
@click.option("--log2-fold-change", type=_numbers, metavar="SIZE[:SIZE]", help="To plant. The pilot's by default.")
@click.option("--fraction", type=float, help="The share of the expressed genes to plant it in.")
@click.option("--gene", "genes", multiple=True, help="Or a gene to plant it in; repeat it.")
@click.option("--balance/--no-balance", default=True, help="Whether planting keeps the library size.")
@click.option("--n-de-genes", default=1_000, help="The number of true genes under --truth effect_score.")
@click.option("--test", type=Several("NAME", str), help="wilcoxon, t_nonzero, hurdle, nb, proportion or pseudobulk.")
@click.option("--fdr", type=Several(), default="0.05")
@study_options
def command(proportions: list[tuple[str, float]], genes: tuple[str, ...], **settings: Any) -> None:
    """How many cells, donors and reads it takes to find differentially expressed genes."""
    click.Choice(_METRICS)(settings["metric"])
    run_study(scmimic.design.de_power, proportions=dict(proportions) or None, genes=genes or None, **settings)
