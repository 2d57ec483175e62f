"""The exact null space of a large symmetric matrix of integers, at the speed of BLAS (lemma Y2).

This is Dixon's lifting. A system is solved modulo a prime p, and the solution is then extended by one digit
in base p at a time. Every number that is stored is a small integer in a double, so nothing is rounded, and
no step takes long enough to hold up Ctrl-C. The prime, the pivots and the common denominator are guesses.
What proves the null vectors is that the residual of the system ends as exactly zero.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpz
from numpy.typing import NDArray

from certified_gp.numbers.exact import limits
from certified_gp.numbers.exact.arrays import Floats, Indices

_PROBES = 24
_LARGEST_SUM = 2**51
# Longer entries would need primes that are too small to be of use.
MOST_BITS = 2500


class NullSpace(NamedTuple):
    """For each index in `eliminated`, a sparse null vector that has it as its first key (lemma D3).

    The vectors of a large matrix can take far more memory than the matrix, so they are made only on request.
    """

    eliminated: Sequence[int] = ()
    vectors: Callable[[], Iterable[dict[int, fmpq]]] = tuple

    @staticmethod
    def of(vectors: list[dict[int, fmpq]]) -> "NullSpace":
        return NullSpace([next(iter(vector)) for vector in vectors], lambda: vectors)

    def remaining(self, size: int) -> list[int]:
        return sorted(set(range(size)).difference(self.eliminated))


def whole_null_space(values: Sequence[int], codes: Indices) -> NullSpace:
    """The null space of the symmetric matrix with the entries `values[codes]`, of up to `MOST_BITS` bits."""
    size, bits = len(codes), max(map(abs, values)).bit_length()
    for prime in _primes(size, bits):
        residues = _reduced(np.array([value % prime for value in values], dtype=np.float64), prime)[codes]
        basis = sorted(_echelon(residues, prime)[1])
        eliminated = sorted(set(range(size)) - set(basis))
        if not eliminated:
            return NullSpace()
        system = _System(_planes(values, codes, prime), basis, prime, bits)
        try:
            denominator = system.approx_denominator(eliminated)
            for _ in system.digits(system.planes[:, :, eliminated], denominator):
                pass
        except _UnluckyPrimeError:
            continue
        return NullSpace(eliminated, partial(system.vectors, eliminated, denominator))
    raise ArithmeticError("no prime gave the rank of the matrix")


class _UnluckyPrimeError(ArithmeticError):
    """The prime divides a minor that is not zero, or the guess at the denominator missed a factor."""


class _System:
    """A[:, basis] X = B, on all rows of A. The matrix A is Σ planes[j] · prime^j."""

    def __init__(self, planes: Floats, basis: list[int], prime: int, bits: int) -> None:
        self.planes, self.basis, self.prime = planes, basis, prime
        self._columns = planes[:, :, basis]
        rank = len(basis)
        echelon, pivots = _echelon(np.hstack([self._columns[0, basis], np.eye(rank)]), prime)
        self._inverse = echelon[np.argsort(pivots), rank:]
        # By Hadamard's inequality, no minor has more digits than this.
        self._minor_digits = (rank + 1) * (bits + rank.bit_length()) // (prime.bit_length() - 1) + 4

    def digits(self, right: Floats, multiplier: int, most: int | None = None) -> Iterator[Floats]:
        """The digits of X for B = multiplier · right, lowest first. They end once that holds exactly."""
        prime, factors = self.prime, _digits(multiplier, self.prime)
        residual = np.zeros(right.shape)
        # A product with few columns costs as much as one with 16, since reading the matrix takes the time.
        products = self._columns.size * max(right.shape[2], 16)
        for place in range(most or self._minor_digits + len(right)):
            limits.require_at_most(
                products * max(place, len(factors)),
                limits.SINGULAR_PRODUCTS,
                "the number of multiplications needed to prove the rank of this matrix",
            )
            if place < len(factors):
                residual += factors[place] * right
            elif not residual.any():
                return
            digit = _reduced(self._inverse @ _reduced(residual[0, self.basis], prime), prime)
            residual -= self._columns @ digit
            carry = np.rint(residual[0] / prime)
            if not np.array_equal(carry * prime, residual[0]):
                break
            residual[:-1] = residual[1:]
            residual[-1] = 0
            residual[0] += carry
            yield digit
        raise _UnluckyPrimeError

    def vectors(self, eliminated: list[int], denominator: int) -> Iterator[dict[int, fmpq]]:
        # The digits of all vectors together can fill gigabytes, so they are found again, a few at a time.
        for start in range(0, len(eliminated), 64):
            columns = eliminated[start : start + 64]
            digits = list(self.digits(self.planes[:, :, columns], denominator))
            for column, weights in zip(columns, _joined(digits, self.prime).T.tolist(), strict=True):
                pairs = zip(self.basis, weights, strict=True)
                yield {column: fmpq(denominator), **{row: fmpq(-weight) for row, weight in pairs if weight}}

    def approx_denominator(self, columns: list[int]) -> int:
        """Very likely the common denominator of X, found from a few random sums of its entries."""
        random = np.random.default_rng(self.prime)
        count = min(_PROBES, len(columns))
        # Sums of columns with weights 0 and 1 stay as small as a product of the matrix and a digit.
        mixes = np.eye(count) if count == len(columns) else random.integers(0, 2, (len(columns), count))
        weights = random.integers(-64, 65, (_PROBES, len(self.basis))).astype(np.float64)
        lifting = self.digits(self.planes[:, :, columns] @ mixes, 1, 8 * self._minor_digits)
        sums: list[Floats] = []
        while True:
            wanted = len(sums) // 4 + 4
            more = [weights @ digit for digit in islice(lifting, wanted)]
            if len(more) < wanted:
                return 1
            sums += more
            values = _joined(sums, self.prime).ravel().tolist()
            if denominator := _approx_common_denominator(values, self.prime ** len(sums)):
                return denominator


def _approx_common_denominator(residues: list[int], modulus: int) -> int | None:
    """A small d for which each d · residue is small modulo `modulus`, by Euclid's algorithm."""
    bound, denominator = math.isqrt(modulus) >> 12, 1
    for residue in residues:
        previous, remainder, before, factor = modulus, denominator * residue % modulus, 0, 1
        while remainder > bound:
            quotient, rest = divmod(previous, remainder)
            previous, remainder, before, factor = remainder, rest, factor, before - quotient * factor
        denominator *= abs(factor)
        if denominator > bound:
            return None
    return denominator


