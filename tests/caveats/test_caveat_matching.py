"""Checking a user's own step, and reading a user's own inputs."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import norm

from certified_gp.numbers.exact.errors import InputError, LimitError, UndecidedError
from certified_gp.pesc import caveats


def feasibility(mc, vc, slips=()):
    alpha = mc / math.sqrt(vc)
    z = norm.cdf(alpha)
    d1 = norm.pdf(alpha) / z / math.sqrt(vc) * ((z - 1) / z if "J54" in slips else 1)
    d2 = -d1 * alpha / math.sqrt(vc) - d1**2
    a = -1 / (1 / (d1 if "S30" in slips else d2) + vc)
    return a, a * (vc - (d2 + d1**2) / 2 / d2 if "X4" in slips else mc - d1 / d2)


@pytest.mark.parametrize("slips", [(), ("S30",), ("J54",), ("X4",), ("J54", "X4"), ("S30", "J54", "X4")])
def test_each_combination_of_misprints_is_named(slips):
    diagnosis = caveats.check_step("feasibility", lambda mc, vc: feasibility(mc, vc, slips))
    assert (diagnosis.verdict, diagnosis.misprints) == ("misprint" if slips else "correct", slips)


def optimality(mc, vc, alpha, others=1):
    alpha_k = mc / math.sqrt(vc)
    z = 1 - others * norm.cdf(alpha_k) * norm.cdf(-alpha)
    beta_k = (z - 1) * norm.pdf(alpha_k) / (z * norm.cdf(alpha_k))
    d1, d2 = beta_k / math.sqrt(vc), -beta_k * (alpha_k + beta_k) / vc
    a = -1 / (1 / d2 + vc)
    return {"a": a, "b": (mc - d1 / d2) * a, "variance": vc + vc * vc * d2}


def test_a_step_that_ignores_the_other_constraints_is_caught():
    def ignoring(mc, vc, alpha, others=1):
        return optimality(mc, vc, alpha)

    assert caveats.check_step("optimality", optimality).message == "The results match the correct form."
    assert caveats.check_step("optimality", ignoring).verdict == "neither"
    candidate = caveats.check_step("candidate", lambda m, v, alpha, others: ignoring(m, v, alpha))
    assert candidate.verdict == "neither"


def test_a_step_for_one_constraint_is_told_how_far_it_was_checked():
    diagnosis = caveats.check_step("optimality", lambda mc, vc, alpha: optimality(mc, vc, alpha))
    assert diagnosis.verdict == "correct"
    assert "Only the case of one constraint" in diagnosis.message


@pytest.mark.parametrize(
    ("function", "verdict"),
    [
        (lambda new, old, eps: eps * new + (1 - eps) * old, "correct"),
        (lambda new, old, eps: eps * old + (1 - eps) * new, "neither"),
        (lambda new, old, eps: max(eps * new + (1 - eps) * old, 0), "neither"),
        (lambda new, old, eps: (new * old) ** eps, "neither"),
    ],
)
def test_damping_may_act_on_natural_parameters(function, verdict):
    diagnosis = caveats.check_step("damping", function)
    assert (diagnosis.verdict, "natural parameter" in diagnosis.message) == (verdict, verdict == "correct")


def test_a_damped_natural_parameter_may_be_negative():
    inputs = {"new": -2, "old": 1, "eps": 0.5}
    verdicts = [caveats.check_values("damping", inputs, {"damped": y}).verdict for y in (-0.5, 0.5)]
    assert verdicts == ["correct", "neither"]


def from_the_page(step, changed_by=None):
    """The step in floats, with one equation's printed formulas."""
    source = changed_by or caveats.Equation("", caveats.Group.CONTROL, (), step, {}, {})

    def implementation(**known):
        size = len(known.get("K", ()))
        identity, count = np.eye(size), len(known.get("y", ()))
        known |= {"others": 1, "last": identity[-1:].T, "points": size, "observed": count}
        known |= {"R": identity[: int(known.get("shared", 0))], "D": identity[size - count :]}
        if step.name in ("entropy", "score"):
            known |= {"K": len(known["v"]) - 1, "M": len(known.get("vstar", ()))}
        for name in step.formulas:
            known[name] = caveats.printed_function(source, name)(**known)
        return {name: known[name] for name in step.results}

    return implementation


