"""The parameters of a search space, each with what a kernel reads along it.

Proofs are about the coordinates that the kernel reads. The user's *value* only names a point. It is a number
for a `Range`, and the index of a label for a `Category`. Each method takes the parameter's own columns.
"""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeAlias

import numpy as np

from certified_gp.domains.axes import approx_doubles
from certified_gp.domains.box import Box
from certified_gp.domains.levels import Listed, Steps
from certified_gp.domains.linear import ZERO, Point
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import exact, finite, nearest_float

Label: TypeAlias = str | int | float | bool | None

# A range with more steps than this is not listed value by value.
_MOST_LISTED = 4096
# A coordinate that is further than this part of the way to the next value is no rounding of its own.
_PART_OF_A_STEP = Fraction(1, 100)
# A transform of the inputs can magnify a library's rounding to this part of a coordinate.
_MAGNIFIED = Fraction(1, 10**5)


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
    `seen` has what the kernel is known to read at some of those values, with the library's rounding.
    A `warp` bends what is read between the ends, and goes with no step.
    """

    low: Fraction
    high: Fraction
    reads: tuple[Fraction, Fraction]
    name: str = ""
    log: bool = False
    step: Fraction | None = None
    seen: Mapping[Fraction, Fraction] = field(default_factory=dict, compare=False)
    warp: Warp | None = None

    width, is_implied = 1, False

    def __post_init__(self) -> None:
        if any(isinstance(value, float) for value in (self.low, self.high, *self.reads, self.step)):
            raise InputError("the bounds of a box must be finite")
        if self.low > self.high or self.reads[0] > self.reads[1]:
            raise InputError("a lower bound of the box is above its upper bound")
        if self.low == self.high and self.reads[0] != self.reads[1]:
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
    def outline(self) -> object:
        """All but what the kernel reads."""
        return self.low, self.high, self.log, self.step, self.warp

    @property
    def is_linear(self) -> bool:
        return not self.log and not self.warp

    @property
    def is_read_as_it_is(self) -> bool:
        """Whether the kernel reads the user's own numbers, so that its values are exact."""
        return self.is_linear and self.reads == (self.low, self.high)

    @cached_property
    def count(self) -> float:
        """The number of values, which may be infinite."""
        if self.step is None:
            return 1 if self.low == self.high else math.inf
        return (self.high - self.low) // self.step + 1

    @property
    def values(self) -> Steps:
        """Their count must be finite."""
        return Steps(self.low, self.step or ZERO, int(self.count))

    @property
    def is_listed(self) -> bool:
        """Whether the kernel reads a few levels that a library computes, each of which is a double."""
        return 1 < self.count <= _MOST_LISTED + 1 and not self.is_read_as_it_is

    @property
    def rows(self) -> list[Point]:
        """What the kernel reads at some values. If any two are read alike, so are two of these."""
        few = self.values if self.count <= _MOST_LISTED + 1 else (self.low, self.high)
        return list(map(self.reading_at, few))

    def reading_at(self, value: Fraction) -> Point:
        """What the kernel reads at an allowed value."""
        first, last = self.reads
        if value in (self.low, self.high):
            return (first if value == self.low else last,)
        coordinate = first + (last - first) * self._approx_share(value)
        if self.step and (self.log or self.is_listed):
            coordinate = Fraction(nearest_float(coordinate))
        return (self.seen.get(value, min(max(coordinate, first), last)),)

    def value_at(self, x: Point) -> Fraction:
        """The allowed value that is nearest to what the kernel reads."""
        first, last = self.reads
        return self._on_step(self._approx_number((min(max(x[0], first), last) - first) / (last - first or 1)))

    def _approx_share(self, value: Fraction) -> Fraction:
        """How far along its `reads` the kernel is at a number. It is exact on a linear scale."""
        share = (value - self.low) / (self.high - self.low)
        if self.log:
            share = Fraction(math.log(value / self.low) / math.log(self.high / self.low))
        return Fraction(self.warp.approx_bent(float(share))) if self.warp else share

    def _approx_number(self, share: Fraction) -> Fraction:
        """The reverse of `_approx_share`."""
        low, high = self.low, self.high
        if self.warp and 0 < share < 1:
            share = Fraction(self.warp.approx_straightened(float(share)))
        if self.log and 0 < share < 1:
            return min(low * Fraction(math.pow(high / low, share)), high)
        return low + (high - low) * share

    def _on_step(self, value: Fraction) -> Fraction:
        return self.low + self.step * round((value - self.low) / self.step) if self.step else value

    def value_of(self, given: Any) -> Fraction | None:
        """The allowed value of which the user's number is a rounding, if there is one."""
        value = self._on_step(number := finite(exact(given)))
        is_near = abs(value - number) <= (self.step or ZERO) / 10**6
        return value if is_near and self.low <= value <= self.high else None

    def snapped(self, x: Point) -> Point:
        """What the kernel reads at the nearest allowed value."""
        if self.step:
            return self.reading_at(self.value_at(x))
        return (min(max(x[0], self.reads[0]), self.reads[1]),)

    def named(self, x: Point) -> Label:
        """If nothing was rounded on the way to the kernel, a point outside is named where it is."""
        value = x[0] if self.is_read_as_it_is else self.value_at(x)
        is_whole = self.step is not None and self.step % 1 == self.low % 1 == value % 1 == 0
        return int(value) if is_whole else nearest_float(value)

    @property
    def magnitude(self) -> Fraction:
        return max(map(abs, self.reads))

    def room(self, x: Point) -> Fraction:
        """How far from the nearest allowed value a transform's rounding may leave a pick."""
        side = self.reads[1] - self.reads[0]
        if not (self.step and side):
            return min(_MAGNIFIED * self.magnitude, _PART_OF_A_STEP * (side or self.magnitude))
        lower = min(self.value_at(x), self.high - self.step)
        return _PART_OF_A_STEP * (self.reading_at(lower + self.step)[0] - self.reading_at(lower)[0])

    def as_seen(self, points: ExactArray, rounding: Fraction) -> Self:
        """A value that some of the points have is then read just as the first of them reads it."""
        if not self.step or self.is_read_as_it_is:
            return self
        seen: dict[Fraction, Fraction] = {}
        for x in dict.fromkeys(map(points.row, range(len(points)))):
            if abs(x[0] - self.snapped(x)[0]) <= min(rounding * self.magnitude, self.room(x)):
                seen.setdefault(self.value_at(x), x[0])
        return replace(self, seen=seen)

    def approx_readings(self, shares: Floats) -> Floats:
        """Rows for the allowed values that lie about these shares of the way along it."""
        low, high, first, last = map(nearest_float, (self.low, self.high, *self.reads))
        if self.step is not None and low < high:
            step = nearest_float(self.step)
            evenly = low - step / 2 + shares * (high - low + step)
            values = low * (high / low) ** shares if self.log else evenly
            values = np.clip(low + step * np.round((values - low) / step), low, high)
            if (first, last) == (low, high):
                return values[:, None]
            shares = np.log(values / low) / np.log(high / low) if self.log else (values - low) / (high - low)
        rows: Floats = np.clip(first + shares * (last - first), first, last)[:, None]
        return rows