def _primes(size: int, bits: int) -> Iterator[int]:
    """Descending odd primes, so small that no residual reaches 2^52 (lemma Y2)."""
    planes = bits // 12 + 2
    largest = math.isqrt(_LARGEST_SUM // (planes * (size + 1)))
    return (number for number in range(largest, 2**13, -1) if fmpz(number).is_prime())


def _reduced(values: Floats, prime: int) -> Floats:
    """Residues of magnitude at most prime/2 + 1, for integers below 2^52."""
    multiples = values / prime
    np.rint(multiples, out=multiples)
    multiples *= prime
    return np.subtract(values, multiples, out=multiples)


def _echelon(rows: Floats, prime: int) -> tuple[Floats, list[int]]:
    """The rows of the reduced echelon form modulo `prime`, in any order, and the pivot column of each."""
    if not rows.any():
        return rows[:0], []
    if len(rows) == 1:
        pivot = int(np.flatnonzero(rows)[0])
        return _reduced(rows * pow(int(rows[0, pivot]), -1, prime), prime), [pivot]
    top, pivots = _echelon(rows[: len(rows) // 2], prime)
    rest = rows[len(rows) // 2 :]
    bottom, later = _echelon(_reduced(rest - rest[:, pivots] @ top, prime), prime)
    return np.vstack([_reduced(top - top[:, later] @ bottom, prime), bottom]), pivots + later


def _digits(value: int, prime: int) -> list[int]:
    """The digits between −prime/2 and prime/2, lowest first."""
    digits = []
    while value:
        value, digit = divmod(value + prime // 2, prime)
        digits.append(digit - prime // 2)
    return digits


def _planes(values: Sequence[int], codes: Indices, prime: int) -> Floats:
    """The same digits for a whole matrix."""
    count = max(len(_digits(max(map(abs, values)), prime)), 1)
    limits.require_at_most(
        count * codes.size, limits.SINGULAR_WORDS, "the size of this singular matrix, in words of 6 digits,"
    )
    planes, rest = np.empty((count, *codes.shape)), np.array(values, dtype=object)
    for plane in planes:
        rest += prime // 2
        plane[:] = ((rest % prime).astype(np.float64) - prime // 2)[codes]
        rest //= prime
    return planes


def _joined(digits: list[Floats], prime: int) -> NDArray[np.object_]:
    """Σ digits[k] · prime^k as Python integers. Joining in pairs keeps most of the products short."""
    parts, base = [digit.astype(np.int64).astype(object) for digit in digits], prime
    while len(parts) > 1:
        joined = [low + high * base for low, high in zip(parts[::2], parts[1::2], strict=False)]
        parts, base = joined + parts[2 * len(joined) :], base * base
    return parts[0]
