"""Proved bounds on the Monte Carlo forms of log EI, with a library's stored draws (lemmas U6 and U7).

A sample of the objective at a point is linear in the draws: μ + Σ_j z_j·l_j. The mean μ and the factors l_j
are the point's *loadings*. Without a baseline there is one factor, the standard deviation. With one, the
factors are the point's row of the Cholesky factor of the joint posterior covariance.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from certified_gp.auditing.rule import Samples
from certified_gp.gp import state
from certified_gp.gp.posterior import Posterior
from certified_gp.numbers.arithmetic.balls import (
    arb,
    arb_mat,
    ball,
    enclosure,
    hull,
    nonnegative_sqrt,
    working_precision,
)
from certified_gp.numbers.arithmetic.float_functions import EXP_LIMIT, decay, log, log1p
from certified_gp.numbers.arithmetic.float_rounding import UNDERFLOW, U, above, below, outward
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import UndecidedError
from certified_gp.numbers.exact.scalars import finite

_ENTRIES = 2**17  # points × draws at a time
_LARGEST = 2.0**400  # of an improvement in units of τ, so that its square is a double
_FAR_BELOW = -40.0  # from here down, log(1 + eᵗ) is eᵗ to within one rounding
_BEYOND_LIMIT = 2.0**-184  # more than exp(−EXP_LIMIT)
_DIGITS = (30, 120, 480)


@np.errstate(all="ignore")
def log_scores(loadings: Floats, samples: Samples, bests: Floats | None = None) -> Floats:
    """Low and high ends of the logarithm of each point's mean smoothed gain.

    `loadings` has a low and a high end for each point and loading. A sample's gain is the sample less that
    draw's value in `bests`, which also has two ends.
    """
    count = len(samples.draws)
    scale = 1 / finite(samples.tau)
    with working_precision(64):
        shift = enclosure(ball(finite(samples.tau) / count).log())
    ends, chunk = np.empty(loadings.shape[:2]), max(_ENTRIES // count, 1)
    for start in range(0, loadings.shape[1], chunk):
        gains = sample_bounds(loadings[:, start : start + chunk], samples.draws.nearest)
        if bests is not None:
            gains = np.array([outward(gains[0] - bests[1], -1), outward(gains[1] - bests[0], 1)])
        products = [gains * factor for factor in (below(scale), above(scale))]
        low, high = outward(np.minimum(*products)[0], -1), outward(np.maximum(*products)[1], 1)
        known = ((low >= -_LARGEST) & (high <= _LARGEST)).all(axis=1)
        low[~known] = high[~known] = 0
        for row, side, constant in ((0, -1, below(shift.low)), (1, 1, above(shift.high))):
            bound = outward(_log_total(low, high, samples.fat, side) + constant, side)
            ends[row, start : start + chunk] = np.where(known, bound, side * np.inf)
    return ends


@np.errstate(all="ignore")
def sample_bounds(loadings: Floats, draws: Floats) -> Floats:
    """Low and high ends of each point's sample for each draw. An end that overflows is infinite or NaN."""
    weights = np.vstack([np.ones(len(draws)), draws.T])
    low, width = loadings[0], loadings[1] - loadings[0]
    # The true loadings are within `width` of `low`. The rest pays for the roundings of both products.
    spread = 2 * width + (2 * len(weights) + 4) * U * np.abs(low) + UNDERFLOW
    centre, radius = low @ weights, spread @ (np.abs(weights) + 2.0**-500) + len(weights) * UNDERFLOW
    return np.array([outward(centre - radius, -1), outward(centre + radius, 1)])


def _log_total(low: Floats, high: Floats, fat: bool, side: int) -> Floats:
    """A bound on the logarithm of each row's sum of smoothed gains, which lie between `low` and `high`."""
    t = high if side > 0 else low
    # Without the fat tail, a row far below 0 would underflow, so its largest term is taken out as a factor.
    taken = np.zeros(len(t)) if fat else np.where(t.max(axis=1) < _FAR_BELOW, t.max(axis=1), 0)
    depths = np.abs(t - taken[:, None])
    near = depths <= EXP_LIMIT
    decays, factored = decay(depths[near]), np.broadcast_to(taken[:, None] < 0, t.shape)[near]
    terms = np.full(t.shape, _BEYOND_LIMIT * (side > 0))
    terms[near] = np.where(factored, decays, log1p(decays))
    terms += np.maximum(t, 0)
    if fat:
        size = np.maximum(np.maximum(low, -high), 0) if side > 0 else np.maximum(-low, high)
        terms += 1 / (10 + 10 * size * size)
    logarithm = log(terms.sum(axis=1))
    room = (2 * t.shape[1] + 512) * U + 32 * U * np.abs(logarithm)
    return outward(logarithm + side * room + taken, side) + side * 4 * U * np.abs(logarithm)


def joint_loadings(posterior: Posterior, size: int, origin: Fraction) -> Floats:
    """The ends of the loadings of every point, of which those from `size` on are the baseline.

    `origin` is taken from each mean. A baseline point that repeats an earlier one adds nothing of its own.
    """
    points, baseline = range(posterior.size), range(size, posterior.size)
    limits.require_at_most(len(points) * len(baseline), limits.COVARIANCES, "points × baseline points")
    sites = [posterior.prior.site(index) for index in baseline]
    free = [j for j, site in enumerate(sites) if sites.index(site) == j and site not in posterior.noiseless]
    for digits in _DIGITS:
        moments = state.moments(posterior, points, digits)
        covariances = state.covariances(posterior, points, [size + j for j in free], digits)
        with working_precision(4 * digits):
            factors = _factors(
                [[_ball(value) for value in row] for row in covariances], [size + j for j in free]
            )
            if factors is None:
                continue
            ends = np.zeros((2, len(points), len(baseline) + 2))
            for index, row in zip(points, factors, strict=True):
                mean, variance = map(_ball, moments[index])
                rest = (
                    nonnegative_sqrt(variance - sum((x * x for x in row), arb(0))) if index < size else arb(0)
                )
                columns = [0, *(1 + j for j in free), -1]
                ends[:, index, columns] = np.array([_ends(x) for x in (mean - ball(origin), *row, rest)]).T
        if (ends[1] - ends[0]).max() <= 2.0**-40 * np.abs(ends).max() or digits == _DIGITS[-1]:
            return ends
    raise UndecidedError("the posterior covariance of the baseline points is not proved positive definite")


def _factors(covariances: list[list[arb]], pivots: Sequence[int]) -> list[list[arb]] | None:
    """Each row times L⁻ᵀ, where L Lᵀ is the square of the rows at `pivots`. None if a pivot stays open."""
    count = len(pivots)
    if not count:
        return covariances
    # Gram–Schmidt on the unit vectors, in the inner product of the square, gives the columns of L⁻ᵀ.
    square, inverse = arb_mat([covariances[index] for index in pivots]), arb_mat(count, count)
    for j in range(count):
        unit = arb_mat(count, 1)
        unit[j, 0] = 1
        column = unit - inverse * (inverse.transpose() * (square * unit))
        if not (pivot := (square * column)[j, 0]) > 0:
            return None
        column /= pivot.sqrt()
        for i in range(j + 1):
            inverse[i, j] = column[i, 0]
    return [list(row) for row in (arb_mat(covariances) * inverse).tolist()]


def _ball(value: Enclosure) -> arb:
    return hull(ball(value.low), ball(value.high))


def _ends(value: arb) -> tuple[float, float]:
    found = enclosure(value)
    return below(found.low), above(found.high)
