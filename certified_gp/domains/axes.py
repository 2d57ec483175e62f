"""The independent directions of a box. An axis is one column, or all the columns of a one-hot variable.

A point's *position* on a continuous axis is its coordinate, and on any other the index of its value.
Positions are doubles. An *interval* of an axis is all that lies between a low and a high position.
"""

from bisect import bisect_right
from collections.abc import Container, Sequence
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from certified_gp.domains.box import Box
from certified_gp.domains.levels import Levels, Steps
from certified_gp.numbers.arithmetic.float_rounding import U, above, below
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices
from certified_gp.numbers.exact.scalars import nearest_float


class Continuous:
    """Its ends are rounded outward to doubles, so it may reach a little past the box."""

    def __init__(self, column: int, low: Fraction, high: Fraction) -> None:
        self.columns: tuple[int, ...] = (column,)
        self.first, self.last = below(low), above(high)

    def exact(self, positions: Floats) -> ExactArray:
        return ExactArray(positions[:, None].copy())

    def approx(self, positions: Floats) -> Floats:
        return positions[:, None]

    def approx_positions(self, points: Floats) -> Floats:
        return np.clip(points[:, self.columns[0]], self.first, self.last)

    def halves(self, low: Floats, high: Floats) -> tuple[Floats, Floats] | None:
        """Where the lower halves of some intervals end and their upper halves start, if all have halves."""
        middle = (low + high) / 2
        return (middle, middle) if ((low < middle) & (middle < high)).all() else None

    def width(self, low: Floats, high: Floats) -> Fraction | None:
        """A bound on the length of those intervals that hold more than their ends. None is unbounded."""
        return Fraction(float((high - low).max())) * Fraction(1 + 2 * U)


class Ordered:
    """A column that takes only certain values."""

    def __init__(self, column: int, levels: Levels) -> None:
        self.columns: tuple[int, ...] = (column,)
        self.levels, self.first, self.last = levels, 0.0, len(levels) - 1.0

    def exact(self, positions: Floats) -> ExactArray:
        return self.levels.take(positions.astype(np.intp)).reshape(-1, 1)

    def approx(self, positions: Floats) -> Floats:
        return self.levels.approx_values(positions.astype(np.intp))[:, None]

    def approx_positions(self, points: Floats) -> Floats:
        return self.levels.approx_indices(points[:, self.columns[0]]).astype(np.float64)

    def halves(self, low: Floats, high: Floats) -> tuple[Floats, Floats] | None:
        """The lower half has the values up to the middle. A single value has an empty upper half."""
        if isinstance(self.levels, Steps):
            ends = low + np.floor((high - low) / 2)
        else:
            intervals, places = _distinct(low, high)
            middles = [(self.levels[first] + self.levels[last]) / 2 for first, last in intervals]
            ends = np.array([bisect_right(self.levels, middle) - 1.0 for middle in middles])[places]
        return ends, ends + 1

    def width(self, low: Floats, high: Floats) -> Fraction | None:
        if isinstance(self.levels, Steps):
            count = int((high - low).max())
            return count * self.levels.step * (count > 1)
        lengths = (self.levels[j] - self.levels[i] for i, j in _distinct(low, high)[0] if j - i > 1)
        return max(lengths, default=Fraction(0))


class OneHot:
    """Position i stands for the point whose i-th column is high, and whose others are low."""

    def __init__(self, columns: tuple[int, ...], box: Box) -> None:
        self.columns, self.first, self.last = columns, 0.0, len(columns) - 1.0
        self._ends = ExactArray.of([[ends[column] for column in columns] for ends in (box.low, box.high)])

    def exact(self, positions: Floats) -> ExactArray:
        places = np.arange(len(self.columns))
        return self._ends.take(((positions[:, None] == places).astype(np.intp), places))

    def approx(self, positions: Floats) -> Floats:
        low, high = self._ends.nearest
        points: Floats = np.where(positions[:, None] == np.arange(len(self.columns)), high, low)
        return points

    def approx_positions(self, points: Floats) -> Floats:
        low, high = self._ends.nearest
        with np.errstate(all="ignore"):
            hot: Floats = ((points[:, self.columns] - low) / (high - low)).argmax(axis=1).astype(np.float64)
        return hot

    def halves(self, low: Floats, high: Floats) -> tuple[Floats, Floats] | None:
        ends = np.floor((low + high) / 2)
        return ends, ends + 1

    def width(self, low: Floats, high: Floats) -> Fraction | None:
        # A category between two others in the list is no average of them.
        return None if (high - low).max() > 1 else Fraction(0)


Axis: TypeAlias = Continuous | Ordered | OneHot


def axes_of(box: Box, read: Container[int] | None = None) -> list[Axis]:
    """The axes by their first columns. A single column that is not `read` is held at its low end."""
    axes: list[Axis] = [OneHot(group, box) for group in box.one_hot]
    grouped = {column for group in box.one_hot for column in group}
    for column, (low, high) in enumerate(zip(box.low, box.high, strict=True)):
        if column in grouped:
            continue
        if low == high or (read is not None and column not in read):
            axes.append(Ordered(column, Steps(low, Fraction(1), 1)))
        elif column in box.levels:
            axes.append(Ordered(column, box.levels[column]))
        else:
            axes.append(Continuous(column, low, high))
    return sorted(axes, key=lambda axis: axis.columns[0])


def exact_points(axes: Sequence[Axis], positions: Floats) -> ExactArray:
    """A row of coordinates for each row of positions."""
    if all(isinstance(axis, Continuous) for axis in axes):
        return ExactArray(positions.copy())
    parts = [axis.exact(positions[:, place]) for place, axis in enumerate(axes)]
    return ExactArray.joined(parts, axis=1).take(np.s_[:, _column_order(axes)])


def approx_points(axes: Sequence[Axis], positions: Floats) -> Floats:
    if all(isinstance(axis, Continuous) for axis in axes):
        return positions
    parts = [axis.approx(positions[:, place]) for place, axis in enumerate(axes)]
    return np.hstack(parts)[:, _column_order(axes)]


def approx_doubles(point: Sequence[Fraction]) -> Floats:
    return np.array([nearest_float(value) for value in point])


def _column_order(axes: Sequence[Axis]) -> list[int]:
    order: list[int] = np.argsort([column for axis in axes for column in axis.columns]).tolist()
    return order


def _distinct(low: Floats, high: Floats) -> tuple[list[tuple[int, int]], Indices]:
    """The intervals of one partition, and which of them each entry is. A low end names its interval."""
    _, firsts, places = np.unique(low, return_index=True, return_inverse=True)
    return [(int(low[i]), int(high[i])) for i in firsts.tolist()], places
