"""The upper confidence bound, ±μ + b·s. It is its own key, apart from the origin."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from certified_gp.acquisitions.base import ZERO, Acquisition, Change, ExactMoments, Point
from certified_gp.arithmetic import rationals
from certified_gp.arithmetic.balls import arb, ball, enclosure, working_precision
from certified_gp.arithmetic.float_rounding import LARGEST_SCALE, U, above, below, outward
from certified_gp.exact.arrays import Floats
from certified_gp.exact.enclosure import Enclosure
from certified_gp.exact.errors import InputError, located
from certified_gp.exact.numbers import exact, finite
from certified_gp.rungs.base import Moments


@dataclass(frozen=True)
class ScheduledBeta:
    """β = 2 log(ratio · π²), with ratio = M (t+1)² / (6δ). It is positive, since δ < 1."""

    ratio: Fraction


Beta: TypeAlias = Fraction | ScheduledBeta


class UCB(Acquisition):
    """μ + b·s, or −μ + b·s when minimising. Give b as `kappa`, or its square as `beta`.

    With neither, a problem takes b from its `coefficients`.
    """

    type, title = "ucb", "upper confidence bound"

    def __init__(self, kappa: Any = None, *, beta: Any = None, minimize: bool = False) -> None:
        super().__init__(minimize)
        if kappa is not None and beta is not None:
            raise InputError("give kappa or beta, not both: beta is kappa squared")
        self.kappa = None if kappa is None else _coefficient("kappa", kappa)
        self.beta: Beta | None = (
            beta if isinstance(beta, ScheduledBeta | None) else _coefficient("beta", beta)
        )
        self._square = self.beta if self.kappa is None else self.kappa * self.kappa

    @property
    def square(self) -> Beta:
        """β = b², which stays exact where b would not."""
        if self._square is None:
            raise InputError("UCB needs its coefficient here, as in UCB(kappa=2)")
        return self._square

    def coefficient(self) -> arb:
        """b at the current precision."""
        return _root(self.square)

    def coefficient_bounds(self) -> Enclosure:
        return _root_bounds(self.square)

    @property
    def uses_variance(self) -> bool:
        return self.square != 0

    @property
    def fits_doubles(self) -> bool:
        return _widened_root(self.square)[1] <= LARGEST_SCALE

    def formula(self) -> str:
        return f"{'−' * self.minimize}μ + b·s"

    def approx_scores(self, mean: Floats, deviation: Floats) -> Floats:
        return self.sign * mean + above(self.coefficient_bounds().midpoint) * deviation

    @np.errstate(all="ignore")
    def keys(self, moments: Moments, side: int, origin: Fraction = ZERO) -> Floats:
        """By lemma H6."""
        mean = moments.mean(side * self.sign)
        if self.uses_variance:
            total = np.sqrt(moments.variance(side))
            total *= _widened_root(self.square)[side > 0]
        else:
            total = np.zeros_like(mean)
        (np.subtract if self.minimize else np.add)(total, mean, out=total)
        bound = outward(total, side)
        bound[np.isnan(bound)] = side * np.inf
        return bound

    def score_range(self, low: float, high: float, origin: Fraction = ZERO) -> Enclosure:
        if not origin:
            return Enclosure(Fraction(low), Fraction(high))
        return Enclosure(Fraction(low) + self.sign * origin, Fraction(high) + self.sign * origin)

    def score(self, point: Point) -> arb:
        return self.sign * (ball(point.mean) + point.shift) + self.coefficient() * point.deviation

    def gaps(self, first: Point, second: Point, change: Change) -> Iterator[arb]:
        yield self.sign * change.mean + self.coefficient() * change.deviation

    def slopes(self, point: Point) -> tuple[arb, arb]:
        return arb(self.sign), self.coefficient()

    def exact_score(self, moments: ExactMoments) -> Fraction | None:
        (mean, variance), beta = moments, self.square
        if not isinstance(beta, Fraction):
            return None if variance else self.sign * mean
        root = rationals.rational_sqrt(rationals.rational(beta * variance))
        return None if root is None else self.sign * mean + rationals.fraction(root)

    def exact_gap(self, first: ExactMoments, second: ExactMoments) -> Fraction | None:
        if first[1] == second[1]:
            return self.sign * (first[0] - second[0])
        return super().exact_gap(first, second)

    def exact_sign(self, first: ExactMoments, second: ExactMoments, offset: Fraction) -> int | None:
        """By lemma C1."""
        lead, beta = self.sign * (first[0] - second[0]) - offset, self.square
        if isinstance(beta, Fraction):
            return rationals.surd_sign(lead, beta * first[1], beta * second[1])
        if lead * (first[1] - second[1]) >= 0:
            return rationals.sign(lead) or rationals.sign(first[1] - second[1])
        return None


def _coefficient(name: str, given: Any) -> Fraction:
    with located(name):
        if (value := finite(exact(given))) < 0:
            raise InputError("it must not be negative")
    return value


def _root(beta: Beta) -> arb:
    if isinstance(beta, Fraction):
        return ball(beta).sqrt()
    return (2 * (ball(beta.ratio) * arb.pi() * arb.pi()).log()).sqrt()


def _root_bounds(beta: Beta) -> Enclosure:
    with working_precision(64):
        return enclosure(_root(beta))


@lru_cache(maxsize=4)
def _widened_root(beta: Beta) -> tuple[float, float]:
    """Bounds on b, with room for the roundings of b·√v."""
    bounds, room = _root_bounds(beta), Fraction(4 * U)
    return below(bounds.low * (1 - room)), above(bounds.high * (1 + room))
