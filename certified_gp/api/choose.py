"""One certified pick from a list of points, for a posterior that the caller already has."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from certified_gp.acquisitions.base import acquisition_of
from certified_gp.acquisitions.constrained import Certainty, Constrained
from certified_gp.acquisitions.feasibility import Feasibility
from certified_gp.acquisitions.score import Score, finite_range
from certified_gp.domains.domain import PointList
from certified_gp.formats.certificate import write_certificate
from certified_gp.gp.model import ConditionedGP
from certified_gp.judging import words
from certified_gp.judging.judge import judge
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.lists.heights import Heights, Standing
from certified_gp.judging.lists.judging import selection_of
from certified_gp.judging.model import Model, Output
from certified_gp.judging.question import ListQuestion, Question
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.frozen import Frozen
from certified_gp.numbers.exact.scalars import counted, finite, shorten
from certified_gp.records import Stop
from certified_gp.search.certificates import certificate_of
from certified_gp.status import Reason, Status


class Constraint(Frozen):
    """The requirement that the function which `posterior` models lies from `low` to `high`."""

    def __init__(self, posterior: ConditionedGP, low: Any = None, high: Any = None) -> None:
        self.posterior, self.feasibility = _conditioned(posterior), Feasibility(low, high)

    def in_columns_of(self, objective: ConditionedGP) -> "Constraint":
        """The same constraint, with its columns matched by name to those of the objective."""
        return Constraint(
            self.posterior.in_columns_of(objective), self.feasibility.low, self.feasibility.high
        )


@dataclass(frozen=True)
class Choice:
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

    def certificate(self) -> dict[str, Any]:
        """A self-contained certificate of the choice, which `certified_gp.check` verifies."""
        if self._found is None:
            raise InputError(f"there is no choice to certify, since the status is {self.status}")
        return certificate_of(self._found)

    def save_certificate(self, path: str | Path) -> None:
        write_certificate(self.certificate(), path)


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
    with located("acquisition"):
        rule = acquisition if isinstance(acquisition, Score) else acquisition_of(acquisition)
    parts = list(
        map(_conditioned, posterior if isinstance(posterior, list | tuple) and posterior else [posterior])
    )
    if (read := max(rule.outputs, default=0) + 1) != len(parts):
        raise InputError(f"posterior: the {rule.title} reads {counted(read, 'posterior')}")
    limits, found = aligned(constraints, parts[0]), []
    models = [*(part.in_columns_of(parts[0]) for part in parts), *(limit.posterior for limit in limits)]
    for model in models:
        if isinstance(on_points := model.on(points), Stop):
            return Choice(on_points.reason.status, on_points.reason, on_points.message)
        found.append(on_points)
    if not found[0].size:
        raise InputError("points: give at least one")
    # Anchors are not among the points, so they need the prior mean itself.
    outputs = tuple(
        Output.of(model, None if rule.anchors and not callable(model.gp.mean) else own.prior.means)
        for model, own in zip(models, found, strict=True)
    )
    score, title = constrained_score(rule, parts[0], found[0].prior.means, limits, len(parts))
    domain = PointList((found[0].prior.points.take(slice(found[0].size)),) * len(found))
    question: ListQuestion = Question(Model(outputs, tuple(found)), score, domain)
    question = replace(question, in_scores=score.factors() is not None)
    selection = selection_of(question)
    chosen = judge(replace(question, selection=selection))
    best = selection and selection.best().score
    reason = Reason.COMPARISON_UNDECIDED if chosen.contenders else None
    value, logarithm = (
        (best.score, best.log) if best else (None, None) if selection else _best_score(question, chosen)
    )
    return Choice(
        reason.status if reason else Status.COMPLETE,
        reason,
        words.of_first_maximiser(chosen, title or score.title, found[0].size),
        chosen.pick,
        None if (delta := chosen.in_scores.high) == math.inf else finite(delta),
        value,
        logarithm,
        replace(chosen, log_score=None if reason else logarithm, question=question.as_data()),
    )


def _best_score(question: ListQuestion, chosen: Judgement[int]) -> tuple[Enclosure | None, Enclosure | None]:
    standing, score = Standing(Heights(question), chosen.pick), question.score
    standing.refine(24)
    low, high = map(float, standing.best_height())
    if high == math.inf or not (score.is_nonnegative or low > -math.inf):
        return None, None
    low, high = math.nextafter(low, -math.inf), math.nextafter(high, math.inf)
    return score.scores(low, high, dict.fromkeys(score.outputs, Fraction(0))), finite_range(
        low, high
    ) if score.is_nonnegative else None


def aligned(constraints: Any, objective: ConditionedGP) -> list[Constraint]:
    limits = list(constraints) if isinstance(constraints, Iterable) else [None]
    if not all(isinstance(limit, Constraint) for limit in limits):
        raise InputError("constraints: give a list of certified_gp.Constraint(posterior, low=..., high=...)")
    return [limit.in_columns_of(_conditioned(objective)) for limit in limits if limit]


def constrained_score(
    rule: Score, posterior: ConditionedGP, means: ExactArray, limits: list[Constraint], first: int = 1
) -> tuple[Score, str]:
    """The score with its default `best`, and its title if that needs a reason.

    `means` are the objective's prior means, and the constraints are the outputs from the `first` on.
    """
    observed = [y for y, _ in posterior.data]
    if not limits:
        return rule.given(observed, means), ""
    bounds = {j: (limit.feasibility.low, limit.feasibility.high) for j, limit in enumerate(limits, first)}
    if not rule.is_complete:
        if not all(limit.posterior.x.same_as(posterior.x) for limit in limits):
            raise InputError(
                "acquisition: the constraints were observed at other points than the objective, so the best "
                "feasible observation is not known. Give it, as in EI(best=1.5)"
            )
        observed = [
            y
            for row, y in enumerate(observed)
            if all(limit.feasibility.holds(limit.posterior.data[row][0]) for limit in limits)
        ]
        if not observed:
            title = "product of the probabilities of feasibility, since no observation is feasible"
            return Constrained(Certainty(), bounds), title
    return Constrained(rule.given(observed, means), bounds), ""


def _conditioned(given: Any) -> ConditionedGP:
    if not isinstance(given, ConditionedGP):
        raise InputError(f"posterior: {shorten(given)} is not what GP(...).condition(X, y) returns")
    return given
