"""A score of a weighted sum of independent outputs (proofs/audit.md, lemma U5)."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp.acquisitions.base import Acquisition
from certified_gp.acquisitions.cells import Ceiling, Tangents, Vertices
from certified_gp.acquisitions.composite import Composite
from certified_gp.acquisitions.score import (
    ZERO,
    ApproxMarginal,
    BallMoments,
    Marginal,
    Score,
    Slopes,
    combined,
    combined_variance,
)
from certified_gp.acquisitions.sums import moments_of_sum, or_infinite, total
from certified_gp.gp.rungs.base import Bounds, Moments
from certified_gp.numbers.arithmetic.balls import arb, ball, nonnegative_sqrt
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number, brief, finite, nearest_float


class Weighted(Composite):
    """The inner score of `shift` + Σ weight · output."""

    field, is_checkable = "objective", True

    def __init__(self, inner: Score, weights: Mapping[int, Number], shift: Number = ZERO) -> None:
        if any(isinstance(value, float) for value in (shift, *weights.values())):
            raise InputError("the objective's weights and shift must be finite")
        if inner.channels:
            raise InputError("weight: a sampled score has its weights in its own sums and objectives")
        if any(inner.outputs):
            raise InputError(f"weight: the {inner.title} reads several outputs, and not their sum")
        self.weights = {output: finite(weight) for output, weight in weights.items() if weight} or {0: ZERO}
        self.shift, self.outputs = finite(shift), tuple(self.weights)
        super().__init__(inner, weights=self.weights, shift=self.shift)
        # The vertices of the sum are only those of lemmas X6 and X7.
        self.ceiling_outputs = (
            self.outputs if isinstance(inner, Acquisition) and inner.ceiling_outputs else ()
        )

    @np.errstate(all="ignore")
    def _summed(self, parts: Mapping[int, Moments]) -> Bounds:
        def ends(side: int) -> tuple[Floats, Floats]:
            mean, variance = moments_of_sum(self.weights, parts, side)
            shifted = total([(1, mean), (self.shift, np.ones(1))], side)
            return or_infinite(shifted, side), np.maximum(or_infinite(variance, side), 0)

        (low, least), (high, most) = ends(-1), ends(1)
        return Bounds(low, high, least, most)

    def _origin(self, parts: Mapping[int, Marginal | Vertices | ApproxMarginal]) -> Fraction:
        return combined(self.weights, {j: parts[j].origin for j in self.outputs})

    def heights(self, marginals: Mapping[int, Marginal], side: int) -> Floats:
        moments = self._summed({j: marginals[j].moments for j in self.outputs})
        return self.inner.heights({0: Marginal(moments, self._origin(marginals))}, side)

    def ceiling_marks(self, target: float) -> tuple[int, ...]:
        return self.inner.ceiling_marks(target)

    def ceiling(self, vertices: Mapping[int, Vertices], mark: int) -> Ceiling:
        return self.inner.ceiling({0: self._as_one(vertices)}, mark)

    def tangents(self, vertices: Mapping[int, Vertices]) -> Tangents | None:
        return self.inner.tangents({0: self._as_one(vertices)})

    def _as_one(self, vertices: Mapping[int, Vertices]) -> Vertices:
        """The sum at the vertices, already raised, so that it needs no remainder (lemma X14)."""
        raised, cells = self._summed(vertices), vertices[self.outputs[0]].cells
        has_floor = np.all([vertices[j].variance(-1) > 0 for j in self.outputs], axis=0)
        raised = raised._replace(variance_low=np.where(has_floor, raised.variance_low, 0))
        variance = self.prior_variance({j: vertices[j].prior_variance for j in self.outputs})
        return Vertices(raised, self._origin(vertices), variance, cells)

    def offset(self, origins: Mapping[int, Fraction]) -> Fraction:
        return self.inner.offset({0: combined(self.weights, origins)})

    def prior_variance(self, variances: Mapping[int, Any]) -> Any:
        return combined_variance(self.weights, variances)

    def ball(self, points: Mapping[int, BallMoments]) -> arb:
        shift = variance = arb(0)
        for output, weight in self.weights.items():
            part = ball(weight) * points[output].deviation
            shift, variance = shift + ball(weight) * points[output].shift, variance + part * part
        mean = self.shift + combined(self.weights, {j: points[j].mean for j in self.outputs})
        return self.inner.ball({0: BallMoments(mean, shift, nonnegative_sqrt(variance))})

    def approx_heights(self, marginals: Mapping[int, ApproxMarginal]) -> tuple[Floats, Slopes]:
        parts = {j: (nearest_float(weight), marginals[j]) for j, weight in self.weights.items()}
        shift = np.sum([weight * part.shift for weight, part in parts.values()], axis=0)
        s = np.linalg.norm([weight * part.deviation for weight, part in parts.values()], axis=0)
        origin, wants_slopes = self.shift + self._origin(marginals), marginals[self.outputs[0]].wants_slopes
        summed = ApproxMarginal(shift, s, origin, wants_slopes=wants_slopes)
        heights, slopes = self.inner.approx_heights({0: summed})
        return heights, {
            output: (by_mean * weight, by_s * weight * weight * part.deviation / s)
            for by_mean, by_s in slopes.values()
            for output, (weight, part) in parts.items()
        }

    def details(self) -> list[str]:
        first = f"{brief(self.shift)} + {brief(self.weights.get(0, ZERO))} · y"
        return [*self.inner.details(), f"the objective is {first} + the weighted outputs"]

    def role(self, output: int) -> str:
        return f"weight {brief(self.weights.get(output, ZERO))} in the objective"
