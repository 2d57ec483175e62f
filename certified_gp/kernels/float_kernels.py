"""Kernel values in float64, under one bound for the whole matrix (proofs/float64.md, F8 to F10).

Each kernel has a scale σ(x) for every candidate and one error ρ, such that for all pairs

    |k(x, x')| ≤ σ(x) σ(x')        and        |computed − k(x, x')| ≤ ρ σ(x) σ(x').
"""

from fractions import Fraction

import numpy as np

from certified_gp import kernels
from certified_gp.kernels import float_parts as parts
from certified_gp.kernels.float_distances import Chosen, Circular, Euclidean, RadialSine
from certified_gp.kernels.floating import DOUBLES, PAIRS
from certified_gp.numbers.arithmetic.float_pair_functions import FINE
from certified_gp.numbers.arithmetic.float_pairs import Pair
from certified_gp.numbers.arithmetic.float_rounding import OutOfRangeError, U, machine_is_sound
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices
from certified_gp.numbers.exact.scalars import finite

_TILE_ENTRIES = 2**13  # so that the temporaries of a tile stay in cache
_TILE_WIDTH = 512


def of_each(values: Floats, candidates: Chosen) -> Floats:
    """The values of some candidates, where a 0-dimensional array holds one value for all."""
    return values[candidates] if values.ndim else values


class FloatKernel:
    """`scales` is σ, `error` is ρ, and `diagonal` is the computed k(x, x). Index them with `of_each`.

    `level` is the exact k(x, x) if that is constant and all values lie in (0, level], and else None.
    """

    def __init__(self, root: parts.FloatPart, size: int) -> None:
        self._root, self.size = root, size
        self.scales, self.error, self.diagonal = root.scales, root.error, root.diagonal
        self.level, self.paired_error = root.level, root.error * (FINE / U)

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
                    rows = slice(top, top + height)
                    values[rows, columns] = self._root.values(sites[rows], chosen, DOUBLES)
        return values

    def paired(self, first: Indices, second: Indices) -> Pair:
        """Values in pairs of doubles, with the error `paired_error`, for index arrays that broadcast."""
        with np.errstate(under="ignore"):
            values = self._root.values(first, second, PAIRS)
        shape = np.broadcast_shapes(first.shape, second.shape)
        return Pair(np.broadcast_to(values.high, shape), np.broadcast_to(values.low, shape))

    def paired_block(self, rows: Indices, columns: Indices) -> Pair:
        """`block` in pairs."""
        values, height = Pair.empty(len(rows), len(columns)), max(_TILE_ENTRIES // len(columns), 1)
        for top in range(0, len(rows), height):
            values[top : top + height] = self.paired(rows[top : top + height, None], columns[None])
        return values

    def paired_square(self, indices: Indices) -> Pair:
        """The block of a symmetric kernel on `indices`, in pairs. Only its lower triangle is computed."""
        values, top = Pair.empty(len(indices), len(indices)), 0
        while top < len(indices):
            end = min(top + max(min(_TILE_ENTRIES // (top + 1), 64), 1), len(indices))
            tile = self.paired(indices[top:end, None], indices[None, :end])
            values[:end, top:end], values[top:end, :end] = tile.transposed(), tile
            top = end
        return values

    def depths(self, sites: Indices, candidates: Indices) -> tuple[Floats, Floats]:
        """−log(k(x, x')/k(x, x)), which never underflows, and a bound on the errors in each column.

        It needs a `level`. A column whose bound is not finite holds nothing.
        """
        with np.errstate(all="ignore"):
            return self._root.depths(sites, candidates)


def _part(kernel: kernels.Kernel, points: ExactArray) -> parts.FloatPart:
    match kernel:
        case kernels.Matrix():
            return parts.Tabulated(kernel.values)
        case kernels.Sum():
            return parts.FloatSum([_part(part, points) for part in kernel.kernels])
        case kernels.Product():
            return parts.FloatProduct([_part(part, points) for part in kernel.kernels])
        case kernels.Constant():
            return parts.FloatConstant(finite(kernel.variance))
        case kernels.Named() if kernel.variance == 1:
            return _named(kernel, points)
        case kernels.Named():
            return parts.FloatProduct([_named(kernel, points), parts.FloatConstant(finite(kernel.variance))])
    raise OutOfRangeError


def _named(kernel: kernels.Named, points: ExactArray) -> parts.FloatPart:
    """The kernel before `variance`."""
    columns = kernel.columns(points.shape[1])
    if isinstance(kernel, kernels.Polynomial | kernels.Tanimoto):
        read = points if kernel.dims is None else points.take(np.s_[:, list(columns)])
        if isinstance(kernel, kernels.Tanimoto):
            return parts.FloatTanimoto(read)
        if kernel.degree == 0:
            return parts.FloatConstant(Fraction(1))
        return parts.WholePower(parts.InnerProduct(read, finite(kernel.offset)), int(kernel.degree))
    if not isinstance(kernel, kernels.Stationary):
        raise OutOfRangeError
    if not columns:
        return parts.FloatConstant(Fraction(1))
    lengths = list(map(finite, kernel.lengthscales(points.shape[1])))
    match kernel:
        case kernels.RBF():
            return parts.Radial(Euclidean(points, columns, lengths))
        case kernels.Matern():
            return parts.FloatMatern(Euclidean(points, columns, lengths), finite(kernel.nu))
        case kernels.RationalQuadratic():
            return parts.FloatRationalQuadratic(Euclidean(points, columns, lengths), finite(kernel.alpha))
        case kernels.ExpSineSquared():
            return parts.Radial(RadialSine(points, columns, finite(kernel.period), lengths[0]))
        case kernels.Periodic():
            periods = list(map(finite, kernel.periods(points.shape[1])))
            return parts.Radial(Circular(points, columns, periods, lengths))
    raise OutOfRangeError
