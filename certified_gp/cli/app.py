"""The table of commands, and the one place where errors become exit statuses."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

import certified_gp
from certified_gp.cli.audit import audit
from certified_gp.cli.campaign import ask, tell
from certified_gp.cli.caveats import caveats
from certified_gp.cli.check import check
from certified_gp.cli.common import print_json, print_text
from certified_gp.cli.explain import explain
from certified_gp.cli.init import init
from certified_gp.cli.pesc import pesc_app
from certified_gp.cli.psd import psd
from certified_gp.cli.run import run
from certified_gp.cli.schema import schema
from certified_gp.cli.vectors import vectors
from certified_gp.numbers.exact.errors import InputError, UndecidedError

_BROKEN_PIPE = 141  # 128 + SIGPIPE, which is what a shell shows for any program whose reader has gone

app = typer.Typer(
    help="Gaussian-process search with proofs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"certified-gp {certified_gp.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


for command in (run, audit, ask, tell, psd, check, caveats, init, schema, vectors, explain):
    app.command()(command)
app.add_typer(pesc_app, name="pesc")


def main() -> None:
    # Imports make many objects and no garbage, so frequent searches for garbage only cost time.
    gc.set_threshold(50_000)
    # Python searches again as it exits, but skips frozen objects.
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            _run_command()
        finally:
            sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits, and would report the same failure.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        sys.exit(_BROKEN_PIPE)


def _run_command() -> None:
    try:
        app(prog_name="certified-gp")
    except SystemExit as leaving:
        # Typer turns a closed pipe into the status 1, which here means that a claim was refuted.
        if isinstance(leaving.__context__, BrokenPipeError):
            raise leaving.__context__ from None
        raise
    except (InputError, OSError) as error:
        _fail(str(error), 2)
    except MemoryError:
        _fail("there is not enough memory for this problem; use a smaller one, or a larger machine", 2)
    except UndecidedError as error:
        _fail(str(error), 7)


def _fail(message: str, code: int) -> None:
    print_text(f"error: {message}", error=True)
    if "--json" in sys.argv:
        print_json({"error": message})
    sys.exit(code)
