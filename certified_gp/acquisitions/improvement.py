"""What the rules that look for an improvement on the best value have in common."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cached_property
from typing import Any, Self

from certified_gp.acquisitions.base import Acquisition
from certified_gp.acquisitions.score import ApproxMarginal, BallMoments, Slopes
from certified_gp.gp.rungs.base import Moments
from certified_gp.numbers.arithmetic.balls import arb, ball
from certified_gp.numbers.arithmetic.float_rounding import LARGEST_VARIANCE, above, below, outward
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import brief, exact, finite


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
        self.is_complete = best is not None
        self._starts: dict[Fraction, tuple[float, float]] = {}  # bounds on the gain at each origin

    def details(self) -> list[str]:
        return [self.improvement_over("the best observation" if self.best is None else brief(self.best, 9))]

    def improvement_over(self, best: str) -> str:
        by = f" by ξ = {brief(self.xi, 9)}" * bool(self.xi)
        return f"an improvement is a value {'below' if self.minimize else 'above'} {best}{by}"

    def approx_heights(self, marginals: Mapping[int, ApproxMarginal]) -> tuple[Floats, Slopes]:
        shift, s, origin = marginals[0][:3]
        start = sum(self._start(origin)) / 2
        height, by_gain, by_s = self.approx_logarithms(start + self.sign * shift, s)
        return height, {0: (self.sign * by_gain, by_s)}

    def approx_logarithms(self, gain: Floats, s: Floats) -> tuple[Floats, Floats, Floats]:
        """The logarithm of the score, and its derivatives in the gain and in s."""
        raise NotImplementedError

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

    def legend(self, has_data: bool) -> str:
        extreme = "least" if self.minimize else "largest"
        default = f"the {extreme} value observed so far"
        default += "" if has_data else f" (at first, the {extreme} prior mean)"
        best = default if self.best is None else brief(self.best, 9)
        return (
            f"Φ and φ are the normal distribution and density, ξ is {brief(self.xi, 9)}, and best is {best}."
        )

    def gain_formula(self) -> str:
        return "best − μ − ξ" if self.minimize else "μ − best − ξ"

    def gain_ball(self, point: BallMoments) -> arb:
        return ball(self.gain(point.mean)) + self.sign * point.shift

    def gains(self, moments: Moments, side: int, origin: Fraction) -> Floats:
        """A bound on each gain, or NaN."""
        start, mean = self._start(origin)[side > 0], moments.mean(side * self.sign)
        return outward(start - mean if self.minimize else start + mean, side)

    def _start(self, origin: Fraction) -> tuple[float, float]:
        if origin not in self._starts:
            self._starts[origin] = below(self.gain(origin)), above(self.gain(origin))
        return self._starts[origin]
