"""No library promises the accuracy of its exp, log or erf, so none of them may enter a proved bound.

Every file of the package is scanned. Code that only guesses or draws says so, with `approx` in the name of
its file, class or function. Anything else that calls such a function needs its reason listed here.
"""

import ast
from pathlib import Path

import pytest

import certified_gp

PACKAGE = Path(certified_gp.__file__).parent
UNPROVED_MODULES = (
    "scipy.special",
    "scipy.stats",
    "scipy.integrate",
    "statistics.NormalDist",
    "cmath",
    "mpmath",
)
NUMERIC_MODULES = ("numpy", "math", "scipy", "torch")
STEMS = ("exp", "log", "sin", "cos", "tan", "arc", "asin", "acos", "atan", "pow", "float_power", "hypot")
STEMS += ("cbrt", "gamma", "lgamma", "erf", "dist", "i0", "geomspace", "slogdet", "det", "norm", "cdist")
EXACT = ("expand_dims", "logical_and", "logical_or", "logical_not", "logical_xor", "single")
REASONS = {
    "report": "it draws and prints what was proved elsewhere",
    "acquisitions.sampled.ceilings.by_vertices": "the guess only says which vertices keep the crude bound",
    "acquisitions.sampled.ceilings._vertex_heights": "it chooses between two proved bounds",
    "judging.boxes.scoring.Scorer._sharpen_loadings": "it chooses a rung",
    "auditing.adapters.fits._Reader.agrees": "it compares our reading with the library's floats",
    "auditing.adapters.spaces._follows": "it compares our reading with the library's floats",
    "auditing.findings.fits._at_bound": "it words a suggestion",
    "auditing.findings.fits._beyond": "it guesses a length scale",
    "auditing.findings.fits._proved": "lemma U10 holds for any guess",
    "checker.fast.forms.Forms.deviations": "Python promises hypot to one rounding, and lemma N19 needs less",
    "testing.causes": "it suggests causes, by experiments that prove nothing",
    "checker.arithmetic.functions.log": "lemma N7 holds for any guess",
    "numbers.exact.scalars.floor_log_of_ratio": "the guess is corrected in rationals",
    "numbers.exact.scalars._decimal_text": "the guess is checked in integers",
    "kernels.validation": "it estimates a size, for a limit",
}


def dotted(node, imported):
    if isinstance(node, ast.Attribute):
        base = dotted(node.value, imported)
        return base and f"{base}.{node.attr}"
    return imported.get(node.id) if isinstance(node, ast.Name) else None


def is_unproved(name):
    last = name.rpartition(".")[2]
    numeric = name.partition(".")[0] in NUMERIC_MODULES and last.startswith(STEMS) and last not in EXACT
    return numeric or any(f"{name}.".startswith(f"{module}.") for module in UNPROVED_MODULES)


def uses(source, place):
    """Each unproved function in `source`, with the dotted name of the code that holds it."""
    tree, imported = ast.parse(source), {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                imported[alias.asname or top] = alias.name if alias.asname else top
        elif isinstance(node, ast.ImportFrom):
            imported |= {alias.asname or alias.name: f"{node.module}.{alias.name}" for alias in node.names}

    def visit(node, place):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            place = f"{place}.{node.name}"
        if (name := dotted(node, imported)) and is_unproved(name):
            yield place, name
        power = isinstance(node, ast.BinOp) and isinstance(node.op, ast.Pow)
        if power and any(isinstance(getattr(part, "value", 0), float) for part in ast.walk(node.right)):
            yield place, "**"
        for child in ast.iter_child_nodes(node):
            yield from visit(child, place)

    return visit(tree, place)


@pytest.mark.slow
def test_no_library_function_enters_a_bound():
    found = {
        use
        for path in PACKAGE.rglob("*.py")
        for use in uses(path.read_text("utf-8"), ".".join(path.relative_to(PACKAGE).with_suffix("").parts))
        if "approx" not in use[0].lower()
    }
    excused = {use: part for use in found for part in REASONS if f"{use[0]}.".startswith(f"{part}.")}
    assert sorted(found - excused.keys()) == []
    assert set(excused.values()) == set(REASONS), "a reason is no longer needed"


@pytest.mark.parametrize(
    "source",
    [
        "import numpy as np\nnp.exp(x)",
        "import scipy.special\nscipy.special.ndtr(x)",
        "from scipy import special as s\ns.ndtr(x)",
        "def f(x):\n    from scipy.special import log_ndtr as g\n    return g(x)",
        "from scipy.stats import norm\nnorm.cdf(x)",
        "from math import erfc\nerfc(x)",
        "x ** -0.5",
    ],
)
def test_the_scan_sees_each_way_of_calling_one(source):
    assert list(uses(source, "bounds"))
