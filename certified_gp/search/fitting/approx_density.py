"""The priors of a campaign's hyperparameters, and the peak of their density, in plain floating point.

Each input column runs from 0 to 1, and the observations have mean 0 and variance 1. The hyperparameters are
the length scales, the kernel's variance and the noise variance, in that order.
"""

import math
from functools import partial

import numpy as np
from scipy.optimize import fmin_l_bfgs_b

from certified_gp.gp.approx_objective import ApproxObjective, radial_matrix
from certified_gp.kernels.approx import Profile
from certified_gp.numbers.exact.arrays import Floats, Indices

# The median of each prior, the standard deviation of its logarithm, and the least and greatest value allowed.
# Distances grow like √d in d columns, so the figures for a length scale are multiplied by that.
_LENGTHSCALE = (0.3, 1.0, 0.005, 30.0)
_VARIANCE = (1.0, 1.0, 0.01, 100.0)
_NOISE = (0.02, 1.5, 1e-5, 10.0)
_MEAN_VARIANCE = 1.0


class Density:
    """Row i of `x` has the value y[i], whose noise variance is `shares[i]` σ² + `known[i]`.

    A row may stand for the mean of several replicates. They then add `repeats` degrees of freedom in all,
    with the sum of squares `scatter`. Column c of `x` has the length scale number `owners[c]`.
    """

    def __init__(
        self,
        shape: Profile,
        x: Floats,
        owners: Indices,
        y: Floats,
        shares: Floats,
        known: Floats,
        repeats: int,
        scatter: float,
    ) -> None:
        count = int(owners.max()) + 1
        priors = np.array([*[_LENGTHSCALE] * count, _VARIANCE, _NOISE]).T
        priors[[0, 2, 3], :count] *= math.sqrt(count)
        self._centre, self._bounds, spread = np.log(priors[0]), np.log(priors[2:]), priors[1]
        # −(log v − centre)²/(2 · spread²) is multiplied out. The replicates act as a prior on the noise.
        terms, places = np.zeros((5, count + 2)), np.eye(count + 2)
        terms[:2] = self._centre / spread**2, -0.5 / spread**2
        terms[[0, 4], -1] -= repeats / 2, scatter / 2
        self._constant = np.square(self._centre / spread).sum() / 2
        matrix = partial(radial_matrix, shape, 1.0, x, places[:, owners], places[-2])
        self._objective = ApproxObjective(
            matrix, y, np.ones(count + 2), terms, places[-1] > 0, known + shares, shares, _MEAN_VARIANCE
        )

    def loss(self, logs: Floats) -> tuple[float, Floats]:
        """Minus the log density of the hyperparameters' logarithms, up to a constant, and its gradient."""
        loss, gradient = self._objective.loss(logs)
        return loss + self._constant, gradient

    def maximum(self, start: Floats | None = None) -> tuple[Floats, float]:
        """The hyperparameters themselves at a local maximum, and the mean. `start` is an earlier answer."""
        first = self._centre if start is None else np.log(np.clip(start, *np.exp(self._bounds)))
        # The answer is rounded to two digits, so a loose tolerance loses nothing.
        found, *_ = fmin_l_bfgs_b(self.loss, first, bounds=self._bounds.T, factr=1e11, pgtol=0.02, maxfun=200)
        return np.exp(found), self._objective.mean(found)
