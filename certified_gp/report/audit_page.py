"""An audit as a web page, and as a table for notebooks."""

from collections import Counter
from collections.abc import Iterator, Sequence
from fractions import Fraction
from pathlib import PurePath

import numpy as np

from certified_gp.auditing.digits import MOST_DIGITS, THRESHOLD
from certified_gp.auditing.verdicts import Accuracy, AuditOutcome, AuditVerdict, Finding, StepAudit
from certified_gp.exact.numbers import brief
from certified_gp.problem.outcome import SURROGATE_ONLY
from certified_gp.report.audit_frames import has_posterior, stepper
from certified_gp.report.audit_summary import (
    OFF_POOL,
    delta_text,
    digits_text,
    headline,
    rank_text,
    step_to_describe,
    worst_first,
)
from certified_gp.report.charts import SMALL, STRIP, Axis, Chart, logarithmic
from certified_gp.report.pages import NOTEBOOK_ROWS, PAGE_ROWS, Note, Overview, Table, Tone, Toned, render
from certified_gp.report.text import at_most, clipped

Steps = Sequence[StepAudit]
_PROVED = {
    AuditVerdict.OPTIMAL: "no candidate scores higher than the pick",
    AuditVerdict.WITHIN_TOLERANCE: "the pick is within the tolerance of the best score",
    AuditVerdict.MISS: "the pick falls short of the best score by more than the tolerance",
    AuditVerdict.POSTERIOR_SOLVE_UNAVAILABLE: "C_t is singular, so the model has no posterior",
    AuditVerdict.INADMISSIBLE_MODEL: "the model is not a valid Gaussian process",
}
_COLOURS = {
    AuditVerdict.POSTERIOR_ONLY: "none",
    AuditVerdict.OPTIMAL: "good",
    AuditVerdict.WITHIN_TOLERANCE: "calm",
    AuditVerdict.UNDECIDED: "open",
    AuditVerdict.MISS: "bad",
    AuditVerdict.POSTERIOR_SOLVE_UNAVAILABLE: "void",
    AuditVerdict.INADMISSIBLE_MODEL: "void",
}


def audit_page(outcome: AuditOutcome, min_digits: float | None = None) -> str:
    steps = outcome.steps
    number = step_to_describe(steps) or 0
    return render(
        "audit.html",
        _overview(outcome, PAGE_ROWS, min_digits),
        stepper=stepper(steps),
        charts=list(_by_step(steps)) if len(steps) > 1 else [],
        settings=[(name.capitalize(), clipped(text, 600)) for name, text in steps[number].model.items()],
        where=f", at step {number}" * (len(steps) > 1),
    )


def audit_fragment(outcome: AuditOutcome) -> str:
    """It computes nothing, since a notebook asks for it whenever an audit is shown."""
    return render("notebook.html", _overview(outcome, NOTEBOOK_ROWS, None))


def _overview(outcome: AuditOutcome, rows: int, min_digits: float | None) -> Overview:
    steps, message = outcome.steps, headline(outcome)
    tone: Tone = "good" if outcome.healthy and not outcome.exit_code(min_digits) else "open"
    if min_digits is not None and (short := sum(step.lacks_digits(min_digits) for step in steps)):
        message += " " + _claim(f"fewer than the required {min_digits:g} digits are proved", short, steps)
    sources = dict.fromkeys(f"{step.library.name} {step.library.version}".strip() for step in steps)
    sources.update(dict.fromkeys(step.log or step.label for step in steps))
    return Overview(
        subject="Audit",
        verdict=outcome.verdict,
        tone="bad" if any(step.has_fault(min_digits) for step in steps) else tone,
        message=message,
        description=clipped(" · ".join(filter(None, sources)), 400),
        figures=list(_figures(outcome)),
        findings=[*_findings(steps), *(Note("Log", note) for note in outcome.notes)],
        steps=_table(steps, rows) if len(steps) > 1 else Table([], []),
        proved=list(_proved(outcome)) or ["Nothing."],
        not_proved=list(_not_proved(steps)),
    )


