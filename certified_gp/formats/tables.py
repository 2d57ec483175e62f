"""Tables with a header row, as spreadsheets save them. The csv module does the splitting and unquoting."""

import csv
import difflib
import io
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from certified_gp.formats.cells import NO_VALUE, CellReader, is_number, proved_marks
from certified_gp.formats.documents import read_text
from certified_gp.formats.values import pooled
from certified_gp.model import limits
from certified_gp.model.arrays import ExactArray
from certified_gp.model.errors import InputError, located
from certified_gp.model.numbers import Reading, shorten

# A comma comes late, since it also occurs inside the numbers of tables that use the others.
SEPARATORS = (";", "\t", "|", ",")
HEADER_SEARCH_ROWS = 100


class Row(NamedTuple):
    number: int  # from 1, as a spreadsheet shows it
    cells: list[str]  # stripped, and without the empty ones at the end


def split_rows(text: str, separator: str) -> Iterator[Row]:
    """Every row, the blank ones included."""
    number = 0
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        for number, record in enumerate(reader, 1):
            cells = [cell.strip() for cell in record]
            while cells and not cells[-1]:
                cells.pop()
            yield Row(number, cells)
    except csv.Error as error:
        raise InputError(f"row {number + 1}: {error}; is a quotation mark left open?") from None


def first_rows(text: str, separator: str) -> list[Row]:
    """The first rows that are not blank, as far as this separator can read them."""
    rows: list[Row] = []
    try:
        rows.extend(islice((row for row in split_rows(text, separator) if row.cells), HEADER_SEARCH_ROWS))
    except InputError:
        pass
    return rows


@dataclass(frozen=True)
class Table:
    """The rows below the header that are not blank."""

    path: Path
    header: Row
    rows: list[Row]
    last_row: int
    separator: str
    decimal: str | None

    def __len__(self) -> int:
        return len(self.rows)

    def position(self, name: str) -> int:
        with located(str(self.path)):
            return find_column(self.header.cells, name)

    def cells(self, position: int) -> list[str]:
        return [cells[position] if position < len(cells) else "" for _, cells in self.rows]

    def numbers(self, position: int, reading: Reading) -> ExactArray:
        return self._read(self.cells(position), position, reading)

    def observations(self, position: int, reading: Reading) -> tuple[ExactArray, frozenset[int]]:
        """A column that may have gaps: its values, with 0 in each gap, and the rows of the gaps."""
        cells = self.cells(position)
        missing = frozenset(index for index, cell in enumerate(cells) if cell.lower() in NO_VALUE)
        for index in missing:
            cells[index] = "0"
        return self._read(cells, position, reading), missing

    def labels(self, position: int) -> list[str]:
        return self.cells(position)

    def with_blank_rows(self, count: int) -> "Table":
        """The table with its blank rows put back, if that makes exactly `count` rows."""
        last = self.header.number + count
        if last != self.last_row and not (self.rows and last == self.rows[-1].number):
            return self
        filled = dict(self.rows)
        return replace(
            self, rows=[Row(n, filled.get(n, [])) for n in range(self.header.number + 1, last + 1)]
        )

    def place(self, index: int, position: int) -> str:
        return f"{self.path}: row {self.rows[index].number}, column {shorten(self.header.cells[position])}"

    @cached_property
    def _marks(self) -> set[str]:
        return proved_marks(chain.from_iterable(row.cells for row in self.rows))

    def _read(self, cells: list[str], position: int, reading: Reading) -> ExactArray:
        reader = CellReader(cells, lambda: self._marks, self.separator, self.decimal)
        return pooled(cells, reading, lambda index: self.place(index, position), reader)


def load_table(path: Path, names: Sequence[str], decimal: str | None = None) -> Table:
    """The table whose header has the columns `names`. Whatever stands above that row is a title."""
    with located(str(path)):
        text = read_text(path)
        separator, header = _find_header(text, names)
        rows, last_row = [], header.number
        for row in islice(split_rows(text, separator), header.number, None):
            last_row = row.number
            if len(row.cells) > len(header.cells):
                raise InputError(
                    f"row {row.number} has {len(row.cells)} cells, but the header has {len(header.cells)}; "
                    f"name every column, and put quotes around a cell that contains {separator!r}"
                )
            if row.cells:
                rows.append(row)
                limits.require_at_most(len(rows), limits.CANDIDATES, "the number of rows")
    return Table(path, header, rows, last_row, separator, decimal)


def find_column(header: Sequence[str], name: str) -> int:
    """The column with exactly this name, or else the one that differs only in case or spacing."""
    matches = [position for position, cell in enumerate(header) if cell == name.strip()]
    matches = matches or [position for position, cell in enumerate(header) if _folded(cell) == _folded(name)]
    if len(matches) == 1:
        return matches[0]
    if matches:
        first, second = (position + 1 for position in matches[:2])
        raise InputError(f"columns {first} and {second} are both called {shorten(name)}; rename one")
    close = difflib.get_close_matches(name[:200], [cell[:200] for cell in header[:1000]], n=1)
    listed = ", ".join(map(shorten, header[:12])) + ", ..." * (len(header) > 12)
    hint = f"did you mean {shorten(close[0])}?" if close else f"the columns are {listed}"
    raise InputError(f"there is no column {shorten(name)}; {hint}")


def _folded(name: str) -> str:
    return "".join(unicodedata.normalize("NFKC", name).casefold().split())


def _find_header(text: str, names: Sequence[str]) -> tuple[str, Row]:
    """The row that has the most of the names, and then the most words: a title may repeat one name."""
    wanted = set(map(_folded, names))

    def merit(choice: tuple[str, Row]) -> tuple[int, int]:
        cells = choice[1].cells
        found = len(wanted.intersection(map(_folded, cells)))
        return found, sum(bool(cell) and (found > 0 or not is_number(cell)) for cell in cells)

    choices = [(separator, row) for separator in SEPARATORS for row in first_rows(text, separator)]
    if not choices:
        raise InputError("the table has no header row")
    return max(choices, key=merit)
