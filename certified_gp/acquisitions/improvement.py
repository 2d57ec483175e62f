"""What the rules that look for an improvement on the best value have in common."""

from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

import numpy as np

from certified_gp.acquisitions.base import ZERO, Acquisition, Point
from certified_gp.gp.rungs.base import Moments
from certified_gp.numbers.arithmetic.balls import arb, ball, enclosure, working_precision
from certified_gp.numbers.arithmetic.float_rounding import LARGEST_VARIANCE, U, above, below, outward
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import exact, finite


class LogKeyed(Acquisition):
    """A rule whose key is the logarithm of its score."""

    is_nonnegative = True

    def log_scores(self, moments: Moments, side: int, origin: Fraction = ZERO) -> Floats:
        return self.keys(moments, side, origin)

    def score_range(self, low: float, high: float, origin: Fraction = ZERO) -> Enclosure:
        return exponentials(low, high)

    def log_range(self, low: float, high: float) -> Enclosure | None:
        return finite_range(low, high)


class Improvement(Acquisition):
    """A score of the *gain* g = μ − best − xi, or best − μ − xi when minimising, and of s.

    `best` defaults to the best observation so far or, without any, to the best prior mean.
    """

    parameter_names = ("best", "xi")
    is_nonnegative = True

    def __init__(self, best: Any = None, xi: Any = 0, *, minimize: bool = False) -> None:
        super().__init__(minimize)
        with located("best"):
            self.best = None if best is None else exact(best)
        with located("xi"):
            self.xi = exact(xi)
        self._starts: dict[Fraction, tuple[float, float]] = {}  # bounds on the gain at each origin

    def given(self, observed: Iterable[Fraction], prior_means: ExactArray) -> Self:
        if self.best is not None:
            return self
        extreme = min if self.minimize else max
        best = extreme(observed, default=None)
        if best is None:
            # Rounding keeps order, so the best value is among those with the best double.
            doubles = self.sign * prior_means.nearest
            best = extreme(map(finite, prior_means.take(doubles == doubles.max()).distinct()))
        return self.replace(best=best)

    @cached_property
    def fits_doubles(self) -> bool:
        return abs(self.gain(Fraction(0))) <= LARGEST_VARIANCE

    def gain(self, mean: Fraction) -> Fraction:
        if self.best is None:
            raise InputError(f"{type(self).__name__} needs the value to improve on here, as in best=1.5")
        return self.sign * (mean - finite(self.best)) - finite(self.xi)

    def gain_formula(self) -> str:
        return "best − μ − ξ" if self.minimize else "μ − best − ξ"

    def gain_ball(self, point: Point) -> arb:
        return ball(self.gain(point.mean)) + self.sign * point.shift

    def gains(self, moments: Moments, side: int, origin: Fraction) -> Floats:
        """A bound on each gain, or NaN."""
        if origin not in self._starts:
            self._starts[origin] = below(self.gain(origin)), above(self.gain(origin))
        start, mean = self._starts[origin][side > 0], moments.mean(side * self.sign)
        return outward(start - mean if self.minimize else start + mean, side)


def exponentials(low: float, high: float) -> Enclosure:
    """From e^low to e^high. Both e^(−10⁹) and 0 are below the least number that an enclosure tells from 0."""
    with working_precision(64):
        least, most = (enclosure(arb(max(key, -1e9)).exp()) for key in (low, high))
    return Enclosure(least.low, most.high)


def finite_range(low: float, high: float) -> Enclosure | None:
    return Enclosure(Fraction(low), Fraction(high)) if low > -np.inf else None


def deviations(moments: Moments, side: int) -> Floats:
    """A bound on each s. A square root cannot underflow, so a relative step is enough.

    The root of −0 is −0, which would turn a quotient round, so its sign is dropped (lemma H7).
    """
    root: Floats = np.abs(np.sqrt(moments.variance(side)))
    root *= 1 + side * 4 * U
    return root
