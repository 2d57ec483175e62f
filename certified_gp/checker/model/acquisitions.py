"""UCB, EI and PI. Each turns moments into scores, and knows nothing of factors or of the other rules."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cache, lru_cache, partial
from statistics import NormalDist
from typing import Any, ClassVar, NamedTuple

from ..arithmetic.formal import ONE, ZERO, refined_sign
from ..arithmetic.gaussian import approx_inverse_log_h, cdf, tail
from ..arithmetic.intervals import Interval, one_like, sign
from ..limits import size, spend_dividing
from ..reading import fields, rational, typed
from .posterior import Estimate

Signs = tuple[int, int]  # the least and the greatest sign that a quantity may have
SLOPE_BITS = 128


class Pair(NamedTuple):
    """Two candidates' moments, with the shift and the drop of `a` less those of `b`."""

    a: Estimate
    b: Estimate
    shift: Interval
    drop: Interval

    @staticmethod
    def of(a: Estimate, b: Estimate) -> Pair:
        return Pair(a, b, a.shift - b.shift, a.drop - b.drop)

    def deviations(self) -> Interval | None:
        """s_a - s_b without cancellation (lemma C3), or None if both may be 0."""
        a, b = self.a, self.b
        variances = Interval.of(a.variance - b.variance, self.drop.bits) - self.drop
        if variances.zero:
            return variances
        both = a.deviation + b.deviation
        return variances / both if both.low > 0 else None


class Acquisition(ABC):
    """The score at one step. `direction` is -1 when minimising, and otherwise 1."""

    name: ClassVar[str]
    never_negative: ClassVar[bool] = False  # so that it may have a threshold and a logarithm

    direction: int
    origin = ZERO  # the mean whose score is 0 when the variance is 0
    ignores_variance = False

    # For the screen. No score falls as the gain grows, and the (g, s) below any level are a convex set.
    rises_with_deviation: ClassVar[bool] = False
    curved: ClassVar[bool] = False  # that set is no half-plane; only for a score that rises with s

    @abstractmethod
    def score(self, a: Estimate) -> Interval: ...

    @abstractmethod
    def _lead(self, pair: Pair, offset: Fraction) -> Iterator[Signs]: ...

    @abstractmethod
    def approx_frontier(self, bar: Interval | None, favourite: Estimate | None, deviation: float) -> float:
        """A guess at the gain that scores as much as the bar or the favourite, whichever is higher."""

    def lead(self, pair: Pair, offset: Fraction) -> Iterator[Signs]:
        """What each way of writing score(a) - score(b) + offset shows of its sign."""
        a, b = pair.a, pair.b
        length = size(a.mean, b.mean, a.variance, b.variance, offset, self.origin)
        spend_dividing(20, pair.shift.bits + length)
        return self._lead(pair, offset)

    def above(self, a: Estimate, level: Fraction) -> Iterator[Signs]:
        """The same for score(a) - level."""
        return self.lead(Pair.of(a, Estimate.exactly(self.origin, ZERO, a.shift.bits)), -level)

    def floor(self, a: Estimate) -> Interval:
        """A number that is at most the score."""
        return self.score(a).lower()

    def signed(self, value: Interval) -> Interval:
        return value if self.direction > 0 else -value

    def gain(self, a: Estimate) -> Interval:
        return self.signed(Interval.of(a.mean - self.origin, a.shift.bits) + a.shift)


def surd_sign(d: Fraction, p: Fraction, q: Fraction, beta: Fraction | None) -> int | None:
    """Lemma C1: the sign of d + √(βp) - √(βq). A β of None is positive but not known exactly."""
    e = 0 if beta == 0 else sign(p - q)
    if d == 0 or e in (0, sign(d)):
        return e or sign(d)
    if beta is None:
        return None
    w = beta * (p + q) - d * d
    return -e if w < 0 else e * sign(w * w - 4 * beta * beta * p * q)


