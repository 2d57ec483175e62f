"""What the float rungs can say about the best score: which candidates may have it, and bounds on it."""

import math
from bisect import bisect_left
from collections.abc import Iterable
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from certified_gp.gp.posterior import Pending
from certified_gp.gp.rungs.base import FloatRung
from certified_gp.gp.rungs.float64 import MANY_ROWS, batches
from certified_gp.judging.lists.comparison import ListScores
from certified_gp.kernels.float_distances import Chosen
from certified_gp.numbers.exact.arrays import Floats, Indices, Mask

# Up to this many candidates, finding the duplicates among them is cheaper than another rung.
_FEW = 64


class BestKeys(NamedTuple):
    """The key of `leader` is at least `low`, and no eligible key is above `high`."""

    low: float
    high: float
    leader: int


class Screening:
    """`rung` is the cheapest float rung of the posterior. At least one candidate is `eligible`."""

    def __init__(self, scores: ListScores, rung: FloatRung, eligible: Mask | None) -> None:
        self._scores, self._posterior, self._rung, self._eligible = scores, scores.posterior, rung, eligible
        self._are_rough = scores.has_rough_keys or rung.has_rough_moments
        ceilings = self._ceilings = self._rough_keys()
        leader = int(ceilings.argmax())
        low = float(scores.keys(rung, slice(leader, leader + 1), [-1])[0][0])
        self.best = BestKeys(low, math.nextafter(ceilings[leader], math.inf), leader)

    @cached_property
    def contenders(self) -> list[int]:
        """Ascending candidates, no two of them duplicates, that include the maximiser of least index."""
        found = self._reaching(self.best.low)
        found = self._scores.distinct(found) if len(found) <= _FEW else found
        if len(found) > 1 or self._are_rough:
            self._kept = found
            self._posterior.climb(found, self._narrow)
            found = self._kept
        return list(self._scores.distinct(found).tolist())

    def reaching(self, floor: Fraction) -> Indices:
        """Ascending eligible candidates that include all whose score is at least `floor`."""
        found = self._reaching(-np.inf)
        found = found[self._may_reach(np.nextafter(self._ceilings[found], np.inf), floor)]
        if self._are_rough:
            found = found[self._may_reach(self._scores.keys(self._rung, found, [1])[0], floor)]
        return found

    def _rough_keys(self) -> Floats:
        ceilings = np.empty(self._posterior.size)
        parts: Iterable[Chosen] = batches(len(ceilings), 8)
        if self._eligible is not None and len(self._rung.rows) >= MANY_ROWS:
            # Slices are quicker to read, but now each candidate that is left out saves more.
            indices = np.flatnonzero(self._eligible)
            parts = (indices[batch] for batch in batches(len(indices), 8))
        for part in parts:
            ceilings[part] = self._scores.rough_keys(self._rung, part)
        if self._eligible is not None:
            ceilings[~self._eligible] = -np.inf
        return ceilings

    def _reaching(self, bar: float) -> Indices:
        if bar == -np.inf and self._eligible is not None:
            return np.flatnonzero(self._eligible)
        return np.flatnonzero(self._ceilings >= bar)

    def _may_reach(self, ceilings: Floats, floor: Fraction) -> Mask:
        """Scores rise with keys, so one ceiling that is proved too low rules out all that are no higher."""
        ascending = np.sort(ceilings).tolist()
        too_low = bisect_left(
            ascending, True, key=lambda key: self._scores.score_range(key, key).high >= floor
        )
        return ceilings > ascending[too_low - 1] if too_low else np.ones(len(ceilings), dtype=bool)

    def _narrow(self, rung: FloatRung, indices: Indices) -> Pending:
        """Keep those that this rung cannot rule out. They stay pending while another rung might."""
        if rung is self._rung and len(indices) > _FEW:
            # Each of those that go is below one that stays, so the bounds on the best score still hold.
            indices = self._kept = indices[self._scores.unbeaten_far_away(rung, indices)]
            if len(indices) == 1 and not self._scores.has_rough_keys:
                return ()
        low, high = self._scores.keys(rung, indices)
        if low.max() > self.best.low:
            self.best = self.best._replace(low=float(low.max()), leader=int(indices[low.argmax()]))
        kept = (high >= self.best.low) & ~self._known_to_lose(indices)
        self.best = self.best._replace(high=min(self.best.high, float(high[kept].max())))
        indices = indices[kept]
        if 1 < len(indices) <= _FEW and rung is self._rung:
            indices = indices[self._scores.unbeaten_far_away(rung, indices)]
        self._kept = (
            self._scores.distinct(indices) if len(indices) <= _FEW or rung is not self._rung else indices
        )
        return self._kept if len(self._kept) > 1 else ()

    def _known_to_lose(self, indices: Indices) -> Mask:
        """At a site observed without noise, the exact score may be far below its bound in doubles."""
        losing, known = np.zeros(len(indices), dtype=bool), list(self._posterior.noiseless)
        if known and len(indices) > 1 and len(positions := np.flatnonzero(np.isin(indices, known))):
            least = self._scores.score_range(self.best.low, self.best.high).low
            positive = self._scores.acquisition.is_nonnegative and self.best.low > -np.inf
            for position in positions.tolist():
                score = self._scores.exact_score(int(indices[position]))
                losing[position] = score is not None and (score < least or (positive and score == 0))
        return losing
