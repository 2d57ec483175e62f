import json
import math
import pickle
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from oracle_references import sound_backend

import certified_gp as cgp
from certified_gp import testing
from certified_gp.kernels.definitions import RBF, Matern, Matrix

# By hand: C = 3, so μ = (2, 1, 0) and v = (2/3, 5/3, 4). With b = 1 the scores are 2.816, 2.291 and 2.
TABLE = cgp.Problem(
    candidates=[0, 1, 2],
    kernel=Matrix([[2, 1, 0], [1, 2, 0], [0, 0, 4]]),
    noise_variance=1,
    horizon=1,
    coefficients=1,
    initial=[(0, 3)],
)
VARIANCES = [Fraction(2, 3), Fraction(5, 3), 4]
# The outer candidates tie exactly, by the Markov property, and no symmetry shows it.
HIDDEN_TIE = cgp.Problem(
    candidates=[0, 1, 2, 4, 5],
    kernel=Matern("1/2"),
    noise_variance=0,
    horizon=4,
    coefficients=1,
    initial=[(1, 1), (2, 0), (3, 1)],
    limits={"max_precision": 256},
)
CASE = testing.Case(x=[0, 1], y=[1, 2], candidates=[0.25, 0.5, 3], kernel=RBF(1), noise_variance=0.01)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CERTIFIED_GP_FAILURES", raising=False)


def replayed_failure(kind, assertion, *arguments, **options):
    """The failure, once its file is seen to give the same one."""
    with pytest.raises(kind) as first:
        assertion(*arguments, **options)
    with pytest.raises(kind) as again:
        testing.replay(first.value.path)
    # A file holds one case, and for a claim only the candidates at fault.
    one = (first.value.failures or [first.value])[0]
    before, after = (
        [line for line in str(e).splitlines() if "It is the worst" not in line] for e in (one, again.value)
    )
    assert before == after
    assert again.value.candidate == first.value.candidate
    return first.value


def test_an_exact_posterior_passes_with_no_tolerance_and_saves_nothing(tmp_path):
    testing.assert_posterior(TABLE, [2, 1, 0], VARIANCES, tolerance=0)
    assert not list(tmp_path.iterdir())


def test_the_boundary_of_the_tolerance_is_exact():
    testing.assert_posterior(TABLE, [2, "1.3", 0], tolerance="0.1")  # the scale is |y| = 3
    testing.assert_posterior(TABLE, variance=["2/3", "5/3", "4.4"], tolerance="0.1")
    hair = Fraction(1, 10**80)
    mean = [2, Fraction("1.3") + hair, 0]
    assert (
        replayed_failure(testing.Mismatch, testing.assert_posterior, TABLE, mean, tolerance="0.1").candidate
        == 1
    )
    with pytest.raises(testing.Mismatch, match="variance of candidate 2"):
        testing.assert_posterior(TABLE, variance=["2/3", "5/3", Fraction("3.6") - hair], tolerance="0.1")


def test_the_worst_candidate_is_named_with_its_figures():
    error = replayed_failure(testing.Mismatch, testing.assert_posterior, TABLE, [2.001, 1, 0.5], VARIANCES)
    assert error.candidate == 2
    for text in ("mean of candidate 2", "got       0.5", "error     0.5", "allowed   3e-9", "at least 2"):
        assert text in str(error)
    assert isinstance(error, AssertionError)
    assert pickle.loads(pickle.dumps(error)).path == error.path


@pytest.mark.parametrize("value", [math.nan, math.inf, -math.inf])
def test_a_value_that_is_not_finite_is_the_worst(value):
    mean = [1e300, value, 0]
    assert replayed_failure(testing.Mismatch, testing.assert_posterior, TABLE, mean).candidate == 1


def test_pointwise_sees_a_floor_that_the_prior_scale_hides():
    case = CASE.replace(candidates=[0, 3], noise_variance=1e-14)
    variance = sound_backend(case, floor=1e-10)[1]
    testing.assert_posterior(case, variance=variance)
    error = replayed_failure(testing.Mismatch, testing.assert_posterior, case, None, variance, pointwise=True)
    assert error.candidate == 0


