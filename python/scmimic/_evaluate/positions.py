"""How genes follow position in each sample: trends along pseudotime, and Moran's I in space."""

import warnings
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

from .._positions import Positions, positions_of
from .sources import REAL, REFERENCE, Samples

if TYPE_CHECKING:
    from matplotlib.figure import Figure

N_GENES, N_NEIGHBOURS, N_BINS = 1_000, 6, 10
STATISTICS = {"pseudotime": "trend", "spatial": "morans_i"}


@dataclass(frozen=True)
class PositionKeys:
    """Where data sets keep their positions. Unless the user named `key`, a data set may lack them."""

    space: str
    key: str | None

    @classmethod
    def of(cls, real: object, pseudotime: str | None, spatial: str | None) -> Self:
        if not isinstance(pseudotime, str | None) or not isinstance(spatial, str | None):
            raise TypeError("pseudotime and spatial must be names, since each data set has positions of its own")
        if pseudotime is not None and spatial is not None:
            raise ValueError("give pseudotime or spatial, not both")
        is_spatial = pseudotime is None and (spatial is not None or "spatial" in getattr(real, "obsm", ()))
        return cls("spatial", spatial) if is_spatial else cls("pseudotime", pseudotime)

    def read(self, data: object, obs: pd.DataFrame) -> Positions | None:
        known = {*obs.columns, *getattr(data, "obsm", ())}
        key = self.space if self.key is None or (self.key not in known and self.space in known) else self.key
        options: dict[str, Any] = {self.space: key}
        if self.space == "spatial" and "section" in obs:
            options["section"] = "section"
        try:
            return positions_of(data, obs, **options)
        except (KeyError, TypeError, ValueError):
            if self.key is None:
                return None
            raise


def log_normalised(counts: sparse.csr_matrix, genes: NDArray[np.intp], depth: float) -> NDArray[np.float32]:
    totals = np.maximum(np.asarray(counts.sum(axis=1)), 1)
    return np.asarray(np.log1p(counts[:, genes].toarray() * (depth / totals)), np.float32)


def morans_i(
    values: NDArray[np.float32], points: NDArray[np.float64], sections: NDArray[np.uint32]
) -> NDArray[np.float64]:
    """For each column, with equal weights on a cell's nearest neighbours in its section. A constant column has 0."""
    products, squares = np.zeros((2, values.shape[1]))
    for cells in (np.flatnonzero(sections == section) for section in np.unique(sections)):
        if (n_neighbours := min(N_NEIGHBOURS, len(cells) - 1)) > 0:
            nearest = np.asarray(KDTree(points[cells]).query(points[cells], n_neighbours + 1)[1])
            # Among cells at one position, a cell need not come first in its own list.
            neighbours = np.where(nearest[:, 1:] == np.arange(len(cells))[:, None], nearest[:, :1], nearest[:, 1:])
            centred = values[cells] - values[cells].mean(axis=0, dtype=float).astype(np.float32)
            products += sum((centred * centred[rank]).sum(axis=0, dtype=float) for rank in neighbours.T) / n_neighbours
            squares += (centred**2).sum(axis=0, dtype=float)
    return np.asarray(products / np.where(squares > 0, squares, 1))


def _edges(times: NDArray[np.float64]) -> NDArray[np.float64]:
    """Between bins of about equal numbers of cells. They lie midway between times, since many cells may share one."""
    distinct, n_cells = np.unique(times, return_counts=True)
    bins = (np.cumsum(n_cells) - n_cells / 2) * N_BINS // len(times)
    return np.asarray((distinct[:-1] + distinct[1:])[np.diff(bins) > 0] / 2)


class PositionScores:
    """On the log-normalised counts of the most expressed genes, in all types together."""

    def __init__(self, samples: Samples, rows: NDArray[np.intp]) -> None:
        real = samples.matrices[REAL][rows]
        genes = np.argsort(-np.asarray(real.sum(axis=0)).ravel(), kind="stable")[:N_GENES]
        depth = max(float(np.median(np.asarray(real.sum(axis=1)))), 1)
        self.space, self.genes = samples.positions[REAL].space, samples.genes[genes]
        points = {name: own.points[rows] for name, own in samples.positions.items()}
        times = points[REAL][:, 0]
        edges = _edges(times)
        self.centres = pd.Series(times).groupby(np.searchsorted(edges, times)).mean().to_numpy()
        self.values: dict[str, pd.DataFrame] = {}
        for name, matrix in samples.matrices.items():
            values = log_normalised(matrix[rows], genes, depth)
            if self.space == "spatial":
                parts = samples.positions[name].parts
                sections = np.zeros(len(rows), np.uint32) if parts is None else parts.codes[rows]
                self.values[name] = pd.DataFrame([morans_i(values, points[name], sections)])
            else:
                self.values[name] = pd.DataFrame(values).groupby(np.searchsorted(edges, points[name][:, 0])).mean()

    def table(self) -> pd.DataFrame:
        scores = {name: self._scores(name) for name in self.values if name != REAL}
        reference = scores.pop(REFERENCE)
        rows = [
            (method, STATISTICS[self.space], metric, value, reference[metric])
            for method, own in scores.items()
            for metric, value in own.items()
        ]
        return pd.DataFrame(rows, columns=["method", "statistic", "metric", "value", "reference"])

    def plot(self) -> "Figure":
        from .._report.style import GREY, INK, colour, legend, literal, panels

        names = [name for name in self.values if name != REAL]
        colours = {name: colour(at - 1) if at else GREY for at, name in enumerate(names)}
        if self.space == "spatial":
            with panels(1, len(names), height=min(3.6, 10 / len(names))) as (figure, grid):
                for axes, name in zip(grid.flat, names, strict=True):
                    axes.scatter(self.values[REAL], self.values[name], s=6, color=colours[name], linewidths=0)
                    axes.axline((0, 0), slope=1, color=INK, linewidth=0.8)
                    axes.set(title=literal(name), xlabel="real Moran's I", ylabel="Moran's I")
            return figure
        shown = self.values[REAL].std(ddof=0).nlargest(4).index
        with panels(1, len(shown), height=2.4) as (figure, grid):
            for axes, gene in zip(grid.flat, shown, strict=True):
                lines = {
                    name: axes.plot(self.centres[own.index], own[gene], color=colours.get(name, INK))[0]
                    for name, own in self.values.items()
                }
                axes.set(title=literal(self.genes[gene]), xlabel="pseudotime")
            grid[0, 0].set_ylabel("mean log count")
            legend(figure, lines)
        return figure

    def _scores(self, name: str) -> dict[str, float]:
        real, own = self.values[REAL].align(self.values[name], join="inner")
        if self.space == "pseudotime":
            if len(real) < max(2, len(self.centres) / 2):
                message = f"the pseudotimes of {name!r} cover too little of the real range to compare trends"
                warnings.warn(f"{message}; are both on one scale?", stacklevel=2)
                return dict.fromkeys(["correlation", "rmse"], np.nan)
            # What counts is the shape of a trend: the genes' levels are scored elsewhere.
            real, own = real - real.mean(), own - own.mean()
        pairs = pd.DataFrame({"real": real.to_numpy().ravel(), "own": own.to_numpy().ravel()})
        gaps = pairs["real"] - pairs["own"]
        return {"correlation": float(pairs.corr().to_numpy()[0, 1]), "rmse": float(np.sqrt((gaps**2).mean()))}
