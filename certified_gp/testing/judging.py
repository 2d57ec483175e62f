"""Claims about means, variances and picks, each proved, refuted or left undecided."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

from certified_gp.judging.judge import judge
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.question import Question
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import Number, brief, nearest_float, round_down
from certified_gp.testing.truth import Truth

_REFINEMENTS = (20, 80, 400)
# Two errors that agree this closely are equally bad, and either may be named the worst.
_AS_BAD = Fraction(1001, 1000)

Numbering = Sequence[int] | None
"""The user's index of each candidate, where the problem holds only some of them."""


@dataclass(frozen=True)
class MomentClaim:
    """|value − truth| ≤ absolute + relative · truth. `relative` is for variances, which are not negative."""

    quantity: Literal["mean", "variance"]
    index: int
    value: Number
    absolute: Fraction
    relative: Fraction = Fraction(0)


@dataclass(frozen=True)
class PickClaim:
    """The pick is within `tolerance` of the best score or, with `least_index`, is the first maximiser.

    For EI and PI, the tolerance is on the logarithm of the score.
    """

    index: int
    tolerance: Fraction
    least_index: bool = False


@dataclass(frozen=True)
class Objection:
    """Why a claim is not proved. It rests on the observations and on the `involved` candidates alone.

    Without a `claim`, `index` names the candidate at fault. `quantities` lists what failed in a whole case.
    """

    message: str
    claim: MomentClaim | PickClaim | None = None
    involved: Sequence[int] | None = None
    undecided: bool = False
    index: int | None = None
    quantities: tuple[str, ...] = ()


class _Excess(NamedTuple):
    """Bounds on the error in units of the allowed error, so that a claim holds if it is at most 1."""

    low: Number
    high: Number
    truth: Enclosure


def judge_existence(truth: Truth) -> Objection | None:
    if truth.exists:
        return None
    reason = truth.stop.reason
    opening = "No posterior could be proved to exist" if reason.undecided else "There is no posterior"
    return Objection(
        f"{opening} ({reason.status}, {reason}). {truth.stop.message}", undecided=reason.undecided
    )


def moment_claims(
    truth: Truth,
    quantity: Literal["mean", "variance"],
    values: Sequence[Number],
    tolerance: Fraction,
    pointwise: bool = False,
) -> list[MomentClaim]:
    def allowed(index: int) -> tuple[Fraction, Fraction]:
        if pointwise:
            return Fraction(0), tolerance
        scale = truth.mean_scale if quantity == "mean" else truth.posterior.prior.total_variance(index)
        return tolerance * scale, Fraction(0)

    return [MomentClaim(quantity, index, value, *allowed(index)) for index, value in enumerate(values)]


def judge_moments(
    truth: Truth, claims: Sequence[MomentClaim], numbering: Numbering = None
) -> Objection | None:
    """The worst false claim, or else one that stays open. Only enclosures that matter are sharpened."""
    known = {"mean": truth.state.mean, "variance": truth.state.variance}
    excesses = [_excess(claim, known[claim.quantity][claim.index]) for claim in claims]
    for digits in _REFINEMENTS:
        worst = max(excess.low for excess in excesses)
        bar = worst * _AS_BAD if worst > 1 else 1
        unsettled = [position for position, excess in enumerate(excesses) if excess.high > bar]
        if not unsettled:
            break
        finer = truth.moments(sorted({claims[position].index for position in unsettled}), digits)
        for position in unsettled:
            claim = claims[position]
            excesses[position] = _excess(claim, finer[claim.index][claim.quantity == "variance"])
    false = [position for position, excess in enumerate(excesses) if excess.low > 1]
    if false:
        claim = claims[max(false, key=lambda position: excesses[position].low)]
        count = len({claims[position].index for position in false})
        others = f"\nIt is the worst of at least {count:,} candidates that fail." if count > 1 else ""
        message = f"{_subject(claim, numbering)} is wrong.\n{_figures(truth, claim)}{others}"
        return Objection(message, claim, [claim.index])
    for claim, excess in zip(claims, excesses, strict=True):
        if excess.high > 1:
            message = (
                f"{_subject(claim, numbering)} is neither proved right nor wrong: {_REFINEMENTS[-1]} digits "
                f"do not tell its error from the allowed one. Change the tolerance.\n{_figures(truth, claim)}"
            )
            return Objection(message, claim, [claim.index], undecided=True)
    return None


