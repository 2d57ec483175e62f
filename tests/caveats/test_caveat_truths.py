"""The definitions against a second opinion: mpmath's quadrature, and plain linear algebra."""

from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from certified_gp.pesc import caveats
from certified_gp.pesc.caveats.algebra import Cdf, Inv, Pdf, Tail, bind
from certified_gp.pesc.caveats.identities import proved_equal
from certified_gp.pesc.caveats.meaning import indicators
from certified_gp.pesc.caveats.quadrature import enclose


@pytest.fixture(autouse=True)
def _digits():
    with mp.workdps(20):
        yield


def assert_close(found, expected, tolerance=1e-13):
    for name, value in expected.items():
        assert found[name].width < 1e-19
        assert float(found[name].midpoint) == pytest.approx(float(value), rel=tolerance, abs=0), name


def integral(function, centre, spread, kink=0):
    """Of function(t) N(t | centre, spread)."""
    sd = mp.sqrt(spread)
    cuts = sorted([centre - 12 * sd, centre, kink, centre + 12 * sd])
    return mp.quad(lambda t: function(t) * mp.npdf(t, centre, sd), cuts, method="gauss-legendre")


def tilted(factor, centre, spread):
    mass, first, second = (integral(lambda t, n=n: t**n * factor(t), centre, spread) for n in range(3))
    mean, variance = first / mass, second / mass - (first / mass) ** 2
    site = {"a": 1 / variance - 1 / mp.mpf(spread), "b": mean / variance - mp.mpf(centre) / spread}
    return {"Z": mass, "mean": mean, "variance": variance, **site}


def test_the_cavity_is_the_normalised_quotient():
    quotient = tilted(lambda t: mp.exp(-1.5 * t * t / 2 - 2.25 * t), -0.5, 0.375)
    found = caveats.true_values("cavity", m=-0.5, v=0.375, a=-1.5, b=2.25)
    assert_close(found, {"mc": quotient["mean"], "vc": quotient["variance"]})


@pytest.mark.parametrize(("centre", "spread"), [(0, 1), (2, 4), (-0.75, 0.625)])
def test_constraint_moments_and_derivatives(centre, spread):
    beaten = 0.75 * integral(lambda g: g < 0, 0.25, 1)
    for step, inputs, factor in (
        ("feasibility", {"mc": centre, "vc": spread}, lambda c: 0.75 * (c >= 0)),
        ("optimality", {"mc": centre, "vc": spread, "alpha": 0.25}, lambda c: 1 - beaten * (c >= 0)),
        ("candidate", {"m": centre, "v": spread, "alpha": 0.25}, lambda c: 1 - beaten * (c >= 0)),
    ):
        found = caveats.true_values(step, others=0.75, **inputs)
        assert_close(found, tilted(factor, centre, spread))
        h = mp.mpf("1e-5")
        here, left, right, thinner, wider = (
            mp.log(integral(factor, centre + dm, spread + dv))
            for dm, dv in ((0, 0), (-h, 0), (h, 0), (0, -h), (0, h))
        )
        assert_close(found, {"d1": (right - left) / (2 * h), "d2": (right - 2 * here + left) / h**2}, 1e-7)
        assert float(found["dv"].midpoint) == pytest.approx(float((wider - thinner) / (2 * h)), abs=1e-8)


def test_objective_moments_and_site_by_quadrature_in_the_plane():
    centre, spread, feasible = np.array([0.5, -0.25]), np.array([[2, 0.5], [0.5, 1.25]]), 0.75
    nodes, weights = np.polynomial.legendre.leggauss(90)
    gaps, stars = np.meshgrid(np.concatenate([8 * nodes - 8, 8 * nodes + 8]), 12 * nodes)
    points = np.stack([stars + gaps, stars], axis=-1).reshape(-1, 2)
    mass = np.exp(-np.sum((points - centre) @ np.linalg.inv(spread) * (points - centre), axis=1) / 2)
    mass *= (np.outer(weights, np.tile(weights, 2)) * (1 - feasible * (gaps < 0))).ravel()
    mean, covariance = np.average(points, axis=0, weights=mass), np.cov(points.T, aweights=mass, ddof=0)

    found = caveats.true_values("objective", mu1=0.5, mu2=-0.25, V11=2, V12=0.5, V22=1.25, P=feasible)
    names = ("mean", "mean2", "variance", "covariance", "variance2")
    assert_close(found, dict(zip(names, (*mean, *covariance[0], covariance[1, 1]), strict=True)), 1e-10)
    a, b = (float(found[name].midpoint) for name in "ab")
    assert np.linalg.inv(covariance) - np.linalg.inv(spread) == pytest.approx(
        a * np.array([[1, -1], [-1, 1]])
    )
    assert np.linalg.solve(covariance, mean) - np.linalg.solve(spread, centre) == pytest.approx([b, -b])


def test_improvement_entropy_and_score():
    expected = {"improvement": integral(lambda f: max(0, 1 - f), 0.25, 2, kink=1)}
    assert_close(caveats.true_values("improvement", mu=0.25, v=2, eta=1), expected)
    assert float(caveats.verify("M2", mu=0.25, v=2).printed.midpoint) == pytest.approx(
        float(integral(lambda f: max(0, f - 1), 0.25, 2, kink=1))
    )
    h = {v: integral(lambda y, v=v: -mp.log(mp.npdf(y, 0, mp.sqrt(v))), 0, v) for v in (1, 2, 3, 5)}
    assert_close(caveats.true_values("entropy", v=[2, 3]), {"entropy": h[2] + h[3]})
    score = h[2] + h[3] - (h[1] + h[5] + h[1] + h[1] + h[2] + h[1]) / 3
    assert_close(caveats.true_values("score", v=[2, 3], vstar=[[1, 5], [1, 1], [2, 1]]), {"score": score})


