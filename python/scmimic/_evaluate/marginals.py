"""A model's count distributions: their families, their worst fits, and histograms of single genes."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter
from numpy.typing import NDArray
from scipy import stats

from .._model import Model
from .._report.style import INK, colour, legend, literal, panels, wrapped_panels
from .profile import Values
from .sources import REAL, Samples

if TYPE_CHECKING:
    from .result import Evaluation

FAMILIES = {"poisson": "Poisson", "nb": "NB", "zip": "ZIP", "zinb": "ZINB"}
_FAMILY_COLOURS = {"poisson": "#a6d4f2", "nb": "#0072b2", "zip": "#f3c66b", "zinb": "#d55e00"}
_MAX_BINS = 24
_TYPICAL_GENES = 4
SHOWN_TYPES = 20


def table_of(model: Model | None) -> pd.DataFrame | None:
    """The marginals of the genes that are not always zero, if they are count distributions."""
    if model is None or "theta" not in (table := model.marginals()):
        return None
    return table[table["family"] != "zero"]


def tested(table: pd.DataFrame) -> pd.DataFrame:
    """The fits that could be tested, with their `p_value`, worst first."""
    table = table[table["chi_square_df"] > 0]
    p_values = stats.chi2.sf(table["chi_square"], table["chi_square_df"])
    return table.assign(p_value=p_values).sort_values(["p_value", "chi_square"], ascending=[True, False])


def typical_genes(samples: Samples, cell_type: str) -> list[str]:
    """From the most expressed gene down to a moderate one."""
    totals = np.asarray(samples.matrices[REAL][samples.rows[cell_type]].sum(axis=0)).ravel()
    ranks = np.geomspace(1, max(1, min(500, int(np.count_nonzero(totals)))), _TYPICAL_GENES).astype(int) - 1
    return list(samples.genes[np.argsort(-totals, kind="stable")[np.unique(ranks)]])


def families(model: Model, table: pd.DataFrame) -> Figure:
    sizes = model.summary()["n_cells"].loc[table["cell_type"].unique()]
    table = table[table["cell_type"].isin(sizes.nlargest(SHOWN_TYPES).index)]
    numbers = pd.crosstab(table["cell_type"], table["family"])
    numbers = numbers.reindex(index=table["cell_type"].unique(), columns=list(FAMILIES), fill_value=0)
    shares = numbers.div(numbers.sum(axis=1), axis=0)
    starts, rows = shares.cumsum(axis=1) - shares, np.arange(len(shares))
    with panels(1, 1, height=0.5 + 0.25 * len(shares)) as (figure, [[axes]]):
        bars = {
            name: axes.barh(rows, shares[family], left=starts[family], color=_FAMILY_COLOURS[family])
            for family, name in FAMILIES.items()
        }
        axes.set_yticks(rows, [f"{literal(name)} ({n:,} genes)" for name, n in numbers.sum(axis=1).items()])
        axes.set(xlim=(0, 1), ylim=(len(rows) - 0.4, -0.6))
        if len(sizes) > len(shares):
            axes.set_title(f"The {len(shares)} largest of {len(sizes):,} cell types")
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        legend(figure, bars)
    return figure


def histograms(result: "Evaluation", method: str, table: pd.DataFrame | None, genes: list[tuple[str, str]]) -> Figure:
    """A panel for each (cell type, gene)."""
    samples, handles = result._samples, dict[str, Artist]()
    if table is not None:
        table = table[table["gene"].isin([gene for _, gene in genes])]
    with wrapped_panels(len(genes), height=2.2) as (figure, grid):
        for axes, (cell_type, gene) in zip(grid.flat, genes, strict=False):
            at = samples.rows[cell_type], np.argmax(samples.genes == gene)
            real, synthetic = (samples.matrices[name][at].toarray().ravel() for name in (REAL, method))
            starts = _bin_starts(np.r_[real, synthetic])
            bins, edges = np.arange(len(starts)), np.r_[starts, np.inf]
            handles[REAL] = axes.bar(bins, np.histogram(real, edges)[0] / len(real), 0.9, color="#cbd2d9")
            shares = np.histogram(synthetic, edges)[0] / len(synthetic)
            [handles[method]] = axes.plot(bins, shares, "o", ms=3.5, color=colour(result.methods.index(method)))
            title = f"{literal(gene, most=20)}\n{literal(cell_type, most=18)}"
            if table is not None and len(rows := table[(table["cell_type"] == cell_type) & (table["gene"] == gene)]):
                fitted = _fitted_shares(result.models[method], rows.iloc[0], starts, result.seed)
                [handles["fitted distribution"]] = axes.plot(bins, fitted, color=INK, linewidth=1.2)
                title += f", {FAMILIES[rows['family'].iloc[0]]}"
            ticks = bins[:: -(-len(bins) // 4)]
            axes.set_xticks(ticks, [EngFormatter(sep="")(float(f"{start:.3g}")) for start in starts[ticks]])
            axes.set(title=title, xlabel="count")
        grid[0, 0].set_ylabel("share of cells")
        legend(figure, handles)
    return figure


def _bin_starts(counts: NDArray[Any]) -> NDArray[np.int64]:
    """Zero has a bin of its own, and the last is open. Bins widen by a constant ratio for counts in the hundreds."""
    top = max(3, int(np.quantile(counts, 0.995)))
    if top > 10 * _MAX_BINS:
        return np.unique(np.r_[0, np.geomspace(1, top, _MAX_BINS).astype(np.int64)])
    return np.asarray(np.r_[0, np.arange(1, top + 1, -(-top // _MAX_BINS))])


def _fitted_shares(model: Model, marginal: "pd.Series[Any]", starts: NDArray[np.int64], seed: int) -> Values:
    """The gene's distribution, mixed over the sizes that the model gives its cells."""
    sizes = model.simulate({marginal["cell_type"]: 500}, rng=seed).obs["size_factor"].to_numpy(float)
    mu, theta, pi = marginal["mu"] * sizes[:, None], marginal["theta"], marginal["pi"]
    counts = stats.poisson(mu) if np.isinf(theta) else stats.nbinom(theta, theta / (theta + mu))
    return np.asarray(np.diff(pi + (1 - pi) * counts.cdf(starts[1:] - 1).mean(axis=0), prepend=0, append=1))
