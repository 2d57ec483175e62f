"""Scores of one output's mean μ and standard deviation s alone, so that equal moments always tie.

In doubles, a list of them is ordered by their *key*. That is the height, unless the height would round to one
value for many points, as that of PI does. Keys go no further than the screening of a list.
"""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from certified_gp.acquisitions.cells import Ceiling, Vertices
from certified_gp.acquisitions.score import ZERO, BallMoments, Marginal, Score, finite_range
from certified_gp.gp.rungs.base import Bounds, Moments
from certified_gp.numbers.arithmetic import rationals
from certified_gp.numbers.arithmetic.balls import arb
from certified_gp.numbers.arithmetic.float_rounding import U
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import Number, Reading, brief, stored_text

ExactMoments: TypeAlias = tuple[Fraction, Fraction]
"""A mean and a variance."""
KINDS: dict[str, type["Acquisition"]] = {}
"""The scores that a problem file can name."""


class Change(NamedTuple):
    """μ and s of one point less those of another, known far better than their balls would give."""

    mean: arb
    deviation: arb


class Acquisition(Score):
    """A subclass needs a `title`, `keys` and `score`.

    With a `type` it can be named in logs and problem files, where `parameter_names` are its keys. With
    `is_convex` it has a ceiling over the cells of a box.
    """

    is_convex: ClassVar[bool] = False
    """Whether lemma X6 holds of it, as of a convex function that never falls as s or `sign` · μ grows."""
    uses_coefficients: ClassVar[bool] = False
    """Whether it is μ + b·s, so that a problem gives it a b for each step from its `coefficients`."""
    has_rough_keys: ClassVar[bool] = False
    has_balls = True

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.is_convex = vars(cls).get("is_convex", False)
        cls.uses_coefficients = vars(cls).get("uses_coefficients", False)
        if cls.type:
            KINDS[cls.type] = cls

    def __init__(self, minimize: bool = False) -> None:
        self.minimize = bool(minimize)

    @cached_property
    def sign(self) -> int:
        """The score rises with sign · μ."""
        return -1 if self.minimize else 1

    @cached_property
    def uses_variance(self) -> bool:
        return True

    def formula(self) -> str:
        """The score in symbols, for a reader."""
        return self.title

    def legend(self, has_data: bool) -> str:
        """A sentence on the symbols of `formula` other than μ and s, in a search with or without data."""
        return ""

    def own_coefficients(self) -> Any:
        """The b that it was made with, in the form of a problem's `coefficients`, or None."""
        return None

    def coefficient_bounds(self) -> Enclosure:
        """b, for a score that `uses_coefficients`."""
        raise NotImplementedError

    def largest_slopes(self) -> tuple[Fraction, Fraction] | None:
        """Bounds on how fast the height changes with μ and with s, if any hold for all moments."""
        return None

    def factors(self) -> list[tuple[int, Any]]:
        return [(0, self)]

    # In doubles.

    def keys(self, moments: Moments, side: int, origin: Fraction = ZERO) -> Floats:
        """A bound on each key. It may be infinite, and is never NaN.

        `origin` has been taken off each mean, so a score of the mean must add it back, or have an `offset`.
        """
        raise NotImplementedError

    def rough_keys(self, moments: Moments, origin: Fraction = ZERO) -> Floats:
        """Upper bounds for finite moments, except that each may have been rounded once to nearest.

        Rounding keeps order, so they can be compared with any double. With `has_rough_keys` they are looser
        than `keys`.
        """
        return self.keys(moments, 1, origin)

    def heights(self, marginals: Mapping[int, Marginal], side: int) -> Floats:
        return self.keys(marginals[0].moments, side, marginals[0].origin)

    def score_range(self, low: float, high: float, origin: Fraction = ZERO) -> Enclosure:
        """The scores of the keys from `low` to `high`, which came from finite moments."""
        return self.scores(low, high, {0: origin})

    def log_range(self, low: float, high: float) -> Enclosure | None:
        """The logarithms of those scores, if they are proved positive and the rule `is_nonnegative`."""
        return finite_range(low, high) if self.is_nonnegative else None

    @cached_property
    def ceiling_outputs(self) -> tuple[int, ...]:
        return (0,) if self.is_convex else ()

    def ceiling(self, vertices: Mapping[int, Vertices], mark: int) -> Ceiling:
        """By lemma X6."""
        mean = vertices[0].mean(self.sign)
        raised = Bounds(mean, mean, np.zeros(len(mean)), vertices[0].variance(1))
        return Ceiling(self.heights({0: Marginal(raised, vertices[0].origin)}, 1))

    @np.errstate(all="ignore")
    def approx_scores(self, mean: Floats, deviation: Floats) -> Floats:
        mean, variance = mean.astype(np.float64), np.square(deviation, dtype=np.float64)
        return self.heights({0: Marginal(Bounds(mean, mean, variance, variance))}, -1)

    # In balls, at the current precision.

    def score(self, point: BallMoments) -> arb:
        """A finite ball."""
        raise NotImplementedError

    def ball(self, points: Mapping[int, BallMoments]) -> arb:
        return self.score(points[0])

    def gaps(self, first: BallMoments, second: BallMoments, change: Change) -> Iterator[arb]:
        """Balls around the first score less the second, each by another formula. One at least is finite."""
        yield self.score(first) - self.score(second)

    def slopes(self, point: BallMoments) -> tuple[arb, arb] | None:
        """The derivatives in μ and in s of the score, or of any one function that rises strictly with it."""
        return None

    # In rationals. None means that the answer is not rational, or is not known to be.

    def exact_score(self, moments: ExactMoments) -> Fraction | None:
        return None

    def exact_surd(self, moments: ExactMoments) -> tuple[Fraction, Fraction] | None:
        """The score as offset + √square."""
        return None if (score := self.exact_score(moments)) is None else (score, ZERO)

    def exact_gap(self, first: ExactMoments, second: ExactMoments) -> Fraction | None:
        a, b = self.exact_score(first), self.exact_score(second)
        return ZERO if first == second else None if a is None or b is None else a - b

    def exact_sign(self, first: ExactMoments, second: ExactMoments, offset: Fraction) -> int | None:
        """The sign of the first score less the second and less `offset`."""
        gap = self.exact_gap(first, second)
        return None if gap is None else rationals.sign(gap - offset)

    # As data.

    def parameters(self) -> dict[str, Number]:
        """The keys of a problem file that are set."""
        return {name: value for name in self.parameter_names if (value := getattr(self, name)) is not None}

    def to_dict(self, reading: Reading = Reading.EXACT) -> dict[str, Any]:
        return {"type": self.type, **{name: stored_text(v, reading) for name, v in self.parameters().items()}}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self.fields() == other.fields()

    def __hash__(self) -> int:
        return hash(tuple(self.fields().values()))

    def __repr__(self) -> str:
        given = [(name, v) for name, v in self.fields().items() if v is not None and v is not False]
        texts = {name: brief(v, 17) if isinstance(v, Fraction) else v for name, v in given}
        shown = (f"{name}={text}" for name, text in texts.items() if name != "type")
        return f"{type(self).__name__}({', '.join(shown)})"


def deviations(moments: Moments, side: int) -> Floats:
    """A bound on each s. A square root cannot underflow, so a relative step is enough.

    The root of −0 is −0, which would turn a quotient round, so its sign is dropped (lemma H7).
    """
    root: Floats = np.abs(np.sqrt(moments.variance(side)))
    root *= 1 + side * 4 * U
    return root
