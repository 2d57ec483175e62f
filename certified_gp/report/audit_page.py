"""An audit as a web page, and as a table for notebooks."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from certified_gp.auditing.digits import MOST_DIGITS, THRESHOLD, Accuracy
from certified_gp.auditing.outcome import AuditOutcome
from certified_gp.auditing.verdicts import AuditVerdict, Blame, StepAudit
from certified_gp.judging import words
from certified_gp.numbers.exact.scalars import counted, finite
from certified_gp.report import audit_claims as claims
from certified_gp.report import audit_summary as summary
from certified_gp.report.audit_claims import Steps
from certified_gp.report.audit_frames import has_posterior, stepper
from certified_gp.report.audit_pictures import shortfall_axis
from certified_gp.report.audit_strip import MARKS, step_axis, strip_chart, text_strip
from certified_gp.report.charts import SMALL, Axis, Chart
from certified_gp.report.pages import NOTEBOOK_ROWS, PAGE_ROWS, Note, Overview, PageTable, Tone, Toned, render
from certified_gp.report.text import clipped
from certified_gp.search.problem.outcome import SURROGATE_ONLY

_OWNERS = {
    Blame.OPTIMISER: "by the optimiser",
    Blame.ARITHMETIC: "by the arithmetic",
    Blame.DELIBERATE: "on purpose",
    None: "of unknown origin",
}
_WORDS = ("verdict", "whose", "findings", "label")


def audit_page(outcome: AuditOutcome, min_digits: float | None = None) -> str:
    steps = outcome.steps
    number = summary.step_to_describe(steps) or 0
    rows = {**summary.step_facts(steps[number]), **steps[number].model}
    return render(
        "audit.html",
        _overview(outcome, PAGE_ROWS, min_digits),
        strip=strip_chart(steps) if len(steps) > 1 else None,
        better=summary.better_point(steps),
        stepper=stepper(steps),
        charts=list(_by_step(steps)) if len(steps) > 1 else [],
        settings=[(name[0].upper() + name[1:], clipped(text, 600)) for name, text in rows.items()],
        where=f", at step {number}" * (len(steps) > 1),
    )


def audit_fragment(outcome: AuditOutcome) -> str:
    """It computes nothing, since a notebook asks for it whenever an audit is shown."""
    strip = text_strip(outcome.steps) if len(outcome.steps) > 1 else []
    overview = _overview(outcome, NOTEBOOK_ROWS, None)
    return render("notebook.html", overview, strip=strip, better=summary.better_point(outcome.steps))


def _overview(outcome: AuditOutcome, rows: int, min_digits: float | None) -> Overview:
    steps = outcome.steps
    message = claims.message(outcome)
    tone: Tone = "good" if outcome.healthy and not outcome.exit_code(min_digits) else "open"
    if min_digits is not None and (short := sum(step.lacks_digits(min_digits) for step in steps)):
        clause = f"fewer than the required {min_digits:g} digits are proved"
        message.append(claims.holding(clause, short, steps))
    sources = dict.fromkeys(f"{step.library.name} {step.library.version}".strip() for step in steps)
    sources.update(dict.fromkeys(step.log or step.label * (len(steps) == 1) for step in steps))
    return Overview(
        subject="Audit",
        verdict=claims.count_text(steps) if len(steps) > 1 else outcome.verdict,
        tone="bad" if any(step.has_fault(min_digits) for step in steps) else tone,
        message=" ".join(message),
        advice=claims.advice(steps),
        description=clipped(" · ".join(filter(None, sources)), 400),
        figures=list(_figures(steps)),
        findings=[*_findings(steps), *(Note("Note", note) for note in outcome.notes)],
        steps=_table(steps, rows) if len(steps) > 1 else PageTable([], []),
        proved=[*_verdicts(steps, decided=True), *claims.tallied(_proved, steps)] or ["Nothing."],
        not_proved=[*_verdicts(steps, decided=False), *claims.tallied(_open, steps), *_caveats(steps)],
    )


def _figures(steps: Steps) -> Iterator[tuple[str, str, str]]:
    several = len(steps) > 1
    judged, missed = [step for step in steps if step.question is not None], claims.misses(steps)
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
        detail = f"candidate {steps[0].chosen}, among {counted(question.points or 0, 'point')}"
        yield name, summary.rank_text(steps[0]), detail
    if missed and (found := steps[missed[0]].judgement):
        size, caption = words.figure_of_miss(found)
        name, place = ("Worst miss", f", at step {missed[0]}") if several else ("Size of the miss", "")
        yield name, size, caption + place
    for name, digits in _digits(steps).items():
        if digits:
            number = min(digits, key=digits.__getitem__)
            detail = f"the fewest, at step {number}" if several else "a proved lower bound"
            detail += "; an error may exceed the value itself" * (digits[number] < 0)
            yield f"{name.capitalize()} digits", summary.digits_text(digits[number]), detail


def _digits(steps: Steps) -> dict[str, dict[int, float]]:
    """The proved digits of each kind, by step."""
    counts = [summary.digit_counts(step) for step in steps]
    return {
        name: {n: digits for n, each in enumerate(counts) if (digits := each[name]) is not None}
        for name in counts[0]
    }


def _findings(steps: Steps) -> Iterator[Note]:
    for finding, place in summary.findings_by_kind(steps):
        lead = f"{place.capitalize()}: " * (len(steps) > 1)
        yield Note(finding.code, lead + clipped(finding.cause, 2000), finding.remedy)


def _verdicts(steps: Steps, decided: bool) -> Iterator[str]:
    """A sentence for each group of steps with one verdict on one kind of question."""
    groups: dict[object, list[StepAudit]] = {}
    for step in steps:
        if (asked := step.question) is not None and (step.verdict is not AuditVerdict.UNDECIDED) == decided:
            groups.setdefault((step.verdict, replace(asked, points=None)), []).append(step)
    for group in groups.values():
        yield claims.holding(claims.decision(group), len(group), steps)


def _proved(step: StepAudit) -> Iterator[str]:
    if has_posterior(step):
        yield "the model is a valid Gaussian process and has a posterior"
    elif step.verdict.is_fault:
        yield claims.why_unjudged(step)
    error = f"off by more than {THRESHOLD:.1%} of its scale"
    for accuracy, which, verb in ((Accuracy.ACCURATE, "no", "is not"), (Accuracy.INACCURATE, "some", "is")):
        if step.prediction_accuracy is accuracy:
            yield f"{which} predicted mean or standard deviation is {error}"
        if step.likelihood_accuracy is accuracy:
            yield f"the library's log likelihood {verb} {error}"
    if step.digits:
        yield "the library's numbers have at least the stated number of correct digits"


def _open(step: StepAudit) -> Iterator[str]:
    if step.question is None and not step.verdict.is_fault:
        yield claims.why_unjudged(step)
    if step.question is not None and not step.question.real_pick:
        yield f"no real pick was given, so only {words.BEST_SCORED} was judged"
    if step.accuracy is Accuracy.UNDECIDED:
        yield "the accuracy of the library's numbers stayed open"


def _caveats(steps: Steps) -> Iterator[str]:
    if any("pick_off_pool" in step.extensions for step in steps):
        yield summary.OFF_POOL
    if any(step.findings for step in steps):
        yield "The cause of a finding, and whose a miss is, are diagnoses from evidence."
    yield "It is assumed that the model was read correctly from the library or the log."
    yield SURROGATE_ONLY


def _table(steps: Steps, most: int) -> PageTable:
    """Of a long audit it shows the worst steps, in their order, but the unbeaten picks last."""
    shown = sorted(claims.worst_first(steps)[:most], key=lambda number: (steps[number].is_unbeaten, number))
    texts, note = summary.step_columns(steps, shown)
    columns = {**texts, "verdict": [_toned(steps[number]) for number in shown]}
    omitted = len(steps) - len(shown)
    rows = [*zip(*columns.values(), strict=True), *[None] * bool(omitted)]
    return PageTable(
        list(texts), rows, omitted, [at for at, name in enumerate(texts) if name in _WORDS], note
    )


def _toned(step: StepAudit) -> Toned:
    return Toned(step.verdict, "bad" if step.verdict.is_fault else "good" if step.healthy else "open")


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
        if step.judgement and step.question and step.question.unit == unit:
            shortfall = step.judgement.shortfall
            if (end := shortfall.high if step.is_good else shortfall.low) < math.inf:
                judged[number] = finite(end)
    limits = [steps[number].tolerance or Fraction(0) for number in judged if unit != "prior-deviation"]
    axis, heights = shortfall_axis([*judged.values(), *limits])
    name = "log δ" if unit == "log" else "δ"
    caption = (
        f"Higher is better. {name} is {words.MEASURES[name]}. A good pick is short by at most its dot, and "
        "others by at least."
    )
    chart = Chart(f"Shortfall, {name}", SMALL, numbers, axis, caption)
    places = np.array(list(judged), float)
    if limits:
        edges = np.add.outer(places, [-0.5, 0.5]).ravel()
        chart.line("limit", edges, heights[len(places) :].repeat(2), "tolerance")
    for verdict, mark in MARKS.items():
        among = np.flatnonzero([steps[number].verdict is verdict for number in judged])
        chart.dots(f"toned {mark.colour}", places[among], heights[among])
    return chart
