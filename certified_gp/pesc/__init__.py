"""Predictive entropy search with constraints, on a finite candidate list. See docs/pesc.md.

Names are imported on first use, so that `caveats` and the search do not load each other's dependencies.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from certified_gp.api.pesc import Run as Run
    from certified_gp.api.pesc import Scores as Scores
    from certified_gp.api.pesc import run as run
    from certified_gp.api.pesc import score as score
    from certified_gp.pesc.failures import PescReason as PescReason
    from certified_gp.pesc.problem import PescProblem as PescProblem
    from certified_gp.pesc.problem import Task as Task

_MODULES = ("caveats", "equations")
_NAMES = {
    **dict.fromkeys(("PescProblem", "Task"), "pesc.problem"),
    "PescReason": "pesc.failures",
    **dict.fromkeys(("Run", "Scores", "run", "score"), "api.pesc"),
}
__all__ = [*_NAMES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _NAMES:
        return getattr(import_module(f"certified_gp.{_NAMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_NAMES, *_MODULES])
