"""Times an evaluation, its report and thinning: python benches/evaluate.py COUNTS.h5ad [N_CELLS]

With N_CELLS, both data sets are that many cells drawn from a model of COUNTS.
"""

import sys
import tempfile
import time
from pathlib import Path

import anndata
import scmimic


def timed(name, work):
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    print(f"{name:10} {time.perf_counter() - wall:6.2f} s, {time.process_time() - cpu:6.2f} s of CPU")
    return result


real = anndata.read_h5ad(sys.argv[1])
model = scmimic.fit(real, cell_type="cell_type", rng=0)
if len(sys.argv) > 2:
    real = model.simulate(int(sys.argv[2]), rng=0)
synthetic = model.simulate(real.n_obs, exact_shares=True, rng=1)
result = timed("evaluate", lambda: scmimic.evaluate(real, synthetic, cell_type="cell_type", model=model, rng=0))
with tempfile.TemporaryDirectory() as folder:
    timed("report", lambda: result.to_html(Path(folder, "report.html")))
timed("thin", lambda: scmimic.thin(real, 0.25, rng=0))
