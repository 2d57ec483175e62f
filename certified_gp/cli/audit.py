"""`certified-gp audit`."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Annotated

import typer

from certified_gp.cli.common import JsonOption, print_result, print_text, progress
from certified_gp.cli.outputs import CsvOption, ReportOption, check_outputs, write_outputs
from certified_gp.numbers.exact.errors import InputError


def audit(
    logs: Annotated[list[Path], typer.Argument(metavar="LOG...", help="Audit logs, in JSON Lines.")],
    tolerance: Annotated[
        str | None,
        typer.Option(
            metavar="NUMBER",
            help="The largest shortfall that is not a miss. For EI and PI it is on the "
            "logarithm, so 0.01 is about 1%. For UCB it is in units of y on a pool, "
            "and in prior standard deviations on a box.",
        ),
    ] = None,
    budget: Annotated[
        str | None,
        typer.Option(metavar="NUMBER", help="The work that a proof over a box may take at each step."),
    ] = None,
    memory: Annotated[
        str | None, typer.Option(metavar="BYTES", help="The memory that a proof over a box may take.")
    ] = None,
    min_digits: Annotated[
        float | None,
        typer.Option(help="Also fail if fewer digits of a mean, variance or likelihood are proved."),
    ] = None,
    certificates: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write a certificate for each step here.")
    ] = None,
    report: ReportOption = None,
    csv: CsvOption = None,
    jobs: Annotated[int | None, typer.Option(help="Processes to use; -1 for all cores.")] = None,
    dask: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Spread the steps over this Dask scheduler.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Audit logged runs. Exits 0 for no fault, 1 for a fault, 2 for a bad line, and 7 if undecided."""
    from certified_gp.api.audit import audit_logs

    if min_digits is not None and not math.isfinite(min_digits):
        raise InputError("--min-digits: give a finite number")
    check_outputs([report, csv], [], logs)
    with ExitStack() as stack:
        if dask is not None:
            stack.enter_context(_on_cluster(dask))
        # The bar opens once the logs have been read, which tells how many steps there are.
        bar = cache(lambda total: stack.enter_context(progress("Steps", total)))
        result = audit_logs(
            logs,
            tolerance=tolerance,
            budget=budget,
            memory=memory,
            certificates=certificates,
            jobs=jobs,
            on_step=lambda done, total: bar(total)(done),
        )
    failed = write_outputs(
        [(csv, result.to_csv), (report, partial(result.save_report, min_digits=min_digits))]
    )
    print_result(result, as_json)
    if min_digits is not None and (short := sum(step.lacks_digits(min_digits) for step in result.steps)):
        print_text(f"Steps with fewer than {min_digits:g} proved digits: {short:,}.", error=as_json)
    raise typer.Exit(2 if failed else result.exit_code(min_digits))


@contextmanager
def _on_cluster(address: str) -> Iterator[None]:
    from joblib import parallel_config

    try:
        from distributed import Client
    except ImportError:
        raise InputError("--dask needs Dask: pip install 'certified-gp[dask]'") from None
    try:
        client = Client(address)
    except ValueError as error:
        raise InputError(f"--dask: give an address such as tcp://HOST:8786 ({error})") from None
    with client, parallel_config(backend="dask"):
        yield
