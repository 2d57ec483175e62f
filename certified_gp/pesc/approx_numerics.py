"""The PESC arithmetic in plain float64, with the library's functions. It proves nothing."""

import math
from dataclasses import dataclass

import numpy as np

from certified_gp.numbers.exact.arrays import Floats, Mask
from certified_gp.pesc.equations import Number


def log_cdf(x: Number) -> Floats:
    """log Φ(x). SciPy is loaded only here, since that takes longer than many certified scores do."""
    from scipy.special import log_ndtr

    logarithm: Floats = log_ndtr(x)
    return logarithm


@dataclass(frozen=True)
class LogWeight:
    """A probability or density held as its logarithm: Phi(-40) is below every float."""

    log: Floats

    def __add__(self, other: "LogWeight") -> "LogWeight":
        return LogWeight(np.logaddexp(self.log, other.log))

    def __mul__(self, other: "LogWeight") -> "LogWeight":
        return LogWeight(self.log + other.log)


class FloatNumerics:
    """Plain float64, with no error bounds."""

    zero: Number = 0.0
    one: Number = 1.0

    def sqrt(self, x: Number) -> Number:
        return np.sqrt(x)

    def log(self, x: Number) -> Number:
        return np.log(x)

    def cdf(self, x: Number) -> LogWeight:
        return LogWeight(log_cdf(x))

    def pdf(self, x: Number) -> LogWeight:
        return LogWeight(-0.5 * x * x - 0.5 * math.log(2 * math.pi))

    def ratio(self, numerator: LogWeight, denominator: LogWeight) -> Number:
        return np.exp(numerator.log - denominator.log)

    def matmul(self, left: Number, right: Number) -> Number:
        return left @ right

    def solve(self, matrix: Number, right: Number) -> Number:
        return np.linalg.solve(matrix, right)

    def floats(self, x: Number) -> Floats:
        return np.asarray(x, dtype=np.float64)

    def point(self, x: Number) -> Number:
        return x

    def is_zero(self, x: Number) -> Mask:
        return np.asarray(x == 0)


class StartingNumerics(FloatNumerics):
    """For the few values from which a proof starts. It needs no SciPy, and its Φ underflows below −38."""

    def cdf(self, x: Number) -> LogWeight:
        return LogWeight(np.log(self.floats(np.frompyfunc(math.erfc, 1, 1)(-x / math.sqrt(2))) / 2))


FLOATS = FloatNumerics()
STARTING_FLOATS = StartingNumerics()
