"""How far a square table is from symmetric, and its symmetric part (A + Aᵀ)/2, both exactly."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.multiples import nearest_quotients


class Asymmetry(NamedTuple):
    """`largest` is the largest |A_ij − A_ji|, and `pairs` counts the i < j for which it is not 0."""

    largest: Fraction
    pairs: int
    symmetric_part: ExactArray


def asymmetry(table: ExactArray) -> Asymmetry:
    """For a finite table that is not symmetric."""
    rows, columns = np.nonzero(np.triu(table.labels != table.labels.T))
    (a, b), (c, d) = table.take((rows, columns)).ratios(), table.take((columns, rows)).ratios()
    first, second, bottoms = a * d, c * b, b * d
    gaps = abs(first - second)
    # Rounding keeps the order, so the largest gap is among those with the largest nearest double.
    rounded = nearest_quotients(gaps, bottoms)
    leading = rounded == rounded.max()
    largest = max(Fraction(*ratio) for ratio in set(zip(gaps[leading], bottoms[leading], strict=True)))

    size = len(table)
    positions = np.arange(size * size).reshape(size, size)
    positions[rows, columns] = positions[columns, rows] = size * size + np.arange(len(rows))
    values = ExactArray.joined([table.reshape(-1), ExactArray.of_ratios(first + second, 2 * bottoms)])
    return Asymmetry(largest, len(rows), values.take(positions))
