"""Each rule of a box certificate refuses its own kind of forgery."""

import copy
import json
import subprocess
import sys
from fractions import Fraction
from functools import cache, partial
from pathlib import Path

import pytest
from literal import mp

import certified_gp as cgp
from certified_gp.acquisitions import EI, PI, UCB
from certified_gp.checker import check, limits
from certified_gp.kernels import RBF, Matern, Polynomial

LINE = [0.1, 0.45, 0.5, 0.9], [0.2, 1, 1.1, -1]
MIXED = cgp.Box(
    [0, 0, 0, 0, 0, 0, 2],
    [9, 1, 1, 1, 1, 1, 2],
    integer=[0],
    values={1: [0, "0.1", 1]},
    categorical=[[2, 3, 4]],
)
ROWS = [[1, 0, 1, 0, 0, 0, 2], [7, 1, 0, 0, 1, 0, 2], [7, 1, 0, 0, 1, 0, 2]], [0, 1, 1.5]
slow = partial(pytest.param, marks=pytest.mark.slow)
CASES = {
    "ei": lambda: (cgp.GP(RBF(0.2), 0.01, 0.3).condition(*LINE), EI(), cgp.Box(0, 1)),
    "ucb": lambda: (
        cgp.GP(Matern(1.5, 0.3) + 1, [0, 0.1, 0, 0], 9).condition(*LINE),
        UCB(2, minimize=True),
        cgp.Box("0.1", 1),
    ),
    "pi": lambda: (cgp.GP(RBF(0.2), 0.01).condition(*LINE), PI(xi=-0.1), cgp.Box(0, 1)),
    "certain": lambda: (cgp.GP(RBF(0.2), 0.01).condition(*LINE), PI(xi=-9), cgp.Box(0, 1)),
    "far": lambda: (
        cgp.GP(RBF([1e-4, 9], dims=[0, 1]), 0.01).condition([[0.3, 0], [0.6, 1]], [2, 0]),
        EI(),
        cgp.Box(0, [1, 1], integer=[1]),
    ),
    "mixed": lambda: (cgp.GP(RBF(3, dims=[0, 1, 2, 3, 4]), 0.1).condition(*ROWS), PI(xi=-0.5), MIXED),
    "linear": lambda: (cgp.GP(Polynomial(1, 1), 0.1).condition(*LINE), UCB(1), cgp.Box(0, 3, integer=[0])),
    "rough": lambda: (
        cgp.GP(Matern(0.5, 0.5, dims=[0]) * RBF(2, dims=[1]), 0).condition([[0.1, 0], [0.6, 1]], [1, 0]),
        EI(),
        cgp.Box(0, [1, 1], integer=[1]),
    ),
    "prior": lambda: (cgp.GP(RBF(), 0).condition([], []), EI(), cgp.Box(0, 1)),
}


@cache
def honest(name, **options):
    return json.dumps(cgp.maximize(*CASES[name](), **{"tolerance": 0.01} | options).certificate())


def forged(name, changes, **options):
    """`changes` maps a dotted path to a new value, or to a function of the old one."""
    certificate = json.loads(honest(name, **options))
    for path, change in changes.items():
        *steps, last = (int(step) if step.lstrip("-").isdigit() else step for step in path.split("."))
        holder = certificate
        for step in steps:
            holder = holder[step]
        holder[last] = change(holder[last]) if callable(change) else change
    return certificate


def plus(amount):
    return lambda text: str(Fraction(text) + Fraction(amount))


def remarked(old, new):
    return lambda layers: [layer | {"marks": layer["marks"].replace(old, new)} for layer in layers]


def closed_at(depth, mark="v"):
    """The tree cut off, with every cell of its last layer called closed."""
    return lambda layers: [*layers[:depth], {"marks": mark * len(layers[depth]["marks"]), "split": None}]


@pytest.mark.parametrize("name", ["ei", "prior", *map(slow, sorted(CASES.keys() - {"ei", "prior"}))])
def test_honest_certificates_are_proved(name):
    certificate = forged(name, {})
    report = check(certificate, problem=certificate["problem"])
    assert report.verdict == "proved", report.message
    assert [claim.rule for claim in report.proved] == ["Q1", "B1", "B2", "B3", "B4", "B5"]
    assert "The largest score in the box is between" in str(report)


def test_an_open_gap_is_certified_without_a_claim_of_closeness():
    assert [claim.rule for claim in check(forged("ei", {}, budget=0)).proved] == ["B1", "B2", "B3", "B4"]
    assert check(forged("ei", {"result.status": "complete"}, budget=0)).refuted[0].rule == "B5"


