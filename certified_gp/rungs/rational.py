"""The posterior in exact rationals, for kernels whose entries are rational."""

from collections.abc import Sequence
from fractions import Fraction

from certified_gp.arithmetic.rational_factor import RationalFactor
from certified_gp.arithmetic.rationals import fmpq, fraction, rational
from certified_gp.prior.prior import Prior
from certified_gp.rungs.history import Row, common_prefix


class ExactLevel:
    name = "exact"

    def __init__(self, prior: Prior) -> None:
        self.prior = prior
        self.factor = RationalFactor()
        self.rows: Sequence[Row] | None = None
        self._factored: list[Row] = []
        # For each candidate: how many rows are summed so far, the shift and the drop.
        self._sums: dict[int, tuple[int, fmpq, fmpq]] = {}

    def condition(self, rows: Sequence[Row]) -> bool:
        """Move to `rows`, keeping the work for the common prefix. True if C is positive definite."""
        if rows is self.rows:
            return True
        if self.rows is None or tuple(rows[: len(self.rows)]) != tuple(self.rows):
            self._sums.clear()
        self.rows = None
        kept = common_prefix(self._factored, rows)
        self.factor.truncate(kept)
        del self._factored[kept:]
        for row in rows[kept:]:
            diagonal = rational(self.prior.variance(row.site) + row.noise)
            if not self.factor.append([*self._column(row.site), diagonal]):
                return False
            self._factored.append(row)
        self._residuals = self.factor.whiten([rational(row.residual) for row in rows])
        self.rows = rows
        return True

    def departure(self, index: int) -> tuple[Fraction, Fraction]:
        """The shift and the drop of a candidate."""
        start, shift, drop = self._sums.get(index, (0, fmpq(0), fmpq(0)))
        if start < self.factor.size:
            new = self.factor.whiten(self._column(index), start)
            shift += self.factor.inner(new, self._residuals[start:], start)
            drop += self.factor.inner(new, new, start)
            self._sums[index] = (self.factor.size, shift, drop)
        return fraction(shift), fraction(drop)

    def covariance(self, first: int, second: int) -> Fraction:
        a, b = (self.factor.whiten(self._column(index)) for index in (first, second))
        return fraction(self.prior.rational_entry(first, second) - self.factor.inner(a, b))

    def _column(self, index: int) -> list[fmpq]:
        return [self.prior.rational_entry(row.site, index) for row in self._factored]
