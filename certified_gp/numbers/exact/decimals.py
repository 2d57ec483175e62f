"""Many decimals read at once, as a matrix of characters.

Only plain decimals, such as -12.5 and 3e-7, are read here. `numbers.parse_number` gives them the same values,
and is left every other text, so it alone decides what is an error. The functions of `numpy.strings` would be
shorter, but chained on empty strings they gave results that differed from run to run (NumPy 2.4.6).
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from certified_gp.numbers.exact.multiples import Multiples
from certified_gp.numbers.exact.scalars import Reading

_LONGEST = 40  # characters
_DIGITS = 19  # significant ones, which fit 64 bits; numpy.savetxt writes as many
_EXPONENT_DIGITS = 3


def read_plain(
    texts: Sequence[str], reading: Reading
) -> tuple[NDArray[np.bool_], NDArray[np.float64], Multiples | None]:
    """Which texts were read, their nearest doubles and, under the exact reading, their values."""
    lengths = np.fromiter(map(len, texts), np.intp, len(texts))
    width = min(int(lengths.max()), _LONGEST) or 1
    # There is one column for each text. A character beyond ASCII becomes one that no number holds.
    codes = np.array(texts, dtype=f"U{width}").view(np.uint32).reshape(-1, width)
    characters = np.ascontiguousarray(np.minimum(codes, 127).astype(np.uint8).T)
    digits, places = characters - np.uint8(ord("0")), np.arange(width, dtype=np.int8)[:, None]
    is_digit, is_point, is_minus = digits < 10, characters == ord("."), characters == ord("-")
    is_marker = (characters == ord("e")) | (characters == ord("E"))
    marker = _first(is_marker, places, np.minimum(lengths, width).astype(np.int8))
    point = _first(is_point, places, marker)
    in_significand, in_exponent = is_digit & (places < marker), is_digit & (places > marker)
    is_sign = (is_minus | (characters == ord("+"))) & ((places == 0) | (places == marker + 1))
    allowed = is_digit | is_sign | (is_point & (places == point)) | (is_marker & (places == marker))
    plain = (_count(allowed) == lengths) & in_significand.any(axis=0)
    plain &= (in_exponent.any(axis=0) | (marker == lengths)) & (_count(in_exponent) <= _EXPONENT_DIGITS)
    # Without the zeros at either end, equal decimals get equal counts and units.
    is_nonzero = in_significand & (digits > 0)
    last = (is_nonzero * places).max(axis=0)
    significant = in_significand & (places >= _first(is_nonzero, places, marker)) & (places <= last)
    if reading is Reading.EXACT:
        plain &= _count(significant) <= _DIGITS
    # Python rounds a decimal correctly.
    nearest = np.fromiter(map(float, compress(texts, plain.tolist())), np.float64)
    if reading is Reading.BINARY64:
        return plain, nearest + 0.0, None
    if reading is Reading.BINARY32:
        safe = _rounds_once(nearest)
        plain[np.flatnonzero(plain)] = safe
        return plain, nearest[safe].astype(np.float32).astype(np.float64) + 0.0, None
    powers = _integers(digits, in_exponent).astype(np.int64)
    powers[(is_minus & (places > marker)).any(axis=0)] *= -1
    powers += point - last - (last < point)  # the place value of the last significant digit
    counts = _integers(digits, significant)[plain]
    nearest[counts == 0] = 0.0
    kinds, positions = np.unique(2 * powers[plain] + is_minus[0, plain], return_inverse=True)
    units = [(-1) ** (kind % 2) * Fraction(10) ** (kind // 2) for kind in kinds.tolist()]
    return plain, nearest, Multiples.of(counts, positions, units)


def _first(marked: NDArray[np.bool_], places: NDArray[np.int8], end: NDArray[np.int8]) -> NDArray[np.int8]:
    """In each text, the first marked place before `end`, or else `end`."""
    first: NDArray[np.int8] = np.minimum(_LONGEST - (marked * (_LONGEST - places)).max(axis=0), end)
    return first


def _count(marked: NDArray[np.bool_]) -> NDArray[np.uint8]:
    counts: NDArray[np.uint8] = marked.sum(axis=0, dtype=np.uint8)
    return counts


def _integers(digits: NDArray[np.uint8], marked: NDArray[np.bool_]) -> NDArray[np.uint64]:
    """The integer that the marked digits of each text spell, by Horner's rule."""
    values = np.zeros(digits.shape[1], dtype=np.uint64)
    for place in np.flatnonzero(marked.any(axis=1)):
        values *= marked[place] * np.uint8(9) + np.uint8(1)
        values += marked[place] * digits[place]
    return values


def _rounds_once(doubles: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Whether a decimal and its nearest double surely have the same nearest binary32.

    Rounding is monotone, and the midpoints between binary32 numbers are doubles. So the two can differ only
    if the double is such a midpoint. In the normal range, its last 29 bits are then a one and 28 zeros.
    """
    sizes, midpoint = np.abs(doubles), doubles.view(np.uint64) % 2**29 == 2**28
    safe: NDArray[np.bool_] = (sizes == 0) | ((sizes > 2.0**-125) & (sizes < 2.0**127) & ~midpoint)
    return safe
