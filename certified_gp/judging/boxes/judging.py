"""A pick against a whole space (proofs/audit.md, lemma U9), or the search for a pick."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp.domains.axes import approx_doubles, axes_of
from certified_gp.domains.linear import Point
from certified_gp.judging.boxes.batches import better_batch
from certified_gp.judging.boxes.claim import ROOM, Claim
from certified_gp.judging.boxes.forecast import Goal, long_axes
from certified_gp.judging.boxes.scoring import Scored, Scorer
from certified_gp.judging.boxes.search import prove
from certified_gp.judging.boxes.witnesses import Witnesses
from certified_gp.judging.effort import BUDGET, Effort, Ending, reporter
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.question import BoxQuestion
from certified_gp.judging.shortfall import ZERO, Ends, Shortfall, finite_ends
from certified_gp.judging.words import OPEN_BATCH
from certified_gp.numbers.arithmetic.float_rounding import below
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import exact

_AFTER_A_MISS = 1 / 32  # of the budget, which can then only tighten δ
_LEAST_LOCAL_SEARCH, _SHORT_SEARCH = 300_000, 10_000


def approx_best_if_too_wide(question: BoxQuestion, effort: Effort) -> Point | None:
    """From a short local search, if the box has so many columns that no proof would be begun."""
    if not effort.stops_early or question.domain.box.dimension <= effort.most_axes:
        return None
    scorer = Scorer(question.model, question.model.completed(question.score), question.domain)
    if len(long_axes(axes_of(scorer.box, scorer.read))) <= effort.most_axes:
        return None
    witnesses = Witnesses(scorer, question.tolerance or ZERO, _SHORT_SEARCH, reporter(False))
    return witnesses.leading(*witnesses.explore(np.zeros((0, scorer.box.dimension)), is_short=True))[0]


def judge_box(question: BoxQuestion, effort: Effort) -> Judgement[Point]:
    space, pick, tolerance = question.domain, question.pick, question.tolerance or ZERO
    scorer, progress = Scorer(question.model, question.score, space), reporter(effort.progress)
    # A budget of 0 still looks for a miss, so the local search always has one.
    local_budget = max(effort.budget, _LEAST_LOCAL_SEARCH if pick is None else BUDGET)
    witnesses = Witnesses(scorer, tolerance, local_budget, progress)
    if question.score.rest_of_batch is not None:
        return _of_batch(question, scorer, witnesses)
    allowed, nearest = scorer.in_heights(tolerance), [] if pick is None else [space.nearest(pick)]
    if effort.proved is None:
        starts = np.array(list(map(approx_doubles, nearest))).reshape(-1, space.box.dimension)
        maxima, rough = witnesses.explore(starts, effort.hints)
        guesses = witnesses.leading(maxima, rough)
    else:
        guesses, rough = [effort.proved.x], np.array([-math.inf])
    picked = None
    if pick is None:
        witnesses.begin(guesses, [])
    else:
        points = [pick, space.rounded(pick), *nearest]
        scored = {each.x: each for each in witnesses.begin(guesses, list(dict.fromkeys(points)))}
        picked, rounded, permitted = (scored[point] for point in points)
        if rounded is not picked and Shortfall.between(picked.ends, rounded.ends).is_within(allowed) is False:
            raise InputError(
                "chosen: the pick is outside the box. It is near an allowed point, but scores more than that "
                "point by over the tolerance, so it is no rounding of it"
            )
        witnesses.best = max([permitted, witnesses.best], key=lambda item: item.low)

    def aim(best: Scored) -> Goal:
        low, share = best.low, 1.0
        if picked is not None:
            missed = Shortfall.between((exact(best.low), math.inf), picked.ends).is_within(allowed) is False
            low, share = (best.low, _AFTER_A_MISS) if missed else (picked.low, 1)
        target = below(Fraction(low) + allowed.low * (1 - ROOM)) if low > -math.inf else low
        return Goal(target, share * effort.budget)

    proof = effort.proved.proof if effort.proved else prove(scorer, witnesses, aim, effort, progress)
    best, own = witnesses.best, picked or witnesses.best
    top = exact(best.low), exact(proof.height)
    shortfall = Shortfall.between(top, own.ends)
    is_allowed = nearest == [own.x]
    claim = Claim.of(scorer, own if is_allowed and shortfall.is_within(allowed) else best, proof, tolerance)
    if picked is None and claim is not None:
        shortfall = claim.shortfall
    return _judgement(
        question,
        scorer,
        own,
        top,
        shortfall,
        (proof.ending or Ending.PRECISION).value,
        best=best.x if best.low > own.high else own.x,
        is_local_maximum=float(rough[0]) - own.high <= allowed.high,
        searched=(witnesses.search.points_scored, witnesses.search.climbs),
        claim=claim,
    )


def _of_batch(question: BoxQuestion, scorer: Scorer, witnesses: Witnesses) -> Judgement[Point]:
    if question.pick is None:
        raise InputError("a batch that is chosen jointly can be judged, but its maximum cannot be proved")
    chosen = question.score.batch_with(question.pick)
    [own] = scorer.scored([question.pick], witnesses.width)
    allowed = scorer.in_heights(question.tolerance or ZERO)
    batch, rival = better_batch(scorer, witnesses, chosen, float(allowed.high))
    shortfall = Shortfall.between(top := (exact(rival.low), math.inf), own.ends)
    best = batch if shortfall.is_positive else chosen
    return _judgement(question, scorer, own, top, shortfall, OPEN_BATCH, best=best[0], best_batch=best)


def _judgement(
    question: BoxQuestion,
    scorer: Scorer,
    own: Scored,
    top: Ends,
    shortfall: Shortfall,
    advice: str,
    **parts: Any,
) -> Judgement[Point]:
    """`top` bounds the best height, and the `advice` is for a verdict that stays open."""
    allowed = scorer.in_heights(question.tolerance or ZERO)
    if question.score.is_nonnegative:
        parts |= {"delta": shortfall.in_scores(top), "log_score": finite_ends(*own.ends)}
    why_open, work = advice * (shortfall.is_within(allowed) is None), math.ceil(scorer.work)
    return Judgement(own.x, shortfall, allowed, why_open=why_open, work=work, question=question, **parts)
