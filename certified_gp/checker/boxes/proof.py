"""The walk over the cells of a box, which shows that no allowed point is above a bar (rules B3 and B4)."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, filterfalse, repeat
from operator import add, sub
from typing import ClassVar

from ..arithmetic.doubles import down, ups
from ..arithmetic.intervals import Interval
from ..limits import Beyond, announce, foresee, require
from ..model.bounds import Bounds
from .grid import Codes, Grid
from .outputs import BoxOutput
from .raised import Raised
from .remainders import BITS
from .tree import Chunk, Cover, Tree
from .trends import Trend

Stage = Callable[[Codes], Bounds]  # one way to bound an output at some vertices
Stages = tuple[int, list[Stage]]  # the work for a vertex at the first, and the stages up to the exact one
Attempts = Sequence[tuple[int, float]]  # each has the position of a stage, and an accuracy for the score
BATCH, REMEMBERED = 2**12, 2**19  # vertices


class Remembered:
    """A stage that keeps about the `most` latest answers, as cells share vertices and may be tried again."""

    def __init__(self, stage: Stage, most: int) -> None:
        self._stage, self._most, self._error = stage, most, 0.0
        self._places: dict[int, int] = {}
        self._columns: list[array[float]] = []

    def __call__(self, vertices: Codes) -> Bounds:
        if len(vertices) >= self._most:
            return self._stage(vertices)
        if len(self._places) > self._most and not all(map(self._places.__contains__, vertices)):
            self._places, self._columns = {}, []
        places = self._places
        if new := [*dict.fromkeys(filterfalse(places.__contains__, vertices))]:
            found = self._stage(new)
            columns = [*found[:4], *found.whitened]
            self._columns = self._columns or [array("d") for _ in columns]
            for stored, column in zip(self._columns, columns, strict=True):
                stored.extend(array("d", column))
            places.update(zip(new, range(len(places), len(places) + len(new)), strict=True))
            self._error = max(self._error, found.whitened_error)
            if len(new) == len(vertices):
                return found
        a, b, c, d, *whitened = self._columns
        return Bounds(a, b, c, d, whitened, self._error).at([*map(places.__getitem__, vertices)])


def _batches(groups: Iterable[Chunk]) -> Iterator[Chunk]:
    for group in groups:
        for start in range(0, len(group.vertices), BATCH):
            some = group.vertices[start : start + BATCH]
            yield group._replace(vertices=some, corners=[range(len(some))])


def _pools(chunks: Iterable[Chunk]) -> Iterator[list[Chunk]]:
    """Small chunks go together, up to less than a batch, since each call of a stage has a cost of its own."""
    pooled, count = list[Chunk](), 0
    for chunk in chunks:
        if count + len(chunk.vertices) >= BATCH:
            yield pooled
            pooled, count = [], 0
        pooled.append(chunk)
        count += len(chunk.vertices)
    yield pooled


class BoxProof(ABC):
    """To construct it is to check rule B3. A subclass knows the score, and the bar that it stays under."""

    rule: ClassVar[str]

    def __init__(self, cover: Cover, outputs: dict[int, BoxOutput]) -> None:
        self.cover, self.outputs = cover, outputs
        sloped = {column for own in outputs.values() for column, slope in enumerate(own.slopes) if slope}
        read = sloped.union(*(own.features.read for own in outputs.values()))
        self.tree = Tree(cover.box, read, cover.layers, cover.multipliers)
        tilted = {j: own for j, own in outputs.items() if any(own.slopes) or own.start}
        self._trends = {j: Trend(own.slopes, own.start, self.tree.grid) for j, own in tilted.items()}

    @abstractmethod
    def require_anywhere(self, lifts: dict[int, Interval], fault: str) -> None:
        """For any point at which each output's lift is at most this in size."""

    @abstractmethod
    def left_open(self, chunk: Chunk, raised: dict[int, Raised], accuracy: float) -> list[int]:
        """The cells in which doubles do not show the score to be low enough."""

    @abstractmethod
    def require_closed(self, chunk: Chunk) -> None:
        """The last word on the cells that all the attempts leave open."""

    def score_cost(self, vertices: int, cells: int, corners: int) -> int:
        """Roughly the work for the score, if that is not small beside the work for the moments."""
        return 0

    def verify(
        self, stages: Callable[[BoxOutput, Grid, int], Stages], attempts: Attempts, by_cell: str = ""
    ) -> None:
        """A cell with a mark of `by_cell` is bounded as a whole, and any other one vertex by vertex."""
        self._require_without_vertices()
        tree, groups = self.tree, self.tree.groups(by_cell)
        lone = sum(len(group.vertices) for group in groups)
        cells = sum(layer.marks.count(mark) for layer in self.cover.layers for mark in by_cell)
        corners = 2 ** sum(len(ruler.intervals) > 1 for ruler in tree.grid.rulers)
        count = lone + cells * min(corners, 4)
        work, self._stages = self.score_cost(count, cells, corners), dict[int, list[Remembered]]()
        for j, output in self.outputs.items():
            cost, own = stages(output, tree.grid, count)
            self._stages[j] = [Remembered(stage, REMEMBERED if cells else BATCH) for stage in own]
            work += count * (cost + output.remainder_cost())
        foresee(f"the {lone + cells:,} cells and vertices of this box", work)
        done = 0
        for pooled in _pools(chain(_batches(groups), tree.chunks(by_cell))):
            if attempts and len(pooled) > 1:
                with suppress(Beyond):
                    self._bounds([code for chunk in pooled for code in chunk.vertices], 0)
            for chunk in pooled:
                announce("Checking the cells", done, lone + cells)
                done += len(chunk.corners[0])
                if left := self.narrowed(chunk, attempts):
                    self.require_closed(left)

    def _require_without_vertices(self) -> None:
        """Lemma X8, for a box that has no layers, and for the far cells."""
        if not self.cover.layers:
            lifts = {j: own.norm * Interval.of(own.variance, BITS).sqrt() for j, own in self.outputs.items()}
            self.require_anywhere(lifts, "lemma X8 does not give so low a bound")
        if self.tree.far:
            [(j, own), *others] = self.outputs.items()
            is_far = not (others or own.maps) and self.tree.are_far(own.data.x, self.cover.reach)
            require(is_far, self.rule, "a cell is not far from the data")
            weight = own.fit.sqrt() * own.inverse_size
            for column, length in self.cover.reach.items():
                lift = weight * own.features.at_gap({column: length})
                self.require_anywhere({j: lift}, "the far cells are not shown to be low enough")

    def narrowed(self, chunk: Chunk, attempts: Attempts) -> Chunk | None:
        """What all these attempts leave open."""
        for stage, accuracy in attempts:
            with suppress(Beyond):  # bounds that are too wide for doubles may be mended by the next stage
                if not (left := self.left_open(chunk, self.raised(chunk, stage), accuracy)):
                    return None
                chunk = chunk.part(left)
        return chunk

    def _bounds(self, vertices: Codes, stage: int) -> dict[int, Bounds]:
        return {j: own[max(stage, -len(own))](vertices) for j, own in self._stages.items()}

    def raised(self, chunk: Chunk, stage: int) -> dict[int, Raised]:
        vertices, penalty, found = chunk.vertices, self.tree.penalties[chunk.tilt], {}
        for j, bounds in self._bounds(vertices, stage).items():
            own, trend = self.outputs[j], self._trends[j].bounds(vertices) if j in self._trends else None
            if penalty and chunk.widths:  # lemma X13, for the first output alone
                (low, high), least = trend or (repeat(0.0), repeat(0.0)), penalty.bounds(vertices)[0]
                trend = [*map(down, map(add, low, least))], ups(map(sub, high, least))
                penalty = None
            between = own.between(chunk.widths, self.tree.grid, vertices) if chunk.widths else None
            found[j] = Raised(bounds, own.data.means[0], own.total, between, trend)
        return found
