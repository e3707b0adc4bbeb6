"""Odd arguments give a result without NaN, or one of the errors that the manual names. Never a panic."""

import numpy as np
import pytest
import scmimic
from hypothesis import given, settings
from hypothesis import strategies as st

ERRORS = (ValueError, KeyError, TypeError, MemoryError)
ODD = st.sampled_from([0, 1, 2, 0.5, -1, 1e-300, 1e300, np.nan, np.inf, None, "B", "", True, (), [2, 1], {"g5": 1}])
CALLS = {
    "subset": {"cell_types": ["B"], "genes": ["g58", "g59"]},
    "without": {"effect": "batch"},
    "with_de": {"fraction": 0.5, "log2_fold_change": 1, "cell_types": None, "up": 0.5, "rng": 0},
    "with_top_differences": {"reference": "B", "other": "T", "n_genes": 5},
    "with_batches": {"n_batches": 2, "log2_sd": 0.3, "type_specific_sd": 0, "depth": 1, "proportions": None, "rng": 0},
    "with_donors": {"n_donors": 2, "log2_sd": 0.3, "response_sd": None, "paired": None, "proportions": None, "rng": 0},
    "with_path": {"n_states": 2, "up": 0.1, "down": 0.1, "fold_change": 2, "rng": 0},
    "simulate": {"n_cells": 9, "proportions": None, "counts_per_cell": None, "expected_counts": None, "rng": 0},
}


@pytest.mark.filterwarnings("ignore:among these genes")
@pytest.mark.parametrize("call", CALLS)
@settings(max_examples=100)
@given(data=st.data())
def test_methods_of_a_model(model, call, data):
    odd = data.draw(st.dictionaries(st.sampled_from(list(CALLS[call])), ODD, min_size=1, max_size=2))
    try:
        result = getattr(model, call)(**CALLS[call] | odd)
        cells = result.simulate(9, rng=0) if isinstance(result, scmimic.Model) else result
    except ERRORS:
        return
    assert cells.X.data.min(initial=1) > 0
    assert all(np.isfinite(values).all(axis=None) for values in [*cells.varm.values(), *cells.obsm.values()])
