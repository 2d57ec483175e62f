"""Whose a miss is. The library's scores are compared with the true ones in floats, which proves nothing."""

import math
from typing import Any, NamedTuple

import numpy as np

from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Snapshot
from certified_gp.auditing.verdicts import Blame
from certified_gp.domains.domain import Space
from certified_gp.judging.boxes.faces import Faces
from certified_gp.judging.judgement import Judgement
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.scalars import nearest_float


class Evidence(NamedTuple):
    """`error` is the largest error of the library's scores, as a multiple of the size of the miss.

    `preferred` is a candidate that the library itself scores above the pick by more than the tolerance.
    """

    blame: Blame | None
    error: float = math.nan
    preferred: int | None = None
    underflow: bool = False


@np.errstate(all="ignore")
def weigh(snapshot: Snapshot, rule: Rule, pick: int, found: Judgement[Any], bounds: Floats) -> Evidence:
    """`bounds` hold the true heights of the candidates."""
    if snapshot.deliberate is not None:
        return Evidence(Blame.DELIBERATE)
    if (given := library_heights(snapshot)) is None:
        return Evidence(None)
    eligible = snapshot.eligible
    if found.question is not None and isinstance(space := found.question.domain, Space) and space.box.rows:
        eligible = ~Faces(space.box).broken(snapshot.surrogate.candidates)
    if eligible is not None:
        # The pick's own numbers take the place of those of the points that could not be picked.
        rows = np.where(eligible, range(len(eligible)), pick)
        given, bounds = given[rows], bounds[:, rows]
    true = bounds[1]
    least = nearest_float(found.shortfall.low)
    best = float(np.fmax(true[pick] + min(least, 1e300), bounds[0].max()))
    plain = rule.score.is_nonnegative and snapshot.predictions.scores is not None and not rule.log_scores
    if plain and best < math.log(np.finfo(snapshot.library.precision).smallest_normal):
        return Evidence(Blame.ARITHMETIC, underflow=True)
    on_box, leader = snapshot.surrogate.space is not None, int(np.fmax(given, -np.inf).argmax())
    beyond = not on_box and given[leader] - given[pick] > nearest_float(found.allowed.high)
    given, true, miss = given - best, true - best, least
    if rule.score.is_nonnegative:
        # On the scores' own scale, an error where the score is negligible is negligible too.
        given, true, miss = np.exp(given), np.exp(true), -math.expm1(-least)
    error = float(np.nan_to_num(np.abs(given - true), nan=np.inf, posinf=np.inf).max() / np.float64(miss))
    if snapshot.chosen is None:
        return Evidence(Blame.ARITHMETIC, error)
    # Either the library's own scores show most of the miss, or they are too good to have hidden it.
    passed_over = given[leader] - given[pick] >= miss / 2 and (on_box or beyond)
    blame = Blame.OPTIMISER if passed_over or (on_box and error < 0.5) else Blame.ARITHMETIC
    return Evidence(blame, error, leader if beyond else None)


@np.errstate(all="ignore")
def library_heights(snapshot: Snapshot) -> Floats | None:
    """The library's scores on the scale of the tolerance: their logarithms, if they are never negative."""
    scores, rule = snapshot.library_scores(), snapshot.rule
    if scores is None or rule is None or not rule.score.is_nonnegative:
        return scores
    return scores if rule.log_scores or snapshot.predictions.scores is None else np.log(np.maximum(scores, 0))
