"""A smaller remainder for rough kernels, in cells that keep clear of the observations (lemma X10).

A Matérn kernel with ν = ½ is rough only near 0. So its posterior is smooth away from the data, though its
features are not.
"""

import math
from fractions import Fraction

import numpy as np

from certified_gp import kernels
from certified_gp.judging.boxes.interpolation import BITS
from certified_gp.judging.boxes.outputs import BoxOutput
from certified_gp.numbers.arithmetic.balls import arb, ball, enclosure, working_precision
from certified_gp.numbers.arithmetic.float_rounding import SLACK, U, above
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.scalars import finite, floor_log, nearest_float

_TIERS = range(4, 61)  # the squared ratio of clearance to cell size is at least 2^tier
_FARTHEST = 2.0**100
_SMALLEST_CELL = 2.0**-60


class Clearance:
    """The rough part of the kernel is at most e^−`depth` of k(x, x) between a cell and any observation."""

    def __init__(self, output: BoxOutput, precision: float) -> None:
        """For an output that `is_rough`. The rough part may add about `precision` prior deviations."""
        self._features, self._sites = output.features, output.conditioned.x.nearest
        leaves = (leaf for leaf in output.output.kernel.leaves() if isinstance(leaf, kernels.Stationary))
        d = output.box.dimension
        self._leaves = [list(zip(leaf.columns(d), leaf.lengthscales(d), strict=True)) for leaf in leaves]
        self.parts = len(self._leaves)
        gain, deviation = Fraction(output.inverse_size or 0), output.deviation.high
        excess = 8 * gain * deviation / Fraction(max(precision, 1e-12)) ** 2
        self.depth = math.ceil(0.7 * (floor_log(excess + 1, 2) + 1))
        with working_precision(BITS):
            leak = ball(gain * output.variance) * arb(-self.depth).exp()
            self._rough_error = 2 * (2 * ball(deviation) * leak).sqrt() + 2 * leak

    @np.errstate(all="ignore")
    def distances(self, points: Floats) -> Floats:
        """For each part of the kernel, lower bounds on the scaled distances to the nearest observation."""
        found = np.full((self.parts, len(points)), np.inf)
        columns = np.ascontiguousarray(points.T)
        doubt = 8 * U * (np.abs(points).max(axis=0, initial=0) + np.abs(self._sites).max(axis=0)) + 2.0**-1000
        for nearest, leaf in zip(found, self._leaves, strict=True):
            lengths = [above(finite(length)) for _, length in leaf]
            for site in self._sites:
                total = np.zeros(len(points))
                for (column, _), length in zip(leaf, lengths, strict=True):
                    gap = (np.abs(columns[column] - site[column]) - doubt[column]) / length
                    total += np.square(np.clip(gap, 0, _FARTHEST))
                np.minimum(nearest, total, out=nearest)
        distances: Floats = np.sqrt(found) / SLACK
        return distances

    def errors(self, distances: Floats, widths: dict[int, Fraction]) -> Floats:
        """ρ for the cells around each vertex. It is infinite where the vertex is too near an observation."""
        ratios = np.full(distances.shape[1], _FARTHEST)
        for own, leaf in zip(distances, self._leaves, strict=True):
            if squared := sum((widths[c] / finite(length)) ** 2 for c, length in leaf if c in widths):
                size = math.sqrt(nearest_float(squared)) * SLACK + _SMALLEST_CELL
                np.minimum(ratios, own / size, out=ratios)
        clear = np.maximum(ratios - 1, 0.5)
        tiers = np.clip(np.frexp(clear * clear)[1] - 1, 0, _TIERS[-1])
        table = np.full(_TIERS[-1] + 1, np.inf)
        with working_precision(BITS):
            for tier in set(np.flatnonzero(np.bincount(tiers)).tolist()) & set(_TIERS):
                smooth = self._features.smooth_error(widths, Fraction(self.depth, 2 * 2**tier))
                table[tier] = above(enclosure(smooth + self._rough_error).high)
        remainders: Floats = table.take(tiers)
        return remainders
