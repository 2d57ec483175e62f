"""One task's GP given all its own data, at the candidates to be scored, in any arithmetic.

Each arithmetic has z(x) = V k(x) for a matrix V with VᵀV = C⁻¹, or nearly so in floats. The posterior
covariance is then k(x, x') − z(x)·z(x').
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import numpy as np

from certified_gp.numbers.exact.arrays import Indices, Mask
from certified_gp.pesc.equations import Arithmetic, Number
from certified_gp.pesc.formulas import Signs


class TaskPosterior(ABC):
    """Arrays have a column for each of `candidates`. A *place* is the position of such a column."""

    ops: Arithmetic
    candidates: Sequence[int]
    mean: Number
    variance: Number
    noise: Number
    whitened: Number
    """z(x), in its columns."""
    certain: Mask
    """Where the variance is 0."""

    def __init__(self, candidates: Sequence[int], kept_rows: dict[int, Number]) -> None:
        self.candidates, self._kept_rows = candidates, kept_rows
        self._inputs: Sequence[int] = []
        self._table: Number = []

    @abstractmethod
    def _kernel_block(self, indices: Sequence[int]) -> Iterable[Number]:
        """The prior covariances of each of these candidates with all."""

    @abstractmethod
    def signs(self, at: Indices, mean: Number, variance: Number, star: int | None = None) -> Signs:
        """The signs of the values at these places, less the one at the place `star` if that is given.

        The moments are those of the same variables, before or after EP.
        """

    def resolved(self, variance: Number) -> Number:
        """Every candidate's conditioned variance, as far as this arithmetic resolves it."""
        return variance

    def places(self, indices: Iterable[int]) -> list[int]:
        return [self.candidates.index(index) for index in indices if index in self.candidates]

    def kernel_rows(self, indices: Sequence[int], keep: bool = False) -> Number:
        rows = self._kept_rows if keep else dict(self._kept_rows)
        if missing := [index for index in indices if index not in rows]:
            rows.update(zip(missing, self._kernel_block(missing), strict=True))
        return np.stack([rows[index] for index in indices])

    def covariance_rows(self, indices: Sequence[int], keep: bool = False) -> Number:
        explained = self.ops.matmul(self.whitened[:, self.places(indices)].transpose(), self.whitened)
        return self.kernel_rows(indices, keep) - explained

    def prepare(self, inputs: Sequence[int], stars: Sequence[int]) -> None:
        """Compute the covariances with the objective's inputs, unless they are the last ones, and with x*."""
        if inputs != self._inputs:
            self._inputs, self._table = inputs, self.covariance_rows(inputs, keep=True)
        self._table = np.stack([*self._table[: len(inputs)], *self.covariance_rows(stars)])
        self._row_of = {index: row for row, index in enumerate([*inputs, *stars])}

    def covariance(self, indices: Sequence[int], at: Indices | slice = np.s_[:]) -> Number:
        """Between some prepared candidates and the places `at`."""
        return self._table[:, at][[self._row_of[index] for index in indices]]
