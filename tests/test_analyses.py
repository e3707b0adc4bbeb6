"""The built-in analyses, against planted structure and plain NumPy."""

import subprocess
import sys

import anndata
import numpy as np
import pytest
import scmimic
from scipy import sparse
from scmimic import analyses
from scmimic.analyses._expression import Components
from sklearn.metrics import adjusted_rand_score, average_precision_score, silhouette_score


@pytest.fixture(scope="module")
def planted():
    """Types 0 to 2 are common, and 3 is rare. Each has genes of its own."""
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat([0, 1, 2, 3], [150, 120, 120, 10]))
    profiles = np.tile(np.geomspace(0.1, 30, 900), (4, 1))
    for profile in profiles[:3]:
        profile[rng.choice(500, 60, replace=False)] *= 6
    profiles[:, :6] = 0.01
    profiles[3, :6] = 30
    return anndata.AnnData(sparse.csr_matrix(rng.poisson(profiles[labels]))), labels, profiles[labels]


def test_components_are_those_of_the_dense_standardised_matrix(pilot):
    counts = pilot.X.toarray()
    logged = np.log1p(1e4 * counts / counts.sum(axis=1, keepdims=True))[:, 1:]
    standardised = np.minimum((logged - logged.mean(axis=0)) / logged.std(axis=0), 10)
    vectors, sizes, _ = np.linalg.svd(standardised - standardised.mean(axis=0), full_matrices=False)
    components = Components(pilot.X, 2, 0)
    np.testing.assert_allclose(np.abs(components.scores), np.abs(vectors[:, :2] * sizes[:2]), atol=0.01)
    np.testing.assert_allclose(components.project(pilot.X[:9]), components.scores[:9], atol=0.01)


@pytest.mark.parametrize(
    "cluster",
    [
        analyses.graph_clusters,
        lambda adata: analyses.consensus_clusters(adata, n_clusters=3, max_cells=120),
        analyses.consensus_clusters,
    ],
)
def test_clusterings_find_the_types_and_leave_the_counts(planted, cluster):
    adata, labels, _ = planted
    common = adata[labels < 3].copy()
    assert adjusted_rand_score(labels[labels < 3], cluster(common)) > 0.95
    assert (adata[labels < 3].X != common.X).nnz == 0


@pytest.mark.parametrize("name", ["pca", "ica", "tsne", "umap"])
def test_embeddings_part_the_types(planted, name):
    adata, labels, _ = planted
    assert silhouette_score(getattr(analyses, f"{name}_embedding")(adata[:120]), labels[:120]) > 0.5


def test_hashing_finds_the_platelets(dataset):
    adata = dataset("pbmc3k_10x")
    assert average_precision_score(adata.obs["cell_type"] == "Platelet", analyses.hashing_rarity(adata)) > 0.7


def test_gini_groups_are_the_rare_cells(planted):
    adata, labels, _ = planted
    np.testing.assert_array_equal(analyses.gini_rarity(adata) > 0, labels == 3)
    assert not analyses.gini_rarity(adata[labels < 3]).any()


def test_imputers_recover_masked_counts(planted):
    adata, _, means = planted
    masked = scmimic.mask(adata, proportion=0.2, rng=0)
    is_lost = (masked.layers["masked"].toarray() > 0) & (means > 3)
    for impute in (analyses.diffusion_imputed, analyses.mixture_imputed):
        imputed = impute(masked)
        assert np.corrcoef(np.log1p(imputed[is_lost]), np.log(means[is_lost]))[0, 1] > 0.7
        assert np.median(imputed[is_lost] / means[is_lost]) == pytest.approx(1, abs=0.35)
    is_kept = masked.X.toarray() > 0
    assert np.mean(imputed[is_kept] == masked.X.toarray()[is_kept]) > 0.99
    np.testing.assert_array_equal(analyses.binarised(masked).toarray(), is_kept)


@pytest.mark.parametrize("name", [name for name in analyses.__all__ if "umap" not in name])
def test_a_few_shallow_cells_work_and_scaled_data_are_refused(planted, name):
    shallow = scmimic.thin(planted[0][:8], 0.002, rng=0)
    shallow.X = sparse.vstack([shallow.X[:7], sparse.csr_matrix((1, 900), dtype=np.int32)], format="csr")
    result = getattr(analyses, name)(shallow)
    assert result.shape[0] == 8
    assert np.isfinite(result.sum())
    with pytest.raises(ValueError, match="negative"):
        getattr(analyses, name)(anndata.AnnData(-np.ones((8, 5))))


def test_the_default_paths_import_neither_scanpy_nor_numba():
    script = "import sys, scmimic._split; from scmimic.design import *; from scmimic.analyses import *; "
    script += "sys.exit(len({'scanpy', 'numba'} & sys.modules.keys()))"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
