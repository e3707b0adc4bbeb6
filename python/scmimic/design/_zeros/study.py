"""What extra zeros do to clustering, embedding and DE, and whether binarising or imputing helps."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray

from ..._arguments import Rng, listing, number, one_of, whole_number
from ..._choices import Scheme
from ..._counts import CountData
from ..._files import AnyPath
from ..._labels import LabelData
from ..._model import Model
from .._analyses import Choice, Choices, chosen, name_of, only
from .._cell_types import circularity, ensure_several, pair_of
from .._clustering import clusterings_of, uncorrected
from .._de.tests import BUILT_IN, Test
from .._experiment import Experiment
from .._goal import Goal
from .._grid import Design, Numbers, values_of
from .._library import describe_sample
from .._loop import Loop, LoopOptions
from .._metrics import ZEROS
from .._sample import labelled
from .ranks import ZerosStudy
from .tasks import FDR, GROUPS, TYPES, UNMASKED, Cells, Tasks

_SCHEMES = get_args(Scheme)


def zeros(
    source: Model | CountData,
    *,
    scheme: Scheme | Iterable[Scheme] = _SCHEMES,
    proportion: Numbers = (0.3, 0.6, 0.9),
    impute: Choices = ("observed", "binarised"),
    cluster: Choice | None = "graph",
    embed: Choice | None = "pca",
    test: Test | None = "hurdle",
    groups: Sequence[str] | None = None,
    n_cells: int | None = None,
    n_de_genes: int | None = None,
    cell_type: LabelData = "cell_type",
    layer: str | None = None,
    labels_from_clustering: bool | None = None,
    replicates: int = 3,
    rng: Rng = None,
    n_threads: int | None = None,
    executor: Any = None,
    checkpoint: AnyPath | None = None,
) -> ZerosStudy:
    """Mask counts, prepare them in several ways, and score three analyses: Figures 6 and 7 of Jiang et al. (2022).

    Parameters
    ----------
    source
        A model, which is simulated without zero inflation; or real counts, as for `fit`.
    scheme, proportion
        One or more of each, as in `mask`; they are crossed. The unmasked counts are always scored, as scheme "none".
    impute
        What is done about the zeros: "observed" (nothing), "binarised", "diffusion", "mixture", or `impute(adata)`
        giving cells x genes on the scale of the counts; or a list or dict of these, which get identical cells.
    cluster, embed, test
        One analysis each, as in `clustering` and `de_power`, or None to leave it out. In place of a built-in test,
        values that are only zeros and ones get "proportion".
    groups
        The two types to test, by default the largest. In real data, the true genes are those that the test finds in
        the unmasked counts.
    n_cells, n_de_genes
        For a model: the cells, by default as many as the pilot had; and the genes that are left to differ between
        the groups, as in `Model.with_top_differences`: by default 1,500, or a quarter of their genes if that is fewer.
    cell_type, layer
        For real data: as in `fit`.
    labels_from_clustering
        As in `clustering`.
    replicates, rng, n_threads, executor, checkpoint
        As in `run`.

    Returns
    -------
    A study by `scheme`, `proportion` and `method`, with `ari`, `ami`, `silhouette`, the `precision`, `recall` and `f1`
    of DE at an FDR of 5%, the `zero_share` after masking, and `ranks`. Its `truth` has `is_de` by gene.
    """
    options = LoopOptions.of(replicates, rng, n_threads, executor, checkpoint)
    designs = _masks(scheme, proportion)
    data = source if isinstance(source, Model) else labelled(source, cell_type, layer)
    sizes = data.summary()["n_cells"] if isinstance(data, Model) else data.obs["cell_type"].value_counts()
    ensure_several(types := list(sizes.index))
    pair = pair_of(sizes.nlargest(2).index if groups is None else groups, types)
    if cluster is None and embed is None and test is None:
        raise ValueError("there is nothing to score; give cluster, embed or test")
    tasks = Tasks(
        None if cluster is None else only("cluster", clusterings_of(cluster, len(types))),
        None if embed is None else only("embed", chosen("embed", embed)),
        test if test is None or callable(test) else one_of("test", str(test), sorted(BUILT_IN.keys() - {"pseudobulk"})),
        pair,
    )
    methods, notes = chosen("impute", impute, observed=_observed), circularity(types, labels_from_clustering)
    if isinstance(data, Model):
        n_cells = whole_number("n_cells", int(sizes.sum()) if n_cells is None else n_cells, minimum=1)
        cells = _simulated(data, tasks, n_cells, n_de_genes)
        notes += uncorrected(data) if TYPES in cells.sources else ()
        designs = [{**design, "part": part} for design in designs for part in cells.sources]
    elif n_cells is not None or n_de_genes is not None:
        raise ValueError("n_cells and n_de_genes go with a model; real data are used whole")
    elif test is None:
        cells = Cells({None: (data, None)}, np.zeros(data.n_vars, bool))
    else:
        cells = Cells({None: (data, None)}, tasks.calls(data.X, data, 0))
        notes += ("The true genes are those found before masking, which favours the observed counts.",)
    if test is not None and not cells.is_de.any():
        raise ValueError(f"no gene differs between {listing(pair)}; name other groups, or leave out DE with test=None")
    settings = {"tasks": [name_of(one) if callable(one) else one for one in (tasks.cluster, tasks.embed, test, pair)]}
    experiment = Experiment(methods, tasks.score, Cells.masked, None, visible=(), settings=settings)
    subtitle = "" if test is None else f"{cells.is_de.sum():,} true DE genes between {pair[0]} and {pair[1]}"
    goal = Goal("What zeros do", subtitle, ZEROS, notes=notes, warn=_false_calls)
    study = ZerosStudy(Loop(cells, designs, experiment, goal, options).run())
    if test is not None:
        study.truth = pd.DataFrame({"is_de": cells.is_de}, data.genes if isinstance(data, Model) else data.var_names)
    return study._warned()


def _masks(scheme: Any, proportion: Numbers) -> list[dict[str, Any]]:
    shares = [number("proportion", share) for share in values_of("proportion", proportion)]
    if not all(0 <= share < 1 for share in shares):
        raise ValueError(f"proportion must be at least 0 and below 1, not {listing(shares)}")
    names = [one_of("scheme", name, _SCHEMES) for name in values_of("scheme", scheme)]
    masks = [(UNMASKED, 0.0), *((name, share) for name in names for share in shares if share)]
    return [{"scheme": name, "proportion": share} for name, share in masks]


def _simulated(model: Model, tasks: Tasks, n_cells: int, n_de_genes: int | None) -> Cells:
    """The DE truth changes the two types, so as in the paper that task has cells of its own."""
    describe_sample(model, {"n_cells": n_cells})
    model = model.without_zero_inflation()
    sources: dict[str | None, tuple[Any, Design]] = (
        {TYPES: (model, {"n_cells": n_cells})} if tasks.cluster or tasks.embed else {}
    )
    if tasks.test is None:
        return Cells(sources, np.zeros(len(model.genes), bool))
    compared = model.subset(cell_types=tasks.groups)
    expressed = _means(compared).any(axis=0).sum()
    if n_de_genes is None:
        n_de_genes = min(1_500, math.ceil(expressed / 4))
    elif whole_number("n_de_genes", n_de_genes, minimum=1) > expressed:
        raise ValueError(f"n_de_genes is {n_de_genes:,}, but the groups express only {expressed:,} genes; lower it")
    compared = compared.with_top_differences(*tasks.groups, n_genes=n_de_genes)
    n_compared = math.ceil(n_cells * model.summary()["share"][tasks.groups].sum())
    sources[GROUPS] = compared, {"n_cells": n_compared}
    return Cells(sources, np.not_equal(*_means(compared)))


def _means(model: Model) -> NDArray[np.float64]:
    """Cell types x genes."""
    return model._count_marginals()["mean"].to_numpy(float).reshape(-1, len(model.genes))


def _false_calls(rows: pd.DataFrame) -> Iterator[str]:
    if "precision" in rows:
        false = 1 - rows.groupby("method", sort=False)["precision"].mean()
        for name, share in false[false > 4 * FDR].items():
            yield f"With {name}, {share:.0%} of the DE calls are false on average, at a nominal {FDR:.0%}."


def _observed(adata: AnnData) -> Any:
    return adata.X
