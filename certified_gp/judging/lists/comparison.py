"""The scores of a posterior's points: bounds on a float rung, and certain comparisons on a fine one.

Methods that take a rung are called from inside a climb.
"""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from certified_gp.acquisitions.base import Acquisition, Change, ExactMoments
from certified_gp.acquisitions.score import ZERO, BallMoments
from certified_gp.gp.posterior import Posterior
from certified_gp.gp.prior.precision import doubling
from certified_gp.gp.rungs.base import FineRung, FloatRung
from certified_gp.gp.rungs.history import merge
from certified_gp.judging.lists.far_away import unbeaten_far_away
from certified_gp.judging.lists.symmetry import Symmetries, first_with_equal_column
from certified_gp.kernels.float_distances import Chosen
from certified_gp.numbers.arithmetic import rationals
from certified_gp.numbers.arithmetic.balls import (
    arb,
    ball,
    enclosure,
    nonnegative_sqrt,
    tightest,
    working_precision,
)
from certified_gp.numbers.exact.arrays import Floats, Indices, Mask
from certified_gp.numbers.exact.enclosure import Enclosure

# Exact moments cost next to nothing to score again, so they get this many bits whatever the budget.
_EXACT_BITS = 65_536
# From this many candidates on, ties among them are first looked for in whole arrays.
_MANY = 32


class _Departure(NamedTuple):
    """A point, whose variance is `variance` − `drop`."""

    point: BallMoments
    variance: Fraction
    drop: arb

    @classmethod
    def exactly(cls, moments: ExactMoments) -> "_Departure":
        return cls(BallMoments(moments[0], arb(0), ball(moments[1]).sqrt()), moments[1], arb(0))


