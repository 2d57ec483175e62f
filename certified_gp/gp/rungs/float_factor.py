"""A float64 matrix W near the inverse Cholesky factor of C, and the bounds that rest on it.

With E = W C Wᵀ − I, every entry has |E_ij| ≤ η ω_i ω_j, where ω_i measures row i of W. That is far sharper
than a bound on ‖E‖ when C is ill-conditioned, because the large rows of W then meet the small entries of W k.
See proofs/float64.md, lemmas F11 to F13.
"""

import math
from copy import copy
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from certified_gp.numbers.arithmetic.float_rounding import SLACK, U, roundings
from certified_gp.numbers.exact.arrays import Floats

_LARGEST_DEFECT = 0.5
_SMALL_TRIANGLE = 48
_LARGE_TRIANGLE = 2000  # from here on, LAPACK saves more time than SciPy takes to import
_STRIP = 256


class Ball(NamedTuple):
    """Values and their radii. Each radius has 16u of its value to spare, for the caller's roundings."""

    middle: Floats
    radius: Floats


@dataclass(frozen=True, eq=False)
class Solution:
    """Columns a, solved roughly: `weights` is w ≈ C⁻¹a and `remainder` is r ≈ a − C w.

    `size` is V of lemma F13, and `miss` is N, a bound on √(rᵀC⁻¹r).
    """

    columns: Floats
    weights: Floats
    remainder: Floats
    size: Floats
    miss: Floats


