"""Balls in pairs of doubles against mpmath, and the two fast paths against the slow ones."""

import operator
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pesc_literal import WORKED_C, WORKED_F, WORKED_X, literal_scores, problem, task

import certified_gp as cgp
from certified_gp import pesc
from certified_gp.numbers.arithmetic.balls import arb, working_precision
from certified_gp.numbers.arithmetic.float_pairs import exact_sum
from certified_gp.numbers.arithmetic.pair_balls import PairBalls
from certified_gp.pesc import approx_ep, certified_scores, ep
from certified_gp.pesc.approx_arithmetic import FLOATS
from certified_gp.pesc.formulas import CORRECTED


@pytest.fixture(autouse=True)
def _precision():
    with mp.workprec(2500), np.errstate(all="ignore"):
        yield


def random_balls(seed, shape, scale, blur):
    """Balls, and a point on the edge of each."""
    generator = np.random.default_rng(seed)
    high = generator.standard_normal(shape) * scale
    balls = PairBalls(exact_sum(high, high * generator.random(shape) * 1e-16), np.abs(high) * blur)
    return balls, centres(balls) + exactly(balls.radius * generator.choice([-1, 1], shape))


def exactly(doubles):
    return np.frompyfunc(mp.mpf, 1, 1)(doubles)


def centres(balls):
    return exactly(balls.centre.high) + exactly(balls.centre.low)


def assert_holds(balls, values, allowance):
    assert (abs(centres(balls) - values) <= exactly(balls.radius)).all()
    assert ((exactly(balls.end(-1)) <= values) & (values <= exactly(balls.end(1)))).all()
    assert (exactly(balls.radius) <= allowance + 1e-110).all()


seeds, blurs = st.integers(0, 10**6), st.sampled_from([0, 1e-25, 1e-3])
scales = st.sampled_from([1e-100, 1e-5, 1, 1e100])


@settings(max_examples=15)
@given(seeds, scales, scales, blurs)
def test_arithmetic_holds_the_exact_result(seed, scale, other_scale, blur):
    (a, x), (b, y) = (
        random_balls(seed, (3, 3), scale, blur),
        random_balls(seed + 1, (3, 3), other_scale, blur),
    )
    room = 5 * blur + 1e-28
    for operation in (operator.add, operator.sub):
        assert_holds(operation(a, b), operation(x, y), room * (abs(x) + abs(y)))
    for operation in (operator.mul, operator.truediv):
        assert_holds(operation(a, b), operation(x, y), room * abs(operation(x, y)) + 1e-113 * other_scale)
    assert_holds(a @ b, x @ y, room * 30 * abs(x).max() * abs(y).max() + 1e-110 * (scale + other_scale))
    assert_holds(a.sum(axis=0), x.sum(axis=0), room * abs(x).sum(axis=0))
    if scale > 1e-50:
        assert_holds((a * a).sqrt(), abs(x), room * abs(x))


@settings(max_examples=10)
@given(seeds, st.sampled_from([1e-200, 0.3, 3, 12]), st.sampled_from([0, 1e-8]))
def test_functions_hold_the_exact_result(seed, scale, blur):
    balls, x = random_balls(seed, 8, scale, blur)
    with mp.workprec(200):
        for found, function in ((balls.normal_cdf(), mp.ncdf), (balls.normal_pdf(), mp.npdf)):
            values = np.frompyfunc(function, 1, 1)(x)
            assert_holds(found, values, values * (1 + x * x) * (2e-14 + 2 * blur) + 1e-55)
        if scale > 1e-50:
            logarithms = np.frompyfunc(mp.log, 1, 1)(x * x)
            assert_holds((balls * balls).log(), logarithms, 4e-15 * (1 + abs(logarithms)) + 3 * blur)


def test_what_has_no_bound_is_nan_and_stays_so():
    around_zero = PairBalls(PairBalls.of([1e-3]).centre, np.array([1.0]))
    huge = PairBalls.of([1e200])
    with working_precision(64):
        unknown = [PairBalls.of_arb([each]) for each in (arb.nan(), arb(0, np.inf), arb(2) ** 5000)]
    unknown += [huge / around_zero, around_zero.sqrt(), around_zero.log(), (-huge).sqrt(), huge * huge]
    for each in unknown:
        product = PairBalls.of([[0.0]]) @ each[None]
        for derived in (each, each * 0, each.normal_cdf(), each.normal_pdf(), huge / each, product):
            assert np.isnan(derived.end(1)).all()
    infinite = PairBalls.of([-np.inf, np.inf])
    assert_holds(infinite.normal_cdf(), np.array([0, 1]), 1e-15)
    assert_holds(infinite.normal_pdf(), np.array([0, 0]), 1e-55)


