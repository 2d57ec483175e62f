"""A task's posterior in balls at one precision, from the solver's proved factor of C."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from certified_gp.arithmetic.balls import arb, ball, current_precision
from certified_gp.exact.arrays import Indices, Mask
from certified_gp.gp.posterior import Posterior
from certified_gp.pesc.ball_numerics import BALLS
from certified_gp.pesc.equations import Number
from certified_gp.pesc.failures import Failure, PescReason
from certified_gp.pesc.formulas import Signs
from certified_gp.pesc.tasks import TaskModel
from certified_gp.rungs.ball import BallRung
from certified_gp.rungs.rational import RationalRung


class BallPosterior:
    """Build and use it inside one `working_precision`. A variable is certain only by an exact argument."""

    def __init__(self, task: TaskModel, posterior: Posterior, inputs: Sequence[int]) -> None:
        self._task, self._posterior, self._prior = task, posterior, task.prior
        self._inputs = frozenset(inputs)
        self._everywhere = np.arange(self._prior.size)
        self.noise = ball(task.noise)
        self.mean = np.array([ball(self._prior.mean(index)) for index in range(self._prior.size)])
        self.variance = np.array([ball(self._prior.variance(index)) for index in range(self._prior.size)])
        self._whitened: Number = None
        kernel_rows = self._condition() if posterior.t else {}
        self._covariances = self._covariance_rows(inputs, kernel_rows)

    def _condition(self) -> dict[int, Number]:
        """Lemma P3 for all candidates at once: a'C⁻¹b is within ε/(1 − ε) |Wa| |Wb| of (Wa)·(Wb)."""
        rows = self._posterior.history.rows
        level = self._posterior.fine_rung(current_precision())
        if not isinstance(level, BallRung):
            raise Failure(PescReason.PROOF_FAILED, f"the posterior of {self._task.name} was not enclosed")
        inverse_root = np.full((len(rows), len(rows)), BALLS.zero)
        for position in range(len(rows)):
            inverse_root[position, : position + 1] = level.factor.row(position)
        kernel_rows = {row.site: self._kernel_row(row.site) for row in rows}
        self._whitened = BALLS.matmul(inverse_root, np.stack([kernel_rows[row.site] for row in rows]))
        residuals = BALLS.matmul(inverse_root, np.array([[ball(row.residual)] for row in rows]))

        squares = (self._whitened * self._whitened).sum(axis=0)
        self._norms = np.array([_root_bound(square) for square in squares])
        epsilon = level.factor.epsilon
        self._slack = self._norms * arb(0, (epsilon / (1 - epsilon)).abs_upper())
        shifts = BALLS.matmul(residuals.T, self._whitened)[0]
        self.mean = self.mean + shifts + self._slack * _root_bound((residuals * residuals).sum())
        self.variance = self.variance - (squares + self._slack * self._norms)
        return kernel_rows

    def _kernel_row(self, index: int) -> Number:
        return np.array([self._prior.ball(index, other, keep=False) for other in range(self._prior.size)])

    def _covariance_rows(self, indices: Sequence[int], kernel_rows: dict[int, Number]) -> dict[int, Number]:
        sites = [self._prior.site(index) for index in indices]
        rows = [kernel_rows[site] if site in kernel_rows else self._kernel_row(site) for site in sites]
        if self._whitened is not None and rows:
            products = BALLS.matmul(self._whitened[:, indices].T, self._whitened)
            rows = [
                row - (product + self._slack * self._norms[index])
                for index, row, product in zip(indices, rows, products, strict=True)
            ]
        return dict(zip(indices, rows, strict=True))

    def covariance(self, rows: Sequence[int], columns: Indices | slice) -> Number:
        if missing := [index for index in rows if index not in self._covariances]:
            kept = {index: row for index, row in self._covariances.items() if index in self._inputs}
            self._covariances = kept | self._covariance_rows(missing, {})
        return np.stack([self._covariances[index][columns] for index in rows])

    @cached_property
    def certain(self) -> Mask:
        certain: Mask = self.signs(self._everywhere, self.mean, self.variance) != 0
        return certain

    def signs(self, at: Indices, mean: Number, variance: Number) -> Signs:
        pairs = zip(at.tolist(), variance, strict=True)
        return np.array([0 if v > 0 else _sign(self._exact_value(index)) for index, v in pairs], np.int8)

    def difference_signs(self, star: int, at: Indices, mean: Number, variance: Number) -> Signs:
        pairs = zip(at.tolist(), variance, strict=True)
        return np.array([0 if v > 0 else _sign(self._exact_difference(i, star)) for i, v in pairs], np.int8)

    def resolved(self, variance: Number) -> Number:
        return variance

    @cached_property
    def _exact_level(self) -> RationalRung | None:
        if not self._prior.is_rational:
            return None
        level = self._posterior.fine_rung(None)
        return level if isinstance(level, RationalRung) else None

    def _exact_value(self, index: int) -> Fraction | None:
        """The value at a candidate, if its variance is proved to be 0."""
        if self._prior.variance(index) == 0:
            return self._prior.mean(index)
        for site, residual in self._posterior.noiseless.items():
            if self._task.move_together(index, site):
                return self._prior.mean(index) + residual
        moments = self._posterior.exact_moments(index, self._exact_level)
        return moments[0] if moments is not None and moments[1] == 0 else None

    def _exact_difference(self, index: int, star: int) -> Fraction | None:
        """f(index) − f(star), if its variance is proved to be 0."""
        if self._task.move_together(index, star):
            return self._prior.mean(index) - self._prior.mean(star)
        first, second = self._exact_value(index), self._exact_value(star)
        if first is not None and second is not None:
            return first - second
        if (level := self._exact_level) is not None:
            variances = level.covariance(index, index).low + level.covariance(star, star).low
            if variances == 2 * level.covariance(index, star).low:
                shift = level.exact_departure(index)[0] - level.exact_departure(star)[0]
                return self._prior.mean(index) - self._prior.mean(star) + shift
        return None


def _root_bound(square: arb) -> arb:
    return square.abs_upper().sqrt().abs_upper()


def _sign(value: Fraction | None) -> int:
    return 0 if value is None else 1 if value >= 0 else -1
