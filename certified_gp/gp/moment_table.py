"""Double bounds on every candidate's moments, sharpened only where a question needs it (proofs/audit.md)."""

from functools import cached_property

import numpy as np

from certified_gp.gp.posterior import Pending, Posterior
from certified_gp.gp.rungs.base import Bounds, FloatRung
from certified_gp.gp.rungs.pairs import PairsRung
from certified_gp.gp.state import moments
from certified_gp.kernels.float_kernels import FloatKernel
from certified_gp.numbers.arithmetic.float_rounding import SLACK, U, above, below
from certified_gp.numbers.exact.arrays import Floats, Indices, Mask

TINY = 2.0**-1070
_FIRST_BATCH = 8
# Up to this many candidates × rows, pairs of doubles take milliseconds and show a library's full accuracy.
_SMALL = 2**15
# Above the float rungs, bounds are proved to these many digits. They are marked as if each digit had 16 bits.
_DIGITS, _FINEST_DIGITS, _MARK = 12, 160, 16


class MomentTable:
    """`mean` and `variance` each have a row of low ends and a row of high ends, for `size` points."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.prior, self.size = posterior, posterior.prior, posterior.size
        self._bounds = np.tile(np.array([[-np.inf], [np.inf], [0], [np.inf]]), self.size)
        self.mean, self.variance = self._bounds[:2], self._bounds[2:]
        self._bits = np.zeros(self.size, dtype=np.intp)  # how far each point has climbed
        self._batch, everyone, rows = _FIRST_BATCH, np.arange(self.size), posterior.history.rows
        if self.prior.means.are_doubles and not any(row.residual for row in rows):
            means = self.prior.means.nearest
            self.mean[:] = means[: self.size] if means.shape else means
        if not self._in_floats(everyone, one_rung=self.size * len(rows) > _SMALL):
            self._to_digits(everyone, _DIGITS)
        known = np.array(posterior.noiseless_points(), dtype=np.intp)
        self._to_digits(known[known < self.size], _FINEST_DIGITS)

    def bounds(self) -> Bounds:
        return Bounds(*self._bounds)

    def sharpen(self, wanted: Mask, urgency: Floats) -> bool:
        """Tighten some of `wanted`, or return False if none can be.

        Floats take them all at once. Balls take the most urgent, which often settle the question alone.
        """
        if self._in_floats(np.flatnonzero(wanted), one_rung=True):
            return True
        for digits in (_DIGITS, _FINEST_DIGITS):
            if len(indices := np.flatnonzero(wanted & (self._bits < _MARK * digits))):
                self._to_digits(indices[np.argsort(-urgency[indices], kind="stable")[: self._batch]], digits)
                self._batch *= 2
                return True
        return False

    def sharpen_in_floats(self, wanted: Mask) -> None:
        self._in_floats(np.flatnonzero(wanted))

    def settle(self, indices: Indices) -> None:
        """Give a few candidates more digits than a float64 program gets."""
        self._in_floats(indices)
        self._to_digits(indices[self._bits[indices] < PairsRung.bits], _DIGITS)

    def _in_floats(self, indices: Indices, one_rung: bool = False) -> bool:
        """Take `indices` to the next float rung, or to the last. False if they are there already."""
        moved = False

        def settle(rung: FloatRung, pending: Indices) -> Pending:
            nonlocal moved
            if len(lower := pending[self._bits[pending] < rung.bits]):
                self._record(lower, np.array(rung.bounds(lower)), rung.bits)
                moved = True
            return () if moved and one_rung else pending

        self.posterior.climb(indices[self._bits[indices] < PairsRung.bits], settle, always_pairs=True)
        return moved

    def _to_digits(self, indices: Indices, digits: int) -> None:
        found = moments(self.posterior, indices.tolist(), digits)
        ends = [(below(e.low), above(e.high)) for index in indices.tolist() for e in found[index]]
        self._record(indices, np.array(ends).reshape(len(indices), 4).T, _MARK * digits)

    def _record(self, indices: Indices, ends: Floats, bits: int) -> None:
        self._bounds[::2, indices] = np.maximum(self._bounds[::2, indices], ends[::2])
        self._bounds[1::2, indices] = np.minimum(self._bounds[1::2, indices], ends[1::2])
        self._bits[indices] = bits

    @cached_property
    def prior_variance(self) -> Floats:
        """Low and high ends of k(x, x) plus any added variance."""
        prior = self.prior
        kernel = None if prior.has_constant_diagonal else FloatKernel.build(prior.kernel, prior.points)
        if kernel is not None:
            middle, radius = kernel.diagonal, kernel.scales**2 * (kernel.error + 2 * U) * SLACK
            latent = np.array([np.maximum(middle - radius, 0), middle + radius]).reshape(2, -1)
        else:
            values = map(prior.variance, range(1 if prior.has_constant_diagonal else prior.size))
            latent = np.array([(below(value), above(value)) for value in values]).T
        ends = _outward(latent + prior.added.nearest) + np.array([[-TINY], [TINY]])
        ends[0, np.isinf(ends[0])] = 2.0**1023
        return np.broadcast_to(np.maximum(ends, 0), (2, prior.size))[:, : self.size]

    def deviations(self) -> Floats:
        return _outward(np.sqrt(self.variance))


def _outward(ends: Floats) -> Floats:
    """For non-negative ends that were rounded at most twice."""
    widened: Floats = ends * np.array([[1 - 4 * U], [1 + 4 * U]])
    return widened
