"""The two ways to an evaluation: from cells that were simulated already, and from a split of real ones."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, get_args

import numpy as np
import pandas as pd
from anndata import AnnData

from .._arguments import Rng, flag, listing, one_of, seed_of, whole_number
from .._choices import Method
from .._counts import CountData
from .._fit import fit
from .._labels import LabelData
from .._model import Model
from .positions import PositionKeys
from .result import Evaluation
from .scores import MIN_CELLS
from .sources import REAL, REFERENCE, Samples, Source, blaming

Simulator: TypeAlias = Callable[[AnnData, dict[str, int]], CountData]
Contender: TypeAlias = Method | Mapping[str, Any] | Simulator


def evaluate(
    real: CountData,
    synthetic: CountData | Mapping[str, CountData],
    *,
    cell_type: LabelData | None = None,
    synthetic_cell_type: LabelData | None = None,
    train: CountData | None = None,
    model: Model | Mapping[str, Model] | None = None,
    pseudotime: str | None = None,
    spatial: str | None = None,
    layer: str | None = None,
    round_counts: bool = False,
    shared_only: bool = False,
    max_cells: int = 1_000,
    tsne: bool = False,
    rng: Rng = None,
    n_threads: int | None = None,
) -> Evaluation:
    """Score any simulator's cells against real ones, beside what a second real sample scores.

    Parameters
    ----------
    real, synthetic
        Cells x genes raw counts, as for `fit`. Genes and types are matched by name.
        `synthetic` may be a mapping from names to several data sets.
    cell_type
        A column of `obs`, or a label for each real cell. Without it, the cells are one population.
    synthetic_cell_type
        The same for the synthetic cells. By default it is the same column, or else "cell_type".
    train
        The real cells that the simulator was fitted on, if `real` was held out. They become the second real sample.
        Without them, `real` is halved: one half to compare with, and one as the second sample.
    model
        The model behind `synthetic`, or a mapping from names to models. It adds the fitted distributions to the report.
    pseudotime, spatial
        The column of `obs` or key of `obsm` with the real positions. Other data use it if they have it, and otherwise
        "pseudotime" or "spatial". By default, positions are compared if every data set has them under those names.
    layer
        The layer that holds the real counts. Other data use it if they have it, and otherwise `X`.
    round_counts
        Round fractional counts.
    shared_only
        Compare the genes and types that all data sets have, where a mismatch is otherwise refused.
    max_cells
        The most cells of a type, and of all types together, that are drawn from each data set.
    tsne
        Also embed all cells with t-SNE, and give miLISI there. It takes longer than all the rest.
    rng
        A seed or a NumPy generator. The seed that was used is `result.seed`.
    n_threads
        All cores by default. The scores do not depend on it.
    """
    keys = PositionKeys.of(real, pseudotime, spatial)
    settings = _Settings(cell_type, keys, layer, round_counts, shared_only, max_cells, tsne, seed_of(rng), n_threads)
    data = _named(synthetic if isinstance(synthetic, Mapping) else {"synthetic": synthetic})
    models = _models(model, list(data))
    if cell_type is None and synthetic_cell_type is not None:
        raise ValueError("synthetic_cell_type needs cell_type, the labels of the real cells")
    test = settings.open_real(real)
    test, second = test.halves() if train is None else (test, settings.open(REFERENCE, train))
    sources = {name: settings.open(name, cells, synthetic_cell_type) for name, cells in data.items()}
    return settings.score({REAL: test, REFERENCE: second, **sources}, models, is_held_out=train is not None)


def compare(
    adata: CountData,
    *,
    cell_type: LabelData | None = None,
    methods: Iterable[str] | Mapping[str, Contender] | None = None,
    pseudotime: str | None = None,
    spatial: str | None = None,
    layer: str | None = None,
    round_counts: bool = False,
    shared_only: bool = False,
    max_cells: int = 1_000,
    tsne: bool = False,
    rng: Rng = None,
    n_threads: int | None = None,
) -> Evaluation:
    """Halve each cell type, fit simulators on one half, and score them against the other.

    Parameters
    ----------
    adata
        Cells x genes raw counts, as for `fit`.
    methods
        Methods of `fit`, or a mapping from names to such a method, to a dict of options for `fit`, or to your own
        `simulate(train, n_cells)`. That gets an AnnData with `obs["cell_type"]` and the number of cells wanted of
        each type, and returns cells with the same column. By default, "factor" and "scdesign2".
    cell_type, pseudotime, spatial, layer, round_counts, shared_only, max_cells, tsne, rng, n_threads
        As for `evaluate`. Positions that are named are also fitted.
    """
    keys = PositionKeys.of(adata, pseudotime, spatial)
    settings = _Settings(cell_type, keys, layer, round_counts, shared_only, max_cells, tsne, seed_of(rng), n_threads)
    simulators = _simulators(methods)
    train, test = settings.open_real(adata).halves()
    n_cells = {name: min(max(len(cells), 1), settings.max_cells) for name, cells in test.cells.items()}
    with blaming(REAL):
        training = _to_anndata(train, with_obs=isinstance(adata, AnnData), spatial=spatial or "spatial")
    sources, models = {REAL: test, REFERENCE: train}, {}
    for name, simulator in simulators.items():
        if callable(simulator):
            cells = simulator(training.copy(), dict(n_cells))
        else:
            options = {"cell_type": "cell_type", "pseudotime": pseudotime, "spatial": spatial, **simulator}
            if spatial is not None and "section" in training.obs:
                options.setdefault("section", "section")
            models[name] = fit(training, **{"rng": settings.seed, "n_threads": n_threads, **options})
            cells = models[name].simulate(n_cells, rng=settings.seed, n_threads=n_threads)
        sources[name] = settings.open(name, cells, None if cell_type is None else "cell_type")
    return settings.score(sources, models, is_held_out=True)


@dataclass
class _Settings:
    cell_type: LabelData | None
    positions: PositionKeys
    layer: str | None
    round_counts: bool
    shared_only: bool
    max_cells: int
    tsne: bool
    seed: int
    n_threads: int | None

    def __post_init__(self) -> None:
        self.max_cells = whole_number("max_cells", self.max_cells, minimum=MIN_CELLS)
        self.shared_only, self.tsne = flag("shared_only", self.shared_only), flag("tsne", self.tsne)

    def open_real(self, data: CountData) -> Source:
        return self._source(REAL, data, self.cell_type, self.layer)

    def open(self, name: str, data: CountData, labels: LabelData | None = None) -> Source:
        """Another data set, with the real one's column and layer if it has them."""
        if labels is None and self.cell_type is not None:
            columns = data.obs if isinstance(data, AnnData) else data if isinstance(data, pd.DataFrame) else ()
            is_column = isinstance(self.cell_type, str) and (self.cell_type in columns or "cell_type" not in columns)
            labels = self.cell_type if is_column else "cell_type"
        return self._source(name, data, labels, self.layer if self.layer in getattr(data, "layers", ()) else None)

    def score(self, sources: Mapping[str, Source], models: Mapping[str, Model], *, is_held_out: bool) -> Evaluation:
        return Evaluation(
            Samples.draw(sources, self.max_cells, shared_only=self.shared_only),
            models,
            is_held_out=is_held_out,
            max_cells=self.max_cells,
            tsne=self.tsne,
            seed=self.seed,
            n_threads=self.n_threads,
        )

    def _source(self, name: str, data: CountData, labels: LabelData | None, layer: str | None) -> Source:
        # A stream for each name, so that adding a method leaves the others' scores as they were.
        generator = np.random.default_rng([self.seed, *name.encode()])
        with blaming(name):
            source = Source.open(data, labels, layer=layer, round_counts=self.round_counts, generator=generator)
            return replace(source, positions=self.positions.read(data, source.counts.obs))


