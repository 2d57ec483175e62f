"""The files that a command is asked to write: checked before the work, and never over one of its inputs."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from certified_gp.cli.common import print_text, progress
from certified_gp.exact.errors import InputError, UndecidedError

ReportOption = Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write a web page here.")]
CsvOption = Annotated[Path | None, typer.Option("--csv", metavar="FILE", help="Write the steps here as CSV.")]


def check_outputs(
    outputs: Sequence[Path | None], documents: list[Path], others: Sequence[Path | None]
) -> None:
    """`documents` are the JSON or TOML files that the command reads. The tables they name are inputs too,
    as are the `others`.
    """
    from certified_gp.formats.writing import check_writable

    wanted = [path for path in outputs if path is not None]
    used = [*documents, *(path for path in others if path is not None)]
    for position, path in enumerate(wanted):
        check_writable(path, *used, *wanted[:position])
        _try_folder(path)
    if existing := [path for path in wanted if path.is_file()]:
        _check_replaceable(existing, documents)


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


def _try_folder(path: Path) -> None:
    """A file is written beside its name and then moved there, so its folder must take a new one."""
    if path.is_file() or not path.exists():
        try:
            tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror}") from None


def _check_replaceable(existing: list[Path], documents: list[Path]) -> None:
    from certified_gp.formats.documents import load_document
    from certified_gp.formats.journal_records import is_journal

    tables = [path.parent / name for path in documents for name in _named_files(load_document(path))]
    for path in existing:
        if any(table.is_file() and path.samefile(table) for table in tables):
            raise InputError(f"{path} holds data that this command reads; choose another name")
        with path.open("rb") as file:
            if is_journal(file.read(64)):
                raise InputError(f"{path} is a journal, and is never overwritten; choose another name")


def _named_files(document: Any) -> Iterator[str]:
    waiting = [document]
    while waiting:
        value = waiting.pop()
        if isinstance(value, dict):
            yield from (value[key] for key in ("csv", "npy") if isinstance(value.get(key), str))
            waiting += value.values()
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            waiting += value
