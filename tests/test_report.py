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
