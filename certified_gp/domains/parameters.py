"""The parameters of a search space, each with what a kernel reads along it.

Proofs are about the coordinates that the kernel reads. The user's coordinates only name a point.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number

Label: TypeAlias = str | int | float | bool | None


class Warp(NamedTuple):
    """The curve 1 − (1 − u^`inner`)^`outer` of Kumaraswamy, in floats, since it only names points.

    Along a range, u runs evenly from `first` to `last`, but is held at least `margin` away from 0 and 1.
    """

    inner: float
    outer: float
    first: float
    last: float
    margin: float

    def approx_at(self, share: float) -> float:
        u = min(max(self.first + share * (self.last - self.first), self.margin), 1 - self.margin)
        return float(1 - (1 - u**self.inner) ** self.outer)

    def approx_bent(self, share: float) -> float:
        """From a share of the way along the range to that of the way along the curve's values."""
        start, end = self.approx_at(0), self.approx_at(1)
        return (self.approx_at(share) - start) / (end - start) if start < end else 0

    def approx_straightened(self, share: float) -> float:
        """The reverse of `approx_bent`."""
        value = min(self.approx_at(0) + share * (self.approx_at(1) - self.approx_at(0)), 1)
        u = (1 - (1 - value) ** (1 / self.outer)) ** (1 / self.inner)
        return float(min(max((u - self.first) / (self.last - self.first), 0), 1))


@dataclass(frozen=True)
class Range:
    """A number from `low` to `high`, which fills one column of the kernel's input.

    The kernel reads `reads[0]` at `low` and `reads[1]` at `high`. In between, what it reads is linear in
    the number, or in its logarithm if `log` is set. With a `step`, only low, low + step, ... are allowed.
    `seen` has what the kernel is known to read after some numbers of steps, with the library's rounding.
    A `warp` bends what is read between the ends, and goes with no step.
    """

    low: Number
    high: Number
    reads: tuple[Number, Number]
    name: str = ""
    log: bool = False
    step: Number | None = None
    seen: Mapping[int, Fraction] = field(default_factory=dict, compare=False)
    warp: Warp | None = None

    def __post_init__(self) -> None:
        if any(isinstance(value, float) for value in (self.low, self.high, *self.reads, self.step)):
            raise InputError("the bounds of a box must be finite")
        if self.low > self.high or self.reads[0] > self.reads[1]:
            raise InputError("a lower bound of the box is above its upper bound")
        if (self.low == self.high) and self.reads[0] != self.reads[1]:
            raise InputError("a parameter with a single value must be read as a single value")
        if self.log and self.low <= 0:
            raise InputError("a parameter on a logarithmic scale must be positive")
        if self.step is not None and (self.step <= 0 or (self.high - self.low) % self.step):
            raise InputError("step: it must be positive, and lead from the lower bound to the upper one")
        if (warp := self.warp) and not (
            self.step is None
            and all(map(math.isfinite, warp))
            and min(warp.inner, warp.outer, warp.last - warp.first) > 0 <= warp.margin < 0.5
        ):
            raise InputError("warp: it needs positive powers, first < last, 0 ≤ margin < ½, and no step")

    @property
    def width(self) -> int:
        return 1

    @property
    def is_read_as_it_is(self) -> bool:
        """Whether the kernel reads the user's own numbers, so that its values are exact."""
        return not self.log and not self.warp and self.reads == (self.low, self.high)


@dataclass(frozen=True, eq=False)
class Category:
    """One of several `labels`. For each, the kernel reads a row of `reads`, such as a one-hot code.

    One that `is_implied` has a single label, and stands for inputs that the model or the rule fills in by
    itself. The user's points have no value for it, and restrictions do not count it.
    """

    labels: tuple[Label, ...]
    reads: ExactArray
    name: str = ""
    is_implied: bool = False

    def __post_init__(self) -> None:
        if self.is_implied and len(self.labels) != 1:
            raise InputError("an implied choice has a single label")
        if len(self.reads.shape) != 2 or 0 in self.reads.shape or len(self.reads) != len(self.labels):
            raise InputError("a choice needs one or more labels, and a row of coordinates for each")
        if self.reads.first_non_finite() is not None:
            raise InputError("the coordinates of a choice must be finite")

    @property
    def width(self) -> int:
        return self.reads.shape[1]

    @property
    def is_read_as_it_is(self) -> bool:
        """Whether the labels are numbers, which the kernel reads as they are."""
        return self.width == 1 and self.labels == tuple(self.reads.nearest[:, 0].tolist())


Parameter: TypeAlias = Range | Category


def is_implied(axis: Parameter) -> bool:
    return isinstance(axis, Category) and axis.is_implied


def outline(space: Iterable[Parameter]) -> list[object]:
    """All of a space but the coordinates that the kernel reads at its ends and labels."""
    return [(a.low, a.high, a.log, a.step, a.warp) if isinstance(a, Range) else a.labels for a in space]


def placed(space: Iterable[Parameter]) -> Iterator[tuple[Parameter, slice]]:
    """Each axis with the kernel's columns that it fills."""
    start = 0
    for axis in space:
        yield axis, slice(start, start + axis.width)
        start += axis.width
