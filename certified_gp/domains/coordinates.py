"""Points of a search space: as the kernel reads them, as the user names them, and as a `Box`."""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from certified_gp.domains.box import Box
from certified_gp.domains.linear import Point as Point
from certified_gp.domains.parameters import Category, Label, Parameter, Range, placed
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.scalars import finite, nearest_float

Parameters: TypeAlias = tuple[Parameter, ...]

# A parameter with more values than this is not listed value by value.
_MOST_LISTED = 4096
# A coordinate that is more than this part of a step from a value is not a rounding of it.
_PART_OF_A_STEP = Fraction(1, 100)


def as_seen(space: Parameters, points: ExactArray, rounding: Fraction) -> tuple[Parameter, ...]:
    """The space in which a value that one of the `points` has is read just as the first such point reads it.

    Without noise, a score can jump at an observed point, so a value that we rounded otherwise than the
    library did could score far more than any real one. `rounding` is relative to the axis's coordinates.
    """
    axes: list[Parameter] = []
    for axis, columns in placed(space):
        if isinstance(axis, Range) and (count := _step_count(axis)) and not axis.is_read_as_it_is:
            room, seen = rounding * max(abs(finite(end)) for end in axis.reads), dict[int, Fraction]()
            for coordinate in dict.fromkeys(map(finite, points.take(np.s_[:, columns.start]).values())):
                step = _nearest_step(axis, coordinate)
                gap = abs(coordinate - _level(axis, step))
                if 0 < step < count and gap <= min(room, _PART_OF_A_STEP * _spacing(axis, step)):
                    seen.setdefault(step, coordinate)
            axis = replace(axis, seen=seen)
        axes.append(axis)
    return tuple(axes)


def stray_column(
    space: Parameters, box: Box, point: Point, rounding: Fraction
) -> tuple[int, Fraction] | None:
    """A column in which the point is too far from the space to be a rounding of it, and the nearest value.

    `box` is the box around the space. A transform of the inputs can magnify the library's own `rounding`.
    """
    nearest = snapped(space, box.rounded(point))
    for axis, columns in placed(space):
        for column in range(columns.start, columns.stop):
            size, side = max(-box.low[column], box.high[column]), box.high[column] - box.low[column]
            if isinstance(axis, Category) and _names_its_columns(axis, columns):
                room = Fraction(0)  # a point between the codes of a box's one-hot variable has no name
            elif isinstance(axis, Category):
                values = set(map(finite, axis.reads.take(np.s_[:, column - columns.start]).values()))
                gaps = (abs(value - nearest[column]) for value in values - {nearest[column]})
                room = _PART_OF_A_STEP * min(gaps, default=size / 1000)
            elif _step_count(axis):
                room = _PART_OF_A_STEP * _spacing(axis, _nearest_step(axis, point[column]))
            else:
                room = min(size / 10**5, _PART_OF_A_STEP * (side or size))
            if abs(point[column] - nearest[column]) > max(room, rounding * size):
                return column, nearest[column]
    return None


def fills_box(space: Parameters, box: Box) -> bool:
    """Whether every point of the box around the space is one of the space."""
    return all(
        columns.start in box.levels or box.low[columns] == box.high[columns]
        for axis, columns in placed(space)
        if isinstance(axis, Category) or _step_count(axis)
    )


