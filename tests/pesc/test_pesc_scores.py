import json
import math
import pickle
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pesc_literal import WORKED_C, WORKED_F, WORKED_X, literal_scores, problem, task
from scipy import stats

import certified_gp as cgp
from certified_gp import pesc
from certified_gp.pesc import PescReason

K = cgp.kernels
REFERENCE_ERROR = Fraction(1, 10**38)
HALF_NORMAL = -math.log(1 - 2 / math.pi) / 2  # The score of a noiseless N(0, v) that is found to be ≥ 0.

CASES = {
    "worked": problem(minimizers=[4]),
    "no constraint": problem(constraints=[], minimizers=[4]),
    "x* observed": problem(minimizers=[2]),
    "repeats": problem(task([*WORKED_F, (2, "-0.4"), (2, "0.1")]), minimizers=[5]),
    "no data": problem(task(), [task()], minimizers=[1]),
    "own data": problem(
        task(WORKED_F[:2], mean="0.3"),
        [task([(3, "0.2"), (5, "-1")], "0.02", "0.3"), task(lengthscale="0.1", mean="-0.5")],
        minimizers=[1],
    ),
}


def assert_encloses(result, expected, width=Fraction(1, 10**12)):
    assert result.status is cgp.Status.COMPLETE, result.message
    for row, values in zip(result.enclosures, expected, strict=True):
        for enclosure, value in zip(row, values, strict=True):
            assert enclosure.low - REFERENCE_ERROR <= value <= enclosure.high + REFERENCE_ERROR
            assert enclosure.width <= width


def both(given):
    """The certified scores as doubles, once the float ones agree."""
    proved, rough = pesc.score(given), pesc.score(given, certify=False)
    assert (proved.reason, rough.reason) == ("scored", "scored"), (proved.message, rough.message)
    assert max(each.width for row in proved.enclosures for each in row) <= 1e-12
    np.testing.assert_allclose(rough.values, proved.values, atol=2e-5)
    return proved.values


@pytest.mark.parametrize("name", CASES)
def test_enclosures_hold_the_literal_scores(name):
    case = CASES[name]
    expected = literal_scores(case, case.minimizers[0])
    assert_encloses(pesc.score(case), expected, Fraction(1, 10**25))
    # Few bits make every radius count.
    assert_encloses(pesc.score(case.replace(max_precision=72)), expected)
    np.testing.assert_allclose(both(case), np.array(expected, dtype=float), atol=1e-15)


observations = st.lists(
    st.tuples(st.integers(0, 6), st.integers(-8, 8).map(lambda y: Fraction(y, 8))), max_size=4
)
tasks = st.builds(task, observations, st.sampled_from(["0.1", "0.5"]), st.sampled_from(["0.08", "0.2"]))


@pytest.mark.slow
@settings(max_examples=25)
@given(tasks, st.lists(tasks, max_size=2), st.integers(0, 6))
def test_random_problems_hold_the_literal_scores(objective, constraints, star):
    case = problem(objective, constraints, minimizers=[star])
    assert_encloses(pesc.score(case), literal_scores(case, star))


def test_the_worked_example_to_five_digits():
    x = np.array(WORKED_X, dtype=float)
    kernel = np.exp(-0.5 * ((x[:, None] - x) / 0.15) ** 2)
    seen = kernel[[0, 2, 6]]
    before = 1 - np.diag(seen.T @ np.linalg.solve(seen[:, [0, 2, 6]] + 0.1 * np.identity(3), seen))
    after = (before + 0.1) * np.exp(-2 * pesc.score(CASES["worked"]).values) - 0.1
    assert after[:, [1, 3, 5]].round(5).tolist() == [[0.46920, 0.24227, 0.33374], [0.52814, 0.24442, 0.34057]]


def test_a_negative_score_is_kept():
    assert pesc.score(CASES["worked"]).enclosures[1][0].high < 0


def test_scores_average_over_minimizers_and_hyperparameters():
    one, two = (both(problem(minimizers=[star])) for star in (4, 1))
    np.testing.assert_allclose(both(problem(minimizers=[4, 1, 4])), (2 * one + two) / 3, atol=1e-15)
    other = both(problem(task(WORKED_F, "0.3", "0.4"), minimizers=[4]))
    samples = [{}, {"kernel": K.RBF("0.4"), "noise_variance": "0.3"}]
    mixed = both(problem(task(WORKED_F, hyperparameter_samples=samples), minimizers=[4]))
    np.testing.assert_allclose(mixed, (one + other) / 2, atol=1e-15)


