"""The upper confidence bound, ±μ + b·s. It is its own key, apart from the origin."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from certified_gp.acquisitions.base import Acquisition, Change, ExactMoments
from certified_gp.acquisitions.score import ZERO, ApproxMarginal, BallMoments, Slopes
from certified_gp.acquisitions.tables import spelled
from certified_gp.gp.rungs.base import Moments
from certified_gp.numbers.arithmetic import rationals
from certified_gp.numbers.arithmetic.balls import arb, ball, enclosure, working_precision
from certified_gp.numbers.arithmetic.float_rounding import LARGEST_SCALE, U, above, below
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import brief, nearest_float, nonnegative


@dataclass(frozen=True)
class ScheduledBeta:
    """β = 2 log(ratio · π²), with ratio = M (t+1)² / (6δ). It is positive, since δ < 1."""

    ratio: Fraction


Beta: TypeAlias = Fraction | ScheduledBeta
_LEAST_COEFFICIENT = 2.0**-400


class UCB(Acquisition):
    """μ + b·s, or −μ + b·s when minimising. Give b as `kappa`, or its square as `beta`.

    With neither, a problem takes b from its `coefficients`.
    """

    type, title = "ucb", "upper confidence bound"
    extensions = ()
    is_convex = is_checkable = uses_coefficients = True

    def __init__(self, kappa: Any = None, *, beta: Any = None, minimize: bool = False) -> None:
        super().__init__(minimize)
        if kappa is not None and beta is not None:
            raise InputError("give kappa or beta, not both: beta is kappa squared")
        self.kappa = None if kappa is None else nonnegative("kappa", kappa)
        self.beta: Beta | None = beta if isinstance(beta, ScheduledBeta | None) else nonnegative("beta", beta)
        self._square = self.beta if self.kappa is None else self.kappa * self.kappa

    @property
    def square(self) -> Beta:
        """β = b², which stays exact where b would not."""
        if self._square is None:
            raise InputError("UCB needs its coefficient here, as in UCB(kappa=2)")
        return self._square

    def own_coefficients(self) -> Any:
        return self.kappa if self.beta is None else {"beta": self.beta}

    def coefficient(self) -> arb:
        """b at the current precision."""
        if isinstance(beta := self.square, Fraction):
            return ball(beta).sqrt()
        return (2 * (ball(beta.ratio) * arb.pi() * arb.pi()).log()).sqrt()

    def coefficient_bounds(self) -> Enclosure:
        with working_precision(64):
            return enclosure(self.coefficient())

    def largest_slopes(self) -> tuple[Fraction, Fraction]:
        return Fraction(1), self.coefficient_bounds().high

    @cached_property
    def uses_variance(self) -> bool:
        return bool(self.square)

    @cached_property
    def fits_doubles(self) -> bool:
        return self._widened[1] <= LARGEST_SCALE

    def fields(self) -> dict[str, Any]:
        return {"type": self.type, "kappa": self.kappa, "beta": self.beta, "minimize": self.minimize}

    def formula(self) -> str:
        return f"{'−' * self.minimize}μ + b·s"

    @cached_property
    def short_title(self) -> str:
        return "posterior mean" if not self.square else "LCB" if self.minimize else "UCB"

    def details(self) -> list[str]:
        b = f"√{brief(self.beta, 9)}" if isinstance(self.beta, Fraction) else brief(self.kappa or 0, 9)
        return [f"minimise μ − {b} s" if self.minimize else f"maximise μ + {b} s"]

    def require_usable(self) -> None:
        if self._square is None:
            raise InputError("an upper confidence bound needs kappa or beta")

    def stored(self) -> dict[str, Any]:
        return {"type": self.type, "beta": spelled(self.square)}

    @cached_property
    def _approx_coefficient(self) -> float:
        return nearest_float(self.coefficient_bounds().midpoint)

    def approx_scores(self, mean: Floats, deviation: Floats) -> Floats:
        """In the precision of the arrays."""
        return self.sign * mean + self._approx_coefficient * deviation

    def approx_heights(self, marginals: Mapping[int, ApproxMarginal]) -> tuple[Floats, Slopes]:
        (shift, s), ones = marginals[0][:2], np.ones(len(marginals[0].shift))
        return self.approx_scores(shift, s), {0: (self.sign * ones, self._approx_coefficient * ones)}

    def keys(self, moments: Moments, side: int, origin: Fraction = ZERO) -> Floats:
        """By lemma H6."""
        bound = np.nextafter(self._rounded(moments, side), side * np.inf)
        return np.fmin(bound, np.inf, out=bound) if side > 0 else np.fmax(bound, -np.inf, out=bound)

    def rough_keys(self, moments: Moments, origin: Fraction = ZERO) -> Floats:
        return self._rounded(moments, 1)

    @np.errstate(all="ignore")
    def _rounded(self, moments: Moments, side: int) -> Floats:
        """A bound on each key, rounded once to nearest."""
        mean = moments.mean(side * self.sign)
        if not self.uses_variance:
            return self.sign * mean
        total = np.sqrt(moments.variance(side))
        total *= self._widened[side > 0]
        (np.subtract if self.minimize else np.add)(total, mean, out=total)
        return total

    @cached_property
    def _widened(self) -> tuple[float, float]:
        """Bounds on b, with room for the roundings of b·√v, which then cannot underflow."""
        bounds, room = self.coefficient_bounds(), Fraction(4 * U)
        low, high = below(bounds.low * (1 - room)), above(bounds.high * (1 + room))
        return low if low >= _LEAST_COEFFICIENT else 0, max(high, _LEAST_COEFFICIENT)

    def offset(self, origins: Mapping[int, Fraction]) -> Fraction:
        return -origins[0] if self.minimize else origins[0]

    def score(self, point: BallMoments) -> arb:
        return self.sign * (ball(point.mean) + point.shift) + self.coefficient() * point.deviation

    def gaps(self, first: BallMoments, second: BallMoments, change: Change) -> Iterator[arb]:
        yield self.sign * change.mean + self.coefficient() * change.deviation

    def slopes(self, point: BallMoments) -> tuple[arb, arb]:
        return arb(self.sign), self.coefficient()

    def exact_score(self, moments: ExactMoments) -> Fraction | None:
        (mean, variance), beta = moments, self.square
        if not isinstance(beta, Fraction):
            return None if variance else self.sign * mean
        root = rationals.rational_sqrt(rationals.rational(beta * variance))
        return None if root is None else self.sign * mean + rationals.fraction(root)

    def exact_surd(self, moments: ExactMoments) -> tuple[Fraction, Fraction] | None:
        if isinstance(beta := self.square, Fraction):
            return self.sign * moments[0], beta * moments[1]
        return super().exact_surd(moments)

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
