"""Imports point downward only."""

import ast
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from certified_gp.acquisitions import registry

PACKAGE = Path(__file__).resolve().parents[2] / "certified_gp"
LAYERS = [
    "numbers",
    "kernels",
    "gp",
    "acquisitions",
    "domains",
    "judging",
    "search",
    "auditing",
    "pesc",
    "formats",
    "report",
    "api",
    "integrations",
    "testing",
    "cli",
]
MODULES = sorted(path for path in PACKAGE.rglob("*.py") if path.parent != PACKAGE)


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = list(path.relative_to(PACKAGE.parent).parts[: -node.level]) if node.level else []
            yield from (
                [*base, *filter(None, (node.module or "").split(".")), alias.name] for alias in node.names
            )


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_those_below_it(layer):
    allowed = ["status", "records", *LAYERS[: LAYERS.index(layer) + 1]]
    allowed += ["checker"] if layer in ("api", "cli") else []
    # Like the package's own __init__.py, that of pesc only gathers public names.
    paths = [
        path for path in MODULES if PACKAGE / layer in path.parents and path != PACKAGE / "pesc/__init__.py"
    ]
    assert paths
    for path in paths:
        for name in imports(path):
            assert name[0] != "certified_gp" or (name[1] in allowed if name[1:] else layer == "cli"), (
                f"{path.name} imports {'.'.join(name)}"
            )
            assert name[0] != "flint" or path.parent.name == "arithmetic", f"{path.name} imports flint"
            assert name[0] != "mpmath", f"{path.name} imports mpmath, which proves nothing"


def scores_asked_about(path):
    """The scores whose class or name a file tests for."""
    kinds = registry.SCORES.values()
    names = {*registry.SCORES, *(kind.__name__ for kind in kinds), "Weighted", "Constrained"}
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        is_test = isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("isinstance", "issubclass")
        if is_test or isinstance(node, ast.Compare | ast.MatchClass | ast.MatchValue):
            for part in ast.walk(node):
                if isinstance(part, ast.Constant) and part.value in names:
                    yield part.value
                elif not isinstance(node, ast.Compare):
                    yield from names & {getattr(part, "id", None), getattr(part, "attr", None)}


def test_only_scores_adapters_and_the_checker_ask_which_score_they_have():
    asking = {
        path.relative_to(PACKAGE).as_posix()
        for path in MODULES
        if not {"acquisitions", "adapters", "checker"} & {*path.relative_to(PACKAGE).parts}
        and any(scores_asked_about(path))
    }
    assert not asking


def test_no_two_classes_share_a_name():
    counts = Counter(
        node.name
        for path in PACKAGE.rglob("*.py")
        if PACKAGE / "checker" not in path.parents
        for node in ast.parse(path.read_text(encoding="utf-8")).body
        if isinstance(node, ast.ClassDef)
    )
    # The manual shows each of these two in both of its meanings, so neither may be renamed.
    assert {name for name, count in counts.items() if count > 1} == {"Verdict", "Finding"}


def test_every_folder_is_a_known_layer():
    assert {path.relative_to(PACKAGE).parts[0] for path in MODULES} == {*LAYERS, "checker"}


def test_the_checker_is_an_island():
    for path in (PACKAGE / "checker").rglob("*.py"):
        for name in imports(path):
            assert name[0] in sys.stdlib_module_names or name[:2] == ["certified_gp", "checker"]


def loaded_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "certified_gp", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_a_search_loads_nothing_of_the_audits():
    imported = loaded_by("run", PACKAGE.parent / "examples" / "forrester.toml")
    assert "certified_gp.judging.judge" in imported
    assert not imported & {"certified_gp.auditing", "certified_gp.pesc", "scipy"}


def test_help_starts_without_numpy_or_flint():
    imported = loaded_by("--help")
    assert "typer" in imported
    assert not imported & {"numpy", "flint", "sympy", "pydantic", "scipy"}