@pytest.mark.parametrize("equation", caveats.CAVEATS, ids=lambda each: each.id)
def test_the_probes_single_out_each_misprint(equation):
    diagnosis = caveats.check_step(equation.id, from_the_page(equation.step, equation))
    twins = tuple(each.id for each in caveats.CAVEATS if each.printed == equation.printed)
    assert (diagnosis.verdict, diagnosis.misprints) == ("misprint", twins)


@pytest.mark.parametrize("step", caveats.STEPS.values(), ids=lambda each: each.name)
def test_the_probes_clear_the_corrected_form_of_every_misprint(step):
    diagnosis = caveats.check_step(step.name, from_the_page(step), tolerance=1e-12)
    assert (diagnosis.verdict, diagnosis.not_excluded) == ("correct", ())


@pytest.mark.parametrize(
    "function",
    [
        lambda m, v, a, b: (m, v),
        lambda m, v, a, b: (math.nan, math.inf),
        lambda m, v, a, b: m / 0,
        lambda m, v, a, b: {"mc": (m - v * b) / (1 - a * v) if m > 0 else 1 / (m / v - b)},
        lambda m, v, a, b: np.array([m - v * b, v * (1 + 2e-6)]) / (1 - a * v),
    ],
)
def test_anything_else_matches_neither(function):
    diagnosis = caveats.check_step("cavity", function)
    assert (diagnosis.verdict, diagnosis.misprints) == ("neither", ())
    assert not diagnosis.verdict


def test_a_division_by_zero_matches_the_misprints_that_divide_by_zero():
    def copied(m, v, a, b):
        return 1 / (m / v - b), 1 / (1 / v - a)

    start = {"m": 0, "v": 1, "a": 0, "b": 0}
    assert caveats.check_step("cavity", copied, start).misprints == ("S18", "S28", "J39", "X3")
    assert caveats.check_step("cavity", copied, [start, start | {"m": 1, "a": 0.5}]).misprints == (
        "S18",
        "S28",
    )
    assert caveats.check_values("cavity", start, {"mc": "inf", "vc": 1}).verdict == "misprint"
    assert caveats.check_values("cavity", start, {"mc": 1e-17}).verdict == "correct"


def test_a_match_says_which_misprints_it_cannot_exclude():
    diagnosis = caveats.check_values(
        "cavity", {"m": 2, "v": 1, "a": 0.5, "b": 1}, {"mc": 2, "alpha_k": 2**0.5}
    )
    assert (diagnosis.verdict, diagnosis.misprints, diagnosis.not_excluded) == ("correct", (), ("J39", "X3"))
    assert "do not exclude J39/X3" in diagnosis.message


def test_the_tolerance_is_exact():
    inputs, edge = {"m": 3, "v": 1, "a": 0.5, "b": 1}, Fraction("4.004")
    verdicts = [
        caveats.check_values("cavity", inputs, {"mc": value}, tolerance="0.001").verdict
        for value in (edge, edge + Fraction(1, 10**50))
    ]
    assert verdicts == ["correct", "neither"]


def test_a_result_that_underflows_is_no_fault():
    diagnosis = caveats.check_values("feasibility", {"mc": 40, "vc": 1}, {"a": 0.0})
    assert (diagnosis.verdict, diagnosis.not_excluded) == ("correct", ("S30", "J54"))
    assert caveats.check_values("feasibility", {"mc": 30, "vc": 1}, {"a": 0.0}).verdict != "correct"


def test_a_value_that_cannot_be_enclosed_is_undecided():
    verdict = caveats.check_values("feasibility", {"mc": -1e30, "vc": 1}, {"a": 0}).verdict
    assert (verdict, verdict.exit_code) == ("undecided", 7)
    with pytest.raises(UndecidedError):
        bool(verdict)


def test_the_truth_is_taken_at_the_doubles_that_the_function_saw():
    diagnosis = caveats.check_step(
        "damping", lambda new, old, eps: new, {"new": "1/3", "old": 1, "eps": 1}, tolerance=0
    )
    assert diagnosis.verdict == "correct"


