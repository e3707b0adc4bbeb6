import html
import json
import re
import shutil
import subprocess

import numpy as np
import pytest
import scmimic
from scmimic._report.style import png

ODD_NAME = r"<b id=odd>$\nope$</b>"

# Opens every fold of the report beside it, and describes what the browser laid out.
PROBE = """<iframe src="report.html" width="420" onload="
  const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
  all('details').forEach(fold => fold.open = true);
  document.querySelector('pre').textContent = JSON.stringify({
    text: page.body.innerText,
    verdictTop: page.querySelector('.verdict').offsetTop,
    sections: all('section h2').map(title => title.innerText),
    pictures: all('img').map(picture => picture.naturalWidth),
    outside: all('[src]:not([src^=data]), [href]:not([href^=&quot;#&quot;])').length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    markup: all('#odd').length,
  })"></iframe><pre></pre>"""


@pytest.fixture(scope="module")
def result(pilot):
    adata = pilot.copy()
    adata.obs["kind"] = np.repeat([ODD_NAME, "overall", "few", "single"], [355, 4, 40, 1])
    adata.var_names = [rf"$\{name}$" for name in adata.var_names]
    return scmimic.compare(adata, cell_type="kind", methods={ODD_NAME: {}}, max_cells=60, tsne=True, rng=0)


def test_the_report_in_a_browser(result, require, tmp_path):
    require(shutil.which("chromium"), "chromium")
    result.to_html(tmp_path / "report.html", note="A note of mine")
    (tmp_path / "probe.html").write_text(PROBE)
    flags = ["--headless", "--no-sandbox", "--allow-file-access-from-files", "--disable-background-networking"]
    command = [
        "chromium",
        *flags,
        f"--user-data-dir={tmp_path}/profile",
        "--dump-dom",
        (tmp_path / "probe.html").as_uri(),
    ]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    page = json.loads(html.unescape(re.search("<pre>(.*)</pre>", dom, re.DOTALL)[1]))
    assert page["sections"] == ["Cells", "Scores", "Cell types", "Distributions", "Trends", "Correlations", "Genes"]
    assert page["verdictTop"] < 250
    assert len(page["pictures"]) == 10
    assert min(page["pictures"]) > 1_000
    assert (page["outside"], page["overflow"], page["markup"]) == (0, 0, 0)
    for text in [f"The cells of {ODD_NAME}", "A note of mine", "Mixing in t-SNE", "Chi-square", "too few: 20"]:
        assert text in page["text"]


def test_small_types_are_flagged(result):
    assert "to trust (under 30 in each sample): 'few'" in str(result)
    assert "to score (under 5 in a sample): 'overall', 'single'" in str(result)
    flags = result.table.groupby("cell_type")["too_few_cells"].all()
    assert flags.to_dict() == {"overall (pooled)": False, ODD_NAME: False, "few": True}


@pytest.mark.parametrize("method", ["factor", "scdesign2"], indirect=True)
def test_the_fitted_curve_is_what_the_model_draws(model):
    cells = model.simulate({"T": 3_000}, rng=0)
    result = scmimic.evaluate(cells, cells, cell_type="cell_type", model=model, rng=0)
    for axes in result.plot("genes", genes=["g20", "g40", "g59"]).axes:
        drawn, fitted = (line.get_ydata() for line in axes.lines)
        assert fitted.sum() == pytest.approx(1)
        assert np.abs(np.cumsum(drawn - fitted)).max() < 0.06


def test_plots_need_no_model_except_for_families(pilot):
    result = scmimic.evaluate(pilot[:40], pilot[40:80], rng=0)
    assert png(result.plot("genes")).startswith(b"\x89PNG")
    assert len(result.plot().axes) == 8
    with pytest.raises(ValueError, match="pass model="):
        result.plot("families")
    with pytest.raises(KeyError, match="no gene 'CD3E'"):
        result.plot("genes", genes=["CD3E"])


def test_a_scdesign_model_gets_a_report_without_count_families(pilot, tmp_path):
    scmimic.compare(pilot, cell_type="cell_type", methods=["scdesign"], rng=0).to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert "Histograms of single genes" in page
    assert "genes in each family" not in page


def test_a_report_on_many_types_leads_with_a_few_and_lists_all(tmp_path):
    types = np.repeat([f"t{n}" for n in range(24)], [12] * 4 + [14] * 19 + [64])
    counts = np.random.default_rng(0).poisson(2, (len(types), 12))
    model = scmimic.fit(counts, cell_type=types, rng=0)
    synthetic = model.simulate(dict.fromkeys(model.cell_types, 32), rng=0)
    result = scmimic.evaluate(counts, synthetic, cell_type=types, model=model, rng=0)
    result.to_html(tmp_path / "report.html")
    text = (tmp_path / "report.html").read_text().partition("These 20 of the 24 types")[2]
    worst, every = (re.findall(r"<tr><td>(t\d+)<", table) for table in text.split("</table>")[:2])
    aucs = result.table.query("metric == 'auc'").set_index("cell_type")["value"]
    assert worst[0] == "t23"
    assert aucs[worst[1:]].tolist() == aucs.drop(["overall", "t23"]).nlargest(19).tolist()
    assert sorted(every) == sorted(model.cell_types)
    [axes] = result.plot("families").axes
    assert axes.get_title("left") == "The 20 largest of 24 cell types"
    assert {label.get_text().split()[0] for label in axes.get_yticklabels()} == {f"t{n}" for n in range(4, 24)}
    # A type that the report does not draw is worked out again.
    milisi = result.table.query("cell_type == 't2' and metric == 'milisi'")["value"].item()
    assert result.plot("cells", cell_type="t2").axes[1].get_title("left").endswith(f"{milisi:.2f}")
    assert set(result.trends["cell_type"]) == {"overall", *model.cell_types}
