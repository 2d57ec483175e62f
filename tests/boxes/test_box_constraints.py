"""Linear constraints and excluded points: in a box, in a search, in an audit and in its log."""

import json
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from box_reference import dense_heights, sampled
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linprog

import certified_gp as cgp
from certified_gp import kernels
from certified_gp.acquisitions import EI, PI, UCB
from certified_gp.domains.domain import Space
from certified_gp.domains.parameters import Range
from certified_gp.domains.restrictions import Condition, Restrictions
from certified_gp.judging.judge import judge
from certified_gp.judging.model import Model, Output
from certified_gp.judging.question import Question
from certified_gp.numbers.arithmetic.float_linear import linear_bounds

CUBE = sampled(kernels.Matern(2.5, [0.4, 0.6, 0.5]), 12, 3)
MIXTURE = cgp.Box([0] * 3, 1, equalities=[([1, 1, 1], 1)])
rows = st.lists(st.tuples(st.tuples(*[st.integers(-3, 3)] * 3), st.integers(-4, 6)), max_size=3)


def meets(x, inequalities, equalities):
    return all(np.dot(a, x) <= b for a, b in inequalities) and all(np.dot(a, x) == b for a, b in equalities)


@settings(max_examples=60)
@given(rows, rows, st.booleans(), st.tuples(*[st.floats(-1, 4)] * 3))
def test_a_box_is_refused_just_if_it_is_empty(inequalities, equalities, whole, x):
    equalities = equalities[:2]
    if whole:
        has_point = any(meets(p, inequalities, equalities) for p in product(range(4), repeat=3))
    else:
        sides = [
            part
            for each in (inequalities, equalities)
            for part in (zip(*each, strict=True) if each else [None] * 2)
        ]
        has_point = linprog([0] * 3, *sides, bounds=(0, 3)).success
    arguments = {"integer": range(3 * whole), "inequalities": inequalities, "equalities": equalities}
    if not has_point:
        with pytest.raises(cgp.InputError, match="no point of the box"):
            cgp.Box([0] * 3, 3, **arguments)
        return
    box = cgp.Box([0] * 3, 3, **arguments)
    point = box.nearest(x)
    assert meets(point, inequalities, equalities)
    assert all(0 <= value <= 3 and (value % 1 == 0 or not whole) for value in point)
    assert box.nearest(point) == point
    assert cgp.Box(**json.loads(json.dumps(box.to_dict()))) == box


def test_the_nearest_mixture_is_made_of_floats_that_sum_to_one():
    point = MIXTURE.nearest([0.5, 0.7, 0.1])
    assert sum(point) == 1
    assert all(value == float(value) for value in point)
    assert np.allclose(np.array(point, dtype=float), [0.4, 0.6, 0])


scaled = st.builds(lambda f, e: f * Fraction(2) ** e, st.fractions(-9, 9), st.integers(-1100, 400))


@settings(max_examples=40)
@given(st.lists(st.tuples(scaled, scaled), min_size=1, max_size=4), scaled)
def test_a_linear_function_is_enclosed(terms, constant):
    slopes, point = zip(*terms, strict=True)
    [low], [high] = linear_bounds(slopes, constant, np.array([point], dtype=float))
    assert low <= constant + sum(a * x for a, x in terms) <= high
    size = abs(constant) + sum(
        (abs(a) + Fraction(1, 2**499)) * (abs(x) + Fraction(1, 2**499)) for a, x in terms
    )
    assert high - low <= 1e-14 * size + 1e-300


def encloses(found, points, rule):
    heights = dense_heights(np.vstack([[found.x], points]).astype(float), rule, [CUBE])
    value = found.value if found.log_value is None else found.log_value
    assert found.status == "complete"
    assert value.low - 1e-9 <= heights[0] <= heights.max() <= value.high + 1e-9
    return heights


@pytest.mark.parametrize("rule", [EI(1), PI(1.5), UCB(2), UCB(0, minimize=True)], ids=repr)
@pytest.mark.parametrize("kind", ["equalities", "inequalities"])
def test_a_maximum_on_a_face(rule, kind):
    box = cgp.Box([0] * 3, 1, **{kind: [([1, 2, 1], 0.75)]})
    shares = np.random.default_rng(0).dirichlet([0.5] * (3 + (kind == "inequalities")), 20_000)[:, :3]
    found = cgp.maximize(CUBE, rule, box)
    encloses(found, shares * 0.75 / [1, 2, 1], rule)
    assert found.x in box
    assert all(isinstance(value, float) for value in found.x)


def test_multipliers_keep_a_fine_tolerance_cheap():
    coarse, fine = (cgp.maximize(CUBE, EI(1), MIXTURE, tolerance) for tolerance in (1e-3, 1e-8))
    assert fine.status == "complete"
    assert fine.work < 6 * coarse.work


@pytest.mark.parametrize(
    ("arguments", "point"),
    [
        ({"inequalities": [([-1, -1, -1], -3)]}, (1, 1, 1)),
        ({"equalities": [([3, 0, 0], 1), ([1, -1, 0], 0), ([1, 1, 1], 1)]}, (Fraction(1, 3),) * 3),
    ],
)
def test_a_single_point(arguments, point):
    found = cgp.maximize(CUBE, EI(1), cgp.Box([0] * 3, 1, **arguments))
    encloses(found, [point], EI(1))
    assert found.x == point


