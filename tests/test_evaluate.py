import anndata
import numpy as np
import pandas as pd
import pytest
import scmimic
from click.testing import CliRunner
from scipy import stats
from scmimic._cli import main
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score


def shuffled(adata):
    """A simulator that keeps each gene's counts and loses all correlation."""
    counts = np.random.default_rng(0).permuted(adata.X.toarray(), axis=0)
    return anndata.AnnData(counts, obs=adata.obs.copy(), var=adata.var.copy())


@pytest.fixture(scope="module")
def t_cells(pilot):
    return pilot[pilot.obs["cell_type"] == "T"].copy()


@pytest.fixture(scope="module")
def result(pilot):
    return scmimic.evaluate(pilot, shuffled(pilot), cell_type="cell_type", rng=0)


def test_scores_are_the_papers_statistics(pilot):
    real, train, synthetic = pilot[:200], pilot[200:], shuffled(pilot[200:])
    table = scmimic.evaluate(real, synthetic, train=train, rng=0).table.set_index(["statistic", "metric"])
    expressed, dense = real.X.toarray().any(0), (real.X.toarray() == 0).mean(0) < 0.5

    def statistics(x):
        def pairs(genes):
            return np.nan_to_num(pd.DataFrame(x[:, genes]).corr().to_numpy()[np.triu_indices(genes.sum(), 1)])

        of_genes = {
            "gene_mean": np.log10(1 + x.mean(0)),
            "gene_variance": np.log10(1 + x.var(0, ddof=1)),
            "gene_cv": pd.DataFrame(x).pipe(lambda x: x.std() / x.mean()).to_numpy(),
            "gene_zeros": (x == 0).mean(0),
        }
        of_cells = {"cell_zeros": (x == 0).mean(1), "library_size": x.sum(1)}
        return {
            "ks": {**of_genes, **of_cells, "pearson": pairs(dense)},
            "mse": {**of_genes, "pearson": pairs(expressed)},
        }

    expected = statistics(real.to_df().to_numpy())
    for column, other in {"value": synthetic, "reference": train}.items():
        found = statistics(other.to_df().to_numpy())
        for name, values in found["ks"].items():
            ks = stats.ks_2samp(*np.round([expected["ks"][name], values], 12), nan_policy="omit").statistic
            assert table.loc[(name, "ks"), column] == pytest.approx(ks, abs=1e-9), name
        for name, values in found["mse"].items():
            mse = np.nanmean((expected["mse"][name] - values) ** 2)
            assert table.loc[(name, "mse"), column] == pytest.approx(mse, rel=1e-4), name


def test_the_auc_is_that_of_scikit_learns_forest(pilot):
    real, synthetic = pilot[:200], scmimic.thin(pilot[200:], 0.6, rng=0)
    counts, is_real = np.vstack([real.X.toarray(), synthetic.X.toarray()]), np.arange(400) < 200
    depth = counts.sum(1, keepdims=True)
    scores = PCA(20, random_state=0).fit_transform(np.log1p(counts / depth * np.median(depth[is_real])))
    forest = RandomForestClassifier(100, min_samples_leaf=3, oob_score=True, random_state=0)
    forest.fit(np.column_stack([scores, depth, (counts > 0).sum(1)]), is_real)
    found = scmimic.evaluate(real, synthetic, train=pilot[200:], rng=0).table.iloc[0]
    assert found["value"] == pytest.approx(roc_auc_score(is_real, forest.oob_decision_function_[:, 1]), abs=0.03)
    assert found["reference"] == pytest.approx(0.5, abs=0.1)


def test_every_type_has_every_score_at_equal_sizes(result):
    table = result.table
    assert table.groupby("cell_type").size().to_dict() == {"overall": 16, "B": 16, "NK": 16, "T": 16}
    assert table.groupby("cell_type")["n_cells"].max().to_dict() == {"overall": 200, "B": 60, "NK": 40, "T": 100}
    assert table[["value", "reference"]].notna().all(axis=None)
    aucs = table.query("metric == 'auc' and cell_type != 'overall'")
    assert result.summary["value"][0] == pytest.approx(np.average(aucs["value"], weights=aucs["n_cells"]))


def test_the_verdict_tells_good_from_bad_and_from_copies(result, pilot):
    assert "are easy to tell" in str(result)
    assert "are hard to tell from real ones." in str(scmimic.evaluate(pilot[:260], pilot[260:], rng=0))
    assert "cannot be judged" in str(scmimic.evaluate(pilot[:60], pilot[60:], cell_type="cell_type", rng=0))
    assert "may be copies" in str(scmimic.evaluate(pilot, pilot, rng=0))


def test_trends_follow_the_poisson_law():
    counts = np.random.default_rng(0).poisson(np.geomspace(0.1, 50, 300), (400, 300))
    trends = scmimic.evaluate(counts, counts, rng=0).trends.query("sample == 'real'")
    laws = {
        "gene_zeros": lambda m: np.exp(-m),
        "gene_variance": lambda m: np.log10(1 + m),
        "gene_cv": lambda m: m**-0.5,
    }
    for name, law in laws.items():
        curve = trends[trends["statistic"] == name]
        np.testing.assert_allclose(curve["value"], law(10 ** curve["log10_mean"]), atol=0.02, rtol=0.05)


