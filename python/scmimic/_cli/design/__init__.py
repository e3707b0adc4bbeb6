"""`scmimic design`."""

import click

from . import de


@click.group("design")
def command() -> None:
    """Plan an experiment by simulating it."""


for _module in (de,):
    command.add_command(_module.command)
