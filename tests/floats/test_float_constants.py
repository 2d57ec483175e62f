"""The numbers that proofs/float64*.md state, recomputed in Arb from the constants in the code."""

from fractions import Fraction
from math import comb, factorial

import pytest

from certified_gp.kernels import float_parts
from certified_gp.numbers.arithmetic import float_functions as doubles
from certified_gp.numbers.arithmetic import float_pair_functions as pairs
from certified_gp.numbers.arithmetic.balls import arb, ball, working_precision
from certified_gp.numbers.arithmetic.float_pairs import PAIR_ERROR
from certified_gp.numbers.arithmetic.float_rounding import SLACK, SMALL, U
from certified_gp.numbers.exact import limits

LARGEST_SQUARE = Fraction(295, 10**4)  # of s in lemma F4


@pytest.fixture(autouse=True)
def precision():
    with working_precision(500):
        yield


def test_f2_slack_outweighs_sixty_small_factors():
    terms = 2**34 - 1
    assert max(limits.HORIZON**2, limits.COORDINATES, limits.TABLE_SIZE**2) <= terms
    assert max(SMALL, terms * U) < 2**-19
    product = (1 - Fraction(1, 2**19)) ** -60
    assert product < 1 + Fraction(1, 2**13)
    assert product * (1 + Fraction(1, 2**14)) < SLACK


def test_the_rationals_for_pi_and_log_two():
    assert abs(ball(doubles.sine_coefficients(1)[0]) / arb.pi() - 1) < 2.0**-115
    assert abs(ball(doubles.LOG_TWO) / arb(2).log() - 1) < 2.0**-115


def test_f3_exponential():
    h, terms = arb(1) / (2 * doubles.STEPS), len(doubles._EXP_SERIES)
    left_out = h ** (terms + 1) / factorial(terms + 1) * h.exp()
    series = (left_out + (2 * terms + 1) * U * h.expm1()) * h.exp()
    assert series < 0.11 * U
    assert 2 * U + series < doubles.EXP_ERROR
    values, one = doubles.fixed_point_decays()
    assert all(
        abs(arb(value) / one * (arb(n) / doubles.STEPS).exp() - 1) < 2.0**-120
        for n, value in enumerate(values)
    )


def test_f4_logarithm():
    ends = [Fraction(0.707), 2 * Fraction(0.707)]
    assert all(((m - 1) / (m + 1)) ** 2 < LARGEST_SQUARE for m in ends)
    assert all(0.346 < abs(ball(m).log()) < 0.3468 for m in ends)
    terms = len(doubles._LOG_SERIES)
    assert LARGEST_SQUARE**terms / (2 * terms + 1) / (1 - LARGEST_SQUARE) < 0.001 * U
    assert 4.001 + sum((7 * n + 5) * LARGEST_SQUARE**n / (2 * n + 1) for n in range(1, terms)) < 4.2
    worst = (4.2 * 0.3468 + 2 * arb(2).log()) / (arb(2).log() - 0.3468) + 1
    assert worst < 9.3
    assert (worst + 1 / 0.346) * U < doubles.LOG_ERROR


def test_f5_sine():
    y, degree = arb.pi() / 2, 2 * len(doubles._SINE_SERIES) + 1
    assert y**degree / factorial(degree) < 0.001 * U
    assert 1.5 * (y * y.cosh() + y.sinh()) < 9.4
    assert doubles.SINE_ERROR > 9.401 * U


def test_f8_slopes_and_the_cut():
    assert 2 / arb(1).exp() < 0.74
    assert (3 / arb(1).exp()).sqrt() < 1.06
    cut = int(doubles.EXP_LIMIT)
    for p in range(float_parts._LARGEST_MATERN_ORDER + 1):
        value = sum(
            Fraction(comb(p, n) * (2 * cut) ** n, comb(2 * p, n) * factorial(n)) for n in range(p + 1)
        )
        assert ball(value) * arb(-cut).exp() < 2.0**-103


def test_f10_and_f17_rest_on_the_limits():
    assert arb(limits.KERNEL_PARTS).log() < 8
    assert 2 * float_parts._LARGEST_MATERN_ORDER + 1 < 8**2
    assert limits.TABLE_SIZE <= 2**13


def test_g2_series_in_pairs():
    h, y = arb(1.001) / 128, arb.pi() * (0.5 + 2.0**-12)
    # Term n relative to the result, the series, its terms in pairs, and the row of the lemma's table.
    rows = [
        (lambda n: h**n / factorial(n) * h.exp(), pairs._EXP_SERIES, 5, (-91, -92, 16)),
        (lambda n: ball(LARGEST_SQUARE**n / (2 * n + 1)), pairs._LOG_SERIES, 8, (-96, -95, 16)),
        (lambda n: y ** (2 * n + 1) / factorial(2 * n + 1) / y.sin(), pairs._SINE_SERIES, 9, (-101, -95, 32)),
    ]
    for term, series, paired, (left_out, in_doubles, operations) in rows:
        count = len(series.high)
        assert all(term(n + 1) * 30 < term(n) for n in range(paired, count + 1))
        assert term(count) * 30 / 29 < 2.0**left_out
        assert term(paired) * 30 / 29 * 4 * U < 2.0**in_doubles
        assert sum((9 * n + 6) * term(n) for n in range(paired + 1)) < operations
        assert 4 * (2.0**left_out + 2.0**in_doubles + operations * PAIR_ERROR) < pairs.FINE
