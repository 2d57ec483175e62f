"""Proved bounds on the scores of a pool, on the scale that the tolerance is on (lemma U5).

That is the logarithm of the score, except for an upper confidence bound. Such a value is called a *merit*.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from certified_gp.acquisitions import Acquisition
from certified_gp.acquisitions.base import Point
from certified_gp.acquisitions.improvement import Improvement, deviations
from certified_gp.auditing import monte_carlo
from certified_gp.auditing.pool import Pool
from certified_gp.auditing.posteriors import asked_at, posterior_at_candidates
from certified_gp.auditing.rule import Rule, Samples
from certified_gp.auditing.snapshot import Snapshot
from certified_gp.gp import state
from certified_gp.gp.model import required
from certified_gp.gp.rungs.base import Bounds
from certified_gp.numbers.arithmetic.balls import (
    arb,
    ball,
    enclosure,
    hull,
    nonnegative_sqrt,
    working_precision,
)
from certified_gp.numbers.arithmetic.float_rounding import above, below, outward
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Mask
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import Number, finite

Ends = tuple[Number, Number]
"""A low and a high end. An end is a float only when it is infinite."""


class Merits:
    """The merits of the points of a pool under a rule."""

    def __init__(self, pool: Pool, rule: Rule) -> None:
        self.pool, self.rule, self.step = pool, rule, pool.step
        self.acquisition = pool.acquisition(rule)

    def bounds(self) -> Floats:
        """A row of low ends and a row of high ends, as sharp as the pool's tables are now."""
        samples = self.rule.samples
        if samples is not None and samples.baseline is not None:
            return self._against_baseline
        moments = [table.bounds() for table in self.pool.tables]
        if samples is None or not isinstance(self.acquisition, Improvement):
            return np.array([merit_bounds(self.step, self.acquisition, moments, side) for side in (-1, 1)])
        objective = objective_bounds(self.step, moments)
        gains = [self.acquisition.gains(objective, side, Fraction(0)) for side in (-1, 1)]
        spreads = _signed(np.array([deviations(objective, side) for side in (-1, 1)]), self.rule)
        return monte_carlo.log_scores(np.stack([gains, spreads], axis=-1), samples)

    def sharpen(self, wanted: Mask) -> None:
        for table in self.pool.tables:
            table.sharpen_in_floats(wanted)
            if self.rule.samples is not None and self.rule.samples.baseline is None:
                table.settle(np.flatnonzero(wanted))

    def finely(self, indices: Sequence[int], digits: int) -> dict[int, Ends]:
        """The merits of a few points, from moments of so many digits. A Monte Carlo rule gets none."""
        if self.rule.samples is not None:
            return {}
        found = [state.moments(posterior, indices, digits) for posterior in self.pool.posteriors]
        with working_precision(4 * digits):
            return {index: self._merit([moments[index] for moments in found]) for index in indices}

    def _merit(self, moments: Sequence[state.MeanAndVariance]) -> Ends:
        mean, variance = Enclosure.point(finite(self.step.shift)), Enclosure.point(Fraction(0))
        for weight, (means, variances) in zip(self.step.weights, moments, strict=True):
            mean, variance = _plus(mean, weight, means), _plus(variance, weight * weight, variances)
        score = arb(1) if self.rule.kind == "feasibility" else self.acquisition.score(_point(mean, variance))
        if not self.rule.on_log_scale:
            return enclosure(score).low, enclosure(score).high
        for output, own in zip(self.step.outputs, moments[1:], strict=True):
            if output.is_constraint:
                score *= output.constraint().score(_point(*own))
        low, high = score.lower(), score.upper()
        return enclosure(low.log()).low if low > 0 else -math.inf, enclosure(
            high.log()
        ).high if high > 0 else -math.inf

    @cached_property
    def _against_baseline(self) -> Floats:
        samples, model, size = self.rule.samples, self.step.surrogate, self.pool.size
        if samples is None or samples.baseline is None:
            raise TypeError("the rule has no baseline")
        points = ExactArray.joined([model.candidates, samples.baseline])
        posterior = required(posterior_at_candidates(asked_at(model, points)))
        loadings = _signed(monte_carlo.joint_loadings(posterior, size, posterior.prior.origin), self.rule)
        return monte_carlo.log_scores(
            loadings[:, :size], samples, _bests(loadings[:, size:], samples, self.rule)
        )


@np.errstate(all="ignore")
def _bests(baseline: Floats, samples: Samples, rule: Rule) -> Floats:
    """The ends of what each draw has to improve on: its best value in the baseline, plus ξ."""
    low, high = monte_carlo.sample_bounds(baseline, samples.draws.nearest).max(axis=1)
    return np.array([outward(low + below(finite(rule.xi)), -1), outward(high + above(finite(rule.xi)), 1)])


@np.errstate(all="ignore")
def merit_bounds(step: Snapshot, acquisition: Acquisition, moments: Sequence[Bounds], side: int) -> Floats:
    """A bound on each merit under an analytic rule, from the moments of each of the step's surrogates."""
    objective = objective_bounds(step, moments)
    if not acquisition.is_nonnegative:
        return acquisition.keys(objective, side)
    feasibility_alone = step.rule is not None and step.rule.kind == "feasibility"
    terms = [] if feasibility_alone else [acquisition.log_scores(objective, side)]
    for output, own in zip(step.outputs, moments[1:], strict=True):
        if output.is_constraint:
            terms.append(output.constraint().log_scores(own, side))
    total = terms[0]
    for term in terms[1:]:
        total = outward(total + term, side)
    return np.where(np.isnan(total), side * np.inf, total)


@np.errstate(all="ignore")
def objective_bounds(step: Snapshot, moments: Sequence[Bounds]) -> Bounds:
    """The outputs are independent, so means add with the weights, and variances with their squares."""
    if not step.is_weighted:
        return moments[0]
    ends = []
    for start, power in ((finite(step.shift), 1), (Fraction(0), 2)):
        for side, extreme, rounded in ((-1, np.minimum, below), (1, np.maximum, above)):
            total = np.full(len(moments[0].mean_low), rounded(start))
            for weight, own in zip(step.weights, moments, strict=True):
                if weight:
                    factors, values = (
                        (below(weight**power), above(weight**power)),
                        own[2 * power - 2 : 2 * power],
                    )
                    term = extreme.reduce([factor * value for factor in factors for value in values])
                    total = outward(total + outward(term, side), side)
            ends.append(np.where(np.isnan(total), side * np.inf, total))
    return Bounds(ends[0], ends[1], np.maximum(ends[2], 0), ends[3])


def _signed(ends: Floats, rule: Rule) -> Floats:
    return -ends[::-1] if rule.minimize else ends


def _plus(total: Enclosure, factor: Fraction, term: Enclosure) -> Enclosure:
    low, high = sorted((factor * term.low, factor * term.high))
    return Enclosure(total.low + low, total.high + high)


def _point(mean: Enclosure, variance: Enclosure) -> Point:
    deviation = nonnegative_sqrt(hull(ball(variance.low), ball(variance.high)))
    return Point(mean.low, hull(arb(0), ball(mean.width)), deviation)
