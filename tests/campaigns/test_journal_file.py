import json
import os
import resource
import shutil
from fractions import Fraction
from pathlib import Path
from typing import get_args

import literal
import numpy as np
import pytest
from campaign_support import DOCUMENT, TABLED, VALUES, answer, measure, problem

import certified_gp as cgp
from certified_gp.formats.journal_fingerprint import fingerprint
from certified_gp.kernels.definitions import NAMED
from certified_gp.search.problem import options
from certified_gp.search.problem.events import Event

EXPECTED = literal.run(TABLED)[1]
STORED = Path(__file__).parent / "version-1"


@pytest.fixture
def journal(tmp_path):
    """Two observations, and a third pick."""
    answer(cgp.Search(problem(), tmp_path / "journal"), 2).ask()
    return tmp_path / "journal"


def test_journals_of_version_1_open_for_ever(tmp_path):
    """Never regenerate these files: they stand for the journals that users keep."""
    folder = Path(shutil.copytree(STORED, tmp_path / "copy"))
    model = cgp.load_problem(folder / "problem.json")
    ended = cgp.Search(model, folder / "ended.jsonl").result()
    assert (ended.reason, [y for _, y in ended.trace]) == ("oracle-unavailable", [1, Fraction(-2, 3)])
    search = cgp.Search(model, folder / "open.jsonl", start_from=folder / "ended.jsonl")
    assert [y for _, y in search.trace] == [1, Fraction(-2, 3), Fraction(0.1)]
    search.ask()
    assert (folder / "open.jsonl").read_bytes() == (STORED / "open.jsonl").read_bytes()
    search.tell(2)
    assert search.result().status == "complete"
    assert cgp.check(search.result().certificate())
    # So that a new kernel or parameter cannot change a fingerprint unnoticed.
    assert {leaf.type for leaf in model.kernel.leaves()} == {*NAMED, "matrix"}


def test_a_journal_of_release_0_3_with_every_event_goes_on_as_that_release_did(tmp_path):
    """Release 0.3.0 wrote these files. Never regenerate them."""
    folder = Path(shutil.copytree(STORED.with_name("version-0.3"), tmp_path / "copy"))
    path, model = folder / "ended.jsonl", cgp.load_problem(folder / "problem.json")
    lines = path.read_text().splitlines(keepends=True)
    certificate = json.loads((folder / "ended.certificate.json").read_text())
    assert {json.loads(line)["event"] for line in lines[1:]} == {kind.name for kind in get_args(Event)}
    assert cgp.check(certificate)
    now = cgp.Search(model, path).result().certificate()
    assert now["problem"] == certificate["problem"]
    assert all(now["result"][key] == certificate["result"][key] for key in ("events", "trace", "reason"))
    last_answer = max(n for n, line in enumerate(lines) if '"event": "tell"' in line)
    path.write_text("".join(lines[: last_answer + 1]))
    search = cgp.Search(model, path)
    search.tell(None, index=search.ask(2)[0].index)
    assert path.read_text() == "".join(lines)


def test_a_fit_without_length_scales_is_stored_whole(tmp_path):
    model = problem(kernel={"type": "rbf", "dims": [], "lengthscale": []}, options={"refit": True})
    answer(cgp.Search(model, tmp_path / "journal"), 2).ask()
    lines = map(json.loads, (tmp_path / "journal").read_text().splitlines()[1:])
    assert [line["lengthscale"] for line in lines if line["event"] == "fit"] == [[], []]
    assert cgp.check(answer(cgp.Search(model, tmp_path / "journal")).result().certificate())


@pytest.mark.parametrize("stride", [9, pytest.param(1, marks=pytest.mark.slow)])
def test_a_journal_cut_at_any_byte_keeps_every_whole_record(stride, tmp_path):
    model, path = problem(horizon=2), tmp_path / "journal"
    cgp.run(model, measure, journal=path)
    whole = path.read_bytes()
    last_braces = [whole.index(b"}", whole.index(b'"tell", "t": %d' % t)) for t in range(2)]
    header = whole.index(b"\n")
    near_breaks = [end + side for end, byte in enumerate(whole) if byte == 10 for side in (-1, 0, 1)]
    for cut in [*range(0, len(whole), stride), *near_breaks]:
        path.write_bytes(whole[:cut] + b"\0" * 9 * (cut % 5 == 1 and cut < header))
        calls = []
        result = cgp.run(
            model, lambda index, x, calls=calls: calls.append(index) or measure(index), journal=path
        )
        assert list(result.trace) == EXPECTED[:2]
        assert len(calls) == sum(cut <= brace for brace in last_braces), cut
        assert path.read_bytes().rstrip() == whole.rstrip()