def test_a_function_that_overwrites_its_arguments_changes_nothing():
    def entropy(v):
        v *= 2 * np.pi * np.e
        return np.log(v).sum() / 2

    diagnosis = caveats.check_step("entropy", entropy)
    assert (diagnosis.verdict, diagnosis.samples[0].inputs) == ("correct", {"v": [4]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: caveats.check_step("cavity", lambda m, v, a, b: 1.0), "must return mc, vc"),
        (lambda: caveats.check_step("damping", lambda new, old, eps: None), "must return damped"),
        (lambda: caveats.check_step("cavity", lambda m, v, a, b: {"mean": 1}), "'mean' is not a result"),
        (lambda: caveats.check_step("cavity", lambda m, v, a, b: {}), "at least one result"),
        (lambda: caveats.check_step("cavity", lambda mean, v: 1), "must take m, v, a, b by name"),
        (lambda: caveats.check_step("cavity", print, []), "at least one set"),
        (lambda: caveats.check_step("cavity", print, tolerance=1), "below 1"),
        (lambda: caveats.check_values("cavity", {"m": 1}, {"mc": 1}), "also needs v, a, b"),
        (lambda: caveats.verify("S99"), "not the id of an equation"),
    ],
)
def test_misuse_names_its_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("id", "inputs", "message"),
    [
        ("S18", {"mean": 1}, "'mean' is not an input"),
        ("S18", {"m": "2**3"}, "m: .*not a number"),
        ("S18", {"m": "0,5"}, "m: give one number"),
        ("S18", {"m": ""}, "m: give one number"),
        ("S18", {"m": "nan"}, "not a finite number"),
        ("S18", {"m": True}, "not a number"),
        ("S18", {"v": 0}, "v must be positive"),
        ("S18", {"a": 1}, "a < 1/v"),
        ("S30", {"others": 0}, "others must be above 0"),
        ("S38", {"eps": 2}, "from 0 to 1"),
        ("M2", {"v": -1}, "not be negative"),
        ("M8", {"v": "1,0"}, "v must be positive"),
        ("M8", {"v": "1,2;3,4"}, "give a list"),
        ("M16", {"v": "1,2"}, "as many entries as v"),
        ("S24", {"V12": 5}, "V12"),
        ("S34+", {"K": "1,0;0,1"}, "W must have 2 × 2 entries"),
        ("S34+", {"K": "1,0"}, "K must have 1 entry"),
        ("S34+", {"K": "1,0;0"}, "one length"),
        ("S34+", {"k": 2}, "K, k and kxx together"),
        ("S34+", {"W": -1}, "W must be positive semidefinite"),
        ("X7", {"K": "1,0;0.1,1"}, "exactly symmetric"),
        ("X7", {"K": "0,1;1,0"}, "K must be positive semidefinite"),
        ("X7", {"shared": 1.5}, "whole number from 1 to 2"),
        ("J10", {"K": 0, "k": 0, "noise": 0}, "K must be positive definite"),
    ],
)
def test_bad_inputs_name_their_cause(id, inputs, message):
    with pytest.raises(InputError, match=message):
        caveats.verify(id, **inputs)


@pytest.mark.parametrize(
    ("id", "inputs"),
    [
        ("S18", {"m": "1e700"}),
        ("M8", {"v": np.ones(2501)}),
        ("M8", {"v": [Fraction(1, 10**6 + n) for n in range(300)]}),
        ("J10", {"K": np.eye(20) * 1e-300, "k": np.zeros(20)}),
    ],
)
def test_inputs_past_the_limits_are_refused(id, inputs):
    with pytest.raises(LimitError):
        caveats.verify(id, **inputs)


@pytest.mark.parametrize(
    "table",
    [
        "2,1/2;1/2,1",
        "[[2, 0.5], [0.5, 1]]",
        "[2 1 / 2; .5 1]",
        "2\t0.5\r\n0.5\t1\r\n",
        np.array([[2, 0.5], [0.5, 1]]),
    ],
)
def test_a_table_is_read_however_it_is_typed(table):
    assert caveats.verify(" j10 ", K=table, k="1;0").inputs["K"] == [[2, 0.5], [0.5, 1]]
