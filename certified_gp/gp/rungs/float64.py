"""The float64 rung: all points enclosed at once, under proved error bounds (proofs/float64.md).

A new row of W adds one entry to each point's z = W k_t(x). Three running sums of those entries give
first-order bounds in O(Mt) a step. Second-order bounds cost more, and are for the points that remain.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import NamedTuple, Self, TypeVar

import numpy as np

from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs.base import Bounds, Departures, FloatRung, Moments
from certified_gp.gp.rungs.float_columns import SiteColumns, folded
from certified_gp.gp.rungs.float_departures import FAR, departures
from certified_gp.gp.rungs.float_factor import Ball, FloatFactor, Solution, column_dots
from certified_gp.gp.rungs.history import Row, common_prefix
from certified_gp.gp.rungs.memo import FactorMemo
from certified_gp.kernels.float_distances import Chosen
from certified_gp.kernels.float_kernels import FloatKernel, of_each
from certified_gp.numbers.arithmetic.balls import arb
from certified_gp.numbers.arithmetic.float_rounding import (
    LARGEST_SCALE,
    LARGEST_VARIANCE,
    SLACK,
    SMALLEST_SCALE,
    UNDERFLOW,
    U,
    below,
)
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices, Mask
from certified_gp.numbers.exact.scalars import nearest_float

T = TypeVar("T")

_BATCH_ENTRIES = 2**16  # of a temporary array, which should stay in cache
_BATCH_WIDTH = 256  # the fewest points for which a matrix product runs at full speed
_STRIP = 128  # rows of W in one product, so that little of its zero half is multiplied
_GATHERED = 1024  # points whose kernel values are copied together
MANY_ROWS = 500  # from here on, it pays to leave out the observed sites until someone asks for one
_ZERO = np.array(0.0)


def kernel_in_range(prior: Prior) -> FloatKernel | None:
    """The prior's kernel in doubles, or None if the float rungs do not apply to this prior or machine."""
    kernel = FloatKernel.build(prior.kernel, prior.points)
    if kernel is None or kernel.scales.max() < SMALLEST_SCALE * 2**10:
        return None
    largest = max(np.abs(prior.means.nearest).max(), prior.added.nearest.max())
    return kernel if largest <= LARGEST_VARIANCE else None


class _PriorEnds(NamedTuple):
    """Low and high ends of the prior's terms. `means` is None when all points share one."""

    means: tuple[Floats, Floats] | None
    variances: tuple[Floats, Floats]
    least_added: Floats


class _Sums(NamedTuple):
    """Over the first `rows` rows: z·Wr, |z|² and σ + ω·|z| for each point, and ω·|Wr|.

    The entries of the points that are `postponed` mean nothing yet.
    """

    rows: int
    shift: Floats
    drop: Floats
    size: Floats
    residual_size: float
    postponed: Mask | None = None


def _over_no_rows(count: int, scales: Floats) -> _Sums:
    shift, drop = np.zeros((2, count))
    return _Sums(0, shift, drop, drop + scales, 0.0)


class _Ends(NamedTuple):
    """`Moments` whose ends are computed only when they are asked for (lemma F14)."""

    prior: _PriorEnds
    chosen: Chosen
    shift: Ball
    drop: Ball

    def mean(self, side: int) -> Floats:
        bound = self.shift.middle + self.shift.radius if side > 0 else self.shift.middle - self.shift.radius
        if self.prior.means is not None:
            bound += self.prior.means[side > 0][self.chosen]
        return bound

    def variance(self, side: int) -> Floats:
        ceiling = of_each(self.prior.variances[side > 0], self.chosen)
        bound = ceiling - self.drop.middle
        if side < 0:
            bound -= self.drop.radius
            return np.maximum(bound, of_each(self.prior.least_added, self.chosen), out=bound)
        bound += self.drop.radius
        if not bound.min(initial=0) >= 0:
            raise ArithmeticError("an enclosure contradicts the proof that variances are non-negative")
        return bound


