"""The ceilings of lemmas X13 to X16, against dense samples of their cells, and the maxima that they prove."""

from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from box_reference import dense_heights, sampled
from hypothesis import given, settings
from hypothesis import strategies as st

import certified_gp as cgp
from certified_gp import kernels
from certified_gp.acquisitions import EI, PI, UCB
from certified_gp.acquisitions.cells import Links
from certified_gp.acquisitions.constrained import Certainty, Constrained
from certified_gp.acquisitions.weighted import Weighted
from certified_gp.domains.domain import Space
from certified_gp.judging.boxes.faces import Faces
from certified_gp.judging.boxes.scoring import Scorer
from certified_gp.judging.model import Model, Output
from certified_gp.numbers.exact.arrays import ExactArray

SQUARE = cgp.Box([0, 0], 1)
GRID = np.array([*product(np.linspace(0, 1, 21), repeat=2)])
FINE = np.array([*product(np.linspace(0, 1, 201), repeat=2)])


def with_slopes(posterior, slopes):
    gp = cgp.GP(posterior.gp.kernel, posterior.gp.noise_variance, 0.25, slopes=slopes)
    return gp.condition(posterior.x, posterior.y)


SMOOTH, ROUGHER = sampled(kernels.RBF(0.3), 8, 2), sampled(kernels.Matern(2.5, [0.4, 0.6]), 9, 2, seed=1)
SLOPED = with_slopes(sampled(kernels.RBF(0.4), 7, 2, seed=2), [3, -2])
CASES = {  # the rule, the objective's posteriors and weights, and the constraints
    "linear mean": (EI(1), [SLOPED], [1], []),
    "linear mean, UCB": (UCB(2, minimize=True), [SLOPED], [1], []),
    "weighted EI": (EI(1.5), [SMOOTH, SLOPED], [0.5, -1.25], []),
    "weighted PI": (PI(-0.3, minimize=True), [ROUGHER, SMOOTH], [-2, 1], []),
    "weighted UCB": (UCB(1), [ROUGHER, SMOOTH], [1, -3], []),
    "constrained EI": (EI(0.5), [SMOOTH], [1], [(ROUGHER, None, -0.2)]),
    "two-sided": (EI(0, minimize=True), [ROUGHER], [1], [(SMOOTH, 0.1, 0.4)]),
    "constrained PI": (PI(0.8), [SMOOTH], [1], [(SLOPED, 0.5, None), (ROUGHER, -1, 0)]),
    "feasibility": (None, [SMOOTH], [1], [(SLOPED, -0.1, 0), (ROUGHER, 0.5, None)]),
    "far from feasible": (EI(0), [SMOOTH], [1], [(ROUGHER, 6, None)]),
    "everything": (EI(0.2), [SLOPED, SMOOTH], [-1, 0.5], [(ROUGHER, None, 0)]),
}


def ceilings(name, corner, width, row, multiplier):
    """Each form's bound on one square cell, and the largest true height at its allowed samples."""
    rule, parts, weights, limits = CASES[name]
    score = Weighted(rule, dict(enumerate(map(Fraction, weights)))) if len(parts) > 1 else rule or Certainty()
    if limits:
        score = Constrained(score, {j: limit[1:] for j, limit in enumerate(limits, len(parts))})
    model = Model(tuple(map(Output.of, [*parts, *(limit[0] for limit in limits)])))
    bound = np.dot(row, np.add(corner, width / 2))
    box = cgp.Box([-1, -1], 2, inequalities=[(row, bound)])
    scorer, faces = Scorer(model, score, Space(box)), Faces(box)
    vertices = ExactArray(corner + width * np.array([*product((0.0, 1), repeat=2)]))
    widths = dict.fromkeys((0, 1), Fraction(width))
    remainders = {j: scorer.outputs[j].features.remainder(widths) for j in score.outputs}
    faces.learn(np.array([[multiplier]]))
    penalty, points = faces.penalty(1, vertices) if multiplier else None, corner + width * GRID
    ends, cell = scorer.moments(vertices, 1e-9, -np.inf), Links.apart(1, 2)
    found = {
        chr(mark): scorer.ceiling(ends, remainders, mark, cell, penalty).heights.max()
        for mark in score.ceiling_marks(0)
    }
    allowed = points[points @ row <= bound] if multiplier else points
    return found, dense_heights(allowed, *CASES[name]).max() - float(score.offset(scorer.origins))