def _claim(text: str, count: int, steps: Steps) -> str:
    """A sentence which says that `text` holds in `count` of the steps."""
    if len(steps) == 1:
        return f"{text[0].upper()}{text[1:]}."
    where = "every step" if count == len(steps) else f"{count:,} of {len(steps):,} steps"
    return f"In {where}, {text}."


def _figures(outcome: AuditOutcome) -> Iterator[tuple[str, str, str]]:
    steps, several = outcome.steps, len(outcome.steps) > 1
    if several:
        yield "Steps", f"{len(steps):,}", ", ".join(f"{n:,} {name}" for name, n in outcome.counts.items())
    elif steps[0].chosen is not None and steps[0].rank_bounds:
        yield (
            "Candidate picked",
            str(steps[0].chosen),
            f"rank {rank_text(steps[0])} of {steps[0].candidates:,}",
        )
    judged = [(step.delta.high, step.tolerance, n) for n, step in enumerate(steps) if step.delta is not None]
    if judged:
        delta, tolerance, number = max(judged, key=lambda item: item[0])
        detail = f"at step {number}, " * (several and delta > 0) + f"tolerance {brief(tolerance or 0, 4)}"
        yield "Largest δ" if several else "Shortfall δ, at most", at_most(delta, 4), detail
    for name, digits in _digits(steps).items():
        if digits:
            number = min(digits, key=digits.__getitem__)
            detail = f"the fewest, at step {number}" if several else "a proved lower bound"
            detail += "; an error may exceed the value itself" * (digits[number] < 0)
            yield f"{name.capitalize()} digits", digits_text(digits[number]), detail


def _digits(steps: Steps) -> dict[str, dict[int, float]]:
    """The proved digits of each kind, by step."""
    return {
        "mean": {n: step.mean_digits for n, step in enumerate(steps) if step.mean_digits is not None},
        "variance": {n: s.variance_digits for n, s in enumerate(steps) if s.variance_digits is not None},
    }


def _findings(steps: Steps) -> Iterator[Note]:
    """Each kind once, as it reads at the worst step that has it."""
    kinds: dict[str, list[tuple[int, Finding]]] = {}
    for number in worst_first(steps):
        for finding in steps[number].findings:
            kinds.setdefault(finding.code, []).append((number, finding))
    for code, [(number, finding), *others] in kinds.items():
        where = f"Step {number}{f' and {len(others):,} more' * bool(others)}: " * (len(steps) > 1)
        yield Note(code, where + clipped(finding.cause, 2000), finding.remedy)


def _proved(outcome: AuditOutcome) -> Iterator[str]:
    steps = outcome.steps
    if count := sum(map(has_posterior, steps)):
        yield _claim("the kernel is PSD and C_t is positive definite", count, steps)
    for verdict, count in outcome.counts.items():
        if verdict in _PROVED:
            yield _claim(_PROVED[verdict], count, steps)
    accuracies, error = Counter(step.accuracy for step in steps), f"more than {THRESHOLD:.1%} of its scale"
    for accuracy, which in ((Accuracy.ACCURATE, "no"), (Accuracy.INACCURATE, "some")):
        if count := accuracies[accuracy]:
            yield _claim(f"{which} predicted mean or standard deviation is off by {error}", count, steps)
    if any(_digits(steps).values()):
        yield "Each count of digits is a lower bound."


def _not_proved(steps: Steps) -> Iterator[str]:
    unread = sum(step.error is not None for step in steps)
    counts = {
        "the line could not be read": unread,
        "the verdict stayed open": sum(step.verdict is AuditVerdict.UNDECIDED for step in steps) - unread,
        "no pick was judged": sum(step.verdict is AuditVerdict.POSTERIOR_ONLY for step in steps),
        "the accuracy of the predictions stayed open": sum(s.accuracy is Accuracy.UNDECIDED for s in steps),
    }
    yield from (_claim(text, count, steps) for text, count in counts.items() if count)
    if any("pick_off_pool" in step.extensions for step in steps):
        yield OFF_POOL
    if any(step.findings for step in steps):
        yield "The cause that a finding names is a diagnosis from evidence."
    yield "It is assumed that the model was read correctly from the library or the log."
    yield SURROGATE_ONLY
    if extensions := sorted({name for step in steps for name in step.extensions}):
        yield f"These options go beyond the source algorithm: {', '.join(extensions)}."


