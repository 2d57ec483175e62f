"""How an array holds values that are not doubles: each is a whole count of one of a few rational units.

A decimal is a count of a power of ten, and a point of a grid is a count of one fraction. Any other value is
its own unit. So a table of decimals needs no Python object for each entry.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from certified_gp.numbers.exact.scalars import HANDY_LENGTH, nearest_float, spelled_decimal

Integers: TypeAlias = NDArray[np.object_]  # Python integers, which never overflow

DOUBLE = 0  # the code of an entry that equals its nearest double, and whose count means nothing
_SAFE_EXPONENT = 900


@dataclass(frozen=True, eq=False)
class Multiples:
    """An entry is `count · numerators[code] / denominators[code]`, unless its code is `DOUBLE`."""

    counts: NDArray[Any]  # uint64, or Python integers
    codes: NDArray[np.int32]
    numerators: Integers
    denominators: Integers

    def __post_init__(self) -> None:
        for name, array in vars(self).items():
            object.__setattr__(self, name, read_only(array))

    def __reduce__(self) -> tuple[Any, ...]:
        return Multiples, (self.counts, self.codes, self.numerators, self.denominators)

    @staticmethod
    def of(counts: Any, positions: Any, units: Sequence[Fraction]) -> "Multiples":
        """The values `counts · units[positions]`. A position of −1 stands for a double."""
        codes = np.asarray(positions, dtype=np.int32) + 1
        return Multiples(
            np.broadcast_to(counts, codes.shape),
            codes,
            np.array([0, *(unit.numerator for unit in units)], dtype=object),
            np.array([1, *(unit.denominator for unit in units)], dtype=object),
        )

    @staticmethod
    def of_doubles(shape: tuple[int, ...]) -> "Multiples":
        return Multiples.of(np.uint64(0), np.full(shape, -1, dtype=np.int32), [])

    @staticmethod
    def joined(parts: Sequence["Multiples"], axis: int) -> "Multiples":
        known: dict[tuple[int, int], int] = {(0, 1): DOUBLE}
        codes = []
        for part in parts:
            units = zip(part.numerators.tolist(), part.denominators.tolist(), strict=True)
            renamed = np.array([known.setdefault(unit, len(known)) for unit in units], dtype=np.int32)
            codes.append(renamed[part.codes])
        numerators, denominators = (np.array(column, dtype=object) for column in zip(*known, strict=True))
        counts = np.concatenate([part.counts for part in parts], axis)
        return Multiples(counts, np.concatenate(codes, axis), numerators, denominators)

    def take(self, index: Any) -> "Multiples":
        counts = np.asarray(self.counts[index], dtype=self.counts.dtype)
        return Multiples(counts, self.codes[index], self.numerators, self.denominators)

    def reshape(self, shape: tuple[int, ...]) -> "Multiples":
        counts, codes = self.counts.reshape(shape), self.codes.reshape(shape)
        return Multiples(counts, codes, self.numerators, self.denominators)

    def value(self, count: int, code: int) -> Fraction:
        return Fraction(count * self.numerators[code], self.denominators[code])

    def decimal_texts(self) -> list[str | None]:
        """For a vector, `exact_text` of each entry that is a short count of a power of ten, or else None."""
        powers = {code: self._power_of_ten(code) for code in np.unique(self.codes).tolist()}
        texts: list[str | None] = []
        for count, code in zip(self.counts.tolist(), self.codes.tolist(), strict=True):
            if (unit := powers[code]) is None or not 0 < count < 2**64:
                texts.append(None)
                continue
            digits = str(count)
            text = unit[0] + spelled_decimal(digits.rstrip("0"), len(digits) - 1 + unit[1])
            texts.append(text if len(text) <= HANDY_LENGTH else None)
        return texts

    def _power_of_ten(self, code: int) -> tuple[str, int] | None:
        """The sign and the exponent of a unit that is ±10^exponent."""
        top, bottom = self.numerators[code], self.denominators[code]
        if min(abs(top), bottom) != 1 or (size := abs(top) * bottom).bit_length() > 4000:
            return None
        zeros = len(str(size)) - 1
        return ("-" * (top < 0), zeros if bottom == 1 else -zeros) if size == 10**zeros else None

    def with_plain_doubles_marked(self) -> "Multiples":
        """Gives the code `DOUBLE` to zeros, and to the entries that integer arithmetic shows to be doubles.

        Write a unit as 2^e · p/q with p and q odd. If q divides the count and |p| · count/q ≤ 2^53, then the
        entry is an integer of at most 53 bits times 2^e, which is a double when e is moderate.
        """
        divisors, most = np.ones((2, len(self.numerators)), dtype=np.uint64)
        for code, (top, bottom) in enumerate(zip(self.numerators, self.denominators, strict=True)):
            usable = top and max(abs(top), bottom).bit_length() < _SAFE_EXPONENT and _odd(bottom) < 2**64
            divisors[code], most[code] = (_odd(bottom), 2**53 // _odd(abs(top))) if usable else (1, 0)
        counts = np.abs(self.counts) if self.counts.dtype == object else self.counts
        divisor = divisors[self.codes]
        quotients = counts // divisor
        plain = (quotients * divisor == counts) & (quotients <= most[self.codes])
        return Multiples(self.counts, np.where(plain, DOUBLE, self.codes), self.numerators, self.denominators)


def _odd(number: int) -> int:
    return number // (number & -number)


def read_only(array: Any) -> NDArray[Any]:
    view = np.asarray(array).view()
    view.flags.writeable = False
    return view


def double_ratios(doubles: NDArray[np.float64]) -> tuple[Integers, Integers]:
    """Numerators and denominators of a vector of finite doubles. They need not be in lowest terms."""
    significands, exponents = np.frexp(doubles)
    whole, shifts = np.ldexp(significands, 53).astype(np.int64), exponents - 53
    powers = np.array([1 << n for n in range(int(np.abs(shifts).max(initial=0)) + 1)], dtype=object)
    return whole.astype(object) * powers[np.maximum(shifts, 0)], powers[np.maximum(-shifts, 0)]


def over_one_denominator(tops: Integers, bottoms: Integers, most_bits: int) -> tuple[Integers, int] | None:
    """A vector's numerators over its least common denominator, and that. None if it might be too long."""
    common = 1
    for bottom in set(bottoms.tolist()):
        if (common := math.lcm(common, bottom)).bit_length() > most_bits:
            return None
    wholes = tops * (common // bottoms)
    divisor = math.gcd(common, *wholes.tolist())
    return wholes // divisor, common // divisor


def nearest_quotients(numerators: Integers, denominators: Any) -> NDArray[np.float64]:
    """Python divides integers with one rounding, to nearest. Overflow gives an infinity."""
    try:
        return np.asarray(numerators / denominators).astype(np.float64)
    except OverflowError:
        pairs = np.broadcast(numerators, np.asarray(denominators, dtype=object))
        return np.array([nearest_float(Fraction(*pair)) for pair in pairs]).reshape(pairs.shape)


def is_double(value: Fraction, nearest: float) -> bool:
    return math.isfinite(nearest) and value.as_integer_ratio() == nearest.as_integer_ratio()
