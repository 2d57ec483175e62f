"""What is known of each output at the vertices of some cells, in doubles (proofs/judgements.md, G17)."""

from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import chain, repeat
from math import fsum, inf, nextafter, sqrt
from operator import add, mul, neg
from typing import NamedTuple

from .box_cells import rounded
from .formal import ZERO, exact_sum
from .limits import spend
from .pick_arithmetic import LARGEST, above, below, in_range
from .pick_model import Channel, Spot

Floats = Sequence[float]
Loadings = tuple[
    list[Floats], float
]  # a column for each anchor, and a bound on the norm of the error of any row
SLACK, TINY = 1 + 2.0**-47, 2.0**-500


def ups(values: Iterable[float]) -> list[float]:
    return [*map(nextafter, values, repeat(inf))]


def grown(values: Iterable[float]) -> list[float]:
    """Bounds from above on sums, products and roots of numbers that are not negative."""
    return [value * SLACK + TINY for value in values]


def roots_below(squares: Iterable[float]) -> list[float]:
    """For squares that are bounds from below but for the same roundings."""
    return [sqrt(square) / SLACK if square > TINY else 0.0 for square in squares]


def size(value: Fraction) -> float:
    """A double that is at least |value|."""
    in_range(abs(value))
    return rounded(abs(value), 1)


def exact_loadings(channel: Channel, spots: list[Spot]) -> Loadings:
    rows = [*map(channel.on_anchors, spots)]
    error = max(fsum(above(entry) - below(entry) for entry in row) for row in rows)
    return [[*map(above, column)] for column in zip(*rows, strict=True)], error * SLACK


def scaled_loadings(channel: Channel, columns: Sequence[Floats], error: float, count: int) -> Loadings:
    """From those of a channel's one output, on the anchors that are kept."""
    sizes = [max(map(abs, column)) for column in columns]
    in_range(error + fsum(sizes))
    scale, found = size(channel.scale), list[Floats]([[0.0] * count] * len(channel.anchors))
    for n, column in zip(channel.kept, columns, strict=True):
        found[n] = column if scale == 1 else [*map(mul, column, repeat(scale))]
    return found, scale * (error + fsum(sizes) * 2.0**-50 + TINY) * SLACK + TINY


class Between(NamedTuple):
    """How far a cell's points can be from the average of its vertices: c - 1, each vertex's ρ, N, F and Δ."""

    stretch: float
    errors: Floats
    norm: float
    fit: float
    diameter: float


class Raised:
    """One output. `ends` bound its means less `origin` and `trend`, and its variances, from below and above.

    `total` is T. Without `between`, the cells have no points but their vertices.
    """

    def __init__(
        self,
        ends: Sequence[Floats],
        origin: Fraction,
        total: Fraction,
        between: Between | None = None,
        trend: tuple[Floats, Floats] | None = None,
    ) -> None:
        spend(30 * len(ends[0]))
        means, variances = chain(*ends[:2], *trend or ()), chain(*ends[2:4], [rounded(total, 1)])
        in_range(sum(map(abs, means)) + sum(map(abs, variances)) / LARGEST)
        self.ends, self.origin, self.total, self.trend = ends, origin, total, trend
        self.is_sharp = between is None
        between = between or Between(0, [0.0] * len(ends[0]), 0, 0, 0)
        self.stretch, self.errors, self.norm, self.fit, self.diameter = between

    def lift(self, side: int, with_norm: bool = True) -> list[float]:
        """Values whose average is at least side · (μ - origin), by lemmas X6 and X13."""
        lifts, stretch = self.ends[1] if side > 0 else [*map(neg, self.ends[0])], self.stretch
        norm = self.norm * with_norm
        more = [(stretch * a if a > 0 else 0) + norm * b for a, b in zip(lifts, self.errors, strict=True)]
        found = ups(map(add, lifts, grown(more)))
        return (
            ups(map(add, found, self.trend[1] if side > 0 else map(neg, self.trend[0])))
            if self.trend
            else found
        )

    def _widened(self, roots: Floats) -> list[float]:
        return grown(map(add, map(mul, roots, repeat(1 + self.stretch)), self.errors))

    @cached_property
    def deviation(self) -> list[float]:
        return grown(map(sqrt, map(abs, self.ends[3])))

    @cached_property
    def high(self) -> list[float]:
        """s' of lemma X6."""
        in_range(max(found := self._widened(self.deviation)))
        return found

    @cached_property
    def floor(self) -> list[float]:
        """√(T - D'²) of lemma X7, or 0."""
        if self.is_sharp:
            return roots_below(self.ends[2])
        least, most = rounded(self.total, -1), rounded(self.total, 1)
        explained = self._widened(grown(sqrt(abs(most - max(low, 0))) for low in self.ends[2]))
        return roots_below([least - root * root * SLACK for root in explained])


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
        size(start)
        total: Iterable[float] = repeat(rounded(start, 1))
        for j, weight in weights.items():
            lifts = self.outputs[j].lift(1 if weight > 0 else -1, with_norm)
            if abs(weight) != 1:
                least, most = rounded(abs(weight), -1), size(weight)
                lifts = ups([value * (most if value > 0 else least) for value in lifts])
            total = ups(map(add, total, lifts))
        return [*total]

    def highs(self, weights: dict[int, Fraction]) -> list[float]:
        """s' of lemma X14."""
        parts = [map(mul, self.outputs[j].high, repeat(size(weight))) for j, weight in weights.items()]
        return grown(sqrt(fsum(map(mul, own, own))) for own in zip(*parts, strict=True))

    def floors(self, weights: dict[int, Fraction]) -> list[float]:
        """f of lemma X14."""
        parts = [map(mul, self.outputs[j].floor, repeat(rounded(abs(a), -1))) for j, a in weights.items()]
        return roots_below(fsum(map(mul, own, own)) * all(own) for own in zip(*parts, strict=True))
