"""Linear constraints and excluded points in the user's own values, and what they mean for a kernel.

A kernel may read rounded levels, so that 3 + 7 = 10 fails in its coordinates. What is allowed is therefore
decided in the user's values. The kernel's box gets constraints that are just wide enough to hold all of it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any, Self, TypeAlias

import numpy as np

from certified_gp.domains.box import COLUMNS, Box
from certified_gp.domains.linear import ZERO, LinearRow, Point
from certified_gp.domains.parameters import Category, Label, Parameter, Parameters, Range, box_around, placed
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import each_of

Term: TypeAlias = Fraction | tuple[Fraction, ...]
ACCURACY = Fraction(1, 10**5)
"""A pick may break a constraint by this part of how far the continuous columns can move its left side."""


@dataclass(frozen=True)
class Condition:
    """The sum of the `terms` is at most the `bound`, or else equals it.

    A key is a parameter's position. A number's term is a coefficient, and a choice has one for each label.
    """

    terms: Mapping[int, Term]
    bound: Fraction
    is_equality: bool = False


@dataclass(frozen=True)
class Restrictions:
    """Each `excluded` point has a value or a label for each parameter."""

    conditions: tuple[Condition, ...] = ()
    excluded: tuple[tuple[Label | Fraction, ...], ...] = ()

    def __bool__(self) -> bool:
        return bool(self.conditions or self.excluded)

    @classmethod
    def of(cls, box: Box, parameters: Parameters) -> Self:
        """Those of a box, for `parameters_of(box)`."""
        parts = list(placed(parameters))

        def term(each: Parameter, a: Point) -> Term:
            return tuple(map(LinearRow(a, ZERO).excess, each.rows)) if isinstance(each, Category) else a[0]

        conditions = (
            Condition({p: term(each, a[c]) for p, (each, c) in enumerate(parts) if any(a[c])}, b, is_equality)
            for a, b, is_equality in box.rows
        )
        excluded = (
            tuple(each.named(x[c]) if isinstance(each, Category) else x[c.start] for each, c in parts)
            for x in sorted(box.excluded)
        )
        return cls(tuple(conditions), tuple(excluded))


UNRESTRICTED = Restrictions()


class Allowed:
    """The allowed points of a space. `own` holds exactly them, and `box` holds them as the kernel reads them.

    `own` is a second reading of the parameters that are not implied, in which each condition is linear.
    """

    def __init__(self, parameters: Parameters, restrictions: Restrictions) -> None:
        self._around, conditions = box_around(parameters), restrictions.conditions
        self._given = [(each, columns) for each, columns in placed(parameters) if not each.is_implied]
        for condition in conditions:
            self._require_fit(condition)
        summed = {position for condition in conditions for position in condition.terms}
        own = tuple(_own_reading(each, p in summed) for p, (each, _) in enumerate(self._given))
        self._own = list(placed(own))
        excluded = list(filter(None, map(self._of_values, restrictions.excluded)))
        self.own = box_around(own).restricted(list(map(self._own_row, conditions)), excluded)
        wider = [row for condition in conditions for row in self._kernel_rows(condition)]
        # If the kernel reads two of the user's points alike, the other one may still be allowed.
        are_apart = excluded and all(len(set(each.rows)) == len(each.rows) for each in parameters)
        self.box = self._around.restricted(wider, [*map(self.read, self.own.excluded)] if are_apart else ())

    def _require_fit(self, condition: Condition) -> None:
        for position, term in condition.terms.items():
            if not 0 <= position < len(self._given):
                raise InputError(f"linear constraints: there is no parameter {position}")
            each = self._given[position][0]
            name, length = each.name or f"parameter {position}", len(term) if isinstance(term, tuple) else 0
            if length != (each.count if isinstance(each, Category) else 0):
                raise InputError(
                    f"linear constraints: {name} takes a number, or one for each label of a choice"
                )
            if isinstance(each, Range) and not each.is_linear:
                how = "reads the logarithm of" if each.log else "warps"
                raise InputError(f"linear constraints: the model {how} {name}, which bends them")

    def _own_row(self, condition: Condition) -> LinearRow:
        coefficients = [ZERO] * self._own[-1][1].stop
        for position, term in condition.terms.items():
            coefficients[self._own[position][1]] = term if isinstance(term, tuple) else [term]
        return LinearRow(tuple(coefficients), condition.bound, condition.is_equality)

    def _kernel_rows(self, condition: Condition) -> list[LinearRow]:
        """Each term is a linear function of what the kernel reads, plus a rest whose range is known."""
        coefficients, least, most = [ZERO] * self._around.dimension, ZERO, ZERO
        for position, term in condition.terms.items():
            each, columns = self._given[position]
            pairs = _knots(each, term)
            coefficients[columns] = slopes = self._slopes(pairs, range(columns.start, columns.stop))
            rests = [-LinearRow(slopes, value).excess(read) for read, value in pairs]
            least, most = least + min(rests), most + max(rests)
        a, bound = tuple(coefficients), condition.bound
        if not condition.is_equality or least == most:
            return [LinearRow(a, bound - least, condition.is_equality)]
        return [LinearRow(a, bound - least), LinearRow(tuple(-value for value in a), most - bound)]

    def _slopes(self, pairs: list[tuple[Point, Fraction]], columns: range) -> Point:
        low, high = self._around.low, self._around.high
        if tuple(columns) in self._around.one_hot:
            hot = {c: value for read, value in pairs for c in columns if read[c - columns.start] == high[c]}
            return tuple(hot[c] / (high[c] - low[c]) for c in columns)
        (first, start), (last, end) = min(pairs), max(pairs)
        slope = (end - start) / (last[0] - first[0]) if len(columns) == 1 and first < last else ZERO
        return (slope,) * len(columns)

    def _of_values(self, given: Sequence[Label | Fraction]) -> Point | None:
        """None if they are the values of no point of the space."""
        if len(given) != len(self._own):
            raise InputError(f"excluded: a point needs a value for {each_of(len(self._own), 'parameter')}")
        point: list[Fraction] = []
        for (each, _), label in zip(self._own, given, strict=True):
            if (value := each.value_of(label)) is None:
                return None
            point += each.reading_at(value)
        return tuple(point)

    def as_own(self, point: Point) -> Point:
        """From the kernel's coordinates to those of `own`, for the nearest point of the space."""
        pairs = zip(self._given, self._own, strict=True)
        return tuple(x for (each, c), (own, _) in pairs for x in _converted(point[c], each, own))

    def read(self, own: Point) -> Point:
        """The reverse of `as_own`."""
        point = list(self._around.low)
        for (each, columns), (twin, others) in zip(self._given, self._own, strict=True):
            point[columns] = _converted(own[others], twin, each)
        return self._around.rounded(point)

    def nameable(self, point: Point) -> Point:
        """An allowed point, moved so that it stays allowed when the user's values are written as doubles."""
        own = self.as_own(point)
        return self.read(self.own.in_floats(own)) if own in self.own and self.read(own) == point else point

    def broken_by(self, point: Point, rounding: Fraction) -> Fraction | None:
        """By how much a pick breaks a condition, if that is more than an optimiser may."""
        box, own = self.own, self.as_own(point)
        rooms = [
            rounding * max(-low, high) + ACCURACY * (high - low) * (column not in box.levels)
            for column, (low, high) in enumerate(zip(box.low, box.high, strict=True))
        ]
        for row in box.rows:
            if (excess := abs(row.excess(own)) if row.is_equality else row.excess(own)) > row.weight(rooms):
                return excess
        return None


def _own_reading(each: Parameter, is_summed: bool) -> Parameter:
    """A number is read as it is, and a choice as one-hot if it is in a condition, or else as an index.

    A continuous number on a curved scale stays as it is, since it would be rounded on the way there and back.
    """
    if isinstance(each, Category):
        limits.require_at_most(each.count * is_summed, COLUMNS, "the number of constrained labels")
        codes = np.eye(each.count) if is_summed else np.arange(each.count)[:, None]
        return replace(each, reads=ExactArray.of(codes))
    ends = each.low, each.high
    return Range(*ends, ends, step=each.step) if each.is_linear or each.step else each


def _converted(x: Point, source: Parameter, target: Parameter) -> Point:
    return x if source is target else target.reading_at(source.value_at(x))


def _knots(each: Parameter, term: Any) -> list[tuple[Point, Fraction]]:
    """What the kernel reads and the term there, at enough values that the rest lie on lines between them."""
    if isinstance(each, Category):
        return list(zip(each.rows, term, strict=True))
    values = each.values if each.is_listed else (each.low, each.high)
    return [(each.reading_at(value), term * value) for value in values]
