"""Enclosures of constant expressions, with their Gaussian integrals done by Arb's rigorous quadrature."""

import functools
import math
from fractions import Fraction
from typing import Any

import sympy as sp

from certified_gp.numbers.arithmetic.balls import acb, arb, ball, enclosure, with_radius, working_precision
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.limits import NUMBER_DIGITS
from certified_gp.pesc.caveats.algebra import Cdf, Expression, Pdf, Power, Tail
from certified_gp.pesc.caveats.identities import proved_equal

QUADRATURE_BITS = 128
PRECISIONS = (QUADRATURE_BITS, 512, 2048, 8192, 32768)
"""Above the first, where quadrature would take seconds, an integral is evaluated in its closed form."""

_FARTHEST_QUADRATURE = 100
_PRINTABLE = 10**NUMBER_DIGITS


def fraction(value: Expression) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def enclose(constant: Expression, bits: int) -> Enclosure | None:
    """An enclosure of a constant, or None if this precision gives none of printable size."""
    if constant.is_Rational:
        return Enclosure.point(fraction(constant)) if abs(constant) < _PRINTABLE else None
    with working_precision(bits):
        value = _ball(constant, bits)
        return enclosure(value) if abs(value) < _PRINTABLE else None


def narrow_enclosure(constant: Expression) -> Enclosure | None:
    """An enclosure good to 20 digits, or else the one at the highest precision."""
    for bits in PRECISIONS:
        found = enclose(constant, bits)
        if found is not None and found.width * 10**20 <= found.magnitude:
            break
        if found is not None and bits == QUADRATURE_BITS and 0 in found and proved_equal(constant, sp.S.Zero):
            return Enclosure.point(Fraction(0))
    return found


def shared_digits(first: Enclosure, second: Enclosure) -> int:
    """How many leading digits any two values in these enclosures are sure to share, up to 25."""
    spread = max(first.high, second.high) - min(first.low, second.low)
    size = min(first.magnitude, second.magnitude)
    return next((digits for digits in range(25) if spread * 10 ** (digits + 1) > size), 25)


def quadrature_digits(claim: Expression, truth: Expression) -> int | None:
    """The digits that two constants share, if the second holds integrals and quadrature does them all."""
    first, second = enclose(claim, QUADRATURE_BITS), enclose(truth, QUADRATURE_BITS)
    with working_precision(QUADRATURE_BITS):
        near = [
            abs(_ball(tail.args[1], QUADRATURE_BITS)) < _FARTHEST_QUADRATURE for tail in truth.atoms(Tail)
        ]
    if first is None or second is None or not near or not all(near):
        return None
    return shared_digits(first, second) or None


@functools.lru_cache(maxsize=4096)
def _ball(node: Expression, bits: int) -> arb:
    if node.is_Rational:
        return ball(fraction(node))
    if node in (sp.pi, sp.E):
        return arb.pi() if node == sp.pi else arb(1).exp()
    arguments = [_ball(each, bits) for each in node.args]
    if node.is_Add or node.is_Mul:
        return sum(arguments) if node.is_Add else math.prod(arguments)
    if node.is_Pow or isinstance(node, Power):
        base, exponent = arguments
        return base * base if node.args[1] == 2 else base**exponent
    if isinstance(node, sp.log):
        return arguments[0].log()
    if isinstance(node, Pdf):
        return _density(arguments[0])
    if isinstance(node, Cdf):
        return (-arguments[0] / arb(2).sqrt()).erfc() / 2
    if isinstance(node, Tail):
        if bits <= QUADRATURE_BITS and abs(arguments[1]) < _FARTHEST_QUADRATURE:
            return _tail_integral(int(node.args[0]), arguments[1], bits)
        return _ball(node.unfolded(), bits)
    raise TypeError(f"{node.func.__name__} has no rigorous evaluation here")


def _density(t: Any) -> Any:
    return (-t * t / 2).exp() / (2 * arb.pi()).sqrt()


def _tail_integral(order: int, z: arb, bits: int) -> arb:
    """The integral of t^order phi(t) from z to infinity, for order ≤ 3. It uses no error function.

    The integrand is entire, so Arb's bound holds up to any T. For T ≥ 1 the rest lies between 0 and
    the integral of t^3 phi(t) from T, which is (T^2 + 2) phi(T).
    """
    if order > 3:
        raise ValueError("the bound on the remainder holds up to the third moment")
    start = max(float(z), 0.0)
    end = arb(math.ceil(math.sqrt(start * start + 2 * bits)))
    body = acb.integral(
        lambda t, _: math.prod([t] * order, start=_density(t)),
        z,
        end,
        abs_tol=(_density(arb(start)) / 2**bits).mid(),
    )
    return with_radius(body.real, (end * end + 2) * _density(end))
