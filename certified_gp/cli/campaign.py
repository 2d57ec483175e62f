"""`certified-gp ask`."""

from pathlib import Path
from typing import Annotated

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

JournalOption = Annotated[Path, typer.Option(metavar="FILE", help="The campaign's journal.")]


def ask(
    problem_file: ProblemArgument,
    journal: JournalOption,
    count: Annotated[
        int | None,
        typer.Option(min=1, metavar="Q", help="Name Q different picks, starting with those that wait."),
    ] = None,
    sheet: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE.csv", help="Write the waiting picks here, to be filled in for tell --from."
        ),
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
    from certified_gp.cli.suggestions import suggestions
    from certified_gp.formats.problem_file import load_problem
    from certified_gp.formats.writing import check_writable
    from certified_gp.gp.state import check_digits

    check_digits(digits)
    problem, fresh = load_problem(problem_file), not journal.exists()
    check_outputs([certificate, report, csv], [journal, start_from, sheet])
    if sheet is not None:
        check_writable(sheet, journal)
    with progress("Observations", problem.horizon if isinstance(problem.horizon, int) else None) as show:
        search = Search(
            problem, journal, start_from=start_from, backend=backend, on_step=show, problem_file=problem_file
        )
        asked = search.ask(count or 1) if sheet is None else search.save_sheet(sheet, count)
        picks = [pick.index for pick in asked[: count or 1]]
    if not picks:
        finish(search.result(digits), certificate, report, csv, as_json)
    if as_json:
        listed = [{"index": index, "x": search.problem.candidates.texts(index)} for index in picks]
        print_json(listed[0] if count is None else listed)
    else:
        started = [f"Started the journal {journal}."] if fresh else []
        print_text("\n".join([*started, *suggestions(search, picks, count or 1, journal, sheet)]))
    if certificate or report or csv:
        result = search.so_far(digits)
        files = [(csv, result.to_csv), (certificate, result.save_certificate), (report, result.save_report)]
        if write_outputs(files):
            raise typer.Exit(2)
