"""What is known of each output at the vertices of some cells, in doubles (proofs/judgements.md, G17)."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from itertools import repeat
from math import fsum, sqrt
from operator import mul
from typing import NamedTuple

from ..arithmetic.doubles import (
    Floats,
    grown,
    magnitude,
    roots_below,
    rounded,
    scaled_by,
    sums_of_squares,
    sums_up,
    ups,
)
from ..arithmetic.formal import ZERO, exact_sum
from ..boxes.raised import Raised
from ..limits import spend
from ..model.bounds import Loadings
from .channels import Channel


class Cells(NamedTuple):
    """`corners` has, for each corner, the place of each cell's vertex there.

    `loadings` gives those of a channel on its anchors, if they can be had.
    """

    outputs: dict[int, Raised]
    corners: Sequence[Sequence[int]]
    loadings: Callable[[Channel], Loadings] | None

    @property
    def are_points(self) -> bool:
        return all(own.is_sharp for own in self.outputs.values())

    def tables(self, values: Floats) -> Iterable[Floats]:
        """For each cell, the values at its corners."""
        spend(len(self.corners) * len(self.corners[0]))
        return zip(*(map(values.__getitem__, places) for places in self.corners), strict=True)

    def largest(self, values: Floats) -> list[float]:
        return [*map(max, self.tables(values))]

    def origin(self, weights: dict[int, Fraction]) -> Fraction:
        return exact_sum(weight * self.outputs[j].origin for j, weight in weights.items())

    def lift(
        self, weights: dict[int, Fraction], start: Fraction = ZERO, with_norm: bool = True
    ) -> list[float]:
        """Values whose average is at least start + Σ weight · (μ - origin)."""
        magnitude(start)
        total: Iterable[float] = repeat(rounded(start, 1))
        for j, weight in weights.items():
            lifts = self.outputs[j].lift(1 if weight > 0 else -1, with_norm)
            if abs(weight) != 1:
                least, most = rounded(abs(weight), -1), magnitude(weight)
                lifts = ups([value * (most if value > 0 else least) for value in lifts])
            total = sums_up(total, lifts)
        return [*total]

    def highs(self, weights: dict[int, Fraction]) -> list[float]:
        """s' of lemma X14."""
        parts = (scaled_by(magnitude(weight), self.outputs[j].high) for j, weight in weights.items())
        return grown(map(sqrt, sums_of_squares(parts)))

    def floors(self, weights: dict[int, Fraction]) -> list[float]:
        """f of lemma X14."""
        parts = [scaled_by(rounded(abs(a), -1), self.outputs[j].floor) for j, a in weights.items()]
        return roots_below(fsum(map(mul, own, own)) * all(own) for own in zip(*parts, strict=True))
