"""The donors, cells and reads that a budget is best spent on, or that reach a target at least cost."""

import math
import warnings
from collections.abc import Callable
from typing import Any

import pandas as pd

from ..._arguments import Rng, listing, one_of, optional_number, whole_number
from ..._files import AnyPath
from ..._model import Model
from ..._progress import Bar
from .._cell_types import ensure_model
from .._clustering import clustering
from .._de.power import de_power
from .._grid import Numbers, WholeNumbers, key_of
from .._loop import LoopOptions
from .._metrics import OF_GOAL, Metric
from .._rare import rare_cells
from .._reads import Saturation
from .._study import Study, StudyWarning
from .costs import Prices
from .frontier import Aim, BudgetStudy
from .offers import Offer, Offers
from .search import Search

_GOALS: dict[str, Callable[..., Study]] = {"clustering": clustering, "rare_cells": rare_cells, "de": de_power}
_CELLS = (250, 350, 500, 700, 1_000, 1_500, 2_000, 3_000, 4_000, 6_000, 8_000, 11_000, 16_000)
_READS = (1_000, 1_500, 2_000, 3_000, 5_000, 7_000, 10_000, 15_000, 20_000, 30_000, 50_000, 70_000, 100_000)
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
    n_donors: WholeNumbers | None = None,
    n_cells: WholeNumbers = _CELLS,
    reads_per_cell: Numbers = _READS,
    cells_per_lane: int = 20_000,
    samples_per_lane: int = 1,
    multiplets_per_thousand: float = 0.008,
    n_designs: int = 20,
    replicates: int = 4,
    rng: Rng = None,
    n_threads: int | None = None,
    executor: Any = None,
    checkpoint: AnyPath | None = None,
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
        is one sample, except for DE: within a `cell_type` it has 3 to 24 donors in each condition, and between
        `groups` as many as the pilot.
    cells_per_lane, samples_per_lane
        The most that a lane takes. Samples can share one only if they are hashed or genotyped.
    multiplets_per_thousand
        The share of multiplets for each 1,000 cells of a lane.
    n_designs, replicates
        How many designs the search simulates, and how often. The leaders then get three times the replicates.
    rng, n_threads, executor, checkpoint
        As in `run`.
    **options
        For the goal, such as `rare=`, or `cell_type=` and `log2_fold_change=`.

    Returns
    -------
    A study of the designs that were tried, with their `cost`. It has a `recommendation` and a `frontier`.
    """
    ensure_model(model)
    study_of = goal if callable(goal) else _GOALS[one_of("goal", str(goal), _GOALS)]
    prices = Prices(
        lane_price, price_per_million_reads, price_per_sample, cells_per_lane, samples_per_lane, multiplets_per_thousand
    )
    aim = Aim(metric, optional_number("budget", budget), optional_number("target", target))
    _ensure_possible(aim, {} if callable(goal) else OF_GOAL[goal])
    if Saturation.of(model) is None:
        raise ValueError("reads are what is paid for; fit the model with the pilot's reads_per_cell= and saturation=")
    n_designs = whole_number("n_designs", n_designs, minimum=1)
    loop = LoopOptions.of(replicates, rng, n_threads, executor, checkpoint)
    grid = {"n_donors": n_donors, "n_cells": n_cells, "reads_per_cell": reads_per_cell}
    offers = Offers(model, study_of is de_power, options, grid, prices)
    settings = {"rng": loop.seed, "n_threads": n_threads, "executor": executor, "checkpoint": checkpoint}

    def study(offer: Offer, replicates: int) -> Study:
        with warnings.catch_warnings(action="ignore", category=StudyWarning):
            return _priced(study_of(model, **offer.simulated, replicates=replicates, **settings, **options), offer)

    return _searched(study, offers, aim, n_designs, loop.replicates)._warned()


def _ensure_possible(aim: Aim, metrics: dict[str, Metric]) -> None:
    """`metrics` are the goal's, if they are known."""
    if aim.budget is None and aim.target is None:
        raise ValueError("give a budget to spend, or a target score to reach")
    if aim.budget is not None and not 0 < aim.budget < math.inf:
        raise ValueError(f"budget must be a positive number, not {aim.budget}")
    if metrics and aim.metric not in [None, *metrics]:
        raise KeyError(f"the goal has no score {aim.metric!r}; it has {listing(metrics)}")
    if aim.target is not None:
        (metrics[aim.metric or next(iter(metrics))] if metrics else Metric("score")).ensure_reachable(aim.target)


def _searched(
    study_of: Callable[[Offer, int], Study], offers: Offers, aim: Aim, n_designs: int, replicates: int
) -> BudgetStudy:
    affordable = offers.within(aim.budget)
    n_designs = min(n_designs, len(affordable))
    search = Search(pd.DataFrame([offer.design for offer in affordable]), [offer.bill["cost"] for offer in affordable])
    studies: dict[int, Study] = {}

    def tried(at: int, n_replicates: int) -> BudgetStudy:
        study = study_of(affordable[at], n_replicates)
        if study.is_complete or at not in studies:
            studies[at] = study
        if not study.is_complete:
            raise KeyboardInterrupt
        return BudgetStudy(list(studies.values()), offers, aim)

    merits: dict[int, float] = {}
    target = None
    try:
        with Bar(delay=1.0) as bar:
            for done in range(n_designs):
                found = tried(search.next(merits, target), replicates)
                merits, target = dict(zip(studies, found._merits, strict=True)), found._target_merit
                bar.show("Searching", done + 1, n_designs + 1)
            for _ in range(_MOST_CONFIRMED):
                leader = found._leader(at_least=0)
                if leader is None or found._rows["n_replicates"].iloc[leader] > replicates:
                    break
                found = tried(list(studies)[leader], _CONFIRMATION * replicates)
    except KeyboardInterrupt:
        if not studies:
            raise
        return BudgetStudy(list(studies.values()), offers, aim, n_missing=max(n_designs - len(merits), 1) * replicates)
    return found


def _priced(study: Study, offer: Offer) -> Study:
    """With the design as the lab knows it, and not as it was simulated."""
    if not isinstance(study, Study):
        raise TypeError(f"goal must return a study, as design.run does, not {study!r:.80}")
    if len({key_of(record.design) for record in study._records}) > 1:
        raise ValueError("a budget searches donors, cells and reads; give one value of each other option")
    derived = study._records[0].derived
    depth = {name: derived[name] for name in ("counts_per_cell", "depth_factor") if name in derived}
    records = [record._replace(design=dict(offer.design), derived=offer.bill | depth) for record in study._records]
    priced = Study(records, study._goal, study.seed, n_missing=study._n_missing)
    priced.truth = study.truth
    return priced
