"""A box of points as data: a range for each column, of which some columns take only certain values."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from fractions import Fraction
from itertools import islice
from typing import Any

import numpy as np

from certified_gp.domains import linear
from certified_gp.domains.approx_projection import Projection
from certified_gp.domains.levels import Levels, Listed, Steps
from certified_gp.domains.linear import LinearRow, Point, Ranges
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, LimitError, located
from certified_gp.numbers.exact.scalars import (
    brief,
    counted,
    exact,
    exact_text,
    finite,
    nearest_float,
    shorten,
    whole_number,
)

COLUMNS = 2000
LISTED_VALUES = 1_000_000
STEPS = 2**53
MAGNITUDE = 10**150
ROWS = 200
EXCLUDED = 100_000
_FIRST_BRANCHES, _LATER_BRANCHES = 10_000, 200


class Box:
    """The points x with low ≤ x ≤ high in every column. Columns are numbered from 0.

    `integer` lists the columns that take whole numbers only.
    `categorical` lists the categorical variables. A single column takes the whole numbers in its range. A
    list of columns is one-hot: one of them is at its `high`, and the others are at their `low`.
    `steps` maps a column to a spacing, so that it takes low, low + spacing, and so on.
    `values` maps a column to the list of the values that it takes.

    `inequalities` lists pairs (a, b) that mean a · x ≤ b, where a has one number for each column.
    `equalities` lists pairs that mean a · x = b.
    `excluded` lists points that are left out.

    The range of a discrete column shrinks to its least and its greatest value. A box without any point is
    refused. Floats mean their exact binary values, so write a decimal such as "0.1" as a string.
    """

    def __init__(
        self,
        low: Any,
        high: Any,
        *,
        integer: Sequence[int] = (),
        categorical: Sequence[int | Sequence[int]] = (),
        steps: Mapping[int, Any] | None = None,
        values: Mapping[int, Any] | None = None,
        inequalities: Sequence[tuple[Any, Any]] = (),
        equalities: Sequence[tuple[Any, Any]] = (),
        excluded: Any = (),
    ) -> None:
        lows, highs = _ranges(low, high)
        self.dimension = len(lows)
        self.levels: dict[int, Levels] = {}
        groups = []
        for item in _listed("categorical", categorical):
            if hasattr(item, "__iter__") and getattr(item, "ndim", 1) != 0:
                groups.append(tuple(self._claim("categorical", column) for column in item))
                self.levels.update({c: Steps(lows[c], highs[c] - lows[c], 2) for c in groups[-1]})
                if not groups[-1] or any(lows[column] == highs[column] for column in groups[-1]):
                    raise InputError("categorical: a one-hot variable needs columns with low below high")
            else:
                column = self._claim("categorical", item)
                self.levels[column] = _whole_numbers(column, lows[column], highs[column])
        self.one_hot = tuple(groups)
        for item in _listed("integer", integer):
            column = self._claim("integer", item)
            self.levels[column] = _whole_numbers(column, lows[column], highs[column])
        for item, step in _keyed("steps", steps).items():
            column = self._claim("steps", item)
            with located(f"steps of column {column}"):
                self.levels[column] = _stepped(lows[column], highs[column], finite(exact(step)))
        for item, given in _keyed("values", values).items():
            column = self._claim("values", item)
            with located(f"values of column {column}"):
                self.levels[column] = _sorted_values(lows[column], highs[column], given)
        for column, levels in self.levels.items():
            lows[column], highs[column] = levels[0], levels[-1]
        self.low, self.high = tuple(lows), tuple(highs)
        rows = [*self._rows("inequalities", inequalities), *self._rows("equalities", equalities)]
        points = _listed("excluded", excluded, "points")
        with located("excluded"):
            points = list(map(self.point, points))
        self._restrict(rows, points)

    def _rows(self, name: str, given: Any) -> Iterable[LinearRow]:
        for number, pair in enumerate(_listed(name, () if given is None else given, "pairs (a, b)")):
            with located(f"{name}[{number}]"):
                if not isinstance(pair, list | tuple) or len(pair) != 2:
                    raise InputError(f"give a pair (a, b) of coefficients and a bound, not {shorten(pair)}")
                a, b = map(_numbers, pair)
                if len(a) != self.dimension or len(b) != 1:
                    raise InputError(f"give {counted(self.dimension, 'coefficient')} and then one bound")
            yield LinearRow(tuple(a), b[0], name == "equalities")

    def _restrict(self, rows: Sequence[LinearRow], excluded: Sequence[Point]) -> None:
        limits.require_at_most(len(rows), ROWS, "the number of linear constraints")
        limits.require_at_most(len(excluded), EXCLUDED, "the number of excluded points")
        self.rows = tuple(sorted(rows, key=lambda row: row.is_equality))
        self.excluded = frozenset(point for point in excluded if self.rounded(point) == point)
        if self.is_restricted:
            tried = self._branches(self.rounded(self.low), _FIRST_BRANCHES)
            if tried[-1] is None and len(tried) == _FIRST_BRANCHES + len(self.excluded) * 4:
                raise LimitError(f"no point that meets the constraints was found in {len(tried):,} tries")
            if tried[-1] is None:
                raise InputError(
                    "no point of the box meets all the constraints. They are read exactly, so if they hold "
                    'only up to rounding, give decimals as strings, such as "0.1"'
                )
            self._allowed = tried[-1]

    def restricted(self, rows: Sequence[LinearRow] = (), excluded: Sequence[Point] = ()) -> "Box":
        """The same columns, with these constraints and excluded points in place of its own."""
        box = copy(self)
        box._restrict(rows, excluded)
        return box

    @property
    def is_restricted(self) -> bool:
        return bool(self.rows or self.excluded)

    def _claim(self, option: str, item: Any) -> int:
        with located(option):
            column = whole_number(item)
            if not 0 <= column < self.dimension:
                raise InputError(f"there is no column {column}; the columns are 0 to {self.dimension - 1}")
            if column in self.levels:
                raise InputError(f"column {column} is described twice")
        self.levels[column] = Steps(Fraction(0), Fraction(1), 0)
        return column

    def point(self, x: Any) -> tuple[Fraction, ...]:
        """The exact coordinates of a list, array or tensor that holds one point, in the box or not."""
        array = ExactArray.of(x)
        if array.nearest.size != self.dimension or sum(size > 1 for size in array.shape) > 1:
            raise InputError(f"give one point of {counted(self.dimension, 'coordinate')}, not {shorten(x)}")
        return tuple(map(finite, array.reshape(-1).values()))

    def __contains__(self, x: Any) -> bool:
        point = self.point(x)
        return (
            all(low <= value <= high for low, value, high in zip(self.low, point, self.high, strict=True))
            and all(levels[bisect_left(levels, point[c])] == point[c] for c, levels in self.levels.items())
            and all(sum(point[c] == self.high[c] for c in group) == 1 for group in self.one_hot)
            and self.admits(point)
        )

    def admits(self, point: Point) -> bool:
        """Whether a point meets the constraints and is not excluded, in the columns' ranges or not."""
        return point not in self.excluded and all(row.holds(point) for row in self.rows)

    def nearest(self, x: Any) -> Point:
        """The point of the box that x rounds to. A one-hot variable takes its largest column.

        If that breaks a constraint, the result is a point that meets them all exactly. It is close to x if x
        nearly meets them, and otherwise it need not be the very nearest.
        """
        if self.admits(point := self.rounded(x)):
            return point
        movable = np.array([column not in self.levels for column in range(self.dimension)])
        if self.rows and movable.any():
            given = np.array([list(map(nearest_float, point))])
            [moved], _ = Projection(self.rows, self.low, self.high).onto(given, movable)
            point = self.rounded([m if m != g else p for m, g, p in zip(moved, given[0], point, strict=True)])
        found = linear.repaired(point, self._ranges_at(point), self.rows)
        if found is None or found in self.excluded:
            found = self._branches(point, _LATER_BRANCHES)[-1] or self._allowed
        return self.in_floats(found)

    def in_floats(self, point: Point, kind: str = "float64") -> Point:
        """For a point of the box, one next to it whose continuous coordinates are floats, if one is found."""
        close = linear.in_floats(point, self._ranges_at(point), self.rows, kind)
        return next((each for each in close if each in self), point)

    def _ranges_at(self, point: Point) -> Ranges:
        """With the discrete columns held."""
        ends = enumerate(zip(self.low, self.high, strict=True))
        return tuple((point[column],) * 2 if column in self.levels else own for column, own in ends)

    def _branches(self, start: Point, most: int) -> list[Point | None]:
        rows, columns = list(self.rows), range(self.dimension)
        for group in self.one_hot:
            shares = tuple(1 / (self.high[c] - self.low[c]) if c in group else linear.ZERO for c in columns)
            rows.append(LinearRow(shares, LinearRow(shares, Fraction(-1)).excess(self.low), True))
        ranges = tuple(zip(self.low, self.high, strict=True))
        tried = linear.branches(start, ranges, rows, self.levels, self.excluded)
        return list(islice(tried, most + len(self.excluded) * 4))

    def rounded(self, x: Any) -> Point:
        """As `nearest`, but without regard to linear constraints and excluded points."""
        given = self.point(x)
        point = [min(max(v, low), high) for low, v, high in zip(self.low, given, self.high, strict=True)]
        for column, levels in self.levels.items():
            above = bisect_left(levels, point[column])
            below, over = levels[max(above - 1, 0)], levels[above]
            point[column] = below if 2 * point[column] <= below + over else over
        for group in self.one_hot:
            hot = max(group, key=lambda c: (given[c] - self.low[c]) / (self.high[c] - self.low[c]))
            for column in group:
                point[column] = self.high[column] if column == hot else self.low[column]
        return tuple(point)

    def to_dict(self) -> dict[str, Any]:
        """The box as JSON with exact numbers. `Box(**box.to_dict())` is the same box."""
        single = {c: self.levels[c] for c in sorted(set(self.levels).difference(*self.one_hot))}
        rows = [([list(map(exact_text, a)), exact_text(b)], is_equality) for a, b, is_equality in self.rows]
        document = {
            "low": list(map(exact_text, self.low)),
            "high": list(map(exact_text, self.high)),
            "categorical": list(map(list, self.one_hot)),
            "steps": {str(c): exact_text(v.step) for c, v in single.items() if isinstance(v, Steps)},
            "values": {str(c): v.values.to_json() for c, v in single.items() if isinstance(v, Listed)},
            "inequalities": [row for row, is_equality in rows if not is_equality],
            "equalities": [row for row, is_equality in rows if is_equality],
            "excluded": [list(map(exact_text, point)) for point in sorted(self.excluded)],
        }
        return {key: value for key, value in document.items() if value}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Box) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash((self.low, self.high))

    def __repr__(self) -> str:
        ranges = [f"[{brief(low)}, {brief(high)}]" for low, high in zip(self.low, self.high, strict=True)]
        shown = " × ".join(ranges if len(ranges) <= 6 else [*ranges[:5], f"... ({len(ranges)} columns)"])
        more = {
            f"discrete in columns {sorted(self.levels)}": self.levels,
            counted(len(self.rows), "linear constraint"): self.rows,
            counted(len(self.excluded), "excluded point"): self.excluded,
        }
        return f"Box({', '.join([shown, *(words for words, present in more.items() if present)])})"


