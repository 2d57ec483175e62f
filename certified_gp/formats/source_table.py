"""The table that a problem's candidates come from, and how its results agree with the problem's own."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from certified_gp.domains.candidates import Candidates
from certified_gp.formats.cells import FAILED
from certified_gp.formats.rows import listed_rows
from certified_gp.formats.tables import Table
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number, Reading, brief, finite, shorten
from certified_gp.search.problem.events import Corrected, Event, Failed, Told
from certified_gp.search.problem.oracles import TableOracle
from certified_gp.search.problem.problem import InitialObservation, Problem

_OPENING = re.compile(r'The search looks for the (?:greatest|least) "(.+?)" among [\d,]+ rows?,')
_WRITE_FAILED = ". For an experiment that gave no value, write failed"


class TypedResult(NamedTuple):
    row: int  # as a spreadsheet counts
    candidate: int
    y: Fraction | None  # None if the experiment failed


@dataclass(frozen=True, eq=False)
class TabledCandidates(Candidates):
    """Candidates from the rows of a file, with its column of `results`, or else why that is `unreadable`."""

    path: Path = field(kw_only=True)
    results: tuple[TypedResult, ...] = ()
    unreadable: str = ""


def results_in(table: Table, target: str, reading: Reading) -> dict[int, Fraction | None]:
    """The filled cells of a column of results, by their place in `table.rows`. None marks a failure."""
    cells = table.cells(position := table.position(target))
    if not any(cells):
        return {}
    try:
        values, missing = replace(table, notes=[]).observations(position, reading)
    except InputError as error:
        raise type(error)(f"{error}{_WRITE_FAILED * ('not a number' in str(error))}") from None
    if bad := values.first_non_finite():
        cause = f"{shorten(cells[bad[0]])} is no finite number{_WRITE_FAILED}"
        raise InputError(f"{table.place(bad[0], position)}: {cause}")
    filled = (index for index, cell in enumerate(cells) if index not in missing or cell.lower() in FAILED)
    return {index: None if index in missing else finite(values.at(index)) for index in filled}


def target_in_comment(path: Path) -> str:
    """Up to version 0.2.0, `init` named the target only in the comment that opens its file."""
    with path.open(encoding="utf-8-sig") as file:
        found = _OPENING.match(file.read(2000).removeprefix("# ").replace("\n# ", " "))
    return found[1] if found else ""


def compared(
    candidates: TabledCandidates,
    table: Table,
    initial: Sequence[InitialObservation],
    results: TableOracle | str,
    reading: Reading,
) -> TabledCandidates:
    """Check initial data that are given by row number against an oracle, or the column named `results`."""
    numbered = [
        (item.index, item.y) for item in initial if item.index is not None and 0 <= item.index < len(table)
    ]
    found: Mapping[int, Number | None] = {}
    if isinstance(results, TableOracle):
        found = {index: results.at(index) for index, _ in numbered}
    elif results and table.has([results]):
        try:
            found = typed = results_in(table, results, reading)
        except InputError as error:
            candidates = replace(candidates, unreadable=str(error))
        else:
            _refuse_moved_rows(table, typed, numbered)
            rows = tuple(TypedResult(table.rows[index].number, index, y) for index, y in typed.items())
            candidates = replace(candidates, results=rows) if rows else candidates
    if any(found.get(index) != y for index, y in numbered):
        table.notes.append(
            "The initial data are tied to row numbers, so sorting this table would move them to other "
            "experiments unseen. Give each one its inputs, as x in place of index."
        )
    return candidates


def _refuse_moved_rows(
    table: Table, results: Mapping[int, Fraction | None], numbered: Sequence[tuple[int, Number]]
) -> None:
    agreeing = {index for index, y in numbered if y == results.get(index)}
    elsewhere: dict[object, int] = {y: index for index, y in results.items() if index not in agreeing}
    for index, y in numbered:
        if index not in agreeing and (now := elsewhere.get(y)) is not None:
            raise InputError(
                f"initial: y = {brief(y, 12)} is given for index {index}, but {table.path.name} "
                f"has it in row {table.rows[now].number}, which is index {now}. If the table was sorted "
                "or edited, undo that, or write the problem again with init --campaign --force"
            )


def name_untold_results(problem: Problem, events: Sequence[Event]) -> None:
    """Warn of results that were typed into the problem's table, and that the campaign never got."""
    candidates, warn = problem.candidates, logging.getLogger("certified_gp").warning
    if not isinstance(candidates, TabledCandidates):
        return
    if candidates.unreadable:
        warn(f"The results in the table cannot be compared with the campaign's: {candidates.unreadable}")
    if not candidates.results:
        return
    sites, rows = candidates.sites, []
    told = Counter[tuple[int, Fraction | None]]((sites[index], y) for index, y in problem.initial_trace())
    for event in events:
        if isinstance(event, Told | Corrected | Failed) and 0 <= event.index < len(candidates):
            told[sites[event.index], getattr(event, "y", None)] += 1
    measured = {sites[index] for _, index, y in candidates.results if y is not None}
    for row, index, y in candidates.results:
        site = sites[index]
        told[site, y] -= y is not None
        if told[site, y] < 0 or (y is None and not told[site, y] and site not in measured):
            rows.append(row)
    if rows:
        warn(
            f"{candidates.path} has results that the campaign has not been told, in {listed_rows(rows)}. "
            "They are not used until you record them with tell --from (tell_from in Python)."
        )
