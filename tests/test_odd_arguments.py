"""Odd matrices, labels and arguments give a sound result, or an error of ours. Never a panic or a library's error."""

import gzip
import pickle
import traceback
from contextlib import contextmanager
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
import scmimic
from hypothesis import given, settings
from hypothesis import strategies as st
from matrices import with_stored_zeros_and_duplicates
from scipy import sparse

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
quick = settings(max_examples=12)
PACKAGE = Path(scmimic.__file__).parent


@contextmanager
def refused_or_done():
    """An error must be of a kind that the manual names, and have been raised on purpose, by us or by the engine."""
    try:
        yield
    except (ValueError, KeyError, TypeError, MemoryError, OSError) as error:
        cause = error
        while (origin := traceback.extract_tb(cause.__traceback__)[-1]).name == "blaming":
            cause = cause.__context__
        is_ours = PACKAGE in Path(origin.filename).parents
        if not (is_ours and any(mark in origin.line for mark in ("raise ", "_core.", "_handle.", "self.plan."))):
            raise


def assert_sound(result):
    if isinstance(result, scmimic.Model):
        assert pickle.loads(pickle.dumps(result)) == result
        assert repr(result)
        for part in (result.marginals().replace(np.inf, 0), result.summary(), result.simulate(9, rng=0)):
            assert_sound(part)
    elif isinstance(result, anndata.AnnData):
        counts = result.to_memory().X
        assert counts.data.min(initial=1) > 0
        for part in (result.obs.filter(["size_factor", "pseudotime"]), *result.varm.values(), *result.obsm.values()):
            assert_sound(pd.DataFrame(part))
    elif isinstance(result, scmimic.Evaluation):
        assert "nan" not in repr(result).split()
        assert_sound(result.table.query("metric in ('auc', 'milisi')"))
    elif isinstance(result, pd.DataFrame | pd.Series | float):
        table = pd.DataFrame([result] if isinstance(result, float) else result)
        assert table.notna().all(axis=None)
        assert np.isfinite(table.select_dtypes("number")).all(axis=None)


CONTAINERS = [
    np.asarray,
    sparse.csr_matrix,
    sparse.csc_array,
    with_stored_zeros_and_duplicates,
    lambda x: x > 0,
    lambda x: x.astype(np.float32),
]
LEVELS = [["B"], [1, 2.5, 3], [True, False], range(99), ["B", "T", None], ["1", 1, "B_1", "B"]]
NAMES = ["Müller 细胞", "NK/T", "$x^$", "overall", "real", "=1", "_index"]