class Float64Rung(FloatRung):
    """First-order bounds (lemma F12). The constructor gives the rung for no rows."""

    bits = 53

    @np.errstate(under="ignore")
    def __init__(self, prior: Prior, kernel: FloatKernel, expected_rows: int = 0) -> None:
        self.prior, self.kernel, self.rows = prior, kernel, ()
        # Adding the noise to the diagonal of C takes two more roundings.
        self.factor = FloatFactor(kernel.error + 2.125 * U)
        self._columns = SiteColumns(kernel, expected_rows)
        self._sites = self._slots = np.zeros(0, dtype=np.intp)
        self._residuals, self._residual_scale = np.zeros(0), SMALLEST_SCALE
        self._ends = _PriorEnds(
            _widened(prior.means.nearest, _ZERO) if prior.means.shape else None,
            _widened(
                kernel.diagonal + prior.added.nearest,
                np.square(kernel.scales) * (kernel.error * SLACK + 2 * U),
            ),
            np.maximum(_widened(prior.added.nearest, _ZERO)[0], 0),
        )
        self._summed: _Sums | None = None

    @np.errstate(all="ignore")
    def after(self, rows: Sequence[Row], memo: FactorMemo | None = None) -> Self | None:
        """The rung for `rows`, or None if their C is not proved positive definite."""
        rung, rows = object.__new__(type(self)), tuple(rows)
        vars(rung).update(vars(self))
        extends = rows[: len(self.rows)] == self.rows
        start = len(self.rows) if extends else common_prefix(self.rows, rows)
        rung.rows, rung.factor = rows, self.factor.leading(start)
        sites = [row.site for row in rows[start:]]
        rung._sites = np.concatenate([self._sites[:start], np.array(sites, dtype=np.intp)])
        rung._slots = np.concatenate([self._slots[:start], self._columns.slots(sites)])
        if sites:
            make = partial(rung._extended_factor, start)
            if memo and not start:
                make = partial(memo.factor, self.bits, self.prior, self.kernel, rows, make)
            if (factor := make()) is None:
                return None
            rung.factor = factor
        known = start if extends else 0
        fresh = [nearest_float(row.residual) for row in rows[known:]]
        sizes = (abs(r) / d for r, d in zip(fresh, rung.factor.scales[known:].tolist(), strict=True))
        rung._residuals = np.concatenate([self._residuals[:known], fresh])
        rung._residual_scale = max(
            max(sizes, default=0) * SLACK, self._residual_scale if extends else SMALLEST_SCALE
        )
        if rung._residual_scale > LARGEST_SCALE:
            return None
        # The sums are large, so they are handed on rather than copied. This rung can make them again.
        rung._summed, self._summed = self._summed if extends else None, None
        return rung

    def _extended_factor(self, start: int) -> FloatFactor | None:
        """The factor of a rung that is being made, with its rows from `start` on, if C stays definite."""
        noise = np.array([nearest_float(row.noise) for row in self.rows[start:]])
        scales = np.sqrt(np.square(of_each(self.kernel.scales, self._sites[start:])) + noise) * (1 + 8 * U)
        in_range = scales.max() <= LARGEST_SCALE
        return self.factor.extended(self._rows_of_covariance(start, noise), scales) if in_range else None

    def _rows_of_covariance(self, start: int, noise: Floats) -> Floats:
        covariance = self._columns.block(self._slots[start:], self._sites)
        covariance.reshape(-1)[start :: len(self.rows) + 1] += noise  # its diagonal
        return covariance

    def centred(self, chosen: Chosen) -> Moments:
        return _Ends(self._ends, chosen, *self._first_order(chosen))

    def elsewhere(self, points: ExactArray) -> Moments | None:
        """`centred` for other points, if `on` gives a rung for them."""
        rung = self.on(points)
        return None if rung is None else rung.centred(slice(len(points)))

    def on(self, points: ExactArray) -> "Float64Rung | None":
        """The same factor for other points, or None if its error bounds would not hold there.

        The caller has shown that the kernel is PSD on those points too.
        """
        old, count = self.prior, len(points)
        if old.has_table or old.means.shape or old.added.shape or self.kernel.scales.ndim:
            return None
        everywhere = ExactArray.joined([points, old.points.take(self._sites)])
        prior = Prior(everywhere, old.kernel, old.means, old.added)
        kernel = kernel_in_range(prior)
        if kernel is None or not np.array_equal(kernel.scales, self.kernel.scales):
            return None
        if kernel.error > self.kernel.error:
            return None
        rung = Float64Rung(prior, kernel, len(self.rows))
        rung.rows, rung.factor = self.rows, self.factor
        rung._residuals, rung._residual_scale = self._residuals, self._residual_scale
        rung._slots = rung._columns.slots(range(count, prior.size))
        return rung

    def covariances(self, rows: Indices, columns: Indices) -> tuple[Floats, Floats]:
        def image(points: Indices) -> tuple[Floats, Floats]:
            z = self.factor.inverse @ self._columns.block(self._slots, points)
            return z, self.factor.row_sizes @ np.abs(z) + of_each(self.kernel.scales, points)

        def forms(a: tuple[Floats, Floats], b: tuple[Floats, Floats]) -> Ball:
            return Ball(a[0].T @ b[0], np.outer(a[1] * (self.factor.form_error * SLACK), b[1]))

        return self._covariances(rows, columns, image, forms)

    def _covariances(
        self, rows: Indices, columns: Indices, image: Callable[[Indices], T], forms: Callable[[T, T], Ball]
    ) -> tuple[Floats, Floats]:
        """By lemma Y7, from the `forms` aᵀC⁻¹b of lemma F12 or F13."""

        def ends(first: Indices, a: T, second: Indices, b: T) -> tuple[Floats, Floats]:
            explained, scales = forms(a, b), self.kernel.scales
            middle = self.kernel.block(first, second) - explained.middle
            sizes = of_each(scales, first)[..., None] * of_each(scales, second)
            radius = (explained.radius + sizes * (self.kernel.error + 4 * U)) * SLACK
            return middle - radius, middle + radius

        low, high = tabulated(rows, columns, len(self.rows), image, ends)
        return low, high

    def inverse_factor(self) -> Floats:
        return self.factor.inverse

    def kernel_rows(self) -> Floats:
        """The computed kernel between each row's site and every point."""
        return self._columns.values[self._slots]

    def bounds(self, indices: Indices | None = None) -> Bounds:
        found = super().bounds(indices)
        prior = of_each(self._ends.variances[1], slice(None) if indices is None else indices)
        return found._replace(variance_high=np.minimum(found.variance_high, prior))

    def data_fit(self) -> arb:
        if not self.rows:
            return arb(0)
        solved = self._solved_residuals()
        middle, radius = self.factor.form(solved, solved)
        return arb(float(middle[0]), float(radius[0]))

    def log_determinant(self) -> arb:
        """By lemma Z2."""
        logarithms = (arb(abs(weight)).log() for weight in self.factor.inverse.diagonal().tolist())
        return arb(0, 2 * self.factor.defect) - 2 * sum(logarithms, arb(0))

    @np.errstate(all="ignore")
    def departures(self, indices: Indices) -> Departures | None:
        level = self.kernel.level
        if level is None or not self.rows:
            return None
        shift, drop = self._first_order(indices)
        drops = (drop.middle + drop.radius) * SLACK
        far = np.flatnonzero(drops <= below(level) * FAR)
        if len(far) < 2:
            return None
        far = far[self.prior.like_first(indices[far])]
        residuals = None
        if any(row.residual for row in self.rows):
            whitened = self.factor.inverse @ self._residuals
            residuals = whitened, float(self.factor.row_sizes @ np.abs(whitened) + self._residual_scale)
        deviation = math.sqrt(self.prior.total_variance(int(indices[far[0]])))
        found = np.empty((5, len(far)))
        for batch in batches(len(far), 4 * len(self.rows)):
            depths = self.kernel.depths(self._sites, indices[far[batch]])
            departures(self.factor, depths, residuals, float(level), deviation, out=found[:, batch])
        largest_shift = float((np.abs(shift.middle) + shift.radius)[far].max()) * SLACK
        return Departures(far, found[0], found[1:3], found[3:], largest_shift, float(drops[far].max()))

    def _first_order(self, chosen: Chosen) -> tuple[Ball, Ball]:
        """The shift and the drop, by lemma F12."""
        sums = self._sums(chosen)
        size = sums.size[chosen]
        reach = size * (self.factor.form_error * SLACK)
        shift = Ball(sums.shift[chosen], reach * (sums.residual_size + self._residual_scale))
        reach *= size
        return shift, Ball(sums.drop[chosen], reach)

    def _sums(self, chosen: Chosen) -> _Sums:
        """Over all rows. None of the `chosen` points is postponed."""
        # Taken out while they change, so that an interrupt cannot leave them half updated.
        sums, self._summed = self._summed, None
        if sums is None:
            sums = _over_no_rows(self.prior.size, self.kernel.scales)
            if len(self._sites) >= MANY_ROWS:
                observed = np.isin(np.arange(self.prior.size), self._sites)
                sums = self._filled_in(sums, ~observed)._replace(postponed=observed)
        while sums.rows < len(self.rows):
            sums = self._with_next_strip(sums, self._columns.values)
        if sums.postponed is not None and sums.postponed[chosen].any():
            sums = self._filled_in(sums, sums.postponed)._replace(postponed=None)
        self._summed = sums
        return sums

    def _filled_in(self, sums: _Sums, wanted: Mask) -> _Sums:
        """With the `wanted` points summed afresh over all rows."""
        points, residual_size = np.flatnonzero(wanted), sums.residual_size
        for first in range(0, len(points), _GATHERED):
            some = points[first : first + _GATHERED]
            values = self._columns.values.take(some, axis=1)
            part = _over_no_rows(len(some), of_each(self.kernel.scales, some))
            while part.rows < len(self.rows):
                part = self._with_next_strip(part, values)
            sums.shift[some], sums.drop[some], sums.size[some] = part.shift, part.drop, part.size
            # Wr may have been rounded differently for other points, and the larger size serves them all.
            residual_size = max(residual_size, part.residual_size)
        return sums._replace(rows=len(self.rows), residual_size=residual_size)

    @np.errstate(under="ignore")
    def _with_next_strip(self, sums: _Sums, values: Floats) -> _Sums:
        """`values` has the kernel, with a row for each slot and a column for each point of `sums`."""
        top, shift, drop, size, residual_size, postponed = sums
        end = min(top + _STRIP, len(self.rows))
        inverse, sizes = self.factor.inverse[top:end, :end], self.factor.row_sizes[top:end]
        whitened = inverse @ self._residuals[:end]
        weights = folded(inverse, self._slots[:end])
        for batch in batches(len(shift), end - top):
            image = weights @ values[: weights.shape[1], batch]
            if end - top == 1:
                entries = image[0]
                shift[batch] += entries * whitened[0]
                drop[batch] += entries * entries
                size[batch] += np.abs(entries, out=entries) * sizes[0]
            else:
                shift[batch] += whitened @ image
                drop[batch] += column_dots(image, image)
                size[batch] += sizes @ np.abs(image, out=image)
        return _Sums(end, shift, drop, size, residual_size + float(sizes @ np.abs(whitened)), postponed)

    @np.errstate(under="ignore")
    def _solved_residuals(self) -> Solution:
        return self.factor.solve(self._residuals[:, None], self._residual_scale)


