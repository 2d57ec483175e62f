"""Constrained scores and shortfalls in the logarithm, against the definitions in mpmath."""

from fractions import Fraction
from functools import cache

import literal
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from literal import mp, real

import certified_gp as cgp
from certified_gp.acquisitions import EI, PI, UCB
from certified_gp.acquisitions.constrained import Constrained
from certified_gp.domains.domain import PointList
from certified_gp.judging.judge import judge
from certified_gp.judging.lists.selection import Selection
from certified_gp.judging.model import Model
from certified_gp.judging.question import Question
from certified_gp.numbers.exact.arrays import ExactArray

POINTS = [Fraction(n, 7) for n in range(8)]
SITES = [1, 4, 6]
OBJECTIVE, LIMITED = ("0.3", "1", "-0.5"), ("-1", "2", "0.4")


@cache
def model(values, noise, length="0.3", backend="auto"):
    """The product's posterior, and the true mean and deviation at each point."""
    document = {
        "candidates": POINTS,
        "kernel": {"type": "rbf", "lengthscale": length},
        "noise_variance": noise,
    }
    means, covariance = literal.posterior(document, list(zip(SITES, values, strict=True)))
    variances = [covariance[x][x] * (covariance[x][x] > literal.NOISE) for x in range(len(POINTS))]
    gp = cgp.GP(cgp.kernels.RBF(length), noise)
    posterior = gp.condition([POINTS[site] for site in SITES], values, backend=backend)
    return posterior, [(real(mean), mp.sqrt(real(v))) for mean, v in zip(means, variances, strict=True)]


def improvement(mean, deviation, best):
    gain = mean - real(Fraction(best))
    if not deviation:
        return gain * (gain > 1e-200)
    return deviation * mp.npdf(gain / deviation) + gain * literal.normal_cdf(gain / deviation)


def feasible(mean, deviation, low, high):
    low, high = (bound if b is None else real(Fraction(b)) for b, bound in ((low, -mp.inf), (high, mp.inf)))
    if not deviation:
        return mp.mpf(low - 1e-200 <= mean <= high + 1e-200)
    a, b = sorted([(mean - low) / deviation, (high - mean) / deviation])
    return literal.normal_cdf(a) - literal.normal_cdf(-b)


def holds(enclosure, value, width):
    return real(enclosure.low) <= value <= real(enclosure.high) and real(enclosure.width) <= width


@pytest.mark.slow
@settings(max_examples=60)
@given(
    st.sampled_from(["0", "1e-8", "0.1"]),
    st.sampled_from([(None, "0"), ("1", None), ("-0.5", "0.5"), ("40", "41"), (None, "-90"), ("0", "1e-9")]),
    st.sampled_from(["-3", "1", "60"]),
    st.sampled_from(["auto", "ball"]),
    st.integers(0, 7),
)
def test_constrained_improvement_is_the_product(noise, bounds, best, backend, pick):
    (objective, moments), (limited, others) = (
        model(OBJECTIVE, noise, backend=backend),
        model(LIMITED, noise, "0.5"),
    )
    truth = [improvement(*a, best) * feasible(*b, *bounds) for a, b in zip(moments, others, strict=True)]
    choice = cgp.choose(objective, EI(best), POINTS, constraints=[cgp.Constraint(limited, *bounds)])
    assert (choice.status, choice.index) == ("complete", truth.index(max(truth)))
    logarithm = mp.log(max(truth))
    assert holds(choice.log_score, logarithm, 1e-3 * (1 + abs(logarithm)))

    points = ExactArray.of([[x] for x in POINTS])
    both, score = Model((), (objective.on(POINTS), limited.on(POINTS))), Constrained(EI(best), {1: bounds})
    found = judge(Question(both, score, PointList((points, points)), pick, Fraction(1, 10**6))).shortfall
    assert found.is_within(Fraction(1, 10**6)) == (pick == choice.index)
    if truth[pick]:
        shortfall = mp.log(max(truth) / truth[pick])
        assert holds(found.enclosure, shortfall, shortfall / 1000)
    else:
        assert found.low == float("inf")