def test_a_record_that_a_power_cut_turned_to_zeros_is_a_torn_one(journal):
    journal.write_bytes(journal.read_bytes() + b'{"event": "te' + b"\0" * 40)
    assert list(answer(cgp.Search(problem(), journal)).result().trace) == EXPECTED


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.replace(b"\n", b"\n\n"),
        lambda data: data.replace(b" ", b"").rstrip(),
    ],
)
def test_a_journal_survives_an_editor(resave, journal):
    journal.write_bytes(resave(journal.read_bytes()))
    assert cgp.Search(problem(), journal).trace == EXPECTED[:2]
    answer(cgp.Search(problem(), journal))
    assert list(cgp.Search(problem(), journal).result().trace) == EXPECTED


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"y": "-1/3"}', '"y": "-1/3"', "line 3 is damaged"),
        ('"y": "-1/3"', '"y": "many"', "line 3 is damaged.*not a number"),
        ('"y": "-1/3"', '"y": "nan"', "line 3 is damaged.*not a finite"),
        ('"tell", "t": 1', '"tell", "t": 0', "line 5 is damaged.*does not answer"),
        ('"ask", "t": 2', '"ask", "t": 3', "line 6 is damaged.*does not follow"),
        ('"ask", "t": 2', '"other", "t": 2', "line 6 is damaged.*event"),
        ('"carried": []', '"carried": 3', "first line is damaged"),
        ("journal/1", "journal/2", "this release reads"),
        ('"index": 6', '"index": 5', "candidate 5 as the pick at t = 1, but the search picks candidate 6"),
        ('"y": "-1/3"', '"y": "50"', "candidate 6 as the pick at t = 1, but the search picks"),
    ],
)
def test_damage_is_named_and_left_in_place(old, new, message, journal):
    damaged = journal.read_text().replace(old, new)
    journal.write_text(damaged)
    with pytest.raises(cgp.InputError, match=message):
        cgp.run(problem(), measure, journal=journal)
    assert journal.read_text() == damaged


@pytest.mark.parametrize("slip", [b'"y": -2,5}', b'"y": "-2"} checked twice'])
def test_a_slip_in_a_last_line_without_a_break_is_not_taken_for_a_tear(slip, journal):
    journal.write_bytes(journal.read_bytes().partition(b'"y": "-2"')[0] + slip)
    with pytest.raises(cgp.InputError, match="line 5 is damaged"):
        cgp.Search(problem(), journal)


def test_a_pick_past_the_end_is_not_believed(tmp_path):
    cgp.run(problem(horizon=1), measure, journal=tmp_path / "journal")
    with (tmp_path / "journal").open("a") as file:
        file.write('{"event": "ask", "t": 1, "index": 6, "x": ["1"]}\n')
    with pytest.raises(cgp.InputError, match="but the search ends as complete"):
        cgp.Search(problem(horizon=1), tmp_path / "journal").ask()


