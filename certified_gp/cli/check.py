"""`certified-gp check`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certified_gp.cli.common import JsonOption, print_json, print_text
from certified_gp.numbers.exact.scalars import Reading

if TYPE_CHECKING:
    from certified_gp.checker import Report


def check(
    certificate: Annotated[Path, typer.Argument(help="A certificate, as a JSON file.")],
    problem: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The problem file that it must be about.")
    ] = None,
    matrix: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For psd: the matrix that it must be about.")
    ] = None,
    numbers: Annotated[Reading, typer.Option(help="How to read the decimals of --matrix.")] = Reading.EXACT,
    effort: Annotated[float, typer.Option(help="Multiply the checker's budget by this.")] = 1,
    plain: Annotated[
        bool, typer.Option("--plain", help="Load none of the fast path: slower, with less code to trust.")
    ] = False,
    coq: Annotated[bool, typer.Option("--coq", help="Have the Coq proof assistant decide it.")] = False,
    save_coq: Annotated[
        Path | None, typer.Option(metavar="OUT.v", help="Write the file that Coq would be given.")
    ] = None,
    verbose: Annotated[
        bool, typer.Option("--verbose", help="List every pick, and every claim with its rule.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Verify a certificate with the independent checker.

    Exits 0 if every claim is proved, 1 if one is false or its evidence fails, 2 if the file is malformed
    and 7 if a claim is beyond the checker. With --coq, it exits 0 only if Coq proves every claim, 2 if Coq is
    not installed, and 7 if the certificate is outside the part that is verified in Coq.
    """
    import certified_gp
    from certified_gp.checker.printing.report import terminal_progress

    expected: dict[str, Any] | None = None
    if problem and matrix:
        raise typer.BadParameter("give --problem or --matrix, not both")
    if problem:
        expected = certified_gp.load_problem(problem).to_dict()
    if matrix:
        from certified_gp.formats.matrix_file import load_matrix

        expected = {"format": "certified-gp/matrix/1", "values": load_matrix(matrix, numbers).to_json()}

    def run_checker(source: Any) -> "Report":
        with terminal_progress() as progress:
            return certified_gp.check(source, problem=expected, effort=effort, plain=plain, progress=progress)

    if coq or save_coq:
        from certified_gp.api.coq import check_with_coq

        notify = partial(print_text, error=True)
        report = check_with_coq(certificate, run_checker, coq, save_coq, effort, bool(expected), notify)
    else:
        report = run_checker(certificate)
    if as_json:
        print_json(report.to_dict())
    else:
        print_text(report.text(verbose))
    raise typer.Exit(report.exit_code)
