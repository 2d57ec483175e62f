"""What a score is told about the cells of a box, and what it answers (proofs/boxes.md, lemmas X6 and X7)."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from certified_gp.gp.rungs.base import Moments
from certified_gp.numbers.arithmetic.float_rounding import SLACK, UNDERFLOW, U, above, below, outward
from certified_gp.numbers.exact.arrays import Floats, Indices, Mask

BY_VERTICES, BY_FLOOR, BY_DRAWS = b"vpd"
_Value = TypeVar("_Value", np.float64, np.bool_)


class Links(NamedTuple):
    """Cells of one grid, by the numbers of their vertices.

    `firsts` has each cell's lowest corner. For each axis, `nexts` leads from the lower end of each edge of a
    cell to its upper end, and from any other vertex to anywhere.
    """

    firsts: Indices
    nexts: tuple[Indices, ...]

    @classmethod
    def apart(cls, count: int, axes: int = 0) -> "Links":
        """Cells whose corners are numbered one cell after another, with the last axis fastest."""
        numbers = np.arange(count << axes)
        return cls(numbers[:: 1 << axes], tuple(numbers | 1 << bit for bit in reversed(range(axes))))

    def largest(self, values: NDArray[_Value]) -> NDArray[_Value]:
        """From a value for each vertex to the largest in each cell."""
        for upper in self.nexts:
            values = np.maximum(values, values.take(upper))
        return values.take(self.firsts)

    def everywhere(self, holds: Mask) -> Mask:
        """For each cell, whether something holds at all of its vertices."""
        return ~self.largest(~holds)

    def corners(self, some: Indices | slice) -> Indices:
        """A column of vertex numbers for each of some cells."""
        table = self.firsts[some][None]
        for upper in self.nexts:
            table = np.concatenate([table, upper.take(table)])
        return table


class Vertices(NamedTuple):
    """One output at the vertices of the open cells, with the remainder that holds in all of them.

    A point of a cell is an average of the cell's vertices, with the same weights for every output. Its
    features are within `error` of c times that average of theirs, where 1 ≤ c ≤ 1 + `stretch`. `norm` bounds
    the norm of the mean less its `origin`, and `prior_variance` is that of every point, with any added one.
    `trend` bounds, from below and from above on average, a part of the mean that is linear in the point, and
    that `moments` leave out (lemma X13).
    """

    moments: Moments
    origin: Fraction
    prior_variance: Fraction
    cells: Links
    stretch: float = 0
    error: float | Floats = 0
    diameter: float = np.inf
    """At least the distance from a point's features to those of each vertex in its average."""
    norm: float = 0
    fit: float = np.inf
    """At least F of lemma X5."""
    loadings: Floats | None = None
    anchor_loadings: Floats | None = None
    trend: tuple[Floats, Floats] | None = None
    target: float = np.nan
    """If it is a number, all that is asked is which heights are at most this, so a ceiling may be looser."""

    def largest(self, values: Floats) -> Floats:
        """From a value for each vertex to the largest in each cell."""
        return self.cells.largest(values)

    def mean(self, side: int) -> Floats:
        """Values whose average is at least (`side` 1) or at most (−1) the point's mean less the origin."""
        lift, error = self.moments.mean(1) if side > 0 else -self.moments.mean(-1), self.error * SLACK
        room = np.maximum(lift, 0) * (self.stretch * SLACK) + (self.norm * error + UNDERFLOW)
        moved = outward(lift + room, 1) if side > 0 else -outward(lift + room, 1)
        return moved if self.trend is None else outward(moved + self.trend[side > 0], side)

    def variance(self, side: int) -> Floats:
        """Values such that the average of their roots is at least the point's s (`side` 1).

        For `side` −1 that average is at most s, in a cell where all of them are positive.
        """
        if side > 0:
            return self._widened(self.moments.variance(1))
        explained = self._widened(np.maximum(above(self.prior_variance) - self.moments.variance(-1), 0))
        return np.maximum(outward(below(self.prior_variance) - explained, -1), 0)

    def _widened(self, squares: Floats) -> Floats:
        root = np.sqrt(squares) * ((1 + self.stretch * SLACK) * (1 + 4 * U)) + self.error * SLACK
        widened: Floats = root * root * (1 + 16 * U) + UNDERFLOW
        return widened


class Ceiling(NamedTuple):
    """A height for each vertex, of which the largest in a cell bounds it, or else one `for_each_cell`."""

    heights: Floats
    for_each_cell: bool = False

    def in_cells(self, cells: Links) -> Floats:
        return self.heights if self.for_each_cell else cells.largest(self.heights)


class Tangent(NamedTuple):
    """In each cell, a height is at most the `level` plus the average of the `rise` over the corners."""

    level: Floats
    rise: Floats


Tangents: TypeAlias = Callable[[slice, Indices], Tangent]
"""From some of the cells, and the table of their corners."""
