"""The rules about one posterior: that a pick is within δ of its rivals, and what the best score is."""

from collections.abc import Callable, Iterable, Iterator
from fractions import Fraction
from functools import lru_cache, partial
from itertools import chain
from typing import NamedTuple

from ..arithmetic.formal import ZERO
from ..arithmetic.gaussian import exp
from ..arithmetic.intervals import Interval, sign
from ..limits import Rejected, require
from .acquisitions import Acquisition, Pair, Signs
from .posterior import Estimate, Posterior, RoundedView, View


class Pick(NamedTuple):
    candidate: int
    delta: Fraction
    floor: Fraction


class Step(NamedTuple):
    factors: list[int]
    ties: list[tuple[int, list[int]]]
    rival: int | None
    leader: int | None


def shortcoming(knowledge: Iterable[Signs], least: int) -> str | None:
    """None once some tool shows that a sign is at least `least`, and otherwise what went wrong."""
    for low, high in knowledge:
        if low >= least or high < least:
            return None if low >= least else "is false"
    return "is not shown by the evidence"


def demand(knowledge: Iterable[Signs], least: int, rule: str, claim: str, step: int | None, at: int) -> None:
    fault = shortcoming(knowledge, least)
    require(not fault, rule, f"that {claim} {fault}", step, at)


def negated(knowledge: Iterable[Signs]) -> Iterator[Signs]:
    return ((-high, -low) for low, high in knowledge)


class Level(NamedTuple):
    """A number that scores are compared with, under a rule. If `logarithmic`, the number is exp(value)."""

    rule: str
    name: str
    value: Fraction
    logarithmic: bool = False