@pytest.mark.slow
def test_scores_from_pairs_hold_the_literal_scores(monkeypatch):
    monkeypatch.setattr(certified_scores, "_WORTH_PAIRS", 0)
    case = problem(task(WORKED_F[:2], mean="0.3"), [task(WORKED_C[2:])], WORKED_X, minimizers=[4])
    for row, values in zip(pesc.score(case).enclosures, literal_scores(case, 4), strict=True):
        for enclosure, value in zip(row, values, strict=True):
            assert value in enclosure
            assert 1e-20 < enclosure.width < 1e-13


GRID = [Fraction(i, 100) for i in range(101)]
DATA = [(10, "0.5"), (45, "-0.2"), (90, "0.3")]
SAMPLES = [{}, {"kernel": cgp.kernels.Matern(1.5, "0.3"), "mean": "1/3"}]
LINE = task([(0, -1), (100, 1)], 0, kernel=cgp.kernels.Polynomial(1, 1))


@pytest.mark.parametrize(
    "case",
    [
        problem(task(DATA, 0), [task(DATA[:1], 0)], [*GRID, "0.65"], minimizers=[65, 45, 65]),
        pytest.param(
            problem(task(DATA, hyperparameter_samples=SAMPLES), [task()], GRID), marks=pytest.mark.slow
        ),
        pytest.param(problem(task(DATA, "1e-20", 30), [LINE], GRID, samples=2), marks=pytest.mark.slow),
        pytest.param(problem(task(DATA), [task(mean=-30)], GRID, minimizers=[3]), marks=pytest.mark.slow),
    ],
)
def test_pairs_and_balls_agree(case, monkeypatch):
    mixed = pesc.score(case)
    monkeypatch.setattr(certified_scores, "_WORTH_PAIRS", 10**9)
    balls = pesc.score(case)
    assert (mixed.reason, balls.reason) == ("scored", "scored")
    for row, other in zip(
        [*mixed.enclosures, mixed.enclosed_total()], [*balls.enclosures, balls.enclosed_total()], strict=True
    ):
        assert all(a.overlaps(b) and a.width <= 1e-12 for a, b in zip(row, other, strict=True))


def test_the_fast_path_of_ep_finds_the_sites_of_the_plain_one(monkeypatch):
    generator, problems = np.random.default_rng(0), []
    for size in (1, 4, 9, 9):
        roots = generator.standard_normal((2, size, 12)) / 12**0.5
        mean, signs = generator.standard_normal((2, size)) / 2, np.zeros((2, size), np.int8)
        mean[0, ::3] += 12  # These factors all but surely hold.
        signs[0, -1] = 1
        problems.append(ep.Gaussians(mean, roots @ roots.transpose(0, 2, 1), signs))
    plain = [ep.approx_fixed_point(factors, FLOATS, 1e-10, 1000) for factors in problems]
    monkeypatch.delattr(ep, "approx_fixed_point")
    fast = approx_ep.FloatEp(dict(enumerate(problems)), 1e-8, 100, CORRECTED)
    for star, expected in enumerate(plain):
        np.testing.assert_allclose(fast.sites(star), expected, atol=1e-6)


def test_the_fast_path_takes_back_a_point_that_turns_out_to_matter():
    # Making x* feasible drags the constraint at the other point from −8 standard deviations to about −1.
    covariance = np.array([[[1, 0], [0, 0]], [[1, 0.95], [0.95, 1]]])
    factors = ep.Gaussians(np.array([[0, 0], [-8.0, -8]]), covariance, np.array([[0, 1], [0, 0]], np.int8))
    sites = approx_ep.FloatEp({0: factors}, 1e-8, 1000, CORRECTED).sites(0)
    assert abs(sites[1, 0, 0]) > 0.01
    np.testing.assert_allclose(sites, ep.approx_fixed_point(factors, FLOATS, 1e-10, 1000), rtol=1e-5)
