"""Equations and steps by name."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import sympy as sp
from sympy.printing.numpy import SciPyPrinter

from certified_gp.pesc.caveats import matrix_steps, scalar_steps
from certified_gp.pesc.caveats.controls import CONTROLS
from certified_gp.pesc.caveats.inputs import require_known
from certified_gp.pesc.caveats.misprints import FURTHER, RECORDED
from certified_gp.pesc.caveats.records import Equation
from certified_gp.pesc.caveats.step import PescStep

CAVEATS = RECORDED + FURTHER
EQUATIONS = {each.id: each for each in CAVEATS + CONTROLS}
STEPS = {
    each.name: each
    for each in (
        scalar_steps.CAVITY,
        scalar_steps.FEASIBILITY,
        scalar_steps.OPTIMALITY,
        scalar_steps.OBJECTIVE,
        scalar_steps.DAMPING,
        matrix_steps.PREDICTION,
        matrix_steps.PROPAGATION,
        matrix_steps.DECOUPLED,
        scalar_steps.CANDIDATE,
        scalar_steps.ENTROPY,
        scalar_steps.SCORE,
        scalar_steps.IMPROVEMENT,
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
