"""The true posterior and scores of one step, and the error allowances that are measured against them."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from certified_gp.acquisitions.score import BallMoments
from certified_gp.gp import state as enclose
from certified_gp.gp.model import required
from certified_gp.gp.moment_table import MomentTable
from certified_gp.gp.posterior import Posterior
from certified_gp.gp.state import MeanAndVariance
from certified_gp.judging.judge import judge
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.lists.selection import Selection
from certified_gp.judging.question import Question
from certified_gp.numbers.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.numbers.arithmetic.float_rounding import below
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import finite, floor_log
from certified_gp.records import State, Stop
from certified_gp.search.conditioning import posterior_of
from certified_gp.search.problem.problem import Problem
from certified_gp.search.selectors import selection_for
from certified_gp.status import Backend

MOMENTS = ("mean", "variance")
_FIRST_DIGITS = 4


class Truth:
    """The step that follows a problem's initial data. If there is none, `stop` says why.

    Where the problem holds only some of the user's candidates, `numbering` has the user's index of each.
    """

    def __init__(
        self, problem: Problem, backend: Backend = Backend.AUTO, numbering: Sequence[int] | None = None
    ) -> None:
        self.problem, self._found, self._numbering = problem, posterior_of(problem, backend), numbering
        self.stop = self._found if isinstance(self._found, Stop) else None
        self._moments: dict[int, dict[int, MeanAndVariance]] = {}

    def named(self, index: int) -> int:
        return index if self._numbering is None else self._numbering[index]

    def site(self, index: int) -> str:
        row = self.problem.candidates.points.nearest[index].tolist()
        return f"x = ({', '.join(map(repr, row[:6]))}{', ...' if len(row) > 6 else ''})"

    @property
    def posterior(self) -> Posterior:
        return required(self._found)

    @cached_property
    def state(self) -> State:
        return enclose.state(self.posterior, _FIRST_DIGITS)[0]

    @cached_property
    def table(self) -> MomentTable:
        return MomentTable(self.posterior)

    @cached_property
    def selection(self) -> Selection:
        return selection_for(self.problem, self.posterior, self.problem.initial_trace())

    @cached_property
    def first_maximiser(self) -> Judgement[int]:
        return judge(Question.carried(self.selection))

    def moments(self, indices: Sequence[int], digits: int) -> dict[int, MeanAndVariance]:
        known = self._moments.setdefault(digits, {})
        known |= enclose.moments(self.posterior, [index for index in indices if index not in known], digits)
        return {index: known[index] for index in indices}

    @cached_property
    def mean_scale(self) -> Fraction:
        """The largest magnitude among the observations and the prior and posterior means, to three digits."""
        given = [*(y for _, y in self.problem.initial_trace()), *map(finite, self.problem.mean.distinct())]
        rough = np.abs(self.state.mean.midpoints())
        largest = (self.state.mean[index].midpoint for index in np.flatnonzero(rough == rough.max()).tolist())
        return rounded(max(map(abs, [*given, *largest])))

    @cached_property
    def score_scale(self) -> Fraction:
        """The larger of the scores' range and the largest prior deviation, to three digits."""
        score, eligible = self.selection.acquisition, self.selection.eligible_indices().tolist()
        with working_precision(128):
            scores = [
                score.score(BallMoments.of(self.state.mean[i], self.state.variance[i])).mid()
                for i in eligible
            ]
            extent = enclosure(max(scores) - min(scores)).midpoint
        variance = max(map(self.posterior.prior.total_variance, eligible))
        return rounded(max(extent, square_root(variance).midpoint))

    def scale(self, quantity: str, index: int) -> Fraction:
        """What the error of a mean or a variance is measured on."""
        return self.mean_scale if quantity == "mean" else self.posterior.prior.total_variance(index)

    @np.errstate(all="ignore")
    def allowed_errors(self, quantity: str, tolerance: Fraction, pointwise: bool = False) -> Floats:
        """Lower bounds on the tolerance times each `scale` or, if `pointwise`, times each true variance."""
        if quantity == "mean":
            return np.full(self.table.size, below(tolerance * self.mean_scale))
        scales = self.table.variance if pointwise else self.table.prior_variance
        allowed: Floats = np.nextafter(below(tolerance) * scales[0], 0)
        return allowed.clip(min=0)


def square_root(value: Fraction) -> Enclosure:
    with working_precision(64):
        return enclosure(ball(value).sqrt())


def rounded(scale: Fraction) -> Fraction:
    """To three digits."""
    return scale and round(scale, 2 - floor_log(abs(scale), 10))
