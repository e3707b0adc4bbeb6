"""Curves along pseudotime and surfaces in space, on counts whose true means are known."""

import pickle

import anndata
import numpy as np
import pandas as pd
import pytest
import scmimic
from click.testing import CliRunner
from scipy import sparse, stats
from scmimic._cli import main
from scmimic._evaluate.positions import morans_i

N_NULL = 300
NULL = [f"null{i}" for i in range(N_NULL)]
SHAPES = {
    "rise": lambda t: 1 + 2 * t,
    "peak": lambda t: 3 * np.exp(-(((t - 0.4) / 0.12) ** 2)),
    "wave": lambda t: 2 + np.sin(4 * np.pi * t),
    "switch": lambda t: -4 + 6 / (1 + np.exp(30 * (0.6 - t))),
}


def cells_with(log_means, rng, *, sizes=None, **obs):
    """Negative binomial counts with theta 5: the given genes, null genes, and a gene seen in three cells."""
    n = len(next(iter(log_means.values())))
    sizes = rng.lognormal(0, 0.3, n) if sizes is None else sizes
    given = np.exp(np.column_stack(list(log_means.values())))
    # This gene makes up for the others, so that null genes keep their share of the library.
    ballast = 1.1 * given.sum(axis=1).max() - given.sum(axis=1)
    means = np.column_stack([given, ballast, np.tile(np.geomspace(0.05, 10, N_NULL), (n, 1))]) * sizes[:, None]
    counts = np.column_stack([rng.poisson(means * rng.gamma(5, 1 / 5, means.shape)), np.arange(n) < 3])
    return anndata.AnnData(
        sparse.csr_matrix(counts.astype(np.int32)),
        obs=pd.DataFrame(obs, index=[f"c{i}" for i in range(n)]),
        var=pd.DataFrame(index=[*log_means, "ballast", *NULL, "rare"]),
    )


def error(fitted, log_mean):
    """The root mean squared error, relative to the root mean square."""
    return np.linalg.norm(np.asarray(fitted) - np.exp(log_mean)) / np.linalg.norm(np.exp(log_mean))


@pytest.fixture(scope="module")
def path():
    rng = np.random.default_rng(0)
    t = rng.beta(2, 1.5, 2_000)
    sizes = np.exp(t) * rng.lognormal(0, 0.2, len(t))
    return cells_with({name: shape(t) for name, shape in SHAPES.items()}, rng, sizes=sizes / sizes.mean(), dpt=10 * t)


@pytest.fixture(scope="module")
def curved(path):
    return scmimic.fit(path, pseudotime="dpt", rng=0)


def hill(points):
    return 0.5 + 2 * np.exp(-((points - [0.3, 0.6]) ** 2).sum(axis=1) / 0.05)


@pytest.fixture(scope="module")
def tissue():
    """Two sections, mirrored and with their own coordinates. The types lie left and right."""
    rng = np.random.default_rng(1)
    points, is_second = rng.random((3_000, 2)), np.arange(3_000) >= 1_500
    log_mean = np.where(is_second, hill(1 - points), hill(points))
    types, sections = np.where(points[:, 0] < 0.5, "left", "right"), np.where(is_second, "b", "a")
    adata = cells_with({"hill": log_mean}, rng, cell_type=types, section=sections, truth=log_mean)
    adata.obsm["spatial"] = points * np.where(is_second, 500, 100)[:, None]
    adata.obs[["spatial_x", "spatial_y"]] = adata.obsm["spatial"]
    return adata


@pytest.fixture(scope="module")
def surfaced(tissue):
    return scmimic.fit(tissue, cell_type="cell_type", spatial="spatial", section="section", rng=0)


