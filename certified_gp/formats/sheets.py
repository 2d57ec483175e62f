"""A sheet of results: which candidate each row is, after a spreadsheet has had its way with the cells."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from functools import cache
from typing import NamedTuple

import numpy as np

from certified_gp.domains.candidates import Candidates
from certified_gp.formats.cells import plain_decimals, seconds
from certified_gp.formats.tables import Table, tidy_label
from certified_gp.numbers.exact.arrays import Floats, Indices
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import (
    Number,
    Reading,
    nearest_float,
    parse_number,
    round_to_format,
    shorten,
)
from certified_gp.search.problem.matching import find_all

PICK, PREDICTED, DEVIATION = "pick", "predicted", "predicted sd"
_KEPT = 1e-14  # the relative accuracy of a spreadsheet, which keeps 15 digits
_WHOLE = 0.05  # People type whole numbers, so 0 is not taken for 0.5 rounded, nor 3 for 2.5.


def own_columns(inputs: Sequence[str], target: str) -> list[str]:
    """The names of the prediction, its deviation and the pick's number, unlike any of the user's."""
    taken = {name.casefold() for name in (*inputs, target)}
    names = [f"{PREDICTED} {target}", DEVIATION, PICK]
    return [f"{name} (certified-gp)" if name.casefold() in taken else name for name in names]


class Found(NamedTuple):
    """A row's site, as its first candidate. `pick` is the row's own number of a pick, if that is there."""

    site: int
    pick: int | None
    rounded: bool


@dataclass(frozen=True)
class _Cell:
    """A cell as it stands, and the ranges of entries of `Candidates.columns` that it may have been.

    The `narrow` ranges of a number allow for how it is stored, but for no rounding of what is shown.
    """

    exact: Number | str | None
    ranges: list[tuple[float, float]]
    narrow: Sequence[tuple[float, float]] = ()

    def admits(self, entries: Floats, narrowly: bool = False) -> np.typing.NDArray[np.bool_]:
        admitted = np.zeros(len(entries), dtype=bool)
        for low, high in self.narrow if narrowly else self.ranges:
            admitted |= (low <= entries) & (entries <= high)
        return admitted


def find_rows(
    table: Table,
    rows: Collection[int],
    candidates: Candidates,
    names: Sequence[str],
    reading: Reading,
    picks: Sequence[int],
    pick_column: str,
) -> dict[int, Found | str]:
    """For each of `rows`, its site, or why it has none.

    `picks` has the candidate of each pick of the campaign. Inputs decide. A pick's number, in `pick_column`,
    only chooses among the candidates that the inputs allow.
    """
    positions = [table.position(name) for name in names]
    # Of a large table, only the rows in question are read, unless few enough to show how it is rounded.
    read = replace(table, rows=[table.rows[row] for row in rows]) if len(table) > 10_000 else table
    columns = [
        _labels(read.cells(p), candidates.categories[c])
        if c in candidates.categories
        else _numbers(read, p, reading)
        for c, p in enumerate(positions)
    ]
    cells = {
        row: [c[table.rows[row].cell(p)] for c, p in zip(columns, positions, strict=True)] for row in rows
    }
    claims = table.cells(table.position(pick_column)) if table.has([pick_column]) else [""] * len(table)
    exact = _exact_sites(cells, candidates)
    entries, sites, picked = candidates.columns.compact, candidates.sites, np.unique(np.array(picks, np.intp))
    is_rounded = any(exact.get(row) is None for row in rows)

    @cache
    def is_unrounded(column: int) -> bool:
        """Whether each of its cells is a value that the candidates have, so that none shows any rounding."""
        levels = np.unique(entries[:, column])
        return all(own[column].admits(levels, narrowly=True).any() for own in cells.values())

    def is_retyped(row: int, site: int) -> bool:
        """Only a person changes a number to that of another candidate, in a column that is not rounded."""
        return any(
            cell.narrow and not cell.admits(entries[[site], c], narrowly=True)[0] and is_unrounded(c)
            for c, cell in enumerate(cells[row])
        )

    def near(row: int, among: Indices) -> list[int]:
        for column, cell in enumerate(cells[row]):
            among = among[cell.admits(entries[among, column])]
        return list(dict.fromkeys(sites[among].tolist()))

    def find(row: int) -> Found | str:
        site, claim = exact.get(row), claims[row].replace(",", ".").partition(".")[0]
        pick = int(claim) - 1 if claim.isdecimal() and len(claim) < 9 else None
        if pick is not None and 0 <= pick < len(picks) and (own := near(row, np.array([picks[pick]]))):
            if not is_retyped(row, own[0]):
                return Found(own[0], pick, site != own[0])
            return (
                f"it is another setting as it stands, or pick {pick + 1} rounded; "
                f"write its inputs in full, or clear its cell in column {PICK!r}"
            )
        suggested = near(row, picked) if is_rounded and pick is None else []
        if site is None and any(is_retyped(row, other) for other in suggested):
            suggested = []
        if site is not None and suggested in ([], [site]):
            return Found(site, None, False)
        fitting = sorted({*suggested, *([] if site is None else [site])}) or near(row, np.arange(len(sites)))
        if len(fitting) == 1:
            return Found(fitting[0], None, True)
        if fitting:
            return f"its inputs could be those of candidate {fitting[0]} or {fitting[1]}; write them in full"
        for column, cell in enumerate(cells[row]):
            if not cell.admits(entries[:, column]).any():
                text = table.rows[row].cell(positions[column])
                shown = shorten(text) if text else "an empty cell"
                return f"no candidate has {shown} in column {shorten(names[column])}"
        return "no candidate has this combination of inputs"

    return {row: find(row) for row in rows}


def _exact_sites(cells: dict[int, list[_Cell]], candidates: Candidates) -> dict[int, int]:
    """Where the candidates are floats from a program, 0.1 spells the float that is nearest to it."""
    whole = {row: [cell.exact for cell in own if cell.exact is not None] for row, own in cells.items()}
    left = [row for row, own in cells.items() if len(whole[row]) == len(own)]
    found: dict[int, int] = {}
    for reading in Reading:
        sites = [tuple(_read_as(reading, value) for value in whole[row]) for row in left]
        found |= {
            r: site for r, site in zip(left, find_all(candidates, sites), strict=True) if site is not None
        }
        left = [row for row in left if row not in found]
    return found


def _read_as(reading: Reading, value: Number | str) -> Number | str:
    rounds = isinstance(value, Fraction) and reading is not Reading.EXACT
    return round_to_format(Fraction(value), reading) if rounds else value


def _labels(cells: list[str], labels: Sequence[str]) -> dict[str, _Cell]:
    """A spreadsheet turns 007 into 7, and true into TRUE. An apostrophe keeps it from computing =A."""
    spelled = {tidy_label(label): label for label in labels} | {label: label for label in labels}
    alike: dict[object, list[int]] = {}
    for rank, label in enumerate(labels):
        for key in _loose(label):
            alike.setdefault(key, []).append(rank)
    ranks = {label: rank for rank, label in enumerate(labels)}

    def read(cell: str) -> _Cell:
        exact = spelled.get(tidy_label(cell), spelled.get(tidy_label(cell.removeprefix("'"))))
        keys = [key for key in _loose(cell) if exact is None or not isinstance(key, str)]
        fitting = [rank for key in keys for rank in alike.get(key, ())]
        return _Cell(exact, [(rank, rank) for rank in fitting + ([] if exact is None else [ranks[exact]])])

    return {cell: read(cell) for cell in set(cells)}


def _loose(label: str) -> list[object]:
    plain = tidy_label(label.removeprefix("'"))
    return [*_decimals(plain)] or [plain.casefold().replace(" ", "")]


def _decimals(cell: str) -> list[Decimal]:
    """Each number that the cell may show, with the digits that it shows."""
    shift = 2 if cell.endswith("%") else 0
    numbers = []
    with suppress(ArithmeticError):  # an exponent past all reason
        numbers = [Decimal(text) for text in plain_decimals(cell.removesuffix("%").strip())]
        numbers = [number.scaleb(-shift) for number in numbers] if shift else numbers
    return numbers


def _numbers(table: Table, position: int, reading: Reading) -> dict[str, _Cell]:
    """A column is taken to be rounded to no fewer places, or digits, than its longest cell has."""
    cells = table.cells(position)
    try:
        settled = dict(zip(cells, table.numbers(position, reading).values(), strict=True))
    except InputError:
        settled = {}
    shown = {cell: _decimals(cell) for cell in set(cells)}
    for cell, value in settled.items():
        if len(shown[cell]) > 1:  # the other cells have said which mark is the decimal one
            shown[cell] = [min(shown[cell], key=lambda number: abs(float(number) - nearest_float(value)))]
    forms = [number.as_tuple() for numbers in shown.values() for number in numbers]
    last = min((int(form.exponent) for form in forms), default=0)
    digits = max([2, *(len(form.digits) for form in forms)])  # nobody rounds a column to one digit

    def around(value: Number, unit: float = 0) -> tuple[float, float]:
        centre = nearest_float(value)
        radius = unit / 2 if unit < 1 else min(unit / 2, abs(centre) * _WHOLE)
        radius += abs(centre) * (2**-24 if reading is Reading.BINARY32 else _KEPT)
        return centre - radius, centre + radius

    def read(cell: str) -> _Cell:
        values: dict[Number, float] = {}
        with suppress(InputError):
            for number in shown[cell]:
                place = max(last, number.adjusted() + 1 - digits) if number else last
                values[parse_number(str(number), reading)] = float(f"1e{place}")
            if not values:
                length = seconds(cell)
                values[parse_number(cell, reading) if length is None else length] = 0
        exact = next(iter(values)) if len(values) == 1 else None
        ranges, narrow = [around(*item) for item in values.items()], list(map(around, values))
        return _Cell(exact if isinstance(exact, Fraction) else None, ranges, narrow)

    return {cell: read(cell) for cell in shown}
