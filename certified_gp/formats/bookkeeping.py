"""Columns that say which row this is, or where and when it was run. They are no inputs."""

import math
import re
from collections.abc import Mapping, Sequence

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


def exported_columns(names: Sequence[str]) -> dict[int, str]:
    """Why each is left out. Only the names count, so it is the same in a short, sorted or filtered table."""
    return {
        position: f"it is bookkeeping that {program} writes"
        for program, (mark, own) in _EXPORTS.items()
        if any(re.fullmatch(mark, name, re.IGNORECASE) for name in names)
        for position, name in enumerate(names)
        if re.fullmatch(own, name, re.IGNORECASE)
    }


def is_id_name(name: str) -> bool:
    return bool(_ROW_NAME.fullmatch(name) or _ID_ENDING.fullmatch(name))


def is_substance_name(name: str) -> bool:
    return bool(_SUBSTANCE_NAME.search(name))


def is_clock_name(name: str) -> bool:
    return bool(_CLOCK_NAME.search(name))


def is_plate_name(name: str) -> bool:
    return bool(_PLATE_NAME.fullmatch(name))


def row_numbers(columns: Mapping[int, tuple[str, Sequence[str]]]) -> list[int]:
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


def _are_ids(name: str, cells: Sequence[str]) -> bool:
    """Round numbers under "Reynolds no." or "ppm NO" were chosen, and not counted."""
    if not (is_id_name(name) and all(map(str.isdecimal, cells))):
        return False
    return bool(_ROW_NAME.fullmatch(name)) or math.gcd(5, *(int(cell[-1]) for cell in cells)) == 1


def names_wells(name: str, cells: Sequence[str]) -> bool:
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
