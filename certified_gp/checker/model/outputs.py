"""One Gaussian process with its data, which can be asked about any points."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache
from typing import Any

from ..arithmetic.formal import exact_sum
from ..limits import Malformed, require, spend
from .candidates import point_key
from .kernels import Kernel, is_valid_by_theorem
from .posterior import History, Observation, Pool

Point = Sequence[Any]  # fractions, or doubles that are exact


@dataclass
class Output:
    """Its pool has the observed points, then those that are `listed`, and then any that are placed.

    `means` has a prior mean for each listed point and then each observed one, and `added` an added variance
    for each listed point. A point that is placed later takes the first of each.
    """

    kernel: Kernel
    x: list[list[Fraction]]
    y: list[Fraction]
    noises: list[Fraction]
    means: list[Fraction]
    added: list[Fraction]
    slopes: list[Fraction]  # of the prior mean, one for each column
    listed: Sequence[Point] = field(default=(), compare=False)
    varying: Collection[str] = field(default=(), compare=False)  # the keys that the file gives as lists

    def __post_init__(self) -> None:
        self.width = len(self.slopes)
        self._points, self._means, self._added = list[Point](), list[Fraction](), list[Fraction]()
        sites: dict[tuple[str, ...], int] = {}
        site = cache(lambda j: sites.setdefault(point_key(self._points[j]), j))
        self.pool = Pool(self.kernel, self._points, self._means, self._added, site)
        for n, observed in enumerate(self.x, len(self.listed)):
            site(self.place(observed, n, 0))
        for n, point in enumerate(self.listed):
            self.place(point, n, n)

    def place(self, point: Point, mean: int = 0, added: int = 0) -> int:
        if len(point) != self.width:
            raise Malformed(f"a point has {len(point)} coordinates, where its output reads {self.width}")
        spend(20 + 2 * self.width)
        trend = [slope * Fraction(x) for slope, x in zip(self.slopes, point, strict=True) if slope]
        self._points.append(point)
        self._means.append(exact_sum([self.means[mean], *trend]) if trend else self.means[mean])
        self._added.append(self.added[added])
        return len(self._points) - 1

    def validate(self, rule: str) -> None:
        """Only then does it have a `history`."""
        require(min([*self.noises, *self.added]) >= 0, rule, "a variance is negative")
        for leaf in self.kernel.leaves():
            valid = is_valid_by_theorem(leaf, self.width)
            require(valid, rule, f"lemma K1 does not cover this {leaf.type} kernel")
        self.observations = [*map(Observation, range(len(self.y)), self.y, self.noises)]
        self.history = History(self.pool, self.observations)
        self.rows = self.history.merged(len(self.y))

    def are_twins(self, i: int, j: int) -> bool:
        pool = self.pool
        return pool.site(i) == pool.site(j) and (pool.mean[i], pool.added[i]) == (pool.mean[j], pool.added[j])
