"""The cells of a box that are still open, and the vertices that they share (lemma X1).

Every split cuts all cells along one axis, so they always belong to one grid. An edge along that axis is then
named by its lower vertex, and the new vertices are found without sorting or hashing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from certified_gp.domains.axes import Axis
from certified_gp.numbers.exact.arrays import Floats, Indices, Mask

CORNERS_PER_WORK = 160


class Cut(NamedTuple):
    """A planned split: new vertices, and where each edge's lower half ends and its upper half starts."""

    place: int
    positions: Floats
    lower_ends: Indices
    upper_starts: Indices


class Cells:
    """`corners` has a column of vertex numbers for each cell, and `positions` has a row for each vertex.

    The rows of `corners` run through the low and high ends of the `open` axes, the last of them fastest.
    On every other axis, each cell has a single position.
    """

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes = axes
        self.open = [place for place, axis in enumerate(axes) if axis.first < axis.last]
        numbers = np.arange(2 ** len(self.open))
        self.corners = numbers[:, None]
        self.positions = np.tile([axis.first for axis in axes], (len(numbers), 1))
        for bit, place in enumerate(reversed(self.open)):
            self.positions[numbers >> bit & 1 == 1, place] = axes[place].last

    def __len__(self) -> int:
        return int(self.corners.shape[1])

    def intervals(self, place: int) -> tuple[Floats, Floats]:
        """Each cell's low and high position on one axis."""
        return self.positions[self.corners[0], place], self.positions[self.corners[-1], place]

    def everywhere(self, holds: Mask) -> Mask:
        """For each cell, whether something holds at all of its vertices."""
        result: Mask = np.logical_and.reduce(holds.take(self.corners), axis=0)
        return result

    def largest(self, values: Floats) -> Floats:
        """For each cell, the largest value at its vertices."""
        result: Floats = values.take(self.corners).max(axis=0)
        return result

    def keep(self, chosen: Mask) -> Indices:
        """Drop the other cells. It returns the old numbers of the vertices that are left, in order."""
        self.corners = self.corners.compress(chosen, axis=1)
        used = np.zeros(len(self.positions), dtype=bool)
        used[self.corners] = True
        self.corners = (np.cumsum(used) - 1).take(self.corners)
        left = np.flatnonzero(used)
        self.positions = self.positions.take(left, axis=0)
        return left

    def plan(self, place: int) -> Cut | None:
        """The split along an open axis, or None if doubles are too coarse for it."""
        ends, count = self._by_end(place), len(self.positions)
        partners = np.full(count, -1)
        partners[ends[:, 0]] = ends[:, 1]
        lower = np.flatnonzero(partners >= 0)
        upper = partners[lower]
        low, high = self.positions[lower, place], self.positions[upper, place]
        halves = self.axes[place].halves(low, high)
        if halves is None:
            return None
        numbers: list[Indices] = []
        added: list[Floats] = []
        for half, old, is_new in ((halves[0], lower, halves[0] > low), (halves[1], upper, halves[1] < high)):
            if numbers and halves[0] is halves[1]:
                numbers.append(numbers[0])
                break
            numbers.append(np.empty(len(partners), dtype=np.intp))
            numbers[-1][lower] = np.where(is_new, count - 1 + np.cumsum(is_new), old)
            added.append(self.positions.take(lower[is_new], axis=0))
            added[-1][:, place] = half[is_new]
            count += len(added[-1])
        return Cut(place, np.concatenate(added), *numbers)

    def split(self, cut: Cut) -> None:
        """Replace the cells by all their lower halves, and then by their upper halves that are not empty."""
        low, high = self.intervals(cut.place)
        ends = self._by_end(cut.place)
        divided = ends if (low < high).all() else ends.compress(low < high, axis=3)
        count = len(self)
        halves = np.empty((*ends.shape[:3], count + divided.shape[3]), dtype=np.intp)
        halves[:, 0, :, :count], halves[:, 1, :, count:] = ends[:, 0], divided[:, 1]
        halves[:, 1, :, :count] = cut.lower_ends.take(ends[:, 0])
        shared = cut.upper_starts is cut.lower_ends
        halves[:, 0, :, count:] = halves[:, 1, :, :count] if shared else cut.upper_starts.take(divided[:, 0])
        self.positions = np.concatenate([self.positions, cut.positions])
        self.corners = halves.reshape(-1, halves.shape[3])
        if np.array_equal(*self.intervals(cut.place)):
            self.corners = halves[:, 0].reshape(-1, halves.shape[3])
            self.open.remove(cut.place)

    def _by_end(self, place: int) -> Indices:
        """The corners, with an index of their own for the low and the high end of one axis."""
        return self.corners.reshape(2 ** self.open.index(place), 2, -1, len(self))
