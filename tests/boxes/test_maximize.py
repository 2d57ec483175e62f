"""`maximize` encloses the maximum that sampling and local search in Arb find, and the checker agrees."""

import math
import pickle
import tracemalloc
from fractions import Fraction
from functools import partial
from itertools import product

import numpy as np
import pytest
from box_reference import MODELS, Reference, precision, real, sampled, stored
from hypothesis import given, settings
from hypothesis import strategies as st

import certified_gp as cgp
from certified_gp import kernels
from certified_gp.acquisitions import EI, PI, UCB

SQUARE = cgp.Box([0, 0], [1, 1])
slow = partial(pytest.param, marks=pytest.mark.slow)


def marks_of(found):
    return set("".join(layer["marks"] for layer in found.certificate()["evidence"]["layers"]))


def assert_true(posterior, rule, box, status="complete", samples=60, bits=200, check=True, **options):
    found = cgp.maximize(posterior, rule, box, **options)
    assert status in (found.status, None), found.message
    assert Reference(posterior, rule, options.get("added_variance", 0), bits).confirms(found, box, samples)
    if found.status == "complete" and found.log_value is not None:
        assert found.log_value.width <= options.get("tolerance", 1e-3)
    if check:
        report = cgp.check(found.certificate())
        assert report.verdict == "proved", report.message
    return found


@pytest.mark.parametrize(
    "name", [path.stem if "15" in path.stem else slow(path.stem) for path in MODELS.iterdir()]
)
def test_fitted_models_have_their_known_maxima(name):
    posterior, box, file = stored(name)
    found = cgp.maximize(posterior, EI(), box, tolerance=1e-3)
    assert found.status == "complete"
    assert found.value.low <= 1.001 * file["best_ei"]
    assert file["best_ei"] <= found.value.high
    assert found.value.high <= 1.001 * found.value.low
    assert Reference(posterior, EI()).reaches(found.x, found.value.low)


@st.composite
def cases(draw):
    dimension = draw(st.integers(1, 3))
    lengths = st.lists(st.floats(0.15, 3), min_size=dimension, max_size=dimension)
    orders = st.sampled_from([0.5, 1.5, 2.5, 3.5])
    leaves = st.one_of(
        st.builds(kernels.RBF, lengths, variance=st.sampled_from([1, 0.01, 50])),
        st.builds(kernels.Matern, orders, lengths),
        st.builds(kernels.Matern, orders, st.floats(0.2, 2), dims=st.just([dimension - 1])),
        st.builds(kernels.RationalQuadratic, st.sampled_from([0.7, 2]), lengths),
    )
    pairs = st.lists(leaves | st.just(kernels.Constant(0.3)), min_size=2, max_size=2)
    kernel = draw(leaves | st.builds(kernels.Sum, pairs) | st.builds(kernels.Product, pairs))
    count, noise = draw(st.integers(1, 7)), draw(st.sampled_from([1e-8, 1e-3, 0.5]))
    posterior = sampled(
        kernel, count, dimension, noise, draw(st.integers(0, 99)), draw(st.sampled_from([0, -30]))
    )
    margins, minimize = st.sampled_from([0, 0.1, -0.2, 4]), st.booleans()
    rule = draw(
        st.builds(UCB, st.sampled_from([0, 0.5, 3]), minimize=minimize)
        | st.builds(EI, xi=margins, minimize=minimize)
        | st.builds(PI, xi=margins, minimize=minimize)
    )
    discrete = draw(
        st.sampled_from([{}, {}, {"steps": {0: "1/30"}}, {"values": {0: [0, 0.01, 0.1, "0.7", 1]}}])
    )
    box = cgp.Box([draw(st.sampled_from([0, "-0.3"]))] * dimension, 1, **discrete)
    options = {
        "tolerance": draw(st.sampled_from([1e-5, 1e-3, 0.3])),
        "added_variance": draw(st.sampled_from([0, 0.01])),
    }
    return posterior, rule, box, options | {"budget": draw(st.sampled_from([60, 1500]))}


@pytest.mark.slow
@settings(max_examples=40)
@given(cases())
def test_no_point_is_above_an_enclosure(case):
    *arguments, options = case
    assert_true(*arguments, status=None, samples=150, **options)


@pytest.mark.parametrize(
    "rule",
    [EI(), UCB(0, minimize=True), PI(xi=0.3), slow(UCB(beta=3)), slow(EI(best=40)), slow(EI(minimize=True))],
    ids=repr,
)
def test_each_rule_closes(rule):
    assert_true(sampled(kernels.Matern(2.5, 0.3), 5, 1, mean=7), rule, cgp.Box(0, 1), samples=30)