def _table(steps: Steps, most: int) -> Table:
    """Of a long audit it shows the worst steps, in their order."""
    several_logs = len({step.log for step in steps}) > 1

    def cells(number: int) -> list[str | Toned]:
        step = steps[number]
        t, pick, best = ("" if value is None else str(value) for value in (step.t, step.chosen, step.best))
        tone: Tone = "bad" if step.verdict.is_fault else "good" if step.healthy else "open"
        source = f"{PurePath(step.log or '').name}:{step.line} " * several_logs
        return [
            *(str(number), t, Toned(step.verdict, tone), pick, best, rank_text(step), delta_text(step)),
            *(digits_text(step.mean_digits), digits_text(step.variance_digits)),
            ", ".join(finding.code for finding in step.findings),
            clipped(source + step.label, 60),
        ]

    rows = [cells(number) for number in sorted(worst_first(steps)[:most])]
    names = ["step", "t", "verdict", "pick", "best", "rank", "δ at most", "mean digits", "variance digits"]
    filled = [column for column, cells in enumerate(zip(*rows, strict=True)) if any(cells)]
    omitted = len(steps) - len(rows)
    return Table(
        [[*names, "findings", "label"][column] for column in filled],
        [*([row[column] for column in filled] for row in rows), *[None] * bool(omitted)],
        omitted,
        [place for place, column in enumerate(filled) if column == 2 or column >= len(names)],
    )


def _by_step(steps: Steps) -> Iterator[Chart]:
    ticks = Axis.around([0, len(steps) - 1], whole=True, pad=0).ticks
    numbers = Axis(-0.5, len(steps) - 0.5, ticks, "step")
    # From best to worst, so that where steps crowd, the worst are drawn on top.
    groups = {verdict: np.flatnonzero([s.verdict is verdict for s in steps]) for verdict in AuditVerdict}
    chart = Chart("Verdict", STRIP, numbers, Axis(0, 1, []))
    for verdict, group in groups.items():
        chart.cells(f"cell {_COLOURS[verdict]}", group.astype(float), verdict.value)
    yield chart
    if any(step.delta is not None for step in steps):
        yield _shortfalls(steps, numbers)
    if any((digits := _digits(steps)).values()):
        caption = (
            "Proved lower bounds on the library's correct digits: of the largest mean, and of each variance."
        )
        every = [0, MOST_DIGITS, *digits["mean"].values(), *digits["variance"].values()]
        chart = Chart("Digits", SMALL, numbers, Axis.around(every, whole=True), caption)
        for style, name in (("mean value", "mean"), ("second value", "variance")):
            chart.dots(style, list(digits[name]), list(digits[name].values()), name)
        yield chart


def _shortfalls(steps: Steps, numbers: Axis) -> Chart:
    judged = {n: step.delta.high for n, step in enumerate(steps) if step.delta is not None}
    axis, heights = logarithmic([*judged.values(), *(steps[n].tolerance or Fraction(0) for n in judged)])
    chart = Chart(
        "δ", SMALL, numbers, axis, "A proved bound on how far the pick's score falls short of the best."
    )
    places, (deltas, tolerances) = np.array(list(judged), float), heights.reshape(2, -1)
    chart.line("limit", np.add.outer(places, [-0.5, 0.5]).ravel(), tolerances.repeat(2), "tolerance")
    for verdict, colour in _COLOURS.items():
        among = np.array([steps[n].verdict is verdict for n in judged])
        chart.dots(f"toned {colour}", places[among], deltas[among])
    return chart