@pytest.mark.parametrize("method", ["factor", "scdesign2"])
def test_known_curves_and_dispersions_are_recovered(path, method):
    model = scmimic.fit(path, pseudotime="dpt", method=method, rng=0)
    curves = model.curves(SHAPES, at=path.obs)
    for name, shape in SHAPES.items():
        assert error(curves[name], shape(path.obs["dpt"] / 10)) < 0.08
    assert model.marginals().set_index("gene")["theta"][list(SHAPES)].between(3.2, 7).all()
    tests = model.curve_tests()
    assert tests["edf"]["rise"] < 0.6 * tests["edf"]["wave"]
    # The curves are not left for the copula to explain.
    assert abs(model.correlation("all", ["rise", "switch"]).iloc[0, 1]) < 0.3


def test_known_surfaces_are_recovered_in_each_section(tissue, surfaced):
    assert error(surfaced.curves(["hill"], at=tissue.obs)["hill"], tissue.obs["truth"]) < 0.13


@pytest.mark.parametrize("fitted", ["curved", "surfaced"])
def test_null_genes_have_uniform_p_values_and_mostly_flat_curves(fitted, request):
    tests = request.getfixturevalue(fitted).curve_tests()
    assert stats.kstest(tests["p_value"][NULL], "uniform").pvalue > 0.001
    assert (tests["q_value"][NULL] < 0.05).sum() <= 2
    assert tests["edf"][NULL].median() < 0.1
    assert tests["q_value"].iloc[0] < 1e-20
    assert tests["status"]["rare"] == "too_rare"
    assert np.isnan(tests["p_value"]["rare"])


def test_a_gene_in_a_handful_of_cells_gets_a_curve_but_no_test(path):
    t = path.obs["dpt"].to_numpy()
    counts = np.column_stack([path[:, :12].X.toarray(), 3 * (t >= np.sort(t)[-7])])
    gene = scmimic.fit(counts, pseudotime=t, rng=0).curve_tests().iloc[-1]
    assert gene["status"] == "varies"
    assert np.isnan(gene["p_value"])


