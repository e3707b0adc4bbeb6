"""Cell Ranger's folder of Matrix Market and name files."""

import gzip
import io
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd
from scipy import sparse
from scipy.io import mmwrite

from .._simulation import Chunk, Simulation
from . import sidecars
from .stream import Offset, local_parts, stream, thread_count

FILES = ("matrix.mtx.gz", "barcodes.tsv.gz", "features.tsv.gz")
_BYTES_PER_PIECE = 2**22


def write(simulation: Simulation, folder: Path, compression: str | None) -> None:
    """Readers of this layout need gzip files, so without compression the text is stored in them as it is.

    Gzip files can be joined end to end, which lets threads pack them and the header be written last.
    """
    pack = partial(gzip.compress, compresslevel=1 if compression else 0, mtime=0)
    genes = simulation.model.genes
    shape = (len(genes), simulation.plan.n_cells)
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
            text = _entry_lines(chunk.counts, offset.cell, shape)
            pieces = (text[start : start + _BYTES_PER_PIECE] for start in range(0, len(text), _BYTES_PER_PIECE))
            matrix.writelines(packers.map(pack, pieces))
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


def _entry_lines(counts: sparse.csr_matrix, first_cell: int, shape: tuple[int, int]) -> memoryview:
    entries = counts.tocoo(copy=False)
    cells = entries.row.astype(sparse.get_index_dtype(maxval=shape[1])) + first_cell
    buffer = io.BytesIO()
    mmwrite(buffer, sparse.coo_array((entries.data, (entries.col, cells)), shape=shape), symmetry="general")
    buffer.seek(0)
    while buffer.readline().startswith(b"%"):
        pass
    return memoryview(buffer.getvalue())[buffer.tell() :]
