"""A pick against a finite list (proofs/audit.md, lemmas U3 and U5).

A product of acquisitions is ordered exactly by a `Selection`, ties included. Any other score, and any
shortfall in logarithms, is enclosed by its `Heights`.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from certified_gp.acquisitions.score import finite_range
from certified_gp.judging.effort import Effort
from certified_gp.judging.judgement import Judgement, exactly
from certified_gp.judging.lists.heights import Heights, Standing
from certified_gp.judging.lists.selection import RELATIVE_WIDTH, SPARE_WORK, Selection
from certified_gp.judging.question import ListQuestion
from certified_gp.judging.shortfall import NONE, UNKNOWN, ZERO, Shortfall, finite_ends, lead
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import exact, finite, nearest_float

_NEGLIGIBLE = 5e-13  # in prior standard deviations, or in the logarithm
_DIGITS = (24, 96, 384)


def selection_of(question: ListQuestion) -> Selection | None:
    return question.selection or Selection.of(question.model.listed, question.score, question.domain.eligible)


def judge_list(question: ListQuestion, effort: Effort) -> Judgement[int]:
    if question.score.rest_of_batch is not None:
        raise InputError("a batch that was chosen jointly is judged against a box, so give one")
    selection, pick = selection_of(question), question.pick
    if pick is None:
        return _first_best(question) if selection is None else _first_good(question, selection)
    if question.domain.eligible is not None and not question.domain.eligible[pick]:
        raise InputError(f"candidate {pick} may not be picked")
    if effort.verdict_only and (bare := _bare(question, selection, pick)).is_good is not None:
        return bare
    if selection is None:
        standing = _refined(question, pick, UNKNOWN)
        return _ranked(_of_standing(question, standing), standing.rank)
    if not effort.ranks:
        needs_order = question.unit == "log" and not (question.tolerance and selection.rivals(pick))
        return _of_pick(question, selection, pick, selection.compare(pick, ZERO) if needs_order else UNKNOWN)
    crowded = len(selection.screened.indices) * len(selection.posterior.history.rows) > SPARE_WORK
    if not crowded or (found := _negligible(question, pick)) is None:
        leaders = selection.maximiser().indices
        known = NONE if leaders == [pick] else selection.compare(pick, ZERO)
        found = _of_pick(question, selection, pick, known)
        found = replace(found, best=leaders[0] if len(leaders) == 1 else None)
    return _ranked(found, lambda: selection.rank(pick))


def best_score(question: ListQuestion, leader: int) -> tuple[Enclosure | None, Enclosure | None]:
    """The best score, and its logarithm if that is proved finite. `leader` has about that score."""
    if (selection := selection_of(question)) is not None:
        best = selection.best().score
        return best.score, best.log
    standing, score = Standing(Heights(question), leader), question.score
    standing.refine(_DIGITS[0])
    low, high = map(nearest_float, standing.best_height())
    if high == math.inf or not (score.is_nonnegative or low > -math.inf):
        return None, None
    low, high = math.nextafter(low, -math.inf), math.nextafter(high, math.inf)
    logarithm = finite_range(low, high) if score.is_nonnegative else None
    return score.scores(low, high, dict.fromkeys(score.outputs, ZERO)), logarithm


def _judgement(question: ListQuestion, pick: int, shortfall: Shortfall, **parts: Any) -> Judgement[int]:
    return Judgement(pick, shortfall, exactly(question.tolerance), question=question, **parts)


def _bare(question: ListQuestion, selection: Selection | None, pick: int) -> Judgement[int]:
    """From the cheapest bounds that may decide the verdict. It names no rival."""
    if question.unit == "log":
        bounds = (heights := Heights(question)).bounds()
        best, own = bounds[:, heights.allowed].max(axis=1), bounds[:, pick]
        shortfall = Shortfall.between(*((exact(low), exact(high)) for low, high in (best, own)))
        return _judgement(question, pick, shortfall, delta=UNKNOWN)
    known = UNKNOWN if selection is None else selection.compare(pick, question.tolerance or ZERO)
    return _judgement(question, pick, known)


def _first_good(question: ListQuestion, selection: Selection) -> Judgement[int]:
    """A difference of scores is all that is bounded here, so a tolerance must be one."""
    if (tolerance := question.tolerance) is not None:
        if question.unit == "log":
            raise InputError("the first pick within a tolerance is found for a difference of scores only")
        if (pick := selection.first_within(tolerance)) is not None:
            return _in_scores(question, selection, pick, Shortfall.beside(tolerance, True))
    leaders, rung = selection.maximiser()
    if len(leaders) == 1:
        return _judgement(question, leaders[0], NONE, best=leaders[0], rung=rung)
    found = _in_scores(replace(question, in_scores=True), selection, leaders[0], UNKNOWN)
    return replace(found, contenders=tuple(leaders))


def _first_best(question: ListQuestion) -> Judgement[int]:
    """From heights alone, which prove no tie but that of equal points."""
    heights = Heights(question)
    allowed = np.flatnonzero(heights.allowed)
    standing = Standing(heights, int(allowed[heights.bounds()[0, allowed].argmax()]))
    standing.refine(_DIGITS[0])
    ends = {**standing.rivals, standing.pick: standing.own}
    twins = heights.twins(max(sorted(ends), key=lambda index: ends[index][0]))
    standing = _refined(question, int(allowed[twins[allowed].argmax()]), UNKNOWN)
    found = _of_standing(question, standing)
    contenders = () if found.best == found.pick else tuple(sorted({found.pick, *standing.rivals}))
    return replace(found, contenders=contenders)


def _of_pick(question: ListQuestion, selection: Selection, pick: int, known: Shortfall) -> Judgement[int]:
    """`known` says whether the pick is a maximiser, if that is proved already."""
    if question.unit == "log":
        return _of_standing(question, _refined(question, pick, known), known)
    if not known.high:
        return _judgement(question, pick, known)
    if question.tolerance is not None:
        known &= selection.compare(pick, question.tolerance)
    return _in_scores(question, selection, pick, known)


def _in_scores(question: ListQuestion, selection: Selection, pick: int, known: Shortfall) -> Judgement[int]:
    shortfall, rival, rung, is_sharp = selection.shortfall(pick)
    if known.is_strict and shortfall.low <= known.low:
        rival = selection.search_beyond(pick, finite(known.low))[0]
    return _judgement(question, pick, shortfall & known, rival=rival, rung=rung, is_sharp=is_sharp)


def _ranked(found: Judgement[int], bounds: Callable[[], tuple[int, int]]) -> Judgement[int]:
    """Bounds in doubles may order a pick that the shortfall leaves open, and the other way round."""
    low, high = bounds() if found.shortfall.high else (1, 1)
    if high == 1:
        return replace(found, shortfall=found.shortfall & NONE, delta=found.delta and NONE, rank=(1, 1))
    return replace(found, rank=(max(low, 1 + found.shortfall.is_positive), high))


def _negligible(question: ListQuestion, pick: int) -> Judgement[int] | None:
    """A shortfall that is too small to be worth ordering a crowd of near ties for."""
    standing = Standing(Heights(question), pick)
    unit = 1 if question.unit == "log" else np.sqrt(question.model.tables[0].prior_variance[0, pick])
    if standing.shortfall().high > float(_NEGLIGIBLE * unit):
        return None
    return found if (found := _of_standing(question, standing)).is_good else None


def _refined(question: ListQuestion, pick: int, known: Shortfall) -> Standing:
    standing = Standing(Heights(question), pick)
    rows = sum(len(posterior.history.rows) for posterior in question.model.listed)
    for digits in _DIGITS if known.high else ():
        found = standing.shortfall()
        # Among near ties, a first look in balls often still finds the maximiser.
        negligible = found.high <= _NEGLIGIBLE and (digits > _DIGITS[0] or known.is_positive)
        sharp = lead(found.high, found.low) <= RELATIVE_WIDTH * min(found.low, 1) or negligible
        decided = found.is_within(question.tolerance or ZERO) is not None
        if decided and (sharp or len(standing.rivals) * rows > SPARE_WORK):
            break
        standing.refine(digits)
    return standing


def _of_standing(question: ListQuestion, standing: Standing, known: Shortfall = UNKNOWN) -> Judgement[int]:
    is_logarithm, shortfall = question.score.is_nonnegative, standing.shortfall() & known
    if question.in_scores and is_logarithm:
        raise InputError(f"the tolerance of the {question.score.title} must be on its logarithm")
    # The point with the highest low end is the one that gave the shortfall its own.
    is_beaten = standing.shortfall().is_positive and shortfall.high
    return _judgement(
        question,
        standing.pick,
        shortfall.rounded(question.tolerance or ZERO),
        delta=shortfall.in_scores(standing.best_height()) if is_logarithm else None,
        log_score=finite_ends(*standing.own) if is_logarithm else None,
        best=standing.first_maximiser(shortfall),
        rival=max(standing.rivals, key=lambda index: standing.rivals[index][0]) if is_beaten else None,
    )
