"""`scmimic design budget`."""

from pathlib import Path
from typing import Any

import click

import scmimic

from ...design._metrics import OF_GOAL
from . import common, de
from .common import Several

_OPTIONS_OF = {
    "clustering": ("cluster",),
    "rare_cells": ("rare", "share", "detect"),
    "de": ("groups", "cell_type", "paired", "response_sd", "log2_fold_change", "fraction", "genes", "test", "fdr"),
}


@click.command("budget")
@common.model
@click.option("--goal", type=click.Choice(list(OF_GOAL)), required=True, help="The study whose score counts.")
@click.option("--budget", type=float, help="The most to spend. Give this, --target or both.")
@click.option("--target", type=float, help="Find the cheapest design whose score reaches this, such as 0.8.")
@common.metric_option(*OF_GOAL.values())
@click.option("--lane-price", type=float, required=True, help="Of a lane of the chip, with its library.")
@click.option("--price-per-million-reads", type=float, required=True, help="Of sequencing.")
@click.option("--price-per-sample", default=0.0, help="Of collecting and preparing one.")
@click.option("--n-donors", type=Several(), help="To search among. 3 to 24 for DE within a type; otherwise one sample.")
@click.option("--n-cells", type=Several(), help="Of each sample, to search among. 250 to 16,000 by default.")
@click.option("--reads-per-cell", type=Several(), help="To search among. 1,000 to 100,000 by default.")
@click.option("--cells-per-lane", default=20_000, help="The most that a lane takes.")
@click.option("--samples-per-lane", default=1, help="More than one needs hashing or genotypes.")
@click.option("--multiplets-per-thousand", default=0.008, help="Their share, for each 1,000 cells of a lane.")
@click.option("--n-designs", default=20, help="That the search simulates.")
@common.log2_sd
@click.option("--cluster", help="For clustering: graph or consensus.")
@click.option("--rare", help="For rare_cells: the type to find.")
@click.option("--share", type=float, help="For rare_cells: in place of the type's own.")
@click.option("--detect", help="For rare_cells: hashing or gini.")
@de.comparison
@common.loop
def command(model: Path, goal: str, **settings: Any) -> None:
    """The donors, cells and reads that a budget is best spent on, or that reach a target at least cost.

    MODEL must have been fitted with --reads-per-cell and --saturation. The options from --groups to --fdr are for
    the goal de.
    """
    for option in click.get_current_context().command.params:
        owner = next((name for name, own in _OPTIONS_OF.items() if option.name in own), goal)
        if owner != goal and settings[str(option.name)] not in (None, ()):
            raise click.UsageError(f"{option.opts[0]} goes with --goal {owner}")
    if goal == "rare_cells" and settings["rare"] is None:
        raise click.UsageError("--goal rare_cells needs --rare")
    if settings["metric"] not in [None, *OF_GOAL[goal]]:
        raise click.UsageError(f"with --goal {goal}, --metric must be one of {', '.join(OF_GOAL[goal])}")

    def study_of(**given: Any) -> Any:
        aim = {name: settings[name] for name in ("metric", "target")}
        return scmimic.design.budget(scmimic.load(model), goal=goal, **aim, **given)

    common.run_study(study_of, OF_GOAL[goal], [model], **settings)
