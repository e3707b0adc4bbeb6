"""Figures that compare the samples of one group of cells."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.cluster import hierarchy

from .._report.style import GREY, INK, colour, legend, literal, panels
from .profile import LOGGED, OF_PAIRS, STATISTICS, TRENDS
from .scores import Group
from .sources import REAL, REFERENCE

PLANES = {"pca": "PCA", "tsne": "t-SNE"}
HEATMAP_GENES = 100


def _lines(group: Group) -> dict[str, dict[str, Any]]:
    methods = [name for name in group.profiles if name not in (REAL, REFERENCE)]
    return {
        REAL: {"color": INK, "linewidth": 2.2},
        REFERENCE: {"color": GREY, "linewidth": 1.4, "linestyle": "--"},
        **{name: {"color": colour(index), "linewidth": 1.4} for index, name in enumerate(methods)},
    }


def _legend(figure: Figure, group: Group) -> None:
    legend(figure, {name: Line2D([], [], **line) for name, line in _lines(group).items()})


def distributions(group: Group) -> Figure:
    shares = np.linspace(0.002, 0.998, 250)
    with panels(2, 4, height=2.0) as (figure, grid):
        for axes, (statistic, title) in zip(grid.flat, STATISTICS.items(), strict=True):
            for name, line in _lines(group).items():
                values = group.profiles[name].distribution(statistic)
                quantiles = np.quantile(values, shares) if len(values) else shares * np.nan
                if statistic in LOGGED:
                    quantiles = np.log10(np.where(quantiles > 0, quantiles, np.nan))
                axes.plot(quantiles, shares, **line)
            axes.set(title=f"{title} (log10)" if statistic in LOGGED else title, yticks=[0, 0.5, 1], ylim=(0, 1.02))
            axes.locator_params("x", nbins=4)
        for axes in grid[:, 0]:
            axes.set_ylabel("cumulative share")
        _legend(figure, group)
    return figure


def trends(group: Group) -> Figure:
    with panels(1, 3, height=2.5) as (figure, grid):
        for axes, statistic in zip(grid.flat, TRENDS, strict=True):
            for name, line in _lines(group).items():
                axes.plot(*group.profiles[name].trend(statistic), **line)
            title = STATISTICS[statistic] + (", log10(1 + x)" if statistic in LOGGED else "")
            axes.set(title=title, xlabel="gene mean (log10)")
            axes.locator_params(nbins=5)
        _legend(figure, group)
    return figure


def correlations(group: Group) -> Figure:
    n_samples = len(group.profiles)
    with panels(2, n_samples, height=min(2.7, 9.3 / n_samples)) as (figure, grid):
        for row, statistic in zip(grid, OF_PAIRS, strict=True):
            real = group.profiles[REAL].correlations[statistic][:HEATMAP_GENES, :HEATMAP_GENES]
            pairs = real[np.triu_indices(len(real), 1)]
            order = hierarchy.leaves_list(hierarchy.linkage(np.maximum(1 - pairs, 0), "complete"))
            limit = max(0.2, float(np.quantile(np.abs(pairs), 0.99)))
            for axes, (name, profile) in zip(row, group.profiles.items(), strict=True):
                matrix = profile.correlations[statistic][np.ix_(order, order)]
                image = axes.imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest")
                axes.set_title(literal(name, most=100 // n_samples))
                axes.set_axis_off()
            figure.colorbar(image, ax=row, label=STATISTICS[statistic], shrink=0.8, pad=0.02).outline.set_visible(False)
    return figure


def cells(group: Group) -> Figure:
    lines = _lines(group)
    size = np.clip(4_000 / group.n_cells, 1, 20)
    # Neither sample may hide the other.
    order = np.random.default_rng(0).permutation(2 * group.n_cells)
    with panels(len(group.planes), len(group.scores), height=min(3.6, 10 / len(group.scores))) as (figure, grid):
        for row, (kind, planes) in zip(grid, group.planes.items(), strict=True):
            for axes, (name, plane) in zip(row, planes.items(), strict=True):
                colours = np.where(order < group.n_cells, INK, lines[name]["color"])
                axes.scatter(*plane[order].T, c=colours, s=size, alpha=0.75, linewidths=0)
                milisi = group.scores[name][kind, "milisi"]
                axes.set(title=f"{literal(name, most=24)}\nmiLISI {milisi:.2f}", xticks=[], yticks=[])
                axes.set(xlabel=f"{PLANES[kind]} 1", ylabel=f"{PLANES[kind]} 2")
        legend(figure, {name: Line2D([], [], color=line["color"], marker="o", ls="") for name, line in lines.items()})
    return figure
