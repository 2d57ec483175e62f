"""An audit as a web page, and as a table for notebooks."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import PurePath

import numpy as np

from certified_gp.auditing.digits import MOST_DIGITS, THRESHOLD
from certified_gp.auditing.verdicts import Accuracy, AuditOutcome, AuditVerdict, Blame, StepAudit
from certified_gp.judging.words import BEST_SCORED
from certified_gp.numbers.exact.scalars import finite
from certified_gp.report.audit_claims import (
    Steps,
    about_misses,
    about_open_picks,
    advice,
    count_text,
    decision_clause,
    headline,
    miss_figure,
    misses,
    sentence,
    where,
)
from certified_gp.report.audit_frames import has_posterior, stepper
from certified_gp.report.audit_pictures import better_up
from certified_gp.report.audit_strip import MARKS, step_axis, strip_chart, text_strip
from certified_gp.report.audit_summary import (
    OFF_POOL,
    better_point,
    column_notes,
    digits_text,
    findings_by_kind,
    rank_text,
    step_cells,
    step_facts,
    step_to_describe,
    worst_first,
)
from certified_gp.report.charts import SMALL, Axis, Chart, logarithmic
from certified_gp.report.pages import NOTEBOOK_ROWS, PAGE_ROWS, Note, Overview, PageTable, Tone, Toned, render
from certified_gp.report.text import clipped
from certified_gp.search.problem.outcome import SURROGATE_ONLY

_WITHOUT_POSTERIOR = {
    AuditVerdict.POSTERIOR_SOLVE_UNAVAILABLE: "the observations' covariance matrix is singular",
    AuditVerdict.INADMISSIBLE_MODEL: "the model is not a valid Gaussian process",
}
_OWNERS = {
    Blame.OPTIMISER: "by the optimiser",
    Blame.ARITHMETIC: "by the arithmetic",
    Blame.DELIBERATE: "on purpose",
    None: "of unknown origin",
}
_WORDS = ("verdict", "whose", "findings", "label")


def audit_page(outcome: AuditOutcome, min_digits: float | None = None) -> str:
    steps = outcome.steps
    number = step_to_describe(steps) or 0
    rows = {**step_facts(steps[number]), **steps[number].model}
    return render(
        "audit.html",
        _overview(outcome, PAGE_ROWS, min_digits),
        strip=strip_chart(steps) if len(steps) > 1 else None,
        better=better_point(steps),
        stepper=stepper(steps),
        charts=list(_by_step(steps)) if len(steps) > 1 else [],
        settings=[(name[0].upper() + name[1:], clipped(text, 600)) for name, text in rows.items()],
        where=f", at step {number}" * (len(steps) > 1),
    )


def audit_fragment(outcome: AuditOutcome) -> str:
    """It computes nothing, since a notebook asks for it whenever an audit is shown."""
    strip = text_strip(outcome.steps) if len(outcome.steps) > 1 else []
    overview = _overview(outcome, NOTEBOOK_ROWS, None)
    return render("notebook.html", overview, strip=strip, better=better_point(outcome.steps))


def _overview(outcome: AuditOutcome, rows: int, min_digits: float | None) -> Overview:
    steps = outcome.steps
    message = " ".join([headline(outcome), *about_misses(steps), *about_open_picks(steps)])
    tone: Tone = "good" if outcome.healthy and not outcome.exit_code(min_digits) else "open"
    if min_digits is not None and (short := sum(step.lacks_digits(min_digits) for step in steps)):
        message += " " + _claim(f"fewer than the required {min_digits:g} digits are proved", short, steps)
    sources = dict.fromkeys(f"{step.library.name} {step.library.version}".strip() for step in steps)
    sources.update(dict.fromkeys(step.log or step.label * (len(steps) == 1) for step in steps))
    return Overview(
        subject="Audit",
        verdict=count_text(steps) if len(steps) > 1 else outcome.verdict,
        tone="bad" if any(step.has_fault(min_digits) for step in steps) else tone,
        message=message,
        advice=advice(steps, worst_first(steps)),
        description=clipped(" · ".join(filter(None, sources)), 400),
        figures=list(_figures(outcome)),
        findings=[*_findings(steps), *(Note("Note", note) for note in outcome.notes)],
        steps=_table(steps, rows) if len(steps) > 1 else PageTable([], []),
        proved=list(_proved(outcome)) or ["Nothing."],
        not_proved=list(_not_proved(steps)),
    )


def _claim(text: str, count: int, steps: Steps) -> str:
    """A sentence which says that `text` holds in `count` of the steps."""
    return sentence(", ".join(filter(None, [where(count, steps), text])))


def _figures(outcome: AuditOutcome) -> Iterator[tuple[str, str, str]]:
    steps, several = outcome.steps, len(outcome.steps) > 1
    judged, missed = [step for step in steps if step.question is not None], misses(steps)
    real = all(step.question and step.question.real_pick for step in judged)
    if several and judged:
        good, noun = sum(step.is_good for step in judged), "picks" if real else "steps"
        yield "Proved good", f"{good:,}", f"of {len(judged):,} {noun} judged"
        owners = Counter(_OWNERS[steps[number].blame] for number in missed).most_common()
        yield "Missed", f"{len(missed):,}", ", ".join(f"{count:,} {whose}" for whose, count in owners)
        if undecided := len(judged) - good - len(missed):
            yield "Undecided", f"{undecided:,}", "neither proved good nor proved to miss"
    elif several:
        yield "Steps", f"{len(steps):,}", "no pick was judged"
    elif (question := steps[0].question) is not None and steps[0].rank_bounds:
        name = "Rank of the pick" if real else "Rank of the library's best"
        yield name, rank_text(steps[0]), f"candidate {steps[0].chosen}, among {question.points:,} points"
    if missed:
        value, detail = miss_figure(steps[missed[0]])
        yield (
            "Worst miss" if several else "Size of the miss",
            value,
            detail + f", at step {missed[0]}" * several,
        )
    for name, digits in _digits(steps).items():
        if digits:
            number = min(digits, key=digits.__getitem__)
            detail = f"the fewest, at step {number}" if several else "a proved lower bound"
            detail += "; an error may exceed the value itself" * (digits[number] < 0)
            yield f"{name.capitalize()} digits", digits_text(digits[number]), detail


def _digits(steps: Steps) -> dict[str, dict[int, float]]:
    """The proved digits of each kind, by step."""
    kinds = {"mean": "mean_digits", "variance": "variance_digits", "likelihood": "log_likelihood_digits"}
    return {
        name: {n: digits for n, step in enumerate(steps) if (digits := getattr(step, field)) is not None}
        for name, field in kinds.items()
    }


def _findings(steps: Steps) -> Iterator[Note]:
    for finding, number, more in findings_by_kind(steps):
        place = f"Step {number}{f' and {more:,} more' * bool(more)}: " * (len(steps) > 1)
        yield Note(finding.code, place + clipped(finding.cause, 2000), finding.remedy)


def _verdicts(steps: Steps, decided: bool) -> Iterator[str]:
    """A sentence for each group of steps with one verdict on one kind of question."""
    groups: dict[object, list[StepAudit]] = {}
    for step in steps:
        if (asked := step.question) is not None and (step.verdict is not AuditVerdict.UNDECIDED) == decided:
            groups.setdefault((step.verdict, replace(asked, points=None)), []).append(step)
    for group in groups.values():
        yield _claim(decision_clause(group), len(group), steps)


def _proved(outcome: AuditOutcome) -> Iterator[str]:
    steps = outcome.steps
    yield from _verdicts(steps, decided=True)
    if count := sum(map(has_posterior, steps)):
        yield _claim("the model is a valid Gaussian process and has a posterior", count, steps)
    yield from (
        _claim(text, outcome.counts[v], steps)
        for v, text in _WITHOUT_POSTERIOR.items()
        if v in outcome.counts
    )
    error = f"off by more than {THRESHOLD:.1%} of its scale"
    for accuracy, which, verb in ((Accuracy.ACCURATE, "no", "is not"), (Accuracy.INACCURATE, "some", "is")):
        if count := sum(step.prediction_accuracy is accuracy for step in steps):
            yield _claim(f"{which} predicted mean or standard deviation is {error}", count, steps)
        if count := sum(step.likelihood_accuracy is accuracy for step in steps):
            yield _claim(f"the library's log likelihood {verb} {error}", count, steps)
    if any(step.digits for step in steps):
        yield "The library's numbers have at least the stated number of correct digits."


def _not_proved(steps: Steps) -> Iterator[str]:
    yield from _verdicts(steps, decided=False)
    unjudged = [step for step in steps if step.question is None]
    counts = {
        "the line could not be read": sum(step.error is not None for step in steps),
        "nothing could be judged": sum(s.verdict is AuditVerdict.UNDECIDED and not s.error for s in unjudged),
        "no pick was judged": sum(step.verdict is AuditVerdict.POSTERIOR_ONLY for step in steps),
        f"no real pick was given, so only {BEST_SCORED} was judged": sum(
            step.question is not None and not step.question.real_pick for step in steps
        ),
        "the accuracy of the library's numbers stayed open": sum(
            s.accuracy is Accuracy.UNDECIDED for s in steps
        ),
    }
    yield from (_claim(text, count, steps) for text, count in counts.items() if count)
    if any("pick_off_pool" in step.extensions for step in steps):
        yield OFF_POOL
    if any(step.findings for step in steps):
        yield "The cause of a finding, and whose a miss is, are diagnoses from evidence."
    yield "It is assumed that the model was read correctly from the library or the log."
    yield SURROGATE_ONLY


def _table(steps: Steps, most: int) -> PageTable:
    """Of a long audit it shows the worst steps, in their order, but the unbeaten picks last."""
    several_logs = len({step.log for step in steps}) > 1

    def cells(number: int) -> dict[str, str | Toned]:
        step = steps[number]
        tone: Tone = "bad" if step.verdict.is_fault else "good" if step.healthy else "open"
        source = f"{PurePath(step.log or '').name}:{step.line} " * several_logs
        return {
            **step_cells(steps, number),
            "verdict": Toned(step.verdict, tone),
            "findings": ", ".join(finding.code for finding in step.findings),
            "label": source + step.label,
        }

    shown = sorted(worst_first(steps)[:most])
    rows = [cells(number) for number in sorted(shown, key=lambda number: steps[number].is_unbeaten)]
    names, omitted = [name for name in rows[0] if any(row[name] for row in rows)], len(steps) - len(rows)
    return PageTable(
        names,
        [*([row[name] for name in names] for row in rows), *[None] * bool(omitted)],
        omitted,
        [place for place, name in enumerate(names) if name in _WORDS],
        " ".join(column_notes(names)),
    )


def _by_step(steps: Steps) -> Iterator[Chart]:
    numbers = step_axis(steps)
    for unit in dict.fromkeys(step.question.unit for step in steps if step.question is not None):
        yield _shortfalls(steps, numbers, unit)
    if any((digits := _digits(steps)).values()):
        caption = "How many digits of the library's numbers are proved right."
        every = [0, MOST_DIGITS, *(count for counts in digits.values() for count in counts.values())]
        chart = Chart("Digits", SMALL, numbers, Axis.around(every, whole=True), caption)
        for style, name in zip(("mean value", "second value", "score value"), digits, strict=True):
            chart.dots(style, list(digits[name]), list(digits[name].values()), name)
        yield chart


def _shortfalls(steps: Steps, numbers: Axis, unit: str) -> Chart:
    """The steps whose tolerance has this unit. A good pick is drawn at the high end of its shortfall."""
    judged: dict[int, Fraction] = {}
    for number, step in enumerate(steps):
        low, bounds = (
            (step.least_log_delta, step.log_delta) if unit == "log" else (step.least_delta, step.delta)
        )
        if step.question is not None and step.question.unit == unit and low is not None and low < math.inf:
            judged[number] = bounds.high if step.is_good and bounds is not None else finite(low)
    limits = (
        [] if unit == "prior-deviation" else [steps[number].tolerance or Fraction(0) for number in judged]
    )
    axis, heights = better_up(*logarithmic([*judged.values(), *limits]))
    measure = (
        "log δ is log(best score / pick's score)" if unit == "log" else "δ is the best score less the pick's"
    )
    caption = f"Higher is better. {measure}. A good pick is short by at most its dot, and others by at least."
    chart = Chart("Shortfall, log δ" if unit == "log" else "Shortfall, δ", SMALL, numbers, axis, caption)
    places = np.array(list(judged), float)
    if limits:
        edges = np.add.outer(places, [-0.5, 0.5]).ravel()
        chart.line("limit", edges, heights[len(places) :].repeat(2), "tolerance")
    for verdict, mark in MARKS.items():
        among = np.flatnonzero([steps[number].verdict is verdict for number in judged])
        chart.dots(f"toned {mark.colour}", places[among], heights[among])
    return chart
