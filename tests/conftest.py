import os
from functools import cache
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
import rdata
import scmimic
from hypothesis import settings
from scipy import sparse

SHARED = Path(os.environ.get("SCMIMIC_SHARED", Path(__file__).parents[2] / "shared"))

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def require():
    """Skips a test whose data or program is absent, except in CI, where all must run."""

    def check(is_present, what):
        if not is_present:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is absent")

    return check


@pytest.fixture(scope="session")
def shared(require):
    """The path of a public data file or an R reference value, which the repository does not hold."""

    def path(name):
        require((SHARED / name).exists(), f"{SHARED / name} (set SCMIMIC_SHARED to its folder)")
        return SHARED / name

    return path


@pytest.fixture(scope="session")
def dataset(shared):
    """A public data set by name. Do not change it: it is shared between tests."""
    return cache(lambda name: anndata.read_h5ad(shared(f"data/{name}.h5ad")))


@pytest.fixture(scope="session")
def glia(shared):
    """R fits each file on its own genes. Filling in zeros changes nothing, since unseen genes take no part."""
    states = ["astrocytes", "oligodendrocytes"]
    tables = [rdata.read_rds(shared(f"data/formats/{state}.rds")).to_pandas().T for state in states]
    counts = pd.concat(tables, ignore_index=True).fillna(0).rename(columns=str.strip, index=str)
    return scmimic.fit(counts, cell_type=np.repeat(states, list(map(len, tables))), method="scdesign", rng=0)


@pytest.fixture(scope="session")
def pilot():
    """400 made-up cells x 60 genes in three types, with varying depth and one shared programme."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(["B", "NK", "T"], [120, 80, 200]))
    base = np.geomspace(0.02, 40, 60)
    profiles = {name: base * rng.lognormal(0, 0.7, 60) for name in ["B", "NK", "T"]}
    means = np.array([profiles[label] for label in labels]) * rng.lognormal(0, 0.3, (400, 1))
    means *= np.exp(rng.normal(size=(400, 1)) * rng.normal(0, 0.3, 60))
    counts = rng.poisson(means * rng.gamma(4, 1 / 4, means.shape)).astype(np.int32)
    counts[:, 0] = 0
    return anndata.AnnData(
        sparse.csr_matrix(counts),
        obs=pd.DataFrame({"cell_type": pd.Categorical(labels)}, index=[f"c{i}" for i in range(400)]),
        var=pd.DataFrame(index=[f"g{i}" for i in range(60)]),
    )


@pytest.fixture(scope="session", params=["factor", "scdesign2", "scdesign"])
def method(request):
    return request.param


@pytest.fixture(scope="session")
def model(pilot, method):
    return scmimic.fit(pilot, cell_type="cell_type", method=method, rng=0)
