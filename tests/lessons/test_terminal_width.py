"""Sentences wrap to the terminal, and lose no word on the way."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from certified_gp.cli.app import app
from certified_gp.cli.common import print_text

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@pytest.mark.parametrize(
    "arguments",
    [["run", "forrester.toml"], ["explain", "complete"], ["audit", "audit-miss.jsonl"]],
    ids=" ".join,
)
def test_sentences_fit_sixty_columns(arguments, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    narrow = CliRunner().invoke(app, arguments, env={"COLUMNS": "60"}).stdout
    wide = CliRunner().invoke(app, arguments, env={"COLUMNS": None}).stdout
    sentences = [line for line in narrow.splitlines() if "  " not in line.strip()]
    assert max(map(len, sentences)) <= 60 < max(map(len, wide.splitlines()))
    assert set(narrow.split()) >= set(wide.split())


def test_an_error_in_a_pipe_stays_on_one_line(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    print_text("word " * 30, error=True)
    assert capsys.readouterr().err == "word " * 30 + "\n"
