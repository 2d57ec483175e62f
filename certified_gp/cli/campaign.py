"""`certified-gp ask` and `certified-gp tell`."""

from pathlib import Path
from typing import Annotated, Any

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
from certified_gp.cli.run import DigitsOption, ProblemArgument, StartFromOption, finish, write_files
from certified_gp.numbers.exact.errors import InputError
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
    if (certificate or report or csv) and write_files(search.so_far(digits), certificate, report, csv):
        raise typer.Exit(2)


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
    from certified_gp.cli import answers

    if [y is not None, failed, unavailable, sheet is not None].count(True) != 1:
        raise InputError("give either --y VALUE or --unavailable or --failed or --from SHEET")
    if sheet is None:
        if target is not None or decimal is not None:
            raise InputError("--target and --decimal go with --from")
        answers.tell_value(journal, problem, index, y, failed, unplanned, correct, was, as_json)
        return
    if index is not None or was is not None:
        raise InputError("a sheet's rows are found by their inputs, so leave out --index and --was")
    search = answers.search_for_sheet(journal, problem)
    receipt = search.tell_from(sheet, correct=correct, unplanned=unplanned, target=target, decimal=decimal)
    answers.show_receipt(receipt, sheet, [pick.index for pick in search.waiting], as_json)
