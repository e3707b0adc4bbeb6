"""The positions of cells, along pseudotime or in a tissue, from what users hold."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from ._arguments import listing, table_of_numbers
from ._labels import LabelData, Labels, aligned, labels_of

PositionData: TypeAlias = str | Sequence[str] | ArrayLike

# For each kind of position, its columns in a table of cells, and the column that names its parts.
AXES = {"pseudotime": ["pseudotime"], "spatial": ["spatial_x", "spatial_y"]}
PARTS = {"pseudotime": "lineage", "spatial": "section"}


class Positions(NamedTuple):
    """Cells x axes. `columns` names the pseudotimes that they came from, and then the lineages' weights."""

    space: str
    points: NDArray[np.float64]
    parts: Labels | None
    columns: list[str]

    def take(self, cells: NDArray[np.intp]) -> "Positions":
        parts = None if self.parts is None else self.parts._replace(codes=self.parts.codes[cells])
        return self._replace(points=self.points[cells], parts=parts)


def columns_named(
    pseudotime: PositionData | None, lineage_weights: Sequence[str] | None, spatial: PositionData | None
) -> list[str]:
    """The columns of a cell table that these arguments of `fit` refer to."""
    return [*_names(pseudotime), *_names(lineage_weights), *_axes_of(spatial)]


def positions_of(
    data: object,
    obs: pd.DataFrame,
    *,
    pseudotime: PositionData | None = None,
    lineage_weights: Sequence[str] | None = None,
    spatial: PositionData | None = None,
    section: LabelData | None = None,
) -> Positions | None:
    """From the arguments of `fit`."""
    times, weights = _names(pseudotime), _names(lineage_weights)
    if pseudotime is not None and spatial is not None:
        raise ValueError("give pseudotime or spatial, not both")
    if section is not None and spatial is None:
        raise ValueError("section goes with spatial; for an effect of the sample alone, use batch")
    if lineage_weights is not None and not len(weights) == len(times) > 1:
        raise ValueError("lineage_weights must name a column for each of several columns in pseudotime")
    if spatial is not None:
        sections = None if section is None else labels_of(obs, section, "section")
        return Positions("spatial", _coordinates(data, obs, spatial), sections, [])
    if pseudotime is None:
        return None
    if len(times) > 1:
        points, lineages = _on_lineages(obs, times, weights)
        return Positions("pseudotime", points, Labels(times, lineages), [*times, *weights])
    values = _columns(obs, times) if times else _matrix(pseudotime, obs, "pseudotime", n_axes=1)
    return Positions("pseudotime", _complete(values, obs, "pseudotime"), None, times)


def placed(summary: dict[str, Any], table: pd.DataFrame) -> tuple[pd.DataFrame, NDArray[np.float64]]:
    """A table of cells for the model with this summary, with lineages filled in, and its cells x 2 points."""
    if summary["smooth"] is None:
        return table, np.empty((0, 2))
    space, columns, bounds, _ = summary["smooth"]
    times, weights = list(columns[: len(bounds[0])]), list(columns[len(bounds[0]) :])
    has_fitted_columns = bool(times) and all(name in table for name in times)
    if has_fitted_columns and len(times) > 1:
        points, lineages = _on_lineages(table, times, weights)
        table = table.assign(lineage=pd.Categorical.from_codes(lineages, pd.Index(times)))
    else:
        points = _complete(_columns(table, times if has_fitted_columns else AXES[space]), table, space)
    return table, np.pad(points, [(0, 0), (0, 2 - points.shape[1])])


def _names(value: object) -> list[str]:
    if isinstance(value, str):
        return [value]
    return list(value) if isinstance(value, list | tuple) and all(isinstance(name, str) for name in value) else []


def _axes_of(spatial: object) -> list[str]:
    return [f"{spatial}_x", f"{spatial}_y"] if isinstance(spatial, str) else _names(spatial)


def _coordinates(data: object, obs: pd.DataFrame, spatial: Any) -> NDArray[np.float64]:
    obsm, axes = getattr(data, "obsm", {}), _axes_of(spatial)
    if isinstance(spatial, str) and spatial in obsm:
        spatial = obsm[spatial]
    elif isinstance(spatial, str) and not all(axis in obs for axis in axes):
        raise KeyError(
            f"spatial={spatial!r} is not in obsm, which has {listing(obsm)}, nor are {listing(axes)} columns of obs"
        )
    elif axes:
        spatial = _columns(obs, axes)
    return _complete(_matrix(spatial, obs, "spatial", n_axes=2), obs, "spatial")


def _columns(table: pd.DataFrame, names: list[str]) -> NDArray[np.float64]:
    if absent := [name for name in names if name not in table]:
        raise KeyError(f"the table of cells needs the column {listing(absent)}; it has {listing(table.columns)}")
    return _matrix(table[names], table, listing(names), n_axes=len(names))


def _matrix(values: Any, obs: pd.DataFrame, name: str, *, n_axes: int) -> NDArray[np.float64]:
    frame = table_of_numbers(name, values)
    matrix = np.transpose([aligned(axis, obs.index, name).to_numpy() for _, axis in frame.items()])
    if matrix.shape != (len(obs), n_axes):
        raise ValueError(f"{name} must be {len(obs):,} cells x {n_axes}, but its shape is {frame.shape}")
    return np.ascontiguousarray(matrix)


def _complete(points: NDArray[np.float64], obs: pd.DataFrame, space: str) -> NDArray[np.float64]:
    if (missing := obs.index[np.flatnonzero(~(np.abs(points) <= np.finfo(np.float32).max).all(axis=1))]).size:
        raise ValueError(
            f"{missing.size:,} of {len(obs):,} cells have a missing, infinite or huge {space} position "
            f"({listing(missing, most=3)}); leave them out"
        )
    return points


def _on_lineages(
    obs: pd.DataFrame, times: list[str], weights: list[str]
) -> tuple[NDArray[np.float64], NDArray[np.uint32]]:
    """Puts each cell on one lineage, with the chances of its weights. Returns its pseudotime there, and the lineage."""
    pseudotimes = _columns(obs, times)
    chances = _columns(obs, weights) if weights else np.ones_like(pseudotimes)
    chances = np.where(np.isnan(pseudotimes), 0, chances)
    if not np.all(np.isfinite(chances) & (chances >= 0)):
        raise ValueError("lineage weights must be finite and not negative wherever there is a pseudotime")
    reached = np.cumsum(chances, axis=1)
    # The draw depends on the cell's name alone, so a cell keeps its lineage in every table and every fit.
    uniforms = (pd.util.hash_array(obs.index.astype(str).to_numpy(object)) >> np.uint64(11)) / 2**53
    lineages = np.argmax(reached > (uniforms * reached[:, -1])[:, None], axis=1)
    points = np.where(reached[:, -1:] > 0, np.take_along_axis(pseudotimes, lineages[:, None], axis=1), np.nan)
    return _complete(points, obs, "pseudotime"), lineages.astype(np.uint32)
