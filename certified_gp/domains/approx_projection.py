"""Many points at once, moved onto the linear constraints of a box in plain floats. It proves nothing."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from certified_gp.domains.linear import LinearRow, Point
from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.numbers.exact.scalars import nearest_float

_ROOM = 1e-10
_TURNS = 24
_ENTRIES = 2**22


class Projection:
    """Distances are measured in `units`, one for each column, and only the `movable` columns move."""

    @np.errstate(all="ignore")
    def __init__(
        self, rows: Sequence[LinearRow], low: Point, high: Point, units: Floats | None = None
    ) -> None:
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
        moved, together = given.copy(), max(_ENTRIES // self._matrix.size, 1)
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
        matrix, free, each = self._matrix, np.tile(movable, (len(start), 1)), np.arange(len(start))[:, None]
        bounds = np.broadcast_to(bounds, (len(start), len(matrix)))
        active = self._is_equality | self._worst(np.clip(start, low, high), bounds)
        for _ in range(_TURNS):
            # Of many rows, only a few are active at one point, and the work is on those.
            rows = np.argsort(~active, axis=1, kind="stable")[:, : max(active.sum(axis=1).max(), 1)]
            is_used, multipliers = active[each, rows], np.zeros(active.shape)
            faces = matrix[rows] * free[:, None] * is_used[:, :, None]
            ridge = np.eye(rows.shape[1]) * np.where(is_used, 1e-13, 1)[:, None]
            inverse = np.linalg.inv(faces @ faces.transpose(0, 2, 1) + ridge)
            multipliers[each, rows] = own = _times(inverse, (start @ matrix.T - bounds)[each, rows] * is_used)
            found = start - _times(faces.transpose(0, 2, 1), own)
            back = (np.clip(found, low, high) - found) * free
            released = active & ~self._is_equality & (multipliers < 0)
            # A column is held only if mending the rows after the clipping would not bring it back inside.
            mending = _times(faces.transpose(0, 2, 1), _times(inverse, _times(faces, back)))
            held = (np.abs(back) > 1e-15) & (mending * back >= -1e-30) & ~released.any(axis=1)[:, None]
            added = ~active & self._worst(found + back, bounds)
            if not (held.any() or released.any() or added.any()):
                break
            start, free, active = np.where(held, found + back, start), free & ~held, active ^ released ^ added
        return found, multipliers, free, faces, inverse

    def _worst(self, points: Floats, bounds: Floats) -> Mask:
        """The rows that each point breaks most, of which there are at most half as many as columns."""
        excess, count = points @ self._matrix.T - bounds, min(-(-points.shape[1] // 2), len(self._matrix))
        worst: Mask = (excess > _ROOM) & (excess >= np.sort(excess, axis=1)[:, -count, None])
        return worst


def _times(matrices: Floats, vectors: Floats) -> Floats:
    products: Floats = (matrices @ vectors[:, :, None])[:, :, 0]
    return products


def _doubles(values: Sequence[Fraction]) -> Floats:
    return np.array([nearest_float(value) for value in values])
