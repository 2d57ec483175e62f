"""The sheets of Excel and OpenDocument workbooks, read by python-calamine, as rows of text."""

import datetime
from pathlib import Path
from typing import Any

from certified_gp.formats.documents import chosen_part, file_and_part, opening
from certified_gp.formats.rows import Row, trimmed_row
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.errors import InputError

SUFFIXES = frozenset({".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"})


def is_workbook(path: Path) -> bool:
    return file_and_part(path)[0].suffix.lower() in SUFFIXES


def refuse_decimal_comma(decimal: str | None) -> None:
    """Under it, the number 1.234 of a sheet would be read as 1234."""
    if decimal == ",":
        raise InputError("a workbook stores its numbers without a decimal mark; leave out decimal")


def load_sheets(path: Path, decimal: str | None) -> dict[str, list[Row]]:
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
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                size = (sheet.total_height + 1) * (sheet.total_width + 1)
                limits.require_at_most(size, limits.CELLS, "the number of cells")
                values: list[list[Any]] = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                rows = [trimmed_row(n, list(map(_text, cells))) for n, cells in enumerate(values, 1)]
                if any(row.cells for row in rows):
                    sheets[name] = rows
    except CalamineError as error:
        raise InputError(f"the workbook cannot be read ({error}); save it again, or as CSV") from None
    if not sheets:
        raise InputError("the workbook is empty" if part is None else "the sheet is empty")
    return sheets


def _text(value: Any) -> str:
    """A number is the shortest decimal that gives its double, which is the decimal that was typed."""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, str | int | datetime.date | datetime.time | datetime.timedelta):
        return str(value)
    return str(value.value)  # an error, such as #DIV/0!
