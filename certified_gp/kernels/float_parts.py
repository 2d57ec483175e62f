"""The pieces that kernels are made of, in float64 (proofs/float64.md, F8 to F10)."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cached_property, reduce
from typing import Any, NamedTuple, cast

import numpy as np

from certified_gp.kernels.definitions import matern_polynomial
from certified_gp.kernels.float_distances import Chosen, Distance
from certified_gp.numbers.arithmetic import float_pair_functions as pairs
from certified_gp.numbers.arithmetic.float_functions import (
    EXP_ERROR,
    EXP_LIMIT,
    LOG_ERROR,
    decay,
    horner,
    log,
    log1p,
)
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

    def values(self, sites: Indices, candidates: Chosen) -> Floats:
        """An array that broadcasts to sites × candidates."""
        raise NotImplementedError

    def paired(self, first: Indices, second: Indices) -> Pair:
        """The same operations as in `values`, which is what bounds their errors (lemma G4)."""
        raise NotImplementedError

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        raise NotImplementedError


class Constant(FloatPart):
    def __init__(self, value: Fraction) -> None:
        nearest = np.array(nearest_float(value))
        super().__init__(np.sqrt(abs(nearest)) * (1 + 8 * U), U, nearest)
        self._value, self.level = Pair.of(value), value if value > 0 else None

    def values(self, sites: Indices, candidates: Chosen) -> Floats:
        return self.diagonal

    def paired(self, first: Indices, second: Indices) -> Pair:
        return self._value

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        return np.zeros((len(sites), len(candidates))), np.zeros(len(candidates))


class _Arithmetic(NamedTuple):
    """What a profile needs, in doubles or in pairs. Constants are given as pairs. Arguments are spent."""

    times: Callable[[Any, Pair], Any]
    horner: Callable[[Pair, Any], Any]
    sqrt: Callable[[Any], Any]
    log1p: Callable[[Any], Any]
    limited: Callable[[Any], Any]
    decay: Callable[[Any], Any]


_PAIRS = _Arithmetic(Pair.__mul__, pairs.horner, Pair.sqrt, pairs.log1p, pairs.limited, pairs.decay)
_DOUBLES = _Arithmetic(
    lambda x, factor: x * factor.high,
    lambda coefficients, x: horner(coefficients.high.tolist(), x),
    lambda x: np.sqrt(x, out=x),
    log1p,
    # Finding the maximum is several times faster than taking minima.
    lambda x: x if x.max() <= EXP_LIMIT else np.minimum(x, EXP_LIMIT, out=x),
    decay,
)


class Radial(FloatPart):
    """A mixture of RBF kernels of a distance: exp(−q), with q = factor · r² unless a subclass says more."""

    level = Fraction(1)

    def __init__(self, distance: Distance, factor: Fraction = Fraction(1, 2), rounding: float = 0) -> None:
        self._distance, self._factor = distance, Pair.of(factor)
        # For each mixture that is used here, |r k'(r)| ≤ 0.74 and |k'(r)| ≤ 1.06.
        moved = 0.74 * (distance.relative + 2 * U) + 1.06 * distance.absolute
        super().__init__(_ONE, moved + EXP_ERROR + rounding + U / 8, _ONE)

    def _exponent(self, argument: Any, arithmetic: _Arithmetic) -> Any:
        """q, from factor · r²."""
        return argument

    def _profile(self, argument: Any, arithmetic: _Arithmetic) -> Any:
        return arithmetic.decay(arithmetic.limited(self._exponent(argument, arithmetic)))

    def _argument(self, sites: Indices, candidates: Chosen) -> Floats:
        squared = self._distance.squared(sites, candidates)
        squared *= self._factor.high
        return squared

    def values(self, sites: Indices, candidates: Chosen) -> Floats:
        return cast(Floats, self._profile(self._argument(sites, candidates), _DOUBLES))

    def paired(self, first: Indices, second: Indices) -> Pair:
        return cast(Pair, self._profile(self._distance.paired(first, second) * self._factor, _PAIRS))

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        exponents = self._exponent(self._argument(sites, candidates), _DOUBLES)
        largest = exponents.max(axis=0) + 1
        relative = 2 * self._distance.relative + 5 * U + LOG_ERROR
        return exponents, 2 * (relative * largest + 2 * self._distance.absolute * np.sqrt(largest))


class RationalQuadratic(Radial):
    def __init__(self, distance: Distance, alpha: Fraction) -> None:
        if not 2**-100 <= alpha <= 2**100:
            raise OutOfRangeError
        super().__init__(distance, 1 / (2 * alpha), 0.37 * (LOG_ERROR + 2 * U))
        self._alpha = Pair.of(alpha)

    def _exponent(self, argument: Any, arithmetic: _Arithmetic) -> Any:
        return arithmetic.times(arithmetic.log1p(argument), self._alpha)


class Matern(Radial):
    """P(z) e^−z with z = √(2ν) · r, for ν = order + ½."""

    def __init__(self, distance: Distance, nu: Fraction) -> None:
        if nu.denominator != 2 or int(nu) > _LARGEST_MATERN_ORDER:
            raise OutOfRangeError
        order = int(nu)
        self._rounding = roundings(2 * order + 2)
        super().__init__(distance, 2 * nu, self._rounding)
        self._coefficients = Pair.of_all(matern_polynomial(order))

    def _profile(self, argument: Any, arithmetic: _Arithmetic) -> Any:
        z = arithmetic.limited(arithmetic.sqrt(argument))
        values = arithmetic.decay(z)
        if len(self._coefficients.high) > 1:
            values *= arithmetic.horner(self._coefficients, z)
        return values

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        z = np.sqrt(self._argument(sites, candidates))
        relative = self._distance.relative + 3 * U + LOG_ERROR
        errors = 2 * (relative * z.max(axis=0) + 8 * self._distance.absolute + self._rounding)
        if len(self._coefficients.high) > 1:
            z -= log(_DOUBLES.horner(self._coefficients, z))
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

    def dots(self, sites: Indices, candidates: Chosen) -> Floats:
        first, second = self._rows[sites], self._rows[candidates]
        # Columns in which all the sites are 0 add nothing, and in a fingerprint most are.
        used = np.flatnonzero(first.any(axis=0))
        if 2 * len(used) < first.shape[1]:
            first, second = first.take(used, axis=1), second.take(used, axis=1)
        return first.astype(np.float64, copy=False) @ second.astype(np.float64, copy=False).T

    @cached_property
    def _pairs(self) -> Pair:
        return Pair.of_array(self._points)

    def paired(self, first: Indices, second: Indices) -> Pair:
        if self.are_exact:
            if first is second:
                return Pair.exactly(self.squares[first])
            if first.shape[1:] == second.shape[:-1] == (1,):
                return Pair.exactly(self.dots(first[:, 0], second[0]))
            rows = self._rows[first], self._rows[second]
            return Pair.exactly(np.einsum("...d,...d->...", *rows, dtype=np.float64))
        terms = (self._pairs[first, d] * self._pairs[second, d] for d in range(self._rows.shape[1]))
        return reduce(Pair.__add__, terms, Pair.exactly(0.0))


class InnerProduct(FloatPart):
    """offset + x·x'."""

    def __init__(self, points: ExactArray, offset: Fraction) -> None:
        self._vectors, self._offset = _Vectors(points), Constant(offset)
        squares, nearest = self._vectors.squares, self._offset.diagonal
        error = roundings(points.shape[1] + 4)
        super().__init__(np.sqrt(squares + abs(nearest)) * (1 + 2 * error), error, squares + nearest)

    def values(self, sites: Indices, candidates: Chosen) -> Floats:
        return self._vectors.dots(sites, candidates) + self._offset.diagonal

    def paired(self, first: Indices, second: Indices) -> Pair:
        return self._vectors.paired(first, second) + self._offset.paired(first, second)