class UCB(Acquisition):
    """±μ + √β s. β is a fraction, or a function that encloses a positive β at a number of bits."""

    name = "the upper confidence bound"
    rises_with_deviation = True

    def __init__(self, direction: int, beta: Fraction | Callable[[int], Interval]) -> None:
        self.direction, self.ignores_variance = direction, beta == 0
        self.beta = beta if isinstance(beta, Fraction) else None
        enclosed = partial(Interval.of, beta) if isinstance(beta, Fraction) else beta
        self.root_beta = cache(lambda bits: enclosed(bits).sqrt())

    def score(self, a: Estimate) -> Interval:
        return self.gain(a) + self.root_beta(a.shift.bits) * a.deviation

    def approx_frontier(self, bar: Interval | None, favourite: Estimate | None, deviation: float) -> float:
        level = max(x.approx() for x in (bar, favourite and self.score(favourite)) if x)
        return level - self.root_beta(64).approx() * deviation

    def _lead(self, pair: Pair, offset: Fraction) -> Iterator[Signs]:
        """The forms of proofs/checker.md, L1."""
        a, b, shift, drop = pair
        spend_dividing(8, size(self.beta or ZERO))
        d = self.direction * (a.mean - b.mean) + offset
        base = surd_sign(d, a.variance, b.variance, self.beta)
        same_drop = drop.zero and (a.drop.zero or a.variance == b.variance)
        if shift.zero and (same_drop or self.beta == 0):
            base = self._scheduled_sign(d, a.variance, b.variance) if base is None else base
            yield base, base
        shift, root_beta = self.signed(shift), self.root_beta(shift.bits)
        if base == 0:
            yield (shift + root_beta * (b.fall - a.fall)).signs()
        means = Interval.of(d, shift.bits) + shift
        yield (means + root_beta * (a.deviation - b.deviation)).signs()
        if deviations := pair.deviations():
            yield (means + root_beta * deviations).signs()

    def _scheduled_sign(self, d: Fraction, p: Fraction, q: Fraction) -> int:
        def value(bits: int) -> Interval:
            roots = Interval.of(p, bits).sqrt() + Interval.of(q, bits).sqrt()
            return Interval.of(d, bits) + self.root_beta(bits).times(p - q) / roots

        return refined_sign(value)


class Improvement(Acquisition):
    """What EI and PI share: the gain g = ±(μ - best) - ξ. proofs/checker.md, N11 and N12, has their forms."""

    never_negative = True

    def __init__(self, direction: int, best: Fraction, xi: Fraction = ZERO) -> None:
        self.direction, self.origin = direction, best + direction * xi
        self.parts = lru_cache(maxsize=4)(self._parts)  # the pick is compared many times

    @abstractmethod
    def _parts(self, a: Estimate) -> tuple[Fraction, Interval]:
        """Two terms whose sum is the score. The second keeps its relative accuracy when it is tiny."""

    @abstractmethod
    def _differences(
        self, pair: Pair, gains: Interval, deviations: Interval, u: Interval, scaled: bool
    ) -> Iterator[Interval]:
        """Enclosures of score(a) - score(b) without cancellation, where both deviations are positive.

        `u` holds each g / s between the two. If `scaled`, a positive factor may be left out.
        """

    @abstractmethod
    def _plainly_leads(self, pair: Pair, gains: Interval, deviations: Interval) -> bool:
        """N20: whether the shape of the score puts `a` above `b`, however small the tail between them is."""

    def score(self, a: Estimate) -> Interval:
        exact, rest = self.parts(a)
        return Interval.of(exact, rest.bits) + rest

    def floor(self, a: Estimate) -> Interval:
        """N20: deep in the tail, the ends of an enclosure are too far apart to share an exponent."""
        gain, deviation = self.gain(a), a.deviation.lower()
        steepness = 2 * (gain.top - deviation.top)
        if gain.high >= 0 or deviation.zero or steepness < 32:
            return super().floor(a)
        g, s = (Interval(x.low, x.low, x.exponent, x.bits + steepness) for x in (gain, deviation))
        return self.score(Estimate(self.origin, ZERO, self.signed(g), -(s * s))).lower()

    def _lead(self, pair: Pair, offset: Fraction) -> Iterator[Signs]:
        yield from self._forms(pair, offset)
        for a, b in zip(pair.a.sharper(), pair.b.sharper(), strict=False):
            yield from self._forms(Pair.of(a, b), offset)

    def _forms(self, pair: Pair, offset: Fraction) -> Iterator[Signs]:
        a, b, bits = pair.a, pair.b, pair.shift.bits
        gains, deviations = self.signed(Interval.of(a.mean - b.mean, bits) + pair.shift), pair.deviations()
        if gains.zero and deviations and deviations.zero:
            yield sign(offset), sign(offset)
        if offset >= 0 and deviations and self._plainly_leads(pair, gains, deviations):
            yield 1, 1

        def by_slopes(slope_bits: int) -> Iterator[Signs]:
            if deviations and a.deviation.low > 0 and b.deviation.low > 0:
                u = (self.gain(a) / a.deviation).hull(self.gain(b) / b.deviation, slope_bits)
                for difference in self._differences(pair, gains, deviations, u, offset == 0):
                    yield (Interval.of(offset, bits) + difference).signs()

        if bits > 4 * SLOPE_BITS:  # a Gaussian tail is costly there, and the slopes seldom need it
            yield from by_slopes(SLOPE_BITS)
        (exact_a, rest_a), (exact_b, rest_b) = self.parts(a), self.parts(b)
        yield (Interval.of(exact_a - exact_b + offset, bits) + (rest_a - rest_b)).signs()
        yield from by_slopes(bits)
        yield sign((self.floor(a) - self.score(b) + Interval.of(offset, bits)).low), 1


