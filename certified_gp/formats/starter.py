"""A first problem for a table: which columns are inputs, and starting values of the right size."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate

import numpy as np

from certified_gp.formats.bookkeeping import (
    exported_columns,
    is_clock_name,
    is_id_name,
    is_plate_name,
    is_substance_name,
    names_wells,
    row_numbers,
)
from certified_gp.formats.cells import NO_VALUE, holds_durations, is_number
from certified_gp.formats.rows import CellRow
from certified_gp.formats.tables import Table, require_header
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import Reading, finite, shorten

_WELLS = "it names wells or vials"
_NAMES = "its text differs in every row"
_NOTES = "it is text and mostly empty, like notes"
_WITH_UNIT = re.compile(
    r"[$€£]\s*[\d.,]+|[+-]?[\d.,]+\s*([%°]\w?|\s[^\W\d]+)|([\d.,]+ ?(ms|s|sec|mins?|m|h|hrs?|d) ?){1,4}"
)


@dataclass(frozen=True)
class InputColumn:
    """A column of numbers with the width of its range, or a text column with its labels."""

    name: str
    keys: Indices  # equal where the column's values are
    extent: Fraction = Fraction(0)
    labels: tuple[str, ...] = ()
    values: ExactArray | None = None

    def at(self, row: int) -> Fraction | str:
        return self.labels[self.keys[row]] if self.values is None else finite(self.values.at(row))


@dataclass(frozen=True)
class Survey:
    """What a table says about its problem. A figure is None where the data cannot give it."""

    target: str
    inputs: list[InputColumn]
    left_out: list[tuple[str, str]]  # each column's name, and why
    rows: int
    sites: int
    measured: dict[int, Fraction]
    mean: Fraction | None
    variance: Fraction | None
    replicate_variance: Fraction | None
    replicates: Fraction  # measured rows to a measured site


def survey(
    table: Table,
    target: str,
    use: Sequence[str] = (),
    ignore: Sequence[str] = (),
    one_hot: Sequence[str] = (),
    exact_labels: bool = False,
) -> Survey:
    """Without `use`, every column is an input unless it plainly is none."""
    if not len(table):
        raise InputError(f"{table.path}: there are no rows below the header")
    goal = table.position(target)
    used, ignored, text = ([table.position(name) for name in names] for names in (use, ignore, one_hot))
    for position in {*used, *text} & {goal, *ignored}:
        role = "the target" if position == goal else "ignored"
        raise InputError(f"{shorten(table.header.names[position])} cannot be both an input and {role}")
    reasons: dict[int, str] = {}
    if used:
        positions = list(dict.fromkeys(used + text))
    else:
        positions, reasons = _choose_inputs(table, {goal, *ignored}, set(text))
    inputs = [_input(table, position, position in text, exact_labels) for position in positions]
    _, sites = np.unique(np.column_stack([column.keys for column in inputs]), axis=0, return_inverse=True)
    values, missing = table.observations(goal, Reading.EXACT)
    _require_finite(table, goal, values)
    measured = {row: finite(values.at(row)) for row in range(len(table)) if row not in missing}
    measured_sites = sites.ravel()[list(measured)]
    return Survey(
        table.header.names[goal],
        inputs,
        [(table.header.names[position], reason) for position, reason in reasons.items()],
        len(table),
        int(sites.max()) + 1,
        measured,
        *_moments(list(measured.values()), measured_sites),
        Fraction(len(measured) or 1, len(set(measured_sites.tolist())) or 1),
    )


def _choose_inputs(table: Table, excluded: set[int], text: set[int]) -> tuple[list[int], dict[int, str]]:
    names = table.header.names
    with located(str(table.path)):
        require_header(CellRow(table.row_numbers.start - 1, list(names)), table.rows)
    others = [position for position in range(len(names)) if position not in excluded]
    reasons = {p: reason for p, reason in exported_columns(names).items() if p in others and p not in text}
    judged = {p: table.cells(p) if names[p] else [] for p in others if p not in text and p not in reasons}
    reasons |= {p: reason for p, cells in judged.items() if (reason := _holds_no_input(names[p], cells))}
    judged = {p: cells for p, cells in judged.items() if p not in reasons}
    ids = {p: reason for p, cells in judged.items() if (reason := _names_rows(names[p], cells))}
    ids |= dict.fromkeys(row_numbers({p: (names[p], c) for p, c in judged.items()}), "it numbers the rows")
    if _WELLS in ids.values():
        ids |= {p: "it names plates" for p in judged if is_plate_name(names[p])}
    substances = [p for p, reason in ids.items() if reason == _NAMES and is_substance_name(names[p])]
    if substances:
        settings = set(zip(*(table.cells(p) for p in others if p not in reasons | ids), strict=True))
        if 2 * len(settings) <= len(table):
            # In a screen, little else tells the rows apart, and they would be averaged as replicates.
            del ids[substances[0]]
    if ids and len(reasons) + len(ids) == len(others):
        # With nothing else to go by, a column 1, 2, 3, ... is the input, or failing that the names are.
        del ids[min(ids, key=lambda p: (is_id_name(names[p]), _is_text(judged[p])))]
    reasons |= ids
    positions = [position for position in others if position not in reasons]
    if not positions:
        raise InputError(f"{table.path}: no column is left as an input; choose some with --use")
    for position in [p for p, reason in reasons.items() if reason == _NOTES]:
        _refuse_unfilled_blocks(table, position, positions)
    return positions, dict(sorted(reasons.items()))


def _refuse_unfilled_blocks(table: Table, position: int, inputs: list[int]) -> None:
    """A label that heads a block of rows looks like a note, and that is how merged cells are saved as CSV."""
    cells = table.cells(position)
    if not cells[0] or len(set(cells)) < 3:
        return
    settings = list(zip(*map(table.cells, inputs), strict=True))
    labels: Iterator[str] = accumulate(cells, lambda above, cell: cell or above)
    lengths = np.diff([*(row for row, cell in enumerate(cells) if cell), len(cells)])
    apart = 2 * len(set(zip(labels, settings, strict=True))) >= 3 * len(set(settings))
    if apart or len(set(lengths)) == 1:
        raise InputError(
            f"{table.place(cells.index(''), position)}: the cell is empty, and the label above it seems to "
            "hold for a block of rows, as merged cells do. Give each row its label, or if these are notes, "
            "give the column to --ignore"
        )


def _holds_no_input(name: str, cells: list[str]) -> str | None:
    if not name:
        return "it has no name"
    if not any(cells):
        return "it is empty"
    if len(cells) > 1 and len(set(cells)) == 1:
        return "it is the same in every row"
    if _is_text(cells) and not holds_durations(cells, name) and 2 * cells.count("") >= len(cells):
        return _NOTES
    return None


def _names_rows(name: str, cells: list[str]) -> str | None:
    if names_wells(name, cells):
        return _WELLS
    if holds_durations(cells, name):
        return "it gives the time of day" if is_clock_name(name) else None
    is_name = len(set(cells)) == len(cells) and _is_text(cells) and not _WITH_UNIT.fullmatch(cells[0])
    return _NAMES if is_name else None


def _is_text(cells: list[str]) -> bool:
    """A column that is half numbers is one of numbers with bad cells, which should be named, not encoded."""
    filled = [cell for cell in cells if cell.lower() not in NO_VALUE]
    counts = Counter(filled[:: len(filled) // 2000 + 1])
    return not counts or 2 * sum(count for cell, count in counts.items() if is_number(cell)) < counts.total()


def _input(table: Table, position: int, as_text: bool, exact_labels: bool) -> InputColumn:
    name, cells = table.header.names[position], table.cells(position)
    if as_text or (
        _is_text(cells) and not (holds_durations(cells, name) or all(map(_WITH_UNIT.fullmatch, cells)))
    ):
        ranks: dict[str, int] = {}
        keys = [ranks.setdefault(label, len(ranks)) for label in table.labels(position, exact_labels)]
        return InputColumn(name, np.array(keys, dtype=np.intp), labels=tuple(ranks))
    try:
        values = table.numbers(position, Reading.EXACT)
        _require_finite(table, position, values)
    except InputError as error:
        raise type(error)(f"{error} (or give this column to --ignore or --one-hot)") from None
    least, largest = values.extremes()
    _, ranked = np.unique(values.labels, return_inverse=True)
    return InputColumn(name, ranked, largest - least, values=values)


def _require_finite(table: Table, position: int, values: ExactArray) -> None:
    if bad := values.first_non_finite():
        raise InputError(f"{table.place(bad[0], position)}: {values.at(*bad)} is not a finite number")


def _moments(
    values: list[Fraction], sites: Indices
) -> tuple[Fraction | None, Fraction | None, Fraction | None]:
    """The mean, the sample variance, and the variance within sites, pooled."""
    if not values:
        return None, None, None
    low = min(values)
    extent = max(values) - low
    if extent == 0:
        return low, None, None
    # Scaled to [0, 1] first, so that doubles serve whatever the offset and the unit.
    scaled: Floats = np.array([float((value - low) / extent) for value in values])
    _, first, groups, sizes = np.unique(sites, return_index=True, return_inverse=True, return_counts=True)
    shifted = scaled - scaled[first][groups]
    residuals = shifted - (np.bincount(groups, shifted) / sizes)[groups]
    within = Fraction(float(residuals @ residuals)) / max(len(values) - len(sizes), 1)
    return (
        low + extent * Fraction(float(scaled.mean())),
        extent**2 * Fraction(float(scaled.var(ddof=1))),
        extent**2 * within or None,
    )
