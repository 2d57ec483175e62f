"""The Gaussian density and tail, with relative accuracy however small they are (proofs/checker.md, N10)."""

import math
from fractions import Fraction
from typing import NamedTuple

from ..limits import WORK, spend, spend_dividing
from .functions import exp_minus, pi
from .intervals import Interval, one_like


class Tail(NamedTuple):
    """At some x >= 0. All three fall as x grows."""

    density: Interval  # φ(x)
    mass: Interval  # Φ(-x)
    excess: Interval  # h(-x) = φ(x) - x Φ(-x)


def _odd_series(x: int, w: int) -> Interval:
    """The sum of x^(2k+1) / (1·3·5···(2k+1)), for x at w bits."""
    square, low, high, k = x * x, x, x, 1
    least = most = 0
    while high > 2 or k << 2 * w < 2 * square:
        spend(4, 2 * w)
        least, most, k = least + low, most + high, k + 2
        low, high = (low * square >> 2 * w) // k, -((-high * square >> 2 * w) // k)
    return Interval(least, most + 2 * high, -w, w)


def _continued_fraction(x: int, w: int, bits: int) -> Interval:
    """1 / (x + 2 / (x + 3 / ...)), for x > 0 at w bits. The depth affects only the width."""
    depth = bits // max(2 * (x.bit_length() - w) - bits.bit_length(), 1) + 4
    spend_dividing(depth, x.bit_length() + w)
    low, high = 0, ((depth + 1) << 2 * w) // x + 1
    for n in range(depth, 1, -1):
        low, high = (n << 2 * w) // (x + high), (n << 2 * w) // (x + low) + 1
    return Interval(1, 1, 0, w) / Interval(x + low, x + high, -w, w)


def _at_point(x: int, bits: int) -> Tail:
    """For x >= 0 at `bits` bits."""
    whole = x >> bits
    near = 2 * whole * whole < bits
    w = bits + 16 + (whole + 2) ** 2 * near  # near 0, the subtractions below cancel about 0.72 x² bits
    x <<= w - bits
    point, circle = Interval(x, x, -w, w), Interval(pi(w) - 2, pi(w) + 2, 1 - w, w)
    density = exp_minus(x * x >> w + 1, 1, w) / circle.sqrt()
    if near:
        mass = Interval(1, 1, -1, w) - density * _odd_series(x, w)
        return Tail(density, mass, density - point * mass)
    ratio = _continued_fraction(x, w, bits)
    mass = density / (point + ratio)
    return Tail(density, mass, mass * ratio)


def tail(gain: Interval, deviation: Interval) -> Tail:
    """At x = |gain| / deviation. Where the deviation is 0, x counts as infinite and each value as 0."""
    bits, distance = gain.bits, abs(gain)
    at_infinity = Tail(*[Interval(0, 0, 0, bits)] * 3)

    def at(top: Interval, bottom: Interval, end: int) -> Tail:
        if bottom.zero:
            return at_infinity
        x = top / bottom
        spend_dividing(30, bits + max(x.top, 0))
        found: Tail = WORK.get().recall(_at_point, x.at(-bits)[end], bits)  # the two ends often agree
        return found

    most, least = at(distance.lower(), deviation.upper(), 0), at(distance.upper(), deviation.lower(), 1)
    return Tail(*(a.lower().hull(b.upper(), bits) for a, b in zip(least, most, strict=True)))


def cdf(u: Interval) -> Interval:
    """Φ(u), which rises with u."""
    one = one_like(u)
    low, high = (
        one - tail(end, one).mass if end.low > 0 else tail(end, one).mass for end in (u.lower(), u.upper())
    )
    return low.lower().hull(high.upper(), u.bits)


def exp(x: Fraction, bits: int) -> Interval:
    spend_dividing(2, bits + x.numerator.bit_length() + x.denominator.bit_length())
    small = exp_minus((abs(x.numerator) << bits) // x.denominator, 1, bits)
    return small if x <= 0 else Interval(1, 1, 0, bits) / small


def approx_inverse_log_h(target: float) -> float:
    """A guess at the u with log h(u) = target, by Newton's method."""
    u = math.exp(target) if target > 0 else -math.sqrt(-2 * target)
    for _ in range(7):
        log_density = -u * u / 2 - math.log(2 * math.pi) / 2
        if u > -4:
            mass = math.erfc(-u / math.sqrt(2)) / 2
            excess = math.exp(log_density) + u * mass
            u -= (math.log(excess) - target) * excess / mass
        else:
            ratio = 0.0
            for n in range(40, 0, -1):
                ratio = n / (ratio - u)
            u -= (log_density + math.log(ratio / (ratio - u)) - target) * ratio
    return u
