"""The examples in the manual run, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

from symmfd._cli.main import main

ROOT = Path(__file__).resolve().parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def examples(page):
    """In order: YAML blocks that name a file in their first line, Python, and commands."""
    for language, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "sh":
            lines = text.replace("\\\n", " ").splitlines()
            yield from (("sh", line) for line in lines if line.startswith("symmfd "))
        elif language == "python" or (language == "yaml" and text.startswith("# ")):
            yield language, text


@pytest.mark.parametrize("page", [p for p in PAGES if list(examples(p))], ids=lambda p: p.name)
@pytest.mark.slow_except(
    "README.md",
    "api.md",
    "arrays.md",
    "closed-forms.md",
    "distributions.md",
    "maps.md",
    "neighbours.md",
    "tutorial.md",
)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, text in examples(page):
        if language == "yaml":
            Path(text.split()[1]).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        else:
            assert main(shlex.split(text, comments=True)[1:]) == 0, text


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"`[^`]*`", "", BLOCK.sub("", page.read_text(encoding="utf-8")))
    links = re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]+))?\)", prose)
    targets = [(page.parent / file if file else page, anchor) for file, anchor in links]
    assert [target for target, _ in targets if not target.exists()] == []
    assert [(t.name, anchor) for t, anchor in targets if anchor and anchor not in anchors(t)] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