def test_drawn_cells_have_the_real_positions_depths_and_trends(path, curved):
    cells = curved.simulate(8_000, rng=1)
    t, depth = cells.obs["pseudotime"], np.asarray(cells.X.sum(axis=1)).ravel()
    assert stats.ks_2samp(t, path.obs["dpt"]).statistic < 0.03
    assert not np.isin(t, path.obs["dpt"]).any()
    assert np.polyfit(t / 10, np.log(depth), 1)[0] == pytest.approx(1, abs=0.08)
    assert stats.ks_2samp(depth, np.asarray(path.X.sum(axis=1)).ravel()).statistic < 0.05
    bins = (t // 1).to_numpy()
    observed = cells.to_df()["peak"].groupby(bins).sum()
    expected = (curved.curves(["peak"], at=cells.obs)["peak"].to_numpy() * cells.obs["size_factor"]).groupby(bins).sum()
    assert error(observed, np.log(expected)) < 0.04


def test_drawn_cells_lie_where_their_type_and_section_do(surfaced):
    cells = surfaced.simulate(4_000, rng=1)
    points = cells.obsm["spatial"] / np.where(cells.obs["section"] == "b", 500, 100)[:, None]
    assert np.mean((points[:, 0] < 0.5) == (cells.obs["cell_type"] == "left")) > 0.96
    assert stats.kstest(points[:, 1], "uniform").statistic < 0.04


def test_a_table_keeps_its_positions_and_sizes(tissue, surfaced):
    table = tissue.obs.sample(frac=1, random_state=0).assign(size_factor=2.0)
    cells = surfaced.simulate(table, rng=0)
    assert np.array_equal(cells.obsm["spatial"], table[["spatial_x", "spatial_y"]])
    assert (cells.obs["size_factor"] == 2).all()
    assert np.polyfit(np.exp(table["truth"]), cells.to_df()["hill"], 1)[0] == pytest.approx(2, rel=0.12)


@pytest.mark.parametrize("late_only", [False, True])
def test_the_requested_depth_is_reached(path, curved, late_only):
    table = path.obs[path.obs["dpt"] > 7]
    cells = curved.subset(genes=SHAPES).simulate(
        pd.concat([table] * 10) if late_only else 8_000, counts_per_cell=500, rng=0
    )
    assert cells.X.sum() / cells.n_obs == pytest.approx(500, rel=0.025)


def test_threads_and_saving_change_nothing(path, curved):
    assert scmimic.fit(path, pseudotime="dpt", rng=0, n_threads=1) == curved == pickle.loads(pickle.dumps(curved))
    first, second = (curved.simulate(3_000, rng=0, n_threads=n) for n in (1, 3))
    assert (first.X != second.X).nnz == 0
    assert first.obs.equals(second.obs)


def test_a_cell_is_the_same_among_few_cells_and_many(tissue, surfaced):
    model = surfaced.with_flat(NULL)
    few, many = (model.simulate(tissue.obs[:n], rng=0) for n in (20, tissue.n_obs))
    assert (many.X[:20] != few.X).nnz == 0


def test_lineages_get_their_own_curves():
    rng = np.random.default_rng(2)
    t, is_up = rng.random(2_400), rng.random(2_400) < 0.5
    log_mean = 1.5 + np.where(is_up, 3, -3) * np.maximum(t - 0.4, 0)
    weight = np.where(t < 0.4, 0.5, is_up)
    columns = {"up": np.where(weight > 0, t, np.nan), "down": np.where(weight < 1, t, np.nan)}
    adata = cells_with({"fate": log_mean}, rng, **columns, w_up=weight, w_down=1 - weight)
    model = scmimic.fit(adata, pseudotime=["up", "down"], lineage_weights=["w_up", "w_down"], rng=0)
    assert error(model.curves(["fate"], at=adata.obs)["fate"], log_mean) < 0.07
    cells = model.simulate(adata.obs, rng=0)
    assert np.array_equal(cells.obs["pseudotime"], t)
    assert np.array_equal((cells.obs["lineage"] == "up")[t > 0.4], is_up[t > 0.4])
    assert (cells.obs["lineage"] == "up")[t < 0.4].mean() == pytest.approx(0.5, abs=0.06)
    assert model.simulate(cells.obs, rng=1).obs["lineage"].equals(cells.obs["lineage"])
    flat = model.with_flat(["fate"]).curves(["fate"])["fate"]
    assert flat.nunique() == 1
    assert flat.iloc[0] == pytest.approx(np.exp(log_mean).mean(), rel=0.05)


def test_a_condition_that_goes_with_pseudotime_is_told_apart_from_it():
    rng = np.random.default_rng(3)
    is_treated = np.arange(3_000) % 2 == 1
    t = np.where(is_treated, rng.beta(2.5, 1.5, 3_000), rng.beta(1.5, 2.5, 3_000))
    log_means = {"timed": 3 * t, "induced": 1 + np.log(4) * is_treated, "both": 2 * t + np.log(2) * is_treated}
    adata = cells_with(log_means, rng, condition=np.where(is_treated, "treated", "control"), t=t)
    model = scmimic.fit(adata, condition="condition", pseudotime="t", rng=0)
    assert model.log2_fold_change["all"][list(log_means)].to_numpy() == pytest.approx([0, 2, 1], abs=0.15)
    assert error(model.curves(["induced"], at=adata.obs)["induced"], np.ones_like(t)) < 0.1


def test_flat_genes_are_exactly_flat_and_leave_the_others_alone(path, curved):
    model = curved.with_flat(["peak"])
    assert model.curves(["peak"])["peak"].nunique() == 1
    assert model.curves(["peak"]).iloc[0, 0] == pytest.approx(path[:, "peak"].X.mean(), rel=0.01)
    assert model.curve_tests()["status"]["peak"] == "flattened"
    before, after = (each.simulate(500, rng=0) for each in (curved, model))
    assert list(before.var_names[(before.X != after.X).getnnz(axis=0) > 0]) == ["peak"]
    assert (curved.without("pseudotime").curves(SHAPES).nunique() == 1).all()
    assert curved.without("pseudotime").simulate(500, rng=0).obs.equals(before.obs)


def test_edits_keep_the_surfaces(tissue, surfaced):
    right = tissue.obs[tissue.obs["cell_type"] == "right"]
    edited = (
        surfaced.with_de(genes=NULL[:2], rng=0).with_batches(2, log2_sd=0.3, rng=0).with_donors(4, log2_sd=0.3, rng=0)
    )
    edited = edited.subset(cell_types=["right"], genes=["null9", "hill"])
    assert edited.curves(["hill"], at=right).equals(surfaced.curves(["hill"], at=right))
    assert edited.simulate(50, rng=0).obsm["spatial"].shape == (50, 2)
    assert "spatial" in surfaced.without("section").effects
    equal = surfaced.with_top_differences("left", "right", n_genes=0).curves(["hill"])
    assert equal.loc["left"].equals(equal.loc["right"])


def test_the_likelihood_is_scipys_and_the_criteria_prefer_the_true_order(path, curved):
    genes = curved.marginals()
    sizes = np.asarray(path.X.sum(axis=1))
    mu = curved.curves(curved.genes, at=path.obs).to_numpy() * sizes / sizes.mean() / (1 - genes["pi"].to_numpy())
    theta, pi, counts = np.minimum(genes["theta"].to_numpy(), 1e7), genes["pi"].to_numpy(), path.X.toarray()
    chances = pi * (counts == 0) + (1 - pi) * stats.nbinom.pmf(counts, theta, theta / (theta + mu))
    assert curved.log_likelihood == pytest.approx(np.log(chances).sum(), abs=30)
    blurred = path.obs["dpt"] + np.random.default_rng(0).normal(0, 0.5, path.n_obs)
    other = scmimic.fit(path, pseudotime=blurred, rng=0)
    assert curved.aic < other.aic - 200
    assert curved.aic < curved.bic < other.bic - 200


def test_no_mean_runs_away_from_gaps_outliers_and_tiny_types():
    rng = np.random.default_rng(4)
    t = np.concatenate([rng.random(150), 50 + rng.random(149), [100]])
    types = np.repeat(["one", "few", "many"], [1, 11, 288])
    adata = cells_with(
        {"late": np.where(t > 50.5, 6, -20), "spike": np.where(t == 100, 9, -2)}, rng, t=t, cell_type=types
    )
    model = scmimic.fit(adata, cell_type="cell_type", pseudotime="t", rng=0)
    everywhere = pd.MultiIndex.from_product([model.cell_types, np.linspace(0, 100, 400)], names=["cell_type", "t"])
    means = model.curves(model.genes, at=everywhere.to_frame(), relative=False)
    assert (means.max() < 4 * adata.to_df().max()).all()


@pytest.mark.parametrize(
    ("options", "kind", "message"),
    [
        ({"pseudotime": "absent"}, KeyError, "needs the column 'absent'"),
        ({"pseudotime": "cell_type"}, TypeError, "must hold numbers"),
        ({"pseudotime": np.r_[np.nan, np.arange(399)]}, ValueError, "1 of 400 cells have a missing"),
        ({"pseudotime": np.ones(400)}, ValueError, "every cell has the same pseudotime"),
        ({"pseudotime": np.arange(7)}, ValueError, "400 cells x 1"),
        ({"pseudotime": np.arange(400), "method": "scdesign"}, ValueError, "cannot learn positions"),
        ({"pseudotime": np.arange(400), "spatial": "spatial"}, ValueError, "not both"),
        ({"pseudotime": "a", "lineage_weights": ["a", "b"]}, ValueError, "a column for each"),
        ({"spatial": "spatial"}, KeyError, "not in obsm"),
        ({"spatial": np.zeros((400, 3))}, ValueError, "400 cells x 2"),
        ({"spatial": np.c_[np.arange(400), np.ones(400)]}, ValueError, "the same y coordinate"),
        ({"section": "cell_type"}, ValueError, "section goes with spatial"),
    ],
)
def test_bad_positions_are_refused(pilot, options, kind, message):
    with pytest.raises(kind, match=message):
        scmimic.fit(pilot, **options)


def test_bad_tables_and_questions_are_refused(pilot, tissue, curved, surfaced):
    with pytest.raises(ValueError, match="row 1 is 12, outside the fitted range"):
        curved.simulate(pd.DataFrame({"pseudotime": [5, 12]}))
    with pytest.raises(ValueError, match=r'outside the fitted range .* in section "a"'):
        surfaced.curves(["hill"], at=tissue.obs.assign(section="a"))
    with pytest.raises(KeyError, match="'spatial_x'"):
        surfaced.simulate(tissue.obs.drop(columns="spatial_x"))
    with pytest.raises(ValueError, match="read its curves"):
        curved.effect("pseudotime", "all")
    with pytest.raises(ValueError, match="no positions"):
        scmimic.fit(pilot).curve_tests()


def test_plots_show_the_curves_and_surfaces(curved, surfaced):
    axes = curved.plot_curves(SHAPES).axes[1]
    assert np.array_equal(axes.lines[0].get_ydata(), curved.curves(["peak"])["peak"])
    dots = surfaced.plot_curves("hill").axes[0].collections[0]
    assert dots.get_offsets()[dots.get_array().argmax()].tolist() == pytest.approx([30, 60], abs=8)


def test_morans_i_is_that_of_the_weight_matrix():
    rng = np.random.default_rng(5)
    points = rng.random((80, 2))
    values = (rng.normal(size=(80, 3)) + points[:, :1] * [0, 2, 8]).astype(np.float32)
    ranks = np.linalg.norm(points[:, None] - points, axis=2).argsort(axis=1).argsort(axis=1)
    weights, centred = (ranks > 0) & (ranks <= 6), values - values.mean(axis=0)
    expected = 80 / weights.sum() * np.diag(centred.T @ weights @ centred) / (centred**2).sum(axis=0)
    assert morans_i(values, points, np.zeros(80)) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("real", "fitted", "space"), [("path", "curved", "pseudotime"), ("tissue", "surfaced", "spatial")]
)
def test_evaluation_notices_lost_patterns(real, fitted, space, request, tmp_path):
    real, model = request.getfixturevalue(real)[::2, :12], request.getfixturevalue(fitted)
    model = model.subset(genes=real.var_names)
    models = {"kept": model, "lost": model.without(space)}
    along = {"pseudotime": "dpt"} if space == "pseudotime" else {}
    # The error of one sample varies two-fold.
    samples = ({name: each.simulate(800, rng=seed) for name, each in models.items()} for seed in range(3))
    results = [scmimic.evaluate(real, sample, rng=0, **along) for sample in samples]
    result = results[0]
    scores = pd.concat(each.positions for each in results).groupby(["metric", "method"]).mean(numeric_only=True)
    assert scores["value"]["correlation", "kept"] > 0.9
    assert scores["value"]["rmse", "lost"] > 2 * scores["value"]["rmse", "kept"]
    assert result.plot("positions").axes


