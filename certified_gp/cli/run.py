"""`certified-gp run`."""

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
from certified_gp.model.status import Backend


def run(
    problem_file: Annotated[Path, typer.Argument(metavar="PROBLEM", help="A JSON or TOML problem file.")],
    digits: Annotated[int | None, typer.Option(help="Enclose the final state to this many digits.")] = None,
    certificate: CertificateOption = None,
    backend: BackendOption = Backend.AUTO,
    as_json: JsonOption = False,
) -> None:
    """Run the certified search. Exits 0 if it completes, and 3 to 6 for the other statuses."""
    from certified_gp.api import search
    from certified_gp.formats.problem_file import load_problem
    from certified_gp.formats.writing import check_writable

    if certificate is not None:
        check_writable(certificate, problem_file)
    problem = load_problem(problem_file)
    with progress("Observations", problem.horizon if isinstance(problem.horizon, int) else None) as show:
        result = search.run(problem, digits=digits, backend=backend, on_step=show)
    if certificate is not None:
        result.save_certificate(certificate)
    if as_json:
        print_json(result.to_dict())
    else:
        print_text(str(result))
    raise typer.Exit(result.status.exit_code)
