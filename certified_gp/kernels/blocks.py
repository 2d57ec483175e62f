"""Exact facts about a whole block of kernel entries, without a formal entry for each pair (lemma Y3).

Most kernels see a pair of points only through a few whole numbers, such as a multiple of r². Those *keys*
come from exact matrix products. Pairs with equal keys have equal entries.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, reduce
from operator import add, mul
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from certified_gp import kernels
from certified_gp.kernels import ball_profiles, entries
from certified_gp.kernels.ball_profiles import RADIAL, bounded
from certified_gp.numbers.arithmetic.balls import arb, ball
from certified_gp.numbers.arithmetic.rationals import whole_product
from certified_gp.numbers.exact.arrays import ExactArray, Indices
from certified_gp.numbers.exact.multiples import over_one_denominator
from certified_gp.numbers.exact.scalars import finite

Wholes: TypeAlias = NDArray[Any]  # of machine integers where they fit, and else of Python's
Balls: TypeAlias = NDArray[np.object_]

_DENOMINATOR_BITS = 2200  # enough for any doubles
_EXACT_SUMS = 2**52
_STRIP_ENTRIES = 2**20


@dataclass(frozen=True)
class _Products:
    """Whole coordinates, first of `count` rows and then of the columns. Results are multiples of `unit`."""

    wholes: Wholes
    weights: list[int]
    count: int
    unit: Fraction

    @cached_property
    def _are_small(self) -> bool:
        largest = max(int(self.wholes.max(initial=1)), -int(self.wholes.min(initial=0)))
        return largest * largest * sum(self.weights) <= _EXACT_SUMS

    @cached_property
    def _squares_and_dots(self) -> tuple[Wholes, Wholes]:
        if self._are_small:
            return _small_products(self.wholes, np.array(self.weights, dtype=np.float64), self.count)
        wholes, count = self.wholes.astype(object), self.count
        weighted = wholes * np.array(self.weights, dtype=object)
        dots = whole_product(weighted[:count].tolist(), wholes[count:].T.tolist())
        shape = count, len(wholes) - count
        return (weighted * wholes).sum(axis=1), np.array(dots, dtype=object).reshape(shape)

    @property
    def dots(self) -> Wholes:
        return self._squares_and_dots[1]

    def squared_distances(self) -> Wholes:
        squares, dots = self._squares_and_dots
        distances: Wholes = squares[: self.count, None] + squares[self.count :] - 2 * dots
        return distances

    def distinct_distances(self) -> tuple[list[int], Indices]:
        """The distinct squared distances, and the place among them of each pair's."""
        if self._are_small or (found := self._on_grid()) is None:
            return _distinct(self.squared_distances())
        distinct, places = _distinct(found[0])
        return distinct, places[found[1]]

    def _on_grid(self) -> tuple[Wholes, Indices] | None:
        """Long numbers are slow, so if each column has few values, add up each set of gaps once."""
        combined = np.zeros((self.count, len(self.wholes) - self.count), dtype=np.intp)
        tables: list[Wholes] = []
        for column, weight in zip(self.wholes.T, self.weights, strict=True):
            values, places = _distinct(column)
            if 8 * len(values) ** 2 > combined.size:
                return None
            levels = np.array(values, dtype=object)
            terms, gaps = _distinct(weight * np.subtract.outer(levels, levels) ** 2)
            tables.append(np.array(terms, dtype=object))
            if math.prod(map(len, tables)) > _EXACT_SUMS:
                return None
            combined = combined * len(terms) + gaps[np.ix_(places[: self.count], places[self.count :])]
        left, codes = np.unique(combined, return_inverse=True)
        sums = np.zeros(len(left), dtype=object)
        for table in reversed(tables):
            left, digit = np.divmod(left, len(table))
            sums += table[digit]
        return sums, codes


def equal_entries(kernel: kernels.Kernel, points: ExactArray, rows: Indices, columns: Indices) -> Indices:
    """A code for each pair of a row and a column. Pairs with one code have formally equal entries."""
    codes = np.zeros((len(rows), len(columns)), dtype=np.intp)
    for leaf in kernel.leaves():
        keys = _keys(leaf, points, rows, columns)
        if keys is None:
            return np.arange(codes.size).reshape(codes.shape)
        for key in keys:
            codes = _distinct(codes * codes.size + key)[1] if codes.any() else key
    return codes


def ball_block(kernel: kernels.Kernel, points: ExactArray, rows: Indices, columns: Indices) -> Balls:
    """Balls around the entries, at the current precision."""
    if isinstance(kernel, kernels.Combination):
        parts = (ball_block(part, points, rows, columns) for part in kernel.kernels)
        return reduce(add if isinstance(kernel, kernels.Sum) else mul, parts)
    profile = ball_profiles.profile(kernel)
    if profile is not None and (products := _products(kernel, points, rows, columns)) is not None:
        distinct, codes = products.distinct_distances()
        return _radial_balls(kernel, profile, distinct, products.unit)[codes]
    formula, codes = entries.formula(kernel, points), equal_entries(kernel, points, rows, columns)
    values = (entries.evaluate(formula(*pair)) for pair in first_pairs(codes, rows, columns))
    return np.fromiter(values, dtype=object)[codes]


