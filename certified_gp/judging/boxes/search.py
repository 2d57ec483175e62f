"""The proof that no point of a box is above a height: split the cells until each of them can be closed."""

import math
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from certified_gp.acquisitions.cells import BY_VERTICES, Ceiling
from certified_gp.domains.axes import Continuous, approx_doubles, approx_points, axes_of, exact_points
from certified_gp.judging.boxes.cells import CORNERS_PER_WORK, Cells, Cut
from certified_gp.judging.boxes.clearance import Clearance
from certified_gp.judging.boxes.faces import Faces, Multipliers
from certified_gp.judging.boxes.far_cells import FarCells
from certified_gp.judging.boxes.forecast import Goal, is_out_of_reach
from certified_gp.judging.boxes.interpolation import NO_REMAINDER, Remainder
from certified_gp.judging.boxes.scoring import Scored, Scorer
from certified_gp.judging.boxes.witnesses import Witnesses
from certified_gp.judging.effort import Effort, Ending, Progress
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices, Mask

OPEN, FAR, OUTSIDE = b"sfo"  # what becomes of a cell that no ceiling closes, as a certificate writes it

_WORTH_A_ROUND = 400  # new vertices. Fewer would take less time than setting up their evaluation.
_LEADING_VERTICES, _RIVALS = 16, 256
_MANY_CORNERS = 1024
_NEGLIGIBLE = 2.0**-56


class Layer(NamedTuple):
    """One mark for each cell, and the first column of the axis along which the open cells were then split.

    If multipliers closed a cell, `tilts` has a digit for each cell: their number from 1, or else 0.
    """

    marks: bytes
    column: int | None
    tilts: bytes = b""


class Proof(NamedTuple):
    """No point of the box is above `height`. With no `layers`, that is the scorer's `highest`.

    It has an `ending` if that is above the target.
    """

    height: float
    ending: Ending | None = None
    layers: tuple[Layer, ...] = ()
    reach: dict[int, float] | None = None
    depths: tuple[tuple[int, int], ...] = ()  # the outputs that use lemma X10, each with its T
    multipliers: tuple[Multipliers, ...] = ()


Marks: TypeAlias = NDArray[np.uint8]
"""A row of marks, and a row of tilts."""
Aim: TypeAlias = Callable[[Scored], Goal]
"""The goal, given the best point so far. A better point must not lower the target."""


def prove(scorer: Scorer, witnesses: Witnesses, aim: Aim, effort: Effort, progress: Progress) -> Proof:
    ceiling, goal, memory = scorer.highest(), aim(witnesses.best), effort.memory
    if ceiling <= goal.target:
        return Proof(ceiling)
    if not scorer.score.ceiling_outputs:
        return Proof(ceiling, Ending.SCORE)
    axes = axes_of(scorer.box, scorer.read)
    corners = 2 ** min(sum(axis.first < axis.last for axis in axes), 64)
    continuous = any(isinstance(axis, Continuous) for axis in axes)
    if not all(o.is_psd and (o.features.is_mixture or not continuous) for o in scorer.outputs.values()):
        return Proof(ceiling, Ending.KERNEL)
    # With a continuous column, even a short proof halves every axis.
    least = 3 ** (corners.bit_length() - 1) if continuous else corners
    if scorer.work + least * scorer.point_cost > goal.budget:
        return Proof(ceiling, Ending.COLUMNS if corners > _MANY_CORNERS else Ending.BUDGET)
    if _bytes(corners, scorer) > memory:
        return Proof(ceiling, Ending.MEMORY)
    rates = _splitting_rates(scorer, witnesses)
    if effort.stops_early and is_out_of_reach(scorer, axes, rates, goal, effort.most_axes):
        return Proof(ceiling, Ending.FORECAST)
    found = _Search(scorer, witnesses, Cells(axes), aim, memory, rates).run(progress)
    if found.height < ceiling:
        return found
    return Proof(ceiling, None if ceiling <= aim(witnesses.best).target else found.ending)


def _splitting_rates(scorer: Scorer, witnesses: Witnesses) -> Floats:
    """One over each column's length scale. A column that only a constraint or a slope reads gets one too."""
    box = scorer.box
    sides = approx_doubles(box.high) - approx_doubles(box.low)
    is_linear = np.any([[a != 0 for a in row.coefficients] for row in box.rows], axis=0)
    has_slopes = any(output.slopes for output in scorer.outputs.values())
    is_linear = (is_linear | bool(box.excluded) | has_slopes) & (sides > 0)
    rates: Floats = np.maximum(witnesses.rates, is_linear / np.where(is_linear, 4 * sides, 1))
    return rates


