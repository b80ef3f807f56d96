"""The manual's examples run, its links lead somewhere, and the package holds what it says."""

import doctest
import importlib
import pkgutil
import re
import runpy
import tomllib
from pathlib import Path

import pytest

import regretlab as rl

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
SETUP = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.S | re.M)


@pytest.mark.parametrize("page", list(filter(blocks, PAGES)), ids=lambda page: page.name)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text("\n".join(blocks(page)), encoding="utf-8")
    assert runpy.run_path("page.py", run_name="__main__")


@pytest.mark.parametrize("package", SETUP["packages"])
def test_docstring_examples(package):
    names = [found.name for found in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}.")]
    modules = [importlib.import_module(name) for name in names]
    assert [module.__name__ for module in modules if doctest.testmod(module).failed] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`|\n    [^\n]*", "code", page.read_text(encoding="utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\[[^\]\n]+\]\((?!http)([\w./-]*)(?:#([^)]*))?\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def test_every_public_name_loads_and_is_in_the_api_page():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in rl.__all__ if not (getattr(rl, name) and re.search(rf"`(rl\.)?{name}\b", page))] == []


def test_every_package_is_in_the_wheel():
    found = {
        ".".join([name, *marker.parent.relative_to(ROOT / folder).parts])
        for name, folder in SETUP["package-dir"].items()
        for marker in (ROOT / folder).rglob("__init__.py")
    }
    assert found == set(SETUP["packages"])