def test_the_verdict_does_not_depend_on_the_units():
    for unit in (2.0**-200, 1.0, 2.0**200):
        case = CASE.replace(y=CASE.y * unit, kernel=RBF(1, variance=unit**2), noise_variance=0.01 * unit**2)
        mean, variance, pick = sound_backend(case)
        testing.assert_posterior(case, mean, variance)
        testing.assert_pick(case, pick)
        replayed_failure(testing.Mismatch, testing.assert_posterior, case, mean * (1 + 1e-7))
        replayed_failure(testing.Mismatch, testing.assert_pick, case, (pick + 1) % 3)


def test_a_claim_that_no_precision_settles_is_undecided():
    # The mean at the middle is exactly 0, which an enclosure cannot show.
    case = CASE.replace(x=[-1, 1], y=[-1, 1], candidates=[0])
    replayed_failure(testing.Undecided, testing.assert_posterior, case, [0], tolerance=0)
    testing.assert_posterior(case, [0], tolerance=1e-300)


def test_no_claim_passes_without_a_posterior():
    singular = CASE.replace(x=[0, 0], noise_variance=0)
    error = replayed_failure(testing.Mismatch, testing.assert_posterior, singular, [0, 0, 0], tolerance=1e9)
    assert "covariance-singular" in str(error)
    replayed_failure(testing.Mismatch, testing.assert_pick, TABLE.replace(noise_variance=-1), 0)
    replayed_failure(testing.Mismatch, testing.assert_backend, lambda case: ([0] * 3, [0] * 3), singular)
    close = CASE.replace(x=[0, 1e-4], noise_variance=0).problem.replace(limits={"max_precision": 16})
    replayed_failure(testing.Undecided, testing.assert_pick, close, 0)


def test_a_wrong_pick_names_the_best_and_the_shortfall():
    testing.assert_pick(TABLE, np.int64(0), tolerance=0)
    error = replayed_failure(testing.Mismatch, testing.assert_pick, TABLE, 2)
    assert error.candidate == 2
    assert "Candidate 0 has the best score" in str(error)
    assert f"shortfall {math.sqrt(2 / 3):.4f}" in str(error)
    testing.assert_pick(TABLE, 2, tolerance="0.8164965809277261")
    replayed_failure(testing.Mismatch, testing.assert_pick, TABLE, 2, tolerance="0.8164965809277260")


@pytest.mark.parametrize("pick", [-1, 3, 4, 99])
def test_a_pick_outside_the_candidates_fails(pick):
    assert "not the index" in str(replayed_failure(testing.Mismatch, testing.assert_pick, CASE, pick))


def test_any_maximiser_passes_unless_the_first_is_demanded():
    case = CASE.replace(x=[0], y=[0], candidates=[0.1, -1, 1])
    testing.assert_pick(case, 2, tolerance=0)
    testing.assert_pick(case, 1, least_index=True)
    error = replayed_failure(testing.Mismatch, testing.assert_pick, case, 2, least_index=True)
    assert "Candidate 1 is" in str(error)


def test_a_tie_that_is_not_proved_is_no_pass():
    for options in ({"tolerance": 0}, {"least_index": True}):
        error = replayed_failure(testing.Undecided, testing.assert_pick, HIDDEN_TIE, 0, **options)
        assert isinstance(error, cgp.UndecidedError)
    testing.assert_pick(HIDDEN_TIE, 4)


@pytest.mark.parametrize(
    ("changes", "best", "wrong"),
    [
        ({"minimize": True}, 2, 0),
        ({"no_repeats": True}, 1, 2),
        ({"selectable": 2, "coefficients": 10}, 1, 0),
        ({"mean": [0, 0, 1], "added_variance": [0, 0, 5]}, 2, 1),
        ({"horizon": 2, "coefficients": [None, 10]}, 2, 1),
        ({"coefficients": {"schedule": "gp-ucb"}}, 2, 1),
    ],
)
def test_a_problem_keeps_its_options_in_the_replay(changes, best, wrong):
    problem = TABLE.replace(**changes)
    testing.assert_pick(problem, best, least_index=True)
    assert f"Candidate {best} has" in str(
        replayed_failure(testing.Mismatch, testing.assert_pick, problem, wrong)
    )


def test_observations_replace_the_initial_data():
    testing.assert_posterior(TABLE, [0, 0, 4], [2, 2, "4/5"], observations=[(2, 5)], tolerance=0)
    testing.assert_pick(TABLE, 2, observations=[(2, 5)])


def test_the_file_stays_small_for_many_candidates():
    case = CASE.replace(candidates=np.linspace(-2, 3, 2001))
    mean, variance, _ = sound_backend(case)
    mean[1234] += 1e-6
    error = replayed_failure(testing.Mismatch, testing.assert_posterior, case, mean[:, None], variance)
    assert error.candidate == 1234
    assert error.path.stat().st_size < 1500


