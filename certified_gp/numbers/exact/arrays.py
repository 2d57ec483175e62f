"""Arrays of exact numbers, which make a Python object for an entry only when that entry is asked for."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.decimals import read_plain
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.intake import as_numpy as as_numpy
from certified_gp.numbers.exact.intake import fits_doubles
from certified_gp.numbers.exact.memory import require_memory
from certified_gp.numbers.exact.multiples import (
    DOUBLE,
    Integers,
    Multiples,
    double_ratios,
    is_double,
    nearest_quotients,
    read_only,
)
from certified_gp.numbers.exact.scalars import (
    Number,
    Reading,
    exact,
    finite,
    nearest_float,
    require_subnormals,
    stored_text,
)

Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]

_CHUNK = 2**16
_TEXTS = 2**13  # few enough for their characters to stay in the cache
_WIDE = 64  # columns, from which a matrix of small whole numbers is kept in bytes


@dataclass(frozen=True, eq=False, repr=False)
class ExactArray:
    """An array of exact values that cannot be changed.

    `ExactArray(doubles)` takes over an array that nobody will write to again. `ExactArray.of` copies.
    """

    _rounded: NDArray[Any]
    _multiples: Multiples | None = None
    _known_apart: bool = False  # that different values have different nearest doubles

    def __post_init__(self) -> None:
        object.__setattr__(self, "_rounded", read_only(self._rounded))

    def __reduce__(self) -> tuple[Any, ...]:
        return ExactArray, (self._rounded, self._multiples, self._known_apart)

    def __repr__(self) -> str:
        return f"ExactArray({self._rounded!r}{'' if self.are_doubles else ', rounded for display'})"

    @classmethod
    def of(cls, values: Any, reading: Reading = Reading.EXACT) -> "ExactArray":
        """Copy a number, nested lists, or a NumPy, SciPy, pandas or torch array.

        `reading` applies to strings.
        """
        if isinstance(values, ExactArray):
            return values
        array = as_numpy(values)
        limits.require_at_most(array.size, limits.COORDINATES, "the number of array entries")
        if fits_doubles(array):
            kind = np.dtype(np.uint8 if _fits_bytes(array) else np.float64)
            require_memory(array.size * kind.itemsize, "this array", "give fewer rows or columns")
            return cls(np.array(array, dtype=kind, order="C"))
        items = array.ravel()

        def number(position: int) -> Number:
            item = items[position]
            if isinstance(item, list | tuple) or (getattr(item, "size", 1) != 1 and np.ndim(item) > 0):
                raise InputError("the rows are not all of one length")
            try:
                return exact(item, reading)
            except InputError as error:
                place = [int(i) for i in np.unravel_index(position, array.shape)]
                raise type(error)(f"entry {place}: {error}") from None

        texts = [item if isinstance(item, str) else None for item in items]
        if not any(texts):
            return cls.of_numbers(list(map(number, range(len(items))))).reshape(*array.shape)
        return cls.of_texts(texts, reading, number).reshape(*array.shape)

    @classmethod
    def of_texts(
        cls, texts: Sequence[str | None], reading: Reading, other: Callable[[int], Number]
    ) -> "ExactArray":
        """A vector, with the plain decimals among `texts` read in bulk.

        `other` gives the value at any other position. It is asked in order, and perhaps only once about
        equal texts.
        """
        require_subnormals()
        starts = range(0, len(texts), _TEXTS)
        parts = [_of_texts(texts[start : start + _TEXTS], start, reading, other) for start in starts]
        return cls.joined(parts) if parts else cls(np.zeros(0))

    @classmethod
    def of_numbers(cls, values: Sequence[Number]) -> "ExactArray":
        """A vector of values that are already exact."""
        require_subnormals()
        doubles = [nearest_float(value) for value in values]
        # Pairs of integers hash and compare several times faster than fractions do.
        known: dict[tuple[int, int], int] = {}
        units: list[Fraction] = []
        positions = []
        for value, double in zip(values, doubles, strict=True):
            if isinstance(value, float) or is_double(value, double):
                positions.append(-1)
                continue
            positions.append(known.setdefault(value.as_integer_ratio(), len(units)))
            if len(known) > len(units):
                units.append(value)
        multiples = Multiples.of(np.uint64(1), positions, units) if units else None
        return cls(np.array(doubles, dtype=np.float64), multiples)

    @classmethod
    def of_multiples(cls, nearest: Floats, multiples: Multiples) -> "ExactArray":
        """A vector of values, given with their nearest doubles."""
        require_subnormals()
        multiples = multiples.with_plain_doubles_marked()
        for position in np.flatnonzero(multiples.codes):
            value = multiples.value(int(multiples.counts[position]), multiples.codes[position])
            if not is_double(value, float(nearest[position])):
                return cls(nearest, multiples)
        return cls(nearest)

    @classmethod
    def of_ratios(cls, tops: Integers, bottoms: Integers) -> "ExactArray":
        """A vector of quotients. The denominators are positive."""
        ranks: dict[int, int] = {}
        codes = [ranks.setdefault(value, len(ranks)) for value in bottoms.tolist()]
        multiples = Multiples.of(tops, codes, [Fraction(1, value) for value in ranks])
        return cls.of_multiples(nearest_quotients(tops, bottoms), multiples)

    @classmethod
    def progression(cls, first: Fraction, step: Fraction, size: int) -> "ExactArray":
        """The vector of first + i·step for i from 0 to size − 1."""
        bottom = math.lcm(first.denominator, step.denominator)
        start, stride = int(first * bottom), int(step * bottom)
        unit = Fraction(1, bottom)
        largest = max(abs(start) + size * abs(stride), bottom)
        if largest <= 2**51:
            tops = start + stride * np.arange(size, dtype=np.int64)
            # Both integers are doubles, so their quotient is rounded once. Two different quotients differ by
            # at least 2⁻⁵¹ of their size, so they have different nearest doubles (lemma F18).
            multiples = Multiples.of(np.abs(tops).view(np.uint64), tops < 0, [unit, -unit])
            return replace(cls.of_multiples(tops / bottom, multiples), _known_apart=True)
        length = largest.bit_length() // 8 + 150  # a point takes three Python integers while it is made
        limits.require_at_most(size * length, limits.GRID_BYTES, "the memory in bytes for these exact points")
        tops = start + stride * np.arange(size, dtype=object)
        return cls.of_multiples(nearest_quotients(tops, bottom), Multiples.of(tops, np.zeros(size), [unit]))

    @classmethod
    def joined(cls, arrays: Sequence["ExactArray"], axis: int = 0) -> "ExactArray":
        """As `numpy.concatenate`."""
        rounded = np.concatenate([array.compact for array in arrays], axis)
        if all(array.are_doubles for array in arrays):
            return cls(rounded.astype(np.uint8, copy=False) if _fits_bytes(rounded) else rounded)
        parts = [array._multiples or Multiples.of_doubles(array.shape) for array in arrays]
        return cls(rounded, Multiples.joined(parts, axis))

    @property
    def are_doubles(self) -> bool:
        """If true, `nearest` holds the exact values. If false, it may not."""
        return self._multiples is None

    @property
    def compact(self) -> NDArray[Any]:
        """The values of `nearest` as they are stored: in bytes (uint8) for fingerprints, else in doubles."""
        require_subnormals()
        return self._rounded

    @property
    def nearest(self) -> Floats:
        """The nearest doubles, infinite on overflow."""
        return self._rounded if self.compact.dtype == np.float64 else self._widened

    @cached_property
    def _widened(self) -> Floats:
        return read_only(self._rounded.astype(np.float64))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._rounded.shape

    @property
    def labels(self) -> NDArray[Any]:
        """An array whose entries are equal exactly where the finite values are.

        The labels of different arrays cannot be compared.
        """
        return self.compact if self._split_labels is None else self._split_labels

    @cached_property
    def _split_labels(self) -> Indices | None:
        """Labels that tell apart different values with one nearest double, or None if there are none."""
        if self._multiples is None or self._known_apart:
            return None
        doubles, stored = self.nearest.ravel(), self._multiples.reshape((-1,))
        ordered = np.sort(doubles)
        repeats = np.flatnonzero(ordered[1:] == ordered[:-1])
        if not len(repeats):
            return None
        # Entries that are stored alike are equal. So only a double that is stored in two ways needs a look.
        order, doubtful = np.argsort(doubles), []
        for start in range(0, len(repeats), _CHUNK):
            chunk = repeats[start : start + _CHUNK]
            left, right = stored.take(order[chunk]), stored.take(order[chunk + 1])
            differ = (left.codes != right.codes) | ((left.counts != right.counts) & (left.codes != DOUBLE))
            doubtful.append(ordered[chunk[differ]])
        shared = np.unique(np.concatenate(doubtful))
        if not len(shared):
            return None
        positions = np.flatnonzero(np.isin(doubles, shared))
        ranks: dict[Number, int] = {}
        extra = [ranks.setdefault(value, len(ranks)) for value in self.reshape(-1).take(positions).values()]
        if len(ranks) == len(shared):
            return None
        labels = np.searchsorted(ordered, doubles)
        labels[positions] = len(doubles) + np.array(extra)
        return read_only(labels.reshape(self.shape))

    def __len__(self) -> int:
        return len(self._rounded)

    def at(self, *index: int) -> Number:
        stored = self._multiples
        if stored is None or stored.codes[index] == DOUBLE:
            require_subnormals()
            return _double(float(self.compact[index]))
        return stored.value(int(stored.counts[index]), stored.codes[index])

    def values(self) -> list[Number]:
        """All entries, row after row."""
        doubles, stored = self.compact.ravel().tolist(), self._multiples
        if stored is None:
            return list(map(_double, doubles))
        entries = zip(doubles, stored.counts.ravel().tolist(), stored.codes.ravel().tolist(), strict=True)
        return [stored.value(count, code) if code else _double(double) for double, count, code in entries]

    def row(self, index: int) -> tuple[Fraction, ...]:
        """One row of a finite matrix."""
        if self._multiples is None:
            return tuple(map(Fraction, self.compact[index].tolist()))
        return tuple(map(finite, self.take(index).values()))

    def take(self, index: Any) -> "ExactArray":
        """The entries that a NumPy index selects."""
        rounded = np.asarray(self._rounded[index])
        if self._multiples is None:
            return ExactArray(rounded)
        # When few values are spread over many entries, it is cheaper to examine the few.
        examined = rounded.size > self._rounded.size or "_split_labels" in vars(self)
        apart = self._known_apart or (examined and self._split_labels is None)
        return ExactArray(rounded, self._multiples.take(index), apart)

    def reshape(self, *shape: int) -> "ExactArray":
        multiples = None if self._multiples is None else self._multiples.reshape(shape)
        return ExactArray(self._rounded.reshape(shape), multiples, self._known_apart)

    def ratios(self) -> tuple[Integers, Integers]:
        """The numerators and positive denominators of a finite array. They need not be in lowest terms."""
        doubles = self.nearest.ravel()
        if self._multiples is None:
            tops, bottoms = double_ratios(doubles)
        else:
            stored = self._multiples.reshape((-1,))
            tops = stored.counts.astype(object) * stored.numerators[stored.codes]
            bottoms, plain = stored.denominators[stored.codes], stored.codes == DOUBLE
            tops[plain], bottoms[plain] = double_ratios(doubles[plain])
        return tops.reshape(self.shape), bottoms.reshape(self.shape)

    def longest_integer(self) -> int:
        """The most bits in any numerator or denominator of a finite array, in lowest terms."""
        tops, bottoms = self.tabulated()[0].ratios()
        longest = np.maximum(np.abs(tops), bottoms) // np.gcd(tops, bottoms)
        return int(longest.max(initial=0)).bit_length()

    def remainders(self) -> Floats:
        """The doubles nearest to value − `nearest`, for values within the range of doubles."""
        rest = np.zeros(self._rounded.size)
        if self._multiples is not None:
            flat, inexact = self.reshape(-1), np.flatnonzero(self._multiples.codes)
            for start in range(0, len(inexact), _CHUNK):
                part = flat.take(chosen := inexact[start : start + _CHUNK])
                if not np.isfinite(part.nearest).all():
                    raise OverflowError("a value is too large for a double")
                (top, bottom), (near_top, near_bottom) = part.ratios(), double_ratios(part.nearest)
                rest[chosen] = nearest_quotients(top * near_bottom - near_top * bottom, bottom * near_bottom)
        return rest.reshape(self.shape)

    def affine(self, factor: Number, offset: Number = Fraction(0)) -> "ExactArray":
        """The array of offset + factor·value."""
        if factor == 1 and offset == 0:
            return self
        few, positions = self.tabulated()
        if isinstance(factor, float) or isinstance(offset, float) or few.first_non_finite() is not None:
            return ExactArray.of_numbers([offset + factor * value for value in few.values()]).take(positions)
        top, bottom = few.ratios()
        top = top * (factor.numerator * offset.denominator) + bottom * (offset.numerator * factor.denominator)
        return ExactArray.of_ratios(top, bottom * (factor.denominator * offset.denominator)).take(positions)

    def same_as(self, other: "ExactArray") -> bool:
        """Whether both have one shape and equal values. NaN equals nothing."""
        if not np.array_equal(self.compact, other.compact):
            return False
        if self is other or (self.are_doubles and other.are_doubles):
            return True
        first, second = np.split(ExactArray.joined([self.reshape(-1), other.reshape(-1)]).labels, 2)
        return bool((first == second).all())

    def equal_rows(self, index: int) -> Indices:
        """The rows of a matrix that equal row `index`, itself included."""
        rounded = self.compact
        matches = np.flatnonzero(rounded[:, 0] == rounded[index, 0])
        # Wide rows are compared a strip at a time, so that few are left when most of the columns come.
        start = 1
        while start < rounded.shape[1]:
            strip = np.s_[start : 4 * start]
            matches = matches[(rounded[matches, strip] == rounded[index, strip]).all(axis=1)]
            start *= 4
        if self._multiples is None or len(matches) <= 1:
            return matches
        labels = self.take(matches).labels
        equal: Indices = matches[(labels == labels[np.searchsorted(matches, index % len(self))]).all(axis=1)]
        return equal

    def first_equal_rows(self) -> Indices:
        """For each row of a finite matrix, the first row that equals it."""
        labels = self.labels
        step = max(_CHUNK // max(labels.shape[1], 1), 1)
        strips = [np.s_[start : start + step] for start in range(0, len(labels), step)]
        # Rows are sorted by a hash, which is far faster than by their entries. Then the result is verified.
        weights = np.random.default_rng(0).integers(2**63, size=labels.shape[1], dtype=np.uint64) * 2 + 1
        hashes = np.empty(len(labels), dtype=np.uint64)
        for strip in strips:
            bits = (labels[strip] + 0.0).view(np.uint64)  # adding 0 turns −0.0 into 0.0
            mixed = (bits ^ (bits >> np.uint64(32))) * weights
            hashes[strip] = (mixed ^ (mixed >> np.uint64(29))).sum(axis=1)
        _, first, group = np.unique(hashes, return_index=True, return_inverse=True)
        if len(first) < len(labels) and any((labels[s] != labels[first[group[s]]]).any() for s in strips):
            _, first, group = np.unique(labels + 0, axis=0, return_index=True, return_inverse=True)
        equal: Indices = first[group.ravel()]
        return equal

    def extremes(self) -> tuple[Fraction, Fraction]:
        """The least and the largest value of a finite array. Rounding keeps order, so few are compared."""
        ends = (self.take(self.compact == end).distinct() for end in (self.compact.min(), self.compact.max()))
        return finite(min(next(ends))), finite(max(next(ends)))

    def first_non_finite(self) -> tuple[int, ...] | None:
        if self.compact.dtype == np.uint8:
            return None
        bad = ~np.isfinite(self.compact)
        return _first(bad if self._multiples is None else bad & (self._multiples.codes == DOUBLE))

    def first_negative(self) -> tuple[int, ...] | None:
        bad = self.compact < 0
        if self._multiples is not None:
            # A negative value that is too small for a double has the nearest double −0.0.
            bad = bad | (np.signbit(self.compact) & (self._multiples.codes != DOUBLE))
        return _first(bad)

    def tabulated(self) -> tuple["ExactArray", Indices]:
        """A vector of the distinct values, and the position in it of each entry."""
        if self._rounded.dtype == np.uint8:
            used = np.zeros(256, dtype=bool)
            used[self._rounded] = True
            return ExactArray(np.flatnonzero(used).astype(float)), (np.cumsum(used) - 1)[self._rounded]
        distinct, positions = np.unique(self.labels, return_inverse=True)
        chosen = np.empty(len(distinct), dtype=np.intp)
        chosen[positions.ravel()] = np.arange(positions.size)
        return self.reshape(-1).take(chosen), positions.reshape(self.shape)

    def distinct(self) -> list[Number]:
        """The distinct values, in the order of their labels."""
        if self._multiples is None:
            return list(map(_double, np.unique(self.compact).tolist()))
        return self.tabulated()[0].values()

    def mapped(self, function: Callable[[Number], Any]) -> NDArray[np.object_]:
        """An array of `function` of each entry. It is called once for each distinct value."""
        few, positions = self.tabulated()
        results = np.fromiter(map(function, few.values()), dtype=object, count=len(few))
        return results[positions.ravel()].reshape(self.shape)

    def to_json(self, reading: Reading = Reading.EXACT) -> Any:
        """Nested lists of strings that spell the values exactly."""
        few, positions = self.tabulated()
        if few._multiples is None:
            texts = [_double_text(value, reading) for value in few.nearest.tolist()]
        else:
            quick = few._multiples.decimal_texts() if reading is Reading.EXACT else [None] * len(few)
            texts = [text or stored_text(few.at(position), reading) for position, text in enumerate(quick)]
        return np.array(texts, dtype=object)[positions.ravel()].reshape(self.shape).tolist()


def _of_texts(
    texts: Sequence[str | None], start: int, reading: Reading, other: Callable[[int], Number]
) -> ExactArray:
    spelled = all(texts)
    if spelled and 2 * len(set(texts[:64])) <= 64 and len(set(texts)) < len(texts):
        # Each spelling of a column with few values is read once.
        ranks = {text: rank for rank, text in enumerate(dict.fromkeys(texts))}
        positions = np.fromiter(map(ranks.__getitem__, texts), np.intp, len(texts))
        firsts = np.empty(len(ranks), dtype=np.intp)
        firsts[positions[::-1]] = np.arange(start, start + len(texts))[::-1]
        if len(ranks) <= 4:
            return ExactArray.of_numbers(list(map(other, firsts.tolist()))).take(positions)
        return _of_texts(list(ranks), 0, reading, lambda rank: other(int(firsts[rank]))).take(positions)
    plain, nearest, multiples = read_plain(
        cast(Sequence[str], texts) if spelled else [t or "" for t in texts], reading
    )
    read = ExactArray(nearest) if multiples is None else ExactArray.of_multiples(nearest, multiples)
    if plain.all():
        return read
    rest = np.flatnonzero(~plain)
    others = ExactArray.of_numbers([other(start + position) for position in rest.tolist()])
    return ExactArray.joined([read, others]).take(np.argsort(np.concatenate([np.flatnonzero(plain), rest])))


def _double(value: float) -> Number:
    return Fraction(value) if math.isfinite(value) else value


def _first(bad: Mask) -> tuple[int, ...] | None:
    return tuple(map(int, np.unravel_index(np.argmax(bad), bad.shape))) if bad.any() else None


def _double_text(value: float, reading: Reading) -> str:
    if value * 1024 % 1 == 0 and abs(value) < 1e9:
        return stored_text(Fraction(value), reading)
    return value.hex()


def _fits_bytes(array: NDArray[Any]) -> bool:
    """Whether it is a wide matrix of whole numbers from 0 to 255, as fingerprints of molecules are."""
    if array.ndim != 2 or array.shape[1] < _WIDE or not len(array):
        return False
    if array.dtype in (np.uint8, np.bool_):
        return True
    step = max(_CHUNK // array.shape[1], 1)
    strips = (np.asarray(array[start : start + step], np.float64) for start in range(0, len(array), step))
    return all((strip == np.rint(np.clip(strip, 0, 255))).all() for strip in strips)
