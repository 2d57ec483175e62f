"""How many candidates beat a pick."""

import numpy as np

from certified_gp.exact.arrays import Mask
from certified_gp.gp.moment_table import MomentTable
from certified_gp.picking.comparison import Scores

# Candidates × rows of C that may be compared above float64 for a question that decides no verdict.
SPARE_WORK = 20_000
_BITS = 512


def rank_bounds(scores: Scores, table: MomentTable, pick: int) -> tuple[int, int]:
    """Bounds on 1 + the number of eligible candidates whose score is strictly above the pick's."""
    table.sharpen_in_floats(_sides(scores, table, pick)[1])
    better, close = _sides(scores, table, pick)
    posterior = scores.posterior
    rank, identity = 1 + int(better.sum()), scores.identity(pick)
    close[pick] = False
    if close.sum() * len(posterior.history.rows) > SPARE_WORK:
        return rank, rank + int(close.sum())
    rivals = [index for index in np.flatnonzero(close).tolist() if scores.identity(index) != identity]
    for level in posterior.levels(_BITS) if rivals else ():
        signs = {rival: scores.sign(level, rival, pick) for rival in rivals}
        rank += sum(sign == 1 for sign in signs.values())
        if not (rivals := [rival for rival, sign in signs.items() if sign is None]):
            break
    return rank, rank + len(rivals)


def _sides(scores: Scores, table: MomentTable, pick: int) -> tuple[Mask, Mask]:
    """The eligible candidates proved better, and those, with the pick, that the table cannot order."""
    low, high = table.scores(scores.acquisition)
    eligible = True if scores.acquisition.eligible is None else scores.acquisition.eligible
    better, no_better = low > high[pick], high <= low[pick]
    return better & eligible, ~better & ~no_better & eligible
