"""A box, its axes, and the halves of their intervals (proofs/boxes.md, lemma X1).

A position on an axis is a double if the axis is continuous, and otherwise the index of a value. An interval
is a tuple of its distinct ends, so the product of a cell's intervals lists its vertices.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import chain, pairwise
from operator import mul
from typing import Any

from ..arithmetic.doubles import rounded
from ..arithmetic.formal import exact_sum
from ..limits import Malformed, size, spend_dividing
from ..reading import each, fields, index, items, quote, rational, table, typed

Ends = tuple[Any, ...]
Cell = tuple[Ends, ...]
LARGEST_END = 10**150
MOST_STEPS = 2**53


def _run(first: int, last: int) -> Ends:
    return tuple(range(first, last + 1)) if last - first < 2 else (first, last)


class Continuous:
    def __init__(self, column: int, low: Fraction, high: Fraction) -> None:
        self.columns, self._low, self._high = [column], low, high
        self.whole: Ends = (rounded(low, -1), rounded(high, 1))
        self.coordinates: Callable[[Any], list[Fraction]] = cache(lambda position: [Fraction(position)])

    def holds(self, values: list[Fraction]) -> bool:
        return self._low <= values[0] <= self._high

    def halves(self, ends: Ends) -> tuple[Ends, Ends]:
        # Any point between the ends would do, so the rounding needs no bound.
        middle = sorted([ends[0], ends[-1], (ends[0] + ends[-1]) / 2])[1]
        return (ends[0], middle), (middle, ends[-1])

    def width(self, ends: Ends) -> Fraction | None:
        return Fraction(ends[-1]) - Fraction(ends[0])


class Ordered:
    """`value(i)` rises with i, which runs from 0 to `count` - 1."""

    def __init__(self, column: int, count: int, value: Callable[[int], Fraction]) -> None:
        self.columns, self.whole = [column], _run(0, count - 1)
        self._indices, self._value = range(count), value
        self.coordinates: Callable[[Any], list[Fraction]] = cache(lambda position: [value(position)])

    def holds(self, values: list[Fraction]) -> bool:
        place = bisect_left(self._indices, values[0], key=self._value)
        return place in self._indices and self._value(place) == values[0]

    def halves(self, ends: Ends) -> tuple[Ends, Ends]:
        middle = (self._value(ends[0]) + self._value(ends[-1])) / 2
        spend_dividing(200, size(middle))
        upper = bisect_right(self._indices, middle, key=self._value)
        return _run(ends[0], upper - 1), _run(upper, ends[-1])

    def width(self, ends: Ends) -> Fraction | None:
        return self._value(ends[-1]) - self._value(ends[0]) if ends[-1] - ends[0] > 1 else Fraction(0)


class OneHot:
    def __init__(self, columns: list[int], low: Sequence[Fraction], high: Sequence[Fraction]) -> None:
        self.columns, self.whole = columns, _run(0, len(columns) - 1)
        self.coordinates: Callable[[Any], list[Fraction]] = cache(
            lambda position: [high[c] if n == position else low[c] for n, c in enumerate(columns)]
        )

    def holds(self, values: list[Fraction]) -> bool:
        return any(self.coordinates(position) == values for position in range(len(self.columns)))

    def halves(self, ends: Ends) -> tuple[Ends, Ends]:
        middle = (ends[0] + ends[-1]) // 2
        return _run(ends[0], middle), _run(middle + 1, ends[-1])

    def width(self, ends: Ends) -> Fraction | None:
        return None if ends[-1] - ends[0] > 1 else Fraction(0)


Axis = Continuous | Ordered | OneHot


def by_column(value: Any, where: str, width: int) -> dict[int, Any]:
    """An object whose keys are column numbers."""
    columns = {str(column): column for column in range(width)}
    for key in typed(value, dict, where).keys() - columns.keys():
        raise Malformed(f"{where}: {quote(key)} is not a column of the box")
    return {columns[key]: item for key, item in value.items()}


def _stepped(first: Fraction, step: Fraction, position: int) -> Fraction:
    return first + position * step


class Box:
    def __init__(self, value: Any) -> None:
        fields(value, "box", "low high", "steps values categorical inequalities equalities excluded")
        self.low, self.high = (items(value[name], f"box.{name}", rational) for name in ("low", "high"))
        self.width = len(self.low)
        if not 0 < self.width == len(self.high) <= 10**4:
            raise Malformed("a box has a low and a high end for each of 1 to 10,000 columns")
        if not all(-LARGEST_END <= a <= b <= LARGEST_END for a, b in zip(self.low, self.high, strict=True)):
            raise Malformed("a box needs low <= high, and both within ±1e150")
        steps, lists = each(value, "steps values", partial(by_column, width=self.width), {})
        self.steps = {column: rational(step, "box.steps") for column, step in steps.items()}
        self.values = {column: items(given, "box.values", rational) for column, given in lists.items()}
        self.groups = table(value.get("categorical", []), "box.categorical", index)
        grouped = [column for group in self.groups for column in group]
        named = [*self.steps, *self.values, *grouped]
        if len(set(named) & set(range(self.width))) < len(named) or not all(self.groups):
            raise Malformed("a box describes a column twice, or one that it does not have")
        single = [self._single(column) for column in sorted(set(range(self.width)) - set(grouped))]
        one_hot = [OneHot(group, self.low, self.high) for group in self.groups]
        self.axes: list[Axis] = sorted([*single, *one_hot], key=lambda axis: axis.columns[0])
        columns = [column for axis in self.axes for column in axis.columns]
        self._order = sorted(range(self.width), key=columns.__getitem__)
        rows = each(value, "inequalities equalities", partial(items, read=self._row), [])
        self.inequalities, self.equalities = rows
        self.excluded = {*map(tuple, items(value.get("excluded", []), "box.excluded", self._vector))}

    def _vector(self, value: Any, where: str) -> list[Fraction]:
        if len(found := items(value, where, rational)) != self.width:
            raise Malformed(f"{where} needs one number for each column of the box")
        return found

    def _row(self, value: Any, where: str) -> tuple[list[Fraction], Fraction]:
        """(a, b), for a · x <= b or a · x = b."""
        if len(typed(value, list, where)) != 2:
            raise Malformed(f"{where}: a constraint is a list of coefficients and then a bound")
        return self._vector(value[0], where), rational(value[1], where)

    def _single(self, column: int) -> Axis:
        low, high, values = self.low[column], self.high[column], self.values.get(column)
        if values is not None:
            if values[:1] + values[-1:] != [low, high] or any(a >= b for a, b in pairwise(values)):
                raise Malformed("box.values must rise from the column's low end to its high end")
            return Ordered(column, len(values), values.__getitem__)
        if column not in self.steps and low < high:
            return Continuous(column, low, high)
        step = self.steps.get(column, Fraction(1))
        if not high - low < step * MOST_STEPS:
            raise Malformed("box.steps must be positive, and give a column at most 2^53 values")
        return Ordered(column, (high - low) // step + 1, partial(_stepped, low, step))

    def holds(self, point: list[Fraction]) -> bool:
        """Whether the point is in the box, meets its constraints, and is not excluded."""
        return (
            len(point) == self.width
            and all(axis.holds([point[c] for c in axis.columns]) for axis in self.axes)
            and all(exact_sum(map(mul, a, point)) <= b for a, b in self.inequalities)
            and all(exact_sum(map(mul, a, point)) == b for a, b in self.equalities)
            and tuple(point) not in self.excluded
        )

    def first_cell(self, read: set[int]) -> Cell:
        """A single column that is not `read`, and has no say in what is allowed, is held at its low end."""
        read = read | {c for a, _ in self.inequalities + self.equalities for c in range(self.width) if a[c]}
        read = {*range(self.width)} if self.excluded else read
        return tuple(
            axis.whole if isinstance(axis, OneHot) or axis.columns[0] in read else axis.whole[:1]
            for axis in self.axes
        )

    def point(self, positions: Sequence[Any]) -> list[Fraction]:
        values = [*chain(*(axis.coordinates(at) for axis, at in zip(self.axes, positions, strict=True)))]
        return [values[n] for n in self._order]

    def by_value(self) -> list[Any]:
        constraints = [self.inequalities, self.equalities, self.excluded]
        return [self.low, self.high, self.steps, self.values, self.groups, *constraints]