class SecondOrderRung(FloatRung):
    """The tighter of lemmas F12 and F13, for four more matrix products. It needs at least one row."""

    bits = 54  # The arithmetic is the same, but this rung comes after the first.

    def __init__(self, first: Float64Rung) -> None:
        self.prior, self.rows, self._first = first.prior, first.rows, first

    @cached_property
    def _residuals(self) -> Solution:
        return self._first._solved_residuals()

    @np.errstate(under="ignore")
    def centred(self, chosen: Chosen) -> Moments:
        first, factor = self._first, self._first.factor
        indices = np.arange(self.prior.size)[chosen] if isinstance(chosen, slice) else chosen
        balls = first._first_order(indices)
        for batch in batches(len(indices), factor.size):
            solved = self._solved(indices[batch])
            for ball, other in zip(balls, (self._residuals, solved), strict=True):
                second = factor.form(other, solved)
                tighter = second.radius < ball.radius[batch]
                np.copyto(ball.middle[batch], second.middle, where=tighter)
                np.copyto(ball.radius[batch], second.radius, where=tighter)
        return _Ends(first._ends, indices, *balls)

    def covariances(self, rows: Indices, columns: Indices) -> tuple[Floats, Floats]:
        rough = self._first.covariances(rows, columns)
        low, high = self._first._covariances(rows, columns, self._solved, self._first.factor.forms)
        return np.maximum(low, rough[0]), np.minimum(high, rough[1])

    def _solved(self, points: Indices) -> Solution:
        columns = self._first._columns.block(self._first._slots, points)
        return self._first.factor.solve(columns, of_each(self._first.kernel.scales, points))

    def inverse_factor(self) -> Floats:
        return self._first.inverse_factor()

    def data_fit(self) -> arb:
        return self._first.data_fit()

    def log_determinant(self) -> arb:
        return self._first.log_determinant()


