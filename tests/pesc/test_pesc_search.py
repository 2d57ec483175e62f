import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from pesc_literal import problem, task

import certified_gp as cgp
from certified_gp import pesc

X = np.linspace(0, 1, 21)
F, C = 4 * (X - 0.75) ** 2 - 1, np.cos(7 * X) - X + 0.2
BEST = int(np.where(C >= 0, F, np.inf).argmin())


def search(noise="1e-4", f_oracle=F, c_oracle=C, **settings):
    """It starts from one infeasible observation."""
    objective = task([(10, F[10])], noise, kernel=cgp.kernels.Matern(2.5, 0.5), oracle=f_oracle)
    return problem(objective, [task([(10, C[10])], noise, 0.2, oracle=c_oracle)], X, **settings)


@pytest.mark.parametrize(("decoupled", "steps"), [(False, 9), (True, 16)])
def test_the_search_finds_the_best_feasible_candidate(decoupled, steps):
    seen = []
    result = pesc.run(search(steps=steps, decoupled=decoupled), on_step=seen.append)
    assert (result.status, result.recommendation.index) == ("complete", BEST)
    assert seen == list(result.trace)
    assert sum(result.evaluations) == (steps if decoupled else 2 * steps)
    for step in result.trace:
        assert step.y == tuple(Fraction((F, C)[k][step.index]) for k in step.tasks)
    document = result.to_dict()
    assert not document["certified"]
    assert "uncertified" in document["scope"]


@pytest.mark.parametrize("decoupled", [False, True])
def test_each_pick_has_the_highest_certified_score(decoupled):
    given = search("0.01", steps=4, decoupled=decoupled, samples=3, opening=0)
    tasks = [given.objective, *given.constraints]
    for step in pesc.run(given).trace:
        now = given.replace(objective=tasks[0], constraints=tasks[1:], minimizers=step.minimizers[0].indices)
        scores = pesc.score(now)
        assert step.score == pytest.approx(scores.total(step.tasks)[step.index], abs=1e-5)
        assert step.score == pytest.approx((scores.values if decoupled else scores.total()).max(), abs=1e-5)
        for k, y in zip(step.tasks, step.y, strict=True):
            tasks[k] = replace(tasks[k], initial=[*tasks[k].initial, (step.index, y)])


def test_python_oracles_give_the_run_of_their_tables():
    calls = []

    def cost(index, x):
        calls.append(index)
        return 4 * (x - 0.75) ** 2 - 1

    result = pesc.run(search(f_oracle=cost, steps=4))
    assert calls == result.indices == pesc.run(search(steps=4)).indices


def test_each_hyperparameter_sample_sees_an_observation_once():
    given = search(f_oracle={"type": "sequence", "values": [1, 2, 3]}, steps=3, samples=2)
    twice = replace(given.objective, hyperparameter_samples=[{}, {"noise_variance": 1}])
    result = pesc.run(given.replace(objective=twice))
    assert [step.y[0] for step in result.trace] == [1, 2, 3]
    assert len(result.trace[0].minimizers) == 2


def test_given_minimizers_serve_the_first_step_only():
    first, second = (step.minimizers[0] for step in pesc.run(search(steps=2, minimizers=[3])).trace)
    assert (first.indices, first.draws, len(second.indices)) == ((3,), 0, 10)


def test_a_failing_oracle_loses_nothing():
    answers = iter(C[:2])
    result = pesc.run(search(c_oracle=lambda index, x: next(answers), steps=5))
    assert (result.status, result.reason, len(result.trace)) == (
        "observation-unavailable",
        "oracle-raised",
        2,
    )
    assert isinstance(result.error, StopIteration)
    assert result.unobserved.y == (Fraction(F[result.unobserved.index]),)
    assert result.evaluations == [3, 2]


@pytest.mark.parametrize(
    ("oracle", "reason"), [(None, "oracle-unavailable"), (lambda index, x: math.nan, "oracle-not-finite")]
)
def test_an_unavailable_observation_names_the_pick(oracle, reason):
    result = pesc.run(search(f_oracle=oracle))
    assert (result.reason, result.trace) == (reason, ())
    assert result.unobserved.index == pesc.run(search(steps=1)).indices[0]


