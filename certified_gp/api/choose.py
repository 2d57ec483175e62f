"""One certified pick from a list of points, for a posterior that the caller already has."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Any

from certified_gp.api.objective import Certifiable, Constraint, Objective
from certified_gp.domains.domain import PointList
from certified_gp.gp.model import ConditionedGP
from certified_gp.judging import words
from certified_gp.judging.judge import judge
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.lists.judging import best_score
from certified_gp.judging.lists.selection import Selection
from certified_gp.judging.model import Model, Output
from certified_gp.judging.question import ListQuestion, Question
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import finite
from certified_gp.records import Stop
from certified_gp.status import Reason, Status

_NONE_FEASIBLE = "product of the probabilities of feasibility, since no observation is feasible"


@dataclass(frozen=True)
class Choice(Certifiable):
    """With the status `complete`, `index` is the first of the given points that has the best score.

    `score` encloses the best score and `log_score` its natural logarithm, if it is proved positive. Where a
    tie stays undecided, the status is `acquisition-inconclusive`, and `index` is within `delta` of the best.
    With any other status there is no posterior, and no index.
    """

    status: Status
    reason: Reason | None
    message: str
    index: int | None = None
    delta: Fraction | None = None
    score: Enclosure | None = None
    log_score: Enclosure | None = None
    _found: Judgement[int] | None = field(default=None, repr=False, compare=False)
    _noun = "choice"


def choose(
    posterior: ConditionedGP | Sequence[ConditionedGP],
    acquisition: Any,
    points: Any,
    *,
    constraints: Iterable[Constraint] = (),
) -> Choice:
    """The best of the rows of `points` by `acquisition`, times each constraint's probability of feasibility.

    The posteriors are taken to be independent. With constraints, `best` defaults to the best observation that
    meets them all. If none does, the score is the probability of feasibility alone. A score of several
    outputs, such as a hypervolume, takes a list of posteriors.

    If the constraints were observed at other points than the objective, give `best` yourself, as in
    `EI(best=1.5)`.
    """
    objective, listed = Objective(posterior, acquisition, constraints), []
    for part in objective.posteriors:
        if isinstance(on_points := part.on(points), Stop):
            return Choice(on_points.reason.status, on_points.reason, on_points.message)
        listed.append(on_points)
    if not (size := listed[0].size):
        raise InputError("points: give at least one")
    # Anchors are not among the points, so they need the prior mean itself.
    outputs = tuple(
        Output.of(part, None if objective.rule.anchors and not callable(part.gp.mean) else own.prior.means)
        for part, own in zip(objective.posteriors, listed, strict=True)
    )
    score = objective.score(listed[0].prior.means)
    domain = PointList((listed[0].prior.points.take(slice(size)),) * len(listed))
    model, selection = Model(outputs, tuple(listed)), Selection.of(listed, score)
    question: ListQuestion = Question(model, score, domain, in_scores=bool(selection), selection=selection)
    found = judge(question)
    value, logarithm = best_score(question, found.pick)
    reason = Reason.COMPARISON_UNDECIDED if found.contenders else None
    is_ignored = objective.rule.outputs and set(score.outputs) == set(objective.limits)
    return Choice(
        reason.status if reason else Status.COMPLETE,
        reason,
        words.of_first_maximiser(found, _NONE_FEASIBLE if is_ignored else score.title, size),
        found.pick,
        None if (delta := found.in_scores.high) == math.inf else finite(delta),
        value,
        logarithm,
        replace(found, log_score=None if reason else logarithm, question=question.as_data()),
    )
