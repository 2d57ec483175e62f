"""Each bound of proofs/checker.md against mpmath or Fractions: it holds, and it is not wide."""

from fractions import Fraction
from operator import add, mul, sub, truediv

import literal
import mpmath
import numpy as np
import pytest
from forge import budget, inverse_cholesky
from hypothesis import example, given, settings
from hypothesis import strategies as st

from certified_gp.checker import reading
from certified_gp.checker.arithmetic import functions
from certified_gp.checker.arithmetic.formal import atom, constant, enclose, refined_sign
from certified_gp.checker.arithmetic.intervals import Interval
from certified_gp.checker.limits import Beyond
from certified_gp.checker.model.acquisitions import surd_sign
from certified_gp.checker.model.factors import Factor, Rounded, Vector

mp = mpmath.mp.clone()
mp.prec = 5000
many = settings(max_examples=150)
precisions = st.sampled_from([60, 64, 120, 121, 256, 592, 593, 1500])
positive = st.builds(Fraction, st.integers(1, 10**12), st.integers(1, 10**12))
wide = st.builds(lambda q, power: q * Fraction(2) ** power, positive, st.integers(-200, 200))


@pytest.fixture(autouse=True, scope="module")
def _budget():
    with budget():
        yield


def real(q):
    return mp.mpf(q.numerator) / q.denominator


def ends(interval):
    return [end * Fraction(2) ** interval.exponent for end in (interval.low, interval.high)]


def assert_tight(interval, value, bits):
    """`value` is inside, and the relative width is at most 2^-bits."""
    scaled = mp.ldexp(value, -interval.exponent)
    assert interval.low <= scaled <= interval.high
    assert interval.high - interval.low <= mp.ldexp(abs(scaled), -bits)


@st.composite
def intervals(draw, least=-(2**20)):
    low, high = sorted(draw(st.lists(st.integers(least, 2**20), min_size=2, max_size=2)))
    return Interval(low, high, draw(st.integers(-30, 30)), 12)


@many
@given(intervals(), intervals(), intervals(least=2**10), st.fractions(-99, 99, max_denominator=99))
def test_interval_operations_round_outward_and_no_further(a, b, divisor, q):
    cases = [
        (op(a, y), [op(u, v) for u in ends(a) for v in ends(y)])
        for op, y in ((add, b), (sub, b), (mul, b), (truediv, divisor))
    ]
    cases += [(a.times(q), [end * q for end in ends(a)]), (Interval.of(q, 12), [q])]
    for n, (found, corners) in enumerate(cases):
        low, high = ends(found)
        slack = max(map(abs, corners + (ends(a) + ends(b) if n < 2 else []))) / 2**8
        assert min(corners) - slack <= low <= min(corners)
        assert max(corners) <= high <= max(corners) + slack
        assert max(-low, high) <= Fraction(2) ** found.top * (1 + Fraction(1, 2**10))
    (low, high), (least, most) = ends(a.sqrt()), (max(end, 0) for end in ends(a))
    assert 0 <= low * low <= least
    assert most <= high * high <= most + max(map(abs, ends(a))) / 2**8


def test_a_divisor_that_may_be_zero_is_refused():
    with pytest.raises(Beyond):
        Interval(1, 1, 0, 64) / Interval(0, 1, 0, 64)


def test_a_tiny_term_is_never_expanded_nor_lost():
    tiny = Interval(1, 1, -(10**30), 64)
    assert (Interval(0, 0, 0, 64) + tiny).signs() == (1, 1)
    low, high = ends(Interval(1, 1, 0, 64) - tiny)
    assert 1 - Fraction(1, 2**60) < low < 1 == high


@pytest.mark.parametrize("bits", [64, 100, 127, 128, 1000, 4096])
def test_constants(bits):
    assert abs(functions.pi(bits) - mp.ldexp(mp.pi, bits)) <= 2
    assert abs(functions.ln2(bits) - mp.ldexp(mp.ln2, bits)) <= 2


@many
@given(precisions, st.fractions(0, 1))
def test_small_arguments(bits, q):
    x = min(int(q * 2**bits), 2**bits - 1)
    exact = mp.ldexp(mp.exp(-mp.ldexp(x, -bits)), bits)
    assert abs(functions._small_exp(x, bits) - exact) <= 2
    assert abs(functions._tabled_exp(x, bits) - exact) <= 16
    for t in (x - 1, x + 1):
        assert abs(functions.cos_turns(x, bits) - mp.ldexp(mp.cospi(mp.ldexp(t, 1 - bits)), bits)) <= 16


@many
@given(precisions, wide, st.integers(0, 100))
@example(120, Fraction(5 * 10**11), 0)
@example(120, Fraction(10**600), 1)
@example(120, Fraction(functions.ln2(200) * 7, 2**200), 0)
def test_exp(bits, q, spread):
    x = int(q * 2**bits)
    for t in (x, x + spread):
        assert_tight(functions.exp_minus(x, spread, bits), mp.exp(-mp.ldexp(t, -bits)), bits - 10)


