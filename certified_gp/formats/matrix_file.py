"""Matrices in tables, workbooks, JSON, Matrix Market files and the files of NumPy and SciPy."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from certified_gp.formats.array_files import is_array_file, load_array
from certified_gp.formats.cells import CellReader, is_number
from certified_gp.formats.documents import chosen_part, load_document, without_collection
from certified_gp.formats.rows import (
    BLANK,
    HEADER_SEARCH_ROWS,
    SEPARATORS,
    CellRow,
    first_rows,
    split_rows,
    table_lines,
)
from certified_gp.formats.values import read_array
from certified_gp.formats.workbooks import is_workbook, load_sheets
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import Reading, counted, shorten

_BLOCK_CELLS = 2**16


@without_collection()
def load_matrix(path: str | Path, reading: Reading = Reading.EXACT, decimal: str | None = None) -> ExactArray:
    """A two-dimensional array. A file whose name has no known ending is read as a table of text."""
    path = Path(path)
    if is_array_file(path):
        matrix = load_array(path, reading)
    elif path.suffix.lower() == ".json":
        document = load_document(path)
        with located(str(path)):
            if not isinstance(document, list):
                raise InputError("give a list of rows, each a list of numbers")
            matrix = read_array(document, reading)
    else:
        with located(str(path)):
            matrix = _from_table(
                *(_sheet(path, decimal) if is_workbook(path) else _text(path)), reading, decimal
            )
    with located(str(path)):
        if matrix.shape == (0,):
            return matrix.reshape(0, 0)
        if len(matrix.shape) != 2:
            raise InputError("this is not a matrix; give a list of rows, each a list of numbers")
        limits.require_at_most(max(matrix.shape), limits.TABLE_SIZE, "the size of the matrix")
    return matrix


def _text(path: Path) -> tuple[Callable[[], Iterable[CellRow]], str]:
    lines = table_lines(path)
    filled = [line for line in lines if line.strip(BLANK)]
    if len(filled) > limits.TABLE_SIZE + HEADER_SEARCH_ROWS:
        limits.require_at_most(len(filled), limits.TABLE_SIZE, "the number of rows")
    separator = _separator(filled[-1] if filled else "")
    return lambda: split_rows(lines, separator), separator


def _sheet(path: Path, decimal: str | None) -> tuple[Callable[[], Iterable[CellRow]], str]:
    sheets = load_sheets(path, decimal)
    numeric = [name for name, rows in sheets.items() if any(is_number(c) for row in rows for c in row.cells)]
    rows = sheets[chosen_part(path, numeric or list(sheets), "sheet")]
    # A matrix need not start in column A.
    margin = min(next(n for n, cell in enumerate(row.cells) if cell) for row in rows if row.cells)
    return lambda: (CellRow(row.number, row.cells[margin:]) for row in rows), ","


def _from_table(
    all_rows: Callable[[], Iterable[CellRow]], separator: str, reading: Reading, decimal: str | None
) -> ExactArray:
    """A table of numbers, less any title, header row and index column.

    The rows are gone through more than once, since all cells of a large matrix would not fit in memory.
    """
    outline: list[CellRow] = []  # each row's count of cells, with the cells themselves where labels may stand
    for number, cells, *_ in all_rows():
        if cells:
            outline.append(
                CellRow(number, cells if len(outline) <= HEADER_SEARCH_ROWS else cells[:1], len(cells))
            )
    outline, start = _without_labels(outline)
    width = outline[0].width - start
    limits.require_at_most(max(len(outline), width), limits.TABLE_SIZE, "the size of the matrix")
    for row in outline:
        if row.width != width + start:
            counts = f"{counted(row.width, 'cell')}, but row {outline[0].number} has {width + start}"
            raise InputError(f"row {row.number} has {counts}")

    def entries() -> Iterator[list[str]]:
        return (row.cells[start:] for row in all_rows() if row.number >= outline[0].number)

    def block(offset: int) -> ExactArray:
        def place(position: int) -> str:
            row, column = divmod(offset + position, width)
            return f"row {outline[row].number}, column {column + start + 1}"

        return reader.array(list(islice(stream, _BLOCK_CELLS)), reading, place)

    reader, stream = CellReader(entries, set, separator, decimal), chain.from_iterable(entries())
    blocks = list(map(block, range(0, len(outline) * width or 1, _BLOCK_CELLS)))
    return ExactArray.joined(blocks).reshape(len(outline), width)


def _separator(last_line: str) -> str:
    """The first separator that splits the last row into numbers. No title stands there."""
    for separator in (*SEPARATORS, " "):
        if any(is_number(cell) for row in first_rows([last_line], separator) for cell in row.cells[1:]):
            return separator
    return ","


def _without_labels(rows: list[CellRow]) -> tuple[list[CellRow], int]:
    """The rows that hold the numbers, and the position of the first column that does.

    Numbers count as labels only in the layouts of pandas and R, and only if the rest is square. A row that
    equals the first column proves nothing, since that is so in every symmetric matrix.
    """
    width = rows[-1].width if rows else 0
    top = next(
        (i for i, row in enumerate(rows[:HEADER_SEARCH_ROWS]) if not _is_heading(row.cells, width)), None
    )
    if top is None:
        raise InputError("the table has no row of numbers")
    header, rows = (rows[top - 1].cells if top else []), rows[top:]
    first = rows[0].cells
    if len(rows) == width > 1 and not is_number(first[0]):
        index = [row.cells[0] for row in rows[1:]]
        numbered = _counts(index, 0, 1) and (not first[0] or (width > 2 and first[0].isalpha()))
        if _counts(first[1:], 0, 1) and (numbered or not any(map(is_number, index))):
            return rows[1:], 1
        if not first[0] and first[1:] == index:
            raise InputError(
                f"row {rows[0].number}, column 1 is empty: an entry is missing, or that row and column "
                "are labels; fill it in, or save the matrix without labels"
            )
    if len(rows) - 1 == width > 1 and _counts(first, 0):
        return rows[1:], 0
    index = [row.cells[0] for row in rows]
    names = header[-len(index) :]
    labelled = _counts(index, 0, 1) or header[0] == "" if header else width > 2 and _counts(index, 0)
    if any(map(is_number, index)) and not (labelled and len(rows) == width - 1):
        return rows, 0
    if names != index and sorted(names) == sorted(index):
        raise InputError(f"rows and columns are in different orders: {shorten(index)} and {shorten(names)}")
    return rows, 1


def _is_heading(cells: Sequence[str], width: int) -> bool:
    return not any(map(is_number, cells)) or (len(cells) < width and not is_number(cells[0]))


def _counts(cells: list[str], *starts: int) -> bool:
    return any(cells == [str(start + n) for n in range(len(cells))] for start in starts)
