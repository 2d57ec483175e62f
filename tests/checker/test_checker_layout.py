"""What the checker imports, and how much of it has to be trusted."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FOLDER = ROOT / "certified_gp" / "checker"
FILES = sorted(FOLDER.rglob("*.py"))
FAST, PRINTING = ({*(FOLDER / name).glob("*.py")} for name in ("fast", "printing"))
ENTRANCES = {FOLDER / "__init__.py", FOLDER / "__main__.py"}
STORED = Path(__file__).parent / "stored" / "options.json"


def nodes(path):
    """Those inside functions and under TYPE_CHECKING too."""
    return ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def imported(path):
    for node in nodes(path):
        if isinstance(node, ast.ImportFrom) and node.level:
            base = path.parents[node.level - 1].joinpath(*(node.module or "").split("."))
            for alias in node.names:
                places = (base / f"{alias.name}.py", base / "__init__.py", base.with_suffix(".py"))
                yield next(place for place in places if place in FILES)


def test_it_imports_the_standard_library_alone_and_asserts_nothing():
    for node in (node for path in FILES for node in nodes(path)):
        assert not isinstance(node, ast.Assert)
        if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else [node.module]
            assert {name.split(".")[0] for name in names} <= sys.stdlib_module_names - {"importlib"}


def test_there_is_no_import_cycle():
    order = [*TopologicalSorter({path: {*imported(path)} for path in FILES}).static_order()]
    assert order.index(FOLDER / "limits.py") < order.index(FOLDER / "verdict.py")


def test_no_rule_imports_the_printing_or_the_fast_path():
    for path in {*FILES} - PRINTING - ENTRANCES:
        assert not {*imported(path)} & (PRINTING | ENTRANCES | (set() if path in FAST else FAST)), path


@pytest.mark.parametrize(
    ("call", "loaded"),
    [
        ("cgp.check(path)", True),
        ("cgp.check(path, plain=True)", False),
        (
            "sys.argv = ['', path, '--plain']; runpy.run_module('certified_gp.checker', run_name='__main__')",
            False,
        ),
        pytest.param(
            "from certified_gp.cli.app import app; app(['check', path, '--plain'])",
            False,
            marks=pytest.mark.slow,
        ),
    ],
)
def test_a_plain_check_loads_none_of_the_fast_path(call, loaded):
    script = (
        "import atexit, runpy, sys, certified_gp as cgp; path = sys.argv[1]\n"
        "atexit.register(lambda: print(any('checker.fast' in name for name in sys.modules)))\n"
    ) + call.replace("cgp.check(", "assert cgp.check(")
    command = [sys.executable, *["-S"] * ("app" not in call), "-c", script, str(STORED)]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True)
    assert done.stdout.splitlines()[-1] == str(loaded)


def test_the_manual_counts_the_lines_to_trust():
    """They are rounded, so a small edit leaves them true."""
    page = (ROOT / "docs" / "certificates.md").read_text(encoding="utf-8")
    stated = [int(figure.replace(",", "")) for figure in re.findall(r"\| about ([\d,]+) \|", page)]
    boxes, judgements = ({*(FOLDER / name).glob("*.py")} for name in ("boxes", "judgements"))
    parts = ({*FILES} - boxes - judgements - FAST - PRINTING, boxes, judgements, FAST, PRINTING)
    lines = [sum(len(path.read_text(encoding="utf-8").splitlines()) for path in part) for part in parts]
    assert stated == pytest.approx(lines, rel=0.05, abs=50)
