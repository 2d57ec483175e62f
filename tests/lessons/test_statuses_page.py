"""The manual's tables of statuses and reasons, and its exercises, say what the search does."""

import re
from pathlib import Path

import pytest

import certified_gp as cgp

DOCS = Path(__file__).resolve().parents[2] / "docs"
PAGE = (DOCS / "tutorials" / "statuses.md").read_text(encoding="utf-8")
EXERCISES = re.findall(r"^(\d+)\. `(.*)`", PAGE, re.MULTILINE)
ANSWERS = {
    row[0]: row[1:]
    for row in re.findall(r"^\| (\d+) \| `(.*?)` \| (.*?) \| (.*?) \| (\d+) \|", PAGE, re.MULTILINE)
}


def test_the_reason_table_is_complete():
    rows = re.findall(r"- `([a-z-]+)` \(`([a-z-]+)`\): ", cgp.Reason.__doc__)
    assert rows == [(reason, reason.status) for reason in cgp.Reason]


def test_the_status_table_has_the_exit_codes():
    rows = re.findall(
        r"^\| `([a-z-]+)`[^|]* \| (\d) \|", (DOCS / "statuses.md").read_text("utf-8"), re.MULTILINE
    )
    assert set(rows) == {(status, str(status.exit_code)) for status in cgp.Status}


def test_the_exercises_reach_every_status():
    assert list(ANSWERS) == [label for label, _ in EXERCISES]
    assert {answer[0] for answer in ANSWERS.values()} == set(cgp.Status)


@pytest.mark.parametrize(("label", "change"), EXERCISES)
def test_an_answer_is_what_the_search_returns(label, change):
    names = {}
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    result = eval(f"cgp.run(problem.replace({change}))", names)
    trace = ", ".join(map(str, result.indices)) or "empty"
    state = "none" if result.state is None else str(result.state.t)
    assert (result.status, trace, state, str(len(result.deltas))) == ANSWERS[label]
