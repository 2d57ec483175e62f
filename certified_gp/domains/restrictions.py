"""Linear constraints and excluded points in the user's own values, and what they mean for a kernel.

A kernel may read rounded levels, so that 3 + 7 = 10 fails in its coordinates. What is allowed is therefore
decided in the user's values. The kernel's box gets constraints that are just wide enough to hold all of it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

from certified_gp.domains import coordinates
from certified_gp.domains.box import COLUMNS, Box
from certified_gp.domains.coordinates import Parameters
from certified_gp.domains.levels import Listed
from certified_gp.domains.linear import ZERO, Point, Row
from certified_gp.domains.parameters import Category, Label, Parameter, Range, is_implied, placed
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import exact, finite, nearest_float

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


UNRESTRICTED = Restrictions()


def restrictions_of(box: Box) -> Restrictions:
    """For the parameters of `space_of(box)`."""
    groups = {min(group): sorted(group) for group in box.one_hot}
    firsts = sorted(set(range(box.dimension)).difference(*(group[1:] for group in groups.values())))

    def term(a: Point, column: int) -> Term:
        if group := groups.get(column):
            cold = sum(a[c] * box.low[c] for c in group)
            return tuple(cold + a[c] * (box.high[c] - box.low[c]) for c in group)
        levels = box.levels.get(column)
        return tuple(a[column] * value for value in levels) if isinstance(levels, Listed) else a[column]

    def value(x: Point, column: int) -> Label | Fraction:
        if group := groups.get(column):
            return next(c for c in group if x[c] == box.high[c])
        return nearest_float(x[column]) if isinstance(box.levels.get(column), Listed) else x[column]

    conditions = (
        Condition(
            {p: term(a, c) for p, c in enumerate(firsts) if any(a[k] for k in groups.get(c, [c]))},
            bound,
            is_equality,
        )
        for a, bound, is_equality in box.rows
    )
    return Restrictions(
        tuple(conditions), tuple(tuple(value(x, c) for c in firsts) for x in sorted(box.excluded))
    )


class Allowed:
    """The allowed points of a space. `own` holds exactly them, and `box` holds them as the kernel reads them.

    In `own`, a number has its value, or its kernel's coordinate if it is continuous on a logarithmic scale. A
    choice is one-hot if it is in a condition, and otherwise the index of its label.
    """

    def __init__(self, space: Parameters, restrictions: Restrictions) -> None:
        self._space, self._around = space, coordinates.box_around(space)
        restrictions = _with_implied(space, restrictions)
        for condition in restrictions.conditions:
            _require_fit(space, condition)
        self._summed = {position for condition in restrictions.conditions for position in condition.terms}
        widths = [
            len(a.labels) if isinstance(a, Category) and p in self._summed else 1 for p, a in enumerate(space)
        ]
        limits.require_at_most(sum(widths), COLUMNS, "the number of parameters and of constrained labels")
        self._columns = [slice(*ends) for ends in pairwise(accumulate(widths, initial=0))]
        rows = [self._own_row(condition) for condition in restrictions.conditions]
        excluded = list(filter(None, map(self._of_values, restrictions.excluded)))
        self.own = self._own_box().restricted(rows, excluded)
        wider = [row for condition in restrictions.conditions for row in self._kernel_rows(condition)]
        self.box = self._around.restricted(wider, self._wholly_excluded())

    def _own_box(self) -> Box:
        ends: list[tuple[Any, Any]] = []
        discrete: dict[str, Any] = {"categorical": [], "steps": {}}
        for position, (axis, columns) in enumerate(zip(self._space, self._columns, strict=True)):
            if isinstance(axis, Range):
                ends.append(axis.reads if _is_curved(axis) else (axis.low, axis.high))
                discrete["steps"] |= {columns.start: axis.step} if axis.step else {}
            elif position in self._summed:
                ends += [(0, 1)] * len(axis.labels)
                discrete["categorical"].append(range(columns.start, columns.stop))
            else:
                ends.append((0, len(axis.labels) - 1))
                discrete["steps"][columns.start] = 1
        return Box(*zip(*ends, strict=True), **discrete)

    def _own_row(self, condition: Condition) -> Row:
        coefficients = [ZERO] * self._columns[-1].stop
        for position, term in condition.terms.items():
            coefficients[self._columns[position]] = map(_exact, term if isinstance(term, tuple) else [term])
        return Row(tuple(coefficients), _exact(condition.bound), condition.is_equality)

    def _kernel_rows(self, condition: Condition) -> list[Row]:
        """Each term is a linear function of what the kernel reads, plus a rest whose range is known."""
        coefficients, least, most = [ZERO] * self._around.dimension, ZERO, ZERO
        for position, (axis, columns) in enumerate(placed(self._space)):
            if (term := condition.terms.get(position)) is not None:
                pairs = _samples(axis, term)
                coefficients[columns] = slopes = self._slopes(pairs, columns)
                rests = [-Row(slopes, value).excess(read) for read, value in pairs]
                least, most = least + min(rests), most + max(rests)
        a, bound = tuple(coefficients), _exact(condition.bound)
        if not condition.is_equality or least == most:
            return [Row(a, bound - least, condition.is_equality)]
        return [Row(a, bound - least), Row(tuple(-value for value in a), most - bound)]

    def _slopes(self, pairs: list[tuple[Point, Fraction]], columns: slice) -> Point:
        box, own = self._around, range(columns.start, columns.stop)
        if tuple(own) in box.one_hot:
            hot = {
                c: value for read, value in pairs for c, x in zip(own, read, strict=True) if x == box.high[c]
            }
            return tuple(hot[c] / (box.high[c] - box.low[c]) for c in own)
        (first, start), (last, end) = min(pairs), max(pairs)
        slope = (end - start) / (last[0] - first[0]) if len(own) == 1 and first < last else ZERO
        return (slope,) * len(own)

    def _wholly_excluded(self) -> list[Point]:
        """If the kernel reads two of the user's points alike, the other one may still be allowed."""
        samples = map(coordinates.sample_readings, self._space if self.own.excluded else ())
        alike = any(len(set(each)) < len(each) for each in samples)
        return [] if alike else list(map(self.read, self.own.excluded))

    def _label(self, position: int, axis: Category, index: int) -> list[Fraction]:
        spread = position in self._summed
        return [Fraction(i == index) for i in range(len(axis.labels))] if spread else [Fraction(index)]

    def _of_values(self, values: Sequence[Label | Fraction]) -> Point | None:
        """None if the values are those of no point of the space."""
        if len(values) != len(self._space):
            raise InputError(f"excluded: a point needs a value for each of the {len(self._space)} parameters")
        point: list[Fraction] = []
        for position, (axis, given) in enumerate(zip(self._space, values, strict=True)):
            if isinstance(axis, Category):
                label = nearest_float(given) if isinstance(given, Fraction) else given
                if label not in axis.labels:
                    return None
                point += self._label(position, axis, axis.labels.index(label))
            elif (value := coordinates.allowed_value(axis, _exact(given))) is not None:
                point.append(coordinates.coordinate_of(axis, value) if _is_curved(axis) else value)
            else:
                return None
        return tuple(point)

    def as_own(self, point: Point) -> Point:
        """From the kernel's coordinates to those of `own`, for the nearest point of the space."""
        own: list[Fraction] = []
        for position, (axis, columns) in enumerate(placed(self._space)):
            if isinstance(axis, Category):
                own += self._label(position, axis, coordinates.nearest_label(axis, point[columns]))
            else:
                x = point[columns.start]
                own.append(x if _is_curved(axis) else coordinates.value_at(axis, x))
        return tuple(own)

    def read(self, own: Point) -> Point:
        """The reverse of `as_own`."""
        point: list[Fraction] = []
        for position, (axis, columns) in enumerate(zip(self._space, self._columns, strict=True)):
            x = own[columns.start]
            if isinstance(axis, Category):
                point += axis.reads.row(own[columns].index(1) if position in self._summed else int(x))
            else:
                point.append(x if _is_curved(axis) else coordinates.coordinate_of(axis, x))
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


