"""What the person who receives a certificate reads, and certificates that once misled or failed."""

import io
import json
import os
import runpy
import sys
import tracemalloc
from decimal import ROUND_CEILING, ROUND_FLOOR
from fractions import Fraction
from pathlib import Path

import pytest
from forge import (
    accepted,
    bare,
    certify,
    fast_path,
    matrix_certificate,
    problem,
    prove,
    put,
    rejected,
    witness,
)
from typer.testing import CliRunner

import certified_gp as cgp
from certified_gp.checker import check, limits
from certified_gp.checker.printing import figures, report
from certified_gp.cli.app import app
from certified_gp.numbers.exact import limits as stated

FAULTS = Path(__file__).parent / "faults"
EXAMPLES = Path(__file__).parents[2] / "examples"


def certificate_of(path):
    return cgp.run(cgp.load_problem(path)).certificate()


def test_a_hidden_prior_mean_shows():
    honest, rigged = (
        accepted(certificate_of(FAULTS / f"print-{n}.problem.json")) for n in ("honest", "rigged")
    )
    assert honest.problem["mean"] == "0"
    assert "from 0 (at candidate 0) to 50 (at candidate 33)" in str(rigged)
    assert "step 0: candidate 33 (0.825) had the best score, and gave -1" in str(rigged)


def test_problems_that_read_alike_differ_in_their_digests():
    first, second = (
        accepted(certify(problem(noise_variance=f"0.01000000000000{n}"))).problem for n in (1, 2)
    )
    assert [name for name in first if first[name] != second[name]] == ["digest"]


def test_the_verdict_comes_first_and_rules_on_request():
    found = accepted(certificate_of(EXAMPLES / "yields.toml"))
    text = str(found)
    assert text.startswith("PROVED: every claim holds, for the problem as stated\nAmong the candidates that")
    assert "'solvent' has the labels ['water', 'ethanol']" in text
    assert "best observation  62.6, at candidate 34 (temperature 80, time 2.5, solvent 'ethanol')" in text
    assert "A1" not in text
    assert "A1: each pick is within its delta" in found.text(verbose=True)


def test_many_picks_are_cut_short_unless_all_are_asked_for():
    found = accepted(prove(problem(horizon=20)))
    assert "... 8 more lines" in str(found)
    assert "step 19:" in str(found)
    assert found.text(verbose=True).count("had the best score, and gave") == 20


@pytest.mark.parametrize(
    ("tolerance", "reason", "ending"),
    [
        (None, "oracle-unavailable", "below the best."),
        ("1", "oracle-unavailable", "That is within the tolerance, 1."),
        ("0.1", "tolerance-exceeded", "That is more than the tolerance, 0.1."),
    ],
)
def test_a_miss_does_not_read_like_a_pass(tolerance, reason, ending):
    document = problem(selector={"type": "replay", "indices": [0], "tolerance": tolerance}, oracle=None)
    line = str(accepted(certify(document, [0], reason))).split("\n")[1]
    assert line.startswith(
        "The pick of step 0 was NOT the best: candidate 0 scored at least ~0.299999 below candidate 2"
    )
    assert line.endswith(ending)


def test_what_is_not_proved_has_no_headline():
    text = str(check(put(certify(problem()), "result.trace.1.y", "9")))
    assert text.startswith("REFUTED: T2, step 1")
    assert "Among the candidates" not in text
    assert "The result" not in text
    assert "had the best score" not in text


@pytest.mark.parametrize(
    ("value", "shown"),
    [
        ("0", "0"),
        ("1200", "1200"),
        ("-1/3", "-1/3"),
        ("1e-9", "1e-9"),
        ("1e40", "1e+40"),
        ("1000/7", "~142.857"),
    ],
)
def test_numbers_for_people(value, shown):
    assert figures.show(Fraction(value)) == shown


def test_bounds_are_rounded_outward():
    assert [figures.show(Fraction(1000, 7), way) for way in (ROUND_FLOOR, ROUND_CEILING)] == [
        "~142.857",
        "~142.858",
    ]


def test_labels_and_names_are_compared():
    rejected(FAULTS / "labels-swapped.json", "Q1", "candidates", problem=FAULTS / "labels.problem.json")
    named = problem(columns=["time"])
    accepted(prove(named), problem=named)
    accepted(prove(problem()), problem=named)
    rejected(prove(named), "Q1", "columns", problem=problem(columns=["dose"]))
    with pytest.raises(cgp.InputError, match="one name for the one column"):
        prove(problem(columns=["time", "dose"]))


def test_only_a_python_oracle_can_raise():
    rejected(FAULTS / "raised.json", "S1", "oracle-raised")
    certificate = prove(problem(oracle=None), oracle=lambda index, x: 1 / 0)
    assert "that the oracle raised an error" in str(accepted(certificate))
    rejected(certificate, "Q1", problem=problem(oracle={"type": "sequence", "values": []}))
    rejected(put(certificate, "problem.oracle.values", [None, "1"]), "S1")


