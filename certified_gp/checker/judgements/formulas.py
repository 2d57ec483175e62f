"""Two arithmetics for one formula: intervals around it, and doubles above it (proofs/judgements.md, G14)."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from fractions import Fraction
from math import frexp, inf, ldexp, nextafter
from operator import add, mul, truediv
from struct import Struct
from typing import Any

from ..arithmetic.doubles import above, in_range, rounded, up
from ..arithmetic.intervals import Interval, larger, smaller
from ..limits import Beyond, spend

Function = Callable[[Interval], Interval]
TABLE_BITS = 80
ACCURACIES = (2.0**-6, 2.0**-10, 2.0**-14, 2.0**-22)  # of tables, in the order in which they are tried


def exactly(x: float) -> Interval:
    if not abs(x) < inf:
        raise Beyond("a bound is past the range of doubles")
    whole, unit = x.as_integer_ratio()
    return Interval(whole, whole, 1 - unit.bit_length(), TABLE_BITS)


class Table:
    """Doubles above a function that never falls. A value to the right serves, if it is near enough.

    Near means within `accuracy` of the value to the left: in their ratio, or without a `floor`, their gap.
    """

    def __init__(self, function: Function, floor: float | None = None) -> None:
        self.function, self._floor = function, floor
        self._xs, self._ys = [-inf, inf], [-inf, inf]

    def __call__(self, x: float, accuracy: float) -> float:
        xs, ys, floor = self._xs, self._ys, self._floor
        n = bisect_left(xs, x)
        y = ys[n]
        near = accuracy if floor is None else accuracy * (abs(y) + accuracy * floor)
        if n and y < inf and (y - ys[n - 1] <= near or xs[n] == x):
            return y
        spend(1000 + len(xs) // 100)
        y = above(self.function(exactly(x)))
        xs.insert(n, x)
        ys.insert(n, y)
        return y


class Intervals:
    """A formula that is written with these methods is enclosed."""

    plus: Any = staticmethod(add)
    times: Any = staticmethod(mul)
    over: Any = staticmethod(truediv)
    most: Any = staticmethod(larger)
    least: Any = staticmethod(smaller)
    cost = 100  # of an operation, in products of short integers

    def __init__(self, bits: int) -> None:
        self.bits = bits

    def number(self, value: Fraction) -> Any:
        return Interval.of(value, self.bits)

    def is_zero(self, value: Any) -> bool:
        return bool(value.zero)

    def rising(self, table: Table) -> Callable[[Any], Any]:
        return table.function


class Doubles(Intervals):
    """The same formula is bounded from above, if it never falls as any of its inputs grows.

    Samples are moved by `lean` times their error. A negative one bounds nothing, and only shows what
    rounding can explain.
    """

    plus = staticmethod(lambda a, b: nextafter(a + b, inf))
    times = staticmethod(lambda a, b: nextafter(a * b, inf))
    over = staticmethod(lambda a, b: nextafter(a / b, inf))
    most, least, cost = staticmethod(max), staticmethod(min), 2

    def __init__(self, accuracy: float, lean: int = 1) -> None:
        self.accuracy, self.lean, self.bits = accuracy, lean, 0

    def number(self, value: Fraction) -> float:
        return above(Interval.of(value, TABLE_BITS))

    def is_zero(self, value: float) -> bool:
        return not value

    def rising(self, table: Table) -> Callable[[float], float]:
        return lambda x: table(x, self.accuracy)


class Columns:
    """G15: combinations of some columns of numbers, with each column in 64-bit lanes of one integer."""

    def __init__(self, columns: Sequence[Sequence[Fraction | float]]) -> None:
        self.size, self._lanes = len(columns[0]), Struct(f"<{len(columns[0])}q")
        self._ones = int.from_bytes(self._lanes.pack(*[1] * self.size), "little")
        self._signs = self._ones << 63
        self._scales, self._packed = list[float](), list[int]()
        for column in columns:
            spend(40 * self.size)
            doubles = [x if isinstance(x, float) else rounded(x, 1) for x in column]
            largest = max(map(abs, doubles))
            in_range(largest)
            power = frexp(max(largest, 2.0**-400))[1]
            lanes = self._lanes.pack(*(round(ldexp(x, 29 - power)) for x in doubles))
            self._packed.append((int.from_bytes(lanes, "little") ^ self._signs) - self._signs)
            self._scales.append(ldexp(any(column), power))  # the doubles may be 0 where the column is not

    def _lifted(self, weights: Sequence[float], lean: int = 1) -> tuple[int, float]:
        """Lanes that are 2^63 more than upper bounds on the combination, and their unit."""
        spend(len(weights) * (self.size // 16 + 4) + self.size // 4)
        scaled = [*map(mul, weights, self._scales)]
        total = sum(map(abs, scaled))
        in_range(total)
        power = frexp(max(total, 2.0**-400))[1]
        lanes = self._ones * (2**63 + lean * (16 + len(scaled) << 29))
        for weight, column in zip(scaled, self._packed, strict=True):
            if weight:
                lanes += round(ldexp(weight, 30 - power)) * column
        return lanes, ldexp(1, power - 59)

    def _unpacked(self, lanes: int) -> tuple[int, ...]:
        return self._lanes.unpack(lanes.to_bytes(8 * self.size, "little"))

    def above(self, weights: Sequence[float], lean: int = 1) -> list[float]:
        lanes, unit = self._lifted(weights, lean)
        return [whole * unit for whole in self._unpacked(lanes ^ self._signs)]

    def mean_gain(self, weights: Sequence[float]) -> float:
        """A bound from above on the mean of the positive parts."""
        lanes, unit = self._lifted(weights)
        positive = lanes & self._signs
        return up(up(sum(self._unpacked(lanes & positive - (positive >> 63))) / self.size) * unit)