def test_any_subset_of_tasks_can_be_summed():
    result = pesc.score(CASES["own data"])
    np.testing.assert_array_equal(result.total(["objective", 2]), result.values[0] + result.values[2])
    np.testing.assert_array_equal(result.total(), result.values.sum(axis=0))
    parts = [row[3] for row in result.enclosures[1:]]
    assert result.enclosed_total([1, 2])[3] == cgp.Enclosure(
        sum(p.low for p in parts), sum(p.high for p in parts)
    )
    with pytest.raises(cgp.InputError, match="not a task"):
        result.total([3])
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_equal_candidates_are_one_input():
    candidates = [*WORKED_X, "0.65", "0.45", "0.55"]
    expected = both(problem(task([*WORKED_F, (2, "0")]), minimizers=[4]))[:, [*range(7), 4, 2, 3]]
    for star in (4, 7):
        found = both(problem(task([*WORKED_F, (8, "0")]), candidates=candidates, minimizers=[star]))
        np.testing.assert_allclose(found, expected, atol=1e-15)


def test_a_table_tells_equal_candidates_apart_only_if_their_rows_differ():
    table = K.Matrix([[1, 1, 0], [1, 1, 0], [0, 0, 1]])
    found = both(problem(task(kernel=table, noise=0), [], candidates=[0, 0, 0], minimizers=[0]))
    # f(2) − f(0) is cut at its mean. It explains half of f(2)'s variance.
    np.testing.assert_allclose(found, [[0, 0, -math.log(1 - 1 / math.pi) / 2]], atol=1e-15)


def test_values_seen_without_noise_are_exact_bounds():
    table = K.Matrix(np.identity(3))
    objective = task([(0, 0), (1, -5)], 0, kernel=table)
    constraint = task([(0, 0), (1, -1)], 0, kernel=table)
    found = both(problem(objective, [constraint], candidates=[0, 1, 2], minimizers=[2]))
    # c = 0 is feasible, so f* ≤ 0. The lower point is infeasible and bounds nothing.
    np.testing.assert_allclose(found, [[0, 0, HALF_NORMAL]] * 2, atol=1e-15)


def test_no_noise_is_the_limit_of_little_noise():
    none, little = (
        pesc.score(problem(task(WORKED_F, noise), [task(WORKED_C, noise)], minimizers=[4])).values
        for noise in (0, "1e-30")
    )
    np.testing.assert_allclose(none, little, atol=1e-13)
    assert not none[:, [0, 2, 6]].any()


def test_a_noiseless_tie_does_not_exclude_the_minimizer():
    assert both(problem(task([(0, "0.1"), (6, "0.1")], 0), [], minimizers=[6]))[0, 3] > 0


def test_an_objective_that_ignores_a_column_learns_nothing_from_it():
    objective = task([(1, 1)], kernel=K.RBF(1, dims=[0]))
    constraint = task(noise=0, kernel=K.Matrix(np.identity(2)))
    found = both(problem(objective, [constraint], candidates=[[0, 0], [0, 1]], minimizers=[0]))
    np.testing.assert_allclose(found, [[0, 0], [HALF_NORMAL, 0]], atol=1e-15)


def test_a_kernel_of_low_rank_makes_unobserved_values_certain():
    line = task([(1, 2)], 0, kernel=K.Polynomial(1))
    found = both(problem(line, [task(noise=0, kernel=K.Matrix(np.identity(3)))], [0, 1, 2], minimizers=[0]))
    np.testing.assert_allclose(found, [[0, 0, 0], [HALF_NORMAL, 0, 0]], atol=1e-15)


