"""A score times the probability that other outputs lie within bounds (proofs/improvement.md, H10)."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from certified_gp.acquisitions.cells import BY_VERTICES, Ceiling, Links, Tangent, Tangents, Vertices
from certified_gp.acquisitions.composite import Composite
from certified_gp.acquisitions.feasibility import Feasibility
from certified_gp.acquisitions.score import ApproxMarginal, BallMoments, Marginal, Score, Slopes
from certified_gp.acquisitions.sums import log_product
from certified_gp.numbers.arithmetic.balls import arb
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.errors import InputError, located

[BY_TANGENTS] = b"t"
_TABLE_ENTRIES = 2**16  # corners that are worked on together


class Certainty(Score):
    """The score 1, which constraints turn into the probability of feasibility alone."""

    type, title = "feasibility", "probability of feasibility"
    is_nonnegative = is_probability = has_balls = is_checkable = True
    outputs, extensions = (), ()

    def __init__(self, minimize: bool = False) -> None:
        self.minimize = minimize

    def require_usable(self) -> None:
        raise InputError("the probability of feasibility needs a constraint")

    def heights(self, marginals: Mapping[int, Marginal], side: int) -> Floats:
        return np.zeros(1)

    def ball(self, points: Mapping[int, BallMoments]) -> arb:
        return arb(1)

    def factors(self) -> list[tuple[int, Any]]:
        return []

    def tangents(self, vertices: Mapping[int, Vertices]) -> Tangents:
        return lambda *_: Tangent(np.zeros(1), np.zeros(1))

    def approx_heights(self, marginals: Mapping[int, ApproxMarginal]) -> tuple[Floats, Slopes]:
        return np.zeros(1), {}


class Constrained(Composite):
    """`bounds` has a low and a high bound, of which one may be None, for each constrained output."""

    field, is_checkable = "constraints", True

    def __init__(self, inner: Score, bounds: Mapping[int, tuple[Any, Any]]) -> None:
        self.limits = {}
        for output, ends in bounds.items():
            with located(f"outputs[{output - 1}]"):
                self.limits[output] = Feasibility(*ends)
        if not inner.is_nonnegative:
            raise InputError(
                "constraints multiply the score, so they go with one that is never negative, such as EI and "
                "PI, and not with UCB"
            )
        if self.limits.keys() & inner.outputs:
            raise InputError("an output is a constraint or a part of the objective, but not both")
        super().__init__(inner, bounds={j: (limit.low, limit.high) for j, limit in self.limits.items()})
        self.outputs, prefix = (*inner.outputs, *self.limits), "constrained " * bool(inner.outputs)
        self.title, self.short_title = prefix + inner.title, prefix + inner.short_title
        self.extensions = "constraints", *inner.extensions
        self.ceiling_outputs = self.outputs if inner.ceiling_outputs or not inner.outputs else ()

    @cached_property
    def fits_doubles(self) -> bool:
        return all(part.fits_doubles for part in (self.inner, *self.limits.values()))

    def heights(self, marginals: Mapping[int, Marginal], side: int) -> Floats:
        terms = [limit.heights({0: marginals[output]}, side) for output, limit in self.limits.items()]
        if not self.inner.outputs:
            return log_product(terms, side)
        return _times(self.inner.heights(marginals, side), terms, side)

    def ball(self, points: Mapping[int, BallMoments]) -> arb:
        chances = (limit.score(points[output]) for output, limit in self.limits.items())
        return math.prod(chances, start=self.inner.ball(points))

    def factors(self) -> list[tuple[int, Any]] | None:
        own = self.inner.factors()
        return None if own is None else [*own, *self.limits.items()]

    def ceiling_marks(self, target: float) -> tuple[int, ...]:
        return *self.inner.ceiling_marks(-math.inf), BY_TANGENTS

    def ceiling(self, vertices: Mapping[int, Vertices], mark: int) -> Ceiling:
        """The product of the factors' ceilings (lemma X15), or the sum of their tangents (X16)."""
        # A factor that is above the target still matters to the product.
        vertices = {output: own._replace(target=math.nan) for output, own in vertices.items()}
        cells = vertices[self.outputs[0]].cells
        if mark == BY_TANGENTS:
            return Ceiling(self._by_tangents(vertices, cells), True)
        terms = [limit.chance(vertices[output]).ceiling() for output, limit in self.limits.items()]
        if not self.inner.outputs:
            return Ceiling(log_product(terms, 1), True)
        # PI may need the floor under s, whose mark it offers for a height near 0.
        marks = [mark] if mark != BY_VERTICES or not self.is_probability else self.inner.ceiling_marks(0)
        found = [self.inner.ceiling(vertices, each).in_cells(cells) for each in marks]
        return Ceiling(_times(np.min(found, axis=0), terms, 1), True)

    @np.errstate(all="ignore")
    def _by_tangents(self, vertices: Mapping[int, Vertices], cells: Links) -> Floats:
        heights, count = np.full(len(cells.firsts), np.inf), max(_TABLE_ENTRIES >> len(cells.nexts), 64)
        if (own := self.inner.tangents(vertices)) is None:
            return heights
        factors = [own, *(limit.chance(vertices[output]).tangents() for output, limit in self.limits.items())]
        for top in range(0, len(heights), count):
            corners = cells.corners(some := slice(top, top + count))
            parts = [factor(some, corners) for factor in factors]
            rise = log_product([part.rise for part in parts], 1).max(axis=0)
            heights[some] = log_product([rise, *(part.level for part in parts)], 1)
        return heights

    def approx_heights(self, marginals: Mapping[int, ApproxMarginal]) -> tuple[Floats, Slopes]:
        total, slopes = self.inner.approx_heights(marginals)
        for output, limit in self.limits.items():
            term, own = limit.approx_heights({0: marginals[output]})
            total, slopes = total + term, {**slopes, output: own[0]}
        return total, slopes

    def role(self, output: int) -> str:
        if output not in self.limits:
            return self.inner.role(output)
        return "feasible if " + " and ".join(self.limits[output].details())


def _times(own: Floats, chances: list[Floats], side: int) -> Floats:
    """In logarithms. A score of exactly 0 stays 0, where rounding −∞ upward would bound nothing."""
    return np.where(own == -np.inf, own, log_product([own, *chances], side))
