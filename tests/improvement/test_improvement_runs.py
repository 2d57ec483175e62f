"""Whole searches with EI and PI against the literal reference, and their certificates against the checker."""

from fractions import Fraction

import literal
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from literal import mp, real
from small_problems import problems

import certified_gp as cgp
from certified_gp.acquisitions import EI, PI
from certified_gp.formats.problem_file import problem_from_dict

SLACK = Fraction(1, 2**440)
rules = st.fixed_dictionaries(
    {"type": st.sampled_from(["ei", "pi"])},
    optional={"xi": st.sampled_from(["0.1", "-1", "3"]), "best": st.sampled_from(["0", "1", "-2"])},
)


def assert_steps_are_true(document, result):
    for step in result.judged_steps:
        scores = literal.scores(document, list(result.trace[: step.t]))
        best = max(scores.values())
        assert step.delta_floor - SLACK <= best - scores[step.index] <= step.delta + SLACK
        assert step.best.score.low <= best * (1 + SLACK) + SLACK**99
        assert best * (1 - SLACK) <= step.best.score.high
        if best and step.best.log is not None:
            assert real(step.best.log.low) <= mp.log(real(best)) + 1e-100
            assert mp.log(real(best)) - 1e-100 <= real(step.best.log.high)
    assert cgp.check(result.certificate()).exit_code == (7 if result.reason.undecided else 0)


@settings(max_examples=25)
@given(
    problems(options=True) | problems(rational=True, options=True),
    rules,
    st.sampled_from(["auto", "ball"]),
    st.sampled_from([None, None, "0", "0.1", "1/2"]),
)
def test_the_exact_selector_picks_as_the_definitions_do(document, rule, backend, threshold):
    document |= {"acquisition": rule, "limits": {"max_precision": 1024}}
    del document["coefficients"]
    document["options"] |= {} if threshold is None else {"stop_below": threshold}
    result = cgp.run(problem_from_dict(document), backend=backend)
    assert_steps_are_true(document, result)
    for step in result.steps:
        # The reference calls scores equal that agree to 135 digits, and the product may order those.
        assert literal.shortfalls(document, list(result.trace[: step.t]))[step.index] == 0
    if result.reason == "score-below-threshold":
        assert max(literal.scores(document, list(result.trace)).values()) <= Fraction(threshold)
    elif result.reason == "comparison-undecided":
        gaps = literal.shortfalls(document, list(result.trace))
        assert not any(gaps[index] for index in result.stop.contenders)
    if threshold is not None:
        assert all(step.best.score.high > Fraction(threshold) for step in result.steps)


@settings(max_examples=15)
@given(problems(noises=["1/100", "0"]), rules, st.data())
def test_other_selectors_get_their_true_shortfall(document, rule, data):
    picks = st.lists(st.integers(0, len(document["candidates"]) - 1), min_size=3, max_size=3)
    replay = st.fixed_dictionaries({"type": st.just("replay"), "indices": picks})
    selector = data.draw(replay | st.just({"type": "approximate", "tolerance": "0.03"}))
    document |= {"acquisition": rule, "selector": selector, "limits": {"max_precision": 512}}
    result = cgp.run(problem_from_dict(document))
    assert_steps_are_true(document, result)
    for step in result.steps:
        truth = literal.shortfalls(document, list(result.trace[: step.t]))[step.index]
        assert step.delta <= truth * Fraction(1001, 1000) + Fraction(1, 10**12)


def scattered(rule, **changes):
    x = np.random.default_rng(0).random((70, 2))
    given = {
        "kernel": cgp.kernels.Matern(2.5, 0.4),
        "noise_variance": 1e-4,
        "horizon": 7,
        "initial": [(3, 0.5)],
    }
    return cgp.Problem(candidates=x, oracle=np.sin(x @ [3, 5]), acquisition=rule, **given | changes)


