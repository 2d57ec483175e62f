"""Every `python` and `console` block of the README and docs runs, page by page, and prints what it shows."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
LIBRARIES = re.compile(
    r"^\s*(from|import) (sklearn|skopt|bayes_opt|torch|gpytorch|botorch|dask)", re.MULTILINE
)


def page_parameter(page):
    code = "\n".join(body for _, body in BLOCK.findall(page.read_text(encoding="utf-8")))
    mark = pytest.mark.libraries if LIBRARIES.search(code) else pytest.mark.slow
    return pytest.param(page, id=page.name, marks=mark)


def run_console(block):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for chunk in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, *shown = chunk.splitlines()
        expected_exit = re.search(r"# exit (\d+)$", command)
        done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, env=environment)
        output = done.stdout + done.stderr
        assert done.returncode == (int(expected_exit[1]) if expected_exit else 0), f"{command}\n{output}"
        for line in shown:
            pattern = ".*".join(re.escape(part) for part in line.strip().split("..."))
            assert re.search(pattern, output), f"{command} does not print {line!r}:\n{output}"


@pytest.mark.parametrize(
    "page", [page_parameter(page) for page in PAGES if BLOCK.search(page.read_text("utf-8"))]
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {"__name__": "__docs__"}
    for language, block in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        else:
            run_console(block)


@pytest.mark.parametrize("folder", [".", "docs", "proofs", "reports"])
def test_links_lead_somewhere(folder):
    for page in (ROOT / folder).glob("*.md"):
        prose = re.sub(
            r"```.*?```|\$\$.*?\$\$|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL
        )
        for target in re.findall(r"\]\((?!https?:|#)([\w./-]+[./][\w-]*)[)#]", prose):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
