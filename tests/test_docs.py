"""Every Python block in the manual runs, and the API reference is current."""

import re
import runpy
from pathlib import Path

import pytest

import decomp

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_snippets_run_and_links_resolve(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.M | re.S):
        exec(compile(block, page.name, "exec"), namespace)
    prose = re.sub(r"```.*?```|`.*?`", "", text, flags=re.S)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_api_reference_is_current():
    writer = runpy.run_path(str(ROOT / "docs" / "write_api.py"))
    assert writer["PAGE"].read_text(encoding="utf-8") == writer["page"](), "run docs/write_api.py"


@pytest.mark.parametrize("name", decomp.__all__)
def test_each_public_name_has_an_example(name):
    assert ">>>" in getattr(decomp, name).__doc__
