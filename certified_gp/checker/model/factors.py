"""What a triangular hint W proves about a symmetric matrix A: definiteness, and the values of aᵀA⁻¹b."""

from bisect import bisect_right
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate
from math import isqrt
from operator import mul
from typing import Any, NamedTuple

from .. import limits
from ..arithmetic.formal import (
    Formal,
    Matrix,
    combine,
    enclose,
    exact_sum,
    over_one_denominator,
    rational_value,
)
from ..arithmetic.intervals import Interval, floor_scaled
from ..limits import Malformed, announce, size, spend, spend_dividing
from ..reading import Hint, fields, hint, index, nullable, table

QUICK_BITS = 120  # tried first, because most claims are far from tight
LEAST_BITS = 60  # the least that proofs/checker.md allows, and usually enough to show ε < 1


class Factor(NamedTuple):
    merged: int
    precision: int | None
    rows: list[list[Hint]]


def read_factor(value: Any, where: str, extra: str = "merged") -> Factor:
    precision = nullable(index)(fields(value, where, f"precision rows {extra}")["precision"], "precision")
    if precision is not None and not 1 <= precision <= limits.PRECISION:
        raise Malformed(f"a precision must be between 1 and {limits.PRECISION} bits")
    rows = table(value["rows"], where, hint)
    if any(len(row) != n + 1 for n, row in enumerate(rows)):
        raise Malformed(f"{where}: row n of a factor has n + 1 entries")
    return Factor(index(value.get("merged", 0), "merged"), precision, rows)


def exact_hint(value: Hint) -> Fraction:
    bits = value[0].bit_length() + abs(value[1])
    if bits > limits.EXACT_BITS:
        raise Malformed(f"a hint that is used exactly is past the limit of {limits.EXACT_BITS} bits")
    limits.spend(20, bits)
    limits.spend_dividing(1, bits * (value[1] < 0))
    return value[0] * Fraction(2) ** value[1]


def working_bits(precision: int) -> list[int]:
    return sorted({QUICK_BITS, max(precision + 64, QUICK_BITS)})


class Image(NamedTuple):
    """W a in units of 2^exponent. The entries of a were known to within `spread` units."""

    z: list[int]
    squares: list[int]  # squares[n] is the sum over the first n entries of z
    exponent: int
    spread: int