class ListScores:
    """The scores that one acquisition gives to the points of one posterior."""

    def __init__(self, posterior: Posterior, acquisition: Acquisition) -> None:
        self.posterior, self.prior, self.acquisition = posterior, posterior.prior, acquisition
        self.has_rough_keys = acquisition.has_rough_keys
        self.permutations: dict[tuple[int, int], list[int] | None] = {}
        self._known: dict[tuple[str, int], _Departure] = {}
        # Candidates that are proved to have the prior and the column k_t(x) of an earlier one, with that one.
        self.twins: dict[int, int] = {}
        self._identities: dict[int, tuple[object, ...]] = {}

    def identity(self, index: int) -> tuple[object, ...]:
        """Candidates with equal identities tie. Before any observation, their sites do not matter."""
        index = self.twins.get(index, index)
        if index not in self._identities:
            # Whole numbers hash several times faster than fractions do.
            key = [None if term is None else term.as_integer_ratio() for term in self._prior_key(index)]
            self._identities[index] = self.prior.site(index) if self.posterior.t else None, *key
        return self._identities[index]

    def distinct(self, indices: Indices) -> Indices:
        """The first of each set of candidates with one identity."""
        if len(indices) < 2:
            return indices
        if len(indices) >= _MANY:
            self._find_twins(indices)
        firsts: dict[object, int] = {}
        for index in indices.tolist():
            firsts.setdefault(self.identity(index), index)
        return np.array(list(firsts.values()), dtype=np.intp)

    def _find_twins(self, indices: Indices) -> None:
        """Only once, so that candidates which had one identity keep it."""
        if not self.twins:
            twins = first_with_equal_column(self.prior, self.posterior.history.rows, indices)
            self.twins = dict(np.column_stack([indices, twins])[twins != indices].tolist())

    @property
    def all_tie(self) -> bool:
        """Whether every candidate has one score, for a reason that needs no arithmetic."""
        prior, rows = self.prior, self.posterior.history.rows
        if not self.acquisition.uses_variance:
            return not prior.means.shape and not any(row.residual for row in rows)
        return not rows and prior.has_constant_diagonal and not prior.means.shape and not prior.added.shape

    # On a float rung. Keys are those of the acquisition.

    def cheapest_float_rung(self) -> FloatRung | None:
        """None if the float rungs cannot bound these scores."""
        return self.posterior.cheapest_float_rung() if self.acquisition.fits_doubles else None

    def rough_keys(self, rung: FloatRung, batch: Chosen) -> Floats:
        return self.acquisition.rough_keys(rung.roughly(batch), self.prior.origin)

    def keys(self, rung: FloatRung, indices: Chosen, sides: Sequence[int] = (-1, 1)) -> list[Floats]:
        moments = rung.centred(indices)
        return [self.acquisition.keys(moments, side, self.prior.origin) for side in sides]

    def score_range(self, low: float, high: float) -> Enclosure:
        return self.acquisition.score_range(float(low), float(high), self.prior.origin)

    def log_range(self, low: float, high: float) -> Enclosure | None:
        return self.acquisition.log_range(float(low), float(high))

    def float_gaps(self, rung: FloatRung, pick: int, rivals: Indices) -> dict[int, Enclosure]:
        """Enclosures of a(rival) − a(pick), for the rivals with the best low and the best high bound."""
        low, high = self.keys(rung, np.append(rivals, pick))
        own = self.score_range(low[-1], high[-1])
        leading = sorted({int(low[:-1].argmax()), int(high[:-1].argmax())})
        found = {int(rivals[at]): self.score_range(low[at], high[at]) for at in leading}
        return {rival: Enclosure(each.low - own.high, each.high - own.low) for rival, each in found.items()}

    def unbeaten_far_away(self, rung: FloatRung, indices: Indices) -> Mask:
        return unbeaten_far_away(rung, self.acquisition, indices)

    # On a fine rung.

    def score(self, rung: FineRung, index: int) -> arb:
        exact = self.exact_score(index, rung)
        return self.acquisition.score(self._moments(rung, index).point) if exact is None else ball(exact)

    def exact_score(self, index: int, rung: FineRung | None = None) -> Fraction | None:
        known = self.posterior.exact_moments(index, rung)
        return None if known is None else self.acquisition.exact_score(known)

    def sign(self, rung: FineRung, first: int, second: int, offset: Fraction = ZERO) -> int | None:
        """The sign of a(first) − a(second) − offset, or None if this rung cannot tell."""
        if self.identity(first) == self.identity(second):
            return rationals.sign(-offset)
        if (sign := self._exact_sign(rung, first, second, offset)) is not None:
            return sign
        return _first_sign(self._gaps(rung, first, second), offset)

    def gap(self, rung: FineRung, first: int, second: int) -> Enclosure:
        """An enclosure of a(first) − a(second)."""
        exact = self._exact_gap(rung, first, second)
        return enclosure(self.gap_ball(rung, first, second)) if exact is None else Enclosure.point(exact)

    def gap_ball(self, rung: FineRung, first: int, second: int) -> arb:
        """The same as a finite ball, which keeps the digits of a gap that is too small to print."""
        exact = self._exact_gap(rung, first, second)
        return tightest(self._gaps(rung, first, second)) if exact is None else ball(exact)

    def narrow(self, rung: FineRung, contenders: Sequence[int]) -> list[int]:
        """Drop the contenders that the cheapest comparison puts certainly below another."""
        return unbeaten(contenders, lambda a, b: _first_sign(self._cheap_gaps(rung, a, b)) or None)

    def are_symmetric(self, first: int, second: int) -> bool:
        """Whether a permutation of the observations proves that the two tie (lemma C2)."""
        if self._prior_key(first) != self._prior_key(second):
            return False
        if (second, first) not in self.permutations:
            self.permutations[second, first] = self._symmetries.tie_permutation(second, first)
        return self.permutations[second, first] is not None

    def _exact_sign(self, rung: FineRung, first: int, second: int, offset: Fraction) -> int | None:
        both = self._exact_moments(rung, first, second)
        return None if both is None else self.acquisition.exact_sign(*both, offset)

    def _exact_gap(self, rung: FineRung, first: int, second: int) -> Fraction | None:
        if self.identity(first) == self.identity(second):
            return ZERO
        both = self._exact_moments(rung, first, second)
        return None if both is None else self.acquisition.exact_gap(*both)

    def _exact_moments(
        self, rung: FineRung, first: int, second: int
    ) -> tuple[ExactMoments, ExactMoments] | None:
        a, b = (self.posterior.exact_moments(index, rung) for index in (first, second))
        return None if a is None or b is None else (a, b)

    def _cheap_gaps(self, rung: FineRung, first: int, second: int) -> Iterator[arb]:
        return self._plain_gaps(self._moments(rung, first), self._moments(rung, second))

    def _prior_key(self, index: int) -> tuple[Fraction, Fraction | None]:
        variance = self.prior.total_variance(index) if self.acquisition.uses_variance else None
        return self.prior.mean(index), variance

    def _moments(self, rung: FineRung, index: int) -> _Departure:
        if (rung.name, index) not in self._known:
            if (exact := self.posterior.exact_moments(index, rung)) is not None:
                moments = _Departure.exactly(exact)
            else:
                variance = self.prior.total_variance(index)
                shift, drop = rung.departure(self.prior.site(index))
                deviation = nonnegative_sqrt(ball(variance) - drop)
                moments = _Departure(BallMoments(self.prior.mean(index), shift, deviation), variance, drop)
            self._known[rung.name, index] = moments
        return self._known[rung.name, index]

    def _gaps(self, rung: FineRung, first: int, second: int) -> Iterator[arb]:
        """Balls around a(first) − a(second), from the cheapest to the most expensive."""
        if (both := self._exact_moments(rung, first, second)) is not None:
            return chain.from_iterable(self._rescored(*both, bits) for bits in doubling(_EXACT_BITS))
        return self._ball_gaps(rung, first, second)

    def _rescored(self, a: ExactMoments, b: ExactMoments, bits: int) -> list[arb]:
        with working_precision(bits):
            return list(self._plain_gaps(_Departure.exactly(a), _Departure.exactly(b)))

    def _ball_gaps(self, rung: FineRung, first: int, second: int) -> Iterator[arb]:
        a, b, prior = self._moments(rung, first), self._moments(rung, second), self.prior
        yield from self._plain_gaps(a, b)
        if self.are_symmetric(first, second):
            yield arb(0)
            return
        shift, drop = rung.difference(first, second)
        mean = ball(prior.mean(first) - prior.mean(second)) + shift
        variance = ball(prior.total_variance(first) - prior.total_variance(second)) - drop
        yield from self._gaps_from(a.point, b.point, mean, variance)

    def _plain_gaps(self, a: _Departure, b: _Departure) -> Iterator[arb]:
        # The prior's terms are subtracted exactly, so that tiny departures from them keep their digits.
        mean = ball(a.point.mean - b.point.mean) + (a.point.shift - b.point.shift)
        return self._gaps_from(a.point, b.point, mean, ball(a.variance - b.variance) - (a.drop - b.drop))

    def _gaps_from(self, a: BallMoments, b: BallMoments, mean: arb, variance: arb) -> Iterator[arb]:
        """From the differences of two points' means and of their variances (lemma C3)."""
        deviation = a.deviation - b.deviation
        if (total := a.deviation + b.deviation) > 0 and (ratio := variance / total).rad() < deviation.rad():
            deviation = ratio
        return self.acquisition.gaps(a, b, Change(mean, deviation))

    @cached_property
    def _symmetries(self) -> Symmetries:
        return Symmetries(self.prior, merge(self.posterior.history.rows))


