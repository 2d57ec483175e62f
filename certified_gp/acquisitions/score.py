"""What every score offers. It turns what is known of a model's outputs into bounds, and knows nothing of how
that was found, or of the points that it is asked about.

Scores are compared by their *height*. That is the logarithm of a score that is never negative, and any other
score less a constant. A tolerance is a difference of heights. Outputs are named by their position in the
model. A `side` is 1 for an upper bound and −1 for a lower one.
"""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

from certified_gp.acquisitions.cells import BY_VERTICES, Ceiling, Tangents, Vertices
from certified_gp.gp.rungs.base import Moments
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
from certified_gp.numbers.exact.frozen import Frozen
from certified_gp.numbers.exact.scalars import Number

SCORES: dict[str, type["Score"]] = {}
"""Every score that has a `type` of its own, by which its data name it."""

ZERO = Fraction(0)
FEW_POINTS = 64
"""For more points than this at once, `heights` may give up a few digits for speed."""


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

    def origin(self, origins: Mapping[int, Fraction]) -> Fraction:
        return sum((weight * origins[j] for j, weight in self.weights.items()), ZERO)


class Marginal(NamedTuple):
    """Bounds in doubles on one output at some points. `origin` has been taken off each mean.

    The lead of a joint channel also has its `loadings`, at the points and at the anchors (lemma M2).
    """

    moments: Moments
    origin: Fraction = ZERO
    loadings: Floats | None = None
    anchor_loadings: Floats | None = None


