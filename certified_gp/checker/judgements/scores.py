"""The scores of a judgement that need no draws, each written a second time (proofs/judgements.md)."""

from abc import ABC, abstractmethod
from fractions import Fraction
from functools import reduce
from itertools import starmap
from operator import mul
from typing import Any

from ..arithmetic.formal import ONE, ZERO
from ..arithmetic.gaussian import tail
from ..arithmetic.intervals import Interval, one_like
from ..boxes.axes import by_column
from ..limits import Malformed, spend
from ..model.acquisitions import ACQUISITIONS, EI, PI, Acquisition, read_direction, read_parameters
from ..model.outputs import Output
from ..model.posterior import Estimate
from ..reading import fields, index, items, nullable, rational, table
from .model import Model, Spot

AROUND = "constraints"  # the key that any score may have


def read_length(value: Any, where: str) -> Fraction | None:
    """None stands for infinity."""
    return None if value == "inf" else rational(value, where)


class Score(ABC):
    """`weights` are those of the outputs in its objective, if it has just one."""

    never_negative, is_probability, batch = True, False, 1
    weights: dict[int, Fraction]
    outputs: list[int]  # all that it reads

    @abstractmethod
    def value(self, model: Model, spots: list[Spot]) -> Interval:
        """At the first spot. Any others replace the rest of a joint batch."""


class Certain(Score):
    """The score 1, of which constraints make the probability of feasibility."""

    is_probability = True

    def __init__(self, value: Any, outputs: list[Output]) -> None:
        read_direction(fields(value, "score", "type minimize", AROUND))
        self.weights, self.outputs = {}, []

    def value(self, model: Model, spots: list[Spot]) -> Interval:
        return Interval(1, 1, 0, model.bits)


class Analytic(Score):
    """UCB, EI or PI of shift + Σ weight · output."""

    def __init__(self, value: Any, outputs: list[Output]) -> None:
        self.parameters = read_parameters(value, "score", "type minimize", f"objective {AROUND}")
        if self.parameters.get("beta", ZERO) < 0:
            raise Malformed("beta is negative")
        kind = ACQUISITIONS[value["type"]]
        self.acquisition = kind(read_direction(value), **self.parameters)
        self.never_negative, self.is_probability = kind.never_negative, kind is PI
        objective = value.get("objective", {"weights": {"0": "1"}, "shift": "0"})
        fields(objective, "objective", "weights shift")
        weights = by_column(objective["weights"], "objective.weights", len(outputs))
        self.weights = {j: rational(weights[j], "weights") for j in sorted(weights)}
        self.shift = rational(objective["shift"], "shift")
        self.outputs = [*self.weights]
        if not self.outputs:
            raise Malformed("an objective needs a weight")

    def value(self, model: Model, spots: list[Spot]) -> Interval:
        return self.acquisition.score(model.weighted(self.weights, spots[0], self.shift))

    @property
    def is_plain(self) -> bool:
        return self.weights == {0: ONE} and not self.shift


class Hypervolume(Score):
    """The expected volume that a point dominates in some boxes, which are data of the score."""

    def __init__(self, value: Any, outputs: list[Output]) -> None:
        fields(value, "score", "type minimize lower upper objectives_of", AROUND)
        self.objectives, self.weights = items(value["objectives_of"], "objectives_of", index), {}
        self.lower = table(value["lower"], "lower", rational)
        upper = table(value["upper"], "upper", read_length)
        self.outputs = self.objectives
        count, known = len(self.objectives), set(self.objectives) & set(range(len(outputs)))
        shaped = len(self.lower) == len(upper) and {*map(len, self.lower), *map(len, upper)} == {count}
        if read_direction(value) < 0 or not shaped or not 0 < len(known) == count:
            raise Malformed("ehvi maximises distinct outputs, and each of its boxes has two ends for each")
        corners = zip(self.lower, upper, strict=True)
        self.boxes = [[*zip(self.objectives, *ends, strict=True)] for ends in corners]
        if any(high is not None and high < low for box in self.boxes for _, low, high in box):
            raise Malformed("a box of ehvi has an upper end below its lower end")

    def value(self, model: Model, spots: list[Spot]) -> Interval:
        moments = {j: model.estimate(j, spots[0][j]) for j in self.objectives}
        nothing = Interval(0, 0, 0, model.bits)
        ends = {(j, end) for box in self.boxes for j, *both in box for end in both}
        gains = {(j, end): nothing if end is None else EI(1, end).score(moments[j]) for j, end in ends}
        spend(200 * len(self.boxes) * len(self.objectives), model.bits)

        def side(j: int, low: Fraction, high: Fraction | None) -> Interval:
            return nothing if low == high else (gains[j, low] - gains[j, high]).nonnegative()

        return sum((reduce(mul, starmap(side, box)) for box in self.boxes), nothing)


class Limit:
    """The probability that an output lies within its bounds. Each of `breaches` is that of breaking one."""

    def __init__(self, output: int, value: Any) -> None:
        ends = items(value, "constraints", nullable(rational))
        if len(ends) != 2 or ends == [None, None] or (None not in ends and not ends[0] < ends[1]):  # type: ignore[operator]
            raise Malformed("a constraint is [low, high] with low < high, of which one may be null")
        self.output, self.ends = output, ends
        self.breaches = [PI(side, end) for side, end in zip((-1, 1), ends, strict=True) if end is not None]

    def chance(self, a: Estimate) -> Interval:
        total, breaches = one_like(a.shift), self.breaches
        for breach in breaches:
            if breach.gain(a).low > 0:  # 1 less this chance would lose its digits
                total = tail(breach.gain(a), a.deviation).mass
                breaches = [other for other in breaches if other is not breach]
        return sum((-breach.score(a) for breach in breaches), total).nonnegative()


class Constrained(Score):
    """A score times the probability of each limit, if there are any."""

    def __init__(self, inner: Score, value: Any, outputs: list[Output]) -> None:
        bounds = fields(value.get(AROUND, {"bounds": {}}), AROUND, "bounds")["bounds"]
        self.limits = [Limit(*item) for item in sorted(by_column(bounds, AROUND, len(outputs)).items())]
        self.inner, self.weights, self.batch = inner, inner.weights, inner.batch
        self.outputs = [*dict.fromkeys([*inner.outputs, *(limit.output for limit in self.limits)])]
        self.never_negative, self.is_probability = inner.never_negative, inner.is_probability
        if not (inner.never_negative and inner.batch == 1) if self.limits else isinstance(inner, Certain):
            raise Malformed(
                "constraints go with a score of one point that is never negative, and feasibility needs some"
            )

    def value(self, model: Model, spots: list[Spot]) -> Interval:
        chances = (own.chance(model.estimate(own.output, spots[0][own.output])) for own in self.limits)
        return reduce(mul, chances, self.inner.value(model, spots))

    def factors(self) -> list[tuple[int, Acquisition, int]] | None:
        """(output, acquisition, sign): the score never falls as each sign · acquisition grows."""
        found: list[tuple[int, Acquisition, int]] = [
            (limit.output, breach, -1) for limit in self.limits for breach in limit.breaches
        ]
        if isinstance(self.inner, Analytic) and self.inner.is_plain:
            return [(0, self.inner.acquisition, 1), *found]
        return found if isinstance(self.inner, Certain) else None
