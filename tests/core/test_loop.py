"""Oracles, selectors, validation and the cost of a step."""

import math
import pickle
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import flint
import literal
import numpy as np
import pytest

import certified_gp as cgp
from certified_gp import kernels
from certified_gp.kernels import entries
from certified_gp.numbers.arithmetic.ball_factor import BallFactor


def problem(**changes):
    arguments = {
        "candidates": np.linspace(0, 1, 9),
        "kernel": kernels.Matern(nu=2.5, lengthscale=0.3),
        "noise_variance": 0.01,
        "horizon": 4,
        "coefficients": 2,
    }
    return cgp.Problem(**{**arguments, **changes})


def bump(index, x):
    return math.sin(5 * x)


def test_the_oracle_is_called_once_a_step_even_when_precision_rises():
    calls = []
    hard = problem(
        candidates=[0, 1e-30, 1, 2], noise_variance=0, initial=[(0, 0), (1, 1e-30)], no_repeats=True
    )
    result = cgp.run(hard, lambda index, x: calls.append((index, x)) or x)
    assert result.status == "complete"
    assert calls == [(index, [0, 1e-30, 1, 2][index]) for index in result.indices[2:]]
    assert result.state_rung not in ("float64", "ball-128")


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (lambda: None, "oracle-unavailable"),
        (lambda: math.nan, "oracle-not-finite"),
        (lambda: np.float32("inf"), "oracle-not-finite"),
        (lambda: [1, 2], "oracle-not-finite"),
        (lambda: 1j, "oracle-not-finite"),
        (lambda: 1 / 0, "oracle-raised"),
    ],
)
def test_a_failing_oracle_keeps_the_trace_and_the_delta(answer, reason):
    answers = iter([lambda: 0.5, answer])
    result = cgp.run(problem(), lambda index, x: next(answers)())
    assert (result.status, result.reason) == ("observation-unavailable", reason)
    assert (result.trace, result.deltas, result.state.t) == (((0, Fraction(1, 2)),), [0, 0], 1)
    assert isinstance(result.error, ZeroDivisionError) == (reason == "oracle-raised")
    assert cgp.check(result.certificate()).exit_code == 0


def test_callbacks_and_threads_cannot_disturb_the_precision():
    def meddling(index, x):
        flint.ctx.prec = 7
        return bump(index, x)

    expected = cgp.run(problem(), bump, digits=30, backend="ball").to_dict()
    before = flint.ctx.prec
    try:
        assert cgp.run(problem(), meddling, digits=30, backend="ball").to_dict() == expected
    finally:
        flint.ctx.prec = before
    with ThreadPoolExecutor(4) as pool:
        runs = list(
            pool.map(lambda digits: cgp.run(problem(), bump, digits=digits, backend="ball"), [30, 300] * 4)
        )
    assert all(result.to_dict() == expected for result in runs[::2])
    assert flint.ctx.prec == before


def test_a_python_selector_gets_certified_deltas():
    greedy = cgp.run(problem(), bump, selector=lambda view: np.argmax(view.mean))
    document = {**problem().to_dict(), "candidates": [Fraction(x) for x in np.linspace(0, 1, 9)]}
    for step in greedy.steps:
        truth = literal.shortfalls(document, list(greedy.trace[: step.t]))[step.index]
        assert truth <= step.delta <= truth * Fraction(1001, 1000)
    assert max(greedy.deltas) > 1
    assert cgp.check(greedy.certificate()).exit_code == 0


@pytest.mark.parametrize(
    "selector", [lambda view: 9, lambda view: -1, lambda view: 0.5, lambda view: None, len]
)
def test_a_selector_without_a_usable_pick_is_inconclusive(selector):
    result = cgp.run(problem(), bump, selector=selector)
    assert (result.status, result.reason, result.deltas) == ("acquisition-inconclusive", "no-usable-pick", [])
    assert result.state.t == 0
    assert cgp.check(result.certificate()).exit_code == 0


@pytest.mark.parametrize(("tolerance", "reason"), [("1/3", "horizon-reached"), (1 / 3, "tolerance-exceeded")])
def test_a_shortfall_equal_to_the_tolerance_is_within_it(tolerance, reason):
    replay = cgp.selectors.Replay([0], tolerance)
    result = cgp.run(problem(candidates=[0, 1], mean=[0, "1/3"], horizon=1, selector=replay), bump)
    assert result.reason == reason
    assert cgp.check(result.certificate()).exit_code == 0


