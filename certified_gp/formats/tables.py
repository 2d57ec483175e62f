"""Tables with a header row, as spreadsheets save them. The csv module does the splitting and unquoting."""

import csv
import difflib
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from certified_gp.exact import limits
from certified_gp.exact.arrays import ExactArray
from certified_gp.exact.errors import InputError, located
from certified_gp.exact.numbers import Reading, shorten
from certified_gp.formats.cells import NO_VALUE, CellReader, is_number, proved_marks
from certified_gp.formats.documents import read_text

# A comma comes late, since it also occurs inside the numbers of tables that use the others.
SEPARATORS = (";", "\t", "|", ",")
BLANK = "".join(SEPARATORS) + ' "\n'  # all that a row with no content may hold
HEADER_SEARCH_ROWS = 100
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u2060\ufeff"))
_SUMMARIES = frozenset({"total", "totals", "sum", "mean", "average", "median"})


class Row(NamedTuple):
    number: int  # from 1, as a spreadsheet shows it
    cells: list[str]  # stripped, and without the empty ones at the end
    width: int = 0  # with those


def split_lines(text: str) -> list[str]:
    """Unlike str.splitlines, it breaks at no form feed or other control character that a cell may hold."""
    return [line + "\n" for line in text.removesuffix("\n").split("\n")]


