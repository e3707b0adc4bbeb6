"""Every container gives the same model, and bad input gives one clear error."""

import anndata
import numpy as np
import pandas as pd
import pytest
import scmimic
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from matrices import with_stored_zeros_and_duplicates
from scipy import sparse

CONTAINERS = {
    **{dtype: lambda x, dtype=dtype: x.astype(dtype) for dtype in ["uint16", "int64", "uint64", "float16", ">f8"]},
    "fortran": np.asfortranarray,
    "lists": np.ndarray.tolist,
    "csr float32": lambda x: sparse.csr_array(x, dtype=np.float32),
    "csc": sparse.csc_matrix,
    "coo": sparse.coo_array,
    "untidy csr": with_stored_zeros_and_duplicates,
    "frame": pd.DataFrame,
    "nullable frame": lambda x: pd.DataFrame(x).astype("Int32"),
    "sparse frame": lambda x: pd.DataFrame.sparse.from_spmatrix(sparse.csc_matrix(x)),
}


@pytest.mark.parametrize("container", CONTAINERS)
def test_every_container_gives_the_same_model(pilot, container):
    counts, labels = pilot.X.toarray(), pilot.obs["cell_type"].to_numpy()
    expected = scmimic.fit(sparse.csr_matrix(counts), cell_type=labels, rng=0)
    assert scmimic.fit(CONTAINERS[container](counts), cell_type=list(labels), rng=0) == expected


def test_the_input_is_not_changed(pilot):
    counts = with_stored_zeros_and_duplicates(pilot.X.toarray())
    before = counts.data.copy(), counts.indices.copy()
    scmimic.fit(counts, rng=0)
    np.testing.assert_array_equal((counts.data, counts.indices), before)


def test_layers_views_and_label_columns(pilot, model, method):
    def fit(data, **options):
        return scmimic.fit(data, **{"cell_type": "cell_type", "method": method, "rng": 0, **options})

    layered = anndata.AnnData(pilot.X * 0.5, obs=pilot.obs, var=pilot.var, layers={"counts": pilot.X})
    assert fit(layered, layer="counts") == model
    assert fit(pilot.to_df().assign(cell_type=pilot.obs["cell_type"])) == model
    assert fit(pilot, cell_type=pilot.obs["cell_type"].sample(frac=1, random_state=0)) == model
    view = pilot[pilot.obs["cell_type"] != "NK", np.arange(50, 5, -1)]
    assert fit(view) == fit(view.copy())
    assert fit(view).cell_types == ["B", "T"]


def test_labels_that_are_numbers_become_text(pilot):
    model = scmimic.fit(pilot, cell_type=np.arange(400) % 11, rng=0)
    assert model.cell_types == [str(label) for label in range(11)]
    assert list(model.simulate({10: 2}, rng=0).obs["cell_type"]) == ["10", "10"]


@pytest.mark.parametrize(
    ("value", "cause"),
    [(-1, "negative"), (np.nan, "NaN"), (np.inf, "at most"), (2.0**31, "at most"), (0.5, "normalised.*round_counts")],
)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_a_bad_value_is_named_with_its_gene_and_cell(pilot, container, value, cause):
    counts = pilot.X.toarray().astype(float)
    counts[377, 12] = value
    with pytest.raises(ValueError, match=f"gene 'g12' in cell 'c377'.*{cause}"):
        scmimic.fit(anndata.AnnData(container(counts), obs=pilot.obs, var=pilot.var))


def test_normalised_data_point_to_the_counts(pilot):
    adata = pilot.copy()
    adata.raw = pilot
    adata.X = adata.X.log1p()
    adata.layers["scaled"] = adata.X * 0.3
    with pytest.raises(ValueError, match=r"normalised; use adata\.raw\.to_adata\(\)"):
        scmimic.fit(adata)
    adata.layers["umis"] = pilot.X
    with pytest.raises(ValueError, match="normalised; use layer='umis'"):
        scmimic.fit(adata)


