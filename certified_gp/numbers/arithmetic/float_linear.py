"""Bounds in doubles on a linear function of exact points (proofs/boxes.md, lemma X17)."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from certified_gp.numbers.arithmetic.float_rounding import UNDERFLOW, outward, roundings
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.scalars import nearest_float


@np.errstate(all="ignore")
def linear_bounds(slopes: Sequence[Fraction], constant: Fraction, points: Floats) -> tuple[Floats, Floats]:
    """On `constant` + `slopes` · x, where each row of `points` has the doubles nearest to one x."""
    factors, start = np.array([nearest_float(slope) for slope in slopes]), nearest_float(constant)
    # An underflow in a factor is then a relative error, as is one in a coordinate.
    size = (np.abs(points) + 2.0**-500) @ (np.abs(factors) + 2.0**-500) + abs(start)
    values, error = points @ factors + start, size * roundings(len(factors) + 4) + UNDERFLOW
    return np.fmax(outward(values - error, -1), -np.inf), np.fmin(outward(values + error, 1), np.inf)