def _widened(values: Floats, radii: Floats) -> tuple[Floats, Floats]:
    """Bounds around values that were rounded at most twice, with room for a few more roundings."""
    room = np.abs(values) * (8 * U) + radii + UNDERFLOW
    return np.asarray(values - room), np.asarray(values + room)


def batches(count: int, entries_each: int) -> list[slice]:
    width = max(_BATCH_ENTRIES // entries_each, _BATCH_WIDTH)
    return [slice(start, min(start + width, count)) for start in range(0, count, width)]


@np.errstate(under="ignore")
def tabulated(
    rows: Indices,
    columns: Indices,
    depth: int,
    image: Callable[[Indices], T],
    entries: Callable[[Indices, T, Indices, T], Sequence[Floats]],
) -> list[Floats]:
    """Tables of a symmetric function, from each point's `image`, which has `depth` numbers.

    Neither list is empty. The shorter is held whole and the longer is taken in batches, to save memory.
    """
    if len(rows) > len(columns):
        return [table.T for table in tabulated(columns, rows, depth, image, entries)]
    first = image(rows)
    if np.array_equal(rows, columns):
        return list(entries(rows, first, rows, first))
    parts = (columns[batch] for batch in batches(len(columns), max(depth, len(rows))))
    blocks = [entries(rows, first, part, image(part)) for part in parts]
    return [np.hstack(table) for table in zip(*blocks, strict=True)]
