"""Tables with a header row, as spreadsheets save them: in text files and in workbooks.

These forms give the same result as a clean file:

- Cells may be separated by commas, semicolons, tabs or bars, with any line ending and with or without a
  byte-order mark.
- Numbers may have decimal commas, grouped thousands and the typographic minus sign.
- Blank rows are skipped, and so are titles and comments above the header. Column names may differ in letter
  case and spacing.
- A target that has not been measured may be empty, or `NA`, `N/A`, `#N/A`, `null` or `none`. It may also be
  `PENDING`, as EDBO+ writes it, or `TBD`, `failed` or a dash. A note then says how many such cells were read
  as empty.
- A column of durations, such as `1:30:00`, is read in seconds. With one colon they are hours and minutes,
  but `1:10`, `1:20` are labels unless the column's name speaks of time.
- The second header row that Summit writes, `TYPE,DATA,DATA,...`, is skipped with a note.

Where a table could be read in two ways, the program stops with a message that names the row and the column:

- a cell that is no number, or an empty input: Correct the cell.
- a row with more cells than the header, or an open quotation mark: Name every column, and put quotes around
  a cell that holds the separator.
- `1,234` or `1.234`, where no other cell shows which mark is the decimal one: Set `decimal` to `"."` or
  `","`, beside `csv`.
- a column such as `3/1`, `3/2`, which could hold dates or fractions: Write a date as a count of days, and a
  fraction with spaces, as `3 / 2`.
- a row of totals or averages, or a row of units under the header: Remove the row.
- labels that differ only in letter case or spacing: Spell them alike, or set `exact_labels`, beside `csv`.
- two columns with one name: Rename one.
- values in the first row: Add a header that names each column.
- a label that heads a block of empty cells, which is how merged cells are saved as text: Give each row its
  label.

A column counts as possible dates when each cell could be one, and either its name suggests dates or some
cell is not how a fraction is usually written: in lowest terms, below 1, and without leading zeros. So a
column of dilutions `1/2`, `1/4`, `1/8` is read as fractions.
"""

import difflib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from certified_gp.formats.cells import (
    NO_VALUE,
    NOT_YET,
    CellReader,
    date_among,
    holds_durations,
    is_number,
    proved_marks,
    seconds,
)
from certified_gp.formats.documents import chosen_part
from certified_gp.formats.extra_rows import is_type_row, refuse_summaries, refuse_units
from certified_gp.formats.rows import (
    BLANK,
    HEADER_SEARCH_ROWS,
    SEPARATORS,
    CellRow,
    first_rows,
    split_rows,
    table_lines,
)
from certified_gp.formats.workbooks import UNSAVED, is_workbook, load_sheets
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.column_names import INVISIBLE, folded
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.memory import require_memory
from certified_gp.numbers.exact.scalars import Reading, counted, shorten