@pytest.mark.parametrize(
    "content",
    [
        b"x,y\n1,2\n",
        b"my notes",
        json.dumps(DOCUMENT).encode(),
        b'{"a": ',
        b"\x93NUMPY\xff",
        b"\0\0\0",
        b"\nnotes",
    ],
)
def test_another_kind_of_file_is_never_written_to(content, tmp_path):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(cgp.InputError, match="not a journal"):
        cgp.run(problem(TABLED), journal=tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == content
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_a_journal_needs_a_regular_file_in_a_folder_that_exists(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for name, message in (
        ("pipe", "not a regular file"),
        (".", "is a folder"),
        ("no/file", "does not exist"),
    ):
        with pytest.raises(cgp.InputError, match=message):
            cgp.Search(problem(), tmp_path / name)


def test_a_deleted_journal_is_not_silently_started_again(journal):
    search = cgp.Search(problem(), journal)
    journal.unlink()
    with pytest.raises(cgp.InputError, match=r"y = 4 at candidate \d is not recorded"):
        search.tell(4)
    with pytest.raises(cgp.InputError, match="moved or deleted"):
        search.ask()
    assert not journal.exists()


def test_each_record_is_synced_before_the_next_thing_happens(tmp_path, monkeypatch):
    path, synced, sync = tmp_path / "journal", [], os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: (sync(file), synced.append(path.read_bytes())))

    def selector(view):
        assert not view.t or synced[-1].count(b'"tell"') == view.t
        return view.t

    assert cgp.run(problem(), measure, selector=selector, journal=path).status == "complete"


@pytest.mark.parametrize("room", [0, 1, 30])
def test_a_write_that_runs_out_of_room_can_be_repeated(room, journal):
    search, before = cgp.Search(problem(), journal), journal.read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(before) + room, limits[1]))
    try:
        with pytest.raises(
            cgp.InputError, match=r"cannot be written.*y = 0.125 at candidate \d is not recorded"
        ):
            search.tell(0.125)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert journal.read_bytes() == before
    search.tell(EXPECTED[2][1])
    assert list(answer(search).result().trace) == EXPECTED


def test_a_run_whose_sync_fails_stops_and_gives_back_the_observation(journal, monkeypatch):
    def fail(file):
        raise OSError(5, "Input/output error")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        with pytest.raises(
            cgp.InputError, match=f"Input/output error. The observation y = {VALUES[EXPECTED[2][0]]}"
        ):
            cgp.run(problem(), measure, journal=journal)
    cgp.Search(problem(), journal).tell(EXPECTED[2][1])
    assert list(cgp.run(problem(), measure, journal=journal).trace) == EXPECTED


EDITS = {
    "numbers": "binary64",
    "candidates": [*DOCUMENT["candidates"][:-1], ["1.0000000000000000000000001"]],
    "mean": "1e-400",
    "kernel": cgp.kernels.RBF(0.2),
    "noise_variance": 0.01,
    "horizon": 6,
    "coefficients": {"beta": 2},
    "initial": [(1, 1)],
    "oracle": VALUES,
    "selector": {"type": "approximate", "tolerance": 0},
    "limits": {"max_precision": 4096},
}
OPTIONS = {
    "assume_true_model": True,
    "minimize": True,
    "no_repeats": True,
    "average_replicates": True,
    "refit": True,
    "acquisition": cgp.acquisitions.EI(),
    "selectable": 6,
    "added_variance": 1,
}


@pytest.mark.parametrize(("name", "value"), {**EDITS, **OPTIONS}.items())
def test_any_edit_of_the_problem_is_named(name, value, journal):
    before = journal.read_bytes()
    with pytest.raises(cgp.InputError, match=f"was started, in: {name if name in EDITS else 'options'}\\."):
        cgp.Search(problem().replace(**{name: value}), journal)
    assert journal.read_bytes() == before


def test_those_edits_cover_the_whole_problem():
    parts = {name for name in vars(problem()) if not name.startswith("_")} | set(options.OPTIONS)
    # The threshold needs another acquisition, and is hashed as every option is.
    assert parts == {*EDITS, *OPTIONS, "description", "target", "failed", "max_precision", "stop_below"} - {
        "limits"
    }


def test_the_fingerprint_is_of_values_and_not_of_spellings():
    def of(candidates, **changes):
        return fingerprint(problem().replace(candidates=candidates, **changes))

    grid = of(cgp.Candidates.grid(["0.5", "0.1"], [0, 2]))
    assert grid == of([["1/2", -0.0], [0.5, "2"], ["1e-1", 0], [Fraction(1, 10), 2.0]], description="new")
    assert grid != of([[0.5, 0], [0.5, 2], [0.1, 0], [0.1, 2]])
    assert of([1, 2]) == of(np.array([[1.0], [2.0]])) != of([[1, 2]])
    assert of(["0.1", 0.1]) != of([0.1, "0.1"])
    assert of([0, 1], oracle=[None, 1]) != of([0, 1], oracle=[0, 1])
