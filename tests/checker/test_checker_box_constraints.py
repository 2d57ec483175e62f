"""Linear constraints and excluded points in box certificates, and their forgeries."""

import pytest
from test_checker_box import CASES, forged, plus, remarked

import certified_gp as cgp
from certified_gp.acquisitions import EI, PI, UCB
from certified_gp.checker import check
from certified_gp.kernels import RBF

PLANE = cgp.GP(RBF(0.7), 0.01).condition([[0.1, 0.2], [0.9, 0.8], [0.3, 0.9]], [0, 2, 0.5])
LABELLED = cgp.GP(RBF(2), 0.01).condition([[0, 1, 0, 0], [5, 0, 0, 1]], [0, 2])
CASES |= {
    "face": lambda: (PLANE, UCB(1), cgp.Box([0, 0], 1, inequalities=[([1, 1], 1)])),
    "mixture": lambda: (PLANE, EI(minimize=True), cgp.Box([0, 0], 1, equalities=[([1, 1], 1)])),
    "likely": lambda: (PLANE, PI(xi=-1.2), cgp.Box([0, 0], 1, inequalities=[([1, 1], "1.2")])),
    "whole": lambda: (
        LABELLED,
        UCB(0),
        cgp.Box(
            [0] * 4,
            [7, 1, 1, 1],
            integer=[0],
            categorical=[[1, 2, 3]],
            inequalities=[([1, 0, 9, 1], 4)],
            excluded=[[3, 0, 0, 1], [4, 1, 0, 0]],
        ),
    ),
}


def untilted(layers):
    return [{"marks": layer["marks"], "split": layer["split"]} for layer in layers]


@pytest.mark.parametrize(
    "name", ["face", "whole", *(pytest.param(n, marks=pytest.mark.slow) for n in ("mixture", "likely"))]
)
@pytest.mark.parametrize("plain", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_an_honest_certificate_is_proved_and_names_its_constraints(name, plain):
    report = check(forged(name, {}), plain=plain)
    assert report.verdict == "proved", report.message
    assert "among the box's allowed points" in report.headline
    assert "· x" in report.problem["box"]


@pytest.mark.parametrize(
    ("name", "changes", "rule", "words"),
    [
        ("face", {"problem.box.inequalities.0.1": plus("-1e-6")}, "B2", "not allowed"),
        ("mixture", {"problem.box.equalities.0.1": plus("1e-30")}, "B2", "not allowed"),
        ("mixture", {"problem.box.equalities.0.1": plus("-1e-30")}, "B2", "not allowed"),
        ("whole", {"result.x": ["3", "0", "0", "1"]}, "B2", "not allowed"),
        ("whole", {"result.x": ["4", "0", "0", "1"]}, "B2", "not allowed"),
        ("face", {"problem.box.inequalities.0.1": "1.6"}, "B3", "dropped"),
        ("face", {"evidence.layers": remarked("v", "o")}, "B3", "dropped"),
        ("mixture", {"evidence.layers": remarked("v", "o")}, "B3", "dropped"),
        ("ei", {"evidence.layers": remarked("v", "o")}, "B3", "dropped"),
        ("face", {"evidence.multipliers.0": ["-1e-30"]}, "B3", "negative"),
        ("face", {"evidence.multipliers.0": []}, "B3", "one multiplier"),
        ("face", {"evidence.multipliers": []}, "B3", "no multipliers"),
        ("face", {"evidence.layers": untilted}, "B4", "raised score"),
        ("face", {"evidence.multipliers.0": ["1e3"]}, "B4", "raised score"),
        ("face", {"result.value": lambda ends: [ends[0], ends[0]]}, "B4", "raised score"),
        ("whole", {"problem.box.excluded": []}, "B4", "raised score"),
    ],
)
def test_a_forgery_is_refuted(name, changes, rule, words):
    report = check(forged(name, changes))
    assert report.verdict == "refuted", report.message
    assert (report.refuted[0].rule, words in report.message) == (rule, True)


@pytest.mark.parametrize(
    ("row", "rule"),
    [
        ([["0", "1", "0", "1"], "0.5"], "the middle category is allowed"),
        ([["1", "0", "0", "0"], "0"], "the low end touches the bound"),
    ],
)
def test_a_cell_with_one_allowed_point_cannot_be_dropped(row, rule):
    changes = {
        "problem.box.inequalities": [row],
        "result": lambda result: result | {"x": ["0", "0", "1", "0"], "value": ["-9", "-8"]},
        "evidence.layers": [{"marks": "o", "split": None}],
    }
    assert check(forged("whole", changes)).refuted[0].rule == "B3", rule


def test_a_column_that_only_a_constraint_reads_is_not_held():
    """The constraint fails at its low end, and holds at its high end."""
    posterior = cgp.GP(RBF(dims=[0]), 0.01).condition([[0.5, 0]], [1])
    certificate = cgp.maximize(posterior, UCB(1), cgp.Box([0, 0], 1)).certificate()
    certificate["problem"]["box"]["inequalities"] = [[["0", "-1"], "-1"]]
    certificate["result"] |= {"x": ["0", "1"], "value": ["-9", "-8"]}
    certificate["evidence"]["layers"] = [{"marks": "o", "split": None}]
    assert check(certificate).refuted[0].rule == "B3"


def test_other_constraints_make_another_problem():
    other = forged("face", {"problem.box.inequalities": []})["problem"]
    assert "differ in box" in check(forged("face", {}), problem=other).message


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"problem.box.inequalities.0": [["1", "1"]]}, "then a bound"),
        ({"problem.box.excluded": [["1"]]}, "one number for each column"),
        ({"evidence.layers": lambda layers: [layers[0] | {"tilts": "x"}]}, "one digit"),
        ({"evidence.layers": lambda layers: [layers[0] | {"tilts": "00"}]}, "one digit"),
    ],
)
def test_a_malformed_certificate_is_named(changes, words):
    report = check(forged("face", changes))
    assert (report.verdict, words in report.message) == ("malformed", True)


