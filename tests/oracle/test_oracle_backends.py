"""Whole back ends: the further quantities, EI and PI, float32, and what a failing run tells."""

import contextlib
import itertools
import json
import math
import pickle
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from oracle_references import EXAMPLE_SOURCE, backend_from, sound_backend
from scipy.stats import norm

import certified_gp as cgp
from certified_gp import testing
from certified_gp.testing.vectors import vector

RELEASED = Path(__file__).parent / "version-1"
CASE = testing.Case(
    x=[[0, 0], [1, 0.5]],
    y=[1, 2],
    candidates=[[0.25, 0], [0.5, 1], [3, 0]],
    kernel=cgp.kernels.RBF([1, 2]),
    noise_variance=[0.01, 0.2],
)
backend = backend_from(EXAMPLE_SOURCE)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("CERTIFIED_GP_FAILURES", str(tmp_path))


def failure(assertion, *arguments, kind=testing.Mismatch, **options):
    """The error, once its file is seen to fail alike."""
    with pytest.raises(kind) as first:
        assertion(*arguments, **options)
    with pytest.raises(kind) as again:
        testing.replay(first.value.path)
    assert str(again.value) in str(first.value)
    return first.value


def moved(values, place, step):
    values = np.array(values)
    values[place] += step
    return values


def test_each_assertion_passes_what_is_right_and_names_what_is_not():
    right = backend(CASE)
    gradient = right["log_likelihood_gradient"]
    testing.assert_covariance(CASE, right["covariance"])
    testing.assert_log_likelihood(CASE, [[right["log_likelihood"]]], gradient)
    testing.assert_gradients(CASE, right["mean_gradient"], right["variance_gradient"])
    testing.assert_log_improvement(CASE, right["log_ei"], right["log_pi"])
    for assertion, name, values, place, subject in [
        (testing.assert_covariance, "covariance", right["covariance"], (2, 1), "of candidates 2 and 1"),
        (testing.assert_log_likelihood, "value", right["log_likelihood"], (), "log marginal likelihood"),
        (
            testing.assert_gradients,
            "mean",
            right["mean_gradient"],
            (2, 1),
            "mean of candidate 2 along column 1",
        ),
        (testing.assert_gradients, "variance", right["variance_gradient"], (1, 0), "1 along column 0"),
        (testing.assert_log_improvement, "ei", right["log_ei"], 1, "log EI of candidate 1"),
        (testing.assert_log_improvement, "pi", right["log_pi"], 2, "log PI of candidate 2"),
    ]:
        for step in (1e-8, math.nan, -math.inf):
            error = failure(assertion, CASE, **{name: moved(values, place, step)})
            assert f"{subject} is wrong" in str(error)
    wrong = {"noise_variance": moved(gradient["noise_variance"], 1, 1e-9)}
    assert "in noise_variance[1] is wrong" in str(
        failure(testing.assert_log_likelihood, CASE, gradient=wrong)
    )


def test_a_value_that_no_precision_settles_is_undecided():
    # By symmetry the slope at the middle is exactly 0, which an enclosure cannot show.
    case = testing.Case(x=[-1, 1], y=[1, 1], candidates=[0], kernel=cgp.kernels.RBF(), noise_variance=0.1)
    failure(testing.assert_gradients, case, [0], tolerance=0, kind=testing.Undecided)
    testing.assert_gradients(case, [0], tolerance=1e-100)


def test_a_score_of_exactly_zero_has_the_logarithm_minus_infinity():
    case = CASE.replace(candidates=CASE.x, noise_variance=0, best=1.5)
    testing.assert_log_improvement(case, [-math.inf, math.log(0.5)], [-math.inf, 0])
    testing.assert_log_improvement(case, pi=[-math.inf, 0], tolerance=0)
    assert "true      -inf" in str(failure(testing.assert_log_improvement, case, [-40, math.log(0.5)]))


