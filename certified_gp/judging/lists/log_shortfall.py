"""How far a pick falls short on a logarithmic scale, for scores that span many orders of magnitude."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from certified_gp.acquisitions.base import ZERO
from certified_gp.gp.posterior import Pending
from certified_gp.gp.rungs.base import FineRung, FloatRung
from certified_gp.judging.lists.selection import Selection
from certified_gp.numbers.arithmetic.balls import enclosure
from certified_gp.numbers.exact.arrays import Indices
from certified_gp.numbers.exact.enclosure import Enclosure

_RELATIVE_WIDTH, _NEGLIGIBLE = Fraction(1, 10**4), Fraction(1, 10**12)


class LogShortfall(NamedTuple):
    """log(best score / pick's score) is at least `low`, as `rival` shows, and at most `high`.

    `high` is None where the pick's score is not proved positive. `is_infinite` says that it is proved to be 0
    while the rival's is not. If every score is 0, the shortfall is 0.
    """

    low: Fraction = ZERO
    high: Fraction | None = ZERO
    rival: int | None = None
    is_infinite: bool = False

    def is_within(self, tolerance: Fraction) -> bool | None:
        if self.is_infinite or self.low > tolerance:
            return False
        return True if self.high is not None and self.high <= tolerance else None

    @property
    def enclosure(self) -> Enclosure | None:
        return None if self.high is None else Enclosure(self.low, self.high)


def log_shortfall(selection: Selection, pick: int, tolerance: Fraction | None = None) -> LogShortfall:
    """To 0.01% or 10⁻¹², and far enough to compare it with `tolerance`, unless the budget runs out first.

    The acquisition must be one whose scores are never negative.
    """
    scores, found = selection.scores, LogShortfall()

    def is_settled() -> bool:
        if found.is_infinite or found.high is None:
            return found.is_infinite
        is_sharp = found.high - found.low <= max(_RELATIVE_WIDTH * found.low, _NEGLIGIBLE)
        return is_sharp and (tolerance is None or found.is_within(tolerance) is not None)

    def in_floats(rung: FloatRung, rivals: Indices) -> Pending:
        nonlocal found
        low, high = scores.logarithms(rung, np.append(rivals, pick))
        best = int(low[:-1].argmax())
        least = max(Fraction(low[best]) - Fraction(high[-1]), ZERO) if low[best] > -np.inf else ZERO
        most = max(Fraction(high[:-1].max()) - Fraction(low[-1]), ZERO) if low[-1] > -np.inf else None
        found = LogShortfall(least, most, int(rivals[best]) if least else None)
        return () if is_settled() else rivals

    def finely(rung: FineRung, rivals: list[int]) -> Pending:
        nonlocal found
        rivals = [i for i in scores.narrow(rung, rivals) if scores.sign(rung, i, pick) not in (-1, 0)]
        own, found = scores.score(rung, pick), LogShortfall()
        for rival in rivals:
            # The ratio of the scores is 1 + gap/own.
            gap = scores.gap_ball(rung, rival, pick)
            if gap > 0 and own.is_zero():
                found = LogShortfall(ZERO, None, rival, is_infinite=True)
                return ()
            least = enclosure((gap.lower() / own.upper()).log1p()).low if gap > 0 else ZERO
            if least > found.low:
                found = found._replace(low=least, rival=rival)
            if own > 0 and found.high is not None:
                most = enclosure((gap.abs_upper() / own.lower()).log1p()).high
                found = found._replace(high=max(found.high, most))
            else:
                found = found._replace(high=None)
        return () if is_settled() else rivals

    selection.posterior.climb(
        selection.rivals(pick), in_floats if scores.cheapest_float_rung() else None, finely
    )
    return found
