"""The textbook GP in plain floating point. It guides searches and suggests causes, and proves nothing."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from certified_gp.gp.model import ConditionedGP
from certified_gp.gp.rungs.float_factor import rough_inverse_factor
from certified_gp.kernels.approx import against
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.scalars import finite, nearest_float


class ApproxMoments(NamedTuple):
    """`shift` is the mean less the prior mean. `pull(a, b)` is the gradient of a · mean + b · variance."""

    shift: Floats
    variance: Floats
    pull: Callable[[Floats, Floats], Floats]


class ApproxPosterior:
    """For a model with a constant prior mean. A matrix that doubles cannot factor gets a jitter."""

    @np.errstate(all="ignore")
    def __init__(self, conditioned: ConditionedGP, dimension: int) -> None:
        gp, sites = conditioned.gp, conditioned.x.nearest.reshape(len(conditioned.x), dimension)
        if callable(gp.mean):
            raise TypeError("the prior mean must be a number")
        self.origin, self._kernel = finite(gp.mean), against(gp.kernel, sites)
        covariance = self._kernel(sites).cross + np.eye(len(sites)) * gp.noise_variance.nearest
        self._inverse = np.zeros_like(covariance)
        for jitter in (1e-14, 1e-11, 1e-8):
            with suppress(np.linalg.LinAlgError):
                self._inverse = rough_inverse_factor(covariance + np.diag(covariance.diagonal() * jitter))
                break
        self._weights = self._inverse @ (conditioned.y.nearest - nearest_float(gp.mean)) @ self._inverse

    def moments(self, points: Floats) -> ApproxMoments:
        cross, own, pull = self._kernel(points)
        whitened = cross @ self._inverse.T
        variance = np.maximum(own - np.einsum("ij,ij->i", whitened, whitened), own * 1e-16 + 1e-300)

        def pulled(a: Floats, b: Floats) -> Floats:
            return pull(a[:, None] * self._weights - 2 * b[:, None] * (whitened @ self._inverse), b)

        return ApproxMoments(cross @ self._weights, variance, pulled)

    def explained(self, points: Floats) -> tuple[Floats, Floats, Floats]:
        """The shifts, the prior variances, and rows whose inner products are what the data explain."""
        cross, own, _ = self._kernel(points)
        return cross @ self._weights, own, cross @ self._inverse.T


def cholesky_moments(covariance: Floats, cross: Floats, own: Floats, residuals: Floats) -> Floats | None:
    """A row of shifts and a row of variances, in the arrays' own precision. None if C does not factor.

    `cross` has a row for each observation and a column for each point, and `own` the prior variances.
    """
    from scipy.linalg import solve_triangular

    try:
        lower = np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError:
        return None
    solved = solve_triangular(lower, np.column_stack([cross, residuals]), lower=True, check_finite=False)
    columns = solved[:, :-1]
    return np.array([solved[:, -1] @ columns, own - (columns * columns).sum(axis=0)])
