"""A small problem for the campaign tests, and the command line run in this process."""

import contextlib
import io
import json
import sys
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from certified_gp.cli.app import main
from certified_gp.formats.problem_file import problem_from_dict

CASES = Path(__file__).resolve().parents[1] / "cases"
VALUES = ["-1/3", "0.5", "2", "-0.25", "1", "3/7", "-2"]
DOCUMENT = {
    "format": "certified-gp/problem/1",
    "candidates": [["0"], ["0.1"], ["0.3"], ["0.45"], ["0.6"], ["0.8"], ["1"]],
    "kernel": {"type": "rbf", "lengthscale": "0.2"},
    "noise_variance": "0.01",
    "horizon": 5,
    "coefficients": "2",
}
TABLED = {**DOCUMENT, "oracle": {"type": "table", "values": VALUES}}


class Done(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch.object(sys, "argv", ["certified-gp", *map(str, arguments)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as end:
            return Done(end.code, out.getvalue(), err.getvalue())
    raise AssertionError("the command did not exit")


def problem(document=DOCUMENT, **changes):
    return problem_from_dict({**document, **changes})


def save(path, document=DOCUMENT, **changes):
    path.write_text(json.dumps({**document, **changes}))
    return path


def measure(index, x=None):
    return VALUES[index]


def answer(search, count=None):
    """Tell `count` observations, or all that are asked for."""
    while count != 0 and (pick := search.ask()) is not None:
        search.tell(measure(*pick))
        count = None if count is None else count - 1
    return search