def on_a_line(**options):
    """With no data, UCB(1) and the prior deviation are both |x|."""
    prior = cgp.GP(cgp.kernels.Polynomial(1, 0), 1).condition([], [])
    return cgp.maximize(prior, UCB(1), cgp.Box(0, 1000, steps={0: 1}, **options), 0.01).certificate()


@pytest.mark.parametrize(
    "box",
    [
        {"high": ["1000"], "steps": {"0": "1"}, "inequalities": [[["1"], "1"]]},
        {"high": ["1000"], "values": {"0": ["0", "1", "1000"]}, "excluded": [["1000"]]},
        {"high": ["1999/1000"], "steps": {"0": "1"}},
    ],
)
def test_the_unit_of_a_tolerance_is_taken_at_an_allowed_point(box):
    """Only 0 and 1 are allowed, so the largest score and the largest prior deviation are 1."""
    certificate = on_a_line()
    certificate["problem"] |= {"box": {"low": ["0"], **box}, "tolerance": "1/100"}
    splits = 9 if "inequalities" in box else 1
    layers = [{"marks": "s" + "o" * bool(n), "split": 0} for n in range(splits)]
    certificate["evidence"]["layers"] = [*layers, {"marks": "vo" if splits > 1 else "vv", "split": None}]
    certificate["result"] |= {"x": ["1"], "value": ["1", "1.01"]}
    report = check(certificate)
    assert (report.verdict, report.problem["tolerance"]) == ("proved", "0.01 prior standard deviations")
    certificate["result"]["value"][1] = "1.011"
    assert [claim.rule for claim in check(certificate).refuted] == ["B5"]


def test_a_maximum_whose_unit_depends_on_the_constraints_is_stated_in_scores():
    report = check(on_a_line(inequalities=[([1], 2)]))
    assert (report.verdict, report.problem["tolerance"]) == ("proved", "~0.02 in the score")
