"""The ground truth of a model with positions: curves along pseudotime, or surfaces over a tissue."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from .. import _core
from .._arguments import data_frame, flag
from .._positions import AXES, PARTS, placed
from .parameters import Parameters
from .request import codes_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Along each axis of the default grid.
_GRID_POINTS = {"pseudotime": 50, "spatial": 25}


class Curves(Parameters):
    def curves(self, genes: Iterable[str], *, at: pd.DataFrame | None = None, relative: bool = True) -> pd.DataFrame:
        """Positions x genes: the fitted mean counts along pseudotime or over the tissue.

        They are those of the first condition and of an average batch and donor. The index has the cell type, the
        lineage or section if there are several, and the position.

        Parameters
        ----------
        genes
            The columns of the result.
        at
            A table of cells, as for `simulate`. By default, a grid over the cells of each type.
        relative
            For cells of size factor one. Otherwise the means also follow the depth of the cells at each position.
        """
        space, parts = self._smooth[0], self._parts
        table, points = placed(self._summary, self._grid() if at is None else data_frame("at", at))
        levels = {"cell_type": self.cell_types, PARTS[space]: parts}
        codes = {name: np.array(codes_of(table, name, known), np.uintp) for name, known in levels.items() if known}
        indices = self._gene_indices(genes)
        labels = [codes["cell_type"], codes.get(PARTS[space], np.zeros(len(table), np.uintp))]
        means = _core.curves(self._handle, labels, points, indices, flag("relative", relative))
        index = {name: np.array(levels[name], object)[own] for name, own in codes.items()}
        index |= dict(zip(AXES[space], points.T, strict=False))
        return pd.DataFrame(means, index=pd.MultiIndex.from_frame(pd.DataFrame(index)), columns=self.genes[indices])

    def plot_curves(self, genes: Iterable[str], *, cell_type: str | None = None) -> "Figure":
        """A panel for each of `genes`: its curves along pseudotime, or its surface over each section.

        All types are shown, unless one is given as `cell_type`.
        """
        from .curve_plots import figure_of

        return figure_of(self, genes, cell_type)

    def curve_tests(self, cell_type: str | None = None) -> pd.DataFrame:
        """A row for each gene: whether it varies with position within `cell_type`, or by default within any.

        `status` is "varies", or says why the curve is flat: "flat" (no sign of a trend), "too_rare" (under five
        cells express the gene) or "flattened" (by `with_flat`). "varies" describes the model, whose weak curves
        are shrunk almost flat; the evidence in the real cells is the test.
        `edf` is the curve's effective degrees of freedom.
        `statistic` is a score statistic, chi-square with `df` degrees of freedom if the real gene is flat.
        `q_value` is `p_value` after Benjamini and Hochberg. Both are NaN if under ten cells express the gene,
        or it was flattened.
        """
        from scipy import stats

        columns = _core.curve_tests(self._handle, None if cell_type is None else str(cell_type))
        names, codes = columns["status"]
        columns |= {"status": np.array(names, object)[codes], "df": columns["df"].astype(int)}
        p_values, q_values = stats.chi2.sf(columns["statistic"], columns["df"]), np.full(len(codes), np.nan)
        q_values[columns["df"] > 0] = stats.false_discovery_control(p_values[columns["df"] > 0])
        return pd.DataFrame({**columns, "p_value": p_values, "q_value": q_values}, index=self.genes.rename("gene"))

    def with_flat(self, genes: Iterable[str]) -> Self:
        """Give `genes` one mean in each cell type, their average, whatever the position, lineage or section."""
        return self._edited({"flat": self._gene_indices(genes)})

    @property
    def log_likelihood(self) -> float:
        """Of the marginals, in a fit with positions. It describes the fit, so edits do not change it."""
        return float(self._smooth[3]["log_likelihood"])

    @property
    def aic(self) -> float:
        """Akaike's criterion of the marginals. Of two fits to the same counts with one method, the lower is better."""
        return 2 * float(self._smooth[3]["n_parameters"]) - 2 * self.log_likelihood

    @property
    def bic(self) -> float:
        """The Bayesian criterion, which charges more for each parameter than `aic`."""
        goodness = self._smooth[3]
        return float(np.log(goodness["n_cells"]) * goodness["n_parameters"]) - 2 * self.log_likelihood

    @property
    def _smooth(self) -> Any:
        if self._summary["smooth"] is None:
            raise ValueError("the model has no positions; fit it with pseudotime or spatial")
        return self._summary["smooth"]

    @property
    def _parts(self) -> list[str]:
        return self.covariates.get(PARTS[self._smooth[0]], [])

    def _grid(self) -> pd.DataFrame:
        space, _, bounds, _ = self._smooth
        shares = self.samples().groupby(PARTS[space]).sum() if self._parts else None
        parts: list[Any] = self._parts or [None]
        grids = []
        for cell_type, of_type in zip(self.cell_types, bounds, strict=True):
            for part, box in zip(parts, of_type, strict=False):
                if shares is None or shares[cell_type].get(part, 0) > 0:
                    axes = np.linspace(box["low"], box["high"], _GRID_POINTS[space]).T[: len(AXES[space])]
                    grid = pd.MultiIndex.from_product(list(axes), names=AXES[space]).to_frame(index=False)
                    grids.append(grid.assign(**{"cell_type": cell_type, PARTS[space]: part}))
        return pd.concat(grids, ignore_index=True)
