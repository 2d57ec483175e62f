"""Linear constraints, and points that meet them exactly."""

import math
from bisect import bisect_left
from collections.abc import Container, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import count
from typing import NamedTuple, TypeAlias

import numpy as np

from certified_gp.domains.levels import Levels
from certified_gp.numbers.exact.scalars import floor_log, nearest_float

Point: TypeAlias = tuple[Fraction, ...]
Ranges: TypeAlias = tuple[tuple[Fraction, Fraction], ...]
"""A low and a high end for each column."""

ZERO = Fraction(0)


class LinearRow(NamedTuple):
    """`coefficients` · x ≤ `bound`, or else = `bound`."""

    coefficients: Point
    bound: Fraction
    is_equality: bool = False

    def excess(self, point: Sequence[Fraction]) -> Fraction:
        return sum((a * x for a, x in zip(self.coefficients, point, strict=True) if a), -self.bound)

    def holds(self, point: Sequence[Fraction]) -> bool:
        return self.excess(point) == 0 if self.is_equality else self.excess(point) <= 0

    def weight(self, sizes: Sequence[Fraction]) -> Fraction:
        """The most that the left side moves if each coordinate moves by its size."""
        return sum((abs(a) * size for a, size in zip(self.coefficients, sizes, strict=True) if a), ZERO)

    @property
    def scale(self) -> Fraction:
        return max(map(abs, self.coefficients)) or Fraction(1)


def repaired(start: Point, ranges: Ranges, rows: Sequence[LinearRow]) -> Point | None:
    """A point within the ranges that meets the rows, or None if there is none.

    This is the simplex method for feasibility. It moves only as far as a broken row asks.
    """
    size, values = len(start), [min(max(x, low), high) for x, (low, high) in zip(start, ranges, strict=True)]
    # Each row's excess is a further variable. `table` gives some variables' changes in terms of the others'.
    values += [row.excess(values) for row in rows]
    sizes = [high - low for low, high in ranges]
    depths = (
        ZERO if row.is_equality else row.weight(sizes) + abs(v)
        for row, v in zip(rows, values[size:], strict=True)
    )
    least, most = zip(*ranges, *((-depth, ZERO) for depth in depths), strict=True)
    table = {
        size + i: {j: a for j, a in enumerate(row.coefficients) if a and sizes[j]}
        for i, row in enumerate(rows)
    }
    for turn in count():
        broken = min((v for v in table if not least[v] <= values[v] <= most[v]), default=None)
        if broken is None:
            break
        gap, row = min(max(values[broken], least[broken]), most[broken]) - values[broken], table.pop(broken)
        rooms = {
            j: ((most if (a > 0) == (gap > 0) else least)[j] - values[j]) * a / gap for j, a in row.items()
        }
        if not (movable := [j for j in row if rooms[j] > 0]):
            return None
        if turn < len(values):
            moved = max(movable, key=lambda j: (j < size and least[j] < values[j] < most[j], rooms[j]))
        else:
            moved = min(movable)  # Bland's rule, which cannot cycle
        pivot = row.pop(moved)
        values[broken], values[moved] = values[broken] + gap, values[moved] + gap / pivot
        solved = {broken: 1 / pivot, **{j: -a / pivot for j, a in row.items()}}
        for variable, other in table.items():
            if factor := other.pop(moved, None):
                values[variable] += factor * gap / pivot
                sums = {**other, **{j: other.get(j, ZERO) + factor * a for j, a in solved.items()}}
                table[variable] = {j: a for j, a in sums.items() if a}
        table[moved] = solved
    return tuple(values[:size])


def in_floats(
    point: Point, ranges: Ranges, rows: Sequence[LinearRow], kind: str = "float64"
) -> Iterator[Point]:
    """Points close to an allowed one, whose free coordinates are floats of this kind. Some may be allowed."""
    bits = np.finfo(kind).nmant
    sizes = (max(-low, high) if low < high else ZERO for low, high in ranges)
    grid = [size and Fraction(2) ** (floor_log(size, 2) - bits) for size in sizes]

    def rounded(values: Point) -> Point:
        floats = np.array(list(map(nearest_float, values))).astype(kind).tolist()
        return tuple(
            Fraction(near) if step else x for near, x, step in zip(floats, values, grid, strict=True)
        )

    yield rounded(point)
    # On a common grid, sums and differences are floats too. Other inequalities need room for the rounding.
    start = tuple(
        x if x in ends else round(x / step) * step for x, step, ends in zip(point, grid, ranges, strict=True)
    )
    tighter = [row if row.is_equality else row._replace(bound=row.bound - row.weight(grid)) for row in rows]
    yield from (rounded(found) for each in (rows, tighter) if (found := repaired(start, ranges, each)))


def branches(
    start: Point,
    ranges: Ranges,
    rows: Sequence[LinearRow],
    levels: Mapping[int, Levels],
    excluded: Container[Point],
) -> Iterator[Point | None]:
    """Branch and bound: None for each part that is tried, and then an allowed point if there is one."""
    parts = [(start, ranges)]
    while parts:
        start, ranges = parts.pop()
        yield None
        if (point := repaired(start, ranges, rows)) is None:
            continue
        between = (c for c, own in levels.items() if own[bisect_left(own, point[c])] != point[c])
        if (column := next(between, None)) is None and point not in excluded:
            yield point
            return
        pieces = []
        if column is None:
            if (column := next((c for c, (low, high) in enumerate(ranges) if low < high), None)) is None:
                continue
            pieces.append((point[column], point[column]))
        value, (low, high) = point[column], ranges[column]
        pieces += [(low, _beside(value, -1, levels.get(column)))] if low < value else []
        pieces += [(_beside(value, 1, levels.get(column)), high)] if value < high else []
        pieces.sort(key=lambda piece: max(piece[0] - value, value - piece[1]), reverse=True)
        parts += [
            (point, (*ranges[:column], piece, *ranges[column + 1 :]))
            for piece in pieces
            if piece[0] <= piece[1]
        ]


def _beside(value: Fraction, side: int, levels: Levels | None) -> Fraction:
    """The next value of a column above (`side` 1) or below (−1) this one."""
    if levels is None:
        return Fraction(math.nextafter(nearest_float(value), side * math.inf))
    index = bisect_left(levels, value)
    return levels[index - 1 if side < 0 else index + (levels[index] == value)]
