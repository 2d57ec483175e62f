"""Exact numbers, outward printing, and the places where FLINT can mislead or abort."""

import math
from fractions import Fraction

import literal
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import certified_gp as cgp
from certified_gp.formats.problem_file import problem_from_dict
from certified_gp.numbers.arithmetic.balls import arb, ball, enclosure, nonnegative_sqrt, working_precision
from certified_gp.numbers.arithmetic.rationals import surd_sign
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.enclosure import Enclosure, Enclosures
from certified_gp.numbers.exact.scalars import Reading, exact, exact_text, parse_number, stored_text

doubles = st.floats(allow_nan=False, allow_infinity=False)
wide = st.builds(lambda value, power: value * Fraction(10) ** power, st.fractions(), st.integers(-3000, 3000))


@given(doubles)
def test_a_double_survives_every_spelling(value):
    assert exact(value) == parse_number(value.hex()) == parse_number(repr(value), Reading.BINARY64)
    assert parse_number(ExactArray.of(np.array([value])).to_json()[0]) == Fraction(value)


@given(wide, st.sampled_from(Reading))
def test_text_is_exact(value, reading):
    assert Fraction(exact_text(value)) == value == parse_number(stored_text(value, reading), reading)


def test_binary32_is_rounded_once():
    # Just above a tie of binary32: a double would land on the tie, and then round down to 1.
    assert parse_number("1.00000005960464477539062500000001", Reading.BINARY32) == 1 + Fraction(1, 2**23)
    assert parse_number("1e39", Reading.BINARY32) == math.inf


@pytest.mark.parametrize("value", ["1 2", "1_0", True, np.True_, "", "1/0", "0x", "١", 1j, None, [1]])
def test_lookalikes_are_not_numbers(value):
    with pytest.raises(cgp.InputError):
        exact(value)


def test_numpy_integers_do_not_wrap_or_round():
    assert exact(np.int64(2**62)) * 4 == 2**64
    assert ExactArray.of(np.array([2**62 + 1])).at(0) == 2**62 + 1


@given(wide, st.sampled_from([0, Fraction(1, 10**50), Fraction(1, 7)]))
def test_printing_rounds_outward_and_only_a_little(value, relative):
    given_ends = Enclosure(value, value + abs(value) * relative)
    printed = Enclosure(*map(Fraction, given_ends.to_json()))
    assert given_ends in printed
    assert printed.width <= given_ends.width * Fraction(101, 100) + abs(value) / 10**30 + Fraction(
        2, 10**9999
    )


def test_a_positive_upper_bound_is_never_printed_as_zero():
    assert Enclosure.point(Fraction(1, 10**12000)).to_json() == ["0", "1e-9999"]


@given(doubles.filter(lambda value: abs(value) < 1e300), st.floats(0, 1))
def test_double_bounds_print_outward(low, width):
    bounds = Enclosures(np.array([low]), np.array([low + width]))
    printed = Enclosure(*map(Fraction, bounds.to_json()[0]))
    assert bounds[0] in printed
    assert printed.width <= bounds[0].width + 6 * Fraction(math.ulp(abs(low) + width))


def test_enclosures_do_not_pose_as_numbers():
    first, second = Enclosure(Fraction(0), Fraction(2)), Enclosure(Fraction(1), Fraction(3))
    for misuse in (
        lambda: first < second,
        lambda: max(first, second),
        lambda: bool(first),
        lambda: float(first),
    ):
        with pytest.raises(TypeError):
            misuse()


small = st.fractions(0, 9, max_denominator=4)


@given(st.fractions(-4, 4, max_denominator=4), small, small, st.booleans())
@example(Fraction(1), Fraction(1), Fraction(2), True)
def test_surd_signs(d, p, q, squares):
    p, q = (p * p, q * q) if squares else (p, q)
    value = literal.as_fraction(
        literal.real(d) + literal.mp.sqrt(literal.real(p)) - literal.mp.sqrt(literal.real(q))
    )
    assert surd_sign(d, p, q) == (value > literal.NOISE) - (value < -literal.NOISE)


def test_a_huge_exponent_is_rounded_outward_instead_of_aborting():
    with working_precision(64):
        found = enclosure(arb(-(10**12)).exp())
    assert found.low == 0 < found.high < Fraction(1, 10**9999)


def test_nan_balls_and_negative_squares_are_not_passed_on():
    with working_precision(64):
        with pytest.raises(cgp.UndecidedError):
            enclosure(arb(1) / 0)
        with pytest.raises(ArithmeticError):
            nonnegative_sqrt(ball(-1))
        root = enclosure(nonnegative_sqrt(arb(0, 4)))
    assert Enclosure(Fraction(0), Fraction(2)) in root
    assert root.width < Fraction(201, 100)


@pytest.mark.parametrize("nu", ["7/2", "41/2", "0.7", "3"])
@pytest.mark.parametrize("distance", ["1e-20", "0.9", "250"])
def test_matern_values_of_any_order(nu, distance, monkeypatch):
    monkeypatch.setattr(literal.mp, "prec", 250)
    document = {
        "format": "certified-gp/problem/1",
        "candidates": [0, distance],
        "kernel": {"type": "matern", "nu": nu},
        "noise_variance": 0,
        "horizon": 0,
        "coefficients": 1,
    }
    truth = literal.kernel_matrix(document)[0][1]
    with working_precision(128):
        found = enclosure(problem_from_dict(document).prior().ball(0, 1))
    assert truth in found
    assert found.width < truth / 2**100
