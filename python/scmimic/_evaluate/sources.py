"""Data sets aligned by name, and the samples of equal size that are drawn from them."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from .._arguments import listing
from .._counts import CountData, Counts
from .._labels import LabelData, labels_of, one_population
from .._positions import Positions

Cells: TypeAlias = NDArray[np.intp]

REAL, REFERENCE = "real", "second real sample"


@dataclass(frozen=True)
class Source:
    """Counts that are not read yet, with the cells of each type in random order."""

    counts: Counts
    cells: dict[str, Cells]
    positions: Positions | None = None

    @classmethod
    def open(
        cls,
        data: CountData,
        cell_type: LabelData | None,
        *,
        layer: str | None,
        round_counts: bool,
        generator: np.random.Generator,
    ) -> Self:
        counts = Counts(data, layer=layer, round_counts=round_counts, label_columns=[cell_type])
        order = generator.permutation(len(counts.obs))
        names, codes = (
            one_population(len(order)) if cell_type is None else labels_of(counts.obs, cell_type, "cell_type")
        )
        return cls(counts, {name: order[codes[order] == code] for code, name in enumerate(names)})

    def halves(self) -> tuple[Self, Self]:
        """The first has the odd cell of a type."""
        first, second = ({name: cells[half::2] for name, cells in self.cells.items()} for half in (0, 1))
        return replace(self, cells=first), replace(self, cells=second)


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Says which data set an error is about."""
    try:
        yield
    except (ValueError, KeyError, TypeError) as error:
        kind = next(kind for kind in (ValueError, KeyError, TypeError) if isinstance(error, kind))
        raise kind(f"in the {name!r} data: {error.args[0] if kind is KeyError else error}") from None


@dataclass(frozen=True)
class Samples:
    """The same number of cells of each type from every source, type after type, on the same genes."""

    genes: "pd.Index[str]"
    matrices: dict[str, sparse.csr_matrix]
    rows: dict[str, Cells]
    # Types x sources: the cells that there were to draw from.
    available: pd.DataFrame
    n_genes_dropped: int
    # Empty unless every source has positions.
    positions: dict[str, Positions]

    @classmethod
    def draw(cls, sources: Mapping[str, Source], max_cells: int, *, shared_only: bool) -> Self:
        genes = _common_genes({name: source.counts.genes for name, source in sources.items()}, shared_only)
        _common("cell types", {name: source.cells for name, source in sources.items()}, shared_only)
        numbers = {name: {key: len(cells) for key, cells in source.cells.items()} for name, source in sources.items()}
        types = list(dict.fromkeys(key for source in sources.values() for key in source.cells))
        available = pd.DataFrame(numbers, index=types).fillna(0).astype(int)
        sizes = {key: min(n, max_cells) for key, n in zip(types, available.min(axis=1), strict=True) if n}
        rows = dict(zip(sizes, np.split(np.arange(sum(sizes.values())), np.cumsum([*sizes.values()])), strict=False))
        matrices, positions = {}, {}
        for name, source in sources.items():
            cells = np.concatenate([np.empty(0, np.intp), *(source.cells[t][: sizes[t]] for t in sizes)])
            with blaming(name):
                matrix = source.counts.take(cells)
            if source.positions is not None:
                positions[name] = source.positions.take(cells)
            own = source.counts.genes
            matrices[name] = matrix if own.equals(genes) else matrix[:, own.get_indexer(genes)].sorted_indices()
        n_dropped = max(len(source.counts.genes) for source in sources.values()) - len(genes)
        return cls(genes, matrices, rows, available, n_dropped, positions if len(positions) == len(sources) else {})

    def pooled(self, max_cells: int) -> Cells:
        """Rows of all types, in their real shares as far as the samples allow."""
        real = self.available[REAL][list(self.rows)]
        numbers = np.ceil(real * min(1, max_cells / max(real.sum(), 1))).astype(int)
        return np.concatenate([rows[: numbers[name]] for name, rows in self.rows.items()])


def _common_genes(genes: Mapping[str, "pd.Index[str]"], shared_only: bool) -> "pd.Index[str]":
    if all(own.equals(genes[REAL]) for own in genes.values()):
        return genes[REAL]
    for name, own in genes.items():
        if not own.is_unique:
            raise ValueError(
                f"the genes must be matched by name, but the {name!r} data repeat "
                f"{listing(own[own.duplicated()].unique(), most=10)}; call var_names_make_unique() on every data set"
            )
    return pd.Index(_common("genes", genes, shared_only))


def _common(kind: str, names: Mapping[str, Collection[str]], shared_only: bool) -> list[str]:
    """The names that every source has, in the real order."""
    common = list(names[REAL])
    for source, own in names.items():
        real_set, own_set = set(names[REAL]), set(own)
        common = [name for name in common if name in own_set]
        if not common or (own_set != real_set and not shared_only):
            remedy = (
                "pass shared_only=True (--shared-only) to compare the rest" if common else "give them the same names"
            )
            raise ValueError(
                f"the {kind} differ. Only in the real data: "
                f"{listing((name for name in names[REAL] if name not in own_set), most=10)}. "
                f"Only in {source!r}: {listing((name for name in own if name not in real_set), most=10)}. "
                f"{remedy[0].upper()}{remedy[1:]}"
            )
    return common
