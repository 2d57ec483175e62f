"""From a snapshot to a question for the judge, in the user's units (proofs/audit.md, lemma U1)."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from certified_gp.auditing.snapshot import Snapshot
from certified_gp.domains.domain import PointList, Space
from certified_gp.judging.lists.heights import Heights
from certified_gp.judging.model import Model
from certified_gp.judging.question import BoxQuestion, ListQuestion, Question
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import LimitError
from certified_gp.numbers.exact.scalars import brief, finite
from certified_gp.records import Stop
from certified_gp.search.certificates import as_problem
from certified_gp.search.conditioning import posterior_of

BOX_TOLERANCE = Fraction(1, 100)
RELATIVE_TOLERANCE = {"float64": Fraction(1, 10**9), "float32": Fraction(1, 10**4)}
LOG_TOLERANCE = {"float64": Fraction(1, 10**6), "float32": Fraction(1, 10**3)}
# How far a library's rounding may move a coordinate, relative to the largest in its column.
_ROUNDING = {"float64": Fraction(1, 2**46), "float32": Fraction(1, 2**21)}
_RANGE_ACCURACY = 1e-4
_EXTREMES, _RANGE_DIGITS = 16, 40


def listed_on(model: Model, points: Sequence[ExactArray]) -> Model | tuple[int, Stop]:
    """The model with its posteriors at the points, or the first output that has none, and why."""
    posteriors = []
    for position, (output, own) in enumerate(zip(model.outputs, points, strict=True)):
        found = posterior_of(as_problem(output, own)) if output.kernel.has_table else output.on(own)
        if isinstance(found, Stop):
            return position, found
        posteriors.append(found)
    return Model(model.outputs, tuple(posteriors))


def about_pool(snapshot: Snapshot, question: ListQuestion, pick: int) -> ListQuestion:
    precision = snapshot.library.precision
    if snapshot.tolerance is not None:
        tolerance = finite(snapshot.tolerance)
    elif question.score.is_nonnegative:
        tolerance = LOG_TOLERANCE[precision]
    else:
        tolerance = Fraction(brief(RELATIVE_TOLERANCE[precision] * _scale_of(Heights(question)), 4))
    return replace(question, pick=pick, tolerance=tolerance)


def about_box(snapshot: Snapshot, question: ListQuestion, pick: int) -> BoxQuestion:
    """A result names the pick by the nearest values of the space, so one that is far from it is refused."""
    first, rounding = snapshot.surrogate, _ROUNDING[snapshot.library.precision]
    readings = [each.space or () for each in snapshot.surrogates]
    space = Space.of(readings, snapshot.source, snapshot.restrictions)
    space = space.as_seen(ExactArray.joined([first.x, first.candidates.take([pick])]), rounding)
    x = space.admitted(first.candidates.row(pick), rounding)
    tolerance = BOX_TOLERANCE if snapshot.tolerance is None else finite(snapshot.tolerance)
    return Question(Model(question.model.outputs), question.score, space, x, tolerance)


def with_observed_points(question: ListQuestion) -> ListQuestion | None:
    """The observed points follow the candidates. None if the model does not say how to score them."""
    outputs, first, size = [], question.model.outputs[0], len(question.domain.points[0])
    for output, own in zip(question.model.outputs, question.domain.points, strict=True):
        alike = own.same_as(question.domain.points[0]) and output.x.same_as(first.x)
        if (
            not alike
            or question.domain.eligible is not None
            or not len(output.x)
            or len(added := output.added.distinct()) > 1
            or output.kernel.has_table
        ):
            return None
        mean = (
            ExactArray.joined([output.mean, output.mean.take(np.s_[size:])])
            if output.mean.shape
            else output.mean
        )
        outputs.append(replace(output, mean=mean, added=ExactArray.of(added[0])))
    points = (ExactArray.joined([question.domain.points[0], first.x]),) * len(outputs)
    model = listed_on(Model(tuple(outputs)), points)
    return replace(question, model=model, domain=PointList(points)) if isinstance(model, Model) else None


def _scale_of(heights: Heights) -> Fraction:
    """The larger of the scores' range and the largest prior standard deviation, to about four digits."""
    # The high end of a variance has a floor, which would be too generous for a model of a tiny scale.
    deviation = approx_prior_deviation(heights, side=-1)
    while True:
        low, high = heights.bounds()
        least = max(float(low.max()) - float(high.min()), deviation)
        most, slack = max(float(high.max()) - float(low.min()), deviation), _RANGE_ACCURACY * least
        if not np.isfinite(most):
            raise LimitError("the scores are past the range of doubles, so give a tolerance")
        wanted = (high > float(low.max()) + slack / 2) | (low < float(high.min()) - slack / 2)
        if most <= least + slack:
            return Fraction(least)
        if not sum(table.sharpen(wanted, high - low) for table in heights.tables):
            # Doubles blur scores that are far larger than their range, so the extremes are taken in balls.
            order = np.argsort(low, kind="stable")
            extremes = sorted({*order[:_EXTREMES].tolist(), *order[-_EXTREMES:].tolist()})
            lows, highs = zip(*heights.finely(extremes, _RANGE_DIGITS).values(), strict=True)
            return max(Fraction(least), finite(max(lows)) - finite(min(highs)))


@np.errstate(all="ignore")
def approx_prior_deviation(heights: Heights, side: int = 1) -> float:
    """The score's largest prior standard deviation in the list, from above (1) or from below (−1)."""
    variances = {j: heights.model.tables[j].prior_variance[int(side > 0)] for j in heights.score.outputs}
    return float(np.sqrt(np.max(np.asarray(heights.score.prior_variance(variances), dtype=np.float64))))
