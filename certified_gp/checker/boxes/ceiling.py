"""Whether UCB, EI or PI of one output stays under a bar, in intervals (proofs/boxes.md, X6 and X7)."""

from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from ..arithmetic.formal import ZERO
from ..arithmetic.intervals import Interval
from ..model.acquisitions import Acquisition
from ..model.posterior import Estimate
from .outputs import BoxOutput
from .raised import Raised
from .remainders import NOTHING, Remainder

VertexScreen = Callable[[Raised, bool], list[int]]  # the places that it leaves open, trying hard or not


class Ceiling(NamedTuple):
    """The score may be at most `bar`. With `by_floor`, cells are closed by lemma X7."""

    acquisition: Acquisition
    bar: Interval
    by_floor: bool = False

    def admits(self, score: Interval) -> bool:
        return (self.bar - score.upper()).low >= 0

    def passes(self, lift: Interval, square: Interval) -> bool:
        """For a raised lift, and the floor T - D'² of lemma X7 or else s'² of lemma X6.

        The second stands for all lower variances too. Where the gain may be positive, that lets PI be 1.
        """
        if self.by_floor and square.low <= 0:
            return False
        variance = square.lower() if self.by_floor else NOTHING.hull(square.upper(), square.bits)
        shift = self.acquisition.signed(lift.upper())
        return self.admits(self.acquisition.score(Estimate(ZERO, ZERO, shift, -variance)))

    def passes_at(self, output: BoxOutput, rest: Remainder | None, penalty: Fraction, a: Estimate) -> bool:
        """For a vertex with these moments. The penalty is taken off its raised lift, by lemma X13."""
        if rest is None:
            return self.admits(self.acquisition.score(a))
        root, (stretch, error) = a.deviation, rest
        lift = self.acquisition.signed(a.full_mean)
        if self.by_floor:
            root = (Interval.of(output.total - a.variance, root.bits) + a.drop).sqrt()
        lift += lift.nonnegative() * stretch + output.norm * error - Interval.of(penalty, root.bits)
        root += root * stretch + error
        square = Interval.of(output.total, root.bits) - root * root if self.by_floor else root * root
        return self.passes(lift, square)
