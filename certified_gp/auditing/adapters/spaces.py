"""Search spaces on their way from the user's terms, through a model's inputs, to what its kernel reads."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp.auditing.adapters.common import UnsupportedModelError
from certified_gp.domains.axes import approx_doubles
from certified_gp.domains.parameters import (
    Category,
    Label,
    Parameter,
    Parameters,
    Range,
    Warp,
    labels_of,
    placed,
)
from certified_gp.numbers.exact.arrays import ExactArray, Floats
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import exact, finite

MOST_LABELS = 2000
_SPREAD_PROBES, _CLOSE_PROBES = 160, 40


def range_of(name: Any, bounds: Any, reads: Any, log: bool = False, step: Any = None) -> Range:
    """`reads` are the model's inputs at the two ends. A `step` such as 0.1 means the decimal it prints as."""
    low, high = (finite(exact(end)) if step is None else Fraction(str(end)) for end in bounds)
    first, last = (finite(exact(float(value))) for value in np.ravel(reads))
    return Range(low, high, (first, last), str(name or ""), log, step and Fraction(str(step)))


def category_of(name: Any, labels: Sequence[Any], reads: Any) -> Category:
    rows = np.array(reads, dtype=float).reshape(len(labels), -1)
    return Category(tuple(map(_label, labels)), ExactArray(rows), str(name or ""))


def _label(value: Any) -> Label:
    """A category as a log can hold it."""
    value = value.item() if isinstance(value, np.generic) else value
    is_plain = isinstance(value, str | int | None) or (isinstance(value, float) and np.isfinite(value))
    return value if is_plain else str(value)


def with_columns(points: Floats, filled: Mapping[int, float]) -> Floats:
    """With values put in, each at the column that it has in the result."""
    for column, value in sorted(filled.items()):
        points = np.insert(points, column, value, axis=1)
    return points


def with_implied(space: Parameters | None, filled: Mapping[int, float]) -> Parameters | None:
    """The space of the points that `with_columns` makes."""
    if space is None:
        return None
    found = list(space)
    for column, value in sorted(filled.items()):
        starts = [0, *(columns.stop for _, columns in placed(found))]
        if column not in starts:
            raise InputError(f"candidates: the fixed column {column} splits a one-hot variable")
        fixed = category_of(f"column {column}", [value], [value])
        found.insert(starts.index(column), replace(fixed, is_implied=True))
    return tuple(found)


def approx_spread(space: Parameters, count: int) -> Floats:
    """A Latin hypercube, which is the same at every call."""
    random = np.random.default_rng(0)
    return np.hstack(
        [p.approx_readings((random.permutation(count) + random.random()) / count) for p in space]
    )


def approx_with_all_labels(space: Parameters) -> Floats:
    """Points among which each value of each parameter occurs, if it has few enough to be a category."""
    counts = (each.count for each in space if isinstance(each, Category) or each.count <= MOST_LABELS)
    return approx_spread(space, int(max(counts, default=1)))


def approx_probes(space: Parameters, pick: Floats | None) -> Floats:
    """Where the library is asked for predictions: all over the space, and at many distances from the pick."""
    labels = max((each.count for each in space if isinstance(each, Category)), default=0)
    points = approx_spread(space, max(_SPREAD_PROBES, min(labels, MOST_LABELS)))
    if pick is not None:
        close, closeness = np.tile(pick, (_CLOSE_PROBES, 1)), np.geomspace(1e-3, 0.3, _CLOSE_PROBES)
        moved = pick + closeness[:, None] * (points[:_CLOSE_PROBES] - pick)
        for each, columns in placed(space):
            if isinstance(each, Range) and each.step is None:
                close[:, columns] = np.clip(moved[:, columns], *approx_doubles(each.reads))
        points = np.vstack([points, close])
    return points[np.sort(np.unique(points, axis=0, return_index=True)[1])]


def require_inside(space: Parameters, pick: Floats) -> None:
    """Rounding, in float32 too, may have left a pick just outside."""
    for each, columns in placed(space):
        near = approx_doubles(each.snapped(tuple(map(Fraction, pick[columns]))))
        if np.abs(pick[columns] - near).max() > 1e-6 * each.magnitude:
            name = each.name or f"column {columns.start}"
            raise InputError(f"chosen: the point is outside the box, in {name}")


def encoded(
    space: Parameters,
    encode: Callable[[Floats], Floats],
    sources: Sequence[int],
    precision: str,
    warps: Mapping[int, Warp],
) -> Parameters:
    """The space as the kernel reads it. Column j of `encode`'s result depends on input `sources[j]` alone.

    The sources rise, and `warps` has the curve of each input that is not read linearly.
    """
    base = approx_spread(space, 1)

    def through(each: Parameter, columns: slice) -> Parameter:
        targets = [target for target, source in enumerate(sources) if columns.start <= source < columns.stop]

        def image(inputs: Floats) -> Floats:
            rows = np.repeat(base, len(inputs), axis=0)
            rows[:, columns] = inputs
            return encode(rows)[:, targets]

        warp = warps.get(columns.start)
        if isinstance(each, Range) and (len(targets) > 1 or (warp and each.step)):
            # A categorical kernel reads it, or its steps are warped.
            if (count := each.count) > MOST_LABELS:
                raise undeclared_category(columns.start)
            middles = (np.arange(count) + 0.5) / count
            each = category_of(each.name, labels_of(each), each.approx_readings(middles))
        if isinstance(each, Category):
            return replace(each, reads=ExactArray(image(each.reads.nearest)))
        inputs = np.append(approx_doubles(each.reads), each.approx_readings(np.array([0.137, 0.571])))
        reads = image(inputs[:, None])[:, 0]
        if not _follows(warp, inputs, reads, np.finfo(precision).eps):
            raise UnsupportedModelError(
                f"the model does not read column {columns.start} as a rising linear function, so it cannot "
                "be audited on this box; if it rounds that column, declare the column as an integer"
            )
        return replace(each, reads=(finite(exact(reads[0])), finite(exact(reads[1]))), warp=warp)

    return tuple(through(*pair) for pair in placed(space))


def _follows(warp: Warp | None, inputs: Floats, reads: Floats, epsilon: Any) -> bool:
    """Whether the `reads` lie on the warp's curve, or else on a rising line. The first two are the ends."""
    side, rise, size = inputs[1] - inputs[0], reads[1] - reads[0], np.abs(reads).max()
    if not side:
        return True
    shares, room = (inputs - inputs[0]) / side, 64 * epsilon * (size + rise / side * np.abs(inputs).max())
    if warp:
        shares, room = np.array(list(map(warp.approx_bent, shares))), epsilon**0.5 * size
    return bool((rise >= 0 if warp else rise > 0) and np.abs(reads[0] + shares * rise - reads).max() <= room)


def undeclared_category(column: int) -> InputError:
    return InputError(f"candidates: the model reads column {column} as a category, so declare it as one")
