"""Exact facts about a whole block of kernel entries, without a formal entry for each pair (lemma Y3).

Most kernels see a pair of points only through a few whole numbers, such as a multiple of r². Those *keys*
come from exact matrix products. Pairs with equal keys have equal entries.
"""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import reduce
from operator import add, mul
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from certified_gp import kernels
from certified_gp.kernels import ball_profiles, entries
from certified_gp.kernels.ball_profiles import RADIAL, bounded
from certified_gp.numbers.arithmetic.balls import arb, ball
from certified_gp.numbers.arithmetic.rationals import whole_product
from certified_gp.numbers.exact.arrays import ExactArray, Indices
from certified_gp.numbers.exact.scalars import finite

Wholes: TypeAlias = NDArray[Any]  # of machine integers where they fit, and else of Python's
Balls: TypeAlias = NDArray[np.object_]

_DENOMINATOR_BITS = 2200  # enough for any doubles
_EXACT_SUMS = 2**52
_STRIP_ENTRIES = 2**20


class _Products(NamedTuple):
    """|x|² for the rows, |x'|² for the columns, and x·x', as whole multiples of `unit`."""

    row_squares: Wholes
    column_squares: Wholes
    dots: Wholes
    unit: Fraction

    def squared_distances(self) -> Wholes:
        distances: Wholes = self.row_squares[:, None] + self.column_squares - 2 * self.dots
        return distances


def equal_entries(kernel: kernels.Kernel, points: ExactArray, rows: Indices, columns: Indices) -> Indices:
    """A code for each pair of a row and a column. Pairs with one code have formally equal entries."""
    codes = np.zeros((len(rows), len(columns)), dtype=np.intp)
    for leaf in kernel.leaves():
        keys = _keys(leaf, points, rows, columns)
        if keys is None:
            return np.arange(codes.size).reshape(codes.shape)
        for key in keys:
            ranks = _ranks(key)
            codes = _ranks(codes * codes.size + ranks) if codes.any() else ranks
    return codes


def ball_block(kernel: kernels.Kernel, points: ExactArray, rows: Indices, columns: Indices) -> Balls:
    """Balls around the entries, at the current precision."""
    if isinstance(kernel, kernels.Combination):
        parts = (ball_block(part, points, rows, columns) for part in kernel.kernels)
        return reduce(add if isinstance(kernel, kernels.Sum) else mul, parts)
    profile = ball_profiles.profile(kernel)
    if profile is not None and (products := _products(kernel, points, rows, columns)) is not None:
        keys = products.squared_distances()
        if keys.dtype == object:
            return _radial_balls(kernel, profile, keys.ravel().tolist(), products.unit).reshape(keys.shape)
        distinct, codes = np.unique(keys, return_inverse=True)
        return _radial_balls(kernel, profile, distinct.tolist(), products.unit)[codes]
    formula, codes = entries.formula(kernel, points), equal_entries(kernel, points, rows, columns)
    values = (entries.evaluate(formula(*pair)) for pair in first_pairs(codes, rows, columns))
    return np.fromiter(values, dtype=object)[codes]


def first_pairs(codes: Indices, rows: Indices, columns: Indices) -> list[tuple[int, int]]:
    """For each code of `equal_entries`, in ascending order, a row and a column that have it."""
    down, across = np.unravel_index(np.unique(codes, return_index=True)[1], codes.shape)
    return list(zip(rows[down].tolist(), columns[across].tolist(), strict=True))


def _ranks(keys: NDArray[Any]) -> Indices:
    """The numbers from 0 on, equal exactly where the keys are."""
    if keys.dtype != object:
        return np.unique(keys, return_inverse=True)[1]
    known: dict[int, int] = {}
    ranks = [known.setdefault(key, len(known)) for key in keys.ravel().tolist()]
    return np.array(ranks, dtype=np.intp).reshape(keys.shape)