@given(precisions, wide)
def test_log(bits, q):
    found, value = functions.log(Interval.of(1 + q, bits)), mp.log(real(1 + q))
    low, high = map(real, ends(found))
    assert low <= value <= high
    assert high - low <= mp.ldexp(1 + value, 6 - bits)


@settings(max_examples=60)
@given(precisions, wide, wide, st.sampled_from([0, 1, 2, 7, 40]))
def test_atoms(bits, q, parameter, order):
    x, w, z = real(q), real(parameter), mp.sqrt((2 * order + 1) * real(q))
    # The Bessel polynomials' recurrence, not the closed form that the checker uses.
    older, newer = 1 / z, mp.mpf(1)
    for n in range(order):
        older, newer = newer, (2 * n + 1) * newer + z * z * older
    for letter, argument, extra, value in [
        ("E", q, Fraction(1), mp.exp(-x)),
        ("M", q, order + Fraction(1, 2), newer / mp.fac2(2 * order - 1) * mp.exp(-z)),
        ("P", 1 + q, parameter, (1 + x) ** -w),
        ("S", q, parameter, mp.exp(-2 * w * mp.sinpi(x) ** 2)),
        ("R", q, parameter, mp.exp(-2 * w * mp.sinpi(mp.sqrt(x)) ** 2)),
    ]:
        assert_tight(enclose(atom(letter, *argument.as_integer_ratio(), extra), bits), value, bits - 10)


def test_exp_far_past_the_tables():
    with mp.workprec(17000):
        assert_tight(enclose(atom("E", 80001, 2), 16384), mp.exp(-mp.mpf(80001) / 2), 16380)


def test_a_sign_that_never_settles_is_beyond_the_checker():
    with pytest.raises(Beyond, match="still open"):
        refined_sign(lambda bits: Interval(-1, 1, -bits, bits))


@many
@given(*[st.integers(0, 4).map(Fraction)] * 3, st.integers(-8, 8), st.sampled_from([0, 1, -1]))
def test_surd_signs(root_p, root_q, b, d, nudge):
    d += Fraction(nudge, 10**50)
    value = d + b * root_p - b * root_q
    assert surd_sign(d, root_p**2, root_q**2, b * b) == (value > 0) - (value < 0)
    if b:
        assert surd_sign(d, root_p**2, root_q**2, None) in (None, (value > 0) - (value < 0))


@settings(max_examples=60)
@given(st.data(), st.sampled_from([8, 20, 200]), st.sampled_from([24, 120]))
def test_inner_products_with_poor_hints_and_wild_scales(data, hint_bits, bits):
    size = data.draw(st.integers(1, 4))
    vectors = st.lists(st.fractions(-3, 3, max_denominator=7), min_size=size, max_size=size)
    points, a, b = (
        data.draw(st.lists(vectors, min_size=size, max_size=size)),
        data.draw(vectors),
        data.draw(vectors),
    )
    plain = [[sum(map(mul, x, y)) + (i == j) for j, y in enumerate(points)] for i, x in enumerate(points)]
    powers = data.draw(st.lists(st.sampled_from([0, -300, 500]), min_size=size, max_size=size))
    scales, a = [Fraction(2) ** n for n in powers], [v / 2 ** (40 * (size - n)) for n, v in enumerate(a)]
    rows = [[reading.hint(entry, "") for entry in row] for row in inverse_cholesky(plain, hint_bits)]
    rows = [[(whole, power - own) for (whole, power), own in zip(row, powers, strict=False)] for row in rows]
    factor = Rounded(lambda i, j: constant(plain[i][j] * scales[i] * scales[j]), Factor(0, bits, rows), bits)
    assert factor.definite(size)
    first, second = (Vector(factor, [Interval.of(q, bits) for q in map(mul, v, scales)]) for v in (a, b))
    for n in range(1, size + 1):
        (solved,) = literal.solve([row[:n] for row in plain[:n]], [b[:n]])
        low, high = ends(factor.inner(first, second, n))
        assert low <= sum(map(mul, a, solved)) <= high
        assert high - low <= max(map(abs, a[:n])) * max(map(abs, b[:n])) * Fraction(2) ** (
            12 - min(bits - 16, hint_bits)
        )


@many
@given(st.integers(-(10**18), 10**18), st.integers(-345, 300))
@example(2**53 + 1, 0)
@example(2**53 + 3, 0)
@example(17976931348623159, 292)
@example(-17976931348623158, 292)
@example(24703282292062327, -340)
@example(24703282292062328, -340)
def test_binary64_agrees_with_python(digits, power):
    text = f"{digits}e{power}"
    assert reading.number(text, "", "binary64") == float(text)


@many
@given(st.floats(-1e39, 1e39) | st.floats(-1e-37, 1e-37))
@example(2.0**24 + 1)
@example(2.0**-150)
@example(2.0**128 - 2.0**103)
def test_binary32_agrees_with_numpy(value):
    with np.errstate(over="ignore"):
        assert reading.nearest(Fraction(value), *reading.BINARY["binary32"]) == float(np.float32(value))
