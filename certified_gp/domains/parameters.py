"""The parameters of a search space, each with what a kernel reads along it.

Proofs are about the coordinates that the kernel reads. The user's coordinates only name a point.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import TypeAlias

from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number

Label: TypeAlias = str | int | float | bool | None


@dataclass(frozen=True)
class Range:
    """A number from `low` to `high`, which fills one column of the kernel's input.

    The kernel reads `reads[0]` at `low` and `reads[1]` at `high`. In between, what it reads is linear in
    the number, or in its logarithm if `log` is set. With a `step`, only low, low + step, ... are allowed.
    `seen` has what the kernel is known to read after some numbers of steps, with the library's rounding.
    """

    low: Number
    high: Number
    reads: tuple[Number, Number]
    name: str = ""
    log: bool = False
    step: Number | None = None
    seen: Mapping[int, Fraction] = field(default_factory=dict, compare=False)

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

    @property
    def width(self) -> int:
        return 1

    @property
    def is_read_as_it_is(self) -> bool:
        """Whether the kernel reads the user's own numbers, so that its values are exact."""
        return not self.log and self.reads == (self.low, self.high)


@dataclass(frozen=True, eq=False)
class Category:
    """One of several `labels`. For each, the kernel reads a row of `reads`, such as a one-hot code."""

    labels: tuple[Label, ...]
    reads: ExactArray
    name: str = ""

    def __post_init__(self) -> None:
        if len(self.reads.shape) != 2 or 0 in self.reads.shape or len(self.reads) != len(self.labels):
            raise InputError("a choice needs one or more labels, and a row of coordinates for each")
        if self.reads.first_non_finite() is not None:
            raise InputError("the coordinates of a choice must be finite")

    @property
    def width(self) -> int:
        return self.reads.shape[1]


Parameter: TypeAlias = Range | Category


def placed(space: Iterable[Parameter]) -> Iterator[tuple[Parameter, slice]]:
    """Each axis with the kernel's columns that it fills."""
    start = 0
    for axis in space:
        yield axis, slice(start, start + axis.width)
        start += axis.width
