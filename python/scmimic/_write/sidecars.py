"""The labels and the ground truth, for the 10x formats, which have no place for them."""

import csv
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

import numpy as np
import pandas as pd

from .._simulation import Chunk, Simulation
from .._spreadsheet import quoted

FILES = ("cells.csv", "genes.csv", "scmimic.json")


@contextmanager
def writing(simulation: Simulation, folder: Path, prefix: str) -> Iterator[Callable[[Chunk], None]]:
    """Gives a function that adds the cells of a chunk to their table."""
    cells_path, genes_path, settings_path = (folder / f"{prefix}{name}" for name in FILES)
    annotations = simulation.annotations()
    settings_path.write_text(json.dumps(annotations["uns"], indent=2, default=np.ndarray.tolist) + "\n")
    with genes_path.open("w", encoding="utf-8", newline="") as genes:
        _append(genes, "gene", annotations["var"], annotations["varm"])
    with cells_path.open("w", encoding="utf-8", newline="") as cells:
        yield lambda chunk: _append(cells, "barcode", chunk.obs, chunk.obsm)


def _append(file: TextIO, index_label: str, frame: pd.DataFrame, arrays: Mapping[str, Any]) -> None:
    """The column of an array is named after both, as in "spatial:0" or "log2_fold_change:B"."""
    tables = [pd.DataFrame({index_label: frame.index}), frame]
    tables += [pd.DataFrame(values).add_prefix(f"{name}:") for name, values in arrays.items()]
    table = pd.concat([table.reset_index(drop=True) for table in tables], axis=1)
    for position, (_, column) in enumerate(table.items()):
        if not pd.api.types.is_numeric_dtype(column.dtype):
            table.isetitem(position, column.map(quoted, na_action="ignore").array)
    header = [quoted(str(name)) for name in table.columns] if file.tell() == 0 else False
    # Quotes keep a label whole in a spreadsheet that splits at semicolons.
    table.to_csv(file, header=header, index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
