"""How the scores of a study are read."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from ._metrics import Metric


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
    # Answers go by the first of these that an analysis has, or else by its first score.
    metrics: Mapping[str, Metric] = field(default_factory=dict)
    # The column that names the analysis.
    analysis: str = "method"
    # Numbers that tell a score's rows apart, as text always does, each with the value that answers go by.
    keys: Mapping[str, Any] = field(default_factory=dict)
    # A row of scores that has one of these columns goes into that breakdown, and not into the main table.
    breakdowns: Mapping[str, Breakdown] = field(default_factory=dict)
    # What a reader must know about any answer, and what about given rows of the table.
    notes: tuple[str, ...] = ()
    warn: Callable[[pd.DataFrame], Iterable[str]] | None = None
    # Scores that are not in `metrics`, and should be small.
    lower_is_better: tuple[str, ...] = ()

    def about(self, metric: str) -> Metric:
        return self.metrics.get(metric, Metric(metric, lower_is_better=metric in self.lower_is_better))
