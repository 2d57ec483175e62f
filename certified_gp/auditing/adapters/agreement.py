"""Checks of our reading against a library's own values, so that our fault is never reported as theirs.

A rule's formula is applied to the library's own means and variances, and must give its own scores. So that
check does not depend on how accurate those are, and it proves nothing about them.
"""

from typing import Any

import numpy as np

from certified_gp.acquisitions.score import ApproxMarginal
from certified_gp.auditing.adapters.base import Adapted
from certified_gp.auditing.adapters.common import UnsupportedModelError
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Predictions
from certified_gp.gp.prior.prior import Prior
from certified_gp.kernels import Kernel
from certified_gp.kernels.validation import kernel_faults, non_finite_places, require_short_entries
from certified_gp.numbers.arithmetic.balls import working_precision
from certified_gp.numbers.exact.arrays import ExactArray, Floats

CHECKED_SCORES = 7
"""A Monte Carlo rule is checked at so many of its best points."""
_KERNEL_TOLERANCES = {"float64": 1e-6, "float32": 2e-3}
_SCORE_TOLERANCES = {"float64": 1e-5, "float32": 1e-2}
# Further out in the tail, a library's own formula may lose its digits. That is for the audit to report.
_LEAST_LOG, _LEAST_LOG_OF_PLAIN_SCORE = -300, -18


def kernel_values(kernel: Kernel, points: Floats) -> Floats | None:
    """Our kernel's matrix, or None if its parameters are invalid, which the audit itself reports."""
    exact = ExactArray(points)
    if any(non_finite_places(kernel, {"points": exact})) or any(kernel_faults(kernel, *points.shape)):
        return None
    require_short_entries(kernel, exact)
    prior, indices = Prior(exact, kernel), range(len(points))
    with working_precision(128):
        return np.array([[float(prior.ball(i, j)) for j in indices] for i in indices])


def require_prior(ours: Floats, theirs: Floats, precision: str) -> None:
    """For values of a kernel or of a prior mean."""
    are_finite = np.isfinite(theirs).all() and np.isfinite(ours).all()
    if are_finite and np.abs(ours - theirs).max() > _KERNEL_TOLERANCES[precision] * np.abs(ours).max():
        raise UnsupportedModelError(
            "the library's kernel gives other values than its parameters describe, so it cannot be audited"
        )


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


def approx_marginals(adapted: Adapted, objective: Predictions | None = None) -> dict[int, ApproxMarginal]:
    """The library's own moments of each output that has them. `objective` stands in for the first."""
    first, *others = (each.predictions for each in adapted.surrogates)
    return {
        position: ApproxMarginal(each.mean, deviation)
        for position, each in enumerate([objective or first, *others])
        if each.mean is not None and (deviation := each.deviations()) is not None
    }


@np.errstate(all="ignore")
def require_scores(adapted: Adapted, rule: Rule, objective: Predictions | None = None) -> None:
    """For an analytic rule. `objective` has the moments of the objective, if it is not the first output."""
    score = rule.within({"constraints": adapted.composites.get("constraints")}).score
    marginals, theirs = approx_marginals(adapted, objective), adapted.surrogates[0].predictions.scores
    if theirs is None or not marginals.keys() >= {0, *score.outputs}:
        return
    ours, mean, deviation = score.approx_heights(marginals)[0], np.abs(marginals[0][0]), marginals[0][1]
    if score.is_nonnegative:
        ours = np.where(ours > (_LEAST_LOG if rule.log_scores else _LEAST_LOG_OF_PLAIN_SCORE), ours, np.nan)
    sizes = mean + deviation + np.abs(np.abs(ours) - mean)
    _require_approx_equal(rule, ours, theirs, sizes, _SCORE_TOLERANCES[adapted.library.precision])


def require_sampled_scores(rule: Rule, ours: Floats, theirs: Floats, precision: str) -> None:
    """`ours` are the heights that our formula makes of the library's own samples."""
    _require_approx_equal(rule, ours, theirs, np.nanmax(np.abs(ours)), 10 * _SCORE_TOLERANCES[precision])


@np.errstate(all="ignore")
def _require_approx_equal(rule: Rule, ours: Floats, theirs: Floats, sizes: Any, tolerance: float) -> None:
    """A misreading shows at most points, and a library's rounding at a few. A logarithm is its own size."""
    if rule.score.is_nonnegative:
        theirs, sizes = theirs if rule.log_scores else np.log(theirs), 1 + np.abs(ours)
    gaps = np.abs(ours - theirs) / sizes
    if len(gaps := gaps[np.isfinite(gaps)]) and np.median(gaps) > tolerance:
        raise UnsupportedModelError(
            f"the library's {rule.name or 'rule'} gives other scores than its stored parameters describe, so "
            "it cannot be audited; this version of the library may store them differently"
        )
