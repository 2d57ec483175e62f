from fractions import Fraction

import numpy as np
import pytest
from float_reference import BITS, all_kernels, point_sets, stationary_kernels, within
from hypothesis import given, settings
from hypothesis import strategies as st

from certified_gp import kernels
from certified_gp.gp.prior.prior import Prior
from certified_gp.kernels.float_kernels import FloatKernel
from certified_gp.numbers.arithmetic.balls import arb, ball, working_precision
from certified_gp.numbers.arithmetic.float_rounding import SLACK
from certified_gp.numbers.exact.arrays import ExactArray


def assert_encloses(kernel, points, width=1e-12):
    floats, prior = FloatKernel.build(kernel, points), Prior(points, kernel)
    everyone = np.arange(len(points))
    values = floats.block(everyone)
    scales, diagonal = (np.broadcast_to(array, len(points)) for array in (floats.scales, floats.diagonal))
    radii = np.outer(scales, scales) * (floats.error * SLACK)
    assert floats.error < width
    with working_precision(BITS):
        for (i, j), value in np.ndenumerate(values):
            assert within(prior.ball(i, j), value, radii[i, j])
            assert abs(prior.ball(i, j)) <= arb(scales[i]) * arb(scales[j]) * (1 + arb(2) ** -300)
            assert i != j or within(prior.ball(i, i), diagonal[i], radii[i, i])
    return floats


@pytest.mark.parametrize("kernel", all_kernels(), ids=repr)
@settings(max_examples=8)
@given(points=point_sets(6))
def test_each_kernel_is_enclosed(kernel, points):
    assert_encloses(kernel, points)


@given(st.data(), st.integers(-300, 300), st.integers(-60, 60), st.sampled_from([0, 10**3, 10**12]))
def test_any_unit_and_offset(data, exponent, variance_exponent, offset):
    unit, variance = Fraction(10) ** exponent, Fraction(10) ** variance_exponent
    points = data.draw(point_sets(5, unit, min(unit * offset, Fraction(10) ** 305)))
    floats = assert_encloses(data.draw(st.sampled_from(stationary_kernels(unit, variance))), points)
    assert floats.scales**2 < 2 * variance


def test_decimals_beyond_the_doubles():
    for unit in (Fraction(10) ** 400, Fraction(10) ** -400, Fraction(10) ** -320):
        assert_encloses(kernels.RBF(unit), ExactArray.of([[unit * n / 3] for n in range(4)]))


def test_tables_and_negative_weights():
    points = ExactArray.of([[0, 1], [1, "0.3"], [2, -1]])
    assert_encloses(kernels.Matrix([["0.1", "0.2", 0], ["0.2", 7, 0], [0, 0, 0]]), points)
    assert_encloses(kernels.Matrix([[0, 5, 0], [1, "-0.1", 0], [0, 0, "1e-400"]]) * kernels.RBF(), points)
    assert_encloses(kernels.ExpSineSquared(1, "0.7") - kernels.Polynomial(5, -3), points)


def test_fingerprints_cost_one_rounding():
    bits = np.random.default_rng(0).random((6, 300)) < 0.1
    bits[:2] = False
    assert_encloses(kernels.Tanimoto(), ExactArray.of(bits), width=2e-16)


def test_tiles_agree_with_single_columns():
    points = ExactArray.of(np.random.default_rng(0).random((9000, 11)))
    floats = FloatKernel.build(kernels.Matern(2.5, 1) + kernels.Polynomial(2), points)
    sites, some = np.arange(0, 9000, 300), np.arange(9000)[::-7]
    block = floats.block(sites)
    assert np.allclose(block[:, some], floats.block(sites, some), rtol=1e-13, atol=0)
    assert np.allclose(block[-1:], floats.block(sites[-1:]), rtol=1e-13, atol=0)
    assert floats.block(sites[:0]).shape == (0, 9000)


@pytest.mark.parametrize(
    ("kernel", "points"),
    [
        (kernels.Matern("0.7"), [[0], [1]]),
        (kernels.Matern("31.5"), [[0], [1]]),
        (kernels.RBF(variance="1e300"), [[0], [1]]),
        (kernels.RBF("1e-300"), [[0], [1]]),
        (kernels.RBF("1e-12"), [["0.1"], ["0.9"]]),
        (kernels.Polynomial(64), [[0], [1e10]]),
        (kernels.Polynomial(1), [[0], ["1e400"]]),
        (kernels.Tanimoto(), [[1], ["1e-400"]]),
        (kernels.Periodic(1, 1), [[0.0], [1e15]]),
    ],
)
def test_steps_aside_out_of_range(kernel, points):
    assert FloatKernel.build(kernel, ExactArray.of(points)) is None


@given(st.data(), st.sampled_from([1, 100, 10**4]))
def test_depths_reach_past_underflow(data, span):
    kernel = data.draw(st.sampled_from(stationary_kernels(Fraction(1, span), Fraction(3))))
    points = data.draw(point_sets(5))
    prior, everyone = Prior(points, kernel), np.arange(5)
    depths, errors = FloatKernel.build(kernel, points).depths(everyone, everyone)
    assert (errors < 1e-14 * (100 * span) ** 2).all()
    with working_precision(BITS):
        for (i, j), depth in np.ndenumerate(depths):
            assert within(-(prior.ball(i, j) / ball(prior.variance(0))).log(), depth, errors[j])
