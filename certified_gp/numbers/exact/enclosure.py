"""Intervals that are proved to contain a value."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self, TypeVar, overload

import numpy as np

from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.numbers.exact.scalars import (
    brief,
    exact,
    exact_text,
    floor_log_of_ratio,
    nearest_float,
    require_subnormals,
    round_down,
    round_up,
    rounded_text,
)

T = TypeVar("T")

_SHORT = 10**40


@dataclass(frozen=True)
class Enclosure:
    """low ≤ the true value ≤ high. It has no ordering, since overlapping enclosures decide nothing."""

    low: Fraction
    high: Fraction

    def __post_init__(self) -> None:
        if self.low > self.high:
            raise ValueError("an enclosure's low end is above its high end")

    @classmethod
    def point(cls, value: Fraction) -> Self:
        return cls(value, value)

    @property
    def width(self) -> Fraction:
        return self.high - self.low

    @property
    def midpoint(self) -> Fraction:
        return (self.low + self.high) / 2

    @property
    def magnitude(self) -> Fraction:
        return max(-self.low, self.high)

    def __contains__(self, value: Any) -> bool:
        if isinstance(value, Enclosure):
            return self.low <= value.low and value.high <= self.high
        return self.low <= exact(value) <= self.high

    def __bool__(self) -> bool:
        raise TypeError("an Enclosure has no truth value; compare its low and high ends")

    def overlaps(self, other: "Enclosure") -> bool:
        return self.low <= other.high and other.low <= self.high

    def to_json(self, digits: int | None = None) -> list[str]:
        """[low, high]: exact where that is short, else rounded outward by a small part of the width.

        `digits` is the least number of significant digits kept by the rounding.
        """
        (a, b), (c, d) = self.low.as_integer_ratio(), self.high.as_integer_ratio()
        # Both are multiplied by the two denominators.
        width, magnitude = c * b - a * d, max(-a * d, c * b)
        if not width and max(abs(a), b) < _SHORT:
            return [exact_text(self.low)] * 2
        known = floor_log_of_ratio(magnitude, width, 10) if width else 30
        kept = max(min(known, 2000), digits or 0, 4) + 4
        return [rounded_text(self.low, kept, -1), rounded_text(self.high, kept, 1)]

    def __str__(self) -> str:
        if self.width == 0:
            low, high = self.to_json()
            if low == high:
                return low
        return f"[{brief(round_down(self.low, 9), 9)}, {brief(round_up(self.high, 9), 9)}]"

    def __repr__(self) -> str:
        return "Enclosure({}, {})".format(*self.to_json())


class LazyEnclosures(Mapping[int, Enclosure]):
    """The enclosures at the positions that are marked, each of which is made when it is read."""

    def __init__(self, marks: Mask, make: Callable[[int], Enclosure]) -> None:
        self._marks, self._make = marks, make

    def __getitem__(self, position: int) -> Enclosure:
        if not self._marks[position]:
            raise KeyError(position)
        return self._make(position)

    def __iter__(self) -> Iterator[int]:
        return iter(np.flatnonzero(self._marks).tolist())

    def __len__(self) -> int:
        return int(self._marks.sum())


class LazySequence(Sequence[T]):
    """A sequence whose items are made when they are read. It equals any other with the same items."""

    @abstractmethod
    def _item(self, position: int, /) -> T: ...

    @overload
    def __getitem__(self, index: int) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> list[T]: ...
    def __getitem__(self, index: int | slice) -> T | list[T]:
        chosen = range(len(self))[index]
        return self._item(chosen) if isinstance(chosen, int) else list(map(self._item, chosen))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)


class Enclosures(LazySequence[Enclosure]):
    """One enclosure for each candidate: finite double bounds, overridden where finer ones were proved."""

    def __init__(
        self,
        low: Floats,
        high: Floats,
        finer: Mapping[int, Enclosure] | None = None,
        middles: Floats | None = None,
    ) -> None:
        """`finer` may make its enclosures only when they are read. `middles` then spares `midpoints` that."""
        self._low, self._high, self._middles = low, high, middles
        self._finer = {} if finer is None else finer

    @classmethod
    def of(cls, items: Sequence[Enclosure]) -> Self:
        unused = np.zeros(len(items))
        return cls(unused, unused, dict(enumerate(items)))

    def __len__(self) -> int:
        return len(self._low)

    def _item(self, index: int) -> Enclosure:
        if (finer := self._finer.get(index)) is not None:
            return finer
        require_subnormals()
        return Enclosure(Fraction(float(self._low[index])), Fraction(float(self._high[index])))

    def plus(self, other: "Enclosures") -> "Enclosures":
        """The sums, item by item. They are exact where either term is finer than doubles."""
        pairs = ((index, self[index], other[index]) for index in self._finer.keys() | other._finer.keys())
        finer = {index: Enclosure(a.low + b.low, a.high + b.high) for index, a, b in pairs}
        low, high = self._low + other._low, self._high + other._high
        return Enclosures(np.nextafter(low, -math.inf), np.nextafter(high, math.inf), finer)

    def midpoints(self) -> Floats:
        """Approximate values, for plots and heuristics."""
        if self._middles is not None:
            return self._middles.copy()
        values = self._low / 2 + self._high / 2
        for index, enclosure in self._finer.items():
            values[index] = nearest_float(enclosure.midpoint)
        return values

    def to_json(self, digits: int | None = None) -> list[list[str]]:
        require_subnormals()
        lows, highs = _outward(self._low, -math.inf), _outward(self._high, math.inf)
        pairs = list(map(list, zip(lows, highs, strict=True)))
        # Many candidates may share one exact value, such as the prior mean.
        points: dict[float, list[str]] = {}
        for index in np.flatnonzero(self._low == self._high).tolist():
            if index not in self._finer:
                if (value := self._low[index]) not in points:
                    points[value] = self[index].to_json(digits)
                pairs[index] = list(points[value])
        for index, enclosure in self._finer.items():
            pairs[index] = enclosure.to_json(digits)
        return pairs

    def __repr__(self) -> str:
        shown = ", ".join(map(str, self[:4]))
        return f"Enclosures({shown}{f', ... {len(self):,} in all' if len(self) > 4 else ''})"


def _outward(bounds: Floats, direction: float) -> list[str]:
    # repr rounds to the double that it spells, so a neighbour's repr lies strictly beyond the bound.
    with np.errstate(all="ignore"):
        texts = list(map(repr, np.nextafter(bounds, direction).tolist()))
    for index in np.flatnonzero(bounds == 0).tolist():
        texts[index] = "0"
    return texts