def test_the_command_line_fits_simulates_and_evaluates_positions(tissue, tmp_path):
    real, model, cells, table, page = (str(tmp_path / name) for name in ["r.h5ad", "m", "s.h5ad", "t.csv", "p.html"])
    tissue[::10, :8].copy().write_h5ad(real)
    tissue.obs[::10].to_csv(table)
    for arguments in [
        ["fit", real, "--spatial", "spatial", "--section", "section", "--cell-type", "cell_type", "-o", model],
        ["simulate", model, "--cells", table, "-o", cells],
        ["evaluate", real, cells, "--spatial", "spatial", "-o", page],
    ]:
        result = CliRunner().invoke(main, arguments)
        assert result.exit_code == 0, result.output
    assert anndata.read_h5ad(cells).obsm["spatial"] == pytest.approx(tissue.obsm["spatial"][::10])
    assert "Moran" in (tmp_path / "p.html").read_text()


def test_pseudotime_explains_a_real_trajectory(dataset):
    adata = dataset("scdesign3_pancreas_traj")
    result = scmimic.compare(adata, pseudotime="pseudotime", methods=["factor"], rng=0)
    correlation = result.positions.set_index("metric").loc["correlation"]
    assert correlation["value"] > correlation["reference"] - 0.02


@pytest.mark.parametrize("shift", [0.0, 0.5, 0.8])
def test_fold_changes_are_whole_when_the_condition_also_shifts_cells(shift):
    rng = np.random.default_rng(1)
    treated, changes = rng.integers(0, 2, 2_000), np.r_[np.ones(20), -np.ones(20), np.zeros(210)]
    t = (rng.random(2_000) + shift * treated) / (1 + shift)
    means = 3 * np.exp(np.outer(np.sin(3 * t) + t - 1.2, rng.normal(size=250))) * 2 ** np.outer(treated, changes)
    found = scmimic.fit(rng.poisson(means), condition=treated, pseudotime=t, rng=0).log2_fold_change["all"]
    assert (found[:20].mean() - found[20:40].mean()) / 2 == pytest.approx(1, abs=0.15)
    assert found[40:].std() < 0.05


