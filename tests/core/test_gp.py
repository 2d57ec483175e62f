"""`GP` and its likelihood against the literal reference."""

import pickle
from fractions import Fraction

import literal
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from literal import mp, real
from small_problems import problems, values

import certified_gp as cgp
from certified_gp.formats.problem_file import problem_from_dict
from certified_gp.gp.likelihood import data_fit, log_likelihood
from certified_gp.gp.state import moments

SLACK = Fraction(1, 2**500)


def assert_has_digits(enclosure, truth, digits, scale=1):
    assert enclosure.low - SLACK <= truth <= enclosure.high + SLACK
    assert enclosure.width <= abs(truth) / 10**digits + Fraction(scale) / 100**digits + SLACK


def true_likelihood(document, trace):
    """By an elimination of the whole C, with every repeat as a row of its own."""
    matrix = mp.matrix([list(map(real, row)) for row in literal.covariance_matrix(document, trace)])
    residuals = mp.matrix([real(Fraction(y) - Fraction(document["mean"])) for _, y in trace])
    fit = (residuals.T * mp.lu_solve(matrix, residuals))[0]
    return literal.as_fraction(-(fit + mp.log(mp.det(matrix)) + len(trace) * mp.log(2 * mp.pi)) / 2)


def conditioned(document, backend="auto"):
    initial = document["initial"]
    noises = [item.get("noise_variance", document["noise_variance"]) for item in initial]
    gp = cgp.GP(problem_from_dict(document).kernel, noises, document["mean"])
    x = np.array([document["candidates"][item["index"]] for item in initial], dtype=object)
    return gp.condition(x, [item["y"] for item in initial], backend=backend)


def assert_matches(document, digits, backend="auto"):
    trace = [(item["index"], item["y"]) for item in document["initial"]]
    posterior, truth = conditioned(document, backend), literal.posterior(document, trace)
    if truth is None:
        assert posterior.status == "posterior-solve-unavailable"
        with pytest.raises(cgp.InputError, match="there is no posterior"):
            posterior.log_likelihood()
        return
    points, kernel = document["candidates"], literal.kernel_matrix(document)
    means, variances = posterior.predict(points, digits)
    joint, scale = posterior.covariance(points[:2], points, digits), max(map(max, kernel)) + 1
    for x, mean in enumerate(truth[0]):
        assert_has_digits(means[x], mean, digits, scale)
        assert_has_digits(variances[x], truth[1][x][x], digits, scale)
        assert_has_digits(joint[1][x], truth[1][1][x], digits, scale)
    likelihood = true_likelihood(document, trace)
    assert_has_digits(posterior.log_likelihood(digits), likelihood, digits)
    on_candidates = cgp.posterior(problem_from_dict(document), backend=backend)
    assert_has_digits(on_candidates.log_likelihood(digits), likelihood, digits)


@settings(max_examples=25)
@given(
    (problems(noises=["1/100", "0", "1e-25"]) | problems(rational=True)).filter(
        lambda d: "matrix" not in str(d)
    ),
    st.data(),
    st.sampled_from([3, 15, 40]),
    st.sampled_from(["auto", "ball"]),
)
def test_moments_and_likelihood_with_repeats_and_zero_noise(document, data, digits, backend):
    item = {"index": st.integers(0, len(document["candidates"]) - 1), "y": values}
    noise = {"noise_variance": st.sampled_from(["0", "1/4"])}
    initial = data.draw(st.lists(st.fixed_dictionaries(item, optional=noise), min_size=1, max_size=6))
    assert_matches({**document, "initial": initial, "horizon": 6, "mean": data.draw(values)}, digits, backend)


def on_a_line(count, noise, repeats=0):
    sites = [*range(count), *range(repeats)]
    return {
        "format": "certified-gp/problem/1",
        "candidates": [[f"{n}/{count}"] for n in range(count + 2)],
        "kernel": {"type": "rbf"},
        "mean": "0.5",
        "noise_variance": noise,
        "horizon": len(sites),
        "coefficients": 1,
        "initial": [{"index": site, "y": f"{n * n % 7}/5"} for n, site in enumerate(sites)],
    }


@pytest.mark.parametrize(("count", "noise", "repeats"), [(10, 0, 0), (14, 0, 0), (10, "1e-22", 3)])
def test_condition_numbers_past_the_doubles(count, noise, repeats):
    document = on_a_line(count, noise, repeats)
    matrix = literal.covariance_matrix(document, [(item["index"], 0) for item in document["initial"]])
    assert mp.cond(mp.matrix([list(map(real, row)) for row in matrix])) > 1e16
    assert_matches(document, 15)


@pytest.mark.slow
@pytest.mark.parametrize("noise", ["0.1", "1e-9"])
def test_each_float_rung_gives_the_likelihood(noise):
    document = on_a_line(50, noise, 5)
    truth = true_likelihood(document, [(item["index"], item["y"]) for item in document["initial"]])
    for digits in (1, 6, 15):
        posterior = conditioned(document)
        assert_has_digits(posterior.log_likelihood(digits), truth, digits)
        assert not posterior.observed._fine or (noise, digits) == ("1e-9", 15)


def test_repeats_that_a_search_left_unmerged_count_once():
    document = on_a_line(3, "0.1", 2)
    trace = [(item["index"], Fraction(item["y"])) for item in document["initial"]]
    posterior = cgp.GP(cgp.kernels.RBF(), "0.1", "0.5").condition([], []).on(document["candidates"])
    for index, y in trace:
        posterior = posterior.after(index, y, Fraction(1, 10))
    assert len(posterior.history.rows) == 5
    assert_has_digits(log_likelihood(posterior, 9), true_likelihood(document, trace), 9)
    assert data_fit(posterior, 9).overlaps(data_fit(conditioned(document).observed, 9))


