"""How `tell` reads a typed value and finds its campaign, and what it then prints.

A value for a pick needs the journal alone, so the problem and the search are imported only on demand.
"""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from certified_gp.api.telling import Telling, ToldEvent, record
from certified_gp.cli.common import print_json, print_text
from certified_gp.formats.cells import marks_of
from certified_gp.formats.journal import JournalFile
from certified_gp.formats.journal_fingerprint import lists_the_same
from certified_gp.formats.rows import listed_rows
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import (
    Number,
    Reading,
    counted,
    exact_text,
    finite,
    parse_number,
    shorten,
)
from certified_gp.records import Observation
from certified_gp.report.text import column_names, decimal
from certified_gp.search.problem.events import Corrected, Failed, Stopped, Told, Unplanned
from certified_gp.search.problem.problem import Problem

if TYPE_CHECKING:
    from certified_gp.api.plates import SheetReceipt
    from certified_gp.api.search import Search


def tell_value(
    journal: Path,
    problem: Path | None,
    index: int | None,
    y: str | None,
    failed: bool,
    unplanned: bool,
    correct: bool,
    was: str | None,
    as_json: bool,
) -> None:
    file = JournalFile.existing(journal)
    reading = Reading.EXACT if file.header is None else file.header.numbers
    with located("--y"):
        typed = None if y is None or y.strip().lower() in ("unavailable", "null") else _plain(y)
        value = None if typed is None else _number(typed, reading)
    with located("--was"):
        old = None if was is None else finite(_number(_plain(was), reading))
    told, before = Telling(index, value, failed, unplanned, correct, old), list(file.ledger.trace)
    if search := _search_if_found(file, problem) if unplanned else None:
        events, remark = search.record(told)
    else:
        events = told.events(file)
        remark = record(file, events)[0]
    index = events[0].index
    if remark:
        command = f"certified-gp tell --journal {shlex.quote(str(journal))} --index {index}"
        remark += f"\nTo change it: {command} --correct --y VALUE"
    if as_json:
        shown = {"index": index, "y": None if value is None else exact_text(value)}
        print_json(shown | ({"warning": remark} if remark else {}))
    else:
        name = (file.header and file.header.target) or "y"
        lines = [_account(event, typed, before, name) for event in events]
        lines += coordinates(search.problem, index) if search else []
        print_text("\n".join(lines))
    if remark:
        print_text(f"warning: {remark}", error=True)


def _search_if_found(journal: JournalFile, named: Path | None) -> "Search | None":
    """The search, if the problem file is named or is still where `ask` found it."""
    from certified_gp.api.search import Search
    from certified_gp.formats.problem_file import load_problem

    if named is not None:
        return Search(load_problem(named), journal.name)
    problem = None
    try:
        problem = journal.problem_file and load_problem(journal.problem_file)
        return Search(problem, journal.name) if problem else None
    except InputError:
        # In a list that has changed, the index may be another experiment's.
        if problem and journal.header and not lists_the_same(problem, journal.header.fingerprint):
            raise
        return None


def search_for_sheet(journal: Path, problem: Path | None) -> "Search":
    """With the problem named, results may be told before the first `ask`, and start the journal."""
    from certified_gp.api.search import Search
    from certified_gp.formats.problem_file import load_problem

    if problem is None:
        if not journal.exists():
            raise InputError(f"there is no journal {journal}; to start one, name the problem with --problem")
        problem = JournalFile(journal).problem_file
        if problem is None or not problem.exists():
            raise InputError(f"{journal} cannot find its problem file; name it with --problem")
    return Search(load_problem(problem), journal, problem_file=problem)


def show_receipt(receipt: "SheetReceipt", sheet: Path, waiting: list[int], as_json: bool) -> None:
    if as_json:
        print_json({**asdict(receipt), "waiting": waiting})
        return
    answered = len(receipt.answered)
    accounts = [
        (receipt.answered, f"Recorded the value{'s' * (answered > 1)} of {counted(answered, 'pick')}."),
        (receipt.unplanned, "Recorded as unplanned, since no pick was waiting there: {}."),
        (receipt.corrected, "Corrected: {}."),
        (receipt.failed, "Gave up as failed: {}."),
        (receipt.unchanged, f"Passed over {counted(len(receipt.unchanged), 'row')} with nothing new."),
        (receipt.rounded, "Matched by inputs that were rounded or respelled: {}."),
    ]
    lines = [text.format(listed_rows(rows)) for rows, text in accounts if rows]
    left = f"Still waiting: {counted(len(waiting), 'pick')}." if waiting else "No pick is waiting."
    print_text("\n".join([*(lines or [f"No row of {sheet} has a result."]), left]))


def coordinates(problem: Problem, index: int) -> list[str]:
    pairs = zip(column_names(problem.candidates), problem.candidates.given(index), strict=True)
    return [f"  {name} = {repr(v) if isinstance(v, str) else decimal(v)}" for name, v in pairs]


def _account(event: ToldEvent, typed: str | None, before: list[Observation], name: str) -> str:
    match event:
        case Told(index):
            remark = ", which was not suggested" if isinstance(event, Unplanned) else ""
            return f"Recorded {name} = {typed} at candidate {index}{remark}."
        case Corrected(position, index, y):
            old = f"{name} = {decimal(before[position].y)} at candidate {index}"
            done = f"Took back {old}." if y is None else f"Replaced {old} by {typed}."
            several = sum(site == index for site, _ in before) > 1
            return done + " The candidate has other values too; --was chooses among them." * several
        case Failed(index):
            return f"Gave up candidate {index}, which will not be suggested again. The campaign goes on."
        case Stopped(_, stop):
            return f"{stop.message}\nThis run has ended: ask gives its result."


def _number(text: str, reading: Reading) -> Number:
    value = parse_number(text, reading)
    if isinstance(value, float) and not isinstance(parse_number(text), float):
        raise InputError(f"it is too large for {reading}, in which the problem's numbers are read")
    return value


def _plain(typed: str) -> str:
    """With an ASCII minus sign, and a point for a comma that can only be a decimal mark."""
    text = typed.strip().replace("−", "-")
    if "," not in text or not (marks := marks_of(text)):
        return text
    if marks != [","] or "." in text:
        raise InputError(
            f"a comma in {shorten(text)} may separate thousands or decimals; "
            "write it with a decimal point and no comma"
        )
    return text.replace(",", ".")