def _keys(leaf: kernels.Kernel, points: ExactArray, rows: Indices, columns: Indices) -> list[Wholes] | None:
    """Arrays that together determine the entries, or None if there are no cheap ones."""
    if isinstance(leaf, kernels.Matrix):
        return [leaf.values.take(np.ix_(rows, columns)).labels]
    if isinstance(leaf, kernels.Constant):
        return []
    if isinstance(leaf, kernels.Periodic):
        # Each factor of this kernel is an even function of the difference in one column.
        single = [kernels.RBF(dims=[column]) for column in leaf.columns(points.shape[1])]
        found = [_products(part, points, rows, columns) for part in single]
        return [products.squared_distances() for products in found if products] if all(found) else None
    if not isinstance(leaf, (*RADIAL, kernels.ExpSineSquared, kernels.Polynomial, kernels.Tanimoto)):
        return None
    if (products := _products(leaf, points, rows, columns)) is None:
        return None
    if isinstance(leaf, kernels.Polynomial):
        return [products.dots]
    distances = products.squared_distances()
    if isinstance(leaf, kernels.Tanimoto):
        # The entry is x·x'/(x·x' + |x − x'|²), so only the ratio of the two matters.
        divisors = np.maximum(np.gcd(products.dots, distances), 1)
        return [products.dots // divisors, distances // divisors]
    return [distances]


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
    weights = [weight_of[pair] for pair in pairs]
    largest = max(int(wholes.max(initial=1)), -int(wholes.min(initial=0)))
    if largest * largest * sum(weights) <= _EXACT_SUMS:
        return _Products(*_small_products(wholes, np.array(weights, dtype=np.float64), len(rows)), unit)
    wholes = wholes.astype(object)
    weighted = wholes * np.array(weights, dtype=object)
    squares = (weighted * wholes).sum(axis=1)
    dots = whole_product(weighted[: len(rows)].tolist(), wholes[len(rows) :].T.tolist())
    shaped = np.array(dots, dtype=object).reshape(len(rows), len(columns))
    return _Products(squares[: len(rows)], squares[len(rows) :], shaped, unit)


def _small_products(wholes: Wholes, weights: Any, count: int) -> tuple[Wholes, Wholes, Wholes]:
    """In doubles, which hold every partial sum exactly. Fingerprints are widened a strip at a time."""
    weighted = wholes[:count].astype(np.float64) * weights
    squares, dots = np.empty(len(wholes), dtype=np.int64), np.empty((count, len(wholes)), dtype=np.int64)
    height = max(_STRIP_ENTRIES // max(len(weights), 1) // 8, 1)
    for top in range(0, len(wholes), height):
        strip = wholes[top : top + height].astype(np.float64)
        dots[:, top : top + height] = weighted @ strip.T
        squares[top : top + height] = np.square(strip, out=strip) @ weights
    return squares[:count], squares[count:], dots[:, count:]


def _whole_coordinates(points: ExactArray) -> tuple[Wholes, list[int]] | None:
    """The coordinates as whole numbers over one denominator for each column, unless that is too long."""
    stored = points.compact
    if stored.dtype == np.uint8:
        return stored, [1] * stored.shape[1]
    if points.are_doubles and np.abs(stored).max(initial=0) < 2**53 and (stored == np.rint(stored)).all():
        return stored.astype(np.int64), [1] * stored.shape[1]
    wholes, denominators = np.empty(stored.shape, dtype=object), []
    for column, (tops, bottoms) in enumerate(zip(*(part.T for part in points.ratios()), strict=True)):
        common = 1
        for bottom in set(bottoms.tolist()):
            if (common := math.lcm(common, bottom)).bit_length() > _DENOMINATOR_BITS:
                return None
        values = tops * (common // bottoms)
        divisor = math.gcd(common, *values.tolist())
        wholes[:, column] = values // divisor
        denominators.append(common // divisor)
    return wholes, denominators


def _radial_balls(leaf: Any, profile: Callable[[arb], arb], keys: list[Any], unit: Fraction) -> Balls:
    variance, step = ball(finite(leaf.variance)), ball(unit)
    values = [bounded(profile(step * key)) if key else arb(1) for key in keys]
    return np.fromiter(values if leaf.variance == 1 else (variance * value for value in values), dtype=object)