@st.composite
def cells(draw):
    """An AnnData with labels and positions. Few things are odd at once, so that the first check does not end it."""
    random = draw(st.randoms(use_true_random=True))
    rng = np.random.default_rng(random.getrandbits(32))

    def mostly(usual, *odd):
        return usual if random.random() < 0.75 else random.choice(odd)

    n_cells, n_genes = mostly(random.choice([24, 70]), 0, 1, 2, 3, 12), mostly(random.choice([12, 110]), 0, 1, 2, 3)
    means = mostly(3, 0, 0.01, 0.1, 1e3, 1e8) * rng.lognormal(0, 0.5, (n_cells, 1)) * rng.random(n_genes)
    counts = mostly(rng.poisson(means), np.ceil(means[:1]) + 0 * means, np.eye(n_cells, n_genes)).astype(float)
    counts[: mostly(0, 1, 7, 20)] = 0
    counts[-1:, -1:] = mostly(0, 10**6, 2**31 - 1, random.choice([2**31, np.nan, -1, 0.5]))

    def labels():
        levels = np.array(mostly(["B", "T"], *LEVELS, NAMES, NAMES), object)
        return levels[mostly(rng.integers(0, 99, n_cells), np.arange(n_cells), np.arange(n_cells) // 11) % len(levels)]

    places = rng.random((n_cells, 2))
    places = mostly(places, places.round(), places**40, places + 1e9, places * random.choice([0, 1e-300, 1e30, 1e300]))
    obs = pd.DataFrame({name: labels() for name in ("cell_type", "condition", "batch", "donor", "section")})
    obs = obs.assign(pseudotime=places[:, 0], other=np.where(np.arange(n_cells) % 3, places[:, 1], np.nan))

    def names(prefix, length):
        return pd.Index(np.arange(length) % mostly(999, 999, 5)).map(f"{prefix}{{}}".format).astype(object)

    matrix, var = random.choice(CONTAINERS)(counts), pd.DataFrame(index=names("g", n_genes))
    return anndata.AnnData(matrix, obs=obs.set_axis(names("c", n_cells)), var=var, obsm={"spatial": places})


COVARIATES = st.sets(st.sampled_from(["cell_type", "condition", "batch", "donor"]), max_size=3)
POSITIONS = [{}, {"pseudotime": "pseudotime"}, {"spatial": "spatial"}]
PARTS = [{"pseudotime": ["pseudotime", "other"]}, {"spatial": "spatial", "section": "section"}]


@settings(max_examples=25)
@given(cells(), COVARIATES, st.sampled_from([{}, {}, *POSITIONS, *PARTS]), st.data())
def test_fit_and_then_any_call(method, adata, covariates, positions, data):
    with refused_or_done():
        model = scmimic.fit(adata, **{name: name for name in covariates}, **positions, method=method, rng=0)
        assert_sound(model)
        names = {"B": model.cell_types[0], "T": model.cell_types[-1], "g58": model.genes[0], "g59": model.genes[-1]}
        for call in data.draw(st.lists(st.sampled_from(list(METHODS)), min_size=4, max_size=4)):
            with refused_or_done():
                run(getattr(model, call), {key: renamed(value, names) for key, value in METHODS[call].items()})


def renamed(value, names):
    if isinstance(value, list):
        return [renamed(each, names) for each in value]
    return names.get(value, value) if isinstance(value, str) else value


def run(call, arguments):
    result = call(**arguments)
    # These are documented to hold NaN.
    if call.__name__ not in ("effect_scores", "curve_tests"):
        assert_sound(result)
    return result


TABLE = pd.DataFrame({"cell_type": ["B", "T"], "gene": "g59", "mean": 2.0, "size_factor": 1.0, "batch": 0})
REQUEST = {"n_cells": 9, "rng": 0, "n_threads": 1}
OPTIONS = dict.fromkeys(["proportions", "counts_per_cell", "total_counts"]) | {
    "exact_shares": False,
    "exact_total": False,
}
METHODS = {
    "correlation": {"cell_type": "B", "genes": ["g58", "g59"]},
    "curve_tests": {"cell_type": "B"},
    "curves": {"genes": ["g59"], "at": None, "relative": False},
    "effect": {"effect": "batch", "cell_type": "B"},
    "effect_scores": {"first": "B", "second": "T"},
    "loadings": {"cell_type": "B", "genes": None},
    "log2_sd": {"effect": "batch"},
    "plot_curves": {"genes": ["g59"], "cell_type": None},
    "samples": {},
    "simulate": REQUEST | OPTIONS | {"expected_counts": ["g59"]},
    "simulate_lazy": REQUEST | OPTIONS | {"expected_counts": None},
    "simulate_separately": REQUEST | {"n_cells": {"B": 3}, "total_counts": 50, "by": "cell_type"},
    "subset": {"cell_types": ["B"], "genes": ["g58", "g59"]},
    "with_batches": {"n_batches": 2, "log2_sd": 0.3, "type_specific_sd": 0, "depth": 1, "proportions": None, "rng": 0},
    "with_de": {"fraction": None, "genes": None, "log2_fold_change": 1, "cell_types": None, "up": 0.5, "rng": 0},
    "with_donors": {"n_donors": 2, "log2_sd": 0.3, "response_sd": None, "paired": None, "proportions": None, "rng": 0},
    "with_flat": {"genes": ["g59"]},
    "with_marginals": {"table": TABLE[["cell_type", "gene", "mean"]]},
    "with_new_genes": {"n_genes": None, "means": None, "cell_type": "B", "rng": 0},
    "with_path": {"n_states": 2, "fraction": 0.2, "fold_change": 2, "up": 0.5, "rng": 0},
    "with_top_differences": {"reference": "B", "other": "T", "n_genes": 5},
    "without": {"effect": "batch"},
    "without_correlation": {},
    "without_zero_inflation": {},
}
COUNTS = {"layer": None, "round_counts": False}
SCORING = COUNTS | {"cell_type": "cell_type", "pseudotime": None, "spatial": None, "max_cells": 12, "rng": 0}
FUNCTIONS = {
    "compare": SCORING | {"methods": ["factor"], "shared_only": False},
    "evaluate": SCORING | {"synthetic_cell_type": None, "train": None, "model": None, "n_threads": 1},
    "fit": dict.fromkeys(["cell_type", "condition", "donor", "pseudotime", "lineage_weights", "spatial", "section"])
    | {"method": "factor", "family": "auto", "reads_per_cell": None, "saturation": None, "test_level": 0.05}
    | {"zero_cutoff": 0.8, "min_cells": 3, "max_nonzeros": 1e6, "rng": 0, "n_threads": 1, **COUNTS},
    "mask": COUNTS | {"scheme": "quantile_per_gene", "proportion": 0.5, "rng": 0, "n_threads": 1},
    "refine": COUNTS | {"cell_type": None, "max_groups": None, "tolerance": 0.01, "umi": True, "rng": 0},
    "rogue": COUNTS | {"umi": True},
    "thin": COUNTS | {"fraction": 0.5, "rng": 0, "n_threads": 1},
}
RATES = dict.fromkeys(["activation", "inactivation", "transcription", "degradation", "capture", "amplification"], 0.5)

NUMBERS = [0, 1, 2, 0.5, -1, 1e-300, 1e300, 10**400, np.nan, np.inf, np.float32(0.25), np.int64(3), None, True]
ODD = [
    *NUMBERS,
    *["B", "", "cell_type", (), [2, 1], ["B", "B"], [None], np.ones((2, 3)), {}, {"g5": 1}, {"B": "x"}],
    *[{"B": 0}, pd.Series([1, 2], ["B", "B"]), TABLE, TABLE[:0], TABLE[[]], TABLE.assign(size_factor="x")],
    *[TABLE[["gene"]].assign(mean=mean) for mean in ("x", np.nan, -1, 1e300)],
    *[TABLE.assign(size_factor=np.nan), pd.concat([TABLE, TABLE], axis=1)],
]


def with_odd_values(data, arguments):
    odd = st.dictionaries(st.sampled_from(list(arguments)), st.sampled_from(ODD), min_size=1, max_size=2)
    return arguments | data.draw(odd)


def data_for(call, adata):
    return {"real": adata, "synthetic": adata[::-1]} if call == "evaluate" else {"adata": adata}


def test_no_call_is_left_out():
    methods = {name for name in dir(scmimic.Model) if callable(getattr(scmimic.Model, name)) and name[0] != "_"}
    assert methods - METHODS.keys() == {"marginals", "summary", "save", "simulate_to"}


@pytest.mark.parametrize("call", [name for name in FUNCTIONS if name != "fit"])
@quick
@given(adata=cells(), positions=st.sampled_from(POSITIONS))
def test_odd_data(call, adata, positions):
    arguments = FUNCTIONS[call] | (positions if "spatial" in FUNCTIONS[call] else {})
    with refused_or_done():
        run(getattr(scmimic, call), data_for(call, adata) | arguments)


@pytest.fixture(scope="module")
def models(pilot):
    options = {"cell_type": "cell_type", "batch": np.arange(400) % 2, "rng": 0}
    return {
        "factor": scmimic.fit(pilot, **options),
        "scdesign": scmimic.fit(pilot, method="scdesign", **options),
        "curves": scmimic.fit(pilot, pseudotime=np.arange(400), **options),
    }


@pytest.mark.parametrize("call", [name for name in METHODS if METHODS[name]])
@quick
@given(data=st.data())
def test_odd_arguments_of_methods(models, call, data):
    model = models["curves" if "curve" in call or "flat" in call else data.draw(st.sampled_from(list(models)))]
    with refused_or_done():
        run(getattr(model, call), with_odd_values(data, METHODS[call]))


@pytest.mark.parametrize("call", FUNCTIONS)
@quick
@given(data=st.data())
def test_odd_arguments_of_functions(pilot, call, data):
    with refused_or_done():
        run(getattr(scmimic, call), with_odd_values(data, data_for(call, pilot[:48]) | FUNCTIONS[call]))


@quick
@given(data=st.data())
def test_odd_arguments_of_zero_sources(data):
    with refused_or_done():
        run(scmimic.zero_sources, with_odd_values(data, RATES | REQUEST | {"pcr_cycles": 3, "reads_per_cell": 9}))


@settings(max_examples=2)
@given(adata=cells(), positions=st.sampled_from(POSITIONS))
def test_reports_on_odd_data(tmp_path_factory, adata, positions):
    with refused_or_done():
        scmimic.compare(adata, **FUNCTIONS["compare"] | positions).to_html(tmp_path_factory.mktemp("odd") / "a.html")


@pytest.mark.parametrize("output", ["a.h5ad", "a.zarr", "a.h5", "a"])
@settings(max_examples=4)
@given(st.lists(st.sampled_from(NAMES) | st.text(min_size=1, max_size=4), min_size=2, max_size=3, unique=True))
def test_odd_names_are_written_and_read_back(tmp_path_factory, output, names):
    path, counts = tmp_path_factory.mktemp("odd") / output, np.arange(12 * len(names)).reshape(12, -1)
    cells = None
    with refused_or_done():
        model = scmimic.fit(
            pd.DataFrame(counts, columns=names), cell_type=np.resize(np.array(names, object), 12), rng=0
        )
        model = model.with_de(fraction=1, balance=False, rng=0)
        model.simulate_to(path, 9, rng=0)
        cells = model.simulate(9, rng=0)
    if cells is not None:
        table = {"a.h5": path.with_suffix(".cells.csv"), "a": path / "cells.csv"}.get(output)
        stored = scmimic.read(path, cell_info=table)
        assert (stored.X != cells.X).nnz == 0
        assert table or (list(stored.var_names), list(stored.obs["cell_type"])) == (names, list(cells.obs["cell_type"]))


@pytest.fixture(scope="module")
def files(pilot, tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("files"), scmimic.fit(pilot[:20, 55:], rng=0)
    model.save(folder / "model.scmimic")
    model.simulate_to(folder / "10x", 4, rng=0)
    (folder / "10x/matrix.mtx").write_bytes(gzip.decompress((folder / "10x/matrix.mtx.gz").read_bytes()))
    pilot[:4, 55:].to_df().T.to_csv(folder / "counts.csv")
    pilot.obs[:4].assign(size=1.5).to_csv(folder / "cells.csv")
    return folder


@pytest.mark.parametrize("name", ["model.scmimic", "10x/matrix.mtx", "counts.csv", "cells.csv"])
@quick
@given(st.randoms(use_true_random=True))
def test_damaged_files(files, name, random):
    whole = (files / name).read_bytes()
    start = random.randrange(len(whole))
    inserted = random.choice([b"", b",", b"\n", b'"', b"\0", b"\xff", b"-", b"nan", b"1e999", b" ", b";", b"9" * 30])
    (files / name).write_bytes(whole[:start] + inserted + whole[start + random.choice([0, 1, 9, 10**6]) :])
    try:
        with refused_or_done():
            if name == "model.scmimic":
                assert_sound(scmimic.load(files / name))
            else:
                source = [files / name, None] if "mtx" in name else [files / "counts.csv", files / "cells.csv"]
                assert_sound(scmimic.fit(scmimic.read(source[0], cell_info=source[1]), rng=0))
    finally:
        (files / name).write_bytes(whole)
