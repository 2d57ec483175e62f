"""Proved bounds on the scores of any points, in as fine an arithmetic as each point needs.

A box's search compares *heights*. The height is the logarithm of EI or PI. For UCB it is the score less the
prior mean's part in it. A tolerance is a difference of heights.
"""

import math
from fractions import Fraction
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from certified_gp.acquisitions import EI, PI, UCB, Acquisition
from certified_gp.domains.box import Box
from certified_gp.gp.likelihood import data_fit
from certified_gp.gp.model import ConditionedGP, required
from certified_gp.gp.posterior import Pending, Posterior
from certified_gp.gp.rungs.base import Bounds, FineRung, FloatRung, Moments
from certified_gp.gp.rungs.float64 import Float64Rung
from certified_gp.judging.boxes.interpolation import ONLY_VERTICES, Features, Remainder
from certified_gp.numbers.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.numbers.arithmetic.float_rounding import SLACK, UNDERFLOW, U, above, below, outward
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError, LimitError
from certified_gp.numbers.exact.scalars import counted, finite, nearest_float

_BATCH_ENTRIES = 2**21  # points × observations that are held at once
_LARGEST = 10**80  # of a variance; its root bounds every mean and coefficient
_LOG_HALF = -0.693147180559945  # a little above the true value
_FEW_POINTS = 64
_CLIMBING = 4096  # points that go up the rungs together


class Scored(NamedTuple):
    """A point, and bounds on its height."""

    x: tuple[Fraction, ...]
    low: float
    high: float


