"""The prior on the candidates: exact means, variances and kernel entries, each computed once."""

from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property

import numpy as np

from certified_gp import kernels
from certified_gp.kernels import entries
from certified_gp.kernels.blocks import Balls, ball_block
from certified_gp.kernels.entries import Entry
from certified_gp.numbers.arithmetic.balls import arb, current_precision
from certified_gp.numbers.arithmetic.rationals import fmpq, fraction, rational
from certified_gp.numbers.exact.arrays import ExactArray, Indices, Mask
from certified_gp.numbers.exact.scalars import finite

NO_OFFSET = ExactArray.of(0.0)
_WORTH_BLOCK = 256  # entries
_STRIP = 32


class Prior:
    """A validated model. `means` and `added` hold one number for all candidates, or one for each."""

    def __init__(
        self,
        points: ExactArray,
        kernel: kernels.Kernel,
        means: ExactArray = NO_OFFSET,
        added: ExactArray | None = None,
    ) -> None:
        self.points, self.kernel, self.means = points, kernel, _collapsed(means)
        self.added = NO_OFFSET if added is None else _collapsed(added)
        self.size = len(points)
        self.has_table, self.is_rational = kernel.has_table, kernel.is_rational
        self.has_constant_diagonal = kernel.has_constant_diagonal
        self._formula = entries.formula(kernel, points)
        self._variances: dict[int, Fraction] = {}
        self._sites: dict[int, int] = {}
        self._first_at: dict[bytes, int] = {}
        self._entries: dict[tuple[int, int], Entry] = {}
        self._balls: dict[int, dict[tuple[int, int], arb]] = {}

    @cached_property
    def origin(self) -> Fraction:
        """The prior mean if all points share one, and else 0."""
        return Fraction(0) if self.means.shape else finite(self.means.at())

    def like_first(self, indices: Indices) -> Mask:
        """Which of `indices` have the prior mean and the added variance of the first."""
        alike = np.ones(len(indices), dtype=bool)
        for values in (self.means, self.added):
            if values.shape:
                alike &= values.labels[indices] == values.labels[indices[0]]
        return alike

    def mean(self, index: int) -> Fraction:
        return finite(self.means.at(index)) if self.means.shape else self.origin

    def added_variance(self, index: int) -> Fraction:
        return finite(self.added.at(index)) if self.added.shape else self._shared_added

    @cached_property
    def _shared_added(self) -> Fraction:
        return finite(self.added.at())

    def variance(self, index: int) -> Fraction:
        """k(x, x), which is always rational."""
        index = 0 if self.has_constant_diagonal else index
        if index not in self._variances:
            self._variances[index] = fraction(self.rational_entry(index, index))
        return self._variances[index]

    def total_variance(self, index: int) -> Fraction:
        added = self.added_variance(index)
        return self.variance(index) + added if added else self.variance(index)

    def site(self, index: int) -> int:
        """One fixed candidate among those that are one site with `index` (lemma P2)."""
        if self.has_table:
            return index
        if index not in self._sites:
            # Adding 0 turns −0.0 into 0.0, so that equal coordinates have equal bytes.
            coordinates = (self.points.labels[index] + 0).tobytes()
            self._sites[index] = self._first_at.setdefault(coordinates, index)
        return self._sites[index]

    def entry(self, first: int, second: int) -> Entry:
        key = self._key(first, second)
        if key not in self._entries:
            self._entries[key] = self._formula(*key)
        return self._entries[key]

    def rational_entry(self, first: int, second: int) -> fmpq:
        value = entries.rational_value(self.entry(first, second))
        if value is None:
            raise TypeError("the kernel entry is not rational")
        return value

    def rational_block(self, indices: Sequence[int]) -> list[list[fmpq]]:
        if not isinstance(self.kernel, kernels.Matrix):
            return [[self.rational_entry(i, j) for j in indices] for i in indices]
        block = self.kernel.values.take(np.ix_(indices, indices))
        rows: list[list[fmpq]] = block.mapped(lambda value: rational(finite(value))).tolist()
        return rows

    def ball(self, first: int, second: int, keep: bool = True) -> arb:
        """The entry at the current precision. Pass `keep=False` for the last use of it."""
        known = self._balls.setdefault(current_precision(), {})
        key = self._key(first, second)
        value = known.get(key)
        if value is None:
            # A ball is a fraction of the size of a formal entry, and few pairs need one of those again.
            entry = self._entries.get(key)
            value = entries.evaluate(self._formula(*key) if entry is None else entry)
            if keep:
                known[key] = value
        return value

    def ball_block(self, rows: Sequence[int], columns: Sequence[int]) -> Balls:
        """A block of entries at the current precision. A large one is made in whole arrays, and not kept."""
        if len(rows) * len(columns) >= _WORTH_BLOCK:
            return ball_block(self.kernel, self.points, np.array(rows), np.array(columns))
        values = np.fromiter((self.ball(i, j) for i in rows for j in columns), dtype=object)
        return values.reshape(len(rows), len(columns))

    def ball_triangle(self, indices: Sequence[int], start: int = 0) -> Iterator[list[arb]]:
        """From `start` on, the entries of each of `indices` with those before it."""
        if len(indices) - start == 1:
            # One more observation. Its entries are often known, and are kept for the steps to come.
            yield [self.ball(index, indices[-1]) for index in indices[:-1]]
            return
        for top in range(start, len(indices), _STRIP):
            strip = self.ball_block(indices[top : top + _STRIP], indices[: top + _STRIP])
            yield from (values[:end].tolist() for end, values in enumerate(strip, top))

    def ball_difference(self, site: int, first: int, second: int) -> arb:
        """k(site, first) − k(site, second), without the terms that cancel formally (lemma C3)."""
        a, b = self.entry(site, first), self.entry(site, second)
        change = entries.combination([(1, a), (-1, b)])
        if len(change) < len(a) + len(b):
            return entries.evaluate(change)
        return self.ball(site, first) - self.ball(site, second)

    def equal_sites(self, index: int) -> list[int]:
        """All candidates that are one site with `index`."""
        return [index] if self.has_table else self.points.equal_rows(index).tolist()

    def _key(self, first: int, second: int) -> tuple[int, int]:
        # A table may not be symmetric; the formulas are.
        if self.has_table:
            return first, second
        first, second = self.site(first), self.site(second)
        return (first, second) if first <= second else (second, first)


def _collapsed(array: ExactArray) -> ExactArray:
    """One number in place of a list of equal ones, so that equal priors are seen without a comparison."""
    uniform = array.shape and len(array) and (array.labels == array.labels[0]).all()
    return array.take(0) if uniform else array
