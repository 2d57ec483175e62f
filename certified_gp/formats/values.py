"""The numbers, lists of numbers and .npy arrays of users' files, as exact values."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from certified_gp.exact import limits
from certified_gp.exact.arrays import ExactArray
from certified_gp.exact.errors import InputError, located
from certified_gp.exact.numbers import Number, Reading, exact, round_to_format, whole_number
from certified_gp.formats.documents import file_errors
from certified_gp.formats.writing import note_input

_NOT_NUMBERS = {type(None): "null", list: "a list", dict: "an object"}


def read_number(value: Any, reading: Reading) -> Number:
    """One number of a document. An integer literal is a decimal too, so `reading` rounds it."""
    if type(value) in _NOT_NUMBERS:
        raise InputError(f"{_NOT_NUMBERS[type(value)]} is not a number")
    number = exact(value, reading)
    if type(value) is int and reading is not Reading.EXACT:
        return round_to_format(Fraction(value), reading)
    return number


def read_whole_number(value: Any) -> int:
    """An index or a count, which no reading rounds."""
    read_number(value, Reading.EXACT)
    return whole_number(value)


def read_array(values: Any, reading: Reading) -> ExactArray:
    """A number, a list of numbers, or a list of rows of one length."""
    if not isinstance(values, list):
        return ExactArray.of_numbers([read_number(values, reading)]).take(0)
    if not values or not isinstance(values[0], list):
        return pooled(values, reading, lambda position: f"entry [{position}]")
    width = row_length(values)
    cells = [cell for row in values for cell in row]
    array = pooled(cells, reading, lambda position: "entry [{}][{}]".format(*divmod(position, width)))
    return array.reshape(len(values), width)


def row_length(rows: list[Any]) -> int:
    for position, row in enumerate(rows):
        if not isinstance(row, list) or len(row) != len(rows[0]):
            raise InputError(f"entry [{position}] must be a list of length {len(rows[0])}, like entry [0]")
    return len(rows[0])


def pooled(
    cells: Sequence[Any],
    reading: Reading,
    place: Callable[[int], str],
    read: Callable[[Any, Reading], Number] = read_number,
) -> ExactArray:
    """The cells as a vector, each distinct spelling read once. `place` names a position in an error."""
    limits.require_at_most(len(cells), limits.COORDINATES, "the number of entries")
    pool: list[Number] = []
    known: dict[Any, int] = {}
    codes = []
    for position, cell in enumerate(cells):
        # True equals 1, and a float is not rounded as an equal integer is, so these share no entry.
        key = cell if isinstance(cell, str) or type(cell) is int else (position,)
        code = known.get(key)
        if code is None:
            code = known[key] = len(pool)
            try:
                pool.append(read(cell, reading))
            except InputError as error:
                raise type(error)(f"{place(position)}: {error}") from None
        codes.append(code)
    return ExactArray.of_numbers(pool).take(np.array(codes, dtype=np.intp))


def side_by_side(columns: Sequence[ExactArray]) -> ExactArray:
    """The matrix with these vectors as its columns."""
    return ExactArray.joined([column.reshape(-1, 1) for column in columns], axis=1)


def load_npy(path: Path) -> ExactArray:
    """An array of real numbers. It is mapped, so a false header allocates nothing, and never unpickled."""
    with located(str(path)), file_errors():
        note_input(path)
        try:
            array = np.lib.format.open_memmap(path, mode="r")
        except (ValueError, OverflowError, SyntaxError, TokenError) as error:
            raise InputError(f"not an array of numbers written by numpy.save: {error}") from None
        if array.dtype.kind not in "biuf":
            raise InputError(f"the array holds {array.dtype.name}, not real numbers")
        if array.ndim > 2:
            raise InputError(f"the array has {array.ndim} axes, where 1 or 2 are expected")
        return ExactArray.of(np.asarray(array))
