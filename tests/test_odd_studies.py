"""Odd models, matrices, labels and parameters give sound scores, or an error of the product's own that says why."""

import inspect
import traceback
import warnings
from contextlib import contextmanager
from functools import cache

import anndata
import numpy as np
import pytest
import scmimic
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from scipy import sparse
from scmimic import analyses, design

ODD = st.sampled_from(
    [0, 1, 2, 3, 0.5, -1, 1e-300, 1e300, np.nan, np.inf, None, True, "a", "", (), [2, 1], ["a", "b"], {"a": 1}, len]
)
COUNTS = st.sampled_from([1, 0, 0, 2, 3, 9, 10**6])
MATRICES = arrays(np.int32, array_shapes(min_dims=2, max_dims=2, max_side=14), elements=COUNTS) | st.builds(
    lambda seed, shape, mean: np.random.default_rng(seed).poisson(mean, shape),
    st.integers(0, 9),
    st.tuples(st.integers(4, 40), st.integers(2, 30)),
    st.sampled_from([0.05, 1, 50]),
)
LOOP = {"replicates": 2, "rng": 0, "n_threads": None, "executor": None}
SAMPLE = {"n_cells": 30, **dict.fromkeys(["counts_per_cell", "total_counts", "reads_per_cell", "n_donors", "log2_sd"])}
PLANTED = {"log2_fold_change": 1, "fraction": 0.5, "genes": None, "balance": False, "test": None, "fdr": 0.05}
PRICES = {"lane_price": 9, "price_per_million_reads": 1, "price_per_sample": 0, "budget": 1e3, "target": None}
LANES = {"cells_per_lane": 50, "samples_per_lane": 1, "multiplets_per_thousand": 0.008}
SEARCH = {"metric": None, "n_cells": [20, 40], "reads_per_cell": 5e3, "n_donors": None, "n_designs": 2, **LOOP}
DONORS = {"n_donors": 3, "log2_sd": 0.2, "paired": None, "response_sd": None}
STUDIES = [
    (design.de_power, {"groups": ("a", "b"), "pooled": False, "proportions": None, **SAMPLE, **PLANTED, **LOOP}),
    (design.de_power, {"groups": ("a", "b"), "pooled": True, "proportions": None, **SAMPLE, **LOOP}),
    (design.de_power, {"groups": ("b", "a"), "truth": "effect_score", "n_de_genes": 2, **SAMPLE, **LOOP}),
    (design.de_power, {"cell_type": "a", "proportions": None, **SAMPLE, **DONORS, **PLANTED, **LOOP}),
    (design.clustering, {"cluster": None, "embed": "pca", "proportions": None, "pilot": None, **SAMPLE, **LOOP}),
    (design.rare_cells, {"rare": "b", "share": None, "detect": "gini", "pilot": None, **SAMPLE, **LOOP}),
    (
        design.zeros,
        {"scheme": "random_all", "proportion": 0.5, "impute": "observed", "cluster": None, "embed": "pca"}
        | {"test": "hurdle", "groups": None, "n_cells": 30, "n_de_genes": None, "layer": None, **LOOP},
    ),
    (design.budget, {"goal": "de", "groups": ("a", "b"), **PLANTED, **PRICES, **LANES, **SEARCH}),
    (design.budget, {"goal": "rare_cells", "rare": "b", "detect": "gini", **PRICES, **SEARCH}),
    (
        design.run,
        {"grid": {"n_cells": [5, 9]}, "analyse": len, "score": lambda n, _: n, "simulate": None, "visible": ()}
        | {"lower_is_better": (), **LOOP},
    ),
]
NAMES = [study.__name__ for study, _ in STUDIES]
quick = settings(max_examples=15)


@contextmanager
def refusal():
    """Lets pass the errors that the manual names, if the product raised them and not some library inside it."""
    try:
        with warnings.catch_warnings(action="ignore", category=design.StudyWarning):
            yield
    except (ValueError, KeyError, TypeError, MemoryError) as error:
        last = traceback.extract_tb(error.__traceback__)[-1]
        if "scmimic" not in last.filename or not any(word in last.line for word in ("raise ", "_core.", "_handle.")):
            raise


def changed(data, options):
    return options | data.draw(st.dictionaries(st.sampled_from(list(options)), ODD, min_size=1, max_size=2))


def labels_for(data, counts, names="abc"):
    return data.draw(st.lists(st.sampled_from(names), min_size=len(counts), max_size=len(counts)))


def check(study):
    """A score is missing only where the study says why."""
    assert "nan" not in "".join(answer.sentence for answer in study._answers(None, None)[0])
    assert not study.problems or "commonest error: ValueError" in repr(study)
    has_no_truth = study.truth is not None and not study.truth["is_de"].any()
    rows = study.table[study.table["n_failed"] == 0]
    scores = rows[rows.columns.intersection(["f1", "recall", "precision", "auprc", "score"])].to_numpy(float)
    assert has_no_truth or np.isfinite(scores).all()


@cache
def small_model():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.repeat(rng.lognormal(1, 1, (3, 25)), 30, axis=0))
    return scmimic.fit(counts, cell_type=np.repeat(list("abc"), 30), reads_per_cell=2e3, saturation=0.5, rng=0)


@cache
def result_of(at):
    study, options = STUDIES[at]
    return study(small_model(), **options)


