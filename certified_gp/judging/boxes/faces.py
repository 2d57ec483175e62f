"""What the linear constraints of a box do for the search of its cells (lemmas X12 and X13)."""

from fractions import Fraction
from typing import TypeAlias

import numpy as np

from certified_gp.domains.axes import OneHot, exact_points
from certified_gp.domains.box import Box
from certified_gp.domains.linear import ZERO
from certified_gp.judging.boxes.cells import Cells
from certified_gp.numbers.arithmetic.float_linear import linear_bounds
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Mask

Multipliers: TypeAlias = tuple[float, ...]
"""One for each row of the box. That of an inequality is not negative."""

_MOST_VECTORS, _VECTORS_IN_USE = 9, 3
_ALIKE = 0.03
_CHECKED_EXACTLY = 4096


class Faces:
    """`multipliers` are guesses, and any would be sound. A *tilt* is the number of one of them, from 1."""

    def __init__(self, box: Box) -> None:
        self._box = box
        self._sides = [
            ([side * a / row.scale for a in row.coefficients], -side * row.bound / row.scale)
            for row in box.rows
            for side in (1, -1)[: 1 + row.is_equality]
        ]
        self.columns = {column for row in box.rows for column, a in enumerate(row.coefficients) if a}
        self.multipliers: list[Multipliers] = []
        self.tilts: list[int] = []

    def _breaks(self, points: Floats) -> list[Mask]:
        """For each side of each row, which points are proved to break it."""
        return [linear_bounds(a, constant, points)[0] > 0 for a, constant in self._sides]

    def broken(self, points: ExactArray) -> Mask:
        found: Mask = np.any([np.zeros(len(points), dtype=bool), *self._breaks(points.nearest)], axis=0)
        return found

    def outside(self, cells: Cells) -> Mask:
        """The cells whose vertices all break one constraint."""
        found = np.zeros(len(cells), dtype=bool)
        for place in cells.open:
            axis = cells.axes[place]
            is_read = isinstance(axis, OneHot) and not self.columns.isdisjoint(axis.columns)
            if is_read and axis.width(*cells.intervals(place)) is None:
                return found
        for breaks in self._breaks(exact_points(cells.axes, cells.positions).nearest):
            if breaks.any():
                found |= cells.links.everywhere(breaks)
        return found

    def forbidden(self, points: ExactArray, heights: Floats, level: float) -> Mask:
        """Points that are proved not to be allowed. The highest ones above `level` are tested exactly."""
        found = self.broken(points)
        doubtful = np.flatnonzero(~found & (heights > level))
        order = np.argsort(-heights[doubtful], kind="stable")
        for index in doubtful[order[: _CHECKED_EXACTLY + len(self._box.excluded)]].tolist():
            if self._box.admits(points.row(index)):
                break
            found[index] = True
        return found

    def learn(self, guesses: Floats) -> None:
        """Take up some rows of multipliers, of which the first matters most."""
        free = np.array([row.is_equality for row in self._box.rows])
        for guess in np.where(free, guesses, np.maximum(guesses, 0))[:_VECTORS_IN_USE][::-1]:
            if not guess.any() or not np.isfinite(guess).all():
                continue
            alike = (np.allclose(guess, known, rtol=_ALIKE, atol=0) for known in self.multipliers)
            tilt = next((number for number, is_alike in enumerate(alike, 1) if is_alike), None)
            if tilt is None and len(self.multipliers) < _MOST_VECTORS:
                self.multipliers.append(tuple(guess.tolist()))
                tilt = len(self.multipliers)
            if tilt is not None:
                self.tilts = list(dict.fromkeys([tilt, *self.tilts]))[:_VECTORS_IN_USE]

    def penalty(self, tilt: int, points: ExactArray) -> Floats:
        """Lower bounds on Σ λ·(a·x − b), which is at most 0 at an allowed point."""
        terms = list(zip(map(Fraction, self.multipliers[tilt - 1]), self._box.rows, strict=True))
        columns = range(self._box.dimension)
        slopes = [sum((weight * row.coefficients[c] for weight, row in terms), ZERO) for c in columns]
        constant = -sum((weight * row.bound for weight, row in terms), ZERO)
        return linear_bounds(slopes, constant, points.nearest)[0]
