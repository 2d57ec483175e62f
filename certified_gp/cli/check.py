"""certified-gp check"""

from pathlib import Path
from typing import Annotated

import typer

from certified_gp.cli.common import JsonOption, print_json, print_text


def check(
    certificate: Annotated[Path, typer.Argument(help="A certificate written by run or psd.")],
    problem: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A problem file that the certificate must be about.")
    ] = None,
    effort: Annotated[float, typer.Option(help="Multiply the checker's budget by this.")] = 1,
    as_json: JsonOption = False,
) -> None:
    """Verify a certificate with the independent checker.

    Exits 0 if every claim is proved, 1 if one is false or its evidence fails, 2 if the file is malformed
    and 7 if a claim is beyond the checker.
    """
    import certified_gp

    expected = certified_gp.load_problem(problem).to_dict() if problem else None
    report = certified_gp.check(certificate, problem=expected, effort=effort)
    if as_json:
        print_json(report.to_dict())
    else:
        print_text(str(report))
    raise typer.Exit(report.exit_code)
