"""The true posterior and scores of one step, and the error allowances that are measured against them."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from certified_gp.gp import state as enclose
from certified_gp.gp.model import required
from certified_gp.gp.posterior import Posterior
from certified_gp.judging.lists.selection import Selection
from certified_gp.numbers.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import brief, finite, round_up
from certified_gp.records import State, Stop
from certified_gp.search.conditioning import initial_trace, posterior_of
from certified_gp.search.problem.problem import Problem
from certified_gp.search.selectors import selection_for
from certified_gp.status import Backend

_FIRST_DIGITS = 4


class Truth:
    """The step that follows a problem's initial data. Unless it `exists`, `stop` says why there is none."""

    def __init__(self, problem: Problem, backend: Backend = Backend.AUTO) -> None:
        self.problem, self._found = problem, posterior_of(problem, backend)
        self._moments: dict[int, dict[int, tuple[Enclosure, Enclosure]]] = {}
        self.exists = not isinstance(self._found, Stop)

    @property
    def stop(self) -> Stop:
        if not isinstance(self._found, Stop):
            raise TypeError("there is a posterior")
        return self._found

    @property
    def posterior(self) -> Posterior:
        return required(self._found)

    @cached_property
    def state(self) -> State:
        return enclose.state(self.posterior, _FIRST_DIGITS)[0]

    @cached_property
    def selection(self) -> Selection:
        return selection_for(self.problem, self.posterior, initial_trace(self.problem))

    def moments(self, indices: Sequence[int], digits: int) -> dict[int, tuple[Enclosure, Enclosure]]:
        known = self._moments.setdefault(digits, {})
        known |= enclose.moments(self.posterior, [index for index in indices if index not in known], digits)
        return {index: known[index] for index in indices}

    def is_eligible(self, index: int) -> bool:
        return self.selection.is_eligible(index)

    @cached_property
    def mean_scale(self) -> Fraction:
        """The largest magnitude among the observations and the prior and posterior means, to three digits."""
        given = [*(y for _, y in initial_trace(self.problem)), *map(finite, self.problem.mean.distinct())]
        rough = np.abs(self.state.mean.midpoints())
        largest = (self.state.mean[index].midpoint for index in np.flatnonzero(rough == rough.max()).tolist())
        sizes = map(abs, [*given, *largest])
        return Fraction(brief(max(sizes), 3))

    @cached_property
    def score_scale(self) -> Fraction:
        """For UCB, the larger of the scores' range and the largest prior deviation, to three digits."""
        acquisition, prior = self.selection.acquisition, self.posterior.prior
        eligible = [index for index in range(prior.size) if self.is_eligible(index)]
        b = acquisition.coefficient_bounds().midpoint
        scores = [
            acquisition.sign * self.state.mean[i].midpoint
            + b * square_root(self.state.variance[i].midpoint).low
            for i in eligible
        ]
        deviation = square_root(max(map(prior.total_variance, eligible))).midpoint
        return Fraction(brief(max(max(scores) - min(scores), deviation), 3))

    def pick_tolerance(self, tolerance: Fraction) -> Fraction:
        """The most that a maximiser of UCB from moments within `tolerance` can fall short (lemma O2)."""
        prior, variances = self.posterior.prior, self.state.variance
        eligible = list(filter(self.is_eligible, range(prior.size)))
        errors = ((tolerance * prior.total_variance(index), variances[index].low) for index in eligible)
        squared = max(
            (error * error / max(error, low) for error, low in errors if error), default=Fraction(0)
        )
        deviation_error = square_root(squared).high
        b = self.selection.acquisition.coefficient_bounds().high
        return round_up(2 * (tolerance * self.mean_scale + b * deviation_error), 1)


def square_root(value: Fraction) -> Enclosure:
    with working_precision(64):
        return enclosure(ball(value).sqrt())
