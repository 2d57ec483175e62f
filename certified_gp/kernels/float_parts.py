"""The pieces that kernels are made of, in float64 (proofs/float64.md, F8 to F10)."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, reduce
from operator import add, mul
from typing import Any

import numpy as np

from certified_gp.kernels.definitions import matern_polynomial
from certified_gp.kernels.float_distances import Chosen, Distance
from certified_gp.kernels.floating import DOUBLES, PAIRS, Floating
from certified_gp.numbers.arithmetic import float_pair_functions as pairs
from certified_gp.numbers.arithmetic.float_functions import EXP_ERROR, EXP_LIMIT, LOG_ERROR, decay, log
from certified_gp.numbers.arithmetic.float_pairs import Pair
from certified_gp.numbers.arithmetic.float_rounding import (
    LARGEST_SCALE,
    LARGEST_VARIANCE,
    SLACK,
    SMALL,
    SMALLEST_SCALE,
    OutOfRangeError,
    U,
    roundings,
)
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices
from certified_gp.numbers.exact.scalars import nearest_float

_LARGEST_MATERN_ORDER = 30
_ONE = np.array(1.0)


class FloatPart:
    """A kernel or a piece of one, with the attributes of `FloatKernel`."""

    level: Fraction | None = None

    def __init__(self, scales: Floats, error: float, diagonal: Floats) -> None:
        self.scales = np.asarray(np.maximum(scales, SMALLEST_SCALE))
        self.error, self.diagonal = error * SLACK, np.asarray(diagonal)
        if not (self.scales.max() <= LARGEST_SCALE and self.error <= SMALL):
            raise OutOfRangeError

    def values(self, first: Indices, second: Any, floats: Floating) -> Any:
        """An array or a `Pair` that broadcasts to the shape of the answer."""
        raise NotImplementedError

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        raise NotImplementedError


class FloatConstant(FloatPart):
    def __init__(self, value: Fraction) -> None:
        nearest = np.array(nearest_float(value))
        super().__init__(np.sqrt(abs(nearest)) * (1 + 8 * U), U, nearest)
        self._value, self.level = Pair.of(value), value if value > 0 else None

    def values(self, first: Indices, second: Any, floats: Floating) -> Any:
        return floats.constant(self._value)

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        return np.zeros((len(sites), len(candidates))), np.zeros(len(candidates))


class Radial(FloatPart):
    """A mixture of RBF kernels of a distance: exp(−q), with q = factor · r² unless a subclass says more."""

    level = Fraction(1)

    def __init__(self, distance: Distance, factor: Fraction = Fraction(1, 2), rounding: float = 0) -> None:
        self._distance, self._factor = distance, Pair.of(factor)
        # For each mixture that is used here, |r k'(r)| ≤ 0.74 and |k'(r)| ≤ 1.06.
        moved = 0.74 * (distance.relative + 2 * U) + 1.06 * distance.absolute
        super().__init__(_ONE, moved + EXP_ERROR + rounding + U / 8, _ONE)

    def _exponent(self, argument: Any, floats: Floating) -> Any:
        """q, from factor · r²."""
        return argument

    def _profile(self, argument: Any, floats: Floating) -> Any:
        return floats.decay(floats.limited(self._exponent(argument, floats)))

    def _argument(self, first: Indices, second: Any, floats: Floating) -> Any:
        squared = self._distance.squared(first, second, floats)
        squared *= floats.constant(self._factor)
        return squared

    def values(self, first: Indices, second: Any, floats: Floating) -> Any:
        return self._profile(self._argument(first, second, floats), floats)

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        exponents = self._exponent(self._argument(sites, candidates, DOUBLES), DOUBLES)
        largest = exponents.max(axis=0) + 1
        relative = 2 * self._distance.relative + 5 * U + LOG_ERROR
        return exponents, 2 * (relative * largest + 2 * self._distance.absolute * np.sqrt(largest))


class FloatRationalQuadratic(Radial):
    def __init__(self, distance: Distance, alpha: Fraction) -> None:
        if not 2**-100 <= alpha <= 2**100:
            raise OutOfRangeError
        super().__init__(distance, 1 / (2 * alpha), 0.37 * (LOG_ERROR + 2 * U))
        self._alpha = Pair.of(alpha)

    def _exponent(self, argument: Any, floats: Floating) -> Any:
        return floats.log1p(argument) * floats.constant(self._alpha)


class FloatMatern(Radial):
    """P(z) e^−z with z = √(2ν) · r, for ν = order + ½."""

    def __init__(self, distance: Distance, nu: Fraction) -> None:
        if nu.denominator != 2 or int(nu) > _LARGEST_MATERN_ORDER:
            raise OutOfRangeError
        order = int(nu)
        self._rounding = roundings(2 * order + 2)
        super().__init__(distance, 2 * nu, self._rounding)
        self._coefficients = Pair.of_all(matern_polynomial(order))

    def _profile(self, argument: Any, floats: Floating) -> Any:
        z = floats.limited(floats.sqrt(argument))
        values = floats.decay(z)
        if len(self._coefficients.high) > 1:
            values *= floats.horner(self._coefficients, z)
        return values

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        z = np.sqrt(self._argument(sites, candidates, DOUBLES))
        relative = self._distance.relative + 3 * U + LOG_ERROR
        errors = 2 * (relative * z.max(axis=0) + 8 * self._distance.absolute + self._rounding)
        if len(self._coefficients.high) > 1:
            z -= log(DOUBLES.horner(self._coefficients, z))
        return z, np.where(np.isfinite(z).all(axis=0), errors, np.inf)


class _Vectors:
    """Inner products of candidates."""

    def __init__(self, points: ExactArray) -> None:
        # Fingerprints stay in bytes, since doubles would take eight times the memory.
        self._points, self._rows = points, points.compact
        self.squares: Floats = np.einsum("ij,ij->i", self._rows, self._rows, dtype=np.float64)
        self.are_exact = bool(points.are_doubles and self.squares.max() < 2**50) and (
            self._rows.dtype == np.uint8 or bool((self._rows == np.rint(self._rows)).all())
        )

    def dots(self, first: Indices, second: Any, floats: Floating) -> Any:
        return self._paired(first, second) if floats is PAIRS else self._in_doubles(first, second)

    def _in_doubles(self, sites: Indices, candidates: Chosen) -> Floats:
        first, second = self._rows[sites], self._rows[candidates]
        # Columns in which all the sites are 0 add nothing, and in a fingerprint most are.
        used = np.flatnonzero(first.any(axis=0))
        if 2 * len(used) < first.shape[1]:
            first, second = first.take(used, axis=1), second.take(used, axis=1)
        return first.astype(np.float64, copy=False) @ second.astype(np.float64, copy=False).T

    @cached_property
    def _pairs(self) -> Pair:
        return Pair.of_array(self._points)

    def _paired(self, first: Indices, second: Indices) -> Pair:
        if self.are_exact:
            if first is second:
                return Pair.exactly(self.squares[first])
            if first.shape[1:] == second.shape[:-1] == (1,):
                return Pair.exactly(self._in_doubles(first[:, 0], second[0]))
            rows = self._rows[first], self._rows[second]
            return Pair.exactly(np.einsum("...d,...d->...", *rows, dtype=np.float64))
        terms = (self._pairs[first, d] * self._pairs[second, d] for d in range(self._rows.shape[1]))
        return reduce(add, terms, Pair.exactly(0.0))


class InnerProduct(FloatPart):
    """offset + x·x'."""

    def __init__(self, points: ExactArray, offset: Fraction) -> None:
        self._vectors, self._offset = _Vectors(points), FloatConstant(offset)
        squares, nearest = self._vectors.squares, self._offset.diagonal
        error = roundings(points.shape[1] + 4)
        super().__init__(np.sqrt(squares + abs(nearest)) * (1 + 2 * error), error, squares + nearest)

    def values(self, first: Indices, second: Any, floats: Floating) -> Any:
        return self._vectors.dots(first, second, floats) + self._offset.values(first, second, floats)


