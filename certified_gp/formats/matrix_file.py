"""Matrices in .csv, .npy and .json files."""

from collections.abc import Sequence
from pathlib import Path

from certified_gp.exact import limits
from certified_gp.exact.arrays import ExactArray
from certified_gp.exact.errors import InputError, located
from certified_gp.exact.numbers import Reading, shorten
from certified_gp.formats.cells import CellReader, is_number
from certified_gp.formats.documents import load_document, read_text
from certified_gp.formats.tables import (
    BLANK,
    HEADER_SEARCH_ROWS,
    SEPARATORS,
    Row,
    first_rows,
    split_lines,
    split_rows,
)
from certified_gp.formats.values import load_npy, read_array


def load_matrix(path: str | Path, reading: Reading = Reading.EXACT, decimal: str | None = None) -> ExactArray:
    """A two-dimensional array. A file that ends in neither .npy nor .json is read as a table."""
    path = Path(path)
    if path.suffix.lower() == ".npy":
        matrix = load_npy(path)
    elif path.suffix.lower() == ".json":
        document = load_document(path)
        with located(str(path)):
            if not isinstance(document, list):
                raise InputError("give a list of rows, each a list of numbers")
            matrix = read_array(document, reading)
    else:
        matrix = load_csv_matrix(path, reading, decimal)
    with located(str(path)):
        if matrix.shape == (0,):
            return matrix.reshape(0, 0)
        if len(matrix.shape) != 2:
            raise InputError("this is not a matrix; give a list of rows, each a list of numbers")
        limits.require_at_most(max(matrix.shape), limits.TABLE_SIZE, "the size of the matrix")
    return matrix


def load_csv_matrix(path: Path, reading: Reading, decimal: str | None = None) -> ExactArray:
    """A table of numbers, less any title, header row and index column."""
    with located(str(path)):
        lines = split_lines(read_text(path))
        filled = [line for line in lines if line.strip(BLANK)]
        if len(filled) > limits.TABLE_SIZE + HEADER_SEARCH_ROWS:
            limits.require_at_most(len(filled), limits.TABLE_SIZE, "the number of rows")
        separator = _separator(filled[-1] if filled else "")
        rows, start = _without_labels([row for row in split_rows(lines, separator) if row.cells])
        width = len(rows[0].cells) - start
        limits.require_at_most(max(len(rows), width), limits.TABLE_SIZE, "the size of the matrix")
        for row in rows:
            if len(row.cells) != width + start:
                counts = f"{len(row.cells)} cells, but row {rows[0].number} has {width + start}"
                raise InputError(f"row {row.number} has {counts}")
        cells = [cell for row in rows for cell in row.cells[start:]]

        def place(position: int) -> str:
            return f"row {rows[position // width].number}, column {position % width + start + 1}"

        return CellReader(cells, set, separator, decimal).array(reading, place).reshape(len(rows), width)


def _separator(last_line: str) -> str:
    """The first separator that splits the last row into numbers. No title stands there."""
    for separator in (*SEPARATORS, " "):
        if any(is_number(cell) for row in first_rows([last_line], separator) for cell in row.cells[1:]):
            return separator
    return ","


def _without_labels(rows: list[Row]) -> tuple[list[Row], int]:
    """The rows that hold the numbers, and the position of the first column that does.

    Numbers count as labels only in the layouts of pandas and R, and only if the rest is square. A row that
    equals the first column proves nothing, since that is so in every symmetric matrix.
    """
    width = len(rows[-1].cells) if rows else 0
    top = next((i for i, row in enumerate(rows) if not _is_heading(row.cells, width)), None)
    if top is None:
        raise InputError("the table has no row of numbers")
    header, rows = (rows[top - 1].cells if top else []), rows[top:]
    first = rows[0].cells
    if len(rows) == width > 1 and not is_number(first[0]):
        index = [row.cells[0] for row in rows[1:]]
        counted = _counts(index, 0, 1) and (not first[0] or (width > 2 and first[0].isalpha()))
        if _counts(first[1:], 0, 1) and (counted or not any(map(is_number, index))):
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
