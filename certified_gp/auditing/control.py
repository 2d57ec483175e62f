"""Experiments with a textbook floating-point GP. They suggest why digits were lost, and prove nothing."""

import math
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from certified_gp.gp.moment_table import MomentTable
from certified_gp.kernels.float_kernels import FloatKernel, of_each
from certified_gp.numbers.exact.arrays import Floats, Indices
from certified_gp.numbers.exact.scalars import nearest_float

_MOST_ROWS = 4096


class Control:
    """The Cholesky posterior at a few candidates. Moments are a row of means and a row of variances."""

    def __init__(self, table: MomentTable, kernel: FloatKernel, indices: Indices) -> None:
        prior, rows = table.prior, table.posterior.history.observations
        sites = np.array([row.site for row in rows], dtype=np.intp)
        self._matrix = kernel.block(sites, sites) + np.diag([nearest_float(row.noise) for row in rows])
        residuals = [nearest_float(row.residual) for row in rows]
        self._columns = np.column_stack([kernel.block(sites, indices), residuals])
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
        try:
            lower = np.linalg.cholesky((self._matrix + jitter * np.eye(self.rows)).astype(precision))
        except np.linalg.LinAlgError:
            return np.full((2, len(self._variances)), math.inf)
        solved = solve_triangular(lower, self._columns.astype(precision), lower=True, check_finite=False)
        columns, residuals = solved[:, :-1], solved[:, -1]
        means = np.asarray(self._means).astype(precision) + residuals @ columns
        return np.array([means, self._variances.astype(precision) - (columns * columns).sum(axis=0)], float)

    def condition_number(self) -> float:
        eigenvalues = np.linalg.eigvalsh(self._matrix)
        return float(eigenvalues[-1] / max(eigenvalues[0], eigenvalues[-1] * 1e-16))
