"""A score times the probability that other outputs lie within bounds (proofs/improvement.md, H10)."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from certified_gp.acquisitions.cells import BY_VERTICES, Ceiling, Links, Tangent, Tangents, Vertices
from certified_gp.acquisitions.composite import Composite
from certified_gp.acquisitions.feasibility import Feasibility
from certified_gp.acquisitions.score import ApproxMarginal, Marginal, Point, Score, Slopes
from certified_gp.numbers.arithmetic.balls import arb
from certified_gp.numbers.arithmetic.float_rounding import outward
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.errors import InputError, located

[BY_TANGENTS] = b"t"
_TABLE_ENTRIES = 2**16  # corners that are worked on together


class Certainty(Score):
    """The score 1, which constraints turn into the probability of feasibility alone."""

    type, title = "feasibility", "probability of feasibility"
    is_nonnegative = is_probability = has_balls = has_slopes = is_checkable = True
    outputs, extensions = (), ()

    def __init__(self, minimize: bool = False) -> None:
        self.minimize = minimize

    def require_usable(self) -> None:
        raise InputError("the probability of feasibility needs a constraint")

    def heights(self, marginals: Mapping[int, Marginal], side: int) -> Floats:
        return np.zeros(1)

    def ball(self, points: Mapping[int, Point]) -> arb:
        return arb(1)

    def factors(self) -> list[tuple[int, Any]]:
        return []

    def tangents(self, vertices: Mapping[int, Vertices]) -> Tangents:
        return lambda *_: Tangent(np.zeros(1), np.zeros(1))

    def approx_heights(self, marginals: Mapping[int, ApproxMarginal]) -> tuple[Floats, Slopes]:
        return np.zeros(1), {}

    def fields(self) -> dict[str, Any]:
        return {"type": self.type, "minimize": self.minimize}


class Constrained(Composite):
    """`bounds` has a low and a high bound, of which one may be None, for each constrained output."""

    field, is_checkable = "constraints", True

    def __init__(self, inner: Score, bounds: Mapping[int, tuple[Any, Any]]) -> None:
        super().__init__(inner)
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
        self.require_complete_inner()
        self.outputs, self._prefix = (*inner.outputs, *self.limits), "constrained " * bool(inner.outputs)
        self.title, self.has_tight_ceiling = self._prefix + inner.title, inner.has_tight_ceiling

    @property
    def fits_doubles(self) -> bool:
        return all(part.fits_doubles for part in (self.inner, *self.limits.values()))

    def heights(self, marginals: Mapping[int, Marginal], side: int) -> Floats:
        terms = [limit.heights({0: marginals[output]}, side) for output, limit in self.limits.items()]
        return log_product([self.inner.heights(marginals, side), *terms][not self.inner.outputs :], side)

    def ball(self, points: Mapping[int, Point]) -> arb:
        chances = (limit.score(points[output]) for output, limit in self.limits.items())
        return math.prod(chances, start=self.inner.ball(points))

    def factors(self) -> list[tuple[int, Any]] | None:
        own = self.inner.factors()
        return None if own is None else [*own, *self.limits.items()]

    @property
    def ceiling_outputs(self) -> tuple[int, ...]:
        own = self.inner.ceiling_outputs
        return (*own, *self.limits) if own or not self.inner.outputs else ()

    def ceiling_marks(self, target: float) -> tuple[int, ...]:
        return *self.inner.ceiling_marks(-math.inf), BY_TANGENTS

    def ceiling(self, vertices: Mapping[int, Vertices], mark: int) -> Ceiling:
        """The product of the factors' ceilings (lemma X15), or the sum of their tangents (X16)."""
        # A factor that is above the target still matters to the product.
        vertices = {output: own._replace(target=math.nan) for output, own in vertices.items()}
        first = next(iter(vertices.values()))
        if mark == BY_TANGENTS:
            return Ceiling(self._by_tangents(vertices, first.cells), True)
        terms = [limit.chance(vertices[output]).ceiling() for output, limit in self.limits.items()]
        if self.inner.outputs:
            # PI may need the floor under s, whose mark it offers for a height near 0.
            marks = [mark] if mark != BY_VERTICES or not self.is_probability else self.inner.ceiling_marks(0)
            untargeted = {j: own._replace(target=math.nan) for j, own in vertices.items()}
            found = (self.inner.ceiling(untargeted, each) for each in marks)
            terms.append(np.min([own if by_cell else first.largest(own) for own, by_cell in found], axis=0))
        return Ceiling(log_product(terms, 1), True)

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

    @property
    def short_title(self) -> str:
        return self._prefix + self.inner.short_title

    def role(self, output: int) -> str:
        if output not in self.limits:
            return self.inner.role(output)
        return "feasible if " + " and ".join(self.limits[output].details())

    @property
    def extensions(self) -> tuple[str, ...]:
        return "constraints", *self.inner.extensions

    def keywords(self) -> dict[str, Any]:
        return {"bounds": {output: (limit.low, limit.high) for output, limit in self.limits.items()}}


@np.errstate(all="ignore")
def log_product(logarithms: Sequence[Floats], side: int) -> Floats:
    """A bound on the logarithm of a product, from bounds on those of its factors."""
    total = logarithms[0]
    for term in logarithms[1:]:
        total = outward(total + term, side)
    return np.where(np.isnan(total), side * np.inf, total)
