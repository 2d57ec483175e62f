"""What the float64 rung assumes of the machine, and the constants of its bounds. See proofs/float64.md."""

import math
from fractions import Fraction

import numpy as np

from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.scalars import nearest_float

U = 2.0**-53
# A bound is itself computed in floats. This factor covers that, and all products of small errors (lemma F2).
SLACK = 1 + 2.0**-12
# Relative errors above this are not small in that sense, and the rung steps aside.
SMALL = 2.0**-20
# Scales are kept between these, so that nothing overflows and underflow costs less than one rounding.
SMALLEST_SCALE = 2.0**-150
LARGEST_SCALE = 2.0**150
LARGEST_VARIANCE = LARGEST_SCALE * LARGEST_SCALE
# More than underflow can take from a few operations, and still a normal number.
UNDERFLOW = 2.0**-1000

_PROBE_SIZE = 16  # long enough to reach the vectorised loops
# Constants such as U are written as powers of two, which the C library computes. This checks them all.
_POWERS_ARE_EXACT = all(2.0**power == math.ldexp(1, power) for power in range(-1022, 1024))


class OutOfRangeError(ArithmeticError):
    """The bounds of the float64 rung do not cover this input."""


def roundings(count: float) -> float:
    """A bound on the relative error that `count` roundings make together."""
    return count * U * SLACK


def above(value: Fraction) -> float:
    """A double that is at least `value`, or infinity. Neither this nor `below` gives −0."""
    nearest = nearest_float(value)
    return (nearest if nearest >= value else math.nextafter(nearest, math.inf)) + 0.0


def below(value: Fraction) -> float:
    return 0.0 - above(-value)


def outward(values: Floats, side: int) -> Floats:
    """Values that were rounded once, moved up (`side` 1) or down (−1) past what they stand for (lemma H1).

    A value that is infinite on the other side becomes NaN, which bounds nothing.
    """
    room = np.abs(values)
    room *= side * 4 * U
    room += side * UNDERFLOW
    room += values
    return room


def leading_part(values: Floats, bits: int) -> Floats:
    """`values` rounded to multiples of 2^−bits. Subtracting the result from `values` is exact."""
    leading: Floats = np.rint(values * 2.0**bits) * 2.0**-bits
    return leading


def machine_is_sound() -> bool:
    """Whether this thread rounds to nearest and keeps subnormal numbers, in NumPy's loops and in BLAS.

    Loading a library can change either at any time, so callers ask again before each use.
    """
    with np.errstate(all="ignore"):
        products = _FACTORS * _OTHER_FACTORS
        sums = _FACTORS[:_PROBE_SIZE] @ _OTHER_FACTORS[:_PROBE_SIZE]
    # Bytes are compared, since a machine that reads subnormal numbers as zero would call them equal.
    return _POWERS_ARE_EXACT and products.tobytes() == _PRODUCTS and sums.tobytes() == _SUM


def _doubles(*patterns: int) -> Floats:
    return np.repeat(np.array(patterns, dtype=np.uint64), _PROBE_SIZE).view(np.float64)


# 3·2^-1074 × 2 needs subnormal inputs and results. Of the exact products (1 + 2^-52)·(1.25 + 2^-52) and
# (1 + 2^-52)·(1.75 + 2^-52), the first must round down and the second up.
_FACTORS = _doubles(3, 0x3FF0000000000001, 0x3FF0000000000001)
_OTHER_FACTORS = _doubles(0x4000000000000000, 0x3FF4000000000001, 0x3FFC000000000001)
_PRODUCTS = _doubles(6, 0x3FF4000000000002, 0x3FFC000000000003).tobytes()
_SUM = np.uint64(6 * _PROBE_SIZE).tobytes()
