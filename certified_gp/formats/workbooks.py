"""The sheets of Excel and OpenDocument workbooks, read by python-calamine, as rows of text.

The sheet that has the columns you ask for is used. If several have them, add the sheet to the file's name,
as in `results.xlsx#May`. A number means the shortest decimal that gives the stored value, which is the
decimal that was typed, however the cell displays it. A formula means the value that the spreadsheet last
saved for it. In an `.xlsx` or `.xlsm` file that a program wrote, it may have none; then you are asked to
open and save the file. Dates and errors such as `#DIV/0!` are not numbers. An input that is merged over
several rows holds for each of them, except in an `.ods` file, where it reads as it does in text. A merged
result is refused, since it would count several times.
"""

import datetime
import zipfile
import zlib
from bisect import bisect_right
from pathlib import Path
from typing import TYPE_CHECKING, Any
from xml.etree.ElementTree import ParseError

from certified_gp.formats.documents import chosen_part, file_and_part, opening
from certified_gp.formats.rows import CellRow, trimmed_row
from certified_gp.formats.sheet_xml import SheetXml
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.errors import InputError

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

UNSAVED = "a formula without a saved value"  # the text that stands for such a cell
SUFFIXES = frozenset({".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"})


def is_workbook(path: Path) -> bool:
    return file_and_part(path)[0].suffix.lower() in SUFFIXES


def refuse_decimal_comma(decimal: str | None) -> None:
    """Under it, the number 1.234 of a sheet would be read as 1234."""
    if decimal == ",":
        raise InputError("a workbook stores its numbers without a decimal mark; leave out decimal")


def load_sheets(path: Path, decimal: str | None) -> dict[str, list[CellRow]]:
    """The sheet that `path` names after a #, or else all visible sheets that are not empty."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    refuse_decimal_comma(decimal)
    file, part = file_and_part(path)
    sheets = {}
    try:
        with opening(file), file.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
            listed = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            names = [sheet.name for sheet in listed if sheet.visible == SheetVisibleEnum.Visible]
            for name in names if part is None else [chosen_part(path, [s.name for s in listed], "sheet")]:
                if filled := _filled_rows(book, file, name):
                    sheets[name] = [filled.get(n) or CellRow(n, []) for n in range(1, max(filled) + 1)]
    except (CalamineError, zipfile.BadZipFile, zlib.error, ParseError, KeyError) as error:
        raise InputError(f"the workbook cannot be read ({error}); save it again, or as CSV") from None
    if not sheets:
        raise InputError("the workbook is empty" if part is None else "the sheet is empty")
    return sheets


def _filled_rows(book: "CalamineWorkbook", file: Path, name: str) -> dict[int, CellRow]:
    """The rows that are not blank, by number. A merged cell gives its value to each row that it spans."""
    from python_calamine import CalamineWorkbook

    packed, unsaved = None, []
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            if "xl/workbook.xml" in archive.namelist():
                xml = SheetXml(archive, name)
                packed, unsaved = xml.packed(), list(xml.unsaved_formulas())
    source = book if packed is None else CalamineWorkbook.from_filelike(packed.stream)
    tells_merges = file.suffix.lower() != ".ods"
    sheet = source.get_sheet_by_name(name, load_merged_cells=tells_merges)
    last_row, last_column = sheet.end or (0, 0)
    limits.require_at_most((last_row + 1) * (last_column + 1), limits.CELLS, "the number of cells")
    width = 1 + (last_column if packed is None else packed.columns[-1])
    rows: dict[int, CellRow] = {}
    grid: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for place, values in enumerate(grid):
        cells = trimmed_row(0, list(map(_text, values))).cells
        if cells:
            number = 1 + (place if packed is None else packed.rows[place])
            rows[number] = row = CellRow(number, cells if packed is None else [], width)
            for column, cell in zip(packed.columns if packed else (), cells, strict=False):
                _put(row, column, cell)
    for place, column in unsaved:
        _put(rows.setdefault(place + 1, CellRow(place + 1, [], width)), column, UNSAVED)
    numbers = sorted(rows)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if tells_merges else ():
        first = rows[top + 1].cells[column : column + 1] if top + 1 in rows else []
        for number in numbers[bisect_right(numbers, top + 1) : bisect_right(numbers, bottom + 1)]:
            if any(first):
                _put(rows[number], column, first[0])
                rows[number] = rows[number]._replace(merged=(*rows[number].merged, column))
    return rows


def _put(row: CellRow, column: int, text: str) -> None:
    row.cells.extend([""] * (column + 1 - len(row.cells)))
    row.cells[column] = text


def _text(value: Any) -> str:
    """A number is the shortest decimal that gives its double, which is the decimal that was typed."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, str | int | datetime.date | datetime.time | datetime.timedelta):
        return str(value)
    return str(value.value)  # an error, such as #DIV/0!
