"""Equations and steps by name."""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from sympy.printing.numpy import SciPyPrinter

from certified_gp.pesc.caveats import matrix_steps, score_steps, site_steps
from certified_gp.pesc.caveats.inputs import require_known
from certified_gp.pesc.caveats.step import Equation, Group, PescStep


def _position(equation: Equation) -> tuple[int, int, str]:
    """By document, and by number within it."""
    return "MSJX".index(equation.id[0]), int(re.findall(r"\d+", equation.id)[0]), equation.id


_PRINTED = sorted([*site_steps.PRINTED, *matrix_steps.PRINTED, *score_steps.PRINTED], key=_position)
CAVEATS = tuple(each for each in _PRINTED if each.group is not Group.CONTROL)
CONTROLS = tuple(each for each in _PRINTED if each.group is Group.CONTROL)
EQUATIONS = {each.id: each for each in CAVEATS + CONTROLS}
STEPS = {
    each.name: each
    for each in (
        site_steps.CAVITY,
        site_steps.FEASIBILITY,
        site_steps.OPTIMALITY,
        site_steps.OBJECTIVE,
        site_steps.DAMPING,
        matrix_steps.PREDICTION,
        matrix_steps.PROPAGATION,
        matrix_steps.DECOUPLED,
        site_steps.CANDIDATE,
        score_steps.ENTROPY,
        score_steps.SCORE,
        score_steps.IMPROVEMENT,
    )
}


def _find(name: str, among: dict[str, Any], what: str) -> Any:
    spelling = {key.lower(): key for key in among}.get(str(name).strip().lower(), name)
    require_known([spelling], among, what)
    return among[spelling]


def equation(id: str | Equation) -> Equation:
    """The caveat or control with this id, in either letter case."""
    found: Equation = id if isinstance(id, Equation) else _find(id, EQUATIONS, "the id of an equation")
    return found


def step(name: str) -> PescStep:
    """The step with this name, or the one that the equation with this id belongs to."""
    found: PescStep | Equation = _find(name, STEPS | EQUATIONS, "a step or the id of an equation")
    return found if isinstance(found, PescStep) else found.step


class _NumPyCode(SciPyPrinter):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__({"fully_qualified_modules": False})

    def _print_Trace(self, node: Any) -> str:
        return f"trace({self._print(node.arg)})"

    def _print_Identity(self, node: Any) -> str:
        return f"eye({self._print(node.rows)})"


@functools.lru_cache(maxsize=256)
def printed_function(id: str | Equation, quantity: str) -> Callable[..., Any]:
    """One printed formula as an unproved NumPy function. It takes its symbols by name, and ignores others."""
    chosen = equation(id)
    formulas = {**chosen.step.formulas, **chosen.printed}
    require_known([quantity], formulas, f"a quantity of {chosen.id}")
    formula = formulas[quantity].doit()
    symbols = sorted((each for each in formula.free_symbols if not isinstance(each, sp.Indexed)), key=str)
    function = sp.lambdify(symbols, formula, modules=["scipy", "numpy"], printer=_NumPyCode())

    def printed(**values: Any) -> Any:
        return function(*(_shaped(values[each.name], each) for each in symbols))

    return printed


def _shaped(value: Any, symbol: Any) -> Any:
    return np.reshape(value, (-1, 1)) if symbol.is_Matrix and symbol.cols == 1 else value
