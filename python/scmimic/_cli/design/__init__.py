"""`scmimic design`."""

import click

from . import budget, de, sample, zeros


@click.group("design")
def command() -> None:
    """Plan an experiment by simulating it."""


for _command in (de.command, sample.clustering, sample.rare_cells, sample.capture, zeros.command, budget.command):
    command.add_command(_command)
