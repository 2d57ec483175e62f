import csv
import json
import pickle
import sys
from fractions import Fraction
from pathlib import Path

import pytest
from pesc_literal import problem

import certified_gp as cgp
from certified_gp.cli.app import main

EXAMPLES = Path(__file__).parents[2] / "examples"
WORKED = json.loads((EXAMPLES / "pesc-worked.json").read_text())


@pytest.fixture
def command(monkeypatch, capsys, tmp_path):
    def call(name, file, *options):
        if not isinstance(file, Path):
            (tmp_path / "pesc.json").write_text(json.dumps(file))
            file = tmp_path / "pesc.json"
        monkeypatch.setattr(sys, "argv", ["certified-gp", "pesc", name, str(file), *options])
        with pytest.raises(SystemExit) as ending:
            main()
        output = capsys.readouterr().out
        return ending.value.code, json.loads(output) if "--json" in options else output

    return call


def without(*keys):
    return {key: value for key, value in WORKED.items() if key not in keys}


@pytest.mark.parametrize("document", [WORKED, without("format")])
def test_score_prints_an_enclosure_for_each_task_and_candidate(command, document):
    code, result = command("score", document, "--json")
    assert (code, result["status"], result["certified"]) == (0, "complete", True)
    assert "no bound on the mutual information" in result["scope"]
    for printed, row in zip(
        result["scores"], cgp.pesc.score(problem(minimizers=[4])).enclosures, strict=True
    ):
        for (low, high), enclosure in zip(printed, row, strict=True):
            assert Fraction(low) <= enclosure.low <= enclosure.high <= Fraction(high) < Fraction(low) + 1e-12


def test_sampled_minimizers_are_listed_so_that_the_scores_can_be_repeated(command):
    _, sampled = command("score", without("minimizers"), "--json", "--samples", "3", "--seed", "5")
    minimizers = sampled["samples"][0]["minimizers"]
    assert (len(minimizers), sampled["seed"]) == (3, 5)
    assert command("score", {**WORKED, "minimizers": minimizers}, "--json")[1]["scores"] == sampled["scores"]


def test_tasks_are_summed_by_name_or_position(command):
    for name in ("c", "1"):
        _, result = command("score", WORKED, "--json", "--task", name)
        assert result["total"] == result["scores"][1]
    assert command("score", WORKED, "--task", "d")[0] == 2


def test_float_scores_say_that_they_are_uncertified(command):
    code, result = command("score", WORKED, "--json", "--floats")
    assert (code, result["certified"]) == (0, False)
    assert float(result["scores"][0][4]) == pytest.approx(0.349799, abs=1e-5)


def test_hyperparameter_samples_and_tables_are_read(command, tmp_path):
    (tmp_path / "pool.csv").write_text("x,cost\n0,3\n0.5,1\n1,2\n")
    objective = {
        "kernel": {"type": "rbf", "lengthscale": 0.2},
        "noise_variance": 0.01,
        "hyperparameter_samples": [
            {"mean": 2},
            {"kernel": {"type": "matern", "nu": 1.5, "lengthscale": 0.1}},
        ],
        "oracle": {"type": "table", "csv": "pool.csv", "column": "cost"},
    }
    document = {"candidates": {"csv": "pool.csv", "columns": ["x"]}, "objective": objective, "steps": 4}
    code, result = command("run", document, "--json")
    assert (code, len(result["trace"][0]["samples"]), result["recommendation"]["x"]) == (0, 2, ["0.5"])


def test_run_takes_its_options(command):
    code, result = command("run", EXAMPLES / "pesc-run.toml", "--json", "--decoupled", "--steps", "3")
    assert (code, [len(step["tasks"]) for step in result["trace"]]) == (0, [1, 1, 1])
    assert result["rules"] == {
        "ties": "least-index",
        "infeasible_draws": "redraw-then-most-probably-feasible",
    }


REPEATED = {**WORKED["objective"], "noise_variance": 0, "initial": [{"index": 0, "y": 1}] * 2}