def test_the_default_best_is_the_best_feasible_observation():
    (objective, _), (limited, others) = model(OBJECTIVE, "0.01"), model(LIMITED, "0.01")
    limits = [cgp.Constraint(limited, high="0.4")]
    assert cgp.choose(objective, EI(), POINTS, constraints=limits) == cgp.choose(
        objective, EI("0.3"), POINTS, constraints=limits
    )
    hopeless = cgp.choose(objective, EI(), POINTS, constraints=[cgp.Constraint(limited, low=3)])
    truth = [feasible(*moments, 3, None) for moments in others]
    assert hopeless.index == truth.index(max(truth))
    assert holds(hopeless.score, max(truth), max(truth) / 10**6)
    assert "no observation is feasible" in hopeless.message


def test_a_mirror_tie_and_a_near_tie_are_decided_in_every_factor():
    gp = cgp.GP(cgp.kernels.RBF(), "0.01")
    objective, level = gp.condition([0], [1]), gp.condition([0], [0])
    assert cgp.choose(objective, EI(), [5, 1, -1], constraints=[cgp.Constraint(level, high=1)]).index == 1
    # An infeasible observation far to the right costs the right-hand point about e^−1200 of its score.
    tilted = cgp.Constraint(gp.condition([0, 50], [0, 5]), high=1)
    assert cgp.choose(objective, EI(1), [5, 1, -1], constraints=[tilted]).index == 2


def test_a_rational_objective_leaves_a_constraint_all_its_bits():
    points, values = [10**12 + n for n in range(5)], {4: "1", 0: "1", 2: "0"}
    kernels = [{"type": "matern", "nu": "1.5", "lengthscale": "0.5"}, {"type": "polynomial", "degree": 4}]
    document = {"candidates": points, "kernel": {"type": "product", "kernels": kernels}, "noise_variance": 1}
    means, covariance = literal.posterior(document, list(values.items()))
    chances = [mp.ncdf((real(means[x]) - real(Fraction("0.99"))) / mp.sqrt(covariance[x][x])) for x in (1, 3)]
    kernel = cgp.kernels.Matern("1.5", "0.5") * cgp.kernels.Polynomial(4)
    limited = cgp.GP(kernel, 1).condition([points[x] for x in values], list(values.values()))
    flat = cgp.GP(cgp.kernels.Constant(), 1).condition([points[0]], [0])
    choice = cgp.choose(flat, EI(0), points[1::2], constraints=[cgp.Constraint(limited, low="0.99")])
    assert (choice.status, choice.index) == ("complete", chances.index(max(chances)))


def test_a_log_of_minus_seven_thousand_is_ranked_in_floats():
    x = np.random.default_rng(0).random((2000, 2))
    posterior = cgp.GP(cgp.kernels.Matern(2.5, 0.5), 1e-4).condition(x[:20], x[:20, 0]).on(x)
    selection = Selection(posterior, EI(100))
    assert selection.maximiser().rung == "float64"
    assert selection.best().score.log.high < -7000
    assert judge(Question.carried(selection, 0)).shortfall.low > 1000
    assert not posterior._fine


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda p: (p, UCB(2), POINTS, [cgp.Constraint(p, 0)]), "not with UCB"),
        (lambda p: (p, UCB(), POINTS, []), "needs its coefficient"),
        (lambda p: (p, PI(), [], []), "at least one"),
        (lambda p: (p, EI(), POINTS, [cgp.Constraint(p, 1, 0)]), "less than high"),
        (lambda p: (p, EI(), POINTS, [cgp.Constraint(p.gp.condition([9], [0]), 0)]), "other points"),
        (lambda p: (p.gp, EI(), POINTS, []), "condition"),
    ],
)
def test_misuse_is_named(arguments, message):
    with pytest.raises(cgp.InputError, match=message):  # noqa: PT012
        *given, constraints = arguments(model(OBJECTIVE, "0.01")[0])
        cgp.choose(*given, constraints=constraints)
