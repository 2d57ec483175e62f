"""Balls for a few points of a long history, without a factor of C in balls (lemma Y4).

Such a factor costs O(t³) in Arb. This rung solves C w = a with the factor of a float rung instead, and then
corrects w from its residual a − C w, which it computes in balls. Each correction costs O(t²).
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs.ball import BallRung
from certified_gp.gp.rungs.base import FineRung, FloatRung
from certified_gp.gp.rungs.float_factor import column_dots
from certified_gp.gp.rungs.history import Row
from certified_gp.numbers.arithmetic.balls import arb, arb_mat, ball, dot, enclosure, with_radius
from certified_gp.numbers.arithmetic.float_rounding import SLACK
from certified_gp.numbers.exact.enclosure import Enclosure


class _Solution(NamedTuple):
    """A column a, a point w near C⁻¹a, the residual r = a − C w, and a bound N on √(rᵀC⁻¹r)."""

    column: arb_mat
    weights: arb_mat
    residual: arb_mat
    miss: arb


class RefinedRung(FineRung):
    """It has the rows of the float rung that it is made from."""

    def __init__(self, floats: FloatRung, bits: int) -> None:
        self.prior, self.rows, self._floats = floats.prior, floats.rows, floats
        self.name, self.bits, self.precision = f"ball-{bits}", bits, bits
        self._sites = [row.site for row in self.rows]
        self._inverse = floats.inverse_factor()
        with np.errstate(under="ignore"):
            lengths = np.sqrt(column_dots(self._inverse, self._inverse)) * SLACK + 2.0**-500
        self._column_lengths = arb_mat([lengths.tolist()])
        self._solutions: dict[int, _Solution] = {}

    def data_fit(self) -> arb:
        return _form(self._residuals, self._residuals)

    def log_determinant(self) -> arb:
        # No solve gives a determinant, so this does need a factor.
        return (BallRung(self.prior, self.precision).after(self.rows) or self._floats).log_determinant()

    def departure(self, site: int, keep: bool = True) -> tuple[arb, arb]:
        solved = self._solved_site(site)
        return _form(self._residuals, solved), _form(solved, solved)

    def difference(self, first: int, second: int) -> tuple[arb, arb]:
        change = self._solved([self.prior.ball_difference(site, first, second) for site in self._sites])
        drop = _form(change, self._solved_site(first)) + _form(change, self._solved_site(second))
        return _form(change, self._residuals), drop

    def covariance(self, first: int, second: int) -> Enclosure:
        explained = _form(self._solved_site(first), self._solved_site(second))
        return enclosure(self.prior.ball(first, second) - explained)

    @cached_property
    def _covariance(self) -> arb_mat:
        return covariance_matrix(self.prior, self.rows)

    @cached_property
    def _residuals(self) -> _Solution:
        return self._solved([ball(row.residual) for row in self.rows])

    def _solved_site(self, site: int) -> _Solution:
        if site not in self._solutions:
            self._solutions[site] = self._solved(self.prior.ball_block([site], self._sites)[0].tolist())
        return self._solutions[site]

    def _solved(self, values: Sequence[arb]) -> _Solution:
        column = arb_mat(len(values), 1, list(values))
        best = _Solution(column, arb_mat(len(values), 1), column, self._miss(column))
        # The error of a form is the product of two misses, so each needs only half of the precision.
        enough = best.miss * arb(2) ** (-self.precision // 2 - 8)
        previous = 2 * best.miss
        while best.miss > enough:
            step, size = self._approx_step(best.residual, best.miss)
            # The steps shrink by the factor's defect, at most ½, until the balls' own rounding stops them.
            if not 8 * size < 7 * previous:
                break
            weights, previous = (best.weights + step).mid(), size
            residual = column - self._covariance * weights
            best = _Solution(column, weights, residual, self._miss(residual))
        # A miss of exactly 0 would make an enclosure a point, which a checker's rounding could not confirm.
        return best._replace(miss=best.miss + enough)

    def _miss(self, residual: arb_mat) -> arb:
        sizes = arb_mat(residual.nrows(), 1, [value.abs_upper() for value in residual.entries()])
        return (1.5 * (self._column_lengths * sizes)[0, 0]).abs_upper()

    def _approx_step(self, residual: arb_mat, scale: arb) -> tuple[arb_mat, arb]:
        """WᵀW r and |W r|. Dividing by `scale` first brings r into the range of doubles."""
        with np.errstate(all="ignore"):
            image = self._inverse @ np.array([float(value) for value in (residual * (1 / scale)).entries()])
            step, size = self._inverse.T @ image, float(np.sqrt(image @ image))
        return arb_mat(len(step), 1, step.tolist()) * scale, size * scale


def covariance_matrix(prior: Prior, rows: Sequence[Row]) -> arb_mat:
    """C at the current precision."""
    values = np.empty((len(rows), len(rows)), dtype=object)
    for position, earlier in enumerate(prior.ball_triangle([row.site for row in rows])):
        row = rows[position]
        entries = np.fromiter([*earlier, ball(prior.variance(row.site) + row.noise)], dtype=object)
        values[position, : position + 1] = values[: position + 1, position] = entries
    return arb_mat(*values.shape, values.ravel().tolist())


def _form(a: _Solution, b: _Solution) -> arb:
    """aᵀC⁻¹b = w_a·b + w_b·r_a + r_aᵀC⁻¹r_b."""
    return with_radius(dot(a.weights, b.column) + dot(b.weights, a.residual), a.miss * b.miss)
