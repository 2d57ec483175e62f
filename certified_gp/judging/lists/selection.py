"""The maximiser of least index, the best score, and where any other pick stands, from the exact order."""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, partial
from typing import NamedTuple, Self

import numpy as np

from certified_gp.acquisitions.base import Acquisition
from certified_gp.acquisitions.score import ZERO, Score
from certified_gp.gp.posterior import LONG_HISTORY, Pending, Posterior
from certified_gp.gp.rungs.base import FineRung, FloatRung, Rung
from certified_gp.gp.rungs.float64 import Float64Rung
from certified_gp.judging.lists.comparison import ListScores, certain_sign, unbeaten
from certified_gp.judging.lists.products import ProductScores
from certified_gp.judging.lists.screening import BestKeys, Screening
from certified_gp.judging.shortfall import LEAST, NONE, UNKNOWN, Shortfall
from certified_gp.numbers.arithmetic.balls import arb, enclosure, hull, with_radius
from certified_gp.numbers.exact.arrays import Indices, Mask
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import round_down, round_up
from certified_gp.records import BestScore

# Together these keep δ well within 0.1% of the shortfall, or within 10⁻¹² prior standard deviations.
RELATIVE_WIDTH = Fraction(1, 10**4)
_ABSOLUTE_WIDTH = Fraction(1, 10**13)
# Room for a checker's own rounding between a bound that is proved and the one that is claimed.
_ROOM = Fraction(1, 10**6)
_SCORE_ROOM = 2.0**-44
_KEY_WIDTH = 2.0**-12
# From this many rows, balls cost ten times as much as the pick, so the tighter bounds in doubles must do.
_COSTLY_ROWS, _ROUGH_KEY_WIDTH = 1000, 2.0**-3
# Candidates × rows of C that may be compared above float64 for a question that decides no verdict.
SPARE_WORK = 20_000
_RANK_BITS = 512


class Leaders(NamedTuple):
    """Ascending candidates that include the maximiser of least index. A single one is that maximiser."""

    indices: list[int]
    rung: str


class Best(NamedTuple):
    """The best score, whether it is above a threshold (None if that is open), and the fine rung it took."""

    score: BestScore
    is_above: bool | None
    rung: Rung | None


class Measured(NamedTuple):
    """`rival` proves the low end, and `is_sharp` says that the bounds are as close as a search promises."""

    shortfall: Shortfall
    rival: int | None
    rung: str
    is_sharp: bool