def split_rows(lines: list[str], separator: str) -> Iterator[Row]:
    """Every row, the blank ones included."""
    number = start = 0
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for record in reader:
            if reader.line_num > start + 1:
                # A stray quotation mark would swallow the rows after it without a word.
                spanned = lines[start : reader.line_num]
                next(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
            number, start = number + 1, reader.line_num
            cells = list(map(str.strip, record))
            while cells and not cells[-1]:
                cells.pop()
            yield Row(number, cells, len(record))
    except csv.Error as error:
        raise InputError(f"row {number + 1}: {error}; is a quotation mark left open?") from None


def first_rows(lines: list[str], separator: str) -> list[Row]:
    """The first rows that are not blank, as far as this separator can read them."""
    rows: list[Row] = []
    with suppress(InputError):
        rows.extend(islice((row for row in split_rows(lines, separator) if row.cells), HEADER_SEARCH_ROWS))
    return rows


class Header:
    """Finds the column with exactly a given name, or else the one that differs only in case or spacing."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._alike: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._alike.setdefault(_folded(name), []).append(position)

    def position(self, name: str) -> int:
        alike = self._alike.get(_folded(name), [])
        matches = [position for position in alike if self.names[position] == name.strip()] or alike
        if len(matches) == 1:
            return matches[0]
        if matches:
            first, second = (position + 1 for position in matches[:2])
            raise InputError(f"columns {first} and {second} are both called {shorten(name)}; rename one")
        close = difflib.get_close_matches(name[:200], [other[:200] for other in self.names[:1000]], n=1)
        listed = ", ".join(map(shorten, self.names[:12])) + ", ..." * (len(self.names) > 12)
        hint = f"did you mean {shorten(close[0])}?" if close else f"the columns are {listed}"
        raise InputError(f"there is no column {shorten(name)}; {hint}")


@dataclass(frozen=True)
class Table:
    """The rows below the header that are not blank."""

    path: Path
    header: Header
    rows: list[Row]
    row_numbers: range  # of all rows below the header
    separator: str
    decimal: str | None

    def __len__(self) -> int:
        return len(self.rows)

    def position(self, name: str) -> int:
        with located(str(self.path)):
            return self.header.position(name)

    def cells(self, position: int) -> list[str]:
        return [cells[position] if position < len(cells) else "" for _, cells, _ in self.rows]

    def numbers(self, position: int, reading: Reading) -> ExactArray:
        return self._read(self.cells(position), position, reading)

    def observations(self, position: int, reading: Reading) -> tuple[ExactArray, frozenset[int]]:
        """A column that may have gaps: its values, with 0 in each gap, and the rows of the gaps."""
        cells = self.cells(position)
        missing = frozenset(index for index, cell in enumerate(cells) if cell.lower() in NO_VALUE)
        for index in missing:
            cells[index] = "0"
        return self._read(cells, position, reading), missing

    def labels(self, position: int, exact: bool = False) -> list[str]:
        """A column of text. Unless `exact`, labels that may be misspellings of each other are an error."""
        cells = self.cells(position)
        tidied = {cell: tidy_label(cell) for cell in cells}
        spellings: dict[str, str] = {}
        for cell, label in tidied.items():
            other = spellings.setdefault(_folded(label).rstrip("."), label)
            if not label:
                cause = "the cell is empty; give it a label, such as none"
            elif other != label and not exact:
                cause = (
                    f"{shorten(label)} looks like the label {shorten(other)}; spell them alike, or if they "
                    "differ, set exact_labels in the candidates (--exact-labels for init)"
                )
            else:
                continue
            raise InputError(f"{self.place(cells.index(cell), position)}: {cause}")
        return [tidied[cell] for cell in cells]

    def with_blank_rows(self, count: int) -> "Table":
        """The table with its blank rows put back, if that makes exactly `count` rows."""
        filled = {row.number: row for row in self.rows}
        for numbers in (self.row_numbers, range(self.row_numbers.start, max(filled, default=0) + 1)):
            if len(numbers) == count:
                return replace(self, rows=[filled.get(number, Row(number, [])) for number in numbers])
        return self

    def place(self, index: int, position: int) -> str:
        return f"{self.path}: row {self.rows[index].number}, column {shorten(self.header.names[position])}"

    @cached_property
    def _marks(self) -> set[str]:
        return proved_marks(chain.from_iterable(row.cells for row in self.rows))

    def _read(self, cells: list[str], position: int, reading: Reading) -> ExactArray:
        reader = CellReader(cells, lambda: self._marks, self.separator, self.decimal)
        return reader.array(reading, lambda index: self.place(index, position))


def load_table(path: Path, names: Sequence[str], decimal: str | None = None) -> Table:
    """The table whose header has the columns `names`. Whatever stands above that row is a title."""
    with located(str(path)):
        lines = split_lines(read_text(path))
        limits.require_at_most(len(lines), 2 * limits.CANDIDATES + HEADER_SEARCH_ROWS, "the number of lines")
        separator, header = _find_header(lines, names)
        rows = list(split_rows(lines, separator))
        columns = Header(header.cells)
        for name in names:
            columns.position(name)
        _check_rows(rows, header, separator)
    body = [row for row in rows[header.number :] if row.cells]
    return Table(path, columns, body, range(header.number + 1, len(rows) + 1), separator, decimal)


def _check_rows(rows: list[Row], header: Row, separator: str) -> None:
    named = len(header.cells)
    for row in rows[: header.number - 1]:
        if len(row.cells) == named and all(map(is_number, row.cells)):
            raise InputError(
                f"row {row.number} holds numbers, but the header is below it, in row {header.number}"
            )
    numbered = False
    for row in rows[header.number :]:
        first = row.cells[0] if row.cells else ""
        if numbered and first.lower().rstrip(":") in _SUMMARIES:
            raise InputError(f"row {row.number} is a summary, {shorten(first)}, not a candidate; remove it")
        numbered = numbered or first.isdecimal()
        # Notes may stand in columns without a name, provided that the header's row is as wide.
        if len(row.cells) > named and row.width != header.width:
            raise InputError(
                f"row {row.number} has {len(row.cells)} cells, but the header has {named}; "
                f"name every column, and put quotes around a cell that contains {separator!r}"
            )


def tidy_label(text: str) -> str:
    """The text without the differences that cannot be seen: kinds of space, and how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())


def _folded(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name.translate(_INVISIBLE)).casefold().split())


def _find_header(lines: list[str], names: Sequence[str]) -> tuple[str, Row]:
    """The separator and the row that give the most of the names.

    A title may repeat a name. Then the header is the row with numbers under it, or else with more words.
    """
    wanted = set(map(_folded, names))
    choices = []
    for separator in SEPARATORS:
        rows = first_rows(lines, separator)
        for position, row in enumerate(rows):
            found = len(wanted.intersection(map(_folded, row.cells)))
            choices.append((found, separator, row, rows[position + 1 : position + 2]))
    if not any(line.strip(BLANK) for line in lines) or not choices:
        raise InputError("the table has no header row")
    most = max(found for found, *_ in choices)

    def merit(choice: tuple[int, str, Row, list[Row]]) -> tuple[bool, int]:
        *_, row, below = choice
        words = sum(bool(cell) and (most > 0 or not is_number(cell)) for cell in row.cells)
        return any(is_number(cell) for under in below for cell in under.cells), words

    _, separator, header, _ = max((choice for choice in choices if choice[0] == most), key=merit)
    return separator, header
