"""Checks of our reading against a library's own values, so that our fault is never reported as theirs."""

import numpy as np

from certified_gp import kernels
from certified_gp.auditing.adapters.common import UnsupportedModelError
from certified_gp.gp.prior.prior import Prior
from certified_gp.kernels.validation import kernel_faults, non_finite_places, require_short_entries
from certified_gp.numbers.arithmetic.balls import working_precision
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.scalars import nearest_float

_PROBES = 4
MISREAD = "the library's kernel gives other values than its parameters describe, so it cannot be audited"


def probe_points(kernel: kernels.Kernel, width: int) -> Floats:
    """A few points about one length scale apart, where a misread kernel shows and rounding does not."""
    scales = np.full(width, np.inf)
    for leaf in kernel.leaves():
        if isinstance(leaf, kernels.Stationary):
            lengths = leaf.lengthscales(width)
            if isinstance(leaf, kernels.Periodic | kernels.ExpSineSquared):
                lengths = (
                    leaf.periods(width) if isinstance(leaf, kernels.Periodic) else (leaf.period,) * width
                )
            for column, length in zip(leaf.columns(width), lengths, strict=False):
                if column < width:
                    scales[column] = min(scales[column], nearest_float(length))
    pattern = np.add.outer(5 * np.arange(_PROBES), 3 * np.arange(width)) % 7 / 8
    points: Floats = pattern * np.where((scales > 0) & (scales < np.inf), scales, 1) / np.sqrt(width)
    return points


def kernel_values(kernel: kernels.Kernel, points: Floats) -> Floats | None:
    """Our kernel's matrix, or None if its parameters are invalid, which the audit itself reports."""
    exact = ExactArray(points)
    if any(non_finite_places(kernel, {"points": exact})) or any(kernel_faults(kernel, *points.shape)):
        return None
    require_short_entries(kernel, exact)
    prior, indices = Prior(exact, kernel), range(len(points))
    with working_precision(128):
        return np.array([[float(prior.ball(i, j)) for j in indices] for i in indices])


def require_agreement(ours: Floats | None, theirs: Floats, precision: str, message: str) -> None:
    """Refuse a model that we may have misread, so that our fault is never reported as the library's."""
    if ours is None or not (np.isfinite(theirs).all() and np.isfinite(ours).all()):
        return
    tolerance = 2e-3 if precision == "float32" else 1e-6
    if np.abs(ours - theirs).max() > tolerance * np.abs(ours).max():
        raise UnsupportedModelError(message)


@np.errstate(all="ignore")
def is_solution(matrix: Floats, y: Floats, lower: Floats, weights: Floats, epsilon: float) -> bool:
    """Whether `lower` is the Cholesky factor of `matrix`, and `weights` solve it for `y`, up to rounding.

    Both steps are backward stable, so rounding leaves residuals of at most about t·ε·|L||Lᵀ| however
    ill-conditioned the matrix is. The diagonal shows a changed noise, and one product shows the rest.
    """
    if matrix.shape != lower.shape or not len(matrix) == len(y) == len(weights):
        return False
    room, sizes, ones = 8 * (len(y) + 2) * epsilon, np.abs(lower), np.ones(len(y))
    diagonal = np.einsum("ij,ij->i", lower, lower)
    gaps = [np.abs(diagonal - matrix.diagonal()) - room * diagonal]
    for vector, product in ((ones, matrix @ ones), (weights, y)):
        gaps.append(np.abs(lower @ (vector @ lower) - product) - room * sizes @ (np.abs(vector) @ sizes))
    return not any((gap > 0).any() for gap in gaps)
