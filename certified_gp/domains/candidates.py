"""Candidate lists: coordinates, grids, and text columns encoded one-hot."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray, Indices, as_numpy
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.memory import require_memory
from certified_gp.numbers.exact.multiples import read_only
from certified_gp.numbers.exact.scalars import (
    Number,
    Reading,
    each_of,
    exact,
    exact_text,
    finite,
    is_masked,
    shorten,
    whole_number,
)


@dataclass(frozen=True, eq=False)
class Candidates:
    """The ordered list X.

    `columns` is the M × d table as given, in which a text column holds positions in `categories[column]`.
    `points` is what kernels read: each text column is replaced by one 0/1 column for each of its labels.
    """

    columns: ExactArray
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    names: tuple[str, ...] | None = None
    axes: tuple[ExactArray, ...] | None = None
    flat: bool = False  # given as numbers rather than as lists of coordinates
    fractions: bool = False  # given as Fractions, so that an oracle can be handed Fractions
    points: ExactArray = field(init=False)

    def __post_init__(self) -> None:
        count, dimension = self.columns.shape
        dimension += sum(len(labels) - 1 for labels in self.categories.values())
        _check_size(count, dimension)
        object.__setattr__(self, "categories", MappingProxyType(dict(self.categories)))
        object.__setattr__(self, "points", self._encoded() if self.categories else self.columns)

    def __reduce__(self) -> tuple[Any, ...]:
        return Candidates, (
            self.columns,
            dict(self.categories),
            self.names,
            self.axes,
            self.flat,
            self.fractions,
        )

    @classmethod
    def of(
        cls, values: Any, one_hot: Sequence[int | str] = (), names: Sequence[str] | None = None
    ) -> "Candidates":
        """From numbers, rows, an array or a frame. `one_hot` gives the text columns, by position or name."""
        if isinstance(values, Candidates):
            return values
        if names is None and hasattr(values, "columns"):
            names = [str(name) for name in values.columns]
        elif names is None and isinstance(getattr(values, "name", None), str):
            names = [values.name]
        categories: dict[int, tuple[str, ...]] = {}
        one_hot = [one_hot] if isinstance(one_hot, str) else one_hot
        if len(one_hot):
            values, categories = _numbered_labels(values, one_hot, names)
        array = ExactArray.of(values)
        if len(array.shape) not in (1, 2) or (len(array) and 0 in array.shape):
            raise InputError("give a list of numbers, or a list of coordinate lists of one length")
        flat = len(array.shape) == 1
        fractions = isinstance(values, list | tuple) and any(
            isinstance(item, Fraction) for item in np.array(values, dtype=object).flat
        )
        columns = array.take(np.s_[:, None]) if flat else array
        return cls(columns, categories, None if names is None else tuple(names), None, flat, fractions)

    @classmethod
    def grid(cls, *axes: Any) -> Self:
        """Every combination of the axes' values, the last axis varying fastest."""
        arrays = tuple(ExactArray.of(axis) for axis in axes)
        if not 1 <= len(arrays) <= 32 or any(len(axis.shape) != 1 for axis in arrays):
            raise InputError("a grid takes 1 to 32 axes, each a list of numbers")
        shape = [len(axis) for axis in arrays]
        _check_size(math.prod(shape), len(shape))
        require_memory(12 * math.prod(shape) * len(shape), "this grid", "give it fewer points")
        if len(arrays) == 1:
            return cls(arrays[0].reshape(-1, 1), axes=arrays)
        positions = np.indices(shape, dtype=np.int32).reshape(len(shape), math.prod(shape)).T
        positions = np.ascontiguousarray(positions) + np.cumsum([0, *shape[:-1]], dtype=np.int32)
        return cls(ExactArray.joined(arrays).take(positions), axes=arrays)

    def named(self, names: Sequence[str]) -> Self:
        if len(self) and len(names) != self.columns.shape[1]:
            raise InputError(f"columns: give one name for {each_of(self.columns.shape[1], 'column')}")
        return replace(self, names=tuple(map(str, names)))

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def dimension(self) -> int:
        return self.points.shape[1]

    @cached_property
    def sites(self) -> Indices:
        """For each candidate, the index of the first one with the same coordinates."""
        return read_only(self.columns.first_equal_rows())

    def given(self, index: int) -> list[Number | str]:
        """Candidate `index` as it was given: exact numbers, and labels in text columns."""
        values = (self.columns.at(index, column) for column in range(self.columns.shape[1]))
        return [self.categories[c][int(v)] if c in self.categories else v for c, v in enumerate(values)]

    def texts(self, index: int) -> list[str]:
        return [value if isinstance(value, str) else exact_text(value) for value in self.given(index)]

    def for_oracle(self, index: int) -> Any:
        """Candidate `index` for a Python oracle: doubles, unless it was given in Fractions or with text."""
        if self.fractions or self.categories:
            values = self.given(index)
            return values[0] if self.flat else values
        row = self.columns.compact[index].astype(np.float64)
        return float(row[0]) if self.flat else row

    def to_json(self, reading: Reading = Reading.EXACT) -> Any:
        if self.axes is not None:
            return {"grid": [axis.to_json(reading) for axis in self.axes]}
        rows = self.columns.to_json(reading)
        for column, labels in self.categories.items():
            for row, position in zip(rows, self.columns.nearest[:, column], strict=True):
                row[column] = labels[int(position)]
        return [row[0] for row in rows] if self.flat and not self.categories else rows

    def _encoded(self) -> ExactArray:
        blocks = []
        for column in range(self.columns.shape[1]):
            block = self.columns.take(np.s_[:, [column]])
            if column in self.categories:
                hot = block.nearest == np.arange(len(self.categories[column]))
                block = ExactArray(hot.astype(np.float64))
            blocks.append(block)
        return ExactArray.joined(blocks, axis=1)


