"""Gaussian-process search with proofs.

Names are imported on first use, so that the checker and `--help` start with the standard library alone.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from certified_gp import acquisitions as acquisitions
    from certified_gp import kernels as kernels
    from certified_gp import selectors as selectors
    from certified_gp.api.audit import Audit as Audit
    from certified_gp.api.audit import audit as audit
    from certified_gp.api.audit import audit_logs as audit_logs
    from certified_gp.api.choose import choose as choose
    from certified_gp.api.maximize import maximize as maximize
    from certified_gp.api.objective import Constraint as Constraint
    from certified_gp.api.posterior import posterior as posterior
    from certified_gp.api.psd import certify_psd as certify_psd
    from certified_gp.api.recorder import Recorder as Recorder
    from certified_gp.api.result import Result as Result
    from certified_gp.api.run import run as run
    from certified_gp.api.search import Search as Search
    from certified_gp.checker import check as check
    from certified_gp.domains.box import Box as Box
    from certified_gp.domains.candidates import Candidates as Candidates
    from certified_gp.formats.pesc_file import load_pesc as load_pesc
    from certified_gp.formats.problem_file import load_problem as load_problem
    from certified_gp.gp.model import GP as GP
    from certified_gp.numbers.exact.enclosure import Enclosure as Enclosure
    from certified_gp.numbers.exact.errors import InputError as InputError
    from certified_gp.numbers.exact.errors import LimitError as LimitError
    from certified_gp.numbers.exact.errors import UndecidedError as UndecidedError
    from certified_gp.search.problem.problem import Problem as Problem
    from certified_gp.status import Reason as Reason
    from certified_gp.status import Status as Status
    from certified_gp.status import Verdict as Verdict

__version__ = "0.4.0"

_MODULES = ("acquisitions", "kernels", "pesc", "selectors", "testing")
_NAMES = {
    "GP": "gp.model",
    "choose": "api.choose",
    "Constraint": "api.objective",
    "Box": "domains.box",
    "Candidates": "domains.candidates",
    "Enclosure": "numbers.exact.enclosure",
    "InputError": "numbers.exact.errors",
    "LimitError": "numbers.exact.errors",
    "UndecidedError": "numbers.exact.errors",
    "Status": "status",
    "Reason": "status",
    "Verdict": "status",
    "Result": "api.result",
    "run": "api.run",
    "Search": "api.search",
    "posterior": "api.posterior",
    "maximize": "api.maximize",
    "certify_psd": "api.psd",
    "load_pesc": "formats.pesc_file",
    "check": "checker",
    "load_problem": "formats.problem_file",
    "Audit": "api.audit",
    "audit": "api.audit",
    "audit_logs": "api.audit",
    "Recorder": "api.recorder",
    "Problem": "search.problem.problem",
}
__all__ = ["acquisitions", "kernels", "selectors", *_NAMES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"{__name__}.{name}")
    if name in _NAMES:
        return getattr(import_module(f"{__name__}.{_NAMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_NAMES, *_MODULES])
