"""Arrays of exact numbers, without a Python object for each entry."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from certified_gp.exact import limits
from certified_gp.exact.errors import InputError
from certified_gp.exact.numbers import Number, Reading, exact, finite, nearest_float, stored_text

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class ExactArray:
    """Either doubles that are the exact values, or codes into a pool of distinct exact values.

    `nearest` always holds the nearest doubles (infinite on overflow). Without `codes` they are exact.
    """

    nearest: Floats
    codes: Indices | None = None
    pool: tuple[Number, ...] = ()

    @classmethod
    def of(cls, values: Any, reading: Reading = Reading.EXACT) -> "ExactArray":
        """Copy a number, nested lists, or a NumPy, pandas or torch array. `reading` applies to strings."""
        if isinstance(values, ExactArray):
            return values
        array = as_numpy(values)
        limits.require_at_most(array.size, limits.COORDINATES, "the number of array entries")
        if _fits_doubles(array):
            return cls(np.array(array, dtype=np.float64, order="C"))
        codes = np.empty(array.size, dtype=np.intp)
        pool: list[Number] = []
        known: dict[tuple[type, Any], int] = {}
        for position, item in enumerate(array.flat):
            if isinstance(item, list | tuple) or (getattr(item, "size", 1) != 1 and np.ndim(item) > 0):
                raise InputError("the rows are not all of one length")
            # The type is part of the key, since True == 1 and 0.5 == Decimal("0.5").
            key = (type(item), item if isinstance(item, str | int | float | Fraction) else position)
            if key not in known:
                known[key] = len(pool)
                try:
                    pool.append(exact(item, reading))
                except InputError as error:
                    place = [int(i) for i in np.unravel_index(position, array.shape)]
                    raise type(error)(f"entry {place}: {error}") from None
            codes[position] = known[key]
        return cls.from_pool(pool, codes.reshape(array.shape))

    @classmethod
    def from_pool(cls, pool: Sequence[Number], codes: Indices) -> Self:
        """The array `pool[codes]`. The pool may repeat values."""
        # Pairs of integers hash and compare several times faster than fractions do.
        keys = [value if isinstance(value, float) else value.as_integer_ratio() for value in pool]
        distinct = dict(zip(keys, pool, strict=True))
        positions = {key: position for position, key in enumerate(distinct)}
        codes = np.asarray(np.array([positions[key] for key in keys], dtype=np.intp)[codes])
        doubles = [nearest_float(value) for value in distinct.values()]
        nearest = np.asarray(np.array(doubles, dtype=np.float64)[codes])
        if all(
            isinstance(key, float) or (math.isfinite(double) and key == double.as_integer_ratio())
            for key, double in zip(distinct, doubles, strict=True)
        ):
            return cls(nearest)
        return cls(nearest, codes, tuple(distinct.values()))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.nearest.shape

    @property
    def labels(self) -> NDArray[Any]:
        """An array whose finite entries are equal exactly where the values are."""
        return self.nearest if self.codes is None else self.codes

    def __len__(self) -> int:
        return len(self.nearest)

    def at(self, *index: int) -> Number:
        return exact(float(self.nearest[index])) if self.codes is None else self.pool[self.codes[index]]

    def row(self, index: int) -> tuple[Fraction, ...]:
        """One row of a finite matrix."""
        if self.codes is None:
            return tuple(map(Fraction, self.nearest[index].tolist()))
        return tuple(finite(self.pool[code]) for code in self.codes[index].tolist())

    def take(self, index: Any) -> "ExactArray":
        """The entries that a NumPy index selects."""
        codes = None if self.codes is None else np.asarray(self.codes[index])
        return ExactArray(np.asarray(self.nearest[index]), codes, self.pool)

    def equal_rows(self, index: int) -> Indices:
        """The rows of a matrix that equal row `index`, itself included."""
        labels = self.labels
        matches = np.flatnonzero(labels[:, 0] == labels[index, 0])
        equal: Indices = matches[(labels[matches] == labels[index]).all(axis=1)]
        return equal

    def first_non_finite(self) -> tuple[int, ...] | None:
        if self.codes is None:
            bad = ~np.isfinite(self.nearest)
        else:
            bad = np.array([isinstance(value, float) for value in self.pool])[self.codes]
        return tuple(map(int, np.unravel_index(np.argmax(bad), self.shape))) if bad.any() else None

    def first_negative(self) -> tuple[int, ...] | None:
        if self.codes is None:
            bad = self.nearest < 0
        else:
            bad = np.array([value < 0 for value in self.pool])[self.codes]
        return tuple(map(int, np.unravel_index(np.argmax(bad), self.shape))) if bad.any() else None

    def distinct(self) -> list[Number]:
        if self.codes is None:
            return [exact(value) for value in np.unique(self.nearest).tolist()]
        return [self.pool[code] for code in np.unique(self.codes).tolist()]

    def to_json(self, reading: Reading = Reading.EXACT) -> Any:
        """Nested lists of strings that spell the values exactly."""
        if self.codes is None:
            doubles, codes = np.unique(self.nearest, return_inverse=True)
            texts = [_double_text(value, reading) for value in doubles.tolist()]
        else:
            codes, texts = self.codes, [stored_text(value, reading) for value in self.pool]
        return np.array(texts, dtype=object)[codes.ravel()].reshape(self.shape).tolist()


def _double_text(value: float, reading: Reading) -> str:
    if value * 1024 % 1 == 0 and abs(value) < 1e9:
        return stored_text(Fraction(value), reading)
    return value.hex()


def as_numpy(values: Any) -> NDArray[Any]:
    """Lists, tensors and frames as one array, with no value rounded."""
    if hasattr(values, "detach"):
        tensor = values.detach().cpu()
        values = (tensor.double() if tensor.is_floating_point() else tensor).numpy()
    elif hasattr(values, "iloc"):
        values = _from_pandas(values)
    elif hasattr(values, "to_numpy"):
        values = values.to_numpy()
    if np.ma.is_masked(values):
        raise InputError("the array has masked entries; fill or remove them")
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "mM":
            raise InputError("dates and durations are not numbers; convert them to a unit, such as days")
        return np.asarray(values)
    try:
        return np.array(values, dtype=object)
    except ValueError:
        raise InputError("the rows are not all of one length") from None


def _from_pandas(values: Any) -> NDArray[Any]:
    """Column by column, since the common type that pandas would choose rounds large integers."""
    if values.ndim == 1:
        if values.dtype.kind == "f" or not values.isna().any():
            return np.asarray(values.to_numpy())
        return np.where(values.isna(), np.nan, values.astype(object).to_numpy())
    columns = [as_numpy(column) for _, column in values.items()]
    columns = [c.astype(np.float64) if c.dtype.kind in "biuf" and _fits_doubles(c) else c for c in columns]
    if any(column.dtype != np.float64 for column in columns):
        columns = [column.astype(object) for column in columns]
    return np.column_stack(columns) if columns else np.empty(values.shape)


def _fits_doubles(array: NDArray[Any]) -> bool:
    if array.size == 0 or array.dtype.kind == "b":
        return True
    if array.dtype.kind == "f":
        return array.dtype.itemsize <= 8
    if array.dtype.kind in "iu":
        return max(-int(array.min()), int(array.max())) <= 2**53
    return array.dtype.kind == "O" and all(
        isinstance(item, float) or (type(item) is int and abs(item) <= 2**53) for item in array.flat
    )
