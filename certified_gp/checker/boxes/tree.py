"""The layers of a box certificate, read and replayed: which cells they close, and the vertices of those."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, MutableSequence, Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import chain, compress, repeat
from operator import add, or_
from string import digits
from typing import Any, NamedTuple

from .. import limits
from ..limits import Malformed, hold, require, size, spend, spend_dividing
from ..reading import fields, index, items, nullable, rational, table, text
from .axes import Box, OneHot, by_column
from .grid import CellList, Codes, Grid, Ruler
from .trends import Constraints, Trend, penalty

OPEN, BY_VERTICES, BY_FLOOR, FAR, OUTSIDE = "svpfo"
SET_ITEMS = 3  # a member of a set takes about as much memory as this many items
CHUNK_CORNERS = 2**18


class Layer(NamedTuple):
    marks: str
    split: int | None
    tilts: str  # empty, or a digit for each cell


def _layer(letters: str, value: Any, where: str) -> Layer:
    marks = text(fields(value, where, "marks split", "tilts")["marks"], "marks")
    if len(marks) > limits.CANDIDATES or marks.strip(letters):
        allowed = f"{', '.join(letters[:-1])} or {letters[-1]}"
        raise Malformed(f"a layer has at most {limits.CANDIDATES} marks, each of them {allowed}")
    tilts = text(value.get("tilts", ""), "tilts")
    if len(tilts) not in (0, len(marks)) or tilts.strip(digits):
        raise Malformed("the tilts of a layer are one digit for each of its marks")
    limits.earn(16 * len(marks))  # one letter stands for several vertices
    return Layer(marks, nullable(index)(value["split"], "split"), tilts)


class Cover:
    """`closing` has the marks of the score's own ways to close a cell. `depths` has T of X10, by output."""

    def __init__(self, value: dict[str, Any], box: Box, closing: str, depths: dict[int, Any]) -> None:
        self.box, reach = box, by_column(value["reach"], "reach", box.width)
        self.reach = {column: abs(rational(length, "reach")) for column, length in reach.items()}
        self.depths = {j: index(depth, "depth") for j, depth in depths.items()}
        if not all(1 <= depth <= 10**4 for depth in self.depths.values()):
            raise Malformed("a depth must be between 1 and 10,000")
        self.layers = items(value["layers"], "layers", partial(_layer, OPEN + closing + FAR + OUTSIDE))
        self.multipliers = table(value.get("multipliers", []), "multipliers", rational)


class Chunk(NamedTuple):
    """Cells that one layer closes with one mark and tilt. Without `widths`, they have only their vertices.

    For each corner, `corners` has the place of each cell's vertex there.
    """

    mark: str
    tilt: int
    widths: dict[int, Fraction]
    vertices: Codes
    corners: Sequence[Sequence[int]]

    def part(self, cells: Sequence[int]) -> "Chunk":
        corners = [[self.vertices[places[n]] for n in cells] for places in self.corners]
        return Chunk.of(self.mark, self.tilt, self.widths, corners)

    @staticmethod
    def of(mark: str, tilt: int, widths: dict[int, Fraction], corners: list[list[int]]) -> "Chunk":
        """From the codes of the corners."""
        places = {code: n for n, code in enumerate(set(chain(*corners)))}
        return Chunk(mark, tilt, widths, [*places], [[*map(places.__getitem__, own)] for own in corners])


class Closed(NamedTuple):
    mark: str
    tilt: int
    widths: dict[int, Fraction]
    cells: CellList
    corners: int  # at most, of one cell


class Tree:
    """To construct it is to check rule B3. `penalties` has p of lemma X13 for each tilt, or None for 0."""

    def __init__(
        self, box: Box, read: set[int], layers: list[Layer], multipliers: Sequence[list[Fraction]] = ()
    ) -> None:
        self.box, self.far, self._outside = box, list[CellList](), list[CellList]()
        self._rulers = [*map(Ruler, box.axes, box.first_cell(read))]
        self._closed: list[Closed] = []
        places = {axis.columns[0]: place for place, axis in enumerate(box.axes)}
        cells: CellList = [[0] for _ in box.axes]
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

    def _halves(self, cells: CellList, place: int) -> CellList:
        hold(len(cells[0]) * len(cells) // 2)
        lower, upper = self._rulers[place].halves(cells[place])
        others = _chosen(cells, [half is not None for half in upper])
        found: CellList = [array("I", [*a, *b]) for a, b in zip(cells, others, strict=True)]
        found[place] = array("I", lower + [half for half in upper if half is not None])
        return found

    def _close(self, cells: CellList, marks: str, tilts: str) -> None:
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

    def _widths(self, cells: CellList) -> Iterator[tuple[int, Fraction]]:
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
                    yield Chunk.of(mark, tilt, widths, corners)

    def groups(self, by_cell: str = "") -> list[Chunk]:
        """The vertices of all the closed cells that `chunks` leaves out, each as a cell of its own.

        No later layer has wider cells, so a vertex is listed once for each mark and tilt. Without widths,
        only the allowed ones are. They are found a slab at a time, which is one position on the busiest axis.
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
            listed = vertices if widths else self._constraints.allowed(vertices)
            found.append(Chunk(mark, tilt, widths, listed, [range(len(listed))]))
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


def _chosen(cells: CellList, wanted: list[bool]) -> CellList:
    spend((len(wanted) + 20) * (len(cells) + 1))
    return [array("I", compress(numbers, wanted)) for numbers in cells]
