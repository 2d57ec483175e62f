"""Rows of a table that are no experiments: a second header, units, and totals or averages."""

import math
import re
import statistics
from collections.abc import Sequence

from certified_gp.formats.cells import NO_VALUE, is_number
from certified_gp.formats.rows import CellRow
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import shorten

_LAST_ROWS = 12  # in which a summary's name is looked for in every cell, and not only in the first
_TOTALS = re.compile(
    r"((grand|sub|overall|column)[ -]?)?totals?|totale|gesamt(ergebnis)?|summe", re.IGNORECASE
)
# These may also be labels, as in a column that says how a network pools its values.
_STATISTICS = frozenset({"sum", "mean", "means", "average", "avg", "median", "mittelwert", "moyenne"})


def is_type_row(row: CellRow) -> bool:
    """Summit writes TYPE, DATA, DATA, METADATA, ... under the names."""
    first, *rest = map(str.upper, row.cells)
    return first == "TYPE" and bool(rest) and set(rest) <= {"DATA", "METADATA"}


def refuse_units(body: list[CellRow], positions: Sequence[int]) -> None:
    """A first row with no number, which has words where each of the next rows has a number."""
    if len(body) < 3 or any(map(is_number, body[0].cells)):
        return
    for position in positions:
        unit, *below = (row.cell(position) for row in body[:10])
        measured = [cell for cell in below if cell.lower() not in NO_VALUE]
        if unit.lower() not in NO_VALUE and len(measured) >= 2 and all(map(is_number, measured)):
            raise InputError(
                f"row {body[0].number} has {shorten(unit)} above a column of numbers, and no number of its "
                "own. If it is a second header or a row of units, remove it"
            )


def refuse_summaries(body: list[CellRow]) -> None:
    last = max(len(body) - _LAST_ROWS, 0)
    worded = [index for index, row in enumerate(body[:last]) if not row.cells[0][-1:].isdigit()]
    for index in (*worded, *range(last, len(body))):
        row = body[index]
        for position, cell in enumerate(row.cells if index >= last else row.cells[:1]):
            word = cell.lower().rstrip(":. ")
            named = word in _STATISTICS or _TOTALS.fullmatch(word)
            if named and index and _is_summary(body, index, position, word):
                raise InputError(
                    f"row {row.number} is a summary, {shorten(cell)}, not a candidate; remove it, "
                    "or if it is an experiment, give it another label"
                )


def _is_summary(body: list[CellRow], index: int, position: int, word: str) -> bool:
    """The word is new to its column, and it stands below a number, or means a total, or the figures agree."""
    if any(body[n].cell(position) == body[index].cells[position] for n in range(index - 1, -1, -1)):
        return False
    if is_number(body[index - 1].cell(position)) or word.startswith(("sub", "grand")):
        return True
    if _TOTALS.fullmatch(word) and index >= len(body) - _LAST_ROWS:
        label = body[index].cells[position]
        if not any(row.cell(position) == label for row in body[index + 1 :]):
            return True
    figures = [(n, cell) for n, cell in enumerate(body[index].cells) if _approx(cell) is not None]
    return index > 1 and bool(figures) and all(_sums_up(cell, body[:index], n) for n, cell in figures)


def _sums_up(cell: str, rows: list[CellRow], position: int) -> bool:
    """Whether the cell is the sum, mean or median of the column above it, to the digits that it shows."""
    values = [value for row in rows if (value := _approx(row.cell(position))) is not None]
    figure, places = _approx(cell), len(re.sub(r"^[^.,]*[.,]?", "", cell))
    if not values or figure is None:
        return False
    summaries = (sum(values), sum(values) / len(values), statistics.median(values))
    return any(math.isclose(figure, value, abs_tol=0.51 * 0.1**places) for value in summaries)


def _approx(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "" if "." in cell else "."))
    except ValueError:
        return None
