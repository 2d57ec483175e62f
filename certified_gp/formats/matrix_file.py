"""Matrices in .csv, .npy and .json files."""

from collections.abc import Sequence
from pathlib import Path

from certified_gp.formats.cells import CellReader, is_number
from certified_gp.formats.documents import load_document, read_text
from certified_gp.formats.tables import SEPARATORS, Row, first_rows, split_rows
from certified_gp.formats.values import load_npy, pooled, read_array, reshaped
from certified_gp.model import limits
from certified_gp.model.arrays import ExactArray
from certified_gp.model.errors import InputError, located
from certified_gp.model.numbers import Reading, shorten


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
            return reshaped(matrix, 0, 0)
        if len(matrix.shape) != 2:
            raise InputError("this is not a matrix; give a list of rows, each a list of numbers")
        limits.require_at_most(max(matrix.shape), limits.TABLE_SIZE, "the size of the matrix")
    return matrix


def load_csv_matrix(path: Path, reading: Reading, decimal: str | None = None) -> ExactArray:
    """A table of numbers, less any title, header row and index column."""
    with located(str(path)):
        text = read_text(path)
        separator = _separator(text)
        rows = [row for row in split_rows(text, separator) if row.cells]
        rows, start = _without_labels(rows)
        width = len(rows[0].cells) - start
        limits.require_at_most(max(len(rows), width), limits.TABLE_SIZE, "the size of the matrix")
        for row in rows:
            if len(row.cells) != width + start:
                raise InputError(
                    f"row {row.number} has {len(row.cells)} cells, but row {rows[0].number} has {width + start}"
                )
        cells = [cell for row in rows for cell in row.cells[start:]]

        def place(position: int) -> str:
            return f"row {rows[position // width].number}, column {position % width + start + 1}"

        return reshaped(
            pooled(cells, reading, place, CellReader(cells, set, separator, decimal)), len(rows), width
        )


def _separator(text: str) -> str:
    """The first separator that splits the last row into numbers. No title stands there."""
    last_line = text.rstrip(" \t\n,;|").rpartition("\n")[2]
    for separator in (*SEPARATORS, " "):
        if any(is_number(cell) for row in first_rows(last_line, separator) for cell in row.cells[1:]):
            return separator
    return ","


def _without_labels(rows: list[Row]) -> tuple[list[Row], int]:
    """The rows that hold the numbers, and the position of the first column that does."""
    width = len(rows[-1].cells) if rows else 0
    top = next((i for i, row in enumerate(rows) if not _is_heading(row.cells, width)), None)
    if top is None:
        raise InputError("the table has no row of numbers")
    header, rows = (rows[top - 1].cells if top else []), rows[top:]
    first, index = rows[0].cells, [row.cells[0] for row in rows]
    if len(rows) > 1 and not is_number(first[0]) and first[1:] == index[1:]:
        return rows[1:], 1
    if len(rows) == width + 1 and _counts(first):
        return rows[1:], 0
    if not any(map(is_number, index)) or (
        len(rows) == width - 1 and (_counts(index) or len(header) == width)
    ):
        names = header[-len(index) :]
        if names != index and sorted(names) == sorted(index):
            raise InputError(
                f"the rows and columns are in different orders: {shorten(index)} and {shorten(names)}"
            )
        return rows, 1
    return rows, 0


def _is_heading(cells: Sequence[str], width: int) -> bool:
    return not any(map(is_number, cells)) or (len(cells) < width and not is_number(cells[0]))


def _counts(cells: list[str]) -> bool:
    """Whether these are the labels that pandas or R gives by default."""
    return any(cells == [str(n + first) for n in range(len(cells))] for first in (0, 1))