@pytest.mark.parametrize("rule", ["ei", "pi"])
def test_a_pick_is_judged_where_every_score_underflows(rule):
    case = CASE.replace(acquisition=rule, best=100)
    scores = backend(case)[f"log_{rule}"]
    assert (scores.argmax(), np.exp(scores).max()) == (2, 0)
    testing.assert_pick(case, 2)
    testing.assert_pick(case, 2, least_index=True)
    shortfall = scores[2] - scores[1]
    testing.assert_pick(case, 1, tolerance=shortfall * 1.000001)
    failure(testing.assert_pick, case, 1, tolerance=shortfall * 0.999999)
    assert "in the natural logarithm" in str(failure(testing.assert_pick, case, 0))
    assert failure(testing.assert_backend, lambda case: {"pick": 0}, case).quantities == ("pick",)
    assert "not the index" in str(failure(testing.assert_backend, lambda case: {"pick": 3}, case))
    testing.assert_backend(lambda case: {"pick": 2}, case, tolerance=0)
    assert vector(case)["picks"] == {"first_maximiser": 2, "maximisers": [2], "acceptable": [2]}


def test_a_pick_whose_score_is_zero_is_not_excused():
    case = CASE.replace(candidates=[[0, 0], [3, 0]], noise_variance=0, acquisition="ei")
    assert "infinite" in str(failure(testing.assert_pick, case, 0, tolerance=1e9))
    failure(testing.assert_backend, lambda case: {"pick": 0}, case)


def test_a_saved_pick_keeps_the_value_to_improve_on():
    # The best prior mean is that of a candidate that cannot be picked. Without it, candidate 0 would lead.
    problem = cgp.Problem(
        candidates=[0, 1, 2],
        kernel=cgp.kernels.Matrix(np.diag([1, 4, 1])),
        mean=[0, -1, 9],
        selectable=2,
        noise_variance=1,
        horizon=5,
        acquisition="pi",
    )
    testing.assert_pick(problem, 1)
    assert "Candidate 1 has the best" in str(failure(testing.assert_pick, problem, 0))


def test_a_failing_run_reports_every_failing_case():
    cases = [CASE.replace(name=name, noise_variance=0.1) for name in ("sound", "wrong", "raises", "misspelt")]

    def faulty(case):
        mean, variance, _ = sound_backend(case)
        answers = {"sound": (mean, variance), "wrong": (-mean, -variance), "misspelt": {"means": mean}}
        return answers[case.name]

    error = failure(testing.assert_backend, faulty, cases)
    assert [(item.case, item.quantities) for item in error.failures] == [
        ("wrong", ("mean", "variance")),
        ("raises", ("answer",)),
        ("misspelt", ("answer",)),
    ]
    for text in ("3 of 4 cases", "wrong: mean, variance", "raises: The back end raised KeyError", "'means'"):
        assert text in str(error)
    for item in pickle.loads(pickle.dumps(error)).failures:
        testing.replay(item.path, sound_backend)


def test_a_case_that_is_changed_in_place_is_judged_as_it_now_is():
    case = CASE.replace()
    before = backend(case)
    testing.assert_backend(lambda _: before, case)
    case.kernel["lengthscale"][0] = 3.0
    failure(testing.assert_backend, lambda _: before, case)
    assert pickle.loads(pickle.dumps(case)).to_dict() == case.to_dict()


@pytest.mark.parametrize("case", testing.default_cases("rbf", max_observations=0))
def test_a_case_is_a_named_pytest_parameter(case, request):
    assert request.node.name.endswith(f"[{case.name}]")
    testing.assert_backend(backend, case)


