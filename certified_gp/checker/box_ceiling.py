"""Whether raised moments stay under the claimed maximum (proofs/boxes.md, lemmas X6 and X7)."""

from collections.abc import Iterator
from fractions import Fraction
from math import inf, nextafter, sqrt
from typing import NamedTuple

from . import fast
from .acquisitions import PI, Acquisition
from .box_cells import rounded
from .box_features import BITS, Remainder
from .formal import ZERO
from .intervals import Interval
from .limits import require, spend
from .posterior import Estimate, Posterior

NOTHING = Interval(0, 0, 0, BITS)


class Batch(NamedTuple):
    """Vertices as indices of a pool. Without a remainder, their cells have no other points."""

    indices: range
    remainder: Remainder | None


class Ceiling:
    """Scores must be at most each of `limits`. `norm` is N, and `total` is V + a."""

    def __init__(
        self, acquisition: Acquisition, limits: list[Interval], norm: Interval, total: Fraction
    ) -> None:
        self.acquisition, self.limits, self.norm, self.total = acquisition, limits, norm, total

    def _admits(self, score: Interval) -> bool:
        return all((limit - score.upper()).low >= 0 for limit in self.limits)

    def _score(self, lift: Interval, variance: Interval) -> Interval:
        return self.acquisition.score(Estimate(ZERO, ZERO, self.acquisition.signed(lift.upper()), -variance))

    def admits_up_to(self, lift: Interval, variance: Interval) -> bool:
        """For these moments and all lower ones. Where the gain may be positive, that lets PI be 1."""
        return self._admits(self._score(lift, NOTHING.hull(variance.upper(), variance.bits)))

    def _passes(self, lift: Interval, root: Interval, by_floor: bool) -> bool:
        """For a raised lift, and the raised s' of lemma X6 or D' of lemma X7."""
        if not by_floor:
            return self.admits_up_to(lift, root * root)
        floor = (Interval.of(self.total, root.bits) - root * root).lower()
        return floor.low > 0 and self._admits(self._score(lift, floor))

    def _passes_exactly(self, estimate: Estimate, remainder: Remainder | None, by_floor: bool) -> bool:
        if remainder is None:
            return self._admits(self.acquisition.score(estimate))
        root = estimate.deviation
        lift = self.acquisition.signed(Interval.of(estimate.mean, root.bits) + estimate.shift)
        if by_floor:
            root = (Interval.of(self.total - estimate.variance, root.bits) + estimate.drop).sqrt()
        lift += lift.nonnegative() * remainder.stretch + self.norm * remainder.error
        return self._passes(lift, root + root * remainder.stretch + remainder.error, by_floor)

    def _raised(self, posterior: Posterior, batch: Batch, by_floor: bool) -> Iterator[tuple[float, float]]:
        """The raised s' or D', and the raised lift, in doubles. They may not be finite."""
        bounds = fast.bounds(posterior, batch.indices)
        remainder = batch.remainder or Remainder(NOTHING, NOTHING)
        stretch, error, more = (_above(part) for part in (*remainder, self.norm * remainder.error))
        total, factor = rounded(self.total, 1), _up(1 + stretch)
        lifts = bounds.mean_high if self.acquisition.direction > 0 else [-mean for mean in bounds.mean_low]
        squares = [_up(total - v) for v in bounds.variance_low] if by_floor else bounds.variance_high
        return (
            (
                _up(_up(_up(sqrt(max(square, 0))) * factor) + error),
                _up(_up(max(lift, _up(lift * factor))) + more),
            )
            for square, lift in zip(squares, lifts, strict=True)
        )

    def sweep(self, posterior: Posterior, batches: list[Batch], by_floor: bool) -> None:
        """Rule B4 at the vertices. One that is below a passed one in both numbers needs no score."""
        if by_floor and batches:
            usable = isinstance(self.acquisition, PI) and self._admits(Interval(1, 1, -1, BITS))
            require(usable, "B4", "lemma X7 is only for a probability of improvement of a half or more")
        spend(40 * sum(len(batch.indices) for batch in batches))
        points = [
            (root, lift, j, batch.remainder) if root + abs(lift) < inf else (inf, inf, j, batch.remainder)
            for batch in batches
            for j, (root, lift) in zip(batch.indices, self._raised(posterior, batch, by_floor), strict=True)
        ]
        passed = -inf
        for root, lift, j, remainder in sorted(points, reverse=True):
            if lift <= passed:
                continue
            if lift < inf and self._passes(_exactly(lift), _exactly(root), by_floor):
                passed = lift
                continue
            shown = any(self._passes_exactly(found, remainder, by_floor) for found in posterior.estimates(j))
            require(
                shown, "B4", "a closed cell has a vertex whose raised score is not shown to be low enough"
            )


def _exactly(value: float) -> Interval:
    return Interval.of(Fraction(value), BITS)


def _up(value: float) -> float:
    return nextafter(value, inf)


def _above(value: Interval) -> float:
    return rounded(Fraction(value.at(-1100)[1], 2**1100), 1)
