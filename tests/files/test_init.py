import json
import statistics
import tomllib
from fractions import Fraction
from pathlib import Path

import pytest
from typer.testing import CliRunner

import certified_gp as cgp
from certified_gp.cli.app import app
from certified_gp.formats.journal_fingerprint import fingerprint

ROOT = Path(__file__).resolve().parents[2]
TABLE = "id,dose,salt,lab,note,y\n7,0,Na,A,,1\n8,0,Na,A,redo,3\n9,10,K,A,,8\n12,4,K,A,,12\n"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def invoke(*arguments):
    result = CliRunner().invoke(app, ["init", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def init(text, *flags, target="y"):
    Path("t.csv").write_text(text, encoding="utf-8")
    return json.loads(invoke("t.csv", "--target", target, "--json", *flags)), cgp.load_problem("t.toml")


def test_starting_values_come_from_the_data_and_say_so():
    told, problem = init(TABLE, "--no-average-replicates")
    assert (told["columns"], told["one_hot"], told["sites"]) == (["dose", "salt"], ["salt"], 3)
    assert [item["column"] for item in told["left_out"]] == ["id", "lab", "note"]
    assert problem.mean.at() == statistics.mean([1, 3, 8, 12])
    assert problem.kernel.variance == round(statistics.variance([1, 3, 8, 12]))
    assert problem.noise_variance == statistics.variance([1, 3])
    assert problem.kernel.lengthscale == (5, 1, 1)
    assert problem.extensions == ("expected_improvement", "no_repeats", "one_hot", "refit")
    assert "starting values" in Path("t.toml").read_text()
    assert cgp.run(problem).status == "complete"


def test_flags_reach_the_run():
    _, problem = init(TABLE, "--minimise", "--no-refit", "--acquisition", "UCB")
    result = cgp.run(problem)
    assert problem.extensions == ("average_replicates", "minimize", "no_repeats", "one_hot")
    assert sorted(step.y for step in result.trace) == [2, 8, 12]


@pytest.mark.parametrize(
    ("flags", "columns", "one_hot"),
    [
        (["--use", "ID", "--use", "dose"], ["id", "dose"], []),
        (["--ignore", "salt"], ["dose"], []),
        (["--one-hot", "dose"], ["dose", "salt"], ["dose", "salt"]),
    ],
)
def test_the_user_chooses_the_columns(flags, columns, one_hot):
    told, problem = init(TABLE, *flags)
    assert (told["columns"], told["one_hot"]) == (columns, one_hot)
    assert problem.candidates.names == tuple(columns)


@pytest.mark.parametrize(
    ("header", "row", "count", "columns"),
    [
        ("x,y", "{n},{n}", 30, ["x"]),
        ("x,name,y", "{n},mix {n},{n}", 30, ["x"]),
        ("k,x,y", "{n}.0,{odd},{n}", 30, ["x"]),
        (",x,y", "{n},{odd},{n}", 4, ["x"]),
        ("days,x,y", "{n},{odd},{n}", 4, ["days", "x"]),
    ],
)
def test_row_numbers_are_told_from_inputs(header, row, count, columns):
    told, _ = init("\n".join([header, *(row.format(n=n, odd=n % 2) for n in range(count))]))
    assert told["columns"] == columns


@pytest.mark.parametrize(
    "values", [["5"], ["5", "5"], ["1e-400", "3e-400"], ["1e400", "-1e400"], ["1/3", "1/3"]]
)
def test_degenerate_and_extreme_targets_still_run(values):
    _, problem = init("x,y\n" + "".join(f"{n}.5,{y}\n" for n, y in enumerate(values)))
    assert cgp.run(problem).status == "complete"


def test_a_large_offset_does_not_swallow_the_spread():
    _, problem = init(f"x,y\n{10**20},{10**20 + 1}\n{10**20 + 8},{10**20 + 3}\n")
    assert (problem.mean.at(), problem.kernel.variance, problem.kernel.lengthscale) == (10**20 + 2, 2, (4,))


def test_a_campaign_starts_from_the_measured_rows():
    _, problem = init("x,y\n0.5,\n1.5,0.1\n2.5,\n", "--campaign", "--no-repeats")
    assert [(item.index, item.y) for item in problem.initial] == [(1, Fraction(1, 10))]
    assert (problem.horizon, problem.oracle) == (3, None)


def test_a_declared_decimal_mark_is_kept_in_the_file():
    _, problem = init("x;y\n1,234;1\n2,345;2\n", "--decimal", ",")
    assert problem.candidates.given(0) == [Fraction(1234, 1000)]


def test_names_stay_text_in_the_file_and_the_terminal():
    name = 'a"\\\n[limits]\nmax_precision = 64 # \x1b[31m\x7f\u202eb'
    Path("t.csv").write_text('"' + name.replace('"', '""') + '",y\n1,2\n5,4\n', encoding="utf-8")
    shown = invoke("t.csv", "--target", "y")
    document = tomllib.loads(Path("t.toml").read_text(encoding="utf-8"))
    assert document["candidates"]["columns"] == [name]
    assert "limits" not in document
    assert shown.replace("\n", "").isprintable()


def test_nothing_is_overwritten_unasked():
    Path("t.toml").write_text("mine")
    with pytest.raises(cgp.InputError, match="--force"):
        init(TABLE)
    assert Path("t.toml").read_text() == "mine"
    assert init(TABLE, "--force", "--horizon", "2")[1].horizon == 2


def test_the_table_is_found_from_the_outputs_folder():
    Path("out").mkdir()
    Path("t.csv").write_text(TABLE)
    invoke("t.csv", "--target", "y", "--output", "out/p.toml")
    assert tomllib.loads(Path("out/p.toml").read_text())["oracle"]["csv"] == "../t.csv"


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        ("x,y\n1,2\n2,3\n3o,4\n", [], "row 4, column 'x': '3o' is not a number"),
        ("x,y\n5 mg,2\n6 mg,3\n", [], "row 2, column 'x': '5 mg' is not a number"),
        ("x,y\n1,2\n2,inf\n", [], "row 3, column 'y': inf is not a finite number"),
        ("x,y\n", [], "no rows"),
        ("y\n1\n2\n", [], "no column is left"),
        (TABLE, ["--use", "y"], "both an input and the target"),
        (TABLE, ["--ignore", "doze"], "did you mean 'dose'"),
        (TABLE, ["--acquisition", "best"], "one of ei, pi, ucb"),
        (TABLE, ["--repeats", "--horizon", "1000000"], "past the limit"),
        (TABLE, ["--output", "t.csv", "--force"], "must end in .toml"),
    ],
)
def test_a_refusal_names_the_cause_and_writes_nothing(text, flags, message):
    with pytest.raises(cgp.InputError, match=message):
        init(text, *flags)
    assert [path.name for path in Path().iterdir()] == ["t.csv"]


