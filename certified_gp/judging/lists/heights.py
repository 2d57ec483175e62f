"""Proved bounds on the heights of a list under any score, and where a pick stands among them (lemma U5)."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from certified_gp.acquisitions.score import FEW_POINTS, ZERO, BallMoments, Marginal
from certified_gp.gp import state
from certified_gp.gp.rungs.base import Bounds
from certified_gp.judging.loadings import FLOAT_BITS, Loadings
from certified_gp.judging.question import ListQuestion
from certified_gp.judging.shortfall import Ends, Shortfall
from certified_gp.numbers.arithmetic.balls import working_precision
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices, Mask
from certified_gp.numbers.exact.scalars import exact


class Heights:
    """Nothing is taken off the means here, so the height of a score that can be negative is that score."""

    def __init__(self, question: ListQuestion) -> None:
        self.model, self.score, self.domain = question.model, question.score, question.domain
        self.size, self.tables = self.model.listed[0].size, [self.model.tables[j] for j in self.score.outputs]
        self.allowed = np.ones(self.size, bool) if self.domain.eligible is None else self.domain.eligible

    def bounds(self, chosen: slice | Indices = np.s_[:]) -> Floats:
        """A row of low ends and a row of high ends, as sharp as the model's tables are now."""
        marginals = {
            output: Marginal(Bounds(*(ends[chosen] for ends in table.bounds())))
            for output, table in zip(self.score.outputs, self.tables, strict=True)
        }
        for lead, (source, ends) in self._loadings.items():
            marginals[lead] = source.added_to(marginals[lead], ends[:, chosen])
        return np.array([self.score.heights(marginals, side) for side in (-1, 1)])

    @cached_property
    def _loadings(self) -> dict[int, tuple[Loadings, Floats]]:
        sources = Loadings.of(self.model, self.score, dict.fromkeys(self.score.outputs, ZERO))
        found, points = {}, self._points(np.s_[:])
        for lead, each in sources.items():
            ends = each.in_balls(points) if each.channel.pending else each.in_floats(points, FLOAT_BITS[1])
            found[lead] = each, ends
        return found

    def _points(self, chosen: slice | Indices) -> dict[int, ExactArray]:
        return {j: self.domain.points[j].take(chosen) for j in self.score.outputs}

    def sharpen(self, wanted: Mask) -> None:
        for table in self.tables:
            table.sharpen_in_floats(wanted)
            if not self.score.has_balls:
                table.settle(np.flatnonzero(wanted))
        if len(chosen := np.flatnonzero(wanted)):
            for source, ends in self._loadings.values():
                if not source.channel.pending:
                    ends[:, chosen] = source.in_balls(self._points(chosen))

    def finely(self, indices: Sequence[int], digits: int) -> dict[int, Ends]:
        """The heights of a few points, from moments of so many digits if the score has balls."""
        if not self.score.has_balls:
            parts = [np.array(indices[top : top + FEW_POINTS]) for top in range(0, len(indices), FEW_POINTS)]
            lows, highs = np.hstack(list(map(self.bounds, parts))).tolist()
            return {i: (exact(low), exact(high)) for i, low, high in zip(indices, lows, highs, strict=True)}
        found = {j: state.moments(self.model.listed[j], indices, digits) for j in self.score.outputs}
        with working_precision(4 * digits):
            balls = {i: self.score.ball({j: BallMoments.of(*found[j][i]) for j in found}) for i in indices}
            return {i: self.score.height_ends(score) for i, score in balls.items()}

    def twins(self, index: int) -> Mask:
        """The points at which every output has the moments of point `index`, because it is the same point."""
        same = np.ones(self.size, dtype=bool)
        for prior in (table.prior for table in self.tables):
            equal = np.array([index, *(other for other in prior.equal_sites(index) if other < self.size)])
            same &= np.isin(np.arange(self.size), equal[prior.like_first(equal)])
        return same


class Standing:
    """The height of the pick, and of the `rivals`: the other allowed points that may have the best height."""

    def __init__(self, heights: Heights, pick: int) -> None:
        self.heights, self.pick, self._twins = heights, pick, heights.twins(pick)
        self._allowed = heights.allowed
        heights.sharpen(self._in_reach(heights.bounds()) | self._twins)
        self._bounds = heights.bounds()
        self.rivals = {i: self._ends(i) for i in np.flatnonzero(self._in_reach(self._bounds)).tolist()}
        self.own = self._ends(pick)

    def _in_reach(self, bounds: Floats) -> Mask:
        in_reach: Mask = (bounds[1] >= bounds[0, self._allowed].max()) & self._allowed & ~self._twins
        return in_reach

    def _ends(self, index: int) -> Ends:
        return exact(self._bounds[0, index]), exact(self._bounds[1, index])

    def refine(self, digits: int) -> None:
        finer = self.heights.finely([self.pick, *self.rivals], digits)
        self.own = finer.pop(self.pick, self.own)
        self.rivals.update(finer)
        floor = self.best_height()[0]
        self.rivals = {index: ends for index, ends in self.rivals.items() if ends[1] >= floor}

    def best_height(self) -> Ends:
        lows, highs = zip(self.own, *self.rivals.values(), strict=True)
        return max(lows), max(highs)

    def shortfall(self) -> Shortfall:
        lows, highs = zip((-math.inf, -math.inf), *self.rivals.values(), strict=True)
        return Shortfall.between((max(lows), max(highs)), self.own)

    def first_maximiser(self, shortfall: Shortfall) -> int | None:
        """Where it is the only point that may have the best height, but for its twins."""
        if not shortfall.high:
            first = min([int((self._twins & self._allowed).argmax()), *self.rivals])
            return self.pick if first == self.pick else None
        if not self.shortfall().is_positive:
            return None
        first = min(self.rivals)
        return first if self.heights.twins(first)[list(self.rivals)].all() else None

    def rank(self) -> tuple[int, int]:
        (low, high), own = self._bounds[:, self._allowed & ~self._twins], self._bounds[:, self.pick]
        return 1 + int((low > own[1]).sum()), 1 + int((high > own[0]).sum())
