"""The verdict on a pick against a whole box (proofs/audit.md, lemma U9)."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

from certified_gp.acquisitions import Acquisition
from certified_gp.auditing.approx_witness import approx_merits, best_points
from certified_gp.auditing.coordinates import (
    Point,
    Space,
    as_seen,
    box_around,
    snapped,
    stray_column,
    transferred,
)
from certified_gp.auditing.decision import ZERO, Decision, decide, lead, with_shortfall
from certified_gp.auditing.pool import Pool, among, pool_of
from certified_gp.auditing.posteriors import added_variance, conditioned
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Snapshot
from certified_gp.auditing.verdicts import AuditVerdict
from certified_gp.domains.box import Box
from certified_gp.judging.boxes.claim import Claim
from certified_gp.judging.boxes.interpolation import Features
from certified_gp.judging.boxes.judging import Judgement, judge
from certified_gp.numbers.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, UndecidedError
from certified_gp.numbers.exact.scalars import Number, brief, finite, nearest_float

TOLERANCE = Fraction(1, 100)
# How far a library's rounding may move a coordinate, relative to the largest in its column.
_ROUNDING = {"float64": Fraction(1, 2**46), "float32": Fraction(1, 2**21)}
_NO_BOUND = "No bound over a whole box is known for this rule and model, so only a miss can be proved."


@dataclass(frozen=True)
class BoxDecision:
    """`best` is the best point found, as the kernel reads it. `why_open` goes with an undecided verdict.

    `is_local_maximum` says whether climbing from the pick gains little. It is a guess, or None.
    """

    decision: Decision
    best: Point
    why_open: str = ""
    is_local_maximum: bool | None = None
    claim: Claim | None = None


@np.errstate(all="ignore")
def decide_on_box(pool: Pool, rule: Rule, pick: int, budget: Fraction | None) -> BoxDecision:
    step, model = pool.step, pool.step.surrogate
    x, acquisition = model.candidates.row(pick), pool.acquisition(rule)
    rounding, known = _ROUNDING[step.library.precision], [model.x, model.candidates.take([pick])]
    space = as_seen(model.space or (), ExactArray.joined(known), rounding)
    box, tolerance = box_around(space), TOLERANCE if step.tolerance is None else finite(step.tolerance)
    _require_inside(space, box, x, rounding)
    # Constraints only lower a score, so a bound for the objective alone is a bound with them too.
    bounded = (
        model.slopes is None and not step.is_weighted and rule.samples is None and rule.kind != "feasibility"
    )

    def judged(within: Fraction, work: Fraction | None) -> Judgement:
        added, hints = added_variance(model).at(), model.candidates.nearest
        return judge(
            conditioned(model), acquisition, box, x, within, hints=hints, budget=work, added_variance=added
        )

    whole = judged(tolerance, budget) if bounded and step.is_plain else None
    if whole is not None and (whole.best_x == x or whole.best_x == snapped(space, whole.best_x)):
        return BoxDecision(
            _decision_of(whole, rule, tolerance),
            whole.best_x,
            whole.message,
            whole.is_local_maximum,
            whole.claim,
        )
    best = _witness(step, rule, acquisition, space, box, pick)
    duel = _duel(pool, rule, pick, best, tolerance)
    if bounded and whole is None:
        whole = judged(tolerance / 2, ZERO if duel.verdict is AuditVerdict.MISS else budget)
    decision = _bounded(duel, whole, rule, tolerance, step.is_plain)
    return BoxDecision(decision, best if duel.least_delta or duel.least_log_delta else x, _NO_BOUND)


def _require_inside(space: Space, box: Box, x: Point, rounding: Fraction) -> None:
    """A result names the pick by the nearest values of the space, so a verdict must not be about others."""
    if (stray := stray_column(space, box, x, rounding)) is not None:
        column, nearest = stray
        raise InputError(
            f"chosen: the pick is outside the box. The kernel reads {brief(x[column], 12)} in column "
            f"{column}, and the nearest value that the box allows there is {brief(nearest, 12)}"
        )


def _decision_of(found: Judgement, rule: Rule, tolerance: Fraction) -> Decision:
    return Decision(
        AuditVerdict(found.verdict),
        tolerance,
        delta=found.delta,
        least_delta=found.least_delta,
        log_delta=found.log_delta,
        least_log_delta=found.least_log_delta if rule.on_log_scale else None,
    )


def _witness(
    step: Snapshot, rule: Rule, acquisition: Acquisition, space: Space, box: Box, pick: int
) -> Point:
    """The point of the space that seems best."""
    points = [snapped(space, box.nearest(row)) for row in best_points(step, rule, acquisition, box, pick)]
    merits = approx_merits(step, rule, acquisition)(np.array([list(map(nearest_float, x)) for x in points]))
    return points[int(np.fmax(merits, -np.inf).argmax())]


def pick_and_rival(step: Snapshot, pick: int, rival: Point) -> Snapshot:
    """The step on a pool of two points: the pick, and then `rival` as the objective's kernel reads it."""
    space = step.surrogate.space or ()
    rows = [
        [model.candidates.row(pick), transferred(rival, space, model.space or ()) if position else rival]
        for position, model in enumerate(step.surrogates)
    ]
    return among(step, [ExactArray.of(pair) for pair in rows], 0)