class WholePower(FloatPart):
    def __init__(self, base: FloatPart, degree: int) -> None:
        self._base, self._degree = base, degree
        scales = self._raised(base.scales) * (1 + roundings(2 * degree + 2))
        super().__init__(scales, degree * (base.error + 2 * U), self._raised(base.diagonal))

    def _raised(self, values: Floats) -> Floats:
        return reduce(np.multiply, [values] * self._degree)

    def values(self, sites: Indices, candidates: Chosen) -> Floats:
        return self._raised(self._base.values(sites, candidates))

    def paired(self, first: Indices, second: Indices) -> Pair:
        return reduce(Pair.__mul__, [self._base.paired(first, second)] * self._degree)


class Tanimoto(FloatPart):
    def __init__(self, points: ExactArray) -> None:
        self._vectors = _Vectors(points)
        vanishing = points.take(self._vectors.squares < SMALLEST_SCALE * SMALLEST_SCALE)
        if any(vanishing.distinct()) or not self._vectors.squares.max() <= LARGEST_VARIANCE:
            raise OutOfRangeError
        super().__init__(_ONE, U if self._vectors.are_exact else roundings(4 * points.shape[1] + 18), _ONE)

    def values(self, sites: Indices, candidates: Chosen) -> Floats:
        shared, squares = self._vectors.dots(sites, candidates), self._vectors.squares
        union = squares[sites, None] + squares[candidates] - shared
        values: Floats = np.divide(shared, union, out=np.ones_like(shared), where=union != 0)
        return values

    def paired(self, first: Indices, second: Indices) -> Pair:
        shared = self._vectors.paired(first, second)
        union = self._vectors.paired(first, first) + self._vectors.paired(second, second) - shared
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

    def values(self, sites: Indices, candidates: Chosen) -> Floats:
        if isinstance(candidates, slice):
            return self._table[sites, candidates]
        return self._table[np.ix_(sites, candidates)]

    def paired(self, first: Indices, second: Indices) -> Pair:
        return Pair.of_array(self._exact.take((first, second)))


