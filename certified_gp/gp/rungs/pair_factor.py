"""A triangle W for a matrix C in pairs of doubles, with a proved bound on W C Wᵀ − I (lemmas G5 and Y1)."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from certified_gp.gp.rungs.float_factor import rough_inverse_factor
from certified_gp.numbers.arithmetic.float_pairs import PAIR_ERROR, Multiplier, Pair
from certified_gp.numbers.arithmetic.float_rounding import SLACK, U
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.memory import require_memory

LARGEST_DEFECT = 0.5
_REFINEMENTS = 3
_STRIPS = 6
_LEAST_STRIP = 128


class PairFactor(NamedTuple):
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