class Rounded:
    """Lemmas D1 and P3 in fixed point (proofs/checker.md, W1 to W3), for the leading blocks of A.

    A is first scaled by powers of 2 to a diagonal near 1. W is scaled to match, and cut to `bits` bits
    after the point, which only makes it another hint.
    """

    def __init__(self, matrix: Matrix, factor: Factor, bits: int) -> None:
        self.matrix, self.hints, self.bits = matrix, factor.rows, bits
        self.scales: list[int] = []
        self.rows: list[list[int]] = []
        self.slack = [0]  # slack[n] >= ε / (1 - ε) for the first n rows, at `bits` bits
        self.gain = [0]  # gain[n] >= √n times the Frobenius norm of those rows
        self._a: list[list[int]] = []
        self._row_sums: list[int] = []
        self._defect_squares = self._w_squares = self._spread = 0
        self._stuck = False

    def definite(self, n: int) -> bool:
        if len(self.rows) < n <= len(self.hints) and not self._stuck:
            spend((n**3 - len(self.rows) ** 3) // 2, 3 * self.bits // 2)
            self._stuck = not all(self._extend(i) for i in range(len(self.rows), n))
        return len(self.rows) >= n

    def _extend(self, i: int) -> bool:
        """Add row i, if ε < 1 still holds with it."""
        announce("Checking a factor's rows", i, len(self.hints))
        bits, one = self.bits, 1 << self.bits
        entries = [enclose(self.matrix(i, j), bits) for j in range(i + 1)]
        self.scales.append(entries[i].top // 2)
        shifts = [power + scale for (_, power), scale in zip(self.hints[i], self.scales, strict=True)]
        hints = [(whole, shift) for (whole, _), shift in zip(self.hints[i], shifts, strict=True)]
        units = [self.scales[i] + scale - bits for scale in self.scales]
        too_large = any(
            not a.zero and a.top > unit + bits + 4 for a, unit in zip(entries, units, strict=True)
        )
        if too_large or any(whole and whole.bit_length() + shift > bits for whole, shift in hints):
            return False  # ε < 1 is out of reach, and the integers below would have no bound
        row = [whole and floor_scaled(whole, shift + bits) for whole, shift in hints]
        ends = [a.at(unit) for a, unit in zip(entries, units, strict=True)]
        self._spread = max(self._spread, *(high - low for low, high in ends))
        for column, (low, _) in zip(self._a, ends, strict=False):
            column.append(low)
        self._a.append([low for low, _ in ends])

        half = [sum(map(mul, row, column)) for column in self._a]
        gram = [sum(map(mul, half, other)) for other in [*self.rows, row]]
        gram[i] -= 1 << 3 * bits
        defects = [(abs(entry) >> 2 * bits) + 1 for entry in gram]
        self._row_sums = [*(a + b for a, b in zip(self._row_sums, defects, strict=False)), sum(defects)]
        self._defect_squares += 2 * sum(map(mul, defects, defects)) - defects[i] ** 2
        self._w_squares += sum(map(mul, row, row))
        spend_dividing(8, 2 * bits)
        epsilon = min(isqrt(self._defect_squares) + 1, max(self._row_sums))
        epsilon += (self._w_squares * (i + 1) * self._spread >> 2 * bits) + 1
        if epsilon >= one:
            return False
        self.rows.append(row)
        self.slack.append(epsilon * one // (one - epsilon) + 1)
        self.gain.append(isqrt((i + 1) * self._w_squares >> 2 * bits) + 1)
        return True

    def image(self, entries: Sequence[Interval], top: int) -> Image:
        """W a, for a vector whose scaled entries are at most 2^top."""
        bits, exponent = self.bits, top - self.bits
        spend(len(entries) * (len(entries) + 50) // 2, bits)
        ends = [entry.at(exponent + scale) for entry, scale in zip(entries, self.scales, strict=False)]
        lows = [low for low, _ in ends]
        z = [sum(map(mul, row, lows)) >> bits for row in self.rows[: len(lows)]]
        spread = max([high - low for low, high in ends])
        return Image(z, [0, *accumulate(map(mul, z, z))], exponent, spread)

    def error(self, a: Image, b: Image, n: int) -> int:
        """Bounds |aᵀA⁻¹b - a.z · b.z|, in the units of that product, for the first n rows or any fewer."""
        off_a, off_b = self.gain[n] * a.spread + n, self.gain[n] * b.spread + n
        norm_a, norm_b = isqrt(a.squares[n]) + 1 + off_a, isqrt(b.squares[n]) + 1 + off_b
        return off_a * norm_b + off_b * norm_a + (self.slack[n] * norm_a * norm_b >> self.bits) + 1

    def inner(self, first: "Vector", second: "Vector", n: int) -> Interval:
        """Encloses aᵀA⁻¹b for the first n rows."""
        a, b = first.image(n), second.image(n)
        if a is None or b is None:
            return Interval(0, 0, 0, self.bits)
        spend(n + 40, self.bits)
        spend_dividing(4, self.bits)
        centre, error = a.squares[n] if a is b else sum(map(mul, a.z[:n], b.z)), self.error(a, b, n)
        return Interval(centre - error, centre + error, a.exponent + b.exponent, self.bits)


class Vector:
    """A vector whose every prefix is whitened with accuracy relative to that prefix's own largest entry."""

    def __init__(self, factor: Rounded, entries: list[Interval]) -> None:
        self.factor, self.entries = factor, entries
        tops = [a.top - scale for a, scale in zip(entries, factor.scales, strict=False) if not a.zero]
        self._places = [n for n, a in enumerate(entries) if not a.zero]
        self._tops = list(accumulate(tops, max))
        self._images: dict[int, Image] = {}

    def image(self, n: int) -> Image | None:
        """An image of at least the first n entries, or None if they are all exactly 0."""
        count = bisect_right(self._places, n - 1)
        if not count:
            return None
        # Prefixes whose largest entries are within 16 bits share an image, so usually one serves every step.
        top = self._tops[-1] - (self._tops[-1] - self._tops[count - 1]) // 16 * 16
        if top not in self._images:
            beyond = bisect_right(self._tops, top)
            length = self._places[beyond] if beyond < len(self._places) else len(self.entries)
            self._images[top] = self.factor.image(self.entries[:length], top)
        return self._images[top]


class Exact:
    """Lemma D2, for the leading blocks of A."""

    def __init__(self, matrix: Matrix, factor: Factor) -> None:
        self.matrix, self.hints = matrix, factor.rows
        self.rows: list[list[int]] = []  # W, each row times a positive integer
        self.pivots: list[Fraction] = []
        self._a: list[list[Formal]] = []
        self._stuck = False

    def definite(self, n: int) -> bool:
        if n <= len(self.hints) and not self._stuck:
            self._stuck = not all(self._extend(i) for i in range(len(self.rows), n))
        return len(self.rows) >= n

    def _extend(self, i: int) -> bool:
        """W4: W A Wᵀ is diagonal if W A is zero below the diagonal, and then D_ii = (W A)_ii W_ii."""
        row, _ = over_one_denominator([exact_hint(entry) for entry in self.hints[i]])
        entries = [self.matrix(i, j) for j in range(i + 1)]
        earlier = ([*old, new] for old, new in zip(self._a, entries, strict=False))
        if any(combine(zip(row, column, strict=True)) for column in earlier):
            return False
        pivot = rational_value(combine(zip(row, entries, strict=True)))
        if pivot is None or pivot * row[i] <= 0:
            return False
        for column, entry in zip(self._a, entries, strict=False):
            column.append(entry)
        self._a.append(entries)
        self.rows.append(row)
        self.pivots.append(pivot * row[i])
        return True

    def image(self, entries: Sequence[Formal]) -> list[Fraction] | None:
        """W a, or None unless it is rational."""
        z = [rational_value(combine(zip(row, entries, strict=False))) for row in self.rows[: len(entries)]]
        return None if None in z else [value for value in z if value is not None]

    def inner(self, a: Sequence[Fraction], b: Sequence[Fraction]) -> Fraction:
        terms = list(zip(a, b, self.pivots, strict=False))
        spend_dividing(3 * len(terms), max((size(*term) for term in terms), default=0))
        return exact_sum(x * y / pivot for x, y, pivot in terms)
