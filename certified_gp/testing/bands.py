"""The values that a tolerance accepts for one number. They form an interval around the true value."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, TypeAlias

from certified_gp.acquisitions.base import Acquisition
from certified_gp.acquisitions.score import BallMoments
from certified_gp.gp.state import MeanAndVariance
from certified_gp.judging.shortfall import Ends, finite_ends
from certified_gp.numbers.arithmetic.balls import arb, ball, nonnegative_sqrt, working_precision
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import Number, brief, nearest_float


@dataclass(frozen=True)
class ErrorBand:
    """|value − truth| ≤ `absolute` + `relative` · truth. Only a variance has a `relative` part."""

    enclosure: Enclosure
    absolute: Fraction
    relative: Fraction = Fraction(0)

    @property
    def truth(self) -> Ends:
        return self.enclosure.low, self.enclosure.high

    def _allowed(self, truth: Fraction) -> Fraction:
        return self.absolute + self.relative * max(truth, Fraction(0)) if self.relative else self.absolute

    @cached_property
    def _inner(self) -> Ends:
        least = self._allowed(self.enclosure.low)
        return self.enclosure.high - least, self.enclosure.low + least

    def accepts(self, value: Number) -> bool:
        """Whether it is proved to be accepted."""
        return self._inner[0] <= value <= self._inner[1]

    def excess(self, value: Number) -> Number:
        """How far it is proved to be outside the band, in allowed errors. It is 0 if that is not proved."""
        if isinstance(value, float):
            return math.inf
        most = self._allowed(self.enclosure.high)
        beyond = max(self.enclosure.low - value - most, value - self.enclosure.high - most, Fraction(0))
        return beyond / most if most else beyond and math.inf

    def figures(self, value: Number) -> dict[str, str]:
        rows = {"true": _shown(self.truth, 17)}
        if not isinstance(value, float):
            rows["error"] = brief(abs(value - self.enclosure.midpoint), 3)
        return {**rows, "allowed": brief(self._allowed(self.enclosure.midpoint), 3)}


class Allowance(NamedTuple):
    """The errors that are allowed in a mean and, for each unit of prior variance, in a variance."""

    mean: Fraction
    variance: Fraction

    def extreme(self, score: Acquisition, point: BallMoments, prior_variance: arb, side: int) -> arb:
        """The largest (`side` 1) or least (−1) score that these errors can cause (lemma O6)."""
        mean, error = point.mean + side * score.sign * self.mean, ball(self.variance) * prior_variance
        variances = ((point.deviation * point.deviation + step).max(arb(0)) for step in (-error, error))
        first, second = (score.score(BallMoments(mean, point.shift, nonnegative_sqrt(v))) for v in variances)
        return first.max(second) if side > 0 else first.min(second)


@dataclass(frozen=True)
class HeightBand:
    """The heights of a score that the `allowance` can cause, and `slack` more."""

    score: Acquisition
    moments: MeanAndVariance
    prior_variance: Fraction
    allowance: Allowance
    slack: Fraction
    bits: int

    @cached_property
    def truth(self) -> Ends:
        with working_precision(self.bits):
            return self.score.height_ends(self.score.score(BallMoments.of(*self.moments)))

    @cached_property
    def ends(self) -> tuple[Ends, Ends]:
        """Bounds on the least accepted value, and on the largest."""
        with working_precision(self.bits):
            given = self.score, BallMoments.of(*self.moments), ball(self.prior_variance)
            least, most = (self.score.height_ends(self.allowance.extreme(*given, side)) for side in (-1, 1))
        return _moved(least, -self.slack), _moved(most, self.slack)

    @cached_property
    def _near(self) -> Ends:
        return _moved(self.truth, -self.slack)[1], _moved(self.truth, self.slack)[0]

    @property
    def outer(self) -> Ends:
        return self.ends[0][0], self.ends[1][1]

    def accepts(self, value: Number) -> bool:
        # Most values are within the slack of the truth, which takes a quarter of the work.
        return self._near[0] <= value <= self._near[1] or self.ends[0][1] <= value <= self.ends[1][0]

    def excess(self, value: Number) -> Number:
        low, high = self.outer
        if low <= value <= high:
            return Fraction(0)
        nearest = low if value < low else high
        return math.inf if isinstance(value, float) or isinstance(nearest, float) else abs(value - nearest)

    def figures(self, value: Number) -> dict[str, str]:
        low, high = map(nearest_float, self.outer)
        return {"true": _shown(self.truth, 15), "allowed": f"from {low!r} to {high!r}"}


Band: TypeAlias = ErrorBand | HeightBand


def _moved(ends: Ends, step: Fraction) -> Ends:
    low, high = (end if isinstance(end, float) else end + step for end in ends)
    return low, high


def _shown(ends: Ends, digits: int) -> str:
    """To `digits` digits if it has them, and else as an interval."""
    if (value := finite_ends(*ends)) is None:
        return "-inf" if ends[1] == -math.inf else f"at most {brief(ends[1], digits)}"
    return (
        brief(value.midpoint, digits) if value.width * 10 ** (digits - 1) <= value.magnitude else str(value)
    )
