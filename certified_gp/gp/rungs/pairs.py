"""The float64 rung in pairs of doubles, for when 16 digits are too few (proofs/float64-pairs.md, G5).

It starts afresh for each history, at O(t²) a candidate like Arb, but in whole arrays.
"""

from collections.abc import Sequence
from functools import partial
from typing import Self

import numpy as np

from certified_gp.gp.prior.prior import NO_OFFSET, Prior
from certified_gp.gp.rungs.base import Bounds, FloatRung
from certified_gp.gp.rungs.float64 import batches, tabulated
from certified_gp.gp.rungs.history import Row, approx_covariance, merge, sites_of
from certified_gp.gp.rungs.memo import FactorMemo
from certified_gp.gp.rungs.pair_factor import Image, PairFactor, pair_factor
from certified_gp.kernels.float_distances import Chosen
from certified_gp.kernels.float_kernels import FloatKernel, of_each
from certified_gp.numbers.arithmetic.balls import arb
from certified_gp.numbers.arithmetic.float_pairs import PAIR_ERROR, Pair
from certified_gp.numbers.arithmetic.float_rounding import (
    LARGEST_SCALE,
    LARGEST_VARIANCE,
    SLACK,
    SMALLEST_SCALE,
    UNDERFLOW,
    U,
)
from certified_gp.numbers.arithmetic.pair_balls import PairBalls
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices

_SMALL_DEFECT = 2.0**-30
_LARGEST_TERM = int(LARGEST_VARIANCE)


class PairsRung(FloatRung):
    """Its radii are near 10⁻²⁰ of the prior's before they are rounded to doubles. Make one with `of`.

    `factor` is that of C with its rows and columns multiplied by `shrink`, a column of powers of two.
    """

    bits, has_rough_moments = 106, True

    def __init__(
        self, prior: Prior, kernel: FloatKernel, rows: Sequence[Row], shrink: Floats, factor: PairFactor
    ) -> None:
        self.prior, self.rows, self._sites = prior, tuple(rows), sites_of(rows)
        self._kernel, self._shrink, self._factor = kernel, shrink, factor
        self._centred_means = prior.means if prior.means.shape else NO_OFFSET
        self._residuals = Pair.of_all([row.residual for row in rows])[:, None].scaled(shrink)
        self._residual_scale = max(float(np.abs(self._residuals.high).max()) * SLACK, SMALLEST_SCALE)
        self._residual_image = factor.image(self._residuals, self._residual_scale)

    @classmethod
    @np.errstate(all="ignore")
    def of(
        cls, prior: Prior, kernel: FloatKernel, rows: Sequence[Row], memo: FactorMemo | None = None
    ) -> Self | None:
        """The rung for `rows`, if there are some and their C is proved positive definite."""
        noiseless = [row.site for row in rows if row.noise == 0]
        if not rows or len(set(noiseless)) < len(noiseless):
            return None
        rows = merge(rows)
        terms = (term.as_integer_ratio() for row in rows for term in (row.residual, row.noise))
        if any(abs(top) > _LARGEST_TERM * bottom for top, bottom in terms):
            return None
        make = partial(_factored, kernel, rows)
        order, shrink, factor = memo.factor(cls.bits, prior, kernel, rows, make) if memo else make()
        if factor is None:
            return None
        rung = cls(prior, kernel, [rows[position] for position in order], shrink, factor)
        return rung if rung._residual_scale <= LARGEST_SCALE else None

    def centred(self, chosen: Chosen) -> Bounds:
        return _rounded(*self._moments(chosen, self._centred_means))

    @np.errstate(under="ignore")
    def roughly(self, batch: Chosen) -> Bounds:
        chosen, kernel = np.arange(self.prior.size)[batch], self._kernel
        middles, radii = np.empty((2, 2, len(chosen)))
        for part in batches(len(chosen), len(self._sites)):
            columns = np.hstack(
                [self._residuals.high, kernel.block(self._sites, chosen[part]) * self._shrink]
            )
            scales = np.broadcast_to(of_each(kernel.scales, chosen[part]), columns.shape[1] - 1)
            found = self._factor.rough_forms(
                columns, np.append(self._residual_scale, scales), kernel.error + 2 * U
            )
            middles[:, part], radii[:, part] = found[0][:, 1:], found[1][:, 1:]
        return _rounded(*self._with_prior(chosen, self._centred_means, Pair.exactly(middles), radii))

    def bounds(self, indices: Indices | None = None) -> Bounds:
        # Adding the prior mean in pairs keeps the digits of a posterior mean that nearly cancels it.
        return _rounded(*self.unrounded(slice(None) if indices is None else indices))

    @np.errstate(under="ignore")
    def inverse_factor(self) -> Floats:
        return self._factor.inverse * self._shrink.T

    @np.errstate(under="ignore")
    def data_fit(self) -> arb:
        middle, radius = self._factor.form(self._residual_image, self._residual_image)
        return arb(float(middle.high[0]), float(radius[0])) + arb(float(middle.low[0]))

    def log_determinant(self) -> arb:
        """By lemma Z2."""
        weights = zip(self._factor.inverse.diagonal().tolist(), self._shrink[:, 0].tolist(), strict=True)
        logarithms = ((arb(abs(weight)) * shrink).log() for weight, shrink in weights)
        return self._factor.log_gram() - 2 * sum(logarithms, arb(0))

    def unrounded(self, chosen: Chosen) -> tuple[PairBalls, PairBalls]:
        """The means and the variances, with the digits that rounding to doubles would take from them."""
        return self._moments(chosen, self.prior.means)

    @np.errstate(under="ignore")
    def covariances(self, rows: Indices, columns: Indices) -> tuple[Floats, Floats]:
        balls = PairBalls.of_parts(*self.unrounded_covariances(rows, columns))
        return balls.end(-1), balls.end(1)

    def unrounded_covariances(self, rows: Indices, columns: Indices) -> list[Floats]:
        """The high parts, the low parts and the radii, with a row for each of `rows` (lemma Y5)."""
        kernel = self._kernel

        def entries(first: Indices, a: Image, second: Indices, b: Image) -> tuple[Floats, ...]:
            explained, reach = self._factor.forms(a, b)
            prior = kernel.paired_square(first) if a is b else kernel.paired_block(first, second)
            sizes = of_each(kernel.scales, first)[..., None] * of_each(kernel.scales, second)
            radius = (reach + (kernel.paired_error + 4 * PAIR_ERROR) * sizes) * SLACK + UNDERFLOW
            value = prior - explained
            return value.high, value.low, radius

        return tabulated(rows, columns, len(self.rows), self._image, entries)

    def _image(self, chosen: Indices) -> Image:
        columns = self._kernel.paired_block(self._sites, chosen).scaled(self._shrink)
        return self._factor.image(columns, of_each(self._kernel.scales, chosen))

    @np.errstate(under="ignore")
    def _moments(self, points: Chosen, prior_means: ExactArray) -> tuple[PairBalls, PairBalls]:
        chosen = np.arange(self.prior.size)[points] if isinstance(points, slice) else points
        forms, radii = Pair.empty(2, len(chosen)), np.empty((2, len(chosen)))
        # A product of pairs has about eight temporaries, which should stay in cache together.
        for batch in batches(len(chosen), 8 * len(self._sites)):
            image = self._image(chosen[batch])
            for row, other in enumerate((self._residual_image, image)):
                forms[row, batch], radii[row, batch] = self._factor.form(other, image)
        return self._with_prior(chosen, prior_means, forms, radii)

    def _with_prior(
        self, chosen: Indices, prior_means: ExactArray, forms: Pair, radii: Floats
    ) -> tuple[PairBalls, PairBalls]:
        """`forms` and their `radii` have a row of shifts and a row of drops."""
        means, added = _paired(prior_means, chosen), _paired(self.prior.added, chosen)
        squared_scales = np.square(of_each(self._kernel.scales, chosen))
        error = (self._kernel.paired_error + 4 * PAIR_ERROR) * squared_scales
        variance = self._kernel.paired(chosen, chosen) + added - forms[1]
        mean_radii = radii[0] + 4 * PAIR_ERROR * np.abs(means.high)
        variance_radii = radii[1] + error + 4 * PAIR_ERROR * added.high
        return (
            PairBalls(means + forms[0], mean_radii * SLACK + UNDERFLOW),
            PairBalls(variance, variance_radii * SLACK + UNDERFLOW),
        )


