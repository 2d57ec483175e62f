"""Runs without noise, and data that doubles cannot solve for."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from pesc_literal import WORKED_F, problem, task
from scipy import stats

import certified_gp as cgp
from certified_gp import pesc
from certified_gp.pesc.approx_doubt import doubt_about
from certified_gp.pesc.approx_scores import FloatModels
from certified_gp.pesc.tasks import admitted

K = cgp.kernels
X = [Fraction(i, 40) for i in range(41)]
slow = pytest.mark.slow


def line(threshold, noise=0, kernel=None, **settings):
    """Minimise x subject to x ≥ threshold."""
    kernel = kernel or K.RBF("0.3")
    margin = [x - Fraction(threshold) for x in X]
    objective, constraint = (task(noise=noise, kernel=kernel, oracle=values) for values in (X, margin))
    return problem(objective, [constraint], X, **settings)


def posteriors(given):
    models = FloatModels(given, admitted(given))
    return models, models.posteriors(models.sets[0])


@pytest.mark.parametrize("decoupled", [False, True])
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=slow) for seed in range(1, 5))])
def test_a_run_stops_once_the_minimizer_is_identified(seed, decoupled):
    result = pesc.run(line("0.39", seed=seed, decoupled=decoupled, steps=40))
    assert (result.status, result.reason) == ("complete", "minimizer-identified")
    assert result.recommendation.index == 16
    assert "candidate 16" in result.message
    assert sum(result.evaluations) <= 16


@pytest.mark.parametrize(("threshold", "best"), [("0.4", 16), ("0.400000000001", 17), ("0.399999999999", 16)])
def test_a_constraint_within_rounding_of_zero_is_observed(threshold, best):
    result = pesc.run(line(threshold, steps=30))
    assert (result.reason, result.recommendation.index) == ("minimizer-identified", best)
    assert 16 in result.indices


@pytest.mark.parametrize(("threshold", "best"), [("0.4", 16), (Fraction(2, 5) + Fraction(1, 10**30), 17)])
def test_a_value_that_the_model_fixes_is_looked_up_and_not_observed(threshold, best):
    result = pesc.run(line(threshold, kernel=K.Polynomial(1, 1)))
    assert (result.reason, result.recommendation.index) == ("minimizer-identified", best)
    assert result.evaluations == [2, 2]


@slow
@pytest.mark.parametrize(
    ("threshold", "reason"), [(1, "minimizer-identified"), ("1.000000000001", "no-feasible-candidate")]
)
def test_feasibility_is_not_given_up_on_a_rounding_error(threshold, reason):
    assert pesc.run(line(threshold, kernel=K.RBF(3), steps=41)).reason == reason


def test_with_noise_a_run_goes_on_with_what_is_most_in_doubt():
    result = pesc.run(line("0.39", "1e-9", steps=14))
    assert (result.reason, result.recommendation.index) == ("steps-taken", 16)
    assert result.trace[-1].score < 1e-9
    assert result.indices[-1] in (15, 16, 17)


def test_the_doubt_bounds_the_share_of_draws_with_another_minimizer():
    means = np.array([[0, 2.5, 3, -1], [2.5, -0.5, 1, -2.5]])
    objective, constraint = (task(kernel=K.Matrix(np.identity(4)), mean=row) for row in means)
    found = doubt_about(0, posteriors(problem(objective, [constraint], range(4)))[1]).probability
    f, c = means[:, None] + np.random.default_rng(0).standard_normal((2, 10**5, 4))
    share = np.mean(np.where(c >= 0, f, np.inf).argmin(axis=1) != 0)
    # A factor above a half counts as 1.
    rivals = stats.norm.cdf(np.array([-2.5, -3]) / 2**0.5) @ [stats.norm.cdf(-0.5), 1] + stats.norm.cdf(-2.5)
    assert share < found == pytest.approx(rivals + stats.norm.cdf(-2.5))


def test_a_posterior_too_ill_conditioned_for_doubles_comes_from_a_higher_rung():
    seen = range(20)
    given = problem(task([(i, X[i] ** 2) for i in seen], 0, "0.3"), [], X, samples=1)
    models, (found,) = posteriors(given)
    with mp.workdps(80):
        kernel = mp.matrix([[mp.exp(-((mp.mpf(i - j) / 12) ** 2) / 2) for j in range(41)] for i in seen])
        weights = kernel[:, :20] ** -1 * kernel
        mean = [float(sum(weights[i, j] * (mp.mpf(i) / 40) ** 2 for i in seen)) for j in range(41)]
        variance = [float(1 - sum(weights[i, j] * kernel[i, j] for i in seen)) for j in range(41)]
    np.testing.assert_allclose(found.mean, mean, atol=1e-12)
    np.testing.assert_allclose(found.variance, variance, atol=1e-14)
    generator, (basis,) = np.random.default_rng(0), models.bases(models.sets[0])
    draws = found.departures(lambda: basis.draw(4000, generator), 4000, generator)
    np.testing.assert_allclose(draws.var(axis=0), variance, rtol=0.1, atol=3e-13)


def test_scores_need_no_noise_however_long_the_lengthscale():
    assert pesc.score(problem(task(WORKED_F, 0, "1e6"), samples=2), certify=False).reason == "scored"


@slow
@pytest.mark.parametrize("decoupled", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_the_toy_problem_without_noise_is_solved(seed, decoupled):
    candidates = cgp.Candidates.grid(X, X)
    x1, x2 = candidates.points.nearest.T
    wave = 0.5 * np.sin(2 * np.pi * (x1**2 - 2 * x2))
    values = np.array([x1 + x2, wave + x1 + 2 * x2 - 1.5, 1.5 - x1**2 - x2**2])
    start = np.random.default_rng(seed).choice(len(x1), 3, replace=False).tolist()
    objective, *constraints = (
        task([(i, row[i]) for i in start], 0, length, oracle=row)
        for length, row in zip((1, 0.2, 1), values, strict=True)
    )
    result = pesc.run(problem(objective, constraints, candidates, seed=seed, steps=60, decoupled=decoupled))
    assert result.reason == "minimizer-identified", result.message
    feasible = (values[1:] >= 0).all(axis=0)
    assert feasible[result.recommendation.index]
    assert values[0, result.recommendation.index] == pytest.approx(values[0, feasible].min(), abs=1e-12)
