"""The standard normal density φ and distribution Φ in balls, and the scores that are made of them.

Each function is monotone, so it is evaluated at the exact ends of its arguments. A wide but finite argument
then gives the hull of two sharp values, which is finite. See proofs/improvement.md, lemma H8.
"""

from collections.abc import Callable

from certified_gp.numbers.arithmetic.balls import arb, current_precision, hull, working_precision

# Past this, exp(−u²/2) would need more bits for its exponent than it is worth, and u is cut to it.
_LARGEST_BITS = 1024


def density(u: arb) -> arb:
    if not u.is_finite():
        return hull(arb(0), arb(1))
    return hull(*(_tail(_density, end, 2) for end in (u.abs_lower(), u.abs_upper())))


def cdf(u: arb) -> arb:
    if not u.is_finite():
        return hull(arb(0), arb(1))
    return hull(
        *(_tail(_upper_tail, -end, 2) if end < 0 else 1 - _tail(_upper_tail, end, 2) for end in _ends(u))
    )


def probability(gain: arb, deviation: arb) -> arb:
    """Φ(g/s), which at s = 0 is 1 if g > 0 and else 0. The true s is not negative, though its ball may be."""
    if deviation > 0:
        return cdf(gain / deviation)
    limit = arb(1) if gain > 0 else arb(0) if gain <= 0 else hull(arb(0), arb(1))
    if deviation.is_zero():
        return limit
    # As s falls from its upper end to 0, the score moves steadily toward the limit.
    return hull(limit, cdf(gain / deviation.abs_upper()))


def improvement(gain: arb, deviation: arb) -> arb:
    """s·h(g/s), which at s = 0 is max(g, 0). It rises with both arguments."""
    if not (gain.is_finite() and deviation.is_finite()):
        return arb.nan()  # `_corner` would read an unknown end as 0
    return hull(*map(_corner, _ends(gain), _ends(deviation)))


def _corner(gain: arb, deviation: arb) -> arb:
    """max(g, 0) + s·h(−|g|/s) for exact g and s, with a negative s read as 0."""
    certain = gain if gain > 0 else arb(0)
    if not deviation > 0:
        return certain
    ratio = gain / deviation
    return certain + deviation * hull(*(_tail(_excess, x, 4) for x in (ratio.abs_lower(), ratio.abs_upper())))


def _ends(value: arb) -> tuple[arb, arb]:
    return value.lower(), value.upper()


def _tail(function: Callable[[arb], arb], x: arb, power: int) -> arb:
    """A positive, falling function at an exact x ≥ 0, whose evaluation loses about `power` · log₂ x bits."""
    if x > (largest := arb(2) ** _LARGEST_BITS):
        return hull(arb(0), _tail(function, largest, power))
    mantissa, exponent = x.man_exp()
    with working_precision(current_precision() + 16 + power * max(int(exponent) + mantissa.bit_length(), 0)):
        return function(x)


def _density(x: arb) -> arb:
    return (-x * x / 2).exp() / (2 * arb.pi()).sqrt()


def _upper_tail(x: arb) -> arb:
    if x * x > 4 * current_precision():
        # Far out, Arb's erfc gives up and returns a ball around 0. Tricomi's U keeps its digits.
        return _density(x) * (x * x / 2).hypgeom_u(0.5, 0.5) / arb(2).sqrt()
    return (x / arb(2).sqrt()).erfc() / 2


def _excess(x: arb) -> arb:
    """h(−x)."""
    return _density(x) - x * _upper_tail(x)
