"""The numbers and lists of numbers of JSON and TOML files, as exact values."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from itertools import chain
from typing import Any

from certified_gp.formats.documents import Numeral
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number, Reading, exact, round_to_format, whole_number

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
        return read_cells(values, reading, lambda position: f"entry [{position}]")
    width = row_length(values)
    cells = list(chain.from_iterable(values))
    array = read_cells(cells, reading, lambda position: "entry [{}][{}]".format(*divmod(position, width)))
    return array.reshape(len(values), width)


def row_length(rows: list[Any]) -> int:
    for position, row in enumerate(rows):
        if not isinstance(row, list) or len(row) != len(rows[0]):
            raise InputError(f"entry [{position}] must be a list of length {len(rows[0])}, like entry [0]")
    return len(rows[0])


def read_cells(cells: Sequence[Any], reading: Reading, place: Callable[[int], str]) -> ExactArray:
    """The cells as a vector. `place` names a position in an error."""
    limits.require_at_most(len(cells), limits.COORDINATES, "the number of entries")

    def number(position: int) -> Number:
        try:
            return read_number(cells[position], reading)
        except InputError as error:
            raise type(error)(f"{place(position)}: {error}") from None

    texts = cells if set(map(type, cells)) <= {str, Numeral} else list(map(_spelling, cells))
    return ExactArray.of_texts(texts, reading, number)


def _spelling(cell: Any) -> str | None:
    return str(cell) if isinstance(cell, str) or (type(cell) is int and cell.bit_length() <= 128) else None


def read_observations(values: Any, reading: Reading) -> tuple[ExactArray, frozenset[int]]:
    """A list that may have gaps: its values, with 0 in each gap, and the positions of the gaps."""
    if not isinstance(values, list):
        raise InputError("give a list of numbers")
    # TOML has no null, so an empty string stands for it.
    missing = frozenset(position for position, value in enumerate(values) if value is None or value == "")
    cells = ["0" if position in missing else value for position, value in enumerate(values)]
    return read_cells(cells, reading, "entry [{}]".format), missing
