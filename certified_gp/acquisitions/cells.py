"""What a score is told about the cells of a box, and what it answers (proofs/boxes.md, lemmas X6 and X7)."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from certified_gp.gp.rungs.base import Moments
from certified_gp.numbers.arithmetic.float_rounding import SLACK, UNDERFLOW, U, above, below, outward
from certified_gp.numbers.exact.arrays import Floats, Indices

BY_VERTICES, BY_FLOOR, BY_DRAWS = b"vpd"


class Vertices(NamedTuple):
    """One output at the vertices of the open cells, with the remainder that holds in all of them.

    A point of a cell is an average of the cell's vertices, with the same weights for every output. Its
    features are within `error` of c times that average of theirs, where 1 ≤ c ≤ 1 + `stretch`. `norm` bounds
    the norm of the mean less its `origin`, and `prior_variance` is that of every point, with any added one.
    `corners` has a column of vertex numbers for each cell. `trend` bounds, from below and from above on
    average, a part of the mean that is linear in the point, and that `moments` leave out (lemma X13).
    """

    moments: Moments
    origin: Fraction
    stretch: float
    error: float | Floats
    norm: float
    prior_variance: Fraction
    corners: Indices
    loadings: Floats | None = None
    anchor_loadings: Floats | None = None
    trend: tuple[Floats, Floats] | None = None
    diameter: float = 0
    """At least the distance from a point's features to those of each vertex in its average."""
    fit: float = 0
    """At least F of lemma X5."""
    target: float = np.nan
    """If it is a number, all that is asked is which heights are at most this, so a ceiling may be looser."""

    def largest(self, values: Floats) -> Floats:
        """From a value for each vertex to the largest in each cell."""
        found: Floats = values.take(self.corners).max(axis=0)
        return found

    def mean(self, side: int) -> Floats:
        """Values whose average is at least (`side` 1) or at most (−1) the point's mean less the origin."""
        lift, error = self.moments.mean(1) if side > 0 else -self.moments.mean(-1), self.error * SLACK
        lift = outward(
            lift + (np.maximum(lift, 0) * (self.stretch * SLACK) + (self.norm * error + UNDERFLOW)), 1
        )
        return self.with_trend(lift if side > 0 else -lift, side)

    def with_trend(self, values: Floats, side: int) -> Floats:
        return values if self.trend is None else outward(values + self.trend[side > 0], side)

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


class Tangent(NamedTuple):
    """In each cell, a height is at most the `level` plus the average of the `rise` over the corners."""

    level: Floats
    rise: Floats