class WholePower(FloatPart):
    def __init__(self, base: FloatPart, degree: int) -> None:
        self._base, self._degree = base, degree
        scales = self._raised(base.scales) * (1 + roundings(2 * degree + 2))
        super().__init__(scales, degree * (base.error + 2 * U), self._raised(base.diagonal))

    def _raised(self, values: Any) -> Any:
        return reduce(mul, [values] * self._degree)

    def values(self, first: Indices, second: Any, floats: Floating) -> Any:
        return self._raised(self._base.values(first, second, floats))


class FloatTanimoto(FloatPart):
    def __init__(self, points: ExactArray) -> None:
        self._vectors = _Vectors(points)
        vanishing = points.take(self._vectors.squares < SMALLEST_SCALE * SMALLEST_SCALE)
        if any(vanishing.distinct()) or not self._vectors.squares.max() <= LARGEST_VARIANCE:
            raise OutOfRangeError
        super().__init__(_ONE, U if self._vectors.are_exact else roundings(4 * points.shape[1] + 18), _ONE)

    def values(self, first: Indices, second: Any, floats: Floating) -> Any:
        shared, squares = self._vectors.dots(first, second, floats), self._vectors.squares
        if floats is DOUBLES:
            union = squares[first, None] + squares[second] - shared
            return np.divide(shared, union, out=np.ones_like(shared), where=union != 0)
        union = self._vectors.dots(first, first, floats) + self._vectors.dots(second, second, floats) - shared
        empty = union.high == 0
        return Pair.where(empty, pairs.ONE, shared) / Pair.where(empty, pairs.ONE, union)


