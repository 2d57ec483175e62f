"""Squared distances between candidates in float64, with proved errors (proofs/float64.md, F6 and F7)."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cached_property, reduce
from operator import add
from typing import Any, Protocol, TypeAlias

import numpy as np

from certified_gp.kernels.floating import PAIRS, Floating
from certified_gp.numbers.arithmetic import float_pair_functions as pairs
from certified_gp.numbers.arithmetic.float_functions import SINE_ERROR, folded_sine
from certified_gp.numbers.arithmetic.float_pairs import Pair, exact_sum
from certified_gp.numbers.arithmetic.float_rounding import SLACK, OutOfRangeError, U, roundings
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices, Mask
from certified_gp.numbers.exact.scalars import finite, floor_log

Chosen: TypeAlias = Indices | slice

_LARGEST_COORDINATE = 2.0**200
_MOST_TURNS = 2.0**40
_UNDERFLOW = 2.0**-300
_TEMPORARY_ENTRIES = 2**16


class Distance(Protocol):
    """The root of each computed square is within `relative` · r + `absolute` of the true distance r."""

    relative: float
    absolute: float

    def squared(self, first: Indices, second: Any, floats: Floating) -> Any: ...


class _Axes:
    """Coordinates, one row for each column, in units of a power of two near that column's length.

    Differences of row d are within 2 · errors[d] of the true ones, and lengths[d] is in [1, 2).
    """

    def __init__(self, points: ExactArray, columns: Sequence[int], lengths: Sequence[Fraction]) -> None:
        self.rows = np.empty((len(columns), len(points)))
        self.errors = np.full(len(columns), _UNDERFLOW)
        self._points, self._columns = points, columns
        powers = [floor_log(length, 2) for length in lengths]
        self._units = [Fraction(2) ** power for power in powers]
        self.lengths = [length / unit for length, unit in zip(lengths, self._units, strict=True)]
        self._origins: dict[int, Fraction] = {}
        for axis, (column, power) in enumerate(zip(columns, powers, strict=True)):
            row = points.compact[:, column]
            if not points.are_doubles and not _rounds_well(row):
                self._origins[axis] = finite(points.at(0, column))
                self.rows[axis] = self._exact_row(axis, np.s_[:]).nearest
            elif abs(power) <= 1022:
                np.multiply(row, math.ldexp(1, -power), out=self.rows[axis])
            else:
                raise OutOfRangeError
        low, high = self.rows.min(axis=1), self.rows.max(axis=1)
        largest = np.maximum(-low, high)
        if not (largest <= _LARGEST_COORDINATE).all():
            raise OutOfRangeError
        self.spans = high - low
        if not points.are_doubles:
            self.errors += roundings(1) * largest

    def _exact_row(self, axis: int, candidates: Chosen) -> ExactArray:
        """The values that a row stands for."""
        origin, unit = self._origins.get(axis, Fraction(0)), self._units[axis]
        return self._points.take((candidates, self._columns[axis])).affine(1 / unit, -origin / unit)

    @cached_property
    def _known_pairs(self) -> tuple[Pair, Mask]:
        """The rows in pairs of doubles, filled in for the candidates that have been asked about."""
        return Pair.empty(*self.rows.shape), np.zeros(len(self._points), bool)

    def _paired_differences(self, first: Indices, second: Indices) -> Iterator[Pair]:
        if self._points.are_doubles:
            return (exact_sum(row[first], -row[second]) for row in self.rows)
        rows, known = self._known_pairs
        new = np.union1d(first[~known[first]], second[~known[second]])
        for axis in range(len(self.rows)) if len(new) else ():
            rows[axis, new] = Pair.of_array(self._exact_row(axis, new))
        known[new] = True
        return (rows[axis][first] - rows[axis][second] for axis in range(len(self.rows)))

    def weighted_squares(
        self, first: Indices, second: Any, floats: Floating, weights: Pair, turns: Pair | None = None
    ) -> Any:
        """Σ weights[d] · Δ_d², or with `turns`, Σ weights[d] · sin²(π · turns[d] · Δ_d)."""
        if floats is PAIRS:
            gaps = self._paired_differences(first, second)
            if turns is not None:
                gaps = (pairs.folded_sine(gap * turns[axis]) for axis, gap in enumerate(gaps))
            return reduce(add, (gap * gap * weights[axis] for axis, gap in enumerate(gaps)))
        count = len(range(self.rows.shape[1])[second] if isinstance(second, slice) else second)
        step = max(_TEMPORARY_ENTRIES // max(len(first) * count, 1), 1)

        def part(axes: slice) -> Floats:
            rows = self.rows[axes]
            chosen = rows[:, second] if isinstance(second, slice) else rows.take(second, axis=1)
            terms: Floats = chosen[:, None, :] - rows.take(first, axis=1)[:, :, None]
            terms = terms.reshape(len(rows), len(first) * count)
            if turns is not None:
                terms = folded_sine(terms * turns.high[axes, None])
            terms *= terms
            return weights.high[axes] @ terms

        total = part(slice(0, step))
        for start in range(step, len(self.rows), step):
            total += part(slice(start, start + step))
        return total.reshape(len(first), count)


def _rounds_well(nearest: Floats) -> bool:
    """False for decimals such as timestamps, which lose their differences unless they are shifted first."""
    low, high = float(nearest.min()), float(nearest.max())
    return 2.0**-900 < max(-low, high) <= 16 * (high - low) < math.inf


def _norm(values: Floats) -> float:
    return math.sqrt(values @ values) * SLACK + _UNDERFLOW


def _sine_weights(lengths: Sequence[Fraction], turns: float) -> Pair:
    if turns > _MOST_TURNS or not all(2**-100 <= length <= 2**100 for length in lengths):
        raise OutOfRangeError
    return Pair.of_all([4 / (length * length) for length in lengths])


class Euclidean:
    """r² = Σ (Δ_d/ℓ_d)²."""

    def __init__(self, points: ExactArray, columns: Sequence[int], lengths: Sequence[Fraction]) -> None:
        self._axes = _Axes(points, columns, lengths)
        self._weights = Pair.of_all([1 / (length * length) for length in self._axes.lengths])
        self.relative = roundings(len(columns) / 2 + 2)
        self.absolute = 2 * _norm(self._axes.errors)
        self.diameter = _norm(self._axes.spans) + self.absolute

    def squared(self, first: Indices, second: Any, floats: Floating) -> Any:
        return self._axes.weighted_squares(first, second, floats, self._weights)


class Circular:
    """r² = Σ (2 sin(πΔ_d/p_d)/ℓ_d)², whose RBF kernel is the periodic kernel."""

    def __init__(
        self,
        points: ExactArray,
        columns: Sequence[int],
        periods: Sequence[Fraction],
        lengths: Sequence[Fraction],
    ) -> None:
        self._axes = _Axes(points, columns, periods)
        self._turns = Pair.of_all([1 / period for period in self._axes.lengths])
        self._weights = _sine_weights(lengths, self._axes.spans.max())
        turn_errors = (3 * U * self._axes.spans + 2 * self._axes.errors) * self._turns.high
        self.relative = SINE_ERROR + roundings(len(columns) / 2 + 1)
        self.absolute = math.pi * _norm(turn_errors * np.sqrt(self._weights.high))

    def squared(self, first: Indices, second: Any, floats: Floating) -> Any:
        return self._axes.weighted_squares(first, second, floats, self._weights, self._turns)


class RadialSine:
    """r = 2 |sin(π‖Δ‖/p)|/ℓ, whose RBF kernel is the exp-sine-squared kernel."""

    def __init__(
        self, points: ExactArray, columns: Sequence[int], period: Fraction, length: Fraction
    ) -> None:
        self._turns = Euclidean(points, columns, [period] * len(columns))
        self._weight = _sine_weights([length], self._turns.diameter)[0]
        turn_error = (self._turns.relative + U) * self._turns.diameter + self._turns.absolute
        self.relative = SINE_ERROR + roundings(1.5)
        self.absolute = math.pi * math.sqrt(self._weight.high) * turn_error * SLACK + _UNDERFLOW

    def squared(self, first: Indices, second: Any, floats: Floating) -> Any:
        sines = floats.folded_sine(floats.sqrt(self._turns.squared(first, second, floats)))
        return sines * sines * floats.constant(self._weight)
