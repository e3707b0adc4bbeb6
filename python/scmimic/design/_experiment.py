"""One replicate: simulate, analyse without the truth, and score."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from ._grid import Design, child_seed
from ._library import describe_sample, simulate_sample

Row: TypeAlias = Mapping[str, Any]
Analysis: TypeAlias = Callable[[AnnData], Any]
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


def analyses_of(argument: str, given: Any, built_in: Callable[[str], Any] | None = None) -> dict[str, Any]:
    """Analyses by name, from one, a list or a mapping. `built_in` turns a name into its callable."""
    if isinstance(given, Mapping):
        named = {str(name): analysis for name, analysis in given.items()}
    else:
        several = list(given) if isinstance(given, list | tuple) else [given]
        named = {one if isinstance(one, str) else name_of(one): one for one in several}
        if len(named) < len(several):
            raise ValueError(f"several of {argument} have one name; pass a dict that names them")
    if not named:
        raise ValueError(f"{argument} is empty")
    named = {name: built_in(one) if built_in and isinstance(one, str) else one for name, one in named.items()}
    for one in named.values():
        if not callable(one):
            raise TypeError(f"{argument} must be a callable or a dict of them, not {one!r}")
    return named


def name_of(function: object) -> str:
    function = getattr(function, "func", function)
    return str(getattr(function, "__name__", type(function).__name__))


def replicate(experiment: Experiment, source: Any, design: Design, seed: int) -> Outcome:
    """All analyses see the same cells. The failure of one leaves the others alone."""
    adata = experiment.simulate(source, design, seed)
    outcome: Outcome = {}
    for name, analysis in experiment.analyses.items():
        blind = AnnData(
            adata.X if getattr(analysis, "leaves_counts", False) else adata.X.copy(),
            obs=adata.obs[[column for column in experiment.visible if column in adata.obs]].copy(),
            var=pd.DataFrame(index=adata.var_names.copy()),
            uns={"seed": child_seed(seed, "analysis") % 2**31},
        )
        try:
            outcome[name] = _rows_of(experiment.score(analysis(blind), adata))
        except Exception as error:
            outcome[name] = text_of_error(error)
    return outcome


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
    return value if isinstance(value, str) else float(value)
