"""Double bounds on every candidate's moments, sharpened only where a question needs it (proofs/audit.md)."""

from enum import IntEnum
from functools import cached_property

import numpy as np

from certified_gp.acquisitions.base import Acquisition
from certified_gp.arithmetic.float_rounding import SLACK, U, above, below
from certified_gp.exact.arrays import Floats, Indices, Mask
from certified_gp.gp.posterior import Posterior
from certified_gp.gp.state import moments
from certified_gp.kernels.float_kernels import FloatKernel
from certified_gp.rungs.float64 import FloatScreen

TINY = 2.0**-1070
_FIRST_BATCH = 8
# Up to this many candidates × rows, pairs of doubles take milliseconds and show a library's full accuracy.
_SMALL = 2**15


class Stage(IntEnum):
    FIRST_ORDER = 0
    SECOND_ORDER = 1
    PAIRS = 2
    BALLS = 3
    FINEST = 4


_DIGITS = {Stage.BALLS: 12, Stage.FINEST: 160}


class MomentTable:
    """`mean` and `variance` each have a row of low ends and a row of high ends."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.prior = posterior, posterior.prior
        size = self.prior.size
        self._bounds = np.tile(np.array([[-np.inf], [np.inf], [0], [np.inf]]), size)
        self.mean, self.variance = self._bounds[:2], self._bounds[2:]
        self._stages = np.zeros(size, dtype=np.intp)
        self._batch = _FIRST_BATCH
        if self.prior.means.are_doubles and not any(row.residual for row in posterior.history.rows):
            self.mean[:] = self.prior.means.nearest
        self._prove(np.arange(size), Stage.FIRST_ORDER)
        if size * len(posterior.history.rows) <= _SMALL or not isinstance(posterior.screen(), FloatScreen):
            self._prove(np.arange(size), Stage.PAIRS)
        if posterior.screen() is None:
            self._prove(np.arange(size), Stage.BALLS)
        known = [index for site in posterior.noiseless for index in self.prior.equal_sites(site)]
        self._prove(np.array(known, dtype=np.intp), Stage.FINEST)

    def sharpen(self, wanted: Mask, urgency: Floats) -> bool:
        """Tighten some of `wanted`, or return False if none can be.

        Floats take them all at once. Balls take the most urgent, which often settle the question alone.
        """
        indices = np.flatnonzero(wanted & (self._stages < Stage.FINEST))
        if not len(indices):
            return False
        stage = Stage(self._stages[indices].min() + 1)
        indices = indices[self._stages[indices] < stage]
        if stage >= Stage.BALLS:
            indices = indices[np.argsort(-urgency[indices], kind="stable")[: self._batch]]
            self._batch *= 2
        self._prove(indices, stage)
        return True

    def sharpen_in_floats(self, wanted: Mask) -> None:
        for stage in range(Stage.SECOND_ORDER, Stage.BALLS):
            self._prove(np.flatnonzero(wanted & (self._stages < stage)), Stage(stage))

    def settle(self, indices: Indices) -> None:
        """Give a few candidates more digits than a float64 program gets."""
        stage = Stage.BALLS if self.posterior.solver.paired(self.posterior.history) is None else Stage.PAIRS
        self._prove(indices[self._stages[indices] < stage], stage)

    def _prove(self, indices: Indices, stage: Stage) -> None:
        if len(indices) and (ends := self._ends(indices, stage)) is not None:
            self._bounds[::2, indices] = np.maximum(self._bounds[::2, indices], ends[::2])
            self._bounds[1::2, indices] = np.minimum(self._bounds[1::2, indices], ends[1::2])
        self._stages[indices] = stage

    def _ends(self, indices: Indices, stage: Stage) -> Floats | None:
        """Low and high means, then low and high variances. None if the stage does not apply here."""
        posterior = self.posterior
        if stage >= Stage.BALLS:
            pairs = moments(posterior, indices.tolist(), _DIGITS[stage])[0]
            ends = [(below(e.low), above(e.high)) for index in indices.tolist() for e in pairs[index]]
            return np.array(ends).reshape(len(indices), 4).T
        if stage is Stage.PAIRS:
            paired = posterior.solver.paired(posterior.history)
            return None if paired is None else np.array(paired.moment_bounds(indices=indices))
        if not isinstance(screen := posterior.screen(), FloatScreen):
            return None
        return np.array(screen.moment_bounds(stage is Stage.SECOND_ORDER, indices))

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
        return np.broadcast_to(np.maximum(ends, 0), (2, prior.size))

    def deviations(self) -> Floats:
        return _outward(np.sqrt(self.variance))

    @np.errstate(all="ignore")
    def scores(self, acquisition: Acquisition) -> Floats:
        """Low and high ends of every score, eligible or not. A NaN end proves nothing."""
        b = acquisition.coefficient_bounds()
        bonus = np.array([[below(b.low)], [above(b.high)]]) * self.deviations()
        signed = self.mean if acquisition.sign > 0 else -self.mean[::-1]
        room = 4 * U * (np.abs(signed) + bonus) + TINY
        scores: Floats = signed + bonus + room * [[-1], [1]]
        return scores


def _outward(ends: Floats) -> Floats:
    """For non-negative ends that were rounded at most twice."""
    widened: Floats = ends * np.array([[1 - 4 * U], [1 + 4 * U]])
    return widened