def test_order_of_genes_and_labels_and_threads_change_nothing(result, pilot):
    synthetic = shuffled(pilot)[:, ::-1].copy()
    synthetic.obs = pd.DataFrame({"kind": synthetic.obs["cell_type"].cat.reorder_categories(["T", "B", "NK"])})
    again = scmimic.evaluate(pilot, synthetic, cell_type="cell_type", synthetic_cell_type="kind", rng=0, n_threads=1)
    pd.testing.assert_frame_equal(again.table, result.table, check_exact=True)


def test_blocks_on_disk_give_the_same_scores(t_cells, tmp_path, monkeypatch):
    expected = scmimic.evaluate(t_cells, shuffled(t_cells), max_cells=40, rng=0).table
    t_cells.write_h5ad(tmp_path / "real.h5ad")
    monkeypatch.setattr("scmimic._stored._ENTRIES_PER_BLOCK", 7 * 60)
    backed = anndata.read_h5ad(tmp_path / "real.h5ad", backed="r")
    pd.testing.assert_frame_equal(scmimic.evaluate(backed, shuffled(t_cells), max_cells=40, rng=0).table, expected)
    assert set(expected["n_cells"]) == {40}


def test_mismatches_are_refused_by_name_or_left_out(pilot, t_cells):
    with pytest.raises(ValueError, match=r"genes differ.*real data: 'g0', 'g1'.*'synthetic': none"):
        scmimic.evaluate(pilot, pilot[:, 2:])
    with pytest.raises(ValueError, match=r"cell types differ.*'B', 'NK'"):
        scmimic.evaluate(pilot, t_cells, cell_type="cell_type")
    with pytest.raises(ValueError, match="Give them the same names"):
        scmimic.evaluate(pilot, pilot.X, shared_only=True)
    with pytest.raises(ValueError, match="repeat 'g1'"):
        scmimic.evaluate(pilot, pilot.to_df().rename(columns={"g2": "g1"}))
    result = scmimic.evaluate(pilot, t_cells[:, 2:], cell_type="cell_type", shared_only=True, rng=0)
    assert result.cells["compared"].to_dict() == {"B": 0, "NK": 0, "T": 100}
    assert "2 genes are not in every data set" in str(result)


def test_bad_input_is_refused_with_its_source(pilot):
    with pytest.raises(ValueError, match=r"in the 'synthetic' data: .*normalised"):
        scmimic.evaluate(pilot, pilot.to_df() / 3)
    with pytest.raises(KeyError, match=r"in the 'synthetic' data: cell_type='cell_type' is not a column"):
        scmimic.evaluate(pilot, pilot.to_df(), cell_type="cell_type")
    for n_real in (1, 9):
        with pytest.raises(ValueError, match="at least 10 real cells"):
            scmimic.evaluate(pilot[:n_real], pilot)
    with pytest.raises(ValueError, match="method must be one of"):
        scmimic.compare(pilot, methods=["splat"])


def test_empty_synthetic_cells_are_far_off(t_cells):
    summary = scmimic.evaluate(t_cells, t_cells.to_df() * 0, rng=0).summary
    assert set(summary.query("statistic in ['classifier', 'gene_cv', 'library_size']")["grade"]) == {"far"}


def test_compare_trains_on_one_half_and_ranks_methods(t_cells):
    seen = []

    def mine(train, n_cells):
        seen.append((train.n_obs, n_cells))
        assert (train.X != t_cells[train.obs_names].X).nnz == 0
        return shuffled(train)

    result = scmimic.compare(
        t_cells, cell_type="cell_type", methods={"fit": "scdesign2", "mine": mine, "bare": {"copula": False}}, rng=0
    )
    assert seen == [(100, {"T": 100})]
    assert result.models["fit"].summary()["n_cells"].tolist() == [100]
    errors = result.table.query("statistic == 'kendall' and metric == 'ks'").set_index("method")["value"]
    assert errors["fit"] < errors["mine"] / 2
    assert not result.models["bare"].options["copula"]
    assert "flatter" not in str(result)


def test_the_command_writes_a_table_and_keeps_its_inputs(t_cells, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    t_cells.write_h5ad("real.h5ad")
    shuffled(t_cells).write_h5ad("=a.h5ad")

    def run(*arguments):
        return CliRunner().invoke(main, ["evaluate", "real.h5ad", "--seed", "0", *arguments])

    assert run("=a.h5ad", "real.h5ad", "--table", "scores.csv").exit_code == 0
    assert set(pd.read_csv("scores.csv")["method"]) == {"'=a.h5ad", "real.h5ad"}
    assert "The cells of scdesign2" in run("--method", "scdesign2").output
    assert "must end in .html" in run("-o", "real.h5ad").output
    assert "would replace an input" in run("--cell-info", "scores.csv", "--table", "scores.csv").output
