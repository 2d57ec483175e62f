"""Text that fits the terminal."""

import os
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Sequence
from itertools import zip_longest
from typing import TypeVar

T = TypeVar("T")

_WIDEST, _NARROWEST = 100, 40
_WHOLE = re.compile(r"\S  +\S|^ *certified-gp ")
_OPENING = re.compile(r" *(- )?")


def text_width() -> int:
    return max(min(shutil.get_terminal_size((_WIDEST, 24)).columns, _WIDEST), _NARROWEST)


def fitted(text: str, *, error: bool = False) -> str:
    """`text` with its long sentences wrapped, if it goes to a terminal or COLUMNS gives a width.

    In a pipe, a sentence stays on one line, where a program can search for it. Rows of tables, which have
    runs of spaces in them, and commands to copy are never wrapped. An error message is wrapped only on a
    terminal: it often ends in a log, and some programs pass COLUMNS on to their children unasked.
    """
    if not (sys.stderr.isatty() if error else sys.stdout.isatty() or "COLUMNS" in os.environ):
        return text
    return "\n".join(line if _WHOLE.search(line) else _wrapped(line) for line in text.split("\n"))


def both_ends(items: Sequence[T], most: int) -> tuple[list[T | None], int]:
    """The first and last items with None between them, if there are too many, and how many that hides."""
    if len(items) <= most:
        return list(items), 0
    return [*items[: most // 2], None, *items[-(most // 2) :]], len(items) - most // 2 * 2


def aligned(rows: Sequence[Sequence[str]], justify: Callable[[str, int], str] = str.rjust) -> list[str]:
    """The lines of a table. A row may end early."""
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]
    return ["  ".join(map(justify, row, widths)).rstrip() for row in rows]


def _wrapped(line: str) -> str:
    opening = _OPENING.match(line)
    indent = " " * (opening.end() if opening else 0)
    return textwrap.fill(
        line, text_width(), subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )
