"""Verdicts at the witnesses, at other inputs, and with forms exchanged."""

from dataclasses import replace
from fractions import Fraction

import mpmath as mp
import pytest
import sympy as sp
from hypothesis import given
from hypothesis import strategies as st

from certified_gp.numbers.exact.errors import UndecidedError
from certified_gp.pesc import caveats, equations
from certified_gp.pesc.caveats import editions
from certified_gp.pesc.caveats.verdicts import is_identity

RECORDED = ["M2", "M8", "M16", "S18", "S28", "S30", "S34+", "S37+", "S38"]
RECORDED += ["J10", "J39", "J54", "J56+", "J62", "J65"]
FURTHER = [f"X{number}" for number in range(1, 8)]


def worked_by_hand():
    """(printed, correct) at each witness, in closed form."""
    pi, root, third = mp.pi, mp.sqrt(2 / mp.pi), mp.mpf(1) / 3
    constant = mp.log(2 * pi * mp.e) / 2
    # c ~ N(2, 4) and alpha = 0, for X1 and X6.
    mass = 1 - mp.ncdf(1) / 2
    beta = -mp.npdf(1) / (2 * mass)
    mean, variance = 2 + 2 * beta, 4 * (1 - beta * (1 + beta))
    # c ~ N(0, 1) and alpha = 0, for X2.
    d1, precision = -root * third, 2 / (9 * pi - 2)
    values = {
        "M2": (mp.npdf(1) - mp.ncdf(-1), mp.npdf(1) + mp.ncdf(1)),
        "M8": (mp.log(4) + constant, mp.log(2) + constant),
        "M16": (mp.log(4), mp.log(2)),
        "S18 S28": ("1/2", "4"),
        "S30": (-root / (1 + root), 2 / (pi - 2)),
        "S34+ J56+": ("-7/25", "1"),
        "S37+ J62": (1 - 9 * pi / 2, 1 - 2 / (9 * pi)),
        "S38 J65": ("5/4", "1/4"),
        "J10": ("1", "3/2"),
        "J39 X3": ("1", "4"),
        "J54": (-root, root),
        "X1": (mean + variance * (mp.mpf(1) / 8 - mp.mpf(1) / 2), mean),
        "X2": ((1 + 1 / d1) * precision, precision / d1),
        "X4": (2 / (pi - 2), mp.sqrt(2 * pi) / (pi - 2)),
        "X5": ("1", "2"),
        "X6": ((mass - 1) * root / mass, beta),
        "X7": ("1", "1/2"),
    }
    return {id: [str(value) for value in pair] for ids, pair in values.items() for id in ids.split()}


with mp.workdps(60):
    EXPECTED = worked_by_hand()


def test_the_two_groups_are_complete_and_apart():
    found = [(each.id, each.group) for each in caveats.CAVEATS]
    assert found == [(id, "recorded") for id in RECORDED] + [(id, "further") for id in FURTHER]


@pytest.mark.parametrize("id", RECORDED + FURTHER)
def test_each_caveat_is_refuted_at_its_witness_and_its_correction_proved(id):
    finding = caveats.verify(id)
    assert finding.verdict == "refuted"
    for enclosure, expected in zip((finding.printed, finding.correct), EXPECTED[id], strict=True):
        assert Fraction(expected) in enclosure
        assert enclosure.width < 1e-30
    rational = len(EXPECTED[id][0]) < 9
    assert finding.evidence == ("exact-inequality" if rational else "disjoint-enclosures")
    assert finding.correction.evidence == "symbolic-identity"
    assert finding.correction.quadrature_digits == (None if rational else 25)


@pytest.mark.parametrize("equation", caveats.CAVEATS, ids=lambda each: each.id)
def test_the_corrected_form_in_the_printed_ones_place_flips_the_verdict(equation):
    finding = caveats.verify(replace(equation, printed=equation.corrected))
    assert (finding.verdict, finding.evidence) == ("confirmed", "symbolic-identity")


@pytest.mark.parametrize("equation", caveats.CAVEATS, ids=lambda each: each.id)
def test_the_truth_does_not_come_from_the_corrected_form(equation):
    spoiled = replace(equation.step, formulas={**equation.step.formulas, **equation.printed})
    finding = caveats.verify(replace(equation, step=spoiled))
    assert finding.correct == caveats.verify(equation).correct
    assert finding.correction.verdict == "refuted"


@pytest.mark.parametrize("equation", caveats.CAVEATS, ids=lambda each: each.id)
def test_no_misprint_is_proved_an_identity_and_each_stated_effect_is(equation):
    for quantity in equation.printed:
        assert not is_identity(equation.step, equation.printed, quantity, equation.step.truths[quantity])
    assert caveats.proved_effects(equation) == equation.effect


def test_a_false_effect_is_not_proved():
    assert (
        caveats.proved_effects(replace(caveats.equation("M8"), effect={"entropy": 2 * sp.Symbol("entropy")}))
        == {}
    )