@pytest.mark.parametrize(
    ("name", "document", "code", "text"),
    [
        ("score", [], 2, "one object"),
        ("score", {**WORKED, "format": "certified-gp/problem/1"}, 2, "certified-gp/pesc/1"),
        ("score", {**WORKED, "minimisers": [4]}, 2, "did you mean 'minimizers'"),
        ("score", without("objective"), 2, "objective"),
        ("score", {**WORKED, "constraints": [{"noise_variance": 1}]}, 2, "constraints[0]"),
        ("score", {**WORKED, "minimizers": [9]}, 3, "invalid-minimizers"),
        ("score", {**WORKED, "objective": REPEATED}, 4, "covariance-singular"),
        ("score", {**WORKED, "limits": {"max_sweeps": 1}}, 5, "ep-not-converged"),
        ("score", {**WORKED, "limits": {"max_precision": 16}}, 5, "proof-undecided"),
        ("run", {**WORKED, "objective": REPEATED}, 4, "covariance-singular"),
        ("run", WORKED, 6, "candidate 4"),
    ],
)
def test_exit_codes(command, name, document, code, text):
    found, result = command(name, document, "--json")
    assert (found, text in str(result)) == (code, True)
    assert command(name, document)[0] == code


def test_a_name_cannot_control_the_terminal(command):
    _, text = command("score", {**WORKED, "objective": {**WORKED["objective"], "name": "\x1b[2Jf"}})
    assert "\x1b" not in text
    assert "0.349799061" in text


def test_the_caveats_are_an_attribute():
    assert cgp.pesc.caveats.equation("S18").id == "S18"


def test_a_run_prints_and_saves_what_the_command_does(command, tmp_path):
    file, page, sheet = EXAMPLES / "pesc-run.toml", tmp_path / "run.html", tmp_path / "run.csv"
    _, text = command("run", file, "--decoupled", "--report", str(page), "--csv", str(sheet))
    result = pickle.loads(pickle.dumps(cgp.pesc.run(cgp.load_pesc(file).replace(decoupled=True))))
    assert text.split() == str(result).split()
    assert text.startswith("Status: complete (steps-taken)")
    for shown in (str(result), page.read_text(encoding="utf-8"), result._repr_html_()):
        assert "Beyond the paper" in shown
        assert f"candidate {result.recommendation.index}" in shown
    rows = list(csv.DictReader(sheet.read_text().splitlines()))
    assert rows == list(csv.DictReader(result.to_csv().splitlines()))
    for row, step in zip(rows, result.trace, strict=True):
        observed = {
            task: Fraction(row[name]) for task, name in enumerate(("y.cost", "y.margin")) if row[name]
        }
        assert observed == {step.tasks[0]: step.y[0]}
        assert (Fraction(row["x"]), float(row["score"])) == (Fraction(step.index, 20), step.score)


def test_scores_have_a_page_and_a_sheet_in_which_names_stay_text(command, tmp_path):
    page, sheet = tmp_path / "scores.html", tmp_path / "scores.csv"
    document = {**WORKED, "objective": {**WORKED["objective"], "name": "<i>f"}}
    _, result = command(
        "score", document, "--json", "--task", "c", "--report", str(page), "--csv", str(sheet)
    )
    assert "&lt;i&gt;f" in page.read_text(encoding="utf-8")
    assert "<i>f" not in page.read_text(encoding="utf-8")
    for row, (low, high) in zip(csv.DictReader(sheet.read_text().splitlines()), result["total"], strict=True):
        assert row["total"] == row["score.c"]
        assert max(Fraction(row["total_low"]), Fraction(low)) <= min(
            Fraction(row["total_high"]), Fraction(high)
        )
        assert Fraction(row["total_high"]) - Fraction(row["total_low"]) < 2e-12


@pytest.mark.parametrize(
    ("name", "document", "code"), [("run", WORKED, 6), ("score", {**WORKED, "minimizers": [9]}, 3)]
)
def test_a_result_that_is_not_complete_has_its_files_too(command, tmp_path, name, document, code):
    assert (
        command(name, document, "--report", str(tmp_path / "a.html"), "--csv", str(tmp_path / "a.csv"))[0]
        == code
    )
    assert "Nothing is proved" in (tmp_path / "a.html").read_text(encoding="utf-8")
    assert command(name, document, "--csv", str(tmp_path / "pesc.json"))[0] == 2
