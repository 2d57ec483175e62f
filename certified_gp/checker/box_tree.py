"""The layers of a box certificate, replayed: which cells they close, and which vertices those have."""

from collections.abc import Iterator
from fractions import Fraction
from functools import cache
from itertools import product
from math import prod
from typing import Any, NamedTuple

from .box_cells import Box, Cell, OneHot
from .box_problem import BY_FLOOR, BY_VERTICES, FAR, OPEN, Layer
from .limits import hold, require, size, spend, spend_dividing

Vertex = tuple[Any, ...]


class Group(NamedTuple):
    """The vertices that one layer is the first to need for one mark. No later layer has wider cells."""

    mark: str
    widths: dict[int, Fraction]
    vertices: list[Vertex]


class Tree:
    """To construct it is to check rule B3."""

    def __init__(self, box: Box, read: set[int], layers: list[Layer]) -> None:
        self.box, self.far = box, list[Cell]()
        self.groups: list[Group] = []
        self._seen: dict[str, set[Vertex]] = {BY_VERTICES: set(), BY_FLOOR: set()}
        places = {axis.columns[0]: place for place, axis in enumerate(box.axes)}
        cells = [box.first_cell(read)]
        for number, (marks, split) in enumerate(layers):
            counted = len(marks) == len(cells)
            require(counted, "B3", f"layer {number} has {len(marks)} marks for {len(cells)} cells")
            spend(len(cells) * (10 + 2 * box.width))
            by_mark: dict[str, list[Cell]] = {mark: [] for mark in (OPEN, BY_VERTICES, BY_FLOOR, FAR)}
            for mark, cell in zip(marks, cells, strict=True):
                by_mark[mark].append(cell)
            self.far += by_mark.pop(FAR)
            self._close(by_mark)
            cells = by_mark[OPEN]
            require(
                (split in places) == bool(cells), "B3", f"layer {number} must split exactly its open cells"
            )
            cells = self._halves(cells, places[split]) if split in places else []
        require(not cells or not layers, "B3", f"the last layer leaves {len(cells)} cells out")

    def _halves(self, cells: list[Cell], place: int) -> list[Cell]:
        hold(2 * len(cells) * len(self.box.axes))
        halves = cache(self.box.axes[place].halves)
        return [
            (*cell[:place], half, *cell[place + 1 :])
            for side in (0, 1)
            for cell in cells
            if (half := halves(cell[place])[side])
        ]

    def _close(self, by_mark: dict[str, list[Cell]]) -> None:
        for mark, seen in self._seen.items():
            found: set[Vertex] = set()
            for cell in by_mark[mark]:
                count = prod(map(len, cell))
                spend(20 + count * (1 + len(cell) // 4))
                before = len(found)
                hold(count * self.box.width)
                found.update(product(*cell))
                hold((len(found) - before - count) * self.box.width)  # a shared vertex is held once
            if found:
                widths = dict(self._widths([cell for cells in by_mark.values() for cell in cells]))
                self.groups.append(Group(mark, widths, sorted(found - seen)))
                hold(-len(found & seen) * self.box.width)
                seen |= found

    def _widths(self, cells: list[Cell]) -> Iterator[tuple[int, Fraction]]:
        for axis, intervals in zip(self.box.axes, map(set, zip(*cells, strict=True)), strict=True):
            spend_dividing(8 * len(intervals), size(self.box.low[axis.columns[0]]))
            widths = [width for width in map(axis.width, intervals) if width is not None]
            require(len(widths) == len(intervals), "B4", "a cell has more categories than its vertices show")
            if any(widths):
                yield axis.columns[0], max(widths)

    def are_far(self, sites: list[list[Fraction]], reach: dict[int, Fraction]) -> bool:
        """Whether each cell that is marked far is out of reach of every site (lemma X8)."""

        @cache
        def beyond(place: int, ends: tuple[Any, ...]) -> int:
            """One bit for each site that this interval is out of reach of."""
            axis = self.box.axes[place]
            column, low, high = axis.columns[0], axis.coordinates(ends[0])[0], axis.coordinates(ends[-1])[0]
            if column not in reach or isinstance(axis, OneHot):
                return 0
            before, after = low - reach[column], high + reach[column]
            spend_dividing(2 * len(sites), size(before, after))
            return sum((x[column] <= before or x[column] >= after) << n for n, x in enumerate(sites))

        for cell in self.far:
            spend(4 * len(cell), len(sites))
            bits = 0
            for place, ends in enumerate(cell):
                bits |= beyond(place, ends)
            if bits.bit_count() < len(sites):
                return False
        return True
