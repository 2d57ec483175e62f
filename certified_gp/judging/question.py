"""What the judge is asked."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from typing import Generic, Literal, TypeAlias, TypeVar

from certified_gp.acquisitions.score import Score
from certified_gp.domains.domain import PointList, Space
from certified_gp.domains.linear import Point
from certified_gp.judging.lists.selection import Selection
from certified_gp.judging.model import Model
from certified_gp.numbers.exact.arrays import ExactArray

Unit: TypeAlias = Literal["score", "log", "prior-deviation"]
D = TypeVar("D", PointList, Space)
P = TypeVar("P", int, Point)


@dataclass(frozen=True)
class Subject:
    """What a verdict is about, in words.

    `points` is the number of points in the list, unless a whole box competed. `unit` is that of the
    tolerance: the score, its logarithm, or the prior standard deviation. In an audit, `remark` is the
    library's own name for the `rule`, or how the rule was found out, and without `real_pick` the candidate
    with the library's best score was judged in place of a pick.
    """

    rule: str
    remark: str
    minimize: bool
    real_pick: bool
    among: Literal["pool", "box"]
    points: int | None
    unit: Unit
    is_restricted: bool = False
    """Whether constraints or excluded points left only a part of the box."""
    is_assumed: bool = False
    """Whether the optimiser kept no record of the allowed points, so that they had to be assumed."""

    @property
    def on_log_scale(self) -> bool:
        return self.unit == "log"


@dataclass(frozen=True, eq=False)
class Question(Generic[D, P]):
    """Is the `pick` within the `tolerance` of the best `score` in the `domain`?

    Without a pick, the judge looks for one that is. On a list that is the first such point or, without a
    tolerance, the first maximiser. With `in_scores`, the tolerance on a list is a difference of scores even
    where they have logarithms. `selection` holds what earlier questions proved about the same scores.
    """

    model: Model
    score: Score
    domain: D
    pick: P | None = None
    tolerance: Fraction | None = None
    in_scores: bool = False
    selection: Selection | None = field(default=None, repr=False)

    @staticmethod
    def carried(
        selection: Selection,
        pick: int | None = None,
        tolerance: Fraction | None = None,
        in_scores: bool = False,
    ) -> "ListQuestion":
        """For a search, which carries one posterior from step to step, and is certified as a whole."""
        model = Model((), (selection.posterior,))
        domain = PointList((selection.prior.points,), selection.eligible)
        return Question(model, selection.acquisition, domain, pick, tolerance, in_scores, selection)

    @property
    def unit(self) -> Unit:
        if self.score.is_nonnegative and not self.in_scores:
            return "log"
        return "prior-deviation" if isinstance(self.domain, Space) else "score"

    @property
    def subject(self) -> Subject:
        points = None if isinstance(self.domain, Space) else self.model.listed[0].size
        if isinstance(self.domain, PointList) and self.domain.eligible is not None:
            points = int(self.domain.eligible.sum())
        title, minimize = self.score.short_title, self.score.minimize
        is_restricted = isinstance(self.domain, Space) and self.domain.box.is_restricted
        among: Literal["pool", "box"] = "box" if points is None else "pool"
        is_assumed = self.domain.source == "assumed"
        return Subject(title, "", minimize, True, among, points, self.unit, is_restricted, is_assumed)

    def about(self: "BoxQuestion", batch: Sequence[Point]) -> "BoxQuestion":
        """For this pick and any others of a joint batch, which each output reads as the space says."""
        if len(batch) == 1:
            return replace(self, pick=batch[0])
        rest = {j: self.domain.read_by(j, ExactArray.of(batch[1:])) for j in (0, *self.score.outputs)}
        return replace(self, pick=batch[0], score=self.score.with_batch(rest))

    def as_data(self) -> "Question[D, P]":
        """Without the rungs, which are large and cannot be pickled. It is enough for a certificate."""
        return replace(self, model=Model(self.model.outputs), selection=None)


ListQuestion: TypeAlias = Question[PointList, int]
BoxQuestion: TypeAlias = Question[Space, Point]
