"""The three ways in which a check stops early, and the deterministic budget."""

import sys
from collections.abc import Callable
from contextvars import ContextVar
from fractions import Fraction
from functools import lru_cache
from math import ceil, isqrt
from operator import call
from typing import Any

FILE_BYTES = 2**28
NUMBER_CHARACTERS = 10**5
NUMBER_BITS = 2**33  # of all the numbers together, since 1e-9999 is short to write and long to hold
COORDINATES = 25 * 10**7
CANDIDATES = 10**7
KERNEL_DEPTH = 64
KERNEL_PARTS = 1024
PRECISION = 2**20
EXACT_BITS = 2**22

# Work is counted, never timed. A unit is roughly a nanosecond of CPython.
BASE_WORK = 3 * 10**10
WORK_PER_CHARACTER = 2 * 10**5
LONG_WORK = 3 * 10**9  # from this much on, the user is told beforehand
WORK_PER_ITEM = 8000  # of the budget, for each item that may be held in memory

Plan = list[tuple[dict[str, str], Callable[[], None]]]  # checks in order, each with the claims that it proves
Progress = Callable[[str, int, int], None]  # what is being done, how much of it is done, and of how much


class Malformed(Exception):
    """The file is no certificate, or is past a limit."""


class Beyond(Exception):
    """The checker can neither accept nor reject a claim."""


class Rejected(Exception):
    """A claim is false, or its evidence fails."""

    def __init__(self, rule: str, detail: str, step: int | None = None, candidate: int | None = None):
        super().__init__(detail)
        self.rule, self.step, self.candidate = rule, step, candidate


def require(holds: object, rule: str, detail: str, step: int | None = None, at: int | None = None) -> None:
    if not holds:
        raise Rejected(rule, detail, step, at)


def require_same(mine: dict[str, Any], theirs: dict[str, Any]) -> None:
    """Rule Q1, for the parts of two problems."""
    for name, value in mine.items():
        require(value == theirs[name], "Q1", f"the problems differ in {name}")


class Work:
    """One check's budget. It grows with the numbers read, so a short file cannot ask for much."""

    def __init__(self, effort: float = 1, progress: Progress | None = None, slowness: int = 1) -> None:
        self.effort, self.progress, self.slowness = effort, progress, slowness
        self.earned, self.spent, self.bits, self.items = BASE_WORK, 0, 0, 0
        # recall(f, *arguments) is cached for this check alone, so that none pays less for following another.
        self.recall: Callable[..., Any] = lru_cache(maxsize=2**16)(call)

    def charge(self, units: int) -> None:
        if self.spent + units > self.effort * self.slowness * self.earned:
            raise Beyond("the checker's budget is exhausted; a larger --effort allows more work")
        self.spent += units


WORK: ContextVar[Work] = ContextVar("work")


def announce(task: str, done: int, total: int) -> None:
    if progress := WORK.get().progress:
        progress(task, done, total)


def foresee(subject: str, units: int) -> None:
    """Before work of a roughly known cost: refuse it if it is past the budget, or say if it is long."""
    work, seconds = WORK.get(), units / 1e9
    time = f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:,.0f} minutes"
    needed = (work.spent + units) / (work.slowness * work.earned)
    if needed > work.effort:
        raise Beyond(
            f"checking {subject} would take about {time}, which is past the checker's budget; "
            f"--effort {ceil(2 * needed)} should allow it"
        )
    if units >= LONG_WORK:
        print(f"Checking {subject} will take about {time} of processor time.", file=sys.stderr, flush=True)


def earn(characters: int) -> None:
    WORK.get().earned += characters * WORK_PER_CHARACTER


def hold(items: int) -> None:
    """Ask in advance for memory that the file only implies, such as the coordinates of a cell's vertices."""
    work = WORK.get()
    work.items += items
    if work.items * WORK_PER_ITEM > work.effort * work.earned:
        raise Beyond("the checker's budget for memory is exhausted; a larger --effort allows more")


def spend(count: int, bits: int = 0) -> None:
    """Pay in advance for `count` products of integers of this size."""
    words = bits >> 5
    WORK.get().charge(count * (60 + 8 * words * isqrt(words)))


def spend_dividing(count: int, bits: int) -> None:
    """The same for quotients, roots and operations on fractions, whose cost is quadratic."""
    WORK.get().charge(count * (1000 + (bits * bits >> 9)))


def size(*values: Fraction) -> int:
    return sum(q.numerator.bit_length() + q.denominator.bit_length() for q in values)