@pytest.mark.parametrize(("study", "options"), STUDIES, ids=NAMES)
@quick
@given(data=st.data())
def test_odd_parameters(study, options, data):
    found = None
    with refusal():
        found = study(small_model(), **changed(data, options))
    if found is not None:
        check(found)


@pytest.mark.parametrize(("study", "options"), STUDIES, ids=NAMES)
@quick
@given(counts=MATRICES, data=st.data())
def test_odd_models(study, options, counts, data):
    effects = data.draw(st.sampled_from([[], [], ["condition"], ["donor"], ["batch"], ["pseudotime"]]))
    columns = {name: np.array(labels_for(data, counts, [0, 1, 2])) for name in effects}
    method, found = data.draw(st.sampled_from(["factor", "scdesign2", "scdesign"])), None
    labels, reads = np.resize(["a", "b"], len(counts)), {"reads_per_cell": 4.0 * counts.sum() + 1, "saturation": 0.5}
    with refusal():
        found = study(scmimic.fit(counts, cell_type=labels, method=method, rng=0, **reads, **columns), **options)
    if found is not None:
        check(found)


@quick
@given(counts=MATRICES, data=st.data())
def test_odd_real_cells(counts, data):
    real = {"cell_type": labels_for(data, counts), "replicates": 1, "rng": 0}
    for study in [
        lambda: design.zeros(counts, scheme="quantile_same", proportion=0.5, **real),
        lambda: design.clustering(small_model(), n_cells=20, pilot=counts, **real),
        lambda: design.rare_cells(small_model(), rare="a", n_cells=20, pilot=counts, **real),
    ]:
        with refusal():
            check(study())


@pytest.mark.parametrize("at", [0, 4, 6, 7, 9], ids=NAMES.__getitem__)
@pytest.mark.parametrize("method", ["answer", "best", "smallest", "plot"])
@quick
@given(data=st.data())
def test_methods_of_a_result(at, method, data):
    study = result_of(at)
    names = st.sampled_from([*study.table.columns[:12], *study.breakdowns])
    own = {"answer": ["target"], "best": [], "smallest": ["target"], "plot": ["x"]}[method]
    options = data.draw(st.dictionaries(st.sampled_from(["metric", *own]) | names, ODD | names, max_size=2))
    required = {"metric": study._metric(None), "target": 0.5} if method == "smallest" else {}
    with refusal():
        result = getattr(study, method)(**required | options)
        assert "nan" not in getattr(result, "sentence", "")


@pytest.mark.parametrize("at", [1, 5, 6, 8], ids=NAMES.__getitem__)
@settings(max_examples=3)
@given(options=st.dictionaries(st.sampled_from(["metric", "target"]), ODD, min_size=1))
def test_a_report_is_whole_or_absent(at, options, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "study.html"
    with refusal():
        result_of(at).to_html(path, **options)
    assert not path.exists() or "<table" in path.read_text()


@given(counts=MATRICES, data=st.data())
def test_de_test(counts, data):
    test = data.draw(st.sampled_from(["wilcoxon", "t_nonzero", "hurdle", "nb", "proportion", "pseudobulk"]))
    options = {"groupby": labels_for(data, counts, "ab"), "test": test, "donor": labels_for(data, counts, "wxyz")}
    with refusal():
        p_values = design.de_test(counts, **changed(data, options) if data.draw(st.booleans()) else options)
        assert p_values.dropna().between(0, 1).all()


@given(data=st.data())
def test_pilot_differences_and_cells_to_capture(data):
    with refusal():
        options = changed(data, {"model": small_model(), "groups": ("a", "b"), "cell_type": None})
        assert np.isfinite(design.pilot_differences(**options)).all()
    with refusal():
        options = changed(data, {"n_rare": 5, "share": 0.1, "certainty": 0.9, "n_donors": 2})
        assert design.cells_to_capture(**options) >= options["n_rare"]


# UMAP spends a minute compiling.
@pytest.mark.parametrize("name", [name for name in analyses.__all__ if "umap" not in name])
@quick
@given(counts=MATRICES, data=st.data())
def test_analyses(name, counts, data):
    analysis = getattr(analyses, name)
    form = data.draw(st.sampled_from([np.array, sparse.csr_matrix, sparse.csc_array, lambda values: values / 3]))
    adata = anndata.AnnData(form(counts))
    options = {"adata": adata, **(analysis.__kwdefaults__ or {})}
    with refusal():
        result = analysis(**changed(data, options) if data.draw(st.booleans()) else options)
        assert result.shape[0] == adata.n_obs
        assert np.isfinite(result.sum())
        assert "embedding" not in name or result.shape[1] == 2


def public_calls():
    for module in (design, analyses):
        for member in (getattr(module, name) for name in module.__all__):
            own = (
                [each for name, each in vars(member).items() if name[0] != "_"] if inspect.isclass(member) else [member]
            )
            yield from filter(inspect.isfunction, own)


@pytest.mark.parametrize("call", list(public_calls()), ids=lambda call: call.__qualname__)
def test_options_are_keywords_and_documented(call):
    parameters = [each for name, each in inspect.signature(call).parameters.items() if name != "self"]
    section = inspect.getdoc(call).partition("----------\n")[2].partition("\n\n")[0]
    documented = [name.strip("*") for line in section.splitlines() if line[0] != " " for name in line.split(", ")]
    assert sorted(documented) == sorted(each.name for each in parameters)
    assert all(each.kind is each.KEYWORD_ONLY for each in parameters[1:] if each.default is not each.empty)
