"""Whether raised moments stay under the claimed maximum (proofs/boxes.md, lemmas X6 and X7)."""

from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from .acquisitions import PI, Acquisition
from .box_features import BITS, Remainder
from .formal import ZERO
from .intervals import Interval
from .limits import announce, require
from .posterior import Estimate, Posterior

NOTHING = Interval(0, 0, 0, BITS)
Vertex = tuple[int, Remainder | None]  # one member of a batch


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

    def require_floor(self) -> None:
        usable = isinstance(self.acquisition, PI) and self._admits(Interval(1, 1, -1, BITS))
        require(usable, "B4", "lemma X7 is only for a probability of improvement of a half or more")

    def passes(self, lift: Interval, root: Interval, by_floor: bool) -> bool:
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
        return self.passes(lift, root + root * remainder.stretch + remainder.error, by_floor)

    def require_under(self, posterior: Posterior, vertices: Iterable[Vertex], by_floor: bool) -> None:
        """Rule B4 at these vertices."""
        for j, remainder in vertices:
            announce("Checking the vertices", j, len(posterior.history.pool.points))
            shown = any(self._passes_exactly(found, remainder, by_floor) for found in posterior.estimates(j))
            require(
                shown, "B4", "a closed cell has a vertex whose raised score is not shown to be low enough"
            )