class Scorer:
    """One model and one acquisition, on one box. It counts its `work` in evaluations of the posterior.

    Moments are `Bounds` with the prior mean taken off, and with the `added` variance included.
    """

    def __init__(
        self, conditioned: ConditionedGP, acquisition: Acquisition, box: Box, added: Fraction
    ) -> None:
        if type(acquisition) not in (UCB, EI, PI):
            raise InputError("on a box, the acquisition must be UCB, EI or PI from certified_gp.acquisitions")
        if callable(conditioned.gp.mean):
            raise InputError(
                "on a box, the prior mean must be one number, since a function cannot be bounded"
            )
        if len(conditioned.x) and conditioned.x.shape[1] != box.dimension:
            width = conditioned.x.shape[1]
            raise InputError(
                f"the box has {counted(box.dimension, 'column')}, but the model's points have {width}"
            )
        if added < 0:
            raise InputError("added_variance must not be negative")
        self.conditioned, self.box, self.added = conditioned, box, added
        self.observed = (
            required(conditioned.observed) if len(conditioned.x) and not added else self._on([box.low])
        )
        self.origin = finite(conditioned.gp.mean)
        self.acquisition = acquisition.given((y for y, _ in conditioned.data), self.observed.prior.means)
        self.features = Features(conditioned.gp.kernel, box.dimension)
        self.is_psd = conditioned.gp.kernel.is_psd_by_theorem(box.dimension)
        # No kernel's k(x, x) falls as a coordinate moves away from 0.
        self.variance = self.features.variance_at(
            [max(-a, b) for a, b in zip(box.low, box.high, strict=True)]
        )
        with working_precision(64):
            self.deviation = enclosure(ball(max(self.variance, Fraction(0))).sqrt())
        self.fit = data_fit(self.observed, 2).high
        if max(self.variance + added, self.fit) > _LARGEST or not self.acquisition.fits_doubles:
            raise LimitError("the model's scale is past the limit of 1e40 for a box; divide y by its spread")
        self.work, self.bits = 0.0, 0
        rows = len(self.observed.history.rows)
        self.point_cost = (10 + rows * math.sqrt(conditioned.gp.kernel.size) * (1 + rows / 500)) / 60
        self._batch = max(_BATCH_ENTRIES // (rows + box.dimension), 256)

    def in_heights(self, tolerance: Fraction) -> Enclosure:
        """A tolerance as a difference of heights."""
        if self.acquisition.is_nonnegative:
            return Enclosure.point(tolerance)
        return Enclosure(tolerance * self.deviation.low, tolerance * self.deviation.high)

    def heights(self, moments: Bounds, side: int) -> Floats:
        if self.acquisition.is_nonnegative:
            return self.acquisition.log_scores(moments, side, self.origin)
        return self.acquisition.keys(moments, side, self.origin)

    def scores(self, low: float, high: float) -> Enclosure:
        """The scores of the heights from `low` to `high`."""
        rule = EI() if self.acquisition.is_nonnegative else self.acquisition
        found = rule.score_range(low, high, self.origin)
        return (
            Enclosure(found.low, min(found.high, Fraction(1))) if isinstance(self.acquisition, PI) else found
        )

    def scored(self, points: list[tuple[Fraction, ...]], width: float) -> list[Scored]:
        """Heights that are known to within `width`, as far as doubles can hold them."""
        array = ExactArray.of_numbers([value for point in points for value in point]).reshape(len(points), -1)
        moments = Bounds(*self.moments(array, width, -math.inf))
        return list(
            map(Scored, points, self.heights(moments, -1).tolist(), self.heights(moments, 1).tolist())
        )

    def moments(self, points: ExactArray, width: float, target: float, budget: float = math.inf) -> Floats:
        """The rows of `Bounds`. A height is known to within `width`, or its distance below `target`.

        Once the work is past the `budget`, bounds from plain doubles are left as wide as they are.
        """
        ends, cheapest = np.empty((4, len(points))), self.observed.cheapest_float_rung()
        for top in range(0, len(points), self._batch):
            batch, own = points.take(slice(top, top + self._batch)), ends[:, top : top + self._batch]
            found = cheapest.elsewhere(batch) if isinstance(cheapest, Float64Rung) and self.is_psd else None
            left = np.arange(len(batch))
            if found is not None:
                own[:] = _ends_of(found)
                self._count(len(batch), 53)
                left = self._blurred(own, width, target)
            for start in range(0, len(left), _CLIMBING):
                if found is None or self.work <= budget:
                    some = left[start : start + _CLIMBING]
                    own[:, some] = self._climb(batch.take(some), width, target)
        return ends

    @np.errstate(all="ignore")
    def _blurred(self, ends: Floats, width: float, target: float) -> Indices:
        """The points that need a finer rung. Most are plainly sharp, which spares computing their heights."""
        deviation, nonnegative = np.sqrt(ends[2]), self.acquisition.is_nonnegative
        blur = ends[1] - ends[0] + (np.sqrt(ends[3]) - deviation)
        # A relative change in s moves log EI about u² times as much, and u²/2 is about log s less the height.
        steepness = (
            8 + 2 * abs(math.frexp(float(self.deviation.high))[1] - target) if target > -math.inf else 64
        )
        finest = 64 * U * (np.abs(ends[1]) + deviation)
        doubtful = np.flatnonzero(
            ~(blur <= np.maximum(width * (deviation / steepness if nonnegative else 1 / 64), finest))
        )
        if not len(doubtful):
            return doubtful
        low, high = (self.heights(Bounds(*ends[:, doubtful]), side) for side in (-1, 1))
        # The logarithm of a negligible score is never sharp, and need only be well below the target.
        negligible = (high < target - 4) & nonnegative
        return doubtful[~(negligible | (high - low <= np.maximum(width, target - high)))]

    def _on(self, points: Any) -> Posterior:
        return required(self.conditioned.on(points, added=ExactArray.of(self.added)))

    def _climb(self, points: ExactArray, width: float, target: float) -> Floats:
        posterior, ends = self._on(points), np.empty((4, len(points)))

        def in_floats(rung: FloatRung, indices: Indices) -> Pending:
            ends[:, indices] = _ends_of(rung.centred(indices))
            self._count(len(indices) * (1 if rung.bits < 100 else 40), rung.bits)
            return indices[self._blurred(ends[:, indices], width, target)]

        def finely(rung: FineRung, indices: list[int]) -> Pending:
            for index in indices:
                ends[:, index] = self._fine_ends(posterior.exact_moments(index, rung), rung, index)
            self._count(len(indices) * 4 * max(rung.precision, 256), rung.precision)
            return np.array(indices)[self._blurred(ends[:, indices], width, target)]

        posterior.climb(np.arange(len(points)), in_floats, finely, always_pairs=len(points) > _FEW_POINTS)
        return ends

    def _count(self, points: int, bits: int) -> None:
        self.work += points * self.point_cost
        self.bits = max(self.bits, bits)

    def _fine_ends(self, known: tuple[Fraction, Fraction] | None, rung: FineRung, index: int) -> list[float]:
        if known is not None:
            shift, variance = Enclosure.point(known[0] - self.origin), Enclosure.point(known[1])
        else:
            moved, drop = rung.departure(rung.prior.site(index), keep=False)
            shift, variance = enclosure(moved), enclosure(ball(rung.prior.total_variance(index)) - drop)
        return [below(shift.low), above(shift.high), max(below(variance.low), 0), above(variance.high)]

    @cached_property
    def inverse_size(self) -> float | None:
        """A bound on Λ of lemma X8, if there are data and doubles can factor their covariance."""
        rung = self.observed.cheapest_float_rung()
        if not isinstance(rung, Float64Rung) or not rung.rows:
            return None
        with np.errstate(under="ignore"):
            squares = float(np.square(rung.factor.inverse).sum())
        return math.sqrt(len(rung.rows) * squares / (1 - rung.factor.defect)) * SLACK

    @property
    def is_rough(self) -> bool:
        """Whether to use lemma X10."""
        return self.features.is_rough and self.variance > 0 and self.inverse_size is not None

    @cached_property
    def norm(self) -> float:
        """A bound on the norm of μ − m in the kernel's Hilbert space (lemma X5). X10 needs √F."""
        rows, rung = self.observed.history.rows, self.observed.cheapest_float_rung()
        noisy = [row for row in rows if row.noise > 2.0**-300]
        unexplained = 0.0
        if rung is not None and noisy and not self.is_rough:
            shifts = rung.centred(np.array([row.site for row in noisy]))
            residuals = np.array([nearest_float(row.residual) for row in noisy])
            over, under = outward(residuals, -1) - shifts.mean(1), shifts.mean(-1) - outward(residuals, 1)
            misfit = np.maximum(np.maximum(over, under), 0)
            with np.errstate(under="ignore"):
                unexplained = float((misfit * misfit / [nearest_float(row.noise) for row in noisy]).sum())
        return math.sqrt(above(self.fit) * SLACK - unexplained / SLACK + 2.0**-600) * SLACK if self.fit else 0

    def within(self, shift: Floats) -> Floats:
        """Upper heights for any point whose mean is within `shift` of the prior's (lemma X8)."""
        most = np.full(len(shift), above(self.variance + self.added))
        return self.heights(Bounds(-shift, shift, np.zeros(len(shift)), most), 1)

    def ceiling(self) -> float:
        """A height that no point of the box exceeds, found without any search."""
        shift = above(self.deviation.high * Fraction(self.norm))
        return float(self.within(np.array([shift]))[0]) if self.is_psd else math.inf

    @np.errstate(all="ignore")
    def raised(self, ends: Floats, remainder: Remainder, by_floor: bool = False) -> Floats:
        """Heights at vertices, of which the largest bounds the heights in their cell (lemma X6).

        With `by_floor` they are those of lemma X7, which is for a probability of improvement above ½.
        """
        if remainder is ONLY_VERTICES:
            return self.heights(Bounds(*ends), 1)
        stretch, error = remainder.stretch * SLACK, remainder.error * SLACK
        lift = -ends[0] if self.acquisition.minimize else ends[1]
        lift = outward(lift + (np.maximum(lift, 0) * stretch + (self.norm * error + UNDERFLOW)), 1)
        mean, factor = self.acquisition.sign * lift, (1 + stretch) * (1 + 4 * U)
        if not by_floor:
            most = np.sqrt(ends[3]) * factor + error
            return self.heights(
                Bounds(mean, mean, np.zeros(len(mean)), most * most * (1 + 16 * U) + UNDERFLOW), 1
            )
        total = self.variance + self.added
        explained = np.sqrt(np.maximum(above(total) - ends[2], 0)) * factor + error
        least = outward(below(total) - (explained * explained * (1 + 16 * U) + UNDERFLOW), -1)
        usable = np.maximum(least, 0)
        return np.where(
            least > 0, np.maximum(self.heights(Bounds(mean, mean, usable, usable), 1), _LOG_HALF), 0
        )

    def needs_floor(self, height: float, remainder: Remainder) -> bool:
        """Whether lemma X7 can prove this height, where lemma X6 may not."""
        return isinstance(self.acquisition, PI) and remainder is not ONLY_VERTICES and height >= _LOG_HALF


def _ends_of(moments: Moments) -> Bounds:
    return Bounds(moments.mean(-1), moments.mean(1), moments.variance(-1), moments.variance(1))
