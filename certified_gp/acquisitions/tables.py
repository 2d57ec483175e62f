"""Reading and writing the numbers and tables that a score stores."""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import counted, exact, exact_text, finite


def number(name: str, given: Any) -> Fraction:
    with located(name):
        return finite(exact(given))


def numbers(name: str, given: Any, count: int) -> list[Fraction]:
    """So many numbers, none of them negative. A single one stands for all."""
    with located(name):
        array = ExactArray.of(given)
        values = list(map(finite, array.reshape(-1).values()))
        if array.shape not in ((), (count,)) or any(value < 0 for value in values):
            raise InputError(f"give one number that is not negative{f', or {count} of them' * (count != 1)}")
    return values if array.shape else values * count


def table(name: str, given: Any, infinite: bool = False) -> ExactArray:
    """With `infinite`, an entry may be +∞."""
    with located(name):
        array = ExactArray.of(given)
        is_finite = (array.nearest > -math.inf).all() if infinite else array.first_non_finite() is None
        if len(array.shape) != 2 or 0 in array.shape or not is_finite:
            raise InputError("give one or more rows of finite numbers")
    return array


def tables(name: str, given: Any) -> list[ExactArray]:
    if given is not None and (isinstance(given, ExactArray | str) or not np.iterable(given)):
        raise InputError(f"{name}: give a list of tables")
    return [] if given is None else [table(name, each) for each in given]


def rows_of(name: str, given: Any, width: int | None = None) -> list[list[Fraction]]:
    if given is None or (isinstance(given, list | tuple | np.ndarray) and not len(given)):
        return []
    array = table(name, given)
    if width not in (None, array.shape[1]):
        raise InputError(f"{name}: give {counted(width, 'number')} in each row")
    return [list(map(finite, array.row(index))) for index in range(len(array))]


def spelled(value: Any) -> Any:
    """As a certificate writes it."""
    if isinstance(value, Mapping):
        return {str(key): spelled(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(spelled, value))
    if isinstance(value, ExactArray):
        return value.to_json()
    return exact_text(value) if isinstance(value, Fraction) else value
