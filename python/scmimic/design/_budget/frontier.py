"""The result of a search under prices: a recommendation, and the scores that each cost buys."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from .._answer import Answer, doubts, edges, ties, unsettled
from .._study import Study
from .._words import interval, text_of
from .offers import Offers

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Aim(NamedTuple):
    metric: str | None
    budget: float | None
    target: float | None


class BudgetStudy(Study):
    """A `Study` of the designs that a search tried. `answer()` and `best()` give its recommendation."""

    def __init__(self, studies: Sequence[Study], offers: Offers, aim: Aim, *, n_missing: int = 0) -> None:
        last = studies[-1]
        goal = replace(last._goal, title=f"Budget: {last._goal.title.lower()}")
        super().__init__(
            [record for study in studies for record in study._records], goal, last.seed, n_missing=n_missing
        )
        self.truth = last.truth
        self._offers, self._budget, self._target = offers, aim.budget, aim.target
        # One for each design, in the order of the search.
        self._rows = self._compared({})
        self._name = self._metric(aim.metric, self._rows) if self._scores.metrics else None
        self._sign = 1 if self._name is None else goal.about(self._name).sign
        scores = self._sign * self._rows[self._name] if self._name else np.nan
        self._merits = np.where(self._rows["n_failed"] == 0, scores, np.nan)
        self._target_merit = None if aim.target is None else self._sign * aim.target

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

    def plot(self, metric: str | Sequence[str] | None = None, *, x: str | None = None, **where: Any) -> "Figure":
        """The score against the cost, with the frontier and the recommendation.

        Parameters
        ----------
        metric, x, **where
            With any of these, the curves of `Study.plot`. A breakdown is by default that of the leading design.
        """
        from ..._report import style

        if x in list(self.breakdowns) and not where and (leader := self._recommended()) is not None:
            where = {axis: self._rows[axis].iloc[leader] for axis in self._scores.axes}
        if metric is not None or x is not None or where:
            return super().plot(metric, x=x, **where)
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

    def _leader(self, *, at_least: int) -> int | None:
        """The cheapest design that reaches the target or else the best, of those with so many replicates."""
        merits = np.where(self._rows["n_replicates"] >= at_least, self._merits, np.nan)
        if np.isnan(merits).all():
            return None
        bar = np.nanmin([np.nanmax(merits), np.nan if self._target_merit is None else self._target_merit])
        return int(np.where(merits >= bar, self._rows["cost"], np.inf).argmin())

    def _recommended(self) -> int | None:
        """The designs that were run again come first, unless only the others reach the target."""
        confirmed = self._leader(at_least=self._rows["n_replicates"][~np.isnan(self._merits)].max())
        if confirmed is None or self._target_merit is None or self._merits[confirmed] >= self._target_merit:
            return confirmed
        return self._leader(at_least=0)

    def _answer(self, metric: str | None, target: float | None, where: dict[str, Any]) -> Answer:
        if metric not in (None, self._name) or target not in (None, self._target) or where:
            raise ValueError("the search went by one score and target; run it again for another")
        rows, merits = self._rows, self._merits
        if self._name is None or (leader := self._recommended()) is None:
            return Answer("No design can be recommended: each has failed replicates or no score.", None)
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
        notes = [*self._caveats(row), *doubts(rows.iloc[[leader]], self._goal)]
        return Answer(f"{opening} {self._order(row)}. {outcome}", row if is_reached else None, notes)

    def _caveats(self, row: "pd.Series[Any]") -> Iterator[str]:
        rows, name = self._rows, self._metric(self._name)
        yield from ties(rows[name].dropna())
        yield f"{row['multiplet_share']:.1%} of the cells will be multiplets, which are taken to be found and removed."
        if "counts_per_cell" in row:
            yield f"At the pilot's saturation, these reads give about {text_of(row['counts_per_cell'])} UMIs a cell."
        if self._target is None:
            is_close = self._merits >= self._sign * row[name] - row[f"{name}_se"]
            for _, other in rows[is_close & (rows["cost"] < 0.9 * row["cost"])].nsmallest(1, "cost").iterrows():
                yield f"For {text_of(other['cost'])}, {self._order(other)} may do as well: {interval(other, name)}."
        yield from unsettled(row, name, self._target)
        yield from edges(pd.DataFrame(self._offers.designs), row, seeks_more=True)

    def _order(self, row: "pd.Series[Any]") -> str:
        cells = f"{row['n_cells']:,.0f} cells"
        if self._offers.has_conditions:
            cells += f" from each of {row['n_donors']:.0f} donors in each condition"
        elif row["n_samples"] > 1:
            cells += f" from each of {row['n_samples']:.0f} samples of {row['n_donors']:.0f} donors"
        lanes = "1 lane" if row["n_lanes"] == 1 else f"{row['n_lanes']:.0f} lanes"
        reads = f"{text_of(row['million_reads'])} million reads"
        return f"{cells} at {row['reads_per_cell']:,.0f} reads a cell ({lanes}, {reads})"

    def _answers(self, metric: str | None, target: float | None) -> tuple[list[Answer], list[str]]:
        return [self._answer(metric, target, {})], self._general_notes

    def _overview(self) -> str:
        columns = [*self._scores.axes, "cost", *filter(None, [self._name]), "n_replicates"]
        table = self.frontier[columns].to_string(index=False, float_format=text_of)
        heading = f"{self._goal.title}, by {self._rows[self._goal.analysis].iloc[0]}"
        parts = [heading, self._goal.subtitle, f"Seed {self.seed}\nThe frontier of {len(self._rows)} designs tried:"]
        return f"{'. '.join(filter(None, parts))}\n{table}"
