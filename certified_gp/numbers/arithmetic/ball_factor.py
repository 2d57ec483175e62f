"""A point matrix W with a proved bound ε ≥ ‖W A Wᵀ − I‖, grown one row at a time (lemmas D1 and P3)."""

from collections.abc import Sequence
from copy import copy
from typing import Self

from certified_gp.numbers.arithmetic.balls import arb, arb_mat, current_precision, dot, with_radius


class BallFactor:
    """Use it inside one `working_precision`. Matrices are padded with zeros, since FLINT's cannot grow."""

    def __init__(self) -> None:
        self.size = 0
        self.capacity = 0
        self._inverse_root = arb_mat(0, 0)
        self._matrix = arb_mat(0, 0)
        # Squared Frobenius norms of the leading blocks of W A Wᵀ − I. The start keeps ε from being exactly 0,
        # so that no enclosure is a point unless a lemma makes it one.
        self._squared_errors = [arb(2) ** (-2 * current_precision())]
        self.approx_direction: list[arb] = []

    @property
    def epsilon(self) -> arb:
        return self._squared_errors[-1].abs_upper().sqrt().abs_upper()

    def column(self, values: Sequence[arb]) -> arb_mat:
        return arb_mat(self.capacity, 1, [*values, *[0] * (self.capacity - len(values))])

    def row(self, index: int) -> list[arb]:
        return [self._inverse_root[index, column] for column in range(index + 1)]

    def diagonal(self, index: int) -> arb:
        return self._matrix[index, index]

    def whiten(self, column: arb_mat) -> arb_mat:
        return self._inverse_root * column

    def bilinear(self, product: arb, first_squared: arb, second_squared: arb) -> arb:
        """aᵀA⁻¹b, from (Wa)·(Wb), |Wa|² and |Wb|²."""
        norms = (first_squared.abs_upper() * second_squared.abs_upper()).abs_upper().sqrt()
        epsilon = self.epsilon
        return with_radius(product, epsilon / (1 - epsilon) * norms)

    def inner(self, first: arb_mat, second: arb_mat) -> arb:
        """aᵀA⁻¹b, from Wa and Wb."""
        return self.bilinear(dot(first, second), dot(first, first), dot(second, second))

    def whiten_exactly(self, columns: Sequence[Sequence[arb]]) -> list[list[arb]]:
        """V a for each column a, where V is one matrix with VᵀV = A⁻¹ (proofs/pesc.md, lemma 5)."""
        padding, epsilon = [0] * (self.capacity - self.size), self.epsilon
        images = arb_mat([[*column, *padding] for column in columns]) * self._inverse_root.transpose()
        found = []
        for padded in images.tolist():
            image = padded[: self.size]
            length = sum((entry * entry for entry in image), arb(0)).abs_upper().sqrt()
            slack = with_radius(arb(0), epsilon * length)
            found.append([entry + slack for entry in image])
        return found

    def log_determinant(self) -> arb:
        """log det A, by lemma Z2."""
        logarithms = (abs(self._inverse_root[i, i]).log() for i in range(self.size))
        return with_radius(-2 * sum(logarithms, arb(0)), 2 * self.size * self.epsilon)

    def leading(self, size: int) -> Self:
        """A separate factor of the first `size` rows."""
        factor = copy(self)
        factor._inverse_root, factor._matrix = arb_mat(self._inverse_root), arb_mat(self._matrix)
        factor._squared_errors = list(self._squared_errors)
        factor.truncate(size)
        return factor

    def truncate(self, size: int) -> None:
        for row in range(size, self.size):
            for column in range(row + 1):
                self._inverse_root[row, column] = 0
                self._matrix[row, column] = self._matrix[column, row] = 0
        del self._squared_errors[size + 1 :]
        self.size = min(size, self.size)

    def append(self, entries: Sequence[arb]) -> bool:
        """Add a last row of A, diagonal included. False, and no change, unless A is then proved definite.

        After False, `approx_direction` is a guess at a vector with a small or negative quadratic form.
        """
        last = self.size
        self.approx_direction = []
        if not all(entry.is_finite() for entry in entries):
            return False
        self._reserve(last + 1)
        whitened = self.whiten(self.column(entries[:last])).mid()
        pivot = (entries[last] - dot(whitened, whitened)).mid()
        weights = (whitened.transpose() * self._inverse_root).entries()[:last]
        self.approx_direction = [*((-weight).mid() for weight in weights), arb(1)]
        if not pivot > 0:
            return False
        scale = pivot.rsqrt()
        new_row = [(value * scale).mid() for value in self.approx_direction]
        for column, (weight, entry) in enumerate(zip(new_row, entries, strict=True)):
            self._inverse_root[last, column] = weight
            self._matrix[last, column] = self._matrix[column, last] = entry
        self.size += 1
        # The last column of W A Wᵀ − I. Its entries off the diagonal occur twice in the matrix.
        error = self.whiten(self._matrix * self.column(new_row))
        on_diagonal, error[last, 0] = error[last, 0] - 1, 0
        squared = self._squared_errors[-1] + 2 * dot(error, error) + on_diagonal * on_diagonal
        self._squared_errors.append(squared)
        if 4 * squared < 1:
            return True
        self.truncate(last)
        return False

    def _reserve(self, size: int) -> None:
        if size <= self.capacity:
            return
        extra = max(8, self.capacity // 8)
        self.capacity += extra
        self._inverse_root, self._matrix = (
            arb_mat([*([*row, *[0] * extra] for row in old.tolist()), *[[0] * self.capacity] * extra])
            for old in (self._inverse_root, self._matrix)
        )
