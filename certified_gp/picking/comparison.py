"""Certain comparisons of two candidates' scores, on one level of the ladder."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property

from certified_gp.acquisitions.base import Acquisition
from certified_gp.arithmetic import rationals
from certified_gp.arithmetic.balls import arb, ball, enclosure, nonnegative_sqrt, working_precision
from certified_gp.exact.enclosure import Enclosure
from certified_gp.gp.posterior import Level, Posterior
from certified_gp.picking.symmetry import tie_permutation
from certified_gp.prior.precision import FIRST_BITS, doubling
from certified_gp.rungs.ball import BallLevel
from certified_gp.rungs.history import Row, merge

_SURD_BITS = 65_536
Moments = tuple[Fraction, Fraction]


class Scores:
    """The scores a = sign · μ + √(β v) of one posterior."""

    def __init__(self, posterior: Posterior, acquisition: Acquisition) -> None:
        self.posterior, self.prior, self.acquisition = posterior, posterior.prior, acquisition
        self.permutations: dict[tuple[int, int], list[int] | None] = {}

    def identity(self, index: int) -> tuple[object, ...]:
        """Candidates with equal identities tie. Before any observation, their sites do not matter."""
        return self.prior.site(index) if self.posterior.t else None, self._prior_key(index)

    def sign(self, level: Level, first: int, second: int, offset: Fraction = Fraction(0)) -> int | None:
        """The sign of a(first) − a(second) − offset, or None if this level cannot tell."""
        if self.identity(first) == self.identity(second):
            return rationals.sign(-offset)
        a, b = (self.posterior.exact_moments(index, level) for index in (first, second))
        if a is not None and b is not None:
            return self._exact_sign(a, b, offset)
        if not isinstance(level, BallLevel):
            return None
        with working_precision(level.bits):
            for gap in self._ball_gaps(level, first, second):
                if (certain := _certain_sign(gap - ball(offset) if offset else gap)) is not None:
                    return certain
        return None

    def gap(self, level: Level, first: int, second: int) -> Enclosure:
        """An enclosure of a(first) − a(second)."""
        a, b = (self.posterior.exact_moments(index, level) for index in (first, second))
        if a is not None and b is not None:
            return self._exact_gap(a, b)
        if not isinstance(level, BallLevel):
            raise TypeError("an exact level knows every candidate's moments")
        with working_precision(level.bits):
            for gap in self._ball_gaps(level, first, second):
                if _is_sharp(gap):
                    break
            return enclosure(gap)

    def narrow(self, level: Level, contenders: Sequence[int]) -> list[int]:
        """Drop the contenders that are certainly below another."""
        if len(contenders) < 2:
            return list(contenders)
        with working_precision(level.bits if isinstance(level, BallLevel) else FIRST_BITS):
            scores = [self._relative_score(level, index, contenders[0]) for index in contenders]
            # Lower ends are exact points, so they are totally ordered.
            bar = max((score.lower() for score in scores if score.is_finite()), default=None)
            return [i for i, score in zip(contenders, scores, strict=True) if bar is None or not score < bar]

    def _prior_key(self, index: int) -> tuple[Fraction, Fraction | None]:
        return self.prior.mean(index), None if self.acquisition.beta == 0 else self.prior.total_variance(
            index
        )

    def _exact_sign(self, a: Moments, b: Moments, offset: Fraction) -> int | None:
        beta, d = self.acquisition.beta, self.acquisition.sign * (a[0] - b[0]) - offset
        if isinstance(beta, Fraction):
            return rationals.surd_sign(d, beta * a[1], beta * b[1])
        if d * (a[1] - b[1]) >= 0:
            return rationals.sign(d) or rationals.sign(a[1] - b[1])
        for bits in doubling(_SURD_BITS):
            with working_precision(bits):
                if (certain := _certain_sign(self._surd(d, a[1], b[1]))) is not None:
                    return certain
        return None

    def _exact_gap(self, a: Moments, b: Moments) -> Enclosure:
        beta, d = self.acquisition.beta, self.acquisition.sign * (a[0] - b[0])
        if a[1] == b[1]:
            return Enclosure.point(d)
        if isinstance(beta, Fraction):
            p, q = (rationals.rational_sqrt(rationals.rational(beta * moments[1])) for moments in (a, b))
            if p is not None and q is not None:
                return Enclosure.point(d + rationals.fraction(p - q))
        for bits in doubling(_SURD_BITS):
            with working_precision(bits):
                if _is_sharp(gap := self._surd(d, a[1], b[1])):
                    break
        return enclosure(gap)

    def _surd(self, d: Fraction, p: Fraction, q: Fraction) -> arb:
        """d + b(√p − √q), for p ≠ q."""
        return ball(d) + self.acquisition.coefficient() * ball(p - q) / (ball(p).sqrt() + ball(q).sqrt())

    def _departure(self, level: Level, index: int) -> tuple[arb, arb, arb]:
        """The shift, the drop and the standard deviation."""
        variance = self.prior.total_variance(index)
        known = self.posterior.exact_moments(index, level)
        if known is not None:
            return ball(known[0] - self.prior.mean(index)), ball(variance - known[1]), ball(known[1]).sqrt()
        shift, drop = level.departure(self.prior.site(index))
        return shift, drop, nonnegative_sqrt(ball(variance) - drop)

    def _relative_score(self, level: Level, index: int, reference: int) -> arb:
        """The score less the prior score of `reference`, so that tiny departures keep their digits."""
        shift, drop, deviation = self._departure(level, index)
        variance, base = self.prior.total_variance(index), self.prior.total_variance(reference)
        score = self.acquisition.sign * (ball(self.prior.mean(index) - self.prior.mean(reference)) + shift)
        if base == 0:
            return score + self.acquisition.coefficient() * deviation
        # s − √base = (v − base)/(s + √base)
        change = (ball(variance - base) - drop) / (deviation + ball(base).sqrt())
        return score + self.acquisition.coefficient() * change

    def _ball_gaps(self, level: BallLevel, first: int, second: int) -> Iterator[arb]:
        """Balls around a(first) − a(second), each dearer than the last."""
        yield self._relative_score(level, first, first) - self._relative_score(level, second, first)
        if self._symmetric(first, second):
            yield arb(0)
            return
        shift, drop = level.difference(first, second)
        gap = self.acquisition.sign * (ball(self.prior.mean(first) - self.prior.mean(second)) + shift)
        if self.acquisition.beta == 0:
            yield gap
        elif (deviations := self._departure(level, first)[2] + self._departure(level, second)[2]) > 0:
            variance = ball(self.prior.total_variance(first) - self.prior.total_variance(second)) - drop
            yield gap + self.acquisition.coefficient() * variance / deviations

    @cached_property
    def _merged_rows(self) -> tuple[Row, ...]:
        return merge(self.posterior.history.rows)

    def _symmetric(self, first: int, second: int) -> bool:
        if self._prior_key(first) != self._prior_key(second):
            return False
        if (second, first) not in self.permutations:
            self.permutations[second, first] = tie_permutation(self.prior, self._merged_rows, second, first)
        return self.permutations[second, first] is not None


def _certain_sign(value: arb) -> int | None:
    return 1 if value > 0 else -1 if value < 0 else 0 if value.is_zero() else None


def _is_sharp(value: arb) -> bool:
    return bool(value.is_finite() and value.rel_accuracy_bits() >= 30)
