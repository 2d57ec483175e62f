"""A short search for better hyperparameters, in plain floating point. It guesses, and proves nothing.

A point of the search holds, for each hyperparameter, the logarithm of its new value over its present one.
"""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import fmin_l_bfgs_b

from certified_gp import kernels
from certified_gp.auditing.fit import Fit
from certified_gp.auditing.snapshot import Surrogate
from certified_gp.gp.approx import cholesky_moments
from certified_gp.gp.approx_objective import ApproxObjective, PulledMatrix, radial_matrix
from certified_gp.kernels.approx import against, profile
from certified_gp.kernels.ball_profiles import RADIAL
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.scalars import nearest_float

_REACHES = (1.0, 3.0, 10.0, 30.0)  # how many length scales span the observations, at each start
_NOISE_SHARES = (1e-3, 1e-1)
_EVALUATIONS, _FARTHEST, _STEP = 30, 40.0, 1e-5
_COMPARED_POINTS = 128


class Refit:
    """The library's objective, up to a constant. Use it with NumPy's warnings off."""

    def __init__(self, model: Surrogate, fit: Fit) -> None:
        self.model, self.fit, self.x, free = model, fit, model.x.nearest, fit.hyperparameters
        self.leaves: list[Any] = list(model.kernel.leaves())
        self.values, self.low, self.high, self.powers = np.array(
            [[nearest_float(n) for n in (each.value, each.low, each.high, each.power)] for each in free]
        ).T
        self.roles = np.array([each.role for each in free])
        self.parts = np.array([-1 if each.role == "noise" else each.part for each in free])
        self.bounds = np.clip(np.log(np.array([self.low, self.high]) / self.values), -_FARTHEST, _FARTHEST).T
        means = model.mean.nearest
        self.residuals = model.y.nearest - (means[-len(self.x) :] if means.shape else means)
        if model.slopes is not None:
            self.residuals = self.residuals - self.x @ model.slopes.nearest
        self.present = np.zeros(len(free))
        # For a length scale of a radial leaf, how many of it span the observations. Otherwise 0.
        self.reaches = np.zeros(len(free))
        matrices = [self._leaf(part, leaf) for part, leaf in enumerate(self.leaves)]
        self.objective = ApproxObjective(
            lambda logs: _combined(model.kernel, (leaf(logs) for leaf in matrices)),
            self.residuals,
            self.values,
            priors=np.array([[nearest_float(term) for term in each.prior] for each in free]).T,
            is_noise=self.parts < 0,
            noise=model.noise_variance.nearest,
            shares=np.ones(len(self.x)),
        )
        self.loss = self.objective.loss

    def _leaf(self, part: int, leaf: Any) -> Callable[[Floats], PulledMatrix]:
        own, width = self.parts == part, self.x.shape[1]
        scales = self.powers * (own & (self.roles == "variance"))
        shaping = np.flatnonzero(own & (self.roles != "variance"))
        if not len(shaping):
            fixed = against(leaf, self.x)(self.x).cross

            def scaled(logs: Floats) -> PulledMatrix:
                matrix = fixed * np.exp(scales @ logs)
                return matrix, lambda weights: scales * np.vdot(weights, matrix)

            return scaled
        if not isinstance(leaf, RADIAL):
            return partial(self._by_differences, part)
        lengths = np.array([nearest_float(length) for length in leaf.lengthscales(width)])
        points = (self.x - self.x[0])[:, list(leaf.columns(width))] / lengths
        spread = np.zeros((len(own), len(lengths)))
        for index in np.flatnonzero(own & (self.roles == "lengthscale")):
            spread[index] = self.powers[index] * np.array(self.fit.hyperparameters[index].covers(leaf, width))
        self.reaches += np.sqrt((spread != 0) @ np.ptp(points, axis=0) ** 2)
        if (self.roles[shaping] != "lengthscale").any():
            return partial(self._by_differences, part)
        return partial(radial_matrix, profile(leaf), nearest_float(leaf.variance), points, spread, scales)

    def _by_differences(self, part: int, logs: Floats) -> PulledMatrix:
        def at(point: Floats) -> Floats:
            leaf = self.fit.changed_leaf(part, self.leaves[part], self.x.shape[1], roots_of(point))
            return against(leaf, self.x)(self.x).cross

        def pull(weights: Floats) -> Floats:
            gradient = np.zeros(len(logs))
            for index in np.flatnonzero(self.parts == part):
                moved = at(logs + _STEP * (np.arange(len(logs)) == index))
                gradient[index] = np.vdot(weights, moved - matrix) / _STEP
            return gradient

        matrix = at(logs)
        return matrix, pull

    def gain(self, logs: Floats) -> float:
        return self.loss(self.present, False)[0] - self.loss(logs, False)[0]

    def climb(self, start: Floats, bounds: Floats) -> Floats:
        # The first step of L-BFGS-B within bounds is the whole gradient, which can leap over every peak.
        unit = max(float(np.abs(self.loss(start)[1]).max()), 1)

        def scaled(logs: Floats) -> tuple[float, Floats]:
            loss, gradient = self.loss(logs)
            return loss / unit, gradient / unit

        found, *_ = fmin_l_bfgs_b(
            scaled, start, bounds=bounds, factr=1e11, pgtol=0.05 / unit, maxfun=_EVALUATIONS, maxls=8
        )
        return np.asarray(found)

    def search(self, bounds: Floats) -> Floats:
        """A climb from the best of a few starts that suit the data's scales."""
        size, is_length = np.mean(self.residuals**2) or 1, self.reaches > 0
        counts = ((self.parts[:, None] == self.parts) & is_length).sum(axis=1)
        is_constant = np.array(
            [isinstance(self.leaves[part], (kernels.Constant, *RADIAL)) for part in self.parts]
        )
        common = np.where((self.roles == "variance") & is_constant, np.log(size / self.values), 0)
        starts = [
            common
            + np.where(is_length, np.log(self.reaches * np.sqrt(counts) / reach) / self.powers, 0)
            + np.where(self.parts < 0, np.log(share * (np.var(self.residuals) or size) / self.values), 0)
            for reach in _REACHES
            for share in _NOISE_SHARES[: 1 + (self.parts < 0).any()]
        ]
        inside = np.clip(np.nan_to_num(starts), *bounds.T)
        return self.climb(min(inside, key=lambda start: self.loss(start, False)[0]), bounds)

    def moments(self, logs: Floats) -> Floats:
        """The posterior means less the prior's, and the deviations, at and between the observed points."""
        sample = self.x[:: -(-len(self.x) // _COMPARED_POINTS)]
        points = np.vstack([sample, (sample + np.roll(sample, 1, axis=0)) / 2])
        kernel = self.fit.changed_kernel(self.model.kernel, self.x.shape[1], roots_of(logs))
        cross, own, _ = against(kernel, self.x)(points)
        found = cholesky_moments(self.objective.covariance(logs)[0], cross.T, own, self.residuals)
        if found is None:
            return np.full((2, len(points)), np.nan)
        return np.array([found[0], np.sqrt(np.maximum(found[1], 0))])


def _combined(kernel: kernels.Kernel, leaves: Iterator[PulledMatrix]) -> PulledMatrix:
    if not isinstance(kernel, kernels.Combination):
        return next(leaves)
    matrices, pulls = zip(*(_combined(part, leaves) for part in kernel.kernels), strict=True)
    if isinstance(kernel, kernels.Sum):
        return sum(matrices), lambda weights: np.sum([pull(weights) for pull in pulls], axis=0)
    return math.prod(matrices), lambda weights: np.sum(
        [pull(math.prod(matrices[:i] + matrices[i + 1 :]) * weights) for i, pull in enumerate(pulls)], axis=0
    )


def roots_of(logs: Floats) -> list[Fraction]:
    """A point of the search, as `Fit` takes it."""
    return [Fraction(root) for root in np.exp(logs / 2).tolist()]
