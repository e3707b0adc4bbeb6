"""The examples in the manual run as written, except those behind the comment <!-- not run -->."""

import re
import shlex
from importlib.resources import files
from pathlib import Path

import pytest
import scmimic
from click.testing import CliRunner
from scmimic._cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(r"(?<!<!-- not run -->\n)^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.fixture(scope="module")
def small_pbmc():
    model = scmimic.load(files("scmimic") / "data" / "pbmc3k.scmimic")
    genes = dict.fromkeys([*model.genes[::3], "CD79A", "MS4A1", "NKG7"])
    return model.subset(genes=genes).simulate(1_200, exact_shares=True, rng=0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_run(page, small_pbmc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_pbmc.write_h5ad("pilot.h5ad")
    names = {"__name__": "example"}
    for language, code in EXAMPLE.findall(page.read_text()):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        for line in code.replace("\\\n", "").splitlines():
            if language == "sh" and line.startswith("scmimic "):
                result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:])
                assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
