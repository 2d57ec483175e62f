"""A unit lower triangular W with W A Wᵀ exactly diagonal, grown one row at a time (lemma D2)."""

from collections.abc import Sequence
from operator import mul

from certified_gp.numbers.arithmetic.rationals import fmpq


class RationalFactor:
    def __init__(self) -> None:
        self.rows: list[list[fmpq]] = []
        self.pivots: list[fmpq] = []
        self.direction: list[fmpq] = []
        self.last_pivot = fmpq(0)

    @property
    def size(self) -> int:
        return len(self.rows)

    def whiten(self, column: Sequence[fmpq], start: int = 0) -> list[fmpq]:
        """The entries of W · column from `start` on."""
        return [sum(map(mul, row, column), fmpq(0)) for row in self.rows[start:]]

    def inner(self, first: Sequence[fmpq], second: Sequence[fmpq], start: int = 0) -> fmpq:
        """The terms of aᵀA⁻¹b from `start` on, given those entries of Wa and Wb."""
        terms = zip(first, second, self.pivots[start:], strict=True)
        return sum((a * b / pivot for a, b, pivot in terms), fmpq(0))

    def leading(self, size: int) -> "RationalFactor":
        """A separate factor of the first `size` rows."""
        factor = RationalFactor()
        factor.rows, factor.pivots = self.rows[:size], self.pivots[:size]
        return factor

    def append(self, entries: Sequence[fmpq]) -> bool:
        """Add a last row of A, diagonal included. False, and no change, if A is then not definite.

        Either way `direction` is a vector whose quadratic form is `last_pivot`.
        """
        whitened = self.whiten(entries)
        self.last_pivot = entries[-1] - self.inner(whitened, whitened)
        self.direction = [*[fmpq(0)] * self.size, fmpq(1)]
        for row, value, pivot in zip(self.rows, whitened, self.pivots, strict=True):
            weight = value / pivot
            for column, entry in enumerate(row):
                self.direction[column] -= weight * entry
        if self.last_pivot <= 0:
            return False
        self.rows.append(self.direction)
        self.pivots.append(self.last_pivot)
        return True