def _excess(claim: MomentClaim, truth: Enclosure) -> _Excess:
    if isinstance(claim.value, float):
        return _Excess(math.inf, math.inf, truth)
    error = _error(claim.value, truth)
    least, most = (claim.absolute + claim.relative * max(end, Fraction(0)) for end in (truth.low, truth.high))
    return _Excess(_ratio(error.low, most), _ratio(error.high, least), truth)


def _error(value: Fraction, truth: Enclosure) -> Enclosure:
    below, above = truth.low - value, value - truth.high
    return Enclosure(max(below, above, Fraction(0)), -min(below, above))


def _ratio(error: Fraction, allowed: Fraction) -> Number:
    return error / allowed if allowed else math.inf if error else error


def _subject(claim: MomentClaim, numbering: Numbering) -> str:
    return f"The {claim.quantity} of candidate {_named(claim.index, numbering)}"


def _named(index: int, numbering: Numbering) -> int:
    return index if numbering is None else numbering[index]


def _figures(truth: Truth, claim: MomentClaim) -> str:
    value = truth.moments([claim.index], _REFINEMENTS[0])[claim.index][claim.quantity == "variance"]
    rows = {
        "at": site(truth, claim.index),
        "got": repr(nearest_float(claim.value)),
        "true": shown(value, 17),
    }
    if not isinstance(claim.value, float):
        rows["error"] = shown(_error(claim.value, value), 3)
        rows["allowed"] = brief(claim.absolute + claim.relative * value.midpoint, 3)
    return aligned(rows)


def shown(value: Enclosure, digits: int) -> str:
    return str(value) if value.low <= 0 <= value.high else brief(value.midpoint, digits)


def site(truth: Truth, index: int) -> str:
    row = truth.problem.candidates.points.nearest[index].tolist()
    return f"x = ({', '.join(map(repr, row[:6]))}{', ...' if len(row) > 6 else ''})"


def aligned(rows: Mapping[str, str]) -> str:
    return "\n".join(f"  {name:<10}{text}" for name, text in rows.items())


def _shortfall(found: Judgement[int]) -> str:
    low, bounds = found.shortfall.low, found.shortfall.enclosure
    if isinstance(low, float):
        return "infinite, since the pick's score is 0 and the best is not"
    size = f"at least {brief(round_down(low, 4), 4)}" if bounds is None else shown(bounds, 4)
    return size + " in the natural logarithm of the score" * (found.in_logarithms is not None)


def judge_pick(truth: Truth, claim: PickClaim, numbering: Numbering = None) -> Objection | None:
    pick, selection = claim.index, truth.selection
    if not truth.is_eligible(pick):
        return Objection(f"The pick {pick} is not the index of a candidate that may be picked.", claim)
    found = judge(Question.carried(selection, pick, claim.tolerance))
    within = found.is_good
    if within and not claim.least_index:
        return None
    leaders = selection.maximiser().indices
    if leaders == [pick]:
        return None
    name, best = _named(pick, numbering), _named(leaders[0], numbering)
    involved = [pick, *leaders]
    if within is False:
        rows = {"pick": site(truth, pick), "best": site(truth, leaders[0])}
        rows["shortfall"] = _shortfall(found)
        rows["allowed"] = brief(claim.tolerance, 3)
        better = f"Candidate {best} has the best score"
        if len(leaders) > 1:
            better = f"The best score is among candidates {[_named(index, numbering) for index in leaders]}"
        return Objection(f"The pick, candidate {name}, is wrong. {better}.\n{aligned(rows)}", claim, involved)
    if claim.least_index and pick not in leaders:
        message = f"The pick, candidate {name}, is not the maximiser of least index."
        return Objection(message + (f" Candidate {best} is." if len(leaders) == 1 else ""), claim, involved)
    return Objection(
        f"The pick, candidate {name}, is neither proved right nor wrong: candidates "
        f"{sorted({_named(index, numbering) for index in involved})} could not be told apart within the "
        "precision budget. Allow a larger tolerance, or raise limits.max_precision.",
        claim,
        involved,
        undecided=True,
    )
