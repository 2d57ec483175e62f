"""Numbers as spreadsheets write them: decimal commas, grouped thousands and typographic minus signs."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from certified_gp.exact.arrays import ExactArray
from certified_gp.exact.errors import InputError, LimitError
from certified_gp.exact.numbers import Number, Reading, parse_number, shorten
from certified_gp.formats.values import pooled

NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "<na>", "null", "none"})
_OTHER = {".": ",", ",": "."}
_MARK_NAMES = {".": "point", ",": "comma"}
_SPACES = " \u00a0\u2009\u202f'’"
_FORMS = {
    mark: re.compile(
        rf"[+−-]?(?=[{mark}]?\d)(\d*|[1-9]\d{{0,2}}([{other}{_SPACES}])\d{{3}}(\2\d{{3}})*)"
        rf"([{mark}]\d*)?([eE][+−-]?\d+)?",
        re.ASCII,
    )
    for mark, other in _OTHER.items()
}
_SHORT_DECIMAL = re.compile(r"[+-]?(\d{1,400}+\.?\d{0,400}+|\.\d{1,400})([eE][+-]?\d{1,3})?", re.ASCII)
_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-", **dict.fromkeys(other + _SPACES)})
    for mark, other in _OTHER.items()
}


def marks_of(cell: str) -> list[str]:
    """The decimal marks under which `cell` is a number: both for 12 and for 1,234."""
    return [mark for mark, form in _FORMS.items() if form.fullmatch(cell)]


def proved_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell cannot be read without."""
    marked = {cell for cell in cells if "." in cell or "," in cell}
    return {marks[0] for marks in map(marks_of, marked) if len(marks) == 1}


def is_number(cell: str) -> bool:
    if marks_of(cell):
        return True
    try:
        parse_number(cell)
    except InputError as error:
        return isinstance(error, LimitError)
    return True


@dataclass
class CellReader:
    """Reads the cells of one column. Its own cells settle the decimal mark, or failing that the file's do."""

    column: Sequence[str]
    marks_in_file: Callable[[], set[str]]
    separator: str
    declared: str | None = None

    def array(self, reading: Reading, place: Callable[[int], str]) -> ExactArray:
        """All the cells. `place` names a position in an error."""
        if not self._is_plain():
            return pooled(self.column, reading, place, self._number)
        if reading is Reading.BINARY64:
            # float rounds a decimal correctly, so no exact value is needed on the way.
            return ExactArray(np.fromiter(map(float, self.column), np.float64, len(self.column)) + 0.0)
        return pooled(self.column, reading, place, parse_number)

    def _is_plain(self) -> bool:
        """Whether all cells are ordinary decimals, in which a point can only be the decimal mark."""
        cells = set(self.column)
        if self.declared == "," or not all(map(_SHORT_DECIMAL.fullmatch, cells)):
            return False
        pointed = [cell for cell in cells if "." in cell]
        return not pointed or any(marks_of(cell) == ["."] for cell in pointed) or self._marks == {"."}

    def _number(self, cell: str, reading: Reading) -> Number:
        marks = marks_of(cell)
        if not marks:
            if not cell:
                raise InputError("the cell is empty")
            return parse_number(cell, reading)
        mark = self._mark(cell, marks) if "," in cell or "." in cell else "."
        return parse_number(cell.translate(_PLAIN[mark]), reading)

    @cached_property
    def _marks(self) -> set[str]:
        if self.declared:
            return {self.declared}
        # Semicolons are the sign of a locale in which 1.234 may be a whole number.
        return (
            proved_marks(self.column) or self.marks_in_file() or (set() if self.separator == ";" else {"."})
        )

    def _mark(self, cell: str, possible: list[str]) -> str:
        if len(possible) == 1:
            [mark] = possible
            if (mark == "." and not self.declared and "," not in cell) or self._marks == {mark}:
                return mark
            raise InputError(
                f"{shorten(cell)} has a decimal {_MARK_NAMES[mark]}, "
                f"but the table also uses a decimal {_MARK_NAMES[_OTHER[mark]]}; keep to one"
            )
        written = "," if "," in cell else "."
        if self.declared or self._marks == {written}:
            return self.declared or written
        raise InputError(
            f"{shorten(cell)} could be {cell.replace(written, '')} or {cell.replace(written, '.')}; "
            'save the table without thousands separators, or set decimal to "." or ","'
        )
