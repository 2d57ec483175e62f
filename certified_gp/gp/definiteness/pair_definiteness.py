"""Proving an ill-conditioned matrix positive definite in pairs of doubles (lemma Y1).

A failure here proves nothing.
"""

import numpy as np

from certified_gp import kernels
from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs.pair_factor import LARGEST_DEFECT, pair_factor
from certified_gp.kernels.float_kernels import FloatKernel, of_each
from certified_gp.numbers.arithmetic.float_pairs import PAIR_ERROR, Pair
from certified_gp.numbers.arithmetic.float_rounding import machine_is_sound
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices

_DIAGONAL_RANGE = 2.0**800


@np.errstate(all="ignore")
def proved_factor(prior: Prior, indices: Indices) -> tuple[Floats, Indices] | None:
    """A W that proves the symmetric kernel definite on `indices` by lemma D1, or None.

    Column j of W is column j of the first array, times 2 to the power that the second array has for j.
    """
    if not machine_is_sound():
        return None
    if isinstance(prior.kernel, kernels.Matrix):
        found = _table(prior.kernel.values.take(np.ix_(indices, indices)))
    else:
        found = _kernel(prior, indices)
    if found is None:
        return None
    matrix, scales, error = found
    powers = -np.frexp(scales)[1].astype(np.intp)
    shrink = np.ldexp(1.0, powers)
    matrix = matrix.scaled(shrink * shrink[:, None])
    if not np.abs(matrix.high).max() <= 1:
        return None
    factor = pair_factor(matrix, error + PAIR_ERROR, LARGEST_DEFECT)
    return None if factor is None else (factor.inverse, powers)


def _table(table: ExactArray) -> tuple[Pair, Floats, float] | None:
    """The entries, a scale for each row, and the entries' error relative to the product of their scales."""
    diagonal = table.nearest.diagonal()
    if not (diagonal.min() >= 1 / _DIAGONAL_RANGE and np.abs(table.nearest).max() <= _DIAGONAL_RANGE):
        return None
    return Pair.of_array(table), np.sqrt(diagonal), 0.0


def _kernel(prior: Prior, indices: Indices) -> tuple[Pair, Floats, float] | None:
    kernel = FloatKernel.build(prior.kernel, prior.points)
    if kernel is None:
        return None
    scales = np.broadcast_to(of_each(kernel.scales, indices), len(indices))
    return kernel.paired_square(indices), scales, kernel.paired_error
