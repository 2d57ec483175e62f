"""What python-calamine cannot do for an .xlsx sheet: see formulas that have no value, and skip empty space.

Both are read from the sheet's XML, as ECMA-376 defines it. The values themselves are left to the library.
"""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePosixPath
from xml.etree import ElementTree

from certified_gp.formats.documents import FILE_BYTES
from certified_gp.numbers.exact import limits

_ROOMY = 100_000  # cells of a rectangle that is cheap to fill in, however empty it is
_CELL = re.compile(rb"""(<(?:\w+:)?c\s[^>]*?\br=["'])([A-Z]{1,3})(\d+)""")
_DIMENSION = re.compile(rb"""dimension ref=["'][A-Z]+\d+:([A-Z]{1,3})(\d+)""")
_ROW_NUMBER = re.compile(rb"""(<(?:\w+:)?row\b[^>]*?)\sr=["']\d+["']""")
_FORMULA = re.compile(rb"<(?:\w+:)?f[\s>/]")
_FORMULA_CELL = re.compile(
    rb"(<(?:\w+:)?c\s[^>]*+>)(?<!/>)\s*<(?:\w+:)?f\b[^>]*+>(?:(?<=/>)|[^<]*+</[\w:]+>)"
    rb"\s*(?:<(?:\w+:)?v\b[^>]*+>([^<]*+))?"
)
_TEXT_RESULT = re.compile(rb"""\bt=["'](str|inlineStr)""")
_RECALCULATES = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")


@dataclass(frozen=True)
class Packed:
    """A copy of the workbook, in which one sheet has only the `rows` and `columns` in use, counted from 0."""

    stream: io.BytesIO
    rows: list[int]
    columns: list[int]


class SheetXml:
    def __init__(self, archive: zipfile.ZipFile, name: str) -> None:
        self._archive = archive
        limits.require_at_most(
            max(item.file_size for item in archive.infolist()), FILE_BYTES, "a sheet's size in bytes"
        )
        self._book = archive.read("xl/workbook.xml")
        sheets = (item for item in ElementTree.fromstring(self._book).iter() if item.tag.endswith("}sheet"))
        named = {item.get("name"): item.attrib for item in sheets}[name]
        [key] = [value for attribute, value in named.items() if attribute.endswith("}id")]
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = {link.get("Id"): link.attrib["Target"] for link in links}[key]
        self._member = str(PurePosixPath("/xl") / target).removeprefix("/")
        self._xml = archive.read(self._member)

    def unsaved_formulas(self) -> Iterator[tuple[int, int]]:
        """The row and column, from 0, of each formula that no spreadsheet has worked out.

        Some programs store no value, and others store 0 and ask for everything to be computed on opening.
        """
        if not _FORMULA.search(self._xml):
            return
        zero_is_placeholder = _RECALCULATES.search(self._book)
        for cell in _FORMULA_CELL.finditer(self._xml):
            tag, value = cell[1], (cell[2] or b"").strip()
            unsaved = zero_is_placeholder if value == b"0" else not (value or _TEXT_RESULT.search(tag))
            if unsaved and (place := _CELL.match(tag)):
                yield int(place[3]) - 1, _column(place[2])

    def packed(self) -> Packed | None:
        """None unless the sheet is large and mostly empty. The library would fill in all of its rectangle."""
        room = _ROOMY + self._xml.count(b"<") * 2
        stated = _DIMENSION.search(self._xml, 0, 4096)
        if stated and (_column(stated[1]) + 1) * int(stated[2]) <= room:
            return None
        places = _CELL.findall(self._xml)
        rows = sorted({int(row) - 1 for _, _, row in places})
        letters = sorted({column for _, column, _ in places}, key=_column)
        if not places or (rows[-1] + 1) * (_column(letters[-1]) + 1) <= room:
            return None
        limits.require_at_most(len(rows) * len(letters), limits.CELLS, "the number of cells")
        new_row = {row + 1: b"%d" % number for number, row in enumerate(rows, 1)}
        new_column = {column: _letters(number) for number, column in enumerate(letters)}
        xml = _CELL.sub(lambda cell: cell[1] + new_column[cell[2]] + new_row[int(cell[3])], self._xml)
        stream = io.BytesIO()
        with zipfile.ZipFile(stream, "w") as copy:
            for member in self._archive.namelist():
                content = (
                    _ROW_NUMBER.sub(rb"\1", xml) if member == self._member else self._archive.read(member)
                )
                copy.writestr(member, content)
        stream.seek(0)
        return Packed(stream, rows, list(map(_column, letters)))


def _column(letters: bytes) -> int:
    return (_column(letters[:-1]) + 1) * 26 + letters[-1] - ord("A") if letters else -1


def _letters(column: int) -> bytes:
    return (_letters(column // 26 - 1) if column >= 26 else b"") + bytes([ord("A") + column % 26])
