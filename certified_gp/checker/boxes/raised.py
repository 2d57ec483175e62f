"""The raised moments of lemmas X6, X7 and X13 at the vertices of some cells, in doubles (G17)."""

from fractions import Fraction
from functools import cached_property
from itertools import chain
from math import sqrt
from operator import add, neg
from typing import NamedTuple

from ..arithmetic.doubles import (
    LARGEST,
    SLACK,
    Floats,
    grown,
    in_range,
    roots_below,
    rounded,
    scaled_by,
    sums_up,
)
from ..limits import spend
from ..model.bounds import Bounds


class Between(NamedTuple):
    """How far a cell's points can be from the average of its vertices: c - 1, each vertex's ρ, N, F and Δ."""

    stretch: float
    errors: Floats
    norm: float
    fit: float
    diameter: float


class Raised:
    """One output. `ends` bound its means less `origin` and `trend`, and its variances, from below and above.

    `total` is T. Without `between`, the cells have no points but their vertices.
    """

    def __init__(
        self,
        ends: Bounds,
        origin: Fraction,
        total: Fraction,
        between: Between | None = None,
        trend: tuple[Floats, Floats] | None = None,
    ) -> None:
        spend(30 * len(ends[0]))
        means, variances = chain(*ends[:2], *trend or ()), chain(*ends[2:4], [rounded(total, 1)])
        in_range(sum(map(abs, means)) + sum(map(abs, variances)) / LARGEST)
        self.ends, self.origin, self.total, self.trend = ends, origin, total, trend
        self.is_sharp = between is None
        between = between or Between(0, [0.0] * len(ends[0]), 0, 0, 0)
        self.stretch, self.errors, self.norm, self.fit, self.diameter = between

    def lift(self, side: int, with_norm: bool = True) -> list[float]:
        """Values whose average is at least side · (μ - origin), by lemmas X6 and X13."""
        lifts = self.ends.mean_high if side > 0 else [*map(neg, self.ends.mean_low)]
        stretch, norm = self.stretch, self.norm * with_norm
        more = [(stretch * a if a > 0 else 0) + norm * b for a, b in zip(lifts, self.errors, strict=True)]
        trend = [self.trend[1] if side > 0 else map(neg, self.trend[0])] if self.trend else []
        return sums_up(lifts, grown(more), *trend)

    def _widened(self, roots: Floats) -> list[float]:
        return grown(map(add, scaled_by(1 + self.stretch, roots), self.errors))

    @cached_property
    def deviation(self) -> list[float]:
        return grown(map(sqrt, map(abs, self.ends.variance_high)))

    @cached_property
    def high(self) -> list[float]:
        """s' of lemma X6."""
        in_range(max(found := self._widened(self.deviation)))
        return found

    @cached_property
    def floor(self) -> list[float]:
        """√(T - D'²) of lemma X7, or 0."""
        if self.is_sharp:
            return roots_below(self.ends.variance_low)
        least, most = rounded(self.total, -1), rounded(self.total, 1)
        explained = self._widened(grown(sqrt(abs(most - max(low, 0))) for low in self.ends.variance_low))
        return roots_below([least - root * root * SLACK for root in explained])
