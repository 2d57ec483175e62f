"""How hard a case is for float64, and how much error that excuses. Nothing here decides a claim."""

import math
from fractions import Fraction

import numpy as np

from certified_gp.arithmetic.balls import arb, arb_mat, ball, enclosure, working_precision
from certified_gp.exact.choice import Choice
from certified_gp.exact.numbers import brief
from certified_gp.gp.posterior import Posterior
from certified_gp.prior.precision import doubling

# Up to this size the inverse is taken in balls, so that a grade is the same on every machine.
_BALL_ROWS = 64
_BITS = 4096


class Grade(Choice):
    EASY = "easy"
    MODERATE = "moderate"
    HARD = "hard"
    SEVERE = "severe"
    BEYOND_FLOAT64 = "beyond-float64"

    @property
    def limit(self) -> float:
        """The largest condition number of this grade."""
        return (1e3, 1e6, 1e10, 1e15, math.inf)[list(Grade).index(self)]

    @classmethod
    def of_condition(cls, condition: float) -> "Grade":
        return next(grade for grade in cls if condition <= grade.limit)


def tolerance_for(condition: float) -> Fraction:
    """10⁻¹⁴ times the condition number, rounded up to a power of ten, and kept from 10⁻¹³ to 10⁻⁴.

    That is at least 90 times the condition number in roundoffs. The cap keeps a pass from meaning nothing.
    """
    lost = next((digits for digits in range(1, 10) if condition <= 10**digits), 10)
    return Fraction(10**lost, 10**14)


def condition_number(posterior: Posterior) -> float:
    """‖C‖∞ ‖C⁻¹‖∞ to two digits, with repeated observations as rows of their own."""
    if posterior.t == 0:
        return 1.0
    for bits in doubling(_BITS):
        with working_precision(bits):
            matrix = _covariance(posterior)
            if posterior.t > _BALL_ROWS:
                largest = matrix[0, 0] + sum(matrix[i, i] for i in range(1, posterior.t))
                doubles = np.array((matrix / largest).tolist(), dtype=np.float64)
                return float(f"{np.linalg.cond(doubles, np.inf):.1e}")
            product = _norm(matrix) * _norm(matrix.inv(nonstop=True))
            if product.is_finite() and product.rel_accuracy_bits() >= 30:
                return float(brief(enclosure(product).midpoint, 2))
    return math.inf


def _covariance(posterior: Posterior) -> arb_mat:
    rows = posterior.history.observations
    matrix = arb_mat([[posterior.prior.ball(a.site, b.site) for b in rows] for a in rows])
    for position, row in enumerate(rows):
        matrix[position, position] += ball(row.noise)
    return matrix


def _norm(matrix: arb_mat) -> arb:
    largest = arb(0)
    for row in matrix.tolist():
        largest = largest.max(sum(map(abs, row), arb(0)))
    return largest