@pytest.mark.slow
@pytest.mark.parametrize(
    "kernel",
    [
        kernels.Matern(1.5, [0.4, 0.8]),
        kernels.RBF(0.3, dims=[0]) + 2 * kernels.Matern(2.5, 0.5, dims=[1]) + 1,
        kernels.RBF(0.5) * kernels.RationalQuadratic(1.5, [0.4, 2]),
        kernels.Matern(2.5, [0.3, 0.9, 0.5], dims=[0, 0, 1]),
    ],
    ids=repr,
)
def test_each_kind_of_kernel_closes(kernel):
    found = assert_true(sampled(kernel, 8, 2), UCB(2), SQUARE, samples=300)
    assert found.value.width <= 2e-3


@pytest.mark.slow
@pytest.mark.parametrize("rule", [EI(), UCB(0), PI(xi=-0.2)], ids=repr)
def test_the_roughest_kernel_closes(rule):
    assert_true(sampled(kernels.Matern(0.5, 0.5) + 1, 4, 1), rule, cgp.Box(0, 1), tolerance=1e-2)
    assert_true(sampled(kernels.Matern(0.5, 0.5), 4, 2), rule, SQUARE, tolerance=1e-2, check=False)


@pytest.mark.slow
def test_a_probability_above_one_half_needs_the_floor():
    posterior, box, _ = stored("branin-30")
    found = assert_true(posterior, PI(), box)
    assert found.value.low > 0.6
    assert "p" in marks_of(found)


@pytest.mark.slow
def test_a_needle_is_found_in_a_box_of_a_million_length_scales():
    posterior = cgp.GP(kernels.Matern(2.5, 1e-6), 1e-6).condition([[0.3, 0.6], [0.8, 0.1]], [2, -1])
    found = assert_true(posterior, EI(), SQUARE, tolerance=1e-2)
    assert "f" in marks_of(found)
    assert 0 < math.dist(found.x, (0.3, 0.6)) < 2e-6


@pytest.mark.slow
@pytest.mark.parametrize(("count", "length"), [(12, 0.5), (16, 1.5)])
def test_a_model_that_doubles_cannot_factor(count, length):
    x = np.linspace(0, 1, count)
    posterior = cgp.GP(kernels.RBF(length), 0).condition(x, np.sin(3 * x))
    assert np.linalg.cond(np.exp(-0.5 * (x[:, None] - x) ** 2 / length**2)) > 1e14
    assert_true(posterior, EI(), cgp.Box(0, 1), bits=600)


@pytest.mark.parametrize(
    "kernel", [kernels.Matern(0.5, 2), slow(kernels.Polynomial(2, 1)), slow(kernels.Periodic(1, 5))], ids=repr
)
@pytest.mark.parametrize("rule", [EI(), slow(PI(xi=-1))], ids=repr)
def test_discrete_columns_are_searched_exactly(kernel, rule):
    box = cgp.Box(
        [-2, 0, 0, 0, 0], [3, 1, 1, 1, 1], integer=[0], categorical=[[1, 3, 4]], values={2: ["0.1", 1]}
    )
    posterior = sampled(kernel, 4, 5, noise=0.1)
    found, reference = cgp.maximize(posterior, rule, box, tolerance=1e-7), Reference(posterior, rule)
    points = [(n, a, v, b, c) for n, v, (a, b, c) in product(range(-2, 4), (Fraction(1, 10), 1), np.eye(3))]
    best = max(reference.score(x).mid() for x in points)
    assert found.status == "complete"
    assert found.x in box
    with precision(200):
        assert real(found.value.low) <= reference.score(found.x)
        assert best <= real(found.value.high)
    assert cgp.check(found.certificate())


@pytest.mark.slow
def test_mixed_columns_and_a_billion_integers():
    box = cgp.Box([0, 0, 0, 0, 0], [10**9, 1, 1, 1, 1], integer=[0], categorical=[[2, 3, 4]])
    x = [box.nearest(row) for row in np.random.default_rng(1).random((8, 5)) * [1e9, 1, 1, 1, 1]]
    posterior = cgp.GP(kernels.RBF([3e8, 0.4, 1, 1, 2]), 1e-3).condition(x, np.arange(8) % 3)
    assert assert_true(posterior, EI(), box, samples=300).x[0].is_integer()


def test_columns_that_are_fixed_or_unread_cost_nothing():
    posterior = sampled(kernels.RBF(0.4, dims=[3, 7]), 4, 40)
    box = cgp.Box(0, [1] * 7 + [0] + [1] * 32)
    found = cgp.maximize(posterior, UCB(1), box)
    assert found.status == "complete"
    assert found.work < 2000
    assert cgp.check(found.certificate())


def test_without_data_the_prior_is_the_answer():
    posterior = cgp.GP(kernels.RBF(variance=4), 0, mean=5).condition([], [])
    found = cgp.maximize(posterior, "ei", cgp.Box([0] * 30, 1))
    assert found.status == "complete"
    assert found.value.low < 2 / math.sqrt(2 * math.pi) < found.value.high
    assert cgp.check(found.certificate())


