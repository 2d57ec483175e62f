"""Bounds on samples, which are linear in the stored draws (proofs/sampled.md, lemma M3).

The *loadings* of a channel are an array with the axes: low and high end, point, position in the batch, and
column. The columns are the mean less its origin, and then the row of the Cholesky factor.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from certified_gp.acquisitions.score import Channel, Marginal
from certified_gp.acquisitions.sums import moments_of_sum, roots, squares
from certified_gp.numbers.arithmetic.float_rounding import SLACK, U, outward
from certified_gp.numbers.exact.arrays import Floats

LARGEST = 2.0**300  # of a sample
TINY = 2.0**-400  # Its square is still a normal number, and those are much faster.
_ENTRIES = 2**15  # of an array that should stay in the cache


class Linear:
    """A bound on Σ loading · row for each point, position and draw. No sample of a point is above its `size`.

    Each part has the two ends of some loadings, and their rows, which may have been rounded four times.
    """

    def __init__(self, parts: Sequence[tuple[Floats, Floats]], side: int) -> None:
        shape = np.broadcast_shapes(*(ends.shape[:-1] for ends, _ in parts))
        low, high = np.concatenate([np.broadcast_to(e, (*shape, e.shape[-1])) for e, _ in parts], axis=-1)
        rows = np.vstack([each for _, each in parts])
        middle, sizes = (low + high) / 2, np.abs(rows) + TINY
        radius = ((high - low) / 2 + (4 * len(rows) + 24) * U * np.abs(middle)) * SLACK + TINY
        self.size: Floats = ((np.abs(middle) + radius) @ sizes.max(axis=1)).max(axis=1) * SLACK
        self._left = np.concatenate([middle, side * radius], axis=-1) if side else middle
        self._right = np.vstack([rows, sizes]) if side else rows
        self._left[~(self.size <= LARGEST)] = 0

    def __getitem__(self, points: slice) -> Floats:
        """With the axes: point, position, one box, and draw."""
        left = self._left[points]
        values: Floats = left.reshape(-1, left.shape[2]) @ self._right
        return values.reshape(*left.shape[:2], 1, -1)


def strips(count: int, entries_each: int) -> Iterator[slice]:
    step = max(_ENTRIES // entries_each, 1)
    return (slice(top, top + step) for top in range(0, count, step))


def loadings_of(channel: Channel, marginals: Mapping[int, Marginal]) -> Floats:
    """Those that were supplied, narrowed by what the moments say of a point's mean and its last factor."""
    moments, given = {j: marginals[j].moments for j in channel.weights}, marginals[channel.lead].loadings
    if given is None and channel.is_joint:
        raise TypeError("a channel with anchors or pending points needs its loadings")
    count = len(moments[channel.lead].mean(1))
    found, own = np.empty((2, count, 1, 2)) if given is None else given.copy(), 1 + channel.anchor_count
    for end, side in enumerate((-1, 1)):
        mean, rest = moments_of_sum(channel.weights, moments, side)
        if given is not None:
            rest = outward(rest - squares(given[:, :, 0, 1:own], -side), side)
        for column, bound in ((0, mean), (own, roots(rest, side))):
            tighter = np.fmin if side > 0 else np.fmax
            found[end, :, 0, column] = bound if given is None else tighter(bound, given[end, :, 0, column])
    return found
