"""The proof that no point of a box is above a height: split the cells until each of them can be closed."""

import math
from collections.abc import Callable
from enum import StrEnum
from fractions import Fraction
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from certified_gp.domains.axes import Continuous, approx_points, axes_of, exact_points
from certified_gp.gp.rungs.base import Bounds
from certified_gp.judging.boxes.cells import Cells, Cut
from certified_gp.judging.boxes.clearance import Clearance
from certified_gp.judging.boxes.far_cells import FarCells
from certified_gp.judging.boxes.interpolation import ONLY_VERTICES, Remainder
from certified_gp.judging.boxes.scoring import Scored, Scorer
from certified_gp.judging.boxes.witnesses import Witnesses
from certified_gp.numbers.exact.arrays import Floats, Mask

MEMORY = 1_500_000_000
OPEN, BY_VERTICES, BY_FLOOR, FAR = b"svpf"  # what becomes of a cell, as a certificate writes it

_CORNERS_PER_WORK = 160
_BYTES_PER_CORNER = 28
_WORTH_A_ROUND = 400  # new vertices. Fewer would take less time than setting up their evaluation.
_LEADING_VERTICES = 16
_MANY_CORNERS = 1024
_NEGLIGIBLE = 2.0**-56


class Ending(StrEnum):
    CLOSED = "closed"
    BUDGET = "budget"
    COLUMNS = "columns"
    MEMORY = "memory"
    PRECISION = "precision"
    KERNEL = "kernel"


class Goal(NamedTuple):
    """The height to prove, and the work after which to give up."""

    target: float
    budget: float


class Layer(NamedTuple):
    """One mark for each cell, and the first column of the axis along which the open cells were then split."""

    marks: bytes
    column: int | None


class Proof(NamedTuple):
    """No point of the box is above `height`. With no `layers`, that is the scorer's ceiling."""

    height: float
    ending: Ending
    layers: tuple[Layer, ...] = ()
    reach: dict[int, float] | None = None
    depth: int | None = None


Marks: TypeAlias = NDArray[np.uint8]
Aim: TypeAlias = Callable[[Scored], Goal]
"""The goal, given the best point so far. A better point must not lower the target."""
Progress: TypeAlias = Callable[[float, float, int], None]
"""It is told the work done, the budget, and the number of open cells."""


def prove(scorer: Scorer, witnesses: Witnesses, aim: Aim, memory: float, progress: Progress) -> Proof:
    ceiling, goal = scorer.ceiling(), aim(witnesses.best)
    if ceiling <= goal.target:
        return Proof(ceiling, Ending.CLOSED)
    axes = axes_of(scorer.box, scorer.features.read)
    corners = 2 ** min(sum(axis.first < axis.last for axis in axes), 64)
    continuous = any(isinstance(axis, Continuous) for axis in axes)
    if not scorer.is_psd or (continuous and not scorer.features.is_mixture):
        return Proof(ceiling, Ending.KERNEL)
    # With a continuous column, even a short proof halves every axis.
    least = 3 ** (corners.bit_length() - 1) if continuous else corners
    if scorer.work + least * scorer.point_cost > goal.budget:
        return Proof(ceiling, Ending.COLUMNS if corners > _MANY_CORNERS else Ending.BUDGET)
    if _bytes(corners, corners, scorer) > memory:
        return Proof(ceiling, Ending.MEMORY)
    found = _Search(scorer, witnesses, Cells(axes), aim, memory).run(progress)
    if found.height < ceiling:
        return found
    return Proof(ceiling, Ending.CLOSED if ceiling <= aim(witnesses.best).target else found.ending)


def _bytes(corners: int, vertices: int, scorer: Scorer) -> int:
    return _BYTES_PER_CORNER * corners + (24 * scorer.box.dimension + 200) * vertices


