"""How many cells, donors and reads it takes to find differentially expressed genes."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import pandas as pd

from ..._arguments import Rng, number, one_of
from ..._files import AnyPath
from ..._model import Model
from .._analyses import chosen
from .._experiment import Experiment
from .._grid import Design, Numbers, Proportions, WholeNumbers, child_seed, designs_of, values_of
from .._loop import Loop, LoopOptions
from .._study import Study
from .comparison import Comparison
from .goal import goal_of
from .pilot import compared_types, pilot_donors
from .scores import DeScore
from .tests import BUILT_IN, Test, Tested
from .truth import effect_score_truth, planted, planted_truth

_NO_DONORS = (
    "comparing treated with control cells needs n_donors and how much donors vary; "
    "fit the model with donor=, or state n_donors and log2_sd"
)


def de_power(
    model: Model,
    *,
    n_cells: int | Iterable[int | tuple[int, int]],
    groups: Sequence[str] | None = None,
    cell_type: str | None = None,
    total_counts: Numbers | None = None,
    counts_per_cell: Numbers | None = None,
    reads_per_cell: Numbers | None = None,
    pooled: bool = False,
    proportions: "Proportions | None" = None,
    n_donors: WholeNumbers | None = None,
    paired: bool | None = None,
    log2_sd: float | None = None,
    response_sd: float | None = None,
    truth: Literal["planted", "effect_score"] = "planted",
    log2_fold_change: "float | tuple[float, float] | Mapping[str, float] | pd.Series[float] | None" = None,
    fraction: float | None = None,
    genes: Iterable[str] | None = None,
    balance: bool = True,
    n_de_genes: int = 1_000,
    test: Test | Sequence[Test] | Mapping[str, Test] | None = None,
    fdr: Numbers = 0.05,
    replicates: int = 20,
    rng: Rng = None,
    n_threads: int | None = None,
    executor: Any = None,
    checkpoint: AnyPath | None = None,
) -> Study:
    """The power to find DE genes between two cell types, or between treated and control cells of one type.

    The values of `n_cells`, the depth, `proportions` and `n_donors` are crossed.

    Parameters
    ----------
    model
        The model of the pilot.
    n_cells
        In each library. With `groups`, that is each group, and a list may hold pairs for unequal groups; if `pooled`,
        it is the whole sample. With `cell_type`, it is each donor's sample in each condition, all types included.
    groups
        Two cell types to compare.
    cell_type
        The type in which to compare treated with control cells.
    total_counts, counts_per_cell, reads_per_cell
        The depth of each library, in one of these ways. The pilot's by default. Reads need a model that was fitted
        with `reads_per_cell` and `saturation`.
    pooled
        Both types are sequenced in one library, among the others.
    proportions
        If `pooled`, or with `cell_type`: shares by type, in place of the pilot's. Other types divide the rest.
    n_donors
        In each condition; with `groups`, those who share each library. They are new in each replicate.
        By default as many as the pilot had.
    paired
        Whether each donor gives both a control and a treated sample. By default, as in the pilot.
    log2_sd, response_sd
        How much a gene's log2 mean, and a paired donor's log2 fold change, vary between donors. See
        `Model.with_donors`. A model that was fitted without donors needs `log2_sd`.
    truth, n_de_genes
        "planted" compares the first type, or the control, with a copy that differs in some genes and is exactly
        alike in the rest. "effect_score" is the scDesign paper's: both types are as fitted, and the `n_de_genes`
        with the largest effect scores count as true, although the others differ too.
    log2_fold_change, fraction, genes, balance
        What to plant, as in `Model.with_de`. Without the first three it is `pilot_differences`, or with `cell_type`
        what the model has planted already.
    test
        A name that `de_test` knows, or `test(adata, groupby)` giving p-values by gene; or a list or dict of these,
        which run on identical cells. By default "pseudobulk" if there are donors, and otherwise "wilcoxon".
    fdr
        One or more levels for Benjamini and Hochberg's procedure.
    replicates, rng, n_threads, executor, checkpoint
        As in `run`.

    Returns
    -------
    A study with `precision`, `recall`, `true_negative_rate`, `f1`, `harmonic_recall_tnr` (the paper's F2),
    `realised_fdr`, `auprc` and `n_called`. Its `breakdowns` are "expression", "log2_fold_change" and "at_recall",
    and its `truth` has `is_de`, `log2_fold_change` and `expression` by gene.
    """
    options = LoopOptions.of(replicates, rng, n_threads, executor, checkpoint)
    names = compared_types(model, groups, cell_type)
    layout: Any = "samples" if len(names) == 1 else "pooled" if pooled else "separate"
    stated = _given(log2_fold_change=log2_fold_change, fraction=fraction, genes=genes)
    is_planted = one_of("truth", truth, ("planted", "effect_score")) == "planted"
    n_donors = pilot_donors(model, in_a_condition=layout == "samples") if n_donors is None else n_donors
    donors = _given(paired=paired, log2_sd=log2_sd, response_sd=response_sd)
    for is_refused, reason in [
        (layout == "samples" and pooled, "pooled goes with groups; with cell_type, each sample is a library"),
        (layout == "samples" and n_donors is None, _NO_DONORS),
        (layout == "separate" and proportions is not None, "proportions go with pooled=True or with cell_type"),
        (layout != "samples" and paired is not None, "paired goes with cell_type; every donor has both groups"),
        (n_donors is None and donors, "log2_sd and response_sd go with n_donors"),
        (not is_planted and layout == "samples", 'truth="effect_score" compares two types; give groups'),
        (
            not is_planted and stated,
            'truth="effect_score" plants nothing; leave out log2_fold_change, fraction and genes',
        ),
    ]:
        if is_refused:
            raise ValueError(reason)
    if layout != "samples":
        # A planted copy of the first type is a second condition, which every donor must have.
        donors["paired"] = is_planted
    elif paired is None:
        donors["paired"] = "response" in model.effects or response_sd is not None
    depth = {"total_counts": total_counts, "counts_per_cell": counts_per_cell, "reads_per_cell": reads_per_cell}
    designs = _designs(n_cells, layout, {"n_donors": n_donors, **depth, "proportions": proportions})
    default_test = "wilcoxon" if n_donors is None else "pseudobulk"
    tests = chosen("test", default_test if test is None else test, **BUILT_IN)
    if BUILT_IN["pseudobulk"] in tests.values() and any(design.get("n_donors", 0) < 2 for design in designs):
        raise ValueError("the pseudobulk test compares donors, so n_donors must be at least 2")
    fdrs = list(dict.fromkeys(number("fdr", level) for level in values_of("fdr", fdr)))
    if not all(0 < level < 1 for level in fdrs):
        raise ValueError(f"fdr must lie between 0 and 1, not {fdr}")

    source = model.subset(cell_types=names)
    if is_planted:
        source = planted(model, names, stated, balance=balance, seed=child_seed(options.seed, "truth"))
    true_genes = planted_truth(source) if is_planted else effect_score_truth(model, names, n_de_genes)
    comparison = Comparison(layout, model, source, names, is_planted, donors)
    experiment = Experiment(
        {name: Tested(test, comparison.groupby) for name, test in tests.items()},
        DeScore(true_genes, fdrs),
        Comparison.simulate,
        Comparison.describe,
        visible=(comparison.groupby, "donor"),
        settings={"fdr": fdrs, "n_de_genes": int(true_genes["is_de"].sum())},
    )
    is_from_pilot = not stated and (layout != "samples" or "de" not in model.effects)
    study = Loop(comparison, designs, experiment, goal_of(comparison, true_genes, fdrs, is_from_pilot), options).run()
    study.truth = true_genes
    return study._warned()


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _designs(n_cells: Any, layout: str, others: dict[str, Any]) -> list[Design]:
    designs: list[Design] = []
    sizes = [values_of("n_cells", size) for size in values_of("n_cells", n_cells)]
    longest = max(map(len, sizes))
    if longest > (2 if layout == "separate" else 1):
        raise ValueError("n_cells must be numbers, or pairs of numbers for two groups that are sequenced separately")
    for size in sizes:
        if None in size:
            raise TypeError("n_cells must be a number, not None")
        designs += designs_of({"n_cells": size[0], "n_cells_second": size[-1] if longest == 2 else None, **others})
    return designs
