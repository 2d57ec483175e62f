"""Tables of posterior covariances. They are proved in whole arrays, and made exact only when read."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from certified_gp.gp.digits import (
    FLOAT_DIGITS,
    PAIR_DIGITS,
    climb_for_digits,
    floats_suffice,
    pairs_suffice,
    with_digits,
)
from certified_gp.gp.posterior import Pending, Posterior
from certified_gp.gp.rungs.base import FineRung, FloatRung
from certified_gp.gp.rungs.pairs import PairsRung
from certified_gp.numbers.arithmetic.pair_balls import PairBalls
from certified_gp.numbers.exact.arrays import Floats, Indices
from certified_gp.numbers.exact.enclosure import Enclosure, Enclosures, LazyEnclosures, LazySequence

# Balls for one entry of a long history need no factor of C. After this many reads, the rest are made at once.
_SINGLE_READS = 8
_TILE = 512  # rows or columns that are proved in balls together


class Covariances(LazySequence[Enclosures]):
    """Posterior covariances of the latent function. `table[i][j]` encloses that of row i and column j.

    Around 0, widths are relative to the product of the two prior standard deviations. An entry whose digits
    need more than pairs of doubles is proved when it is first read.
    """

    def __init__(
        self, posterior: Posterior, rows: Sequence[int], columns: Sequence[int], digits: int | None
    ) -> None:
        self.shape = len(rows), len(columns)
        self._posterior, self._digits, self._reads = posterior, digits, 0
        self._points = np.asarray(rows, dtype=np.intp), np.asarray(columns, dtype=np.intp)
        self._is_symmetric = np.array_equal(*self._points)
        # An entry is in doubles unless it is marked as finer. It is then in balls, in pairs, or pending.
        self._ends = np.zeros((2, *self.shape))
        self._pairs: PairBalls | None = None
        self._in_balls: dict[tuple[int, int], Enclosure] = {}
        # The covariance with a site that was observed without noise is exactly 0.
        known = posterior.noiseless_points()
        self._pending = np.outer(*(~np.isin(points, known) for points in self._points))
        self._finer = self._pending.copy()
        if (digits or 0) <= PAIR_DIGITS:
            posterior.climb(np.flatnonzero(self._pending), self._in_floats, always_pairs=posterior.is_long)

    def _in_floats(self, rung: FloatRung, positions: Indices) -> Pending:
        digits = self._digits
        if digits is None or digits <= FLOAT_DIGITS:
            low, high = map(self._mirrored, rung.covariances(*self._points))
            sharp = self._pending if digits is None else self._pending & floats_suffice(low, high, digits)
            np.copyto(self._ends[0], low, where=sharp)
            np.copyto(self._ends[1], high, where=sharp)
            self._finer &= ~sharp
            self._pending &= ~sharp
        elif isinstance(rung, PairsRung):
            self._pairs = PairBalls.of_parts(*map(self._mirrored, rung.unrounded_covariances(*self._points)))
            self._pending &= ~pairs_suffice(self._pairs, digits)
        return np.flatnonzero(self._pending)

    def _mirrored(self, values: Floats) -> Floats:
        """Rounding is not symmetric, so a square table takes both of its halves from the lower one."""
        return np.where(np.tri(len(values), dtype=bool), values, values.T) if self._is_symmetric else values

    def _finer_entry(self, row: int, column: int) -> Enclosure:
        if self._pending[row, column]:
            self._reads += 1
            self._settle(np.array([row * self.shape[1] + column]) if self._reads <= _SINGLE_READS else None)
        if (row, column) in self._in_balls or self._pairs is None:
            return self._in_balls[row, column]
        return self._pairs.enclosure((row, column))

    def _settle(self, positions: Indices | None = None) -> None:
        """Prove some pending entries in balls or rationals, or else all of them."""
        if not self._pending.any():
            return
        if positions is None:
            positions = np.flatnonzero(np.tril(self._pending) if self._is_symmetric else self._pending)
        rows, columns = np.divmod(positions, self.shape[1])
        tiles = rows // _TILE * self.shape[1] + columns // _TILE
        for tile in np.unique(tiles):
            self._settle_tile(rows[tiles == tile], columns[tiles == tile])

    def _settle_tile(self, rows: Indices, columns: Indices) -> None:
        prior, places = self._posterior.prior, list(zip(rows.tolist(), columns.tolist(), strict=True))
        first, second = self._points[0][rows].tolist(), self._points[1][columns].tolist()
        pair_at = list(zip(map(prior.site, first), map(prior.site, second), strict=True))
        shared = prior.variance(0) ** 2 if prior.has_constant_diagonal else None

        def finely(rung: FineRung, left: list[int]) -> Pending:
            pairs = list(dict.fromkeys(map(pair_at.__getitem__, left)))
            sharp = {
                (a, b): with_digits(value, self._digits, shared or prior.variance(a) * prior.variance(b))
                for (a, b), value in zip(pairs, rung.each_covariance(pairs), strict=True)
            }
            for position in left:
                if (value := sharp[pair_at[position]]) is not None:
                    i, j = places[position]
                    for place in [(i, j), (j, i)] if self._is_symmetric else [(i, j)]:
                        self._in_balls[place], self._pending[place] = value, False
            return [position for position in left if sharp[pair_at[position]] is None]

        involved = {site for pair in pair_at for site in pair}
        climb_for_digits(self._posterior, range(len(places)), None, finely, self._digits, len(involved))

    def __len__(self) -> int:
        return self.shape[0]

    def _item(self, row: int) -> Enclosures:
        finer = LazyEnclosures(self._finer[row], partial(self._finer_entry, row))
        return Enclosures(self._ends[0, row], self._ends[1, row], finer)

    def __iter__(self) -> Iterator[Enclosures]:
        self._reads = _SINGLE_READS
        return map(self.__getitem__, range(len(self)))

    def midpoints(self) -> Floats:
        """Approximate values as a matrix, for plots and heuristics."""
        self._settle()
        values: Floats = self._ends[0] / 2 + self._ends[1] / 2
        if self._pairs is not None:
            np.copyto(values, self._pairs.centre.high, where=self._finer)
        rounded = Enclosures.of(list(self._in_balls.values())).midpoints()
        for place, value in zip(self._in_balls, rounded.tolist(), strict=True):
            values[place] = value
        return values

    def __getstate__(self) -> dict[str, Any]:
        # Rungs hold FLINT's objects, which cannot be pickled. With nothing pending, none is needed again.
        self._settle()
        return vars(self) | {"_posterior": None}

    def __repr__(self) -> str:
        return "Covariances({:,} × {:,})".format(*self.shape)