class Tabulated(FloatPart):
    def __init__(self, table: ExactArray) -> None:
        self._exact, self._table = table, table.nearest
        sizes = np.abs(self._table)
        scales = np.maximum(np.sqrt(sizes.diagonal()) * SLACK, SMALLEST_SCALE)
        # The diagonal bounds a PSD table, but one part of a PSD sum need not be PSD.
        if not (sizes <= np.outer(scales, scales)).all():
            scales = np.sqrt(np.maximum(sizes.max(axis=0), sizes.max(axis=1)))
        super().__init__(scales * SLACK, U, self._table.diagonal().copy())

    def values(self, first: Indices, second: Any, floats: Floating) -> Any:
        if floats is PAIRS:
            return Pair.of_array(self._exact.take((first, second)))
        return self._table[(first, second) if isinstance(second, slice) else np.ix_(first, second)]


class FloatProduct(FloatPart):
    def __init__(self, parts: Sequence[FloatPart]) -> None:
        self._parts = parts
        scales = parts[0].scales
        for part in parts[1:]:
            # Every partial product is a kernel of its own, and must stay in range.
            scales = FloatPart(scales * part.scales * (1 + 4 * U), 0, _ONE).scales
        error = sum(part.error for part in parts) + (len(parts) - 1) * 1.125 * U
        super().__init__(scales, error, reduce(np.multiply, [part.diagonal for part in parts]))
        levels = [part.level for part in parts if part.level is not None]
        if len(levels) == len(parts):
            self.level = reduce(mul, levels)

    def values(self, first: Indices, second: Any, floats: Floating) -> Any:
        return reduce(mul, (part.values(first, second, floats) for part in self._parts))

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        total, errors = self._parts[0].depths(sites, candidates)
        for part in self._parts[1:]:
            depths, more = part.depths(sites, candidates)
            total = total + depths
            errors = (errors + more + U * np.abs(total).max(axis=0)) * SLACK
        return total, errors


class FloatSum(FloatPart):
    def __init__(self, parts: Sequence[FloatPart]) -> None:
        self._parts = parts
        rounding = roundings(len(parts) + 4)
        scales = np.sqrt(reduce(np.add, [part.scales * part.scales for part in parts])) * (1 + rounding)
        error = max(part.error for part in parts) + roundings(len(parts))
        super().__init__(scales, error, reduce(np.add, [part.diagonal for part in parts]))
        levels = [part.level for part in parts if part.level is not None]
        if len(levels) == len(parts) and min(levels) * 2**500 >= sum(levels):
            self.level = sum(levels, Fraction(0))
            self._offsets = log(np.array([float(self.level / level) for level in levels]))

    def values(self, first: Indices, second: Any, floats: Floating) -> Any:
        return reduce(add, (part.values(first, second, floats) for part in self._parts))

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        found = [part.depths(sites, candidates) for part in self._parts]
        terms = np.array([depths for depths, _ in found]) + self._offsets[:, None, None]
        least = terms.min(axis=0)
        # fmin turns the NaN of a column that holds nothing into a valid index of the table.
        total = decay(np.fmin(terms - least, EXP_LIMIT)).sum(axis=0)
        rounding = roundings(4) * np.abs(terms).max(axis=(0, 1)) + LOG_ERROR * (self._offsets.max() + 8)
        errors = np.max([errors for _, errors in found], axis=0) + rounding + roundings(len(found) + 16)
        return least - log(total), errors * SLACK