@pytest.mark.slow
@pytest.mark.parametrize("mean", [-8, -45, -100_000, -(10**9)])
def test_a_minimizer_far_in_the_tail(mean):
    result = pesc.score(problem(task(), [task(noise=0, mean=mean)], candidates=[0], minimizers=[0]))
    variance = stats.truncnorm(-mean, np.inf).var() if mean > -100 else mean**-2.0
    assert result.values[1, 0] == pytest.approx(-math.log(variance) / 2, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("mean", [-24, -26, -300, -(10**7)])
def test_float_scores_last_far_into_the_tail(mean):
    far_feasibility = problem(constraints=[task(WORKED_C, mean=mean)], minimizers=[4])
    far_optimality = problem(task([(0, mean)]), [], minimizers=[4])
    assert both(far_feasibility)[1, 4] > 0.8
    assert both(far_optimality)[0, 4] > 0.5


@pytest.mark.slow
def test_ep_gets_past_a_cavity_that_is_improper_on_the_way():
    case = problem(task([(0, "0.5"), (2, -1), (6, 0)]), [task(lengthscale=1)], minimizers=[1])
    assert_encloses(pesc.score(case), literal_scores(case, case.minimizers[0], step=0.5))


@pytest.mark.parametrize("unit", [Fraction(1, 10**200), Fraction(10**200)])
def test_certified_scores_do_not_depend_on_units(unit):
    def scaled(data):
        initial = [(index, Fraction(y) * unit) for index, y in data]
        return task(initial, unit**2 / 10, kernel=K.RBF("0.15", variance=unit**2))

    case = problem(scaled(WORKED_F), [scaled(WORKED_C)], minimizers=[4])
    np.testing.assert_allclose(pesc.score(case).values, pesc.score(CASES["worked"]).values, atol=1e-15)
    assert pesc.score(case, certify=False).reason is PescReason.FLOATS_INSUFFICIENT


def test_a_matern_of_general_order_works_in_floats_too():
    assert both(problem(task(WORKED_F, kernel=K.Matern("0.8", "0.2")), samples=2)).max() > 0


def test_close_candidates_get_more_precision():
    close = ["0.1", "0.45", Fraction(45, 100) + Fraction(1, 10**30)]
    case = problem(task([(0, 1)]), [], candidates=close, minimizers=[1])
    assert pesc.score(case).bits > 128
    short = pesc.score(case.replace(max_precision=128))
    assert (short.status, short.reason, short.enclosures) == (
        "acquisition-inconclusive",
        "proof-undecided",
        None,
    )


RANK_ONE = task([(1, -3)], kernel=K.Constant())
FAILURES = [
    (problem(minimizers=[7]), "inadmissible-model", "invalid-minimizers"),
    (problem(minimizers=[-1]), "inadmissible-model", "invalid-minimizers"),
    (problem(minimizers=[]), "inadmissible-model", "invalid-minimizers"),
    (problem(task(), [], candidates=[]), "inadmissible-model", "no-candidates"),
    (problem(constraints=[task(noise=-1)]), "inadmissible-model", "negative-noise"),
    (problem(task([(0, "nan")])), "inadmissible-model", "not-finite"),
    (problem(task(kernel=K.Matrix([[1, 2], [2, 1]])), [], [0, 1]), "inadmissible-model", "kernel-indefinite"),
    (problem(task([(0, 1), (0, 1)], 0)), "posterior-solve-unavailable", "covariance-singular"),
    (problem(task(WORKED_F, 0, kernel=K.Constant())), "posterior-solve-unavailable", "covariance-singular"),
    (problem(task(kernel=K.RBF(1, variance="1e400"))), "posterior-solve-unavailable", "floats-insufficient"),
    (problem(task(WORKED_F, 0), [], minimizers=[0]), "acquisition-inconclusive", "impossible-minimizer"),
    (problem(None, [task(WORKED_C, 0)], minimizers=[2]), "acquisition-inconclusive", "impossible-minimizer"),
    (problem(task(), [task([(0, -1)], 0)], [0]), "acquisition-inconclusive", "no-feasible-candidate"),
    (problem(minimizers=[4], max_sweeps=2), "acquisition-inconclusive", "ep-not-converged"),
    # One constraint value for all inputs: feasibility needs it positive, and optimality wants it negative.
    (problem(task([(1, -3)]), [RANK_ONE], minimizers=[4]), "acquisition-inconclusive", "improper-cavity"),
]


@pytest.mark.parametrize("certify", [True, False])
@pytest.mark.parametrize(("case", "status", "reason"), FAILURES)
def test_a_failure_is_a_status_with_no_scores(case, status, reason, certify):
    result = pesc.score(case, certify=certify)
    document = result.to_dict()
    assert (document["status"], document["reason"]) == (status, reason), result.message
    assert (document["scores"], document["certified"]) == (None, False)
    assert "is proved to lie" not in document["scope"]
    with pytest.raises(cgp.UndecidedError):
        result.total()


@pytest.mark.parametrize(
    ("changes", "text"),
    [
        ({"samples": 0}, "samples"),
        ({"samples": 10**9}, "limit"),
        ({"seed": -1}, "seed"),
        ({"confidence": "nan"}, "confidence"),
        ({"sampler": "thompson"}, "choose from"),
        ({"minimizers": [0.5]}, "minimizers"),
        ({"minimizers": 4}, "minimizers"),
        ({"minimizers": "12"}, "minimizers: give a list"),
        ({"constraints": None}, "constraints: give a list"),
        ({"decoupled": "false"}, "decoupled: give True or False"),
        ({"constraints": [{"kernel": 1}]}, "not a pesc.Task"),
        ({"constraints": [task(name="objective")]}, "same name"),
        ({"objective": task(hyperparameter_samples=[{"lengthscale": 1}])}, "some of the keys"),
        (
            {
                "objective": task(hyperparameter_samples=[{}]),
                "constraints": [task(hyperparameter_samples=[{}, {}])],
            },
            "same number",
        ),
    ],
)
def test_misuse_raises(changes, text):
    with pytest.raises(cgp.InputError, match=text):
        problem().replace(**changes)


def test_settings_are_stored_in_one_form_however_they_are_given():
    given = problem(task(WORKED_F, name=5), minimizers=np.array([4]), steps=0)
    given = given.replace(max_precision="128", numbers="binary64", decoupled=np.True_, description=7)
    scores, run = (json.loads(json.dumps(each(given).to_dict())) for each in (pesc.score, pesc.run))
    assert (scores["bits"], scores["numbers"], scores["tasks"][0]) == (128, "binary64", "5")
    assert (run["decoupled"], given.description) == (True, "7")


def test_too_many_sites_are_refused_before_any_work():
    many = problem(task([(i, 0) for i in range(1600)]), [], candidates=np.arange(1600.0), minimizers=[0])
    with pytest.raises(cgp.LimitError, match="certified scores"):
        pesc.score(many)
