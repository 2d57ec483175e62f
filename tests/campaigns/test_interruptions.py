import contextlib
import gc
import itertools
import json
import os
import pty
import re
import signal
import subprocess
import sys
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import killed_at_each_line as lines
import pytest
from campaign_support import answer, command, measure, problem, save

import certified_gp as cgp

PROGRAM = [sys.executable, "-m", "certified_gp"]
TERMINAL_OVERRIDES = ("FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE")
LONG = {
    "candidates": {"grid": [{"start": 0, "stop": 1, "count": 40}]},
    "oracle": {"type": "sequence", "values": [n * n % 17 for n in range(400)]},
    "noise_variance": 30,
    "horizon": 400,
}


@pytest.mark.parametrize(
    "arguments", ["11", *(pytest.param(slow, marks=pytest.mark.slow) for slow in ("1", "3 --refit"))]
)
def test_a_run_killed_at_any_line_resumes_to_the_unbroken_result(arguments, tmp_path):
    done = subprocess.run(
        [sys.executable, lines.__file__, tmp_path, *arguments.split()], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    # Calls made and answers kept: only the call in flight is ever missing, and every stage was hit.
    assert set(done.stdout.splitlines()) == {"0 0", "1 0", "1 1", "2 1", "2 2"}


@pytest.mark.slow
def test_a_kill_at_any_line_of_a_plate_loses_no_result(tmp_path):
    done = subprocess.run(
        [sys.executable, lines.__file__, tmp_path, "7", "--sheet"], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    # Whether the journal and the sheet had changed: every stage was hit.
    assert set(done.stdout.splitlines()) == {"False False", "True False", "True True"}


def test_a_plate_whose_write_is_cut_short_is_finished_by_telling_it_again(tmp_path):
    lines.fill_plate(tmp_path)
    journal, sheet = tmp_path / "journal", tmp_path / "plate.csv"
    start = journal.stat().st_size
    lines.plate_search(tmp_path).tell_from(sheet, correct=True)
    whole = journal.read_bytes()
    ends = [end for end in range(start, len(whole)) if b"\n" in whole[end - 2 : end + 1]]
    assert len(ends) > 15
    for end in ends:
        journal.write_bytes(whole[:end])
        lines.plate_search(tmp_path).tell_from(sheet, correct=True)
        assert journal.read_bytes().split() == whole.split()


@pytest.mark.parametrize("stride", [7, pytest.param(1, marks=pytest.mark.slow)])
def test_ctrl_c_at_any_line_loses_no_answer_that_is_being_written(stride, tmp_path):
    whole, writing = lines.run_logging_calls(tmp_path), []

    def interrupt(frame):
        writing.append(any(f.f_code.co_name == "_record_answer" for f, _ in traceback.walk_stack(frame)))
        raise KeyboardInterrupt

    def interrupted_run(folder, number):
        sys.settrace(lines.at_line(number, interrupt))
        with contextlib.suppress(KeyboardInterrupt):
            lines.run_logging_calls(folder)

    for count, number in enumerate(itertools.count(1, stride), 1):
        folder = tmp_path / str(number)
        folder.mkdir()
        # In a thread, so that the trace function and what it raises leave nothing behind in this one.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(interrupted_run, folder, number).result()
        if len(writing) < count:
            break
        gc.collect(1)
        assert lines.run_logging_calls(folder).to_dict() == whole.to_dict()
        assert (folder / "journal").read_bytes() == (tmp_path / "journal").read_bytes()
        assert not writing[-1] or lines.calls(folder) == whole.indices
    assert sum(writing) > 40 / stride


def test_ctrl_c_inside_the_oracle_repeats_that_call_alone(tmp_path):
    calls = []

    def oracle(index, x):
        calls.append(index)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return measure(index)

    with pytest.raises(KeyboardInterrupt):
        cgp.run(problem(), oracle, journal=tmp_path / "journal")
    result = cgp.run(problem(), oracle, journal=tmp_path / "journal")
    assert result.to_dict() == answer(cgp.Search(problem())).result().to_dict()
    assert calls == result.indices[:3] + result.indices[2:]


@contextlib.contextmanager
def child(*arguments, **streams):
    # A runner that was started in the background ignores SIGINT, and its children would inherit that.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        process = subprocess.Popen([*PROGRAM, *map(str, arguments)], text=True, **streams)
    finally:
        signal.signal(signal.SIGINT, previous)
    with process:
        try:
            yield process
        finally:
            process.kill()


def pause_after(process, journal, observations):
    while not journal.exists() or journal.read_bytes().count(b'"tell"') < observations:
        assert process.poll() is None
        time.sleep(0.002)
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)


@pytest.mark.slow
def test_the_command_survives_kills_and_ctrl_c_and_keeps_other_writers_out(tmp_path):
    path, journal = save(tmp_path / "long.json", **LONG), tmp_path / "journal"
    run = ("run", path, "--journal", journal, "--json")
    for observations, ending in ((1, signal.SIGKILL), (30, signal.SIGINT), (60, signal.SIGTERM)):
        with child(*run, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            pause_after(process, journal, observations)
            before = journal.read_bytes()
            for other in (run, ("ask", *run[1:])):
                assert "in use by another writer" in command(*other).err
            assert command("tell", "--journal", journal, "--y", 1).code == 2
            assert journal.read_bytes() == before
            process.send_signal(ending)
            process.send_signal(signal.SIGCONT)
            out, err = process.communicate()
        if ending is signal.SIGINT:
            assert (process.returncode, out) == (130, "")
            assert err.strip() == "The run was interrupted. The same command resumes it."
    assert command(*run) == command("run", path, "--json")
    assert journal.read_bytes().startswith(before)


def shown_on_a_terminal(path, stop_at=None):
    """What a run writes to a terminal on standard error. It gets Ctrl-C once that matches `stop_at`."""
    reader, writer = pty.openpty()
    # The rest is inherited: it may choose the BLAS routines, and with them an enclosure's last digits.
    environment = {name: value for name, value in os.environ.items() if name not in TERMINAL_OVERRIDES}
    environment.update(TERM="xterm", COLUMNS="100", PYTHONIOENCODING="utf-8")
    with (
        path.with_suffix(".out").open("w") as out,
        child("run", path, "--json", stdout=out, stderr=writer, env=environment) as process,
    ):
        os.close(writer)
        shown = b""
        with contextlib.suppress(OSError):  # how Linux ends a terminal's output
            while chunk := os.read(reader, 4096):
                shown += chunk
                if stop_at and re.search(stop_at, shown):
                    process.send_signal(signal.SIGINT)
                    stop_at = None
        os.close(reader)
        return process.wait(), shown.decode(), path.with_suffix(".out").read_text()


def test_progress_shows_on_a_terminal_and_not_in_a_pipe(tmp_path):
    path = save(tmp_path / "long.json", **{**LONG, "horizon": 50})
    code, shown, out = shown_on_a_terminal(path)
    assert (code, "Observations" in shown, "50/50" in shown) == (0, True, True)
    piped = subprocess.run([*PROGRAM, "run", path, "--json"], capture_output=True, text=True)
    assert (piped.stderr, piped.stdout) == ("", out)
    assert json.loads(out)["status"] == "complete"


def test_ctrl_c_on_a_terminal_gives_the_cursor_back_and_no_traceback(tmp_path):
    endless = {**LONG, "horizon": 100_000, "oracle": {"type": "table", "values": list(range(40))}}
    code, shown, out = shown_on_a_terminal(save(tmp_path / "long.json", **endless), rb"[1-9]\d*/100000")
    assert (code, out, "Traceback" in shown) == (130, "", False)
    assert "With --journal FILE, it could be resumed." in shown
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")
