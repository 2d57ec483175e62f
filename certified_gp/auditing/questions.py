"""From a snapshot to a question for the judge, in the user's units (proofs/audit.md, lemma U1)."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp.auditing.snapshot import Precision, Snapshot
from certified_gp.domains.axes import approx_doubles
from certified_gp.domains.domain import PointList, Space
from certified_gp.judging.lists.heights import Heights
from certified_gp.judging.model import Model
from certified_gp.judging.question import ListQuestion, Question
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, LimitError
from certified_gp.numbers.exact.scalars import brief, finite
from certified_gp.records import Stop
from certified_gp.search.certificates import as_problem
from certified_gp.search.conditioning import posterior_of

BOX_TOLERANCE = Fraction(1, 100)
RELATIVE_TOLERANCE = {"float64": Fraction(1, 10**9), "float32": Fraction(1, 10**4)}
LOG_TOLERANCE = {"float64": Fraction(1, 10**6), "float32": Fraction(1, 10**3)}
# How far a library's rounding may move a coordinate, relative to the largest in its column.
_ROUNDING = {"float64": Fraction(1, 2**46), "float32": Fraction(1, 2**21)}
# Two readings of one point are the same within this share of their column's extent.
_AGREEMENT = 1e-5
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


def question_of(snapshot: Snapshot, listed: ListQuestion, pick: int) -> Question[Any, Any]:
    """`listed` is about the candidates, and has no tolerance yet. The result is about the box, if any."""
    first, precision = snapshot.surrogate, snapshot.library.precision
    given = None if snapshot.tolerance is None else finite(snapshot.tolerance)
    if first.space is None:
        return replace(listed, tolerance=_default_tolerance(listed, precision) if given is None else given)
    rounding = _ROUNDING[precision]
    batch = listed.score.batch_with(first.candidates.row(pick))
    space = snapshot.space().as_seen(ExactArray.joined([first.x, ExactArray.of(batch)]), rounding)
    for point in batch:
        space.require_near(point, rounding)
    _require_agreement(snapshot, space, float(rounding))
    tolerance = BOX_TOLERANCE if given is None else given
    return Question(Model(listed.model.outputs), listed.score, space, batch[0], tolerance).about(batch)


def _default_tolerance(question: ListQuestion, precision: Precision) -> Fraction:
    if question.score.is_nonnegative:
        return LOG_TOLERANCE[precision]
    return Fraction(brief(RELATIVE_TOLERANCE[precision] * _scale_of(Heights(question)), 4))


@np.errstate(all="ignore")
def _require_agreement(snapshot: Snapshot, space: Space, rounding: float) -> None:
    """A verdict on a box rests on what the space says each output reads, so its candidates must agree."""
    points = snapshot.surrogate.candidates.nearest
    for position, own in enumerate(snapshot.surrogates[1:], 1):
        box, given = space.box_of(position), own.candidates.nearest
        read, moved = (space.approx_read_by(position, points * factor) for factor in (1, 1 + rounding))
        extent = np.ptp([*map(approx_doubles, (box.low, box.high)), *own.x.nearest], axis=0)
        room = _AGREEMENT * extent + np.abs(moved - read) + rounding * np.abs(read)
        for row, column in np.argwhere(np.abs(given - read) > room):
            raise InputError(
                f"outputs[{position - 1}]: candidate {row} has {given[row, column]:g} in column {column}, "
                f"but by this output's space it reads {read[row, column]:g} there. Give each parameter of "
                "that space the reads of this output's kernel"
            )


def with_observed_points(question: ListQuestion) -> ListQuestion | None:
    """The observed points follow the candidates. None if the model does not say how to score them."""
    first, (pool, *others) = question.model.outputs[0], question.domain.points
    if question.domain.eligible is not None or not len(first.x) or not all(map(pool.same_as, others)):
        return None
    outputs = []
    for output in question.model.outputs:
        if (
            output.kernel.has_table
            or not output.x.same_as(first.x)
            or len(added := output.added.distinct()) > 1
        ):
            return None
        if (mean := output.mean).shape:
            mean = ExactArray.joined([mean, mean.take(np.s_[len(pool) :])])
        outputs.append(replace(output, mean=mean, added=ExactArray.of(added[0])))
    points = (ExactArray.joined([pool, first.x]),) * len(outputs)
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
