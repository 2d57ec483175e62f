"""Search spaces on their way from the user's terms, through a model's inputs, to what its kernel reads."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, NamedTuple, Self

import numpy as np

from certified_gp.auditing.adapters.common import UnsupportedModelError
from certified_gp.domains.box import Box
from certified_gp.domains.coordinates import Parameters
from certified_gp.domains.domain import Source
from certified_gp.domains.levels import Listed, Steps
from certified_gp.domains.parameters import Category, Label, Parameter, Range, Warp, placed
from certified_gp.domains.restrictions import Restrictions, restrictions_of
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import exact, nearest_float

MOST_LABELS = 2000
_SPREAD_PROBES, _CLOSE_PROBES = 160, 40


class Region(NamedTuple):
    """A space in a model's inputs, with what restricts it and how it is known."""

    space: Parameters
    restrictions: Restrictions
    source: Source

    @classmethod
    def of(cls, box: Box, source: Source = "stated") -> Self:
        return cls(space_of(box), restrictions_of(box), source)


def number_axis(name: Any, bounds: Any, reads: Any, log: bool = False, step: Any = None) -> Range:
    """`reads` are the model's inputs at the two ends. A `step` such as 0.1 means the decimal it prints as."""
    ends = [exact(end) if step is None else Fraction(str(end)) for end in bounds]
    first, last = (exact(float(value)) for value in np.ravel(reads))
    spacing = None if step is None else Fraction(str(step))
    return Range(ends[0], ends[1], (first, last), str(name or ""), log, spacing)


def choice_axis(name: Any, labels: Sequence[Any], reads: Any) -> Category:
    rows = np.array(reads, dtype=float).reshape(len(labels), -1)
    return Category(tuple(map(_label, labels)), ExactArray(rows), str(name or ""))


