"""The figure of what `refine` tried."""

import pandas as pd
from matplotlib.figure import Figure

from ._report.style import colour, literal, wrapped_panels


def plot_refinement(labels: "pd.Series[str]") -> Figure:
    """Each type's mean ROGUE score against its number of groups, with the chosen number marked.

    `labels` is the Series that `refine` returned.
    """
    curves = {name: curve for name, curve in getattr(labels, "attrs", {}).get("rogue", {}).items() if curve["scores"]}
    if not curves:
        raise ValueError(
            "these labels have no ROGUE scores; pass what refine returned, for types large enough to split"
        )
    with wrapped_panels(len(curves), height=2.2) as (figure, grid):
        for axes, (name, curve) in zip(grid.flat, curves.items(), strict=False):
            scores, chosen = curve["scores"], curve["chosen"]
            axes.plot(list(scores), list(scores.values()), marker="o", markersize=3)
            axes.plot(chosen, scores[chosen], marker="o", color=colour(1))
            axes.set(title=literal(name, most=20), xlabel="Groups", xticks=list(scores))
        grid[0, 0].set_ylabel("Mean ROGUE")
    return figure
