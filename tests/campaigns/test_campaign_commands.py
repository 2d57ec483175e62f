import errno
import json
import shlex
import shutil
from fractions import Fraction
from pathlib import Path
from unittest import mock

import literal
import pytest
from campaign_support import DOCUMENT, TABLED, VALUES, command, save

from certified_gp.api.result import Result

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
ASK = ("ask", "problem.json", "--journal", "lab.jsonl")
TELL = ("tell", "--journal", "lab.jsonl")
JOURNAL = Path("lab.jsonl")


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_problem(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(Path("problem.json"))


def test_a_whole_campaign_ends_with_the_result_of_a_run():
    outputs = ("--certificate", "proof.json", "--report", "page.html", "--csv", "steps.csv")
    for index, _ in literal.run(TABLED)[1]:
        asked = command(*ASK, "--json", *outputs[:2])
        assert (asked.code, asked.json) == (0, {"index": index, "x": DOCUMENT["candidates"][index]})
        assert json.loads(Path("proof.json").read_text())["result"]["unobserved"] == index
        assert command(*TELL, "--y", VALUES[index], "--json").json == {"index": index, "y": VALUES[index]}
    ended = command(*ASK, "--json", "--digits", 20, *outputs)
    assert ended == command("run", save(Path("tabled.json"), TABLED), "--json", "--digits", 20)
    assert (ended.code, command("check", "proof.json").code) == (0, 0)
    assert "<h1>complete" in Path("page.html").read_text()
    assert len(Path("steps.csv").read_text().splitlines()) == 6
    assert command(*TELL, "--y", 1).code == 2


@pytest.mark.parametrize("typed", ["-1", "-2.5e-3", "-1/3", "+.5", " 7 ", "-0x1p-2"])
def test_a_value_is_recorded_exactly(typed):
    command(*ASK)
    assert command(*TELL, "--y", typed).code == 0
    recorded = json.loads(JOURNAL.read_text().splitlines()[-1])["y"]
    assert Fraction(recorded) == Fraction(float.fromhex(typed) if "x" in typed else typed)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("-1,5", "-1.5"), ("0,125", "0.125"), ("1234,567", "1234.567"), ("−2,5e−3", "-2.5e-3")],
)
def test_a_decimal_comma_and_a_pasted_minus_sign_are_understood(typed, meant):
    command(*ASK)
    assert command(*TELL, "--y", typed).out == f"Recorded y = {meant} at candidate 0.\n"
    assert Fraction(json.loads(JOURNAL.read_text().splitlines()[-1])["y"]) == Fraction(meant)


def test_a_campaign_goes_on_from_another_folder_and_a_new_journal_is_announced(monkeypatch):
    assert command(*ASK).out.startswith("Started the journal lab.jsonl.\nObservation 1 of 5")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    assert command("tell", "--journal", "../lab.jsonl", "--y", 1).code == 0
    assert command("ask", "../problem.json", "--journal", "../lab.jsonl").out.startswith("Observation 2 of 5")


def test_a_value_is_read_as_the_problem_reads_its_tables():
    save(Path("problem.json"), numbers="binary64")
    command(*ASK)
    assert "too large for binary64" in command(*TELL, "--y", "1e999").err
    assert Fraction(command(*TELL, "--y", "0.1", "--json").json["y"]) == Fraction(0.1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--y", "1,500"), "may separate thousands or decimals"),
        (("--y", "1.234,5"), "may separate thousands or decimals"),
        (("--y", "1,5,2"), "'1,5,2' is not a number"),
        (("--y", "3.2 mg"), "is not a number"),
        (("--y", ""), "is not a number"),
        (("--y", "unavailble"), "is not a number"),
        (("--y", "1/0"), "divides by zero"),
        (("--y", "1e99999999"), "too large"),
        (("--y", "1", "5"), "extra argument"),
        (("--y", "1", "--unavailable"), "either --y VALUE or --unavailable"),
        ((), "either --y VALUE or --unavailable"),
        (("--y", "1", "--index", 3), "is candidate 0, not 3"),
    ],
)
def test_a_mistake_changes_nothing(arguments, message):
    command(*ASK)
    asked, before = command(*ASK), JOURNAL.read_bytes()
    done = command(*TELL, *arguments)
    assert (done.code, message in done.err) == (2, True)
    assert (command(*ASK), JOURNAL.read_bytes()) == (asked, before)


def test_telling_without_asking_is_refused():
    assert "there is no journal lab.jsonl" in command(*TELL, "--y", 1).err
    assert [path.name for path in Path().iterdir()] == ["problem.json"]
    command(*ASK)
    command(*TELL, "--y", 1)
    done = command(*TELL, "--y", 2, "--json")
    assert (done.code, "already has y = 1; ask first" in done.json["error"]) == (2, True)


@pytest.mark.parametrize("way", [("--unavailable",), ("--y", "Unavailable"), ("--y", "null")])
def test_unavailable_ends_the_run_and_a_new_one_starts_from_it(way):
    for answer in (("--y", "1"), way):
        lost = command(*ASK, "--json").json
        assert command(*TELL, *answer).code == 0
    ended = command(*ASK, "--json")
    assert (ended.code, ended.json["trace"]) == (6, [{"index": 0, "y": "1"}])
    anew = ("ask", "problem.json", "--journal", "next.jsonl", "--json")
    assert command(*anew, "--start-from", JOURNAL).json == command(*anew).json == lost


def test_an_inadmissible_problem_gives_its_status_at_once():
    save(Path("problem.json"), horizon=-1)
    done = command(*ASK, "--json")
    assert (done.code, done.json["status"]) == (3, "inadmissible-model")


