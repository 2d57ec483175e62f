"""The float64 rung in pairs of doubles, for when 16 digits are too few (proofs/float64-pairs.md, G5).

It starts afresh for each history, at O(t²) a candidate like Arb, but in whole arrays.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from certified_gp.gp.prior.prior import NO_OFFSET, Prior
from certified_gp.gp.rungs.base import Bounds, FloatRung
from certified_gp.gp.rungs.float64 import batches, tabulated
from certified_gp.gp.rungs.float_factor import column_dots
from certified_gp.gp.rungs.history import Row, merge
from certified_gp.gp.rungs.memo import FactorMemo
from certified_gp.gp.rungs.pair_factor import PairFactor, pair_factor
from certified_gp.kernels.float_distances import Chosen
from certified_gp.kernels.float_kernels import FloatKernel, of_each
from certified_gp.numbers.arithmetic.balls import arb
from certified_gp.numbers.arithmetic.float_pairs import PAIR_ERROR, Multiplier, Pair
from certified_gp.numbers.arithmetic.float_rounding import (
    LARGEST_SCALE,
    LARGEST_VARIANCE,
    SLACK,
    SMALLEST_SCALE,
    UNDERFLOW,
    U,
    roundings,
)
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import require_subnormals

_TILE_ENTRIES = 2**12
_BATCH_WIDTH = 256
_SMALL_DEFECT = 2.0**-30
_LARGEST_TERM = int(LARGEST_VARIANCE)


class PairBall(NamedTuple):
    """Each true value is within its `radius` of its `middle`."""

    middle: Pair
    radius: Floats

    @staticmethod
    def of(high: Floats, low: Floats, radius: Floats) -> "PairBall":
        return PairBall(Pair(high, low), radius)

    def enclosure(self, place: int | tuple[int, int]) -> Enclosure:
        """The exact ends of one entry (lemma Y5)."""
        require_subnormals()
        parts = self.middle.high, self.middle.low, self.radius
        # The denominators are powers of two, so the largest is a multiple of the others.
        ratios = [part.item(place).as_integer_ratio() for part in parts]
        common = max(bottom for _, bottom in ratios)
        high, low, radius = (top * (common // bottom) for top, bottom in ratios)
        return Enclosure(Fraction(high + low - radius, common), Fraction(high + low + radius, common))


class _Image(NamedTuple):
    """For columns a, in the notation of lemma G5: z = W a, then E z, B, |z| and |E z| + X, and X."""

    vector: Pair
    bent: Floats
    size: Floats
    length: Floats
    miss: Floats
    doubt: Floats

    def upright(self) -> "_Image":
        """With each number of a column in a row of its own, so that a product is taken for all pairs."""
        return _Image(self.vector, self.bent, *(part[:, None] for part in self[2:]))


class _Whitening:
    """W for a C whose entries are at most 1 and known to `entry_error`, with E = W C Wᵀ − I computed."""

    def __init__(self, factor: PairFactor) -> None:
        self.inverse, self.defects, self._sizes, self._length = factor[:4]
        self._error, self.measured, self.defect = factor.error, factor.measured, factor.defect
        self._multiplier = Multiplier(Pair.exactly(factor.inverse))

    def log_gram(self) -> arb:
        """log det(W C Wᵀ), by lemma Z2."""
        count = len(self.defects)
        rounding = roundings(count + 2) * math.sqrt(count) * self.measured
        radius = self._error * self._length * self._length + rounding + self.defect * self.defect
        return arb(float(self.defects.trace()), radius * SLACK)

    def image(self, columns: Pair, scales: Floats | float) -> _Image:
        vector = self._multiplier @ columns
        bent = self.defects @ vector.high
        size = (self._sizes @ np.abs(vector.high) + scales) * SLACK
        length = np.sqrt(column_dots(vector.high, vector.high)) + 2.0**-500
        doubt = roundings(len(bent) + 2) * self.measured * length + self._error * self._length * size
        return _Image(vector, bent, size, length, np.sqrt(column_dots(bent, bent)) + doubt, doubt)

    def form(self, a: _Image, b: _Image) -> tuple[Pair, Floats]:
        """aᵀC⁻¹b ≈ z_a·z_b − z_aᵀE z_b + (E z_a)·(E z_b), and its radius, with room for one more addition."""
        correction = column_dots(a.bent - a.vector.high, b.bent)
        return (a.vector * b.vector).total() + Pair.exactly(correction), self._radius(a, b) * SLACK

    def forms(self, a: _Image, b: _Image) -> tuple[Pair, Floats]:
        """`form` for all pairs, with a row for each column of `a` (lemma Y7)."""
        multiplier = Multiplier(a.vector.transposed())
        middle = multiplier @ b.vector + Pair.exactly((a.bent - a.vector.high).T @ b.bent)
        radius = self._radius(a.upright(), b) + np.outer(multiplier.error * a.length, b.length)
        return middle, radius * SLACK

    def _radius(self, a: _Image, b: _Image) -> Floats:
        count = len(self.defects)
        return (
            (self._error + (count + 6) * PAIR_ERROR) * a.size * b.size
            + roundings(3 * count + 6) * self.measured * a.length * b.length
            + a.miss * b.doubt
            + a.doubt * b.miss
            + self.defect / (1 - self.defect) * a.miss * b.miss
        )

    def rough_forms(self, columns: Floats, scales: Floats, entry_error: float) -> tuple[Floats, Floats]:
        """aᵀC⁻¹b and bᵀC⁻¹b for the first column a and each b, then their radii (lemma Y6)."""
        image, error = self.inverse @ columns, entry_error + roundings(len(columns) + 3)  # z and κ
        squares = column_dots(image, image)
        size = self._sizes @ np.abs(image) + scales
        moved = error * self._length * scales
        length = np.sqrt(squares) + moved
        weights = np.array([[error], [1], [self.defect / (1 - self.defect)]])
        terms = np.array([size, moved, length])
        radii = [(weights * terms[:, :1] * terms).sum(axis=0), (weights * terms * terms).sum(axis=0)]
        return np.array([image[:, 0] @ image, squares]), np.array(radii) * SLACK


class PairsRung(FloatRung):
    """Its radii are near 10⁻²⁰ of the prior's before they are rounded to doubles. Make one with `of`."""

    bits, has_rough_moments = 106, True

    def __init__(self, prior: Prior, kernel: FloatKernel) -> None:
        self.prior, self._kernel = prior, kernel

    @classmethod
    def of(
        cls, prior: Prior, kernel: FloatKernel, rows: Sequence[Row], memo: FactorMemo | None = None
    ) -> Self | None:
        """The rung for `rows`, if there are some and their C is proved positive definite."""
        rung = cls(prior, kernel)
        return rung if rung._solve(rows, memo) else None

    @np.errstate(all="ignore")
    def _solve(self, rows: Sequence[Row], memo: FactorMemo | None) -> bool:
        noiseless = [row.site for row in rows if row.noise == 0]
        if not rows or len(set(noiseless)) < len(noiseless):
            return False
        rows = merge(rows)
        terms = (term.as_integer_ratio() for row in rows for term in (row.residual, row.noise))
        if any(abs(top) > _LARGEST_TERM * bottom for top, bottom in terms):
            return False
        make = partial(self._factored, rows)
        found = memo.factor(self.bits, self.prior, self._kernel, rows, make) if memo else make()
        if found is None:
            return False
        order, self._shrink, self._whitening = found
        self.rows = rows = tuple(rows[position] for position in order)
        self._sites = np.array([row.site for row in rows], dtype=np.intp)
        residuals = Pair.of_all([row.residual for row in rows])[:, None].scaled(self._shrink)
        scale = max(float(np.abs(residuals.high).max()) * SLACK, SMALLEST_SCALE)
        self._rough_residuals, self._residuals = (
            (residuals.high, scale),
            self._whitening.image(residuals, scale),
        )
        return scale <= LARGEST_SCALE

    def _factored(self, rows: Sequence[Row]) -> tuple[list[int], Floats, _Whitening] | None:
        """An order of the rows, the powers of two that scale them, and W."""
        order = self._pivot_order(rows)
        covariance, shrink = scaled_covariance(self._kernel, [rows[position] for position in order])
        factor = pair_factor(covariance, self._kernel.paired_error + 3 * PAIR_ERROR, _SMALL_DEFECT)
        return None if factor is None else (order, shrink, _Whitening(factor))

    def _pivot_order(self, rows: Sequence[Row]) -> list[int]:
        """Any order is sound. With the largest pivots first, the large rows of W meet small entries of z."""
        from scipy.linalg.lapack import dpstrf

        sites = np.array([row.site for row in rows], dtype=np.intp)
        covariance = self._kernel.block(sites, sites) + np.diag([float(row.noise) for row in rows])
        return sorted(range(len(rows)), key=np.argsort(dpstrf(covariance, tol=0)[1]).__getitem__)

    def centred(self, chosen: Chosen) -> Bounds:
        return _rounded(*self._moments(chosen, self.prior.means if self.prior.means.shape else NO_OFFSET))

    @np.errstate(under="ignore")
    def roughly(self, batch: Chosen) -> Bounds:
        chosen, (residuals, scale) = np.arange(self.prior.size)[batch], self._rough_residuals
        middles, radii = np.empty((2, 2, len(chosen)))
        for part in batches(len(chosen), len(self._sites)):
            columns = np.hstack([residuals, self._kernel.block(self._sites, chosen[part]) * self._shrink])
            scales = np.broadcast_to(of_each(self._kernel.scales, chosen[part]), columns.shape[1] - 1)
            found = self._whitening.rough_forms(columns, np.append(scale, scales), self._kernel.error + 2 * U)
            middles[:, part], radii[:, part] = found[0][:, 1:], found[1][:, 1:]
        means = self.prior.means if self.prior.means.shape else NO_OFFSET
        return _rounded(
            *self._with_prior(chosen, means, Pair.exactly(middles[0]), Pair.exactly(middles[1]), radii)
        )

    def bounds(self, indices: Indices | None = None) -> Bounds:
        # Adding the prior mean in pairs keeps the digits of a posterior mean that nearly cancels it.
        return _rounded(*self._moments(slice(None) if indices is None else indices, self.prior.means))

    @np.errstate(under="ignore")
    def inverse_factor(self) -> Floats:
        return self._whitening.inverse * self._shrink.T

    @np.errstate(under="ignore")
    def data_fit(self) -> arb:
        middle, radius = self._whitening.form(self._residuals, self._residuals)
        return arb(float(middle.high[0]), float(radius[0])) + arb(float(middle.low[0]))

    def log_determinant(self) -> arb:
        """By lemma Z2. W was made for C with its rows and columns multiplied by `_shrink`."""
        weights = zip(self._whitening.inverse.diagonal().tolist(), self._shrink[:, 0].tolist(), strict=True)
        logarithms = ((arb(abs(weight)) * shrink).log() for weight, shrink in weights)
        return self._whitening.log_gram() - 2 * sum(logarithms, arb(0))

    def unrounded(self, indices: Indices) -> tuple[PairBall, PairBall]:
        """The means and the variances, with the digits that rounding to doubles would take from them."""
        return self._moments(indices, self.prior.means)

    def covariances(self, rows: Indices, columns: Indices) -> tuple[Floats, Floats]:
        with np.errstate(under="ignore"):
            return _bounds(*PairBall.of(*self.unrounded_covariances(rows, columns)))

    def unrounded_covariances(self, rows: Indices, columns: Indices) -> list[Floats]:
        """The high parts, the low parts and the radii, with a row for each of `rows` (lemma Y5)."""
        kernel = self._kernel

        def entries(first: Indices, a: _Image, second: Indices, b: _Image) -> tuple[Floats, ...]:
            explained, reach = self._whitening.forms(a, b)
            prior = kernel.paired_square(first) if a is b else kernel.paired_block(first, second)
            sizes = of_each(kernel.scales, first)[..., None] * of_each(kernel.scales, second)
            radius = (reach + (kernel.paired_error + 4 * PAIR_ERROR) * sizes) * SLACK + UNDERFLOW
            value = prior - explained
            return value.high, value.low, radius

        return tabulated(rows, columns, len(self.rows), self._image, entries)

    def _image(self, chosen: Indices) -> _Image:
        columns = self._kernel.paired_block(self._sites, chosen).scaled(self._shrink)
        return self._whitening.image(columns, of_each(self._kernel.scales, chosen))

    @np.errstate(under="ignore")
    def _moments(self, points: Chosen, prior_means: ExactArray) -> tuple[PairBall, PairBall]:
        prior, whitening, residuals = self.prior, self._whitening, self._residuals
        chosen = np.arange(prior.size)[points] if isinstance(points, slice) else points
        width = max(2 * _TILE_ENTRIES // len(self._sites), _BATCH_WIDTH)
        shift, drop = Pair(*np.empty((2, len(chosen)))), Pair(*np.empty((2, len(chosen))))
        radii = np.empty((2, len(chosen)))
        for start in range(0, len(chosen), width):
            batch = slice(start, start + width)
            image = self._image(chosen[batch])
            for values, radius, other in zip((shift, drop), radii, (residuals, image), strict=True):
                middle, radius[batch] = whitening.form(other, image)
                values.high[batch], values.low[batch] = middle.high, middle.low
        return self._with_prior(chosen, prior_means, shift, drop, radii)

    def _with_prior(
        self, chosen: Indices, prior_means: ExactArray, shift: Pair, drop: Pair, radii: Floats
    ) -> tuple[PairBall, PairBall]:
        means, added = _paired(prior_means, chosen), _paired(self.prior.added, chosen)
        squared_scales = np.square(of_each(self._kernel.scales, chosen))
        error = (self._kernel.paired_error + 4 * PAIR_ERROR) * squared_scales
        variance = self._kernel.paired(chosen, chosen) + added - drop
        mean_radii = radii[0] + 4 * PAIR_ERROR * np.abs(means.high)
        variance_radii = radii[1] + error + 4 * PAIR_ERROR * added.high
        return (
            PairBall(means + shift, mean_radii * SLACK + UNDERFLOW),
            PairBall(variance, variance_radii * SLACK + UNDERFLOW),
        )


def scaled_covariance(kernel: FloatKernel, rows: Sequence[Row]) -> tuple[Pair, Floats]:
    """C with its rows and columns multiplied by a column of powers of two, and that column."""
    sites, noise = (
        np.array([row.site for row in rows], dtype=np.intp),
        Pair.of_all([row.noise for row in rows]),
    )
    # Dividing row i by a power of two that is at least d_i brings all entries of C to 1 or less.
    scales = np.sqrt(np.square(of_each(kernel.scales, sites)) + noise.high) * (1 + 8 * U)
    shrink = np.ldexp(1.0, -np.frexp(scales)[1])[:, None]
    covariance = kernel.paired_square(sites).scaled(shrink)
    diagonal = np.diag_indices(len(rows))
    noisy = covariance[diagonal] + noise.scaled(shrink[:, 0])
    covariance.high[diagonal], covariance.low[diagonal] = noisy.high, noisy.low
    return covariance.scaled(shrink.T), shrink


def _paired(values: ExactArray, chosen: Indices) -> Pair:
    return Pair.of_array(values.take(chosen) if values.shape else values)


@np.errstate(under="ignore")
def _rounded(means: PairBall, variances: PairBall) -> Bounds:
    low, high = _bounds(*variances)
    if not high.min(initial=0) >= 0:
        raise ArithmeticError("an enclosure contradicts the proof that variances are non-negative")
    return Bounds(*_bounds(*means), np.maximum(low, 0), high)


def _bounds(values: Pair, radii: Floats) -> tuple[Floats, Floats]:
    reach = (np.abs(values.low) + radii) * SLACK
    return np.nextafter(values.high - reach, -np.inf), np.nextafter(values.high + reach, np.inf)