def test_the_flags_for_upgrading_give_the_problem_that_the_first_release_wrote():
    table, flags = ROOT / "examples/synthetic-yields.csv", ("--acquisition", "ucb", "--no-refit")
    invoke(table, "--target", "yield", "--horizon", 12, *flags)
    written, released = (
        cgp.load_problem(path) for path in ("synthetic-yields.toml", ROOT / "examples/yields.toml")
    )
    assert fingerprint(written) == fingerprint(released)


def test_a_horizon_past_the_sites_is_lowered_and_a_full_table_is_pointed_out():
    told, problem = init(TABLE, "--horizon", "4")
    assert (problem.horizon, "The horizon was lowered" in told["notes"][-2]) == (3, True)
    assert "nothing is left to pick" in init(TABLE, "--campaign", "--force")[0]["notes"][-2]


def test_what_the_reader_did_is_said():
    told, problem = init("NAME,x,y\nTYPE,DATA,DATA\n0,1.5,3\n1,2.5,PENDING\n2,4,PENDING\n", "--campaign")
    assert (told["columns"], len(problem.initial)) == (["x"], 1)
    assert ("TYPE" in told["notes"][0], "PENDING" in told["notes"][1]) == (True, True)


@pytest.mark.shared
@pytest.mark.parametrize(
    ("name", "flags", "inputs", "sites"),
    [
        ("Crossed barrel_dataset", ["toughness", "--average-replicates"], 4, 600),
        ("AgNP_dataset", ["loss", "--minimize"], 5, 164),
        ("P3HT_dataset", ["Conductivity (measured) (S/cm)"], 5, 178),
        ("Perovskite_dataset", ["instability index", "--minimize", "--no-repeats"], 3, 94),
        ("experiment_index", ["yield"], 5, 1728),
    ],
)
def test_public_tables_run_without_editing(name, flags, inputs, sites):
    told = json.loads(invoke(ROOT.parent / "shared/data" / f"{name}.csv", "--json", "--target", *flags))
    assert (len(told["columns"]), told["sites"]) == (inputs, sites)
    result = cgp.run(cgp.load_problem(told["output"]))
    assert (result.status, len(result.indices)) == ("complete", 30)