def test_where_failures_are_saved(tmp_path, monkeypatch):
    def saved(pick=2, **options):
        with pytest.raises(testing.Mismatch) as caught:
            testing.assert_pick(TABLE, pick, **options)
        return caught.value

    assert saved().path.parent.name == "certified-gp-failures"
    assert saved().path != saved(1).path
    monkeypatch.setenv("CERTIFIED_GP_FAILURES", "a/b")
    assert saved().path.resolve().parent == tmp_path / "a" / "b"
    assert saved(save_to="c").path.parent.name == "c"
    (tmp_path / "file").write_text("")
    assert "could not be saved" in str(saved(save_to="file/d"))


def test_a_sound_back_end_passes_the_bundled_cases():
    passed = testing.assert_backend(
        sound_backend, kernels=["Matern12", "polynomial"], max_observations=24, max_candidates=12
    )
    assert list(passed) == ["easy", "moderate", "hard"]
    assert sum(passed.values()) > 30


@pytest.mark.slow
def test_a_sound_back_end_passes_with_every_kernel():
    assert sum(testing.assert_backend(sound_backend, max_observations=20, max_candidates=20).values()) >= 400


def _in_float32(case):
    return tuple(values.astype(np.float32) for values in sound_backend(case)[:2])


def _with_noise_added(case):
    mean, variance, _ = sound_backend(case)
    return mean, variance + case.noise_variance


def _scored_by_variance(case):
    mean, variance, _ = sound_backend(case)
    return mean, variance, np.argmax(mean + case.coefficient * variance)


FAULTS = {
    "jitter": lambda case: sound_backend(case, jitter=1e-12),
    "floor": lambda case: sound_backend(case, floor=1e-15),
    "float32": _in_float32,
    "noise added": _with_noise_added,
    "no square root": _scored_by_variance,
    "prior mean ignored": lambda case: sound_backend(case.replace(prior_mean=0)),
    "one length scale": lambda case: sound_backend(
        case.replace(kernel={**case.kernel, "lengthscale": np.mean(case.kernel["lengthscale"])})
    ),
    "raises": lambda case: 1 / 0,
    "returns nothing": lambda case: None,
    "returns a covariance": lambda case: (sound_backend(case)[0], np.eye(len(case.candidates))),
}


@pytest.fixture(scope="module")
def bundled():
    cases = testing.default_cases("matern32", max_observations=6, max_candidates=18)
    return [case for case in cases if "mixed" in case.name and case.x.shape in ((6, 2), (6, 5))]


@pytest.mark.slow
@pytest.mark.parametrize("fault", FAULTS)
def test_the_bundled_cases_catch_a_faulty_back_end(fault, bundled):
    error = replayed_failure(testing.Mismatch, testing.assert_backend, FAULTS[fault], bundled)
    assert "Case matern32/" in str(error)
    assert isinstance(error.__cause__, ZeroDivisionError) == (fault == "raises")
    testing.replay(error.path, sound_backend)
    with pytest.raises(testing.Mismatch):
        testing.replay(error.path, FAULTS[fault])


def test_a_back_end_cannot_change_the_question():
    def rewrites(case):
        case.y *= 0
        case.kernel["variance"] = 2.0
        return sound_backend(case)

    replayed_failure(testing.Mismatch, testing.assert_backend, rewrites, CASE)
    assert (CASE.y.tolist(), CASE.kernel["variance"]) == ([1, 2], 1)


@pytest.mark.parametrize("size", [2, 70])
def test_the_condition_number_is_that_of_the_covariance(size):
    x = np.linspace(0, 1, size)
    covariance = np.exp(-((x[:, None] - x) ** 2) / 2) + 0.01 * np.eye(size)
    assert CASE.replace(x=x, y=x).condition == pytest.approx(np.linalg.cond(covariance, np.inf), rel=0.05)


def test_a_case_prints_as_the_code_that_makes_it():
    case = CASE.replace(kernel=RBF("0.1") * 2 + Matern(lengthscale=[3], dims=[0]))
    assert eval(repr(case), {"Case": testing.Case}).problem.to_dict() == case.problem.to_dict()
    assert case.problem.kernel.kernels[0].kernels[0].lengthscale == (Fraction(0.1),)


