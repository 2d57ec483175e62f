"""Numbers as spreadsheets write them: decimal commas, grouped thousands and typographic minus signs."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain, islice

from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, LimitError
from certified_gp.numbers.exact.scalars import Number, Reading, parse_number, shorten

FAILED = frozenset({"failed", "fail", "failure"})
NOT_YET = frozenset({"pending", "tbd", "-", "–", "—"}) | FAILED
NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "<na>", "null", "none"}) | NOT_YET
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
_SWAPPED = str.maketrans(".,", ",.")
_SLASHED = re.compile(r"(\d{1,4})/(\d{1,4})", re.ASCII)
_DATE_NAME = re.compile(r"(?<![a-z])(dates?|datum|day|month|when)(?![a-z])", re.IGNORECASE)
# As spreadsheets, Python and pandas write them: 1:30, 36:00:00, "1 day, 2:00:00" and "0 days 00:00:01.5".
_DURATION = re.compile(
    r"(?:(\d{1,9}) days?,? )?(\d{1,9}):([0-5]\d)(?::([0-5]\d(?:[.,]\d{1,12})?))?", re.ASCII
)
_DURATION_NAME = re.compile(r"time|duration|dauer|zeit|period", re.IGNORECASE)
_PLAIN = {
    mark: str.maketrans({mark: ".", "−": "-", **dict.fromkeys(other + _SPACES)})
    for mark, other in _OTHER.items()
}


def marks_of(cell: str) -> list[str]:
    """The decimal marks under which `cell` is a number: both for 12 and for 1,234."""
    return [mark for mark, form in _FORMS.items() if form.fullmatch(cell)]


def plain_decimals(cell: str) -> list[str]:
    """Each number that `cell` may be, written with a decimal point and nothing between its digits."""
    return list(dict.fromkeys(cell.translate(_PLAIN[mark]) for mark in marks_of(cell)))


def proved_marks(cells: Iterable[str]) -> set[str]:
    """The decimal marks that some cell cannot be read without."""
    marked = {cell for cell in cells if "." in cell or "," in cell}
    return {marks[0] for marks in map(marks_of, marked) if len(marks) == 1}


def date_among(cells: Sequence[str], name: str) -> int | None:
    """The position of a cell such as 3/1, if the column may well hold dates and not fractions.

    That is so if every cell could be a date, and either the column's name suggests dates, or some cell is
    not how a fraction is usually written: in lowest terms, below 1, and without leading zeros.
    """
    found = 0 if _DATE_NAME.search(name) else None
    slashed = False
    for position, cell in enumerate(cells):
        if cell.lower() in NO_VALUE:
            continue
        if not (match := _SLASHED.fullmatch(cell)):
            return None
        top, bottom = map(int, match.groups())
        month, other = sorted((top, bottom))
        if not (1 <= month <= 12 and (other <= 31 or 1900 <= other <= 2100)):
            return None
        unusual = top >= bottom or math.gcd(top, bottom) > 1 or cell != f"{top}/{bottom}" or other > 31
        if (found is None and unusual) or (found is not None and not slashed):
            found = position
        slashed = True
    return found if slashed else None


def seconds(cell: str) -> Fraction | None:
    """The length of a duration. With one colon it is hours and minutes, as in a spreadsheet."""
    if not (match := _DURATION.fullmatch(cell)):
        return None
    days, hours, minutes, rest = match.groups("0")
    return ((int(days) * 24 + int(hours)) * 60 + int(minutes)) * 60 + Fraction(rest.replace(",", "."))


def holds_durations(cells: Sequence[str], name: str) -> bool:
    """Whether most cells are durations. 1:10 and 1:20 are ratios, unless the name or a 0 is telling."""
    filled = [cell for cell in cells[:: len(cells) // 2000 + 1] if cell.lower() not in NO_VALUE]
    found = [cell for cell in filled if _DURATION.fullmatch(cell)]
    telling = _DURATION_NAME.search(name) or any(re.search(r"^0|:0|:.*:| ", cell) for cell in found)
    return 2 * len(found) > len(filled) and bool(telling)


def is_number(cell: str) -> bool:
    if _FORMS["."].fullmatch(cell) or _FORMS[","].fullmatch(cell):
        return True
    try:
        parse_number(cell)
    except InputError as error:
        return isinstance(error, LimitError)
    return True


@dataclass
class CellReader:
    """Reads the cells of a column or a matrix. They settle the decimal mark, or else the file's do."""

    column: Callable[[], Iterable[Sequence[str]]]  # all of its cells, in groups of any size
    marks_in_file: Callable[[], set[str]]
    separator: str
    declared: str | None = None

    def array(self, cells: Sequence[str], reading: Reading, place: Callable[[int], str]) -> ExactArray:
        """Some or all of the column's cells. `place` names a position among them in an error."""

        def number(position: int) -> Number:
            try:
                return self._number(cells[position], reading)
            except InputError as error:
                raise type(error)(f"{place(position)}: {error}") from None

        return ExactArray.of_texts(self._with_points(cells), reading, number)

    def _with_points(self, cells: Sequence[str]) -> Sequence[str]:
        """The cells spelled so that one is a plain decimal only if that is what it means."""
        together = "".join(cells)
        if ("." not in together and "," not in together) or self._marks == {"."}:
            return cells
        if self._marks == {","}:
            return [cell.translate(_SWAPPED) for cell in cells]
        return [f"?{cell}" if "." in cell else cell for cell in cells]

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
        # The usual case needs no look at each cell: one mark is proved early, and the other never occurs.
        first = proved_marks(islice(chain.from_iterable(self.column()), 200))
        if len(first) == 1 and not any(_OTHER[min(first)] in "".join(cells) for cells in self.column()):
            return first
        # Semicolons are the sign of a locale in which 1.234 may be a whole number.
        return (
            proved_marks(chain.from_iterable(self.column()))
            or self.marks_in_file()
            or (set() if self.separator == ";" else {"."})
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