class EI(Improvement):
    """max(g, 0) + s h(-|g| / s), which is s h(g / s) for s > 0."""

    name = "expected improvement"
    rises_with_deviation = curved = True

    def approx_frontier(self, bar: Interval | None, favourite: Estimate | None, deviation: float) -> float:
        level = max(x.approx_log() for x in (bar, favourite and self.score(favourite)) if x)
        return deviation * approx_inverse_log_h(level - math.log(deviation)) if deviation else math.exp(level)

    def _parts(self, a: Estimate) -> tuple[Fraction, Interval]:
        gain = self.gain(a)
        rest = a.deviation * tail(gain, a.deviation).excess
        if gain.low > 0:
            return self.direction * (a.mean - self.origin), self.signed(a.shift) + rest
        return ZERO, gain.nonnegative() + rest

    def _plainly_leads(self, pair: Pair, gains: Interval, deviations: Interval) -> bool:
        return gains.low >= 0 and deviations.low > 0

    def _differences(
        self, pair: Pair, gains: Interval, deviations: Interval, u: Interval, scaled: bool
    ) -> Iterator[Interval]:
        one = one_like(u)
        yield cdf(u) * gains + tail(u, one).density * deviations
        if scaled and u.high < 0:  # N20, times the positive |u| + r₁
            yield gains + (Interval(0, 1, 0, u.bits) / -u - u) * deviations


class PI(Improvement):
    """Φ(g / s). For s = 0 it is 1 if g > 0, and otherwise 0."""

    name = "the probability of improvement"

    def approx_frontier(self, bar: Interval | None, favourite: Estimate | None, deviation: float) -> float:
        ratios = []
        if favourite and favourite.deviation.low > 0:
            ratios.append((self.gain(favourite) / favourite.deviation).approx())
        if bar and bar.approx() > 0:
            ratios.append(NormalDist().inv_cdf(min(bar.approx() * (1 - 2.0**-40), 1 - 2.0**-40)))
        return max(ratios) * deviation

    def _parts(self, a: Estimate) -> tuple[Fraction, Interval]:
        gain, deviation = self.gain(a), a.deviation
        if gain.zero and deviation.low > 0:
            return Fraction(1, 2), gain
        if gain.low > 0:
            return ONE, -tail(gain, deviation).mass
        if gain.high <= 0:
            return ZERO, tail(gain, deviation).mass
        return ZERO, cdf(gain / deviation) if deviation.low > 0 else Interval(0, 1, 0, gain.bits)

    def _differences(
        self, pair: Pair, gains: Interval, deviations: Interval, u: Interval, scaled: bool
    ) -> Iterator[Interval]:
        a, b, one = pair.a, pair.b, one_like(u)
        density = one if scaled else tail(u, one).density
        yield density * (gains - self.gain(b) * deviations / b.deviation) / a.deviation
        g, h = a.mean - self.origin, b.mean - self.origin
        if g * abs(g) * b.variance == h * abs(h) * a.variance:  # without shift and drop, g / s is the same
            yield density * (self._departure(a) - self._departure(b))

    def _plainly_leads(self, pair: Pair, gains: Interval, deviations: Interval) -> bool:
        (g, s), (h, r) = ((self.gain(x), x.deviation) for x in pair[:2])
        return g.low > 0 and r.low > 0 and (g * r - h * s).low > 0

    def _departure(self, a: Estimate) -> Interval:
        """How far the shift and the drop move g / s."""
        root = Interval.of(a.variance, a.shift.bits).sqrt()
        return self.signed(a.shift + a.fall.times(a.mean - self.origin) / root) / a.deviation


ACQUISITIONS: dict[str, type[UCB | EI | PI]] = {"ucb": UCB, "ei": EI, "pi": PI}


def read_parameters(value: dict[str, Any], where: str, required: str, optional: str = "") -> dict[str, Any]:
    """Those of one of these that is stated in full, in an object with its `type` and these other keys."""
    names = "beta" if value["type"] == "ucb" else "best xi"
    fields(value, where, f"{required} {names}", optional)
    return {name: rational(value[name], name) for name in names.split()}


def read_direction(value: dict[str, Any]) -> int:
    return -1 if typed(value["minimize"], bool, "minimize") else 1
