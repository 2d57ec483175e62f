"""`certified-gp run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from certified_gp.cli.common import (
    BackendOption,
    CertificateOption,
    JsonOption,
    print_result,
    print_text,
    progress,
)
from certified_gp.cli.outputs import CsvOption, ReportOption, check_outputs, write_outputs
from certified_gp.status import Backend

if TYPE_CHECKING:
    from certified_gp.api.result import Result

ProblemArgument = Annotated[Path, typer.Argument(metavar="PROBLEM", help="A JSON or TOML problem file.")]
DigitsOption = Annotated[int | None, typer.Option(help="Enclose the final state to this many digits.")]
StartFromOption = Annotated[
    Path | None,
    typer.Option(metavar="JOURNAL", help="Add the observations of an earlier run to the initial data."),
]


def run(
    problem_file: ProblemArgument,
    digits: DigitsOption = None,
    certificate: CertificateOption = None,
    report: ReportOption = None,
    csv: CsvOption = None,
    journal: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Record each step here, and resume from it.")
    ] = None,
    start_from: StartFromOption = None,
    backend: BackendOption = Backend.AUTO,
    as_json: JsonOption = False,
) -> None:
    """Run the certified search. Exits 0 if it completes, and 3 to 6 for the other statuses."""
    from certified_gp.api import run as search
    from certified_gp.formats.certificate import require_room_for_certificate
    from certified_gp.formats.problem_file import load_problem

    problem = load_problem(problem_file)
    check_outputs([certificate, report, csv], [journal, start_from])
    if certificate is not None:
        require_room_for_certificate(problem, digits)
    try:
        with progress("Observations", problem.horizon if isinstance(problem.horizon, int) else None) as show:
            result = search.run(
                problem, journal=journal, start_from=start_from, digits=digits, backend=backend, on_step=show
            )
    except KeyboardInterrupt:
        advice = "The same command resumes it." if journal else "With --journal FILE, it could be resumed."
        print_text(f"The run was interrupted. {advice}", error=True)
        raise
    finish(result, certificate, report, csv, as_json)


def finish(
    result: "Result", certificate: Path | None, report: Path | None, csv: Path | None, as_json: bool
) -> NoReturn:
    """Write the files that were asked for, print the result, and exit with its status."""
    try:
        failed = write_files(result, certificate, report, csv)
    finally:  # Ctrl-C during a slow report must not cost the result
        print_result(result, as_json)
    raise typer.Exit(2 if failed else result.status.exit_code)


def write_files(result: "Result", certificate: Path | None, report: Path | None, csv: Path | None) -> bool:
    files = [(csv, result.to_csv), (certificate, result.save_certificate), (report, result.save_report)]
    return write_outputs(files)
