"""How the scores of a study are read."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd


@dataclass(frozen=True)
class Metric:
    label: str
    # Confidence intervals are cut at these.
    bounds: tuple[float, float] = (-math.inf, math.inf)
    lower_is_better: bool = False
    is_plotted: bool = True
    # A key whose value is drawn as a line, such as the nominal FDR beside the realised one.
    reference: str | None = None


@dataclass(frozen=True)
class Breakdown:
    """A score along something other than the design, such as recall by expression."""

    title: str
    label: str
    metric: str


@dataclass(frozen=True)
class Goal:
    title: str = "Study"
    subtitle: str = ""
    # What answers go by, unless they are told. By default the first score.
    metric: str | None = None
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    # The column that names the analysis.
    analysis: str = "method"
    # Columns of the score's rows that tell them apart, such as a threshold, each with the value that answers go by.
    # None is the first. Columns of text are keys without being listed.
    keys: Mapping[str, Any] = field(default_factory=dict)
    # A row of scores that has one of these columns goes into that breakdown, and not into the main table.
    breakdowns: Mapping[str, Breakdown] = field(default_factory=dict)
    # Designs are ordered from small to large by those of these columns that the table has.
    size: tuple[str, ...] = ("total_cells", "n_donors", "counts_per_cell")
    # What a reader must know about any answer, and what about given rows of the table.
    notes: tuple[str, ...] = ()
    warn: Callable[[pd.DataFrame], Iterable[str]] | None = None

    def about(self, metric: str) -> Metric:
        return self.metrics.get(metric, Metric(metric))