class Scores:
    """The scores at one step, and the claims about them. A step at which the run stops has no pick.

    With `least`, the pick is claimed to be the least index with the best score.
    """

    def __init__(
        self,
        posterior: Posterior,
        acquisition: Acquisition,
        eligible: Callable[[int], bool],
        pick: Pick | None,
        hints: Step,
        step: int,
        least: bool = False,
    ) -> None:
        self.posterior, self.acquisition, self.eligible = posterior, acquisition, eligible
        self.pick, self.hints, self.step, self.least = pick, hints, step, least
        self.leader = pick.candidate if pick and hints.leader is None else hints.leader
        self.ceilings: list[Level] = []  # no eligible score may be above these
        self.tied = {pick.candidate} if pick else set()  # rule A1 adds those that tie by lemma C2
        # The screen compares with the candidate that is most likely to be the best.
        likely = (pick.candidate if pick and not pick.delta else None, hints.rival, self.leader)
        self.favourite = next((j for j in likely if j is not None and eligible(j)), None)
        self._kept = {self.leader, self.favourite, *self.tied}
        self._stored = lru_cache(maxsize=None)(posterior.estimate)
        posterior.history.kept |= {j for j in self._kept if j is not None}

    def estimate(self, view: View, n: int, j: int) -> Estimate | None:
        return (self._stored if j in self._kept else self.posterior.estimate)(view, n, j)

    def estimates(self, j: int) -> Iterator[Estimate]:
        return filter(None, (self.estimate(view, n, j) for view, n in self.posterior.views()))

    def lead(self, i: int, j: int, offset: Fraction) -> Iterator[Signs]:
        """What each tool in turn knows of the sign of a_i - a_j + offset."""
        if i == j or (i in self.tied and j in self.tied):
            yield sign(offset), sign(offset)
        for view, n in self.posterior.views():
            a, b = self.estimate(view, n, i), self.estimate(view, n, j)
            if a and b:
                yield from self.acquisition.lead(Pair.of(a, b), offset)
            if isinstance(view, RoundedView):
                pair = Pair(view.estimate(i, n), view.estimate(j, n), *view.differences(i, j, n))
                yield from self.acquisition.lead(pair, offset)

    def above(self, j: int, level: Level, offset: Fraction = ZERO) -> Iterator[Signs]:
        """The same for a_j + offset - level."""
        for a in self.estimates(j):
            yield from self._above(a, level, offset)

    def _above(self, a: Estimate, level: Level, offset: Fraction) -> Iterator[Signs]:
        above, x = partial(self.acquisition.above, a), level.value
        if not level.logarithmic or x == 0:
            yield from above(x + level.logarithmic - offset)
            return
        for each in chain([a], a.sharper()):
            rest = Interval.of(offset, each.shift.bits) - exp(x, each.shift.bits)
            yield (self.acquisition.score(each) + rest).signs()
            yield sign((self.acquisition.floor(each) + rest).low), 1
            if each is a and abs(x) < 2.0**-40:  # 1 + x < exp(x) < 1 + x + x² is sharp where PI is next to 1
                sides = zip(above(1 + x + x * x - offset), above(1 + x - offset), strict=False)
                yield from ((1 if low >= 0 else -1, -1 if high <= 0 else 1) for (low, _), (_, high) in sides)

    def rule_a1_ties(self) -> None:
        for j, permutation in self.hints.ties:
            tied = self.pick and self._ties(self.pick.candidate, j, permutation)
            require(tied, "A1", "lemma C2 does not give this tie", self.step, j)
            self.tied.add(j)

    def _ties(self, i: int, j: int, image: list[int]) -> bool:
        """Lemma C2. K is symmetric by rule V2, so one triangle of C is enough."""
        history = self.posterior.history
        rows, kernel, mean = history.merged(self.posterior.t), history.kernel, history.pool.mean
        if not 0 <= j < len(mean) or sorted(image) != list(range(len(rows))):
            return False
        pairs = [(row, rows[n]) for row, n in zip(rows, image, strict=True)]
        moved = [(a.site, b.site) for a, b in pairs if a != b]
        return (
            mean[i] == mean[j]
            and (self.acquisition.ignores_variance or history.prior_variance(i) == history.prior_variance(j))
            and all(a.residual == b.residual and kernel(a.site, i) == kernel(b.site, j) for a, b in pairs)
            and all(
                history.diagonal(a.site) + a.noise == history.diagonal(b.site) + b.noise for a, b in pairs
            )
            and all(kernel(x, a.site) == kernel(y, b.site) for x, y in moved for a, b in pairs if a.site != x)
        )

    def _eligible(self, j: int | None, rule: str, role: str) -> int:
        if j is None or not self.eligible(j):
            raise Rejected(rule, f"the step needs an eligible {role}", self.step, j)
        return j

    def require_rival(self, pick: Pick, margin: Fraction, least: int, rule: str, claim: str) -> None:
        rival = self._eligible(self.hints.rival, rule, "rival")
        demand(self.lead(rival, pick.candidate, -margin), least, rule, claim, self.step, rival)

    def rule_a4_floors(self) -> None:
        if pick := self.pick:
            require(pick.floor >= 0, "A4", "the floor is negative", self.step, pick.candidate)
            if pick.floor > 0:
                self.require_rival(pick, pick.floor, 0, "A4", "the rival leads by the floor")

    def require_leader(self, level: Level, least: int = 0) -> None:
        """Some eligible score is at least the level, or with least = 1 above it."""
        leader = self._eligible(self.leader, level.rule, "leader")
        claim = f"the leader's score {'exceeds' if least else 'reaches'} {level.name}"
        demand(self.above(leader, level), least, level.rule, claim, self.step, leader)

    def add_ceiling(self, level: Level) -> None:
        """`sweep` will show that no eligible score is above the level. Often rule A1 implies it."""
        pick = self.pick
        if not pick or shortcoming(negated(self.above(pick.candidate, level, pick.delta)), 0):
            self.ceilings.append(level)

    def rule_a1_a2_rival(self, j: int) -> None:
        """All that this step claims of one eligible candidate."""
        n = self.step
        if self.pick and j != self.pick.candidate:
            i, delta, _ = self.pick
            strict = self.least and j < i
            fault = shortcoming(self.lead(i, j, delta), 1) if strict else None
            if fault or not strict:
                demand(self.lead(i, j, delta), 0, "A1", f"pick {i} is within delta of this candidate", n, j)
            require(not fault, "A2", f"that pick {i} beats this earlier candidate {fault}", n, j)
        for level in self.ceilings:
            demand(negated(self.above(j, level)), 0, level.rule, f"this score is at most {level.name}", n, j)