class Selection:
    """Questions about the best score among the `eligible` candidates, of which there is at least one.

    Without `eligible`, every point of the posterior is a candidate. With `scores`, those are ordered in place
    of the acquisition's own.
    """

    def __init__(
        self,
        posterior: Posterior,
        acquisition: Acquisition,
        eligible: Mask | None = None,
        scores: ListScores | None = None,
    ) -> None:
        self.scores, self.eligible = scores or ListScores(posterior, acquisition), eligible
        self.posterior, self.prior, self.acquisition = self.scores.posterior, posterior.prior, acquisition
        self._narrowed: dict[str, list[int]] = {}

    @classmethod
    def of(cls, posteriors: Sequence[Posterior], score: Score, eligible: Mask | None = None) -> Self | None:
        """From each output's posterior. None unless the score is a product of acquisitions."""
        if (factors := score.factors()) is None:
            return None
        (output, rule), *others = factors
        return cls(posteriors[output], rule, eligible, ProductScores(posteriors, score) if others else None)

    def is_eligible(self, index: int) -> bool:
        return 0 <= index < self.posterior.size and (self.eligible is None or bool(self.eligible[index]))

    def maximiser(self) -> Leaders:
        first, *others = self.screened.indices
        leaders = self.screened._replace(indices=[first, *self.without_mirror_images(first, others)])

        def finely(rung: FineRung, contenders: list[int]) -> Pending:
            nonlocal leaders
            contenders = self.scores.narrow(rung, contenders)
            # Once the first contender keeps the lead, every other has met it.
            while (kept := unbeaten(contenders, partial(self.scores.sign, rung)))[0] != contenders[0]:
                contenders = kept
            leaders = Leaders(kept, rung.name)
            return kept if len(kept) > 1 else ()

        if len(leaders.indices) > 1:
            self.posterior.climb(leaders.indices, finely=finely)
        return leaders

    def best(self, threshold: Fraction | None = None) -> Best:
        """The best score from the cheapest rung that bounds it usefully and compares it with `threshold`."""
        contenders, found = self.screened.indices, []

        def settles(keys: BestKeys, width: float = _KEY_WIDTH) -> bool:
            best, is_sharp = self._best_from_keys(keys, threshold, width)
            found.append(best)
            return is_sharp and best.is_above is not None

        def in_floats(rung: FloatRung, pending: Indices) -> Pending:
            low, high = self.scores.keys(rung, pending)
            keys = BestKeys(float(low.max()), float(high.max()), int(pending[low.argmax()]))
            is_costly = len(rung.rows) >= _COSTLY_ROWS and rung.bits > Float64Rung.bits
            return () if settles(keys, _ROUGH_KEY_WIDTH if is_costly else _KEY_WIDTH) else pending

        def finely(rung: FineRung, pending: list[int]) -> Pending:
            found.append(self._best_on(rung, self._contenders_on(rung), threshold))
            return pending if found[-1].is_above is None else ()

        if self._screening is None or not settles(self._screening.best):
            self.posterior.climb(contenders, in_floats if self._screening else None, finely)
        return found[-1]

    def first_within(self, tolerance: Fraction) -> int | None:
        """The least index that is proved within `tolerance` of the maximum. Some may be undecided."""
        if self._screening is None:
            candidates = self.eligible_indices()
        else:
            candidates = self._screening.reaching(self.best().score.score.low - tolerance)
        within = (i for i in map(int, candidates) if self.compare(i, tolerance).is_within(tolerance))
        return next(within, None)

    def shortfall(self, pick: int) -> Measured:
        """The best score less the pick's."""
        others = self.rivals(pick)
        found = Measured(UNKNOWN if others else NONE, None, self.screened.rung, not others)

        def in_floats(rung: FloatRung, rivals: Indices) -> Pending:
            nonlocal found
            found = _measured(self.scores.float_gaps(rung, pick, rivals), rung.name)
            return () if found.is_sharp else rivals

        def finely(rung: FineRung, rivals: list[int]) -> Pending:
            nonlocal found
            contenders = self._contenders_on(rung, rivals)
            rivals = [i for i in contenders if self.scores.sign(rung, i, pick) not in (-1, 0)]
            scale = min(Fraction(1), max(self.prior.total_variance(index) for index in (pick, *rivals)))
            found = _measured({i: self.scores.gap(rung, i, pick) for i in rivals}, rung.name, scale)
            return () if found.is_sharp else rivals

        self.posterior.climb(others, in_floats if self._screening else None, finely)
        return found

    def rank(self, pick: int) -> tuple[int, int]:
        """Bounds on 1 + the number of eligible candidates whose score is strictly above the pick's."""
        rank = 1

        def in_floats(rung: FloatRung, rivals: Indices) -> Pending:
            nonlocal rank
            low, high = self.scores.keys(rung, np.append(rivals, pick))
            better, no_better = low[:-1] > high[-1], high[:-1] <= low[-1]
            rank += int(better.sum())
            return rivals.compress(~better & ~no_better)

        def finely(rung: FineRung, rivals: list[int]) -> Pending:
            nonlocal rank
            signs = {rival: self.scores.sign(rung, rival, pick) for rival in rivals}
            rank += sum(sign == 1 for sign in signs.values())
            return [rival for rival, sign in signs.items() if sign is None]

        others = np.setdiff1d(self.eligible_indices(), self.duplicates(pick), assume_unique=True)
        close, _ = self.posterior.climb(others, in_floats if self.scores.cheapest_float_rung() else None)
        if len(close) * len(self.posterior.history.rows) <= SPARE_WORK:
            close, _ = self.posterior.climb(close, finely=finely, budget=_RANK_BITS)
        return rank, rank + len(close)

    @cached_property
    def screened(self) -> Leaders:
        """What the float rungs leave, without duplicates. It holds the maximiser of least index."""
        if self.scores.all_tie:
            return Leaders([int(self.eligible_indices()[0])], "prior")
        if self._screening is not None:
            return Leaders(self._screening.contenders, FloatRung.name)
        return Leaders(self.scores.distinct(self.eligible_indices()).tolist(), "prior")

    def rivals(self, pick: int) -> list[int]:
        """The candidates that the float rungs leave, other than the pick and its duplicates."""
        identity = self.scores.identity(pick)
        others = [] if self.scores.all_tie else self.screened.indices
        return [i for i in others if self.scores.identity(i) != identity]

    def without_mirror_images(self, index: int, rivals: list[int]) -> list[int]:
        """`rivals`, less some that a symmetry ties with `index`. Then a long history may need no balls."""
        if not LONG_HISTORY <= len(self.posterior.history.rows) >= 2 * len(rivals):
            return rivals
        return [rival for rival in rivals if not self.scores.are_symmetric(rival, index)]

    def duplicates(self, index: int) -> list[int]:
        """The eligible candidates at the site of `index`, or among the twins, that have its identity."""
        identity, others = self.scores.identity(index), {*self.prior.equal_sites(index), *self.scores.twins}
        return [i for i in sorted(others) if self.is_eligible(i) and self.scores.identity(i) == identity]

    @cached_property
    def _screening(self) -> Screening | None:
        rung = self.scores.cheapest_float_rung()
        return None if rung is None or self.scores.all_tie else Screening(self.scores, rung, self.eligible)

    def eligible_indices(self) -> Indices:
        return np.arange(self.posterior.size) if self.eligible is None else np.flatnonzero(self.eligible)

    def _contenders_on(self, rung: FineRung, among: Sequence[int] | None = None) -> list[int]:
        """The candidates that may still have the best score on this rung."""
        if rung.name not in self._narrowed:
            fewest = min(self._narrowed.values(), key=len, default=self.screened.indices)
            self._narrowed[rung.name] = self.scores.narrow(rung, fewest)
        contenders = self._narrowed[rung.name]
        return contenders if among is None else sorted(set(contenders).intersection(among))

    def compare(self, pick: int, bar: Fraction) -> Shortfall:
        """On which side of `bar` the difference of the best score and the pick's lies, if that is proved."""
        rival, is_open = self.search_beyond(pick, bar)
        return UNKNOWN if rival is None and is_open else Shortfall.beside(bar, rival is None)

    def search_beyond(self, pick: int, bar: Fraction) -> tuple[int | None, bool]:
        """A candidate that beats the pick by more than `bar`, and whether any other stays undecided."""
        beyond: list[int] = []

        def in_floats(rung: FloatRung, rivals: Indices) -> Pending:
            gaps = self.scores.float_gaps(rung, pick, rivals)
            beyond.extend(rival for rival, gap in gaps.items() if gap.low > bar)
            return () if beyond or all(gap.high <= bar for gap in gaps.values()) else rivals

        def finely(rung: FineRung, rivals: list[int]) -> Pending:
            undecided = []
            for rival in self._contenders_on(rung, rivals):
                if (sign := self.scores.sign(rung, rival, pick, bar)) == 1:
                    beyond.append(rival)
                    return ()
                undecided += [rival] * (sign is None)
            return undecided

        left, _ = self.posterior.climb(self.rivals(pick), in_floats if self._screening else None, finely)
        return next(iter(beyond), None), bool(len(left))

    def _best_from_keys(self, keys: BestKeys, threshold: Fraction | None, width: float) -> tuple[Best, bool]:
        """The best score from bounds on its key, and whether they are close enough to report."""
        low, high, leader = keys
        is_sharp = math.isfinite(high - low)
        if self.acquisition.is_nonnegative:
            # These keys have no unit, and the score may be e^key. Wide bounds say next to nothing, and
            # with room around them e^key could be too large to write.
            is_sharp = is_sharp and high - low <= width * (1 + abs(high))
        room = high - low + _SCORE_ROOM * abs(high) if is_sharp else 0
        ends = low - room, high + room
        score = BestScore(self.scores.score_range(*ends), self.scores.log_range(*ends), leader)
        is_open = threshold is not None and score.score.low <= threshold < score.score.high
        is_above = None if is_open else threshold is None or score.score.low > threshold
        return Best(score, is_above, None), is_sharp

    def _best_on(self, rung: FineRung, contenders: list[int], threshold: Fraction | None) -> Best:
        balls = {index: self.scores.score(rung, index) for index in contenders}
        signs = {index: self._sign_against(rung, index, balls[index], threshold) for index in contenders}
        # The ends of balls are exact points, so they are totally ordered.
        leader = max(contenders, key=lambda index: (signs[index] == 1, balls[index].lower()))
        value = hull(balls[leader].lower(), max(score.upper() for score in balls.values()))
        value = with_radius(value, value.rad() + abs(value) * _SCORE_ROOM)
        score, logarithm = enclosure(value), None
        if self.acquisition.is_nonnegative:
            score = Enclosure(max(score.low, ZERO), score.high)
            logarithm = enclosure(with_radius(value.log(), arb(_SCORE_ROOM))) if value > 0 else None
        is_above = True if signs[leader] == 1 else None if None in signs.values() else False
        return Best(BestScore(score, logarithm, leader), is_above, rung)

    def _sign_against(self, rung: FineRung, index: int, score: arb, threshold: Fraction | None) -> int | None:
        if threshold is None:
            return 1
        exact = self.scores.exact_score(index, rung)
        return certain_sign(score, threshold) if exact is None else (exact > threshold) - (exact < threshold)


def _measured(gaps: dict[int, Enclosure], rung: str, variance: Fraction = ZERO) -> Measured:
    """From some rivals' leads over the pick. A shortfall far below the root of `variance` counts as sharp."""
    rival = max(gaps, key=lambda index: gaps[index].low, default=None)
    low = max([ZERO, *(gap.low for gap in gaps.values())])
    high = max([ZERO, *(gap.high for gap in gaps.values())])
    if low != high or max(high.numerator, high.denominator) >= 10**20:
        low, high = round_down(low * (1 - _ROOM), 7), round_up(high * (1 + _ROOM), 7)
        low, high = low if low >= LEAST else ZERO, high and max(high, LEAST)
    is_sharp = high - low <= RELATIVE_WIDTH * low or high**2 <= _ABSOLUTE_WIDTH**2 * variance
    return Measured(Shortfall(low, high), rival if low else None, rung, is_sharp)
