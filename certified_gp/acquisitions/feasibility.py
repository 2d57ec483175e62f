"""The probability that a value lies within bounds. Its key is its logarithm (proofs/improvement.md, H10)."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp.acquisitions.base import Acquisition, Change, ExactMoments
from certified_gp.acquisitions.cells import Vertices
from certified_gp.acquisitions.probability_of_improvement import PI
from certified_gp.acquisitions.score import ZERO, ApproxMarginal, BallMoments, Slopes
from certified_gp.acquisitions.tangents import Chance, log_chance
from certified_gp.gp.rungs.base import Moments
from certified_gp.numbers.arithmetic import gaussian
from certified_gp.numbers.arithmetic.balls import arb, tightest
from certified_gp.numbers.arithmetic.float_gaussian import DENSITY_AT_ZERO
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import brief, exact, finite, nearest_float


class Feasibility(Acquisition):
    """The probability that low ≤ f(x) ≤ high. One of the bounds may be left out."""

    title = "probability of feasibility"
    is_nonnegative = is_probability = True
    parameter_names = ("low", "high")

    def __init__(self, low: Any = None, high: Any = None) -> None:
        super().__init__(minimize=False)
        with located("the bounds of a constraint"):
            self.low = None if low is None or exact(low) == -np.inf else finite(exact(low))
            self.high = None if high is None or exact(high) == np.inf else finite(exact(high))
            if self.low is None and self.high is None:
                raise InputError("give low, high or both")
            if self.low is not None and self.high is not None and self.low >= self.high:
                raise InputError("low must be less than high")
        # Each is the probability of breaking one bound.
        bounds = ((self.low, True), (self.high, False))
        self._breaches = [PI(bound, minimize=under) for bound, under in bounds if bound is not None]
        self.fits_doubles = all(breach.fits_doubles for breach in self._breaches)

    def details(self) -> list[str]:
        ends = (("at least", self.low), ("at most", self.high))
        return [f"{words} {brief(end, 9)}" for words, end in ends if end is not None]

    def holds(self, value: Fraction) -> bool:
        return all(breach.gain(value) <= 0 for breach in self._breaches)

    def keys(self, moments: Moments, side: int, origin: Fraction = ZERO) -> Floats:
        margins = [-breach.keys(moments, -side, origin) for breach in self._breaches]
        return log_chance(margins, side)

    def chance(self, vertices: Vertices) -> Chance:
        return Chance([-breach.gains(vertices, -1, vertices.origin) for breach in self._breaches], vertices)

    @np.errstate(all="ignore")
    def approx_heights(self, marginals: Mapping[int, ApproxMarginal]) -> tuple[Floats, Slopes]:
        from scipy.special import log_ndtr

        shift, s, origin = marginals[0][:3]
        ratios = [-(nearest_float(each.gain(origin)) + each.sign * shift) / s for each in self._breaches]
        height = log_ndtr(np.min(ratios, axis=0))
        if len(ratios) == 2:
            height += np.log(-np.expm1(log_ndtr(-np.max(ratios, axis=0)) - height))
        by_mean = by_s = np.zeros(len(s))
        for breach, u in zip(self._breaches, ratios, strict=True):
            slope = np.exp(-u * u / 2 - height) * DENSITY_AT_ZERO / s
            by_mean, by_s = by_mean - breach.sign * slope, by_s - u * slope
        return height, {0: (by_mean, by_s)}

    def score(self, point: BallMoments) -> arb:
        gains = [breach.gain_ball(point) for breach in self._breaches]
        chances = [gaussian.probability(gain, point.deviation) for gain in gains]
        for position, gain in enumerate(gains):
            if gain > 0:
                # This bound is probably broken, and 1 less that chance would lose its digits.
                del chances[position]
                return gaussian.probability(-gain, point.deviation) - sum(chances, arb(0))
        return 1 - sum(chances, arb(0))

    def gaps(self, first: BallMoments, second: BallMoments, change: Change) -> Iterator[arb]:
        yield -sum((tightest(breach.gaps(first, second, change)) for breach in self._breaches), arb(0))

    def slopes(self, point: BallMoments) -> tuple[arb, arb]:
        in_mean = in_deviation = arb(0)
        for breach in self._breaches:
            weight, slopes = gaussian.density(breach.gain_ball(point) / point.deviation), breach.slopes(point)
            in_mean, in_deviation = in_mean - weight * slopes[0], in_deviation - weight * slopes[1]
        return in_mean, in_deviation

    def exact_score(self, moments: ExactMoments) -> Fraction | None:
        chances = [breach.exact_score(moments) for breach in self._breaches]
        return None if None in chances else 1 - sum(filter(None, chances), ZERO)