def test_a_posterior_still_describes_its_own_history_after_others_follow():
    x = np.random.default_rng(0).random((60, 2))
    first = cgp.GP(cgp.kernels.RBF(0.3), 0.01).condition(x[:4], x[:4, 0]).on(x)
    before = first.cheapest_float_rung().bounds(), moments(first, [9], 30)
    for index in (20, 21):
        later = first.after(index, Fraction(7), Fraction(1, 100))
        assert moments(later, [index], 30)[index][0].low > 3
        assert later.cheapest_float_rung().bounds().mean_low[index] > 3
    assert np.array_equal(first.cheapest_float_rung().bounds(), before[0])
    assert moments(first, [9], 30) == before[1]


def test_no_data_give_the_prior():
    posterior = cgp.GP(cgp.kernels.RBF([1, 2], variance=3), 0, mean=lambda x: x.sum()).condition([], [])
    means, variances = posterior.predict([[1, 2], [3, 4]])
    assert [*means, *variances] == [cgp.Enclosure.point(value) for value in (3, 7, 3, 3)]
    assert (posterior.status, posterior.log_likelihood().magnitude) == ("complete", 0)


def test_a_posterior_can_be_pickled():
    posterior = cgp.GP(cgp.kernels.Matern(), 0.1).condition([0, 1], [1, 2])
    expected = posterior.log_likelihood()
    assert pickle.loads(pickle.dumps(posterior)).log_likelihood() == expected


@pytest.mark.parametrize(
    ("kernel", "noise", "y", "reason"),
    [
        (cgp.kernels.RBF(), -1, [0, 1], "negative-noise"),
        (cgp.kernels.RBF(), 1, [0, float("nan")], "not-finite"),
        (cgp.kernels.RBF(-1), 1, [0, 1], "invalid-kernel-parameter"),
        (cgp.kernels.RBF([1, 2]), 1, [0, 1], "size-mismatch"),
        (cgp.kernels.RBF() - cgp.kernels.RBF("0.5"), 1, [0, 1], "kernel-indefinite"),
    ],
)
def test_a_broken_model_gets_a_status(kernel, noise, y, reason):
    posterior = cgp.GP(kernel, noise).condition([0, 1], y)
    assert (posterior.status, posterior.reason) == ("inadmissible-model", reason)
    with pytest.raises(cgp.InputError, match="inadmissible-model"):
        posterior.predict([2])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda gp: gp.condition([0, 1], [0]), "one value for each of the 2 rows"),
        (lambda gp: gp.condition([[0, 1]], [0]).predict([0, 1]), "2 coordinates"),
        (lambda gp: cgp.GP(gp.kernel, [1, 2, 3]).condition([0, 1], [0, 0]), "noise_variance"),
        (lambda gp: cgp.GP(cgp.kernels.Matrix([[1]]), 0), "its own candidates"),
        (lambda gp: gp.condition([0], [0]).predict([1], digits=0), "digits"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(cgp.InputError, match=message):
        call(cgp.GP(cgp.kernels.RBF(), 1))


@pytest.mark.parametrize("length", [1e-200, "1e-400", 1e200])
@pytest.mark.parametrize("kind", ["RBF", "Matern", "Periodic", "ExpSineSquared"])
@pytest.mark.filterwarnings("error")
def test_an_extreme_length_scale_leaks_no_warning(kind, length):
    posterior = cgp.GP(getattr(cgp.kernels, kind)(lengthscale=length), 1).condition([0.25], [2])
    # The mean is 1 at the observation, and is nowhere larger.
    found = cgp.maximize(posterior, cgp.acquisitions.UCB(0), cgp.Box([0], [1]), budget=500, progress=False)
    assert 1 in found.value
    assert found.value.low > 0.99


@pytest.mark.parametrize("digits", [None, 15])
def test_earlier_questions_change_no_answer(digits):
    x = np.random.default_rng(0).random((130, 2))
    gp = cgp.GP(cgp.kernels.Matern() + cgp.kernels.Polynomial(), 0.01)
    used, fresh = (gp.condition(x[:10], x[:10, 0]) for _ in range(2))
    used.predict(x[10:70], digits)
    used.on(x[10:70]).after(0, Fraction(1), Fraction(1))
    found = used.predict(x[70:], digits)
    assert found == fresh.predict(x[70:], digits) == pickle.loads(pickle.dumps(found))
    assert found[0].midpoints().tolist() == pytest.approx([float(e.midpoint) for e in found[0]], rel=1e-15)


def test_without_observations_two_lists_of_points_share_one_width():
    prior = cgp.GP(cgp.kernels.Polynomial(), 1).condition([], [])
    assert prior.covariance([[1, 2]], [[3, 4]])[0][0] == cgp.Enclosure.point(Fraction(11))
    assert (prior.covariance([[1, 2]], []).shape, prior.covariance([], [[1, 2]]).shape) == ((1, 0), (0, 1))
    with pytest.raises(cgp.InputError, match="2 coordinates"):
        prior.covariance([[1, 2]], [[1, 2, 3]])


@pytest.mark.filterwarnings("error")
def test_digits_may_be_a_small_numpy_integer():
    posterior = cgp.GP(cgp.kernels.Polynomial(), 1).condition([1, 2], [1, 2])
    assert Fraction(5, 2) in posterior.predict([3], np.int8(100))[0][0]
    assert posterior.log_likelihood(np.int8(100)).width < Fraction(1, 10**99)
