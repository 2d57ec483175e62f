"""What a fit of hyperparameters maximises, with its gradient, in plain floating point. It proves nothing.

Its argument `logs` holds, for each hyperparameter, the logarithm of a factor on its value.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import lapack
from scipy.spatial.distance import cdist

from certified_gp.kernels.approx import Profile
from certified_gp.numbers.exact.arrays import Floats, Mask

PulledMatrix: TypeAlias = tuple[Any, Callable[[Floats], Floats]]
"""A kernel's matrix K, and the function from symmetric weights G to the gradient of Σ G_ij K_ij."""

_FAILED = 1e100
_POWERS = np.array([1.0, 2.0, -1.0])  # of v in the last three terms of a log prior


def radial_matrix(
    shape: Profile, variance: float, points: Floats, spread: Floats, scales: Floats, logs: Floats
) -> PulledMatrix:
    """On `points` that are divided by their length scales.

    The logarithms of those change by `logs @ spread`, and that of the variance by `logs @ scales`.
    """
    moved, factor = points * np.exp(-logs @ spread), variance * np.exp(scales @ logs)
    values, slopes = shape(cdist(moved, moved, "sqeuclidean"))

    def pull(weights: Floats) -> Floats:
        # For a symmetric w, Σ w_ij (u_i − u_j)² = 2 Σ_i u_i (u_i Σ_j w_ij − Σ_j w_ij u_j).
        w = weights * slopes
        by_column = (moved * (moved * w.sum(axis=1)[:, None] - w @ moved)).sum(axis=0)
        gradient: Floats = factor * (scales * np.vdot(weights, values) - 4 * spread @ by_column)
        return gradient

    return factor * values, pull


@dataclass(frozen=True)
class ApproxObjective:
    """The log likelihood of `residuals` plus the log priors, up to a constant.

    Row i has the noise variance `noise[i]`, plus `shares[i]` times the rise of the hyperparameters that are
    marked `is_noise`. The log prior of a value v is its column of `priors` · (log v, log² v, v, v², 1/v).
    With a `mean_variance`, a constant mean with that normal prior takes its best value, by a closed form.
    """

    matrix: Callable[[Floats], PulledMatrix]
    residuals: Floats
    values: Floats
    priors: Floats
    is_noise: Mask
    noise: Floats
    shares: Floats
    mean_variance: float = 0

    def covariance(self, logs: Floats) -> PulledMatrix:
        matrix, pull = self.matrix(logs)
        covariance, rise = matrix.copy(), (self.values * np.expm1(logs)) @ self.is_noise
        covariance.flat[:: len(matrix) + 1] += self.noise + rise * self.shares
        return covariance, pull

    def mean(self, logs: Floats) -> float:
        root, failed = lapack.dpotrf(self.covariance(logs)[0], lower=True)
        return 0.0 if failed else self._best_mean(root)

    def _best_mean(self, root: Floats) -> float:
        sums = lapack.dpotrs(root, np.ones(len(root)), lower=True)[0]
        return float(sums @ self.residuals / (sums.sum() + 1 / self.mean_variance))

    def loss(self, logs: Floats, with_gradient: bool = True) -> tuple[float, Floats]:
        """Minus the objective, and its gradient."""
        covariance, pull = self.covariance(logs)
        root, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        gradient = flat = np.zeros(len(logs))
        if failed:
            return _FAILED, flat
        mean = self._best_mean(root) if self.mean_variance else 0
        weights, v = lapack.dpotrs(root, self.residuals - mean, lower=True)[0], self.values * np.exp(logs)
        log = np.log(v)
        terms = self.priors * np.array([log, log * log, v, v * v, 1 / v])
        # At the best mean m, (r − m)ᵀC⁻¹(r − m) + m²/`mean_variance` = rᵀC⁻¹(r − m).
        loss = self.residuals @ weights / 2 + np.log(root.diagonal()).sum() - terms.sum()
        if with_gradient:
            # The likelihood's share of each derivative is ½ Σ G_ij dC_ij, with G = C⁻¹ − w wᵀ.
            half = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
            g = half.T @ half - weights[:, None] * weights
            gradient = (pull(g) + self.is_noise * v * (g.diagonal() @ self.shares)) / 2
            gradient -= self.priors[0] + 2 * self.priors[1] * log + _POWERS @ terms[2:]
        return (float(loss), gradient) if math.isfinite(loss + gradient.sum()) else (_FAILED, flat)
