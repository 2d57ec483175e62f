"""Guesses at a vector u with uᵀAu < 0, the shortest first. Nothing here is proved."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np

from certified_gp.numbers.arithmetic.float_rounding import U, leading_part
from certified_gp.numbers.arithmetic.rationals import whole
from certified_gp.numbers.exact.arrays import Floats, Indices

_CLEARLY_NEGATIVE = -(2.0**-30)
_LEAST_PIVOTS = (2.0**-46, 2.0**-52)
_TRAILING_ROWS = 48
_SPLIT_BITS = 19


def guesses(
    matrix: Floats, remainders: Callable[[Indices], Floats] | None = None
) -> Iterator[tuple[Indices, list[int]]]:
    """Ascending rows, and whole weights that start above 0. `remainders` is what a block lost to rounding."""
    diagonal = matrix.diagonal()
    if diagonal.min() < 0:
        yield np.array([diagonal.argmin()]), [1]
        return
    with np.errstate(all="ignore"):
        sizes = np.where(diagonal > 0, diagonal, np.abs(matrix).max(axis=1))
        scales = np.ldexp(1.0, -(np.frexp(sizes)[1] // 2))
        scaled = matrix * scales * scales[:, None]
    if not np.isfinite(scaled).all():
        return

    def scaled_remainders(rows: Indices) -> Floats:
        return np.zeros(1) if remainders is None else remainders(rows) * scales[rows] * scales[rows, None]

    directions = _directions(scaled, scaled_remainders)
    while True:
        # The error state must not leak to the caller across a yield.
        with np.errstate(all="ignore"):
            found = next(directions, None)
            if found is None:
                return
            rows, direction = found
            block = scaled[np.ix_(rows, rows)]
            roundings = list(_roundings(block, direction))
        for weights in roundings:
            order = np.argsort(rows)
            kept = order[weights[order] != 0]
            terms = zip(weights[kept] * np.sign(weights[kept[0]]), scales[rows[kept]], strict=True)
            yield rows[kept], whole([Fraction(weight) * Fraction(scale) for weight, scale in terms])


def _directions(matrix: Floats, remainders: Callable[[Indices], Floats]) -> Iterator[tuple[Indices, Floats]]:
    """A bad pair, then the first clearly negative pivot, then what lies below the rounding errors."""
    from scipy.linalg import lapack, solve_triangular

    diagonal = matrix.diagonal()
    excess = np.abs(matrix) - np.outer(np.sqrt(diagonal), np.sqrt(diagonal))
    np.fill_diagonal(excess, 0)
    if excess.max() > 4 * U:
        pair = np.array(np.unravel_index(excess.argmax(), excess.shape))
        yield pair, np.linalg.eigh(matrix[np.ix_(pair, pair)])[1][:, 0]
    del excess

    factor, order, rank, _ = lapack.dpstrf(matrix, tol=min(_LEAST_PIVOTS), lower=1)
    order, lower = order.astype(np.intp) - 1, np.tril(factor[:, :rank])
    if not rank or not np.isfinite(lower).all():
        return

    def eliminated(count: int, later: Indices) -> tuple[Indices, Floats]:
        """For each later row, the vector that is 1 there and that A maps to 0 on the first `count` pivots."""
        solved = solve_triangular(lower[:count, :count], lower[later, :count].T, lower=True, trans="T")
        return np.concatenate([order[:count], order[later]]), np.vstack([-solved, np.eye(len(later))])

    pivots = diagonal[order, None] - np.cumsum(lower * lower, axis=1)
    if (negative := pivots.min(axis=0) < _CLEARLY_NEGATIVE).any():
        count = int(negative.argmax()) + 1
        rows, vectors = eliminated(count, pivots[:, count - 1].argmin(keepdims=True))
        yield rows, vectors[:, 0]

    counts = {int((lower.diagonal() ** 2 > least).sum()) for least in _LEAST_PIVOTS}
    # A matrix that factors completely can still hide a negative eigenvalue among its last pivots.
    for count in sorted({min(count, len(matrix) - 1) for count in counts} - {0}):
        tail = lower[count:, :count]
        trailing = matrix[np.ix_(order[count:], order[count:])] - tail @ tail.T
        worst = np.unravel_index(np.abs(trailing).argmax(), trailing.shape)
        suspects = np.union1d(trailing.diagonal().argsort()[:_TRAILING_ROWS], worst)
        rows, vectors = eliminated(count, count + suspects)
        image = _accurate_product(matrix[np.ix_(rows, rows)], remainders(rows), vectors)
        complement = vectors.T @ image
        if not np.isfinite(complement).all():
            return
        if complement.diagonal().min() < 0:
            yield rows, vectors[:, complement.diagonal().argmin()]
        eigenvalues, eigenvectors = np.linalg.eigh(complement)
        if eigenvalues[0] < 0:
            yield rows, vectors @ eigenvectors[:, 0]


def _accurate_product(matrix: Floats, remainders: Floats, vectors: Floats) -> Floats:
    """(matrix + remainders) @ vectors, to about 19 more bits, since the leading parts multiply exactly."""
    leading = leading_part(matrix, _SPLIT_BITS)
    rounded = leading_part(vectors, _SPLIT_BITS - math.frexp(np.abs(vectors).max())[1])
    return leading @ rounded + (leading @ (vectors - rounded) + (matrix - leading + remainders) @ vectors)


def _roundings(matrix: Floats, direction: Floats) -> Iterator[Floats]:
    """Whole multiples of `direction`, with as few digits as might keep the form negative."""
    if not np.isfinite(direction).all():
        return
    direction = direction / np.abs(direction).max()
    for bits in (0, 1, 2, 4, 8, 16, 24, 32, 40, 53):
        weights = np.rint(direction * 2.0**bits)
        if weights @ matrix @ weights < 4 * U * np.abs(weights).sum() ** 2:
            yield weights