@pytest.mark.parametrize(
    ("name", "changes", "rule", "words"),
    [
        ("ei", {"problem.y": lambda y: y[1:]}, "B1", "sizes"),
        ("ei", {"problem.added_variance": "-1"}, "B1", "negative"),
        ("ei", {"problem.kernel.variance": "-1"}, "B1", "K1"),
        ("ei", {"evidence.factor": None}, "S3", "factors"),
        ("ei", {"result.x": ["1.01"]}, "B2", "not in the box"),
        ("ei", {"result.x": ["0.9"]}, "B2", "low end"),
        ("ei", {"result.value.0": plus("1e-5")}, "B2", "low end"),
        ("ei", {"result.log_value.0": plus("1e-4")}, "B2", "low end"),
        ("ei", {"evidence.layers": lambda layers: layers[:-1]}, "B3", "cells out"),
        ("ei", {"evidence.layers.-1.marks": lambda marks: marks[1:]}, "B3", "marks for"),
        ("ei", {"evidence.layers.2.split": None}, "B3", "must split"),
        ("ei", {"evidence.layers": closed_at(4)}, "B4", "raised score"),
        ("ei", {"evidence.layers": closed_at(0)}, "B4", "too wide"),
        ("ei", {"evidence.layers": []}, "B4", "X8"),
        ("ei", {"problem.tolerance": "1e-9"}, "B5", "wider"),
        slow("ei", {"result.log_value": lambda ends: [ends[0], ends[0]]}, "B4", "raised score"),
        slow("ei", {"result.value": lambda ends: [ends[0], ends[0]]}, "B4", "raised score"),
        slow("ei", {"result.log_value": None}, "B5", "wider"),
        slow("ei", {"evidence.layers": remarked("v", "p")}, "B4", "X7"),
        slow("ei", {"evidence.layers": remarked("v", "f")}, "B4", "not far"),
        slow("ucb", {"result.log_value": ["0", "1"]}, "B2", "logarithm"),
        slow("ucb", {"result.value": lambda ends: [ends[0], ends[0]]}, "B4", "raised score"),
        slow("ucb", {"problem.tolerance": "-1"}, "B5", "wider"),
        slow("pi", {"evidence.layers": remarked("p", "v")}, "B4", "raised score"),
        slow("pi", {"evidence.layers": closed_at(3, "p")}, "B4", "raised score"),
        slow("pi", {"result.value": lambda ends: [ends[0], ends[0]]}, "B4", "raised score"),
        slow("far", {"evidence.reach": {"0": "0"}}, "B4", "far cells are not shown"),
        slow("far", {"evidence.reach": {"0": "0.1"}}, "B4", "not far"),
        slow("mixed", {"result.x.0": "0.5"}, "B2", "not in the box"),
        slow("mixed", {"result.x.2": "0.5"}, "B2", "not in the box"),
        slow("mixed", {"evidence.layers": closed_at(0)}, "B4", "categories"),
        slow("mixed", {"evidence.layers": closed_at(0, "f"), "evidence.reach": {"2": "0"}}, "B4", "not far"),
        slow("mixed", {"result.value": ["0", "0.5"], "result.log_value": None}, "B4", "raised score"),
        slow("rough", {"evidence.depth": None}, "B4", "raised score"),
        slow("rough", {"evidence.depth": 1}, "B4", "raised score"),
        slow("rough", {"result.value": lambda ends: [ends[0], ends[0]]}, "B4", "raised score"),
        slow("prior", {"evidence.depth": 30}, "B4", "needs observations"),
        slow("linear", {"evidence.layers": closed_at(0)}, "B4", "X2"),
    ],
)
def test_a_forgery_is_refuted(name, changes, rule, words):
    report = check(forged(name, changes))
    assert report.verdict == "refuted", report.message
    if name == "ei":
        assert check(forged(name, changes), plain=True).refuted == report.refuted
    assert report.refuted[0].rule == rule
    assert words in report.message


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"problem.box.high": ["1", "1"]}, "a low and a high end"),
        ({"problem.box.low": ["2"]}, "low <= high"),
        ({"problem.box.steps": {"1": "1"}}, "not a column"),
        ({"problem.box.steps": {"0": "0"}}, "must be positive"),
        ({"problem.box.values": {"0": ["0", "1", "1"]}}, "must rise"),
        ({"problem.box.categorical": [[0, 0]]}, "twice"),
        ({"problem.kernel": {"type": "sum", "kernels": [{"type": "constant"}] * 1025}}, "parts"),
        ({"result.value": ["0"]}, "[low, high]"),
        ({"evidence.factor.precision": None}, "needs a precision"),
        ({"evidence.depth": 0}, "depth must be"),
        ({"evidence.layers.0.marks": "x"}, "s, v, p, f or o"),
    ],
)
def test_a_malformed_certificate_is_named(changes, words):
    report = check(forged("ei", changes))
    assert report.verdict == "malformed"
    assert words in report.message