class Point(NamedTuple):
    """Moments in balls. μ is `mean` + `shift`, kept apart so that a tiny shift keeps its digits."""

    mean: Fraction
    shift: arb
    deviation: arb

    @classmethod
    def of(cls, mean: Enclosure, variance: Enclosure) -> "Point":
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

    A subclass must have `heights` and `approx_heights`. Each other method adds a capability, and a question
    that needs a missing one is left undecided or refused.

    - With `heights` and `approx_heights`, which an `Acquisition` makes from `keys`, it gets a verdict on a
      list, a miss on a box, and a page. Otherwise, it is no score.
    - With `type` and `fields`, it gets a name, and a place in logs. Otherwise, a log refuses it.
    - With `ball`, it gets near ties that doubles cannot settle. Otherwise, they may be `undecided`.
    - With `factors`, it gets exact ties, and the first maximiser in `choose` and `run`. Otherwise, only a
      given pick is judged.
    - With `ceiling_outputs` and `ceiling`, or `is_convex`, it gets good picks on a box. Otherwise, they are
      `undecided`, unless the prior alone bounds the score.
    - With `is_checkable`, and its own copy in `checker/pick_scores.py` and `checker/pick_ceilings.py`, it
      gets certificates. Otherwise, `certificate()` refuses.
    """

    type: ClassVar[str] = ""
    title: str
    minimize = False
    is_nonnegative = False
    """Whether scores are never negative, so that their heights are logarithms."""
    is_probability = False
    is_checkable: ClassVar[bool] = False
    """Whether the checker has its own copy of this very class."""
    outputs: tuple[int, ...] = (0,)
    cost = 0.0
    """The work of one height, if it is large, in evaluations of a posterior with 50 observations."""

    def __init_subclass__(cls) -> None:
        # A subclass computes something else, so it must not be stored or certified as its parent.
        cls.type, cls.is_checkable = vars(cls).get("type", ""), vars(cls).get("is_checkable", False)
        if cls.type in SCORES and SCORES[cls.type].__module__.startswith(f"{__package__}."):
            raise TypeError(f"the type {cls.type!r} is taken; give your score another")
        if cls.type:
            SCORES[cls.type] = cls

    @property
    def channels(self) -> tuple[Channel, ...]:
        """What it samples with stored draws."""
        return ()

    @property
    def anchors(self) -> Mapping[int, ExactArray]:
        """For each output that is sampled jointly with fixed points, those, as its kernel reads them."""
        return {j: each.fixed(j) for each in self.channels if each.is_joint for j in each.weights}

    @property
    def rest_of_batch(self) -> ExactArray | None:
        """The other points of a batch that was chosen jointly, as the first output reads them."""
        return None

    def with_batch(self, others: Mapping[int, ExactArray]) -> Self:
        """This score with other points in their place, given as each output's kernel reads them."""
        raise NotImplementedError

    @property
    def is_complete(self) -> bool:
        """Whether no parameter is left for `given` to fill in."""
        return True

    def given(self, observed: Iterable[Fraction], prior_means: ExactArray) -> Self:
        """This score with the defaults filled in that depend on the first output's data."""
        return self

    def require_usable(self) -> None:
        """Raise an `InputError` if the score lacks something that no data can fill in."""

    # Bounds at points.

    @property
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
        found = exponentials(low, high)
        return Enclosure(found.low, min(found.high, Fraction(1))) if self.is_probability else found

    def prior_variance(self, variances: Mapping[int, Any]) -> Any:
        """From those of the outputs, the variance whose root is the unit of a score that can be negative."""
        return variances[self.outputs[0]]

    has_balls = False

    def ball(self, points: Mapping[int, Point]) -> arb:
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

    @property
    def ceiling_outputs(self) -> tuple[int, ...]:
        """The outputs whose vertices `ceiling` reads. With none, the score has no ceiling."""
        return ()

    has_tight_ceiling = True
    """Whether the ceiling of a cell comes down to the heights in it as the cell shrinks."""

    def ceiling_marks(self, target: float) -> tuple[int, ...]:
        """The forms of the ceiling that may prove this height, by their marks in a certificate."""
        return (BY_VERTICES,)

    def ceiling(self, vertices: Mapping[int, Vertices], mark: int) -> Ceiling:
        raise NotImplementedError

    def tangents(self, vertices: Mapping[int, Vertices]) -> Tangents | None:
        """A bound on a logarithm that can be added to those of other factors, corner by corner."""
        return None

    # Guesses, which prove nothing.

    has_slopes = False

    def approx_heights(self, marginals: Mapping[int, ApproxMarginal]) -> tuple[Floats, Slopes]:
        """The heights up to a constant, and their slopes if the score `has_slopes`."""
        raise NotImplementedError

    def approx_scores(self, mean: Floats, deviation: Floats) -> Floats | None:
        """The scores, or their logarithms if never negative, where the first output's moments give them."""
        return None

    # In words.

    @property
    def short_title(self) -> str:
        """For a headline."""
        return self.title

    def details(self) -> list[str]:
        """Clauses that give the parameters."""
        return []

    def role(self, output: int) -> str:
        """What a further output is to the score."""
        return "read by the score" if output in self.outputs else "not read by the score"

    @property
    def extensions(self) -> tuple[str, ...]:
        """The names of what it uses beyond the source algorithm."""
        return (self.title.replace(" ", "_"),)

    # As data.

    def fields(self) -> dict[str, Any]:
        """What `registry.score_of` makes this score from. Numbers are exact, and tables are `ExactArray`s."""
        raise NotImplementedError

    def stored(self) -> dict[str, Any]:
        """Its data, but for the direction, in the one spelling that a certificate uses."""
        return self.fields()

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed."""
        return self.from_fields(
            {name: v for name, v in {**self.fields(), **changes}.items() if name != "type"}
        )

    @classmethod
    def from_fields(cls, fields: Mapping[str, Any]) -> Self:
        """The fields come without the `type`."""
        return cls(**fields)


def exponentials(low: float, high: float) -> Enclosure:
    """From e^low to e^high. Both e^(−10⁹) and 0 are below the least number that an enclosure tells from 0."""
    with working_precision(64):
        least, most = (enclosure(arb(max(key, -1e9)).exp()) for key in (low, high))
    return Enclosure(least.low, most.high)


def finite_range(low: float, high: float) -> Enclosure | None:
    return Enclosure(Fraction(low), Fraction(high)) if low > -math.inf else None
