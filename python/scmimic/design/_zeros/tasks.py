"""One replicate of a study of zeros: the masked cells, and the scores of three analyses."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.typing import NDArray
from scipy import sparse

from ..._rows import to_csr
from ..._zeros import mask
from ...analyses._expression import values_in
from .._analyses import Analysis
from .._clustering import cluster_scores, embedding_scores
from .._de.scores import accuracy, adjusted
from .._de.tests import BUILT_IN, Test, Tested
from .._experiment import blinded
from .._grid import Design, child_seed
from .._library import simulate_sample

UNMASKED = "none"
FDR = 0.05
# The parts of a replicate from a model: all types, and the two that are tested.
TYPES, GROUPS = "types", "groups"


@dataclass(frozen=True)
class Cells:
    # By part: a model and the sample to draw, or real cells.
    sources: Mapping[str | None, tuple[Any, Design | None]]
    is_de: NDArray[np.bool_]

    def masked(self, design: Design, seed: int) -> AnnData:
        """Without the genes that no cell expresses and no test should find, which imputers would store densely."""
        source, sample = self.sources[part := design.get("part")]
        adata = source if sample is None else simulate_sample(source, sample, seed)
        kept = self.is_de | (adata.X.getnnz(axis=0) > 0)
        counts = adata.X[:, kept]
        if (scheme := design["scheme"]) != UNMASKED:
            rng = child_seed(seed, "mask")
            counts = mask(counts, scheme=scheme, proportion=design["proportion"], rng=rng, n_threads=1).X
        var = pd.DataFrame({"is_de": self.is_de}, adata.var_names)[kept]
        return AnnData(counts, obs=adata.obs.copy(), var=var, uns={"seed": seed, "part": part})


@dataclass(frozen=True)
class Tasks:
    cluster: Analysis | None
    embed: Analysis | None
    test: Test | None
    groups: list[str]

    def score(self, prepared: Any, adata: AnnData) -> dict[str, float]:
        if np.shape(prepared) != adata.shape:
            raise ValueError(f"an imputer must give cells x genes, {adata.shape}, not {np.shape(prepared)}")
        values, seed, part = values_in(AnnData(to_csr(prepared))), adata.uns["seed"], adata.uns["part"]
        scores: dict[str, float] = {}
        for analysis, score in [(self.cluster, cluster_scores), (self.embed, embedding_scores)]:
            if analysis is not None and part != GROUPS:
                scores |= score(analysis(blinded(values.copy(), adata.obs[[]], adata.var_names, seed)), adata)
        if self.test is not None and part != TYPES:
            of_calls = accuracy(self.calls(values, adata, seed), adata.var["is_de"].to_numpy())
            scores |= {name: of_calls[name] for name in ("precision", "recall", "f1")}
        return scores | {"zero_share": 1 - adata.X.nnz / np.prod(adata.shape)}

    def calls(self, values: sparse.csr_matrix, adata: AnnData, seed: int) -> NDArray[np.bool_]:
        is_compared = adata.obs["cell_type"].isin(self.groups).to_numpy()
        values, test = values[is_compared], self.test
        if not callable(test):
            name = "proportion" if (values.data == 1).all() else str(test)
            if (values.data % 1).any():
                # The built-in tests take whole numbers, and all but the count model go by shares of a cell's total.
                values = (values * (1 if name == "nb" else min(100, 2**30 / values.max()))).rint()
            test = BUILT_IN[name]
        labels = adata.obs.loc[is_compared, "cell_type"].cat.remove_unused_categories().to_frame()
        return adjusted(Tested(test, "cell_type")(blinded(values, labels, adata.var_names, seed))) <= FDR
