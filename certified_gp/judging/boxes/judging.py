"""One pick against a whole box: proved within a tolerance, proved beaten by a witness, or undecided."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal

import numpy as np

from certified_gp.acquisitions import Acquisition
from certified_gp.domains.axes import approx_doubles
from certified_gp.domains.box import Box
from certified_gp.gp.model import ConditionedGP
from certified_gp.judging.boxes.claim import ROOM, Claim
from certified_gp.judging.boxes.effort import ADVICE, amount, reporter
from certified_gp.judging.boxes.scoring import Scored, Scorer
from certified_gp.judging.boxes.search import MEMORY, Ending, Goal, prove
from certified_gp.judging.boxes.witnesses import Witnesses
from certified_gp.numbers.arithmetic.float_rounding import below
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import located

BUDGET = 2_000_000
_AFTER_A_MISS = 1 / 32  # of the budget, which can then only tighten δ
_ZERO = Fraction(0)


@dataclass(frozen=True, eq=False)
class Judgement:
    """δ is how far the pick's score is below the maximum, and log δ is the logarithm of their ratio.

    Both count the pick as a point of the box, so neither is negative. `maximum` and `delta` are None only for
    a kernel that no theorem makes PSD. `log_delta` also needs a pick with a proved positive EI or PI.
    `is_local_maximum` is a guess: it says that a climb from the pick gains less than the tolerance.
    """

    verdict: Literal["within-tolerance", "miss", "undecided"]
    pick_value: Enclosure
    best_x: tuple[Fraction, ...]
    best_value: Enclosure
    maximum: Enclosure | None
    delta: Enclosure | None
    log_delta: Enclosure | None
    least_delta: Fraction
    least_log_delta: Fraction
    is_local_maximum: bool
    work: int
    message: str
    claim: Claim | None = field(repr=False)
    """It has a `certificate()`. Its point is the pick, if that is in the box and within the tolerance."""


def judge(
    posterior: ConditionedGP,
    acquisition: Acquisition,
    box: Box,
    pick: Any,
    tolerance: Any = Fraction(1, 100),
    *,
    hints: Any = None,
    budget: Any = None,
    added_variance: Any = 0,
    progress: bool | Callable[[float, float, int], Any] = False,
) -> Judgement:
    """`hints` are further points to try. With a `budget` of 0, only the local search is made."""
    tolerance, budget = amount("tolerance", tolerance), amount("budget", BUDGET if budget is None else budget)
    scorer = Scorer(posterior, acquisition, box, amount("added_variance", added_variance))
    with located("the pick"):
        point = box.point(pick)
    witnesses, allowed = Witnesses(scorer, tolerance), scorer.in_heights(tolerance)
    starts = np.reshape([] if hints is None else hints, (-1, box.dimension)).astype(np.float64)
    points, heights = witnesses.explore(approx_doubles(box.nearest(point))[None], starts)
    [picked] = witnesses.begin(points, heights, [point])

    def beats_pick(rival: Scored) -> bool:
        return _lead(rival.low, picked.high) > allowed.high

    def aim(best: Scored) -> Goal:
        low, share = (best.low, _AFTER_A_MISS) if beats_pick(best) else (picked.low, 1)
        return Goal(
            below(Fraction(low) + allowed.low * (1 - ROOM)) if low > -math.inf else low, share * budget
        )

    proof = prove(scorer, witnesses, aim, MEMORY, reporter(progress))
    best, top = witnesses.best if witnesses.best.low > picked.high else picked, max(proof.height, picked.high)
    within = _lead(proof.height, picked.low) <= allowed.low
    pick_value, best_value = scorer.scores(picked.low, picked.high), scorer.scores(best.low, best.high)
    least_delta = max(best_value.low - pick_value.high, _ZERO)
    least_log_delta = Fraction(max(_lead(best.low, picked.high), 0)) if acquisition.is_nonnegative else _ZERO
    maximum = delta = log_delta = claim = None
    if top < math.inf:
        maximum = scorer.scores(best.low, top)
        delta = Enclosure(least_delta, maximum.high - pick_value.low)
        claim = Claim.of(scorer, picked if within and point in box else witnesses.best, proof, tolerance)
        if acquisition.is_nonnegative and picked.low > -math.inf:
            log_delta = Enclosure(least_log_delta, Fraction(_lead(top, picked.low)))
    return Judgement(
        "miss" if beats_pick(best) else "within-tolerance" if within else "undecided",
        *(pick_value, best.x, best_value, maximum, delta, log_delta, least_delta, least_log_delta),
        bool(heights[0] - picked.high <= allowed.high),
        math.ceil(scorer.work),
        "" if within or beats_pick(best) else ADVICE.get(proof.ending, ADVICE[Ending.PRECISION]),
        claim,
    )


def _lead(first: float, second: float) -> Fraction | float:
    """The exact difference of two heights. It may be infinite, or NaN, which fails every test."""
    return Fraction(first) - Fraction(second) if math.isfinite(first - second) else first - second
