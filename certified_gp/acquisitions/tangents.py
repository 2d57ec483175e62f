"""Bounds on the logarithms of the factors of a product over cells (proofs/boxes.md, lemmas X15 and X16).

A table here has a row for each corner and a column for each cell.
"""

from collections.abc import Sequence

import numpy as np

from certified_gp.acquisitions.base import deviations
from certified_gp.acquisitions.cells import Tangent, Tangents, Vertices
from certified_gp.numbers.arithmetic.float_functions import EXP_LIMIT, decay
from certified_gp.numbers.arithmetic.float_gaussian import DENSITY_AT_ZERO, log_cdf, log_interval
from certified_gp.numbers.arithmetic.float_rounding import UNDERFLOW, U, outward
from certified_gp.numbers.exact.arrays import Floats, Indices

_FARTHEST = 1000
_ROOM = 2.0**-40  # a relative step, far above the few roundings that it covers


class Chance:
    """The probability that one or two margins are positive, where no value makes both negative.

    Each of `margins` has its raised value at each vertex. `high` and `floor` bound s as in lemmas X6 and X7.
    """

    def __init__(self, margins: Sequence[Floats], vertices: Vertices) -> None:
        self.margins, self.cells = margins, vertices.cells
        self.high, self.floor = deviations(vertices, 1), deviations(vertices, -1)

    @np.errstate(all="ignore")
    def ceiling(self) -> Floats:
        """A bound on the logarithm in each cell."""
        ratios = []
        for margin in self.margins:
            plain = self.cells.largest(_quotient(margin, self.high))
            floored = np.maximum(self.cells.largest(_quotient(margin, self.floor)), 0)
            ratios.append(np.where(plain < 0, plain, floored))
        return log_chance(ratios, 1)

    def tangents(self) -> Tangents:
        flat = self.ceiling()
        return lambda some, corners: self._tangent(corners, flat[some])

    @np.errstate(all="ignore")
    def _tangent(self, corners: Indices, flat: Floats) -> Tangent:
        """The tangent at the middle of each cell, or its `flat` ceiling where that looks lower."""
        high, floor = self.high.take(corners), self.floor.take(corners)
        most, least = high.max(axis=0), floor.min(axis=0)
        tables = [each.take(corners) for each in self.margins]
        middles = ((ratios.min(axis=0) + ratios.max(axis=0)) / 2 for ratios in (g / high for g in tables))
        points = [np.clip(np.nan_to_num(middle), -_FARTHEST, _FARTHEST) for middle in middles]
        level, lowest, rise = log_chance(points, 1), log_chance(points, -1), np.zeros(1)
        for margin, t in zip(tables, points, strict=True):
            gentle, steep = _density_over(t, level, -1) / most, _density_over(t, lowest, 1) / least
            lead = outward(margin - outward(t * np.where(t > 0, floor, high), -1), 1)
            rise = outward(rise + outward(lead * np.where(lead > 0, outward(steep, 1), _less(gentle)), 1), 1)
        is_better = (least > 0) & np.isfinite(lowest + rise.sum(axis=0)) & (level + rise.mean(axis=0) < flat)
        return Tangent(np.where(is_better, level, flat), np.where(is_better, rise, 0))


@np.errstate(all="ignore")
def of_logarithms(heights: Floats) -> Tangent:
    """For a factor that is at most the average of exp(`heights`) over the corners."""
    top = heights.max(axis=0)
    level = (top + np.maximum(heights.min(axis=0), top - 4 / 3)) / 2
    # Up to z = 1, exp(z) − 1 ≤ z + ¾z², and a larger z does no harm.
    z = np.maximum(outward(heights - level, 1), -2 / 3)
    is_usable = (z <= 1).all(axis=0)
    return Tangent(np.where(is_usable, level, top), np.where(is_usable, z + 0.75 * z * z + 16 * U, 0))


def _quotient(margin: Floats, deviation: Floats) -> Floats:
    """An upper bound, which is infinite unless the deviation is positive."""
    return np.where(deviation > 0, np.fmin(outward(margin / deviation, 1), np.inf), np.inf)


def log_chance(ratios: Sequence[Floats], side: int) -> Floats:
    """A bound on the logarithm of a `Chance`, from bounds on each margin over s (lemma H10)."""
    return log_cdf(ratios[0], side) if len(ratios) == 1 else log_interval(ratios[0], ratios[1], side)


def _density_over(t: Floats, logarithm: Floats, side: int) -> Floats:
    """A bound on φ(t)/exp(`logarithm`)."""
    exponent = outward(-outward(t * t, -side) / 2 - logarithm, side)
    small = decay(np.fmin(np.abs(exponent), EXP_LIMIT))
    value = np.where(exponent > 0, 1 / small, small) * (DENSITY_AT_ZERO * (1 + side * _ROOM))
    return np.where(side * exponent <= EXP_LIMIT, value, np.inf if side > 0 else 0)


def _less(values: Floats) -> Floats:
    """A lower bound on numbers that are not negative, and were rounded once."""
    return np.maximum(values * (1 - 4 * U) - UNDERFLOW, 0)
