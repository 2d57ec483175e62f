"""How hard a case is for floating point, and how much error that excuses. Nothing here decides a claim."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from certified_gp.gp.posterior import Posterior
from certified_gp.gp.prior.precision import FIRST_BITS, doubling
from certified_gp.gp.rungs.history import approx_covariance
from certified_gp.gp.rungs.refined import covariance_matrix
from certified_gp.kernels.float_kernels import FloatKernel
from certified_gp.numbers.arithmetic.balls import arb, arb_mat, enclosure, working_precision
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.keywords import Keyword
from certified_gp.numbers.exact.scalars import brief, shorten

# Up to this size the inverse is taken in balls, so that a grade is the same on every machine.
_BALL_ROWS = 64
_BITS = 4096
# The digits that are expected at a condition number of 1, and the most that it may take from them.
_DIGITS = {"float64": (14, 10), "float32": (6, 4)}


class Grade(Keyword):
    """How hard a case is, by the condition number of K + σ²I in the maximum norm.

    - `easy` is up to 10³. The tolerance is 10⁻¹³ to 10⁻¹¹, and in float32 10⁻⁵ to 10⁻³.
    - `moderate` is up to 10⁶. The tolerance is 10⁻¹⁰ to 10⁻⁸. In float32 it is 10⁻², and the bundled cases
      stop at 10⁴.
    - `hard` is up to 10¹⁰. The tolerance is 10⁻⁷ to 10⁻⁴.
    - `severe` is up to 10¹⁵. The tolerance is 10⁻⁴, which sound code may miss.
    - `beyond-float64` is above that. The tolerance is 10⁻⁴, which takes more precision.

    The error that is allowed is the tolerance times a scale, so that the units of x and y do not matter.
    Scales are taken to three digits. Below, *fit* is rᵀ(K + σ²I)⁻¹r, where r is y less the prior mean.

    - mean: The largest magnitude among y and the prior and posterior means.
    - variance: The candidate's prior variance.
    - covariance: The product of the two candidates' prior standard deviations.
    - log likelihood: t + fit + its own magnitude. For this scale, repeated points are merged before the fit
      is taken.
    - its derivative in a kernel's θ: Its own magnitude + (t + fit)/|θ|, with 1 in place of a θ of 0.
    - its derivative in a noise variance: The sum of the two terms whose difference it is (lemma O4 of
      proofs/oracle.md).
    - its derivative in the prior mean: The root of (t + fit) × the sum of the entries of (K + σ²I)⁻¹.
    - gradient of the mean: The largest such derivative among the candidates + the mean's scale per length
      scale.
    - gradient of the variance: Its own magnitude + the prior variance per length scale.

    For a periodic kernel, "length scale" here means ℓ · period/6, and for a kernel without one it means 1.

    Log EI, log PI and picks have no scale of their own. They may be off by as much as the allowed errors in
    the mean and the variance can cause, and a logarithm by the tolerance more (lemmas O2 and O6). For EI and
    PI, the mean's scale also covers `best` and `xi`. So a back end is not blamed for a far tail that
    magnifies a harmless rounding error, but it is blamed for an underflow.
    """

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


def dtype_name(given: Any) -> str:
    """From a name, or from a NumPy or torch type."""
    name = str(getattr(given, "__name__", given)).strip().lower().removeprefix("torch.")
    if name not in _DIGITS:
        raise InputError(f"dtype: {shorten(given)} is neither float64 nor float32")
    return name


def tolerance_for(condition: float, dtype: str = "float64") -> Fraction:
    """10⁻¹⁴ times the condition number, rounded up to a power of ten, and kept from 10⁻¹³ to 10⁻⁴.

    That is at least 90 times the condition number in roundoffs. The cap keeps a pass from meaning nothing.
    In float32 the factor is 10⁻⁶, which is 16 roundoffs, and the result is kept from 10⁻⁵ to 10⁻².
    """
    kept, most = _DIGITS[dtype]
    lost = next((digits for digits in range(1, most) if condition <= 10**digits), most)
    return Fraction(10**lost, 10**kept)


def largest_condition(dtype: str) -> float:
    """Up to here, a sound back end in this type is expected to meet the tolerance."""
    return float(10 ** _DIGITS[dtype][1])


def condition_number(posterior: Posterior) -> float:
    """‖C‖∞ ‖C⁻¹‖∞ to two digits, with repeated observations as rows of their own."""
    if posterior.t == 0:
        return 1.0
    if posterior.t > _BALL_ROWS:
        return float(f"{np.linalg.cond(_approx_covariance(posterior), np.inf):.1e}")
    for bits in doubling(_BITS):
        with working_precision(bits):
            matrix = covariance_matrix(posterior.prior, posterior.history.observations)
            product = _norm(matrix) * _norm(matrix.inv(nonstop=True))
            if product.is_finite() and product.rel_accuracy_bits() >= 30:
                return float(brief(enclosure(product).midpoint, 2))
    return math.inf


def _approx_covariance(posterior: Posterior) -> Floats:
    """A multiple of C in doubles."""
    prior, rows = posterior.prior, posterior.history.observations
    if (kernel := FloatKernel.build(prior.kernel, prior.points)) is not None:
        return approx_covariance(kernel, rows)
    with working_precision(FIRST_BITS):
        matrix = covariance_matrix(prior, rows)
        trace = sum((matrix[i, i] for i in range(posterior.t)), arb(0))
        return np.array((matrix / trace).tolist(), dtype=np.float64)


def _norm(matrix: arb_mat) -> arb:
    largest = arb(0)
    for row in matrix.tolist():
        largest = largest.max(sum(map(abs, row), arb(0)))
    return largest
