"""Kills a journalled run at one line after another of the campaign code, and resumes it each time.

With --sheet, it kills the telling of one plate and the writing of the next.

It is a program of its own, since a test runner's threads make forking unsafe.
"""

import os
import shutil
import signal
import sys
from pathlib import Path

from campaign_support import measure, problem

import certified_gp as cgp
from certified_gp.api import plates
from certified_gp.api import search as campaign
from certified_gp.formats import journal, writing

MODEL = problem(horizon=2, options={"refit": "--refit" in sys.argv})
FILES = {campaign.__file__, journal.__file__}
if "--sheet" in sys.argv:
    FILES |= {plates.__file__, writing.__file__}


def at_line(number, action):
    """A trace function that takes `action` on reaching the `number`-th line that those files execute."""
    left = number

    def trace(frame, event, argument):
        nonlocal left
        left -= event == "line"
        if event == "line" and left == 0:
            action(frame)
        return trace if frame.f_code.co_filename in FILES else None

    return trace


def run_logging_calls(folder):
    def oracle(index, x):
        with (folder / "calls").open("a") as log:
            log.write(f"{index}\n")
        return measure(index)

    (folder / "calls").touch()
    return cgp.run(MODEL, oracle, journal=folder / "journal")


def calls(folder):
    return [int(index) for index in (folder / "calls").read_text().split()]


def killed(number, job, folder):
    """Whether the job reached its `number`-th line, and died there."""
    if (child := os.fork()) == 0:
        sys.settrace(at_line(number, lambda frame: os.kill(os.getpid(), signal.SIGKILL)))
        job(folder)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def plate_search(folder):
    return cgp.Search(problem(horizon=7), folder / "journal")


def fill_plate(folder):
    """Every kind of news: a correction, a value taken back, an answer, a failure and a replicate."""
    search, sheet = plate_search(folder), folder / "plate.csv"
    first, second, *_ = search.save_sheet(sheet, 4)
    search.tell(2, index=first.index)
    search.tell(-1, index=second.index)
    header, *rows = sheet.read_text().splitlines()
    cells = ["0.5", "failed", "1", "failed", "1.25"]
    rows = [row.replace('""', cell, 1) for row, cell in zip([*rows, rows[2]], cells, strict=True)]
    sheet.write_text("\n".join([header, *rows]))


def next_plate(folder):
    search = plate_search(folder)
    search.tell_from(folder / "plate.csv", correct=True)
    search.save_sheet(folder / "plate.csv", 2)


def files(folder):
    return [(folder / name).read_bytes() for name in ("journal", "plate.csv")]


def kill_plates(root, stride):
    (start := root / "start").mkdir()
    fill_plate(start)
    next_plate(whole := shutil.copytree(start, root / "whole"))
    for number in range(1, 10**6, stride):
        folder = shutil.copytree(start, root / str(number))
        if not killed(number, next_plate, folder):
            return
        kept, sheet = files(folder)
        # The filled sheet stays until the journal has all of it.
        assert sheet == files(start)[1] or [kept, sheet] == files(whole)
        next_plate(folder)
        assert files(folder) == files(whole)
        print(kept != files(start)[0], sheet != files(start)[1])


def kill_runs(root, stride):
    whole = run_logging_calls(root)
    for number in range(1, 10**6, stride):
        folder = root / str(number)
        folder.mkdir()
        if not killed(number, run_logging_calls, folder):
            return
        before, path = calls(folder), folder / "journal"
        kept = path.read_text().count('"tell"') if path.exists() else 0
        assert run_logging_calls(folder).to_dict() == whole.to_dict()
        assert path.read_bytes() == (root / "journal").read_bytes()
        assert calls(folder) == before + whole.indices[kept:]
        print(len(before), kept)


if __name__ == "__main__":
    (kill_plates if "--sheet" in sys.argv else kill_runs)(Path(sys.argv[1]), int(sys.argv[2]))
