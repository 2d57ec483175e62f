"""Arrays of numbers that are each the sum of two doubles, for about 30 digits (proofs/float64-pairs.md)."""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp.numbers.arithmetic.float_rounding import SLACK, U, leading_part
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.scalars import Number, finite

# The error of one operation, relative to its result, or for a sum to the sizes of its terms (lemma G1).
PAIR_ERROR = 2.0**-100
_SPLITTER = 2.0**27 + 1
_SMALLEST_ROW = 2.0**-300


@dataclass(frozen=True, slots=True)
class Pair:
    """The values high + low, with |low| ≤ u·|high|."""

    high: Floats
    low: Floats

    @staticmethod
    def exactly(doubles: Any) -> "Pair":
        return Pair(np.asarray(doubles), np.zeros_like(doubles))

    @staticmethod
    def empty(*shape: int) -> "Pair":
        return Pair(*np.empty((2, *shape)))

    @staticmethod
    def of(value: Fraction) -> "Pair":
        return Pair.of_all([value])[0]

    @staticmethod
    def of_all(values: Sequence[Number]) -> "Pair":
        """For values within the range of doubles."""
        # A quotient of whole numbers is rounded correctly, and is far quicker than a difference of fractions.
        ratios = [finite(value).as_integer_ratio() for value in values]
        highs = [top / bottom for top, bottom in ratios]
        rounded = map(float.as_integer_ratio, highs)
        lows = [(a * d - c * b) / (b * d) for (a, b), (c, d) in zip(ratios, rounded, strict=True)]
        return Pair(np.array(highs), np.array(lows))

    @staticmethod
    def of_array(values: ExactArray) -> "Pair":
        return Pair(values.nearest, values.remainders())

    @staticmethod
    def where(condition: Any, chosen: "Pair", other: "Pair") -> "Pair":
        return Pair(np.where(condition, chosen.high, other.high), np.where(condition, chosen.low, other.low))

    def __getitem__(self, index: Any) -> "Pair":
        return Pair(self.high[index], self.low[index])

    def __setitem__(self, index: Any, values: "Pair") -> None:
        self.high[index], self.low[index] = values.high, values.low

    def transposed(self) -> "Pair":
        return Pair(self.high.T, self.low.T)

    def scaled(self, powers_of_two: Any) -> "Pair":
        return Pair(self.high * powers_of_two, self.low * powers_of_two)

    def __neg__(self) -> "Pair":
        return Pair(-self.high, -self.low)

    def __add__(self, other: "Pair") -> "Pair":
        leading = exact_sum(self.high, other.high)
        return exact_sum(leading.high, leading.low + (self.low + other.low))

    def __sub__(self, other: "Pair") -> "Pair":
        return self + -other

    def __mul__(self, other: "Pair") -> "Pair":
        (a, b), product = _halves(self.high), self.high * other.high
        c, d = (a, b) if other is self else _halves(other.high)
        rest = a * c - product
        rest += a * d
        rest += b * c
        rest += b * d
        rest += self.high * other.low + self.low * other.high
        high = product + rest
        return Pair(high, rest - (high - product))

    def __truediv__(self, other: "Pair") -> "Pair":
        quotient = self.high / other.high
        return exact_sum(quotient, (self - other * Pair.exactly(quotient)).high / other.high)

    def sqrt(self) -> "Pair":
        """For values ≥ 0."""
        root = Pair.exactly(np.sqrt(self.high))
        return exact_sum(root.high, (self - root * root).high / np.where(root.high > 0, 2 * root.high, 1))

    def total(self) -> "Pair":
        """The sum along the first axis, with fewer additions for each term than there are terms."""
        terms = self
        while len(terms.high) > 1:
            half, odd = divmod(len(terms.high), 2)
            sums = terms[:half] + terms[half : 2 * half]
            if odd:
                sums = Pair(
                    np.concatenate([sums.high, terms.high[-1:]]), np.concatenate([sums.low, terms.low[-1:]])
                )
            terms = sums
        return terms[0]


def exact_sum(first: Floats, second: Floats) -> Pair:
    """Knuth's sum of two doubles, which has no error."""
    high = first + second
    share = high - first
    return Pair(high, (first - (high - share)) + (second - share))


def _halves(values: Floats) -> tuple[Floats, Floats]:
    """Veltkamp's split into two parts of 26 bits, whose products are exact."""
    spread = values * _SPLITTER
    upper = spread - (spread - values)
    return upper, values - upper


class Multiplier:
    """A matrix cut into slices so short that BLAS multiplies them exactly (lemma G3).

    Entry (i, j) of a product is within `error` times the largest magnitudes in row i and in column j,
    each taken as at least 2^−300.
    """

    def __init__(self, matrix: Pair) -> None:
        size = matrix.high.shape[1]
        self._bits, self.error = _slice_bits(size), self.error_at(size)
        self._scales, self._slices, rests = _sliced(matrix, 1, self._bits)
        self._rest = rests[-1]

    @staticmethod
    def error_at(size: int) -> float:
        """The `error` for this inner size, which also covers all smaller ones."""
        step = 2.0 ** -_slice_bits(size)
        return 4 * size * (2 * U * step * step * (1 + (size + 6) * step) + 3 * PAIR_ERROR) * SLACK

    def __matmul__(self, columns: Pair) -> Pair:
        a, (scales, b, rests) = self._slices, _sliced(columns, 0, self._bits)
        leading = exact_sum(a[0] @ b[0], a[0] @ b[1] + a[1] @ b[0])
        tail = a[0] @ rests[3] + a[1] @ rests[2] + a[2] @ rests[1] + self._rest @ rests[0]
        trailing = exact_sum(a[0] @ b[2] + a[1] @ b[1] + a[2] @ b[0], tail)
        return (leading + trailing).scaled(self._scales * scales)


def _slice_bits(size: int) -> int:
    return (53 - (3 * size).bit_length()) // 2


def _sliced(matrix: Pair, axis: int, bits: int) -> tuple[Floats, list[Floats], list[Floats]]:
    """Powers of two that bring the entries below 1, three slices of those, and what 0 to 3 slices leave."""
    largest = np.maximum(np.abs(matrix.high).max(axis=axis, keepdims=True), _SMALLEST_ROW)
    scales = np.ldexp(1.0, np.frexp(largest)[1])
    high, low = matrix.high / scales, matrix.low / scales
    first = leading_part(high, bits)
    once = high - first
    second = leading_part(once, 2 * bits)
    twice = once - second + low
    third = leading_part(twice, 3 * bits)
    return scales, [first, second, third], [high, once + low, twice, twice - third]
