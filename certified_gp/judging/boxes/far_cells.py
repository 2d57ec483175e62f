"""Cells that are far from every observation, where the posterior is nearly the prior (lemma X8).

They can be closed whatever their size, which matters when the length scales are far shorter than the box.
"""

from fractions import Fraction
from typing import Self

import numpy as np

from certified_gp.domains.axes import OneHot
from certified_gp.judging.boxes.cells import Cells
from certified_gp.judging.boxes.scoring import Scorer
from certified_gp.numbers.arithmetic.balls import ball, enclosure, working_precision
from certified_gp.numbers.arithmetic.float_rounding import SLACK, above, outward
from certified_gp.numbers.exact.arrays import Floats, Mask

_ROOMY = 24  # length scales along the box, below which few cells would be far from everything
_MASK_ENTRIES = 2**22


class FarCells:
    """A point is far if, for each observation, it is at least `reach` away in one of these columns."""

    def __init__(self, reach: dict[int, float], height: float, sites: Floats) -> None:
        self.reach, self.height, self._sites = reach, height, sites

    @classmethod
    def below(cls, target: float, scorer: Scorer, cells: Cells, rates: Floats) -> Self | None:
        """The reach at which no far point is above `target`, if there is one that is short enough."""
        if scorer.score.outputs != (0,) or scorer.score.anchors or scorer.outputs[0].slopes:
            return None
        box, output = scorer.box, scorer.outputs[0]
        columns = [axis.columns[0] for axis in cells.axes if not isinstance(axis, OneHot)]
        sides = {column: float(box.high[column] - box.low[column]) for column in columns}
        roomy = [column for column in columns if sides[column] * rates[column] > _ROOMY]
        if not roomy or not output.features.is_mixture_everywhere or output.inverse_size is None:
            return None
        shifts = np.ldexp(float(output.deviation.low), -np.arange(60))
        heights = scorer.score.heights({0: output.near_prior(shifts)}, 1)
        if not heights[-1] <= target:
            return None
        allowed, reach = int(np.argmax(heights <= target)), {}
        with working_precision(64):
            weight = ball(output.fit).sqrt() * output.inverse_size * SLACK
            for column in columns:
                distance = 3 / rates[column] if rates[column] else np.inf
                while distance < sides[column]:
                    shift = weight * output.features.at_gap({column: Fraction(distance)})
                    if above(enclosure(shift).high) <= shifts[allowed]:
                        reach[column] = float(distance)
                        break
                    distance *= 1.25
        return cls(reach, float(heights[allowed]), output.conditioned.x.nearest) if reach else None

    def among(self, cells: Cells) -> Mask:
        """Which cells hold only far points."""
        far, tests = np.empty(len(cells), dtype=bool), []
        for place, axis in enumerate(cells.axes):
            if (column := axis.columns[0]) in self.reach:
                low, high = (axis.exact(end).nearest for end in cells.intervals(place))
                before = outward(outward(self._sites[:, column], -1) - self.reach[column], -1)
                after = outward(outward(self._sites[:, column], 1) + self.reach[column], 1)
                tests.append((outward(low, -1), outward(high, 1), before, after))
        count = max(_MASK_ENTRIES // len(self._sites), 1)
        for top in range(0, len(cells), count):
            batch, apart = slice(top, top + count), np.zeros((1, 1), dtype=bool)
            for low, high, before, after in tests:
                apart = apart | (high[batch] <= before) | (low[batch] >= after)
            far[batch] = apart.all(axis=1)
        return far
