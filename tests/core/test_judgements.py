"""A verdict cannot contradict its parts, and is about the points that were really allowed."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

import certified_gp as cgp
from certified_gp.acquisitions import EI, UCB
from certified_gp.acquisitions.weighted import Weighted
from certified_gp.auditing.verdicts import AuditVerdict, Blame, StepAudit
from certified_gp.domains.domain import PointList
from certified_gp.judging.effort import Effort
from certified_gp.judging.judge import judge
from certified_gp.judging.judgement import Judgement
from certified_gp.judging.model import Model
from certified_gp.judging.question import Question
from certified_gp.judging.shortfall import NONE, Shortfall
from certified_gp.kernels import RBF, Polynomial

ONE, HALF = Fraction(1), Fraction(1, 2)
TOLERANCE = cgp.Enclosure.point(HALF)


def step(kernel, domain, **options):
    return cgp.audit(kernel, domain, **options).steps[0]


@pytest.mark.parametrize("ends", [(ONE, HALF), (-ONE, ONE), (ONE, ONE, True), (math.nan, ONE)])
def test_a_shortfall_is_never_empty(ends):
    with pytest.raises(ValueError, match="no shortfall"):
        Shortfall(*ends)


@pytest.mark.parametrize(
    ("shortfall", "parts"),
    [
        (NONE, {"rank": (4, 4)}),
        (NONE, {"rank": (1, 2)}),
        (NONE, {"rival": 1}),
        (NONE, {"delta": Shortfall(ONE)}),
        (Shortfall(ONE), {"rank": (1, 3)}),
        (Shortfall(ONE), {"best": 0}),
        (Shortfall(), {"rank": (3, 2)}),
    ],
)
def test_parts_that_contradict_each_other_make_no_judgement(shortfall, parts):
    with pytest.raises(ValueError, match="pick"):
        Judgement(0, shortfall, TOLERANCE, **parts)


@given(st.lists(st.fractions(0, 1), min_size=3, max_size=3), st.booleans())
def test_the_verdict_is_what_the_bounds_prove_before_and_after_rounding(numbers, strict):
    tolerance, (low, high) = numbers[0], sorted(numbers[1:])
    exact = Shortfall(low, high, strict and low < high)
    missed = low > tolerance or (low == tolerance and exact.is_strict)
    wanted = (
        "optimal"
        if not high
        else "within-tolerance"
        if high <= tolerance
        else "miss"
        if missed
        else "undecided"
    )
    for shortfall in (exact, exact.rounded(tolerance)):
        assert Judgement(0, shortfall, cgp.Enclosure.point(tolerance)).verdict == wanted
        assert low * Fraction("0.999998") <= shortfall.low <= low <= high <= shortfall.high


def test_a_step_says_no_more_than_its_judgement():
    options = {"X": [0], "y": [1], "noise_variance": 1, "kappa": 0}
    good, missed = (step(RBF(1), [0, 1], chosen=pick, **options) for pick in (0, 1))
    for make in (
        lambda: StepAudit(AuditVerdict.OPTIMAL),
        lambda: replace(missed, verdict=AuditVerdict.WITHIN_TOLERANCE),
        lambda: replace(good, verdict=AuditVerdict.MISS),
        lambda: replace(good, verdict=AuditVerdict.POSTERIOR_ONLY),
        lambda: replace(good, blame=Blame.OPTIMISER),
        lambda: replace(good, tolerance=ONE),
    ):
        with pytest.raises(ValueError, match=r"verdict|miss|tolerance"):
            make()


@pytest.mark.parametrize(("gap", "verdict"), [(0.009, "within-tolerance"), (0.011, "miss"), (8, "miss")])
def test_the_unit_of_a_tolerance_is_attained_in_a_one_hot_box(gap, verdict):
    """The prior deviation is 1 at every category, and 36 at the corner where all six are hot."""
    x, box = np.eye(6), cgp.Box([0] * 6, 1, categorical=[range(6)])
    found = step(Polynomial(4, 0), box, X=x, y=gap * x[1], noise_variance=0, kappa=0, chosen=list(x[0]))
    assert found.verdict == verdict
    assert cgp.check(found.certificate())


@pytest.mark.parametrize(
    ("offset", "spacing", "length", "x", "verdict"),
    [(10**12, "0.5", 0.0005, "1.004", "within-tolerance"), (10**15, "0.05", 0.01, "0.31", "miss")],
)
def test_the_values_of_a_box_are_not_moved(offset, spacing, length, x, verdict, tmp_path):
    box = cgp.Box(offset, offset + 2, steps={0: spacing})
    options = {"X": [[offset + Fraction(x)], [offset]], "y": [5, 1], "noise_variance": 1e-6, "kappa": 0}
    recorder = cgp.Recorder(tmp_path / "log", **options)
    recorder.record(RBF(length), box, chosen=[float(offset)])
    for found in (step(RBF(length), box, chosen=[float(offset)], **options), recorder.audit().steps[0]):
        assert found.verdict == verdict
        assert found.best_point in box


@pytest.mark.parametrize(("low", "beyond", "length"), [(10**6, 0.009, 0.002), (0, 1e-7, 1e-8)])
def test_a_pick_gains_nothing_by_leaving_the_box(low, beyond, length):
    pick, box = low + 1 + beyond, cgp.Box(low, low + 1)
    options = {"X": [pick, low + 0.5], "y": [2, 1], "noise_variance": 1e-6, "kappa": 0, "chosen": [pick]}
    with pytest.raises(cgp.InputError, match="outside the box"):
        step(RBF(length), box, **options)
    assert step(RBF(1), box, **options | {"noise_variance": 1}).chosen_x == (pick,)


def test_an_observed_point_outside_the_pool_proves_no_miss():
    options = {"X": [0.9, 0.5], "y": [0, 5], "noise_variance": 0.01, "kappa": 0, "chosen": [0.3]}
    found = step(RBF(0.1), [0.0, 1.0], **options)
    assert (found.verdict, found.rank, found.healthy, found.question.points) == ("optimal", 1, False, 3)
    assert [(each.code, "observation 1" in each.cause) for each in found.findings] == [
        ("better-observed-point", True)
    ]
    assert step(RBF(0.1), [0.0, 0.4], **options).verdict == "miss"


@pytest.mark.parametrize("better", [0, 1])
@pytest.mark.parametrize(
    ("rule", "digits", "is_named"), [(UCB(0), 30, True), (EI(4), 30, True), (EI(4), 600, False)]
)
def test_the_observed_point_that_is_named_is_the_better_one(better, rule, digits, is_named):
    """The two points mirror each other, so the larger value scores more. No double tells them apart."""
    x, y = [-50.0, 50.0], [5 + Fraction(row == better, 10**digits) for row in (0, 1)]
    options = {"X": x, "y": y, "noise_variance": 0.01, "acquisition": rule, "tolerance": 0}
    found = step(RBF(1), [0.0, 1.0], chosen=[x[1 - better]], **options)
    [cause] = [each.cause for each in found.findings if each.code == "better-observed-point"]
    assert cause.startswith(f"The point of observation {better} " if is_named else "An observed point ")


@pytest.mark.slow
def test_the_budget_bounds_the_local_search(monkeypatch):
    from certified_gp.judging.boxes import approx_search

    update, updates = approx_search._update, []
    monkeypatch.setattr(
        approx_search, "_update", lambda *given: updates.append(len(given[0])) or update(*given)
    )
    random = np.random.default_rng(0)
    posterior = cgp.GP(RBF(10), 0.01).condition(random.random((10, 600)), random.normal(size=10))
    shown = []
    for budget, most in ((1, 300_000), (1_200_000, 1_200_000)):
        updates.clear()
        cgp.maximize(
            posterior, "ei", cgp.Box([0] * 600, 1), budget=budget, progress=lambda *told: shown.append(told)
        )
        assert 0 < sum(updates) * 600**2 / 150 <= most
    assert [budget for _, budget, _ in shown] == [1_200_000]


def test_an_audit_takes_the_memory_that_its_advice_names(tmp_path):
    options = {"X": [0.5, 0.2], "y": [1, 2], "noise_variance": 0.01, "kappa": 2}
    options["chosen"] = step(RBF(0.1), cgp.Box(0, 1), chosen=[0.9], **options).best_x
    recorder = cgp.Recorder(tmp_path / "log")
    recorder.record(RBF(0.1), cgp.Box(0, 1), **options)
    for audit in (recorder.audit, lambda **more: cgp.audit(RBF(0.1), cgp.Box(0, 1), **options, **more)):
        assert "memory=" in str(audit(memory=1))
        assert audit(memory=10**8).healthy


def test_a_miss_with_a_tiny_score_has_a_certificate():
    options = {"X": [0, 1], "y": [2, -1], "noise_variance": 1e-6, "acquisition": cgp.acquisitions.PI(best=0)}
    found = step(RBF(0.1), [0, 1], chosen=1, **options)
    assert (found.verdict, cgp.check(found.certificate()).verdict) == ("miss", "proved")


def test_a_pick_beside_a_whole_number_is_named_where_it_is():
    options = {"X": [-2], "y": [2], "noise_variance": 0, "kappa": 0, "tolerance": 1e-10}
    found = step(Polynomial(1, 0), cgp.Box(-2, 0, integer=[0]), chosen=[-1.999999999], **options)
    assert (found.verdict, found.chosen_x, found.best_x) == ("miss", (-1.999999999,), (-2,))


@pytest.mark.parametrize("tolerance", [None, Fraction(1, 10), Fraction(3, 2)])
@pytest.mark.parametrize("score", [UCB(2), EI(1), Weighted(UCB(2), {0: 1}), Weighted(EI(1), {0: 1})])
def test_a_bare_verdict_is_about_the_allowed_points(score, tolerance):
    """The one observation gives μ = k and v = 1 − k². The best point of all, which is 2, is not allowed."""
    points, allowed = np.array([0.125, 0.5, 1, 0.25, 3, 0.5, 2]), np.arange(7) != 2
    mean = np.exp(-(points**2) / 2)
    s = np.sqrt(1 - mean**2)
    improvements = (mean - 1) * norm.cdf((mean - 1) / s) + s * norm.pdf((mean - 1) / s)
    heights = np.log(improvements) if score.is_nonnegative else mean + 2 * s
    listed = cgp.GP(RBF(1), 0).condition([0], [1]).on(points)
    model, domain = Model((), (listed,)), PointList((listed.prior.points,), allowed)
    assert heights.argmax() == 2
    for pick in np.flatnonzero(allowed).tolist():
        found = judge(Question(model, score, domain, pick, tolerance), Effort(verdict_only=True))
        true = heights[allowed].max() - heights[pick]
        assert found.is_good == (true <= (tolerance or 0))
        assert found.shortfall.low - 1e-12 <= true <= found.shortfall.high + 1e-12
        assert (found.in_logarithms is not None) == score.is_nonnegative
