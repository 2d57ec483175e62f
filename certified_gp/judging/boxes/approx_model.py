"""The posterior and the scores in plain floats, with gradients. They guide searches, and prove nothing."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from certified_gp.acquisitions.score import ApproxMarginal, Score
from certified_gp.domains.domain import Space
from certified_gp.gp.model import ConditionedGP
from certified_gp.gp.rungs.float_factor import rough_inverse_factor
from certified_gp.judging.model import Model, Output
from certified_gp.kernels.approx import against
from certified_gp.numbers.exact.arrays import ExactArray, Floats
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


class ApproxScore:
    """From points of a space to their heights or, if the score `has_slopes`, to those and their gradients."""

    def __init__(self, model: Model, score: Score, space: Space) -> None:
        self._score, self._space = score, space
        self._outputs = {
            j: _ApproxOutput(model.outputs[j], space.box_of(j).dimension, score.anchors.get(j))
            for j in score.outputs
        }

    def __call__(self, points: Floats) -> Floats | tuple[Floats, Floats]:
        found = {j: output.at(self._space.approx_read_by(j, points)) for j, output in self._outputs.items()}
        heights, slopes = self._score.approx_heights({j: marginal for j, (marginal, _) in found.items()})
        if not self._score.has_slopes:
            return heights
        first, *others = (self._space.approx_pulled_back(j, found[j][1](*slopes[j])) for j in slopes)
        return heights, sum(others, first)


class _ApproxOutput:
    def __init__(self, output: Output, dimension: int, anchors: ExactArray | None) -> None:
        self._posterior, self._added = ApproxPosterior(output.level, dimension), float(output.added.nearest)
        self._slopes = None if output.slopes is None else output.slopes.nearest
        self._anchors = None
        if anchors is not None:
            lower, self._whiten = _rough_factor(self._posterior.covariance(anchors.nearest, anchors.nearest))
            self._anchor_loadings = np.column_stack(
                [self.at(anchors.nearest)[0].shift, lower, np.zeros(len(lower))]
            )
            self._anchors = anchors.nearest

    def at(self, points: Floats) -> tuple[ApproxMarginal, Callable[[Floats, Floats], Floats]]:
        """The marginal, and the gradient of a · mean + b · deviation as a function of a and b."""
        shift, variance, pull = self._posterior.moments(points)
        shift, s = (
            shift if self._slopes is None else shift + points @ self._slopes,
            np.sqrt(variance + self._added),
        )

        def gradient(a: Floats, b: Floats) -> Floats:
            found = pull(a, b / (2 * s))
            return found if self._slopes is None else found + a[:, None] * self._slopes

        if self._anchors is None:
            return ApproxMarginal(shift, s, self._posterior.origin), gradient
        shared = self._posterior.covariance(points, self._anchors) @ self._whiten
        loadings = np.column_stack(
            [shift, shared, np.sqrt(np.maximum(s * s - (shared * shared).sum(axis=1), 0))]
        )
        return ApproxMarginal(shift, s, self._posterior.origin, loadings, self._anchor_loadings), gradient


def _rough_factor(covariance: Floats) -> tuple[Floats, Floats]:
    """A Cholesky factor L, with a column of zeros wherever the pivot is lost in rounding, and L⁻ᵀ."""
    lower, rest = np.zeros_like(covariance), covariance.copy()
    for j in range(len(rest)):
        if rest[j, j] > 1e-12 * abs(covariance[j, j]):
            lower[j:, j] = rest[j:, j] / np.sqrt(rest[j, j])
            rest -= np.outer(lower[:, j], lower[:, j])
    return lower, np.linalg.pinv(np.nan_to_num(lower), rcond=1e-12).T
