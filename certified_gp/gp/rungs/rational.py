"""The rung of exact rationals, for kernels whose values are rational."""

from collections.abc import Iterator, Sequence
from copy import copy
from fractions import Fraction
from functools import cache
from typing import Self

from certified_gp.gp.prior.precision import FIRST_BITS
from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs.base import FineRung
from certified_gp.gp.rungs.history import Row, common_prefix
from certified_gp.numbers.arithmetic.balls import arb, ball
from certified_gp.numbers.arithmetic.rational_factor import RationalFactor
from certified_gp.numbers.arithmetic.rationals import fmpq, fraction, rational
from certified_gp.numbers.exact.enclosure import Enclosure


class RationalRung(FineRung):
    """The constructor gives the rung for no rows."""

    name, bits, precision = "exact", None, FIRST_BITS

    def __init__(self, prior: Prior) -> None:
        self.prior, self.rows, self.factor = prior, (), RationalFactor()
        self._residuals: list[fmpq] = []
        # For each site: how many rows are summed so far, the shift and the drop.
        self._sums: dict[int, tuple[int, fmpq, fmpq]] = {}

    def after(self, rows: Sequence[Row]) -> Self | None:
        rung, kept = copy(self), common_prefix(self.rows, rows)
        rung.rows, rung.factor = tuple(rows), self.factor.leading(kept)
        for position, row in enumerate(rows[kept:], kept):
            column = [self.prior.rational_entry(earlier.site, row.site) for earlier in rows[:position]]
            if not rung.factor.append([*column, rational(self.prior.variance(row.site) + row.noise)]):
                return None
        rung._residuals = rung.factor.whiten([rational(row.residual) for row in rows])
        rung._sums = dict(self._sums) if rung.rows[: len(self.rows)] == self.rows else {}
        return rung

    def data_fit(self) -> arb:
        return arb(self.factor.inner(self._residuals, self._residuals))

    def log_determinant(self) -> arb:
        return sum((arb(pivot).log() for pivot in self.factor.pivots), arb(0))

    def exact_departure(self, site: int) -> tuple[Fraction, Fraction]:
        start, shift, drop = self._sums.get(site, (0, fmpq(0), fmpq(0)))
        if start < self.factor.size:
            new = self.factor.whiten(self._column(site), start)
            shift += self.factor.inner(new, self._residuals[start:], start)
            drop += self.factor.inner(new, new, start)
            self._sums[site] = (self.factor.size, shift, drop)
        return fraction(shift), fraction(drop)

    def departure(self, site: int, keep: bool = True) -> tuple[arb, arb]:
        shift, drop = self.exact_departure(site)
        return ball(shift), ball(drop)

    def difference(self, first: int, second: int) -> tuple[arb, arb]:
        a, b = self.exact_departure(first), self.exact_departure(second)
        return ball(a[0] - b[0]), ball(a[1] - b[1])

    def each_covariance(self, pairs: Sequence[tuple[int, int]]) -> Iterator[Enclosure]:
        whitened = cache(lambda site: self.factor.whiten(self._column(site)))
        for first, second in pairs:
            explained = self.factor.inner(whitened(first), whitened(second))
            yield Enclosure.point(fraction(self.prior.rational_entry(first, second) - explained))

    def _column(self, site: int) -> list[fmpq]:
        return [self.prior.rational_entry(row.site, site) for row in self.rows]
