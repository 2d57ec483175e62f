"""The strip of a run's verdicts, with one mark for each step, as text and as a chart."""

from typing import NamedTuple

import numpy as np

from certified_gp.auditing.verdicts import AuditVerdict, StepAudit
from certified_gp.report.audit_claims import Steps
from certified_gp.report.charts import STRIP, Axis, Chart

_GROUP, _MOST_MARKS = 10, 80


class Mark(NamedTuple):
    letter: str
    colour: str
    name: str


# From best to worst, so that where steps crowd, the worst show.
MARKS = {
    AuditVerdict.POSTERIOR_ONLY: Mark("-", "none", "no pick"),
    AuditVerdict.OPTIMAL: Mark(".", "good", "proved good"),
    AuditVerdict.WITHIN_TOLERANCE: Mark(".", "good", "proved good"),
    AuditVerdict.UNDECIDED: Mark("?", "open", "undecided"),
    None: Mark("!", "astray", "a repeat or a poor fit"),
    AuditVerdict.MISS: Mark("X", "bad", "missed"),
    AuditVerdict.POSTERIOR_SOLVE_UNAVAILABLE: Mark("#", "void", "no posterior"),
    AuditVerdict.INADMISSIBLE_MODEL: Mark("#", "void", "no posterior"),
}
_ORDER = list(dict.fromkeys(MARKS.values()))


def _mark(step: StepAudit) -> Mark:
    return MARKS[None if step.is_astray and not step.verdict.is_fault else step.verdict]


def text_strip(steps: Steps) -> list[str]:
    share = -(-len(steps) // _MOST_MARKS)
    marks = [
        max(map(_mark, steps[top : top + share]), key=_ORDER.index) for top in range(0, len(steps), share)
    ]
    letters = "".join(mark.letter for mark in marks)
    key = ", ".join(f"{mark.letter} {mark.name}" for mark in _ORDER if mark in marks)
    each = "one step" if share == 1 else f"the worst of {share:,} steps"
    return [
        "  " + " ".join(letters[top : top + _GROUP] for top in range(0, len(letters), _GROUP)),
        f"  ({key}; each mark is {each}, from step 0)",
    ]


def step_axis(steps: Steps) -> Axis:
    return Axis(-0.5, len(steps) - 0.5, Axis.around([0, len(steps) - 1], whole=True, pad=0).ticks, "step")


def strip_chart(steps: Steps) -> Chart:
    chart, marks = Chart("Verdict", STRIP, step_axis(steps), Axis(0, 1, [])), list(map(_mark, steps))
    for mark in _ORDER:
        chart.cells(
            f"cell {mark.colour}", np.flatnonzero([m == mark for m in marks]).astype(float), mark.name
        )
    return chart
