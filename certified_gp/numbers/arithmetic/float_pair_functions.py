"""exp, log1p and sin on pairs, each to a relative error of FINE (proofs/float64-pairs.md, G2)."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from math import factorial

import numpy as np

from certified_gp.numbers.arithmetic import float_functions as doubles
from certified_gp.numbers.arithmetic.float_pairs import Pair, exact_sum
from certified_gp.numbers.exact.arrays import Floats

FINE = 2.0**-86
ONE = Pair.of(Fraction(1))

_EXP_SERIES = Pair.of_all([Fraction(1, factorial(n)) for n in range(10)])
_LOG_SERIES = Pair.of_all(doubles.log_coefficients(18))
_SINE_SERIES = Pair.of_all(doubles.sine_coefficients(16))
_LOG_TWO = Pair.of(doubles.LOG_TWO)


def horner(coefficients: Pair, x: Pair, paired: int | None = None) -> Pair:
    """Σ coefficients[n] · xⁿ. Terms after the first `paired` are small enough for plain doubles."""
    if paired is None:
        paired, total = len(coefficients.high) - 1, coefficients[-1]
    else:
        tail: Sequence[float] = coefficients.high[paired:].tolist()
        total = Pair.exactly(doubles.horner(tail, x.high))
    for n in reversed(range(paired)):
        total = total * x + coefficients[n]
    return total


@cache
def _exp_table() -> Pair:
    values, one = doubles.fixed_point_decays()
    highs = [value / one for value in values]
    lows = [(value - int(high * one)) / one for value, high in zip(values, highs, strict=True)]
    return Pair(np.array(highs), np.array(lows))


def limited(exponents: Pair) -> Pair:
    return Pair.where(exponents.high < doubles.EXP_LIMIT, exponents, Pair.exactly(doubles.EXP_LIMIT))


def decay(exponents: Pair) -> Pair:
    """exp(−q) for 0 ≤ q ≤ EXP_LIMIT."""
    whole = np.rint(exponents.high * doubles.STEPS)
    rest = exact_sum(whole / doubles.STEPS - exponents.high, -exponents.low)
    return _exp_table()[whole.astype(np.intp)] * horner(_EXP_SERIES, rest, 5)


def log1p(x: Pair) -> Pair:
    """log(1 + x) for x ≥ 0."""
    base = ONE + x
    mantissa, exponent = doubles.centred_mantissa(base.high)
    excess = Pair.where(exponent == 0, x, exact_sum(mantissa - 1, base.low * (mantissa / base.high)))
    ratio = excess / (Pair.exactly(2.0) + excess)
    return ratio * horner(_LOG_SERIES, ratio * ratio, 8) + Pair.exactly(exponent) * _LOG_TWO


def folded_sine(turns: Pair) -> Pair:
    """±sin(π · turns), for |turns| ≤ 2^41."""
    nearest: Floats = np.rint(turns.high)
    folded = exact_sum(turns.high - nearest, turns.low)
    return folded * horner(_SINE_SERIES, folded * folded, 9)
