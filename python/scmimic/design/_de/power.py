"""How many cells, donors and reads it takes to find differentially expressed genes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any, Literal, TypeAlias, Unpack

import numpy as np
import pandas as pd

from ..._arguments import number, one_of
from ..._model import Model
from .._answer import phrase
from .._experiment import Experiment, analyses_of
from .._goal import Goal
from .._grid import Design, child_seed, designs_of, text_of, values_of
from .._loop import Loop, LoopOptions, settled
from .._study import Study
from .comparison import Comparison
from .pilot import compared_types
from .scores import BREAKDOWNS, METRICS, DeScore
from .tests import Test, Tested, built_in
from .truth import effect_score_truth, planted, planted_truth

Numbers: TypeAlias = float | Iterable[float]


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
    proportions: Mapping[str, float] | Sequence[Mapping[str, float]] | Sequence[float] | None = None,
    n_donors: int | Iterable[int] | None = None,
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
    **options: Unpack[LoopOptions],
) -> Study:
    """The power to find DE genes between two cell types, or between treated and control cells of one type.

    The values of `n_cells`, the depth, `proportions` and `n_donors` are crossed.

    Parameters
    ----------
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
    truth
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
    seed, options = settled(options)
    names = compared_types(model, groups, cell_type)
    layout: Any = "samples" if len(names) == 1 else "pooled" if pooled else "separate"
    stated = _given(log2_fold_change=log2_fold_change, fraction=fraction, genes=genes)
    is_planted = one_of("truth", truth, ("planted", "effect_score")) == "planted"
    n_donors = _pilot_donors(model, layout) if n_donors is None else n_donors
    donors = _given(paired=paired, log2_sd=log2_sd, response_sd=response_sd)
    for is_refused, reason in [
        (layout == "samples" and pooled, "pooled goes with groups; with cell_type, each sample is a library"),
        (layout == "samples" and n_donors is None, "comparing treated with control cells needs n_donors"),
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
        donors["paired"] = is_planted
    elif paired is None:
        donors["paired"] = "response" in model.effects or response_sd is not None
    depth = {"total_counts": total_counts, "counts_per_cell": counts_per_cell, "reads_per_cell": reads_per_cell}
    designs = _designs(n_cells, layout, {"n_donors": n_donors, **depth, "proportions": _shares(proportions, names)})
    default_test = "wilcoxon" if n_donors is None else "pseudobulk"
    tests = analyses_of("test", default_test if test is None else test, lambda name: _built_in(name, designs))
    fdrs = list(dict.fromkeys(number("fdr", level) for level in values_of("fdr", fdr)))
    if not all(0 < level < 1 for level in fdrs):
        raise ValueError(f"fdr must lie between 0 and 1, not {fdr}")

    source = model.subset(cell_types=names)
    if is_planted:
        source = planted(model, names, stated, balance=balance, seed=child_seed(seed, "truth"))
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
    study = Loop(comparison, experiment, _goal(comparison, true_genes, fdrs, is_from_pilot), options).run(
        designs, replicates
    )
    study.truth = true_genes
    return study


def _given(**arguments: Any) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if value is not None}


def _pilot_donors(model: Model, layout: str) -> int | None:
    if "donor" not in model.covariates:
        return None
    samples = model.samples().index.to_frame(index=False)
    if layout == "samples" and "condition" in samples:
        return int(samples.groupby("condition")["donor"].nunique().max())
    return len(model.covariates["donor"])


def _shares(proportions: Any, names: list[str]) -> Any:
    """A share for each compared type may be given without their names."""
    if isinstance(proportions, pd.Series):
        return proportions.to_dict()
    values = values_of("proportions", proportions)
    if not all(isinstance(value, Real) for value in values):
        return proportions
    if len(values) != len(names):
        raise ValueError(f"proportions must map cell types to shares, or be one share for each of {names}")
    return dict(zip(names, values, strict=True))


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


def _built_in(name: str, designs: list[Design]) -> Any:
    if name == "pseudobulk" and any(design.get("n_donors", 0) < 2 for design in designs):
        raise ValueError("the pseudobulk test compares donors, so n_donors must be at least 2")
    return built_in(name)


def _goal(comparison: Comparison, truth: pd.DataFrame, fdrs: list[float], is_from_pilot: bool) -> Goal:
    names, n_true = comparison.names, int(truth["is_de"].sum())
    subject = {
        "separate": f"{names[-1]} against {names[0]}, sequenced separately; cells are per group",
        "pooled": f"{names[-1]} against {names[0]}, in one library; cells include all types",
        "samples": f"Treated against control in {names[0]}, {'paired' if comparison.donors['paired'] else 'unpaired'}; "
        "donors are per condition, and cells per sample, all types included",
    }[comparison.layout]
    notes = []
    if not comparison.is_planted:
        notes.append(
            "Genes outside the top effect scores differ too, so precision falls with more cells although the calls "
            "may be right, and the realised FDR is no measure of the test."
        )
    elif n_true == 0:
        notes.append("No gene was planted, so recall is undefined and every call is false; state log2_fold_change.")
    elif is_from_pilot:
        notes.append("The true genes are those that the pilot shows clearly; smaller changes are harder to find.")
    return Goal(
        title="Power to find differentially expressed genes",
        subtitle=f"{subject}. {n_true:,} of {(truth['expression'] > 0).sum():,} expressed genes are truly DE",
        metric="f1",
        metrics=METRICS,
        analysis="test",
        keys={"fdr": min(fdrs, key=lambda level: abs(np.log(level / 0.05)))},
        breakdowns=BREAKDOWNS,
        notes=tuple(notes),
        warn=_broken_fdr if comparison.is_planted else None,
    )


def _broken_fdr(rows: pd.DataFrame) -> Iterator[str]:
    if "realised_fdr" not in rows:
        return
    broken = rows[rows["realised_fdr_low"].fillna(rows["realised_fdr"]) > rows["fdr"]]
    for test, of_test in broken.groupby("test", sort=False):
        worst = of_test.iloc[(of_test["realised_fdr"] - of_test["fdr"]).argmax()]
        design = phrase(worst, [name for name in ("n_cells", "n_cells_second", "n_donors") if name in rows])
        yield (
            f"The FDR is not held by {test}: with {design} it is {text_of(worst['realised_fdr'])} "
            f"at a nominal {worst['fdr']:g}."
        )
