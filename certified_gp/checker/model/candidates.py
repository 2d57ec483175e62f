"""The candidates of a problem. A grid or a column of labels is never expanded, so memory follows the file."""

from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import chain, product, repeat
from math import nan, prod
from typing import Any

from .. import limits
from ..arithmetic.formal import ONE, ZERO
from ..limits import Malformed, size, spend, spend_dividing
from ..reading import fields, finite, index, items, keeping_doubles, text, typed

Read = Callable[[list[Any], str], list[Any]]


class Repeated(Sequence[Any]):
    """One value for every candidate."""

    def __init__(self, value: Any, count: int) -> None:
        self.value, self.length = value, count

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, j: Any) -> Any:
        if j >= self.length:
            raise IndexError
        return self.value


def written(values: Sequence[Any]) -> Sequence[Any]:
    """The values as the file has them, with one that stands for all given once."""
    return [values.value] if isinstance(values, Repeated) else values


def same_values(a: Sequence[Any], b: Sequence[Any]) -> bool:
    if len(a) != len(b):
        return False
    count = min(len(a), 1) if isinstance(a, Repeated) and isinstance(b, Repeated) else len(a)
    return [a[j] for j in range(count)] == [b[j] for j in range(count)]


def key(value: Any) -> str:
    """Equal for equal values. It is text, because the hashes of numbers can be made to collide."""
    if type(value) is str or not finite(value):
        return repr(value)
    return "{:x}/{:x}".format(*value.as_integer_ratio())


def point_key(cells: Sequence[Any]) -> tuple[str, ...]:
    return tuple(map(key, cells))


def _within_limits(count: int, width: int) -> None:
    if count > limits.CANDIDATES or count * width > limits.COORDINATES:
        raise Malformed(f"more than {limits.CANDIDATES} candidates or {limits.COORDINATES} coordinates")


class Spaced(Sequence[Any]):
    """An axis of evenly spaced values."""

    def __init__(self, start: Any, stop: Any, count: int) -> None:
        self.start, self.length = start, count
        self.step: Any = (stop - start) / max(count - 1, 1) if finite(start) and finite(stop) else nan
        self._value = lru_cache(maxsize=1024)(self._computed)

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, n: Any) -> Any:
        if n >= self.length:
            raise IndexError
        return self._value(n) if finite(self.step) else nan

    def _computed(self, n: int) -> Any:
        spend_dividing(4, size(self.start, self.step))
        return self.start + self.step * n

    def find(self, value: Any) -> int:
        if not (finite(value) and finite(self.step)):
            return -1
        value = Fraction(value)
        spend_dividing(4, size(value, self.start, self.step))
        n = round((value - self.start) / (self.step or 1))
        return n if 0 <= n < self.length and self[n] == value else -1


def _axis(value: Any, where: str, read: Read) -> Sequence[Any]:
    if type(value) is list:
        return read(value, where)
    count = index(fields(value, where, "start stop count")["count"], "grid.count")
    if count < 0:
        raise Malformed("grid.count is negative")
    _within_limits(count, 1)
    start, stop = read([value["start"], value["stop"]], "grid.start and grid.stop")
    return Spaced(start, stop, count)