@pytest.mark.parametrize("control", caveats.CONTROLS, ids=lambda each: each.id)
def test_each_control_is_confirmed_until_it_is_nudged(control):
    assert caveats.verify(control).evidence == "symbolic-identity"
    name, formula = list(control.printed.items())[-1]
    nudged = replace(control, printed={**control.printed, name: formula * (1 + sp.Rational(1, 10**25))})
    assert caveats.verify(nudged).verdict == "refuted"


@pytest.mark.parametrize("step", caveats.STEPS.values(), ids=lambda each: each.name)
def test_every_corrected_formula_is_an_identity(step):
    assert set(step.results) == set(step.truths) >= set(step.returns)
    assert all(is_identity(step, {}, name, truth) for name, truth in step.truths.items())


@pytest.mark.parametrize(
    ("id", "inputs"), [(each.id, accident.inputs) for each in caveats.CAVEATS for accident in each.accidents]
)
def test_an_accident_is_confirmed_at_its_inputs_only(id, inputs):
    finding = caveats.verify(id, **inputs)
    assert (finding.verdict, finding.evidence) == ("confirmed", "exact-equality")


@given(*[st.fractions(-2, 2, max_denominator=2)] * 2, st.sampled_from([-1, 0, Fraction(3, 4)]))
def test_the_cavity_misprints_are_right_exactly_where_algebra_says(m, b, a):
    for id, right in (("S18", (m - b) ** 2 == 1 - a), ("J39", abs(m - b) == 1)):
        finding = caveats.verify(id, m=m, v=1, a=a, b=b)
        assert bool(finding.verdict) == right
        assert (finding.evidence == "division-by-zero") == (m == b) == (finding.printed is None)
        assert finding.correct.low == finding.correct.high == Fraction(m - b) / (1 - a)


def test_one_right_line_does_not_hide_a_wrong_one():
    finding = caveats.verify("J54")
    assert [each.verdict for each in finding.comparisons] == ["refuted", "confirmed"]
    later = caveats.verify(replace(finding.equation, compared=("d2", "d1")))
    assert (later.verdict, later.printed) == ("refuted", finding.printed)


@pytest.mark.parametrize(
    ("id", "inputs"),
    [
        ("X1", {"m": 1 + Fraction(1, 10**100)}),
        ("S30", {"mc": 60}),
        ("S30", {"mc": -1000}),
        ("S37+", {"alpha": 40}),
        ("S38", {"new": 2.0, "old": 0.3, "eps": 0.99}),
        ("M8", {"v": [2**521 - 1, Fraction(1, 2**521 - 2)]}),
    ],
)
def test_tiny_differences_and_far_tails_are_still_refuted(id, inputs):
    written = caveats.verify(id, **inputs).to_dict()
    printed, correct = ([Fraction(end) for end in written[key]] for key in ("printed", "correct"))
    assert written["evidence"] == "disjoint-enclosures"
    assert printed[1] < correct[0] or correct[1] < printed[0]


def test_overlap_is_undecided_and_never_confirmed():
    verdict = caveats.verify("S30", mc=1000).verdict
    assert verdict == "undecided"
    with pytest.raises(UndecidedError):
        bool(verdict)


def test_what_2016_repairs_keeps_and_adds():
    changes = {}
    for each in caveats.revisions():
        changes.setdefault(each.change, set()).add(each.before if each.change == "repaired" else each.after)
    assert changes == {
        "repaired": {"M2", "M8", "M16", "S30", "X1"},
        "altered, still wrong": {"J39", "X3"},
        "kept": {"J56+", "J62", "J65", "X6"},
        "added": {"J10", "J54", "X2", "X4", "X5", "X7"},
    }
    assert {id for each in caveats.revisions() for id in (each.before, each.after)} >= {*RECORDED, *FURTHER}
    assert editions._change("S22", "J42a") == "right in both"


def test_the_projects_own_equations_are_the_definitions():
    found = [each for step in caveats.verify_own_equations().values() for each in step]
    assert len(found) == 30
    for each in found:
        assert each.evidence == "symbolic-identity"
        assert max(each.printed.width, each.correct.width) < 1e-30


@pytest.mark.parametrize(
    ("name", "faulty", "steps"),
    [
        ("cavity", lambda m, v, a, b: (1 / (m / v - b), v / (1 - a * v)), {"cavity"}),
        ("damp", lambda new, old, step: step * old + (1 - step) * new, {"damping"}),
        ("predictive_variance", lambda latent, noise: latent, {"prediction"}),
    ],
)
def test_a_fault_in_the_projects_own_equations_is_refuted(monkeypatch, name, faulty, steps):
    monkeypatch.setattr(equations, name, faulty)
    found = caveats.verify_own_equations()
    assert {step for step in found if any(each.verdict == "refuted" for each in found[step])} == steps


def test_a_fault_too_small_for_balls_is_not_confirmed(monkeypatch):
    monkeypatch.setattr(
        equations, "predictive_variance", lambda latent, noise: latent + noise + noise / 10**60
    )
    assert caveats.verify_own_equations()["prediction"][-1].verdict == "undecided"
