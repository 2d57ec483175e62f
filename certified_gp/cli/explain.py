"""`certified-gp explain`."""

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated

import typer

from certified_gp.cli.common import JsonOption, print_json, print_result, print_text
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.status import Status


def explain(
    subject: Annotated[
        str | None,
        typer.Argument(
            metavar="[STATUS or PROBLEM]",
            help="A status, a reason code, a lesson's name, or a small problem file. Omit it for a list.",
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Teach a status on tiny problems, or work through your own, in exact fractions."""
    from certified_gp.formats.problem_file import load_problem
    from certified_gp.numbers.exact.scalars import shorten
    from certified_gp.report.lessons import explanation
    from certified_gp.report.lessons.pesc import PESC_LESSONS, PescLesson, overview_text

    if subject is None:
        if as_json:
            print_json(explanation.overview())
        else:
            print_text(f"{explanation.overview_text()}\n\n{overview_text()}")
        return
    topic = "-".join(subject.lower().replace("_", " ").split())
    explained: explanation.Explanation | PescLesson
    if topic in explanation.TOPICS:
        explained = explanation.explain_topic(topic)
    elif topic in PESC_LESSONS:
        explained = PESC_LESSONS[topic]
    elif Path(subject).suffix or Path(subject).is_file():
        problem = load_problem(subject)
        with located(subject):
            explained = explanation.explain_problem(problem, subject)
    else:
        topics = [*explanation.TOPICS, *PESC_LESSONS]
        close = [name for name in topics if topic and name.startswith(topic)]
        close = close or get_close_matches(topic, topics, 1)
        advice = f"Did you mean {' or '.join(close)}?" if close else f"The statuses are {', '.join(Status)}."
        raise InputError(f"{shorten(subject)} is not a status, a lesson or a problem file. {advice}")
    print_result(explained, as_json)