def first_pairs(codes: Indices, rows: Indices, columns: Indices) -> list[tuple[int, int]]:
    """For each code of `equal_entries`, in ascending order, a row and a column that have it."""
    down, across = np.unravel_index(np.unique(codes, return_index=True)[1], codes.shape)
    return list(zip(rows[down].tolist(), columns[across].tolist(), strict=True))


def _distinct(keys: Wholes) -> tuple[list[int], Indices]:
    """The distinct keys, and the place among them of each key."""
    if keys.dtype != object:
        distinct, places = np.unique(keys, return_inverse=True)
        return distinct.tolist(), places
    known: dict[int, int] = {}
    ranks = [known.setdefault(key, len(known)) for key in keys.ravel().tolist()]
    return list(known), np.array(ranks, dtype=np.intp).reshape(keys.shape)


def _keys(leaf: kernels.Kernel, points: ExactArray, rows: Indices, columns: Indices) -> list[Indices] | None:
    """Codes that together determine the entries, or None if there are no cheap ones."""
    if isinstance(leaf, kernels.Matrix):
        return [np.unique(leaf.values.take(np.ix_(rows, columns)).labels, return_inverse=True)[1]]
    if isinstance(leaf, kernels.Constant):
        return []
    if isinstance(leaf, kernels.Periodic):
        # Each factor of this kernel is an even function of the difference in one column.
        single = [kernels.RBF(dims=[column]) for column in leaf.columns(points.shape[1])]
        found = [_products(part, points, rows, columns) for part in single]
        return [products.distinct_distances()[1] for products in found if products] if all(found) else None
    if not isinstance(leaf, (*RADIAL, kernels.ExpSineSquared, kernels.Polynomial, kernels.Tanimoto)):
        return None
    if (products := _products(leaf, points, rows, columns)) is None:
        return None
    if isinstance(leaf, kernels.Polynomial):
        return [_distinct(products.dots)[1]]
    if isinstance(leaf, kernels.Tanimoto):
        # The entry is x·x'/(x·x' + |x − x'|²), so only the ratio of the two matters.
        distances = products.squared_distances()
        divisors = np.maximum(np.gcd(products.dots, distances), 1)
        return [_distinct(part // divisors)[1] for part in (products.dots, distances)]
    return [products.distinct_distances()[1]]


def _products(leaf: Any, points: ExactArray, rows: Indices, columns: Indices) -> _Products | None:
    """For the coordinates that a named kernel reads, divided by the length scales if it is radial."""
    read = list(leaf.columns(points.shape[1]))
    chosen = points.take(np.concatenate([rows, columns]))
    if (found := _whole_coordinates(chosen if leaf.dims is None else chosen.take(np.s_[:, read]))) is None:
        return None
    wholes, denominators = found
    scales = leaf.lengthscales(points.shape[1]) if isinstance(leaf, RADIAL) else [Fraction(1)] * len(read)
    pairs = list(zip(denominators, scales, strict=True))
    squared_units = {pair: 1 / (pair[0] * finite(pair[1])) ** 2 for pair in set(pairs)}
    unit = Fraction(
        math.gcd(*(value.numerator for value in squared_units.values())) or 1,
        math.lcm(*(value.denominator for value in squared_units.values())),
    )
    weight_of = {pair: int(value / unit) for pair, value in squared_units.items()}
    return _Products(wholes, [weight_of[pair] for pair in pairs], len(rows), unit)


def _small_products(wholes: Wholes, weights: Any, count: int) -> tuple[Wholes, Wholes]:
    """In doubles, which hold every partial sum exactly. Fingerprints are widened a strip at a time."""
    weighted = wholes[:count].astype(np.float64) * weights
    squares, dots = np.empty(len(wholes), dtype=np.int64), np.empty((count, len(wholes)), dtype=np.int64)
    height = max(_STRIP_ENTRIES // max(len(weights), 1) // 8, 1)
    for top in range(0, len(wholes), height):
        strip = wholes[top : top + height].astype(np.float64)
        dots[:, top : top + height] = weighted @ strip.T
        squares[top : top + height] = np.square(strip, out=strip) @ weights
    return squares, dots[:, count:]


def _whole_coordinates(points: ExactArray) -> tuple[Wholes, list[int]] | None:
    """The coordinates as whole numbers over one denominator for each column, unless that is too long."""
    stored = points.compact
    if stored.dtype == np.uint8:
        return stored, [1] * stored.shape[1]
    if points.are_doubles and np.abs(stored).max(initial=0) < 2**53 and (stored == np.rint(stored)).all():
        return stored.astype(np.int64), [1] * stored.shape[1]
    wholes, denominators = np.empty(stored.shape, dtype=object), [1] * stored.shape[1]
    for column, (tops, bottoms) in enumerate(zip(*(part.T for part in points.ratios()), strict=True)):
        if (found := over_one_denominator(tops, bottoms, _DENOMINATOR_BITS)) is None:
            return None
        wholes[:, column], denominators[column] = found
    return wholes, denominators


def _radial_balls(leaf: Any, profile: Callable[[arb], arb], keys: list[Any], unit: Fraction) -> Balls:
    variance, step = ball(finite(leaf.variance)), ball(unit)
    values = [bounded(profile(step * key)) if key else arb(1) for key in keys]
    return np.fromiter(values if leaf.variance == 1 else (variance * value for value in values), dtype=object)
