"""`certified-gp tell`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certified_gp.cli.campaign import JournalOption
from certified_gp.cli.common import JsonOption, print_json, print_text
from certified_gp.numbers.exact.errors import InputError, located

if TYPE_CHECKING:
    from certified_gp.api.search import Search
    from certified_gp.formats.journal import JournalFile
    from certified_gp.numbers.exact.scalars import Number, Reading
    from certified_gp.records import Observation
    from certified_gp.search.problem.events import Event

_UNAVAILABLE = ("unavailable", "null")


def _flag(name: str, purpose: str) -> Any:
    return typer.Option(name, help=purpose)


def tell(
    journal: JournalOption,
    y: Annotated[
        str | None, typer.Option("--y", metavar="VALUE", help="The observation, such as -0.25, 1e-3 or 2/3.")
    ] = None,
    index: Annotated[int | None, typer.Option(help="The candidate. It is needed if several wait.")] = None,
    sheet: Annotated[
        Path | None,
        typer.Option("--from", metavar="SHEET", help="Record every filled row of a sheet, or of the table."),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="With --from: the results, if the problem names none."),
    ] = None,
    decimal: Annotated[
        str | None, typer.Option(metavar="MARK", help="With --from: . or , where the cells leave it open.")
    ] = None,
    failed: Annotated[bool, _flag("--failed", "Give up this candidate. The campaign goes on.")] = False,
    unplanned: Annotated[bool, _flag("--unplanned", "The experiment was never suggested.")] = False,
    correct: Annotated[
        bool, _flag("--correct", "Replace the candidate's latest value or, with --failed, take it back.")
    ] = False,
    was: Annotated[
        str | None, typer.Option(metavar="VALUE", help="The value to correct, if the candidate has several.")
    ] = None,
    unavailable: Annotated[
        bool, _flag("--unavailable", "There is no observation, and the run ends.")
    ] = False,
    problem: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="With --from or --unplanned: the problem, if the journal cannot find it."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Record what an experiment gave. It is on disk when this exits 0."""
    from certified_gp.api.telling import Telling, events_for, record
    from certified_gp.formats.journal import JournalFile
    from certified_gp.numbers.exact.scalars import Reading, exact_text, finite
    from certified_gp.search.oracles import observation

    if [y is not None, failed, unavailable, sheet is not None].count(True) != 1:
        raise InputError("give either --y VALUE or --unavailable or --failed or --from SHEET")
    if sheet is not None:
        from certified_gp.cli.sheets import search_for, show_receipt

        if index is not None or was is not None:
            raise InputError("a sheet's rows are found by their inputs, so leave out --index and --was")
        campaign = search_for(journal, problem)
        receipt = campaign.tell_from(
            sheet, correct=correct, unplanned=unplanned, target=target, decimal=decimal
        )
        show_receipt(receipt, sheet, [pick.index for pick in campaign.waiting], as_json)
        return
    if target is not None or decimal is not None:
        raise InputError("--target and --decimal go with --from")
    file = JournalFile.existing(journal)
    reading = Reading.EXACT if file.header is None else file.header.numbers
    with located("--y"):
        text = None if y is None or y.strip().lower() in _UNAVAILABLE else _plain(y.strip())
        value = None if text is None else _number(text, reading)
    with located("--was"):
        old = None if was is None else finite(_number(_plain(was.strip()), reading))
    named = next(iter(file.ledger.waiting), 0) if index is None else index
    told = Telling(index, None if failed else observation(value, named), unplanned, correct, old)
    before = list(file.ledger.trace)
    search = _search_of(file, problem) if unplanned else None
    if search is None:
        # An index past the end of the list would stop every later `ask`.
        uncounted = unplanned and file.header is not None and file.header.candidates is None
        if uncounted and named > max([*file.ledger.waiting, *(site for site, _ in before)], default=0):
            raise InputError(
                f"{file.name} does not say how many candidates there are, so the index {named} cannot be "
                "checked. Name the problem file with --problem"
            )
        events = events_for(file, told)
        remark = record(file, events)
    else:
        events, remark = search.record(told)

    if remark:
        command = f"certified-gp tell --journal {shlex.quote(str(journal))} --index {named}"
        remark += f"\nTo change it: {command} --correct --y VALUE"
    if as_json:
        shown = {
            "index": named,
            "y": None if value is None or isinstance(value, float) else exact_text(value),
        }
        print_json(shown | ({"warning": remark} if remark else {}))
    else:
        name = (file.header and file.header.target) or "y"
        lines = [_account(event, text, before, name) for event in events]
        if search is not None:
            from certified_gp.cli.suggestions import coordinates

            lines += coordinates(search.problem, named)
        print_text("\n".join(lines))
    if remark:
        print_text(f"warning: {remark}", error=True)


def _search_of(journal: "JournalFile", problem: Path | None) -> "Search | None":
    """The search, if the problem file is named or is still where `ask` found it."""
    from certified_gp.api.search import Search
    from certified_gp.formats.journal_fingerprint import fingerprint
    from certified_gp.formats.problem_file import load_problem

    if problem is not None:
        return Search(load_problem(problem), journal.name)
    if journal.header is not None and journal.header.problem is not None:
        try:
            found = load_problem(journal.path.parent / journal.header.problem)
        except InputError:
            return None
        try:
            return Search(found, journal.name)
        except InputError:
            # In a list that has changed, the index may be another experiment's.
            if fingerprint(found)["candidates"] != journal.header.fingerprint.get("candidates"):
                raise
    return None


def _account(event: "Event", typed: str | None, before: list["Observation"], name: str) -> str:
    from certified_gp.report.text import decimal
    from certified_gp.search.problem.events import Corrected, Failed, Stopped, Told

    match event:
        case Told(index, _, planned):
            remark = "" if planned else ", which was not suggested"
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
    raise TypeError(f"{event} cannot be told")


def _number(text: str, reading: "Reading") -> "Number":
    from certified_gp.numbers.exact.scalars import parse_number

    value = parse_number(text, reading)
    if isinstance(value, float) and not isinstance(parse_number(text), float):
        raise InputError(f"it is too large for {reading}, in which the problem's numbers are read")
    return value


def _plain(typed: str) -> str:
    """With an ASCII minus sign, and a point for a comma that can only be a decimal mark."""
    from certified_gp.formats.cells import marks_of
    from certified_gp.numbers.exact.scalars import shorten

    text = typed.replace("−", "-")
    if "," not in text or not (marks := marks_of(text)):
        return text
    if marks != [","] or "." in text:
        raise InputError(
            f"a comma in {shorten(typed)} may separate thousands or decimals; "
            "write it with a decimal point and no comma"
        )
    return text.replace(",", ".")
