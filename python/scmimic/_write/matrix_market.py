"""Cell Ranger's folder of Matrix Market and name files."""

import gzip
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._simulation import Chunk, Simulation
from . import sidecars
from .stream import Offset, local_parts, stream, thread_count

FILES = ("matrix.mtx.gz", "barcodes.tsv.gz", "features.tsv.gz")
_ENTRIES_PER_PIECE = 2**16


def write(simulation: Simulation, folder: Path, compression: str | None) -> None:
    """Readers of this layout need gzip files, so without compression the text is stored in them as it is.

    Gzip files can be joined end to end, which lets threads pack them and the header be written last.
    """
    pack = partial(gzip.compress, compresslevel=1 if compression else 0, mtime=0)
    genes = simulation.model.genes
    shape = (len(genes), simulation.plan.n_cells)
    gene_numbers = _decimal(np.arange(len(genes)) + 1, " ")
    folder.mkdir()
    matrix_path, barcodes_path, features_path = (folder / name for name in FILES)
    features = pd.DataFrame({"id": genes, "name": genes, "type": "Gene Expression"})
    features_path.write_bytes(pack(features.to_csv(sep="\t", header=False, index=False, lineterminator="\n").encode()))
    with (
        matrix_path.open("wb") as matrix,
        barcodes_path.open("wb") as barcodes,
        sidecars.writing(simulation, folder, "") as describe,
        ThreadPoolExecutor(thread_count(simulation)) as packers,
    ):

        def write_part(chunk: Chunk, offset: Offset) -> None:
            counts = chunk.counts
            cells = _decimal(np.arange(counts.shape[0]) + offset.cell + 1, " ")
            rows = counts.tocoo(copy=False).row

            def packed(start: int) -> bytes:
                piece = slice(start, start + _ENTRIES_PER_PIECE)
                values = _decimal(counts.data[piece], "\n")
                return pack(_lines(gene_numbers.take(counts.indices[piece]), cells.take(rows[piece]), values))

            matrix.writelines(packers.map(packed, range(0, counts.nnz, _ENTRIES_PER_PIECE)))
            barcodes.write(pack(("\n".join(chunk.obs.index) + "\n").encode()))
            describe(chunk)

        matrix.write(_header(shape, 0))
        end = stream(simulation, local_parts(simulation), write_part)
        matrix.seek(0)
        matrix.write(_header(shape, end.entry))


def _header(shape: tuple[int, int], n_entries: int) -> bytes:
    """A padded comment makes its length the same for any number of entries."""
    sizes = f"{shape[0]} {shape[1]} {n_entries}"
    text = f"%%MatrixMarket matrix coordinate integer general\n{'% scmimic'.ljust(80 - len(sizes))}\n{sizes}\n"
    return gzip.compress(text.encode(), compresslevel=0, mtime=0)


def _decimal(numbers: NDArray[np.integer[Any]], end: str) -> NDArray[np.void]:
    """Positive numbers as texts of one length, with zero bytes in front."""
    width = len(str(numbers.max(initial=0)))
    text = np.full((len(numbers), width + 1), ord(end), np.uint8)
    for place in reversed(range(width)):
        tens = numbers // 10
        text[:, place] = (numbers - 10 * tens + ord("0")) * (numbers > 0)
        numbers = tens
    return text.view(f"V{width + 1}").ravel()


def _lines(*columns: NDArray[np.void]) -> bytes:
    """Twice as quick as SciPy's `mmwrite`."""
    return np.rec.fromarrays(columns).view(np.uint8).tobytes().translate(None, b"\0")