class Product(FloatPart):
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
            self.level = reduce(Fraction.__mul__, levels)

    def values(self, sites: Indices, candidates: Chosen) -> Floats:
        return reduce(np.multiply, (part.values(sites, candidates) for part in self._parts))

    def paired(self, first: Indices, second: Indices) -> Pair:
        return reduce(Pair.__mul__, (part.paired(first, second) for part in self._parts))

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        total, errors = self._parts[0].depths(sites, candidates)
        for part in self._parts[1:]:
            depths, more = part.depths(sites, candidates)
            total = total + depths
            errors = (errors + more + U * np.abs(total).max(axis=0)) * SLACK
        return total, errors


class Sum(FloatPart):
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

    def values(self, sites: Indices, candidates: Chosen) -> Floats:
        return reduce(np.add, (part.values(sites, candidates) for part in self._parts))

    def paired(self, first: Indices, second: Indices) -> Pair:
        return reduce(Pair.__add__, (part.paired(first, second) for part in self._parts))

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        found = [part.depths(sites, candidates) for part in self._parts]
        terms = np.array([depths for depths, _ in found]) + self._offsets[:, None, None]
        least = terms.min(axis=0)
        # fmin turns the NaN of a column that holds nothing into a valid index of the table.
        total = decay(np.fmin(terms - least, EXP_LIMIT)).sum(axis=0)
        rounding = roundings(4) * np.abs(terms).max(axis=(0, 1)) + LOG_ERROR * (self._offsets.max() + 8)
        errors = np.max([errors for _, errors in found], axis=0) + rounding + roundings(len(found) + 16)
        return least - log(total), errors * SLACK