def _factored(kernel: FloatKernel, rows: Sequence[Row]) -> tuple[Indices, Floats, PairFactor | None]:
    """An order of the rows, the powers of two that scale them, and W."""
    from scipy.linalg.lapack import dpstrf

    # Any order is sound. With the largest pivots first, the large rows of W meet small entries of z.
    # Sorting twice gives LAPACK's order, and a permutation whatever LAPACK does.
    order = np.argsort(np.argsort(dpstrf(approx_covariance(kernel, rows), tol=0)[1]))
    covariance, shrink = scaled_covariance(kernel, [rows[position] for position in order])
    return order, shrink, pair_factor(covariance, kernel.paired_error + 3 * PAIR_ERROR, _SMALL_DEFECT)


def scaled_covariance(kernel: FloatKernel, rows: Sequence[Row]) -> tuple[Pair, Floats]:
    """C with its rows and columns multiplied by a column of powers of two, and that column."""
    sites, noise = sites_of(rows), Pair.of_all([row.noise for row in rows])
    # Dividing row i by a power of two that is at least d_i brings all entries of C to 1 or less.
    scales = np.sqrt(np.square(of_each(kernel.scales, sites)) + noise.high) * (1 + 8 * U)
    shrink = np.ldexp(1.0, -np.frexp(scales)[1])[:, None]
    covariance = kernel.paired_square(sites).scaled(shrink)
    covariance[np.diag_indices(len(rows))] += noise.scaled(shrink[:, 0])
    return covariance.scaled(shrink.T), shrink


def _paired(values: ExactArray, chosen: Indices) -> Pair:
    return Pair.of_array(values.take(chosen) if values.shape else values)


@np.errstate(under="ignore")
def _rounded(means: PairBalls, variances: PairBalls) -> Bounds:
    high = variances.end(1)
    if not high.min(initial=0) >= 0:
        raise ArithmeticError("an enclosure contradicts the proof that variances are non-negative")
    return Bounds(means.end(-1), means.end(1), np.maximum(variances.end(-1), 0), high)
