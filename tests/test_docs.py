"""The manual's examples run, and its links lead somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
PAGES = [
    ROOT / "README.md",
    *sorted(ROOT.glob("docs/**/*.md")),
    *sorted(ROOT.glob("examples/**/*.md")),
]
EXTRAS = ("openai", "anthropic", "langchain", "langgraph", "agents", "pydantic_ai", "mcp")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.S | re.M)


def name(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "python")], ids=name)
@pytest.mark.slow
def test_the_python_of_a_page_runs(page, tmp_path, model_server):
    source = "\n".join(blocks(page, "python"))
    for extra in EXTRAS:
        if re.search(rf"^(from|import) {extra}\b", source, re.M):
            pytest.importorskip(extra)
    if page.name == "sandbox.md" and not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    for text in blocks(page, "yaml"):
        if named := re.match(r"# ([\w.-]+\.ya?ml)\n", text):
            (tmp_path / named[1]).write_text(text)
    (tmp_path / "example.py").write_text(source)
    environment = {**os.environ, **model_server.environment}
    done = subprocess.run(
        [sys.executable, "example.py"],
        cwd=tmp_path,
        env=environment,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_the_links_of_a_page_lead_somewhere(page):
    prose = re.sub(r"^```.*?^```$|`[^`\n]*`", "", page.read_text(), flags=re.S | re.M)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            slugs = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
            assert anchor in slugs, f"{target}#{anchor}"
