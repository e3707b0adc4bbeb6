"""Every study works on every kind of model: with positions, conditions, batches and donors."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scmimic
from scmimic import design

KINDS = {
    "pseudotime": {"pseudotime": "time"},
    "lineages": {"pseudotime": ["early", "late"]},
    "sections": {"spatial": "spatial", "section": "slide"},
    "three_conditions": {"condition": "dose"},
    "nested_donors": {"condition": "arm", "donor": "mouse", "batch": "slide"},
    "all": {"pseudotime": ["early", "late"], "condition": "dose", "donor": "mouse", "batch": "slide"},
}
ONCE = {"replicates": 1, "rng": 0}
PLANTED = {"log2_fold_change": 1.5, "fraction": 0.2}


@pytest.fixture(scope="module")
def tissue():
    """Genes follow time. Type "a" is on the late lineage alone, where every tenth gene is three times as high."""
    rng = np.random.default_rng(0)
    obs = pd.DataFrame({"cell_type": rng.choice(["a", "b", "c"], 900), "time": rng.random(900)}).rename("c{}".format)
    is_late = (obs["cell_type"] == "a") | (rng.random(900) < 0.25)
    obs = obs.assign(early=obs["time"].mask(is_late), late=obs["time"].where(is_late), mouse=rng.integers(6, size=900))
    obs = obs.assign(slide=rng.integers(2, size=900), dose=rng.integers(3, size=900), arm=obs["mouse"] % 2)
    profiles = rng.lognormal(1, 0.7, (3, 80))[pd.factorize(obs["cell_type"])[0]]
    means = profiles * np.exp(np.outer(obs["time"] - 0.5, rng.normal(0, 1, 80)))
    means[is_late.to_numpy(), ::10] *= 3
    points = np.column_stack([obs["time"], rng.random(900)])
    return anndata.AnnData(rng.poisson(means), obs=obs, obsm={"spatial": points})


@pytest.fixture(scope="module", params=KINDS)
def model(tissue, request):
    options = {"reads_per_cell": 5_000, "saturation": 0.5, **KINDS[request.param]}
    return scmimic.fit(tissue, cell_type="cell_type", rng=0, **options)


@pytest.mark.parametrize(
    "layout",
    [
        {"groups": ("a", "b"), **PLANTED},
        {"groups": ("b", "a"), "pooled": True},
        {"cell_type": "a", "n_donors": 6, "log2_sd": 0.1, **PLANTED},
        {"cell_type": "b", "n_donors": 6, "log2_sd": 0.1, "paired": True, **PLANTED},
    ],
)
def test_de_finds_the_planted_genes_and_few_others(model, layout):
    row = design.de_power(model, n_cells=400, replicates=3, rng=0, **layout).table.iloc[0]
    assert row["recall"] > 0.8
    assert row["realised_fdr"] < 0.15


def test_the_compared_cells_are_like_those_of_their_types(tissue):
    model, seen = scmimic.fit(tissue, cell_type="cell_type", rng=0, **KINDS["lineages"]), []

    def watch(adata, groupby):
        seen.append(adata.to_df().groupby(adata.obs[groupby], observed=True).mean())
        return np.ones(adata.n_vars)

    design.de_power(model, groups=("a", "b"), n_cells=3_000, truth="effect_score", n_de_genes=9, test=watch, **ONCE)
    real = tissue.to_df().groupby(tissue.obs["cell_type"], observed=True).mean()
    np.testing.assert_allclose(seen[0], real.loc[["a", "b"]], rtol=0.2)


def test_a_sample_is_a_donor_in_a_condition(model):
    def sizes(_, adata):
        samples = adata.obs.groupby(adata.obs.columns.intersection(["donor", "condition"]).tolist(), observed=True)
        return {"cells": samples.size().mean(), "in_all": adata.n_obs}

    row = design.run(model, {"n_cells": 120, "n_donors": 3, "log2_sd": 0.1}, len, sizes, **ONCE).table.iloc[0]
    assert (row["cells"], row["in_all"]) == (120, row["total_cells"])


def test_the_other_studies(model):
    assert design.clustering(model, n_cells=150, **ONCE).table["ari"].item() > 0.6
    rare = design.rare_cells(model, rare="a", share=0.05, n_cells=400, detect="hashing", **ONCE).best()
    assert rare["n_rare"] == pytest.approx(20, abs=12)
    zeros = design.zeros(model, proportion=0, impute="observed", n_cells=300, replicates=4, rng=0).table.iloc[0]
    assert zeros["ari"] > 0.6
    assert min(zeros["precision"], zeros["recall"]) > 0.9
    prices = {"lane_price": 100, "price_per_million_reads": 4, "budget": 5_000, "n_cells": 200, "n_designs": 1}
    assert design.budget(model, goal="de", groups=("a", "b"), **prices, **ONCE).best()["f1"] > 0.5
