"""The rung of Arb balls at one precision."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import NamedTuple, Self

from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs.base import FineRung
from certified_gp.gp.rungs.history import Row, common_prefix
from certified_gp.numbers.arithmetic.ball_factor import BallFactor
from certified_gp.numbers.arithmetic.balls import arb, arb_mat, ball, dot, enclosure, working_precision
from certified_gp.numbers.exact.enclosure import Enclosure

_FEW_SITES = 16
_BATCH_ENTRIES = 2**16


class _BallSums(NamedTuple):
    """For one candidate and the first `rows` rows: k, |Wk|² and (Wk)·(Wr)."""

    rows: int
    column: arb_mat
    squared: arb
    product: arb


class BallRung(FineRung):
    """The constructor gives the rung for no rows."""

    def __init__(self, prior: Prior, bits: int) -> None:
        self.prior, self.rows = prior, ()
        self.name, self.bits, self.precision = f"ball-{bits}", bits, bits
        self._sums: dict[int, _BallSums] = {}
        with working_precision(bits):
            self.factor = BallFactor()
            self._whiten_residuals()

    def after(self, rows: Sequence[Row]) -> Self | None:
        """The rung for `rows`, or None if their C is not proved positive definite."""
        rung, kept = copy(self), common_prefix(self.rows, rows)
        rung.rows, rung.factor = tuple(rows), self.factor.leading(kept)
        with working_precision(self.precision):
            block = self.prior.ball_triangle([row.site for row in rows], kept)
            for row, values in zip(rows[kept:], block, strict=True):
                diagonal = ball(self.prior.variance(row.site) + row.noise)
                if not rung.factor.append([*values, diagonal]):
                    return None
            rung._whiten_residuals()
        # The sums are handed on rather than copied. This rung can make them again.
        rung._sums, self._sums = self._sums if rung.rows[: len(self.rows)] == self.rows else {}, {}
        return rung

    def _whiten_residuals(self) -> None:
        factor, rows = self.factor, self.rows
        self._residuals = factor.whiten(factor.column([ball(row.residual) for row in rows]))
        self._residuals_squared = dot(self._residuals, self._residuals)
        self._last_row = factor.column(factor.row(len(rows) - 1) if rows else []).transpose()
        self._whitened: dict[int, tuple[arb_mat, arb]] = {}

    def data_fit(self) -> arb:
        return self.factor.bilinear(*[self._residuals_squared] * 3)

    def log_determinant(self) -> arb:
        return self.factor.log_determinant()

    def departure(self, site: int, keep: bool = True) -> tuple[arb, arb]:
        if not self.rows:
            return arb(0), arb(0)
        sums = self._advanced(site, keep)
        if keep:
            self._sums[site] = sums
        return self._departure_from(sums)

    def each_departure(self, sites: Sequence[int]) -> Iterator[tuple[arb, arb]]:
        if not self.rows or len(sites) < _FEW_SITES:
            return super().each_departure(sites)
        return (self._departure_from(self._fresh_sums(column)) for column in self._each_column(sites))

    def _each_column(self, sites: Sequence[int]) -> Iterator[arb_mat]:
        observed = [row.site for row in self.rows]
        width = max(_BATCH_ENTRIES // max(len(observed), 1), _FEW_SITES)
        for start in range(0, len(sites), width):
            block = self.prior.ball_block(sites[start : start + width], observed)
            yield from map(self.factor.column, block.tolist())

    def _departure_from(self, sums: _BallSums) -> tuple[arb, arb]:
        shift = self.factor.bilinear(sums.product, sums.squared, self._residuals_squared)
        return shift, self.factor.bilinear(sums.squared, sums.squared, sums.squared)

    def each_covariance(self, pairs: Sequence[tuple[int, int]]) -> Iterator[Enclosure]:
        new = sorted({site for pair in pairs for site in pair} - self._whitened.keys()) if self.rows else []
        for site, column in zip(new, self._each_column(new), strict=True):
            whitened = self.factor.whiten(column)
            self._whitened[site] = whitened, dot(whitened, whitened)
        for first, second in pairs:
            value = self.prior.ball(first, second, keep=False)
            if self.rows:
                (a, a_squared), (b, b_squared) = self._whitened[first], self._whitened[second]
                value -= self.factor.bilinear(dot(a, b), a_squared, b_squared)
            yield enclosure(value)

    def difference(self, first: int, second: int) -> tuple[arb, arb]:
        if not self.rows:
            return arb(0), arb(0)
        changes = [self.prior.ball_difference(row.site, first, second) for row in self.rows]
        whitened = self.factor.whiten(self.factor.column(changes))
        total = self.factor.whiten(self._column(first) + self._column(second))
        return self.factor.inner(whitened, self._residuals), self.factor.inner(whitened, total)

    def _column(self, index: int, keep: bool = True) -> arb_mat:
        return self.factor.column([self.prior.ball(row.site, index, keep) for row in self.rows])

    def _fresh_sums(self, column: arb_mat) -> _BallSums:
        whitened = self.factor.whiten(column)
        return _BallSums(len(self.rows), column, dot(whitened, whitened), dot(whitened, self._residuals))

    def _advanced(self, index: int, keep: bool) -> _BallSums:
        size, old = len(self.rows), self._sums.get(index)
        if old is not None and old.rows == size:
            return old
        if old is None or old.rows != size - 1:
            return self._fresh_sums(self._column(index, keep))
        column = old.column if old.column.nrows() == self.factor.capacity else self._column(index)
        column[size - 1, 0] = self.prior.ball(self.rows[-1].site, index)
        new = (self._last_row * column)[0, 0]
        return _BallSums(
            size, column, old.squared + new * new, old.product + new * self._residuals[size - 1, 0]
        )