@pytest.mark.parametrize(
    ("misuse", "message"),
    [
        (lambda: testing.assert_posterior(CASE), "nothing to assert"),
        (lambda: testing.assert_posterior(CASE, [1, 2]), "each of 3 candidates"),
        (lambda: testing.assert_posterior(CASE, [1] * 5), "each of 3 candidates"),
        (lambda: testing.assert_posterior(CASE, [1] * 3, tolerance=math.inf), "tolerance"),
        (lambda: testing.assert_posterior(object(), [1]), "use audit"),
        (lambda: testing.assert_pick(CASE, 0.5), "whole number"),
        (lambda: testing.assert_pick(CASE, 0, tolerance=-1), "negative"),
        (lambda: testing.assert_pick(CASE, 0, tolerance=1, least_index=True), "no tolerance"),
        (lambda: testing.assert_pick(CASE, 0, observations=[]), "x and y"),
        (lambda: testing.assert_pick(TABLE.replace(coefficients=[1]), 0), "no coefficient"),
        (lambda: testing.assert_backend(sound_backend, []), "one or more"),
        (lambda: testing.assert_backend(sound_backend, kernels=[]), "not one of"),
        (lambda: testing.assert_backend(sound_backend, kernels="gaussian"), "not one of"),
        (lambda: testing.assert_backend(sound_backend, CASE, kernels="rbf"), "not both"),
        (lambda: testing.assert_backend(CASE), "not a function"),
        (lambda: CASE.replace(y=[1]), "each of the 2 rows"),
        (lambda: CASE.replace(y=[1, math.nan]), "finite"),
        (lambda: CASE.replace(x=[[0, 0], [1, 1]]), "2 columns"),
        (lambda: CASE.replace(candidates=[]), "at least one"),
        (lambda: CASE.replace(noise_variance=[1, 2, 3]), "one number, or one for each of the 2"),
        (lambda: CASE.replace(acquisition="kg"), "ucb, ei, pi"),
        (lambda: CASE.replace(dtype="float16"), "neither float64 nor float32"),
        (lambda: CASE.replace(dtype="float32", y=[1, 1e300]), "finite in float32"),
        (lambda: testing.assert_backend(sound_backend, kernel="rbf"), "not one of tolerance"),
        (lambda: testing.assert_backend(sound_backend, CASE, dtype="float32"), "not both"),
        (lambda: testing.assert_covariance(CASE, [1, 2, 3]), r"shape \(3, 3\)"),
        (lambda: testing.assert_covariance(TABLE, np.eye(3)), "not a certified_gp.testing.Case"),
        (lambda: testing.assert_gradients(CASE), "nothing to assert"),
        (lambda: testing.assert_log_likelihood(CASE, [1, 2]), "one number"),
        (
            lambda: testing.assert_log_likelihood(CASE, gradient={"nu": 1}),
            "lengthscale, variance, noise_variance",
        ),
        (lambda: testing.assert_log_likelihood(CASE, gradient={}), "one or more"),
        (lambda: CASE.replace(kernel={"type": "rbf", "scale": 1}), "no parameter 'scale'"),
        (lambda: CASE.replace(kernel=Matrix([[1]])), "Problem"),
    ],
)
def test_misuse_is_an_input_error(misuse, message):
    with pytest.raises(cgp.InputError, match=message):
        misuse()


def test_a_damaged_file_is_an_input_error():
    path = replayed_failure(testing.Mismatch, testing.assert_posterior, TABLE, [0, 0, 0]).path
    with pytest.raises(cgp.InputError, match="assert_backend"):
        testing.replay(path, sound_backend)
    whole = json.loads(path.read_text())
    damages = [{"format": "x"}, {"claim": {}}, {"claim": 3}, {"claim": None}, {"numbering": [1, 2, 3, 4]}]
    for damage in [*damages, {"claim": {**whole["claim"], "index": 7}}, {"kind": "backend"}]:
        path.write_text(json.dumps({**whole, **damage}))
        with pytest.raises(cgp.InputError, match=path.name):
            testing.replay(path)


def test_only_the_strategies_import_hypothesis():
    code = (
        "import sys; sys.modules['hypothesis'] = None\n"
        "from certified_gp import testing\n"
        "testing.assert_pick(testing.cases('rbf', max_observations=0)[0], 0)\n"
        "testing.strategies"
    )
    finished = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert finished.stderr.strip().endswith("pip install 'certified-gp[testing]'")
