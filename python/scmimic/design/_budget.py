"""The donors, cells and reads that a budget is best spent on, or that reach a target at least cost."""

import warnings
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from .._arguments import Rng, one_of, optional_number, whole_number
from .._model import Model
from .._progress import Bar
from ._clustering import clustering
from ._costs import Prices
from ._de.power import Numbers, de_power
from ._frontier import BudgetStudy
from ._grid import Design, designs_of, key_of
from ._library import describe_sample, ensure_types
from ._loop import settled
from ._rare import rare_cells
from ._reads import Saturation
from ._search import Search
from ._study import Study, StudyWarning

_GOALS: dict[str, Callable[..., Study]] = {"clustering": clustering, "rare_cells": rare_cells, "de": de_power}
_CELLS = (250, 350, 500, 700, 1_000, 1_500, 2_000, 3_000, 4_000, 6_000, 8_000, 11_000, 16_000)
_READS = (1_000, 1_500, 2_000, 3_000, 5_000, 7_000, 10_000, 15_000, 20_000, 30_000, 50_000, 70_000, 100_000)
_DONORS = (3, 4, 5, 6, 8, 10, 12, 16, 20, 24)
# The best of many noisy scores is too high, so a design is recommended only with this many times the replicates.
_CONFIRMATION = 3
_MOST_CONFIRMED = 4


