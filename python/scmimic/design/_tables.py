"""From the outcomes of replicates to means with confidence intervals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from .._arguments import listing
from ._experiment import Outcome
from ._goal import Goal

_BOOKKEEPING = ["replicate", "seed", "error"]


class Record(NamedTuple):
    design: dict[str, Any]
    derived: dict[str, Any]
    number: int
    seed: int
    outcome: Outcome


class Scores:
    """The main rows of scores or those of one breakdown, replicate by replicate and as means."""

    def __init__(self, records: Sequence[Record], goal: Goal, breakdown: str | None = None) -> None:
        heads, rows = [], []
        for design, derived, number, seed, outcome in records:
            for analysis, result in outcome.items():
                error = result if isinstance(result, str) else None
                head = {**derived, **design, goal.analysis: analysis, "replicate": number, "seed": seed, "error": error}
                for row in [{}] if isinstance(result, str) else result:
                    if next((name for name in goal.breakdowns if name in row), None) == breakdown:
                        heads.append(head)
                        rows.append(row)
        self.axes = list(dict.fromkeys(name for record in records for name in record.design))
        derived_names = (name for record in records for name in record.derived)
        self.design_columns = list(dict.fromkeys([*self.axes, *derived_names]))
        labels = [*self.design_columns, goal.analysis]
        scores = pd.DataFrame(rows)
        # A score that is named like a column of the design must not replace it.
        scores.columns = pd.Index([f"{name}_score" if name in labels + _BOOKKEEPING else name for name in scores])
        is_key = {name: name in goal.keys or name == breakdown or scores[name].dtype.kind != "f" for name in scores}
        self.keys = [str(name) for name in scores if is_key[name]]
        self.metrics = [str(name) for name in scores if not is_key[name]]
        whole = pd.concat([pd.DataFrame(heads, columns=labels + _BOOKKEEPING), scores], axis=1)
        self.replicates = whole[[*labels, *self.keys, "replicate", "seed", *self.metrics, "error"]]
        self.means = self._summarise(labels, goal)

    def _summarise(self, labels: list[str], goal: Goal) -> pd.DataFrame:
        rows = self.replicates
        failed = rows["error"].notna()
        run = rows.groupby(labels, sort=False, dropna=False).ngroup()
        n_failed = failed.groupby(run).transform("sum")
        # A design keeps a row even if every replicate of it failed.
        kept = ~failed | failed.groupby(run).transform("all")
        groups = rows.assign(n_failed=n_failed, n_replicates=~failed)[kept].groupby(
            labels + self.keys, sort=False, dropna=False
        )
        size, n = groups.size(), groups["n_replicates"].sum()
        # An undefined score makes the mean undefined: leaving it out would flatter the design.
        is_whole = groups[self.metrics].count().eq(size, axis=0)
        means, errors = groups[self.metrics].mean().where(is_whole), groups[self.metrics].sem().where(is_whole)
        margins = errors.mul(stdtrit(np.maximum(n - 1, 1), 0.975), axis=0)
        intervals = {}
        for name in self.metrics:
            bounds = goal.about(name).bounds
            intervals[f"{name}_se"] = errors[name]
            intervals[f"{name}_low"] = (means[name] - margins[name]).clip(*bounds)
            intervals[f"{name}_high"] = (means[name] + margins[name]).clip(*bounds)
        return means.assign(n_replicates=n, n_failed=groups["n_failed"].first(), **intervals).reset_index()


def select(table: pd.DataFrame, where: dict[str, Any]) -> pd.DataFrame:
    for name, value in where.items():
        if name not in table:
            raise KeyError(f"the study has no column {name!r}")
        if not np.isscalar(value):
            raise TypeError(f"{name} must be one value of that column, not {value!r}")
        if not (matches := table[name] == value).any():
            raise ValueError(f"the study has no row with {name}={value!r}; it has {listing(table[name].unique())}")
        table = table[matches]
    return table
