"""What every score offers. It turns what is known of a model's outputs into bounds, and knows nothing of how
that was found, or of the points that it is asked about.

Scores are compared by their *height*. That is the logarithm of a score that is never negative, and any other
score less a constant. A tolerance is a difference of heights. Outputs are named by their position in the
model. A `side` is 1 for an upper bound and −1 for a lower one.
"""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache, cached_property
from inspect import getfullargspec
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import numpy as np

from certified_gp.acquisitions.cells import BY_VERTICES, Ceiling, Tangents, Vertices
from certified_gp.acquisitions.tables import spelled
from certified_gp.gp.rungs.base import Bounds, Moments
from certified_gp.numbers.arithmetic.balls import (
    arb,
    ball,
    enclosure,
    hull,
    nonnegative_sqrt,
    working_precision,
)
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.frozen import Frozen
from certified_gp.numbers.exact.scalars import Number, nearest_float

SCORES: dict[str, type["Score"]] = {}
"""Every score that has a `type` of its own, by which its data name it."""

ZERO = Fraction(0)
FEW_POINTS = 64
"""For more points than this at once, `heights` may give up a few digits for speed."""
_DIFFERENCE = 1e-5


class Channel(NamedTuple):
    """A weighted sum of outputs that is sampled as one Gaussian (proofs/sampled.md).

    A point is sampled after the `anchors`, and before the `pending` points. Each of the two is empty, or has
    the points for every output of the sum. `jitter` is added to the anchors' variances.
    """

    weights: Mapping[int, Fraction]
    anchors: Mapping[int, ExactArray]
    pending: Mapping[int, ExactArray]
    jitter: Fraction = ZERO

    @property
    def lead(self) -> int:
        """The output whose marginal carries the loadings."""
        return next(iter(self.weights))

    @property
    def is_joint(self) -> bool:
        return bool(self.anchors or self.pending)

    @property
    def anchor_count(self) -> int:
        return len(self.anchors[self.lead]) if self.anchors else 0

    def fixed(self, output: int) -> ExactArray:
        """The anchors and then the pending points, if the channel `is_joint`."""
        return ExactArray.joined([points[output] for points in (self.anchors, self.pending) if points])


class Marginal(NamedTuple):
    """Bounds in doubles on one output at some points. `origin` has been taken off each mean.

    The lead of a joint channel also has its `loadings`, at the points and at the anchors (lemma M2).
    """

    moments: Moments
    origin: Fraction = ZERO
    loadings: Floats | None = None
    anchor_loadings: Floats | None = None


class BallMoments(NamedTuple):
    """Moments in balls. μ is `mean` + `shift`, kept apart so that a tiny shift keeps its digits."""

    mean: Fraction
    shift: arb
    deviation: arb

    @classmethod
    def of(cls, mean: Enclosure, variance: Enclosure) -> "BallMoments":
        deviation = nonnegative_sqrt(hull(ball(variance.low), ball(variance.high)))
        return cls(mean.low, hull(arb(0), ball(mean.width)), deviation)


class ApproxMarginal(NamedTuple):
    """A `Marginal` in plain floats. `shift` is the mean less the `origin`. Every channel has loadings."""

    shift: Floats
    deviation: Floats
    origin: Fraction = ZERO
    loadings: Floats | None = None
    anchor_loadings: Floats | None = None
    wants_slopes: bool = True


Slopes: TypeAlias = dict[int, tuple[Floats, Floats]]
"""For each output, the derivatives of the height in its mean and in its standard deviation.

For the lead of a channel, they are in the first column of its loadings and in the others.
"""


