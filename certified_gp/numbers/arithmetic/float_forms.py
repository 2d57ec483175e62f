"""Quadratic forms of a matrix of doubles, with no rounding error, at the speed of BLAS (lemma F17)."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

import numpy as np

from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.enclosure import Enclosure

_BITS = 20  # two such digits and a sum of 2^13 products fit in a double
_LARGEST_SIZE = 2**13


def form_enclosures(matrix: Floats, vector: Sequence[int]) -> Iterator[Enclosure]:
    """Ever tighter enclosures of uᵀAu, of which the last is a point. A is finite and u is whole."""
    if len(vector) > _LARGEST_SIZE:
        raise ValueError("the sums of digits would not be exact")
    places = range(0, max(abs(value) for value in vector).bit_length() + 1, _BITS)
    digits = np.array(
        [
            [math.copysign(abs(value) >> place & (2**_BITS - 1), (value > 0) - 0.5) for place in places]
            for value in vector
        ]
    )
    weights, reach = np.array(vector, dtype=object), sum(map(abs, vector)) ** 2
    rest, total = matrix.copy(), Fraction(0)
    while largest := float(max(rest.max(), -rest.min())):
        radius = Fraction(largest) * reach
        yield Enclosure(total - radius, total + radius)
        exponent = max(math.frexp(largest)[1] - _BITS, -1074)
        unit = math.ldexp(1, exponent)
        with np.errstate(under="ignore"):
            plane = np.trunc(rest / unit)
            sums = weights @ (plane @ digits).astype(np.int64).astype(object)
            plane *= unit
            rest -= plane
        total += Fraction(unit) * sum(part << place for part, place in zip(sums, places, strict=True))
    yield Enclosure.point(total)
