"""The PESC arithmetic in plain float64, with the library's functions. It proves nothing."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from certified_gp.numbers.exact.arrays import Floats
from certified_gp.pesc.equations import Arithmetic, Number


def log_cdf(x: Number) -> Floats:
    """log Φ(x). SciPy is loaded only here, since that takes longer than many certified scores do."""
    from scipy.special import log_ndtr

    logarithm: Floats = log_ndtr(x)
    return logarithm


def _shallow_log_cdf(x: Floats) -> Floats:
    return np.log(np.asarray(np.frompyfunc(math.erfc, 1, 1)(-x / math.sqrt(2)), dtype=np.float64) / 2)


@dataclass(frozen=True)
class LogWeight:
    """A probability or density held as its logarithm: Φ(−40) is below every float."""

    log: Floats

    def __add__(self, other: "LogWeight") -> "LogWeight":
        return LogWeight(np.logaddexp(self.log, other.log))

    def __mul__(self, other: "LogWeight") -> "LogWeight":
        return LogWeight(self.log + other.log)

    def __truediv__(self, other: "LogWeight") -> Floats:
        return np.exp(self.log - other.log)


def _normal(log_cdf: Callable[[Floats], Floats], x: Floats) -> tuple[LogWeight, LogWeight, LogWeight]:
    log_pdf = -0.5 * x * x - 0.5 * math.log(2 * math.pi)
    return LogWeight(log_cdf(x)), LogWeight(log_cdf(-x)), LogWeight(log_pdf)


FLOATS = Arithmetic(partial(_normal, log_cdf), np.log)
STARTING_FLOATS = Arithmetic(partial(_normal, _shallow_log_cdf), np.log)
"""For the few values from which a proof starts. It needs no SciPy, and its Φ underflows below −38."""
