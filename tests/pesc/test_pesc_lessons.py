import json
import sys

import pytest

from certified_gp.cli.app import main
from certified_gp.pesc import PescReason
from certified_gp.report.lessons.pesc import PESC_LESSONS


@pytest.fixture
def command(monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["certified-gp", *arguments])
        with pytest.raises(SystemExit):
            main()
        return capsys.readouterr().out

    return call


def test_every_reason_has_a_lesson_and_a_line_in_the_reference(command):
    overview = command("explain")
    assert set(PESC_LESSONS) == set(PescReason)
    for reason in PescReason:
        assert f"- `{reason}` (`{reason.status}`): " in PescReason.__doc__
        assert reason in overview


@pytest.mark.parametrize(
    "reason", [pytest.param(each, marks=[pytest.mark.slow] * (each != "scored")) for each in PescReason]
)
def test_a_lesson_shows_its_reason_and_a_way_out(command, reason, tmp_path):
    assert f"(exit code {reason.status.exit_code})" in command("explain", reason)
    (lesson,) = json.loads(command("explain", reason.upper(), "--json"))["lessons"]
    if PESC_LESSONS[reason].problem:
        (tmp_path / "lesson.json").write_text(json.dumps(lesson["problem"]))
        result = json.loads(command(*lesson["command"].split(), str(tmp_path / "lesson.json"), "--json"))
        assert (
            result["reason"] == lesson["result"]["reason"] == reason != lesson["change"]["result"]["reason"]
        )
