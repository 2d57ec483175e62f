"""The layers of a box certificate, replayed: which cells they close, and which vertices those have.

There may be millions of each, so intervals and positions are numbered on each axis. A list of cells is one
array of numbers for each axis, and a vertex is one integer, its *code*.
"""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, MutableSequence, Sequence
from fractions import Fraction
from functools import cache, partial
from itertools import accumulate, compress, repeat
from operator import add, mul, or_
from typing import Any, NamedTuple

from .box_cells import Axis, Box, Ends, OneHot
from .box_problem import FAR, OPEN, Layer
from .limits import hold, require, size, spend, spend_dividing

Cells = list[Sequence[int]]  # for each axis, the number of each cell's interval
Codes = Sequence[int]
SET_ITEMS = 3  # a member of a set takes about as much memory as this many items


class Ruler:
    """The intervals that the tree has made on one axis, and the positions at their ends."""

    def __init__(self, axis: Axis, whole: Ends) -> None:
        self.axis, self.intervals, self.positions = axis, list[Ends](), list[Any]()
        self.lows, self.highs = list[int](), list[int]()  # each interval's ends, as numbers of positions
        self._position = cache(partial(_append, self.positions))
        self._interval = cache(self._new_interval)
        self._interval(whole)

    def _new_interval(self, ends: Ends) -> int:
        hold(20)
        self.lows.append(self._position(ends[0]))
        self.highs.append(self._position(ends[-1]))
        return _append(self.intervals, ends)

    def halves(self, numbers: Sequence[int]) -> tuple[list[int], list[int | None]]:
        """Of each of these intervals. Only an upper half can be empty, and then it is None."""
        lower, upper = {}, {}
        for n in set(numbers):
            spend(100)
            first, second = self.axis.halves(self.intervals[n])
            lower[n], upper[n] = self._interval(first), self._interval(second) if second else None
        return [*map(lower.__getitem__, numbers)], [*map(upper.__getitem__, numbers)]

    def coordinates(self, number: int) -> list[Fraction]:
        return self.axis.coordinates(self.positions[number])


def _append(items: list[Any], item: Any) -> int:
    items.append(item)
    return len(items) - 1


