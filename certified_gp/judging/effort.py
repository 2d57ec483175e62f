"""How much the judge may spend, how it shows its progress, and why it stopped."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from typing import TYPE_CHECKING, Any, TypeAlias

from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import exact, finite

if TYPE_CHECKING:
    from certified_gp.judging.boxes.claim import Claim

Progress: TypeAlias = Callable[[float, float, int], None]
"""It is told the work done, the budget, and the number of open cells."""

BUDGET = 2_000_000
MEMORY = 1_500_000_000
_LONG_WORK = 2_000_000
_LARGEST = 10**30


@dataclass(frozen=True, eq=False)
class Effort:
    """On a list, `ranks` asks for the first maximiser and the pick's rank too, and `verdict_only` lets the
    bounds on a given pick's shortfall stay as wide as its verdict allows. The rest is for a box.

    `budget` is in evaluations of a posterior with 50 observations, and `memory` in bytes. `hints` are further
    points to try. With `proved`, an earlier claim about the same score and space takes the place of a search.
    With `stops_early`, a proof that is forecast to need far more than the budget is not begun, and nor
    is one with over `most_axes` columns of many values, which would cost many times a local search.
    """

    ranks: bool = False
    verdict_only: bool = False
    budget: float = BUDGET
    memory: float = MEMORY
    progress: bool | Callable[[float, float, int], Any] = False
    hints: Floats | None = None
    proved: "Claim | None" = None
    stops_early: bool = True
    most_axes: int = 9

    @classmethod
    def of(cls, budget: Any = None, memory: Any = None, usual: float = BUDGET, **others: Any) -> "Effort":
        """From a user's arguments, of which None means the default."""
        work = usual if budget is None else amount("budget", budget)
        space = MEMORY if memory is None else amount("memory", memory)
        return cls(budget=float(work), memory=float(space), stops_early=budget is None, **others)


class Ending(StrEnum):
    """Why a proof on a box stopped short of its target, with advice."""

    SCORE = "No close bound over a whole box is known for this rule and model, so only a miss can be proved."
    BUDGET = (
        "The budget ran out. A larger budget= gives a tighter enclosure, and a looser tolerance= or a "
        "smaller box needs less work."
    )
    COLUMNS = (
        "With this many columns, even the first cells need more work than the budget allows, so only a "
        "local search was made. For a tighter enclosure, fix some columns by making their two ends equal, or "
        "give a far larger budget=."
    )
    FORECAST = (
        "With this many columns, a proof was forecast to need more work than the default budget, so only a "
        "local search was made. Give a budget= to try anyway, or use a looser tolerance= or a smaller box."
    )
    MEMORY = (
        "The open cells would not fit in the memory that is allowed. A larger memory= gives a tighter "
        "enclosure, and a looser tolerance= or a smaller box needs fewer cells."
    )
    PRECISION = (
        "Smaller cells would not help, because doubles cannot tell these scores apart. Use a looser "
        "tolerance=."
    )
    KERNEL = (
        "Along a continuous column, only RBF, Matérn, rational quadratic and constant kernels, with their "
        "sums and products, can be bounded closely. For a tighter enclosure, give each column steps= or "
        "values= in the Box."
    )


def amount(name: str, given: Any) -> Fraction:
    """A tolerance, budget or variance."""
    with located(name):
        if not 0 <= (value := finite(exact(given))) <= _LARGEST:
            raise InputError("give a number from 0 to 1e30")
    return value


def positive_tolerance(given: Any) -> Fraction:
    if not (tolerance := amount("tolerance", given)):
        raise InputError(
            "tolerance: it must be above 0, since a maximum is enclosed and not computed exactly"
        )
    return tolerance


def reporter(progress: bool | Callable[[float, float, int], Any]) -> Progress:
    """The user's own function or, for True, one that tells standard error once the work is long."""
    if callable(progress):
        return progress
    shown = [0.0]

    def show(work: float, budget: float, cells: int) -> None:
        if progress and cells and work >= max(shown[0] + _LONG_WORK / 2, _LONG_WORK):
            shown[0] = work
            print(
                f"Searching the box: {work / budget:.0%} of the budget used, {cells:,} cells open",
                file=sys.stderr,
            )

    return show