@pytest.mark.parametrize("decoupled", [False, True])
def test_without_noise_nothing_is_observed_twice(decoupled):
    objective, constraint = task([(0, 3)], 0, oracle=[3, 1, 2, 1]), task(noise=0, oracle=[1, -1, 0, -1])
    result = pesc.run(problem(objective, [constraint], [0, 1, 2, 1], decoupled=decoupled))
    seen = [(k, [0, 1, 2, 1][step.index]) for step in result.trace for k in step.tasks]
    assert len(set(seen)) == len(seen)
    assert (0, 0) not in seen
    assert (result.reason, result.recommendation.index) == ("minimizer-identified", 2)


def test_the_recommendation_needs_the_stated_confidence():
    # With no data the constraint is N(mean, 1): Φ(1.9) = 0.971 and Φ(2) = 0.977.
    given = problem(task(mean=[0, 1, 2]), [task(mean=[1.9, 2, 9])], [0, 1, 2], steps=0)
    assert pesc.run(given).recommendation.index == 1
    assert pesc.run(given.replace(confidence=0.97)).recommendation.index == 0
    assert pesc.run(given.replace(constraints=[task()])).recommendation is None
    assert pesc.run(given.replace(constraints=[])).recommendation.index == 0


def test_a_run_records_the_sampled_minimizers_for_which_ep_fails():
    # One constraint value serves all inputs, and only the lowest input leaves its cavity proper.
    objective = task([(1, -1)], "0.01", oracle=[0, -1, 0, 0, 0, 0, 0])
    given = problem(objective, [task(kernel=cgp.kernels.Constant(), oracle=[1] * 7)], steps=1, samples=30)
    assert pesc.score(given).reason == "improper-cavity"
    result = pesc.run(given)
    (step,) = result.trace
    (found,) = step.minimizers
    failing = {i for i in set(found.indices) if pesc.score(given.replace(minimizers=[i])).values is None}
    assert dict(found.left_out) == dict.fromkeys(failing, "improper-cavity")
    kept = [index for index in found.indices if index not in failing]
    assert f"EP failed for {30 - len(kept)} of 30 minimisers" in result.message
    assert step.score == pytest.approx(pesc.score(given.replace(minimizers=kept)).total().max(), abs=1e-5)
    assert pesc.run(given.replace(minimizers=found.indices)).reason == "improper-cavity"


def test_a_run_stops_when_ep_fails_for_every_minimizer():
    result = pesc.run(search(max_sweeps=1))
    assert (result.status, result.reason, result.trace) == (
        "acquisition-inconclusive",
        "ep-not-converged",
        (),
    )


def test_a_run_goes_on_while_feasibility_looks_hopeless():
    constraint = task([(10, -1)], "1e-8", 5, oracle=X - 1.5)
    result = pesc.run(problem(task(oracle=F), [constraint], X, steps=3))
    assert (result.reason, result.recommendation) == ("steps-taken", None)
    assert result.trace[-1].minimizers[0].stand_in


def toy(seed, noise, **settings):
    """The paper's toy problem on 225 candidates, with no initial data, and the index of its solution."""
    points = np.array([(a, b) for a in np.linspace(0, 1, 15) for b in np.linspace(0, 1, 15)])
    (a, b), source = points.T, np.random.default_rng(seed)
    values = np.array([a + b, np.sin(2 * np.pi * (a * a - 2 * b)) / 2 + a + 2 * b - 1.5, 1.5 - a * a - b * b])
    objective, *constraints = (
        task([], noise, length, oracle=lambda index, x, row=row: row[index] + noise**0.5 * source.normal())
        for row, length in zip(values, (1, 0.2, 1), strict=True)
    )
    feasible = np.where((values[1:] >= 0).all(axis=0), values[0], np.inf)
    given = problem(objective, constraints, points, decoupled=True, seed=seed, **settings)
    return given, np.flatnonzero(feasible <= feasible.min() + 1e-12)


@pytest.mark.parametrize("noise", [0, 1e-3])
@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 8))])
def test_a_decoupled_run_needs_no_initial_values_of_the_objective(seed, noise):
    given, solutions = toy(seed, noise, steps=50)
    result = pesc.run(given)
    assert result.recommendation.index in solutions
    assert [(step.rule, step.tasks) for step in result.trace[:3]] == [("opening", (0,))] * 3
    assert len(set(result.indices[:3])) == 3
    assert result.trace[3].rule == "score"
    assert "opening" in result.to_dict()["beyond_paper"]


def test_the_opening_counts_initial_values_and_can_be_turned_off():
    def rules(**settings):
        return [step.rule for step in pesc.run(search(steps=3, **settings)).trace]

    assert rules(decoupled=True) == ["opening", "opening", "score"]
    assert rules(decoupled=True, opening=0) == rules() == ["score"] * 3