@pytest.mark.parametrize("name", CASES)
@settings(max_examples=12)
@given(
    st.tuples(*[st.integers(0, 255)] * 2),
    st.integers(2, 12),
    st.sampled_from([(1, 1), (-1, 2), (0, -1)]),
    st.sampled_from([0, 0, 0.5, 3]),
)
def test_no_sample_of_a_cell_is_above_its_ceiling(name, corner, power, row, multiplier):
    found, truth = ceilings(name, np.array(corner) / 256, 2.0**-power, row, multiplier)
    assert min(found.values()) >= truth - 1e-9 * (1 + abs(truth))
    assert power < 11 or min(found.values()) <= truth + 0.05 * (1 + abs(truth))


@pytest.mark.parametrize("name", ["constrained EI", "two-sided", "constrained PI"])
def test_tangents_are_of_second_order_at_a_maximum(name):
    inside = FINE[(abs(FINE - 0.5) < 0.5).all(axis=1)]
    top = inside[dense_heights(inside, *CASES[name]).argmax()]
    found, truth = ceilings(name, np.round(top * 4096) / 4096, 2.0**-12, (1, 1), 0)
    assert 0 <= found["t"] - truth < (found["v"] - truth) / 3


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("on_a_line", [False, True])
def test_the_maximum_is_enclosed(name, on_a_line):
    rule, parts, weights, limits = CASES[name]
    box = cgp.Box([0, 0], 1, equalities=[([1, 2], 1.25)] * on_a_line)
    constraints = [cgp.Constraint(*limit) for limit in limits]
    found = cgp.maximize(
        parts, rule or "feasibility", box, constraints=constraints, weights=weights if parts[1:] else None
    )
    line = np.linspace(0, 1, 4001)
    points = np.column_stack([line, (1.25 - line) / 2]) if on_a_line else FINE
    heights = dense_heights(np.vstack([[found.x], points]).astype(float), *CASES[name])
    value = found.value if found.log_value is None else found.log_value
    assert found.status == "complete"
    assert found.x in box
    assert value.low - 1e-9 <= heights[0] <= heights.max() <= value.high + 1e-9
    assert value.width < 4e-3


def test_the_default_best_is_the_best_feasible_observation():
    cost = cgp.GP(kernels.RBF(0.5), 1e-3).condition(SMOOTH.x, SMOOTH.y)
    second = sorted(SMOOTH.y.values())[-2]

    def maximum(rule, high):
        return cgp.maximize(
            SMOOTH, rule, SQUARE, constraints=[cgp.Constraint(cost, high=high)]
        ).value.to_json()

    assert maximum(EI(), second) == maximum(EI(second), second)
    assert maximum(EI(), -2) == maximum("feasibility", -2)


def test_a_constraint_s_columns_are_matched_by_name():
    def conditioned(posterior, order):
        frame = pd.DataFrame(posterior.x.nearest, columns=["a", "b"]).iloc[:, order]
        gp = cgp.GP(kernels.RBF(np.array([0.3, 0.7])[order]), 1e-3, slopes=np.array([1, -2])[order])
        return gp.condition(frame, posterior.y)

    objective, found = conditioned(SMOOTH, [0, 1]), []
    for order in ([0, 1], [1, 0]):
        constraint = cgp.Constraint(conditioned(ROUGHER, order), high=0)
        found.append(cgp.maximize(objective, EI(0.5), SQUARE, constraints=[constraint]).value.to_json())
    assert found[0] == found[1]


def test_slopes_are_exact_in_predictions():
    posterior = cgp.GP(kernels.RBF(), 0, "0.1", slopes=["1/3", 2]).condition([[3, 0]], ["1.1"])
    [mean] = posterior.predict([[1, 1]], digits=30)[0]
    assert mean.low <= Fraction(73, 30) <= mean.high < mean.low + Fraction(1, 10**28)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cgp.maximize(SMOOTH, "feasibility", SQUARE), "needs a constraint"),
        (lambda: cgp.maximize([SMOOTH, SLOPED], EI(1), SQUARE), "weights: give one"),
        (lambda: cgp.maximize([SMOOTH, SLOPED], EI(), SQUARE, weights=[1, 1]), "no default"),
        (
            lambda: cgp.maximize(SMOOTH, UCB(1), SQUARE, constraints=[cgp.Constraint(SLOPED, 0)]),
            "not with UCB",
        ),
        (lambda: cgp.maximize(SMOOTH, EI(), SQUARE, constraints=cgp.Constraint(SLOPED, 0)), "give a list"),
        (lambda: with_slopes(SMOOTH, [1]), "one for each of the 2 columns"),
    ],
)
def test_misuse_is_named(call, message):
    with pytest.raises(cgp.InputError, match=message):
        call()
