"""EI, PI, constraints, weights and Monte Carlo rules on a pool, against mpmath."""

import json
import math
from fractions import Fraction

import numpy as np
import pytest
from audit_support import codes, mp, real
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_support import Model, analytic, feasibility, judged, line, sampled, snapshot

import certified_gp as cgp
from certified_gp.acquisitions.sampled import Sampled
from certified_gp.acquisitions.score import Marginal
from certified_gp.formats.audit_log_line import snapshot_to_dict
from certified_gp.gp.rungs.base import Bounds
from certified_gp.numbers.exact.arrays import ExactArray

POINTS = np.random.default_rng(7).random((6, 1))
seeds, picks = st.integers(0, 10**6), st.integers(0, len(POINTS) - 1)
models = st.builds(
    Model,
    seeds,
    rows=st.integers(1, 5),
    noise=st.sampled_from([1e-9, 1e-3, 1.0]),
    offset=st.sampled_from([0.0, -7.5]),
    scale=st.sampled_from([1.0, 0.3, 1e3]),
)


def assert_true_of(step, scores, pick):
    """Every claim of a step on a log scale holds of the true scores, and is as sharp as is promised."""
    best = max(scores)
    log_delta = mp.log(best) - mp.log(scores[pick])
    assert real(step.log_delta.low) <= log_delta <= real(step.log_delta.high)
    assert real(step.log_delta.width) <= max(log_delta / 1000, 1e-10)
    assert real(step.delta.low) <= best - scores[pick] <= real(step.delta.high)
    assert real(step.delta.width) <= best / 100 + mp.mpf(10) ** -4000
    assert real(step.log_score.low) <= mp.log(scores[pick]) <= real(step.log_score.high)
    assert (
        step.rank_bounds[0] <= 1 + sum(score > scores[pick] for score in scores) <= step.rank_bounds[1]
        or not log_delta
    )
    assert step.best is None or scores[step.best] == best
    assert step.tolerance == Fraction(1, 10**6)
    assert (step.verdict == "miss") if log_delta > 1e-6 else step.is_good
    assert step.verdict != "optimal" or not log_delta


@pytest.mark.slow
@settings(max_examples=15)
@given(
    models, picks, st.sampled_from(["ei", "pi"]), st.booleans(), st.sampled_from([0, 0.25, 40]), st.booleans()
)
def test_improvement_is_judged_by_its_logarithm(model, pick, kind, minimize, xi, default_best):
    sign, xi = -1 if minimize else 1, xi * model.scale
    best = sign * max(sign * y for y in model.observed()) if default_best else model.offset
    rule = {"type": kind, "xi": xi, **({} if default_best else {"best": best})}
    step = judged(line(model, POINTS, acquisition=rule, minimize=minimize, chosen=pick))
    moments = [model.moments(point) for point in POINTS]
    assert_true_of(step, [analytic(kind, sign * (mean - best) - xi, s) for mean, s in moments], pick)


@pytest.mark.slow
@settings(max_examples=15)
@given(
    models,
    seeds,
    picks,
    st.sampled_from(["ei", "pi", "feasibility"]),
    st.sampled_from([(None, 0.5), (-0.25, None), (-0.5, 0.5), (30, 31), (-31, -30), (0, 1e-9)]),
)
def test_a_constraint_multiplies_the_score_by_its_probability(model, seed, pick, kind, bounds):
    other, rule = (
        Model(seed, rows=3),
        {"type": kind, **({} if kind == "feasibility" else {"best": model.offset})},
    )
    outputs = [{"model": other.logged(), "low": bounds[0], "high": bounds[1]}]
    step = judged(line(model, POINTS, acquisition=rule, outputs=outputs, chosen=pick))
    moments = [model.moments(point) for point in POINTS]
    own = [1 if kind == "feasibility" else analytic(kind, mean - model.offset, s) for mean, s in moments]
    assert_true_of(step, [a * feasibility(other, x, *bounds) for a, x in zip(own, POINTS, strict=True)], pick)


@pytest.mark.slow
@settings(max_examples=8)
@given(seeds, picks, st.sampled_from([(1, 1), (-1, 0), (0.1, -3), (0, 2)]))
def test_weighted_outputs_add_their_means_and_variances(seed, pick, weights):
    parts = Model(seed), Model(seed + 1, rows=3)
    keys = {
        "weight": weights[0],
        "shift": 0.5,
        "outputs": [{"model": parts[1].logged(), "weight": weights[1]}],
    }
    moments = [
        [(w * mp.mpf(value)) for value in part.moments(x)]
        for x in POINTS
        for w, part in zip(weights, parts, strict=True)
    ]
    summed = [
        (0.5 + a[0] + b[0], mp.hypot(a[1], b[1])) for a, b in zip(moments[::2], moments[1::2], strict=True)
    ]
    step = judged(line(parts[0], POINTS, acquisition={"type": "ei", "best": 1}, chosen=pick, **keys))
    assert_true_of(step, [analytic("ei", mean - 1, s) for mean, s in summed], pick)

    step, scores = (
        judged(line(parts[0], POINTS, kappa=2, chosen=pick, **keys)),
        [m + 2 * s for m, s in summed],
    )
    assert real(step.delta.low) <= max(scores) - scores[pick] <= real(step.delta.high)
    assert step.delta.width <= step.delta.low / 1000
    assert step.verdict == ("optimal" if scores[pick] == max(scores) else "miss")


