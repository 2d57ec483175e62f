"""Many integers side by side in one long integer, so that one product serves them all (N14).

Each has a lane of its own: value number j is multiplied by 2^(j · width). A sum of multiples of such integers
is exact, and can be read back lane by lane if each lane's final value fits.
"""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from math import isqrt
from operator import add, mul
from struct import iter_unpack

from ..limits import spend

FINE = 128  # coordinates arrive with this many bits after the point, and within 2 units
SQUARE_BITS = 180  # squared distances are scaled to below 2^180, and have lanes of 192 bits


def doubles_are_standard() -> bool:
    """Whether doubles are stored and rounded as the proofs assume. If not, the fast path is not used."""
    one, half_ulp = map(float.fromhex, ("0x1p0", "0x1p-53"))
    to_nearest = one + half_ulp == one < one + half_ulp * (1 + 2 * half_ulp)
    return to_nearest and array("d", [one]).tobytes() == (1023 << 52).to_bytes(8, "little")


def pack(values: Iterable[int], size: int) -> int:
    """Values that are not negative, in lanes of `size` bytes."""
    return int.from_bytes(b"".join([value.to_bytes(size, "little") for value in values]), "little")


class SignedLanes:
    """Lanes of 128 bits for `count` values."""

    def __init__(self, count: int) -> None:
        self.count, self._signs = count, pack([1 << 63] * count, 16)
        self._bias = self._signs << 64

    def pack(self, values: list[int]) -> int:
        """For values below 2^63 in size."""
        words = array("q", bytes(16 * self.count))
        words[::2] = array("q", values)
        unsigned = int.from_bytes(words, "little")
        return unsigned - ((unsigned & self._signs) << 1)

    def high_words(self, packed: int) -> Sequence[int]:
        """Each lane divided by 2^64 and rounded down, for lanes below 2^127 in size."""
        data = ((packed + self._bias) ^ self._bias).to_bytes(16 * self.count, "little")
        return memoryview(data).cast("q")[1::2]


class Distances:
    """Squared distances from the first `count` points to any one point, in units of 2^exponent."""

    def __init__(self, columns: list[list[int]], count: int, total: int) -> None:
        spend(6 * total * (len(columns) + 1))
        lows = [min(column) for column in columns]
        span = sum((max(column) - low) ** 2 for column, low in zip(columns, lows, strict=True))
        cut = max((span.bit_length() - SQUARE_BITS + 3) // 2, 1)
        self.count, self.exponent = count, 2 * (cut - FINE)
        self.root_width = isqrt(len(columns)) + 1
        self.error = self.root_width << 94  # of each squared distance
        self._columns = [[x - low >> cut for x in column] for column, low in zip(columns, lows, strict=True)]
        self._norms = [0] * total
        for column in self._columns:
            self._norms = [*map(add, self._norms, map(mul, column, column))]
        self._packed = [pack(column[:count], 24) for column in self._columns]
        self._packed_norms, ones = pack(self._norms[:count], 24), pack([1] * count, 24)
        self._mantissas = ones * (2**52 - 1)
        self._exponents = [ones * (1023 - power << 52) for power in (0, 52)]

    def _lanes(self, site: int) -> int:
        terms = [(x, packed) for c, packed in zip(self._columns, self._packed, strict=True) if (x := c[site])]
        spend(self.count * (len(terms) + 4) // 2 + len(self._columns))
        own = int.from_bytes(self._norms[site].to_bytes(24, "little") * self.count, "little")
        return sum((-2 * x * packed for x, packed in terms), self._packed_norms + own)

    def integers(self, site: int) -> list[int]:
        data = self._lanes(site).to_bytes(24 * self.count, "little")
        return [int.from_bytes(lane, "little") for (lane,) in iter_unpack("24s", data)]

    def doubles(self, site: int) -> Iterator[Sequence[float]]:
        """Doubles a and b: the distance over 2^180, cut at 2^-104, is (a - 1) + (b - 2^-52)."""
        lanes, masks = self._lanes(site), zip((52, 104), self._exponents, strict=True)
        parts = (lanes >> SQUARE_BITS - bits & self._mantissas | exponent for bits, exponent in masks)
        return (memoryview(part.to_bytes(24 * self.count, "little")).cast("d")[::3] for part in parts)
