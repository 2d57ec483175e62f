"""A score of a weighted sum of independent outputs (proofs/audit.md, lemma U5)."""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp.acquisitions.base import Acquisition
from certified_gp.acquisitions.cells import Ceiling, Tangents, Vertices
from certified_gp.acquisitions.composite import Composite
from certified_gp.acquisitions.score import ZERO, ApproxMarginal, Marginal, Point, Score, Slopes
from certified_gp.gp.rungs.base import Bounds, Moments
from certified_gp.numbers.arithmetic.balls import arb, ball, nonnegative_sqrt
from certified_gp.numbers.arithmetic.float_rounding import above, below, outward
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import Number, brief, finite, nearest_float


class Weighted(Composite):
    """The inner score of `shift` + Σ weight · output. Means add with the weights, and variances with their
    squares.
    """

    field, is_checkable = "objective", True

    def __init__(self, inner: Score, weights: Mapping[int, Number], shift: Number = ZERO) -> None:
        super().__init__(inner)
        if any(isinstance(value, float) for value in (shift, *weights.values())):
            raise InputError("the objective's weights and shift must be finite")
        if inner.anchors:
            raise InputError("baseline: it goes with an objective that has no weights")
        self.require_complete_inner()
        self.weights = {output: finite(weight) for output, weight in weights.items() if weight} or {0: ZERO}
        self.shift, self.outputs = finite(shift), tuple(self.weights)

    def _total(self, values: Mapping[int, Fraction]) -> Fraction:
        return sum((weight * values[output] for output, weight in self.weights.items()), ZERO)

    @np.errstate(all="ignore")
    def _summed(self, parts: Mapping[int, Moments | Vertices]) -> Bounds:
        means, variances = [], []
        for output, weight in self.weights.items():
            means.append((weight, parts[output].mean(-1), parts[output].mean(1)))
            variances.append((weight * weight, parts[output].variance(-1), parts[output].variance(1)))
        low, high = _sum(self.shift, means, -1), _sum(self.shift, means, 1)
        return Bounds(low, high, np.maximum(_sum(ZERO, variances, -1), 0), _sum(ZERO, variances, 1))

    def heights(self, marginals: Mapping[int, Marginal], side: int) -> Floats:
        moments = self._summed({output: marginals[output].moments for output in self.outputs})
        origin = self._total({output: marginals[output].origin for output in self.outputs})
        return self.inner.heights({0: Marginal(moments, origin)}, side)

    @property
    def ceiling_outputs(self) -> tuple[int, ...]:
        # The vertices of the sum are only those of lemmas X6 and X7.
        return self.outputs if isinstance(self.inner, Acquisition) and self.inner.ceiling_outputs else ()

    def ceiling_marks(self, target: float) -> tuple[int, ...]:
        return self.inner.ceiling_marks(target)

    def ceiling(self, vertices: Mapping[int, Vertices], mark: int) -> Ceiling:
        return self.inner.ceiling({0: self._as_one(vertices)}, mark)

    def tangents(self, vertices: Mapping[int, Vertices]) -> Tangents | None:
        return self.inner.tangents({0: self._as_one(vertices)})

    def _as_one(self, vertices: Mapping[int, Vertices]) -> Vertices:
        """The sum at the vertices, already raised, so that it needs no remainder (lemma X14)."""
        raised, parts = self._summed(vertices), {output: vertices[output] for output in self.outputs}
        has_floor = np.all([part.variance(-1) > 0 for part in parts.values()], axis=0)
        return Vertices(
            raised._replace(variance_low=np.where(has_floor, raised.variance_low, 0)),
            self._total({output: part.origin for output, part in parts.items()}),
            0,
            0,
            0,
            self.prior_variance({output: part.prior_variance for output, part in parts.items()}),
            vertices[self.outputs[0]].cells,
            target=vertices[self.outputs[0]].target,
        )

    def offset(self, origins: Mapping[int, Fraction]) -> Fraction:
        return self.inner.offset({0: self._total(origins)})

    def prior_variance(self, variances: Mapping[int, Any]) -> Any:
        exact = isinstance(variances[self.outputs[0]], Fraction)
        return sum((w * w if exact else nearest_float(w * w)) * variances[j] for j, w in self.weights.items())

    def ball(self, points: Mapping[int, Point]) -> arb:
        shift = variance = arb(0)
        for output, weight in self.weights.items():
            part = ball(weight) * points[output].deviation
            shift, variance = shift + ball(weight) * points[output].shift, variance + part * part
        mean = self.shift + self._total({output: points[output].mean for output in self.outputs})
        return self.inner.ball({0: Point(mean, shift, nonnegative_sqrt(variance))})

    def approx_heights(self, marginals: Mapping[int, ApproxMarginal]) -> tuple[Floats, Slopes]:
        parts = {
            output: (nearest_float(weight), marginals[output]) for output, weight in self.weights.items()
        }
        shift = np.sum([weight * part.shift for weight, part in parts.values()], axis=0)
        s = np.linalg.norm([weight * part.deviation for weight, part in parts.values()], axis=0)
        origin = self.shift + self._total({output: marginals[output].origin for output in self.outputs})
        heights, slopes = self.inner.approx_heights({0: ApproxMarginal(shift, s, origin)})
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

    def keywords(self) -> dict[str, Any]:
        return {"weights": self.weights, "shift": self.shift}


def _sum(start: Fraction, terms: list[tuple[Fraction, Floats, Floats]], side: int) -> Floats:
    """A bound on `start` plus each factor times a value between two ends."""
    extreme, rounded = (np.maximum, above) if side > 0 else (np.minimum, below)
    total = np.full(len(terms[0][1]), rounded(start))
    for factor, *ends in terms:
        end = ends[side * factor > 0]
        term = extreme(below(factor) * end, above(factor) * end)
        total = outward(total + outward(term, side), side)
    return np.where(np.isnan(total), side * np.inf, total)
