"""The float64 bounds of proofs/improvement.md against Arb, and the balls against mpmath."""

from fractions import Fraction
from math import factorial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from literal import mp

from certified_gp.numbers.arithmetic import float_gaussian as tail
from certified_gp.numbers.arithmetic import gaussian
from certified_gp.numbers.arithmetic.balls import arb, enclosure, working_precision
from certified_gp.numbers.arithmetic.float_rounding import U

BITS = 300
arguments = (
    st.floats(-1e6, 1e6) | st.floats(-40, 40) | st.floats(-1, 1) | st.integers(-140, 140).map(lambda n: n / 8)
)
# Each node of the table, with the doubles on both sides of it, and a logarithmic sweep.
NODES = np.arange(132) / 8
SWEEP = np.concatenate(
    [NODES, np.nextafter(NODES, 99), np.nextafter(NODES[1:], 0), np.geomspace(1e-9, 1e6, 200)]
)


def true_moment(order, x):
    """J₀ and J₁ from Tricomi's function, which the table does not use."""
    with working_precision(2 * BITS + 400):
        if x == 0:
            return arb(1) if order else (arb.pi() / 2).sqrt()
        return (arb(x) * x / 2).hypgeom_u(arb(order + 1) / 2, 0.5) / arb(2).sqrt() ** (order + 1)


def true_log(order, u):
    """log Φ(u) or log h(u)."""
    value = true_moment(order, abs(u)) / (2 * arb.pi()).sqrt()
    if u <= 0:
        return value.log() - arb(u) * u / 2
    mirrored = value * (-arb(u) * u / 2).exp()
    return (u + mirrored).log() if order else (-mirrored).log1p()


def assert_tight(low, truth, high, allowed=1e-13):
    assert arb(float(low)) <= truth
    assert truth <= arb(float(high))
    assert high - low <= allowed * (1 + abs(low))


@pytest.mark.slow
@pytest.mark.parametrize("order", [0, 1])
def test_the_moments_have_their_stated_error(order):
    with working_precision(BITS):
        for x, value in zip(SWEEP.tolist(), tail.moment(order, SWEEP).tolist(), strict=True):
            assert abs(value / true_moment(order, x) - 1) < 32 * U


@settings(max_examples=30)
@given(st.lists(arguments, min_size=1, max_size=8))
def test_logarithms_are_enclosed_from_minus_to_plus_a_million(values):
    u = np.array([*values, -1e6, 1e6])
    with working_precision(BITS):
        for order, bound in enumerate([tail.log_cdf, tail.log_h]):
            for x, low, high in zip(u.tolist(), bound(u, -1), bound(u, 1), strict=True):
                assert_tight(low, true_log(order, x), high)


@settings(max_examples=50)
@given(arguments, st.integers(-250, 250), st.floats(1, 10))
def test_improvement_is_enclosed_in_any_units(u, exponent, mantissa):
    deviation = np.array([mantissa * 10.0**exponent])
    gain = u * deviation
    with working_precision(BITS):
        truth = gaussian.improvement(arb(gain[0]), arb(deviation[0])).log()
        assert abs(truth - arb(deviation[0]).log() - true_log(1, u)) < 1e-14 * (1 + u * u)
        low, high = (tail.log_improvement(gain, deviation, side)[0] for side in (-1, 1))
        assert_tight(low, truth, high, 1e-10)
        assert 0 < float(tail.rough_log_improvement(gain, deviation)[0]) - truth < 1.1 + 1e-11 * u * u


@given(arguments, st.floats(1e-6, 100))
def test_an_interval_is_enclosed(a, width):
    b = width - a
    low, high = (tail.log_interval(np.array([a]), np.array([b]), side)[0] for side in (-1, 1))
    with working_precision(BITS):
        inner, outer = true_log(0, min(a, b)), true_log(0, -max(a, b))
        assert_tight(low, inner + (-(outer - inner).exp()).log1p(), high, 1e-6)


