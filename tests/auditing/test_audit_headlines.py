"""A headline says which pick was judged, by which rule and among which points, and each part is true."""

import re
from fractions import Fraction

import numpy as np
import pytest
from audit_support import mp, real
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_support import Model, analytic, judged, line

import certified_gp as cgp
from certified_gp.auditing import steps as audited

POOL = np.random.default_rng(3).random((4, 1))
RULES = {
    "mean": {"kappa": 0},
    "ucb": {"kappa": 2},
    "ei": {"acquisition": {"type": "ei"}},
    "pi": {"acquisition": {"type": "pi"}},
}


def true_score(model, rule, sign, point):
    mean, deviation = model.moments(point)
    if rule in ("mean", "ucb"):
        return sign * mean + RULES[rule]["kappa"] * deviation
    return analytic(rule, sign * mean - max(sign * y for y in model.observed()), deviation)


@pytest.mark.slow
@settings(max_examples=30)
@given(
    st.integers(0, 1000),
    st.sampled_from(list(RULES)),
    st.booleans(),
    st.sampled_from(["none", "in-pool", "off-pool"]),
    st.sampled_from([None, 0, 0.5]),
)
def test_every_printed_claim_holds_of_the_true_scores(seed, rule, minimize, origin, tolerance):
    model, sign = Model(seed, rows=3, noise=0.1), -1 if minimize else 1
    scores, pick = [true_score(model, rule, sign, x) for x in POOL], 3
    keys = {"predictions": {"scores": [0, 0, 0, 1]}} if origin == "none" else {"chosen": pick}
    step = judged(
        line(
            model,
            POOL,
            off_pool=origin == "off-pool",
            minimize=minimize,
            tolerance=tolerance,
            **RULES[rule],
            **keys,
        )
    )
    text = str(cgp.Audit((step,)))
    headline, on_log_scale = text.splitlines()[1], rule in ("ei", "pi")
    shortfall = mp.log(max(scores) / scores[pick]) if on_log_scale else max(scores) - scores[pick]

    assert f"among these {len(POOL)} points" in headline
    if origin == "off-pool" and step.is_good:
        seen = max(true_score(model, rule, sign, x) for x in model.x)
        lead = mp.log(seen / scores[pick]) if on_log_scale else seen - scores[pick]
        assert step.healthy == (lead <= real(step.tolerance))
    assert ("the pick is" in headline, "the library's best score in the pool" in headline) == (
        origin != "none",
        origin == "none",
    )
    assert {"mean": "posterior mean", "ucb": "LCB" if minimize else "UCB"}.get(rule, rule.upper()) in headline
    assert bool(re.search("is a proved (maximiser|minimiser)", headline)) == (shortfall == 0)
    assert ("minimiser" in headline) == (shortfall == 0 and minimize and not on_log_scale)
    assert ("is proved within" in headline) == (0 < shortfall <= real(step.tolerance))
    assert ("is proved to miss" in headline) == (shortfall > real(step.tolerance))
    sizes = re.findall(r"short of the best score by (a factor of )?at least ([\d.e-]*\d)(%?)", text)
    assert len(sizes) == (step.verdict == "miss" and "exp(" not in text)
    for factor, number, percent in sizes:
        ratio = max(scores) / scores[pick]
        true = ratio if factor else 100 * (1 - 1 / ratio) if percent else shortfall
        assert bool(factor or percent) == on_log_scale
        assert real(Fraction(number)) <= true <= 1.2 * real(Fraction(number))


def test_a_better_observed_point_is_named_when_the_pick_is_from_outside_the_pool():
    random = np.random.default_rng(0)
    x, pool = random.random((20, 10)), random.random((30, 10))
    y = np.where(np.arange(20) == 7, 4.0, 0.0)
    options = {"X": x, "y": y, "noise_variance": 1e-6, "kappa": 0}
    report = cgp.audit(cgp.kernels.RBF(0.3), pool, chosen=x[7] + 0.1, **options)
    assert (report.verdict, report.steps[0].best) == ("optimal", 30)
    assert re.match("Undecided.*among these 31 points", str(report).splitlines()[1])
    assert "The point of observation 7" in str(report)
    assert cgp.check(report.steps[0].certificate()).verdict == "proved"
    again = cgp.audit(cgp.kernels.RBF(0.3), pool, chosen=x[7], **options)
    assert (again.exit_code(), [each.code for each in again.steps[0].findings]) == (0, ["repeated-pick"])


