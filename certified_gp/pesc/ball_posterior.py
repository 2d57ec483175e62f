"""A task's posterior, enclosed from the ball rung: in Arb at some candidates, or in pairs of doubles at all.

The rung gives z(x) by lemma 5 of proofs/pesc.md. Build and use these classes inside one `working_precision`.
"""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from certified_gp.gp.rungs.ball import BallRung
from certified_gp.kernels.float_kernels import of_each
from certified_gp.numbers.arithmetic.balls import arb, ball
from certified_gp.numbers.arithmetic.float_pairs import PAIR_ERROR, Pair
from certified_gp.numbers.arithmetic.pair_balls import PairBalls
from certified_gp.numbers.exact.arrays import Indices, Mask
from certified_gp.pesc.ball_arithmetic import BALLS, PAIRS
from certified_gp.pesc.equations import Number
from certified_gp.pesc.formulas import Signs
from certified_gp.pesc.posterior import TaskPosterior
from certified_gp.pesc.tasks import TaskModel


class _EnclosedPosterior(TaskPosterior):
    def __init__(self, rung: BallRung, candidates: Sequence[int], mean: Number, variance: Number) -> None:
        """The moments are the prior's. Without data z(x) is a single 0, so that no matrix is empty."""
        super().__init__(candidates, {})
        self.mean, self.variance, self.whitened = mean, variance, 0 * variance[None]
        if rung.rows:
            columns = self.kernel_rows([row.site for row in rung.rows], keep=True)
            self.whitened, weights = self._whiten(rung, columns, [ball(row.residual) for row in rung.rows])
            self.mean = mean + self.ops.matmul(weights, self.whitened)[0]
            self.variance = variance - (self.whitened * self.whitened).sum(axis=0)

    @abstractmethod
    def _whiten(self, rung: BallRung, columns: Number, residuals: list[arb]) -> tuple[Number, Number]:
        """V times the columns, and V times the residuals as a matrix with one row."""


class BallPosterior(_EnclosedPosterior):
    """A variable is certain only by an exact argument."""

    ops = BALLS

    def __init__(self, task: TaskModel, rung: BallRung, candidates: Sequence[int]) -> None:
        self._task, self.noise = task, ball(task.noise)
        moments = [(ball(task.prior.mean(index)), ball(task.prior.variance(index))) for index in candidates]
        super().__init__(rung, candidates, *np.array(moments).T)

    @cached_property
    def certain(self) -> Mask:  # type: ignore[override]
        certain: Mask = self.signs(np.arange(len(self.mean)), self.mean, self.variance) != 0
        return certain

    def signs(self, at: Indices, mean: Number, variance: Number, star: int | None = None) -> Signs:
        signs, task = np.zeros(len(at), np.int8), self._task
        for position in np.flatnonzero(~(variance > 0)):
            index = self.candidates[at[position]]
            value = (
                task.exact_value(index)
                if star is None
                else task.exact_difference(index, self.candidates[star])
            )
            if value is not None:
                signs[position] = 1 if value >= 0 else -1
        return signs

    def _kernel_block(self, indices: Sequence[int]) -> Number:
        return self._task.prior.ball_block(indices, self.candidates)

    def _whiten(self, rung: BallRung, columns: Number, residuals: list[arb]) -> tuple[Number, Number]:
        images = np.array(rung.factor.whiten_exactly([*columns.T.tolist(), residuals]))
        return images[:-1].T, images[-1:]


class PairPosterior(_EnclosedPosterior):
    """Every candidate at once. Nothing is certain here: dividing by a variance of 0 simply gives NaN."""

    ops = PAIRS

    def __init__(self, task: TaskModel, rung: BallRung) -> None:
        if task.float_kernel is None:
            raise TypeError("the task has no kernel in doubles")
        size, means = task.prior.size, Pair.of_array(task.prior.means)
        self._kernel, self._everywhere = task.float_kernel, np.arange(size)
        self.certain, self.noise = np.zeros(size, dtype=bool), PairBalls.of_arb(ball(task.noise))
        mean = PairBalls.around(means, PAIR_ERROR * np.abs(means.high)) + np.zeros(size)
        diagonal = self._kernel.paired(self._everywhere, self._everywhere)
        super().__init__(rung, range(size), mean, self._enclosed(diagonal, self._everywhere))

    def signs(self, at: Indices, mean: Number, variance: Number, star: int | None = None) -> Signs:
        return np.zeros(len(at), np.int8)

    def _enclosed(self, values: Pair, first: Indices) -> PairBalls:
        """The kernel between `first` and every candidate, which broadcast, by lemma G4."""
        scales = of_each(self._kernel.scales, first) * self._kernel.scales
        return PairBalls.around(values, scales * self._kernel.paired_error)

    def _kernel_block(self, indices: Sequence[int]) -> PairBalls:
        sites = np.array(indices, dtype=np.intp)
        return self._enclosed(self._kernel.paired_block(sites, self._everywhere), sites[:, None])

    def _whiten(self, rung: BallRung, columns: Number, residuals: list[arb]) -> tuple[Number, Number]:
        identity = BALLS.point(np.identity(len(residuals))).tolist()
        images = PairBalls.of_arb(rung.factor.whiten_exactly([*identity, residuals]))
        return images[:-1].transpose() @ columns, images[-1:]