def _duel(pool: Pool, rule: Rule, pick: int, rival: Point, tolerance: Fraction) -> Decision:
    if not rule.on_log_scale:
        # Only a miss is taken from this, so the tolerance may be too large but not too small.
        tolerance *= _largest_deviation(pool.step)
    # The default for `best` must stay that of the whole step.
    best = getattr(pool.acquisition(rule), "best", None) if rule.takes_best else None
    step = replace(pick_and_rival(pool.step, pick, rival), tolerance=tolerance, rule=replace(rule, best=best))
    if not isinstance(pair := pool_of(step), Pool):
        raise UndecidedError(f"there is no posterior at the best point found. {pair[1].message}")
    return decide(pair, replace(rule, best=best), 0)


def _largest_deviation(step: Snapshot) -> Fraction:
    """A bound on the objective's prior standard deviation in the whole box, as in lemma X8."""
    total = ZERO
    for weight, model in zip(step.weights, step.surrogates, strict=True):
        box = box_around(model.space or ())
        corner = [max(-low, high) for low, high in zip(box.low, box.high, strict=True)]
        variance = Features(model.kernel, box.dimension).variance_at(corner) + finite(
            model.added_variance.at()
        )
        total += (weight * finite(model.scale)) ** 2 * max(variance, ZERO)
    with working_precision(64):
        return enclosure(ball(total).sqrt()).high


def _bounded(
    duel: Decision, whole: Judgement | None, rule: Rule, tolerance: Fraction, same_rule: bool
) -> Decision:
    """The low end comes from the duel, and the high end from `whole`: a larger box, or no constraints."""
    missed = duel.verdict is AuditVerdict.MISS
    if not rule.on_log_scale:
        within = whole is not None and same_rule and whole.verdict == "within-tolerance"
        most = math.inf if whole is None or whole.delta is None else whole.delta.high
        verdict = (
            AuditVerdict.MISS
            if missed
            else AuditVerdict.WITHIN_TOLERANCE
            if within
            else AuditVerdict.UNDECIDED
        )
        decision = with_shortfall(
            Decision(verdict), rule, (ZERO, ZERO), (ZERO, ZERO), (duel.least_delta or ZERO, most)
        )
        return replace(decision, tolerance=tolerance)
    own = (-math.inf, math.inf) if duel.log_score is None else (duel.log_score.low, duel.log_score.high)
    least, ceiling = duel.least_log_delta or ZERO, _log_ceiling(whole, rule)
    most = max(lead(ceiling, own[0]), least)
    within = most <= tolerance
    verdict = (
        AuditVerdict.MISS if missed else AuditVerdict.WITHIN_TOLERANCE if within else AuditVerdict.UNDECIDED
    )
    decision = with_shortfall(
        Decision(verdict, tolerance), rule, own, (own[0], max(ceiling, own[0])), (least, most)
    )
    floor = duel.least_delta or ZERO
    delta = (
        None
        if decision.delta is None
        else replace(decision.delta, low=floor, high=max(floor, decision.delta.high))
    )
    return replace(decision, delta=delta, least_delta=floor)


def _log_ceiling(whole: Judgement | None, rule: Rule) -> Number:
    """A bound on the logarithm of every score in the box."""
    if whole is None or whole.maximum is None:
        return math.inf if rule.kind == "ei" else ZERO
    if not whole.maximum.high:
        return -math.inf
    with working_precision(64):
        return enclosure(ball(whole.maximum.high).log()).high
