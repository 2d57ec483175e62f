"""The points that could be picked: a list of them, or a whole space."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np

from certified_gp.domains.box import Box
from certified_gp.domains.linear import ZERO, Point
from certified_gp.domains.parameters import (
    Category,
    Label,
    Parameter,
    Parameters,
    Range,
    box_around,
    outline,
    parameters_of,
    placed,
)
from certified_gp.domains.restrictions import UNRESTRICTED, Allowed, Restrictions
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Mask
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import brief, nearest_float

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

    It is either a `plain` box, whose coordinates are the user's and every kernel's, or else `readings`, which
    has the user's parameters as each output reads them, with `restrictions` in the user's values.
    """

    plain: Box | None = None
    readings: tuple[Parameters, ...] = ()
    restrictions: Restrictions = UNRESTRICTED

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
        return cls(None, tuple(readings), restrictions, source=source)

    @classmethod
    def in_parameters(cls, box: Box, source: Source = "stated") -> Self:
        """The points of a box, in a form that can be taken through a model's transforms."""
        parameters = parameters_of(box)
        return cls.of([parameters], source, Restrictions.of(box, parameters))

    @property
    def parameters(self) -> Parameters:
        """As the first output reads them. A plain box has none."""
        return self.readings[0] if self.readings else ()

    @cached_property
    def allowed(self) -> Allowed | None:
        return Allowed(self.parameters, self.restrictions) if self.restrictions else None

    @cached_property
    def box(self) -> Box:
        """It holds all the allowed points. Its constraints may be a little wider than the `restrictions`."""
        return self.plain or (self.allowed.box if self.allowed else box_around(self.parameters))

    @cached_property
    def fills_box(self) -> bool:
        """Whether each point of the box has a value of each parameter."""
        return all(
            columns.start in self.box.levels or self.box.low[columns] == self.box.high[columns]
            for each, columns in placed(self.parameters)
            if each.count < np.inf
        )

    def nearest(self, x: object) -> Point:
        """An allowed point, which is the one that x rounds to if that is allowed."""
        if (allowed := self.allowed) is not None:
            return allowed.read(allowed.own.nearest(allowed.as_own(self.box.rounded(x))))
        return self.box.nearest(x) if self.box.is_restricted else self.rounded(x)

    def rounded(self, x: object) -> Point:
        """The point that x rounds to, without regard to linear constraints and excluded points."""
        point = self.box.rounded(x)
        if self.fills_box:
            return point
        return tuple(v for each, columns in placed(self.parameters) for v in each.snapped(point[columns]))

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(each.name for each in self.parameters if not each.is_implied)

    def named(self, point: Point) -> tuple[Label, ...]:
        """The user's value of each parameter. A number is rounded to a float or a whole number."""
        if self.plain:
            return tuple(map(nearest_float, point))
        point = self.allowed.nameable(point) if self.allowed else point
        return tuple(each.named(point[c]) for each, c in placed(self.parameters) if not each.is_implied)

    # A library's own points. Its `rounding` is relative to the largest coordinate of a parameter.

    def as_seen(self, points: ExactArray, rounding: Fraction) -> Self:
        """The space in which a value that some of the points have is read just as the first of them reads it.

        Without noise, a score can jump at an observed point, so a value that we rounded otherwise than the
        library did could score far more than any real one.
        """
        seen = (each.as_seen(points.take(np.s_[:, c]), rounding) for each, c in placed(self.parameters))
        return replace(self, readings=(tuple(seen), *self.readings[1:]))

    def require_near(self, pick: Point, rounding: Fraction) -> None:
        """A pick is scored where it is, but is refused if it is further outside than rounding explains."""
        for each, columns in placed(self.parameters):
            x, near = pick[columns], each.snapped(pick[columns])
            gap, c = max((abs(a - b), c) for c, (a, b) in enumerate(zip(x, near, strict=True)))
            if gap and gap > max(each.room(x), rounding * each.magnitude):
                raise InputError(
                    f"chosen: the pick is outside the box. The kernel reads {brief(x[c], 12)} in column "
                    f"{columns.start + c}, and the nearest value that the box allows there is "
                    f"{brief(near[c], 12)}"
                )
        if self.allowed and (excess := self.allowed.broken_by(pick, rounding)):
            raise InputError(
                f"chosen: the pick breaks a linear constraint by {brief(excess, 4)}, which is more than an "
                "optimiser's inaccuracy explains. Check the constraint's direction and its columns"
            )

    def as_named(self, pick: Point) -> Point:
        """The pick with what the kernel reads at each label or number by which `named` names it."""
        point = list(pick)
        for each, columns in placed(self.parameters):
            if not each.is_read_as_it_is:
                point[columns] = each.snapped(pick[columns])
        return tuple(point)

    # From the first output's coordinates to another's.

    @cached_property
    def _links(self) -> dict[int, list["_Link"]]:
        """One for each parameter, for the outputs that read otherwise than the first."""
        return {
            output: list(map(_Link.of, placed(self.parameters), placed(reading)))
            for output, reading in enumerate(self.readings)
            if not all(map(_alike, self.parameters, reading))
        }

    def box_of(self, output: int) -> Box:
        return box_around(self.readings[output]) if output in self._links else self.box

    def read_by(self, output: int, points: ExactArray) -> ExactArray:
        parts = [link.image(points.take(np.s_[:, link.columns])) for link in self._links.get(output, ())]
        return ExactArray.joined(parts, axis=1) if parts else points

    def reading_of(self, output: int) -> list[dict[str, Any]]:
        """The map of `read_by`, as a certificate states it. It is empty for one that changes nothing."""
        return [{"columns": list(link.columns), **link.stated()} for link in self._links.get(output, ())]

    def approx_read_by(self, output: int, points: Floats) -> Floats:
        parts = [link.approx_image(points[:, link.columns]) for link in self._links.get(output, ())]
        return np.hstack(parts) if parts else points

    def approx_pulled_back(self, output: int, slopes: Floats) -> Floats:
        """From rates of change along an output's columns, in the last axis, to those along the box's."""
        parts = []
        for link in self._links.get(output, ()):
            part = slopes[..., link.others] * nearest_float(link.scale)
            parts.append(part.max(-1, keepdims=True).repeat(len(link.columns), -1) if link.table else part)
        return np.concatenate(parts, axis=-1) if parts else slopes

    def columns_behind(self, output: int, read: set[int]) -> set[int]:
        """The columns of the box on which some columns of an output may depend."""
        links = self._links.get(output, ())
        return (
            {c for link in links if read.intersection(link.others) for c in link.columns} if links else read
        )

    def widths_for(self, output: int, widths: dict[int, Fraction]) -> dict[int, Fraction] | None:
        """A cell's widths in an output's columns, or None if the output does not read it linearly."""
        links, found = self._links.get(output, ()), {}
        for link in links:
            for column in widths.keys() & link.columns:
                if link.table:
                    return None
                found[link.others[column - link.columns.start]] = widths[column] * link.scale
        return found if links else widths


