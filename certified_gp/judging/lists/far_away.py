"""Ordering candidates far from all data, whose scores are equal in doubles (proofs/improvement.md, H9).

Such a score departs from the prior's by e^−s times a number of ordinary size, so logarithms can order them.
"""

from functools import reduce

import numpy as np

from certified_gp.acquisitions.base import Acquisition
from certified_gp.acquisitions.score import BallMoments
from certified_gp.gp.rungs.base import FloatRung
from certified_gp.numbers.arithmetic.balls import arb, ball, enclosure, hull, working_precision
from certified_gp.numbers.arithmetic.float_functions import LOG_ERROR, log
from certified_gp.numbers.arithmetic.float_rounding import U, above, below, outward
from certified_gp.numbers.exact.arrays import Floats, Indices, Mask


@np.errstate(all="ignore")
def unbeaten_far_away(rung: FloatRung, acquisition: Acquisition, indices: Indices) -> Mask:
    """False for those of `indices` that are far from all data, and certainly score less than another."""
    kept = np.ones(len(indices), dtype=bool)
    if (far := rung.departures(indices)) is None:
        return kept
    first, prior = int(indices[far.positions[0]]), rung.prior
    with working_precision(64):
        variance = ball(prior.total_variance(first))
        deviations = hull(variance.sqrt(), (variance - far.largest_drop).sqrt())
        slopes = acquisition.slopes(BallMoments(prior.mean(first), arb(0, far.largest_shift), deviations))
        if slopes is None:
            return kept
        # A common positive factor changes no order, and this one brings both slopes to 1 or less.
        scale = (abs(slopes[0]) + abs(slopes[1])).abs_upper()
        if not (scale.is_finite() and scale > 0):
            return kept
        in_mean, in_loss = enclosure(slopes[0] / scale), enclosure(-slopes[1] / scale)
    gain = _product((below(in_mean.low), above(in_mean.high)), far.shift)
    cost = _product((below(in_loss.low), above(in_loss.high)), far.loss)
    kept[far.positions] = _unbeaten(far.depth, outward(gain[0] + cost[0], -1), outward(gain[1] + cost[1], 1))
    return kept


def _product(factor: tuple[float, float], ends: Floats) -> tuple[Floats, Floats]:
    """Bounds on the product of an interval with each column of `ends`, a low row and a high row."""
    # With a factor of one sign, each bound comes from one end.
    for_low = ends[:1] if factor[0] >= 0 else ends[1:] if factor[1] <= 0 else ends
    for_high = ends[1:] if factor[0] >= 0 else ends[:1] if factor[1] <= 0 else ends
    low = reduce(np.minimum, (end * each for end in for_low for each in set(factor)))
    high = reduce(np.maximum, (end * each for end in for_high for each in set(factor)))
    return outward(low, -1), outward(high, 1)


def _unbeaten(exponents: Floats, low: Floats, high: Floats) -> Mask:
    """False where e^−s · high is certainly less than some e^−s · low."""
    known = np.isfinite(exponents) & np.isfinite(low) & np.isfinite(high)
    gaining = known & (low > 0)
    if gaining.any():
        best = _extreme(exponents[gaining], low[gaining], -1)
        beaten = known & (high <= 0)
        rivals = known & ~beaten
        beaten[rivals] = _logarithms(exponents[rivals], high[rivals], 1) < best
    else:
        losing = known & (low < 0)
        best = _extreme(exponents[losing], -low[losing], 1) if losing.any() else np.inf
        beaten = known & (high < 0)
        beaten[beaten] = _logarithms(exponents[beaten], -high[beaten], -1) > best
    return ~beaten


def _extreme(exponents: Floats, values: Floats, direction: int) -> float:
    """Nearly the highest lower bound of `_logarithms`, or the lowest upper one. Any would be sound."""
    rough = np.frexp(values)[1] * 0.6931 - exponents
    near = np.flatnonzero(rough <= rough.min() + 1 if direction > 0 else rough >= rough.max() - 1)
    return direction * float((direction * _logarithms(exponents[near], values[near], direction)).min())


def _logarithms(exponents: Floats, values: Floats, direction: int) -> Floats:
    """An upper (`direction` 1) or lower (−1) bound on log(e^−s · value)."""
    logarithms = log(values)
    return logarithms - exponents + direction * (LOG_ERROR + 4 * U) * (np.abs(logarithms) + exponents + 1)
