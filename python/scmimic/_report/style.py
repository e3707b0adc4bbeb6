"""One look for every plot, without touching pyplot or the user's settings."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import matplotlib.style
from cycler import cycler
from matplotlib.artist import Artist
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from numpy.typing import NDArray

INK, GREY = "#1f2933", "#9aa5b1"
# Okabe and Ito's colours, which stay distinct for colour-blind readers.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
WIDTH = 10.0
DPI = 130
_COLUMNS = 4

_STYLE = {
    "font.size": 9,
    "text.color": INK,
    "axes.edgecolor": GREY,
    # Numbers are written in full, so no title has to be moved away from an offset. That check is slow.
    "axes.formatter.limits": (-9, 12),
    "axes.formatter.useoffset": False,
    "axes.titley": 1.0,
    "axes.labelcolor": INK,
    "axes.prop_cycle": cycler(color=PALETTE),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "legend.frameon": False,
    "legend.handletextpad": 0.3,
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "xtick.labelsize": 8,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
    "ytick.labelsize": 8,
}


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Notebooks show a figure that pyplot does not know only if it can draw itself."""
        return png(self)


@contextmanager
def panels(rows: int, columns: int, *, height: float, width: float = WIDTH) -> Iterator[tuple[Figure, NDArray[Any]]]:
    """A figure and its rows x columns axes, in the style while the block lasts. `height` is a row's, in inches."""
    with matplotlib.style.context(_STYLE, after_reset=True):
        figure = _Figure(figsize=(width, rows * height + 0.3), dpi=DPI, layout="constrained")
        yield figure, figure.subplots(rows, columns, squeeze=False)


@contextmanager
def wrapped_panels(n_panels: int, *, height: float) -> Iterator[tuple[Figure, NDArray[Any]]]:
    """As `panels`, in as many rows as they need. The places that are left over stay blank."""
    columns = min(n_panels, _COLUMNS)
    with panels(-(-n_panels // columns), columns, height=height, width=min(WIDTH, 3 + 2.5 * columns)) as (figure, grid):
        for axes in grid.flat[n_panels:]:
            axes.remove()
        yield figure, grid


def colour(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def literal(name: object, *, most: int = 32) -> str:
    """A user's text as a label: short enough to fit, and never read as mathtext."""
    text = " ".join(str(name).split())
    return (text if len(text) <= most else f"{text[: most - 1]}…").replace("$", r"\$")


def legend(figure: Figure, handles: dict[str, Artist]) -> None:
    """One legend above all panels."""
    # Older Matplotlib hides a label that starts with an underscore.
    labels = [f" {literal(name)}" for name in handles]
    figure.legend(list(handles.values()), labels, loc="outside upper left", ncols=min(len(labels), 5))


def png(figure: Figure) -> bytes:
    file = BytesIO()
    with matplotlib.style.context(_STYLE, after_reset=True):
        # `savefig` would draw it twice.
        FigureCanvasAgg(figure).print_png(file)  # type: ignore[no-untyped-call]
    return file.getvalue()