def box_around(space: Parameters) -> Box:
    """A box that holds the space, in the kernel's coordinates. `snapped` leads back into the space.

    The two are equal, except for a logarithmic parameter with very many steps, and a choice that fills
    several columns but is not one-hot. The box has a whole range for those.
    """
    low: list[Fraction] = []
    high: list[Fraction] = []
    discrete: dict[str, Any] = {"categorical": [], "steps": {}, "values": {}}
    for axis, columns in placed(space):
        if isinstance(axis, Category):
            rows = [axis.reads.row(index) for index in range(len(axis.labels))]
            least, most = (tuple(map(end, zip(*rows, strict=True))) for end in (min, max))
            if axis.width == 1:
                discrete["values"][columns.start] = [row[0] for row in rows]
            elif set(rows) == set(_one_hot(least, most)) and len(set(rows)) == axis.width:
                discrete["categorical"].append(range(columns.start, columns.stop))
        else:
            least, most = ((finite(end),) for end in axis.reads)
            count = _step_count(axis)
            if 0 < count <= _MOST_LISTED and not axis.is_read_as_it_is:
                discrete["values"][columns.start] = [_level(axis, step) for step in range(count + 1)]
            elif count and not axis.log:
                discrete["steps"][columns.start] = (most[0] - least[0]) / count
        low += least
        high += most
    return Box(low, high, **discrete)


def _one_hot(least: Point, most: Point) -> Iterator[Point]:
    """Nothing, if a column is constant."""
    if all(low < high for low, high in zip(least, most, strict=True)):
        yield from ((*least[:hot], most[hot], *least[hot + 1 :]) for hot in range(len(least)))


def snapped(space: Parameters, point: Point) -> Point:
    """The point of the space that is nearest to a point of `box_around(space)`."""
    coordinates: list[Fraction] = []
    for axis, columns in placed(space):
        if isinstance(axis, Category):
            coordinates += axis.reads.row(nearest_label(axis, point[columns]))
        elif _step_count(axis):
            coordinates.append(_level(axis, _nearest_step(axis, point[columns.start])))
        else:
            coordinates.append(point[columns.start])
    return tuple(coordinates)


def named(space: Parameters, point: Point) -> tuple[Label, ...]:
    """The user's value of each parameter at a point. A number is rounded to a float or a whole number."""
    values: list[Label] = []
    for axis, columns in placed(space):
        if isinstance(axis, Category):
            index = nearest_label(axis, point[columns])
            # A number between the listed ones is named where it is, since that is where it is scored.
            is_between = axis.is_read_as_it_is and axis.reads.row(index) != point[columns]
            values.append(nearest_float(point[columns.start]) if is_between else axis.labels[index])
        elif axis.is_read_as_it_is:
            # Nothing was rounded on the way to the kernel, so a point outside is named where it is.
            value, whole = point[columns.start], axis.step is not None and axis.step % 1 == axis.low % 1 == 0
            values.append(int(value) if whole and value % 1 == 0 else nearest_float(value))
        elif axis.step is None:
            values.append(nearest_float(_approx_value(axis, point[columns.start])))
        else:
            first, step = finite(axis.low), finite(axis.step)
            value = first + step * _nearest_step(axis, point[columns.start])
            values.append(int(value) if first.denominator == step.denominator == 1 else nearest_float(value))
    return tuple(values)


def value_at(axis: Range, coordinate: Fraction) -> Fraction:
    """The user's allowed number that is nearest to a coordinate."""
    if axis.step is None:
        return _approx_value(axis, coordinate)
    return finite(axis.low + axis.step * _nearest_step(axis, coordinate))


def allowed_value(axis: Range, value: Fraction) -> Fraction | None:
    """The allowed number of which this is a rounding, if there is one."""
    if axis.step is not None:
        step = finite(axis.step)
        level = finite(axis.low) + step * round((value - finite(axis.low)) / step)
        if abs(level - value) > step / 10**6:
            return None
        value = level
    return value if axis.low <= value <= axis.high else None


def coordinate_of(axis: Range, value: Fraction) -> Fraction:
    """What the kernel reads at an allowed number."""
    if axis.reads[0] == axis.reads[1]:
        return finite(axis.reads[0])
    if axis.step is not None:
        return _level(axis, int((value - axis.low) / axis.step))
    share = (
        _approx_log_share(axis, value) if axis.log else finite((value - axis.low) / (axis.high - axis.low))
    )
    return _between(*axis.reads, Fraction(axis.warp.approx_bent(float(share))) if axis.warp else share)