def test_a_float32_case_holds_the_numbers_that_a_float32_back_end_sees():
    cases = testing.cases("matern32", dtype=np.float32, max_observations=8, max_candidates=20)
    assert len(cases) > 15
    for case in cases:
        numbers = [case.noise_variance, case.prior_mean, case.kernel["variance"], case.best, case.xi]
        assert np.float32(numbers).tolist() == numbers
        assert case.x.dtype == case.y.dtype == case.candidates.dtype == np.float32
        assert Fraction(1, 10**5) <= case.tolerance <= Fraction(1, 100)
    far = [case for case in cases if len(case.x) > 1 and abs(case.x).min() > 1000 * np.ptp(case.x)]
    case = next(case for case in far if len(case.candidates) > 1)
    # Rounding merges no candidates. The first is there twice, and two are observed points, perhaps equal.
    assert len(np.unique(case.candidates, axis=0)) >= len(case.candidates) - 2
    mean, variance, pick = sound_backend(case)
    testing.assert_posterior(case, np.float32(mean), np.float32(variance))
    testing.assert_pick(case, pick)
    failure(testing.assert_backend, lambda case: (np.float16(mean) * 1.01, variance), case)


@pytest.mark.slow
def test_the_sizes_of_the_bundled_cases():
    for dtype in ("float64", "float32"):
        every, default = testing.cases("rbf", dtype=dtype), testing.default_cases("rbf", dtype=dtype)
        assert max(len(case.y) for case in every) > 800
        assert max(case.x.shape[1] for case in default) == 20
        assert sorted(len(case.y) for case in default)[-2:] == [132, 264]
        # A back end that takes one noise variance and picks by UCB gets nothing else, unless it asks.
        assert {(type(case.noise_variance), case.acquisition) for case in every} == {(float, "ucb")}


@pytest.mark.parametrize("path", sorted(RELEASED.glob("*.failure.json")), ids=lambda path: path.name)
def test_a_failure_of_the_first_release_replays(path):
    saved = json.loads(path.read_text())
    with pytest.raises(testing.Mismatch) as caught:
        testing.replay(path)
    assert str(caught.value).splitlines()[0] == saved["message"].splitlines()[0]
    if saved["kind"] == "backend":
        testing.replay(path, sound_backend)


def holds(new, old):
    return all(holds(new[key], old[key]) for key in old) if isinstance(old, dict) else new == old


def test_a_vector_of_the_first_release_only_gains_keys():
    for old in json.loads((RELEASED / "vectors.json").read_text())["vectors"]:
        new = vector(testing.Case(**old["case"], name=old["name"]))
        assert holds(new, old)
        assert new["case"] == old["case"]


@pytest.mark.parametrize("rule", ["ei", "pi"])
@pytest.mark.parametrize("best", [0, 2.5])
def test_a_pick_passes_just_when_the_allowed_errors_could_make_it_the_best(rule, best):
    """The reference tries every corner of the errors. The last candidate is a copy of the first."""
    points = [[0.25, 0], [0.5, 1], [3, 0], [1, 0.5], [0.9, 0.4], [1.5, 0.5], [0.25, 0]]
    case, verdicts = CASE.replace(candidates=points, acquisition=rule, best=best), set()
    right = backend(case)
    scale = float(f"{max(2, best, *right['mean']):.3g}")
    for tolerance in (1e-9, 0.003, 0.03, 0.2):
        corners = []
        for by_mean, by_variance in itertools.product((-tolerance, tolerance), repeat=2):
            gain = right["mean"] + by_mean * scale - best
            s = np.sqrt(np.maximum(right["variance"] + by_variance, 1e-200))
            score = norm.cdf(gain / s) if rule == "pi" else gain * norm.cdf(gain / s) + s * norm.pdf(gain / s)
            corners.append(score)
        for pick in range(len(points)):
            passes = np.max(corners, axis=0)[pick] * math.exp(2 * tolerance) >= np.min(corners, axis=0).max()
            verdicts.add((tolerance, bool(passes)))
            with (
                contextlib.nullcontext() if passes else pytest.raises(testing.Mismatch, match="pick's favour")
            ):
                testing.assert_backend(lambda _: {"pick": pick}, case, tolerance=tolerance)  # noqa: B023
    assert {(1e-9, False), (1e-9, True), (0.03, False), (0.2, True)} <= verdicts
