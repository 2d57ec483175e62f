"""The parts of a result: observations, witnesses, states, steps, and the reason for a stop."""

from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, NamedTuple

from certified_gp.numbers.exact.enclosure import Enclosure, Enclosures
from certified_gp.numbers.exact.scalars import exact_text
from certified_gp.status import Reason


class Observation(NamedTuple):
    index: int  # type: ignore[assignment]  # hides tuple.index, which means nothing here
    y: Fraction


@dataclass(frozen=True)
class Witness:
    """A vector u, zero outside `indices`.

    Against a kernel, the indices are candidates and uᵀKu < 0. Against C_t, they are positions in the trace
    and C_t u = 0. Against symmetry, they are a pair (i, j) with K_ij ≠ K_ji, and the vector is empty.
    """

    indices: tuple[int, ...]
    vector: tuple[Fraction, ...]

    def to_dict(self) -> dict[str, Any]:
        return {"indices": list(self.indices), "vector": [exact_text(value) for value in self.vector]}


@dataclass(frozen=True)
class State:
    """The posterior mean and variance of every candidate after `t` observations."""

    t: int
    mean: Enclosures
    variance: Enclosures
    digits: int | None = None

    def to_dict(self) -> dict[str, Any]:
        mean, variance = self.mean.to_json(self.digits), self.variance.to_json(self.digits)
        return {"t": self.t, "mean": mean, "variance": variance}


@dataclass(frozen=True)
class BestScore:
    """The best score among the candidates that may be picked. `leader` scores at least its low end.

    `log` encloses its natural logarithm, where the acquisition is never negative and the score is proved
    positive. That keeps the digits of a score too small to print.
    """

    score: Enclosure
    log: Enclosure | None
    leader: int


@dataclass(frozen=True)
class Step:
    """One selection, made at history length `t`.

    The pick's shortfall from the best score lies in [delta_floor, delta]. `rival` scores at least
    `delta_floor` more than the pick. `rung` names the arithmetic that settled the step.
    """

    t: int
    index: int
    delta: Fraction
    delta_floor: Fraction = Fraction(0)
    rival: int | None = None
    rung: str = field(default="", compare=False)
    best: BestScore | None = field(default=None, compare=False)

    @property
    def shortfall(self) -> Enclosure:
        return Enclosure(self.delta_floor, self.delta)


@dataclass(frozen=True)
class Stop:
    """Why a search ends. `refused` is a pick not taken, and `contenders` what could not be ordered.

    `best` is the best score that was too low to go on for.
    """

    reason: Reason
    message: str
    witness: Witness | None = None
    refused: Step | None = None
    contenders: tuple[int, ...] = ()
    error: Exception | None = field(default=None, compare=False)
    best: BestScore | None = field(default=None, compare=False)

    @classmethod
    def not_finite(cls, place: str) -> "Stop":
        return cls(Reason.NOT_FINITE, f"{place} is not a finite number. Correct it or remove it.")
