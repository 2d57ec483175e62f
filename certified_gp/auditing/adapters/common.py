"""What the adapters share: exact type names, refusals, and calls of a library that may fail."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np

from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError, located

T = TypeVar("T")
_MOST_WARNINGS, _LONGEST_MESSAGE = 20, 500


class UnsupportedModelError(InputError):
    """A part of a model that the audit cannot represent exactly."""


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
        elif len(array.shape) == 3:
            raise InputError(f"q = {array.shape[1]} is not supported; the audit judges one point at a time")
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
        raise unsupported("model", model, f"reading it failed with {message_of(error)}") from error
