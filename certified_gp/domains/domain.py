"""The points that could be picked: a list of them, or a whole space."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from certified_gp.domains import coordinates
from certified_gp.domains.box import Box
from certified_gp.domains.coordinates import Parameters, Point
from certified_gp.domains.parameters import Category, Label, Parameter, Range, is_implied, outline, placed
from certified_gp.domains.restrictions import UNRESTRICTED, Allowed, Restrictions
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Mask
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import finite, nearest_float

Source: TypeAlias = Literal["read", "stated", "assumed", "enclosing"]
UNMAPPED = (
    "each output needs the same space and warps, though its kernel may scale them otherwise, and the first "
    "output must tell apart any two values that another one does"
)


@dataclass(frozen=True, eq=False)
class Domain:
    """It was `read` from the optimiser, `stated` by the user, or `assumed` where the optimiser kept none.

    An `enclosing` one holds the allowed points, which code that cannot be read may narrow further.
    """

    source: Source = field(default="stated", kw_only=True)

    @property
    def is_known(self) -> bool:
        """Whether the optimiser was free to pick any of the points, so that it can be blamed for a miss."""
        return self.source in ("read", "stated")


@dataclass(frozen=True, eq=False)
class PointList(Domain):
    """`points` has the same rows for each output, as its kernel reads them. A pick is a row's index.

    Only the `eligible` rows are allowed, of which there is at least one. By default all are.
    """

    points: tuple[ExactArray, ...]
    eligible: Mask | None = None


@dataclass(frozen=True, eq=False)
class Space(Domain):
    """A box, or a part of it. The box, a pick and every other point are as the first output reads them.

    `readings` has the user's parameters as each output's kernel reads them. Without it, every kernel reads
    the box's own coordinates, and those are the user's. With it, `allowed` has any linear constraints and
    excluded points in the user's values, and those of the box may be a little wider.
    """

    box: Box
    readings: tuple[Parameters, ...] = ()
    allowed: Allowed | None = None

    def __post_init__(self) -> None:
        if not are_mapped(self.readings):
            raise InputError(f"outputs: {UNMAPPED}")

    @classmethod
    def of(
        cls,
        readings: Sequence[Parameters],
        source: Source = "stated",
        restrictions: Restrictions = UNRESTRICTED,
    ) -> Self:
        allowed = Allowed(readings[0], restrictions) if restrictions else None
        box = allowed.box if allowed else coordinates.box_around(readings[0])
        return cls(box, tuple(readings), allowed, source=source)

    @cached_property
    def fills_box(self) -> bool:
        return not self.readings or coordinates.fills_box(self.readings[0], self.box)

    def nearest(self, x: object) -> Point:
        """An allowed point, which is the one that x rounds to if that is allowed."""
        if (allowed := self.allowed) is not None:
            return allowed.read(allowed.own.nearest(allowed.as_own(self.box.rounded(x))))
        return self.box.nearest(x) if self.box.is_restricted else self.rounded(x)

    def rounded(self, x: object) -> Point:
        """The point that x rounds to, without regard to linear constraints and excluded points."""
        point = self.box.rounded(x)
        return point if self.fills_box else coordinates.snapped(self.readings[0], point)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(
            parameter.name for own in self.readings[:1] for parameter in own if not is_implied(parameter)
        )

    def named(self, point: Point) -> tuple[Label, ...]:
        """The user's value of each parameter."""
        point = self.allowed.nameable(point) if self.allowed else point
        if not self.readings:
            return tuple(map(nearest_float, point))
        values = zip(coordinates.named(self.readings[0], point), self.readings[0], strict=True)
        return tuple(value for value, parameter in values if not is_implied(parameter))

    # From the first output's coordinates to another's.

    def box_of(self, output: int) -> Box:
        return coordinates.box_around(self.readings[output]) if self._pairs(output) else self.box

    def read_by(self, output: int, points: ExactArray) -> ExactArray:
        parts = []
        for own, columns, twin, _ in self._pairs(output):
            part = points.take(np.s_[:, columns])
            if isinstance(own, Range) and isinstance(twin, Range):
                part = part.affine(*_line(own, twin))
            elif isinstance(own, Category) and isinstance(twin, Category) and not _alike(own, twin):
                part = twin.reads.take(
                    [coordinates.nearest_label(own, part.row(i)) for i in range(len(part))]
                )
            parts.append(part)
        return ExactArray.joined(parts, axis=1) if parts else points

    def reading_of(self, output: int) -> list[dict[str, Any]]:
        """The map of `read_by`, as a certificate states it. It is empty for one that changes nothing."""
        parts: list[dict[str, Any]] = []
        for own, columns, twin, _ in self._pairs(output):
            part: dict[str, Any] = {"scale": Fraction(1), "shift": Fraction(0)}
            if isinstance(own, Range) and isinstance(twin, Range):
                part["scale"], part["shift"] = _line(own, twin)
            elif isinstance(own, Category) and isinstance(twin, Category) and not _alike(own, twin):
                part = {"rows": own.reads, "values": twin.reads}
            parts.append({"columns": list(range(columns.start, columns.stop)), **part})
        return parts

    def approx_read_by(self, output: int, points: Floats) -> Floats:
        parts = []
        for own, columns, twin, _ in self._pairs(output):
            if isinstance(own, Category) and isinstance(twin, Category):
                distances = np.abs(points[:, None, columns] - own.reads.nearest).sum(axis=2)
                parts.append(twin.reads.nearest[distances.argmin(axis=1)])
            elif isinstance(own, Range) and isinstance(twin, Range):
                scale, shift = map(nearest_float, _line(own, twin))
                parts.append(points[:, columns] * scale + shift)
        return np.hstack(parts) if parts else points

    def approx_pulled_back(self, output: int, slopes: Floats) -> Floats:
        """From rates of change along an output's columns, in the last axis, to those along the box's."""
        parts = []
        for own, _, twin, columns in self._pairs(output):
            part = slopes[..., columns]
            if isinstance(own, Range) and isinstance(twin, Range):
                part = part * nearest_float(_line(own, twin)[0])
            elif not _alike(own, twin):
                part = np.repeat(part.max(axis=-1, keepdims=True), own.width, axis=-1)
            parts.append(part)
        return np.concatenate(parts, axis=-1) if parts else slopes

    def columns_behind(self, output: int, read: set[int]) -> set[int]:
        """The columns of the box on which some columns of an output may depend."""
        pairs = self._pairs(output)
        behind = (own for _, own, _, twin in pairs if read.intersection(range(twin.start, twin.stop)))
        return {column for own in behind for column in range(own.start, own.stop)} if pairs else read

    def widths_for(self, output: int, widths: dict[int, Fraction]) -> dict[int, Fraction] | None:
        """A cell's widths in an output's columns, or None if the output does not read it linearly."""
        pairs, found = self._pairs(output), {}
        for own, columns, twin, others in pairs:
            for column in widths.keys() & range(columns.start, columns.stop):
                if isinstance(own, Range) and isinstance(twin, Range):
                    found[others.start] = widths[column] * _line(own, twin)[0]
                elif _alike(own, twin):
                    found[others.start + column - columns.start] = widths[column]
                else:
                    return None
        return found if pairs else widths

    def _pairs(self, output: int) -> list[tuple[Parameter, slice, Parameter, slice]]:
        """Each parameter and its columns, for both outputs. It is empty if they read alike."""
        if not output or not self.readings or all(map(_alike, self.readings[0], self.readings[output])):
            return []
        both = zip(placed(self.readings[0]), placed(self.readings[output]), strict=True)
        return [(*own, *twin) for own, twin in both]


def are_mapped(readings: Sequence[Parameters]) -> bool:
    """Whether `Space.read_by` can tell what each output reads from what the first one does (lemma U9)."""

    def settles(own: Parameter, twin: Parameter) -> bool:
        if _alike(own, twin):
            return True
        first, second = map(coordinates.sample_readings, (own, twin))
        return len(set(first)) == len(set(zip(first, second, strict=True)))

    return all(
        outline(other) == outline(readings[0]) and all(map(settles, readings[0], other))
        for other in readings[1:]
    )


def _alike(own: Parameter, twin: Parameter) -> bool:
    if isinstance(own, Category) and isinstance(twin, Category):
        return own.reads.same_as(twin.reads)
    return isinstance(own, Range) and isinstance(twin, Range) and own.reads == twin.reads


def _line(own: Range, twin: Range) -> tuple[Fraction, Fraction]:
    """The scale and the shift that take what one kernel reads to what the other does."""
    (start, end), (first, last) = (map(finite, each.reads) for each in (own, twin))
    scale = (last - first) / (end - start) if start < end else Fraction(0)
    return scale, first - scale * start
