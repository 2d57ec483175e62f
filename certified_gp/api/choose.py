"""One certified pick from a list of points, for a posterior that the caller already has."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from certified_gp.acquisitions.base import Acquisition, acquisition_of
from certified_gp.acquisitions.feasibility import Feasibility
from certified_gp.acquisitions.improvement import Improvement
from certified_gp.gp.model import ConditionedGP
from certified_gp.gp.posterior import Posterior
from certified_gp.judging.lists.selection import Selection
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.frozen import Frozen
from certified_gp.numbers.exact.scalars import exact_text, shorten
from certified_gp.records import Stop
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


def choose(
    posterior: ConditionedGP, acquisition: Any, points: Any, *, constraints: Iterable[Constraint] = ()
) -> Choice:
    """The best of the rows of `points` by `acquisition`, times each constraint's probability of feasibility.

    The posteriors are taken to be independent. With constraints, `best` defaults to the best observation that
    meets them all. If none does, the score is the probability of feasibility alone.
    """
    with located("acquisition"):
        rule = acquisition_of(acquisition)
    limits = list(constraints)
    if not all(isinstance(limit, Constraint) for limit in limits):
        raise InputError("constraints: give a list of certified_gp.Constraint(posterior, low=..., high=...)")
    limits = [limit.in_columns_of(_conditioned(posterior)) for limit in limits]
    found = []
    for model in (_conditioned(posterior), *(limit.posterior for limit in limits)):
        if isinstance(on_points := model.on(points), Stop):
            return Choice(on_points.reason.status, on_points.reason, on_points.message)
        found.append(on_points)
    if not found[0].size:
        raise InputError("points: give at least one")
    factors: list[tuple[Posterior, Acquisition]] = [
        (own, limit.feasibility) for own, limit in zip(found[1:], limits, strict=True)
    ]
    name = "product of the probabilities of feasibility, since no observation is feasible"
    if (resolved := _resolved(rule, posterior, found[0], limits)) is not None:
        factors.insert(0, (found[0], resolved))
        name = "constrained " * bool(limits) + rule.title
    return _chosen(Selection(*factors[0], constraints=factors[1:]), name)


def _chosen(selection: Selection, name: str) -> Choice:
    leaders, best = selection.maximiser().indices, selection.best().score
    among = f"among these {selection.posterior.size:,} points"
    if len(leaders) == 1:
        message = f"Point {leaders[0]} is proved to be the first {among} with the largest {name}."
        return Choice(Status.COMPLETE, None, message, leaders[0], Fraction(0), best.score, best.log)
    delta, reason = selection.shortfall(leaders[0])[0].delta, Reason.COMPARISON_UNDECIDED
    message = (
        f"Points {shorten(leaders)} could be neither ordered nor proved to tie. Point {leaders[0]} is within "
        f"δ = {exact_text(delta)} of the largest {name} {among}."
    )
    return Choice(reason.status, reason, message, leaders[0], delta, best.score, best.log)


def _resolved(
    rule: Acquisition, posterior: ConditionedGP, on_points: Posterior, limits: list[Constraint]
) -> Acquisition | None:
    """The rule with its default `best`, or None if there are constraints and no observation meets them."""
    observed = [y for y, _ in posterior.data]
    if limits and isinstance(rule, Improvement) and rule.best is None:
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
            return None
    return rule.given(observed, on_points.prior.means)


def _conditioned(given: Any) -> ConditionedGP:
    if not isinstance(given, ConditionedGP):
        raise InputError(f"posterior: {shorten(given)} is not what GP(...).condition(X, y) returns")
    return given
