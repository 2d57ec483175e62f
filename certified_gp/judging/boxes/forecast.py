"""A guess at the work that a proof would take, from a small sample. It depends on the problem alone."""

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from certified_gp.domains.axes import Axis, Continuous, OneHot, approx_doubles, approx_points, exact_points
from certified_gp.judging.boxes.cells import CORNERS_PER_WORK
from certified_gp.judging.boxes.scoring import Scorer
from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.numbers.exact.scalars import nearest_float

_SAMPLES = 256
_FEWEST_AXES = 5  # with fewer, the attempt is about as cheap as its forecast
_FEW_VALUES = 4
_OVERHANG = 0.2  # of a side, beyond which a sample is put on the face, where many vertices lie


class Goal(NamedTuple):
    """The height to prove, and the work after which to give up."""

    target: float
    budget: float


def long_axes(axes: Sequence[Axis]) -> list[Axis]:
    """Those that a search halves again and again."""
    return [
        axis
        for axis in axes
        if isinstance(axis, Continuous) or (axis.last >= _FEW_VALUES and not isinstance(axis, OneHot))
    ]


def is_out_of_reach(scorer: Scorer, axes: Sequence[Axis], rates: Floats, goal: Goal, most_axes: int) -> bool:
    long = long_axes(axes)
    if not _FEWEST_AXES <= len(long) <= most_axes:
        return len(long) > most_axes
    return approx_work(scorer, axes, long, rates, goal) > goal.budget


@np.errstate(all="ignore")
def approx_work(
    scorer: Scorer, axes: Sequence[Axis], long: Sequence[Axis], rates: Floats, goal: Goal
) -> float:
    """It halves the `long` axes as the search would, and stops counting once the budget is passed.

    On each grid, the share of a sample that no ceiling passes stands for the share of the vertices that fail.
    Each of those keeps all the cells around it open.
    """
    box, target = scorer.box, goal.target
    sides = {c: box.high[c] - box.low[c] for axis in long for c in axis.columns}
    extents = {column: nearest_float(side) * rates[column] for column, side in sides.items()}
    shares = np.random.default_rng(0).uniform(-_OVERHANG, 1 + _OVERHANG, (_SAMPLES, len(axes))).clip(0, 1)
    positions = np.array([axis.first for axis in axes]) + shares * [axis.last - axis.first for axis in axes]
    positions = np.where([isinstance(axis, Continuous) for axis in axes], positions, positions.round())
    points, ends, counts = approx_points(axes, positions), None, dict.fromkeys(sides, 1)
    work, share, neighbours = 0.0, 1.0, 2 ** (len(long) - 2)
    # Past six axes, more and more of the work is in regions too small for the sample. This factor is fitted.
    cost = (scorer.point_cost + 2 ** len(long) / CORNERS_PER_WORK) * 4 ** min(max(len(long) - 6, 0), 2)
    for turn in range(64 * len(long)):
        if work > goal.budget or not len(points) or not extents:
            break
        counts[column := max(extents, key=lambda column: extents[column] / counts[column])] *= 2
        if column in box.levels and 2 * counts[column] >= len(box.levels[column]):
            del extents[column]
        work += share * math.prod(counts.values()) * cost
        if turn % (len(long) // 2):
            continue
        widths = {column: sides[column] / counts[column] for column in extents}
        is_open = _may_be_allowed(scorer, points, {c: side / counts[c] for c, side in sides.items()})
        if widths and (remainders := scorer.remainders(widths)) is not None:
            if ends is None:
                ends = scorer.moments(exact_points(axes, positions), math.inf, target, 0)
            for mark in scorer.score.ceiling_marks(target):
                is_open &= scorer.ceiling(ends, remainders, mark, target=target).heights > target
        points, positions = points[is_open], positions[is_open]
        ends = None if ends is None else ends[:, is_open]
        share = 1 - (1 - len(points) / _SAMPLES) ** neighbours
    return work


def _may_be_allowed(scorer: Scorer, points: Floats, widths: dict[int, Fraction]) -> Mask:
    """Whether a cell of these widths around each point reaches the allowed side of every constraint."""
    reach = np.array([nearest_float(widths.get(column, 0)) / 2 for column in range(points.shape[1])])
    found = np.ones(len(points), dtype=bool)
    for row in scorer.box.rows:
        slopes = approx_doubles(row.coefficients)
        excess = points @ slopes - nearest_float(row.bound)
        found &= (np.abs(excess) if row.is_equality else excess) <= np.abs(slopes) @ reach
    return found