class Grid:
    """A code has one field of bits for each axis, which holds the number of a position."""

    def __init__(self, box: Box, rulers: list[Ruler]) -> None:
        self.box, self.rulers = box, rulers
        lengths = [(max(len(r.intervals), len(r.positions)) - 1).bit_length() for r in rulers]
        *self.shifts, self.bits = accumulate(lengths, initial=0)
        self.masks = [2**length - 1 for length in lengths]

    def store(self, codes: Iterable[int] = ()) -> MutableSequence[int]:
        return array("Q", codes) if self.bits <= 64 else list(codes)

    def points(self, codes: Codes) -> list[list[Fraction]]:
        spend(len(codes) * (20 + 10 * self.box.width), self.bits // 8)
        fields = [*zip(self.rulers, self.shifts, self.masks, strict=True)]
        return [self.box.point([r.positions[c >> shift & mask] for r, shift, mask in fields]) for c in codes]

    def encode(self, cells: Cells) -> list[int]:
        """Like the codes of vertices, but with the numbers of intervals in the fields."""
        spend(len(cells[0]) * len(cells), self.bits // 8)
        codes = [0] * len(cells[0])
        for numbers, shift in zip(cells, self.shifts, strict=True):
            codes = [*map(add, codes, map(mul, numbers, repeat(1 << shift)))]
        return codes

    def to_ends(self, place: int, codes: Iterable[int]) -> Iterator[list[int]]:
        """The codes with the interval on one axis replaced by its low end, and then by its high end."""
        ruler, shift, mask = self.rulers[place], self.shifts[place], self.masks[place]
        for ends in (ruler.lows, ruler.highs):
            yield [code + (ends[n := code >> shift & mask] - n << shift) for code in codes]


class Group(NamedTuple):
    """The cells that one layer closes with one mark. No later layer has wider cells.

    `vertices` are those of theirs that no earlier group with this mark has.
    """

    mark: str
    widths: dict[int, Fraction]
    vertices: Codes


class Tree:
    """To construct it is to check rule B3."""

    def __init__(self, box: Box, read: set[int], layers: list[Layer]) -> None:
        self.box, self.far = box, list[Cells]()
        self._rulers = [*map(Ruler, box.axes, box.first_cell(read))]
        self._closed: list[tuple[str, dict[int, Fraction], Cells]] = []
        places = {axis.columns[0]: place for place, axis in enumerate(box.axes)}
        cells: Cells = [[0] for _ in box.axes]
        for number, (marks, split) in enumerate(layers):
            count = len(cells[0])
            require(len(marks) == count, "B3", f"layer {number} has {len(marks)} marks for {count} cells")
            self._close(cells, marks)
            cells = _chosen(cells, [mark == OPEN for mark in marks])
            splits = (split in places) == bool(cells[0])
            require(splits, "B3", f"layer {number} must split exactly its open cells")
            cells = self._halves(cells, places[split]) if split in places else cells
        require(not cells[0] or not layers, "B3", f"the last layer leaves {len(cells[0])} cells out")
        self.grid = Grid(box, self._rulers)

    def _halves(self, cells: Cells, place: int) -> Cells:
        hold(len(cells[0]) * len(cells) // 2)
        lower, upper = self._rulers[place].halves(cells[place])
        others = _chosen(cells, [half is not None for half in upper])
        found: Cells = [array("I", [*a, *b]) for a, b in zip(cells, others, strict=True)]
        found[place] = array("I", lower + [half for half in upper if half is not None])
        return found

    def _close(self, cells: Cells, marks: str) -> None:
        if FAR in marks:
            self.far.append(_chosen(cells, [mark == FAR for mark in marks]))
        if closing := sorted(set(marks) - {OPEN, FAR}):
            widths = dict(self._widths(_chosen(cells, [mark != FAR for mark in marks])))
            for own in closing:
                self._closed.append((own, widths, closed := _chosen(cells, [mark == own for mark in marks])))
                pairs = zip(self._rulers, closed, strict=True)
                wide = sum(any(r.lows[n] != r.highs[n] for n in set(numbers)) for r, numbers in pairs)
                hold(items := 2**wide * self.box.width)  # so that a cell with too many corners is refused now
                hold(-items)

    def _widths(self, cells: Cells) -> Iterator[tuple[int, Fraction]]:
        for ruler, numbers in zip(self._rulers, map(set, cells), strict=True):
            axis = ruler.axis
            spend_dividing(8 * len(numbers), size(self.box.low[axis.columns[0]]))
            widths = [width for n in numbers if (width := axis.width(ruler.intervals[n])) is not None]
            require(len(widths) == len(numbers), "B4", "a cell has more categories than its vertices show")
            if any(widths):
                yield axis.columns[0], max(widths)

    def groups(self) -> list[Group]:
        """The vertices are found one slab at a time, where a slab is one position on the busiest axis."""
        grid, found = self.grid, []
        across, *others = sorted(range(len(grid.rulers)), key=lambda place: -grid.masks[place])
        field = grid.masks[across] << grid.shifts[across]
        seen: dict[tuple[str, int], MutableSequence[int]] = defaultdict(grid.store)
        for mark, widths, cells in self._closed:
            slabs, vertices = defaultdict(set), grid.store()
            for side in grid.to_ends(across, grid.encode(cells)):
                for face in side:
                    slabs[face & field].add(face)
            while slabs:
                position, faces = slabs.popitem()
                slab, earlier = self._vertices(faces, others), seen[mark, position]
                spend(len(earlier) + len(slab), grid.bits // 8)
                slab.difference_update(earlier)
                hold(len(slab) * (1 + grid.bits // 64))
                earlier.extend(slab)
                vertices.extend(slab)
            found.append(Group(mark, widths, vertices))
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
