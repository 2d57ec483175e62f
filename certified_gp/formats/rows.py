"""Text as rows of cells. The csv module does the splitting and unquoting."""

import csv
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from certified_gp.formats.documents import read_lines
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import counted

# A comma comes late, since it also occurs inside the numbers of tables that use the others.
SEPARATORS = (";", "\t", "|", ",")
BLANK = "".join(SEPARATORS) + ' "\n'  # all that a row with no content may hold
HEADER_SEARCH_ROWS = 100
NAMED_ROWS = 12  # the most that a message lists


class CellRow(NamedTuple):
    number: int  # from 1, as a spreadsheet shows it
    cells: list[str]  # stripped, and without the empty ones at the end
    width: int = 0  # with those
    merged: tuple[int, ...] = ()  # the columns whose cell is part of a merged cell that starts further up

    def cell(self, position: int) -> str:
        return self.cells[position] if position < len(self.cells) else ""


def listed_rows(numbers: Sequence[int]) -> str:
    shown = ", ".join(map(str, numbers[:NAMED_ROWS]))
    if len(numbers) > NAMED_ROWS:
        return f"{counted(len(numbers), 'row')} ({shown}, ...)"
    return f"row{'s' * (len(numbers) > 1)} {shown}"


def trimmed_row(number: int, record: list[str]) -> CellRow:
    cells = list(map(str.strip, record))
    while cells and not cells[-1]:
        cells.pop()
    return CellRow(number, cells, len(record))


def table_lines(path: Path) -> list[str]:
    return read_lines(path, 2 * limits.CANDIDATES + HEADER_SEARCH_ROWS)


def split_rows(lines: list[str], separator: str) -> Iterator[CellRow]:
    """Every row, the blank ones included."""
    if separator != " " and not any('"' in line for line in lines):
        # With nothing to unquote, this is several times faster.
        return (trimmed_row(number, line.split(separator)) for number, line in enumerate(lines, 1))
    return _unquoted_rows(lines, separator)


def _unquoted_rows(lines: list[str], separator: str) -> Iterator[CellRow]:
    number = start = 0
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for record in reader:
            if reader.line_num > start + 1:
                # A stray quotation mark would swallow the rows after it without a word.
                spanned = lines[start : reader.line_num]
                next(csv.reader(spanned, delimiter=separator, skipinitialspace=True, strict=True))
            number, start = number + 1, reader.line_num
            yield trimmed_row(number, record)
    except csv.Error as error:
        raise InputError(f"row {number + 1}: {error}; is a quotation mark left open?") from None


def first_rows(lines: list[str], separator: str) -> list[CellRow]:
    """The first rows that are not blank, as far as this separator can read them."""
    rows: list[CellRow] = []
    with suppress(InputError):
        rows.extend(
            islice((row for row in _unquoted_rows(lines, separator) if row.cells), HEADER_SEARCH_ROWS)
        )
    return rows
