"""Doubles that bound exact numbers, and the roundings that keep them bounds (proofs/judgements.md, G17)."""

from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from functools import reduce
from itertools import repeat
from math import fsum, inf, ldexp, nextafter, sqrt
from operator import add, mul

from ..limits import Beyond
from .intervals import Interval

Floats = Sequence[float]
SLACK, TINY, LARGEST = 1 + 2.0**-47, 2.0**-500, 2.0**200


def up(x: float) -> float:
    return nextafter(x, inf)


def down(x: float) -> float:
    return nextafter(x, -inf)


def ups(values: Iterable[float]) -> list[float]:
    return [*map(nextafter, values, repeat(inf))]


def sums_up(*columns: Iterable[float]) -> list[float]:
    """Bounds from above on the sum of each row."""
    return [*reduce(lambda a, b: ups(map(add, a, b)), columns)]


def products_up(*columns: Iterable[float]) -> list[float]:
    return [*reduce(lambda a, b: ups(map(mul, a, b)), columns)]


def scaled_by(factor: float, values: Iterable[float]) -> Iterator[float]:
    """With one rounding to nearest."""
    return map(mul, values, repeat(factor))


def sums_of_squares(columns: Iterable[Iterable[float]]) -> list[float]:
    """Of each row. `fsum` rounds a long sum only once."""
    return [fsum(map(mul, row, row)) for row in zip(*columns, strict=True)]


def grown(values: Iterable[float]) -> list[float]:
    """Bounds from above on sums, products and roots of numbers that are not negative."""
    return [value * SLACK + TINY for value in values]


def roots_below(squares: Iterable[float]) -> list[float]:
    """For squares that are bounds from below but for the same roundings."""
    return [sqrt(square) / SLACK if square > TINY else 0.0 for square in squares]


def in_range(size: float | Fraction) -> None:
    if not size < LARGEST:
        raise Beyond("a weight, a draw or a moment is past the range of doubles")


def rounded(value: Fraction, side: int) -> float:
    """A double that is at least `value` for side 1, and at most `value` for side -1."""
    if abs(value) > 2**1000:
        return side * inf
    nearest = float(value)
    return nearest if side * (Fraction(nearest) - value) >= 0 else nextafter(nearest, side * inf)


def magnitude(value: Fraction) -> float:
    """A double that is at least |value|."""
    in_range(abs(value))
    return rounded(abs(value), 1)


def above(x: Interval, largest_power: int = 200) -> float:
    if x.top > largest_power and not x.zero:
        raise Beyond("a bound is past the range of doubles")
    exponent = -1074 if x.zero else max(x.top - 53, -1074)
    return ldexp(x.at(exponent)[1], exponent)


def below(x: Interval) -> float:
    return -above(-x)


def outward(x: Interval) -> tuple[float, float]:
    return (-above(-x, 1000), above(x, 1000)) if x.top <= 1000 or x.zero else (-inf, inf)
