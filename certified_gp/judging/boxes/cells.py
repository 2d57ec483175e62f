"""The cells of a box that are still open, and the vertices that they share (lemma X1).

Every split cuts all cells along one axis, so they always belong to one grid. An edge along that axis is then
named by its lower vertex, and the new vertices are found without sorting or hashing.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from certified_gp.acquisitions.cells import Links
from certified_gp.domains.axes import Axis
from certified_gp.numbers.exact.arrays import Floats, Indices, Mask

CORNERS_PER_WORK = 160


class Cut(NamedTuple):
    """A planned split. It has each edge's ends, and where its lower half ends and its upper half starts."""

    place: int
    positions: Floats
    """Those of the new vertices."""
    lower: Indices
    upper: Indices
    lower_ends: Indices
    upper_starts: Indices


class Cells:
    """`positions` has a row for each vertex. On an axis that is not `open`, a cell has one position."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes = axes
        self.open = [place for place, axis in enumerate(axes) if axis.first < axis.last]
        whole = Links.apart(1, len(self.open))
        self._firsts, self._nexts = whole.firsts, dict(zip(self.open, whole.nexts, strict=True))
        self.positions = np.tile([axis.first for axis in axes], (2 ** len(self.open), 1))
        for place, upper in self._nexts.items():
            self.positions[upper, place] = axes[place].last

    def __len__(self) -> int:
        return len(self._firsts)

    @property
    def links(self) -> Links:
        return Links(self._firsts, tuple(self._nexts.values()))

    @property
    def corner_count(self) -> int:
        return len(self) << len(self.open)

    def intervals(self, place: int) -> tuple[Floats, Floats]:
        """Each cell's low and high position on one axis."""
        lasts = self._nexts[place].take(self._firsts) if place in self._nexts else self._firsts
        return self.positions[self._firsts, place], self.positions[lasts, place]

    def _vertices(self, but: int | None = None) -> Indices:
        """Those of the cells, in order. On the axis `but`, only the low ends are taken."""
        reached = np.zeros(len(self.positions), dtype=bool)
        reached[self._firsts] = True
        for place, upper in self._nexts.items():
            if place != but:
                reached[upper.take(reached.nonzero()[0])] = True
        return reached.nonzero()[0]

    def keep(self, chosen: Mask) -> Indices:
        """Drop the other cells. It returns the old numbers of the vertices that are left, in order."""
        self._firsts = self._firsts.compress(chosen)
        left, numbers = self._vertices(), np.zeros(len(self.positions), dtype=np.intp)
        numbers[left] = np.arange(len(left))
        self._firsts, self.positions = numbers.take(self._firsts), self.positions.take(left, axis=0)
        self._nexts = {place: numbers.take(upper.take(left)) for place, upper in self._nexts.items()}
        return left

    def plan(self, place: int) -> Cut | None:
        """The split along an open axis, or None if doubles are too coarse for it."""
        lower, count = self._vertices(but=place), len(self.positions)
        upper = self._nexts[place].take(lower)
        low, high = self.positions[lower, place], self.positions[upper, place]
        halves = self.axes[place].halves(low, high)
        if halves is None:
            return None
        if halves[0] is halves[1]:
            middles, numbers = self.positions.take(lower, axis=0), np.arange(count, count + len(lower))
            middles[:, place] = halves[0]
            return Cut(place, middles, lower, upper, numbers, numbers)
        ends, added = [], []
        for half, old, is_new in ((halves[0], lower, halves[0] > low), (halves[1], upper, halves[1] < high)):
            ends.append(np.where(is_new, count - 1 + np.cumsum(is_new), old))
            added.append(self.positions.take(lower[is_new], axis=0))
            added[-1][:, place] = half[is_new]
            count += len(added[-1])
        return Cut(place, np.concatenate(added), lower, upper, *ends)

    def split(self, cut: Cut) -> None:
        """Replace the cells by all their lower halves, and then by their upper halves that are not empty."""
        count, along = len(self.positions), self._nexts[cut.place]
        divided = self._firsts.compress(along.take(self._firsts) != self._firsts)
        added: dict[int, list[Indices]] = {place: [] for place in self._nexts}
        moved = np.zeros(count, dtype=np.intp)
        for ends in (cut.lower_ends, cut.upper_starts)[cut.lower_ends is cut.upper_starts :]:
            # A new vertex is linked as the lower end of its edge is.
            moved[cut.lower], sources = ends, cut.lower.compress(ends >= count)
            for place, upper in self._nexts.items():
                added[place].append(moved.take(upper.take(sources)))
        self._nexts = {place: np.concatenate([upper, *added[place]]) for place, upper in self._nexts.items()}
        self._nexts[cut.place][cut.lower] = cut.lower_ends
        self._nexts[cut.place][cut.upper_starts] = cut.upper
        self._firsts = np.concatenate([self._firsts, moved.take(divided)])
        self.positions = np.concatenate([self.positions, cut.positions])
        if np.array_equal(self._nexts[cut.place].take(self._firsts), self._firsts):
            self.open.remove(cut.place)
            del self._nexts[cut.place]
