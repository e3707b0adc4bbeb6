"""How the scores of a study are read."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pandas as pd

from ._metrics import Metric

_Remarks: TypeAlias = Callable[[pd.DataFrame], Iterable[str]]


def _nothing(_: pd.DataFrame) -> Iterable[str]:
    return ()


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
    # What a reader must know: about any answer, about the chosen rows, and about the table as a whole.
    notes: tuple[str, ...] = ()
    warn: _Remarks = _nothing
    explain: _Remarks = _nothing
    # Scores that are not in `metrics`, and should be small.
    lower_is_better: tuple[str, ...] = ()

    def about(self, metric: str) -> Metric:
        return self.metrics.get(metric, Metric(metric, lower_is_better=metric in self.lower_is_better))