def test_another_problem_is_refuted():
    other = forged("ei", {"problem.box.high": ["2"]})["problem"]
    assert "differ in box" in check(forged("ei", {}), problem=other).message


def test_too_many_vertices_are_left_undecided(monkeypatch):
    monkeypatch.setattr(limits, "WORK_PER_ITEM", 10**10)
    assert check(forged("ei", {})).verdict == "undecided"


@pytest.mark.slow
def test_scores_past_the_range_of_doubles_go_to_the_exact_rules():
    changes = {"problem.added_variance": "1e700", "result.value": ["0", "1e351"], "result.log_value": None}
    certificate = forged("ei", changes | {"result.status": "acquisition-inconclusive"})
    assert check(certificate)
    certificate["result"]["value"][1] = "1e349"
    assert check(certificate).refuted[0].rule == "B4"


@pytest.mark.slow
def test_no_cell_can_be_dropped_or_closed_early_around_the_maximum():
    """With a high end that is below a true score, every tree must fail, however its marks are changed."""
    certificate = forged("ei", {"result.value": lambda ends: ["0", ends[0]], "result.log_value": None})
    certificate["result"]["status"] = "acquisition-inconclusive"
    layers = certificate["evidence"]["layers"]
    for depth in range(len(layers)):
        for mark in "vpf":
            changed = copy.deepcopy(certificate)
            changed["evidence"]["layers"] = closed_at(depth, mark)(layers)
            assert check(changed).refuted[0].rule == "B4"


@pytest.mark.slow
def test_the_standard_library_alone_checks_a_saved_certificate(tmp_path):
    cgp.maximize(*CASES["ei"]()).save_certificate(tmp_path / "box.json")
    command = [sys.executable, "-S", "-m", "certified_gp.checker", str(tmp_path / "box.json")]
    done = subprocess.run(
        command, capture_output=True, text=True, cwd=Path(cgp.__file__).parents[1], check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize(("rule", "last"), [(PI(), 4), (EI(), 3)])
def test_a_vertex_that_was_observed_without_noise_has_its_exact_score(rule, last):
    """At the best observation both g and s are 0, where no enclosure of them shows that the score is 0."""
    posterior = cgp.GP(RBF(), 0).condition([0, 1, 2, 3], [0, 1, 0.5, 0.2])
    assert check(cgp.maximize(posterior, rule, cgp.Box(0, last, integer=[0])).certificate())


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize("tilt", ["1e-9", "-1e-9"])
def test_the_second_best_of_a_near_tie_is_no_high_end(tilt, plain):
    """Chords leave both points open. Only the better one fails, and the exact rules must get that one."""
    sites, y = [0, 4, 8], [0, 1, tilt]

    def kernel(points):
        return mp.matrix([[mp.exp(-mp.mpf((a - b) ** 2) / 8) for b in sites] for a in points])

    def improvement(x):
        weights = kernel([x]) * (kernel(sites) + mp.eye(3) / 100) ** -1
        gain, s = (weights * mp.matrix([*map(mp.mpf, y)]))[0] - 1, mp.sqrt(1 - (weights * kernel([x]).T)[0])
        return gain * mp.ncdf(gain / s) + s * mp.npdf(gain / s)

    *_, second, best = sorted(map(improvement, range(9)))
    assert 1e-12 < best - second < 1e-9
    posterior = cgp.GP(RBF(2), "0.01").condition(sites, y)
    certificate = cgp.maximize(posterior, EI(), cgp.Box(0, 8, integer=[0]), 1e-12).certificate()
    for high, verdict in (((best + second) / 2, "refuted"), (2 * best - second, "proved")):
        claim = {"status": "acquisition-inconclusive", "value": ["0", mp.nstr(high, 30)], "log_value": None}
        certificate["result"] |= claim
        assert check(certificate, plain=plain).verdict == verdict


def test_b5_the_unit_of_a_tolerance_is_attained_in_the_box():
    """The largest prior deviation is 9, at the last category. At the corner where all are hot it is 14."""
    box, posterior = (
        cgp.Box([0] * 3, [1, 2, 3], categorical=[range(3)]),
        cgp.GP(cgp.kernels.Polynomial(2, 0), 1),
    )
    certificate = cgp.maximize(posterior.condition([[1, 0, 0]], [1]), UCB(1), box).certificate()
    for high, verdict in (("9.008", "proved"), ("9.01", "refuted")):
        certificate["result"]["value"][1] = high
        assert cgp.check(certificate).verdict == verdict
