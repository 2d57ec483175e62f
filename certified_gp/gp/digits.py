"""Whether an enclosure has the digits that were asked for, and the climb that gets them."""

from collections.abc import Callable
from fractions import Fraction

import numpy as np

from certified_gp.gp.posterior import Pending, Posterior
from certified_gp.gp.rungs.base import FineRung, FloatRung, Rung
from certified_gp.numbers.arithmetic.pair_balls import PairBalls
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import Floats, Indices, Mask
from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import LimitError

FLOAT_DIGITS = 13  # the most that is asked of an interval between two doubles
PAIR_DIGITS = 24


def climb_for_digits(
    posterior: Posterior,
    pending: Pending,
    in_floats: Callable[[FloatRung, Indices], Pending] | None,
    finely: Callable[[FineRung, list[int]], Pending],
    digits: int | None,
    sites: int | None = None,
) -> Rung | None:
    """Climb until nothing is pending. Digits decide no claim, so the problem's budget does not bind them."""
    budget, wanted = None, int(digits or 0)
    if wanted:
        budget = 16 * wanted + 1024 if posterior.prior.is_rational else limits.PRECISION
    left, rung = posterior.climb(
        pending,
        in_floats if wanted <= PAIR_DIGITS else None,
        finely,
        sites=sites,
        in_batches=True,
        always_pairs=posterior.is_long,
        budget=budget,
        start=wanted * 10 // 3,
    )
    if len(left):
        raise LimitError(
            f"{limits.PRECISION:,} bits do not give the digits that were asked for; ask for fewer"
        )
    return rung


def with_digits(found: Enclosure, digits: int | None, squared_scale: Fraction) -> Enclosure | None:
    """`found` if it has the digits, with half of the allowed width left for printing."""
    if digits is None:
        return found
    digits = int(digits)  # A NumPy integer would overflow below.
    # Both ends are multiplied by `bottom`, since whole numbers are far quicker than fractions.
    (a, b), (c, d) = found.low.as_integer_ratio(), found.high.as_integer_ratio()
    low, high, bottom = a * d, c * b, b * d
    if (low or high) and _too_small_to_print(max(-low, high), bottom, digits):
        low, high = min(low, 0), max(high, 0)
        found = Enclosure(Fraction(low, bottom), Fraction(high, bottom))
    if low <= 0 <= high:
        top, under = squared_scale.as_integer_ratio()
        return found if (2 * (high - low) * 100**digits) ** 2 * under <= top * bottom * bottom else None
    return found if 2 * (high - low) * 10**digits <= min(abs(low), abs(high)) else None


def _too_small_to_print(top: int, bottom: int, digits: int) -> bool:
    return (bottom.bit_length() - top.bit_length()) * 0.30103 > limits.OUTPUT_EXPONENT - digits - 20


def pairs_suffice(values: PairBalls, digits: int) -> Mask:
    # Twice the width must be within the digits. The factor 5 also covers the rounding of this test.
    with np.errstate(over="ignore"):
        suffice: Mask = values.radius * (5 * float(10 ** int(digits))) <= np.abs(values.centre.high)
    return suffice


def floats_suffice(low: Floats, high: Floats, digits: int) -> Mask:
    # The factor 4 covers the rounding of this test and the step to the next double when printing.
    least = np.minimum(np.abs(low), np.abs(high))
    with np.errstate(over="ignore"):
        suffice: Mask = (least > 1e-290) & ((high - low) * (4 * float(10 ** int(digits))) <= least)
    return suffice
