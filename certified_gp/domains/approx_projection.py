"""Many points at once, moved onto the linear constraints of a box in plain floats. It proves nothing."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from certified_gp.domains.linear import Point, Row
from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.numbers.exact.scalars import nearest_float

_ROOM = 1e-10
_TURNS = 24
_ENTRIES = 2**22


class Projection:
    """Distances are measured in `units`, one for each column, and only the `movable` columns move."""

    @np.errstate(all="ignore")
    def __init__(self, rows: Sequence[Row], low: Point, high: Point, units: Floats | None = None) -> None:
        self._low, sides = _doubles(low), _doubles([b - a for a, b in zip(low, high, strict=True)])
        self._units = np.where(sides > 0, sides if units is None else np.where(units > 0, units, sides), 1)
        self._sides, self._is_equality = sides / self._units, np.array([row.is_equality for row in rows])
        matrix = np.array([_doubles([a / row.scale for a in row.coefficients]) for row in rows]) * self._units
        lengths = np.linalg.norm(matrix * (sides > 0), axis=1)
        lengths[lengths == 0] = 1
        self._matrix = matrix * (sides > 0) / lengths[:, None]
        self._bounds = _doubles([-row.excess(low) / row.scale for row in rows]) / lengths
        self._lengths = lengths * _doubles([row.scale for row in rows])
        self._room = _ROOM + 1e-15 * np.abs(self._matrix) @ (np.abs(self._low) / self._units + self._sides)

    @np.errstate(all="ignore")
    def onto(self, points: Floats, movable: Mask) -> tuple[Floats, Mask]:
        """The nearest points that meet the constraints, and for which of them one was found."""
        given = (points - self._low) / self._units
        moved, together = given.copy(), max(_ENTRIES // self._matrix.size // len(self._matrix), 1)
        broken = np.flatnonzero(~self._meets(given) & movable.any())
        for top in range(0, len(broken), together):
            some = broken[top : top + together]
            found = self._nearest(given[some], self._bounds, 0, self._sides, movable)[0]
            moved[some] = np.clip(np.nan_to_num(found), 0, self._sides)
        return np.where(moved == given, points, self._low + moved * self._units), self._meets(moved)

    @np.errstate(all="ignore")
    def along(self, points: Floats, slopes: Floats, movable: Mask) -> tuple[Floats, Floats]:
        """For each point, the projector onto the faces that stop its climb, and each row's multiplier.

        `slopes` are per unit. A multiplier is what the score would gain for each unit of its row's bound.
        """
        here, size = (points - self._low) / self._units, np.linalg.norm(slopes, axis=1)[:, None] + 1e-300
        bounds = np.where(here @ self._matrix.T >= self._bounds - 8 * self._room, 0, 2)
        low, high = np.where(here <= _ROOM, 0, -2), np.where(here >= self._sides - _ROOM, 0, 2)
        bounds[:, self._is_equality] = 0
        _, multipliers, free, faces, inverse = self._nearest(slopes / size, bounds, low, high, movable)
        projectors = np.eye(len(movable)) * free[:, None] - faces.transpose(0, 2, 1) @ inverse @ faces
        return projectors, multipliers * size / self._lengths

    def _meets(self, points: Floats) -> Mask:
        excess = points @ self._matrix.T - self._bounds
        meets: Mask = np.all(np.where(self._is_equality, np.abs(excess), excess) <= self._room, axis=1)
        return meets

    def _nearest(
        self, start: Floats, bounds: Floats, low: Floats | float, high: Floats, movable: Mask
    ) -> tuple[Floats, Floats, Mask, Floats, Floats]:
        """An active set method. Rows come and go, but a column that is held at an end stays there."""
        matrix, free = self._matrix, np.tile(movable, (len(start), 1))
        active = self._is_equality | (np.clip(start, low, high) @ matrix.T > bounds + _ROOM)
        for _ in range(_TURNS):
            faces = matrix * free[:, None] * active[:, :, None]
            ridge = np.eye(len(matrix)) * np.where(active, 1e-13, 1)[:, None]
            inverse = np.linalg.inv(faces @ faces.transpose(0, 2, 1) + ridge)
            multipliers = _times(inverse, (start @ matrix.T - bounds) * active)
            found = start - _times(faces.transpose(0, 2, 1), multipliers)
            back = (np.clip(found, low, high) - found) * free
            released = active & ~self._is_equality & (multipliers < 0)
            # A column is held only if mending the rows after the clipping would not bring it back inside.
            mending = _times(faces.transpose(0, 2, 1) @ inverse, _times(faces, back))
            held = (np.abs(back) > 1e-15) & (mending * back >= -1e-30) & ~released.any(axis=1)[:, None]
            added = ~active & ((found + back) @ matrix.T > bounds + _ROOM)
            if not (held.any() or released.any() or added.any()):
                break
            start, free, active = np.where(held, found + back, start), free & ~held, active ^ released ^ added
        return found, multipliers, free, faces, inverse


def _times(matrices: Floats, vectors: Floats) -> Floats:
    products: Floats = (matrices @ vectors[:, :, None])[:, :, 0]
    return products


def _doubles(values: Sequence[Fraction]) -> Floats:
    return np.array([nearest_float(value) for value in values])