def test_an_open_tie_names_its_candidates_and_the_approximate_selector_passes_it():
    markov = problem(
        candidates=range(6),
        kernel=kernels.Matern(nu=0.5),
        noise_variance=0,
        horizon=5,
        initial=[(0, 1), (2, 1), (4, 1), (5, 0)],
        limits={"max_precision": 256},
    )
    result = cgp.run(markov, bump)
    assert (result.reason, result.stop.contenders) == ("comparison-undecided", (1, 3))
    assert 0 < result.stop.refused.delta < Fraction(1, 10**12)
    passed = cgp.run(markov, bump, selector={"type": "approximate", "tolerance": "1e-9"})
    assert (passed.status, passed.indices[-1]) == ("complete", 1)


def test_a_whole_period_away_is_a_singular_repeat():
    periodic = problem(
        candidates=[0, "0.3", "1.3"],
        kernel=kernels.Periodic(),
        noise_variance=0,
        initial=[(0, 0), (1, 1), (2, 1)],
    )
    result = cgp.run(periodic)
    assert (result.reason, result.state) == ("covariance-singular", None)
    assert (result.witness.indices, result.witness.vector) == ((1, 2), (-1, 1))


def test_an_additive_kernel_is_singular_on_a_rectangle():
    corners = [[0, 0], [0, 1], [2, 0], [2, 1]]
    kernel = kernels.RBF(dims=[0]) + kernels.Matern(dims=[1])
    result = cgp.run(
        problem(candidates=corners, kernel=kernel, noise_variance=0, initial=enumerate([0, 1, 2, 3]))
    )
    assert (result.reason, result.witness.vector) == ("covariance-singular", (1, -1, -1, 1))


def test_a_near_tie_behind_a_symmetry_is_settled_by_precision():
    """The far site breaks the mirror symmetry of the two near ones by about exp(-800)."""
    near = problem(
        candidates=[-2, 2, -1, 1, 41], kernel=kernels.RBF(), initial=[(2, 1), (3, 1), (4, 1)], selectable=2
    )
    result = cgp.run(near, bump)
    assert result.indices[3] == 1
    assert cgp.check(result.certificate()).exit_code == 0


def test_steps_are_incremental(monkeypatch):
    evaluations, appended = Counter(), Counter()
    formula, append = entries.formula, BallFactor.append

    def counting_formula(*arguments):
        entry = formula(*arguments)
        return lambda i, j: evaluations.update([(min(i, j), max(i, j))]) or entry(i, j)

    monkeypatch.setattr(entries, "formula", counting_formula)
    monkeypatch.setattr(
        BallFactor, "append", lambda self, row: appended.update([len(row)]) or append(self, row)
    )
    points = np.random.default_rng(1).random((30, 2))
    result = cgp.run(problem(candidates=points, horizon=12), lambda index, x: x[0], backend="ball")
    assert result.status == "complete"
    assert appended == Counter(range(1, 13))
    assert max(count for (i, j), count in evaluations.items() if i != j) == 1


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"candidates": []}, "no-candidates"),
        ({"horizon": 2.5}, "invalid-horizon"),
        ({"horizon": math.inf}, "invalid-horizon"),
        ({"horizon": 0, "initial": [(0, 1)]}, "too-much-initial-data"),
        ({"candidates": [0, math.nan]}, "not-finite"),
        ({"mean": math.inf}, "not-finite"),
        ({"kernel": kernels.RBF(math.nan)}, "not-finite"),
        ({"kernel": kernels.Polynomial(math.inf)}, "not-finite"),
        ({"coefficients": [math.nan, 1, 1, 1], "initial": [(0, 1)]}, "not-finite"),
        ({"initial": [(9, 1)]}, "site-not-a-candidate"),
        ({"initial": [(-1, 1)]}, "site-not-a-candidate"),
        ({"initial": [{"x": ["0.1"], "y": 1}]}, "site-not-a-candidate"),
        ({"mean": [1, 2]}, "size-mismatch"),
        ({"kernel": kernels.RBF([1, 2])}, "size-mismatch"),
        ({"kernel": kernels.RBF(dims=[1])}, "size-mismatch"),
        ({"kernel": kernels.Matrix([[1]])}, "size-mismatch"),
        ({"kernel": kernels.RBF(0)}, "invalid-kernel-parameter"),
        ({"kernel": kernels.Matern(nu=0)}, "invalid-kernel-parameter"),
        ({"kernel": kernels.Polynomial(1.5)}, "invalid-kernel-parameter"),
        ({"noise_variance": "-1e-999"}, "negative-noise"),
        ({"coefficients": [1, None, 1, 1]}, "invalid-coefficient"),
        ({"coefficients": {"beta": -1}}, "invalid-coefficient"),
        ({"coefficients": {"schedule": "gp-ucb", "delta": 1}}, "invalid-coefficient"),
        ({"kernel": -1 * kernels.RBF()}, "kernel-indefinite"),
        ({"kernel": kernels.Polynomial(1, -1)}, "kernel-indefinite"),
        ({"kernel": lambda x, z: x}, "kernel-not-symmetric"),
    ],
)
def test_each_broken_rule_has_its_reason(changes, reason):
    result = cgp.run(problem(**changes), lambda index, x: pytest.fail("the oracle was called"))
    assert (result.status, result.reason) == ("inadmissible-model", reason)
    assert (result.trace, result.deltas, result.state) == ((), [], None)
    assert cgp.check(result.certificate()).exit_code == 0


