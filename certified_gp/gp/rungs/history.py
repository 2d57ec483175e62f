"""Observations as rows of C_t, with repeats merged exactly (lemma P2)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from certified_gp.kernels.float_kernels import FloatKernel
from certified_gp.numbers.exact.arrays import Floats, Indices
from certified_gp.numbers.exact.scalars import nearest_float

_FEW_REPEATS = 8


class Row(NamedTuple):
    """One or more observations at a site, which is named by the index of a candidate."""

    site: int
    residual: Fraction
    noise: Fraction


def sites_of(rows: Iterable[Row]) -> Indices:
    return np.array([row.site for row in rows], dtype=np.intp)


def approx_covariance(kernel: FloatKernel, rows: Sequence[Row]) -> Floats:
    """C in doubles."""
    sites = sites_of(rows)
    return kernel.block(sites, sites) + np.diag([nearest_float(row.noise) for row in rows])


def merged_pair(old: Row, new: Row) -> Row:
    weight = old.noise / (old.noise + new.noise)
    change = new.residual - old.residual
    return Row(new.site, old.residual + change * weight if change else old.residual, new.noise * weight)


def merge(observations: Iterable[Row]) -> tuple[Row, ...]:
    """One row for each site, in order of first appearance. No site may have two noiseless observations."""
    rows: dict[int, Row] = {}
    for new in observations:
        old = rows.get(new.site)
        rows[new.site] = new if old is None else merged_pair(old, new)
    return tuple(rows.values())


def common_prefix(first: Sequence[Row], second: Sequence[Row]) -> int:
    """How many leading rows of C two lists share. Residuals do not enter C."""
    for position, (a, b) in enumerate(zip(first, second, strict=False)):
        if a is not b and (a.site != b.site or a.noise != b.noise):
            return position
    return min(len(first), len(second))


@dataclass(frozen=True)
class History:
    """`rows` are the first `merged` observations merged, then each later one on its own.

    Merging changes earlier rows, and so the factor of C from there on, while appending changes none. Repeats
    are therefore merged only once they are half of the rows, which keeps the average step incremental.
    """

    observations: tuple[Row, ...] = ()
    rows: tuple[Row, ...] = ()
    merged: int = 0
    repeats: int = 0

    @classmethod
    def of(cls, observations: Sequence[Row]) -> "History":
        return cls(tuple(observations), merge(observations), len(observations))

    def __len__(self) -> int:
        return len(self.observations)

    def appended(self, row: Row, prior_variance: Fraction) -> "History":
        observations, rows = (*self.observations, row), (*self.rows, row)
        repeated = row.site in map(itemgetter(0), self.rows)
        repeats = self.repeats + repeated
        # Left unmerged, a repeat with next to no noise would make C needlessly ill-conditioned.
        ill_conditioned = repeated and row.noise * 2**36 < prior_variance
        if ill_conditioned or repeats >= max(_FEW_REPEATS, len(rows) - repeats):
            return History(observations, merge(rows), len(observations))
        return History(observations, rows, self.merged, repeats)
