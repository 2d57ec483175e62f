"""The first pass over a campaign's candidates: its bounds hold and are narrow, and it dismisses no rival."""

import random
from fractions import Fraction

import literal
import pytest
from forge import accepted, budget, inverse_cholesky, problem, prove, rejected

from certified_gp.checker.fast import rough
from certified_gp.checker.fast.moments import Reader
from certified_gp.checker.model.factors import read_factor
from certified_gp.checker.model.posterior import History, Observation, condition
from certified_gp.checker.runs.problem import Problem

slow = pytest.mark.slow


def scanned(kernel, noise, seed):
    """The rough moments of 20 points, of which some are very close, and the true ones."""
    rng = random.Random(seed)
    points = [[f"{rng.uniform(0, 1):.4f}", f"{10**6 + rng.uniform(0, 3):.4f}", "7"] for _ in range(17)]
    points += [[f"{x}{n}", y, z] for n, (x, y, z) in enumerate(points[:3])]
    document = problem(candidates=points, kernel=kernel, noise_variance=noise, mean="3", oracle=None)
    trace, found = [(j, Fraction(rng.randrange(60), 10)) for j in (0, 1, 2, 3, 4, 4)], []
    with budget():
        read, rows = Problem(document), inverse_cholesky(literal.covariance_matrix(document, trace))
        factor = read_factor({"merged": 0, "precision": 192, "rows": rows}, "")
        posterior = condition(
            History(read.pool(), [Observation(j, y, read.noise) for j, y in trace]), [factor]
        )
        rough.Rough(read.points, read.kernel.dims).scan([Reader(posterior, found.append)])
    return found, literal.posterior(document, trace)


@pytest.mark.parametrize(
    ("kernel", "noise", "width"),
    [
        ({"type": "matern", "nu": "5/2", "lengthscale": ["0.5", "2", "1"], "variance": "3"}, "1e-2", 1e-3),
        pytest.param({"type": "rbf", "lengthscale": "4"}, "1e-6", 0.02, marks=slow),
        pytest.param({"type": "rbf", "lengthscale": "0.2", "dims": [1, 0, 1]}, "1", 0.01, marks=slow),
        pytest.param({"type": "matern", "nu": "1/2", "variance": "1e-20"}, "1e-20", 0.05, marks=slow),
    ],
)
def test_the_bounds_hold_and_are_narrow(kernel, noise, width):
    ((_, shifts, variances, errors),), (means, covariance) = scanned(kernel, noise, 1)
    scale = float(kernel.get("variance", 1)) ** 0.5
    assert errors.shift < 20 * width * max(abs(mean - 3) for mean in means)
    for j, (shift, variance) in enumerate(zip(shifts, variances, strict=True)):
        assert abs(Fraction(shift) + 3 - means[j]) <= errors.shift
        assert 0 <= Fraction(variance) - covariance[j][j] <= errors.variance
        assert variance**0.5 - float(covariance[j][j]) ** 0.5 < width * scale


def test_too_little_noise_gives_no_bounds():
    assert scanned({"type": "rbf"}, "1e-14", 2)[0] == []


@slow
@pytest.mark.parametrize("rule", [{"type": "ei"}, {"type": "pi"}, {"type": "ucb"}])
def test_no_better_candidate_is_dismissed(rule):
    xs = [Fraction(j, 999) for j in range(1000)]
    oracle = {"type": "table", "values": [str(x * (1 - x) * (x - Fraction(1, 3))) for x in xs]}
    document = problem(candidates=[*map(str, xs)], mean="0", oracle=oracle, horizon=5, acquisition=rule)
    initial = [{"index": j, "y": oracle["values"][j]} for j in (100, 500, 950)]
    certificate = prove(document | {"initial": initial, "options": {"refit": True}})
    accepted(certificate)
    # The first pick moves to a neighbour, which is a hair worse. A later fit keeps it apart from the state.
    fit, ask = certificate["result"]["events"][:2]
    best, result = ask["index"], certificate["result"]
    result["events"] = [fit, ask | {"index": abs(best - 1)}, fit]
    result.update(status="observation-unavailable", reason="oracle-unavailable", unobserved=abs(best - 1))
    result.update(
        trace=result["trace"][:3], deltas=["0"], delta_floors=["0"], state=result["state"] | {"t": 3}
    )
    del certificate["problem"]["oracle"], result["best_scores"], certificate["evidence"]["steps"][1:]
    result.pop("log_best_scores", None)
    certificate["evidence"]["state"] = certificate["evidence"]["steps"][0]["factors"]
    assert rejected(certificate, "A1", "is false").candidate == best