@dataclass(frozen=True, eq=False)
class Category:
    """One of several `labels`. For each, the kernel reads a row of `reads`, such as a one-hot code.

    One that `is_implied` has a single label, and stands for inputs that the model or the rule fills in by
    itself. The user's points have no value for it, and restrictions do not count it. The methods mean what
    those of a `Range` do.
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
    def outline(self) -> object:
        return self.labels

    @property
    def is_read_as_it_is(self) -> bool:
        """Whether the labels are numbers, which the kernel reads as they are."""
        return self.width == 1 and self.labels == tuple(self.reads.nearest[:, 0].tolist())

    @property
    def count(self) -> int:
        return len(self.labels)

    @cached_property
    def rows(self) -> list[Point]:
        return list(map(self.reads.row, range(self.count)))

    def reading_at(self, value: Fraction) -> Point:
        return self.reads.row(int(value))

    def value_at(self, x: Point) -> Fraction:
        distances = np.abs(self.reads.nearest - approx_doubles(x)).sum(axis=1)
        nearest = np.flatnonzero(distances == distances.min()).tolist()
        return Fraction(next((index for index in nearest if self.reads.row(index) == x), nearest[0]))

    def value_of(self, given: Any) -> Fraction | None:
        label = nearest_float(given) if isinstance(given, Fraction) else given
        if self.labels.count(label) > 1:
            raise InputError(f"excluded: the label {label!r} stands for several values of its parameter")
        return Fraction(self.labels.index(label)) if label in self.labels else None

    def snapped(self, x: Point) -> Point:
        return self.reading_at(self.value_at(x))

    def named(self, x: Point) -> Label:
        """A number between the listed ones is named where it is."""
        is_between = self.is_read_as_it_is and x != self.snapped(x)
        return nearest_float(x[0]) if is_between else self.labels[int(self.value_at(x))]

    @property
    def magnitude(self) -> Fraction:
        return max(map(abs, self.reads.extremes()))

    def room(self, x: Point) -> Fraction:
        own = self.snapped(x)
        gaps = (max(abs(a - b) for a, b in zip(row, own, strict=True)) for row in self.rows if row != own)
        return _PART_OF_A_STEP * min(gaps, default=self.magnitude / 1000)

    def as_seen(self, points: ExactArray, rounding: Fraction) -> Self:
        """Its rows are the library's own already."""
        return self

    def approx_readings(self, shares: Floats) -> Floats:
        return self.reads.nearest[np.minimum((shares * self.count).astype(np.intp), self.count - 1)]


