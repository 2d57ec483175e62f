"""The parts of the fixed-point proof, each against an independent computation, and what they must refuse."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from certified_gp.numbers.arithmetic.balls import arb, working_precision
from certified_gp.pesc import ep, fixed_point
from certified_gp.pesc.approx_arithmetic import FLOATS
from certified_gp.pesc.ball_arithmetic import BALLS
from certified_gp.pesc.equations import doubles
from certified_gp.pesc.failures import Failure


@pytest.fixture(autouse=True)
def _precision():
    with working_precision(128), np.errstate(all="ignore"):
        yield


def random_factors(seed):
    generator = np.random.default_rng(seed)
    roots = generator.standard_normal((3, 4, 8)) / np.sqrt(8)
    covariance = roots @ roots.transpose(0, 2, 1)
    signs = np.zeros((3, 4), np.int8)
    signs[0, -1] = signs[1, 1] = 1
    signs[0, 2] = -1
    return ep.Gaussians(
        generator.standard_normal((3, 4)) / 2, (covariance + covariance.transpose(0, 2, 1)) / 2, signs
    )


def in_balls(factors, sites):
    return factors.converted(BALLS.point), BALLS.point(sites)


def unknowns(factors, sites):
    return sites[:, factors.live].ravel()


@pytest.mark.parametrize("seed", range(3))
def test_the_jacobian_is_that_of_a_sweep(seed):
    rough = random_factors(seed)
    factors, sites = in_balls(rough, ep.approx_fixed_point(rough, FLOATS, 0.1, 100))
    x, step = unknowns(factors, sites), arb(2) ** -40
    moves = np.identity(len(x), dtype=int) * step
    sweep = fixed_point._sweep
    differences = [(sweep(factors, x + move) - sweep(factors, x - move)) / (2 * step) for move in moves]
    found = fixed_point._jacobian(factors.times(sites, BALLS), sites)
    assert np.abs(doubles(found)).max() > 0.01
    assert np.abs(doubles(found - np.array(differences).T)).max() < 1e-20


@pytest.mark.parametrize("newton_steps", [0, 1, 60])
def test_the_box_holds_the_limit_of_plain_iteration(monkeypatch, newton_steps):
    monkeypatch.setattr(fixed_point, "_NEWTON_STEPS", newton_steps)
    rough = random_factors(0)
    factors, start = in_balls(rough, ep.approx_fixed_point(rough, FLOATS, 1e-7, 100))
    box = unknowns(factors, fixed_point.enclose_fixed_point(factors, start, 128))
    with working_precision(200):
        limit = unknowns(factors, ep.approx_fixed_point(factors, BALLS, 1e-45, 1000))
    assert all(each.contains(point) for each, point in zip(box, limit, strict=True))
    assert max(float(each.rad()) for each in box) < {0: 1e-5, 1: 1e-11, 60: 1e-30}[newton_steps]


def test_sites_that_are_no_fixed_point_are_refused(monkeypatch):
    monkeypatch.setattr(fixed_point, "_NEWTON_STEPS", 0)
    rough = random_factors(0)
    with pytest.raises(Failure, match="not"):
        fixed_point.enclose_fixed_point(*in_balls(rough, np.zeros((2, 3, 4))), 128)


@pytest.mark.parametrize("scale", [0, -1, 3])
def test_a_wrong_inverse_proves_nothing(monkeypatch, scale):
    right = fixed_point._approx_inverse
    monkeypatch.setattr(fixed_point, "_NEWTON_STEPS", 0)
    monkeypatch.setattr(fixed_point, "_approx_inverse", lambda *given: right(*given) * scale)
    rough = random_factors(0)
    with pytest.raises(Failure, match="Krawczyk"):
        fixed_point.enclose_fixed_point(
            *in_balls(rough, ep.approx_fixed_point(rough, FLOATS, 1e-9, 100)), 128
        )


@given(st.integers(0, 10**6), st.integers(1, 4))
def test_properness_is_decided_for_singular_covariances_too(seed, rank):
    generator = np.random.default_rng(seed)
    root, a = generator.integers(-2, 3, (4, rank)), generator.normal(0.1, 0.3, 4)
    precision = np.identity(rank) + root.T @ (a[:, None] * root)
    covariance = BALLS.point((root @ root.T).astype(float))
    factors = ep.Gaussians(np.full((1, 4), BALLS.zero), covariance[None], np.zeros((1, 4), np.int8))
    q = factors.times(np.array([BALLS.point(a)[None], factors.mean]), BALLS)
    assert fixed_point._proved_proper(BALLS.point(a), q.covariance[0]) == (
        np.linalg.eigvalsh(precision)[0] > 0
    )


def test_an_improper_cavity_is_refused():
    # q has precision 1 + 3 − 2, so the cavity of the first site has 2 − 3.
    covariance = np.full((1, 2, 2), BALLS.one)
    factors = ep.Gaussians(np.full((1, 2), BALLS.zero), covariance, np.zeros((1, 2), np.int8))
    sites = np.array([[[arb(3), arb(-2)]], factors.mean])
    with pytest.raises(Failure, match="cavity"):
        fixed_point._require_proper(factors.times(sites, BALLS), sites)
