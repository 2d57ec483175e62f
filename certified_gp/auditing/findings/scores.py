"""Where the library's own score of its pick is off. Experiments on the same model name the cause."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache
from typing import Any

import numpy as np

from certified_gp.auditing import questions
from certified_gp.auditing.findings.finding import SCORE_OFF, Finding
from certified_gp.auditing.findings.remedies import advised
from certified_gp.auditing.snapshot import Library, Snapshot
from certified_gp.domains.domain import PointList
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.lists.heights import Heights
from certified_gp.judging.model import Model
from certified_gp.judging.question import ListQuestion, Question
from certified_gp.numbers.exact.errors import LimitError, UndecidedError
from certified_gp.numbers.exact.scalars import nearest_float
from certified_gp.records import Stop

# An error matters from about 1% of a score, or from 0.01 prior standard deviations. Far out in a tail, it
# must also be a thousandth of the logarithm.
_MATTERS, _OF_LOGARITHM = 0.01, 1e-3
OF_BASELINE = _JITTER, _ILL_CONDITIONED = "jitter", "ill-conditioned"
_CLEARLY = 10
_FIRST_JITTER = {"float64": Fraction(1, 10**8), "float32": Fraction(1, 10**6)}  # linear_operator's
_FEWER_TWINS = (
    "Remove the nearly repeated points from the baseline, which holds the points that the rule samples."
)


def of_score(snapshot: Snapshot, listed: ListQuestion, pick: int, found: Judgement[Any]) -> list[Finding]:
    given = None if snapshot.predictions.scores is None else snapshot.approx_library_heights()
    if given is None or not math.isfinite(theirs := float(given[pick])):
        return []
    if not listed.score.is_nonnegative:
        heights = Heights(listed)
        (low, high), room = heights.bounds()[:, pick], _MATTERS * questions.approx_prior_deviation(heights)
    elif found.log_score is not None:
        low, high = nearest_float(found.log_score.low), nearest_float(found.log_score.high)
        room = max(_MATTERS, _OF_LOGARITHM * abs(high))
    else:
        return []
    if not max(low - theirs, theirs - high) > room:
        return []
    true = (low + high) / 2
    what = "logarithm of its pick's score" if listed.score.is_nonnegative else "score of its pick"
    cause = f"By the library, the {what} is {theirs:.6g}. The true one is {true:.6g}."
    off = advised(SCORE_OFF, cause, snapshot.library)
    try:
        return [*_causes(snapshot.library, listed, pick, theirs, true), off]
    except (LimitError, UndecidedError):
        return [off]


def _causes(
    library: Library, listed: ListQuestion, pick: int, theirs: float, true: float
) -> Iterator[Finding]:
    """Those that lie in the joint samples. The causes of wrong moments are sought with their digits."""
    score, error = listed.score, abs(theirs - true)
    if not score.anchors:
        return
    alone, zero = PointList(tuple(points.take([pick]) for points in listed.domain.points)), Fraction(0)

    @cache
    def model(of_pick: Fraction) -> Model | tuple[int, Stop]:
        outputs = (
            replace(each, added=each.added.affine(Fraction(1), of_pick)) for each in listed.model.outputs
        )
        return questions.listed_on(Model(tuple(outputs)) if of_pick else listed.model, alone.points)

    @np.errstate(all="ignore")
    def height(of_anchors: Fraction, of_pick: Fraction) -> float:
        """That of the pick with so much jitter, or NaN if the model then has no posterior."""
        if not isinstance(jittered := model(of_pick), Model):
            return math.nan
        heights = Heights(
            Question(jittered, score.replace(jitter=of_anchors) if of_anchors else score, alone)
        )
        heights.sharpen(~(np.ptp(heights.bounds(), axis=0) < _MATTERS / _CLEARLY**2))
        return float(heights.bounds().mean())

    for of_anchors, of_pick in _jitters(library):
        if _CLEARLY * abs((matched := height(of_anchors, of_pick)) - theirs) < error:
            amounts = {"the baseline's points": of_anchors, "the pick": of_pick}
            added = [f"{float(j):g} added to the variance of {place}" for place, j in amounts.items() if j]
            cause = (
                f"The library adds jitter to sample its baseline. With {' and '.join(added)}, the true "
                f"{true:.6g} becomes {matched:.6g}, which explains the library's score."
            )
            yield Finding(_JITTER, cause, _FEWER_TWINS)
            return
    variance = max(float(table.prior_variance.max()) for table in listed.model.tables)
    rounding = Fraction(float(np.finfo(library.precision).eps) * variance)
    if _CLEARLY * (moved := abs(height(rounding, zero) - true)) > error:
        cause = (
            "The covariance matrix of the baseline's points is so nearly singular that a change the size of "
            f"one rounding moves the true {true:.6g} by {moved:.2g}."
        )
        yield Finding(_ILL_CONDITIONED, cause, _FEWER_TWINS)


def _jitters(library: Library) -> list[tuple[Fraction, Fraction]]:
    """For the anchors and for the pick. Those of a cached factor were added before any warning was kept."""
    first, zero = _FIRST_JITTER[library.precision], Fraction(0)
    warned = re.findall(r"added jitter of (\d\.\de-\d\d)", " ".join(library.warnings))
    last = max(map(Fraction, warned), default=zero)
    tried = [(first, zero), *[(first, last), (last, last), (zero, last)] * bool(last), (10 * first, zero)]
    return list(dict.fromkeys(tried))