class ColumnNames:
    """Finds the column with exactly a given name, or else the one that differs only in case or spacing."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._alike: dict[str, list[int]] = {}
        for position, name in enumerate(names):
            self._alike.setdefault(folded(name), []).append(position)

    def position(self, name: str) -> int:
        alike = self._alike.get(folded(name), [])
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
    """The rows below the header that are not blank. `notes` say what was done to read them."""

    path: Path
    header: ColumnNames
    rows: list[CellRow]
    row_numbers: range  # of all rows below the header
    separator: str
    decimal: str | None
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.rows)

    def position(self, name: str) -> int:
        with located(str(self.path)):
            return self.header.position(name)

    def has(self, names: Sequence[str]) -> bool:
        return set(map(folded, names)) <= set(map(folded, self.header.names))

    def cells(self, position: int) -> list[str]:
        cells = [row.cells[position] if position < len(row.cells) else "" for row in self.rows]
        if UNSAVED in cells:
            raise InputError(
                f"{self.place(cells.index(UNSAVED), position)} is {UNSAVED}; "
                "open the workbook in a spreadsheet and save it, which works out every formula"
            )
        return cells

    def numbers(self, position: int, reading: Reading) -> ExactArray:
        cells = self.cells(position)
        self._refuse_dates(cells, position)
        return self._read(cells, position, reading, frozenset())

    def observations(self, position: int, reading: Reading) -> tuple[ExactArray, frozenset[int]]:
        """A column that may have gaps: its values, with 0 in each gap, and the rows of the gaps."""
        cells = self.cells(position)
        missing = frozenset(index for index, cell in enumerate(cells) if cell.lower() in NO_VALUE)
        self._refuse_dates(cells, position)
        for index, row in enumerate(self.rows):
            if position in row.merged and index not in missing:
                raise InputError(
                    f"{self.place(index, position)}: the cell is merged with the one above, so one value "
                    "would count as several measurements; unmerge it"
                )
        if waiting := [cells[index] for index in sorted(missing) if cells[index].lower() in NOT_YET]:
            self.notes.append(
                f"In column {shorten(self.header.names[position])}, {shorten(waiting[0])} is read as an "
                f"empty cell, which means not measured ({counted(len(waiting), 'row')})."
            )
        return self._read(cells, position, reading, missing), missing

    def labels(self, position: int, exact: bool = False) -> list[str]:
        """A column of text. Unless `exact`, labels that may be misspellings of each other are an error."""
        cells = self.cells(position)
        tidied = {cell: tidy_label(cell) for cell in cells}
        spellings: dict[str, str] = {}
        for cell, label in tidied.items():
            other = spellings.setdefault(folded(label).rstrip("."), label)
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
                return replace(self, rows=[filled.get(number, CellRow(number, [])) for number in numbers])
        return self

    def place(self, index: int, position: int) -> str:
        return f"{self.path}: row {self.rows[index].number}, column {shorten(self.header.names[position])}"

    @cached_property
    def _marks(self) -> set[str]:
        return proved_marks(chain.from_iterable(row.cells for row in self.rows))

    def _read(self, cells: list[str], position: int, reading: Reading, gaps: frozenset[int]) -> ExactArray:
        name = self.header.names[position]
        timed = holds_durations(cells, name)
        for index in gaps:
            cells[index] = "0:00" if timed else "0"
        if timed:
            lengths = [length for length in map(seconds, cells) if length is not None]
            if len(lengths) < len(cells):
                index = list(map(seconds, cells)).index(None)
                cause = f"{shorten(cells[index])} is not a duration like the others; write it like 1:30:00"
                raise InputError(f"{self.place(index, position)}: {cause}")
            self.notes.append(f"Column {shorten(name)} holds durations, which are read in seconds.")
            return ExactArray.of_numbers(lengths)
        reader = CellReader(lambda: [cells], lambda: self._marks, self.separator, self.decimal)
        return reader.array(cells, reading, lambda index: self.place(index, position))

    def _refuse_dates(self, cells: list[str], position: int) -> None:
        if (index := date_among(cells, self.header.names[position])) is not None:
            spaced = cells[index].replace("/", " / ")
            raise InputError(
                f"{self.place(index, position)}: {shorten(cells[index])} could be a date or a fraction; "
                f"write a date as a count of days, and a fraction with spaces, as {spaced}"
            )


def load_table(path: Path, names: Sequence[str], decimal: str | None = None) -> Table:
    """The table whose header has the columns `names`. Whatever stands above that row is a title."""
    with located(str(path)):
        separator, header, rows = _sheet(path, names, decimal) if is_workbook(path) else _text(path, names)
        columns = ColumnNames(header.cells)
        try:
            positions = [columns.position(name) for name in names]
        except InputError:
            require_header(header, [row for row in rows[header.number :][:HEADER_SEARCH_ROWS] if row.cells])
            raise
        _check_rows(rows, header, separator)
        body = [row for row in rows[header.number :] if row.cells]
        top, notes = header.number, []
        if body and is_type_row(body[0]):
            top = body.pop(0).number
            notes.append(f"Row {top} gives the TYPE of each column, as Summit writes it, and is skipped.")
        refuse_units(body, positions)
        refuse_summaries(body)
    return Table(path, columns, body, range(top + 1, len(rows) + 1), separator, decimal, notes)


def require_header(header: CellRow, body: list[CellRow]) -> None:
    """Refuse a first row that has numbers, and has them wherever the next row does."""
    pairs = [pair for pair in zip(header.cells, body[0].cells if body else (), strict=False) if all(pair)]
    kinds = [(is_number(name), is_number(cell)) for name, cell in pairs if name.lower() not in NO_VALUE]
    numbers = [name for name in header.cells if is_number(name)]
    counted_by_pandas = len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))
    if numbers and (False, True) not in kinds and not counted_by_pandas:
        raise InputError(
            f"the header is missing: row {header.number} holds values, such as {shorten(numbers[0])}. "
            "Add a first row that names each column"
        )


def _text(path: Path, names: Sequence[str]) -> tuple[str, CellRow, list[CellRow]]:
    lines = table_lines(path)
    if not any(line.strip(BLANK) for line in lines):
        raise InputError("the table has no header row")
    separator, header = _find_header({mark: first_rows(lines, mark) for mark in SEPARATORS}, names)
    cells = len(lines) + sum(line.count(separator) for line in lines)
    limits.require_at_most(cells, limits.CELLS, "the number of cells")
    _require_memory(len(lines), cells, sum(map(len, lines)))
    return separator, header, list(split_rows(lines, separator))


def _require_memory(rows: int, cells: int, characters: int) -> None:
    # Python keeps one copy of each single character, so a table of bits takes far less than one of decimals.
    needed = 200 * rows + 8 * cells + characters + (50 * cells + characters) * (characters > 4 * cells)
    require_memory(needed, "reading this table", "save its numbers as .npy files instead")


def _sheet(path: Path, names: Sequence[str], decimal: str | None) -> tuple[str, CellRow, list[CellRow]]:
    """The one sheet that has all the columns. If none has, the nearest is taken, to name what it lacks."""
    sheets = load_sheets(path, decimal)
    tops = {
        name: list(islice((row for row in rows if row.cells), HEADER_SEARCH_ROWS))
        for name, rows in sheets.items()
    }
    name, header = _find_header(tops, names)
    wanted = set(map(folded, names))
    if fitting := [
        n for n, rows in tops.items() if any(wanted <= set(map(folded, row.cells)) for row in rows)
    ]:
        name = chosen_part(path, fitting, "sheet")
    return ",", header, sheets[name]


def _check_rows(rows: list[CellRow], header: CellRow, separator: str) -> None:
    named = len(header.cells)
    for row in rows[: header.number - 1]:
        if len(row.cells) == named and all(map(is_number, row.cells)):
            raise InputError(
                f"row {row.number} holds numbers, but the header is below it, in row {header.number}"
            )
    for row in rows[header.number :]:
        # Notes may stand in columns without a name, provided that the header's row is as wide.
        if len(row.cells) > named and row.width != header.width:
            raise InputError(
                f"row {row.number} has {len(row.cells)} cells, but the header has {named}; "
                f"name every column, and put quotes around a cell that contains {separator!r}"
            )


def tidy_label(text: str) -> str:
    """The text without the differences that cannot be seen: kinds of space, and how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", text.translate(INVISIBLE)).split())


def _find_header(tops: dict[str, list[CellRow]], names: Sequence[str]) -> tuple[str, CellRow]:
    """Of the first rows under each separator, or of each sheet, the one that gives the most of the names.

    A title may repeat a name. Then the header is the row with numbers under it, or else with more words.
    """
    wanted = set(map(folded, names))
    choices = []
    for separator, rows in tops.items():
        for position, row in enumerate(rows):
            found = len(wanted.intersection(map(folded, row.cells)))
            choices.append((found, separator, row, rows[position + 1 : position + 2]))
    if not choices:
        raise InputError("the table has no header row")
    most = max(found for found, *_ in choices)

    def merit(choice: tuple[int, str, CellRow, list[CellRow]]) -> tuple[bool, int]:
        *_, row, below = choice
        words = sum(bool(cell) and (most > 0 or not is_number(cell)) for cell in row.cells)
        return any(is_number(cell) for under in below for cell in under.cells), words

    _, separator, header, _ = max((choice for choice in choices if choice[0] == most), key=merit)
    return separator, header