class _Link(NamedTuple):
    """How one parameter's `columns` give a further output's `others`: by a line, or else by a `table`."""

    columns: range
    others: range
    scale: Fraction = Fraction(1)
    shift: Fraction = ZERO
    table: tuple[Category, Category] | None = None

    @staticmethod
    def of(source: tuple[Parameter, slice], target: tuple[Parameter, slice]) -> "_Link":
        (own, columns), (twin, others) = source, target
        link = _Link(range(columns.start, columns.stop), range(others.start, others.stop))
        if isinstance(own, Range) and isinstance(twin, Range):
            (start, end), (first, last) = own.reads, twin.reads
            scale = (last - first) / (end - start) if start < end else ZERO
            return link._replace(scale=scale, shift=first - scale * start)
        if isinstance(own, Category) and isinstance(twin, Category) and not _alike(own, twin):
            return link._replace(table=(own, twin))
        return link

    def image(self, part: ExactArray) -> ExactArray:
        if self.table is None:
            return part.affine(self.scale, self.shift)
        own, twin = self.table
        return twin.reads.take([int(own.value_at(part.row(index))) for index in range(len(part))])

    def approx_image(self, part: Floats) -> Floats:
        if self.table is None:
            return part * nearest_float(self.scale) + nearest_float(self.shift)
        own, twin = (each.reads.nearest for each in self.table)
        rows: Floats = twin[np.abs(part[:, None] - own).sum(axis=2).argmin(axis=1)]
        return rows

    def stated(self) -> dict[str, Any]:
        if self.table is None:
            return {"scale": self.scale, "shift": self.shift}
        return {"rows": self.table[0].reads, "values": self.table[1].reads}


def are_mapped(readings: Sequence[Parameters]) -> bool:
    """Whether `Space.read_by` can tell what each output reads from what the first one does (lemma U9)."""

    def settles(own: Parameter, twin: Parameter) -> bool:
        return _alike(own, twin) or len(set(own.rows)) == len(set(zip(own.rows, twin.rows, strict=True)))

    return all(
        outline(other) == outline(readings[0]) and all(map(settles, readings[0], other))
        for other in readings[1:]
    )


def _alike(own: Parameter, twin: Parameter) -> bool:
    if isinstance(own, Category) and isinstance(twin, Category):
        return own.reads.same_as(twin.reads)
    return own.reads == twin.reads
