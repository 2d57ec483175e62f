"""The command line, and the erratum."""

import json
import runpy
import sys
from fractions import Fraction
from pathlib import Path

import pytest

from certified_gp.cli.app import main
from certified_gp.pesc import caveats

ROOT = Path(__file__).resolve().parents[2]


@pytest.fixture
def command(monkeypatch, capsys):
    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["certified-gp", "caveats", *arguments])
        with pytest.raises(SystemExit) as ended:
            main()
        output = capsys.readouterr()
        assert ended.value.code == status
        return json.loads(output.out) if "--json" in arguments else output.out + output.err

    return run


def test_the_erratum_is_up_to_date(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "reports")
    report = runpy.run_path(str(ROOT / "reports" / "pesc_caveats.py"))
    stored = report["TARGET"].read_text(encoding="utf-8")
    assert stored == report["render"](), "run: python reports/pesc_caveats.py"


def test_the_table_of_steps_in_the_manual_is_complete():
    manual = (ROOT / "docs" / "caveats.md").read_text(encoding="utf-8")
    for step in caveats.STEPS.values():
        assert f"| `{step.name}` | `{', '.join(n for n in step.inputs if n in step.probes[0])}` | " in manual
        assert f"` | `{', '.join(step.returns)}` |" in manual


def test_json_lists_the_22_caveats_with_disjoint_enclosures(command):
    listed = command("--json")
    assert [each["id"] for each in listed] == [each.id for each in caveats.CAVEATS]
    for each in listed:
        printed, correct = ([Fraction(end) for end in each[key]] for key in ("printed", "correct"))
        assert (each["verdict"], each["correction"]["verdict"]) == ("refuted", "confirmed")
        assert printed[0] <= printed[1] < correct[0] or correct[0] <= correct[1] < printed[0]
    assert command("s34+", "--json") == [each for each in listed if each["id"] == "S34+"]


def test_controls_come_on_request(command):
    verdicts = [each["verdict"] for each in command("--controls", "--json")]
    assert len(verdicts) >= 10
    assert set(verdicts) == {"confirmed"}


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ([], "no finding about the papers' experiments"),
        (["X7"], "2016 paper, page 47"),
        (["J2"], "The printed form is confirmed"),
        (["S18", "--set", "m=0", "--set", "b = 0"], "divides by zero"),
        (["X1", "--set", "m=1.000000000001"], "0.461894953"),
        (["--controls"], "J63"),
        (["--editions"], "altered, still wrong"),
        (["--meaning"], "their sum: 2"),
        (["--own"], "symbolic-identity"),
        (["--steps"], "Misprints: S30, J54, X4"),
        (["Damping"], "new^eps*old^(1 - eps)"),
        (["damping", "--set", "new=1/4", "--set", "old=1/9", "--set", "eps=.5"], "1/6"),
    ],
)
def test_each_listing_has_text_and_json(command, arguments, expected):
    assert expected in command(*arguments)
    assert command(*arguments, "--json")


@pytest.mark.parametrize(
    ("got", "status", "verdict", "misprints"),
    [("4", 0, "correct", []), ("0.5", 1, "misprint", ["S18", "S28"]), ("3.99", 1, "neither", [])],
)
def test_a_users_numbers(command, got, status, verdict, misprints):
    inputs = ["--set", "m=3", "--set", "v=1", "--set", "a=1/2", "--set", "b=1"]
    found = command("cavity", *inputs, "--got", f"mc={got}", "--json", status=status)
    assert (found["verdict"], found["misprints"]) == (verdict, misprints)
    assert found["message"] in command("J39", "--got", f"mc={got}", status=status)


def test_tolerance_and_undecided(command):
    assert "correct form" in command("S18", "--got", "mc=3.99", "--tolerance", "0.01")
    assert command("S30", "--set", "mc=1000", "--json", status=7)[0]["verdict"] == "undecided"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["S34"], "choose from"),
        (["--set", "m=1"], "need an ID"),
        (["S18", "--controls"], "only one"),
        (["S18", "--set", "m"], "NAME=VALUE"),
        (["S18", "--set", "m=1,v=2"], "one NAME=VALUE"),
        (["S18", "--set", "m=1", "--set", "m=2"], "twice"),
        (["S18", "--set", "id=1"], "not an input"),
        (["S18", "--set", "m=abs(-1)"], "not a number"),
        (["S18", "--tolerance", "0.1"], "--got only"),
        (["cavity", "--got", "mc=1"], "also needs m, v, a, b"),
    ],
)
def test_bad_usage_exits_2(command, arguments, message):
    assert message in command(*arguments, status=2)