def _bytes(vertices: int, scorer: Scorer) -> int:
    return (48 * scorer.box.dimension + 50 * (scorer.rows - 1)) * vertices


def _highest(values: Floats, count: int) -> Indices:
    """Where the largest values are, in falling order."""
    some = np.argpartition(-values, count)[:count] if len(values) > count else np.arange(len(values))
    return some[np.argsort(-values[some], kind="stable")]


class _Search:
    def __init__(
        self, scorer: Scorer, witnesses: Witnesses, cells: Cells, aim: Aim, memory: float, rates: Floats
    ) -> None:
        self._scorer, self._witnesses, self._cells = scorer, witnesses, cells
        self._aim, self._memory, self._rates = aim, memory, rates
        # The moments of the first vertices. Later ones are evaluated only when a round needs them.
        self._ends = np.zeros((scorer.rows, 0))
        rough = {j: output for j, output in scorer.outputs.items() if output.is_rough}
        self._clearances = {j: Clearance(output, witnesses.precision) for j, output in rough.items()}
        self._distances = {j: np.zeros((clearance.parts, 0)) for j, clearance in self._clearances.items()}
        self._wide: dict[int, Fraction] = {}  # the widths above 0 by column, as `_remainders` last saw them
        # By the first form of the ceiling, if it gives one for each vertex. They hold for smaller cells too.
        self._raised = np.zeros(0)
        self._is_hopeless = False
        self._vertex_cost = scorer.point_cost  # as last seen, since fine rungs cost far more
        self._height = -math.inf  # of the cells that are closed
        self._layers: list[Layer] = []
        self._goal = aim(witnesses.best)
        self._far = FarCells.below(self._goal.target, scorer, cells, witnesses.rates)
        self._faces, self._is_restricted = Faces(scorer.box), scorer.box.is_restricted
        if self._faces.columns:
            self._faces.learn(witnesses.multipliers())
        self._lengths: dict[int, Fraction | None] = {}  # the widths along continuous axes, when last split
        self._extents = {place: self._extent(place) for place in cells.open}

    def run(self, progress: Progress) -> Proof:
        cells = self._cells
        while True:
            marks = np.repeat(np.array([[OPEN], [0]], dtype=np.uint8), len(cells), axis=1)
            if self._faces.columns:
                self._close(marks, self._faces.outside(cells), OUTSIDE)
            self._close_far_cells(marks)
            waiting = len(cells.positions) - self._ends.shape[1]
            cut = self._plan() if len(cells) and waiting < _WORTH_A_ROUND else None
            if len(cells) and not isinstance(cut, Cut):
                remainders = self._remainders()
                if remainders is not None:
                    self._close_by_vertices(marks, remainders)
                    progress(self._scorer.work, self._goal.budget, len(cells))
                cut = self._plan() if len(cells) else None
                if cut and self._is_hopeless and any(isinstance(axis, Continuous) for axis in cells.axes):
                    cut = Ending.SCORE
                elif cut and self._is_spent(remainders):
                    cut = Ending.PRECISION
                if isinstance(cut, Ending):
                    self._give_up(marks, remainders)
            column = cells.axes[cut.place].columns[0] if isinstance(cut, Cut) else None
            tilts = (marks[1] + ord("0")).tobytes() if marks[1].any() else b""
            self._layers.append(Layer(marks[0].tobytes(), column, tilts))
            if not isinstance(cut, Cut):
                reach = None if self._far is None else self._far.reach
                depths = tuple((j, clearance.depth) for j, clearance in self._clearances.items())
                multipliers = tuple(self._faces.multipliers)
                return Proof(self._height, cut, tuple(self._layers), reach, depths, multipliers)
            cells.split(cut)
            self._scorer.work += cells.corner_count / CORNERS_PER_WORK
            self._extents[cut.place] = self._extent(cut.place)

    def _extent(self, place: int) -> float:
        """How many length scales the widest cell spans along an axis. It only steers the search."""
        axis = self._cells.axes[place]
        low, high = self._cells.intervals(place)
        if isinstance(axis, Continuous):
            self._lengths[place] = axis.width(low, high)
        spans = np.abs(axis.approx(high) - axis.approx(low)).max(axis=0)
        return float(spans @ self._rates[list(axis.columns)])

    def _plan(self) -> Cut | Ending:
        cells, scorer = self._cells, self._scorer
        widths = self._widths([p for p in cells.open if not isinstance(cells.axes[p], Continuous)])
        if sum(width == 0 for width in widths.values()) == len(cells.open):
            # Every point that is left is a vertex.
            return Ending.PRECISION
        # First come the axes without whose splitting nothing can be bounded.
        are_mixtures = all(output.features.is_mixture for output in scorer.outputs.values())
        unbounded = [p for p, width in widths.items() if width is None or (width and not are_mixtures)]
        place = max(unbounded or cells.open, key=self._extents.__getitem__)
        if _bytes(2 * len(cells.positions), scorer) > self._memory:
            return Ending.MEMORY
        cut = cells.plan(place)
        if cut is None:
            return Ending.PRECISION
        waiting = len(cells.positions) + len(cut.positions) - self._ends.shape[1]
        cost = waiting * self._vertex_cost + 2 * cells.corner_count / CORNERS_PER_WORK
        return cut if scorer.work + cost <= self._goal.budget else Ending.BUDGET

    def _widths(self, places: list[int]) -> dict[int, Fraction | None]:
        axes, known = self._cells.axes, self._lengths
        return {p: known[p] if p in known else axes[p].width(*self._cells.intervals(p)) for p in places}

    def _remainders(self) -> dict[int, Remainder] | None:
        """For each output. There are none if the cells have no points but vertices."""
        widths, axes = self._widths(self._cells.open), self._cells.axes
        if None in widths.values():
            return None
        self._wide = {axes[place].columns[0]: width for place, width in widths.items() if width}
        return self._scorer.remainders(self._wide) if self._wide else {}

    def _close_far_cells(self, marks: Marks) -> None:
        if self._far is not None and len(self._cells) and max(self._extents.values(), default=0) > 1:
            self._scorer.work += len(self._cells) * self._scorer.point_cost / 4
            far = self._far.among(self._cells)
            self._height = max(self._height, self._far.height if far.any() else -math.inf)
            self._close(marks, far, FAR)

    def _close_by_vertices(self, marks: Marks, remainders: dict[int, Remainder]) -> None:
        cells, scorer, known = self._cells, self._scorer, self._ends.shape[1]
        points = exact_points(cells.axes, cells.positions[known:])
        before = scorer.work
        ends = scorer.moments(points, 64 * self._witnesses.width, *self._goal)
        self._ends = np.hstack([self._ends, ends])
        for j, clearance in self._clearances.items():
            distances = clearance.distances(scorer.space.read_by(j, points).nearest)
            self._distances[j] = np.hstack([self._distances[j], distances])
            scorer.work += len(points) * scorer.outputs[j].point_cost / 2
        self._vertex_cost = max((scorer.work - before) / max(len(points), 1), scorer.point_cost)
        rivals = self._close_below_target(marks, remainders)
        if len(rivals) and self._look_for_better(rivals):
            rivals = self._close_below_target(marks, remainders)
        if len(rivals) and not scorer.space.fills_box:
            # The ceiling may stay above the best allowed point. One vertex can show that no split will help.
            ends, sharp = self._ends[:, rivals], dict.fromkeys(remainders, NO_REMAINDER)
            tried = scorer.score.ceiling_marks(self._goal.target)
            each = [scorer.ceiling(ends, sharp, mark).heights for mark in tried] if sharp else []
            is_high = (np.min(each, axis=0) if sharp else scorer.heights(ends, 1)) > self._goal.target
            self._is_hopeless = bool((is_high & ~self._faces.broken(self._vertices(rivals))).any())

    def _vertices(self, some: Mask | Indices | slice = np.s_[:]) -> ExactArray:
        return exact_points(self._cells.axes, self._cells.positions[some])

    def _forms(self, remainders: dict[int, Remainder], target: float) -> list[tuple[int, int]]:
        """The marks and tilts that may close a cell."""
        if not remainders:
            return [(BY_VERTICES, 0)]
        marks = self._scorer.score.ceiling_marks(target)
        return [(mark, tilt) for tilt in (0, *self._faces.tilts) for mark in marks]

    def _close_below_target(self, marks: Marks, remainders: dict[int, Remainder]) -> Indices:
        """It returns the vertices that are most to blame for the cells that stay open."""
        cells, target = self._cells, self._goal.target
        of_vertices, of_cells = np.full(len(cells.positions), np.inf), np.full(len(cells), np.inf)
        for number, (mark, tilt) in enumerate(self._forms(remainders, target)):
            if number or not remainders or self._clearances:
                heights, for_each_cell = self._ceiling(remainders, mark, tilt, target)
            else:
                heights, for_each_cell = self._first_ceiling(remainders, mark, target)
            np.fmin(heights, lowest := of_cells if for_each_cell else of_vertices, out=lowest)
            low_enough = heights <= target
            self._height = max(self._height, float(heights.max(initial=-math.inf, where=low_enough)))
            closed = low_enough if for_each_cell else cells.links.everywhere(low_enough)
            of_vertices, of_cells = of_vertices[self._close(marks, closed, mark, tilt)], of_cells[~closed]
            if not len(cells):
                break
        if not for_each_cell:
            return _highest(of_vertices, _RIVALS)
        rivals = np.unique(cells.links.corners(_highest(of_cells, _RIVALS // 8)))
        return rivals[:: len(rivals) // _RIVALS + 1]

    def _first_ceiling(self, remainders: dict[int, Remainder], mark: int, target: float) -> Ceiling:
        """A vertex that was low enough for larger cells is not raised again."""
        if not len(self._raised):
            found = self._ceiling(remainders, mark, 0, target)
            self._raised = self._raised if found.for_each_cell else found.heights
            return found
        heights = np.append(self._raised, np.full(self._ends.shape[1] - len(self._raised), np.inf))
        if len(high := np.flatnonzero(heights > target)):
            ends = self._ends.take(high, axis=1)
            heights[high] = self._scorer.ceiling(ends, remainders, mark, target=target).heights
        self._raised = heights
        self._scorer.work += len(high) / 8
        return Ceiling(heights)

    def _ceiling(
        self, remainders: dict[int, Remainder], mark: int, tilt: int, target: float = math.nan
    ) -> Ceiling:
        scorer, cells = self._scorer, self._cells
        scorer.work += self._ends.shape[1] / 8
        if not remainders:
            heights = scorer.heights(self._ends, 1)
            if self._is_restricted:
                heights[self._faces.forbidden(self._vertices(), heights, self._goal.target)] = -math.inf
            return Ceiling(heights)
        remainders = dict(remainders)
        for j, clearance in self._clearances.items():
            errors = clearance.errors(self._distances[j], scorer.space.widths_for(j, self._wide) or {})
            remainders[j] = remainders[j]._replace(error=np.minimum(errors, remainders[j].error))
        penalty = self._faces.penalty(tilt, self._vertices()) if tilt else None
        found = scorer.ceiling(self._ends, remainders, mark, cells.links, penalty, target)
        scorer.work += found.for_each_cell * len(remainders) * cells.corner_count / CORNERS_PER_WORK
        return found

    def _look_for_better(self, rivals: Indices) -> bool:
        """Among some vertices. It returns whether the target rose."""
        witnesses, cells, before = self._witnesses, self._cells, self._witnesses.best
        heights = self._scorer.heights(self._ends[:, rivals], -1)
        if self._is_restricted:
            forbidden = self._faces.forbidden(self._vertices(rivals), heights, before.high)
            if len(tempting := rivals[forbidden & (heights > before.high)]):
                witnesses.probe(approx_points(cells.axes, cells.positions[tempting]))
            heights[forbidden] = -math.inf
        if heights.max() > witnesses.best.high:
            leading = rivals[_highest(heights, _LEADING_VERTICES)]
            starts = approx_points(cells.axes, cells.positions[leading])
            witnesses.improve(starts, self._vertices(leading).row(0))
        if witnesses.best is before:
            return False
        if self._faces.columns:
            self._faces.learn(witnesses.multipliers())
        self._goal, old = self._aim(witnesses.best), self._goal
        return self._goal.target > old.target

    def _close(self, marks: Marks, closed: Mask, mark: int, tilt: int = 0) -> Indices | slice:
        """`closed` has an entry for each cell that is still open. It returns the vertices that are left."""
        if not closed.any():
            return np.s_[:]
        marks[:, np.flatnonzero(marks[0] == OPEN)[closed]] = [[mark], [tilt]]
        left = self._cells.keep(~closed)
        known = left[: np.searchsorted(left, self._ends.shape[1])]
        self._ends = self._ends.take(known, axis=1)
        self._raised = self._raised.take(left[: np.searchsorted(left, len(self._raised))])
        self._distances = {j: each.take(known, axis=1) for j, each in self._distances.items()}
        return left

    def _give_up(self, marks: Marks, remainders: dict[int, Remainder] | None) -> None:
        """Close what is left at whatever height its vertices prove."""
        if remainders is None:
            self._height = math.inf
            return
        heights, cells = np.full(len(self._cells), np.inf), self._cells.links
        forms = self._forms(remainders, math.inf)
        chosen = np.tile(forms[0], (len(heights), 1))
        for form in forms:
            others = self._ceiling(remainders, *form).in_cells(cells)
            chosen[others < heights], heights = form, np.fmin(heights, others)
        marks[:, marks[0] == OPEN] = chosen.T
        self._height = max(self._height, float(heights.max()))

    def _is_spent(self, remainders: dict[int, Remainder] | None) -> bool:
        """Whether the remainders are below the rounding of the moments."""
        outputs = self._scorer.outputs
        return remainders is not None and all(
            each.error <= float(outputs[j].deviation.high) * _NEGLIGIBLE for j, each in remainders.items()
        )