def _named(values: Mapping[Any, Any]) -> dict[str, Any]:
    named = {str(name): value for name, value in values.items()}
    if not named:
        raise ValueError("there is nothing to compare with the real cells; give at least one data set or method")
    if taken := named.keys() & {REAL, REFERENCE, "compared"}:
        raise ValueError(f"the name {listing(taken)} is used by the results; choose another")
    return named


def _models(model: Model | Mapping[str, Model] | None, names: list[str]) -> dict[str, Model]:
    if model is None:
        return {}
    if not isinstance(model, Mapping) and len(names) > 1:
        raise ValueError(f"say which data set the model is behind, as in model={{{names[0]!r}: model}}")
    models = dict(model) if isinstance(model, Mapping) else {names[0]: model}
    if not all(isinstance(value, Model) for value in models.values()):
        raise TypeError("model must come from scmimic.fit or scmimic.load")
    return {one_of("a key of model", str(name), names): value for name, value in models.items()}


def _simulators(methods: Iterable[str] | Mapping[str, Contender] | None) -> dict[str, Mapping[str, Any] | Simulator]:
    """Each as options for `fit`, or as a callable."""
    methods = ["factor", "scdesign2"] if methods is None else methods
    if not isinstance(methods, Mapping):
        listed = methods if isinstance(methods, Iterable) and not isinstance(methods, str) else [methods]
        methods = {getattr(method, "__name__", str(method)): method for method in listed}
    return {
        name: method
        if callable(method) or isinstance(method, Mapping)
        else {"method": one_of("method", method, get_args(Method))}
        for name, method in _named(methods).items()
    }


def _to_anndata(source: Source, *, with_obs: bool, spatial: str) -> AnnData:
    cells = np.concatenate(list(source.cells.values()))
    obs = source.counts.obs.iloc[cells, slice(None if with_obs else 0)].rename(index=str)
    codes = np.repeat(np.arange(len(source.cells)), [len(own) for own in source.cells.values()])
    obs["cell_type"] = pd.Categorical.from_codes(codes, pd.Index(source.cells))
    positions = source.positions
    obsm = {spatial: positions.points[cells]} if positions and positions.space == "spatial" else {}
    return AnnData(source.counts.take(cells), obs=obs, obsm=obsm, var=pd.DataFrame(index=source.counts.genes))