def test_damping_averages_natural_parameters():
    new, old = mp.mpf(-3) / 2, mp.mpf(1) / 4
    found = caveats.true_values("damping", new=float(mp.exp(new)), old=float(mp.exp(old)), eps=0.3)
    assert_close(found, {"damped": mp.exp(0.3 * new + 0.7 * old)})


def test_matrix_steps_by_multiplying_joint_densities():
    """The prior of three points and x is multiplied by a Gaussian factor, in natural parameters."""
    prior = np.array([[1, 0.25, -0.5, 0.5], [0.25, 2, 0.75, -0.25], [-0.5, 0.75, 3, 1], [0.5, -0.25, 1, 2]])
    given = {"K": prior[:3, :3], "k": prior[3, :3], "kxx": 2}

    def at_x(precision, shift):
        joint = np.linalg.inv(np.linalg.inv(prior) + np.pad(precision, (0, 1)))
        return joint, {"mean": joint[3, :3] @ shift, "variance": joint[3, 3]}

    spread, centre = np.array([[0.5, 0, 0.25], [0, 1, 0.125], [0.25, 0.125, 2]]), np.array([0.5, 2, -1])
    joint, moments = at_x(np.linalg.inv(spread) - np.linalg.inv(given["K"]), np.linalg.solve(spread, centre))
    moments |= {"covariance": joint[3, 2], "s": joint[3, 3] + joint[2, 2] - 2 * joint[3, 2]}
    assert_close(caveats.true_values("propagation", W=spread, m=centre, **given), moments)

    _, moments = at_x(4 * np.eye(3), 4 * centre)
    moments |= {"latent": moments["variance"], "variance": moments["variance"] + 0.25}
    assert_close(caveats.true_values("prediction", noise=0.25, y=centre, **given), moments)

    _, moments = at_x(np.diag([0, 4, 4]), np.array([0, 8, -4]))
    assert_close(caveats.true_values("decoupled", noise=0.25, y=[2, -1], shared=1, **given), moments)


@pytest.mark.parametrize("order", range(4))
def test_tail_integrals_by_parts_and_by_arb(order):
    t = sp.Symbol("t", real=True)
    closed = Tail(order, t).doit()
    assert sp.expand(closed.diff(t) + t**order * Pdf(t).doit()) == 0
    for z in (sp.Rational(-3, 2), sp.Integer(0), sp.Rational(7, 3), sp.Integer(40)):
        with mp.workdps(80):
            expected = Fraction(str(sp.lambdify(t, closed, "mpmath")(mp.mpf(z.p) / z.q)))
        for bits in (128, 200):
            found = enclose(Tail(order, z), bits)
            assert expected in found
            assert found.width < expected / 10**30


def test_the_prover_knows_its_rules_and_no_false_ones():
    x, y = sp.symbols("x y")
    assert proved_equal(Cdf(x - y) + Cdf(y - x), sp.S.One)
    assert proved_equal((sp.sqrt(x + y) + 1) * (sp.sqrt(x + y) - 1), x + y - 1)
    assert proved_equal(sp.log(6 * x) - sp.log(2), sp.log(3) + sp.log(x))
    first, second = (sp.MatrixSymbol(name, 2, 2) for name in "AB")
    u = sp.MatrixSymbol("u", 2, 1)
    for left, right in (
        (sp.sqrt(x * x), x),
        (sp.sqrt(x), -sp.sqrt(x)),
        (Cdf(x), Cdf(-x)),
        (Pdf(x), -Pdf(-x)),
        (sp.log(x + y), sp.log(x) + sp.log(y)),
        (sp.Trace(u.T * first * second * u), sp.Trace(u.T * second * first * u)),
    ):
        assert not proved_equal(left, right)


def test_a_division_by_zero_is_not_cancelled_by_a_second_one():
    with pytest.raises(ZeroDivisionError):
        bind(Inv(Inv(sp.Symbol("x")) + 1), lambda name: sp.S.Zero)


@given(st.lists(st.tuples(st.integers(-2, 2), st.integers(-1, 1)), min_size=1, max_size=6))
def test_the_indicators_mark_exactly_the_feasible_minimisers(points):
    best = min((f for f, c in points if c >= 0), default=None)
    assert indicators(*zip(*points, strict=True)) == [int(c >= 0 and f == best) for f, c in points]


def test_the_remarks_on_meaning():
    remarks = caveats.remarks()
    assert all(each.verdict == "confirmed" for each in remarks)
    found = {r.name: [float(e.midpoint) for row in r.values.values() for e in row] for r in remarks}
    together = -np.log(1 / 4) / 4 - 3 * np.log(3 / 4) / 4
    alone, scores = together - np.log(2) / 2, np.log(4 / np.array([3, 1, 4.5]))
    expected = {
        "boundary": [1, 0, 0, 1],
        "tie": [1, 1, 0, 0, 2],
        "dependence": [8 / (9 * np.pi)],
        "additivity": [alone, alone, 2 * alone, together],
        "reference": [np.log(np.pi * np.e / 2) / 2, np.log(2 * np.e * (np.pi - 2)) / 2],
        "gradient": [0.5, 1, -2],
        "maximiser": [*scores, *scores / 2],
    }
    assert found == {name: pytest.approx(values) for name, values in expected.items()}
