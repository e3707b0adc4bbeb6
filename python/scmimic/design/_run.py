"""The study loop for a user's own question."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Unpack

from anndata import AnnData

from .._arguments import listing
from ._experiment import VISIBLE, Analysis, Experiment, Score, analyses_of
from ._goal import Goal, Metric
from ._grid import DEPTHS, Design, Grid, designs_of, values_of
from ._loop import Loop, LoopOptions
from ._study import Study

_AXES = ("n_cells", *DEPTHS, "proportions", "n_donors", "log2_sd")


def run(
    model: Any,
    grid: Grid,
    analyse: Analysis | Mapping[str, Analysis],
    score: Score,
    *,
    replicates: int = 20,
    simulate: Callable[[Any, Design, int], AnnData] | None = None,
    visible: Sequence[str] = VISIBLE,
    lower_is_better: Sequence[str] = (),
    **options: Unpack[LoopOptions],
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
        A dict of analyses runs on identical replicates.
    score
        `score(result, adata)` gets the analysis's result and the cells with their truth. It returns a number, a dict
        of numbers, or a list of such dicts that are told apart by entries of text.
    replicates
        Of each design. A replicate's seed comes from `rng`, the design's values and its number, so it is the same in
        any grid.
    simulate
        `simulate(model, design, seed)` gives the cells, for designs of any other kind.
    visible
        The columns of `obs` that analyses see.
    lower_is_better
        The scores that `Study.best` should minimise.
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
    designs = designs_of(grid)
    if simulate is None and (unknown := {name for design in designs for name in design}.difference(_AXES)):
        raise KeyError(f"a design cannot have {listing(unknown)} without simulate=; it can have {listing(_AXES)}")
    if not callable(score):
        raise TypeError(f"score must be a callable, not {score!r}")
    own: dict[str, Any] = {} if simulate is None else {"simulate": simulate, "describe": None}
    columns = tuple(values_of("visible", visible)) if visible else ()
    experiment = Experiment(analyses_of("analyse", analyse), score, visible=columns, **own)
    minimised = values_of("lower_is_better", lower_is_better) if lower_is_better else []
    goal = Goal(metrics={name: Metric(name, lower_is_better=True) for name in minimised})
    return Loop(model, experiment, goal, options).run(designs, replicates)
