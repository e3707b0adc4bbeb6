"""The manual's examples run as written, except those behind <!-- not run -->, and its references match the code."""

import re
import runpy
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


def text_of(page):
    return page.read_text(encoding="utf-8")


@pytest.fixture(scope="module")
def small_pbmc():
    model = scmimic.load(files("scmimic") / "data" / "pbmc3k.scmimic")
    genes = dict.fromkeys([*model.genes[::3], "CD79A", "MS4A1", "NKG7"])
    return model.subset(genes=genes).simulate(1_200, exact_shares=True, rng=0)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("page", [page for page in PAGES if EXAMPLE.search(text_of(page))], ids=lambda page: page.name)
def test_examples_run(page, small_pbmc, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_pbmc.write_h5ad("pilot.h5ad")
    names = {"__name__": "example"}
    for language, code in EXAMPLE.findall(text_of(page)):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
        for line in code.replace("\\\n", "").splitlines():
            if language == "sh" and line.startswith("scmimic "):
                result = CliRunner().invoke(main, shlex.split(line, comments=True)[1:])
                assert result.exit_code == 0, f"{line}\n{result.output}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / (name or page.name)
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings], name


def test_the_readme_lists_every_page():
    assert {page.name for page in PAGES[1:]} == set(re.findall(r"\(docs/([\w-]+\.md)\)", text_of(PAGES[0])))


def test_the_references_match_the_code():
    for name, text in runpy.run_path(str(ROOT / "docs/reference.py"))["pages"]().items():
        assert text_of(ROOT / "docs" / name) == text, "run python docs/reference.py"
