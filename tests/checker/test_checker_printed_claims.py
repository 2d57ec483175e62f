"""Whatever is printed about a result was verified: no change of a field shows, unless it leaves a truth."""

import copy
import json
import re
import tracemalloc
from fractions import Fraction
from pathlib import Path

import pytest
from extremes import extreme_box, extreme_run
from forge import accepted, certify, problem, prove, put, rejected
from test_checker_box import forged
from test_checker_campaigns import made
from test_checker_mutations import places

import certified_gp as cgp
from certified_gp.acquisitions import EI, PI
from certified_gp.checker import check
from certified_gp.checker.model.matrices import VERDICTS
from certified_gp.checker.runs.result import REASONS
from certified_gp.kernels import RBF, Constant, Polynomial

HERE = Path(__file__).parent
WORDS = [[*REASONS], [reason for reasons in REASONS.values() for reason in reasons], VERDICTS]
slow = pytest.mark.slow


def stored(name):
    return json.loads((HERE / f"{name}.json").read_text())


def others(value):
    """Other values of the same kind, which are far enough to make a sharp claim false."""
    if type(value) is int:
        return [value - 1, value + 1]
    if value is None:
        return [0]
    if type(value) is not str:
        return [value[:-1]] if type(value) is list and value else []
    if re.fullmatch(r"-?\d[-\d./e]*", value):
        return [str(Fraction(value) + step * (abs(Fraction(value)) + 1)) for step in (-3, 3)]
    return [word for words in WORDS if value in words for word in words if word != value] or ["777"]


def is_still_true(path, old, new):
    """The changes that may show: a weaker bound or claim, or an event that is printed as taken on trust."""
    if re.search(r"(deltas\.\d+|refused\.delta|value\.1)$", path):
        return Fraction(new) > Fraction(old)
    if re.search(r"value\.0$", path):
        return Fraction(new) < Fraction(old)
    return path.startswith("result.events") or (path, new) == ("result.status", "acquisition-inconclusive")


@pytest.mark.parametrize(
    "make",
    [
        *(
            pytest.param(lambda name=name: stored(f"stored/{name}"), id=name, marks=marks)
            for name, marks in (
                *[(name, ()) for name in ("matrix-singular", "matrix-indefinite", "invalid-nan-observation")],
                *[(name, slow) for name in ("flow-rank-one", "replay-over-tolerance", "options")],
            )
        ),
        pytest.param(lambda: stored("faults/hidden-value"), id="corrected", marks=slow),
        pytest.param(lambda: made("stopped"), id="campaign", marks=slow),
        pytest.param(lambda: forged("prior", {}), id="box"),
        pytest.param(lambda: forged("linear", {}), id="stepped box", marks=slow),
    ],
)
def test_no_field_of_a_result_is_printed_on_trust(make):
    certificate = make()
    honest, refused = accepted(certificate), 0
    fields = [*places(certificate["result"], "result")]
    fields += [place for place in places(certificate["evidence"], "evidence") if "rival" in place[0]]
    for path, old in fields:
        for new in [] if re.search(r"state\.\w+\.([1-9])", path) else others(old):
            report = check(put(copy.deepcopy(certificate), path, new))
            if report.verdict != "proved":
                assert (report.headline, report.details, report.result) == ("", {}, None)
                refused += 1
            elif (report.headline, report.details) != (honest.headline, honest.details):
                assert is_still_true(path, old, new), (path, new)
    assert refused >= 4


def test_every_stop_is_compared_with_the_stored_oracle():
    certificate = stored("faults/second-stop")
    assert rejected(certificate, "T2", "has a value").candidate == 4
    for missing in (None, "nan"):
        report = accepted(put(certificate, "problem.oracle.values.4", missing))
        assert "The run ended with no value for candidate 2, candidate 4." in str(report)


def test_a_pick_that_is_left_waiting_is_named():
    certificate = stored("faults/second-stop")
    certificate["result"]["events"].pop()
    assert (
        "no value for candidate 2.\nNo value is recorded for candidate 4."
        in accepted(certificate).details["status"]
    )


def test_a_reason_that_only_the_record_gives_is_not_printed():
    report = accepted(put(made("stopped"), "result.reason", "oracle-not-finite"))
    assert "finite" not in str(report)
    assert "why a pick got no value" in report.not_checked


def test_a_value_that_was_corrected_is_shown():
    details = accepted(stored("faults/hidden-value")).details
    assert details["corrections"] == "777 at candidate 2 became 0.5, after 5 picks"
    assert details["picks"].startswith("step 0: candidate 2 (1.9) had the best score, and gave 777\n")
    assert details["outside values"].startswith("777")


