"""`scmimic design budget`."""

from functools import partial
from typing import Any

import click

import scmimic

from .common import Several, loop_options, run_study

_OPTIONS_OF = {
    "clustering": ("cluster",),
    "rare_cells": ("rare", "share", "detect"),
    "de": ("groups", "cell_type", "log2_fold_change", "fraction", "paired", "response_sd", "test", "fdr"),
}


@click.command("budget")
@click.option("--goal", type=click.Choice(list(_OPTIONS_OF)), required=True)
@click.option("--budget", type=float, help="The most to spend. Give this, --target or both.")
@click.option("--lane-price", type=float, required=True)
@click.option("--price-per-million-reads", type=float, required=True)
@click.option("--price-per-sample", default=0.0)
@click.option("--n-donors", type=Several(), help="To search among. 3 to 24 for DE within a type; otherwise one sample.")
@click.option("--n-cells", type=Several(), help="Of each sample, to search among. 250 to 16,000 by default.")
@click.option("--reads-per-cell", type=Several(), help="To search among. 1,000 to 100,000 by default.")
@click.option("--cells-per-lane", default=20_000)
@click.option("--samples-per-lane", default=1, help="More than one needs hashing or genotypes.")
@click.option("--multiplets-per-thousand", default=0.008, help="Their share, for each 1,000 cells of a lane.")
@click.option("--n-designs", default=20, help="That the search simulates.")
@click.option("--log2-sd", type=float, help="Of a gene's mean between donors. The fitted one by default.")
@click.option("--cluster", help="clustering: graph or consensus.")
@click.option("--rare", help="rare_cells: the type to find.")
@click.option("--share", type=float, help="rare_cells: in place of the type's own.")
@click.option("--detect", help="rare_cells: hashing or gini.")
@click.option("--groups", nargs=2, metavar="TYPE TYPE", help="de: two cell types to compare.")
@click.option("--cell-type", help="de: or the type in which to compare treated with control cells.")
@click.option("--log2-fold-change", type=float, help="de: to plant. The pilot's by default.")
@click.option("--fraction", type=float, help="de: the share of the expressed genes to plant it in.")
@click.option("--paired/--unpaired", default=None, help="de: whether each donor is in both conditions.")
@click.option("--response-sd", type=float, help="de: of a paired donor's log2 fold change.")
@click.option("--test", help="de: as in `scmimic design de`.")
@click.option("--fdr", type=float, help="de: 0.05 by default.")
@loop_options
def command(**settings: Any) -> None:
    """The donors, cells and reads that a budget is best spent on, or that reach a target at least cost."""
    for goal, names in _OPTIONS_OF.items():
        for name in names:
            if goal != settings["goal"] and settings[name] is not None:
                raise click.UsageError(f"--{name.replace('_', '-')} goes with --goal {goal}")
    if settings["goal"] == "rare_cells" and settings["rare"] is None:
        raise click.UsageError("--goal rare_cells needs --rare")
    run_study(partial(scmimic.design.budget, metric=settings["metric"], target=settings["target"]), **settings)
