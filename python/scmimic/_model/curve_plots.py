"""Figures of a model's curves and surfaces."""

from collections.abc import Iterable
from typing import Any

import pandas as pd
from matplotlib.artist import Artist
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from .._arguments import names_of
from .._positions import AXES
from .._report.style import INK, colour, legend, literal, wrapped_panels

_MAX_PANELS = 48
_POINTS = 6_000
_DASHES = ("-", "--", ":", "-.")


def figure_of(model: Any, genes: Iterable[str], cell_type: str | None) -> Figure:
    names = list(dict.fromkeys(names_of(genes)))
    is_spatial = model._smooth[0] == "spatial"
    if not 1 <= len(names) * ((is_spatial and len(model._parts)) or 1) <= _MAX_PANELS:
        raise ValueError(
            f"a figure holds 1 to {_MAX_PANELS} panels: one for each gene, in each section if there are any"
        )
    model = model.subset(cell_types=cell_type, genes=names)
    if not is_spatial:
        return _curves(model.curves(names))
    # Types overlap, so the surfaces are shown at cells that lie as the real ones do.
    cells = model.simulate(_POINTS * max(1, len(model._parts)), rng=0)
    table = cells.obs.assign(**dict(zip(AXES["spatial"], cells.obsm["spatial"].T, strict=True)))
    return _surfaces(model.curves(names, at=table.sample(frac=1, random_state=0)))


def _curves(means: pd.DataFrame) -> Figure:
    keys = means.index.to_frame(index=False).drop(columns="pseudotime")
    types = list(keys["cell_type"].unique())
    lineages = list(keys["lineage"].unique()) if "lineage" in keys else []
    handles: dict[str, Artist] = {name: Line2D([], [], color=colour(at)) for at, name in enumerate(types)}
    handles |= {name: Line2D([], [], color=INK, ls=_DASHES[at % 4]) for at, name in enumerate(lineages)}
    with wrapped_panels(means.shape[1], height=2.4) as (figure, grid):
        for (cell_type, *lineage), rows in keys.groupby(list(keys.columns), sort=False):
            dashes = _DASHES[lineages.index(lineage[0]) % 4 if lineage else 0]
            curves = means.iloc[rows.index].droplevel(list(keys.columns))
            for axes, gene in zip(grid.flat, means.columns, strict=False):
                axes.plot(curves[gene], color=colour(types.index(cell_type)), ls=dashes)
        for axes, gene in zip(grid.flat, means.columns, strict=False):
            axes.set(title=literal(gene), xlabel="pseudotime", ylim=(0, 1.05 * means[gene].max() or 1))
        for axes in grid[:, 0]:
            axes.set_ylabel("mean count")
        if len(handles) > 1:
            legend(figure, handles)
    return figure


def _surfaces(means: pd.DataFrame) -> Figure:
    sections: list[tuple[Any, pd.DataFrame]]
    sections = list(means.groupby(level="section")) if "section" in means.index.names else [("", means)]
    shown = [(gene, section, own) for gene in means.columns for section, own in sections]
    with wrapped_panels(len(shown), height=2.4) as (figure, grid):
        for axes, (gene, section, own) in zip(grid.flat, shown, strict=False):
            x, y = (own.index.get_level_values(axis) for axis in AXES["spatial"])
            dots = axes.scatter(x, y, c=own[gene], s=6, linewidths=0, vmin=0, vmax=means[gene].max() or 1)
            axes.set(title=f"{literal(gene, most=16)} {literal(section, most=14)}", aspect="equal")
            figure.colorbar(dots, ax=axes, shrink=0.7, label="mean count").outline.set_visible(False)
        for axes in grid.flat:
            axes.set_axis_off()
    return figure