def test_both_enclosures_of_a_box_meet_the_tolerance():
    certificate = forged("ei", {})
    low, high = certificate["result"]["value"]
    for value in (["0", high], [low, "1000"], [low, str(Fraction(low) * Fraction("1.0101"))]):
        rejected(put(certificate, "result.value", value), "B5")
    rejected(stored("faults/wide-value"), "B5")


def test_the_conditions_of_a_true_posterior_are_named():
    certificate = prove(problem(options={"assume_true_model": True}))
    for text in (certificate["result"]["scope"], str(accepted(certificate))):
        for words in ("initial sites", "deterministic", "only on the history and the site"):
            assert words in text


def wide_box(width, layers):
    certificate = stored("faults/slow-refusal")
    certificate["problem"]["box"] = {"low": ["0"] * width, "high": ["1"] * width}
    return put(put(certificate, "result.x", ["0"] * width), "evidence.layers", layers)


@pytest.mark.parametrize(
    "certificate",
    [
        stored("faults/slow-refusal"),
        *(wide_box(width, [{"marks": "v", "split": None}]) for width in (18, 20, 60)),
        wide_box(20, [{"marks": "s", "split": 0}, {"marks": "pv", "split": None}]),
        put(
            put(certify(problem(mean=0, horizon=0, oracle=None)), "problem.candidates", [[0] * 10**4]),
            "problem.kernel",
            {"type": "sum", "kernels": [{"type": "constant", "dims": []}] * 10**4},
        ),
    ],
    ids=range(6),
)
def test_a_short_file_cannot_ask_for_much_memory(certificate):
    tracemalloc.start()
    report = check(certificate, effort=1 if "box" in certificate["problem"] else 0.01)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (report.verdict, "--effort" in report.message) == ("undecided", True)
    assert peak < 10**7


def test_the_certificate_of_a_vast_grid_is_refused_before_any_work(tmp_path, monkeypatch):
    from typer.testing import CliRunner

    from certified_gp.cli.app import app

    grid = {"grid": [{"start": 0, "stop": 1, "count": 12}] * 6}
    (tmp_path / "grid.json").write_text(json.dumps(problem(candidates=grid, mean=0, oracle=None)))
    monkeypatch.setattr("certified_gp.api.run.run", None)
    done = CliRunner().invoke(
        app, ["run", str(tmp_path / "grid.json"), "--certificate", str(tmp_path / "c.json")]
    )
    assert "the checker reads at most" in f"{done.output}{done.exception}"


def linear(noise):
    initial = [{"index": j, "y": y} for j, y in enumerate([1, 2, 0])]
    return {"candidates": range(4), "kernel": Polynomial(1, 1), "noise_variance": noise, "initial": initial}


@pytest.mark.parametrize(
    "make",
    [
        lambda: cgp.run(cgp.Problem(**linear("1e-20"), horizon=4, acquisition=EI(best=50))),
        lambda: cgp.run(
            cgp.Problem(**linear("1e-4") | {"kernel": RBF()}, horizon=4, acquisition=EI(best="1e40"))
        ),
        lambda: cgp.run(
            cgp.Problem(**linear("0") | {"kernel": RBF()}, horizon=4, acquisition=PI(best="-1e40"))
        ),
        lambda: cgp.maximize(
            cgp.GP(Constant(), "1e-24").condition([0, 1], [1, 2]), EI(), cgp.Box(0, 1), budget=5000
        ),
        lambda: cgp.maximize(
            cgp.GP(Polynomial(2, 0), "0.01").condition([2 - 10**9, 5 - 10**9], [1, -1]),
            PI(),
            cgp.Box(-(10**9), 5 - 10**9, integer=[0]),
        ),
    ],
    ids=range(5),
)
def test_honest_certificates_in_deep_tails_and_with_little_noise(make):
    certificate = make().certificate()
    accepted(certificate)
    accepted(certificate, plain=True)


@slow
@pytest.mark.parametrize("make", [extreme_run, extreme_box])
def test_no_extreme_certificate_is_refuted(make):
    reports = [
        check(found.certificate(), plain=seed % 3 == 0)
        for seed in (*range(69), 182, 488, 554, 616)
        if (found := make(seed)) is not None
    ]
    assert {report.message for report in reports if report.verdict != "proved"} <= {
        "the result itself is undecided"
    }
    assert sum(report.verdict == "proved" for report in reports) > 55
