"""The posterior in balls at one precision."""

from collections.abc import Sequence
from typing import NamedTuple

from certified_gp.arithmetic.ball_factor import BallFactor
from certified_gp.arithmetic.balls import arb, arb_mat, ball, dot, working_precision
from certified_gp.kernels import entries
from certified_gp.prior.prior import Prior
from certified_gp.rungs.history import Row, common_prefix


class _Sums(NamedTuple):
    """For one candidate and the first `rows` rows: k, |Wk|² and (Wk)·(Wr)."""

    rows: int
    column: arb_mat
    squared: arb
    product: arb


class BallLevel:
    """Call all but `condition` inside `working_precision(level.bits)`, after a `condition` that held."""

    def __init__(self, prior: Prior, bits: int) -> None:
        self.prior, self.bits = prior, bits
        self.name = f"ball-{bits}"
        self.rows: Sequence[Row] | None = None
        self._factored: list[Row] = []
        self._sums: dict[int, _Sums] = {}
        with working_precision(bits):
            self.factor = BallFactor()

    def condition(self, rows: Sequence[Row]) -> bool:
        """Move to `rows`, keeping the work for the common prefix. True if C is proved positive definite."""
        if rows is self.rows:
            return True
        with working_precision(self.bits):
            if self.rows is None or tuple(rows[: len(self.rows)]) != tuple(self.rows):
                self._sums.clear()
            self.rows = None
            kept = common_prefix(self._factored, rows)
            self.factor.truncate(kept)
            del self._factored[kept:]
            for row in rows[kept:]:
                column = [self.prior.ball(earlier.site, row.site) for earlier in self._factored]
                if not self.factor.append([*column, ball(self.prior.variance(row.site) + row.noise)]):
                    return False
                self._factored.append(row)
            self._residuals = self.factor.whiten(self.factor.column([ball(row.residual) for row in rows]))
            self._residuals_squared = dot(self._residuals, self._residuals)
            self._last_row = self.factor.column(self.factor.row(len(rows) - 1) if rows else []).transpose()
            self.rows = rows
        return True

    def departure(self, index: int, keep: bool = True) -> tuple[arb, arb]:
        """The shift and the drop of a candidate. `keep` makes the next step cost O(t) for it."""
        if not self._factored:
            return arb(0), arb(0)
        sums = self._advanced(index, keep)
        if keep:
            self._sums[index] = sums
        shift = self.factor.bilinear(sums.product, sums.squared, self._residuals_squared)
        return shift, self.factor.bilinear(sums.squared, sums.squared, sums.squared)

    def covariance(self, first: int, second: int) -> arb:
        if not self._factored:
            return self.prior.ball(first, second)
        whitened = (self.factor.whiten(self._column(index)) for index in (first, second))
        return self.prior.ball(first, second) - self.factor.inner(*whitened)

    def difference(self, first: int, second: int) -> tuple[arb, arb]:
        """The differences of two candidates' shifts and of their drops (lemma C3)."""
        if not self._factored:
            return arb(0), arb(0)
        changes = [self._change(row.site, first, second) for row in self._factored]
        whitened = self.factor.whiten(self.factor.column(changes))
        total = self.factor.whiten(self._column(first) + self._column(second))
        return self.factor.inner(whitened, self._residuals), self.factor.inner(whitened, total)

    def _change(self, site: int, first: int, second: int) -> arb:
        a, b = self.prior.entry(site, first), self.prior.entry(site, second)
        change = entries.combination([(1, a), (-1, b)])
        if len(change) < len(a) + len(b):
            return entries.evaluate(change)
        return self.prior.ball(site, first) - self.prior.ball(site, second)

    def _column(self, index: int, keep: bool = True) -> arb_mat:
        return self.factor.column([self.prior.ball(row.site, index, keep) for row in self._factored])

    def _advanced(self, index: int, keep: bool) -> _Sums:
        size, old = len(self._factored), self._sums.get(index)
        if old is not None and old.rows == size:
            return old
        if old is None or old.rows != size - 1:
            column = self._column(index, keep)
            whitened = self.factor.whiten(column)
            return _Sums(size, column, dot(whitened, whitened), dot(whitened, self._residuals))
        column = old.column if old.column.nrows() == self.factor.capacity else self._column(index)
        column[size - 1, 0] = self.prior.ball(self._factored[-1].site, index)
        new = (self._last_row * column)[0, 0]
        return _Sums(size, column, old.squared + new * new, old.product + new * self._residuals[size - 1, 0])