def test_count_estimates_are_rounded_on_request(pilot):
    counts = pilot.X.toarray()
    estimates = counts + np.random.default_rng(0).uniform(0, 0.49, counts.shape)
    assert scmimic.fit(estimates, round_counts=True, rng=0) == scmimic.fit(counts, rng=0)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"cell_type": "leiden"}, KeyError, "'leiden' is not a column.*'cell_type'"),
        ({"cell_type": ["B"] * 399}, ValueError, "399 labels, but there are 400"),
        ({"cell_type": ["B"] * 398 + [None, " "]}, ValueError, "2 of 400 cells have no cell_type label.*'c398'"),
        ({"cell_type": 3}, TypeError, "column name or one label"),
        ({"layer": "counts"}, KeyError, "no layer is named 'counts'"),
        ({"method": "splatter"}, ValueError, "method must be one of"),
        ({"family": "zero"}, ValueError, "family must be one of"),
        ({"test_level": 0}, ValueError, "test_level"),
        ({"test_level": np.nan}, ValueError, "test_level"),
        ({"min_cells": 2**40}, ValueError, "min_cells"),
        ({"copula": "False"}, TypeError, "copula must be True or False"),
        ({"n_threads": 0}, ValueError, "n_threads"),
        ({"rng": -1}, ValueError, "rng"),
    ],
)
def test_a_bad_argument_is_named(pilot, options, error, message):
    with pytest.raises(error, match=message):
        scmimic.fit(pilot, **options)


@pytest.mark.parametrize(
    ("counts", "error", "message"),
    [
        (np.zeros((0, 5)), ValueError, "empty: 0 cells x 5 genes"),
        (sparse.csr_matrix((5, 0)), ValueError, "empty: 5 cells x 0 genes"),
        (np.zeros((4, 5)), ValueError, "every count is zero"),
        (np.ones(5), ValueError, "matrix of cells x genes"),
        (np.ones((2, 2), complex), TypeError, "real numbers"),
        (np.ma.masked_equal([[1, 2]], 2), ValueError, "missing"),
        (pd.DataFrame({"gene": ["a"], "cell": [1]}), TypeError, "not numbers: 'gene'"),
        (anndata.AnnData(shape=(2, 2)), ValueError, "no X"),
        ("counts.h5ad", TypeError, "must be an AnnData"),
    ],
)
def test_a_bad_matrix_is_named(counts, error, message):
    with pytest.raises(error, match=message):
        scmimic.fit(counts)


@pytest.mark.parametrize("method", ["factor", "scdesign2"], indirect=True)
def test_empty_cells_and_tiny_types_are_kept(pilot, method):
    counts = pilot.X.toarray()
    counts[:5] = 0
    labels = ["empty"] * 3 + ["many"] * 394 + ["one", "two", "two"]
    cells = scmimic.fit(counts, cell_type=labels, method=method, rng=0).simulate(dict.fromkeys(labels, 500), rng=0)
    depth = pd.Series(cells.X.sum(1).A1).groupby(cells.obs["cell_type"].to_numpy()).mean()
    np.testing.assert_allclose(depth, pd.Series(counts.sum(1)).groupby(labels).mean(), rtol=0.1)


@pytest.mark.parametrize("method", ["factor", "scdesign2"], indirect=True)
@given(
    arrays(np.int64, array_shapes(min_dims=2, max_dims=2, max_side=12), elements=st.sampled_from([0, 1, 2, 90, 10**6])),
    st.integers(1, 4),
)
def test_any_small_matrix_fits_and_simulates(method, counts, n_types):
    counts[0, 0] += 1
    model = scmimic.fit(counts, cell_type=np.arange(len(counts)) % n_types, method=method, rng=0)
    marginals = model.marginals()
    assert not marginals.isna().any(axis=None)
    assert np.isfinite(marginals["mu"]).all()
    assert model.simulate(10, rng=0).shape == (10, counts.shape[1])
