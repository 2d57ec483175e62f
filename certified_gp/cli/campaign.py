"""`certified-gp ask`."""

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
from certified_gp.cli.outputs import CsvOption, ReportOption, check_outputs, write_outputs
from certified_gp.cli.run import DigitsOption, ProblemArgument, StartFromOption, finish
from certified_gp.status import Backend

if TYPE_CHECKING:
    from certified_gp.api.search import Search
    from certified_gp.search.problem.problem import Problem

JournalOption = Annotated[Path, typer.Option(metavar="FILE", help="The campaign's journal.")]


def ask(
    problem_file: ProblemArgument,
    journal: JournalOption,
    count: Annotated[
        int | None,
        typer.Option(min=1, metavar="Q", help="Name Q different picks, starting with those that wait."),
    ] = None,
    start_from: StartFromOption = None,
    digits: DigitsOption = None,
    certificate: CertificateOption = None,
    report: ReportOption = None,
    csv: CsvOption = None,
    backend: BackendOption = Backend.AUTO,
    as_json: JsonOption = False,
) -> None:
    """Name the candidate to observe next. Once the run has ended, give its result as `run` does.

    The certificate, the report and the CSV can be written at any time, and cover the steps so far.
    """
    from certified_gp.api.search import Search
    from certified_gp.formats.problem_file import load_problem
    from certified_gp.gp.state import check_digits

    check_digits(digits)
    problem, fresh = load_problem(problem_file), not journal.exists()
    check_outputs([certificate, report, csv], [journal, start_from])
    with progress("Observations", problem.horizon if isinstance(problem.horizon, int) else None) as show:
        search = Search(
            problem, journal, start_from=start_from, backend=backend, on_step=show, problem_file=problem_file
        )
        picks = [pick.index for pick in search.ask(count or 1)]
    if not picks:
        finish(search.result(digits), certificate, report, csv, as_json)
    if as_json:
        listed = [{"index": index, "x": problem.candidates.texts(index)} for index in picks]
        print_json(listed[0] if count is None else listed)
    else:
        started = [f"Started the journal {journal}."] if fresh else []
        print_text("\n".join([*started, *_suggestions(search, picks, count or 1, journal)]))
    if certificate or report or csv:
        result = search.so_far(digits)
        files = [(csv, result.to_csv), (certificate, result.save_certificate), (report, result.save_report)]
        if write_outputs(files):
            raise typer.Exit(2)


def _suggestions(search: "Search", picks: list[int], count: int, journal: Path) -> list[str]:
    from certified_gp.api.telling import predicted

    lines, problem = [], search.problem
    for number, index in enumerate(picks, len(search.trace) + 1):
        # Unplanned experiments may have used up the horizon while a pick waited.
        lines.append(f"Observation {number} of {max(int(problem.horizon), number)}: candidate {index}")
        lines += coordinates(problem, index)
        if (prediction := search.prediction(index)) is not None:
            lines.append(
                f"  The model predicts {predicted(prediction)} (one standard deviation, with noise)."
            )
    if len(picks) < count:
        lines.append(f"Only {len(picks)} of the {count} picks can be made before these are answered.")
    if others := [str(pick.index) for pick in search.waiting[len(picks) :]]:
        lines.append(f"These candidates are waiting too: {', '.join(others)}.")
    which, index_text = ("it", str(picks[0])) if len(picks) == 1 else ("each", "CANDIDATE")
    command = f"certified-gp tell --journal {shlex.quote(str(journal))} --index {index_text} --y VALUE"
    return [*lines, f"Record {which} with: {command}"]


def coordinates(problem: "Problem", index: int) -> list[str]:
    from certified_gp.report.text import column_names, decimal

    pairs = zip(column_names(problem.candidates), problem.candidates.given(index), strict=True)
    return [f"  {name} = {repr(v) if isinstance(v, str) else decimal(v)}" for name, v in pairs]
