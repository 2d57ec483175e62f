"""Balls for points of a long history, without a factor of C in balls (lemma Y4).

Such a factor costs O(t³) in Arb. This rung solves C w = a with the factor of a float rung instead, and then
corrects w from its residual a − C w, which it computes in balls. Each correction costs O(t²).
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs.ball import BallRung
from certified_gp.gp.rungs.base import FineRung, FloatRung
from certified_gp.gp.rungs.float_factor import column_dots
from certified_gp.gp.rungs.history import Row
from certified_gp.kernels.blocks import Balls
from certified_gp.numbers.arithmetic.balls import arb, arb_mat, ball, enclosure, with_radius
from certified_gp.numbers.arithmetic.float_rounding import SLACK
from certified_gp.numbers.exact.enclosure import Enclosure

_BATCH_ENTRIES = 2**18


class _BallSolution(NamedTuple):
    """Columns a, points w near C⁻¹a, the residuals r = a − C w, and for each a bound N on √(rᵀC⁻¹r)."""

    columns: arb_mat
    weights: arb_mat
    residuals: arb_mat
    misses: Balls

    def each(self) -> Iterator["_BallSolution"]:
        """One column at a time."""
        lists = (part.transpose().tolist() for part in (self.columns, self.weights, self.residuals))
        for *parts, miss in zip(*lists, self.misses, strict=True):
            column, weights, residual = (arb_mat(len(part), 1, part) for part in parts)
            yield _BallSolution(column, weights, residual, _objects([miss]))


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
        self._solutions: dict[int, _BallSolution] = {}

    def data_fit(self) -> arb:
        return _form(self._residuals, self._residuals)

    def log_determinant(self) -> arb:
        # No solve gives a determinant, so this does need a factor.
        return (BallRung(self.prior, self.precision).after(self.rows) or self._floats).log_determinant()

    def departure(self, site: int, keep: bool = True) -> tuple[arb, arb]:
        solved = self._solved_site(site)
        return _form(self._residuals, solved), _form(solved, solved)

    def each_departure(self, sites: Sequence[int]) -> Iterator[tuple[arb, arb]]:
        width = max(_BATCH_ENTRIES // len(self.rows), 1)
        for start in range(0, len(sites), width):
            for solved in self._solved_sites(sites[start : start + width]).each():
                yield _form(self._residuals, solved), _form(solved, solved)

    def difference(self, first: int, second: int) -> tuple[arb, arb]:
        change = self._solved(arb_mat([[self.prior.ball_difference(s, first, second)] for s in self._sites]))
        drop = _form(change, self._solved_site(first)) + _form(change, self._solved_site(second))
        return _form(change, self._residuals), drop

    def each_covariance(self, pairs: Sequence[tuple[int, int]]) -> Iterator[Enclosure]:
        rows, columns = (sorted(set(sites)) for sites in zip(*pairs, strict=True))
        if 3 * len(both := sorted({*rows, *columns})) < 2 * (len(rows) + len(columns)):
            rows = columns = both
        a = self._solved_sites(rows)
        b = a if columns is rows else self._solved_sites(columns)
        explained, prior = _products(a, b), self.prior.ball_block(rows, columns)
        row_of, column_of = ({site: place for place, site in enumerate(sites)} for sites in (rows, columns))
        for first, second in pairs:
            i, j = row_of[first], column_of[second]
            yield enclosure(with_radius(prior[i, j] - explained[i, j], a.misses[i] * b.misses[j]))

    @cached_property
    def _covariance(self) -> arb_mat:
        return covariance_matrix(self.prior, self.rows)

    @cached_property
    def _residuals(self) -> _BallSolution:
        return self._solved(arb_mat([[ball(row.residual)] for row in self.rows]))

    def _solved_site(self, site: int) -> _BallSolution:
        if site not in self._solutions:
            self._solutions[site] = self._solved(arb_mat(self.prior.ball_block(self._sites, [site]).tolist()))
        return self._solutions[site]

    def _solved_sites(self, sites: Sequence[int]) -> _BallSolution:
        """All at once, since Arb multiplies two matrices far faster than a matrix and many columns."""
        if len(sites) == 1:
            return self._solved_site(sites[0])
        return self._solved(arb_mat(self.prior.ball_block(self._sites, sites).tolist()))

    @np.errstate(all="ignore")  # FLINT may leave the processor's flags set
    def _solved(self, columns: arb_mat) -> _BallSolution:
        weights, residuals = arb_mat(columns.nrows(), columns.ncols()), columns
        entries, misses = self._measured(residuals)
        # The error of a form is the product of two misses, so each needs only half of the precision.
        enough, previous = misses * arb(2) ** (-self.precision // 2 - 8), 2 * misses
        active = np.ones(len(misses), dtype=bool)
        while (active := active & (misses > enough)).any():
            step, sizes = self._approx_step(entries, np.where(misses > 0, misses, arb(1)))
            # The steps shrink by the factor's defect, at most ½, until the balls' own rounding stops them.
            if not (active := active & (8 * sizes < 7 * previous)).any():
                break
            weights, previous = (weights + step).mid(), sizes
            residuals = columns - self._covariance * weights
            entries, misses = self._measured(residuals)
        # A miss of exactly 0 would make an enclosure a point, which a checker's rounding could not confirm.
        return _BallSolution(columns, weights, residuals, misses + enough)

    def _measured(self, residuals: arb_mat) -> tuple[Balls, Balls]:
        """The entries as an array, and N for each column."""
        entries, shape = residuals.entries(), (residuals.nrows(), residuals.ncols())
        sums = self._column_lengths * arb_mat(*shape, list(map(arb.abs_upper, entries)))
        return _objects(entries).reshape(shape), _objects((1.5 * x).abs_upper() for x in sums.entries())

    def _approx_step(self, residuals: Balls, scales: Balls) -> tuple[arb_mat, Balls]:
        """WᵀW r and |W r|. Dividing by `scales` first brings each r into the range of doubles."""
        image = self._inverse @ (residuals * (1 / scales)).astype(np.float64)
        step = (self._inverse.T @ image) * scales
        return arb_mat(step.tolist()), np.sqrt(column_dots(image, image)) * scales


def covariance_matrix(prior: Prior, rows: Sequence[Row]) -> arb_mat:
    """C at the current precision."""
    values = np.empty((len(rows), len(rows)), dtype=object)
    for position, earlier in enumerate(prior.ball_triangle([row.site for row in rows])):
        row = rows[position]
        entries = np.fromiter([*earlier, ball(prior.variance(row.site) + row.noise)], dtype=object)
        values[position, : position + 1] = values[: position + 1, position] = entries
    return arb_mat(*values.shape, values.ravel().tolist())


def _objects(values: Iterable[arb]) -> Balls:
    return np.fromiter(values, dtype=object)


def _products(a: _BallSolution, b: _BallSolution) -> arb_mat:
    """aᵀC⁻¹b = w_a·b + r_a·w_b + r_aᵀC⁻¹r_b without its last term, for all pairs of columns."""
    return a.weights.transpose() * b.columns + a.residuals.transpose() * b.weights


def _form(a: _BallSolution, b: _BallSolution) -> arb:
    return with_radius(_products(a, b)[0, 0], a.misses[0] * b.misses[0])
