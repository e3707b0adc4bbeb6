"""The same cells with other counts."""

from copy import deepcopy

import pandas as pd
from anndata import AnnData

from ._counts import CountData, Counts
from ._rows import Rows


def with_counts(data: CountData, counts: Counts, rows: Rows) -> AnnData:
    """Copies the annotations. Layers, graphs and `raw` belong to the old counts, and are left out."""
    if not isinstance(data, AnnData):
        obs, var = pd.DataFrame(index=counts.obs.index.map(str)), pd.DataFrame(index=counts.genes)
        return AnnData(rows.to_scipy(), obs=obs, var=var)
    parts = {name: deepcopy(dict(getattr(data, name))) for name in ("obsm", "varm", "uns")}
    return AnnData(rows.to_scipy(), obs=data.obs.copy(), var=data.var.copy(), **parts)
