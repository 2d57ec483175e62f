"""The true posterior and scores of one step, and the error allowances that are measured against them."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

from certified_gp.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.exact.enclosure import Enclosure
from certified_gp.exact.numbers import brief, finite, round_up
from certified_gp.gp import state as enclose
from certified_gp.gp.posterior import Posterior
from certified_gp.outcomes.records import State
from certified_gp.outcomes.status import Backend
from certified_gp.picking.selection import Selection
from certified_gp.problem.problem import Problem
from certified_gp.problem.selectors import Replay
from certified_gp.search.loop import Loop
from certified_gp.search.selectors import acquisition_for

_FIRST_DIGITS = 4


class Truth:
    """The step that follows a problem's initial data. Unless it `exists`, `stop` says why there is none."""

    def __init__(self, problem: Problem, backend: Backend = Backend.AUTO) -> None:
        # A replay with no picks ends the real loop just after its validation and its first solve.
        self._loop = Loop(problem.replace(selector=Replay([])), backend)
        self.problem, self.stop = problem, self._loop.ending()
        self.exists = self._loop.posterior is not None

    @property
    def posterior(self) -> Posterior:
        if self._loop.posterior is None:
            raise TypeError("there is no posterior")
        return self._loop.posterior

    @cached_property
    def state(self) -> State:
        return enclose.state(self.posterior, _FIRST_DIGITS)[0]

    @cached_property
    def selection(self) -> Selection:
        return Selection(self.posterior, acquisition_for(self.problem, self._loop.trace))

    def moments(self, indices: Sequence[int], digits: int) -> dict[int, tuple[Enclosure, Enclosure]]:
        return enclose.moments(self.posterior, indices, digits)[0]

    def is_eligible(self, index: int) -> bool:
        eligible = self.selection.acquisition.eligible
        return 0 <= index < self.posterior.prior.size and (eligible is None or bool(eligible[index]))

    @cached_property
    def mean_scale(self) -> Fraction:
        """The largest magnitude among the observations and the prior and posterior means, to three digits."""
        given = [*(y for _, y in self._loop.trace), *map(finite, self.problem.mean.distinct())]
        sizes = [*map(abs, given), *(abs(mean.midpoint) for mean in self.state.mean)]
        return Fraction(brief(max(sizes), 3))

    @cached_property
    def score_scale(self) -> Fraction:
        """The larger of the scores' range and the largest prior standard deviation, to three digits."""
        acquisition, prior = self.selection.acquisition, self.posterior.prior
        eligible = [index for index in range(prior.size) if self.is_eligible(index)]
        b = acquisition.coefficient_bounds().midpoint
        scores = [
            acquisition.sign * self.state.mean[i].midpoint + b * _root(self.state.variance[i].midpoint).low
            for i in eligible
        ]
        deviation = _root(max(map(prior.total_variance, eligible))).midpoint
        return Fraction(brief(max(max(scores) - min(scores), deviation), 3))

    def pick_tolerance(self, tolerance: Fraction) -> Fraction:
        """The most that a maximiser of scores from moments within `tolerance` can fall short (lemma O2)."""
        prior, deviation_error = self.posterior.prior, Fraction(0)
        for index in filter(self.is_eligible, range(prior.size)):
            if error := tolerance * prior.total_variance(index):
                error /= _root(max(error, self.state.variance[index].low)).low
                deviation_error = max(deviation_error, error)
        b = self.selection.acquisition.coefficient_bounds().high
        return round_up(2 * (tolerance * self.mean_scale + b * deviation_error), 1)


def _root(value: Fraction) -> Enclosure:
    with working_precision(64):
        return enclosure(ball(value).sqrt())
