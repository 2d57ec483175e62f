"""`init --campaign`, and the commands for batches, failures, unplanned experiments and corrections."""

import json
import shutil
from fractions import Fraction
from pathlib import Path

import pytest
from campaign_support import command

import certified_gp as cgp

ASK = ("ask", "lab.toml", "--journal", "lab.jsonl")
TELL = ("tell", "--journal", "lab.jsonl")
JOURNAL = Path("lab.jsonl")
ROWS = [(heat, hours, salt) for heat in range(20, 101, 20) for hours in (1, 2, 5) for salt in ("Na", "K")]


def measured(index):
    heat, hours, salt = ROWS[index]
    return 90 - Fraction((heat - 65) ** 2, 40) - 3 * abs(hours - 2) - 11 * (salt == "Na")


def start(rows=ROWS):
    Path("lab.csv").write_text("heat,hours,salt,yield\n" + "".join(f"{a},{b},{c},\n" for a, b, c in rows))
    assert command("init", "lab.csv", "--target", "yield", "--campaign", "--force").code == 0


def experiments(count, value=measured):
    picks = []
    for _ in range(count):
        picks.append(command(*ASK, "--json").json["index"])
        assert command(*TELL, "--y", value(picks[-1])).code == 0
    return picks


@pytest.fixture(autouse=True)
def _in_a_folder_with_no_results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    start()


def test_the_defaults_find_the_best_row_from_nothing_in_any_units():
    search = cgp.Search(cgp.load_problem("lab.toml"))
    for _ in range(10):
        search.tell(measured(search.ask().index))
    picks = [index for index, _ in search.trace]
    assert (len(set(picks)), max(range(len(ROWS)), key=measured) in picks) == (10, True)
    start([(f"{heat * 1.8 + 32:.0f}", f"{hours * 36}e-30", salt) for heat, hours, salt in ROWS])
    assert experiments(5, lambda index: 10**20 + measured(index) / 7000) == picks[:5]


@pytest.mark.slow
def test_a_batch_is_answered_in_any_order_and_certified_at_any_time():
    batch = command(*ASK, "--count", 3, "--json").json
    assert [set(pick) for pick in batch] == [{"index", "x"}] * 3
    first, second, third = (pick["index"] for pick in batch)
    assert "several picks await" in command(*TELL, "--y", 1).err
    assert command(*TELL, "--index", third, "--y", 41.5).code == 0
    assert "campaign goes on" in command(*TELL, "--index", first, "--failed").out
    assert command(*ASK, "--count", 1, "--json").json == [batch[1]]
    outputs = ("--certificate", "proof.json", "--report", "page.html", "--csv", "steps.csv")
    assert command(*ASK, "--count", 2, *outputs).code == command("check", "proof.json").code == 0
    assert json.loads(Path("proof.json").read_text())["result"]["unobserved"] == second
    assert "is still open" in Path("page.html").read_text()
    assert Path("steps.csv").read_text().count("waiting") == 2


def test_a_typing_error_is_pointed_out_and_corrected_without_loss():
    experiments(3)
    asked, index = command(*ASK).out, command(*ASK, "--json").json["index"]
    assert ("  heat = " in asked, "The model predicts" in asked) == (True, True)
    done = command(*TELL, "--y", 815)
    assert (done.code, "far outside" in done.err, f"--index {index} --correct" in done.err) == (0, True, True)
    [later], before = experiments(1), JOURNAL.read_bytes()
    done = command(*TELL, "--index", index, "--y", "81,5", "--correct")
    assert done == (0, f"Replaced yield = 815 at candidate {index} by 81.5.\n", "")
    assert JOURNAL.read_bytes().startswith(before)
    trace = cgp.Search(cgp.load_problem("lab.toml"), JOURNAL).trace
    assert trace[3:] == [(index, Fraction("81.5")), (later, measured(later))]


def test_an_unplanned_value_shows_its_site_and_is_kept_even_without_the_problem_file():
    command(*ASK)
    assert "  heat = 20\n  hours = 5\n" in command(*TELL, "--index", 5, "--y", 3, "--unplanned").out
    Path("lab.toml").rename("moved.toml")
    assert command(*TELL, "--index", 5, "--y", 4, "--unplanned").code == 0
    assert command(*TELL, "--index", 7, "--y", 6, "--unplanned").code == 0
    assert "--was chooses" in command(*TELL, "--index", 5, "--y", 2, "--correct", "--was", 3).out
    model = cgp.load_problem("moved.toml")
    assert cgp.Search(model, start_from=JOURNAL).trace == [(5, 2), (5, 4), (7, 6)]
    start(ROWS[1:])
    with pytest.raises(cgp.InputError, match="no coordinates for candidate 7"):
        cgp.Search(cgp.load_problem("lab.toml"), start_from=JOURNAL)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--y", 1, "--index", 9), "tell it as unplanned"),
        (("--y", 1, "--index", 0), "To replace its value of 2, tell it as a correction"),
        (("--failed", "--index", 9), "tell it as unplanned"),
        (("--y", 1, "--failed"), "give either"),
        (("--y", 1, "--unplanned"), "give the index"),
        (("--y", 1, "--unplanned", "--index", 30), "counted from 0 to 29"),
        (("--y", 1, "--unplanned", "--index", -1), "counted from 0 to 29"),
        (("--y", "nan", "--unplanned", "--index", 9), "give a finite value"),
        (("--unavailable", "--correct", "--index", 0), "give a finite value"),
        (("--y", 1, "--correct", "--index", 9), "no value to correct"),
        (("--y", 1, "--correct", "--index", 0, "--was", 3), "no such value; it has 2"),
        (("--y", 1, "--correct", "--unplanned", "--index", 0), "one of the two"),
        (("--y", 1, "--was", 2), "only needed for a correction"),
    ],
)
def test_a_mistake_changes_nothing(arguments, message):
    experiments(1, lambda index: 2)
    before = JOURNAL.read_bytes()
    done = command(*TELL, *arguments)
    assert (done.code, message in done.err, JOURNAL.read_bytes()) == (2, True, before)


def test_a_released_journal_takes_the_new_lines(tmp_path):
    shutil.copytree(Path(__file__).parent / "version-1", tmp_path, dirs_exist_ok=True)
    tell, before = ("tell", "--journal", "open.jsonl"), Path("open.jsonl").read_bytes()
    index = json.loads(before.splitlines()[0])["initial"][0]["index"]
    assert command(*tell, "--index", index, "--y", 5, "--correct", "--was", 1).code == 0
    assert command(*tell, "--failed").code == 0
    assert command(*tell, "--index", index, "--y", 6, "--unplanned").code == 0
    ended = command("ask", "problem.json", "--journal", "open.jsonl", "--json", "--certificate", "proof.json")
    assert [item["y"] for item in ended.json["trace"]][::3] == ["5", "6"]
    assert (command("check", "proof.json").code, Path("open.jsonl").read_bytes()[: len(before)]) == (
        0,
        before,
    )


def test_a_released_journal_takes_no_index_that_cannot_be_checked(tmp_path):
    shutil.copytree(Path(__file__).parent / "version-1", tmp_path, dirs_exist_ok=True)
    tell, before = (
        ("tell", "--journal", "open.jsonl", "--y", 6, "--unplanned"),
        Path("open.jsonl").read_bytes(),
    )
    for extra, message in [((), "--problem"), (("--problem", "problem.json"), "no candidate 999")]:
        done = command(*tell, "--index", 999, *extra)
        assert (done.code, message in done.err, Path("open.jsonl").read_bytes()) == (2, True, before)
    assert command(*tell, "--index", 1, "--problem", "problem.json").code == 0
