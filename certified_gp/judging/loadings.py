"""The loadings of points and of a score's anchors, in balls (proofs/audit.md, lemma U6)."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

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
from certified_gp.numbers.arithmetic.float_rounding import above, below
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import UndecidedError

_DIGITS = (30, 120, 480)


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
