"""Arb balls, fenced against the traps of python-flint. See proofs/lemmas.md, lemma Z3.

A comparison of balls means "certainly", so its negation proves nothing. Balls are never stored in results.
"""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from typing import Any

from flint import acb as acb
from flint import arb as arb
from flint import arb_mat as arb_mat
from flint import ctx, fmpq

from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import UndecidedError

_LOCK = threading.RLock()
# 2^±34000 is past what can be printed. Converting an unbounded exponent would abort the process.
_EXPONENT_BOUND = 34_000


@contextmanager
def working_precision(bits: int) -> Iterator[None]:
    """Hold FLINT's precision, which all threads share. Never call user code inside."""
    limits.require_at_most(bits, 2 * limits.PRECISION, "the working precision")
    with _LOCK:
        previous, ctx.prec = ctx.prec, bits
        try:
            yield
        finally:
            ctx.prec = previous


def current_precision() -> int:
    return int(ctx.prec)


def ball(value: Fraction | int) -> arb:
    """A ball around an exact value, at the current precision."""
    return arb(fmpq(value.numerator, value.denominator))


def with_radius(centre: arb, bound: arb) -> arb:
    """`centre` widened by the largest magnitude in `bound`."""
    return centre + arb(0, bound.abs_upper())


def hull(first: arb, second: arb) -> arb:
    return first.union(second)


def tightest(balls: Iterable[arb]) -> arb:
    """Of some balls around one value, the first with 30 good bits, or else the narrowest finite one."""
    finite = []
    for value in balls:
        if value.is_finite():
            finite.append(value)
            if value.rel_accuracy_bits() >= 30:
                break
    # Radii are exact points, so they are totally ordered.
    return min(finite, key=lambda value: value.rad())


def dot(first: arb_mat, second: arb_mat) -> arb:
    """The inner product of two columns."""
    return (first.transpose() * second)[0, 0]


def nonnegative_sqrt(square: arb) -> arb:
    """The root of a value that a theorem makes non-negative, though its ball may reach below zero."""
    if square < 0:
        raise ArithmeticError("an enclosure contradicts a proof that its value is non-negative")
    if square > 0 or square.is_zero() or not square.is_finite():
        return square.sqrt()
    return arb(0).union(square.abs_upper().sqrt())


def matern_bessel(nu: fmpq, z_squared: fmpq) -> arb:
    """2^(1−ν)/Γ(ν) · z^ν K_ν(z), for z > 0."""
    bits = current_precision() + 32
    # Below its asymptotic range K_ν is a difference that cancels about 3z bits. FLINT falls back on a very
    # slow integral when half of the precision is lost, so pay for twice the cancellation in advance.
    if z_squared < (bits + 2 * nu) ** 2:
        bits += 6 * int(z_squared.ceil().isqrt())
    with working_precision(bits):
        z, order = arb(z_squared).sqrt(), arb(nu)
        value = 2 * (z / 2) ** order * z.bessel_k(order) * order.rgamma()
    return +value


def point_value(point: arb) -> Fraction:
    """The exact value of a midpoint or radius, whose exponent the caller has bounded."""
    mantissa, exponent = _parts(point)
    limits.require_at_most(abs(exponent), 8 * limits.PRECISION, "the binary exponent of a number")
    return Fraction(mantissa << exponent) if exponent >= 0 else Fraction(mantissa, 1 << -exponent)


def enclosure(value: arb) -> Enclosure:
    """The ball's exact ends, except that parts below 2^-34000 are rounded outward."""
    if not value.is_finite():
        raise UndecidedError("a ball is not finite, so it encloses nothing")
    (centre, power), (spread, other) = _parts(value.mid()), _parts(value.rad())
    if _below_bound(spread, other):
        spread, other = 1, -_EXPONENT_BOUND
    tiny = _below_bound(centre, power)
    centre, power = (1, -_EXPONENT_BOUND) if tiny else (centre, power)
    limits.require_at_most(
        max(abs(power), abs(other)), 8 * limits.PRECISION, "the binary exponent of a number"
    )
    # Both become whole multiples of one unit, since sums of fractions are slow.
    least = min(power, other, 0)
    centre, spread, bottom = centre << power - least, spread << other - least, 1 << -least
    if tiny:
        centre, spread = 0, spread + centre
    low, high = centre - spread, centre + spread
    # Rounding outward must not lose a sign that the ball proves.
    if low < 0 < high:
        low, high = 0 if value >= 0 else low, 0 if value <= 0 else high
    return Enclosure(Fraction(low, bottom), Fraction(high, bottom))


def _parts(point: Any) -> tuple[int, int]:
    mantissa, exponent = point.man_exp()
    return int(mantissa), int(exponent)


def _below_bound(mantissa: int, exponent: int) -> bool:
    return mantissa != 0 and exponent + mantissa.bit_length() < -_EXPONENT_BOUND
