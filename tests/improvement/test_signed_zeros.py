"""A zero's sign changes no bound and no verdict."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest

import certified_gp as cgp
from certified_gp.acquisitions import EI, PI, UCB
from certified_gp.acquisitions.feasibility import Feasibility
from certified_gp.gp.rungs.base import Bounds
from certified_gp.numbers.arithmetic.float_rounding import above, below


@pytest.mark.parametrize("value", [Fraction(0), Fraction(1, 10**400), Fraction(-1, 10**400)])
def test_no_bound_is_a_negative_zero(value):
    assert below(value) <= value <= above(value)
    assert all(math.copysign(1, end) == 1 for end in (below(value), above(value)) if end == 0)


@pytest.mark.parametrize(
    "rule", [EI(0), PI(0), PI(0, minimize=True), UCB(2), Feasibility(0), Feasibility(-2, 0)], ids=repr
)
def test_bounds_do_not_depend_on_the_sign_of_a_zero(rule):
    ends = np.array([(m, m, 0.0, v) for m, v in product([-1.0, 0.0, 1.0], [0.0, 1e-300, 1.0])]).T
    plain, signed = Bounds(*ends), Bounds(*np.where(ends == 0, -0.0, ends))
    for side in (-1, 1):
        assert rule.keys(signed, side).tolist() == rule.keys(plain, side).tolist()
    assert rule.rough_keys(signed).tolist() == rule.rough_keys(plain).tolist()


@pytest.mark.parametrize("sign", [1, -1])
def test_a_noise_free_observation_beyond_best_has_a_probability_of_one(sign):
    kernel, x, y = cgp.kernels.RBF(2), [[2], [4]], [sign, sign]
    rule = PI(best=sign * (1 - 1e-9), minimize=sign < 0)
    found = cgp.maximize(cgp.GP(kernel, 0).condition(x, y), rule, cgp.Box(0, 10, integer=[0]))
    assert 1 in found.value
    assert cgp.check(found.certificate())
    options = {"X": x, "y": y, "noise_variance": 0, "acquisition": rule.replace(best=sign * 0.99)}
    steps = [cgp.audit(kernel, list(range(11)), chosen=pick, **options).steps[0] for pick in (5, 2)]
    assert [(step.verdict, step.rank) for step in steps] == [("miss", 4), ("optimal", 1)]
