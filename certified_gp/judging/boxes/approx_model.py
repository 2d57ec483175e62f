"""The posterior and the scores in plain floats, with gradients. They guide searches, and prove nothing."""

from collections.abc import Callable
from math import log, pi, sqrt
from typing import NamedTuple

import numpy as np

from certified_gp.acquisitions import PI, UCB, Acquisition
from certified_gp.acquisitions.improvement import Improvement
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
        self.origin, self._definition, self._kernel = finite(gp.mean), gp.kernel, against(gp.kernel, sites)
        covariance = self._kernel(sites).cross + np.eye(len(sites)) * gp.noise_variance.nearest
        self._inverse = np.zeros_like(covariance)
        for jitter in (1e-14, 1e-11, 1e-8):
            try:
                self._inverse = rough_inverse_factor(covariance + np.diag(covariance.diagonal() * jitter))
                break
            except np.linalg.LinAlgError:
                continue
        self._weights = self._inverse @ (conditioned.y.nearest - nearest_float(gp.mean)) @ self._inverse

    def moments(self, points: Floats) -> ApproxMoments:
        cross, own, pull = self._kernel(points)
        whitened = cross @ self._inverse.T
        variance = np.maximum(own - np.einsum("ij,ij->i", whitened, whitened), own * 1e-16 + 1e-300)

        def pulled(a: Floats, b: Floats) -> Floats:
            return pull(a[:, None] * self._weights - 2 * b[:, None] * (whitened @ self._inverse), b)

        return ApproxMoments(cross @ self._weights, variance, pulled)

    def covariance(self, points: Floats, others: Floats) -> Floats:
        first, second = (self._kernel(rows).cross @ self._inverse.T for rows in (points, others))
        covariance: Floats = against(self._definition, others)(points).cross - first @ second.T
        return covariance

    def score(self, acquisition: Acquisition, added: float = 0) -> Callable[[Floats], tuple[Floats, Floats]]:
        """From points to their keys and the keys' gradients. The key is log EI, log PI, or centred UCB.

        An acquisition that has a `best` must have been given it.
        """
        sign = acquisition.sign
        start = nearest_float(acquisition.gain(self.origin)) if isinstance(acquisition, Improvement) else 0
        kappa = nearest_float(acquisition.coefficient_bounds().high) if isinstance(acquisition, UCB) else None
        rule = _log_probability if isinstance(acquisition, PI) else _log_improvement

        def score(points: Floats) -> tuple[Floats, Floats]:
            shift, variance, pull = self.moments(points)
            gain, s = start + sign * shift, np.sqrt(variance + added)
            key, by_gain, by_s = (
                rule(gain, s) if kappa is None else (gain + kappa * s, np.ones(len(s)), kappa)
            )
            return key, pull(sign * by_gain, by_s / (2 * s))

        return score


def _log_improvement(gain: Floats, s: Floats) -> tuple[Floats, Floats, Floats]:
    """log EI, and its derivatives in the gain and in s."""
    from scipy.special import erfcx

    u = gain / s
    x = np.abs(u)
    mills, log_density = erfcx(x / sqrt(2)) * sqrt(pi / 2), -0.5 * (x * x + log(2 * pi))
    tail = np.where(x < 1e4, 1 - x * mills, 1 / (x * x))
    # Below 0, the density is left out of Φ, φ and h alike, so that nothing underflows.
    positive = u > 0
    density = np.exp(log_density * positive)
    improvement = s * (tail * density + u * positive)
    cdf = np.where(positive, 1 - mills * density, mills)
    return np.log(improvement) + log_density * ~positive, cdf / improvement, density / improvement


def _log_probability(gain: Floats, s: Floats) -> tuple[Floats, Floats, Floats]:
    from scipy.special import erfcx, log_ndtr

    u = gain / s
    slope = sqrt(2 / pi) / (erfcx(-u / sqrt(2)) * s)
    return log_ndtr(u), slope, -slope * u
