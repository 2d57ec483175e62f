"""Kernel values in float64, under one bound for the whole matrix (proofs/float64.md, F8 to F10).

Each kernel has a scale σ(x) for every candidate and one error ρ, such that for all pairs

    |k(x, x')| ≤ σ(x) σ(x')        and        |computed − k(x, x')| ≤ ρ σ(x) σ(x').
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from math import comb, factorial

import numpy as np

from certified_gp.arithmetic.float_functions import (
    EXP_ERROR,
    EXP_LIMIT,
    LOG_ERROR,
    decay,
    horner,
    log,
    log1p,
)
from certified_gp.arithmetic.float_rounding import (
    LARGEST_SCALE,
    SLACK,
    SMALL,
    SMALLEST_SCALE,
    OutOfRangeError,
    U,
    machine_is_sound,
    roundings,
)
from certified_gp.certify.float_distances import Circular, Distance, Euclidean, RadialSine, Selection
from certified_gp.model import kernels
from certified_gp.model.arrays import ExactArray, Floats, Indices
from certified_gp.model.numbers import Number, finite, nearest_float

_LARGEST_MATERN_ORDER = 30
_TILE_ENTRIES = 2**13  # so that the temporaries of a tile stay in cache
_TILE_WIDTH = 512
_ONE = np.array(1.0)


def of_each(values: Floats, candidates: Selection) -> Floats:
    """The values of some candidates, where a 0-dimensional array holds one value for all."""
    return values[candidates] if values.ndim else values


class FloatKernel:
    """`scales` is σ, `error` is ρ, and `diagonal` is the computed k(x, x). Index them with `of_each`.

    `level` is the exact k(x, x) if that is constant and all values lie in (0, level], and else None.
    """

    def __init__(self, root: "_Part", size: int) -> None:
        self._root, self.size = root, size
        self.scales, self.error, self.diagonal = root.scales, root.error, root.diagonal
        self.level = root.level

    @classmethod
    def build(cls, kernel: kernels.Kernel, points: ExactArray) -> "FloatKernel | None":
        """For a kernel with valid parameters, PSD or not. None where the bounds do not apply."""
        if not machine_is_sound() or not len(points):
            return None
        try:
            with np.errstate(all="ignore"):
                return cls(_part(kernel, points), len(points))
        except OutOfRangeError:
            return None

    def block(self, sites: Indices, candidates: Indices | None = None, out: Floats | None = None) -> Floats:
        """The computed values, with a row for each site and a column for each of `candidates`, or of all."""
        count = self.size if candidates is None else len(candidates)
        values = np.empty((len(sites), count)) if out is None else out
        width = max(min(max(_TILE_ENTRIES // max(len(sites), 1), _TILE_WIDTH), count), 1)
        height = _TILE_ENTRIES // width
        with np.errstate(under="ignore"):
            for left in range(0, count, width):
                columns = slice(left, left + width)
                chosen = columns if candidates is None else candidates[columns]
                for top in range(0, len(sites), height):
                    values[top : top + height, columns] = self._root.values(sites[top : top + height], chosen)
        return values

    def radii(self, sites: Indices, candidates: Indices | None = None) -> Floats:
        """Bounds on the errors of `block`, in an array that broadcasts against it."""
        chosen = slice(None) if candidates is None else candidates
        outer = of_each(self.scales, sites)[..., None] * of_each(self.scales, chosen)
        return outer * (self.error * SLACK)

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        """−log(k(x, x')/k(x, x)), which never underflows, and a bound on the errors in each column.

        It needs a `level`. A column whose bound is not finite holds nothing.
        """
        with np.errstate(all="ignore"):
            return self._root.depths(sites, candidates)


class _Part:
    """A kernel or a piece of one, with the attributes of `FloatKernel`."""

    level: Fraction | None = None

    def __init__(self, scales: Floats, error: float, diagonal: Floats) -> None:
        self.scales = np.asarray(np.maximum(scales, SMALLEST_SCALE))
        self.error, self.diagonal = error * SLACK, np.asarray(diagonal)
        if not (self.scales.max() <= LARGEST_SCALE and self.error <= SMALL):
            raise OutOfRangeError

    def values(self, sites: Indices, candidates: Selection) -> Floats:
        """An array that broadcasts to sites × candidates."""
        raise NotImplementedError

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        raise NotImplementedError


class _Constant(_Part):
    def __init__(self, value: Fraction) -> None:
        nearest = np.array(nearest_float(value))
        super().__init__(np.sqrt(abs(nearest)) * (1 + 8 * U), U, nearest)
        self.level = value if value > 0 else None

    def values(self, sites: Indices, candidates: Selection) -> Floats:
        return self.diagonal

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        return np.zeros((len(sites), len(candidates))), np.zeros(len(candidates))


class _Radial(_Part):
    """A mixture of RBF kernels of a distance: exp(−q), with q = factor · r² unless a subclass says more."""

    level = Fraction(1)

    def __init__(self, distance: Distance, factor: Fraction = Fraction(1, 2), rounding: float = 0) -> None:
        self._distance, self._factor = distance, float(factor)
        # For every such mixture, |r k'(r)| ≤ 0.74 and |k'(r)| ≤ 1.06.
        moved = 0.74 * (distance.relative + 2 * U) + 1.06 * distance.absolute
        super().__init__(_ONE, moved + EXP_ERROR + rounding + U / 8, _ONE)

    def _argument(self, sites: Indices, candidates: Selection) -> Floats:
        squared = self._distance.squared(sites, candidates)
        squared *= self._factor
        return squared

    def _exponent(self, sites: Indices, candidates: Selection) -> Floats:
        return self._argument(sites, candidates)

    def values(self, sites: Indices, candidates: Selection) -> Floats:
        return decay(_limited(self._exponent(sites, candidates)))

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        exponents = self._exponent(sites, candidates)
        largest = exponents.max(axis=0) + 1
        relative = 2 * self._distance.relative + 5 * U + LOG_ERROR
        return exponents, 2 * (relative * largest + 2 * self._distance.absolute * np.sqrt(largest))


def _limited(exponents: Floats) -> Floats:
    # Finding the maximum is several times faster than taking minima.
    return exponents if exponents.max() <= EXP_LIMIT else np.minimum(exponents, EXP_LIMIT, out=exponents)


class _RationalQuadratic(_Radial):
    def __init__(self, distance: Distance, alpha: Fraction) -> None:
        if not 2**-100 <= alpha <= 2**100:
            raise OutOfRangeError
        super().__init__(distance, 1 / (2 * alpha), 0.37 * (LOG_ERROR + 2 * U))
        self._alpha = float(alpha)

    def _exponent(self, sites: Indices, candidates: Selection) -> Floats:
        return log1p(self._argument(sites, candidates)) * self._alpha


class _Matern(_Radial):
    """P(z) e^−z with z = √(2ν) · r, for ν = order + ½."""

    def __init__(self, distance: Distance, nu: Fraction) -> None:
        if nu.denominator != 2 or int(nu) > _LARGEST_MATERN_ORDER:
            raise OutOfRangeError
        order = int(nu)
        self._rounding = roundings(2 * order + 2)
        super().__init__(distance, 2 * nu, self._rounding)
        self._polynomial = [
            float(Fraction(comb(order, n) * 2**n, comb(2 * order, n) * factorial(n)))
            for n in range(order + 1)
        ]

    def _exponent(self, sites: Indices, candidates: Selection) -> Floats:
        squared = self._argument(sites, candidates)
        return np.sqrt(squared, out=squared)

    def values(self, sites: Indices, candidates: Selection) -> Floats:
        z = _limited(self._exponent(sites, candidates))
        values = decay(z)
        if len(self._polynomial) > 1:
            values *= horner(self._polynomial, z)
        return values

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        z = self._exponent(sites, candidates)
        relative = self._distance.relative + 3 * U + LOG_ERROR
        errors = 2 * (relative * z.max(axis=0) + 8 * self._distance.absolute + self._rounding)
        if len(self._polynomial) > 1:
            z -= log(horner(self._polynomial, z))
        return z, np.where(np.isfinite(z).all(axis=0), errors, np.inf)


class _Linear(_Part):
    """offset + x·x'."""

    def __init__(self, points: ExactArray, offset: Fraction) -> None:
        self._rows, self._offset = points.nearest, nearest_float(offset)
        squares = np.einsum("ij,ij->i", self._rows, self._rows)
        error = roundings(points.shape[1] + 4)
        super().__init__(
            np.sqrt(squares + abs(self._offset)) * (1 + 2 * error), error, squares + self._offset
        )

    def values(self, sites: Indices, candidates: Selection) -> Floats:
        return self._rows[sites] @ self._rows[candidates].T + self._offset


class _Power(_Part):
    def __init__(self, base: _Part, degree: int) -> None:
        self._base, self._degree = base, degree
        scales = self._raised(base.scales) * (1 + roundings(2 * degree + 2))
        super().__init__(scales, degree * (base.error + 2 * U), self._raised(base.diagonal))

    def _raised(self, values: Floats) -> Floats:
        return reduce(np.multiply, [values] * self._degree)

    def values(self, sites: Indices, candidates: Selection) -> Floats:
        return self._raised(self._base.values(sites, candidates))


class _Tanimoto(_Part):
    def __init__(self, points: ExactArray) -> None:
        self._rows = points.nearest
        self._squares = np.einsum("ij,ij->i", self._rows, self._rows)
        vanishing = points.take(self._squares < SMALLEST_SCALE**2)
        if any(vanishing.distinct()) or not self._squares.max() <= LARGEST_SCALE**2:
            raise OutOfRangeError
        whole = (
            points.codes is None and self._squares.max() < 2**50 and (self._rows == np.rint(self._rows)).all()
        )
        super().__init__(_ONE, U if whole else roundings(4 * points.shape[1] + 18), _ONE)

    def values(self, sites: Indices, candidates: Selection) -> Floats:
        shared = self._rows[sites] @ self._rows[candidates].T
        union = self._squares[sites, None] + self._squares[candidates] - shared
        values: Floats = np.divide(shared, union, out=np.ones_like(shared), where=union != 0)
        return values


class _Table(_Part):
    def __init__(self, table: ExactArray) -> None:
        self._table = table.nearest
        sizes = np.abs(self._table)
        scales = np.maximum(np.sqrt(sizes.diagonal()) * SLACK, SMALLEST_SCALE)
        # The diagonal bounds a PSD table, but one part of a PSD sum need not be PSD.
        if not (sizes <= np.outer(scales, scales)).all():
            scales = np.sqrt(np.maximum(sizes.max(axis=0), sizes.max(axis=1)))
        super().__init__(scales * SLACK, U, self._table.diagonal().copy())

    def values(self, sites: Indices, candidates: Selection) -> Floats:
        if isinstance(candidates, slice):
            return self._table[sites, candidates]
        return self._table[np.ix_(sites, candidates)]


class _Product(_Part):
    def __init__(self, parts: Sequence[_Part]) -> None:
        self._parts = parts
        scales = parts[0].scales
        for part in parts[1:]:
            # Every partial product is a kernel of its own, and must stay in range.
            scales = _Part(scales * part.scales * (1 + 4 * U), 0, _ONE).scales
        error = sum(part.error for part in parts) + (len(parts) - 1) * 1.125 * U
        super().__init__(scales, error, reduce(np.multiply, [part.diagonal for part in parts]))
        levels = [part.level for part in parts if part.level is not None]
        if len(levels) == len(parts):
            self.level = reduce(Fraction.__mul__, levels)

    def values(self, sites: Indices, candidates: Selection) -> Floats:
        return reduce(np.multiply, (part.values(sites, candidates) for part in self._parts))

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        total, errors = self._parts[0].depths(sites, candidates)
        for part in self._parts[1:]:
            depths, more = part.depths(sites, candidates)
            total = total + depths
            errors = (errors + more + U * np.abs(total).max(axis=0)) * SLACK
        return total, errors


class _Sum(_Part):
    def __init__(self, parts: Sequence[_Part]) -> None:
        self._parts = parts
        rounding = roundings(len(parts) + 4)
        scales = np.sqrt(reduce(np.add, [part.scales * part.scales for part in parts])) * (1 + rounding)
        error = max(part.error for part in parts) + roundings(len(parts))
        super().__init__(scales, error, reduce(np.add, [part.diagonal for part in parts]))
        levels = [part.level for part in parts if part.level is not None]
        if len(levels) == len(parts) and min(levels) * 2**500 >= sum(levels):
            self.level = sum(levels, Fraction(0))
            self._offsets = log(np.array([float(self.level / level) for level in levels]))

    def values(self, sites: Indices, candidates: Selection) -> Floats:
        return reduce(np.add, (part.values(sites, candidates) for part in self._parts))

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        found = [part.depths(sites, candidates) for part in self._parts]
        terms = np.array([depths for depths, _ in found]) + self._offsets[:, None, None]
        least = terms.min(axis=0)
        # fmin turns the NaN of a column that holds nothing into a valid index of the table.
        total = decay(np.fmin(terms - least, EXP_LIMIT)).sum(axis=0)
        rounding = roundings(4) * np.abs(terms).max(axis=(0, 1)) + LOG_ERROR * (self._offsets.max() + 8)
        errors = np.max([errors for _, errors in found], axis=0) + rounding + roundings(len(found) + 16)
        return least - log(total), errors * SLACK


def _part(kernel: kernels.Kernel, points: ExactArray) -> _Part:
    match kernel:
        case kernels.Matrix():
            return _Table(kernel.values)
        case kernels.Sum():
            return _Sum([_part(part, points) for part in kernel.kernels])
        case kernels.Product():
            return _Product([_part(part, points) for part in kernel.kernels])
        case kernels.Constant():
            return _Constant(finite(kernel.variance))
        case kernels.Named():
            shape = _named(kernel, points)
            return shape if kernel.variance == 1 else _Product([shape, _Constant(finite(kernel.variance))])
    raise OutOfRangeError


def _exact(values: Sequence[Number]) -> list[Fraction]:
    return [finite(value) for value in values]


def _named(kernel: kernels.Named, points: ExactArray) -> _Part:
    """The kernel before `variance`."""
    dimension = points.shape[1]
    columns = kernel.columns(dimension)
    if not columns and isinstance(kernel, kernels.Stationary):
        return _Constant(Fraction(1))
    match kernel:
        case kernels.Polynomial() | kernels.Tanimoto():
            read = points if kernel.dims is None else points.take(np.s_[:, list(columns)])
            if isinstance(kernel, kernels.Tanimoto):
                return _Tanimoto(read)
            if kernel.degree == 0:
                return _Constant(Fraction(1))
            return _Power(_Linear(read, finite(kernel.offset)), int(kernel.degree))
        case kernels.ExpSineSquared():
            return _Radial(RadialSine(points, columns, finite(kernel.period), finite(kernel.lengthscale[0])))
        case kernels.Periodic():
            periods, lengths = _exact(kernel.periods(dimension)), _exact(kernel.lengthscales(dimension))
            return _Radial(Circular(points, columns, periods, lengths))
        case kernels.RBF() | kernels.Matern() | kernels.RationalQuadratic():
            distance = Euclidean(points, columns, _exact(kernel.lengthscales(dimension)))
            if isinstance(kernel, kernels.Matern):
                return _Matern(distance, finite(kernel.nu))
            if isinstance(kernel, kernels.RationalQuadratic):
                return _RationalQuadratic(distance, finite(kernel.alpha))
            return _Radial(distance)
    raise OutOfRangeError
