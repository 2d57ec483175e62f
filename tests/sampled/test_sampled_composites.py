"""Sampled scores and hypervolumes, with the constraints and weights of `choose` and `maximize`."""

import numpy as np
import pytest
from scipy.stats import norm

import certified_gp as cgp
from certified_gp.acquisitions import EHVI, Sampled
from certified_gp.acquisitions.score import ApproxMarginal

X, GRID, DRAWS = np.array([0.1, 0.4, 0.7, 0.9]), np.linspace(0, 1, 2001), np.array([-1.5, -0.25, 0.5, 1.25])
YS = [0.2, 1, -1.5, 0.4], [-1, 0.5, 0, -0.5]
OBJECTIVE, COST = (cgp.GP(cgp.kernels.RBF(0.2), 0.01).condition(X, y) for y in YS)
HINGES = Sampled(draws=[DRAWS[:, None]], best=1)


def moments(y, points):
    cross, square = (np.exp(-((np.subtract.outer(X, each) / 0.2) ** 2) / 2) for each in (points, X))
    solved = np.linalg.solve(square + 0.01 * np.eye(len(X)), cross)
    return y @ solved, np.sqrt(1 - (cross * solved).sum(axis=0))


def constrained_hinges(points):
    (mean, s), (cost, spread) = (moments(y, points) for y in YS)
    return np.maximum(mean + DRAWS[:, None] * s - 1, 0).mean(axis=0) * norm.cdf(-cost / spread)


def test_a_constrained_score_that_is_zero_in_places_is_maximised():
    limits, true = [cgp.Constraint(COST, high=0)], constrained_hinges(GRID)
    assert (true == 0).mean() > 0.5
    found = cgp.maximize(OBJECTIVE, HINGES, cgp.Box(0, 1), 1e-2, constraints=limits, budget=50_000)
    assert found.status == "complete"
    assert found.value.low - 1e-6 <= true.max() <= found.value.high <= 1.011 * found.value.low
    choice = cgp.choose(OBJECTIVE, HINGES, GRID[::40], constraints=limits)
    assert (choice.status, choice.index) == ("complete", true[::40].argmax())
    assert cgp.check(found.certificate())
    assert cgp.check(choice.certificate())


def test_a_sampled_score_takes_no_further_weights():
    with pytest.raises(cgp.InputError, match="its own sums"):
        cgp.maximize([OBJECTIVE, COST], HINGES, cgp.Box(0, 1), weights=[1, 2])


def test_a_score_with_bounds_alone_has_slopes():
    """With one open box, the hypervolume is a product of two expected improvements."""
    means, deviations = np.array([[0.3, -1], [2, 0.1]]), np.array([[0.5, 0.7], [1, 0.2]])
    marginals = {j: ApproxMarginal(means[j], deviations[j], wants_slopes=True) for j in (0, 1)}
    heights, slopes = EHVI([[0, 0]], [[np.inf, np.inf]]).approx_heights(marginals)
    u = means / deviations
    improvements = means * norm.cdf(u) + deviations * norm.pdf(u)
    assert heights == pytest.approx(np.log(improvements).sum(axis=0))
    wanted = np.stack([norm.cdf(u), norm.pdf(u)], axis=1) / improvements[:, None]
    assert np.array([slopes[0], slopes[1]]) == pytest.approx(wanted, rel=1e-4)


@pytest.mark.parametrize("fields", [{"constraints": 5}, {"objective": {"shift": 1}}, {"samples": {"fat": 1}}])
def test_a_malformed_composite_is_named(fields):
    with pytest.raises(cgp.InputError, match=f"{next(iter(fields))}: something is missing or malformed"):
        cgp.choose(OBJECTIVE, {"type": "ei", "best": 1, **fields}, X)