def knots(axis: Range) -> list[tuple[Fraction, Fraction]]:
    """On a linear scale, numbers and their coordinates in `box_around`. All others lie on lines between."""
    count = _step_count(axis)
    if not 0 < count <= _MOST_LISTED or axis.is_read_as_it_is:
        return [(finite(axis.low), finite(axis.reads[0])), (finite(axis.high), finite(axis.reads[1]))]
    return [(_between(axis.low, axis.high, Fraction(n, count)), _level(axis, n)) for n in range(count + 1)]


def sample_readings(axis: Parameter) -> list[Point]:
    """What the kernel reads at some of the user's values. If any two are read alike, so are two of these."""
    if isinstance(axis, Category):
        return [axis.reads.row(index) for index in range(len(axis.labels))]
    if axis.step and (count := int((axis.high - axis.low) / axis.step)) <= _MOST_LISTED:
        return [(coordinate_of(axis, finite(axis.low + axis.step * n)),) for n in range(count + 1)]
    return [(finite(end),) for end in axis.reads[: 1 + (axis.low < axis.high)]]


def nearest_label(axis: Category, coordinates: Point) -> int:
    rows = [axis.reads.row(index) for index in range(len(axis.labels))]
    if coordinates in rows:
        return rows.index(coordinates)
    return int(np.abs(axis.reads.nearest - list(map(nearest_float, coordinates))).sum(axis=1).argmin())


def _step_count(axis: Range) -> int:
    """The number of steps from one end to the other. It is 0 if the parameter is continuous or fixed."""
    return (
        0 if axis.step is None or axis.reads[0] == axis.reads[1] else int((axis.high - axis.low) / axis.step)
    )


def _level(axis: Range, step: int) -> Fraction:
    """What the kernel reads after so many steps. A level that a library computes is a double."""
    if step in axis.seen:
        return axis.seen[step]
    count = _step_count(axis)
    share = Fraction(step, count)
    if axis.log and 0 < step < count:
        share = _approx_log_share(axis, _between(axis.low, axis.high, share))
    level = _between(*axis.reads, share)
    if 0 < step < count and (axis.log or count <= _MOST_LISTED) and not axis.is_read_as_it_is:
        level = Fraction(nearest_float(level))
    return min(max(level, finite(axis.reads[0])), finite(axis.reads[1]))


def _spacing(axis: Range, step: int) -> Fraction:
    """How far a level is from the next one, or the last level from the one before it."""
    lower = min(step, _step_count(axis) - 1)
    return _level(axis, lower + 1) - _level(axis, lower)


def _nearest_step(axis: Range, coordinate: Fraction) -> int:
    return round((_approx_value(axis, coordinate) - finite(axis.low)) / finite(axis.step or Fraction(1)))


def _approx_log_share(axis: Range, value: Fraction) -> Fraction:
    return Fraction(math.log(value / axis.low) / math.log(axis.high / axis.low))


def _approx_value(axis: Range, coordinate: Fraction) -> Fraction:
    """The user's number at a coordinate, kept within the bounds. It is exact on a linear scale."""
    low, high, share = (
        finite(axis.low),
        finite(axis.high),
        min(max(_share(axis, coordinate), Fraction(0)), Fraction(1)),
    )
    if axis.warp and 0 < share < 1:
        share = Fraction(axis.warp.approx_straightened(float(share)))
    if axis.log and 0 < share < 1:
        return min(low * Fraction(math.pow(high / low, share)), high)
    return _between(low, high, share)


def _share(axis: Range, coordinate: Fraction) -> Fraction:
    start, end = map(finite, axis.reads)
    return Fraction(0) if start == end else (coordinate - start) / (end - start)


def _between(start: Fraction | float, end: Fraction | float, share: Fraction) -> Fraction:
    return finite(start + (end - start) * share)


def _names_its_columns(axis: Category, columns: slice) -> bool:
    return axis.width > 1 and axis.labels == tuple(range(columns.start, columns.stop))
