"""Whole numbers for the cells and vertices of a tree, of which there may be millions.

Intervals and positions are numbered on each axis. A list of cells is one array of numbers for each axis, and
a vertex is one integer, its *code*.
"""

from array import array
from collections.abc import Collection, Iterable, Iterator, MutableSequence, Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import accumulate, repeat
from operator import add, mul
from typing import Any

from ..limits import hold, spend
from .axes import Axis, Box, Ends

CellList = list[Sequence[int]]  # for each axis, the number of each cell's interval
Codes = Sequence[int]


class Ruler:
    """The intervals that the tree has made on one axis, and the positions at their ends."""

    def __init__(self, axis: Axis, whole: Ends) -> None:
        self.axis, self.intervals, self.positions = axis, list[Ends](), list[Any]()
        self.lows, self.highs = list[int](), list[int]()  # each interval's ends, as numbers of positions
        self._position = cache(partial(_append, self.positions))
        self._interval = cache(self._new_interval)
        self._interval(whole)

    def _new_interval(self, ends: Ends) -> int:
        hold(20)
        self.lows.append(self._position(ends[0]))
        self.highs.append(self._position(ends[-1]))
        return _append(self.intervals, ends)

    def halves(self, numbers: Sequence[int]) -> tuple[list[int], list[int | None]]:
        """Of each of these intervals. Only an upper half can be empty, and then it is None."""
        lower, upper = {}, {}
        for n in set(numbers):
            spend(100)
            first, second = self.axis.halves(self.intervals[n])
            lower[n], upper[n] = self._interval(first), self._interval(second) if second else None
        return [*map(lower.__getitem__, numbers)], [*map(upper.__getitem__, numbers)]

    def is_wide(self, numbers: Sequence[int]) -> bool:
        """Whether any of these intervals has two ends."""
        return any(self.lows[n] != self.highs[n] for n in set(numbers))

    def coordinates(self, number: int) -> list[Fraction]:
        return self.axis.coordinates(self.positions[number])


def _append(items: list[Any], item: Any) -> int:
    items.append(item)
    return len(items) - 1


class Grid:
    """A code has one field of bits for each axis, which holds the number of a position."""

    def __init__(self, box: Box, rulers: list[Ruler]) -> None:
        self.box, self.rulers = box, rulers
        lengths = [(max(len(r.intervals), len(r.positions)) - 1).bit_length() for r in rulers]
        *self.shifts, self.bits = accumulate(lengths, initial=0)
        self.masks = [2**length - 1 for length in lengths]

    def store(self, codes: Iterable[int] = ()) -> MutableSequence[int]:
        return array("Q", codes) if self.bits <= 64 else list(codes)

    def points(self, codes: Codes) -> list[list[Fraction]]:
        spend(len(codes) * (20 + 10 * self.box.width), self.bits // 8)
        fields = [*zip(self.rulers, self.shifts, self.masks, strict=True)]
        return [self.box.point([r.positions[c >> shift & mask] for r, shift, mask in fields]) for c in codes]

    def encode(self, cells: CellList) -> list[int]:
        """Like the codes of vertices, but with the numbers of intervals in the fields."""
        spend(len(cells[0]) * len(cells), self.bits // 8)
        codes = [0] * len(cells[0])
        for numbers, shift in zip(cells, self.shifts, strict=True):
            codes = [*map(add, codes, map(mul, numbers, repeat(1 << shift)))]
        return codes

    def to_ends(self, place: int, codes: Collection[int]) -> Iterator[Iterable[int]]:
        """The codes with the interval on one axis replaced by its low end, and then by its high end."""
        ruler, shift, mask = self.rulers[place], self.shifts[place], self.masks[place]
        numbers = [code >> shift & mask for code in codes]
        distinct = set(numbers)
        for ends in (ruler.lows, ruler.highs):
            moves = {n: ends[n] - n << shift for n in distinct}
            yield map(add, codes, map(moves.__getitem__, numbers))

    def corners(self, cells: CellList) -> list[list[int]]:
        """For each corner, its code in each cell. Where an interval has one end, corners repeat."""
        pairs = [*zip(self.rulers, cells, strict=True)]
        found = [self.encode([[*map(ruler.lows.__getitem__, numbers)] for ruler, numbers in pairs])]
        for (ruler, numbers), shift in zip(pairs, self.shifts, strict=True):
            if any(steps := [ruler.highs[n] - ruler.lows[n] << shift for n in numbers]):
                spend(len(found) * len(steps), self.bits // 8)
                found += [[*map(add, codes, steps)] for codes in found]
        return found
