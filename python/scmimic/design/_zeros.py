"""What extra zeros do to clustering, embedding and DE, and whether binarising or imputing helps."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Unpack, get_args

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import false_discovery_control

from .._arguments import listing, names_of, number, one_of, whole_number
from .._counts import CountData
from .._labels import LabelData
from .._model import Model
from .._rows import to_csr
from .._zeros import Scheme, mask
from ..analyses._expression import values_in
from ._checked import Choice, Choices, chosen
from ._clustering import METRICS, cluster_scores, clusterings_of, embedding_scores, ensure_several
from ._curves import circularity, labelled
from ._de import scores as de_scores
from ._de.power import Numbers
from ._de.tests import TESTS, Test, Tested, built_in
from ._experiment import Analysis, Experiment, name_of
from ._goal import Goal, Metric
from ._grid import Design, child_seed, values_of
from ._library import describe_sample, simulate_sample
from ._loop import Loop, LoopOptions
from ._ranks import UNMASKED, ZerosStudy

_SCHEMES = get_args(Scheme)
_FDR = 0.05
# The parts of a replicate from a model: all types, and the two that are tested.
_TYPES, _GROUPS = "types", "groups"
_METRICS = {
    **METRICS,
    **{name: de_scores.METRICS[name] for name in ("precision", "recall")},
    "f1": Metric("DE F1", (0.0, 1.0)),
    "zero_share": Metric("share of zeros", (0.0, 1.0), lower_is_better=True),
}


def zeros(
    source: Model | CountData,
    *,
    schemes: Scheme | Iterable[Scheme] = _SCHEMES,
    proportions: Numbers = (0.3, 0.6, 0.9),
    inputs: Choices = ("observed", "binarised"),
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
    **options: Unpack[LoopOptions],
) -> ZerosStudy:
    """Mask counts, prepare them in several ways, and score three analyses: Figures 6 and 7 of Jiang et al. (2022).

    Parameters
    ----------
    source
        A model, which is simulated without zero inflation; or real counts, as for `fit`.
    schemes, proportions
        As in `mask`; they are crossed. The unmasked counts are always scored, under the scheme "none".
    inputs
        "observed", "binarised", the imputers "diffusion" and "mixture", or `impute(adata)` giving cells x genes on
        the scale of the counts; or a list or dict of these, which get identical cells.
    cluster, embed, test
        One analysis each, as in `clustering` and `de_power`, or None to leave it out. In place of a built-in test,
        an input of only zeros and ones gets "proportion".
    groups
        The two types to test, by default the largest. In real data, the true genes are those that the test finds in
        the unmasked counts.
    n_cells, n_de_genes
        For a model: the cells, by default as many as the pilot had; and the genes that are left to differ between
        the groups, as in `Model.with_top_differences`: by default 1,500, or a quarter of the genes if that is fewer.
    cell_type, layer
        For real data: as in `fit`.
    labels_from_clustering
        As in `clustering`.
    replicates, rng, n_threads, executor, checkpoint
        As in `run`.

    Returns
    -------
    A study by `scheme`, `proportion` and `input`, with `ari`, `ami`, `silhouette`, the `precision`, `recall` and `f1`
    of DE at an FDR of 5%, the `zero_share` after masking, and `ranks`.
    """
    shares = [number("proportions", share) for share in values_of("proportions", proportions)]
    if not all(0 <= share < 1 for share in shares):
        raise ValueError(f"proportions must be at least 0 and below 1, not {listing(shares)}")
    names = [one_of("schemes", name, _SCHEMES) for name in values_of("schemes", schemes)]
    designs = [{"scheme": UNMASKED, "proportion": 0}]
    designs += [{"scheme": name, "proportion": share} for name in names for share in shares if share]
    cells = source if isinstance(source, Model) else labelled(source, cell_type, layer)
    if isinstance(cells, Model):
        sizes = cells.summary()["n_cells"]
        n_cells = int(sizes.sum()) if n_cells is None else whole_number("n_cells", n_cells, minimum=1)
        describe_sample(cells, {"n_cells": n_cells})
    elif n_cells is None:
        sizes = cells.obs["cell_type"].value_counts()
    else:
        raise ValueError("n_cells goes with a model; real data are used whole")
    ensure_several(types := list(sizes.index))
    pair = list(sizes.nlargest(2).index) if groups is None else names_of(groups)
    if len(pair) != 2 or len(set(pair) & set(types)) != 2:
        raise ValueError(f"groups must be two of {listing(types)}, not {listing(pair)}")
    if cluster is None and embed is None and test is None:
        raise ValueError("there is nothing to score; give cluster, embed or test")
    if not (test is None or callable(test)):
        one_of("test", test, [name for name in TESTS if name != "pseudobulk"])

    tasks = _Tasks(
        None if cluster is None else _only("cluster", clusterings_of(cluster, len(types))),
        None if embed is None else _only("embed", chosen("embed", embed)),
        test,
        pair,
    )
    preparations = chosen("inputs", inputs, observed=_observed)
    notes = circularity(types, labels_from_clustering)
    if isinstance(cells, Model):
        cells, compared, is_de = cells.without_zero_inflation(), None, np.zeros(len(cells.genes), bool)
        if test is not None:
            n_de_genes = min(1_500, len(cells.genes) // 4) if n_de_genes is None else n_de_genes
            compared = cells.subset(cell_types=pair).with_top_differences(*pair, n_genes=n_de_genes)
            is_de = (compared.log2_fold_change[pair[1]] != 0).to_numpy()
        # The DE truth changes the two types, so as in the paper that task has cells of its own.
        parts = [part for part, is_used in [(_TYPES, cluster or embed), (_GROUPS, test)] if is_used]
        designs = [{**design, "part": part} for design in designs for part in parts]
        n_compared = math.ceil(n_cells * cells.summary()["share"][pair].sum())
        data = _Cells({_TYPES: (cells, n_cells), _GROUPS: (compared, n_compared)}, is_de)
    else:
        is_de = np.zeros(cells.n_vars, bool) if test is None else tasks.calls(cells.X, cells, 0)
        notes += (
            ()
            if test is None
            else ("The true genes are those found before masking, which favours the observed counts.",)
        )
        data = _Cells({None: (cells, None)}, is_de)
    settings = {"tasks": [name_of(one) if callable(one) else one for one in (tasks.cluster, tasks.embed, test, pair)]}
    experiment = Experiment(preparations, tasks.score, _Cells.masked, None, visible=(), settings=settings)
    subtitle = "" if test is None else f"{is_de.sum():,} true DE genes between {pair[0]} and {pair[1]}"
    goal = Goal("What zeros do", subtitle, None, _METRICS, "input", notes=notes, warn=_false_calls)
    return ZerosStudy(Loop(data, experiment, goal, options).run(designs, replicates))


def _false_calls(rows: pd.DataFrame) -> Iterator[str]:
    if "precision" in rows:
        false = 1 - rows.groupby("input", sort=False)["precision"].mean()
        for name, share in false[false > 4 * _FDR].items():
            yield f"With the {name} input, {share:.0%} of the DE calls are false on average, at a nominal {_FDR:.0%}."


def _observed(adata: AnnData) -> Any:
    return adata.X


def _only(argument: str, analyses: Mapping[str, Analysis]) -> Analysis:
    if len(analyses) > 1:
        raise ValueError(f"this study compares inputs, so it takes one {argument}, not {listing(analyses)}")
    return next(iter(analyses.values()))


@dataclass(frozen=True)
class _Cells:
    # By part: a model and the cells to draw, or real cells.
    sources: Mapping[str | None, tuple[Any, int | None]]
    is_de: NDArray[np.bool_]

    def masked(self, design: Design, seed: int) -> AnnData:
        """Without the genes that no cell expresses and no test should find, which imputers would store densely."""
        source, n_cells = self.sources[part := design.get("part")]
        adata = source if n_cells is None else simulate_sample(source, {"n_cells": n_cells}, seed)
        kept = self.is_de | (adata.X.getnnz(axis=0) > 0)
        counts = adata.X[:, kept]
        if design["scheme"] != UNMASKED:
            counts = mask(
                counts,
                scheme=design["scheme"],
                proportion=design["proportion"],
                rng=child_seed(seed, "mask"),
                n_threads=1,
            ).X
        var = pd.DataFrame({"is_de": self.is_de}, adata.var_names)[kept]
        return AnnData(counts, obs=adata.obs.copy(), var=var, uns={"seed": seed % 2**31, "part": part})


@dataclass(frozen=True)
class _Tasks:
    cluster: Analysis | None
    embed: Analysis | None
    test: Test | None
    groups: list[str]

    def score(self, prepared: Any, adata: AnnData) -> dict[str, float]:
        if np.shape(prepared) != adata.shape:
            raise ValueError(f"an imputer must give cells x genes, {adata.shape}, not {np.shape(prepared)}")
        values, seed, part = values_in(AnnData(to_csr(prepared))), adata.uns["seed"], adata.uns["part"]
        scores: dict[str, float] = {}
        for analysis, score in [(self.cluster, cluster_scores), (self.embed, embedding_scores)]:
            if analysis is not None and part != _GROUPS:
                scores |= score(analysis(_blind(values.copy(), adata.obs[[]], adata, seed)), adata)
        if self.test is not None and part != _TYPES:
            accuracy = de_scores._accuracy(self.calls(values, adata, seed), adata.var["is_de"].to_numpy())
            scores |= {name: accuracy[name] for name in ("precision", "recall", "f1")}
        return scores | {"zero_share": 1 - adata.X.nnz / np.prod(adata.shape)}

    def calls(self, values: sparse.csr_matrix, adata: AnnData, seed: int) -> NDArray[np.bool_]:
        is_compared = adata.obs["cell_type"].isin(self.groups).to_numpy()
        values, test = values[is_compared], self.test
        if not callable(test):
            test = "proportion" if values.max() <= 1 and (values.data == 1).all() else str(test)
            if (values.data % 1).any():
                # The built-in tests take whole numbers, and all but the count model go by shares of a cell's total.
                values = (values * (1 if test == "nb" else min(100, 2**30 / values.max()))).rint()
            test = built_in(test)
        labels = adata.obs.loc[is_compared, "cell_type"].cat.remove_unused_categories().to_frame()
        p_values = Tested(test, "cell_type")(_blind(values, labels, adata, seed))
        is_called = ~np.isnan(p_values)
        is_called[is_called] = false_discovery_control(p_values[is_called]) <= _FDR
        return is_called


def _blind(values: sparse.csr_matrix, obs: pd.DataFrame, adata: AnnData, seed: int) -> AnnData:
    return AnnData(values, obs=obs.copy(), var=adata.var[[]].copy(), uns={"seed": seed})