def _vector(given: Any, limit: int) -> ExactArray:
    array = ExactArray.of(given)
    if len(array.shape) > 1 or array.nearest.size == 0:
        raise InputError("give a number or a flat list of one or more numbers")
    limits.require_at_most(array.nearest.size, limit, "the length of the list")
    return array.reshape(-1)


def _numbers(given: Any) -> list[Fraction]:
    return list(map(finite, _vector(given, COLUMNS).values()))


def _ranges(low: Any, high: Any) -> tuple[list[Fraction], list[Fraction]]:
    """A single number stands for every column."""
    with located("low"):
        lows = _numbers(low)
    with located("high"):
        highs = _numbers(high)
        if 1 < len(lows) != len(highs) > 1:
            raise InputError(f"give one number, or one for each of the {len(lows)} columns, not {len(highs)}")
    lows, highs = (ends * (max(len(lows), len(highs)) // len(ends)) for ends in (lows, highs))
    for column, (least, greatest) in enumerate(zip(lows, highs, strict=True)):
        if least > greatest:
            raise InputError(f"in column {column}, low = {brief(least)} is above high = {brief(greatest)}")
        if max(-least, greatest) > MAGNITUDE:
            raise LimitError(f"column {column} reaches past the limit of ±1e150")
    return lows, highs


def _listed(name: str, given: Any, items: str = "column numbers") -> list[Any]:
    if isinstance(given, str | Mapping) or not hasattr(given, "__iter__"):
        raise InputError(f"{name}: give a list of {items}, not {shorten(given)}")
    return list(given)


def _keyed(name: str, given: Any) -> Mapping[Any, Any]:
    if not isinstance(given, Mapping | None):
        raise InputError(f"{name}: give a dictionary whose keys are column numbers, not {shorten(given)}")
    return given or {}


def _whole_numbers(column: int, low: Fraction, high: Fraction) -> Steps:
    first = Fraction(-(-low // 1))
    if first > high:
        raise InputError(f"column {column} has no whole number between {brief(low)} and {brief(high)}")
    return _stepped(first, high, Fraction(1))


def _stepped(low: Fraction, high: Fraction, step: Fraction) -> Steps:
    if step <= 0:
        raise InputError("the spacing must be positive")
    quotient = (high - low) / step
    # The double 0.1 is a little over a tenth, so ten steps of it from 0 would leave out the end at 1.
    if 0 < -quotient % 1 < Fraction(1, 10**9):
        raise InputError(
            f"steps of {exact_text(step)} just miss the high end, because a float is not the decimal that it "
            'prints as; give the ends and the spacing as strings, such as "0.1"'
        )
    limits.require_at_most(quotient // 1 + 1, STEPS, "the number of values in a column")
    return Steps(low, step, quotient // 1 + 1)


def _sorted_values(low: Fraction, high: Fraction, given: Any) -> Listed:
    array = _vector(given, LISTED_VALUES)
    if array.are_doubles:
        values = Listed(ExactArray(np.unique(array.nearest)))
    else:
        values = Listed(ExactArray.of_numbers(sorted(set(map(finite, array.values())))))
    if values[0] < low or values[-1] > high:
        raise InputError(f"they do not all lie between low = {brief(low)} and high = {brief(high)}")
    return values
