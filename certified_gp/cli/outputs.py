"""The files that a command is asked to write: checked before the work, and never over one of its inputs."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer

from certified_gp.cli.common import print_text, progress
from certified_gp.numbers.exact.errors import InputError, UndecidedError

ReportOption = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a web page here.")]
CsvOption = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write the steps here as CSV.")]


def check_outputs(outputs: Sequence[Path | None], *inputs: Sequence[Path | None]) -> None:
    """Files that have been read are protected anyway, so call this once the problem is loaded.

    `inputs` are the files that the command has yet to read or make, such as its journal.
    """
    from certified_gp.formats.writing import check_output

    wanted = [path for path in outputs if path is not None]
    used = [path for paths in inputs for path in paths if path is not None]
    for position, path in enumerate(wanted):
        check_output(path, *used, *wanted[:position])


def write_outputs(outputs: Sequence[tuple[Path | None, Callable[[Path], object]]]) -> bool:
    """True if any failed. That is said, and costs neither the other files nor the result of the work."""
    failed = False
    for path, write in outputs:
        if path is None:
            continue
        try:
            with progress("Writing a file", None):
                write(path)
        except (OSError, InputError, UndecidedError, MemoryError) as error:
            cause = getattr(error, "strerror", None) or str(error) or "there is not enough memory"
            print_text(f"error: {path} was not written: {cause}", error=True)
            failed = True
    return failed
