"""The posterior density of a GP's hyperparameters, and its maximum, in plain floating point.

Each input column runs from 0 to 1, and the observations have mean 0 and variance 1. The parameters are the
logarithms of the length scales, of the kernel's variance and of the noise variance, in that order. Each has a
normal prior. So has the constant mean, whose best value has a closed form and is therefore no parameter.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import fmin_l_bfgs_b
from scipy.spatial.distance import cdist

from certified_gp.kernels.approx import Profile
from certified_gp.numbers.exact.arrays import Floats, Indices

# The median of each prior, the standard deviation of its logarithm, and the least and greatest value allowed.
# Distances grow like √d in d columns, so the figures for a length scale are multiplied by that.
_LENGTHSCALE = (0.3, 1.0, 0.005, 30.0)
_VARIANCE = (1.0, 1.0, 0.01, 100.0)
_NOISE = (0.02, 1.5, 1e-5, 10.0)
_MEAN_VARIANCE = 1.0


@dataclass(frozen=True)
class Density:
    """Row i of `x` has the value y[i], whose noise variance is `shares[i]` σ² + `known[i]`.

    A row may stand for the mean of several replicates. They then add `repeats` degrees of freedom in all,
    with the sum of squares `scatter`. Column c of `x` has the length scale number `owners[c]`.
    """

    shape: Profile
    x: Floats
    owners: Indices
    y: Floats
    shares: Floats
    known: Floats
    repeats: int
    scatter: float

    @cached_property
    def _priors(self) -> Floats:
        count = int(self.owners.max()) + 1
        priors = np.array([*[_LENGTHSCALE] * count, _VARIANCE, _NOISE])
        priors[:count, [0, 2, 3]] *= math.sqrt(count)
        priors[:, [0, 2, 3]] = np.log(priors[:, [0, 2, 3]])
        return priors.T

    def maximum(self, start: Floats | None = None) -> tuple[Floats, float]:
        """The hyperparameters themselves at a local maximum, and the mean. `start` is an earlier answer."""
        centre, _, low, high = self._priors
        first = centre if start is None else np.log(np.clip(start, np.exp(low), np.exp(high)))
        # The answer is rounded to two digits, so a loose tolerance loses nothing.
        bounds = list(zip(low, high, strict=True))
        found, *_ = fmin_l_bfgs_b(self.loss, first, bounds=bounds, factr=1e11, pgtol=0.02, maxfun=200)
        return np.exp(found), self._evaluate(found)[2]

    def loss(self, logs: Floats) -> tuple[float, Floats]:
        """Minus the log density, up to a constant, and its gradient."""
        return self._evaluate(logs)[:2]

    def _evaluate(self, logs: Floats) -> tuple[float, Floats, float]:
        values = np.exp(logs)
        variance, noise = values[-2:]
        scaled = self.x / values[self.owners]
        kernel, slope = self.shape(cdist(scaled, scaled, "sqeuclidean"))
        covariance = variance * kernel
        covariance.flat[:: len(kernel) + 1] += noise * self.shares + self.known
        root, failed = lapack.dpotrf(covariance, lower=True)
        if failed:
            return 1e300, np.zeros_like(logs), 0.0
        half = lapack.dtrtri(root, lower=True)[0]
        inverse = half.T @ half
        sums = inverse.sum(axis=0)
        mean = sums @ self.y / (sums.sum() + 1 / _MEAN_VARIANCE)
        alpha = inverse @ (self.y - mean)
        centre, spread = self._priors[:2]
        z = (logs - centre) / spread
        twice = (self.y - mean) @ alpha + 2 * np.log(root.diagonal()).sum() + mean**2 / _MEAN_VARIANCE
        twice += z @ z + self.repeats * logs[-1] + self.scatter / noise

        # The likelihood's share of each derivative is ½ Σ G_ij dC_ij, with G = C⁻¹ − ααᵀ.
        g = inverse - np.outer(alpha, alpha)
        w = g * slope
        # For a symmetric w, ½ Σ w_ij (u_i − u_j)² = Σ_i u_i (u_i Σ_j w_ij − Σ_j w_ij u_j).
        by_column = (scaled * (scaled * w.sum(axis=1)[:, None] - w @ scaled)).sum(axis=0)
        gradient = z / spread
        gradient[:-2] -= 2 * variance * np.bincount(self.owners, by_column)
        gradient[-2] += variance * np.vdot(g, kernel) / 2
        gradient[-1] += (noise * g.diagonal() @ self.shares + self.repeats - self.scatter / noise) / 2
        return twice / 2, gradient, mean