class _Search:
    def __init__(self, scorer: Scorer, witnesses: Witnesses, cells: Cells, aim: Aim, memory: float) -> None:
        self._scorer, self._witnesses, self._cells = scorer, witnesses, cells
        self._aim, self._memory = aim, memory
        # The moments of the first vertices. Later ones are evaluated only when a round needs them.
        self._ends = np.zeros((4, 0))
        self._clearance = Clearance(scorer, witnesses.precision) if scorer.is_rough else None
        self._distances = np.zeros((0 if self._clearance is None else self._clearance.parts, 0))
        self._open_widths: dict[int, Fraction] = {}  # from the last call of `_remainder`
        self._vertex_cost = scorer.point_cost  # as last seen, since fine rungs cost far more
        self._height = -math.inf  # of the cells that are closed
        self._layers: list[Layer] = []
        self._goal = aim(witnesses.best)
        self._far = FarCells.below(self._goal.target, scorer, cells, witnesses.rates)
        self._extents = {place: self._extent(place) for place in cells.open}

    def run(self, progress: Progress) -> Proof:
        cells = self._cells
        while True:
            marks = np.full(len(cells), OPEN, dtype=np.uint8)
            self._close_far_cells(marks)
            waiting = len(cells.positions) - self._ends.shape[1]
            cut = self._plan() if len(cells) and waiting < _WORTH_A_ROUND else None
            if len(cells) and not isinstance(cut, Cut):
                remainder = self._remainder()
                if remainder is not None:
                    self._close_by_vertices(marks, remainder)
                    progress(self._scorer.work, self._goal.budget, len(cells))
                cut = self._plan() if len(cells) else None
                if cut and remainder and remainder.error <= float(self._scorer.deviation.high) * _NEGLIGIBLE:
                    cut = Ending.PRECISION
                if isinstance(cut, Ending):
                    self._give_up(marks, remainder)
            column = cells.axes[cut.place].columns[0] if isinstance(cut, Cut) else None
            self._layers.append(Layer(marks.tobytes(), column))
            if not isinstance(cut, Cut):
                reach = None if self._far is None else self._far.reach
                depth = None if self._clearance is None else self._clearance.depth
                return Proof(self._height, cut or Ending.CLOSED, tuple(self._layers), reach, depth)
            cells.split(cut)
            self._scorer.work += cells.corners.size / _CORNERS_PER_WORK
            self._extents[cut.place] = self._extent(cut.place)

    def _extent(self, place: int) -> float:
        """How many length scales the widest cell spans along an axis. It only steers the search."""
        axis = self._cells.axes[place]
        low, high = self._cells.intervals(place)
        spans = np.abs(axis.approx(high) - axis.approx(low)).max(axis=0)
        return float(spans @ self._witnesses.rates[list(axis.columns)])

    def _plan(self) -> Cut | Ending:
        cells, scorer = self._cells, self._scorer
        widths = self._widths(
            [place for place in cells.open if not isinstance(cells.axes[place], Continuous)]
        )
        if sum(width == 0 for width in widths.values()) == len(cells.open):
            # Every point that is left is a vertex.
            return Ending.PRECISION
        # First come the axes without whose splitting nothing can be bounded.
        unbounded = [
            p for p, width in widths.items() if width is None or (width and not scorer.features.is_mixture)
        ]
        place = max(unbounded or cells.open, key=self._extents.__getitem__)
        if _bytes(2 * cells.corners.size, 2 * len(cells.positions), scorer) > self._memory:
            return Ending.MEMORY
        cut = cells.plan(place)
        if cut is None:
            return Ending.PRECISION
        waiting = len(cells.positions) + len(cut.positions) - self._ends.shape[1]
        cost = waiting * self._vertex_cost + 2 * cells.corners.size / _CORNERS_PER_WORK
        return cut if scorer.work + cost <= self._goal.budget else Ending.BUDGET

    def _widths(self, places: list[int]) -> dict[int, Fraction | None]:
        return {place: self._cells.axes[place].width(*self._cells.intervals(place)) for place in places}

    def _remainder(self) -> Remainder | None:
        widths = self._widths(self._cells.open)
        if None in widths.values():
            return None
        axes = self._cells.axes
        self._open_widths = {axes[place].columns[0]: width for place, width in widths.items() if width}
        return self._scorer.features.remainder(self._open_widths)

    def _close_far_cells(self, marks: Marks) -> None:
        if self._far is not None and max(self._extents.values(), default=0) > 1:
            self._scorer.work += len(self._cells) * self._scorer.point_cost / 4
            far = self._far.among(self._cells)
            self._height = max(self._height, self._far.height if far.any() else -math.inf)
            self._close(marks, far, FAR)

    def _close_by_vertices(self, marks: Marks, remainder: Remainder) -> None:
        cells, scorer, known = self._cells, self._scorer, self._ends.shape[1]
        points = exact_points(cells.axes, cells.positions[known:])
        before = scorer.work
        ends = scorer.moments(points, 64 * self._witnesses.width, *self._goal)
        self._ends = np.hstack([self._ends, ends])
        if self._clearance is not None:
            self._distances = np.hstack([self._distances, self._clearance.distances(points.nearest)])
            scorer.work += len(points) * scorer.point_cost / 2
        self._vertex_cost = max((scorer.work - before) / max(len(points), 1), scorer.point_cost)
        heights = self._raised(remainder, BY_VERTICES)
        self._look_for_better(heights, known)
        target = self._goal.target
        for mark in (BY_VERTICES, BY_FLOOR)[: 1 + scorer.needs_floor(target, remainder)]:
            heights = heights if mark == BY_VERTICES else self._raised(remainder, mark)
            low_enough = heights <= target
            self._height = max(self._height, float(heights.max(initial=-math.inf, where=low_enough)))
            self._close(marks, cells.everywhere(low_enough), mark)

    def _raised(self, remainder: Remainder, mark: int) -> Floats:
        if self._clearance is not None and remainder is not ONLY_VERTICES:
            errors = self._clearance.errors(self._distances, self._open_widths)
            remainder = remainder._replace(error=np.minimum(errors, remainder.error))
        self._scorer.work += self._ends.shape[1] / 8
        return self._scorer.raised(self._ends, remainder, by_floor=mark == BY_FLOOR)

    def _look_for_better(self, raised: Floats, known: int) -> None:
        """Among the new vertices that could beat the best point."""
        floor = self._witnesses.best.high
        rivals = known + np.flatnonzero(raised[known:] > floor)
        heights = self._scorer.heights(Bounds(*self._ends[:, rivals]), -1)
        if len(rivals) and heights.max() > floor:
            positions = self._cells.positions[rivals[np.argsort(-heights, kind="stable")[:_LEADING_VERTICES]]]
            vertex = exact_points(self._cells.axes, positions[:1]).row(0)
            self._witnesses.improve(approx_points(self._cells.axes, positions), vertex)
            self._goal = self._aim(self._witnesses.best)

    def _close(self, marks: Marks, closed: Mask, mark: int) -> None:
        """`closed` has an entry for each cell that is still open."""
        if closed.any():
            marks[np.flatnonzero(marks == OPEN)[closed]] = mark
            left = self._cells.keep(~closed)
            known = left[: np.searchsorted(left, self._ends.shape[1])]
            self._ends = self._ends.take(known, axis=1)
            if self._clearance is not None:
                self._distances = self._distances.take(known, axis=1)

    def _give_up(self, marks: Marks, remainder: Remainder | None) -> None:
        """Close what is left at whatever height its vertices prove."""
        if remainder is None:
            self._height = math.inf
            return
        heights = self._cells.largest(self._raised(remainder, BY_VERTICES))
        chosen = np.full(len(heights), BY_VERTICES)
        if self._scorer.needs_floor(float(heights.max()), remainder):
            others = self._cells.largest(self._raised(remainder, BY_FLOOR))
            chosen[others < heights], heights = BY_FLOOR, np.minimum(heights, others)
        marks[marks == OPEN] = chosen
        self._height = max(self._height, float(heights.max()))
