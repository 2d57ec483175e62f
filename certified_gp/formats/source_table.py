"""The table that a problem's candidates come from, and how its results agree with the problem's own."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from certified_gp.domains.candidates import Candidates
from certified_gp.formats.cells import FAILED
from certified_gp.formats.tables import Table
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Reading, brief, shorten
from certified_gp.search.problem.problem import InitialObservation

_OPENING = re.compile(r'The search looks for the (?:greatest|least) "(.+?)" among [\d,]+ rows?,')


class TypedResult(NamedTuple):
    row: int  # as a spreadsheet counts
    x: tuple[str, ...]
    y: Fraction | None  # None if the experiment failed


@dataclass(frozen=True, eq=False)
class TabledCandidates(Candidates):
    """Candidates from the rows of a file. `typed` are its results that the initial data do not hold.

    `unreadable` says what is wrong with the column of results, if something is.
    """

    path: Path = field(kw_only=True)
    typed: tuple[TypedResult, ...] = ()
    unreadable: str = ""


def results_in(table: Table, position: int, reading: Reading) -> dict[int, Fraction | None]:
    """The filled cells of a column of results, by their place in `table.rows`. None marks a failure."""
    cells = table.cells(position)
    if not any(cells):
        return {}
    try:
        values, missing = replace(table, notes=[]).observations(position, reading)
    except InputError as error:
        advice = ". For an experiment that gave no value, write failed" * ("not a number" in str(error))
        raise type(error)(f"{error}{advice}") from None
    results: dict[int, Fraction | None] = {}
    for index, cell in enumerate(cells):
        if cell.lower() in FAILED:
            results[index] = None
        elif index not in missing:
            if isinstance(value := values.at(index), float):
                cause = (
                    f"{shorten(cell)} is no finite number. For an experiment that gave no value, write failed"
                )
                raise InputError(f"{table.place(index, position)}: {cause}")
            results[index] = value
    return results


def target_in_comment(path: Path) -> str:
    """Up to version 0.2.0, `init` named the target only in the comment that opens its file."""
    with path.open(encoding="utf-8-sig") as file:
        found = _OPENING.match(file.read(2000).removeprefix("# ").replace("\n# ", " "))
    return found[1] if found else ""


def with_typed_results(
    candidates: TabledCandidates,
    table: Table,
    results: dict[int, Fraction | None],
    initial: Sequence[InitialObservation],
) -> TabledCandidates:
    if not results:
        return candidates
    sites = candidates.sites
    listed = (item for item in initial if item.index is not None and 0 <= item.index < len(sites))
    known: Counter[tuple[object, object]] = Counter((sites[item.index], item.y) for item in listed)
    typed = []
    for index, y in results.items():
        known[sites[index], y] -= 1
        if known[sites[index], y] < 0:
            typed.append(TypedResult(table.rows[index].number, tuple(candidates.texts(index)), y))
    return replace(candidates, typed=tuple(typed))


def refuse_moved_rows(
    table: Table, results: dict[int, Fraction | None], numbered: Sequence[InitialObservation]
) -> None:
    """Refuse initial data that are given by row number, if the table has their values in other rows."""
    agreeing = {item.index for item in numbered if item.y == results.get(item.index or 0)}
    elsewhere: dict[object, int] = {y: index for index, y in results.items() if index not in agreeing}
    for item in numbered:
        if item.index not in agreeing and item.y in elsewhere:
            index = elsewhere[item.y]
            raise InputError(
                f"initial: y = {brief(item.y, 12)} is given for index {item.index}, but {table.path.name} "
                f"has it in row {table.rows[index].number}, which is index {index}. If the table was sorted "
                "or edited, undo that, or write the problem again with init --campaign --force"
            )
