"""Intervals with integer ends and an unbounded binary exponent (proofs/checker.md, I1)."""

from __future__ import annotations

from fractions import Fraction
from math import inf, isqrt, ldexp, log

from ..limits import Beyond, spend


def sign(value: int | Fraction) -> int:
    return (value > 0) - (value < 0)


def floor_scaled(value: int, power: int) -> int:
    """The floor of value · 2^power."""
    return value << power if power >= 0 else value >> -power


class Interval:
    """[low, high] · 2^exponent, rounded outward to `bits` bits. No member exceeds 2^top in size."""

    __slots__ = ("bits", "exponent", "high", "low", "top", "zero")

    def __init__(self, low: int, high: int, exponent: int, bits: int) -> None:
        length = (high if high > -low else low).bit_length()
        self.top, self.bits, self.zero = exponent + length, bits, length == 0
        excess = length - bits if length > bits else 0
        self.low, self.high, self.exponent = low >> excess, -(-high >> excess), exponent + excess

    @staticmethod
    def of(value: Fraction | int, bits: int) -> Interval:
        return Interval(1, 1, 0, bits).times(value) if value else Interval(0, 0, 0, bits)

    def times(self, value: Fraction | int) -> Interval:
        numerator, denominator = value.numerator, value.denominator
        extra = self.bits + denominator.bit_length()
        spend(40, extra + numerator.bit_length())
        low, high = sorted((self.low * numerator << extra, self.high * numerator << extra))
        return Interval(low // denominator, -(-high // denominator), self.exponent - extra, self.bits)

    def at(self, exponent: int) -> tuple[int, int]:
        """The ends in units of 2^exponent, rounded outward."""
        power = self.exponent - exponent
        if power > 0:
            return self.low << power, self.high << power
        return self.low >> -power, -(-self.high >> -power)

    def signs(self) -> tuple[int, int]:
        return sign(self.low), sign(self.high)

    def nonnegative(self) -> Interval:
        """Encloses max(x, 0), and so any x that a lemma proves to be at least 0."""
        return Interval(max(self.low, 0), max(self.high, 0), self.exponent, self.bits)

    def approx(self) -> float:
        return ldexp(self.low >> max(self.top - self.exponent - 60, 0), max(self.top - 60, self.exponent))

    def approx_log(self) -> float:
        return log(self.low) + self.exponent * log(2) if self.low > 0 else -inf

    def lower(self) -> Interval:
        return Interval(self.low, self.low, self.exponent, self.bits)

    def upper(self) -> Interval:
        return Interval(self.high, self.high, self.exponent, self.bits)

    def hull(self, other: Interval, bits: int) -> Interval:
        """Contains both. An end that is positive stays positive unless it is 2^bits times the smaller."""
        exponent = max((part.top for part in (self, other) if not part.zero), default=0) - bits
        ends = [end for part in (self, other) for end in ((0,) if part.zero else part.at(exponent))]
        return Interval(min(ends), max(ends), exponent, bits)

    def __abs__(self) -> Interval:
        return Interval(max(self.low, -self.high, 0), max(self.high, -self.low), self.exponent, self.bits)

    def __neg__(self) -> Interval:
        return Interval(-self.high, -self.low, self.exponent, self.bits)

    def __add__(self, other: Interval) -> Interval:
        if self.zero or other.zero:
            return other if self.zero else self
        exponent = max(self.top, other.top) - self.bits - 2
        (a, b), (c, d) = self.at(exponent), other.at(exponent)
        return Interval(a + c, b + d, exponent, self.bits)

    def __sub__(self, other: Interval) -> Interval:
        return self + -other

    def __mul__(self, other: Interval) -> Interval:
        ends = (self.low * other.low, self.low * other.high, self.high * other.low, self.high * other.high)
        return Interval(min(ends), max(ends), self.exponent + other.exponent, self.bits)

    def __truediv__(self, other: Interval) -> Interval:
        if other.low <= 0:
            raise Beyond("a divisor is not shown to be positive")
        power = self.bits + other.high.bit_length()
        one = 1 << power
        return self * Interval(one // other.high, -(-one // other.low), -power - other.exponent, self.bits)

    def sqrt(self) -> Interval:
        """For a quantity that a lemma proves to be at least 0."""
        half = self.top // 2 - self.bits
        low, high = self.nonnegative().at(2 * half)
        return Interval(isqrt(low), isqrt(high - 1) + 1 if high else 0, half, self.bits)


def larger(a: Interval, b: Interval) -> Interval:
    """Encloses the larger of two numbers."""
    gap = b - a
    return b if gap.low >= 0 else a + gap.nonnegative()


def smaller(a: Interval, b: Interval) -> Interval:
    return -larger(-a, -b)


def one_like(x: Interval) -> Interval:
    return Interval(1, 1, 0, x.bits)