@pytest.mark.parametrize(
    ("kernel", "options", "advice"),
    [
        (kernels.RBF(0.3), {"budget": 0}, "A larger budget="),
        (kernels.RBF(0.3), {"budget": 70}, "A larger budget="),
        slow(kernels.RBF(0.3), {"memory": 0}, "A larger memory="),
        slow(kernels.RBF(0.3), {"memory": 8_000}, "A larger memory="),
        slow(kernels.RBF(0.3), {"tolerance": 1e-25, "budget": 3000, "check": False}, "looser tolerance="),
        slow(kernels.Polynomial(3, 1) + kernels.Periodic(), {}, "can be bounded closely"),
    ],
)
def test_an_open_gap_keeps_a_true_enclosure_and_says_what_to_do(kernel, options, advice):
    found = assert_true(
        sampled(kernel, 5, 2), EI(), SQUARE, "acquisition-inconclusive", samples=10, **options
    )
    assert advice in found.message
    assert advice in str(found)
    assert found.work <= options.get("budget", 10**4) * 1.5 + 20


@pytest.mark.slow
def test_more_budget_tightens_and_results_repeat():
    posterior, box, _ = stored("levy4-20")
    first, again, better = (
        cgp.maximize(posterior, EI(), box, budget=budget) for budget in (6000, 6000, 15000)
    )
    assert first.to_dict() == again.to_dict() == pickle.loads(pickle.dumps(first)).to_dict()
    assert better.value.high < first.value.high


@pytest.mark.slow
def test_memory_stays_within_its_limit_and_long_work_shows_progress(capsys, monkeypatch):
    monkeypatch.setattr("certified_gp.judging.effort._LONG_WORK", 20_000)
    posterior, box = sampled(kernels.Matern(1.5, 0.3), 10, 7), cgp.Box([0] * 7, 1)
    tracemalloc.start()
    found = cgp.maximize(posterior, EI(), box, budget=10**7, memory=150e6)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "memory=" in found.message
    assert 30e6 < peak < 150e6
    assert "of the budget used" in capsys.readouterr().err


def test_a_model_without_a_posterior_gets_its_status():
    twice = cgp.GP(kernels.RBF(), 0).condition([[0, 0], [0, 0]], [1, 2])
    assert cgp.maximize(twice, EI(), SQUARE).status == "posterior-solve-unavailable"
    unproved = cgp.GP(kernels.ExpSineSquared(), 1).condition([[0, 0]], [1])
    found = cgp.maximize(unproved, EI(), SQUARE)
    assert (found.status, found.x, found.value) == ("inadmissible-model", None, None)
    with pytest.raises(cgp.InputError, match="no maximum to certify"):
        found.certificate()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"box": cgp.Box(0, 1)}, "the box has 1 column, but the model's points have 2"),
        ({"box": [[0, 0], [1, 1]]}, "give a Box"),
        ({"posterior": cgp.GP(kernels.RBF(), 1)}, "give a posterior"),
        ({"posterior": cgp.GP(kernels.RBF(), 1, sum).condition([[0, 0]], [1])}, "must be one number"),
        ({"posterior": cgp.GP(kernels.RBF(variance=1e200), 1).condition([[0, 0]], [1])}, "past the limit"),
        ({"acquisition": UCB()}, "needs its coefficient"),
        ({"acquisition": EI(xi=math.nan)}, "not a finite number"),
        ({"tolerance": 0}, "must be above 0"),
        ({"budget": -1}, "budget: give a number"),
    ],
)
def test_misuse_is_named(changes, message):
    arguments = {"posterior": sampled(kernels.RBF(), 2, 2), "acquisition": EI(), "box": SQUARE}
    with pytest.raises(cgp.InputError, match=message):
        cgp.maximize(**arguments | changes)


def test_the_printed_point_is_the_one_that_scores():
    posterior = cgp.GP(cgp.kernels.RBF(), 0.1).condition([10**7 + 2], [1])
    found = cgp.maximize(posterior, UCB(0), cgp.Box(10**7, 10**7 + 4, integer=[0]))
    assert "The point (10000002.0) scores" in str(found)


def test_a_hopeless_proof_is_begun_only_with_a_budget():
    posterior, box = sampled(kernels.RBF(0.4), 30, 8), cgp.Box([0] * 8, 1)
    skipped, tried = (cgp.maximize(posterior, EI(), box, **given) for given in ({}, {"budget": 50_000}))
    assert (skipped.status, skipped.x) == ("acquisition-inconclusive", tried.x)
    assert "forecast" in skipped.message
    assert skipped.work < 1000 < tried.work
