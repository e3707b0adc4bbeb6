"""One replicate: simulate, analyse without the truth, and score."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from ._analyses import Analysis
from ._grid import Design, child_seed
from ._library import describe_sample, simulate_sample

Row: TypeAlias = Mapping[str, Any]
Score: TypeAlias = Callable[[Any, AnnData], float | Row | Iterable[Row]]
# For each analysis, its rows of scores or the text of its error.
Outcome: TypeAlias = dict[str, list[dict[str, Any]] | str]

VISIBLE = ("condition", "batch", "donor")


@dataclass(frozen=True)
class Experiment:
    """What a replicate does with a source, which is a model unless `simulate` takes something else.

    To run in other processes, the callables must be ones that can be pickled.
    """

    # Each gets its own copy of the counts, unless it has the attribute `leaves_counts = True`.
    analyses: Mapping[str, Analysis]
    score: Score
    simulate: Callable[[Any, Design, int], AnnData] = simulate_sample
    # Refuses an impossible design before any work, and gives the columns that follow from a possible one.
    describe: Callable[[Any, Design], Row] | None = describe_sample
    # The columns of `obs` that analyses see.
    visible: tuple[str, ...] = VISIBLE
    # Whatever else the scores depend on, as plain values. A checkpoint made with other settings is refused.
    settings: Mapping[str, Any] = field(default_factory=dict)


def replicate(experiment: Experiment, source: Any, design: Design, seed: int) -> Outcome:
    """All analyses see the same cells. The failure of one leaves the others alone."""
    adata = experiment.simulate(source, design, seed)
    if not isinstance(adata, AnnData):
        raise TypeError(f"simulate must return an AnnData, not {adata!r:.80}")
    labels = adata.obs[[column for column in experiment.visible if column in adata.obs]]
    outcome: Outcome = {}
    for name, analysis in experiment.analyses.items():
        counts = adata.X if getattr(analysis, "leaves_counts", False) else adata.X.copy()
        blind = blinded(counts, labels, adata.var_names, seed)
        try:
            outcome[name] = _rows_of(experiment.score(analysis(blind), adata))
        except Exception as error:
            outcome[name] = text_of_error(error)
    return outcome


def blinded(values: Any, labels: pd.DataFrame, genes: "pd.Index[str]", seed: int) -> AnnData:
    """What an analysis sees."""
    uns = {"seed": child_seed(seed, "analysis") % 2**31}
    return AnnData(values, obs=labels.copy(), var=pd.DataFrame(index=genes.copy()), uns=uns)


def text_of_error(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"


def _rows_of(scores: Any) -> list[dict[str, Any]]:
    if isinstance(scores, Real | np.bool_):
        scores = {"score": scores}
    rows = [scores] if isinstance(scores, Mapping | pd.Series) else list(scores) if np.iterable(scores) else []
    if not rows or not all(isinstance(row, Mapping | pd.Series) and len(row) for row in rows):
        raise TypeError(f"score must return a number, a dict of numbers or a list of such dicts, not {scores!r:.80}")
    return [{str(name): _plain(name, value) for name, value in row.items()} for row in rows]


def _plain(name: object, value: object) -> float | str:
    if not isinstance(value, str | Real | np.bool_):
        raise TypeError(f"the score {name!r} must be a number, not {value!r:.80}")
    if not isinstance(value, str) and np.isinf(float(value)):
        raise ValueError(f"the score {name!r} is infinite, so it has no mean")
    return value if isinstance(value, str) else float(value)
