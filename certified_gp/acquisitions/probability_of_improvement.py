"""Probability of improvement. Its key is u = g/s. The bounds are proved in proofs/improvement.md."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from math import pi, sqrt

import numpy as np

from certified_gp.acquisitions.base import Change, ExactMoments, deviations
from certified_gp.acquisitions.cells import BY_FLOOR, BY_VERTICES, Ceiling, Tangents, Vertices
from certified_gp.acquisitions.improvement import Improvement
from certified_gp.acquisitions.score import ZERO, BallMoments, Marginal, finite_range
from certified_gp.acquisitions.tangents import Chance
from certified_gp.gp.rungs.base import Bounds, Moments
from certified_gp.numbers.arithmetic import gaussian, rationals
from certified_gp.numbers.arithmetic.balls import arb, enclosure, hull, working_precision
from certified_gp.numbers.arithmetic.float_gaussian import LARGEST_ARGUMENT, log_cdf
from certified_gp.numbers.arithmetic.float_rounding import outward
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.enclosure import Enclosure

_LOG_HALF = -0.693147180559945  # a little above the true value


class PI(Improvement):
    """Φ(g/s). Where s = 0, it is 1 if g > 0 and 0 otherwise.

    The gain g is μ − best − xi, or best − μ − xi when minimising. `best` defaults to the best observation so
    far or, without any, to the best prior mean.
    """

    type, title = "pi", "probability of improvement"
    short_title = "PI"
    is_probability = is_convex = is_checkable = True

    def formula(self) -> str:
        return f"Φ(g/s), where g = {self.gain_formula()}"

    def approx_logarithms(self, gain: Floats, s: Floats) -> tuple[Floats, Floats, Floats]:
        from scipy.special import erfcx, log_ndtr

        u = gain / s
        slope = sqrt(2 / pi) / (erfcx(-u / sqrt(2)) * s)
        return log_ndtr(u), slope, -slope * u

    @np.errstate(all="ignore")
    def keys(self, moments: Moments, side: int, origin: Fraction = ZERO) -> Floats:
        """By lemma H7. Where s = 0, the key is +∞ if g > 0 and −∞ otherwise."""
        gains = self.gains(moments, side, origin)
        ratio = gains / np.where(side * gains > 0, deviations(moments, -1), deviations(moments, 1))
        # A bound may always be moved outward, which keeps it from being infinite on the wrong side.
        ratio = np.maximum(ratio, -LARGEST_ARGUMENT) if side > 0 else np.minimum(ratio, LARGEST_ARGUMENT)
        bound = outward(ratio, side)
        bound[np.isnan(bound)] = side * np.inf
        if side < 0:
            bound[(gains <= 0) & (moments.variance(-1) == 0)] = -np.inf
        return bound

    def heights(self, marginals: Mapping[int, Marginal], side: int) -> Floats:
        return log_cdf(super().heights(marginals, side), side)

    def log_range(self, low: float, high: float) -> Enclosure | None:
        return finite_range(log_cdf(np.array([low]), -1)[0], log_cdf(np.array([high]), 1)[0])

    def ceiling_marks(self, target: float) -> tuple[int, ...]:
        return (BY_VERTICES, BY_FLOOR) if target >= _LOG_HALF else (BY_VERTICES,)

    def ceiling(self, vertices: Mapping[int, Vertices], mark: int) -> Ceiling:
        """Above ½ the score falls as s grows, so there lemma X7 takes a floor under s."""
        if mark == BY_VERTICES:
            return super().ceiling(vertices, mark)
        mean, floor = vertices[0].mean(self.sign), vertices[0].variance(-1)
        heights = self.heights({0: Marginal(Bounds(mean, mean, floor, floor), vertices[0].origin)}, 1)
        return Ceiling(np.where(floor > 0, np.maximum(heights, _LOG_HALF), 0))

    def tangents(self, vertices: Mapping[int, Vertices]) -> Tangents:
        return Chance([self.gains(vertices[0], 1, vertices[0].origin)], vertices[0]).tangents()

    def score_range(self, low: float, high: float, origin: Fraction = ZERO) -> Enclosure:
        with working_precision(64):
            # Past ±10⁴, Φ is closer to 0 or 1 than an enclosure can tell.
            least, most = (enclosure(gaussian.cdf(arb(min(max(key, -1e4), 1e4)))) for key in (low, high))
        return Enclosure(max(least.low, ZERO), min(most.high, Fraction(1)))

    def score(self, point: BallMoments) -> arb:
        return gaussian.probability(self.gain_ball(point), point.deviation)

    def gaps(self, first: BallMoments, second: BallMoments, change: Change) -> Iterator[arb]:
        """By lemma H8."""
        a, b = self.gain_ball(first), self.gain_ball(second)
        if first.deviation > 0 and second.deviation > 0:
            u, w = a / first.deviation, b / second.deviation
            yield (
                gaussian.density(hull(u, w))
                * (self.sign * change.mean - w * change.deviation)
                / first.deviation
            )
        if a > 0 and b > 0:
            # Both may round to 1, but what they lack of 1 keeps its digits.
            yield gaussian.probability(-b, second.deviation) - gaussian.probability(-a, first.deviation)
        else:
            yield self.score(first) - self.score(second)

    def slopes(self, point: BallMoments) -> tuple[arb, arb]:
        """Those of the key."""
        return self.sign / point.deviation, -self.gain_ball(point) / (point.deviation * point.deviation)

    def exact_score(self, moments: ExactMoments) -> Fraction | None:
        gain = self.gain(moments[0])
        return Fraction(gain > 0) if moments[1] == 0 else Fraction(1, 2) if gain == 0 else None

    def exact_gap(self, first: ExactMoments, second: ExactMoments) -> Fraction | None:
        return ZERO if self._order(first) == self._order(second) else super().exact_gap(first, second)

    def exact_sign(self, first: ExactMoments, second: ExactMoments, offset: Fraction) -> int | None:
        a, b = self._order(first), self._order(second)
        lead = (a > b) - (a < b)
        if lead * offset <= 0:
            return lead or rationals.sign(-offset)
        return super().exact_sign(first, second, offset)

    def _order(self, moments: ExactMoments) -> tuple[int, Fraction]:
        """A pair that sorts as the score does. u·|u| rises with u, and is rational."""
        gain, variance = self.gain(moments[0]), moments[1]
        return (0, gain * abs(gain) / variance) if variance else (1 if gain > 0 else -1, ZERO)
