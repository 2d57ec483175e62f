"""A guess at the work that a proof would take, from a small sample. It depends on the problem alone."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from certified_gp.domains.axes import Axis, Continuous, approx_doubles, approx_points, exact_points
from certified_gp.judging.boxes.cells import CORNERS_PER_WORK
from certified_gp.judging.boxes.scoring import Scorer
from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.numbers.exact.scalars import nearest_float

_SAMPLES = 256
_FEWEST_AXES = 5  # with fewer, the attempt is about as cheap as its forecast
_OVERHANG = 0.2  # of a side, beyond which a sample is put on the face, where many vertices lie


@np.errstate(all="ignore")
def approx_work(scorer: Scorer, axes: Sequence[Axis], rates: Floats, target: float, enough: float) -> float:
    """It halves the continuous axes as the search would, and stops counting at `enough`.

    At each grid, the share of the sample that no ceiling passes stands for the share of the open cells. That
    is too low, since one vertex keeps all its cells open, and since the sample misses small regions.
    """
    sides = {axis.columns[0]: axis.last - axis.first for axis in axes if isinstance(axis, Continuous)}
    if len(sides) < _FEWEST_AXES:
        return 0
    shares = np.random.default_rng(0).uniform(-_OVERHANG, 1 + _OVERHANG, (_SAMPLES, len(axes))).clip(0, 1)
    positions = np.array([axis.first for axis in axes]) + shares * [axis.last - axis.first for axis in axes]
    for place, axis in enumerate(axes):
        positions[:, place] = (
            positions[:, place] if isinstance(axis, Continuous) else positions[:, place].round()
        )
    points, ends = approx_points(axes, positions), None
    counts, work, share = dict.fromkeys(sides, 1), 0.0, 1.0
    cost = scorer.point_cost + 2 ** len(sides) / CORNERS_PER_WORK
    for turn in range(64 * len(sides)):
        if work > enough or not len(points):
            break
        counts[max(sides, key=lambda column: sides[column] * rates[column] / counts[column])] *= 2
        work += share * math.prod(counts.values()) * cost
        if turn % (len(sides) // 2):
            continue
        widths = {column: Fraction(side) / counts[column] for column, side in sides.items()}
        is_open = _may_be_allowed(scorer, points, widths)
        if (remainders := scorer.remainders(widths)) is not None:
            ends = (
                scorer.moments(exact_points(axes, positions), math.inf, target, 0) if ends is None else ends
            )
            for mark in scorer.score.ceiling_marks(target):
                is_open &= scorer.ceiling(ends, remainders, mark, target=target).heights > target
            ends = ends[:, is_open]
        elif ends is not None:
            break
        points, positions = points[is_open], positions[is_open]
        share = len(points) / _SAMPLES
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
