"""`scmimic design`."""

import click

from . import budget, de, sample, zeros

command = click.Group(
    "design",
    [de.command, sample.clustering, sample.rare_cells, sample.cells_to_capture, zeros.command, budget.command],
    help="Plan an experiment by simulating it.",
)