@pytest.mark.parametrize(
    "attempt",
    [
        lambda: problem(horizon=10**9),
        lambda: problem(noise_variance="1e10000000"),
        lambda: problem(limits={"max_precision": 10**12}),
        lambda: kernels.Polynomial(10**9),
        lambda: kernels.Matern(nu=10**9),
        lambda: math.prod([kernels.RBF() + kernels.Matern()] * 20),
        lambda: cgp.Candidates.grid(*[range(1000)] * 4),
        lambda: cgp.run(problem(), digits=10**7),
        lambda: cgp.run(problem(candidates=["1e3000"], kernel=kernels.Polynomial(64))),
    ],
)
def test_input_past_a_limit_is_refused(attempt):
    with pytest.raises(cgp.LimitError):
        attempt()


@pytest.mark.parametrize("lengthscale", ["1e-6", "1e-3000"])
def test_vanishing_kernel_values_print_with_a_positive_upper_bound(lengthscale):
    tiny = problem(candidates=[0, 1], kernel=kernels.RBF(lengthscale), horizon=1, initial=[(0, 1)])
    low, high = map(Fraction, cgp.run(tiny, digits=15).to_dict()["state"]["mean"][1])
    assert low <= 0 < high < Fraction(1, 10**30)


def test_functions_are_tabulated_and_fractions_stay_exact():
    thirds = [Fraction(1, 3), Fraction(2, 3)]
    brownian = problem(candidates=thirds, kernel=min, mean=lambda x: x * x, noise_variance=0, horizon=1)
    result = cgp.run(brownian, lambda index, x: x)
    assert result.trace == ((1, Fraction(2, 3)),)
    assert result.to_dict()["state"] == {
        "t": 1,
        "mean": [["2/9", "2/9"], ["2/3", "2/3"]],
        "variance": [["1/6", "1/6"], ["0", "0"]],
    }


def test_replicates_are_averaged_and_the_result_says_so():
    pool = problem(candidates=[0, 1, 0, 0], oracle=[1, 9, 2, None], horizon=1, average_replicates=True)
    result = cgp.run(pool)
    assert result.trace == ((0, Fraction(3, 2)),)
    assert result.to_dict()["extensions"] == ["average_replicates"]
    assert cgp.check(result.certificate()).exit_code == 0


def test_results_can_be_pickled():
    result = cgp.run(problem(), bump, digits=20)
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


def test_results_of_a_local_function_can_be_pickled():
    result = cgp.run(problem(), lambda index, x: x, selector=lambda view: 0)
    assert pickle.loads(pickle.dumps(result)).certificate() == result.certificate()


def test_the_exact_back_end_refuses_a_transcendental_kernel():
    with pytest.raises(cgp.InputError, match="rational"):
        cgp.run(problem(), backend="exact")


def test_equal_priors_tie_at_the_start_without_higher_precision():
    for mean, first in ((np.zeros(9), 0), ([0, 1, 0, 1, 1, 0, 0, 0, 1], 1)):
        step = cgp.run(problem(mean=mean)).steps[0]
        assert (step.index, step.rung in ("prior", "float64")) == (first, True)