@pytest.mark.slow
@settings(max_examples=12)
@given(models, seeds, picks, st.integers(0, 3), st.booleans(), st.sampled_from([1e-6, 0.5]), st.booleans())
def test_a_monte_carlo_rule_is_judged_by_its_stored_draws(model, seed, pick, count, fat, tau, minimize):
    draws, baseline = (
        np.random.default_rng(seed).normal(size=(8, min(count, len(model.x)) + 1)),
        model.x[:count],
    )
    samples = {"draws": draws.tolist(), "tau": tau, "fat": fat, "baseline": baseline.tolist() or None}
    best = None if count else model.offset + model.scale
    step = judged(
        line(
            model,
            POINTS,
            acquisition={"type": "ei", "best": best, "samples": samples},
            minimize=minimize,
            chosen=pick,
        )
    )
    scores = [sampled(model, x, draws, tau, fat, best, baseline, -1 if minimize else 1) for x in POINTS]
    assert_true_of(step, scores, pick)


@pytest.mark.slow
@settings(max_examples=60)
@given(
    st.lists(st.floats(-1e3, 1e3) | st.floats(-1e-3, 1e-3) | st.floats(-1e40, 1e40), min_size=2, max_size=2),
    st.sampled_from([0, 1e-13, 1e-3]),
    st.sampled_from([Fraction(1, 10**6), Fraction(1), Fraction(7, 3)]),
    st.booleans(),
)
def test_the_smoothed_mean_is_enclosed_for_every_loading_between_the_ends(loadings, width, tau, fat):
    draws = ExactArray.of([["-1.3"], ["1/3"], [0], [2.5]])
    low = np.array([[loadings[0], float(np.float32(min(abs(loadings[1]), 1e38)))]])  # Its square is a double.
    high = low + np.abs(low) * width
    score = Sampled(draws=[draws], best=0, tau=tau, fat=fat)
    moments = Bounds(low[:, 0], high[:, 0], low[:, 1] ** 2, high[:, 1] ** 2 * (1 + width))
    (least,), (most,) = (score.heights({0: Marginal(moments)}, side) for side in (-1, 1))
    for mean, spread in ((a, b) for a in (low[0, 0], high[0, 0]) for b in (low[0, 1], high[0, 1])):
        gains = [(mean + spread * real(z)) / real(tau) for z in draws.values()]
        true = mp.log(real(tau) * sum(mp.log1p(mp.exp(t)) + fat / (10 + 10 * t * t) for t in gains) / 4)
        assert least <= true <= most
    blur = 1e-13 * (
        1 + abs(true) + (abs(mean) + 3 * abs(spread)) / (real(tau) * max(1, min(map(abs, gains)) * fat))
    )
    assert width or most - least <= 10 * blur + 1e-10


def test_a_baseline_may_repeat_a_point_and_hold_a_candidate():
    model, draws = Model(3), np.random.default_rng(0).normal(size=(8, 4))

    def step(baseline, columns):
        samples = {"draws": draws[:, columns].tolist(), "tau": 1e-6, "baseline": POINTS[baseline].tolist()}
        return judged(line(model, POINTS, acquisition={"type": "ei", "samples": samples}, chosen=0))

    repeated, plain = step([0, 1, 0], [0, 1, 2, 3]), step([0, 1], [0, 1, 3])
    assert (repeated.verdict, repeated.best) == ("miss", plain.best)
    assert repeated.log_delta.overlaps(plain.log_delta)
    assert repeated.log_delta.width < 1e-3


def test_scores_that_underflow_are_the_arithmetics_miss_and_their_logarithms_cure_it():
    model, rule = Model(1), {"type": "ei", "xi": 200}
    best = max(model.observed()) + 200
    true = [analytic("ei", mean - best, s) for mean, s in map(model.moments, POINTS)]
    plain = judged(line(model, POINTS, acquisition=rule, predictions={"scores": list(map(float, true))}))
    assert (plain.verdict, plain.chosen, plain.blame, codes(plain)) == (
        "miss",
        0,
        "arithmetic",
        {"score-underflow"},
    )
    assert "a factor of at least exp(" in str(cgp.Audit((plain,)))
    logarithms = {"scores": [float(mp.log(score)) for score in true]}
    cured = judged(line(model, POINTS, acquisition={**rule, "log_scores": True}, predictions=logarithms))
    assert (cured.healthy, cured.chosen) == (True, true.index(max(true)))


