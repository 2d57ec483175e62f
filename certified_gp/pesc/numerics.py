"""What the PESC algorithms need of a number type, and its float64 implementation."""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy import special

from certified_gp.exact.arrays import Floats, Mask
from certified_gp.pesc.equations import Arithmetic, Number


class Numerics(Arithmetic, Protocol):
    """An `Arithmetic` that can also be iterated in."""

    zero: Number
    one: Number

    def floats(self, x: Number) -> Floats:
        """Nearby floats, to steer an iteration. They prove nothing."""

    def point(self, x: Number) -> Number:
        """A nearby value without a radius."""

    def is_zero(self, x: Number) -> Mask:
        """Where a value is exactly 0."""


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
        return LogWeight(special.log_ndtr(x))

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


FLOATS = FloatNumerics()
