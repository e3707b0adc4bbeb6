"""The study loop for a user's own question."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from .._arguments import Rng, listing, names_of
from .._files import AnyPath
from ._analyses import Analysis, chosen
from ._experiment import VISIBLE, Experiment, Score
from ._goal import Goal
from ._grid import DEPTHS, Design, Grid, designs_of
from ._loop import Loop, LoopOptions
from ._study import Study

_AXES = ("n_cells", *DEPTHS, "proportions", "n_donors", "log2_sd")


def run(
    model: Any,
    grid: Grid,
    analyse: Analysis | Sequence[Analysis] | Mapping[str, Analysis],
    score: Score,
    *,
    simulate: Callable[[Any, Design, int], AnnData] | None = None,
    visible: Sequence[str] = VISIBLE,
    lower_is_better: Sequence[str] = (),
    replicates: int = 20,
    rng: Rng = None,
    n_threads: int | None = None,
    executor: Any = None,
    checkpoint: AnyPath | None = None,
) -> Study:
    """Simulate each design of a grid many times, analyse the cells, and score the analysis.

    Parameters
    ----------
    model
        A model, or whatever `simulate` takes.
    grid
        A mapping from names to values, which are crossed; or a DataFrame or a list of dicts, with a design in each
        row. A design has `n_cells` and, if wanted: one of `counts_per_cell`, `total_counts` and `reads_per_cell`;
        `proportions`, where types that are not named divide the rest; and `n_donors`, who are new in each replicate
        and vary by `log2_sd` or as fitted. With donors, the cells and the depth are those of each sample.
    analyse
        `analyse(adata)` gets its own copy of the counts, without the truth, and a seed in `adata.uns["seed"]`.
        A list or dict of analyses runs on identical replicates.
    score
        `score(result, adata)` gets the analysis's result and the cells with their truth. It returns a number, a dict
        of numbers, or a list of such dicts that are told apart by entries of text.
    simulate
        `simulate(model, design, seed)` gives the cells, for designs of any other kind.
    visible
        The columns of `obs` that analyses see.
    lower_is_better
        The scores that `Study.best` should minimise.
    replicates
        Of each design. A replicate's seed comes from `rng`, the design's values and its number, so it is the same in
        any grid.
    rng
        A seed or a NumPy generator. The seed that was used is `study.seed`.
    n_threads
        Replicates that run at once; one for each core by default. The scores do not depend on it.
    executor
        A `concurrent.futures` executor or a Dask client to run the replicates on, with the same scores.
    checkpoint
        A file that receives each finished replicate, and from which the same study resumes or grows.

    Returns
    -------
    The study. A replicate that raises an error is recorded with it, and Ctrl-C returns what has finished.
    """
    options = LoopOptions.of(replicates, rng, n_threads, executor, checkpoint)
    designs = designs_of(grid)
    if simulate is None and (unknown := {name for design in designs for name in design}.difference(_AXES)):
        raise KeyError(f"a design cannot have {listing(unknown)} without simulate=; it can have {listing(_AXES)}")
    if not callable(score) or not (simulate is None or callable(simulate)):
        raise TypeError(f"score and simulate must be callables, not {score!r} and {simulate!r}")
    if not (np.iterable(visible) and np.iterable(lower_is_better)):
        raise TypeError(f"visible and lower_is_better must be names, not {visible!r} and {lower_is_better!r}")
    own: dict[str, Any] = {} if simulate is None else {"simulate": simulate, "describe": None}
    experiment = Experiment(chosen("analyse", analyse), score, visible=tuple(names_of(visible)), **own)
    goal = Goal(lower_is_better=tuple(names_of(lower_is_better)))
    return Loop(model, designs, experiment, goal, options).run()._warned()
