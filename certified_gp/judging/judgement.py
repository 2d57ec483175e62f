"""What the judge answers. The verdict is read off the bounds, so it cannot say more than they do."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Generic, Literal

from certified_gp.judging.boxes.claim import Claim
from certified_gp.judging.question import P, Question
from certified_gp.judging.shortfall import NONE, Shortfall
from certified_gp.numbers.exact.enclosure import Enclosure


@dataclass(frozen=True)
class Judgement(Generic[P]):
    """The `shortfall` of the `pick` is on the scale of the tolerance, which amounts to `allowed` on it.

    Where that scale is the logarithm, `delta` is the difference of the scores themselves, and `log_score`
    encloses the pick's own height.
    On a list, `best` is the first maximiser, `rank` encloses one more than the number of points that beat
    the pick, and `rival` beats it by the low end of the shortfall. Each is None if it was not asked or not
    proved. `contenders` could not be ordered, `rung` names the arithmetic that was needed, and `is_sharp`
    says that the shortfall is as narrow as a search promises.
    On a box, `best` is the best point found, `claim` is what was proved about the maximum, `why_open` goes
    with an undecided verdict, and `is_local_maximum` is a guess that a climb from the pick gains little.
    For a batch that was chosen jointly, `pick` and `best` are only the first points, and `best_batch` is the
    whole of the best batch found.
    """

    pick: P
    shortfall: Shortfall
    allowed: Enclosure
    delta: Shortfall | None = None
    log_score: Enclosure | None = None
    best: P | None = None
    best_batch: tuple[P, ...] = ()
    rank: tuple[int, int] | None = None
    rival: int | None = None
    contenders: tuple[int, ...] = ()
    rung: str = ""
    is_sharp: bool = True
    is_local_maximum: bool | None = None
    why_open: str = ""
    searched: tuple[int, int] = (0, 0)
    """How many points the local search scored, and from how many it climbed."""
    work: int = 0
    claim: Claim | None = field(default=None, repr=False, compare=False)
    question: Question[Any, P] | None = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.shortfall is NONE and self.delta is self.rank is self.rival is None:
            return  # each step of an exact search, in which nothing can disagree
        shortfall, delta, rank = self.shortfall, self.delta or self.shortfall, self.rank
        is_beaten = shortfall.is_positive or delta.is_positive or self.rival is not None
        is_beaten = is_beaten or (rank is not None and rank[0] > 1)
        is_best = not shortfall.high or not delta.high or (rank is not None and rank[1] == 1)
        is_own_witness = self.best == self.pick and not self.best_batch
        if is_beaten and (is_best or is_own_witness or self.rival == self.pick):
            raise ValueError("a pick cannot be both beaten and the best")
        if rank is not None and not 1 + is_beaten <= rank[0] <= rank[1] <= (1 if is_best else rank[1]):
            raise ValueError("the rank of a pick does not agree with its shortfall")

    @property
    def is_good(self) -> bool | None:
        """Whether the pick is within the tolerance, or None if that is open."""
        return self.shortfall.is_within(self.allowed)

    @property
    def verdict(self) -> Literal["optimal", "within-tolerance", "miss", "undecided"]:
        if (is_good := self.is_good) is None:
            return "undecided"
        if not is_good:
            return "miss"
        return "optimal" if isinstance(self.pick, int) and not self.shortfall.high else "within-tolerance"

    @property
    def in_scores(self) -> Shortfall:
        """δ, the best score less the pick's."""
        return self.delta or self.shortfall

    @property
    def in_logarithms(self) -> Shortfall | None:
        """log δ, the logarithm of the best score over the pick's."""
        return self.delta and self.shortfall


def exactly(tolerance: Fraction | None) -> Enclosure:
    return Enclosure.point(tolerance) if tolerance else _NOTHING


_NOTHING = Enclosure.point(Fraction(0))
