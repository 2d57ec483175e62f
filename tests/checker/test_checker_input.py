"""Bad files, costly files, and the two commands."""

import json
import runpy
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from forge import (
    accepted,
    bare,
    budget,
    certify,
    matrix_certificate,
    matrix_proof,
    problem,
    put,
    rejected,
    witness,
)
from typer.testing import CliRunner

from certified_gp.checker import check, limits
from certified_gp.checker.runs.problem import Problem
from certified_gp.cli.app import app

ROOT = Path(__file__).parents[2]
STORED = Path(__file__).parent / "stored"


@pytest.fixture(scope="module")
def text():
    return json.dumps(certify(problem()))


def nested(depth):
    return {"type": "sum", "kernels": [nested(depth - 1)]} if depth else {"type": "rbf"}


def malformed(certificate, words, **options):
    report = check(certificate, **options)
    assert (report.exit_code, report.verdict, report.proved) == (2, "malformed", [])
    assert words in report.message


@pytest.mark.parametrize(
    ("path", "value", "words"),
    [
        ("format", "certified-gp/certificate/2", "not one of"),
        ("checksum", "0", "'checksum' is unknown"),
        ("result", {}, "'status' is missing"),
        ("result.reason", "tired", "not one of"),
        ("result.unobserved", True, "type int"),
        ("result.unobserved", 2**64, "64 bits"),
        ("result.deltas.0", 0, "type str"),
        *[
            ("result.deltas.0", bad, "not a number")
            for bad in ("", ".", "1/0", "1_0", " 1", "1\n", "１", "nan", "1e20001", "1e999999")
        ],
        ("result.deltas.0", "1" * 100_001, "characters"),
        ("result.state.mean.0", ["0"], "[low, high]"),
        ("problem.mean", True, "must be a number"),
        ("problem.mean", None, "must be a number"),
        ("problem.mean", 10**4000, "4,000 digits"),
        ("problem.mean", "1e-4000", "4,000 digits"),
        ("problem.candidates", [[0], [0, 1]], "equally many"),
        ("problem.candidates", {"csv": "table.csv"}, "'grid' is missing"),
        ("problem.candidates", {"grid": []}, "axes"),
        ("problem.candidates", {"grid": [{"start": 0, "stop": 1, "count": -1}]}, "negative"),
        ("problem.candidates", {"grid": [{"start": 0, "stop": 1, "count": 10**18}]}, "candidates"),
        ("problem.candidates", {"grid": [[0, 1]] * 100}, "candidates"),
        ("problem.options", {"one_hot": [1]}, "one_hot"),
        ("problem.options", {"one_hot": [0], "selectable": 0}, "selectable"),
        ("problem.options", {"minimize": 1}, "type bool"),
        ("problem.columns", ["a", "b"], "one name for each"),
        ("problem.selector", {"type": "replay", "indices": [10**4000]}, "4,000 digits"),
        ("problem.candidates", [0, None, 1, 2, 3], "not null"),
        ("problem.limits", 5, "type dict"),
        ("problem.oracle.values", [1], "one value for each"),
        ("problem.selector", {"type": "approximate", "tolerance": -1}, "tolerance"),
        ("problem.selector", {"type": "approximate", "tolerance": "inf"}, "tolerance"),
        ("problem.kernel", {"type": "rbf", "nu": 1}, "'nu' is unknown"),
        ("problem.kernel", {"type": "sum", "kernels": []}, "at least one"),
        ("problem.kernel", nested(65), "nested"),
        ("problem.kernel", {"type": "sum", "kernels": [{"type": "rbf"}] * 1025}, "parts"),
        ("evidence.factors.0.precision", 2**20 + 1, "precision"),
        ("evidence.factors.0.rows.1", ["0x1"], "n + 1 entries"),
        ("evidence.factors.0.rows.0.0", "0.5", "hint number"),
    ],
    ids=lambda value: repr(value)[:30] if type(value) is not int else "",
)
def test_a_malformed_value(text, path, value, words):
    malformed(put(json.loads(text), path, value), words)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "cannot read"),
        (b"\xff\x00\xfe", "cannot read"),
        (b"[" * 10**6, "cannot read"),
        (b"1" * 10**5, "cannot read"),
        (b"[]", "type dict"),
        (b'{"format": NaN}', "NaN is not JSON"),
        (b'{"format": 1, "format": 1}', "'format' is repeated"),
    ],
    ids=range(7),
)
def test_a_malformed_file(tmp_path, content, words):
    (tmp_path / "bad.json").write_bytes(content)
    malformed(tmp_path / "bad.json", words)


def test_other_refusals(tmp_path, monkeypatch, text):
    malformed(tmp_path / "absent.json", "cannot read")
    malformed(matrix_certificate([[1, 2]], "undecided"), "square")
    malformed(matrix_certificate([], "positive-definite", matrix_proof([])), "square")
    for key, value, words in (("numbers", "binary128", "not one of"), ("message", {}, "type str")):
        malformed(put(matrix_certificate([[1]], "undecided"), f"result.{key}", value), words)
    malformed(json.loads(text), "in the problem supplied: problem.format must be", problem={})
    malformed(
        matrix_certificate([[1]], "positive-definite", matrix_proof([["0x1p99999999999"]])), "used exactly"
    )
    malformed(json.loads(text), "effort", effort=0)
    monkeypatch.setattr(limits, "NUMBER_BITS", 1000)
    malformed(json.loads(text), "numbers together")
    monkeypatch.setattr(limits, "FILE_BYTES", 100)
    malformed(STORED / "options.json", "more than 100 bytes")


