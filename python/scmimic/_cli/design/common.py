"""The options and the output that all studies share."""

import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import click

import scmimic

from ..._files import ensure_not_input
from ..._spreadsheet import write_csv
from ...design._metrics import Metric
from .. import options

if TYPE_CHECKING:
    from ...design import Study

_Decorator: TypeAlias = Callable[[Callable[..., None]], Callable[..., None]]


class Several(click.ParamType[list[Any]]):
    """Values with commas between them."""

    def __init__(self, name: str = "NUMBER", each: Callable[[str], Any] = click.FLOAT) -> None:
        self.name, self._each = f"{name},...", each

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        return [self._each(part.strip()) for part in value.split(",")]


def together(*decorators: _Decorator) -> _Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def number_or_pair(text: str) -> tuple[float, ...] | float:
    """A number, or two with a colon between them."""
    numbers = tuple(map(click.FLOAT, text.split(":")))
    return numbers if len(numbers) > 1 else numbers[0]


def metric_option(*studies: Mapping[str, Metric]) -> _Decorator:
    names = list(dict.fromkeys(name for metrics in studies for name in metrics))
    return click.option("--metric", type=click.Choice(names), metavar="SCORE", help=f"To go by: {', '.join(names)}.")


model = click.argument("model", type=options.EXISTING)
target = click.option("--target", type=float, help="Find the smallest design whose score reaches this, such as 0.8.")
log2_sd = click.option("--log2-sd", type=float, help="Of a gene's log2 mean between donors. The fitted one by default.")
proportions = click.option(
    "--proportion",
    "proportions",
    type=options.ByType(),
    multiple=True,
    callback=lambda _context, _option, shares: dict(shares) or None,
    help="A type's share; repeat it.",
)
labels_from_clustering = click.option(
    "--labels-from-clustering/--independent-labels", default=None, help="Whether the score is circular."
)
layer = click.option("--layer", help="The layer that holds the real counts, in place of X.")
depth = together(
    click.option("--counts-per-cell", type=Several(), help="The depth. The pilot's by default."),
    click.option("--total-counts", type=Several(), help="The depth, of a whole library."),
    click.option("--reads-per-cell", type=Several(), help="The depth, if the fit was told the pilot's reads."),
)
loop = together(
    click.option("--replicates", type=click.IntRange(min=1), help="Of each design."),
    click.option("-o", "--output", type=options.Output(".html"), help="The HTML report to write."),
    click.option("--table", type=options.Output(".csv"), help="A CSV file to write the mean scores to."),
    click.option("--checkpoint", type=options.OUTPUT, help="Keeps finished replicates, to resume from."),
    options.seed,
    options.n_threads,
)


def run_study(
    study_of: Callable[..., "Study"],
    metrics: Mapping[str, Metric],
    inputs: list[Path | None],
    *,
    metric: str | None,
    target: float | None = None,
    output: Path | None,
    table: Path | None,
    **settings: Any,
) -> None:
    """Prints the table and the answers, and writes the outputs. A failed or missing replicate ends in an error.

    `study_of` reads the `inputs`, and takes the other settings that were given.
    """
    if target is not None:
        metrics[metric or next(iter(metrics))].ensure_reachable(target)
    outputs = [path for path in (output, table, settings["checkpoint"]) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise click.UsageError("--output, --table and --checkpoint must be different files")
    for path in outputs:
        ensure_not_input(path, *inputs)
        if path.is_dir() or not path.parent.is_dir():
            raise click.UsageError(f"cannot write {path}: it must be a file in a folder that exists")
    with warnings.catch_warnings(action="ignore", category=scmimic.design.StudyWarning):
        study = study_of(**{name: value for name, value in settings.items() if value not in (None, ())})
    # First, so that the scores are kept even if they have no answer for this metric.
    if table:
        write_csv(study.table, table)
    click.echo(study._text(metric, target))
    if output:
        study.to_html(output, metric=metric, target=target)
    for path in filter(None, [table, output]):
        click.echo(f"Wrote {path}")
    if study.problems:
        raise click.ClickException(" ".join(study.problems))
