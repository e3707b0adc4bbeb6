"""The five masking schemes, and the mechanism behind zeros."""

from typing import get_args

import numpy as np
import pandas as pd
import pytest
import scmimic
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import optimize, sparse, special, stats
from scmimic._choices import Scheme

SCHEMES = get_args(Scheme)


@pytest.fixture(scope="module")
def counts():
    """With over a million non-zeros, so that it is masked in several pieces."""
    means = np.geomspace(0.05, 60, 600)
    return sparse.csr_matrix(
        np.random.default_rng(0).negative_binomial(2, 2 / (2 + means), (4_000, 600)), dtype=np.int32
    )


def masked_parts(counts, scheme, proportion, **options):
    masked = scmimic.mask(counts, scheme=scheme, proportion=proportion, **{"rng": 0, **options})
    return masked.X, masked.layers["masked"]


@pytest.mark.parametrize("scheme", SCHEMES)
def test_masks_remove_the_share_asked_for_and_are_nested(counts, scheme):
    lower = counts * 0
    for proportion in (0, 0.1, 0.11, 0.8, 1):
        kept, removed = masked_parts(counts, scheme, proportion)
        assert removed.nnz == round(proportion * counts.nnz) == counts.nnz - kept.nnz
        assert (kept + removed != counts).nnz == 0
        assert (removed - lower).min() == 0
        lower = removed
    first, second, other = (
        masked_parts(counts, scheme, 0.3, n_threads=n, rng=seed)[0] for n, seed in [(1, 0), (3, 0), (3, 1)]
    )
    assert (first != second).nnz == 0 < (first != other).nnz


@given(
    arrays(np.int32, array_shapes(min_dims=2, max_dims=2, max_side=9), elements=st.sampled_from([0, 1, 2, 2**31 - 1])),
    st.sampled_from(SCHEMES),
    st.floats(0, 1),
)
def test_any_small_matrix_is_masked_exactly(dense, scheme, proportion):
    kept, removed = masked_parts(dense, scheme, proportion)
    assert abs(removed.nnz - proportion * np.count_nonzero(dense)) <= 0.5
    np.testing.assert_array_equal((kept + removed).toarray(), dense)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_each_scheme_takes_the_counts_that_it_should(counts, scheme):
    kept, removed = (part.toarray() for part in masked_parts(counts, scheme, 0.4))
    positives, lost = counts.getnnz(0), np.count_nonzero(removed, axis=0)
    steepness = np.log(counts.sum(0).A1 / positives + 1.01) ** 2
    rate = optimize.brentq(lambda rate: positives @ np.exp(-rate * steepness) - 0.4 * counts.nnz, 0, 50)
    shares = np.exp(-rate * steepness) if scheme.endswith("per_gene") else np.full(600, 0.4)
    if scheme.startswith("random"):
        variances = positives * shares * (1 - shares)
        terms = ((lost - shares * positives) ** 2 / variances)[variances > 5]
        assert 0.001 < stats.chi2.sf(terms.sum(), len(terms) - 1) < 0.999
    elif scheme == "quantile_all":
        assert removed.max() <= kept[kept > 0].min()
    else:
        np.testing.assert_allclose(lost, shares * positives, atol=1.2)
    if scheme.startswith("quantile"):
        assert np.all(removed.max(0) <= np.where(kept > 0, kept, np.inf).min(0))
    else:
        assert removed[:, 300][removed[:, 300] > 0].mean() == pytest.approx(
            kept[:, 300][kept[:, 300] > 0].mean(), rel=0.1
        )
    # Ties are broken at random, not by position.
    assert np.count_nonzero(removed[:2_000]) == pytest.approx(np.count_nonzero(removed[2_000:]), rel=0.02)


def test_masking_keeps_the_annotations_and_the_input(model):
    cells = model.with_de(fraction=0.3, rng=0).simulate(50, rng=0)
    before = cells.X.copy()
    masked = scmimic.mask(cells, scheme="quantile_all", proportion=0.5)
    assert (before != cells.X).nnz == 0
    assert masked.obs.equals(cells.obs)
    assert masked.varm["log2_fold_change"].equals(cells.varm["log2_fold_change"])
    again = scmimic.mask(cells, scheme="quantile_all", proportion=0.5, rng=masked.uns["scmimic_mask"]["seed"])
    assert (again.X != masked.X).nnz == 0


@pytest.mark.parametrize(
    ("options", "message"), [({"proportion": 50}, "from 0 to 1"), ({"scheme": "lowest"}, "one of")]
)
def test_a_bad_mask_is_named(pilot, options, message):
    with pytest.raises(ValueError, match=message):
        scmimic.mask(pilot, **{"proportion": 0.5, **options})


def test_each_stage_makes_the_zeros_that_theory_predicts():
    on, off = np.array([0.1, 10, 0.1, 0, 2]), np.array([0.1, 0.1, 10, 1, 0])
    efficiency = pd.Series([0.9, 0.9, 0.3, 0.9, 0.5], index=list("abcde"))
    cells = scmimic.zero_sources(
        20_000,
        activation=2 * on,
        inactivation=2 * off,
        transcription=40,
        degradation=2,
        amplification=efficiency,
        reads_per_cell=50,
        rng=0,
    )
    layers = cells.layers
    assert list(cells.var_names) == list("abcde")

    def zero_share(rate):
        """Of a Poisson-Beta mixture."""
        return [*special.hyp1f1(on[:3], on[:3] + off[:3], -rate), 1, np.exp(-rate)]

    np.testing.assert_allclose(layers["biological_zero"].mean(0), zero_share(20), atol=0.012)
    np.testing.assert_allclose(
        (layers["biological_zero"] | layers["technical_zero"]).mean(0), zero_share(4), atol=0.012
    )
    expressed = [0, 1, 2, 4]
    growth = layers["amplified"].sum(0)[expressed] / layers["cdna"].sum(0)[expressed]
    np.testing.assert_allclose(growth, (1 + efficiency.iloc[expressed]) ** 14, rtol=0.08)
    library = layers["amplified"].sum(1, keepdims=True)
    missed = (1 - layers["amplified"] / np.maximum(library, 1)) ** 50 * (layers["cdna"] > 0)
    np.testing.assert_allclose(layers["sampling_zero"].mean(0), missed.mean(0), atol=0.012)
    labels = sum(layers[f"{kind}_zero"].astype(int) for kind in ("biological", "technical", "sampling"))
    np.testing.assert_array_equal(labels, cells.X.toarray() == 0)
    np.testing.assert_array_equal(cells.X.sum(1), 50 * (library > 0))


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"capture": 20}, ValueError, "capture of gene 0"),
        ({"transcription": np.nan}, ValueError, "transcription"),
        ({"activation": [1, 2], "capture": [0.1] * 3}, ValueError, "one for each gene"),
        ({"pcr_cycles": 99}, ValueError, "at most 35"),
        ({"n_cells": 10**12}, MemoryError, "fewer cells"),
    ],
)
def test_a_bad_mechanism_is_named(options, error, message):
    with pytest.raises(error, match=message):
        scmimic.zero_sources(**{"n_cells": 5, "activation": 1, "inactivation": 1, "reads_per_cell": 10, **options})