def budget(
    model: Model,
    *,
    goal: str | Callable[..., Study],
    lane_price: float,
    price_per_million_reads: float,
    price_per_sample: float = 0.0,
    budget: float | None = None,
    target: float | None = None,
    metric: str | None = None,
    n_donors: int | Iterable[int] | None = None,
    n_cells: int | Iterable[int] = _CELLS,
    reads_per_cell: Numbers = _READS,
    cells_per_lane: int = 20_000,
    samples_per_lane: int = 1,
    multiplets_per_thousand: float = 0.008,
    n_designs: int = 20,
    replicates: int = 4,
    rng: Rng = None,
    **options: Any,
) -> BudgetStudy:
    """Search for the best design that a budget buys, or the cheapest that reaches a target.

    Parameters
    ----------
    model
        One that was fitted with the pilot's `reads_per_cell` and `saturation`, which turn reads into UMIs.
    goal
        "clustering", "rare_cells" or "de", or a function of your own that is called as `clustering` is and returns a
        study. Its first analysis is the one that counts.
    lane_price, price_per_million_reads, price_per_sample
        In any one currency.
    budget, target
        The most to spend, or the score to reach, or both.
    metric
        The score: by default ARI for clustering, and otherwise F1.
    n_donors, n_cells, reads_per_cell
        The values to search among. Cells are those recovered from each sample, multiplets included. By default there
        is one sample, except for DE within a `cell_type`, which has 3 to 24 donors in each condition.
    cells_per_lane, samples_per_lane
        The most that a lane takes. Samples can share one only if they are hashed or genotyped.
    multiplets_per_thousand
        The share of multiplets for each 1,000 cells of a lane.
    n_designs, replicates
        How many designs the search simulates, and how often. The leaders then get three times the replicates.
    rng
        A seed or a NumPy generator.
    options
        For the goal, such as `rare=`, `cell_type=` and `log2_fold_change=`, and `n_threads`, `executor`, `checkpoint`.

    Returns
    -------
    A study of the designs that were tried, with their `cost`. It has a `recommendation` and a `frontier`.
    """
    ensure_types(model, [])
    study_of = goal if callable(goal) else _GOALS[one_of("goal", goal, _GOALS)]
    prices = Prices(
        lane_price, price_per_million_reads, price_per_sample, cells_per_lane, samples_per_lane, multiplets_per_thousand
    )
    limit, target = optional_number("budget", budget), optional_number("target", target)
    if limit is None and target is None:
        raise ValueError("give a budget to spend, or a target score to reach")
    if target is not None and not np.isfinite(target):
        raise ValueError(f"target must be a score, not {target}")
    if Saturation.of(model) is None:
        raise ValueError("reads are what is paid for; fit the model with the pilot's reads_per_cell= and saturation=")
    n_designs = whole_number("n_designs", n_designs, minimum=1)
    replicates = whole_number("replicates", replicates, minimum=1)
    seed = settled({"rng": rng, "checkpoint": options.get("checkpoint")})[0]

    has_conditions = study_of is de_power and options.get("cell_type") is not None
    # Two types are compared within one library, which the donors share.
    is_pooled = study_of is de_power and not has_conditions
    if is_pooled:
        options["pooled"] = True
    if n_donors is None and has_conditions:
        n_donors = _DONORS
    elif n_donors is None and is_pooled and "donor" in model.covariates:
        n_donors = len(model.covariates["donor"])
    designs = designs_of({"n_donors": n_donors, "n_cells": n_cells, "reads_per_cell": reads_per_cell})
    samples = {
        n: 1 if n is None else 2 * n if has_conditions else n if is_pooled else _n_samples(model, n, options)
        for n in {design.get("n_donors") for design in designs}
    }
    bills = [prices.bill(samples[each.get("n_donors")], each["n_cells"], each["reads_per_cell"]) for each in designs]
    costs = np.array([bill["cost"] for bill in bills])
    affordable = np.flatnonzero(costs <= (np.inf if limit is None else limit))
    if not len(affordable):
        raise ValueError(f"a budget of {budget:,} buys no design; the cheapest costs {costs.min():,.0f}")

    space = pd.DataFrame(designs)
    studies: dict[int, Study] = {}

    def run(at: int, n_replicates: int) -> BudgetStudy:
        design, bill = designs[affordable[at]], bills[affordable[at]]
        usable = {
            "n_cells": bill["usable_cells"] * (bill["n_samples"] if is_pooled else 1),
            "reads_per_cell": bill["usable_reads_per_cell"],
        }
        with warnings.catch_warnings(action="ignore", category=StudyWarning):
            study = study_of(model, **{**design, **usable}, replicates=n_replicates, rng=seed, **options)
        if study.is_complete or at not in studies:
            studies[at] = _priced(study, design, bill)
        if not study.is_complete:
            raise KeyboardInterrupt
        return result()

    def result(n_missing: int = 0) -> BudgetStudy:
        return BudgetStudy(list(studies.values()), space, metric, limit, target, has_conditions, n_missing)

    merits: dict[int, float] = {}
    sizes, n_designs = space.to_numpy(float)[affordable], min(n_designs, len(affordable))
    search = Search(sizes, costs[affordable])
    try:
        with Bar(delay=1.0) as bar:
            aim = None
            for done in range(n_designs):
                found = run(search.next(merits, aim), replicates)
                merits, aim = dict(zip(studies, found._merits, strict=True)), found._target_merit
                bar.show("Searching", done + 1, n_designs + 1)
            for _ in range(_MOST_CONFIRMED):
                leader = found._leader(at_least=0)
                if leader is None or found._rows["n_replicates"].iloc[leader] > replicates:
                    break
                found = run(list(studies)[leader], _CONFIRMATION * replicates)
    except KeyboardInterrupt:
        if not studies:
            raise
        found = result(max(n_designs - len(merits), 1) * replicates)
    for problem in found.problems:
        warnings.warn(problem, StudyWarning, stacklevel=2)
    return found


def _n_samples(model: Model, n_donors: int, options: dict[str, Any]) -> int:
    design = {"n_cells": 1, "n_donors": n_donors, "log2_sd": options.get("log2_sd")}
    return int(describe_sample(model, design)["total_cells"])


def _priced(study: Study, design: Design, bill: dict[str, float]) -> Study:
    """With the design as the lab knows it, and not as it was simulated."""
    if len({key_of(record.design) for record in study._records}) > 1:
        raise ValueError("a budget searches donors, cells and reads; give one value of each other option")
    kept = ("counts_per_cell", "depth_factor")
    records = [
        record._replace(
            design=dict(design),
            derived={**bill, **{name: record.derived[name] for name in kept if name in record.derived}},
        )
        for record in study._records
    ]
    priced = Study(records, study._goal, study.seed)
    priced.truth = study.truth
    return priced