def _label(value: Any) -> Label:
    """A category as a log can hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    is_plain = isinstance(value, str | int | None) or (isinstance(value, float) and np.isfinite(value))
    return value if is_plain else str(value)


def space_of(box: Box) -> Parameters:
    """For a model that reads the box's own coordinates. A one-hot variable's labels are its columns."""
    groups = {min(group): sorted(group) for group in box.one_hot}
    grouped = {column for group in box.one_hot for column in group}
    axes: list[Parameter] = []
    for column, (low, high) in enumerate(zip(box.low, box.high, strict=True)):
        levels = box.levels.get(column)
        if (group := groups.get(column)) is not None:
            if group[-1] - column >= len(group):
                raise InputError(
                    "candidates: in an audit, the columns of a one-hot variable must be adjacent"
                )
            rows = [[box.high[c] if c == hot else box.low[c] for c in group] for hot in group]
            axes.append(Category(tuple(group), ExactArray.of(rows)))
        elif column in grouped:
            continue
        elif isinstance(levels, Listed):
            axes.append(Category(tuple(map(nearest_float, levels)), levels.values.reshape(-1, 1)))
        else:
            axes.append(
                Range(low, high, (low, high), step=levels.step if isinstance(levels, Steps) else None)
            )
    return tuple(axes)


def with_columns(points: Floats, filled: Mapping[int, float]) -> Floats:
    """With values put in, each at the column that it has in the result."""
    for column, value in sorted(filled.items()):
        points = np.insert(points, column, value, axis=1)
    return points


def with_implied(space: Parameters | None, filled: Mapping[int, float]) -> Parameters | None:
    """The space of the points that `with_columns` makes."""
    if space is None:
        return None
    axes = list(space)
    for column, value in sorted(filled.items()):
        starts = [0, *(columns.stop for _, columns in placed(axes))]
        if column not in starts:
            raise InputError(f"candidates: the fixed column {column} splits a one-hot variable")
        axis = choice_axis(f"column {column}", [value], [value])
        axes.insert(starts.index(column), replace(axis, is_implied=True))
    return tuple(axes)


def approx_inputs(axis: Parameter, shares: Floats) -> Floats:
    """The inputs of the allowed values that lie about these shares of the way along an axis."""
    if isinstance(axis, Category):
        count = len(axis.labels)
        return axis.reads.nearest[np.minimum((shares * count).astype(np.intp), count - 1)]
    low, high, first, last = map(nearest_float, (axis.low, axis.high, *axis.reads))
    if axis.step is not None and low < high:
        step = nearest_float(axis.step)
        values = low * (high / low) ** shares if axis.log else low - step / 2 + shares * (high - low + step)
        values = np.clip(low + step * np.round((values - low) / step), low, high)
        if (first, last) == (low, high):
            return values[:, None]
        shares = np.log(values / low) / np.log(high / low) if axis.log else (values - low) / (high - low)
    inputs: Floats = np.clip(first + shares * (last - first), first, last)[:, None]
    return inputs


def approx_spread(space: Parameters, count: int) -> Floats:
    """A Latin hypercube, which is the same at every call."""
    random = np.random.default_rng(0)
    shares = [(random.permutation(count) + random.random()) / count for _ in space]
    return np.hstack([approx_inputs(axis, each) for axis, each in zip(space, shares, strict=True)])


def approx_with_all_labels(space: Parameters) -> Floats:
    """Points among which each value of each parameter occurs, if it has few enough to be a category."""
    return approx_spread(space, max(1, *map(_label_count, space)))


def _label_count(axis: Parameter) -> int:
    """0 if the values are too many."""
    if isinstance(axis, Category):
        return len(axis.labels)
    count = 1 if axis.low == axis.high else int((axis.high - axis.low) / axis.step) + 1 if axis.step else 0
    return count if count <= MOST_LABELS else 0


def approx_probes(space: Parameters, pick: Floats | None) -> Floats:
    """Where the library is asked for predictions: all over the space, and at many distances from the pick."""
    labels = max((len(axis.labels) for axis in space if isinstance(axis, Category)), default=0)
    spread = approx_spread(space, max(_SPREAD_PROBES, min(labels, MOST_LABELS)))
    if pick is None:
        return _distinct(spread)
    close, closeness = np.tile(pick, (_CLOSE_PROBES, 1)), np.geomspace(1e-3, 0.3, _CLOSE_PROBES)
    for axis, columns in placed(space):
        if isinstance(axis, Range) and axis.step is None:
            column = columns.start
            moved = pick[column] + closeness * (spread[:_CLOSE_PROBES, column] - pick[column])
            close[:, column] = np.clip(moved, nearest_float(axis.reads[0]), nearest_float(axis.reads[1]))
    return _distinct(np.vstack([spread, close]))


def _distinct(points: Floats) -> Floats:
    return points[np.sort(np.unique(points, axis=0, return_index=True)[1])]


def require_inside(space: Parameters, pick: Floats) -> None:
    """Rounding, in float32 too, may have left a pick just outside."""
    for axis, columns in placed(space):
        given = pick[columns]
        if isinstance(axis, Category):
            gap, size = np.abs(axis.reads.nearest - given).max(axis=1).min(), np.abs(axis.reads.nearest).max()
        else:
            first, last = map(nearest_float, axis.reads)
            gap, size = max(first - given[0], given[0] - last), max(abs(first), abs(last))
            if axis.step is not None and first < last:
                gap = abs(_approx_level_near(axis, given[0]) - given[0])
        if gap > 1e-6 * size:
            raise InputError(
                f"chosen: the point is outside the box, in {axis.name or f'column {columns.start}'}"
            )


def _approx_level_near(axis: Range, value: float) -> float:
    low, high, first, last = map(nearest_float, (axis.low, axis.high, *axis.reads))
    share, step = (value - first) / (last - first), nearest_float(axis.step or 0)
    if not axis.log:
        # In `approx_inputs`, the shares also cover half a step beyond each end.
        share = (share * (high - low) + step / 2) / (high - low + step)
    return float(approx_inputs(axis, np.array([share]))[0, 0])


def encoded(
    space: Parameters | None,
    encode: Callable[[Floats], Floats],
    sources: Sequence[int],
    precision: str = "float64",
    warps: Mapping[int, Warp] | None = None,
) -> Parameters | None:
    """The space as the kernel reads it. Column j of `encode`'s result depends on input `sources[j]` alone.

    `warps` has the curve of each input that is not read linearly.
    """
    if space is None:
        return None
    if list(sources) != sorted(sources):
        raise ValueError("the kernel's columns must follow the order of the inputs")
    base = approx_spread(space, 1)

    def through(axis: Parameter, columns: slice) -> Parameter:
        targets = [target for target, source in enumerate(sources) if columns.start <= source < columns.stop]

        def image(inputs: Any) -> Floats:
            rows = np.repeat(base, len(inputs), axis=0)
            rows[:, columns] = inputs
            return encode(rows)[:, targets]

        warp = (warps or {}).get(columns.start)
        if isinstance(axis, Range) and (len(targets) > 1 or (warp and axis.step)):
            axis = _as_choice(axis, columns.start)
        if isinstance(axis, Category):
            return replace(axis, reads=ExactArray(image(axis.reads.nearest)))
        ends = np.array([[nearest_float(end)] for end in axis.reads])
        inputs = np.vstack([ends, approx_inputs(axis, np.array([0.137, 0.571]))])
        reads = image(inputs)[:, 0]
        if not (
            _follows(warp, inputs[:, 0], reads, precision)
            if warp
            else _is_rising_line(inputs[:, 0], reads, precision)
        ):
            raise UnsupportedModelError(
                f"the model does not read column {columns.start} as a rising linear function, so it cannot "
                "be audited on this box; if it rounds that column, declare the column as an integer"
            )
        return replace(axis, reads=(exact(float(reads[0])), exact(float(reads[1]))), warp=warp)

    return tuple(through(axis, columns) for axis, columns in placed(space))


def _is_rising_line(inputs: Floats, reads: Floats, precision: str) -> bool:
    """The first two entries are the ends."""
    if inputs[0] == inputs[1]:
        return True
    slope = (reads[1] - reads[0]) / (inputs[1] - inputs[0])
    room = 64 * np.finfo(precision).eps * (np.abs(reads).max() + abs(slope) * np.abs(inputs).max())
    return bool(slope > 0 and np.abs(reads[0] + slope * (inputs - inputs[0]) - reads).max() <= room)


def _follows(warp: Warp, inputs: Floats, reads: Floats, precision: str) -> bool:
    """The first two entries are the ends."""
    shares = np.array([warp.approx_bent(share) for share in (inputs - inputs[0]) / (inputs[1] - inputs[0])])
    gaps = np.abs(reads[0] + shares * (reads[1] - reads[0]) - reads)
    return bool(reads[0] <= reads[1] and gaps.max() <= np.finfo(precision).eps ** 0.5 * np.abs(reads).max())


def undeclared_category(column: int) -> InputError:
    return InputError(f"candidates: the model reads column {column} as a category, so declare it as one")


def _as_choice(axis: Range, column: int) -> Category:
    """A column that a categorical kernel reads, or one with steps that is warped."""
    if not (count := _label_count(axis)):
        raise undeclared_category(column)
    values: Iterable[Any] = (axis.low + index * (axis.step or 0) for index in range(count))
    labels = [int(value) if value % 1 == 0 else nearest_float(value) for value in values]
    return choice_axis(axis.name, labels, approx_inputs(axis, (np.arange(count) + 0.5) / count))
