"""The report of a check. It describes a result only if every claim of it was proved."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import Context
from dataclasses import asdict, dataclass, field
from math import inf
from typing import Any

from ..boxes.maximum import BoxCertificate
from ..judgements.rules import JudgementCertificate
from ..limits import WORK, Progress, Work
from ..model.matrices import MatrixCertificate
from ..runs.rules import RunCertificate
from ..verdict import Findings, Read, Subject, Verdict
from .figures import digest
from .judgements import judgement_problem, judgement_result
from .problems import box_problem, matrix_problem, run_problem
from .results import Words, box_result, matrix_result, run_result

LINES = 12  # of one item, unless all are asked for
# For each kind of certificate, the words for its problem and for its result.
WORDS: dict[type[Subject], tuple[Callable[[Any], dict[str, str]], Callable[[Any], Words]]] = {
    RunCertificate: (run_problem, run_result),
    MatrixCertificate: (matrix_problem, matrix_result),
    BoxCertificate: (box_problem, box_result),
    JudgementCertificate: (judgement_problem, judgement_result),
}


def _table(items: dict[str, str], everything: bool) -> Iterator[str]:
    for name, text in items.items():
        lines = text.split("\n")
        if len(lines) > LINES + 1 and not everything:
            lines[LINES - 4 : -4] = [f"... {len(lines) - LINES:,} more lines, which --verbose shows"]
        yield from (f"  {name * (n == 0):17} {line}" for n, line in enumerate(lines))


@dataclass
class Report(Findings):
    """The verdict, and the claims that were proved, refuted and left open.

    `problem` describes the certificate's problem. Only if the verdict is proved, `details` describes its
    result, `result` is its status, and `headline` says what matters most.
    """

    headline: str = ""
    problem: dict[str, str] = field(default_factory=dict)
    result: str | None = None
    details: dict[str, str] = field(default_factory=dict)
    not_checked: list[str] = field(default_factory=list)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self) | {"verdict": self.verdict.value, "exit_code": self.exit_code}

    def text(self, verbose: bool = False) -> str:
        """With `verbose`, nothing is cut short, and every claim is listed with its rule."""
        passed = self.verdict is Verdict.PROVED
        sections = {
            "The problem": [*_table(self.problem, verbose)],
            "The result": [*_table(self.details, verbose)],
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


def report(found: Findings, read: Read | None) -> Report:
    described, context = Report(**vars(found)), Context()
    if read:
        context.run(WORK.set, Work(inf))  # the coordinates of a grid are computed when they are shown
        context.run(_describe, described, read)
    return described


def _describe(found: Report, read: Read) -> None:
    # The problem's `limits` do not concern the checker.
    written = {key: part for key, part in read.problem.items() if key != "limits"}
    of_problem, of_result = WORDS[type(read.subject)]
    found.problem = of_problem(read.subject) | {"digest": digest(written)}
    if found.verdict is Verdict.PROVED:
        found.headline, found.details, unchecked = of_result(read.subject)
        found.result = found.details["status"].split("\n")[0]
        found.not_checked = ["whether the problem and its data are authentic", *unchecked]
        if found.proved[0].rule != "Q1":
            found.not_checked += [
                "whether this is the problem that you mean; you can supply yours to compare"
            ]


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
