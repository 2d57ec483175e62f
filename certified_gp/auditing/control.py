"""Experiments with a textbook floating-point GP. They suggest why digits were lost, and prove nothing."""

import math
from typing import Self

import numpy as np

from certified_gp.gp.approx import cholesky_moments
from certified_gp.gp.moment_table import MomentTable
from certified_gp.gp.rungs.history import approx_covariance, sites_of
from certified_gp.kernels.float_kernels import FloatKernel, of_each
from certified_gp.numbers.exact.arrays import Floats, Indices
from certified_gp.numbers.exact.scalars import nearest_float

_MOST_ROWS = 4096


class Control:
    """The Cholesky posterior at a few candidates. Moments are a row of means and a row of variances."""

    def __init__(self, table: MomentTable, kernel: FloatKernel, indices: Indices) -> None:
        prior, rows = table.prior, table.posterior.history.observations
        self._matrix = approx_covariance(kernel, rows)
        self._cross = kernel.block(sites_of(rows), indices)
        self._residuals = np.array([nearest_float(row.residual) for row in rows])
        self._means = of_each(prior.means.nearest, indices)
        self._variances = table.prior_variance[:, indices].mean(axis=0)
        self.rows, self.scale = len(rows), float(self._matrix.diagonal().max())

    @classmethod
    def build(cls, table: MomentTable, indices: Indices) -> Self | None:
        if not 0 < table.posterior.t <= _MOST_ROWS or not len(indices):
            return None
        kernel = FloatKernel.build(table.prior.kernel, table.prior.points)
        return None if kernel is None else cls(table, kernel, indices)

    def moments(self, precision: str = "float64", jitter: float = 0) -> Floats:
        """Infinite where the factorisation fails."""
        given = self._matrix + jitter * np.eye(self.rows), self._cross, self._variances, self._residuals
        found = cholesky_moments(*(each.astype(precision) for each in given))
        if found is None:
            return np.full((2, len(self._variances)), math.inf)
        found[0] += np.asarray(self._means).astype(precision)
        return found.astype(float)

    def condition_number(self) -> float:
        eigenvalues = np.linalg.eigvalsh(self._matrix)
        return float(eigenvalues[-1] / max(eigenvalues[0], eigenvalues[-1] * 1e-16))
