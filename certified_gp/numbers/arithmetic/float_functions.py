"""exp, log and sin on arrays, from + − × ÷ alone, since no library promises their accuracy.

The errors are proved in proofs/float64.md, lemmas F3 to F5. Coefficients are correctly rounded rationals.
"""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from math import factorial

import numpy as np

from certified_gp.numbers.arithmetic.float_rounding import roundings
from certified_gp.numbers.exact.arrays import Floats

EXP_ERROR = roundings(2.2)
LOG_ERROR = roundings(16)
SINE_ERROR = roundings(10)
# Larger exponents are cut here, at e^−128 < 2^−184. That also keeps slow subnormal numbers out of BLAS.
EXP_LIMIT = 128.0

STEPS = 64  # table entries for each unit of the exponent
LOG_TWO = sum((Fraction(2, (2 * n + 1) * 3 ** (2 * n + 1)) for n in range(40)), Fraction(0))
_PI = Fraction("3.14159265358979323846264338327950288")


def log_coefficients(count: int) -> list[Fraction]:
    """Of 2 artanh(s)/s, in powers of s²."""
    return [Fraction(2, 2 * n + 1) for n in range(count)]


def sine_coefficients(count: int) -> list[Fraction]:
    """Of sin(πt)/t, in powers of t²."""
    return [_PI * (-_PI * _PI) ** n / factorial(2 * n + 1) for n in range(count)]


_EXP_SERIES = [float(Fraction(1, factorial(n) * STEPS**n)) for n in range(1, 7)]
_LOG_SERIES = [float(value) for value in log_coefficients(12)]
_SINE_SERIES = [float(value) for value in sine_coefficients(12)]
_LOG_TWO = float(LOG_TWO)


def horner(coefficients: Sequence[float], x: Floats) -> Floats:
    """Σ coefficients[n] · xⁿ, for two or more coefficients."""
    total = x * coefficients[-1]
    for coefficient in coefficients[-2:0:-1]:
        total += coefficient
        total *= x
    total += coefficients[0]
    return total


def fixed_point_decays() -> tuple[list[int], int]:
    """Numerators of exp(−n/STEPS) up to EXP_LIMIT, good to 2^−120 of each, and their denominator."""
    one = 1 << 320
    ratio = int(one * sum(Fraction(-1, STEPS) ** n / factorial(n) for n in range(40)))
    values = [one]
    for _ in range(int(EXP_LIMIT) * STEPS):
        values.append(values[-1] * ratio >> 320)
    return values, one


@cache
def _exp_table() -> Floats:
    values, one = fixed_point_decays()
    return np.array([value / one for value in values])


def decay(exponents: Floats) -> Floats:
    """exp(−q) for 0 ≤ q ≤ EXP_LIMIT, to a relative error of EXP_ERROR."""
    rest = exponents * STEPS
    whole = np.rint(rest)
    np.subtract(whole, rest, out=rest)
    # The indices are in range; "clip" only spares NumPy a slower check.
    leading = _exp_table().take(whole.astype(np.intp), mode="clip")
    result = horner(_EXP_SERIES, rest)
    result *= rest
    result *= leading
    result += leading
    return result


def log(x: Floats) -> Floats:
    """The logarithm of finite x > 0, to a relative error of LOG_ERROR."""
    mantissa, exponent = centred_mantissa(x)
    return _log_series(mantissa - 1) + exponent * _LOG_TWO


def log1p(x: Floats) -> Floats:
    """log(1 + x) for finite x ≥ 0, to a relative error of LOG_ERROR, or 2^−1073 where it underflows."""
    mantissa, exponent = centred_mantissa(1 + x)
    return _log_series(np.where(exponent == 0, x, mantissa - 1)) + exponent * _LOG_TWO


def centred_mantissa(x: Floats) -> tuple[Floats, Floats]:
    """x = mantissa · 2^exponent exactly, with the mantissa in [0.707, 1.414)."""
    mantissa, exponent = np.frexp(x)
    low = mantissa < 0.707
    return mantissa + mantissa * low, (exponent - low).astype(np.float64)


def _log_series(excess: Floats) -> Floats:
    """log(1 + f) = 2 artanh(f/(2 + f))."""
    ratio = excess / (2 + excess)
    return ratio * horner(_LOG_SERIES, ratio * ratio)


def folded_sine(turns: Floats) -> Floats:
    """±sin(π · turns), to a relative error of SINE_ERROR, or 2^−1074 where it underflows."""
    folded = turns - np.rint(turns)
    result = horner(_SINE_SERIES, folded * folded)
    result *= folded
    return result
