"""Claims about picks. Each is a question for the judge."""

from collections.abc import Mapping
from fractions import Fraction

import numpy as np

from certified_gp.acquisitions.base import Acquisition
from certified_gp.acquisitions.score import BallMoments, Marginal, Score
from certified_gp.domains.domain import PointList
from certified_gp.gp.rungs.base import Bounds
from certified_gp.judging import words
from certified_gp.judging.judge import judge
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.question import ListQuestion, Question
from certified_gp.numbers.arithmetic.balls import arb
from certified_gp.numbers.arithmetic.float_rounding import above, outward
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.scalars import brief, exact_text
from certified_gp.testing.bands import Allowance
from certified_gp.testing.failures import OracleFailure, failure
from certified_gp.testing.quantities import CaseTruth
from certified_gp.testing.truth import Truth


class Favoured(Score):
    """The `inner` score, raised by the allowed errors at some points and lowered at the others (lemma O6).

    Output 1 tells which. It has no data, so its variance is the prior's, and its mean is 1 or −1.
    """

    outputs, has_balls = (0, 1), True

    def __init__(self, inner: Acquisition, allowance: Allowance) -> None:
        self.inner, self.allowance, self.is_nonnegative = inner, allowance, inner.is_nonnegative
        self.title = f"{inner.title}, with the allowed errors in the pick's favour"

    @np.errstate(all="ignore")
    def heights(self, marginals: Mapping[int, Marginal], side: int) -> Floats:
        """Where the errors work against this `side`, the inner score is itself a bound."""
        own, marks = marginals[0].moments, marginals[1].moments
        is_moved = side * marks.mean(side) > 0
        by_mean = np.where(is_moved, above(self.allowance.mean), 0)
        by_variance = np.where(is_moved, outward(above(self.allowance.variance) * marks.variance(1), 1), 0)
        means = (outward(own.mean(end) + end * by_mean, end) for end in (-1, 1))
        variances = (np.maximum(outward(own.variance(end) + end * by_variance, end), 0) for end in (-1, 1))
        return self.inner.heights({0: Marginal(Bounds(*means, *variances), marginals[0].origin)}, side)

    def ball(self, points: Mapping[int, BallMoments]) -> arb:
        side, _, deviation = points[1]
        return self.allowance.extreme(self.inner, points[0], deviation * deviation, int(side))


def excusing(truth: CaseTruth, pick: int, tolerance: Fraction) -> ListQuestion:
    """Could the errors that `tolerance` allows in a back end's numbers explain this pick?"""
    selection = truth.selection
    if selection.is_eligible(pick) and not selection.rivals(pick):  # as most picks, it needs no excuse
        return Question.carried(selection, pick, Fraction(0), in_scores=True)
    if (shortfall := truth.largest_shortfall(tolerance)) is not None:
        return Question.carried(selection, pick, shortfall)
    model, size = truth.twice, truth.posterior.size
    points, indices = model.listed[0].prior.points, np.arange(size + truth.count)
    eligible = (indices == pick) | ((indices >= size) & (indices != size + pick))
    score = Favoured(selection.acquisition, truth.allowance(tolerance))
    return Question(model, score, PointList((points, points), eligible), pick, 2 * tolerance)


def judge_pick(
    truth: Truth, pick: int, question: ListQuestion, least_index: bool = False
) -> OracleFailure | None:
    """With `least_index`, the pick must also be the first maximiser."""
    if truth.selection.is_eligible(pick):
        error = _objection(truth, judge(question), question, least_index)
    else:
        error = failure(True, f"The pick {pick} is not the index of a candidate that may be picked.")
        error.candidate = pick
    if error is not None:
        tolerance = exact_text(question.tolerance or Fraction(0))
        error.claim = {"index": pick, "tolerance": tolerance, "least_index": least_index}
    return error


def _objection(
    truth: Truth, found: Judgement[int], question: ListQuestion, least_index: bool
) -> OracleFailure | None:
    if found.is_good and not least_index:
        return None
    pick, leaders = found.pick, truth.first_maximiser.contenders or (truth.first_maximiser.pick,)
    if leaders == (pick,):
        return None
    is_miss, is_late = found.is_good is False, least_index and pick not in leaders
    figures = {
        "pick": truth.site(pick),
        "best": truth.site(leaders[0]),
        "shortfall": words.of_shortfall(found, question.score.title),
        "allowed": brief(found.allowed.high, 3),
    }
    claim = words.of_failed_test(found, truth.named(pick), [*map(truth.named, leaders)], is_late)
    error = failure(is_miss or is_late, claim, figures if is_miss else None)
    error.candidate, error.involved = truth.named(pick), (pick, *leaders)
    return error
