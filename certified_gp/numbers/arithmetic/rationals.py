"""Exact rationals from FLINT. An fmpq never equals a Fraction, so values cross over only here."""

from collections.abc import Sequence
from fractions import Fraction
from math import gcd, lcm

from flint import fmpq as fmpq
from flint import fmpq_mat, fmpz_mat


def rational(value: Fraction | int) -> fmpq:
    return fmpq(value.numerator, value.denominator)


def fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def rational_sqrt(value: fmpq) -> fmpq | None:
    """The root of a non-negative value, if it is rational."""
    root = fmpq(value.p.isqrt(), value.q.isqrt())
    return root if root * root == value else None


def sign(value: Fraction) -> int:
    return (value > 0) - (value < 0)


def surd_sign(d: Fraction, p: Fraction, q: Fraction) -> int:
    """The sign of d + √p − √q (lemma C1)."""
    e = sign(p - q)
    if sign(d) * e >= 0:
        return sign(d) or e
    w = p + q - d * d
    return -e if w < 0 else e * sign(w * w - 4 * p * q)


def whole(vector: Sequence[Fraction]) -> list[int]:
    """The shortest positive multiple of a non-zero vector that has whole entries."""
    denominator = lcm(*(value.denominator for value in vector))
    integers = [value.numerator * (denominator // value.denominator) for value in vector]
    divisor = gcd(*integers)
    return [value // divisor for value in integers]


def whole_product(first: list[list[int]], second: list[list[int]]) -> list[int]:
    """The entries of a product of two matrices, row after row."""
    return list(map(int, (fmpz_mat(first) * fmpz_mat(second)).entries()))


def rational_form(rows: list[list[fmpq]], vector: Sequence[Fraction]) -> fmpq:
    """uᵀAu."""
    column = fmpq_mat([[rational(value)] for value in vector])
    return (column.transpose() * fmpq_mat(rows) * column)[0, 0]


def null_vectors(rows: list[list[fmpq]]) -> list[dict[int, fmpq]]:
    """For each column that depends on earlier ones, a sparse null vector whose first key is that column."""
    echelon, rank = fmpq_mat(rows).rref()
    pivots: list[int] = []
    vectors = []
    for column in range(echelon.ncols()):
        if len(pivots) < rank and echelon[len(pivots), column] != 0:
            pivots.append(column)
        else:
            weights = {pivot: -echelon[row, column] for row, pivot in enumerate(pivots)}
            vectors.append({column: fmpq(1), **{pivot: w for pivot, w in weights.items() if w != 0}})
    return vectors
