"""Which columns of a table are inputs. Those that say which row this is, or where it was run, are none."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate

import numpy as np

from certified_gp.formats.cells import NO_VALUE, holds_durations, is_number
from certified_gp.formats.rows import CellRow
from certified_gp.formats.tables import Table, require_header
from certified_gp.numbers.exact.errors import InputError, located

_WELLS = "it names wells or vials"
_NAMES = "its text differs in every row"
_NOTES = "it is text and mostly empty, like notes"
_WITH_UNIT = re.compile(
    r"[$€£]\s*[\d.,]+|[+-]?[\d.,]+\s*([%°]\w?|\s[^\W\d]+)|([\d.,]+ ?(ms|s|sec|mins?|m|h|hrs?|d) ?){1,4}"
)
_ID_ENDING = re.compile(r"(.*[ _.-])?(id|no\.?|nr\.?|#)", re.IGNORECASE)
_ROW_NAME = re.compile(
    r"id|number|num|idx|index|name|unnamed: \d+|"
    r"(entry|exp(eriment)?|row|run|sample|trial|vial|well|tube)"
    r"([ _.-]?(number|num|no\.?|nr\.?|#|index|idx|id|name|order))?",
    re.IGNORECASE,
)
_SUBSTANCE_NAME = re.compile(
    r"(?<![a-z])(acid|additive|base|buffer|catalyst|compound|electrolyte|enzyme|ligand|material|medium|metal|"
    r"molecule|monomer|polymer|reactant|reagent|salt|solvent|strain|substrate|surfactant)s?(?![a-z])",
    re.IGNORECASE,
)
_ROWS_OF_AN_ID = 20  # in a shorter table, 1, 2, 3, ... may well be a setting
_WELL = re.compile(r"(?:.*[ _:.-])?([A-P])[ -]?0?([1-9]|1\d|2[0-4])", re.IGNORECASE)
_WELL_NAME = re.compile(r"(?<![a-z])(well|vial|tube)s?(?![a-z])", re.IGNORECASE)
_PLACE_NAME = re.compile(r"(?<![a-z])(slot|pos(ition)?|location|sample)s?(?![a-z])", re.IGNORECASE)
_PLATE_NAME = re.compile(r"plate([ _.-]?(id|no\.?|nr\.?|number|name|#))?", re.IGNORECASE)
_CLOCK_NAME = re.compile(r"(?<![a-z])(start(ed)?|end(ed)?|finish(ed)?|clock)(?![a-z])|stamp", re.IGNORECASE)

# Each program's export is known by a mark in its header, and has its own columns beside the user's.
_EXPORTS = {
    "Optuna": (
        r"params_.+",
        r"number|state|duration|datetime_(start|complete)|values?|values_.+|"
        r"(user_attrs|system_attrs|intermediate_values|distributions)_.+|trial_id",
    ),
    "Ax": (
        r"trial_index|arm_name|trial_status",
        r"trial_index|arm_name|trial_status|generation_(method|node)|is_feasible|(status_|fail_)?reason",
    ),
    "ask --sheet": (r"predicted sd", r"pick|predicted( .+)?"),
}


def choose_inputs(table: Table, excluded: set[int], text: set[int]) -> tuple[list[int], dict[int, str]]:
    """The positions of the inputs, and why each other column is left out. Columns in `text` always stay."""
    names = table.header.names
    with located(str(table.path)):
        require_header(CellRow(table.row_numbers.start - 1, list(names)), table.rows)
    others = [position for position in range(len(names)) if position not in excluded]
    reasons = {p: reason for p, reason in _exported_columns(names).items() if p in others and p not in text}
    judged = {p: table.cells(p) if names[p] else [] for p in others if p not in text and p not in reasons}
    reasons |= {p: reason for p, cells in judged.items() if (reason := _holds_no_input(names[p], cells))}
    judged = {p: cells for p, cells in judged.items() if p not in reasons}
    ids = {p: reason for p, cells in judged.items() if (reason := _names_rows(names[p], cells))}
    ids |= dict.fromkeys(_row_numbers({p: (names[p], c) for p, c in judged.items()}), "it numbers the rows")
    if _WELLS in ids.values():
        ids |= {p: "it names plates" for p in judged if _PLATE_NAME.fullmatch(names[p])}
    substances = [p for p, reason in ids.items() if reason == _NAMES and _SUBSTANCE_NAME.search(names[p])]
    if substances:
        settings = set(zip(*(table.cells(p) for p in others if p not in reasons | ids), strict=True))
        if 2 * len(settings) <= len(table):
            # In a screen, little else tells the rows apart, and they would be averaged as replicates.
            del ids[substances[0]]
    if ids and len(reasons) + len(ids) == len(others):
        # With nothing else to go by, a column 1, 2, 3, ... is the input, or failing that the names are.
        del ids[min(ids, key=lambda p: (_is_id_name(names[p]), _is_text(judged[p])))]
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
    if _names_wells(name, cells):
        return _WELLS
    if holds_durations(cells, name):
        return "it gives the time of day" if _CLOCK_NAME.search(name) else None
    is_name = len(set(cells)) == len(cells) and _is_text(cells) and not _WITH_UNIT.fullmatch(cells[0])
    return _NAMES if is_name else None


def holds_labels(name: str, cells: list[str]) -> bool:
    return _is_text(cells) and not (holds_durations(cells, name) or all(map(_WITH_UNIT.fullmatch, cells)))


def _is_text(cells: list[str]) -> bool:
    """A column that is half numbers is one of numbers with bad cells, which should be named, not encoded."""
    filled = [cell for cell in cells if cell.lower() not in NO_VALUE]
    counts = Counter(filled[:: len(filled) // 2000 + 1])
    return not counts or 2 * sum(count for cell, count in counts.items() if is_number(cell)) < counts.total()


def _exported_columns(names: Sequence[str]) -> dict[int, str]:
    """Why each is left out. Only the names count, so it is the same in a short, sorted or filtered table."""
    return {
        position: f"it is bookkeeping that {program} writes"
        for program, (mark, own) in _EXPORTS.items()
        if any(re.fullmatch(mark, name, re.IGNORECASE) for name in names)
        for position, name in enumerate(names)
        if re.fullmatch(own, name, re.IGNORECASE)
    }


def _row_numbers(columns: Mapping[int, tuple[str, Sequence[str]]]) -> list[int]:
    """Which columns number the rows: whole numbers that all differ, under a name like "run" or in a count.

    A count that is out of order has to be the first column and the only count. A Latin hypercube has several.
    """
    found, counts = [], []
    for position, (name, cells) in columns.items():
        if not (cells and re.fullmatch(r"\d+([.,]0+)?", cells[0])) or len(set(cells)) < len(cells):
            continue
        wholes = [re.sub(r"[.,]0+$", "", cell) for cell in cells]
        start = int("0" not in wholes)
        count = [str(start + n) for n in range(len(cells))] if len(cells) >= _ROWS_OF_AN_ID else []
        if wholes == count or _are_ids(name, wholes):
            found.append(position)
        elif set(wholes) == set(count):
            counts.append(position)
    return found + [0] * (counts == [0])


def _is_id_name(name: str) -> bool:
    return bool(_ROW_NAME.fullmatch(name) or _ID_ENDING.fullmatch(name))


def _are_ids(name: str, cells: Sequence[str]) -> bool:
    """Round numbers under "Reynolds no." or "ppm NO" were chosen, and not counted."""
    if not (_is_id_name(name) and all(map(str.isdecimal, cells))):
        return False
    return bool(_ROW_NAME.fullmatch(name)) or math.gcd(5, *(int(cell[-1]) for cell in cells)) == 1


def _names_wells(name: str, cells: Sequence[str]) -> bool:
    """Places such as B7, which repeat from plate to plate.

    Ligands and catalysts have such names too, so it takes a telling name, or the eight rows of a plate.
    """
    if not _WELL.fullmatch(next(filter(None, cells), "")):
        return False
    wells = [_WELL.fullmatch(cell) for cell in set(cells) - {""}]
    letters = {well[1].upper() for well in wells if well}
    is_plate = letters >= set("ABCDEFGH") and len(wells) >= 48
    telling = is_plate or _WELL_NAME.search(name) or (_PLACE_NAME.search(name) and len(wells) >= 12)
    return all(wells) and bool(telling)
