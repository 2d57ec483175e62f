"""Gaussian-process search with proofs.

Names are imported on first use, so that the checker and `--help` start with the standard library alone.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from certified_gp import kernels as kernels
    from certified_gp import selectors as selectors
    from certified_gp.api.audit import Audit as Audit
    from certified_gp.api.audit import audit as audit
    from certified_gp.api.audit import audit_logs as audit_logs
    from certified_gp.api.campaign import Search as Search
    from certified_gp.api.posterior import posterior as posterior
    from certified_gp.api.psd import certify_psd as certify_psd
    from certified_gp.api.recorder import Recorder as Recorder
    from certified_gp.api.result import Result as Result
    from certified_gp.api.search import run as run
    from certified_gp.checker import check as check
    from certified_gp.formats.pesc_file import load_pesc as load_pesc
    from certified_gp.formats.problem_file import load_problem as load_problem
    from certified_gp.model.candidates import Candidates as Candidates
    from certified_gp.model.enclosure import Enclosure as Enclosure
    from certified_gp.model.errors import InputError as InputError
    from certified_gp.model.errors import LimitError as LimitError
    from certified_gp.model.errors import UndecidedError as UndecidedError
    from certified_gp.model.problem import Problem as Problem
    from certified_gp.model.status import Reason as Reason
    from certified_gp.model.status import Status as Status
    from certified_gp.model.status import Verdict as Verdict

_MODULES = ("kernels", "pesc", "selectors", "testing")
_NAMES = {
    "Candidates": "model.candidates",
    "Enclosure": "model.enclosure",
    "InputError": "model.errors",
    "LimitError": "model.errors",
    "UndecidedError": "model.errors",
    "Status": "model.status",
    "Reason": "model.status",
    "Verdict": "model.status",
    "Result": "api.result",
    "run": "api.search",
    "Search": "api.campaign",
    "posterior": "api.posterior",
    "certify_psd": "api.psd",
    "load_pesc": "formats.pesc_file",
    "check": "checker",
    "load_problem": "formats.problem_file",
    "Audit": "api.audit",
    "audit": "api.audit",
    "audit_logs": "api.audit",
    "Recorder": "api.recorder",
    "Problem": "model.problem",
}
__all__ = ["kernels", "selectors", *_NAMES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _NAMES:
        return getattr(import_module(f"{__name__}.{_NAMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_NAMES, *_MODULES])
