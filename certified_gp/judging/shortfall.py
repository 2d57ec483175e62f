"""Bounds on how far a pick is below the best. This is the one place that compares them with a tolerance."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Self, TypeAlias

from certified_gp.numbers.arithmetic.balls import arb, ball, enclosure, working_precision
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.scalars import Number, round_down, round_up

Ends: TypeAlias = tuple[Number, Number]
"""A low and a high end. An end is a float only when it is infinite."""

ZERO = Fraction(0)
# Python refuses to print a Fraction much longer than this, and users print their deltas.
LEAST = Fraction(1, 10**4200)


@dataclass(frozen=True)
class Shortfall:
    """It lies from `low` to `high`. With `is_strict` it is above `low`, if by too little to write down."""

    low: Number = ZERO
    high: Number = math.inf
    is_strict: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.low <= self.high or (self.is_strict and self.low == self.high < math.inf):
            raise ValueError("no shortfall lies between these bounds")

    @classmethod
    def between(cls, best: Ends, own: Ends) -> Self:
        """From bounds on the best height and on the pick's. Two scores of 0 have equal heights of −∞."""
        return cls(lead(best[0], own[1]), lead(best[1], own[0]))

    def is_within(self, tolerance: Fraction | Enclosure) -> bool | None:
        """Whether it is at most the tolerance, or None if these bounds do not tell."""
        least, most = (tolerance.low, tolerance.high) if isinstance(tolerance, Enclosure) else [tolerance] * 2
        if self.high <= least:
            return True
        return False if (self.low, self.is_strict) > (most, False) else None

    @property
    def is_positive(self) -> bool:
        return self.is_strict or bool(self.low)

    @property
    def enclosure(self) -> Enclosure | None:
        return finite_ends(self.low, self.high)

    def __and__(self, other: "Shortfall") -> "Shortfall":
        """What two proofs about one shortfall give together."""
        low, is_strict = max((self.low, self.is_strict), (other.low, other.is_strict))
        return Shortfall(low, min(self.high, other.high), is_strict)

    def rounded(self, tolerance: Fraction = ZERO) -> "Shortfall":
        """Outward to seven digits, but not across the tolerance, and not so that it may be 0 again."""
        low, high, within = self.low, self.high, self.is_within(tolerance)
        if not isinstance(low, float):
            low = round_down(low, 7) if low >= LEAST else ZERO
        if not isinstance(high, float):
            high = high and max(round_up(high, 7), LEAST)
        side = Shortfall() if within is None else Shortfall.beside(tolerance, within)
        return Shortfall(low, high, self.is_positive and not low) & side

    @classmethod
    def beside(cls, bar: Fraction, at_most: bool) -> Self:
        """One that is proved to be at most `bar`, or else above it."""
        return cls(ZERO, bar) if at_most else cls(bar, is_strict=True)

    def in_scores(self, best: Ends) -> "Shortfall":
        """From log δ and the best height to δ = best·(1 − e^(−log δ)), which rises with both (lemma U5)."""
        sizes = (min(int(abs(end)).bit_length(), 64) for end in best if not isinstance(end, float))
        with working_precision(64 + max(sizes, default=0)):
            low, high = (
                None if height == math.inf else enclosure(_exp(height) * -_expm1(-gap))
                for height, gap in zip(best, (self.low, self.high), strict=True)
            )
        if not self.high:
            return self
        return Shortfall(
            ZERO if low is None else max(low.low, ZERO), math.inf if high is None else high.high
        ).rounded()


NONE = Shortfall(ZERO, ZERO)
UNKNOWN = Shortfall()


def lead(first: Number, second: Number) -> Number:
    """How far one height is above another, or 0."""
    if first <= second:
        return ZERO
    return math.inf if isinstance(first, float) or isinstance(second, float) else first - second


def finite_ends(low: Number, high: Number) -> Enclosure | None:
    return None if isinstance(low, float) or isinstance(high, float) else Enclosure(low, high)


def _exp(value: Number) -> arb:
    return arb(0) if isinstance(value, float) else ball(value).exp()


def _expm1(value: Number) -> arb:
    return arb(-1) if isinstance(value, float) else ball(value).expm1()
