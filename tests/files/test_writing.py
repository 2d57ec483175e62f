"""No writer replaces an input, a journal or a log, and a failed write loses nothing."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import certified_gp as cgp
from certified_gp.formats.writing import append_durably, write_text

TESTS = Path(__file__).resolve().parents[1]
PROBLEM = {
    "candidates": {"csv": "table.csv", "columns": ["x"]},
    "oracle": {"type": "table", "csv": "table.csv", "column": "y"},
    "kernel": {"type": "rbf"},
    "noise_variance": 1,
    "horizon": 2,
    "coefficients": 2,
    "format": "certified-gp/problem/1",
}
WRITERS = ["save_certificate", "to_csv", pytest.param("save_report", marks=pytest.mark.slow)]


@pytest.fixture
def result(tmp_path):
    (tmp_path / "table.csv").write_text("x,y\n0,1\n1,3\n")
    (tmp_path / "problem.json").write_text(json.dumps(PROBLEM))
    return cgp.run(cgp.load_problem(tmp_path / "problem.json"), journal=tmp_path / "journal.jsonl")


def command(*arguments, **options):
    return subprocess.run([sys.executable, "-m", "certified_gp", *map(str, arguments)], **options)


@pytest.mark.parametrize("writer", WRITERS)
def test_no_writer_replaces_what_the_user_keeps(result, tmp_path, writer):
    (tmp_path / "log.jsonl").write_bytes((TESTS / "auditing/version-1/collapsed.jsonl").read_bytes())
    (tmp_path / "unread.toml").write_text("# mine\nformat = 'certified-gp/pesc/1'\n")
    (tmp_path / "unread.xlsx").write_bytes(b"PK")
    (tmp_path / "link.csv").symlink_to("table.csv")
    os.link(tmp_path / "table.csv", tmp_path / "twin.csv")
    before = {path: path.read_bytes() for path in tmp_path.glob("[!.]*")}
    assert len(before) == 8
    for path in before:
        with pytest.raises(cgp.InputError, match="choose another name"):
            getattr(result, writer)(path)
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("writer", WRITERS)
def test_an_output_replaces_an_earlier_one_and_keeps_its_mode(result, tmp_path, writer):
    target = tmp_path / "out"
    getattr(result, writer)(target)
    written = target.read_bytes()
    target.write_bytes(written + b"old")
    target.chmod(0o600)
    getattr(result, writer)(target)
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (written, 0o600)


def test_a_read_only_file_is_refused(tmp_path):
    target = tmp_path / "out"
    target.write_text("kept")
    target.chmod(0o444)
    for write in (lambda: write_text(target, "new"), lambda: append_durably(target, b"new")):
        with pytest.raises(cgp.InputError, match="read-only"):
            write()
    assert target.read_text() == "kept"


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    target = tmp_path / "out"
    assert append_durably(target, b"one\ntw") == 6
    assert append_durably(target, b"two\n", after=4) == 8
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(cgp.InputError, match="No space left"):
        append_durably(target, b"three\n")
    with pytest.raises(OSError, match="No space left"):
        write_text(target, "new")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["one\ntwo\n"]


@pytest.mark.slow
def test_vectors_are_not_written_over_a_problem(tmp_path):
    (problem := tmp_path / "problem.json").write_text(json.dumps(PROBLEM))
    done = command("vectors", "-o", problem, capture_output=True, text=True)
    assert (done.returncode, json.loads(problem.read_text())) == (2, PROBLEM)
    assert "is a problem file" in done.stderr


@pytest.mark.parametrize(
    "arguments",
    [
        ["--help"],
        pytest.param(["schema"], marks=pytest.mark.slow),
        pytest.param(["psd", "--json", "none.csv"], marks=pytest.mark.slow),
    ],
)
def test_a_closed_pipe_gets_the_usual_status(arguments):
    reader, writer = os.pipe()
    os.close(reader)
    done = command(*arguments, stdout=writer, stderr=subprocess.PIPE, text=True)
    os.close(writer)
    assert done.returncode == 141
    assert "Broken" not in done.stderr