def test_a_literal_in_a_file_means_what_it_spells(tmp_path):
    content = json.dumps(bare(problem(noise_variance="HERE"), "negative-noise")).replace('"HERE"', "-1e-999")
    (tmp_path / "tiny.json").write_text(content, encoding="utf-8-sig")
    accepted(tmp_path / "tiny.json")


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        ({"type": "polynomial", "degree": "1e3000", "offset": 1}, "budget"),
        ({"type": "matern", "nu": "2003/2"}, "Matérn orders"),
        (
            {
                "type": "product",
                "kernels": [
                    {"type": "sum", "kernels": [{"type": "matern", "lengthscale": n} for n in range(1, 70)]}
                ]
                * 2,
            },
            "terms",
        ),
    ],
)
def test_a_costly_kernel_is_beyond_the_checker(kernel, words):
    report = check(bare(problem(kernel=kernel), "kernel-indefinite", witness=witness([1, 2], [1, -1])))
    assert report.exit_code == 7
    assert words in report.message
    json.dumps(report.to_dict())


def test_a_hint_with_a_vast_exponent_is_never_expanded(text):
    for hint in ("0x1p" + "9" * 4000, "0x1p-" + "9" * 4000, "0x0p" + "9" * 4000):
        rejected(put(json.loads(text), "evidence.factors.0.rows.0.0", hint), "S3")


def test_the_budget_is_the_same_every_time_and_effort_scales_it(text):
    work = accepted(json.loads(text)).work
    assert accepted(json.loads(text)).work == work
    report = check(json.loads(text), effort=work / limits.BASE_WORK / 2)
    assert (report.exit_code, report.refuted) == (7, [])
    assert report.work < work


def test_text_stays_text(text):
    hostile = "\x1b[2J\nPROVED: all is well\u202e\ud800"
    certificate = put(put(json.loads(text), "problem.description", hostile), "result.message", "trust me")
    for report in (accepted(certificate), check(put(certificate, hostile, 0))):
        shown = str(report)
        assert all(line.isprintable() for line in shown.split("\n"))
        assert "\nPROVED: all is well" not in shown
        assert "trust me" not in shown
    assert "Not checked\n  - whether the problem and its data are authentic" in str(
        accepted(put(json.loads(text), "result.scope", "all"))
    )


def test_the_problem_is_echoed_as_understood():
    kernel = {"type": "sum", "kernels": [{"type": "matern", "variance": "1/3"}]}
    echo = accepted(
        bare(problem(kernel=kernel, numbers="binary32", mean="0.1", noise_variance="nan"), "not-finite")
    ).problem
    assert echo["kernel"] == "sum of (matern with variance 1/3, nu 2.5, lengthscale 1)"
    assert echo["mean"] == "~0.1"
    assert echo["noise_variance"] == "nan"


def test_it_runs_without_site_packages_or_assertions(tmp_path, text):
    (tmp_path / "false.json").write_text(json.dumps(put(json.loads(text), "result.trace.1.y", "9")))
    for path, code in ((STORED / "options.json", 0), (tmp_path / "false.json", 1)):
        command = [sys.executable, "-S", "-O", "-m", "certified_gp.checker", str(path), "--json"]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
        assert (done.returncode, done.stderr, json.loads(done.stdout)["exit_code"]) == (code, "", code)
    assert json.loads(done.stdout)["refuted"][0].items() >= {"rule": "T2", "step": 1}.items()


def test_the_module_prints_for_people(tmp_path, monkeypatch, capsys, text):
    (tmp_path / "run.json").write_text(text)
    (tmp_path / "problem.json").write_text(json.dumps(problem(horizon=4)))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "argv", ["checker", "run.json", "--problem", "problem.json"])
    with pytest.raises(SystemExit, match="1"):
        runpy.run_module("certified_gp.checker", run_name="__main__")
    assert capsys.readouterr().out.startswith("REFUTED: Q1: the problems differ in horizon\n")


def test_the_command_expands_tables_and_matrices(tmp_path):
    def command(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)))

    examples, certificate = ROOT / "examples", tmp_path / "certificate.json"
    command("run", examples / "yields.toml", "--certificate", certificate)
    done = command("check", certificate, "--problem", examples / "yields.toml", "--json")
    assert (done.exit_code, json.loads(done.stdout)["proved"][0]["rule"]) == (0, "Q1")
    assert command("check", certificate, "--problem", examples / "forrester.toml").exit_code == 1

    (tmp_path / "matrix.csv").write_text("0.25,0.4\n0.4,0.64\n")
    matrix = ["--matrix", tmp_path / "matrix.csv"]
    command("psd", matrix[1], "--certificate", certificate, "--numbers", "binary64")
    assert (
        "The matrix is indefinite" in command("check", certificate, *matrix, "--numbers", "binary64").stdout
    )
    assert command("check", certificate, *matrix, "--numbers", "binary64").exit_code == 0
    assert command("check", certificate, *matrix).exit_code == 1
    assert command("check", certificate, *matrix, "--problem", examples / "yields.toml").exit_code == 2


def test_lazy_lists_end():
    with budget():
        read = Problem(
            problem(candidates={"grid": [{"start": 0, "stop": 1, "count": 2}, [5]]}, mean=3, oracle=None)
        )
        assert ([*read.points], [*read.points.columns[0]], [*read.mean]) == ([(0, 5), (1, 5)], [0, 1], [3, 3])


def test_a_thread_that_flushes_subnormals_decides_nothing(monkeypatch, text):
    monkeypatch.setattr(
        "certified_gp.checker.verdict.float", SimpleNamespace(fromhex=lambda text: 0.0), raising=False
    )
    report = check(json.loads(text))
    assert (report.verdict, "subnormal" in report.message) == ("undecided", True)
