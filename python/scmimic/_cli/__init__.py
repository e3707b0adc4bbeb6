"""The command line. Commands import what they need when they run, so that --help is quick."""

import warnings
from typing import Any

import click

from . import demo, design, edit, evaluate, fit, inspect, mask, simulate, thin, zero_sources


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        """Bad input ends in its one message, without a traceback, and a warning is one line."""
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_: click.echo(f"Warning: {message}", err=True)
                return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (ValueError, KeyError, TypeError, MemoryError, OSError, ImportError) as error:
            message = error.args[0] if isinstance(error, KeyError) else error
            raise click.ClickException(str(message)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="scmimic")
def main() -> None:
    """Learn a model from single-cell counts, and simulate realistic cells from it."""


for _module in (demo, design, edit, evaluate, fit, inspect, mask, simulate, thin, zero_sources):
    main.add_command(_module.command)
