"""An audit in a few lines of text."""

from collections.abc import Sequence

from certified_gp.auditing.verdicts import Accuracy, AuditOutcome, AuditVerdict, Finding, StepAudit
from certified_gp.exact.numbers import Reading, brief, counted
from certified_gp.problem.outcome import SURROGATE_ONLY
from certified_gp.report.text import at_most

OFF_POOL = "A pick from outside the pool is compared with the pool only, not with the whole domain."
_SHOWN_STEPS = 30
_DECISIONS = {
    AuditVerdict.OPTIMAL: "the pick is a proved maximiser",
    AuditVerdict.WITHIN_TOLERANCE: "the pick is within the tolerance of the best score",
    AuditVerdict.UNDECIDED: "the decision could not be judged",
    AuditVerdict.MISS: "the pick is proved short of the best score by more than the tolerance",
    AuditVerdict.POSTERIOR_SOLVE_UNAVAILABLE: "the model has no posterior",
    AuditVerdict.INADMISSIBLE_MODEL: "the model is not a valid Gaussian process",
}
_ACCURACIES = {
    Accuracy.ACCURATE: "the predictions are accurate",
    Accuracy.UNDECIDED: "the accuracy of the predictions could not be judged",
    Accuracy.INACCURATE: "the predictions are inaccurate",
    Accuracy.UNUSABLE: "the library gave no finite predictions",
}
_READINGS = {
    Reading.EXACT: "read exactly",
    Reading.BINARY64: "decimals rounded to binary64",
    Reading.BINARY32: "decimals rounded to binary32",
}


def headline(outcome: AuditOutcome) -> str:
    """One sentence, which begins with "Healthy" if every step is."""
    steps, clauses = outcome.steps, []
    for attribute, texts in (("verdict", _DECISIONS), ("accuracy", _ACCURACIES)):
        worst = getattr(outcome, attribute)
        count = sum(getattr(step, attribute) is worst for step in steps)
        if worst in texts:
            if worst in (AuditVerdict.WITHIN_TOLERANCE, AuditVerdict.OPTIMAL):
                count = sum(step.chosen is not None for step in steps)
            where = f" in {count:,} of {len(steps):,} steps" if len(steps) > 1 else ""
            clauses.append(texts[worst] + where)
    lead = {0: "No wrong pick", 1: "Fault found", 2: "Incomplete", 7: "Undecided"}[outcome.exit_code()]
    return f"{'Healthy' if outcome.healthy else lead}: {', and '.join(clauses)}."


def worst_first(steps: Sequence[StepAudit]) -> list[int]:
    """By health, verdict, shortfall and digits. Among equals, later steps come first."""

    def badness(number: int) -> tuple[object, ...]:
        step = steps[number]
        digits = [d for d in (step.mean_digits, step.variance_digits) if d is not None]
        shortfall = 0 if step.delta is None else step.delta.low
        return not step.healthy, step.verdict.severity, shortfall, -min(digits, default=0), number

    return sorted(range(len(steps)), key=badness, reverse=True)


def step_to_describe(steps: Sequence[StepAudit]) -> int | None:
    """The worst step whose model could be read."""
    return next((number for number in worst_first(steps) if steps[number].model), None)


def audit_summary(outcome: AuditOutcome) -> str:
    steps = outcome.steps
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in outcome.counts.items())
    lines = [f"Verdict: {outcome.verdict}" + f" ({counts})" * (len(steps) > 1), headline(outcome), ""]
    lines += _one_step(steps[0]) if len(steps) == 1 else _table(steps)
    if found := _findings(steps):
        lines += ["", "Findings:", *found]
    if (number := step_to_describe(steps)) is not None:
        lines += [
            "",
            f"Model as understood{f', at step {number}' * (len(steps) > 1)}:",
            *_aligned(steps[number].model),
        ]
    lines.append("")
    lines += outcome.notes
    if any("pick_off_pool" in step.extensions for step in steps):
        lines.append(OFF_POOL)
    if readings := dict.fromkeys(_READINGS[step.numbers] for step in steps if step.model):
        lines.append(f"Numbers: {'; '.join(readings)}.")
    if extensions := sorted({name for step in steps for name in step.extensions}):
        lines.append(f"Beyond the source algorithm: {', '.join(extensions)}.")
    return "\n".join([*lines, f"Not claimed: {SURROGATE_ONLY}"])


