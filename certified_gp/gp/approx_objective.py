"""What a fit of hyperparameters maximises, with its gradient, in plain floating point. It proves nothing.

Its argument `logs` holds, for each hyperparameter, the logarithm of a factor on its value. A small fit spends
its time on calls of NumPy, so there are few of them, and `dot` stands for `@`, which takes longer to start.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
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
    moved, factor = points / np.exp(logs.dot(spread)), variance * np.exp(scales.dot(logs))
    values, slopes = shape(cdist(moved, moved, "sqeuclidean"))

    def pull(weights: Floats) -> Floats:
        # For a symmetric w, Σ w_ij (u_i − u_j)² = 2 Σ_i u_i (u_i Σ_j w_ij − Σ_j w_ij u_j).
        w = weights * slopes
        by_column = (moved * (moved * w.sum(axis=1, keepdims=True) - w.dot(moved))).sum(axis=0)
        gradient: Floats = factor * np.vdot(weights, values) * scales - 4 * factor * spread.dot(by_column)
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

    @cached_property
    def _sides(self) -> Floats:
        return np.array([self.residuals, np.ones(len(self.residuals))]).T

    def covariance(self, logs: Floats) -> PulledMatrix:
        matrix, pull = self.matrix(logs)
        covariance, rise = matrix.copy(), (self.values * np.expm1(logs)).dot(self.is_noise)
        covariance.ravel()[:: len(matrix) + 1] += self.noise + rise * self.shares
        return covariance, pull

    def mean(self, logs: Floats) -> float:
        root, failed = lapack.dpotrf(self.covariance(logs)[0], lower=True)
        return 0.0 if failed else self._solved(root)[0]

    def _solved(self, root: Floats) -> tuple[float, Floats]:
        """The best mean m, and w = C⁻¹(r − m)."""
        both = lapack.dpotrs(root, self._sides, lower=True)[0]
        pulled, precision = self._sides[:, 1].dot(both).tolist()
        mean = pulled / (precision + 1 / self.mean_variance) if self.mean_variance else 0.0
        return mean, both[:, 0] - mean * both[:, 1]

    def loss(self, logs: Floats, with_gradient: bool = True) -> tuple[float, Floats]:
        """Minus the objective, and its gradient."""
        covariance, pull = self.covariance(logs)
        root, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
        gradient = flat = np.zeros(len(logs))
        if failed:
            return _FAILED, flat
        weights, log = self._solved(root)[1], np.log(self.values) + logs
        powers, bend = np.exp(_POWERS[:, None] * log), self.priors[1] * log
        terms, slope = self.priors[2:] * powers, self.priors[0] + bend
        # At the best mean m, (r − m)ᵀC⁻¹(r − m) + m²/`mean_variance` = rᵀC⁻¹(r − m).
        loss = self.residuals.dot(weights) / 2 + np.log(root.diagonal()).sum() - slope.dot(log) - terms.sum()
        if with_gradient:
            # The likelihood's share of each derivative is ½ Σ G_ij dC_ij, with G = C⁻¹ − w wᵀ.
            half = lapack.dtrtri(root, lower=True, overwrite_c=True)[0]
            g = half.T.dot(half) - weights[:, None] * weights
            gradient = (pull(g) + self.is_noise * powers[0] * g.diagonal().dot(self.shares)) / 2
            gradient -= slope + bend + _POWERS.dot(terms)
        return (float(loss), gradient) if math.isfinite(loss + gradient.sum()) else (_FAILED, flat)
