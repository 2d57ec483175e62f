import json
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples" / "forrester.toml"


def command(*arguments):
    return subprocess.run(
        [sys.executable, "-m", "certified_gp", *map(str, arguments)], capture_output=True, text=True
    )


def test_the_summary_says_what_was_found_proved_and_not_claimed():
    done = command("run", EXAMPLE)
    assert (done.returncode, done.stderr) == (0, "")
    # The table's largest value is at x = 0.75.
    for text in (
        "Status: complete",
        "y = 5.9933 at candidate 30, x = 0.75",
        "Proved:",
        "surrogate model only",
    ):
        assert text in done.stdout


@pytest.mark.parametrize(
    ("case", "code"),
    [
        ("invalid-row-swap", 3),
        ("flow-rank-one", 4),
        ("replay-over-tolerance", 5),
        ("flow-observation-unavailable", 6),
    ],
)
def test_each_status_has_its_exit_code(case, code):
    done = command("run", ROOT / "tests" / "cases" / f"{case}.json", "--json")
    assert done.returncode == code
    assert {"status", "reason", "message", "trace", "deltas", "state", "witness"} <= set(
        json.loads(done.stdout)
    )


def test_psd_follows_the_reading_of_its_numbers(tmp_path):
    matrix, certificate = ROOT / "examples" / "rank-one.csv", tmp_path / "certificate.json"
    exact = command("psd", matrix, "--json")
    assert (exact.returncode, json.loads(exact.stdout)["verdict"]) == (0, "positive-semidefinite")
    rounded = command("psd", matrix, "--json", "--numbers", "binary64", "--certificate", certificate)
    assert (rounded.returncode, json.loads(rounded.stdout)["verdict"]) == (1, "indefinite")
    assert command("check", certificate).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "missing.json"], "missing.json"),
        (["run", EXAMPLE, "--digits", "100000"], "limit"),
        (["run", EXAMPLE, "--certificate", EXAMPLE], "another name"),
        (["run", EXAMPLE, "--certificate", "no/such/folder.json"], "does not exist"),
        (["run", EXAMPLE, "--backend", "exact"], "rational"),
    ],
)
def test_bad_input_exits_2_with_its_cause(arguments, cause):
    done = command(*arguments)
    assert done.returncode == 2
    assert cause in done.stderr
    assert "Traceback" not in done.stderr
