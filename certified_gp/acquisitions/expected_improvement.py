"""Expected improvement. Its key is its logarithm. The bounds are proved in proofs/improvement.md."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from math import log, pi, sqrt

import numpy as np

from certified_gp.acquisitions.base import Change, ExactMoments, deviations
from certified_gp.acquisitions.cells import BY_VERTICES, Tangents, Vertices
from certified_gp.acquisitions.improvement import Improvement
from certified_gp.acquisitions.score import ZERO, BallMoments
from certified_gp.acquisitions.tangents import of_logarithms
from certified_gp.gp.rungs.base import Moments
from certified_gp.numbers.arithmetic import gaussian
from certified_gp.numbers.arithmetic.balls import arb, hull
from certified_gp.numbers.arithmetic.float_gaussian import log_improvement, rough_log_improvement
from certified_gp.numbers.exact.arrays import Floats


class EI(Improvement):
    """s·h(g/s) with h(u) = φ(u) + uΦ(u), and max(g, 0) where s = 0.

    The gain g is μ − best − xi, or best − μ − xi when minimising. `best` defaults to the best observation so
    far or, without any, to the best prior mean.
    """

    type, title = "ei", "expected improvement"
    short_title = "EI"
    has_rough_keys = is_convex = is_checkable = True

    def formula(self) -> str:
        return f"g·Φ(g/s) + s·φ(g/s), where g = {self.gain_formula()}"

    def approx_logarithms(self, gain: Floats, s: Floats) -> tuple[Floats, Floats, Floats]:
        from scipy.special import erfcx

        u = gain / s
        x = np.abs(u)
        mills, log_density = erfcx(x / sqrt(2)) * sqrt(pi / 2), -0.5 * (x * x + log(2 * pi))
        tail = np.where(x < 1e4, 1 - x * mills, 1 / (x * x))
        # Below 0, the density is left out of Φ, φ and h alike, so that nothing underflows.
        positive = u > 0
        density = np.exp(log_density * positive)
        improvement = s * (tail * density + u * positive)
        cdf = np.where(positive, 1 - mills * density, mills)
        return np.log(improvement) + log_density * ~positive, cdf / improvement, density / improvement

    @np.errstate(all="ignore")
    def keys(self, moments: Moments, side: int, origin: Fraction = ZERO) -> Floats:
        return log_improvement(self.gains(moments, side, origin), deviations(moments, side), side)

    @np.errstate(all="ignore")
    def rough_keys(self, moments: Moments, origin: Fraction = ZERO) -> Floats:
        return rough_log_improvement(self.gains(moments, 1, origin), deviations(moments, 1))

    def tangents(self, vertices: Mapping[int, Vertices]) -> Tangents:
        heights = self.ceiling(vertices, BY_VERTICES).heights
        return lambda _, corners: of_logarithms(heights.take(corners))

    def score(self, point: BallMoments) -> arb:
        return gaussian.improvement(self.gain_ball(point), point.deviation)

    def gaps(self, first: BallMoments, second: BallMoments, change: Change) -> Iterator[arb]:
        """By lemma H8."""
        a, b, gained = self.gain_ball(first), self.gain_ball(second), self.sign * change.mean
        if first.deviation > 0 and second.deviation > 0:
            between = hull(a / first.deviation, b / second.deviation)
            yield gaussian.cdf(between) * gained + gaussian.density(between) * change.deviation
        if a > 0 and b > 0:
            # EI(g, s) = g + EI(−g, s), whose last term may be far below the rounding of the first.
            rest = gaussian.improvement(-a, first.deviation) - gaussian.improvement(-b, second.deviation)
            yield gained + rest
        else:
            yield self.score(first) - self.score(second)

    def slopes(self, point: BallMoments) -> tuple[arb, arb]:
        u = self.gain_ball(point) / point.deviation
        return self.sign * gaussian.cdf(u), gaussian.density(u)

    def exact_score(self, moments: ExactMoments) -> Fraction | None:
        return None if moments[1] else max(self.gain(moments[0]), ZERO)

    def exact_gap(self, first: ExactMoments, second: ExactMoments) -> Fraction | None:
        a, b = self.gain(first[0]), self.gain(second[0])
        if first[1] == second[1] and abs(a) == abs(b):
            return max(a, ZERO) - max(b, ZERO)
        return super().exact_gap(first, second)
