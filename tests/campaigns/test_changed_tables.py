"""A measurement stays with its experiment, whatever is done to the table's rows and columns."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest
from campaign_support import command

import certified_gp as cgp

MEASURED = {(40, 1, "oil"): 5, (60, 2, "water"): 30, (80, 3, "oil"): 90}
SETTINGS = [
    (heat, time, solvent) for heat in (40, 60, 80) for time in (1, 2, 3) for solvent in ("water", "oil")
]
TABLE = pd.DataFrame([(*x, MEASURED.get(x)) for x in SETTINGS], columns=["heat", "time", "solvent", "yield"])
SHUFFLED = TABLE.sample(frac=1, random_state=1)
ASK = ("ask", "t.toml", "--journal", "j", "--json")


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(table, name="t"):
    table.to_csv(f"{name}.csv", index=False)


def init(table, name="t", flags=("--campaign",)):
    save(table, name)
    assert command("init", f"{name}.csv", "--target", "yield", "--no-refit", *flags).code == 0


def data(problem):
    rows = (
        dict(zip(problem.candidates.names, problem.candidates.given(i.index), strict=True))
        for i in problem.initial
    )
    return {
        (x["heat"], x["time"], x["solvent"]): item.y for x, item in zip(rows, problem.initial, strict=True)
    }


def as_released():
    """Version 0.2.0 tied values to row numbers, and named the target in a comment alone."""
    rows = ", ".join(f"{{index = {SETTINGS.index(x)}, y = {y}}}" for x, y in MEASURED.items())
    text = re.sub(r"(?s)initial = \[.*?\n\]", f"initial = [{rows}]", Path("t.toml").read_text())
    Path("t.toml").write_text(text.replace('target = "yield"\n', ""))


@pytest.mark.parametrize("changed", [SHUFFLED, SHUFFLED.iloc[:, ::-1], TABLE.drop([0, 2])])
def test_initial_data_follow_their_inputs(changed):
    init(TABLE)
    save(changed)
    assert data(cgp.load_problem("t.toml")) == MEASURED


def test_a_measured_row_whose_inputs_were_edited_is_not_given_to_another():
    init(TABLE)
    save(TABLE.replace({"heat": {80: 85}}))
    assert command(*ASK).json["reason"] == "site-not-a-candidate"


def test_a_campaign_goes_on_unchanged_after_its_table_is_sorted(caplog):
    init(pd.concat([TABLE, TABLE[:3]]))
    first = command(*ASK).json
    Path("k").write_bytes(Path("j").read_bytes())
    command("tell", "--journal", "k", "--y", 7)
    second = command("ask", "t.toml", "--journal", "k", "--json").json
    save(pd.concat([TABLE[:3], SHUFFLED]))
    assert command(*ASK).json == first
    assert "has been sorted since" in caplog.text
    command("tell", "--journal", "j", "--y", 7)
    assert (command(*ASK).json, Path("j").read_bytes()) == (second, Path("k").read_bytes())
    unknown = min({3, 4, 5} - {first["index"], second["index"]})
    assert "--from" in command("tell", "--journal", "j", "--index", unknown, "--y", 1, "--unplanned").err
    with pytest.raises(cgp.InputError, match="has been sorted"):
        cgp.run(cgp.load_problem("t.toml"), lambda index, x: index, journal="j")


@pytest.mark.parametrize("changed", [TABLE.drop([0]), SHUFFLED.replace({"time": {3: 4}})])
def test_a_table_that_is_edited_after_the_first_ask_is_refused(changed):
    init(TABLE.assign(**{"yield": None}))
    command(*ASK)
    save(changed)
    assert "has changed" in command(*ASK).err
    assert "has changed" in command("tell", "--journal", "j", "--index", 5, "--y", 1, "--unplanned").err


def test_swapped_columns_of_a_square_grid_are_not_taken_for_a_sorted_table():
    init(pd.DataFrame([(a, b, None) for a in range(3) for b in range(3)], columns=["a", "b", "yield"]))
    command(*ASK)
    Path("t.toml").write_text(Path("t.toml").read_text().replace('["a", "b"]', '["b", "a"]'))
    assert "has changed" in command(*ASK).err
    save(pd.read_csv("t.csv").rename(columns={"a": "b", "b": "a"}))
    assert "the order of the columns" in command(*ASK).err


def test_the_oracle_of_a_plain_init_stays_in_step_with_the_rows():
    table = pd.concat([TABLE, TABLE[:4]]).assign(**{"yield": range(22)})
    init(table, flags=("--horizon", 4))
    whole = command("run", "t.toml", "--journal", "j", "--json").json
    save(table[::-1])
    assert command("run", "t.toml", "--journal", "j", "--json").json == whole
    assert cgp.load_problem("t.toml").oracle.values.values() == list(range(22))[::-1]


def test_values_in_another_file_are_matched_by_its_inputs():
    table = TABLE.assign(**{"yield": range(18)})
    init(table, flags=())
    save(table.sample(frac=1, random_state=2), "values")
    Path("t.toml").write_text(
        Path("t.toml").read_text().replace('"table"\ncsv = "t.', '"table"\ncsv = "values.')
    )
    assert "values.csv" in Path("t.toml").read_text()
    assert cgp.load_problem("t.toml").oracle.values.values() == list(range(18))


def test_a_released_problem_is_checked_against_its_table_or_says_that_it_cannot_be(caplog):
    init(TABLE)
    as_released()
    problem = cgp.load_problem("t.toml")
    assert (data(problem), problem.target, caplog.text) == (MEASURED, "yield", "")
    save(SHUFFLED)
    with pytest.raises(cgp.InputError, match="If the table was sorted"):
        cgp.load_problem("t.toml")
    save(TABLE.drop(columns="yield"))
    assert data(cgp.load_problem("t.toml")) == MEASURED
    assert "tied to row numbers" in caplog.text


def started(named=True):
    init(TABLE)
    command(*ASK)
    command("tell", "--journal", "j", "--index", 2, "--y", 44, "--unplanned")
    command("tell", "--journal", "j", "--index", 4, "--failed", "--unplanned")
    header, *lines = Path("j").read_text().splitlines()
    kept = {
        key: value for key, value in json.loads(header).items() if named or key not in ("columns", "order")
    }
    Path("j").write_text("\n".join([json.dumps(kept), *lines, ""]))
    return {**MEASURED, SETTINGS[2]: 44}


@pytest.mark.parametrize("named", [True, False])
def test_start_from_matches_columns_by_name(named):
    expected = started(named)
    init(SHUFFLED[["solvent", "yield", "time", "heat"]], "u")
    search = cgp.Search(cgp.load_problem("u.toml"), "k", start_from="j")
    assert data(search.problem) == expected
    search.ask()
    assert json.loads(Path("k").read_text().splitlines()[0])["failed"][0]["x"] == ["water", "3", "40"]


def test_columns_that_cannot_be_matched_by_name_are_pointed_out(caplog):
    started()
    init(TABLE.rename(columns={"heat": "T", "time": "t"}), "u")
    with pytest.raises(cgp.InputError, match="matched by name"):
        cgp.Search(cgp.load_problem("u.toml"), start_from="j")
    Path("j").unlink(), Path("t.toml").unlink()
    started(named=False)
    init(SHUFFLED, flags=("--campaign", "--force"))
    cgp.Search(cgp.load_problem("t.toml"), start_from="j")
    assert "does not name its columns" in caplog.text


def test_continued_matches_columns_by_name_and_the_length_scales_follow():
    expected = started()
    result = cgp.Search(cgp.load_problem("t.toml"), "j").so_far()
    moved = {"candidates": SHUFFLED[["solvent", "time", "heat"]], "one_hot": ["solvent"]}
    problem = result.continued(**moved)
    assert (data(problem), problem.failed) == (expected, (("water", 3, 40),))
    assert (result.problem.kernel.lengthscale, problem.kernel.lengthscale) == ((20, 1, 1, 1), (1, 1, 1, 20))
    parts = cgp.kernels.RBF(2, dims=[0]) + cgp.kernels.Periodic(1, period=[3, 4], dims=[1, 3]) * 2
    assert [k.dims for k in result.problem.replace(kernel=parts).replace(**moved).kernel.leaves()] == [
        (3,),
        (2, 1),
        None,
    ]
    with pytest.raises(cgp.InputError, match="give oracle again"):
        result.problem.replace(oracle=lambda index, x: x[0]).replace(**moved)
