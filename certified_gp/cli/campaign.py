"""`certified-gp ask` and `certified-gp tell`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from certified_gp.cli.common import (
    BackendOption,
    CertificateOption,
    JsonOption,
    print_json,
    print_text,
    progress,
)
from certified_gp.cli.outputs import CsvOption, ReportOption, check_outputs
from certified_gp.cli.run import DigitsOption, ProblemArgument, StartFromOption, finish
from certified_gp.exact.errors import InputError, located
from certified_gp.outcomes.status import Backend

if TYPE_CHECKING:
    from certified_gp.problem.problem import Problem

JournalOption = Annotated[Path, typer.Option(metavar="FILE", help="The campaign's journal.")]
_UNAVAILABLE = ("unavailable", "null")


def ask(
    problem_file: ProblemArgument,
    journal: JournalOption,
    start_from: StartFromOption = None,
    digits: DigitsOption = None,
    certificate: CertificateOption = None,
    report: ReportOption = None,
    csv: CsvOption = None,
    backend: BackendOption = Backend.AUTO,
    as_json: JsonOption = False,
) -> None:
    """Name the candidate to observe next. Once the run has ended, give its result as `run` does."""
    from certified_gp.api.search import Search
    from certified_gp.formats.problem_file import load_problem
    from certified_gp.gp.state import check_digits

    check_digits(digits)
    problem, fresh = load_problem(problem_file), not journal.exists()
    check_outputs([certificate, report, csv], [journal, start_from])
    with progress("Observations", problem.horizon if isinstance(problem.horizon, int) else None) as show:
        search = Search(problem, journal, start_from=start_from, backend=backend, on_step=show)
        pick = search.ask()
    if pick is None:
        finish(search.result(digits), certificate, report, csv, as_json)
    if as_json:
        print_json({"index": pick.index, "x": problem.candidates.texts(pick.index)})
    else:
        command = f"certified-gp tell --journal {shlex.quote(str(journal))} --index {pick.index} --y VALUE"
        if fresh:
            print_text(f"Started the journal {journal}.")
        print_text(f"Observation {len(search.trace) + 1} of {problem.horizon}: candidate {pick.index}")
        print_text(f"{_coordinates(problem, pick.index)}\nRecord it with: {command}")
    if certificate or report or csv:
        print_text("No file was written, since the run has not ended.", error=True)


def tell(
    journal: JournalOption,
    y: Annotated[
        str | None, typer.Option("--y", metavar="VALUE", help="The observation, such as -0.25, 1e-3 or 2/3.")
    ] = None,
    unavailable: Annotated[
        bool, typer.Option("--unavailable", help="There is no observation. This ends the run.")
    ] = False,
    index: Annotated[int | None, typer.Option(help="Refuse unless this is the candidate asked for.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Record the observation for the last pick. It is on disk when this exits 0."""
    from certified_gp.exact.numbers import Reading, exact_text, parse_number
    from certified_gp.formats.journal import JournalFile
    from certified_gp.outcomes.records import Stop
    from certified_gp.search.oracles import observation

    if unavailable == (y is not None):
        raise InputError("give either --y VALUE or --unavailable")
    record = JournalFile.existing(journal)
    asked = record.pending()
    if index not in (None, asked.index):
        raise InputError(f"the pick that awaits an observation is candidate {asked.index}, not {index}")
    reading = Reading.EXACT if record.header is None else record.header.numbers
    with located("--y"):
        text = None if y is None or y.strip().lower() in _UNAVAILABLE else _plain(y.strip())
        value = None if text is None else parse_number(text, reading)
        if isinstance(value, float) and not isinstance(parse_number(text or ""), float):
            raise InputError(f"it is too large for {reading}, in which the problem's numbers are read")
    answer = observation(value, asked.index)
    record.record_answer(answer)
    if as_json:
        print_json({"index": asked.index, "y": None if isinstance(answer, Stop) else exact_text(answer)})
    elif isinstance(answer, Stop):
        print_text(f"{answer.message}\nThis run has ended: ask gives its result.")
    else:
        print_text(f"Recorded y = {text} at candidate {asked.index}.")


def _plain(typed: str) -> str:
    """With an ASCII minus sign, and a point for a comma that can only be a decimal mark."""
    from certified_gp.exact.numbers import shorten
    from certified_gp.formats.cells import marks_of

    text = typed.replace("−", "-")
    if "," not in text or not (marks := marks_of(text)):
        return text
    if marks != [","] or "." in text:
        raise InputError(
            f"a comma in {shorten(typed)} may separate thousands or decimals; "
            "write it with a decimal point and no comma"
        )
    return text.replace(",", ".")


def _coordinates(problem: "Problem", index: int) -> str:
    from certified_gp.report.text import column_names, decimal

    pairs = zip(column_names(problem.candidates), problem.candidates.given(index), strict=True)
    return "\n".join(f"  {name} = {repr(v) if isinstance(v, str) else decimal(v)}" for name, v in pairs)
