"""The result of a search under prices: a recommendation, and the scores that each cost buys."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ._answer import Answer, doubts, interval
from ._grid import text_of
from ._study import Study
from ._tables import select

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class BudgetStudy(Study):
    """A `Study` of the designs that a search tried. `answer()` and `best()` give its recommendation."""

    def __init__(
        self,
        studies: Sequence[Study],
        space: pd.DataFrame,
        metric: str | None,
        budget: float | None,
        target: float | None,
        has_conditions: bool,
        n_missing: int,
    ) -> None:
        last = studies[-1]
        goal = replace(last._goal, title=f"Budget: {last._goal.title.lower()}")
        super().__init__(
            [record for study in studies for record in study._records], goal, last.seed, n_missing=n_missing
        )
        self.truth = last.truth
        self._space, self._budget, self._target, self._has_conditions = space, budget, target, has_conditions
        self._name = self._metric(metric) if self._scores.metrics else None
        self._sign = -1 if self._name and goal.about(self._name).lower_is_better else 1

    @property
    def recommendation(self) -> str:
        """In a sentence. `answer()` has its caveats too."""
        return self.answer().sentence

    @property
    def frontier(self) -> pd.DataFrame:
        """By cost, the rows of the designs that score better than every cheaper one that was tried."""
        rows = self._rows.assign(_merit=self._merits).dropna(subset="_merit")
        rows = rows.sort_values(["cost", "_merit"], ascending=[True, False])
        return rows[rows["_merit"] > rows["_merit"].cummax().shift(fill_value=-np.inf)].drop(columns="_merit")

    def plot(self, metrics: str | Sequence[str] | None = None, *, x: str | None = None, **where: Any) -> "Figure":
        """The score against the cost, with the frontier and the recommendation. With arguments, as for any study."""
        from .._report import style

        if metrics or x or where:
            return super().plot(metrics, x=x, **where)
        name, rows, frontier = self._metric(self._name), self._rows, self.frontier
        with style.panels(1, 1, height=3.4, width=0.75 * style.WIDTH) as (figure, grid):
            panel = grid[0, 0]
            panel.vlines(rows["cost"], rows[f"{name}_low"], rows[f"{name}_high"], color=style.GREY, linewidth=0.6)
            handles = {
                "tried, with 95% CI": panel.plot(rows["cost"], rows[name], "o", color=style.GREY, markersize=3)[0],
                "frontier": panel.step(frontier["cost"], frontier[name], "o-", where="post", markersize=3)[0],
            }
            if (row := self.answer().design) is not None:
                (handles["recommended"],) = panel.plot(row["cost"], row[name], "o", color=style.colour(1))
            if self._budget is not None:
                handles["budget"] = panel.axvline(self._budget, color=style.INK, linestyle=":", linewidth=1)
            if self._target is not None:
                handles["target"] = panel.axhline(self._target, color=style.INK, linestyle="--", linewidth=1)
            panel.set(xlabel="Cost", ylabel=style.literal(self._goal.about(name).label))
            style.legend(figure, handles)
        return figure

    @property
    def _rows(self) -> pd.DataFrame:
        """One for each design, in the order of the search: of the first analysis, at the default threshold."""
        where = {self._goal.analysis: self.table[self._goal.analysis].iloc[0], **self._defaults()}
        return select(self.table.fillna({key: where[key] for key in self._scores.keys}), where)

    @property
    def _merits(self) -> Any:
        rows = self._rows
        return np.where(rows["n_failed"] == 0, self._sign * rows[self._name] if self._name else np.nan, np.nan)

    @property
    def _target_merit(self) -> float | None:
        return None if self._target is None else self._sign * self._target

    def _leader(self, *, at_least: int) -> int | None:
        """The cheapest design that reaches the target or else the best, of those with so many replicates."""
        merits = np.where(self._rows["n_replicates"] >= at_least, self._merits, np.nan)
        if np.isnan(merits).all():
            return None
        bar = np.nanmin([np.nanmax(merits), np.nan if self._target_merit is None else self._target_merit])
        return int(np.where(merits >= bar, self._rows["cost"], np.inf).argmin())

    def _answer(self, metric: str | None, target: float | None, where: dict[str, Any]) -> Answer:
        if metric not in (None, self._name) or target not in (None, self._target) or where:
            raise ValueError("the search went by one score and target; run it again for another")
        rows, merits = self._rows, self._merits
        if self._name is None or (leader := self._leader(at_least=0)) is None:
            return Answer("No design can be recommended: each has failed replicates or no score.", None)
        # The designs that were run again come first, unless only the others reach the target.
        confirmed = self._leader(at_least=rows["n_replicates"][~np.isnan(merits)].max())
        if confirmed is not None and (self._target_merit is None or merits[confirmed] >= self._target_merit):
            leader = confirmed
        row, label = rows.iloc[leader], self._goal.about(self._name).label
        is_reached = self._target_merit is None or merits[leader] >= self._target_merit
        within = "" if self._budget is None else f" within the budget of {text_of(self._budget)}"
        if self._target is None:
            opening = f"For the best {label}{within}, sequence"
        elif is_reached:
            opening = f"For {label} to reach {self._target:g} at least cost, sequence"
        else:
            opening = f"No design that was tried{within} reaches {self._target:g}. The nearest is"
        outcome = f"It costs {text_of(row['cost'])}, and {label} is {interval(row, self._name)}."
        notes = [*self._caveats(row, is_reached), *doubts(rows.iloc[[leader]], self._goal)]
        return Answer(f"{opening} {self._order(row)}. {outcome}", row if is_reached else None, notes)

    def _caveats(self, row: "pd.Series[Any]", is_reached: bool) -> Iterator[str]:
        rows, name = self._rows, self._metric(self._name)
        yield f"{row['multiplet_share']:.1%} of the cells will be multiplets, which are taken to be found and removed."
        if "counts_per_cell" in row:
            yield f"At the pilot's saturation, these reads give about {text_of(row['counts_per_cell'])} UMIs a cell."
        if self._target is None:
            is_close = self._merits >= self._sign * row[name] - row[f"{name}_se"]
            for _, other in rows[is_close & (rows["cost"] < 0.9 * row["cost"])].nsmallest(1, "cost").iterrows():
                yield f"For {text_of(other['cost'])}, {self._order(other)} may do as well: {interval(other, name)}."
        elif is_reached and row[f"{name}_low"] < self._target < row[f"{name}_high"]:
            yield "The confidence interval includes the target; more replicates would settle it."
        for axis in self._scores.axes:
            values = self._space[axis]
            if values.nunique() > 1 and row[axis] in (values.min(), values.max()):
                way = "smaller" if row[axis] == values.min() else "larger"
                yield f"This lies on the edge of the search: a {way} {axis} than {text_of(row[axis])} may do better."

    def _order(self, row: "pd.Series[Any]") -> str:
        cells = f"{row['n_cells']:,.0f} cells"
        if self._has_conditions:
            cells += f" from each of {row['n_donors']:.0f} donors in each condition"
        elif row["n_samples"] > 1:
            cells += f" from each of {row['n_samples']:.0f} samples of {row['n_donors']:.0f} donors"
        lanes = "1 lane" if row["n_lanes"] == 1 else f"{row['n_lanes']:.0f} lanes"
        reads = f"{text_of(row['million_reads'])} million reads"
        return f"{cells} at {row['reads_per_cell']:,.0f} reads a cell ({lanes}, {reads})"

    def _answers(self, metric: str | None, target: float | None) -> tuple[list[Answer], list[str]]:
        return [self._answer(metric, target, {})], [*self.problems, *self._goal.notes, self.notes[-1]]

    def _overview(self) -> str:
        columns = [*self._scores.axes, "cost", *filter(None, [self._name]), "n_replicates"]
        table = self.frontier[columns].to_string(index=False, float_format=text_of)
        heading = f"{self._goal.title}, by {self._rows[self._goal.analysis].iloc[0]}"
        return f"{heading}. The frontier of {len(self._rows)} designs tried. Seed {self.seed}\n{table}"
