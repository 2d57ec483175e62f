"""Whether raised moments stay under the claimed maximum (proofs/boxes.md, lemmas X6 and X7)."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from .acquisitions import PI, Acquisition
from .box_features import BITS, NOTHING, Remainder
from .box_grid import Codes
from .box_outputs import Output
from .box_problem import BY_FLOOR
from .box_tree import Group, Tree
from .box_trend import Trend
from .formal import ZERO
from .intervals import Interval
from .limits import announce, require
from .posterior import Estimate

BATCH = 2**13  # vertices


class Batch(NamedTuple):
    """Vertices that are raised alike. Without a remainder, their cells have no other points."""

    vertices: Codes
    remainder: Remainder | None
    by_floor: bool
    penalty: Trend | None  # taken off each raised lift, by lemma X13


class Ceiling:
    """For UCB, EI or PI of one output. Scores must be at most each of `limits`. `total` is V + a."""

    def __init__(self, acquisition: Acquisition, limits: list[Interval], output: Output, tree: Tree) -> None:
        self.acquisition, self.limits, self.output, self.grid = acquisition, limits, output, tree.grid
        self._penalties = tree.penalties
        self.total = output.variance + output.data.added

    def _admits(self, score: Interval) -> bool:
        return all((limit - score.upper()).low >= 0 for limit in self.limits)

    def _score(self, lift: Interval, variance: Interval) -> Interval:
        return self.acquisition.score(Estimate(ZERO, ZERO, self.acquisition.signed(lift.upper()), -variance))

    def admits_up_to(self, lift: Interval, variance: Interval) -> bool:
        """For these moments and all lower ones. Where the gain may be positive, that lets PI be 1."""
        return self._admits(self._score(lift, NOTHING.hull(variance.upper(), variance.bits)))

    def passes(self, lift: Interval, square: Interval, by_floor: bool) -> bool:
        """For a raised lift, and s'² of lemma X6 or the floor T - D'² of lemma X7."""
        if not by_floor:
            return self.admits_up_to(lift, square)
        return square.low > 0 and self._admits(self._score(lift, square.lower()))

    def batches(self, groups: list[Group]) -> Iterator[Batch]:
        done, total = 0, sum(len(group.vertices) for group in groups)
        for group in groups:
            if by_floor := group.mark == BY_FLOOR:
                usable = isinstance(self.acquisition, PI) and self._admits(Interval(1, 1, -1, BITS))
                require(usable, "B4", "lemma X7 is only for a probability of improvement of a half or more")
            for remainder, vertices in self.output.remainders(group.widths, self.grid, group.vertices):
                for start in range(0, len(vertices), BATCH):
                    announce("Checking the vertices", done + start, total)
                    yield Batch(
                        vertices[start : start + BATCH], remainder, by_floor, self._penalties[group.tilt]
                    )
                done += len(vertices)

    def _passes_exactly(self, estimate: Estimate, batch: Batch, penalty: Fraction) -> bool:
        if batch.remainder is None:
            return self._admits(self.acquisition.score(estimate))
        root, (stretch, error) = estimate.deviation, batch.remainder
        lift = self.acquisition.signed(Interval.of(estimate.mean, root.bits) + estimate.shift)
        if batch.by_floor:
            root = (Interval.of(self.total - estimate.variance, root.bits) + estimate.drop).sqrt()
        lift += lift.nonnegative() * stretch + self.output.norm * error - Interval.of(penalty, root.bits)
        root += root * stretch + error
        square = Interval.of(self.total, root.bits) - root * root if batch.by_floor else root * root
        return self.passes(lift, square, batch.by_floor)

    def require_under(self, batch: Batch) -> None:
        """Rule B4 at these vertices."""
        output = self.output
        posterior = output.at(output.read(self.grid.points(batch.vertices)))
        wholes, unit = (
            batch.penalty.numerators(batch.vertices) if batch.penalty else ([0] * len(batch.vertices), 1)
        )
        for j, whole in enumerate(wholes, output.count):
            shown = any(
                self._passes_exactly(found, batch, Fraction(whole, unit)) for found in posterior.estimates(j)
            )
            require(
                shown, "B4", "a closed cell has a vertex whose raised score is not shown to be low enough"
            )
