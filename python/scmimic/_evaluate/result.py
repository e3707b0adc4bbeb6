"""An evaluation as users hold it."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from .._arguments import listing, names_of, one_of
from .._files import AnyPath
from .._model import Model
from .._progress import Bar
from .positions import PositionScores
from .profile import TRENDS, profiles_of
from .scores import MIN_CELLS, TRUSTED_CELLS, Group, mean_of
from .sources import REAL, REFERENCE, Samples
from .verdict import verdict_on, warnings_on

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Evaluation:
    """How closely synthetic cells resemble real ones, from `evaluate` or `compare`. Printing it gives the verdict.

    Attributes
    ----------
    methods
        The names of the synthetic data sets.
    models
        The models behind them, where known.
    seed
        The `rng` that repeats the evaluation.
    """

    def __init__(
        self,
        samples: Samples,
        models: Mapping[str, Model],
        *,
        is_held_out: bool,
        max_cells: int,
        tsne: bool,
        seed: int,
        n_threads: int | None,
    ) -> None:
        self.methods = [name for name in samples.matrices if name not in (REAL, REFERENCE)]
        self.models, self.seed = dict(models), seed
        self._samples, self._is_held_out = samples, is_held_out
        if sum(map(len, samples.rows.values())) < MIN_CELLS or len(samples.genes) < 2:
            raise ValueError(
                f"an evaluation needs at least {2 * MIN_CELLS} real cells, {MIN_CELLS} synthetic ones and 2 genes"
            )
        self._overall = "overall"
        while self._overall in samples.rows:
            self._overall += " (pooled)"
        rows = {self._overall: samples.pooled(max_cells)}
        if len(samples.available) > 1:
            rows |= {name: rows for name, rows in samples.rows.items() if len(rows) >= MIN_CELLS}
        self._positions = PositionScores(samples, rows[self._overall]) if samples.positions else None
        self._has_types = len(rows) > 1
        self._rows, self._tsne, self._n_threads = rows, tsne, n_threads
        # A group's correlations take megabytes, so only those that the report draws are kept.
        self._drawn: dict[str, Group] = {}
        drawn, tables = (self._overall, self._largest_type), {}
        # The last bits of BLAS and OpenMP sums depend on their threads, and a forest or t-SNE magnifies them.
        with threadpool_limits(1), Bar(delay=1) as bar:
            for done, name in enumerate(rows):
                bar.show("Evaluating", done, len(rows))
                group = self._group(name)
                tables[name] = group.table()
                if name in drawn:
                    self._drawn[name] = group
        self._table = pd.concat(tables, names=["cell_type", None]).reset_index("cell_type").reset_index(drop=True)

    def _counts(self, name: str) -> dict[str, sparse.csr_matrix]:
        return {source: matrix[self._rows[name]] for source, matrix in self._samples.matrices.items()}

    def _group(self, name: str) -> Group:
        tsne = self._tsne and name == self._overall
        return self._drawn.get(name) or Group(self._counts(name), tsne=tsne, seed=self.seed, n_threads=self._n_threads)

    @property
    def table(self) -> pd.DataFrame:
        """A row for each cell type, method and score. The type "overall" is all cells together.

        `statistic` and `metric` name the score. `value` is the method's, and `reference` that of a second real
        sample; both compare `n_cells` cells with as many real ones. `grade` is "close", "differs" or "far", and
        `too_few_cells` marks rows that are not to be trusted.
        """
        return self._table.assign(too_few_cells=self._table["n_cells"] < TRUSTED_CELLS)

    @cached_property
    def summary(self) -> pd.DataFrame:
        """The scores within types, averaged by the types' real sizes. The verdict rests on them."""
        table = self.table
        if not self._has_types:
            return table.drop(columns=["cell_type", "too_few_cells"])
        return mean_of(table[table["cell_type"] != self._overall], self._samples.available[REAL])

    @property
    def cells(self) -> pd.DataFrame:
        """For each type, the cells that every data set had, and how many of each were `compared`."""
        available = self._samples.available.rename_axis("cell_type")
        return available.assign(compared=[len(self._samples.rows.get(name, ())) for name in available.index])

    @property
    def trends(self) -> pd.DataFrame:
        """The smoothed curves of a gene's zero share, log10(1 + variance) and cv against `log10_mean`."""
        curves = {
            (name, sample, statistic): pd.DataFrame(
                dict(zip(["log10_mean", "value"], profile.trend(statistic), strict=True))
            )
            for name in self._rows
            for sample, profile in profiles_of(self._counts(name), self._n_threads).items()
            for statistic in TRENDS
        }
        keys = ["cell_type", "sample", "statistic"]
        return pd.concat(curves, names=[*keys, None]).reset_index(keys).reset_index(drop=True)

    @property
    def positions(self) -> pd.DataFrame:
        """For each method, how its genes follow position, if all data sets have positions.

        `statistic` is "trend" (mean log counts in ten bins of pseudotime, less each gene's average) or "morans_i"
        (six neighbours). `metric` is the "correlation" with the real values or the "rmse", over the 1,000 most
        expressed genes. `value` is the method's, and `reference` that of a second real sample.
        """
        return self._position_scores.table()

    @property
    def _position_scores(self) -> PositionScores:
        if self._positions is None:
            raise ValueError("not every data set has positions; name them with pseudotime or spatial")
        return self._positions

    def plot(
        self,
        kind: Literal[
            "distributions", "trends", "correlations", "cells", "genes", "families", "positions"
        ] = "distributions",
        *,
        cell_type: str | None = None,
        genes: Iterable[str] | None = None,
        method: str | None = None,
    ) -> "Figure":
        """One figure of the report.

        Parameters
        ----------
        kind
            "cells" is PCA, and t-SNE if it was asked for. "genes" gives histograms, with the fitted distributions
            if there is a model. "families" needs one.
        cell_type
            All cells together by default, or the largest type for "genes".
        genes
            For "genes". Some of the most expressed by default.
        method
            For "genes" and "families". The first by default.
        """
        from . import marginals, plots

        of_group = {name: getattr(plots, name) for name in ("distributions", "trends", "correlations", "cells")}
        one_of("kind", kind, [*of_group, "genes", "families", "positions"])
        if kind == "positions":
            return self._position_scores.plot()
        method = self.methods[0] if method is None else one_of("method", method, self.methods)
        if kind in of_group:
            name = self._overall if cell_type is None else one_of("cell_type", str(cell_type), self._rows)
            with threadpool_limits(1):
                figure: Figure = of_group[kind](self._group(name))
            return figure
        table = marginals.table_of(self.models.get(method))
        if kind == "families":
            if table is None:
                raise ValueError(f"no count distributions are known for {method!r}; pass model= to evaluate")
            return marginals.families(self.models[method], table)
        name = self._largest_type if cell_type is None else one_of("cell_type", str(cell_type), self._samples.rows)
        names = names_of(() if genes is None else genes) or marginals.typical_genes(self._samples, name)
        if unknown := [gene for gene in names if gene not in self._samples.genes]:
            raise KeyError(f"the data have no gene {listing(unknown, most=10)}")
        return marginals.histograms(self, method, table, [(name, gene) for gene in names])

    def to_html(self, path: AnyPath, *, note: str | None = None) -> None:
        """Write the report to `path`: one file that needs nothing else. Your `note` stands below the verdict."""
        from .report import page_of

        page_of(self, note).write(path)

    @property
    def _largest_type(self) -> str:
        return max(self._samples.rows, key=lambda name: self._samples.available[REAL][name])

    def __repr__(self) -> str:
        lines = []
        for method in self.methods:
            _, headline, findings = verdict_on(self, method)
            lines += [headline, *(f"  {finding}" for finding in findings)]
        return "\n".join([*lines, *warnings_on(self)])