@pytest.mark.parametrize("kind", ["equalities", "inequalities"])
def test_steps_and_excluded_points(kind):
    steps, rows = dict.fromkeys(range(3), "0.1"), {kind: [([1, 1, 1], "0.9")]}
    grid = [p for p in product([Fraction(n, 10) for n in range(11)], repeat=3) if sum(p) <= Fraction(9, 10)]
    grid = [p for p in grid if kind == "inequalities" or sum(p) == Fraction(9, 10)]
    grid = [grid[i] for i in np.argsort(-dense_heights(np.array(grid, dtype=float), EI(1), [CUBE]))]
    found = cgp.maximize(CUBE, EI(1), cgp.Box([0] * 3, 1, steps=steps, excluded=grid[:20], **rows), 1e-6)
    encloses(found, grid[20:], EI(1))
    assert found.x == grid[20]


def test_a_category_that_limits_a_column_which_the_kernel_does_not_read():
    """Column 1 is at least 0.9 in the middle category, and column 0 is at most 1 less column 1."""
    posterior = cgp.GP(kernels.RBF(2, dims=[0, 2, 3, 4]), 1e-3).condition([[1, 0, 0, 1, 0]], [1])
    rows = [([0, -1, 0, "0.9", 0], 0), ([1, 1, 0, 0, 0], 1), ([0, 0, 1, 0, 1], 0)]
    box = cgp.Box([0] * 5, 1, categorical=[[2, 3, 4]], inequalities=rows)
    found = cgp.maximize(posterior, UCB(0), box)
    assert found.status == "complete"
    assert found.x in box
    assert found.value.low <= np.exp(-0.81 / 8) / 1.001 <= found.value.high
    assert Space.in_parameters(box).nearest(found.x) == found.x


def test_whole_numbers_are_summed_before_the_kernel_s_rounding():
    """The doubles 0.1, 0.2 and 0.7 do not add up to 1."""
    axis = Range(Fraction(0), Fraction(10), (Fraction(0), Fraction(1)), step=Fraction(1))
    total = Condition(dict.fromkeys(range(3), Fraction(1)), Fraction(10), is_equality=True)
    grid = np.array([p for p in product(range(11), repeat=3) if sum(p) == 10])
    first, second = map(tuple, grid[np.argsort(-dense_heights(grid / 10, EI(1), [CUBE]))[:2]].tolist())
    for excluded, best in [((), first), ((first,), second)]:
        space = Space.of([(axis,) * 3], restrictions=Restrictions((total,), excluded))
        found = judge(Question(Model((Output.of(CUBE),)), EI(1), space, None, Fraction(1, 10**6)))
        assert found.is_good
        assert space.named(found.pick) == best
    assert all(point / 10 in space.box for point in grid if tuple(point) != first)


@pytest.mark.libraries
def test_an_audit_and_its_log_keep_to_the_constraints(tmp_path):
    from sklearn.gaussian_process import GaussianProcessRegressor
    from sklearn.gaussian_process.kernels import RBF

    model = GaussianProcessRegressor(RBF(0.4), alpha=1e-3, optimizer=None).fit(CUBE.x.nearest, CUBE.y.nearest)
    posterior = cgp.GP(kernels.RBF(0.4), 1e-3).condition(CUBE.x, CUBE.y)
    best = np.array(cgp.maximize(posterior, UCB(2), MIXTURE).x)
    picks = [best + 1e-7 * (best < 1), CUBE.x.nearest[0] / CUBE.x.nearest[0].sum()]
    with cgp.Recorder(tmp_path / "log.jsonl") as recorder:
        for pick in picks:
            recorder.record(model, MIXTURE, chosen=pick, kappa=2)
    report = cgp.audit_logs(tmp_path / "log.jsonl")
    good, poor = report.steps
    assert "among the allowed points of the box" in str(report)
    assert good.model["constraints"] == "1·x0 + 1·x1 + 1·x2 = 1"
    assert (good.verdict, poor.verdict) == ("within-tolerance", "miss")
    assert good.chosen_x == tuple(picks[0])
    assert poor.best_x in MIXTURE
    with pytest.raises(cgp.InputError, match="breaks a linear constraint"):
        cgp.audit(model, MIXTURE, chosen=[0.4, 0.3, 0.301], kappa=2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"inequalities": [([1], 1)]}, r"inequalities\[0\]: give 2 coefficients"),
        ({"equalities": ([1, 1], 1)}, r"equalities\[0\]"),
        ({"equalities": [([1, np.nan], 1)]}, "not a finite number"),
        ({"inequalities": [([1, 1], 1)] * 201}, "number of linear constraints"),
        ({"integer": [0, 1], "excluded": [*product((0, 1), repeat=2)]}, "no point of the box"),
    ],
)
def test_misuse_is_named(arguments, message):
    with pytest.raises(cgp.InputError, match=message):
        cgp.Box([0, 0], 1, **arguments)
