"""What the adapters share: exact type names, refusals, and the check of our reading against the library."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from certified_gp import kernels
from certified_gp.arithmetic.balls import working_precision
from certified_gp.auditing.snapshot import Library, Predictions, Surrogate
from certified_gp.exact.arrays import ExactArray, Floats
from certified_gp.exact.errors import InputError, located
from certified_gp.exact.numbers import Number, nearest_float
from certified_gp.problem.problem import Problem
from certified_gp.search.validation import first_fault

_PROBES = 4
_MOST_WARNINGS, _LONGEST_MESSAGE = 20, 500


class UnsupportedModelError(InputError):
    """A part of a model that the audit cannot represent exactly."""


@dataclass(frozen=True)
class Request:
    """The caller's wishes that an adapter must know. `predict` is False if the caller has predictions."""

    predict: bool = True
    observation_noise: bool = False
    mean_module: Any = None
    covar_module: Any = None


@dataclass(frozen=True, eq=False)
class Adapted:
    """A model as read, with the acquisition that its object carries, if any."""

    surrogate: Surrogate
    library: Library
    predictions: Predictions
    kappa: Number | None = None
    beta: Number | None = None
    minimize: bool | None = None


def type_name(value: Any) -> str:
    kind = value if isinstance(value, type) else type(value)
    return f"{kind.__module__}.{kind.__qualname__}"


def comes_from(value: Any, package: str) -> bool:
    return any(base.__module__.partition(".")[0] == package for base in type(value).__mro__)


def unsupported(what: str, value: Any, advice: str) -> UnsupportedModelError:
    return UnsupportedModelError(f"the {what} {type_name(value)} is not supported; {advice}")


def doubles(values: Any) -> Floats:
    """A copy of an array, frame or tensor, which is exact for floats."""
    return np.array(ExactArray.of(values).nearest)


def column_names(values: Any) -> list[str]:
    """Those of a frame. Columns that are only numbered have none."""
    names = list(getattr(values, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else []


def point_rows(values: Any, width: int | None, name: str = "candidates") -> ExactArray:
    """One row for each point. A flat list holds one-dimensional points; BoTorch's M × 1 × d is M × d."""
    with located(name):
        array = ExactArray.of(values)
        if len(array.shape) == 1:
            array = array.take(np.s_[:, None])
        elif len(array.shape) == 3 and array.shape[1] == 1:
            array = array.take(np.s_[:, 0])
        if len(array.shape) != 2 or 0 in array.shape:
            raise InputError("give one or more points, as rows of coordinates")
        if width is not None and array.shape[1] != width:
            raise InputError(f"the model reads {width} coordinates, but these have {array.shape[1]}")
        if (position := array.first_non_finite()) is not None:
            raise InputError(f"row {position[0]} is not finite")
    return array


@contextmanager
def caught_warnings() -> Iterator[list[warnings.WarningMessage]]:
    with warnings.catch_warnings(record=True) as caught, np.errstate(all="ignore"):
        warnings.simplefilter("always")
        yield caught


def message_of(problem: BaseException) -> str:
    return f"{type(problem).__name__}: {' '.join(str(problem).split())}"[:_LONGEST_MESSAGE]


def first_distinct(messages: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(messages))[:_MOST_WARNINGS]


def attempt(predict: Callable[[], Predictions]) -> tuple[Predictions, str | None, tuple[str, ...]]:
    """The predictions, the error raised instead of them, and the warnings. A failure is a finding."""
    predictions, error = Predictions(), None
    with caught_warnings() as caught:
        try:
            predictions = predict()
        except Exception as raised:
            error = message_of(raised)
    given = [item.message for item in caught if isinstance(item.message, Warning)]
    return predictions, error, first_distinct([message_of(warning) for warning in given])


def probe_points(kernel: kernels.Kernel, width: int) -> Floats:
    """A few points about one length scale apart, where a misread kernel shows and rounding does not."""
    scales = np.full(width, np.inf)
    for leaf in kernel.leaves():
        if isinstance(leaf, kernels.Stationary):
            lengths = leaf.lengthscales(width)
            if isinstance(leaf, kernels.Periodic | kernels.ExpSineSquared):
                lengths = (
                    leaf.periods(width) if isinstance(leaf, kernels.Periodic) else (leaf.period,) * width
                )
            for column, length in zip(leaf.columns(width), lengths, strict=False):
                if column < width:
                    scales[column] = min(scales[column], nearest_float(length))
    pattern = np.add.outer(5 * np.arange(_PROBES), 3 * np.arange(width)) % 7 / 8
    points: Floats = pattern * np.where((scales > 0) & (scales < np.inf), scales, 1) / np.sqrt(width)
    return points


def kernel_values(kernel: kernels.Kernel, points: Floats) -> Floats | None:
    """Our kernel's matrix, or None if its parameters are invalid, which the audit itself reports."""
    problem = Problem(candidates=points, kernel=kernel, noise_variance=0, horizon=0, coefficients=0)
    if first_fault(problem) is not None:
        return None
    prior, indices = problem.prior(), range(len(points))
    with working_precision(128):
        return np.array([[float(prior.ball(i, j)) for j in indices] for i in indices])


def require_agreement(ours: Floats | None, theirs: Floats, precision: str, message: str) -> None:
    """Refuse a model that we may have misread, so that our fault is never reported as the library's."""
    if ours is None or not (np.isfinite(theirs).all() and np.isfinite(ours).all()):
        return
    tolerance = 2e-3 if precision == "float32" else 1e-6
    if np.abs(ours - theirs).max() > tolerance * np.abs(ours).max():
        raise UnsupportedModelError(message)


MISREAD = "the library's kernel gives other values than its parameters describe, so it cannot be audited"
