"""The options and the output that all studies share."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

import scmimic

from ..._files import ensure_not_input
from ..._spreadsheet import write_csv
from .. import options

if TYPE_CHECKING:
    from ...design import Study

_Command = TypeVar("_Command", bound=Callable[..., Any])


class Several(click.ParamType[list[Any]]):
    """Values with commas between them."""

    def __init__(self, name: str = "NUMBER", each: Callable[[str], Any] = click.FLOAT) -> None:
        self.name, self._each = f"{name},...", each

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> list[Any]:
        return [self._each(part.strip()) for part in value.split(",")]


def study_options(command: _Command) -> _Command:
    """The depth, and the `loop_options`."""
    command = loop_options(command)
    for option in reversed(
        [
            click.option("--counts-per-cell", type=Several(), help="The depth. The pilot's by default."),
            click.option("--total-counts", type=Several(), help="The depth, of a whole library."),
            click.option("--reads-per-cell", type=Several(), help="The depth, if the fit was told the pilot's reads."),
        ]
    ):
        command = option(command)
    return command


def loop_options(command: _Command) -> _Command:
    """The model, the loop and the outputs. `run_study` takes them all."""
    for option in reversed(
        [
            click.argument("model", type=options.EXISTING),
            click.option("--replicates", type=click.IntRange(min=1), help="Of each design."),
            click.option("--metric", help="The score to choose a design by."),
            click.option("--target", type=float, help="Find the smallest design that reaches this, not the best."),
            click.option("-o", "--output", type=options.OUTPUT, help="The HTML report to write."),
            click.option("--table", type=options.OUTPUT, help="A CSV file to write the mean scores to."),
            click.option("--checkpoint", type=options.OUTPUT, help="Keeps finished replicates, to resume from."),
            options.seed,
            options.n_threads,
        ]
    ):
        command = option(command)
    return command


def run_study(
    study_of: Callable[..., "Study"],
    *,
    model: Path,
    metric: str | None,
    target: float | None,
    output: Path | None,
    table: Path | None,
    load: Callable[[Path], Any] | None = None,
    **settings: Any,
) -> None:
    """Prints the table and the answers, and writes the outputs. A failed or missing replicate ends in an error."""
    import warnings

    outputs = [path for path in (output, table, settings["checkpoint"]) if path]
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise click.UsageError("--output, --table and --checkpoint must be different files")
    for path in outputs:
        ensure_not_input(path, model)
        if path.is_dir() or not path.parent.is_dir():
            raise click.UsageError(f"cannot write {path}: it must be a file in a folder that exists")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", category=scmimic.design.StudyWarning)
        study = study_of(
            (load or scmimic.load)(model), **{name: value for name, value in settings.items() if value is not None}
        )
    click.echo(f"{study._overview()}\n")
    if table:
        write_csv(study.table, table)
    answers, notes = study._answers(metric, target)
    click.echo("\n".join([*map(str, answers), *notes]))
    if output:
        study.to_html(output, metric, target)
    for path in filter(None, [table, output]):
        click.echo(f"Wrote {path}")
    if study.problems:
        raise click.ClickException(" ".join(study.problems))
