"""What every command shares: the --json option, output that stays text, and progress."""

import json
import sys
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from certified_gp.report.terminal import fitted
from certified_gp.status import Backend

JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON value.")]
BackendOption = Annotated[Backend, typer.Option(help="Force Arb balls, or exact rationals.")]
CertificateOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Write a certificate here.")]


def print_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False))


def print_text(text: str, *, error: bool = False) -> None:
    """Print text that may hold users' words, with terminal control characters made visible."""
    shown = (
        repr(c)[1:-1] if c != "\n" and unicodedata.category(c) in ("Cc", "Cf", "Cs") else c for c in text
    )
    print(fitted("".join(shown), error=error), file=sys.stderr if error else sys.stdout)


def print_result(result: Any, as_json: bool) -> None:
    """Anything that has `to_dict` and a text."""
    if as_json:
        print_json(result.to_dict())
    else:
        print_text(str(result))


@contextmanager
def progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that takes the count done so far. It shows a bar on a terminal, nothing in a pipe."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(label), total=total)
        yield lambda done: bar.update(task, completed=done)