def _with_implied(space: Parameters, given: Restrictions) -> Restrictions:
    """The same restrictions, with the implied parameters counted too."""
    places = dict(enumerate(position for position, axis in enumerate(space) if not is_implied(axis)))
    conditions = (
        replace(each, terms={places.get(p, len(space)): term for p, term in each.terms.items()})
        for each in given.conditions
    )
    excluded = list(given.excluded)
    for position, axis in enumerate(space):
        if isinstance(axis, Category) and axis.is_implied:
            excluded = [(*point[:position], *axis.labels, *point[position:]) for point in excluded]
    return Restrictions(tuple(conditions), tuple(excluded))


def _exact(value: Any) -> Fraction:
    return finite(exact(value))


def _is_curved(axis: Range) -> bool:
    return (axis.log or axis.warp is not None) and axis.step is None


def _samples(axis: Parameter, term: Any) -> list[tuple[Point, Fraction]]:
    """What the kernel reads and the term there, at enough values that the rest lie on lines between them."""
    if isinstance(axis, Category):
        return [(axis.reads.row(index), _exact(value)) for index, value in enumerate(term)]
    return [((read,), _exact(term) * value) for value, read in coordinates.knots(axis)]


def _require_fit(space: Parameters, condition: Condition) -> None:
    for position, term in condition.terms.items():
        if not 0 <= position < len(space):
            raise InputError(f"linear constraints: there is no parameter {position}")
        axis = space[position]
        name = axis.name or f"parameter {position}"
        if (len(term) if isinstance(term, tuple) else None) != (
            len(axis.labels) if isinstance(axis, Category) else None
        ):
            raise InputError(f"linear constraints: {name} takes a number, or one for each label of a choice")
        if isinstance(axis, Range) and axis.log:
            raise InputError(f"linear constraints: the model reads the logarithm of {name}, which bends them")
        if isinstance(axis, Range) and axis.warp:
            raise InputError(f"linear constraints: the model warps {name}, which bends them")