@pytest.mark.parametrize(
    ("rule", "changes"),
    [
        (EI(), {}),
        (EI(xi=120), {"minimize": True}),
        (EI(-50), {"no_repeats": True}),
        (EI(), {"noise_variance": 0}),
        (PI(), {"noise_variance": 0}),
        (PI(-50), {"mean": 7}),
        (PI(xi=1e4), {}),
        (EI(), {"selector": {"type": "approximate", "tolerance": "0.01"}}),
    ],
    ids=repr,
)
def test_floats_decide_alone_and_as_balls_do(rule, changes):
    problem = scattered(rule, **changes)
    fast, slow = cgp.run(problem), cgp.run(problem, backend="ball")
    assert (fast.status, fast.indices) == ("complete", slow.indices)
    assert {step.rung for step in fast.steps} == {"float64"}
    assert all(a.log.overlaps(b.log) for a, b in zip(fast.best_scores, slow.best_scores, strict=True))
    assert cgp.check(fast.certificate())


def test_a_tiny_score_is_printed_by_its_logarithm():
    result = cgp.run(scattered(EI(xi=120), horizon=2))
    [best] = result.best_scores
    z = 5**0.5 / 0.4 * np.linalg.norm((x := result.problem.candidates.points.nearest) - x[3], axis=1)
    k = (1 + z + z * z / 3) * np.exp(-z)
    deviations = np.sqrt(1 - k * k / 1.0001)
    ratios = map(mp.mpf, (k * 0.5 / 1.0001 - 120.5) / deviations)
    truth = max(mp.log(s * (mp.npdf(u) + u * mp.ncdf(u))) for s, u in zip(deviations, ratios, strict=True))
    assert [float(best.log.low), float(best.log.high)] == pytest.approx([float(truth)] * 2, abs=1e-6)
    assert f"exp({float(best.log.midpoint):.2f})" in str(result)
    assert Fraction(result.to_dict()["best_scores"][0][1]) > 0


def test_a_python_selector_sees_logarithms_that_do_not_underflow():
    problem = scattered(EI(xi=120), horizon=5)
    result = cgp.run(problem, selector=lambda view: view.scores.argmax())
    assert (result.indices, result.deltas) == (cgp.run(problem).indices, [0] * 4)


def test_the_page_and_the_table_show_the_best_score(tmp_path):
    result = cgp.run(scattered(EI(), stop_below="0.05", horizon=60))
    assert (result.status, result.reason) == ("complete", "score-below-threshold")
    result.save_report(tmp_path / "run.html")
    page = (tmp_path / "run.html").read_text("utf-8")
    assert all(text in page for text in ("EI as a share of the best", "best score", "is at most 0.05"))


@pytest.mark.parametrize("noise", ["1e-13", "6e-14"])
def test_a_best_score_that_doubles_barely_bound_is_enclosed_tightly(noise):
    document = {
        "format": "certified-gp/problem/1",
        "candidates": [0, 1],
        "kernel": {"type": "rbf", "lengthscale": 1},
        "noise_variance": noise,
        "horizon": 3,
        "acquisition": {"type": "ei", "xi": "0.01"},
        "initial": [{"index": 0, "y": 1}, {"index": 1, "y": 0}],
    }
    result = cgp.run(problem_from_dict(document))
    # With k = e^(−½), the first point has μ = 1 − σ²·(1 + σ²)/det C and v = σ² − σ⁴·(1 + σ²)/det C.
    square = real(Fraction(noise))
    lost = square * (1 + square) / ((1 + square) ** 2 - mp.exp(-1))
    deviation = mp.sqrt(square * (1 - lost))
    z = (-lost - real(Fraction("0.01"))) / deviation
    truth = mp.log(deviation * (mp.npdf(z) + z * mp.ncdf(z)))
    found = result.best_scores[0].log
    assert real(found.low) <= truth <= real(found.high)
    assert found.width < abs(found.high) / 4
    assert cgp.check(result.certificate()).exit_code == 0
