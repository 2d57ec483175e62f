"""The values that a tolerance accepts for one number, and those for log EI and log PI (lemma O6)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple, Protocol

from certified_gp.numbers.arithmetic import gaussian
from certified_gp.numbers.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import Number

_ZERO = Fraction(0)
_Ends = tuple[Fraction, Fraction]


class Extent(NamedTuple):
    """Like an enclosure, but its ends may be infinite, and it is empty if they are in the wrong order."""

    low: Number
    high: Number

    def holds(self, value: Number) -> bool:
        return self.low <= value <= self.high


class Band(Protocol):
    """The accepted values form an interval around the truth, which contains `inner` and lies in `outer`."""

    @property
    def truth(self) -> Extent: ...

    @property
    def inner(self) -> Extent: ...

    @property
    def outer(self) -> Extent: ...


@dataclass(frozen=True)
class ErrorBand:
    """The values that are within `allowed` of the truth, which lies in `enclosure`."""

    enclosure: Enclosure
    allowed: Fraction

    @property
    def truth(self) -> Extent:
        return Extent(self.enclosure.low, self.enclosure.high)

    @cached_property
    def inner(self) -> Extent:
        return Extent(self.enclosure.high - self.allowed, self.enclosure.low + self.allowed)

    @cached_property
    def outer(self) -> Extent:
        return Extent(self.enclosure.low - self.allowed, self.enclosure.high + self.allowed)


@dataclass(frozen=True)
class LogScoreBand:
    """The logarithms of EI or PI that errors in the gain and the variance can cause, and `slack` more."""

    rule: str
    gain: Enclosure
    variance: Enclosure
    gain_error: Fraction
    variance_error: Fraction
    slack: Fraction
    bits: int

    @cached_property
    def truth(self) -> Extent:
        return self._around(_ZERO, _ZERO, _ZERO)

    @cached_property
    def outer(self) -> Extent:
        return self._around(self.gain_error, self.variance_error, self.slack)

    @cached_property
    def inner(self) -> Extent:
        # These are within the errors of the true moments, wherever in its enclosure each of those lies.
        gains = self.gain.high - self.gain_error, self.gain.low + self.gain_error
        variances = self.variance.high - self.variance_error, self.variance.low + self.variance_error
        if gains[0] > gains[1] or variances[0] > variances[1]:
            return Extent(math.inf, -math.inf)
        least, most = self._extremes(gains, variances)
        return Extent(_moved(least.high, -self.slack), _moved(most.low, self.slack))

    def _around(self, by_gain: Fraction, by_variance: Fraction, slack: Fraction) -> Extent:
        least, most = self._extremes(
            (self.gain.low - by_gain, self.gain.high + by_gain),
            (self.variance.low - by_variance, self.variance.high + by_variance),
        )
        return Extent(_moved(least.low, -slack), _moved(most.high, slack))

    def _extremes(self, gains: _Ends, variances: _Ends) -> tuple[Extent, Extent]:
        """The least and the largest logarithm on a box of moments. Each is reached at a corner."""
        # Both scores rise with the variance, except for PI where the gain is positive.
        low, high = (self.rule == "pi" and gain > 0 for gain in gains)
        with working_precision(self.bits):
            return (
                _log_score(self.rule, gains[0], max(variances[low], _ZERO)),
                _log_score(self.rule, gains[1], max(variances[not high], _ZERO)),
            )


def can_lead(bands: Sequence[Band], index: int) -> bool | None:
    """Whether accepted values exist under which `index` is a maximiser. None if that is open."""
    if bands[index].inner.high >= max(band.inner.low for band in bands):
        return True
    return False if bands[index].outer.high < max(band.outer.low for band in bands) else None


def _log_score(rule: str, gain: Fraction, variance: Fraction) -> Extent:
    if variance == 0 and (gain <= 0 or rule == "pi"):
        return Extent(-math.inf, -math.inf) if gain <= 0 else Extent(_ZERO, _ZERO)
    g, s = ball(gain), ball(variance).sqrt()
    if rule == "pi" and gain > 0:
        # What Φ lacks of 1 keeps its digits.
        found = enclosure((-gaussian.probability(-g, s)).log1p())
        return Extent(found.low, found.high)
    score = (gaussian.probability if rule == "pi" else gaussian.improvement)(g, s)
    low = enclosure(score.lower().log()).low if score.lower() > 0 else -math.inf
    return Extent(low, enclosure(score.upper().log()).high)


def _moved(end: Number, step: Fraction) -> Number:
    return end if isinstance(end, float) else end + step
