"""The maximiser of least index, and the shortfall of any other pick, by climbing the ladder."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np

from certified_gp.acquisitions.base import Acquisition
from certified_gp.exact.arrays import Indices
from certified_gp.exact.enclosure import Enclosure
from certified_gp.exact.numbers import round_down, round_up
from certified_gp.gp.posterior import Level, Posterior, Screen
from certified_gp.outcomes.records import Step
from certified_gp.picking.comparison import Scores
from certified_gp.rungs.float64 import covers

# Together these keep δ well within 0.1% of the shortfall, or within 10⁻¹² prior standard deviations.
_RELATIVE_WIDTH = Fraction(1, 10**4)
_ABSOLUTE_WIDTH = Fraction(1, 10**13)
# Room for a checker's own rounding between a bound that is proved and the one that is claimed.
_ROOM = Fraction(1, 10**6)
# Python refuses to print a Fraction much longer than this, and users print their deltas.
_LEAST = Fraction(1, 10**4200)


class Leaders(NamedTuple):
    """Ascending candidates that include the maximiser of least index. A single one is that maximiser."""

    indices: list[int]
    rung: str


class Selection:
    """Questions about the best score. At least one candidate must be eligible."""

    def __init__(self, posterior: Posterior, acquisition: Acquisition) -> None:
        self.posterior, self.prior, self.acquisition = posterior, posterior.prior, acquisition
        self.scores = Scores(posterior, acquisition)
        self._narrowed: dict[str, list[int]] = {}

    def maximiser(self) -> Leaders:
        contenders, rung = self.screened
        if len(contenders) > 1:
            for level in self.posterior.levels():
                contenders, rung = self._tournament(level, self.scores.narrow(level, contenders)), level.name
                if len(contenders) == 1:
                    break
        return Leaders(contenders, rung)

    def is_within(self, pick: int, tolerance: Fraction) -> bool | None:
        """Whether the pick's shortfall is at most `tolerance`; None if that stays open."""
        rivals = self._rivals(pick, self.screened.indices)
        if not rivals:
            return True
        if gaps := self._float_gaps(pick, rivals):
            if any(gap.low > tolerance for gap in gaps.values()):
                return False
            if all(gap.high <= tolerance for gap in gaps.values()):
                return True
        settled: set[int] = set()
        for level, contenders in self._levels():
            for rival in self._rivals(pick, contenders):
                sign = -1 if rival in settled else self.scores.sign(level, rival, pick, tolerance)
                if sign == 1:
                    return False
                if sign is not None:
                    settled.add(rival)
            if settled.issuperset(self._rivals(pick, contenders)):
                return True
        return None

    def rival_beyond(self, pick: int, tolerance: Fraction) -> int | None:
        """A candidate that is proved to score more than `tolerance` above the pick."""
        rivals = self._rivals(pick, self.screened.indices)
        for rival, gap in self._float_gaps(pick, rivals).items():
            if gap.low > tolerance:
                return rival
        for level, contenders in self._levels():
            for rival in contenders:
                if self.scores.sign(level, rival, pick, tolerance) == 1:
                    return rival
        return None

    def first_within(self, tolerance: Fraction) -> int | None:
        """The least index that is proved within `tolerance` of the maximum."""
        screen = self._screen()
        if screen is None or self._all_tie:
            candidates = self._eligible()
        else:
            low, _ = screen.score_bounds(self.acquisition, np.array(self.screened.indices, dtype=np.intp))
            candidates = screen.contenders(self.acquisition, Fraction(low.max()) - tolerance)
        return next((int(index) for index in candidates if self.is_within(int(index), tolerance)), None)

    def shortfall(self, pick: int) -> tuple[Step, bool]:
        """Bounds on max a − a(pick), and whether they are as tight as δ is promised to be."""
        contenders, rung = self.screened
        rivals = self._rivals(pick, contenders)
        gaps = self._float_gaps(pick, rivals)
        if not rivals or (
            gaps and (step := self._step(pick, gaps, rung)).shortfall.width <= _allowance(step)
        ):
            return self._step(pick, gaps, rung), True
        no_better: set[int] = set()
        for level, contenders in self._levels():
            rivals, rung = (
                [rival for rival in self._rivals(pick, contenders) if rival not in no_better],
                level.name,
            )
            no_better.update(rival for rival in rivals if self.scores.sign(level, rival, pick) in (-1, 0))
            gaps = {rival: self.scores.gap(level, rival, pick) for rival in rivals if rival not in no_better}
            step = self._step(pick, gaps, rung)
            scale = min(Fraction(1), max(self.prior.total_variance(index) for index in (pick, *gaps)))
            if step.shortfall.width <= _allowance(step) or step.delta**2 <= _ABSOLUTE_WIDTH**2 * scale:
                return step, True
        return self._step(pick, gaps, rung), False

    @cached_property
    def screened(self) -> Leaders:
        """What float64 leaves, without duplicates. It holds the maximiser of least index."""
        if self._all_tie:
            return Leaders([int(self._eligible()[0])], "prior")
        firsts = [indices[0] for indices in self._survivors.values()]
        return Leaders(firsts, "prior" if self._screen() is None else "float64")

    def duplicates(self, index: int) -> list[int]:
        """The survivors of float64 that are duplicates of `index`."""
        return self._survivors.get(self.scores.identity(index), [])

    @cached_property
    def _survivors(self) -> dict[object, list[int]]:
        screen = self._screen()
        indices = self._eligible() if screen is None else screen.contenders(self.acquisition)
        survivors = self._by_identity(indices)
        if screen is not None and (sharper := self.posterior.sharper_screen(len(survivors))):
            return self._by_identity(sharper.narrow(self.acquisition, indices))
        return survivors

    def _by_identity(self, indices: Indices) -> dict[object, list[int]]:
        groups: dict[object, list[int]] = {}
        for index in indices.tolist():
            groups.setdefault(self.scores.identity(index), []).append(index)
        return groups

    def _screen(self) -> Screen | None:
        return self.posterior.screen() if covers(self.acquisition) else None

    @cached_property
    def _all_tie(self) -> bool:
        prior, rows = self.prior, self.posterior.history.rows
        if self.acquisition.beta == 0:
            return not prior.means.shape and not any(row.residual for row in rows)
        return not rows and prior.has_constant_diagonal and not prior.means.shape and not prior.added.shape

    def _eligible(self) -> Indices:
        eligible = self.acquisition.eligible
        return np.arange(self.prior.size) if eligible is None else np.flatnonzero(eligible)

    def _levels(self) -> Iterator[tuple[Level, list[int]]]:
        """Each level with the candidates that may still have the best score."""
        contenders = self.screened.indices
        for level in self.posterior.levels():
            if level.name not in self._narrowed:
                self._narrowed[level.name] = self.scores.narrow(level, contenders)
            contenders = self._narrowed[level.name]
            yield level, contenders

    def _rivals(self, pick: int, contenders: Sequence[int]) -> list[int]:
        identity = self.scores.identity(pick)
        return [] if self._all_tie else [i for i in contenders if self.scores.identity(i) != identity]

    def _float_gaps(self, pick: int, rivals: list[int]) -> dict[int, Enclosure]:
        """Enclosures of a(rival) − a(pick) for the rivals with the best low and the best high bound."""
        screen = self._screen()
        if screen is None or not rivals:
            return {}
        low, high = screen.score_bounds(self.acquisition, np.array([*rivals, pick], dtype=np.intp))
        return {
            rivals[best]: Enclosure(
                Fraction(low[best]) - Fraction(high[-1]), Fraction(high[best]) - Fraction(low[-1])
            )
            for best in (np.argmax(low[:-1]), np.argmax(high[:-1]))
        }

    def _step(self, pick: int, gaps: dict[int, Enclosure], rung: str) -> Step:
        rival = max(gaps, key=lambda index: gaps[index].low, default=None)
        low = max([Fraction(0), *(gap.low for gap in gaps.values())])
        high = max([Fraction(0), *(gap.high for gap in gaps.values())])
        if low != high or max(high.numerator, high.denominator) >= 10**20:
            low, high = round_down(low * (1 - _ROOM), 7), round_up(high * (1 + _ROOM), 7)
            low, high = low if low >= _LEAST else Fraction(0), high and max(high, _LEAST)
        return Step(self.posterior.t, pick, high, low, rival if low else None, rung)

    def _tournament(self, level: Level, contenders: list[int]) -> list[int]:
        """Drop each contender that another beats, or ties with from a lower index."""
        leader, undecided = contenders[0], []
        for index in contenders[1:]:
            sign = self.scores.sign(level, index, leader)
            if sign is None:
                undecided.append(index)
            elif sign > 0:
                leader = index
        if leader == contenders[0]:
            return [leader, *undecided]
        rest = sorted([leader, *undecided])
        # The undecided ones met an earlier leader. Those that the last one beats outright can go too.
        rest = [index for index in rest if index == leader or self.scores.sign(level, index, leader) != -1]
        return self._tournament(level, rest)


def _allowance(step: Step) -> Fraction:
    return _RELATIVE_WIDTH * step.delta_floor