@pytest.mark.parametrize("side", [-1, 1])
def test_zero_and_unknown_moments(side):
    gain = np.array([2.0, 0, -1, np.inf, 1, np.nan, 1e300, -1e300])
    deviation = np.array([0, 0, 0, 1, np.inf, 1, 1e-300, 1e-300])
    bound = tail.log_improvement(gain, deviation, side)
    assert 0 < side * (bound[0] - np.log(2)) < 1e-10
    assert 0 < side * (bound[6] - np.log(1e300)) < 1e-10
    assert (bound[3:6] == side * np.inf).all()
    assert (bound[[1, 2, 7]] < -690).all() if side > 0 else (bound[[1, 2, 7]] == -np.inf).all()
    limits = tail.log_cdf(np.array([-np.inf, np.inf, np.nan]), side)
    assert limits.tolist() == pytest.approx(
        [-np.inf, 0, -np.inf] if side < 0 else [-(2.0**399), 0, 0], rel=1e-13, abs=1e-13
    )


def test_zeroed_error_terms_are_noticed(monkeypatch):
    monkeypatch.setattr(tail, "TAIL_ERROR", 0)
    u = -SWEEP[:60]
    with working_precision(BITS):
        assert not all(
            true_log(1, x) <= float(high) for x, high in zip(u.tolist(), tail.log_h(u, 1), strict=True)
        )


def test_the_constants_of_the_proofs():
    # H2: the Taylor remainder, with J₁₅(0) = 2⁷·7! for the worse order, and the depth of the fraction.
    assert (tail.TERMS, tail.DEPTH) == (14, 12)
    assert Fraction(2**7 * factorial(7), factorial(14) * tail.NODES_PER_UNIT**14) < U / 32
    assert Fraction(factorial(13), tail.LAST_NODE**24) < U / 1000
    with working_precision(BITS):
        assert abs(tail.DENSITY_AT_ZERO * (2 * arb.pi()).sqrt() - 1) < U
        assert abs(tail._LOG_TWO / arb(2).log() - 1) < U
        # H5: the largest value of log₂(1 + f) − f.
        peak = 1 / arb(2).log() - 1
        assert (1 + peak).log() / arb(2).log() - peak < 0.0861


@pytest.mark.parametrize("u", [-1e30, -1e6, -3e4, -40, -1, 0, 0.5, 9])
@pytest.mark.parametrize("bits", [64, 600])
def test_balls_keep_their_digits_far_into_the_tail(u, bits):
    x = mp.mpf(u)
    cdf = mp.erfc(-x / mp.sqrt(2)) / 2
    with working_precision(bits):
        found = gaussian.cdf(arb(u)), gaussian.improvement(arb(u), arb(1)), gaussian.density(arb(u))
        for value, truth in zip(found, (cdf, mp.npdf(x) + x * cdf, mp.npdf(x)), strict=True):
            assert value.rel_accuracy_bits() > bits - 10
            logarithm = enclosure(value.log())
            low, high = (mp.mpf(end.numerator) / end.denominator for end in (logarithm.low, logarithm.high))
            assert low <= mp.log(truth) <= high


def test_a_deviation_that_may_be_zero_gives_the_hull():
    with working_precision(64):
        deviation = arb(0, 1)
        assert all(gaussian.probability(arb(1), deviation).contains(p) for p in (1, 0.85))
        assert gaussian.probability(arb(1), deviation) > 0.84
        assert all(gaussian.probability(arb(0), deviation).contains(p) for p in (0, 0.5))
        assert all(gaussian.improvement(arb(2), deviation).contains(p) for p in (2, 2.008))
        assert gaussian.improvement(arb(2), deviation) < 2.009


def test_the_rough_bound_holds_where_the_deviation_is_zero():
    bound = tail.rough_log_improvement(np.array([2.0, 0, -1]), np.zeros(3))
    assert 0 < bound[0] - np.log(2) < 0.1
    assert (bound[1:] < -690).all()


@pytest.mark.parametrize("unknown", [arb.nan(), arb(0, np.inf)])
def test_an_unknown_moment_gives_an_unknown_improvement(unknown):
    for gain, deviation in [(arb(-1), unknown), (unknown, arb(0)), (unknown, unknown)]:
        assert not gaussian.improvement(gain, deviation).is_finite()
