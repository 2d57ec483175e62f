"""The float64 rung: all candidates enclosed at once, under proved error bounds (proofs/float64.md).

A new row of W adds one entry to each candidate's z = W k_t(x). Three running sums of those entries give
first-order bounds in O(Mt) a step, and only the candidates that survive them get anything dearer.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

import numpy as np

from certified_gp.acquisitions.base import Acquisition
from certified_gp.arithmetic.float_rounding import (
    LARGEST_SCALE,
    LARGEST_VARIANCE,
    SLACK,
    SMALLEST_SCALE,
    U,
    above,
    below,
    machine_is_sound,
)
from certified_gp.exact.arrays import ExactArray, Floats, Indices, Mask
from certified_gp.exact.numbers import nearest_float
from certified_gp.kernels.float_distances import Chosen
from certified_gp.kernels.float_kernels import FloatKernel, of_each
from certified_gp.prior.prior import Prior
from certified_gp.problem.coefficients import Beta
from certified_gp.rungs.float_columns import SiteColumns
from certified_gp.rungs.float_departures import FAR, departures, unbeaten
from certified_gp.rungs.float_factor import Ball, FloatFactor, Solution, column_dots
from certified_gp.rungs.history import Row, common_prefix

_BATCH_ENTRIES = 2**16  # of a temporary array, which should stay in cache
_BATCH_WIDTH = 256  # the fewest candidates for which a matrix product runs at full speed
_STRIP = 128  # rows of W in one product, so that little of its zero half is multiplied
_CHEAP_TO_SHARPEN = 2**20  # candidates × rows
_UNDERFLOW = 2.0**-1000
_ZERO = np.array(0.0)


class FloatScreen:
    """Every method but `condition` speaks of the rows of the last `condition`, which returned True.

    An acquisition may be given only if `covers` accepts it.
    """

    def __init__(self, prior: Prior, kernel: FloatKernel, expected_rows: int) -> None:
        self._prior, self._kernel = prior, kernel
        self._columns = SiteColumns(kernel, expected_rows)
        # Adding the noise to the diagonal of C takes two more roundings.
        self._factor = FloatFactor(kernel.error + 2.125 * U)
        self._rows: Sequence[Row] = ()
        self._residuals = np.zeros(0)
        self._residual_scale = SMALLEST_SCALE
        self._solved_residuals: Solution | None = None

        self._means = _widened(prior.means.nearest, _ZERO)
        self._added = np.maximum(_widened(prior.added.nearest, _ZERO)[0], 0)
        self._variances = _widened(
            kernel.diagonal + prior.added.nearest, np.square(kernel.scales) * (kernel.error * SLACK + 2 * U)
        )
        self._shift, self._drop, self._size = np.empty((3, prior.size))
        self._restart_sums()

    @classmethod
    def build(cls, prior: Prior, expected_rows: int) -> "FloatScreen | None":
        """None if the rung does not apply to this prior or this machine. K is already proved PSD."""
        kernel = kernel_in_range(prior)
        with np.errstate(under="ignore"):
            return None if kernel is None else cls(prior, kernel, expected_rows)

    @np.errstate(all="ignore")
    def condition(self, rows: Sequence[Row]) -> bool:
        """Move to `rows`, keeping the work for the common prefix. True if C is proved positive definite."""
        if not machine_is_sound():
            return False
        rows, known = tuple(rows), len(self._rows)
        if rows[:known] != self._rows:
            self._factor.truncate(min(common_prefix(self._rows, rows), self._factor.size))
            self._restart_sums()
            known = 0
        self._solved_residuals = None
        if not self._extend_factor(rows):
            return False
        fresh = np.array([nearest_float(row.residual) for row in rows[known:]])
        scale = float((np.abs(fresh) / self._factor.scales[known:]).max(initial=0)) * SLACK
        if scale > LARGEST_SCALE:
            self._factor.truncate(known)
            return False
        self._residual_scale = max(self._residual_scale, scale)
        self._residuals = np.concatenate([self._residuals[:known], fresh])
        for top in range(known, len(rows), _STRIP):
            self._add_to_sums(top, min(top + _STRIP, len(rows)))
        self._rows = rows
        return True

    def _restart_sums(self) -> None:
        self._rows = ()
        self._shift[:], self._drop[:], self._size[:] = 0, 0, self._kernel.scales
        self._residual_scale, self._residual_size = SMALLEST_SCALE, 0.0

    def _extend_factor(self, rows: Sequence[Row]) -> bool:
        """On failure, the factor is left with no more rows than the sums."""
        start = self._factor.size
        new = rows[start:]
        self._columns.replace_from(start, [row.site for row in new])
        if not new:
            return True
        sites, noise = self._columns.sites, np.array([nearest_float(row.noise) for row in new])
        covariance = self._columns.of(sites, start)
        covariance[:, start:][np.diag_indices(len(new))] += noise
        scales = np.sqrt(np.square(of_each(self._kernel.scales, sites[start:])) + noise) * (1 + 8 * U)
        if scales.max() <= LARGEST_SCALE and self._factor.extend(covariance, scales):
            return True
        self._factor.truncate(len(self._rows))
        return False

    def _add_to_sums(self, top: int, end: int) -> None:
        """Entries `top` to `end` of each z enter z·g, |z|² and σ + ω·|z|."""
        inverse, sizes = self._factor.inverse[top:end, :end], self._factor.row_sizes[top:end]
        whitened = inverse @ self._residuals[:end]
        self._residual_size += float(sizes @ np.abs(whitened))
        weights = self._columns.folded(inverse)
        values = self._columns.values[: weights.shape[1]]
        for batch in _batches(self._prior.size, end - top):
            image = weights @ values[:, batch]
            if end - top == 1:
                entries = image[0]
                self._shift[batch] += entries * whitened[0]
                self._drop[batch] += entries * entries
                self._size[batch] += np.abs(entries, out=entries) * sizes[0]
            else:
                self._shift[batch] += whitened @ image
                self._drop[batch] += column_dots(image, image)
                self._size[batch] += sizes @ np.abs(image, out=image)

    @np.errstate(under="ignore")
    def contenders(self, acquisition: Acquisition, floor: Fraction | None = None) -> Indices:
        """Ascending eligible candidates that include all that reach `floor`, or else all maximisers."""
        means = self._means
        if not self._prior.means.shape:
            # A mean that all share would only use up digits.
            means = (_ZERO, _ZERO)
            floor = None if floor is None else floor - acquisition.sign * self._prior.mean(0)
        high = np.empty(self._prior.size)
        for batch in _batches(len(high), 8):
            high[batch] = self._score(acquisition, batch, self._first_order(batch), means, 1)
        if acquisition.eligible is not None:
            high[~acquisition.eligible] = -np.inf
        if floor is None:
            leader = np.array([high.argmax()])
            bar = float(self._score(acquisition, leader, self._first_order(leader), means, -1)[0])
        else:
            bar = max(below(floor), -np.finfo(float).max)
        found = np.flatnonzero(high >= bar)
        if floor is None and self._differ(found):
            found = found[self._unbeaten_far_away(acquisition, found)]
        if self._differ(found) and (floor is None or len(found) * len(self._rows) <= _CHEAP_TO_SHARPEN):
            low, high = self._scores(acquisition, found, means, sharp=True)
            found = found[high >= (low.max() if floor is None else bar)]
        return found

    @np.errstate(under="ignore")
    def score_bounds(self, acquisition: Acquisition, indices: Indices) -> tuple[Floats, Floats]:
        """Finite bounds on the scores of `indices`, as sharp as is cheap for that many."""
        return self._scores(
            acquisition, indices, self._means, len(indices) * len(self._rows) <= _CHEAP_TO_SHARPEN
        )

    @np.errstate(under="ignore")
    def moment_bounds(
        self, sharp: bool = False, indices: Indices | None = None
    ) -> tuple[Floats, Floats, Floats, Floats]:
        """Finite low and high means, then low and high variances, with any added variance.

        They are for `indices`, or for all candidates. `sharp` takes four matrix products instead of none.
        """
        chosen = np.arange(self._prior.size) if indices is None else indices
        shift, drop = self._departure(chosen, sharp)
        return (
            self._mean(chosen, shift, self._means, -1),
            self._mean(chosen, shift, self._means, 1),
            self._variance(chosen, drop, -1),
            np.minimum(self._variance(chosen, drop, 1), of_each(self._variances[1], chosen)),
        )

    def _first_order(self, chosen: Chosen) -> tuple[Ball, Ball]:
        """The shift and the drop, by lemma F12."""
        size = self._size[chosen]
        reach = size * (self._factor.form_error * SLACK)
        shift = Ball(self._shift[chosen], reach * (self._residual_size + self._residual_scale))
        reach *= size
        return shift, Ball(self._drop[chosen], reach)

    def _departure(self, chosen: Indices, sharp: bool) -> tuple[Ball, Ball]:
        """The shift and the drop; if `sharp`, by whichever of lemmas F12 and F13 is tighter."""
        balls = self._first_order(chosen)
        if not sharp or not self._rows:
            return balls
        factor = self._factor
        if self._solved_residuals is None:
            self._solved_residuals = factor.solve(self._residuals[:, None], self._residual_scale)
        for batch in _batches(len(chosen), factor.size):
            solved = factor.solve(
                self._columns.of(chosen[batch]), of_each(self._kernel.scales, chosen[batch])
            )
            for ball, other in zip(balls, (self._solved_residuals, solved), strict=True):
                second = factor.form(other, solved)
                tighter = second.radius < ball.radius[batch]
                np.copyto(ball.middle[batch], second.middle, where=tighter)
                np.copyto(ball.radius[batch], second.radius, where=tighter)
        return balls

    # In the next three, `side` is 1 for an upper bound and −1 for a lower one (lemma F14).

    def _mean(self, chosen: Chosen, shift: Ball, means: tuple[Floats, Floats], side: int) -> Floats:
        bound = shift.middle + shift.radius if side > 0 else shift.middle - shift.radius
        if means[0] is not _ZERO:
            bound += of_each(means[side > 0], chosen)
        return bound

    def _variance(self, chosen: Chosen, drop: Ball, side: int) -> Floats:
        bound = of_each(self._variances[side > 0], chosen) - drop.middle
        if side > 0:
            bound += drop.radius
            return bound
        return np.maximum(bound - drop.radius, of_each(self._added, chosen))

    def _score(
        self,
        acquisition: Acquisition,
        chosen: Chosen,
        departure: tuple[Ball, Ball],
        means: tuple[Floats, Floats],
        side: int,
    ) -> Floats:
        variance = self._variance(chosen, departure[1], side)
        if not variance.min(initial=0) >= 0:
            raise ArithmeticError("an enclosure contradicts the proof that variances are non-negative")
        score = np.sqrt(variance, out=variance)
        score *= coefficient_range(acquisition.beta)[side > 0]
        mean = self._mean(chosen, departure[0], means, side * acquisition.sign)
        return np.add(score, mean, out=score) if acquisition.sign > 0 else np.subtract(score, mean, out=score)

    def _scores(
        self, acquisition: Acquisition, chosen: Indices, means: tuple[Floats, Floats], sharp: bool
    ) -> tuple[Floats, Floats]:
        departure = self._departure(chosen, sharp)
        low, high = (self._score(acquisition, chosen, departure, means, side) for side in (-1, 1))
        return low, high

    def _differ(self, chosen: Indices) -> bool:
        """False if sharper bounds could not separate these candidates, which are then duplicates."""
        if len(chosen) < 2 or not self._rows:
            return False
        prior = self._prior
        if prior.has_table or not self._same_prior(chosen).all():
            return True
        return bool((prior.points.labels[chosen] != prior.points.labels[chosen[0]]).any())

    def _same_prior(self, chosen: Indices) -> Mask:
        """Which have the prior mean and the added variance of the first."""
        return _like_first(self._prior.means, chosen) & _like_first(self._prior.added, chosen)

    @np.errstate(all="ignore")
    def _unbeaten_far_away(self, acquisition: Acquisition, chosen: Indices) -> Mask:
        """False for those that lemma F15 shows to be beaten."""
        kept, level = np.ones(len(chosen), dtype=bool), self._kernel.level
        if level is None:
            return kept
        _, drop = self._first_order(chosen)
        far = np.flatnonzero(drop.middle + drop.radius <= below(level) * FAR)
        if len(far) < 2:
            return kept
        far = far[self._same_prior(chosen[far])]
        residuals = None
        if any(row.residual for row in self._rows):
            whitened = self._factor.inverse @ self._residuals * acquisition.sign
            residuals = whitened, float(self._factor.row_sizes @ np.abs(whitened) + self._residual_scale)
        root = 2 * math.sqrt(self._prior.total_variance(int(chosen[far[0]])))
        low, high = coefficient_range(acquisition.beta)
        bounds = np.empty((3, len(far)))
        for batch in _batches(len(far), 4 * len(self._rows)):
            depths = self._kernel.depths(self._columns.sites, chosen[far[batch]])
            bounds[:, batch] = departures(
                self._factor, depths, residuals, float(level), (low / root, high / root)
            )
        kept[far] = unbeaten(*bounds)
        return kept


def kernel_in_range(prior: Prior) -> FloatKernel | None:
    kernel = FloatKernel.build(prior.kernel, prior.points)
    if kernel is None or kernel.scales.max() < SMALLEST_SCALE * 2**10:
        return None
    largest = max(np.abs(prior.means.nearest).max(), prior.added.nearest.max())
    return kernel if largest <= LARGEST_VARIANCE else None


def covers(acquisition: Acquisition) -> bool:
    return coefficient_range(acquisition.beta)[1] <= LARGEST_SCALE


@lru_cache(maxsize=4)
def coefficient_range(beta: Beta) -> tuple[float, float]:
    """Bounds on b, with room for the roundings of b·√v and of adding it."""
    bounds = Acquisition(beta).coefficient_bounds()
    room = Fraction(8 * U)
    return below(bounds.low * (1 - room)), above(bounds.high * (1 + room))


def _widened(values: Floats, radii: Floats) -> tuple[Floats, Floats]:
    """Bounds around values that were rounded at most twice, with room for a few more roundings."""
    room = np.abs(values) * (8 * U) + radii + _UNDERFLOW
    return np.asarray(values - room), np.asarray(values + room)


def _like_first(values: ExactArray, chosen: Indices) -> Mask:
    if not values.shape:
        return np.ones(len(chosen), dtype=bool)
    same: Mask = values.labels[chosen] == values.labels[chosen[0]]
    return same


def _batches(count: int, entries_each: int) -> list[slice]:
    width = max(_BATCH_ENTRIES // entries_each, _BATCH_WIDTH)
    return [slice(start, start + width) for start in range(0, count, width)]
