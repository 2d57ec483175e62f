"""Deciding a symmetric matrix in float64 (proofs/float64.md, F16 and F17).

LAPACK only offers guesses: a factor is verified by multiplying it out, and a witness by exact arithmetic.
A failure here proves nothing.
"""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction

import numpy as np

from certified_gp.gp.definiteness.float_witness import guesses
from certified_gp.gp.prior.prior import Prior
from certified_gp.kernels.float_kernels import FloatKernel, of_each
from certified_gp.numbers.arithmetic.float_forms import form_enclosures
from certified_gp.numbers.arithmetic.float_pairs import Pair
from certified_gp.numbers.arithmetic.float_rounding import SLACK, U, leading_part, machine_is_sound, roundings
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices
from certified_gp.records import Witness

_STRIP = 192
_SPLIT_BITS = 25
_UNDERFLOW = 2.0**-100
_SMALLEST_DIAGONAL = 2.0**-900  # of a rounded table, whose subnormal entries have no relative accuracy


def proves_definite(values: ExactArray) -> bool:
    """Whether float64 proves a symmetric, finite table positive definite."""
    if not len(values) or not machine_is_sound():
        return False
    if values.are_doubles:
        return _definite(values.nearest, np.zeros(len(values)))
    diagonal = values.nearest.diagonal()
    # In a matrix that passes, no entry is much larger than the root of its two diagonal entries.
    return bool(diagonal.min() >= _SMALLEST_DIAGONAL) and _definite(values.nearest, 2 * U * diagonal)


def prior_proves_definite(prior: Prior, indices: Indices | None = None) -> bool:
    """Whether float64 proves a symmetric kernel positive definite on `indices`, or on all candidates."""
    kernel = _float_kernel(prior)
    if kernel is None:
        return False
    chosen = np.arange(prior.size) if indices is None else indices
    return _definite(kernel.block(chosen, indices), kernel.error * np.square(of_each(kernel.scales, chosen)))


@np.errstate(all="ignore")
def _definite(matrix: Floats, variances: Floats) -> bool:
    """For each symmetric matrix whose lower triangle is within √(variances[i] · variances[j]) of `matrix`."""
    size, diagonal = len(matrix), matrix.diagonal()
    if not (diagonal.min() > 0 and diagonal.max() < math.inf):
        return False
    # Powers of two bring the diagonal into [½, 2) and keep the signs of the eigenvalues.
    scales = np.ldexp(1.0, -(np.frexp(diagonal)[1] // 2))
    scaled = matrix * scales
    scaled *= scales[:, None]
    diagonal = scaled.diagonal().copy()
    trace = float(diagonal.sum())
    uncertainty = float((variances * scales * scales).sum()) + _UNDERFLOW
    # A shift of about n·u·trace hides the rounding of L Lᵀ. A far smaller one needs that product exactly.
    for shift, exactly in ((2 * roundings(size + 4) * trace, False), (8 * U * trace, True)):
        shift += 1.01 * uncertainty
        np.fill_diagonal(scaled, diagonal - shift)
        try:
            lower = np.linalg.cholesky(scaled.T, upper=True).T
        except np.linalg.LinAlgError:
            continue
        if (_residual_bound(scaled, lower, exactly) + 2 * U + uncertainty) * SLACK < shift:
            return True
    return False


def _residual_bound(matrix: Floats, lower: Floats, exactly: bool) -> float:
    """A bound on ‖A − L Lᵀ‖ for the lower triangles of `matrix` and `lower`, or NaN."""
    size, lengths = len(matrix), np.einsum("ij,ij->i", lower, lower)
    if not lengths.max() <= 3:
        return math.nan
    if exactly:
        leading = leading_part(lower, _SPLIT_BITS)
        trailing = lower - leading
    squares = 0.0
    for top in range(0, size, _STRIP):
        # Columns `top` to `end` of the lower triangle, to which later columns of L add nothing.
        end = min(top + _STRIP, size)
        below, strip = np.s_[top:, :end], np.s_[top:end, :end]
        if exactly:
            residual = matrix[top:, top:end] - leading[below] @ leading[strip].T
            residual -= leading[below] @ trailing[strip].T + trailing[below] @ lower[strip].T
        else:
            residual = matrix[top:, top:end] - lower[below] @ lower[strip].T
        residual[: end - top] = np.tril(residual[: end - top])
        squares += float(np.vdot(residual, residual))
    products = 2 * size * math.sqrt(size) * 2.0**-_SPLIT_BITS if exactly else float(lengths.sum())
    return (math.sqrt(2 * squares) + roundings(size + 3) * products) * SLACK


def refutation(values: ExactArray) -> Witness | None:
    """A short vector u with uᵀAu < 0, for a symmetric, finite table."""
    if not len(values) or not np.isfinite(values.nearest).all() or not machine_is_sound():
        return None

    def remainders(rows: Indices) -> Floats:
        """The doubles nearest to what rounding took off the entries."""
        return Pair.of_array(values.take(np.ix_(rows, rows))).low

    def is_negative(rows: Indices, vector: list[int]) -> bool:
        block = values.nearest[np.ix_(rows, rows)]
        if values.are_doubles:
            return _below(block, vector, Fraction(0))
        if _below(block, vector, -_rounding_reach(block, vector)):
            return True
        rest = remainders(rows)
        *_, correction = form_enclosures(rest, vector)
        return _below(block, vector, -correction.high - _rounding_reach(rest, vector))

    return _first_verified(guesses(values.nearest, remainders), is_negative)


def prior_refutation(prior: Prior) -> Witness | None:
    """A short vector u with uᵀKu < 0, for a symmetric kernel."""
    kernel = _float_kernel(prior)
    if kernel is None:
        return None
    matrix, scales = kernel.block(np.arange(prior.size)), np.broadcast_to(kernel.scales, prior.size)

    def is_negative(rows: Indices, vector: list[int]) -> bool:
        size = sum(Fraction(scale) * abs(value) for scale, value in zip(scales[rows], vector, strict=True))
        return _below(matrix[np.ix_(rows, rows)], vector, -Fraction(kernel.error) * size * size)

    return _first_verified(guesses(matrix), is_negative)


def _float_kernel(prior: Prior) -> FloatKernel | None:
    return FloatKernel.build(prior.kernel, prior.points) if prior.size <= limits.TABLE_SIZE else None


def _first_verified(
    candidates: Iterator[tuple[Indices, list[int]]], is_negative: Callable[[Indices, list[int]], bool]
) -> Witness | None:
    for rows, vector in candidates:
        if is_negative(rows, vector):
            return Witness(tuple(rows.tolist()), tuple(map(Fraction, vector)))
    return None


def _below(matrix: Floats, vector: list[int], bar: Fraction) -> bool:
    """Whether uᵀAu < bar."""
    decisive = next(form for form in form_enclosures(matrix, vector) if form.high < bar or form.low >= bar)
    return decisive.high < bar


def _rounding_reach(matrix: Floats, vector: list[int]) -> Fraction:
    """How far uᵀAu can have moved when the entries of A were rounded to `matrix`."""
    sizes = [abs(value) for value in vector]
    forms = form_enclosures(np.abs(matrix), sizes)
    bound = next(form.high for form in forms if form.width <= form.low)
    return bound * Fraction(U) + Fraction(sum(sizes) ** 2, 2**1075)
