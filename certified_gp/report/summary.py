"""A result in a few lines of text."""

from collections.abc import Sequence

from certified_gp.domains.candidates import Candidates
from certified_gp.numbers.exact.scalars import Number, Reading, brief, exact_text
from certified_gp.report import campaign_text
from certified_gp.report.claims import proved, score_definition
from certified_gp.report.text import clipped, score_text
from certified_gp.search.problem.outcome import Outcome

_SHOWN_STEPS = 20
_SHOWN_COLUMNS = 6
_LEGEND = "t counts the earlier observations, and δ bounds how far the pick's score is below the best score."
READINGS = {
    Reading.EXACT: "read exactly as written",
    Reading.BINARY64: "decimals rounded to binary64",
    Reading.BINARY32: "decimals rounded to binary32",
}


def summary(outcome: Outcome) -> str:
    lines = [f"Status: {outcome.status} ({outcome.reason})", outcome.message]
    if (best := outcome.best) is not None:
        where = f"candidate {best.index}, x = {site(outcome, best.index)}"
        lines.append(f"Best observation: y = {brief(best.y, 9)} at {where}")
    if (witness := outcome.witness) is not None:
        vector = (
            f", vector {_listed([exact_text(value) for value in witness.vector])}" if witness.vector else ""
        )
        lines.append(f"Witness: indices {_listed([str(index) for index in witness.indices])}{vector}")
    lines += [f"{title}: {text}" for title, text in campaign_text.notes(outcome)]
    if outcome.steps:
        lines += ["", *_table(outcome), "", _LEGEND]
    if outcome.best_scores:
        lines += [""] * (not outcome.steps) + [score_definition(outcome.problem)]
    if claims := proved(outcome):
        lines += ["", "Proved:", *(f"  - {claim}" for claim in claims)]
    lines += ["", f"Numbers: {READINGS[outcome.problem.numbers]}."]
    if extensions := outcome.extension_meanings():
        lines.append(f"Options in use: {'; '.join(extensions.values())}.")
    return "\n".join([*lines, f"Not claimed: {outcome.scope}"])


def site(outcome: Outcome, index: int) -> str:
    return point(outcome.problem.candidates, index)


def point(candidates: Candidates, index: int) -> str:
    values = candidates.given(index)
    texts = [repr(clipped(value, 24)) if isinstance(value, str) else _coordinate(value) for value in values]
    return texts[0] if len(texts) == 1 else _listed(texts)


def _coordinate(value: Number) -> str:
    """Large ones, such as timestamps, differ in their last digits."""
    return brief(value, next((3 + places for places in range(3, 15) if abs(value) < 10**places), 6))


def _listed(texts: Sequence[str]) -> str:
    return f"({', '.join(texts[:_SHOWN_COLUMNS])}{', ...' if len(texts) > _SHOWN_COLUMNS else ''})"


def _table(outcome: Outcome) -> list[str]:
    answers = campaign_text.answers(outcome)

    def cells(number: int) -> tuple[str, ...]:
        step = outcome.steps[number]
        return (
            str(step.t),
            str(step.index),
            site(outcome, step.index),
            answers[number],
            score_text(step.best) if step.best else "",
            exact_text(step.delta),
        )

    steps, half = range(len(outcome.steps)), _SHOWN_STEPS // 2
    rows: list[tuple[str, ...]] = [("t", "pick", "x", "y", "best score", "δ")]
    if len(steps) <= _SHOWN_STEPS:
        rows += map(cells, steps)
    else:
        rows += [*map(cells, steps[:half]), ("...", "", "", "", "", ""), *map(cells, steps[-half:])]
    return aligned(rows)


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows
    ]
