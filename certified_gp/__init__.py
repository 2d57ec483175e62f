"""Gaussian-process search with proofs.

Names are imported on first use, so that the checker and `--help` start with the standard library alone.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from certified_gp.model import kernels as kernels
    from certified_gp.model.problem import Problem as Problem

_MODULES = {"kernels": "model.kernels", "selectors": "model.selectors", "pesc": "pesc", "testing": "testing"}
_NAMES = {
    "Problem": "model.problem",
}
__all__ = [*_NAMES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{_MODULES[name]}")
    if name in _NAMES:
        return getattr(import_module(f"{__name__}.{_NAMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_NAMES, *_MODULES])
