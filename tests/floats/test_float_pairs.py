import operator
from fractions import Fraction

import numpy as np
import pytest
from float_reference import (
    BITS,
    acquisitions,
    all_kernels,
    assert_scores_sound,
    crowded,
    escapes,
    pairs_rung,
    point_sets,
    rows_at,
    stationary_kernels,
)
from hypothesis import given, settings
from hypothesis import strategies as st

from certified_gp import kernels
from certified_gp.gp.prior.prior import Prior
from certified_gp.gp.rungs import pair_factor
from certified_gp.gp.rungs import pairs as float_paired
from certified_gp.gp.rungs.history import Row
from certified_gp.kernels.float_kernels import FloatKernel
from certified_gp.numbers.arithmetic import float_pair_functions as functions
from certified_gp.numbers.arithmetic.balls import arb, working_precision
from certified_gp.numbers.arithmetic.float_pairs import PAIR_ERROR, Multiplier, Pair, exact_sum
from certified_gp.numbers.arithmetic.pair_balls import PairBalls
from certified_gp.numbers.exact.arrays import ExactArray

exact = np.vectorize(Fraction, otypes=[object])


def fractions(pair):
    assert (abs(pair.low) <= 2.0**-53 * abs(pair.high)).all()
    return exact(pair.high) + exact(pair.low)


def pairs_near(highs, seed=0):
    return exact_sum(highs, highs * np.random.default_rng(seed).uniform(-1, 1, highs.shape) * 2.0**-53)


def spread(shape, decades, seed):
    generator = np.random.default_rng(seed)
    return pairs_near(
        generator.normal(size=shape) * 10.0 ** generator.uniform(-decades, decades, shape), seed
    )


@pytest.mark.parametrize("decades", [0, 100])
def test_arithmetic(decades):
    a, b = spread(300, decades, 1), spread(300, decades, 2)
    x, y = fractions(a), fractions(b)
    for operation in (operator.mul, operator.truediv):
        assert abs(fractions(operation(a, b)) / operation(x, y) - 1).max() <= PAIR_ERROR
    for other in (b, pairs_near(a.high, 3)):
        assert (
            abs(fractions(a - other) - x + fractions(other)) <= PAIR_ERROR * (abs(x) + abs(fractions(other)))
        ).all()
    assert abs(fractions((a * a).sqrt()) ** 2 / fractions(a * a) - 1).max() <= 2 * PAIR_ERROR
    assert abs(fractions(a[:, None].total())[0] - x.sum()) <= 9 * PAIR_ERROR * abs(x).sum()


@pytest.mark.parametrize(("size", "decades"), [(1, 0), (7, 30), (170, 0), (682, 0)])
def test_matrix_products(size, decades):
    left, right = spread((3, size), decades, 1), spread((size, 3), decades, 2)
    left.high[0] = right.high[:, 0] = np.random.default_rng(0).uniform(0.99, 1, size)
    left.low[0] = right.low[:, 0] = 0
    multiplier = Multiplier(left)
    errors = abs(fractions(multiplier @ right) - fractions(left) @ fractions(right))
    assert (
        errors <= multiplier.error * np.outer(abs(left.high).max(axis=1), abs(right.high).max(axis=0))
    ).all()
    assert multiplier.error < 1e-24


@pytest.mark.parametrize(
    ("function", "reference", "largest"),
    [
        (functions.decay, lambda q: (-q).exp(), 127.9),
        (functions.log1p, arb.log1p, 1e150),
        (functions.folded_sine, lambda t: abs(t.sin_pi()), 1e12),
    ],
)
def test_functions(function, reference, largest):
    generator = np.random.default_rng(0)
    magnitudes = 10.0 ** generator.uniform(-30, np.log10(largest), 500)
    x = pairs_near(np.concatenate([generator.uniform(0, 3, 500), np.arange(1, 200) / 128 + 1e-9, magnitudes]))
    y = function(x)
    with working_precision(BITS):
        for a, b, c, d in zip(x.high, x.low, y.high, y.low, strict=True):
            assert abs(abs(arb(c) + d) / reference(arb(a) + b) - 1) <= functions.FINE


def assert_encloses(kernel, points):
    floats, prior, everyone = FloatKernel.build(kernel, points), Prior(points, kernel), np.arange(len(points))
    values, scales = (
        floats.paired(everyone[:, None], everyone[None]),
        np.broadcast_to(floats.scales, len(points)),
    )
    assert floats.paired_error < 1e-21
    with working_precision(BITS):
        for (i, j), high in np.ndenumerate(values.high):
            assert (
                abs(prior.ball(i, j) - high - values.low[i, j]) <= floats.paired_error * scales[i] * scales[j]
            )


@pytest.mark.parametrize("kernel", all_kernels(), ids=repr)
@settings(max_examples=4)
@given(data=st.data())
def test_each_kernel_is_enclosed_to_the_last_bits(kernel, data):
    lists = st.lists(st.fractions(0, 2, max_denominator=10), min_size=6, max_size=6).map(ExactArray.of)
    extras = lists | st.sampled_from([0, "0.3"]).map(ExactArray.of)
    prior = Prior(data.draw(point_sets(6)), kernel, data.draw(extras), data.draw(extras))
    assert_encloses(kernel, prior.points)
    rows = rows_at(data.draw(st.lists(st.integers(0, 5), min_size=1, max_size=6)), "0.001")
    rung = pairs_rung(prior, rows)
    assert rung is not None
    mean_low, mean_high, low, high = bounds = rung.bounds()
    assert escapes(bounds, prior, rows) == (0, 0)
    assert (high - low <= 1e-15 * high + 1e-18).all()
    assert (mean_high - mean_low <= 1e-15 * abs(mean_high) + 1e-16).all()
    assert_scores_sound(rung, prior, rows, *data.draw(acquisitions(6)))