class Score(Frozen):
    """A rule that gives each point a number, of which larger is better.

    A subclass must have a `title` and `heights`, which an `Acquisition` makes from `keys`. That gives it a
    verdict on a list, a miss on a box, and a page. Each other method adds a capability, and a question that
    needs a missing one is left undecided or refused.

    - With `type` and `parameter_names`, it gets a name, and a place in logs. Otherwise, a log refuses it.
    - With `has_balls` and `ball`, it gets near ties that doubles cannot settle. Otherwise, they may be
      `undecided`.
    - With `factors`, it gets exact ties. Otherwise, only equal points are proved to tie.
    - With `ceiling_outputs` and `ceiling`, or `is_convex`, it gets good picks on a box. Otherwise, they are
      `undecided`, unless the prior alone bounds the score.
    - With `is_checkable`, and its own copy in `checker/judgements/`, it gets certificates. Otherwise,
      `certificate()` refuses.
    """

    type: ClassVar[str] = ""
    parameter_names: ClassVar[tuple[str, ...]] = ()
    """The arguments of its constructor other than `minimize`. Each is kept as an attribute of that name."""
    title: str
    minimize = False
    is_nonnegative = False
    """Whether scores are never negative, so that their heights are logarithms."""
    is_probability = False
    is_checkable = False
    """Whether the checker has its own copy of this very class."""
    outputs: tuple[int, ...] = (0,)
    cost = 0.0
    """The work of one height, if it is large, in evaluations of a posterior with 50 observations."""
    channels: tuple[Channel, ...] = ()
    """What it samples with stored draws."""
    rest_of_batch: ExactArray | None = None
    """The other points of a batch that was chosen jointly, as the first output reads them."""
    is_complete = True
    """Whether no parameter is left for `given` to fill in."""
    has_balls = False

    def __init_subclass__(cls) -> None:
        # A subclass computes something else, so it must not be stored or certified as its parent.
        cls.type, cls.is_checkable = vars(cls).get("type", ""), vars(cls).get("is_checkable", False)
        if cls.type in SCORES and SCORES[cls.type].__module__.startswith(f"{__package__}."):
            raise TypeError(f"the type {cls.type!r} is taken; give your score another")
        if cls.type:
            SCORES[cls.type] = cls

    @cached_property
    def anchors(self) -> Mapping[int, ExactArray]:
        """For each output that is sampled jointly with fixed points, those, as its kernel reads them."""
        return {j: each.fixed(j) for each in self.channels if each.is_joint for j in each.weights}

    def batch_with(self, pick: tuple[Fraction, ...]) -> tuple[tuple[Fraction, ...], ...]:
        """The pick, and then the `rest_of_batch` if there is one."""
        rest = self.rest_of_batch
        return (pick,) if rest is None else (pick, *map(rest.row, range(len(rest))))

    def with_batch(self, others: Mapping[int, ExactArray]) -> Self:
        """This score with another `rest_of_batch`, given as each output's kernel reads them."""
        raise NotImplementedError

    def given(self, observed: Iterable[Fraction], prior_means: ExactArray) -> Self:
        """This score with the defaults filled in that depend on the first output's data."""
        return self

    def require_usable(self) -> None:
        """Raise an `InputError` if the score lacks something that no data can fill in."""

    # Bounds at points.

    @cached_property
    def fits_doubles(self) -> bool:
        """Whether the parameters are small enough for the methods in doubles."""
        return True

    def heights(self, marginals: Mapping[int, Marginal], side: int) -> Floats:
        """A bound on each height, for all moments within their bounds. It may be infinite, and is no NaN."""
        raise NotImplementedError

    def offset(self, origins: Mapping[int, Fraction]) -> Fraction:
        """The score less its height, for a score that can be negative. It is 0 if all origins are."""
        return ZERO

    def scores(self, low: float, high: float, origins: Mapping[int, Fraction]) -> Enclosure:
        """The scores of the heights from `low` to `high`."""
        if not self.is_nonnegative:
            least, most, offset = Fraction(low), Fraction(high), self.offset(origins)
            return Enclosure(least + offset, most + offset) if offset else Enclosure(least, most)
        with working_precision(64):
            # Both e^(−10⁹) and 0 are below the least number that an enclosure tells from 0.
            first, last = (enclosure(arb(max(height, -1e9)).exp()) for height in (low, high))
        return Enclosure(first.low, min(last.high, Fraction(1)) if self.is_probability else last.high)

    def prior_variance(self, variances: Mapping[int, Any]) -> Any:
        """From those of the outputs, the variance whose root is the unit of a score that can be negative."""
        return variances[self.outputs[0]]

    def ball(self, points: Mapping[int, BallMoments]) -> arb:
        """A finite ball around the score itself, at the current precision, if the score `has_balls`."""
        raise NotImplementedError

    def height_ends(self, score: arb) -> tuple[Number, Number]:
        """Bounds on the height of a score in this ball, with nothing taken off the means."""
        if not self.is_nonnegative:
            return enclosure(score).low, enclosure(score).high
        low, high = score.lower(), score.upper()
        return (
            enclosure(low.log()).low if low > 0 else -math.inf,
            enclosure(high.log()).high if high > 0 else -math.inf,
        )

    def factors(self) -> list[tuple[int, Any]] | None:
        """The score as a product of `Acquisition`s of single outputs, whose ties can be proved."""
        return None

    # Bounds over cells.

    @cached_property
    def ceiling_outputs(self) -> tuple[int, ...]:
        """The outputs whose vertices `ceiling` reads. With none, the score has no ceiling."""
        return ()

    def ceiling_marks(self, target: float) -> tuple[int, ...]:
        """The forms of `ceiling` that may prove this height, by their marks in a certificate."""
        return (BY_VERTICES,)

    def ceiling(self, vertices: Mapping[int, Vertices], mark: int) -> Ceiling:
        """Upper bounds on the heights in the cells. One that is NaN bounds nothing."""
        raise NotImplementedError

    def tangents(self, vertices: Mapping[int, Vertices]) -> Tangents | None:
        """A bound on a logarithm that can be added to those of other factors, corner by corner."""
        return None

    # Guesses, which prove nothing.

    @np.errstate(all="ignore")
    def approx_heights(self, marginals: Mapping[int, ApproxMarginal]) -> tuple[Floats, Slopes]:
        """The heights up to a constant, and any slopes. Without those, a search takes differences.

        By default both come from the bounds, but a score with `channels` must give its own heights.
        """
        if self.channels:
            raise InputError(f"on a box, the {self.title} needs its own approx_heights, since it has draws")
        first, count = marginals[self.outputs[0]], len(self.outputs)
        # The points as they are, and then with each output's mean and deviation moved in turn.
        moves = np.eye(1 + 2 * count * first.wants_slopes, 2 * count, -1).T.reshape(count, 2, -1, 1)
        steps, moved = [_DIFFERENCE * marginals[j].deviation for j in self.outputs], {}
        for j, move, step in zip(self.outputs, moves, steps, strict=True):
            mean, s = (np.array(marginals[j][:2])[:, None] + move * step).reshape(2, -1)
            moved[j] = Marginal(Bounds(mean, mean, s * s, s * s), marginals[j].origin)
        here, *there = self.heights(moved, -1).reshape(moves.shape[2], len(first.shift))
        there = there or [here] * 2 * count  # slopes that are not wanted are given as 0
        each = zip(self.outputs, there[::2], there[1::2], steps, strict=True)
        return here, {j: ((raised - here) / step, (wider - here) / step) for j, raised, wider, step in each}

    def approx_scores(self, mean: Floats, deviation: Floats) -> Floats | None:
        """The scores, or their logarithms if never negative, where the first output's moments give them."""
        return None

    # In words.

    @cached_property
    def short_title(self) -> str:
        """For a headline."""
        return self.title

    def details(self) -> list[str]:
        """Clauses that give the parameters."""
        return []

    def role(self, output: int) -> str:
        """What a further output is to the score."""
        return "read by the score" if output in self.outputs else "not read by the score"

    @cached_property
    def extensions(self) -> tuple[str, ...]:
        """The names of what it uses beyond the source algorithm."""
        return (self.title.replace(" ", "_"),)

    # As data.

    def fields(self) -> dict[str, Any]:
        """What `registry.score_of` makes this score from. Numbers are exact, and tables are `ExactArray`s."""
        own = {name: getattr(self, name) for name in self.parameter_names}
        return {"type": self.type, **own, "minimize": self.minimize}

    def stored(self) -> dict[str, Any]:
        """Its data, but for the direction, in the one spelling that a certificate uses."""
        return {name: spelled(v) for name, v in self.fields().items() if name != "minimize" and v is not None}

    def replace(self, **changes: Any) -> Self:
        """This score with some fields changed."""
        fields = {name: value for name, value in self.fields().items() if name != "type"}
        is_same = all(name in fields and fields[name] is value for name, value in changes.items())
        return self if is_same else self.from_fields(fields | changes)

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """The fields come without the `type`."""
        made = cls(**fields)
        return made._if_all_kept({"minimize", *made.fields()}, "parameter_names")

    def _if_all_kept(self, kept: set[str], where: str) -> Self:
        """An argument that is not kept would silently fall back to its default, which is another score."""
        for name in sorted(_arguments(self.__class__) - kept):
            raise InputError(f"the {self.title} cannot be copied unless {name} is among its {where}")
        return self


@cache
def _arguments(kind: Any) -> set[str]:
    spec = getfullargspec(kind.__init__)
    return {*spec.args[1:], *spec.kwonlyargs}


def combined(weights: Mapping[int, Fraction], values: Mapping[int, Fraction]) -> Fraction:
    return sum((weight * values[j] for j, weight in weights.items()), ZERO)


def combined_variance(weights: Mapping[int, Fraction], variances: Mapping[int, Any]) -> Any:
    """Of independent outputs, whose variances are all exact or all floats."""
    number = Fraction if isinstance(variances[next(iter(weights))], Fraction) else nearest_float
    return sum(number(weight * weight) * variances[j] for j, weight in weights.items())


def finite_range(low: float, high: float) -> Enclosure | None:
    return Enclosure(Fraction(low), Fraction(high)) if low > -math.inf else None
