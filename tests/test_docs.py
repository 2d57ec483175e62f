"""Every `python` and `console` block of the README and docs runs, page by page, and prints what it shows.

A `text` block right after a `python` block is its output. `make docs` checks the links.
"""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import certified_gp as cgp

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
TUTORIALS = ROOT / "docs" / "tutorials"
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```\n(?:\n```text\n(.*?)^```)?", re.MULTILINE | re.DOTALL)
LIBRARIES = re.compile(
    r"^\s*(from|import) (sklearn|skopt|bayes_opt|torch|gpytorch|botorch|dask|ax|optuna)", re.MULTILINE
)


def page_parameter(page):
    code = "\n".join(body for _, body, _ in BLOCK.findall(page.read_text(encoding="utf-8")))
    mark = pytest.mark.libraries if LIBRARIES.search(code) else pytest.mark.slow
    return pytest.param(page, id=page.relative_to(ROOT).as_posix(), marks=mark)


def assert_printed(lines, output, source):
    """`...` stands for any text, and a line may be wrapped."""
    for line in lines:
        pattern = ".*".join(re.escape(part) for part in " ".join(line.split()).split("..."))
        assert re.search(pattern, " ".join(output.split())), f"{source} does not print {line!r}:\n{output}"


def any_numbers(block):
    return re.sub(r"(?m)^(?!\$).*", lambda line: re.sub(r"\d+(\.\d+)?|[.X]{10}", "...", line[0]), block)


def run_console(block):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    for chunk in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, *shown = chunk.splitlines()
        expected_exit = re.search(r"# exit (\d+)$", command)
        done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, env=environment)
        output = done.stdout + done.stderr
        assert done.returncode == (int(expected_exit[1]) if expected_exit else 0), f"{command}\n{output}"
        assert_printed(shown, output, command)


@pytest.mark.parametrize(
    "page", [page_parameter(page) for page in PAGES if BLOCK.search(page.read_text("utf-8"))]
)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    # The README and the tutorials must work from an installed package, which has no examples.
    if page.parent not in (ROOT, TUTORIALS):
        shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    namespace = {"__name__": "__docs__"}
    text = page.read_text(encoding="utf-8")
    for language, block, shown in BLOCK.findall(text):
        # A library's picks depend on the processor's rounding.
        if "differ on another processor" in text:
            block, shown = (any_numbers(block) if language == "console" else block), any_numbers(shown)
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
            assert_printed(shown.splitlines(), capsys.readouterr().out, block)
        else:
            run_console(block)


@pytest.mark.slow
def test_the_notebook_is_the_tutorial_and_runs(tmp_path):
    import jupytext
    import nbclient

    notebook, source = (jupytext.read(TUTORIALS / f"statuses.{kind}") for kind in ("ipynb", "md"))
    stored, written = ([(cell.cell_type, cell.source) for cell in each.cells] for each in (notebook, source))
    assert stored == written, "run: make notebook"
    nbclient.execute(notebook, cwd=str(tmp_path))
    first = next(cell for cell in notebook.cells if cell.cell_type == "code")
    assert "Status: complete" in first.outputs[0].text


def test_the_reference_has_every_public_name():
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs" / "reference").glob("*.md"))
    listed = set(re.findall(r"^::: certified_gp\.(\S+)", pages, re.MULTILINE))
    modules = {name: getattr(cgp, name) for name in ("acquisitions", "pesc", "testing")}
    public = {f"{prefix}.{name}" for prefix, module in modules.items() for name in module.__all__}
    assert (public | set(cgp.__all__)) - set(modules) <= listed


def test_version_is_that_of_the_project():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    command = [sys.executable, "-m", "certified_gp", "--version"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, f"certified-gp {version}\n")