@given(
    st.data(), st.integers(-300, 300), st.integers(-40, 40), st.sampled_from([0, 10**9]), st.integers(0, 28)
)
def test_any_units_offset_and_conditioning(data, length, height, offset, quiet):
    unit, size = Fraction(10) ** length, Fraction(10) ** height
    points = data.draw(point_sets(7, unit, min(unit * offset, Fraction(10) ** 305)))
    prior = Prior(points, data.draw(st.sampled_from(stationary_kernels(unit, size**2))))
    assert_encloses(prior.kernel, points)
    rows = rows_at(range(5), size**2 / 10**quiet, size)
    rung = pairs_rung(prior, rows)
    if rung is not None:
        assert escapes(rung.bounds(), prior, rows) == (0, 0)
    else:
        assert quiet > 20


def test_tables_and_the_cut_of_the_exponential():
    points = ExactArray.of([[0], [8], [16], ["16.4"], [130]])
    table = kernels.Matrix([[Fraction(1 + min(i, j), 7) for j in range(5)] for i in range(5)])
    for kernel in (table, table * kernels.RBF(), kernels.Matern("30.5"), kernels.Matern("0.5")):
        assert_encloses(kernel, points)


@pytest.mark.parametrize("count", range(6, 15))
def test_reaches_past_doubles_and_then_steps_aside(count):
    prior, rows = crowded(count)
    rung = pairs_rung(prior, rows)
    if rung is not None:
        assert count <= 13
        assert escapes(rung.bounds(), prior, rows) == (0, 0)
    else:
        assert count >= 12


def test_singular_covariances_are_never_proved_definite():
    generator = np.random.default_rng(0)
    for _ in range(30):
        prior = Prior(ExactArray.of(generator.normal(size=(4, 3))), kernels.Polynomial(1))
        assert pairs_rung(prior, rows_at(range(4), 0)) is None
    assert pairs_rung(prior, rows_at([0, 0], 0)) is None


@pytest.mark.parametrize("blur", [1e-9, 1e-5, 1e-3, 3e-2])
def test_a_poor_factor_only_widens_the_bounds(monkeypatch, blur):
    prior, rows = crowded(4)
    factor = pair_factor.rough_inverse_factor
    monkeypatch.setattr(pair_factor, "rough_inverse_factor", lambda matrix: factor(matrix) * (1 + blur))
    rung = pairs_rung(prior, rows)
    assert rung is not None
    assert escapes(rung.bounds(), prior, rows) == (0, 0)


@settings(max_examples=20)
@given(st.integers(2, 10), st.sampled_from([0, 1e-18, 1e-10]), st.sampled_from([1, 1e-20, 1e20]))
def test_rough_bounds_hold_the_truth_and_still_tell_candidates_apart(count, noise, variance):
    points = ExactArray.of([[Fraction(step, 2 * count)] for step in range(2 * count + 20)])
    prior = Prior(points, kernels.RBF(variance=variance))
    values = np.sin(points.nearest[:, 0]) * variance**0.5
    rows = [Row(site, Fraction(values[site]), Fraction(noise * variance)) for site in range(0, 2 * count, 2)]
    rough = pairs_rung(prior, rows).roughly(slice(None))
    assert escapes(rough, prior, rows) == (0, 0)
    assert (rough.variance_high - rough.variance_low)[: 2 * count].max() < 1e-3 * variance


def test_zeroed_error_terms_are_noticed(monkeypatch):
    prior, rows = crowded(9)
    monkeypatch.setattr(float_paired, "PairBalls", lambda centre, _: PairBalls(centre, 0))
    rung = pairs_rung(prior, rows)
    assert rung is not None
    # At an observed site, a bound without its radius can fall below 0, which the rung itself notices.
    between = list(range(1, prior.size, 2))
    assert all(escapes(rung.bounds(np.array(between)), prior, rows, between))


def test_tiny_noise_on_a_line_leaves_eight_digits_of_every_variance():
    x = np.random.default_rng(0).random(400)
    prior = Prior(ExactArray.of(x[:, None]), kernels.RBF("0.2"))
    rows = [Row(site, Fraction(np.sin(6 * x[site])), Fraction(1e-10)) for site in range(120)]
    rung = pairs_rung(prior, rows)
    assert rung is not None
    mean_low, mean_high, low, high = rung.bounds()
    assert ((high - low) / high).max() < 1e-8
    assert (mean_high - mean_low).max() < 1e-14
    some = [0, 119, 120, 399]
    assert escapes(rung.bounds(indices=np.array(some)), prior, rows, some) == (0, 0)


def test_pairs_hold_fractions_to_thirty_digits():
    values = [Fraction(1, 3), Fraction(-7, 10), Fraction(0), Fraction(10**40, 7)]
    assert (
        abs(fractions(Pair.of_array(ExactArray.of(values))) - values) <= [abs(v) / 2**105 for v in values]
    ).all()
