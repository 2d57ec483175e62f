"""A triangle W for a matrix C in pairs of doubles, and the bounds that rest on it (lemmas G5 and Y1)."""

import math
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from certified_gp.gp.rungs.float_factor import column_dots, rough_inverse_factor
from certified_gp.numbers.arithmetic.balls import arb
from certified_gp.numbers.arithmetic.float_pairs import PAIR_ERROR, Multiplier, Pair
from certified_gp.numbers.arithmetic.float_rounding import SLACK, U, roundings
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.memory import require_memory

LARGEST_DEFECT = 0.5
_REFINEMENTS = 3
_STRIPS = 6
_LEAST_STRIP = 128


class Image(NamedTuple):
    """For columns a, in the notation of lemma G5: z = W a, then E z, B, |z| and |E z| + X, and X."""

    vector: Pair
    bent: Floats
    size: Floats
    length: Floats
    miss: Floats
    doubt: Floats

    def upright(self) -> "Image":
        """With each number of a column in a row of its own, so that a product is taken for all pairs."""
        return Image(self.vector, self.bent, *(part[:, None] for part in self[2:]))


@dataclass(frozen=True, eq=False)
class PairFactor:
    """In the notation of lemma G5: W, the computed E = W C Wᵀ − I, ω, |ω|, η, m and ε."""

    inverse: Floats
    defects: Floats
    sizes: Floats
    length: float
    error: float
    measured: float
    defect: float

    @property
    def doubt(self) -> float:
        """η|ω|², the part of ε that covers the error of the computed E."""
        return self.error * self.length * self.length

    @cached_property
    def _multiplier(self) -> Multiplier:
        return Multiplier(Pair.exactly(self.inverse))

    def log_gram(self) -> arb:
        """log det(W C Wᵀ), by lemma Z2."""
        count = len(self.defects)
        rounding = roundings(count + 2) * math.sqrt(count) * self.measured
        radius = self.doubt + rounding + self.defect * self.defect
        return arb(float(self.defects.trace()), radius * SLACK)

    def image(self, columns: Pair, scales: Floats | float) -> Image:
        vector = self._multiplier @ columns
        bent = self.defects @ vector.high
        size = (self.sizes @ np.abs(vector.high) + scales) * SLACK
        length = np.sqrt(column_dots(vector.high, vector.high)) + 2.0**-500
        doubt = roundings(len(bent) + 2) * self.measured * length + self.error * self.length * size
        return Image(vector, bent, size, length, np.sqrt(column_dots(bent, bent)) + doubt, doubt)

    def form(self, a: Image, b: Image) -> tuple[Pair, Floats]:
        """aᵀC⁻¹b ≈ z_a·z_b − z_aᵀE z_b + (E z_a)·(E z_b), and its radius, with room for one more addition."""
        correction = column_dots(a.bent - a.vector.high, b.bent)
        return (a.vector * b.vector).total() + Pair.exactly(correction), self._radius(a, b) * SLACK

    def forms(self, a: Image, b: Image) -> tuple[Pair, Floats]:
        """`form` for all pairs, with a row for each column of `a` (lemma Y7)."""
        multiplier = Multiplier(a.vector.transposed())
        middle = multiplier @ b.vector + Pair.exactly((a.bent - a.vector.high).T @ b.bent)
        radius = self._radius(a.upright(), b) + np.outer(multiplier.error * a.length, b.length)
        return middle, radius * SLACK

    def _radius(self, a: Image, b: Image) -> Floats:
        count = len(self.defects)
        return (
            (self.error + (count + 6) * PAIR_ERROR) * a.size * b.size
            + roundings(3 * count + 6) * self.measured * a.length * b.length
            + a.miss * b.doubt
            + a.doubt * b.miss
            + self.defect / (1 - self.defect) * a.miss * b.miss
        )

    def rough_forms(self, columns: Floats, scales: Floats, entry_error: float) -> tuple[Floats, Floats]:
        """aᵀC⁻¹b and bᵀC⁻¹b for the first column a and each b, then their radii (lemma Y6)."""
        image, error = self.inverse @ columns, entry_error + roundings(len(columns) + 3)  # z and κ
        squares = column_dots(image, image)
        size = self.sizes @ np.abs(image) + scales
        moved = error * self.length * scales
        length = np.sqrt(squares) + moved
        weights = np.array([[error], [1], [self.defect / (1 - self.defect)]])
        terms = np.array([size, moved, length])
        radii = [(weights * terms[:, :1] * terms).sum(axis=0), (weights * terms * terms).sum(axis=0)]
        return np.array([image[:, 0] @ image, squares]), np.array(radii) * SLACK


@np.errstate(all="ignore")
def pair_factor(matrix: Pair, entry_error: float, goal: float) -> PairFactor | None:
    """A factor that proves C positive definite, or None. It is refined while the computed E is above `goal`.

    C is symmetric, and `matrix` has entries of at most 1 that are within `entry_error` of it.
    """
    size = len(matrix.high)
    require_memory(80 * size * size, f"an ill-conditioned matrix of {size:,} rows", "use fewer rows")
    factor, gram = None, matrix.high
    for _ in range(_REFINEMENTS):
        # Factor C, then W C Wᵀ, and so on.
        if (inverse := _approx_inverse_factor(gram)) is None:
            return None
        factor = _measured(
            np.tril(inverse if factor is None else inverse @ factor.inverse), matrix, entry_error
        )
        if factor is None:
            return None
        # Rounding W to doubles leaves a defect of about u·|ω|, which no refinement removes.
        if factor.measured <= max(goal, 4 * U * factor.length) and factor.defect <= LARGEST_DEFECT:
            return factor
        gram = factor.defects + np.eye(size)
    return factor if factor is not None and factor.defect <= LARGEST_DEFECT else None


def _approx_inverse_factor(matrix: Floats) -> Floats | None:
    """The shift only steers W, since the defect is measured on C itself."""
    for shift in (0, 4 * len(matrix) * U):
        with suppress(np.linalg.LinAlgError):
            return rough_inverse_factor(matrix + shift * np.eye(len(matrix)))
    return None


def _measured(inverse: Floats, matrix: Pair, entry_error: float) -> PairFactor | None:
    """None if W is so large that the rounding errors alone would hide its defect."""
    size = len(inverse)
    sizes = np.maximum(np.abs(inverse).sum(axis=1) * SLACK, 1)
    length = math.sqrt(sizes @ sizes) * SLACK
    error = (2 * Multiplier.error_at(size) + entry_error + 2 * PAIR_ERROR) * SLACK
    if not error * length * length <= LARGEST_DEFECT:
        return None
    defects, height = np.zeros((size, size)), max(-(-size // _STRIPS), _LEAST_STRIP)
    for top in range(0, size, height):
        # W is lower triangular, so these rows of E, up to the diagonal, need only a leading block of C.
        end = min(top + height, size)
        half = Multiplier(Pair.exactly(inverse[top:end, :end])) @ matrix[:end, :end]
        gram = Multiplier(Pair.exactly(inverse[:end, :end])) @ half.transposed()
        defects[:end, top:end] = (gram - Pair.exactly(np.eye(end, end - top, -top))).high
    defects = np.triu(defects)
    defects += np.triu(defects, 1).T
    measured = math.sqrt(np.vdot(defects, defects)) * SLACK + 2.0**-500
    defect = (measured + error * length * length) * SLACK
    return PairFactor(inverse, defects, sizes, length, error, measured, defect)
