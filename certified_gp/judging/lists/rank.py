"""How many candidates beat a pick."""

import numpy as np

from certified_gp.gp.posterior import Pending
from certified_gp.gp.rungs.base import FineRung, FloatRung
from certified_gp.judging.lists.selection import Selection
from certified_gp.numbers.exact.arrays import Indices

# Candidates × rows of C that may be compared above float64 for a question that decides no verdict.
SPARE_WORK = 20_000
_BITS = 512


def rank_bounds(selection: Selection, pick: int) -> tuple[int, int]:
    """Bounds on 1 + the number of eligible candidates whose score is strictly above the pick's."""
    scores, posterior, rank = selection.scores, selection.posterior, 1

    def in_floats(rung: FloatRung, rivals: Indices) -> Pending:
        nonlocal rank
        low, high = scores.keys(rung, np.append(rivals, pick))
        better, no_better = low[:-1] > high[-1], high[:-1] <= low[-1]
        rank += int(better.sum())
        unordered: Indices = rivals[~better & ~no_better]
        return unordered

    def finely(rung: FineRung, rivals: list[int]) -> Pending:
        nonlocal rank
        signs = {rival: scores.sign(rung, rival, pick) for rival in rivals}
        rank += sum(sign == 1 for sign in signs.values())
        return [rival for rival, sign in signs.items() if sign is None]

    others = np.setdiff1d(selection.eligible_indices(), selection.duplicates(pick), assume_unique=True)
    close, _ = posterior.climb(others, in_floats if scores.cheapest_float_rung() else None)
    if len(close) * len(posterior.history.rows) <= SPARE_WORK:
        close, _ = posterior.climb(close, finely=finely, budget=_BITS)
    return rank, rank + len(close)