def test_the_reading_of_a_matrix_is_listed_as_not_checked():
    certificate = matrix_certificate([["-0.1"]], "indefinite", witness=witness([0], [1]))
    found = accepted(put(certificate, "result.numbers", "binary32"))
    assert "binary32" not in str(found)
    assert any("how the matrix's own file was read" in text for text in found.not_checked)


@pytest.mark.parametrize(
    "name", ["t-grid3-invalid", "t-replay-huge", pytest.param("t-matern999", marks=pytest.mark.slow)]
)
def test_honest_certificates_at_the_edges(name):
    accepted(FAULTS / f"{name}.json")


@pytest.mark.slow
def test_exact_factors_are_listed_only_where_they_are_needed():
    certificate = certificate_of(FAULTS / "budget-rq1-N20.problem.json")
    assert all(factor["precision"] for factor in certificate["evidence"]["factors"])
    assert accepted(certificate).work < limits.BASE_WORK / 50


@pytest.mark.parametrize("axes", [[25] * 5, [10**7]])
def test_a_vast_grid_is_never_expanded(axes):
    certificate = certify(problem(mean=0, oracle=None, horizon=0))
    grid = {"grid": [{"start": 0, "stop": 1, "count": count} for count in axes]}
    document = put(certificate, "problem.candidates", grid)["problem"]
    tracemalloc.start()
    rejected(certificate, "E1", "M entries", problem=document)
    accepted(bare(document | {"initial": [{"x": [1] * len(axes), "y": 0}]}, "too-much-initial-data"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10**6


@pytest.mark.parametrize(
    ("x", "index"),
    [
        (["1/2", 7, 3], 6),
        ([(1.0).hex(), 5, 3], 8),
        (["1/3", 5, 3], None),
        ([2, 5, 3], None),
        ([0, 6, 3], None),
        ([0, 5], None),
        (["nan", 5, 3], None),
    ],
)
def test_a_point_is_found_on_a_grid(x, index):
    axes = [{"start": 0, "stop": 1, "count": 3}, [5, 7], {"start": 3, "stop": 3, "count": 2}]
    document = problem(candidates={"grid": axes}, mean=0, oracle=None, horizon=1, initial=[{"x": x, "y": 1}])
    if index is None:
        accepted(bare(document, "site-not-a-candidate"))
    else:
        accepted(prove(document | {"initial": [{"index": index, "y": 1}]}), problem=document)


def test_a_certificate_that_could_not_be_checked_is_refused(tmp_path, monkeypatch):
    assert (stated.CERTIFICATE_BYTES, stated.COORDINATES) == (limits.FILE_BYTES, limits.COORDINATES)
    result, path = cgp.run(cgp.load_problem(EXAMPLES / "yields.toml")), tmp_path / "run.json"
    monkeypatch.setattr(stated, "CERTIFICATE_BYTES", 8000)
    with pytest.raises(cgp.LimitError, match="the checker reads at most"):
        result.save_certificate(path)
    journal = tmp_path / "run.jsonl"
    command = ["run", EXAMPLES / "yields.toml", "--certificate", path, "--journal", journal]
    assert CliRunner().invoke(app, [*map(str, command)]).exit_code != 0
    assert [*tmp_path.iterdir()] == []


def test_progress_shows_on_a_terminal_and_is_wiped(monkeypatch):
    terminal, clock = io.StringIO(), iter(range(10**6))
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    certificate = certify(problem())
    with monkeypatch.context() as patch, fast_path():
        patch.setattr(report.time, "monotonic", lambda: next(clock) / 7)
        with report.terminal_progress() as progress:
            for _ in range(3):
                accepted(certificate, progress=progress)
    assert "\rScreening the candidates: 0 of 5" in terminal.getvalue()
    assert terminal.getvalue().endswith(" \r")


def test_a_closed_pipe_is_not_a_refutation(tmp_path, monkeypatch):
    (tmp_path / "run.json").write_text(json.dumps(certify(problem())))
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        patch.setattr(sys, "argv", ["checker", str(tmp_path / "run.json")])
        with pytest.raises(SystemExit, match="141"):
            runpy.run_module("certified_gp.checker", run_name="__main__")


def test_a_column_name_cannot_pass_for_a_finding():
    name = "x 0) had the best score; next (x"
    document = problem(selector={"type": "replay", "indices": [0]}, oracle=None, columns=[name])
    line = accepted(certify(document, [0], "oracle-unavailable")).details["picks"]
    assert line.startswith(f"step 0: candidate 0 ('{name}' 0) scored at least")
