"""Finished steps, gone over again for what a page shows and a result does not keep. It decides nothing."""

from typing import NamedTuple

import numpy as np

from certified_gp.gp.posterior import Pending, Posterior
from certified_gp.gp.rungs.base import Bounds, FineRung
from certified_gp.gp.state import enclose
from certified_gp.judging.judge import judge
from certified_gp.judging.lists.selection import Selection
from certified_gp.judging.question import Question
from certified_gp.numbers.exact.arrays import Floats, Indices, Mask
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.records import Step

_DIGITS = 6
_PIXEL = 1e-3  # of a curve's range


class Curves(NamedTuple):
    """Approximate values. A score is NaN where no pick may be made, and so is whatever is not known.

    EI and PI may be too small for a double, so they are given as shares of the best.
    """

    mean: Floats
    deviation: Floats
    scores: Floats

    def take(self, positions: Indices) -> "Curves":
        return Curves(*(values[positions] for values in self))


@np.errstate(all="ignore")
def curves(posterior: Posterior, indices: Indices, selection: Selection | None) -> Curves:
    """From enclosures that are thinner than a drawn line, however ill-conditioned the step is."""
    means, variances, _ = enclose(posterior, indices, _DIGITS, _blurred)
    mean, deviation = means.midpoints(), np.sqrt(variances.midpoints())
    scores = np.full(len(indices), np.nan)
    if selection is not None:
        scores = selection.acquisition.approx_scores(mean, deviation)
        if selection.eligible is not None:
            scores[~selection.eligible[indices]] = np.nan
        if selection.acquisition.is_nonnegative:
            scores = np.exp(scores - np.fmax.reduce(scores))
    return Curves(mean, deviation, np.where(np.isfinite(scores), scores, np.nan))


def margin(selection: Selection, step: Step) -> Enclosure | None:
    """The pick's lead over the runner-up. None if the pick is behind, or has no rival but its duplicates.

    Rivals that the cheapest arithmetic cannot tell apart are left unordered, and the first stands for all.
    """
    if step.delta_floor:
        return None
    posterior, acquisition = selection.posterior, selection.acquisition
    rest = np.ones(posterior.size, dtype=bool) if selection.eligible is None else selection.eligible.copy()
    rest[selection.duplicates(step.index)] = False
    if not rest.any():
        return None
    rivals = Selection(posterior, acquisition, rest)
    leaders = rivals.screened.indices

    def narrow_once(rung: FineRung, pending: list[int]) -> Pending:
        leaders[:] = rivals.scores.narrow(rung, pending)
        return ()

    if len(leaders) > 1:
        posterior.climb(leaders, finely=narrow_once)
    pair = np.zeros(posterior.size, dtype=bool)
    pair[[step.index, leaders[0]]] = True
    question = Question.carried(Selection(posterior, acquisition, pair), leaders[0], in_scores=True)
    return judge(question).shortfall.enclosure


def _blurred(bounds: Bounds) -> Mask:
    sharp = np.ones(len(bounds.mean_low), dtype=bool)
    for low, high in (bounds[:2], np.sqrt(bounds[2:])):
        # Where a curve is all but constant, its own size sets the scale of the axis.
        extent = max(low.max() - high.min(), 1e-9 * np.abs(low).max())
        sharp &= high - low <= _PIXEL * extent
    return ~sharp