def test_an_edited_table_is_noticed_and_a_resaved_one_is_not():
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)
    ask, table = ("ask", "yields.toml", "--journal", JOURNAL), Path("synthetic-yields.csv")
    command(*ask)
    first, text = command(*ask), table.read_text()
    assert "  temperature = 40\n  time = 0.5\n  solvent = 'water'\n" in first.out
    table.write_text(text.replace(",40,", ",40.0,").replace("\n", "\r\n"))
    assert command(*ask) == first
    table.write_text(text.replace("ethanol", "methanol"))
    done = command(*ask)
    assert (done.code, "was started, in: candidates." in done.err) == (2, True)


def test_the_suggested_command_works_and_users_text_stays_text():
    labels = [["\x1b[31mred\nRecord it with: nothing"], ["b"]]
    save(Path("problem.json"), candidates=labels, options={"one_hot": [0]})
    done = command("ask", "problem.json", "--journal", "it's $(my) lab.jsonl")
    assert ("\x1b" not in done.out, len(done.out.splitlines())) == (True, 5)
    words = shlex.split(done.out.splitlines()[-1].partition("certified-gp")[2])
    assert command(*words[:-1], "3").out == "Recorded y = 3 at candidate 0.\n"


@pytest.mark.parametrize("option", ["--certificate", "--report", "--csv"])
def test_no_output_replaces_an_input_or_a_journal(option):
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)
    command(*ASK)
    for name in ("yields.toml", "synthetic-yields.csv", "lab.jsonl", "new.jsonl"):
        before = Path(name).exists() and Path(name).read_bytes()
        done = command("run", "yields.toml", "--journal", "new.jsonl", option, name)
        assert (done.code, "choose another name" in done.err) == (2, True)
        assert (Path(name).exists() and Path(name).read_bytes()) == before
    assert "not a journal" in command("run", "yields.toml", "--journal", "synthetic-yields.csv").err


def test_two_outputs_cannot_share_a_name_under_any_spelling():
    Path("link.html").symlink_to("problem.json")
    for outputs in (("--csv", "out", "--report", "./out"), ("--report", "link.html")):
        done = command("run", "problem.json", *outputs)
        assert (done.code, "choose another name" in done.err, done.out) == (2, True, "")
    assert json.loads(Path("problem.json").read_text()) == DOCUMENT


def test_an_output_that_cannot_be_written_is_refused_before_any_oracle_call():
    Path("dangling.html").symlink_to("missing/page.html")
    for name in ("missing/page.html", "dangling.html", "."):
        done = command("run", save(Path("tabled.json"), TABLED), "--journal", JOURNAL, "--report", name)
        assert (done.code, done.err.startswith(f"error: {name} "), JOURNAL.exists()) == (2, True, False)


@pytest.mark.parametrize("broken", ["steps.csv", "proof.json", "page.html"])
def test_an_output_that_fails_after_the_run_costs_nothing_else(broken, monkeypatch):
    whole = command("run", save(Path("tabled.json"), TABLED), "--json")
    Path(broken).write_text("from an earlier run")

    def full_disk(descriptor):
        if any(Path().glob(f".{broken}.*")):
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    outputs = ("--certificate", "proof.json", "--report", "page.html", "--csv", "steps.csv")
    done = command("run", "tabled.json", "--json", *outputs)
    assert done == (2, whole.out, f"error: {broken} was not written: No space left on device\n")
    assert Path(broken).read_text() == "from an earlier run"
    assert {path.name for path in Path().iterdir()} == {"problem.json", "tabled.json", *outputs[1::2]}


def test_ctrl_c_during_the_report_still_prints_the_result(monkeypatch):
    monkeypatch.setattr(Result, "save_report", mock.Mock(side_effect=KeyboardInterrupt))
    done = command("run", save(Path("tabled.json"), TABLED), "--json", "--report", "page.html")
    assert (done.code, done.json["status"]) == (130, "complete")


def continued_with(**changes):
    """One observation follows an initial one at x = 0.45, and a new journal starts with an edited problem."""
    save(Path("problem.json"), initial=[{"index": 3, "y": 1}])
    command(*ASK)
    command(*TELL, "--y", 2)
    save(Path("problem.json"), **changes)
    return command("ask", "problem.json", "--journal", "next.jsonl", "--start-from", JOURNAL)


@pytest.mark.parametrize(("site", "code"), [({"index": 3}, 2), ({"index": 2}, 0), ({"x": ["0.45"]}, 0)])
def test_deleting_a_row_cannot_move_an_initial_observation_to_another_site(site, code):
    fewer = [x for x in DOCUMENT["candidates"] if x != ["0"]]
    done = continued_with(candidates=fewer, initial=[{**site, "y": 1}])
    assert (done.code, "that index is now another site" in done.err) == (code, code == 2)
    assert Path("next.jsonl").exists() == (code == 0)


@pytest.mark.parametrize(("y", "values"), [(2, ["1", "2"]), (3, ["1", "3", "2"])])
def test_an_observation_copied_into_the_initial_data_is_not_counted_twice(y, values):
    [_, (index, _)] = literal.run({**TABLED, "initial": [{"index": 3, "y": "1"}], "horizon": 2})[1]
    assert continued_with(initial=[{"index": 3, "y": 1}, {"index": index, "y": y}]).code == 0
    header = json.loads(Path("next.jsonl").read_text().splitlines()[0])
    assert [item["y"] for item in [*header["initial"], *header["carried"]]] == values