class _Store:
    """Room for the rows of C and W. Factors share it, since each reads only a leading block.

    The first `filled` rows belong to some factor, and are never written again.
    """

    def __init__(self, capacity: int) -> None:
        self.covariance, self.inverse = np.zeros((2, capacity, capacity))
        self.scales, self.sizes, self.misses = np.zeros((3, capacity))
        self.filled = 0

    def with_room(self, start: int, end: int) -> "_Store":
        """A store with the same first `start` rows, in which the rows from there to `end` are free."""
        store = self
        if self.filled != start or end > len(self.scales):
            store = _Store(max(end, start + start // 2, start + 32))
            store.covariance[:start, :start] = self.covariance[:start, :start]
            store.inverse[:start, :start] = self.inverse[:start, :start]
            store.scales[:start], store.sizes[:start] = self.scales[:start], self.sizes[:start]
            store.misses[:start] = self.misses[:start]
        store.filled = end
        return store


class FloatFactor:
    """It never changes. The constructor gives the factor of no rows.

    `entry_error` is ρ: C and every column k are known to ρ times the product of their scales.
    """

    def __init__(self, entry_error: float) -> None:
        self._entry_error, self._store = entry_error, _Store(0)
        self._set_size(0)

    @property
    def inverse(self) -> Floats:
        """W."""
        return self._store.inverse[: self.size, : self.size]

    @property
    def scales(self) -> Floats:
        """d, with |C_ij| ≤ d_i d_j."""
        return self._store.scales[: self.size]

    @property
    def row_sizes(self) -> Floats:
        """ω, which is at least 1 and at least |W| d."""
        return self._store.sizes[: self.size]

    def leading(self, size: int) -> Self:
        """The factor of the first `size` rows."""
        if size == self.size:
            return self
        factor = copy(self)
        factor._set_size(size)
        return factor

    def _set_size(self, size: int) -> None:
        """Set the constants of lemmas F11 and F12 for the first `size` rows."""
        self.size = size
        sizes = self.row_sizes
        self.product_error = self._entry_error + roundings(size + 3)  # κ
        largest_miss = float(self._store.misses[:size].max(initial=0))
        defect = largest_miss + self.product_error + roundings(size + 3)  # η
        squared = float(sizes @ sizes) * SLACK
        self.length = math.sqrt(squared)  # |ω|
        self.defect = defect * squared * SLACK  # ε
        self.is_definite = self.defect <= _LARGEST_DEFECT
        amplified = defect / (1 - self.defect) if self.is_definite else math.inf
        self.form_error = (amplified + self.product_error + 17 * U) * SLACK  # θ

    def extended(self, rows: Floats, scales: Floats) -> Self | None:
        """With more `rows` of C, read up to the diagonal. None unless C is then proved definite."""
        start, end = self.size, self.size + len(rows)
        factor = FloatFactor.__new__(type(self))
        factor._entry_error = self._entry_error
        store = factor._store = self._store.with_room(start, end)
        covariance, new = store.covariance[:end, :end], slice(start, end)
        _write_symmetrically(rows, covariance)
        del rows  # so that its memory can serve for the factor
        store.scales[new] = scales
        if end - start <= 2 + start // 32:
            for row in range(start, end):
                store.inverse[row, : row + 1] = _next_row(store.inverse[:row, :row], covariance)
        else:
            try:
                store.inverse[new, :end] = rough_inverse_factor(covariance)[new]
            except np.linalg.LinAlgError:
                return None
        for top in range(start, end, _STRIP):
            factor._measure(top, min(top + _STRIP, end))
        factor._set_size(end)
        return factor if factor.is_definite else None

    def _measure(self, top: int, end: int) -> None:
        """ω_i, and the largest computed |E_ij|/(ω_i ω_j) with j ≤ i. A NaN here fails the test on ε."""
        inverse = self._store.inverse[:end, :end]
        rows = inverse[top:]
        self._store.sizes[top:end] = np.maximum(np.abs(rows) @ self._store.scales[:end] * SLACK, 1)
        images, defects = rows @ self._store.covariance[:end, :end], np.empty(rows.shape)
        for left in range(0, end, _STRIP):  # W is triangular, so the terms left out are exact zeros
            right = left + _STRIP
            defects[:, left:right] = images[:, :right] @ inverse[left:right, :right].T
        defects.reshape(-1)[top :: end + 1] -= 1
        sizes = self._store.sizes[:end]
        self._store.misses[top:end] = (np.abs(defects) / sizes).max(axis=1) / sizes[top:]

    def solve(self, columns: Floats, scales: Floats | float) -> Solution:
        """For columns a with |a_j| ≤ scale · d_j."""
        inverse = self.inverse
        weights = inverse.T @ (inverse @ columns)
        remainder = columns - self._store.covariance[: self.size, : self.size] @ weights
        size = (self.scales @ np.abs(weights) + scales) * SLACK
        image = inverse @ remainder
        miss = np.sqrt(column_dots(image, image)) + 2 * self.product_error * self.length * size
        return Solution(columns, weights, remainder, size, miss * (SLACK / math.sqrt(1 - self.defect)))

    def form(self, first: Solution, second: Solution) -> Ball:
        """aᵀC⁻¹b = w_a·b + w_b·r_a + r_aᵀC⁻¹r_b, whose last term is of second order."""
        middle = column_dots(first.weights, second.columns) + column_dots(second.weights, first.remainder)
        return Ball(middle, self._form_radius(first.size, first.miss, second))

    def forms(self, first: Solution, second: Solution) -> Ball:
        """`form` for all pairs, with a row for each column of `first`."""
        middle = first.weights.T @ second.columns + first.remainder.T @ second.weights
        return Ball(middle, self._form_radius(first.size[:, None], first.miss[:, None], second))

    def _form_radius(self, size: Floats, miss: Floats, second: Solution) -> Floats:
        rounding = (self.product_error + 18 * U) * second.size * (size + miss)
        return (rounding + miss * second.miss) * SLACK


def column_dots(first: Floats, second: Floats) -> Floats:
    """The inner products of matching columns. Either matrix may have one column for all."""
    dots: Floats = np.einsum("ij,ij->j", first, second)
    return dots


def _write_symmetrically(rows: Floats, covariance: Floats) -> None:
    """They become its last rows and columns. In strips, no temporary array is as large as C."""
    start = len(covariance) - len(rows)
    for top in range(start, len(covariance), _STRIP):
        part, strip = rows[top - start :][:_STRIP], slice(top, top + _STRIP)
        covariance[strip, :top], covariance[:top, strip] = part[:, :top], part[:, :top].T
        corner = part[:, strip]
        covariance[strip, strip] = corner if len(part) == 1 else np.tril(corner) + np.tril(corner, -1).T


def _next_row(inverse: Floats, covariance: Floats) -> Floats:
    """Gram–Schmidt in the inner product of C, done twice so that errors do not grow from row to row."""
    size = len(inverse)
    block = covariance[: size + 1, : size + 1]
    row = np.ones(size + 1)
    row[:size] = -(inverse @ block[size, :size]) @ inverse
    image = block @ row
    correction = inverse @ image[:size]
    norm = np.sqrt(row @ image - correction @ correction)
    row[:size] -= correction @ inverse
    row /= norm
    return row


def rough_inverse_factor(matrix: Floats) -> Floats:
    """L⁻¹ with L Lᵀ ≈ the symmetric `matrix`. It raises LinAlgError if there seems to be none."""
    if len(matrix) < _LARGE_TRIANGLE:
        return _inverted_triangle(np.linalg.cholesky(matrix).astype(np.float64, copy=False))
    from scipy.linalg import cholesky, lapack

    # The transpose is the same matrix in LAPACK's order. Above its diagonal, `lower` has zeros, which stay.
    lower = cholesky(matrix.T, lower=True, check_finite=False)
    inverse: Floats = lapack.dtrtri(lower, lower=True, overwrite_c=True)[0]
    return inverse


def _inverted_triangle(lower: Floats) -> Floats:
    if len(lower) <= _SMALL_TRIANGLE:
        # The transpose is upper triangular, so elimination exchanges no rows.
        return np.tril(np.linalg.inv(lower.T).T)
    half = len(lower) // 2
    inverse = np.zeros_like(lower)
    inverse[:half, :half] = first = _inverted_triangle(lower[:half, :half])
    inverse[half:, half:] = second = _inverted_triangle(lower[half:, half:])
    inverse[half:, :half] = -(second @ lower[half:, :half]) @ first
    return inverse
