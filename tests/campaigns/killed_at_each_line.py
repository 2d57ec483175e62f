"""Kills a journalled run at one line after another of the campaign code, and resumes it each time.

It is a program of its own, since a test runner's threads make forking unsafe.
"""

import os
import signal
import sys
from pathlib import Path

from campaign_support import measure, problem

import certified_gp as cgp
from certified_gp.api import search as campaign
from certified_gp.formats import journal

MODEL = problem(horizon=2, options={"refit": "--refit" in sys.argv})
FILES = {campaign.__file__, journal.__file__}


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


def main(root, stride):
    whole = run_logging_calls(root)
    for number in range(1, 10**6, stride):
        folder = root / str(number)
        folder.mkdir()
        if (child := os.fork()) == 0:
            sys.settrace(at_line(number, lambda frame: os.kill(os.getpid(), signal.SIGKILL)))
            run_logging_calls(folder)
            os._exit(0)
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
            return
        before, path = calls(folder), folder / "journal"
        kept = path.read_text().count('"tell"') if path.exists() else 0
        assert run_logging_calls(folder).to_dict() == whole.to_dict()
        assert path.read_bytes() == (root / "journal").read_bytes()
        assert calls(folder) == before + whole.indices[kept:]
        print(len(before), kept)


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