Parameter: TypeAlias = Range | Category
Parameters: TypeAlias = tuple[Parameter, ...]


def labels_of(each: Parameter) -> tuple[Label, ...]:
    """For a range, which must have few values, they are plain numbers."""
    if isinstance(each, Category):
        return each.labels
    return tuple(int(value) if value % 1 == 0 else nearest_float(value) for value in each.values)


def outline(parameters: Iterable[Parameter]) -> list[object]:
    return [each.outline for each in parameters]


def placed(parameters: Iterable[Parameter]) -> Iterator[tuple[Parameter, slice]]:
    """Each parameter with the kernel's columns that it fills."""
    start = 0
    for each in parameters:
        yield each, slice(start, start + each.width)
        start += each.width


def parameters_of(box: Box) -> Parameters:
    """For a kernel that reads the box's own coordinates. A one-hot variable's labels are its columns."""
    groups = {min(group): sorted(group) for group in box.one_hot}
    found: list[Parameter] = []
    column = 0
    while column < box.dimension:
        ends, levels = (box.low[column], box.high[column]), box.levels.get(column)
        if group := groups.get(column):
            if group[-1] - column >= len(group):
                raise InputError(
                    "candidates: in an audit, the columns of a one-hot variable must be adjacent"
                )
            rows = [[box.high[c] if c == hot else box.low[c] for c in group] for hot in group]
            found.append(Category(tuple(group), ExactArray.of(rows)))
        elif isinstance(levels, Listed):
            found.append(Category(tuple(map(nearest_float, levels)), levels.values.reshape(-1, 1)))
        else:
            found.append(Range(*ends, ends, step=None if levels is None else levels.step))
        column += found[-1].width
    return tuple(found)


def box_around(parameters: Parameters) -> Box:
    """A box that holds all that the kernel reads, and of which each parameter's `snapped` leads back to that.

    The two are equal, except for a logarithmic parameter with very many steps, and a choice that fills
    several columns but is not one-hot. The box has a whole range for those.
    """
    ends: list[tuple[Fraction, Fraction]] = []
    discrete: dict[str, Any] = {"categorical": [], "steps": {}, "values": {}}
    for each, columns in placed(parameters):
        if isinstance(each, Category):
            ends += [each.reads.take(np.s_[:, column]).extremes() for column in range(each.width)]
            if each.width == 1:
                discrete["values"][columns.start] = each.reads.reshape(-1)
            elif _is_one_hot(each.reads, ends[columns]):
                discrete["categorical"].append(range(columns.start, columns.stop))
            continue
        ends.append(each.reads)
        if each.step and (side := each.reads[1] - each.reads[0]):
            if each.is_listed:
                discrete["values"][columns.start] = [row[0] for row in each.rows]
            elif not each.log:
                discrete["steps"][columns.start] = side / int(each.count - 1)
    return Box(*zip(*ends, strict=True), **discrete)


def _is_one_hot(reads: ExactArray, ends: list[tuple[Fraction, Fraction]]) -> bool:
    """Whether each row has one column at its high end and the others below, at their low ends."""
    table, columns = ExactArray.of(ends), np.arange(len(ends))
    hot = (reads.nearest == table.nearest[:, 1]).argmax(axis=1)
    codes = table.take((columns, (hot[:, None] == columns).astype(np.intp)))
    return all(low < high for low, high in ends) and len(set(hot)) == len(ends) and codes.same_as(reads)
