"""What a check found, and how it is shown."""

import hashlib
import json
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from decimal import ROUND_HALF_EVEN, Context
from enum import StrEnum
from fractions import Fraction
from math import isfinite
from typing import Any

from .limits import Progress

# Two keys of a result's description are shown in places of their own.
HEADLINE, NOT_CHECKED = "headline", "not checked"
NEVER_CHECKED = [
    "whether the problem and its data are authentic",
    "the result's own prose, which is not shown",
]
LINES = 12  # of one item, unless all are asked for


def quote(value: Any) -> str:
    """Someone else's text, shortened, with control characters spelled out."""
    if not isinstance(value, str):
        return "null" if value is None else f"a value of type {type(value).__name__}"
    return repr(value[:200]) + "..." * (len(value) > 200)


def show(value: object, rounding: str = ROUND_HALF_EVEN) -> str:
    """A number for people: exact if that is short, and otherwise six digits marked with ~."""
    if not (isinstance(value, Fraction) or (isinstance(value, float) and isfinite(value))):
        return "null" if value is None else str(value)
    above, below = value.as_integer_ratio()
    rounded, mark = Context(prec=10).divide(above, below), ""
    if Fraction(rounded) != value:
        if max(abs(above), below) < 1000:
            return f"{above}/{below}"
        rounded, mark = Context(prec=6, rounding=rounding).divide(above, below), "~"
    return mark + format(rounded.normalize(Context(prec=10)), "f" if -5 <= rounded.adjusted() < 10 else "e")


def brief(values: Sequence[Any], most: int = 6) -> str:
    return f"[{', '.join(map(show, values[:most]))}{', ...' if len(values) > most else ''}]"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def spread(values: Sequence[Any], item: str = "") -> str:
    """The range of some numbers, so that none can hide. With `item`, it says where the ends are."""
    numbers = [value for value in values if value is not None and value == value]
    others = f" ({len(values) - len(numbers):,} missing or nan)" * (len(numbers) < len(values))
    ends = [min(numbers, default=None), max(numbers, default=None)]
    if ends[0] == ends[1]:
        return show(ends[0]) + others
    low, high = (show(end) + (item and f" (at {item} {values.index(end)})") for end in ends)
    return f"from {low} to {high}{others}"


def digest(value: Any) -> str:
    """It tells parts of certificates apart where their descriptions agree."""
    return f"SHA-256 {hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()}"


class Verdict(StrEnum):
    PROVED = "proved"
    REFUTED = "refuted"
    MALFORMED = "malformed"
    UNDECIDED = "undecided"

    def __bool__(self) -> bool:
        if self is Verdict.UNDECIDED:
            raise TypeError("an undecided check has no truth value: compare its verdict with 'proved'")
        return self is Verdict.PROVED


EXIT_CODES = {Verdict.PROVED: 0, Verdict.REFUTED: 1, Verdict.MALFORMED: 2, Verdict.UNDECIDED: 7}


@dataclass(frozen=True)
class Claim:
    """A claim under a rule of the format. Steps count the picks from 0, after the initial data."""

    rule: str
    text: str
    step: int | None = None
    candidate: int | None = None

    def __str__(self) -> str:
        step = "" if self.step is None else f", step {self.step}"
        candidate = "" if self.candidate is None else f", candidate {self.candidate}"
        return f"{self.rule}{step}{candidate}: {self.text}"


def _table(items: dict[str, str], everything: bool) -> Iterator[str]:
    for name, text in items.items():
        lines = text.split("\n")
        if len(lines) > LINES + 1 and not everything:
            lines[LINES - 4 : -4] = [f"... {len(lines) - LINES:,} more lines, which --verbose shows"]
        yield from (f"  {name * (n == 0):17} {line}" for n, line in enumerate(lines))


@dataclass
class Report:
    """A check stops at the first claim that it cannot prove, and leaves the later ones open.

    `problem` and `details` describe the certificate's problem and result, and `result` is its status.
    """

    verdict: Verdict = Verdict.UNDECIDED
    message: str = ""
    headline: str = ""
    problem: dict[str, str] = field(default_factory=dict)
    result: str | None = None
    details: dict[str, str] = field(default_factory=dict)
    proved: list[Claim] = field(default_factory=list)
    refuted: list[Claim] = field(default_factory=list)
    open: list[Claim] = field(default_factory=list)
    not_checked: list[str] = field(default_factory=list)
    work: int = 0

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    def __bool__(self) -> bool:
        return bool(self.verdict)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"verdict": self.verdict.value, "exit_code": self.exit_code}

    def text(self, verbose: bool = False) -> str:
        """With `verbose`, nothing is cut short, and every claim is listed with its rule."""
        passed = self.verdict is Verdict.PROVED
        sections = {
            "The problem": [*_table(self.problem, verbose)],
            "The result" if passed else "The result as claimed, which is NOT proved": [
                *_table(self.details, verbose)
            ],
            "Proved": [f"  {claim}" for claim in self.proved if verbose or not passed],
            "Left open": [f"  {claim}" for claim in self.open],
            "Not checked": [f"  - {text}" for text in self.not_checked],
        }
        lines = [f"{self.verdict.value.upper()}: {self.message}", *filter(None, [self.headline])]
        for title, body in sections.items():
            lines += ["", title, *body] if body else []
        return "\n".join(lines)

    def __str__(self) -> str:
        return self.text()


@contextmanager
def terminal_progress() -> Iterator[Progress | None]:
    """One line on standard error, if that is a terminal. The clock decides only when to redraw it."""
    due = time.monotonic() + 1

    def draw(task: str, done: int, total: int) -> None:
        nonlocal due
        if time.monotonic() >= due:
            due = time.monotonic() + 0.2
            print(f"\r{f'{task}: {done:,} of {total:,}':70}", end="", file=sys.stderr, flush=True)

    if not sys.stderr.isatty():
        yield None
        return
    try:
        yield draw
    finally:
        print(f"\r{'':70}\r", end="", file=sys.stderr, flush=True)