def rank_text(step: StepAudit) -> str:
    if step.rank_bounds is None:
        return ""
    return f"{step.rank:,}" if step.rank is not None else "{:,} to {:,}".format(*step.rank_bounds)


def delta_text(step: StepAudit) -> str:
    """The proved upper bound on the shortfall."""
    return "" if step.delta is None else at_most(step.delta.high, 6)


def digits_text(digits: float | None) -> str:
    """Rounded down, so that it stays a lower bound."""
    return "" if digits is None else f"{round(digits * 100) // 10 / 10:.1f}"


def _one_step(step: StepAudit) -> list[str]:
    rows = {}
    if step.chosen is not None:
        rank = f", rank {rank_text(step)} of {step.candidates:,}" if step.rank_bounds else ""
        rows["pick"] = f"candidate {step.chosen}{rank}"
    if step.delta is not None and step.tolerance is not None:
        rows["true maximiser"] = "not singled out" if step.best is None else f"candidate {step.best}"
        rows["shortfall δ"] = f"{step.delta}, with a tolerance of {brief(step.tolerance)}"
    if step.mean_digits is not None:
        rows["mean digits"] = f"at least {digits_text(step.mean_digits)}"
    figures = ((step.variance_digits, "pointwise"), (step.variance_digits_of_prior, "against the prior"))
    if proved := [f"{digits_text(digits)} {words}" for digits, words in figures if digits is not None]:
        rows["variance digits"] = f"at least {', and '.join(proved)}"
    return _aligned(rows)


def _aligned(rows: dict[str, str]) -> list[str]:
    width = max(map(len, rows), default=0)
    return [f"  {name:{width}}  {_one_line(text)}" for name, text in rows.items()]


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _table(steps: Sequence[StepAudit]) -> list[str]:
    """Of a long run it shows the worst steps, and then the last."""
    worst_first = sorted(range(len(steps)), key=lambda n: (steps[n].healthy, -steps[n].verdict.severity, -n))
    shown = sorted(worst_first[:_SHOWN_STEPS])
    several = len({step.log for step in steps}) > 1
    rows = [
        ["step", "t", "verdict", "pick", "best", "rank", "δ at most", "mean digits", "variance digits", ""]
    ]
    for number in shown:
        step = steps[number]
        cells = [number, step.t, step.verdict, step.chosen, step.best, rank_text(step), delta_text(step)]
        cells += [digits_text(step.mean_digits), digits_text(step.variance_digits)]
        cells.append(_one_line(f"{step.log}:{step.line} " * several + step.label))
        rows.append(["" if cell is None else str(cell) for cell in cells])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]).rstrip() for row in rows]
    hidden = len(steps) - len(shown)
    return lines + [f"... and {counted(hidden, 'step')} no worse than these; --json gives all."] * (
        hidden > 0
    )


def _findings(steps: Sequence[StepAudit]) -> list[str]:
    """Each kind once, as it reads at the worst step that has it."""
    kinds: dict[str, list[tuple[int, Finding]]] = {}
    for number, step in enumerate(steps):
        for finding in step.findings:
            kinds.setdefault(finding.code, []).append((number, finding))
    lines = []
    for code, occurrences in kinds.items():
        number, finding = max(occurrences, key=lambda item: steps[item[0]].verdict.severity)
        more = f" and {len(occurrences) - 1:,} more" * (len(occurrences) > 1)
        where = f" (step {number}{more})" * (len(steps) > 1)
        lines += [f"  - {code}{where}: {_one_line(finding.cause)}", f"    Remedy: {finding.remedy}"]
    return lines
