"""The values that a discrete column takes, in rising order. Each has an index, which starts at 0."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

import numpy as np

from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices
from certified_gp.numbers.exact.scalars import finite, nearest_float


@dataclass(frozen=True)
class Steps:
    """The values first, first + step, and so on, without a list of them."""

    first: Fraction
    step: Fraction
    size: int

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, index: int) -> Fraction:
        return self.first + range(self.size)[index] * self.step

    def __iter__(self) -> Iterator[Fraction]:
        return (self[index] for index in range(self.size))

    def take(self, indices: Indices) -> ExactArray:
        distinct, places = np.unique(indices, return_inverse=True)
        return ExactArray.of_numbers([self[index] for index in distinct.tolist()]).take(places)

    def approx_values(self, indices: Indices) -> Floats:
        return nearest_float(self.first) + indices * nearest_float(self.step)

    def approx_indices(self, values: Floats) -> Indices:
        with np.errstate(all="ignore"):
            counts = np.rint((values - nearest_float(self.first)) / nearest_float(self.step))
        indices: Indices = np.clip(np.nan_to_num(counts), 0, self.size - 1).astype(np.intp)
        return indices


@dataclass(frozen=True)
class Listed:
    """Values that are sorted and distinct."""

    values: ExactArray

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, index: int) -> Fraction:
        return finite(self.values.at(index))

    def __iter__(self) -> Iterator[Fraction]:
        return map(finite, self.values.values())

    def take(self, indices: Indices) -> ExactArray:
        return self.values.take(indices)

    def approx_values(self, indices: Indices) -> Floats:
        return self.values.nearest[indices]

    def approx_indices(self, values: Floats) -> Indices:
        table = self.values.nearest
        above = np.minimum(np.searchsorted(table, values), len(table) - 1)
        below = np.maximum(above - 1, 0)
        return np.where(values - table[below] <= table[above] - values, below, above)


Levels: TypeAlias = Steps | Listed
