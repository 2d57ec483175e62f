"""Deciding a symmetric matrix in doubles (lemmas F16 and F17), or in pairs of them (lemma Y1).

LAPACK only offers guesses: a factor is verified by multiplying it out, and a witness by exact arithmetic.
A failure here proves nothing.
"""

import math
from fractions import Fraction
from functools import partial

import numpy as np

from certified_gp import kernels
from certified_gp.gp.definiteness.float_witness import guesses
from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs.pair_factor import LARGEST_DEFECT, pair_factor
from certified_gp.kernels.float_kernels import FloatKernel, of_each
from certified_gp.numbers.arithmetic.float_forms import form_enclosures
from certified_gp.numbers.arithmetic.float_pairs import PAIR_ERROR, Pair
from certified_gp.numbers.arithmetic.float_rounding import SLACK, U, leading_part, machine_is_sound, roundings
from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import ExactArray, Floats, Indices
from certified_gp.records import Witness

_STRIP = 192
_SPLIT_BITS = 25
_UNDERFLOW = 2.0**-100
_SMALLEST_DIAGONAL = 2.0**-900  # of a rounded table, whose subnormal entries have no relative accuracy
_DIAGONAL_RANGE = 2.0**800


def proves_definite(prior: Prior, indices: Indices | None = None) -> bool:
    """Whether float64 proves a symmetric kernel positive definite on `indices`, or on all candidates."""
    match _block(prior, indices):
        case ExactArray() as table if table.are_doubles:
            return _definite(table.nearest, np.zeros(len(table)))
        case ExactArray() as table if table.nearest.diagonal().min() >= _SMALLEST_DIAGONAL:
            # In a matrix that passes, no entry is much larger than the root of its two diagonal entries.
            return _definite(table.nearest, 2 * U * table.nearest.diagonal())
        case FloatKernel() as kernel:
            chosen = np.arange(prior.size) if indices is None else indices
            variances = kernel.error * np.square(of_each(kernel.scales, chosen))
            return _definite(kernel.block(chosen, indices), variances)
    return False


@np.errstate(all="ignore")
def proved_factor(prior: Prior, indices: Indices) -> tuple[Floats, Indices] | None:
    """From pairs of doubles, a W that proves the symmetric kernel definite on `indices` (lemma Y1), or None.

    Column j of W is column j of the first array, times 2 to the power that the second array has for j.
    """
    block = _block(prior, indices)
    if isinstance(block, FloatKernel):
        scales = np.broadcast_to(of_each(block.scales, indices), len(indices))
        matrix, error = block.paired_square(indices), block.paired_error
    elif block is not None and _suits_pairs(block.nearest):
        matrix, error, scales = Pair.of_array(block), 0.0, np.sqrt(block.nearest.diagonal())
    else:
        return None
    powers = -np.frexp(scales)[1].astype(np.intp)
    shrink = np.ldexp(1.0, powers)
    matrix = matrix.scaled(shrink * shrink[:, None])
    if not np.abs(matrix.high).max() <= 1:
        return None
    factor = pair_factor(matrix, error + PAIR_ERROR, LARGEST_DEFECT)
    return None if factor is None else (factor.inverse, powers)


def _suits_pairs(table: Floats) -> bool:
    return bool(table.diagonal().min() >= 1 / _DIAGONAL_RANGE and np.abs(table).max() <= _DIAGONAL_RANGE)


def _block(prior: Prior, indices: Indices | None) -> ExactArray | FloatKernel | None:
    """A table's own entries, which have a wider range and a smaller error than its `FloatKernel` has."""
    if not 0 < prior.size <= limits.TABLE_SIZE or not machine_is_sound():
        return None
    if isinstance(prior.kernel, kernels.Matrix):
        return prior.kernel.values if indices is None else prior.kernel.values.take(np.ix_(indices, indices))
    return FloatKernel.build(prior.kernel, prior.points)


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


def proved_witness(prior: Prior) -> Witness | None:
    """A short vector u with uᵀKu < 0, for a symmetric kernel."""
    block = _block(prior, None)
    if isinstance(block, FloatKernel):
        matrix = block.block(np.arange(prior.size))
        offered, is_negative = guesses(matrix), partial(_kernel_is_negative, block, matrix)
    elif block is not None and np.isfinite(block.nearest).all():
        offered = guesses(block.nearest, lambda rows: block.take(np.ix_(rows, rows)).remainders())
        is_negative = partial(_table_is_negative, block)
    else:
        return None
    for rows, vector in offered:
        if is_negative(rows, vector):
            return Witness(tuple(rows.tolist()), tuple(map(Fraction, vector)))
    return None


def _kernel_is_negative(kernel: FloatKernel, matrix: Floats, rows: Indices, vector: list[int]) -> bool:
    scales = np.broadcast_to(kernel.scales, len(matrix))[rows]
    size = sum(Fraction(scale) * abs(value) for scale, value in zip(scales, vector, strict=True))
    return _below(matrix[np.ix_(rows, rows)], vector, -Fraction(kernel.error) * size * size)


def _table_is_negative(table: ExactArray, rows: Indices, vector: list[int]) -> bool:
    block = table.take(np.ix_(rows, rows))
    if block.are_doubles:
        return _below(block.nearest, vector, Fraction(0))
    if _below(block.nearest, vector, -_rounding_reach(block.nearest, vector)):
        return True
    rest = block.remainders()
    *_, correction = form_enclosures(rest, vector)
    return _below(block.nearest, vector, -correction.high - _rounding_reach(rest, vector))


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
