"""Times scDesign on the paper's two cell states: python benches/scdesign.py FOLDER_WITH_THE_RDS_FILES."""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import rdata
import scmimic

STATES = ["astrocytes", "oligodendrocytes"]
REPLICATES = 5


def main(folder: Path) -> None:
    tables = [rdata.read_rds(folder / f"{state}.rds").to_pandas().T for state in STATES]
    counts = pd.concat(tables, ignore_index=True).fillna(0).rename(index=str)
    started = time.process_time()
    model = scmimic.fit(counts, cell_type=np.repeat(STATES, list(map(len, tables))), method="scdesign", n_threads=1)
    print(f"fit of both states: {time.process_time() - started:.3f} s of CPU")
    for n_cells in (64, 128, 256, 512, 1024):
        started = time.process_time()
        for seed in range(REPLICATES):
            for state in STATES:
                model.simulate({state: n_cells}, total_counts=1e8, rng=seed, n_threads=1)
        seconds = (time.process_time() - started) / REPLICATES
        n_entries = n_cells * model.summary()["n_genes"].sum()
        print(f"{n_cells:5} cells a state: {seconds:.3f} s of CPU, {1e9 * seconds / n_entries:.1f} ns an entry")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