class Candidates(Sequence[tuple[Any, ...]]):
    """`columns` are the axes of a grid, or else hold a cell for each candidate. Items are one-hot encoded."""

    def __init__(self, value: Any, labelled: list[int], read: Read) -> None:
        self.read, self.is_grid = read, type(value) is dict
        self.columns: list[Sequence[Any]]
        if self.is_grid:
            grid = typed(fields(value, "candidates", "grid")["grid"], list, "grid")
            if labelled or not 0 < len(grid) <= 10**4:
                raise Malformed("a grid has 1 to 10,000 axes, none of them one_hot")
            self.columns = items(grid, "grid", lambda axis, where: _axis(axis, where, read))
            self.length = prod(map(len, self.columns))
        else:
            rows = [row if type(row) is list else [row] for row in typed(value, list, "candidates")]
            if len(set(map(len, rows))) > 1:
                raise Malformed("candidates must have equally many columns")
            if rows and not all(0 <= n < len(rows[0]) for n in labelled):
                raise Malformed("one_hot must name columns of the candidates")
            self.columns, self.length = self._cells(rows, labelled, "candidates"), len(rows)
        self.labels = {n: dict.fromkeys(self.columns[n] if self.length else ()) for n in labelled}
        self.width = len(self.columns) + sum(len(seen) - 1 for seen in self.labels.values() if seen)
        _within_limits(self.length, self.width)

    def _cells(self, rows: list[list[Any]], labelled: Any, where: str) -> list[Sequence[Any]]:
        def read(values: list[Any]) -> list[Any]:
            return self.read(values, where)

        return [
            [text(cell, where) for cell in column] if n in labelled else keeping_doubles([*column], read)
            for n, column in enumerate(zip(*rows, strict=True))
        ]

    def __len__(self) -> int:
        return self.length

    def cells(self, j: int) -> list[Any]:
        """The row of candidate j, with its labels."""
        if not self.is_grid:
            return [column[j] for column in self.columns]
        found = []
        for axis in reversed(self.columns):
            j, n = divmod(j, len(axis))
            found.append(axis[n])
        return found[::-1]

    def __getitem__(self, j: Any) -> Any:
        if j >= self.length:
            raise IndexError
        if not self.labels:
            return tuple(self.cells(j))
        spend(self.width)
        parts = (
            [ONE if label == cell else ZERO for label in self.labels[n]] if n in self.labels else [cell]
            for n, cell in enumerate(self.cells(j))
        )
        return tuple(chain(*parts))

    def numbers(self) -> Iterator[Any]:
        """Enough of the coordinates to show whether all are finite."""
        for n, column in enumerate(self.columns if self.length else ()):
            if n not in self.labels:
                yield from [column[0]] if isinstance(column, Spaced) else column

    def keys(self) -> Iterator[tuple[str, ...]]:
        """A key for each candidate in turn."""
        spend(self.length * (4 + len(self.columns)))
        columns = [[*map(key, column)] for column in self.columns]
        if self.is_grid:
            return product(*columns)
        return zip(*columns, strict=True) if columns else repeat((), self.length)

    def point_key(self, j: int) -> tuple[str, ...]:
        spend(20 * len(self.columns))
        return point_key(self.cells(j))

    def same_as(self, other: "Candidates") -> bool:
        """Whether both have the same cells, labels included."""
        if (len(self), self.labels.keys()) != (len(other), other.labels.keys()):
            return False
        are_grids = self.is_grid and other.is_grid
        if are_grids and [*map(_spelling, self.columns)] == [*map(_spelling, other.columns)]:
            return True
        return all(self.point_key(j) == other.point_key(j) for j in range(self.length))

    @cached_property
    def _first(self) -> dict[tuple[str, ...], int]:
        return {name: j for j, name in reversed([*enumerate(self.keys())])}

    def find(self, x: Any, where: str) -> int:
        """The first candidate with the coordinates that a file gives as x, or -1."""
        cells = [column[0] for column in self._cells([x if type(x) is list else [x]], self.labels, where)]
        if not self.is_grid:
            return self._first.get(point_key(cells), -1)
        j = 0
        for axis, cell in zip(self.columns, cells, strict=False):
            n = axis.find(cell) if isinstance(axis, Spaced) else _position(axis, cell)
            if n < 0:
                return -1
            j = j * len(axis) + n
        return j if len(cells) == len(self.columns) else -1


def _spelling(axis: Sequence[Any]) -> Sequence[Any]:
    return (axis.start, axis.step, len(axis)) if isinstance(axis, Spaced) else axis


def _position(values: Sequence[Any], value: Any) -> int:
    spend(10 * len(values))
    return values.index(value) if value in values else -1
