"""What the adapters share: exact type names, refusals, and calls of a library that may fail."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

import numpy as np

from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import counted

T = TypeVar("T")
_MOST_WARNINGS, _LONGEST_MESSAGE = 20, 500
# The packages whose private parts are read, each with its distribution and the version that has those parts.
_PRIVATE = {
    "optuna": ("optuna", "5.1"),
    "ax": ("ax-platform", "1.3"),
    "bayes_opt": ("bayesian-optimization", "3.4"),
}


class UnsupportedModelError(InputError):
    """A part of a model that the audit cannot represent exactly."""


def type_name(value: Any) -> str:
    kind = value if isinstance(value, type) else type(value)
    return f"{kind.__module__}.{kind.__qualname__}"


def comes_from(value: Any, origin: str) -> bool:
    """Whether its class or one of its bases is in this package or module, or has this full name."""
    return any(f"{type_name(base)}.".startswith(f"{origin}.") for base in type(value).__mro__)


def unsupported(what: str, value: Any, advice: str) -> UnsupportedModelError:
    return UnsupportedModelError(f"the {what} {type_name(value)} is not supported; {advice}")


def unlike_version(package: str, trouble: str) -> UnsupportedModelError:
    name, known = _PRIVATE[package]
    return UnsupportedModelError(
        f"{name} {version(name)} lacks a private part that the audit reads ({trouble}); install "
        f"{name}=={known}.*, which has it"
    )


def doubles(values: Any) -> Floats:
    """A copy of an array, frame or tensor, which is exact for floats."""
    return np.array(ExactArray.of(values).nearest)


def box_keywords(lower: Any, lengths: Any) -> dict[str, Floats]:
    """Those of a sampled hypervolume, from arrays of boxes × objectives, perhaps with one for each draw."""
    size = lower.shape[-2] * lower.shape[-1]
    return {"lower": doubles(lower).reshape(-1, size), "lengths": doubles(lengths).reshape(-1, size)}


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
        elif len(array.shape) == 3:
            raise InputError(f"q = {array.shape[1]} is not supported; the audit judges one point at a time")
        if len(array.shape) != 2 or 0 in array.shape:
            raise InputError("give one or more points, as rows of coordinates")
        if width is not None and array.shape[1] != width:
            raise InputError(
                f"the model reads {counted(width, 'coordinate')}, but these have {array.shape[1]}"
            )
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


def attempt(predict: Callable[[], T]) -> tuple[T | None, str | None, tuple[str, ...]]:
    """The predictions, the error raised instead of them, and the warnings. A failure is a finding."""
    predictions, error = None, None
    with caught_warnings() as caught:
        try:
            predictions = predict()
        except Exception as raised:
            error = message_of(raised)
    given = [item.message for item in caught if isinstance(item.message, Warning)]
    return predictions, error, first_distinct([message_of(warning) for warning in given])


@contextmanager
def reading(model: Any) -> Iterator[None]:
    """Reading runs the user's code and the library's, either of which may raise anything."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        for package in _PRIVATE:
            if _is_lack_of(package, error):
                raise unlike_version(package, message_of(error)) from error
        raise unsupported("model", model, f"reading it failed with {message_of(error)}") from error


def _is_lack_of(package: str, error: Exception) -> bool:
    if isinstance(error, ImportError):
        return (error.name or "").startswith(f"{package}.")
    return isinstance(error, AttributeError) and comes_from(error.obj, package)


@contextmanager
def surrounded(owner: Any, name: str, around: Callable[..., Any]) -> Iterator[None]:
    """Meanwhile, calls of this one object's method go to `around`, whose first argument is the method."""
    own, method = name in vars(owner), getattr(owner, name)
    setattr(owner, name, partial(around, method))
    try:
        yield
    finally:
        setattr(owner, name, method) if own else delattr(owner, name)
