"""Verdicts on one pick, and the local search that finds witnesses."""

import math
from fractions import Fraction

import numpy as np
import pytest
from box_reference import MODELS, Reference, precision, real, sampled, stored

import certified_gp as cgp
from certified_gp import kernels
from certified_gp.acquisitions import EI, PI, UCB
from certified_gp.domains.domain import Space
from certified_gp.gp.approx import ApproxPosterior
from certified_gp.judging.boxes.approx_model import ApproxScore
from certified_gp.judging.boxes.approx_search import approx_maximum
from certified_gp.judging.effort import Effort
from certified_gp.judging.judge import judge
from certified_gp.judging.model import Model, Output
from certified_gp.judging.question import Question
from certified_gp.search.certificates import certificate_of


def judged(posterior, rule, box, pick, tolerance=0.01, **effort):
    question = Question(
        Model((Output.of(posterior),)), rule, Space(box), box.point(pick), Fraction(tolerance)
    )
    return judge(question, Effort(**effort))


@pytest.mark.parametrize(
    "name",
    [pytest.param(p.stem, marks=[] if p.stem == "hart3-15" else pytest.mark.slow) for p in MODELS.iterdir()],
)
def test_the_picks_of_botorch_get_their_known_shortfalls(name):
    posterior, box, file = stored(name)
    found, shortfall = judged(posterior, EI(), box, file["pick"]), math.log(file["best_ei"] / file["pick_ei"])
    assert found.verdict == ("miss" if shortfall > 0.01 else "within-tolerance")
    assert found.shortfall.low <= shortfall + 1e-3
    assert shortfall <= found.shortfall.high
    assert shortfall - 0.01 <= found.shortfall.low
    assert found.delta.low <= 1.001 * file["best_ei"] - file["pick_ei"]
    assert file["best_ei"] - file["pick_ei"] <= found.delta.high
    assert Reference(posterior, EI()).reaches(found.best, found.claim.value.low)


@pytest.mark.parametrize(
    "rule", [UCB(2, minimize=True), pytest.param(PI(xi=0.1), marks=pytest.mark.slow)], ids=repr
)
def test_the_verdict_turns_at_the_tolerance(rule):
    posterior, box = sampled(kernels.RBF(0.3, variance=9), 5, 1), cgp.Box(0, 1)
    reference, best = Reference(posterior, rule), cgp.maximize(posterior, rule, box, 1e-6).x
    pick = [best[0] + (0.02 if best[0] < 0.5 else -0.02)]
    top, own = (float(reference.score(x)) for x in (best, pick))
    shortfall = (top - own) / 3 if isinstance(rule, UCB) else math.log(top / own)
    missed, passed = (judged(posterior, rule, box, pick, shortfall * factor) for factor in (0.97, 1.03))
    assert (missed.verdict, passed.verdict) == ("miss", "within-tolerance")
    assert not missed.is_local_maximum
    assert passed.claim.x == tuple(pick)
    assert cgp.check(certificate_of(passed))
    short = judged(posterior, rule, box, pick, shortfall * 1.03, budget=0)
    assert short.verdict == "undecided"
    assert "budget" in short.why_open
    assert short.in_scores.low <= top - own + 1e-5
    assert top - own <= short.in_scores.high


@pytest.mark.slow
@pytest.mark.parametrize(
    "kernel", [kernels.RBF(2), kernels.Matern(2.5, 3) + kernels.Polynomial(1, variance=0.01)], ids=repr
)
def test_a_miss_is_found_in_fifty_columns(kernel):
    posterior, box = sampled(kernel, 60, 50), cgp.Box([0] * 50, 1)
    best = judged(posterior, EI(), box, [0.5] * 50)
    pick = 0.8 * np.array(best.best, dtype=float) + 0.1
    found, reference = judged(posterior, EI(), box, pick), Reference(posterior, EI())
    assert found.verdict == "miss"
    assert found.best in box
    with precision(200):
        gained = (reference.score(found.best) / reference.score(pick)).log()
        assert real(found.shortfall.low) <= gained <= real(found.shortfall.low) + 1e-4
    unbeaten = judged(posterior, EI(), box, best.best)
    assert (unbeaten.verdict, unbeaten.is_local_maximum) == ("undecided", True)


def test_a_pick_that_scores_nothing_is_a_miss_without_a_logarithm():
    posterior = cgp.GP(kernels.RBF(0.3), 0).condition([0.2, 0.7], [1, 0])
    found = judged(posterior, EI(), cgp.Box(0, 1), [0.7])
    assert (found.verdict, found.shortfall.enclosure) == ("miss", None)
    assert 0 < found.delta.low <= found.delta.high < 1.02 * found.delta.low


@pytest.mark.parametrize(
    "kernel",
    [
        kernels.RBF([0.5, 1, 2], dims=[0, 1, 0], variance=2) + 1,
        kernels.Matern(0.5) * kernels.Matern(2.5, 0.7) + kernels.Matern(1.2, 2),
        kernels.RationalQuadratic(1.5) * kernels.Polynomial(2, 1) + kernels.Tanimoto(),
        kernels.Periodic([1, 2], [0.7, 3]) + kernels.ExpSineSquared(1, 0.6, dims=[1]),
    ],
    ids=range(4),
)
def test_rough_scores_and_gradients_match_the_proved_posterior(kernel):
    posterior, point, step = sampled(kernel, 3, 2, noise=0.05), np.array([[0.3, 0.6]]), 1e-6 * np.eye(2)
    rough = ApproxPosterior(posterior, 2)
    mean, variance = (float(part[0].midpoint) for part in posterior.predict(point, digits=9))
    assert rough.moments(point)[:2] == pytest.approx((mean, variance), rel=1e-7)
    for rule in (UCB(2, minimize=True), EI(best=-1), EI(best=9), PI(best=1)):
        score = ApproxScore(Model((Output.of(posterior),)), rule, Space(cgp.Box([0, 0], 1)))
        slopes = (score(point + step)[0] - score(point - step)[0]) / 2e-6
        assert score(point)[1][0] == pytest.approx(slopes, rel=1e-4, abs=1e-6)


def test_any_score_is_climbed_over_every_kind_of_column():
    box = cgp.Box([0, 0, 0, 0, 0, 0], [1, 10**6, 1, 1, 1, 3], integer=[1], categorical=[[2, 3, 4]])
    peak, weights = np.array([0.3, 123_456, 0, 1, 0, 5]), np.array([1, 1e-3, 1, 1, 1, 1])

    def score(x):
        return -(((x - peak) * weights) ** 2).sum(axis=1), -2 * (x - peak) * weights**2

    point = approx_maximum(score, box)
    assert point == pytest.approx([*peak[:5], 3], abs=1e-3)
    assert score(point[None])[0][0] == pytest.approx(-4)