@pytest.mark.parametrize("outputs", [[], [{"model": Model(5).logged(), "high": 1}]])
def test_a_pick_that_scores_exactly_zero_misses_by_an_infinite_logarithm(outputs):
    model = Model(0, x=[[0.2], [0.7]], noise=0)
    keys = {"acquisition": {"type": "ei", "best": 5}, "outputs": outputs}
    step = judged(line(model, [[0.2], [0.5]], chosen=0, **keys))
    assert (step.verdict, step.least_log_delta, step.log_delta, step.best) == ("miss", math.inf, None, 1)
    assert "scores exactly 0" in str(cgp.Audit((step,)))
    assert json.loads(json.dumps(step.to_dict(), allow_nan=False))["least_log_delta"] == "inf"
    assert judged(line(model, [[0.2], [0.7]], chosen=1, **keys)).verdict == "optimal"


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["ei", "pi"])
@pytest.mark.parametrize("xi", [0, 200])
def test_a_certificate_refuses_a_miss_and_accepts_the_maximiser(kind, xi):
    document = line(Model(2), POINTS, acquisition={"type": kind, "xi": xi})
    best = judged({**document, "chosen": 0}).best
    for pick, status in ((best, "observation-unavailable"), ((best + 1) % 6, "acquisition-inconclusive")):
        certificate = judged({**document, "chosen": pick}).certificate()
        assert (cgp.check(certificate).verdict, certificate["result"]["status"]) == ("proved", status)


def test_every_key_survives_a_second_log():
    other = {"model": Model(5).logged(), "candidates": (2 * POINTS).tolist(), "low": 0.0, "name": "cost"}
    other["predictions"] = {"mean": [0.5] * 6, "rounded": ["mean"]}
    keys = {
        "chosen": 1,
        "deliberate": "random",
        "outputs": [other],
        "weight": 2.0,
        "shift": 0.1,
        "minimize": True,
    }
    keys["likelihood"] = {
        "value": "-inf",
        "added": 0.5,
        "divisor": 5,
        "with_constant": False,
        "all_outputs": True,
    }
    keys["acquisition"] = {"type": "pi", "name": "PoI", "best": 0.0, "xi": 0.01, "log_scores": True}
    first = snapshot_to_dict(snapshot(line(Model(2), POINTS, library={"settings": ["a=1"]}, **keys)))
    assert {name: first[name] for name in keys if name != "outputs"} == {
        k: v for k, v in keys.items() if k != "outputs"
    }
    assert all(first["outputs"][0][name] == other[name] for name in other if name != "model")
    assert first["library"]["settings"] == ["a=1"]
    assert snapshot_to_dict(snapshot(first)) == first


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"acquisition": {"type": "ucb"}}, "needs kappa or beta"),
        ({"acquisition": {"type": "ei"}, "kappa": 2}, "ei has no key 'kappa'"),
        ({"acquisition": {"type": "ei", "xi": "nan"}}, "xi: give a finite"),
        ({"acquisition": {"type": "feasibility"}}, "needs a constraint"),
        ({"acquisition": {"type": "ei"}, "weight": -1}, "no default"),
        ({"kappa": 2, "outputs": [{"model": Model(5).logged(), "low": 0}]}, "and not with UCB"),
        (
            {"kappa": 2, "outputs": [{"model": Model(5).logged(), "low": 1, "high": 0}]},
            r"outputs\[0\].*less than high",
        ),
        ({"acquisition": {"type": "ei", "samples": {"draws": [[1, 2]], "tau": 1}}}, "with 1 number in"),
        ({"acquisition": {"type": "ei", "samples": {"draws": [1], "tau": 0}}}, "tau"),
    ],
)
def test_a_rule_that_makes_no_sense_is_named(keys, message):
    with pytest.raises(cgp.InputError, match=message):
        snapshot(line(Model(2), POINTS, chosen=0, **keys))


@pytest.mark.slow
@settings(max_examples=10)
@given(models, st.integers(0, 15), st.sampled_from([1, 5]), st.booleans())
def test_the_digits_of_a_likelihood_are_a_close_lower_bound(model, digits, divisor, with_constant):
    true = model.log_likelihood()
    constant = 0 if with_constant else len(model.y) * mp.log(2 * mp.pi) / 2
    value = float((true + constant + 2.5 + max(abs(true), 1) * 3 * mp.mpf(10) ** -digits) / divisor)
    given = {"value": value, "added": 2.5, "divisor": divisor, "with_constant": with_constant}
    step = judged(line(model, model.x, likelihood=given))
    error = abs(mp.mpf(value) * divisor - 2.5 - constant - true)
    found = -mp.log10(error / max(abs(true), 1))
    assert real(step.log_likelihood.low) <= true <= real(step.log_likelihood.high)
    assert real(step.log_likelihood.width) <= 1e-8 * max(abs(true), 100)
    assert min(found - 1, 7) <= step.log_likelihood_digits <= found
    wrong = error > 1e-3 * max(abs(true), len(model.y))
    assert (step.accuracy, step.has_fault(), bool(step.findings)) == (
        "inaccurate" if wrong else "accurate",
        wrong,
        wrong,
    )