def unbeaten(contenders: Sequence[int], sign: Callable[[int, int], int | None]) -> list[int]:
    """Drop those that lose to a leader, or tie with an earlier one. `sign` is None for an open comparison."""
    if len(contenders) < 2:
        return list(contenders)
    leader, undecided = contenders[0], []
    for index in contenders[1:]:
        if (found := sign(index, leader)) is None:
            undecided.append((index, leader))
        elif found > 0:
            leader = index
    # Some of the undecided ones met an earlier leader. Those that the last one beats outright can go too.
    kept = {leader, *(index for index, met in undecided if met == leader or sign(index, leader) != -1)}
    return [index for index in contenders if index in kept]


def _first_sign(gaps: Iterator[arb], offset: Fraction = ZERO) -> int | None:
    """From balls around one number. Only as many are computed as it takes."""
    return next((sign for gap in gaps if (sign := certain_sign(gap, offset)) is not None), None)


def certain_sign(value: arb, offset: Fraction = ZERO) -> int | None:
    """The sign of `value` − `offset`, if the ball decides it."""
    if offset:
        # With as many bits as the ball has, since it may have been made at a higher precision than this one.
        with working_precision(min(max(value.rel_accuracy_bits(), 0), 4 * _EXACT_BITS) + 64):
            value = value - ball(offset)
    return 1 if value > 0 else -1 if value < 0 else 0 if value.is_zero() else None
