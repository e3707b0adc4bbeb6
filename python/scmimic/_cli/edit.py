"""`scmimic edit`: the edits of a model, applied one after another."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import scmimic

from .._files import ensure_not_input
from . import options

if TYPE_CHECKING:
    import pandas as pd

    from .._model import Model

Edit = Callable[["Model"], "Model"]

_cell_types = click.option("--cell-type", "cell_types", multiple=True, help="Repeat it for several. All by default.")
_genes = click.option("--gene", "genes", multiple=True, help="Repeat it for several.")
_up = click.option("--up", default=0.5, help="The share of the changes that go up.")
_log2_sd = click.option("--log2-sd", type=float, help="Of a gene's log2 mean between them. The fitted one by default.")
_proportions = click.option(
    "--proportions", type=options.EXISTING, help="A table of shares: a row for each, and a column for each cell type."
)


class _Edits(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click wants a group's options before its argument, and both before an edit's help."""
        if len(args) == 2 and args[0] in self.commands and args[1] in ctx.help_option_names:
            self.commands[args[0]].make_context(args[0], args[1:], ctx)
        if args[1:2] in (["-o"], ["--output"]):
            args = [*args[1:3], args[0], *args[3:]]
        return super().parse_args(ctx, args)


@click.group("edit", cls=_Edits, chain=True)
@options.model_output
@click.argument("model", type=options.EXISTING)
def command(model: Path, output: Path) -> None:
    """Apply edits to MODEL in turn. `scmimic edit COMMAND --help` describes one.

    \b
    scmimic edit pbmc.scmimic -o truth.scmimic with-de --fraction 0.1 with-batches --n-batches 3 --log2-sd 0.3
    """
    ensure_not_input(output, model)
    click.get_current_context().meta["output"] = output


@command.result_callback()
def _apply(edits: list[Edit], model: Path, output: Path) -> None:
    edited = scmimic.load(model)
    for edit in edits:
        edited = edit(edited)
    edited.save(output)
    click.echo(f"{edited}\nWrote {output}")


def _calling(method: str, *arguments: Any, **settings: Any) -> Edit:
    """Options that were not given keep the method's defaults."""
    given = {name: value for name, value in settings.items() if value is not None and value != ()}
    if "proportions" in given:
        given["proportions"] = _table(given["proportions"]).select_dtypes("number")
    if "rng" in settings and "rng" not in given:
        from .._arguments import seed_of

        given["rng"] = seed_of(None)
        click.echo(f"{method.replace('_', '-')} has seed {given['rng']}")
    return lambda model: getattr(model, method)(*arguments, **given)


def _table(path: Path) -> "pd.DataFrame":
    ensure_not_input(click.get_current_context().meta["output"], path)
    return options.read_table(path)


@command.command("subset")
@_cell_types
@_genes
def _subset(**settings: Any) -> Edit:
    """Keep some cell types or genes."""
    return _calling("subset", **settings)


@command.command("with-marginals")
@click.argument("table", type=options.EXISTING)
def _with_marginals(table: Path) -> Edit:
    """Set marginals from TABLE: gene, cell_type, and any of mu, theta, pi and mean."""
    return _calling("with_marginals", _table(table))


@command.command("without")
@click.argument("what")
def _without(what: str) -> Edit:
    """Take away WHAT: zero-inflation, correlation, or an effect such as condition, batch, donor or pseudotime."""
    if what in ("zero-inflation", "correlation"):
        return _calling(f"without_{what.replace('-', '_')}")
    return _calling("without", what)


@command.command("with-de")
@click.option("--fraction", type=float, help="The share of the expressed genes to change; 0.1 unless genes are named.")
@_genes
@click.option(
    "--log2-fold-change", type=float, multiple=True, default=(1, 2), help="A size; twice, the ends of a range of sizes."
)
@_cell_types
@_up
@click.option("--balance/--no-balance", default=True, help="Keep each type's library size.")
@options.seed
def _with_de(log2_fold_change: tuple[float, ...], **settings: Any) -> Edit:
    """Plant differential expression between control and treated cells."""
    return _calling("with_de", log2_fold_change=options.one_or_several(log2_fold_change), **settings)


@command.command("with-top-differences")
@click.option("--n-genes", default=1500, help="How many differences to keep.")
@click.option("--reference", required=True, help="One cell type.")
@click.option("--other", required=True, help="The type that is compared with it.")
def _with_top_differences(**settings: Any) -> Edit:
    """Keep the largest differences between two cell types, and make the rest equal."""
    return _calling("with_top_differences", **settings)


@command.command("with-path")
@click.option("--n-states", type=int, required=True, help="At least two.")
@click.option("--fraction", default=0.1, help="The share of the expressed genes that change at each step.")
@click.option("--fold-change", type=float, nargs=2, default=(2, 5), help="The ends of a range of sizes.")
@_up
@options.seed
def _with_path(**settings: Any) -> Edit:
    """Put the cells in states along a differentiation path."""
    return _calling("with_path", **settings)


@command.command("with-flat")
@click.option("--gene", "genes", multiple=True, required=True, help="Repeat it for several.")
def _with_flat(genes: tuple[str, ...]) -> Edit:
    """Make genes independent of pseudotime or space."""
    return _calling("with_flat", genes)


@command.command("with-batches")
@click.option("--n-batches", type=int, required=True, help="They have equal sizes.")
@_log2_sd
@click.option("--type-specific-sd", type=float, help="The same, for a part that each cell type has to itself.")
@click.option("--depth", type=float, multiple=True, help="The relative depth: once for all, or for each batch.")
@_proportions
@options.seed
def _with_batches(depth: tuple[float, ...], **settings: Any) -> Edit:
    """Draw new batches."""
    return _calling("with_batches", depth=options.one_or_several(depth), **settings)


@command.command("with-donors")
@click.option("--n-donors", type=int, required=True, help="In all conditions together.")
@_log2_sd
@click.option("--response-sd", type=float, help="Of a paired donor's log2 fold change.")
@click.option("--paired/--unpaired", default=None, help="Whether each donor is seen in every condition.")
@_proportions
@options.seed
def _with_donors(**settings: Any) -> Edit:
    """Draw new donors."""
    return _calling("with_donors", **settings)
