"""The layers of a box certificate, replayed: which cells they close, and which vertices those have."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, MutableSequence, Sequence
from fractions import Fraction
from functools import cache
from itertools import chain, compress, repeat
from operator import add, or_
from typing import NamedTuple

from .box_cells import Box, OneHot
from .box_grid import Cells, Codes, Grid, Ruler
from .box_problem import FAR, OPEN, OUTSIDE, Layer
from .box_trend import Constraints, Trend, penalty
from .limits import hold, require, size, spend, spend_dividing

SET_ITEMS = 3  # a member of a set takes about as much memory as this many items


CHUNK_CORNERS = 2**18


class Group(NamedTuple):
    """The cells that one layer closes with one mark and tilt. No later layer has wider cells.

    `vertices` are those of theirs that no earlier group with this mark and tilt has. If there are no
    `widths`, the cells have no other points, and only the allowed ones are listed.
    """

    mark: str
    tilt: int
    widths: dict[int, Fraction]
    vertices: Codes


class Chunk(NamedTuple):
    """Some such cells, with all their vertices. A list of `corners` has a place in those for each cell."""

    mark: str
    tilt: int
    widths: dict[int, Fraction]
    vertices: Codes
    corners: list[list[int]]


class Closed(NamedTuple):
    mark: str
    tilt: int
    widths: dict[int, Fraction]
    cells: Cells
    corners: int  # at most, of one cell


class Tree:
    """To construct it is to check rule B3. `penalties` has p of lemma X13 for each tilt, or None for 0."""

    def __init__(
        self, box: Box, read: set[int], layers: list[Layer], multipliers: Sequence[list[Fraction]] = ()
    ) -> None:
        self.box, self.far, self._outside = box, list[Cells](), list[Cells]()
        self._rulers = [*map(Ruler, box.axes, box.first_cell(read))]
        self._closed: list[Closed] = []
        places = {axis.columns[0]: place for place, axis in enumerate(box.axes)}
        cells: Cells = [[0] for _ in box.axes]
        for number, (marks, split, tilts) in enumerate(layers):
            count = len(cells[0])
            require(len(marks) == count, "B3", f"layer {number} has {len(marks)} marks for {count} cells")
            self._close(cells, marks, tilts or "0" * count)
            cells = _chosen(cells, [mark == OPEN for mark in marks])
            splits = (split in places) == bool(cells[0])
            require(splits, "B3", f"layer {number} must split exactly its open cells")
            cells = self._halves(cells, places[split]) if split in places else cells
        require(not cells[0] or not layers, "B3", f"the last layer leaves {len(cells[0])} cells out")
        self.grid = Grid(box, self._rulers)
        self._constraints = Constraints(self.grid)
        dropped = all(map(self._constraints.rule_out, self._outside))
        require(dropped, "B3", "a cell that is dropped does not break a constraint at all of its points")
        self.penalties: list[Trend | None] = [None, *(penalty(box, own, self.grid) for own in multipliers)]
        require(all(own.tilt <= len(multipliers) for own in self._closed), "B3", "a tilt has no multipliers")

    def _halves(self, cells: Cells, place: int) -> Cells:
        hold(len(cells[0]) * len(cells) // 2)
        lower, upper = self._rulers[place].halves(cells[place])
        others = _chosen(cells, [half is not None for half in upper])
        found: Cells = [array("I", [*a, *b]) for a, b in zip(cells, others, strict=True)]
        found[place] = array("I", lower + [half for half in upper if half is not None])
        return found

    def _close(self, cells: Cells, marks: str, tilts: str) -> None:
        for own, listed in ((FAR, self.far), (OUTSIDE, self._outside)):
            if own in marks:
                listed.append(_chosen(cells, [mark == own for mark in marks]))
        kinds = [*map(add, marks, tilts)]
        if closing := sorted(kind for kind in set(kinds) if kind[0] not in OPEN + FAR + OUTSIDE):
            widths = dict(self._widths(_chosen(cells, [mark not in FAR + OUTSIDE for mark in marks])))
            for own in closing:
                closed = _chosen(cells, [kind == own for kind in kinds])
                corners = 2 ** sum(map(Ruler.is_wide, self._rulers, closed))
                hold(corners * self.box.width)  # so that a cell with too many corners is refused now
                hold(-corners * self.box.width)
                self._closed.append(Closed(own[0], int(own[1]), widths, closed, corners))

    def _widths(self, cells: Cells) -> Iterator[tuple[int, Fraction]]:
        for ruler, numbers in zip(self._rulers, map(set, cells), strict=True):
            axis = ruler.axis
            spend_dividing(8 * len(numbers), size(self.box.low[axis.columns[0]]))
            widths = [width for n in numbers if (width := axis.width(ruler.intervals[n])) is not None]
            require(len(widths) == len(numbers), "B4", "a cell has more categories than its vertices show")
            if any(widths):
                yield axis.columns[0], max(widths)

    def chunks(self, by_cell: str) -> Iterator[Chunk]:
        """The cells with one of these marks, unless they have no points but their vertices."""
        for mark, tilt, widths, cells, most in self._closed:
            if mark in by_cell and widths:
                codes, length = self.grid.encode(cells), CHUNK_CORNERS // most + 1
                order = sorted(range(len(codes)), key=codes.__getitem__)  # neighbours then go together
                for start in range(0, len(order), length):
                    part = order[start : start + length]
                    corners = self.grid.corners([[*map(numbers.__getitem__, part)] for numbers in cells])
                    spend(3 * len(part) * len(corners), self.grid.bits // 8)
                    places = {code: n for n, code in enumerate(set(chain(*corners)))}
                    yield Chunk(
                        mark, tilt, widths, [*places], [[*map(places.__getitem__, c)] for c in corners]
                    )

    def groups(self, by_cell: str = "") -> list[Group]:
        """All the closed cells that `chunks` leaves out.

        The vertices are found one slab at a time, where a slab is one position on the busiest axis.
        """
        grid, found = self.grid, []
        across, *others = sorted(range(len(grid.rulers)), key=lambda place: -grid.masks[place])
        field = grid.masks[across] << grid.shifts[across]
        seen: dict[tuple[str, int, int], MutableSequence[int]] = defaultdict(grid.store)
        for mark, tilt, widths, cells, _ in self._closed:
            if mark in by_cell and widths:
                continue
            slabs, vertices = defaultdict(set), grid.store()
            for side in grid.to_ends(across, grid.encode(cells)):
                for face in side:
                    slabs[face & field].add(face)
            while slabs:
                position, faces = slabs.popitem()
                slab, earlier = self._vertices(faces, others), seen[mark, tilt, position]
                spend(len(earlier) + len(slab), grid.bits // 8)
                slab.difference_update(earlier)
                hold(len(slab) * (1 + grid.bits // 64))
                earlier.extend(slab)
                vertices.extend(slab)
            found.append(
                Group(mark, tilt, widths, vertices if widths else self._constraints.allowed(vertices))
            )
        return found

    def _vertices(self, faces: set[int], places: list[int]) -> set[int]:
        grid = self.grid
        for place in filter(grid.masks.__getitem__, places):
            spend(6 * len(faces) + 40, grid.bits // 8)
            hold(items := 2 * len(faces) * (SET_ITEMS + grid.bits // 64))
            faces = set().union(*grid.to_ends(place, faces))
            hold(-items)
        return faces

    def are_far(self, sites: list[list[Fraction]], reach: dict[int, Fraction]) -> bool:
        """Whether each cell that is marked far is out of reach of every site (lemma X8)."""

        @cache
        def beyond(ruler: Ruler, n: int) -> int:
            """One bit for each site that this interval is out of reach of."""
            column = ruler.axis.columns[0]
            if column not in reach or isinstance(ruler.axis, OneHot):
                return 0
            before = ruler.coordinates(ruler.lows[n])[0] - reach[column]
            after = ruler.coordinates(ruler.highs[n])[0] + reach[column]
            spend_dividing(2 * len(sites), size(before, after))
            return sum((x[column] <= before or x[column] >= after) << n for n, x in enumerate(sites))

        for cells in self.far:
            spend(4 * len(cells) * len(cells[0]), len(sites))
            bits = [0] * len(cells[0])
            for ruler, numbers in zip(self._rulers, cells, strict=True):
                bits = [*map(or_, bits, map(beyond, repeat(ruler), numbers))]
            if min(map(int.bit_count, bits)) < len(sites):
                return False
        return True


def _chosen(cells: Cells, wanted: list[bool]) -> Cells:
    spend((len(wanted) + 20) * (len(cells) + 1))
    return [array("I", compress(numbers, wanted)) for numbers in cells]