def test_a_run_leads_with_its_counts_the_worst_miss_and_what_to_do():
    model = Model(1)
    scores = [float(true_score(model, "ei", 1, x)) for x in POOL]
    steps = [
        judged(line(model, POOL, chosen=pick, predictions={"scores": scores}, **RULES["ei"]))
        for pick in range(4)
    ]
    steps.append(judged(line(model, POOL, predictions={"scores": scores}, **RULES["ei"])))
    lines = str(cgp.Audit(tuple(steps))).splitlines()
    assert lines[0] == "3 of 5 steps missed."
    assert lines[1].strip() == "".join("X."[score == max(scores)] for score in scores) + "."
    assert "of 4 picks, 1 is proved good and 3 are proved to miss" in lines[6]
    assert "Of 1 step, 1 is proved good. No pick was given there" in lines[6]
    assert f"at step {np.argmin(scores)}," in lines[7]
    assert "The cause is the library's optimiser" in lines[8]
    assert lines[3].startswith("What to do: Pick the candidate with the library's best score")


def test_a_proof_that_cannot_be_finished_is_a_verdict_and_not_an_error(monkeypatch):
    def give_up(*_):
        raise cgp.UndecidedError("a ball is not finite")

    monkeypatch.setattr(audited, "judge", give_up)
    report = cgp.audit(cgp.kernels.RBF(), [0, 1], kappa=2, chosen=0)
    assert (report.verdict, report.exit_code()) == ("undecided", 7)
    assert "a ball is not finite" in str(report)


@pytest.mark.parametrize("pick", [0, 1])
def test_a_kernel_of_huge_values_gets_a_verdict(pick):
    kernel = cgp.kernels.Polynomial(8, 1) + cgp.kernels.RBF()
    report = cgp.audit(kernel, [0, 10000], X=[10000], y=[0], noise_variance="0.01", kappa=2, chosen=pick)
    assert report.verdict == ("within-tolerance" if pick else "optimal")
    assert pick == 0 or report.steps[0].delta.low > 2.6


def test_a_step_in_which_nothing_was_judged_or_measured_is_not_healthy():
    audit = cgp.Audit((judged(line(Model(0, rows=3), POOL, predictions={"scores": [0, 0, 0, 1]})),))
    assert (audit.healthy, audit.exit_code()) == (False, 7)
    assert "Healthy" not in str(audit)


def test_misses_are_not_buried_among_picks_that_cannot_be_proved():
    x = np.random.default_rng(0).random((30, 8))
    options = {"X": x, "y": np.sin(3 * x).sum(axis=1), "noise_variance": 1e-3, "kappa": 2, "budget": 0}
    kernel, box = cgp.kernels.RBF(0.7), cgp.Box(0, [1] * 8)
    [missed] = cgp.audit(kernel, box, chosen=x[0] / 2, **options).steps
    [unbeaten] = cgp.audit(kernel, box, chosen=missed.best_params, **options).steps
    text = str(cgp.Audit((unbeaten,) * 11 + (missed,)))
    assert text.startswith("1 of 12 picks missed.\n  ?????????? ?X\n")
    assert f"The better point at step 11 is {list(missed.best_x)}" in text
    assert text.count("What to do") == 1
    assert "... and 11 undecided steps, in which no miss was found." in text
    assert int(re.search(r"search that scored ([\d,]+) points", text)[1].replace(",", "")) > 2048
    assert str(cgp.Audit((unbeaten,) * 2)).startswith("No miss was found for 2 of 2 picks.")


@pytest.mark.parametrize("space", [None, [{"low": 0, "high": 1}]])
def test_a_miss_says_when_its_rivals_were_only_assumed(space):
    model = Model(1)
    worst = min(range(len(POOL)), key=lambda index: true_score(model, "ucb", 1, POOL[index]))
    assumed, read = (
        judged(line(model, POOL, space, kappa=2, chosen=worst, domain=source))
        for source in ("assumed", "read")
    )
    assert re.search(r"is proved to miss .* \(assumed to be allowed\) by more", repr(cgp.Audit((assumed,))))
    assert "assumed" not in repr(cgp.Audit((read,)))
    assert "(in some steps assumed to be allowed)" in repr(cgp.Audit((assumed, read)))
    assert str(cgp.Audit((read, read))).startswith("2 of 2 picks missed.")
    assert str(cgp.Audit((assumed,) * 2)).startswith("2 of 2 picks missed (against points assumed to be")


def test_a_page_claims_no_posterior_whose_proof_broke_off(monkeypatch):
    def give_up(*_):
        raise cgp.UndecidedError("a ball is not finite")

    def page():
        return cgp.audit(cgp.kernels.RBF(), [0], kappa=2, chosen=0)._repr_html_()

    proved = page()
    assert "has a posterior" in proved
    assert set(re.findall(r"among (?:these )?1 points?", proved)) == {"among 1 point"}
    monkeypatch.setattr(audited.questions, "listed_on", give_up)
    assert "has a posterior" not in page()