def test_a_condition_that_lies_apart_is_refused_unless_it_has_its_own_section(path, tissue):
    with pytest.raises(ValueError, match='condition "early" cannot be told apart from that of the pseudotime'):
        scmimic.fit(path, pseudotime="dpt", condition=np.where(path.obs["dpt"] < 5, "early", "late"))
    model = scmimic.fit(tissue[:, :12], spatial="spatial", section="section", condition="section", rng=0)
    assert "condition" in model.effects


def test_a_distant_position_is_named(path):
    with pytest.raises(ValueError, match=r"99999.*distant cells"):
        scmimic.fit(path, pseudotime=np.r_[99_999, path.obs["dpt"].to_numpy()[1:]])


@pytest.mark.parametrize("n_days", [2, 4])
def test_trends_over_a_few_days_are_scored_by_day(path, n_days):
    real = path[:, :12].copy()
    real.obs["dpt"] = real.obs["dpt"] * n_days // 10
    cells = scmimic.fit(real, pseudotime="dpt", rng=0).simulate(1_000, rng=0)
    scores = scmimic.evaluate(real, cells, pseudotime="dpt", rng=0).positions.set_index("metric")["value"]
    assert scores["correlation"] > 0.98


def test_pseudotimes_on_another_scale_get_no_score(path, curved):
    cells = curved.subset(genes=path.var_names[:12]).simulate(500, rng=0)
    cells.obs["pseudotime"] /= 100
    with pytest.warns(UserWarning, match="one scale"):
        assert scmimic.evaluate(path[:, :12], cells, pseudotime="dpt", rng=0).positions["value"].isna().all()


def test_a_saved_table_of_cells_keeps_its_lineages(path, tmp_path):
    adata = path[:300, :12].copy()
    adata.obs["other"] = 10 - adata.obs["dpt"]
    model = scmimic.fit(adata, pseudotime=["dpt", "other"], rng=0)
    model.save(tmp_path / "m.scmimic")
    adata.obs.to_csv(tmp_path / "obs.csv")
    arguments = ["simulate", tmp_path / "m.scmimic", "--cells", tmp_path / "obs.csv", "-o", tmp_path / "sim.h5ad"]
    assert CliRunner().invoke(main, list(map(str, arguments))).exit_code == 0
    lineages = anndata.read_h5ad(tmp_path / "sim.h5ad").obs["lineage"]
    assert lineages.tolist() == model.simulate(adata.obs, rng=0).obs["lineage"].tolist()
