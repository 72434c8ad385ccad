"""Every Python block in the manual runs, its links resolve, and it lists every public name."""

import re
from pathlib import Path

import pytest

import decomp

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def unfenced(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.M | re.S)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", unfenced(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
def test_snippets_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for block in re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S):
        exec(compile(block, page.name, "exec"), namespace)


@each_page
def test_links_resolve(page):
    prose = re.sub(r"`.*?`|\$.*?\$", "", unfenced(page))
    links = re.findall(r"\]\((?!https?:)([^)]+)", prose)
    assert [link for link in links if not resolves(page, link)] == []


@pytest.mark.parametrize("name", decomp.__all__)
def test_each_public_name_is_in_the_reference_with_an_example(name):
    assert f":: decomp.{name}\n" in (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert ">>>" in getattr(decomp, name).__doc__
