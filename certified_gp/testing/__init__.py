"""A regression oracle for Gaussian-process back ends. An assertion passes only if its claim is proved.

`certified_gp.testing.strategies` needs Hypothesis, so it is imported on first use.
"""

from importlib import import_module
from typing import Any

from certified_gp.testing.assertions import assert_pick, assert_posterior
from certified_gp.testing.backends import (
    assert_backend,
    assert_covariance,
    assert_gradients,
    assert_log_improvement,
    assert_log_likelihood,
)
from certified_gp.testing.case import Case
from certified_gp.testing.conditioning import Grade
from certified_gp.testing.failures import Mismatch, OracleFailure, Undecided
from certified_gp.testing.replaying import replay
from certified_gp.testing.suite import cases, default_cases

__all__ = [
    "Case",
    "Grade",
    "Mismatch",
    "OracleFailure",
    "Undecided",
    "assert_backend",
    "assert_covariance",
    "assert_gradients",
    "assert_log_improvement",
    "assert_log_likelihood",
    "assert_pick",
    "assert_posterior",
    "cases",
    "default_cases",
    "replay",
]


def __getattr__(name: str) -> Any:
    if name == "strategies":
        return import_module(f"{__name__}.strategies")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
