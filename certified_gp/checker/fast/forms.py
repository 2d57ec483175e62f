"""Kernel values from a table, and the moments that they give, to about seven digits (N19)."""

from array import array
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate, pairwise, repeat
from math import hypot, sqrt
from operator import mul
from typing import NamedTuple

from ..arithmetic.formal import enclose
from ..arithmetic.intervals import Interval
from ..limits import spend
from ..model.posterior import RoundedView
from .kernels import BITS, Shape, pieces
from .moments import Unsuitable, Whitening

MOST_ROWS = 1000
POINT = 30  # kernel values have this many bits after the point
ROW_POINT = 32  # and so have the rows of a factor
FULL = 2**POINT - 1


def packed(values: Sequence[int]) -> int:
    """Values that are not negative, in lanes of 64 bits."""
    return int.from_bytes(array("Q", values), "little")


class Lanes:
    """Lanes of 64 bits for `count` points."""

    def __init__(self, count: int) -> None:
        self.count, self.ones = count, packed([1] * count)
        self.low_words, self._bias = self.ones * (2**32 - 1), self.ones << 63
        self.bits = [self.ones << bit for bit in range(16)]

    def words(self, lanes: int) -> memoryview:
        return memoryview(lanes.to_bytes(8 * self.count, "little"))

    def combined(self, weights: list[int], columns: list[int]) -> memoryview:
        """For sums below 2^63 in size."""
        spend(self.count * (len(weights) + 8) // 12)
        return self.words(sum(map(mul, weights, columns), self._bias) ^ self._bias)


class KernelTable:
    """A radial kernel of variance 1 on `count` equal cells, between the squared distances 0 and 2^exponent.

    An entry has the kernel at the start of its cell, and its fall within the cell.
    """

    def __init__(self, shape: Shape, exponent: int, count: int) -> None:
        exact, cut = pieces(shape, exponent + 1), BITS - POINT
        self._profile, self._cell = exact.profile, Fraction(2) ** exponent / count
        values = [FULL]
        for start in range(1, count + 3, 4096):
            places = [1 + n / (2 * count) for n in range(start, min(start + 4096, count + 3))]
            values += [max(x >> cut, 0) for x in exact.evaluate(places, [2.0**-52] * len(places))]
        spend(8 * count)
        self.entries = [(a - b << 32 | a).to_bytes(8, "little") for a, b in pairwise(accumulate(values, min))]
        bend = self.at(Fraction(0)) - self.at(Fraction(1, 2)).times(2) + self.at(Fraction(1))
        self._error = bend.at(-POINT)[1] + (exact.error >> cut) + 3

    def at(self, cells: Fraction) -> Interval:
        return enclose(self._profile(*(cells * self._cell).as_integer_ratio()), 64)

    def error(self, blur: Fraction) -> int:
        """Of any value, if its squared distance is known to within `blur` cells."""
        return self._error + (1 << POINT) - self.at(blur).at(-POINT)[0]

    def values(self, lanes: Lanes, cells: Sequence[int], parts: int, bits: int) -> int:
        """The lowest `bits` bits of each lane of `parts` give the place within the cell."""
        spend(lanes.count * (bits + 12) // 12)
        entries = int.from_bytes(b"".join(map(self.entries.__getitem__, cells)), "little")
        values, falls = (entries & lanes.low_words) << bits, entries >> 32 & lanes.low_words
        for bit in lanes.bits[:bits]:  # long multiplication, in all lanes at once
            values -= (parts & bit) * FULL & falls
            falls += falls
        return values >> bits & lanes.low_words


class Form(NamedTuple):
    """A sum of multiples of kernel values. In its `unit`, it is computed to within `error`."""

    weights: list[int]
    unit: float
    error: int

    @staticmethod
    def of(weights: list[Interval], largest: Interval, error: int) -> "Form":
        """For a sum that is at most `largest` in size, and kernel values with this `error`."""
        power = largest.top - 31
        if abs(power) > 400:
            raise Unsuitable
        ends = [weight.at(power) for weight in weights]
        blur = sum(abs(low) * error + (high - low << POINT) for low, high in ends) + 2**12
        if blur >= 2**61:
            raise Unsuitable
        return Form([low for low, _ in ends], 2.0 ** (power - POINT), blur)

    def values(self, lanes: Lanes, columns: list[int]) -> list[float]:
        return [*map(mul, lanes.combined(self.weights, columns).cast("q"), repeat(self.unit))]


def _rounded(rows: list[list[int]]) -> list[list[int]]:
    cut = 60 - ROW_POINT
    return [[w + (1 << cut - 1) >> cut for w in row] for row in rows]


class LastRows:
    """The last `count` entries of W k, which are within `error` in norm, for kernel values as in `Forms`."""

    def __init__(self, view: RoundedView, n: int, count: int, variance: Fraction, error: int) -> None:
        factor = Whitening(view, n, variance)
        self._rows, self._unit = _rounded(factor.rows[-count:]), factor.unit * 2.0 ** (32 - POINT - ROW_POINT)
        each = [(size * error * 2.0**64 + n / 2 + 5) / 2**ROW_POINT for size in factor.sizes[-count:]]
        self.error = 1.01 * factor.unit * sqrt(sum(map(mul, each, each)))
        if 8 * self.error > factor.root:
            raise Unsuitable

    def values(self, lanes: Lanes, columns: list[int]) -> list[list[float]]:
        words = (lanes.combined(row, columns).cast("i")[1::2] for row in self._rows)
        return [[*map(mul, own, repeat(self._unit))] for own in words]


class Forms:
    """What turns kernel values with this `error` into the moments of one posterior, without added variance.

    The kernel is `variance` times that of the table.
    """

    def __init__(self, view: RoundedView, n: int, variance: Fraction, error: int) -> None:
        if n > MOST_ROWS:
            raise Unsuitable
        factor, residuals = Whitening(view, n, variance), view.residuals(n)
        largest = view.factor.inner(residuals, residuals, n).times(variance).sqrt()
        self.shift = Form.of([alpha.times(variance) for alpha in view.weights(n)], largest, error)
        self.sites, root, total = factor.sites, factor.root, float(variance)

        # Two bounds on the whitened error of the kernel values, over the prior deviation.
        square, noise = n * Fraction(error, 2**POINT) ** 2, min(row.noise for row in view.rows[:n])
        weights = sum((abs(w) + 1) ** 2 for row in factor.rows for w in row)
        by_factor = square * weights * Fraction(factor.unit / 2**60) ** 2 / variance
        noisy = noise and square * variance / noise < min(256 * by_factor, Fraction(1, 70))
        if not noisy and by_factor >= Fraction(1, 70):
            raise Unsuitable
        leak = 1.01 * sqrt((square * variance / noise if noisy else by_factor) + 2.0**-100) * root

        self._rows = _rounded(factor.rows)
        self._square = (factor.unit * 2.0 ** (32 - POINT - ROW_POINT)) ** 2
        off = sqrt(n) * (n / 2 + 5) * factor.unit / 2**ROW_POINT
        self._eta, slack = leak * bool(noisy), (3 * off + 2.2 * leak * (not noisy)) * root + total * 2.0**-28
        self._base = total + slack + 2 * self._eta**2
        self._drop = 2 * slack + 4 * self._eta**2

    def deviations(self, lanes: Lanes, columns: list[int]) -> list[float]:
        """Upper bounds on s, whose rounded squares bound the variance."""
        spend(lanes.count * (len(columns) + 10) // 3)
        norms = map(hypot, *(lanes.combined(row, columns).cast("i")[1::2] for row in self._rows))
        eta, base, square = self._eta, self._base, self._square
        return [eta + sqrt(base - square * norm * norm) for norm in norms]

    def least_variances(self, deviations: list[float]) -> list[float]:
        """Lower bounds on the variance, from those upper bounds on s."""
        twice, drop = 4 * self._eta, self._drop
        return [s * (s - twice) - drop for s in deviations]
