"""π, exp, cos and log in integer arithmetic. The labels name the error bounds in proofs/checker.md.

An integer x "at w bits" stands for x / 2^w, and a unit is 1 / 2^w.
"""

import math
from collections.abc import Callable
from functools import lru_cache

from ..limits import Beyond, spend
from .intervals import Interval, one_like

TABLE_BITS = 600  # up to here exp multiplies three cached values, and then needs few terms


@lru_cache(maxsize=256)
def _arc(n: int, sign: int, w: int) -> int:
    """N1: the sum of sign^k / ((2k + 1) n^(2k + 1)), within w units, for n >= 3."""
    total, power, k = 0, (1 << w) // n, 0
    while power:
        total += sign ** (k & 1) * (power // (2 * k + 1))
        power //= n * n
        k += 1
    return total


def _guarded(w: int) -> int:
    """At least w + 64 bits, on a coarse scale so that nearby precisions share a cached constant."""
    return ((w + 64) | ((1 << w.bit_length() - 4) - 1)) + 1


def pi(w: int) -> int:
    """N1: within 2 units."""
    wide = _guarded(w)
    return 16 * _arc(5, -1, wide) - 4 * _arc(239, -1, wide) >> wide - w


@lru_cache(maxsize=256)
def ln2(w: int) -> int:
    """N1: within 2 units."""
    wide = _guarded(w)
    return 2 * _arc(3, 1, wide) >> wide - w


def _series(x: int, divisor: Callable[[int], int], w: int) -> int:
    """N2: the sum of (-x)^k / (divisor(1) ... divisor(k)), within 6w units, for 0 <= x <= 1/2.

    Terms are dealt into m sums that leave out x^(k mod m), so only one step in m needs a long product.
    """
    doublings = w.bit_length() // 3
    m, power = 1 << doublings, x
    for _ in range(doublings):
        power = power * power >> w
    sums, term, k = [0] * m, 1 << w, 0
    while term:
        sums[k % m] += term
        k += 1
        term //= divisor(k)
        if k % m == 0:
            term = term * power >> w
    total = 0
    for part in reversed(sums):
        total = part - (total * x >> w)
    return total


@lru_cache(maxsize=256)
def _halvings(w: int) -> tuple[int, int]:
    """How often to halve an argument, and the guard bits that pay for doubling it again."""
    count = (1 << w.bit_length() // 3) + 3
    return count, 3 * count + w.bit_length() + 8


def _spend_on_series(w: int) -> None:
    spend(8 * _halvings(w)[0], w)


def _small_exp(x: int, w: int) -> int:
    """N3: exp(-x) within 2 units, for 0 <= x <= 1."""
    count, guard = _halvings(w)
    value = _series(x << guard - count, lambda k: k, w + guard)
    for _ in range(count):
        value = value * value >> w + guard
    return value >> guard


_table = lru_cache(maxsize=2**15)(_small_exp)


def _tabled_exp(x: int, w: int) -> int:
    """N4: exp(-x) within 16 units, for 0 <= x < 1."""
    one, rest = 1 << w, x & (1 << w - 30) - 1
    value = one
    for k in range(w // 30, 0, -1):
        value = one - (value * rest >> w) // k
    for shift in (w - 10, w - 20, w - 30):
        value = value * _table(x & 1023 << shift, w) >> w
    return value


def exp_minus(x: int, spread: int, bits: int) -> Interval:
    """N5: encloses exp(-t) for all t from x >= 0 to x + spread, at `bits` bits. x may be huge."""
    w, extra = bits + 8, ((x >> bits).bit_length() | 31) + 3
    _spend_on_series(w + extra)
    halves, rest = divmod(x << 8 + extra, ln2(w + extra))
    value = (_tabled_exp if w <= TABLE_BITS else _small_exp)(rest >> extra, w) >> 8
    return Interval(max(value - 2 - 2 * spread, 0), value + 2, -halves - bits, bits)


def cos_turns(u: int, w: int) -> int:
    """N6: cos(2πt) within 16 units, for any t within one unit of u."""
    _spend_on_series(w)
    count, guard = _halvings(w)
    wide = w + guard
    angle = (2 * pi(w) * (u % (1 << w)) >> w) << guard - count
    value = _series(angle * angle >> wide, lambda k: (2 * k - 1) * 2 * k, wide)
    for _ in range(count):
        value = (value * value >> wide - 1) - (1 << wide)
    return value >> guard


def log(x: Interval) -> Interval:
    """N7: for x >= 1 and any guess y, log x = y + log t with t = x exp(-y), and 1 - 1/t <= log t <= t - 1."""
    bits = x.bits
    if bits > 80:
        guess = log(Interval(x.low, x.high, x.exponent, bits // 2 + 20)).at(-bits)[1]
    else:
        guess = int(math.ldexp(math.log(x.high) + x.exponent * math.log(2), bits))
    guess, one = max(guess, 0), 1 << bits
    t = x * exp_minus(guess, 0, bits)
    inverse = Interval(1, 1, 0, bits) / t
    return Interval(guess + one - inverse.at(-bits)[1], guess + t.at(-bits)[1] - one, -bits, bits)


def logarithm(x: Interval) -> Interval:
    if x.low <= 0:
        raise Beyond("the argument of a logarithm is not shown to be positive")
    bits, power = x.bits, x.low.bit_length() - 1
    two = Interval(ln2(bits) - 2, ln2(bits) + 2, -bits, bits)
    return log(Interval(x.low, x.high, -power, bits)) + two.times(power + x.exponent)


def log_one_plus(x: Interval) -> Interval:
    """For x >= 0, with relative accuracy: x - x² <= log(1 + x) <= x."""
    return (x - x * x).hull(x, x.bits) if 2 * x.top < -x.bits else logarithm(one_like(x) + x)


def exponential(x: Interval) -> Interval:
    """For x <= 0."""
    spend(10, max(x.top, 0))
    low, high = (-x).nonnegative().at(-x.bits)
    return exp_minus(low, high - low, x.bits)
