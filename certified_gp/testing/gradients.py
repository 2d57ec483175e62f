"""Gradients of the log likelihood in the hyperparameters, and of the moments in x (lemmas O4 and O5)."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from certified_gp.gp.posterior import Posterior
from certified_gp.gp.rungs.refined import covariance_matrix
from certified_gp.kernels.ball_slopes import POINT, exact_balls, parameters, slopes
from certified_gp.kernels.blocks import Balls
from certified_gp.numbers.arithmetic.balls import arb, arb_mat, ball

_PAIRS_AT_ONCE = 2**13


class Gradients:
    """For a posterior on doubles with a constant prior mean. Use it inside one `working_precision`.

    Where the precision is too low to invert C, the balls are not finite.
    """

    def __init__(self, posterior: Posterior) -> None:
        rows, self._kernel = posterior.history.observations, posterior.prior.kernel
        self._points = posterior.prior.points.nearest
        self._sites = exact_balls(self._points[[row.site for row in rows]])
        self._inverse = covariance_matrix(posterior.prior, rows).inv(nonstop=True) if rows else arb_mat(0, 0)
        residuals = np.fromiter((ball(row.residual) for row in rows), dtype=object)
        self._weights = self._solved(residuals)
        self.data_fit = _dot(residuals, self._weights)

    def _solved(self, column: Balls) -> Balls:
        if not len(column):
            return column
        return np.fromiter((self._inverse * arb_mat(len(column), 1, column.tolist())).entries(), dtype=object)

    @cached_property
    def by_noise(self) -> list[tuple[arb, arb]]:
        """For each observation, the two terms whose difference is the derivative in its noise variance."""
        return [(weight * weight / 2, self._inverse[i, i] / 2) for i, weight in enumerate(self._weights)]

    @cached_property
    def by_mean(self) -> tuple[arb, arb]:
        """The derivative in the prior mean, and the sum of the entries of C⁻¹."""
        ones = np.full(len(self._weights), arb(1), dtype=object)
        return _dot(ones, self._weights), _dot(ones, self._solved(ones))

    @cached_property
    def by_kernel(self) -> dict[str, list[arb]]:
        totals = {name: np.full(len(v), arb(0), dtype=object) for name, v in parameters(self._kernel).items()}
        rows, columns = np.tril_indices(len(self._weights))
        for start in range(0, len(rows), _PAIRS_AT_ONCE):
            i, j = rows[start : start + _PAIRS_AT_ONCE], columns[start : start + _PAIRS_AT_ONCE]
            inverse = np.fromiter(
                map(self._inverse.__getitem__, zip(i.tolist(), j.tolist(), strict=True)), object
            )
            # An entry below the diagonal also stands for its mirror image, which cancels the factor ½.
            factors = self._weights[i] * self._weights[j] - inverse
            factors[i == j] /= 2
            for name, values in slopes(self._kernel, self._sites[i], self._sites[j], False).by_name.items():
                totals[name] += factors @ values
        return {name: values.tolist() for name, values in totals.items()}

    def in_point(self, index: int) -> tuple[list[arb], list[arb]]:
        """The gradients of the mean and of the variance at a point that is no kink."""
        point = exact_balls(self._points[[index]])
        everywhere = np.vstack([self._sites, point])
        value, by_name = slopes(self._kernel, point.repeat(len(everywhere), axis=0), everywhere, True)
        solved, columns = self._solved(value[:-1]), by_name[POINT].T
        return (
            [_dot(column[:-1], self._weights) for column in columns],
            [2 * (column[-1] - _dot(column[:-1], solved)) for column in columns],
        )


def _dot(first: Sequence[arb] | Balls, second: Sequence[arb] | Balls) -> arb:
    return sum((a * b for a, b in zip(first, second, strict=True)), arb(0))