def evenly_spaced(start: Any, stop: Any, count: Any) -> ExactArray:
    """`count` exact values from `start` to `stop`, both included."""
    first, last, size = finite(exact(start)), finite(exact(stop)), whole_number(count)
    if size < 1:
        raise InputError("count must be at least 1")
    limits.require_at_most(size, limits.CANDIDATES, "count")
    return ExactArray.progression(first, (last - first) / max(size - 1, 1), size)


def _check_size(count: int, dimension: int) -> None:
    limits.require_at_most(count, limits.CANDIDATES, "the number of candidates")
    limits.require_at_most(dimension, limits.DIMENSIONS, "the number of columns")
    limits.require_at_most(count * dimension, limits.COORDINATES, "candidates × columns")


def _numbered_labels(
    values: Any, one_hot: Sequence[int | str], names: Sequence[str] | None
) -> tuple[Any, dict[int, tuple[str, ...]]]:
    """The table with each label replaced by its rank of first appearance, and those labels."""
    table = as_numpy(values).astype(object)
    table = table[:, None] if table.ndim == 1 else table
    categories: dict[int, tuple[str, ...]] = {}
    for chosen in one_hot:
        column = names.index(chosen) if names and isinstance(chosen, str) and chosen in names else chosen
        if isinstance(column, str) or table.ndim != 2 or not 0 <= column < table.shape[1]:
            raise InputError(f"one_hot names {shorten(chosen)}, which is not a column of the candidates")
        if column not in categories:
            if any(label is None or is_masked(label) or label != label for label in table[:, column]):
                raise InputError(f"the one-hot column {shorten(chosen)} has a missing label; fill it in")
            # In `table`, a frame's whole numbers have become floats, which are spelled otherwise.
            labels = (
                values.iloc[:, column] if hasattr(values, "iat") and values.ndim == 2 else table[:, column]
            )
            ranks: dict[str, int] = {}
            table[:, column] = [ranks.setdefault(str(label), len(ranks)) for label in labels]
            categories[column] = tuple(ranks)
    return table, dict(sorted(categories.items()))
