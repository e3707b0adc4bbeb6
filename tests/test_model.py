"""Reading, saving and loading a model."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import scmimic


@pytest.mark.parametrize("method", ["factor", "scdesign2"], indirect=True)
def test_marginals_have_a_row_for_each_gene_of_each_type(pilot, model):
    marginals = model.marginals()
    assert list(marginals.columns[:6]) == ["cell_type", "gene", "family", "mu", "theta", "pi"]
    assert list(marginals["gene"]) == list(pilot.var_names) * 3
    assert set(marginals.loc[marginals["gene"] == "g0", "family"]) == {"zero"}
    fitted = marginals[marginals["family"] != "zero"]
    assert (np.isinf(fitted["theta"]) == fitted["family"].isin(["poisson", "zip"])).all()
    assert ((fitted["pi"] > 0) == fitted["family"].isin(["zip", "zinb"])).all()


def test_correlation_is_labelled_and_valid(model):
    correlation = model.correlation("B", ["g59", "g0", "g40"])
    assert list(correlation.index) == list(correlation.columns) == ["g59", "g0", "g40"]
    assert list(correlation["g0"]) == [0, 1, 0]
    assert np.linalg.eigvalsh(model.correlation("NK", model.genes)).min() > -1e-5
    with pytest.raises(KeyError, match="no gene 'CD3E'"):
        model.correlation("B", ["g1", "CD3E"])
    with pytest.raises(KeyError, match='no cell type is named "b"'):
        model.correlation("b", ["g1"])


def test_repr_says_what_the_model_holds(model, method):
    assert f"({method}, seed 0): 60 genes, 3 cell types, 400 real cells" in repr(model)
    assert "NK" in repr(model)


def test_a_saved_or_pickled_model_is_whole(model, tmp_path):
    model.save(tmp_path / "model.scmimic")
    assert [path.name for path in tmp_path.iterdir()] == ["model.scmimic"]
    assert (tmp_path / "model.scmimic").read_bytes() in pickle.dumps(model)
    for copy in (scmimic.load(str(tmp_path / "model.scmimic")), pickle.loads(pickle.dumps(model))):
        assert copy == model
        assert (copy.simulate(100, rng=0).X != model.simulate(100, rng=0).X).nnz == 0


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda saved: b"", "not a scmimic model"),
        (lambda saved: pickle.dumps(print), "not a scmimic model"),
        (lambda saved: saved[:-1], "truncated or damaged"),
        (lambda saved: saved[:8] + b"\x09" + saved[9:], "format version 9.*upgrade"),
    ],
)
def test_a_bad_file_is_named(model, tmp_path, damage, message):
    path = tmp_path / "model.scmimic"
    model.save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(ValueError, match=f"model.scmimic: .*{message}"):
        scmimic.load(path)


def test_models_of_every_format_version_open_whole(method):
    """These files are never made again. Each has two types, four donors and planted DE."""
    model = scmimic.load(Path(__file__).parent / "models" / f"{method}-format-1.scmimic")
    assert (model.method, model.cell_types, len(model.covariates["donor"])) == (method, ["B", "T"], 4)
    assert model.effects == (["donor", "pseudotime", "de"] if method == "factor" else ["donor", "de"])
    assert model.marginals()["mean"].sum() == pytest.approx(504.78, abs=0.02)
    assert model.log2_fold_change.abs().to_numpy().sum() == pytest.approx(16.2189, abs=1e-4)
    control = model.without("de").simulate(20_000, rng=0)
    assert control.X.sum() / 20_000 == pytest.approx(504.78 / 2, rel=0.02)


def test_a_missing_file_or_folder_is_named(model, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent"):
        scmimic.load(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="absent"):
        model.save(tmp_path / "absent" / "model.scmimic")
