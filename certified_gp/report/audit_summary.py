"""An audit in a few lines of text, with the wording that its page shares."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from certified_gp.auditing.findings.finding import Finding
from certified_gp.auditing.outcome import AuditOutcome
from certified_gp.auditing.verdicts import AuditVerdict, StepAudit
from certified_gp.judging import words
from certified_gp.judging.shortfall import Shortfall
from certified_gp.numbers.exact.scalars import Reading, counted
from certified_gp.report.audit_claims import Steps, advice, count_text, message, misses, worst_first
from certified_gp.report.audit_strip import text_strip
from certified_gp.report.terminal import aligned
from certified_gp.report.text import at_least, at_most
from certified_gp.search.problem.outcome import SURROGATE_ONLY

OFF_POOL = (
    "A pick from outside the pool was compared with finitely many points. To compare it with every point "
    "that the optimiser could reach, give a certified_gp.Box in place of the pool."
)
_SHOWN_STEPS, _FEW_STEPS, _SHOWN_PARAMETERS = 30, 3, 12
_READINGS = {
    Reading.EXACT: "Numbers were read exactly as given.",
    Reading.BINARY64: "Decimals in the log were read as the nearest float64 numbers.",
    Reading.BINARY32: "Decimals in the log were read as the nearest float32 numbers.",
}
_COLUMN_NOTES = {
    "δ": f"δ is {words.MEASURES['δ']}.",
    "log δ": f"log δ is {words.MEASURES['log δ']}, so 0.01 is about 1%.",
    "mean digits": "A count of digits says how many of the library's digits are proved right.",
}


def step_to_describe(steps: Steps) -> int | None:
    """The worst step whose model could be read."""
    return next((number for number in worst_first(steps) if steps[number].model), None)


def audit_summary(outcome: AuditOutcome) -> str:
    steps, several = outcome.steps, len(outcome.steps) > 1
    counts = ", ".join(f"{count:,} {verdict}" for verdict, count in outcome.counts.items())
    claims = [f"Verdict: {outcome.verdict}" + f" ({counts})" * several, *message(outcome)]
    remedies = advice(steps)
    to_do = [*(f"What to do: {remedy}" for remedy in remedies), *better_point(steps)]
    lines = [*claims, *to_do]
    if several:
        lines = [f"{count_text(steps)}.", *text_strip(steps), *to_do, "", *claims]
    lines += ["", *(_table(steps) if several else _aligned(step_facts(steps[0])))]
    if several and (missed := misses(steps)) and steps[missed[0]].best_x is not None:
        lines += ["", f"At step {missed[0]}:", *_aligned(_points(steps[missed[0]]))]
    if found := list(_findings(steps, remedies)):
        lines += ["", "Findings:", *found]
    if (number := step_to_describe(steps)) is not None:
        place = f", at step {number}" * several
        lines += ["", f"Model as understood{place}:", *_aligned(steps[number].model)]
    lines += ["", *outcome.notes]
    if any("pick_off_pool" in step.extensions for step in steps):
        lines.append(OFF_POOL)
    lines += dict.fromkeys(_READINGS[step.numbers] for step in steps if step.model)
    return "\n".join([*lines, f"Not claimed: {SURROGATE_ONLY}"])


def better_point(steps: Steps) -> list[str]:
    """That of the worst miss, with every digit, so that it can be pasted into the library's call."""
    if not (missed := misses(steps)) or (step := steps[missed[0]]).best_params is None:
        return []
    place = f" at step {missed[0]}" * (len(steps) > 1)
    noun = "batch" if step.judgement and step.judgement.best_batch else "point"
    return [f"The better {noun}{place} is {step.best_params!r}"]


def rank_text(step: StepAudit) -> str:
    if step.rank_bounds is None:
        return ""
    return f"{step.rank:,}" if step.rank is not None else "{:,} to {:,}".format(*step.rank_bounds)


def digits_text(digits: float | None) -> str:
    """Rounded down, so that it stays a lower bound."""
    return "" if digits is None else f"{round(digits * 100) // 10 / 10:.1f}"


def _point_text(names: Sequence[str], point: Sequence[Any]) -> str:
    if isinstance(point[0], tuple):
        return "the batch " + "; ".join(_point_text(names, each) for each in point)
    values = [f"{v:.6g}" if isinstance(v, float) else repr(v) for v in point[:_SHOWN_PARAMETERS]]
    more = f", ... ({len(point)} in all)" * (len(point) > _SHOWN_PARAMETERS)
    if all(names):
        return ", ".join(f"{name} = {value}" for name, value in zip(names, values, strict=False)) + more
    return f"[{', '.join(values)}{more}]"


def _points(step: StepAudit) -> dict[str, str]:
    rows = {}
    if step.chosen_x is not None:
        rows["pick"] = _point_text(step.parameters, step.chosen_x)
    if step.best_x is not None and step.best_x != step.chosen_x:
        name = "better point" if step.least_delta or step.least_log_delta else "best point found"
        rows[name] = _point_text(step.parameters, step.best_x)
    return rows


def step_facts(step: StepAudit) -> dict[str, str]:
    """What was measured at one step, by name."""
    rows, question = _points(step), step.question
    if question is not None and question.among != "box":
        rank = f", of rank {rank_text(step)} among {question.points:,}" if step.rank_bounds else ""
        rows["pick" if question.real_pick else "library's best"] = f"candidate {step.chosen}{rank}"
        rows["true best"] = "not singled out" if step.best is None else f"candidate {step.best}"
    if step.log_score is not None:
        ends = dict.fromkeys([at_least(step.log_score.low), at_most(step.log_score.high)])
        rows["its score"] = f"its natural logarithm is {' to '.join(ends)}"
    if (found := step.judgement) is not None and found.in_logarithms is not None:
        rows["log δ"] = f"{words.bounds(found.shortfall, 6)}, for log(best score / its score)"
    elif found is not None:
        rows["shortfall δ"] = f"{words.bounds(found.shortfall, 6)}, for the best score less its score"
    if step.mean_digits is not None:
        rows["mean digits"] = f"at least {digits_text(step.mean_digits)} are right"
    figures = {"each variance": step.variance_digits, "the prior variance": step.variance_digits_of_prior}
    proved = [f"{digits_text(count)} of {scale}" for scale, count in figures.items() if count is not None]
    if proved:
        rows["variance digits"] = f"at least {', and '.join(proved)}"
    if step.log_likelihood is not None:
        observations = counted(step.t or 0, "observation")
        rows["log likelihood"] = f"{step.log_likelihood}, for all {observations} together"
    if step.log_likelihood_digits is not None:
        rows["likelihood digits"] = f"at least {digits_text(step.log_likelihood_digits)} are right"
    order = ["pick", "library's best", "its score"]
    return {name: rows[name] for name in (*order, *rows) if name in rows}


def digit_counts(step: StepAudit) -> dict[str, float | None]:
    return {
        "mean": step.mean_digits,
        "variance": step.variance_digits,
        "likelihood": step.log_likelihood_digits,
    }


def step_columns(steps: Steps, numbers: Sequence[int]) -> tuple[dict[str, list[str]], str]:
    """A table of these steps, without its empty columns, and a note that explains the others."""
    several_logs = len({step.log for step in steps}) > 1
    rows = [_cells(number, steps[number], several_logs) for number in numbers]
    columns = {name: ["" if row[name] is None else str(row[name]) for row in rows] for name in rows[0]}
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return filled, " ".join(note for name, note in _COLUMN_NOTES.items() if name in filled)


def _cells(number: int, step: StepAudit, with_log: bool) -> dict[str, object]:
    shortfalls = dict.fromkeys(words.MEASURES, "")
    if (found := step.judgement) is not None:
        # Only the end that bears the verdict out is shown.
        shown = Shortfall(high=found.shortfall.high) if step.is_good else found.shortfall
        shown = Shortfall(shown.low) if step.verdict is AuditVerdict.MISS and shown.low else shown
        shortfalls["δ" if found.in_logarithms is None else "log δ"] = words.bounds(shown)
    return {
        "step": number,
        "observations": step.t,
        "verdict": step.verdict,
        "whose": step.blame,
        "pick": None if step.question and step.question.among == "box" else step.chosen,
        "best": step.best,
        "rank": rank_text(step),
        **shortfalls,
        **{f"{name} digits": digits_text(digits) for name, digits in digit_counts(step).items()},
        "findings": ", ".join(finding.code for finding in step.findings),
        "label": f"{step.log}:{step.line} " * with_log + step.label,
    }


def _aligned(rows: dict[str, str]) -> list[str]:
    return aligned([["", name, _one_line(text)] for name, text in rows.items()], str.ljust)


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _table(steps: Steps) -> list[str]:
    """Of a long run it shows the worst steps, in their order. Many unbeaten picks would bury the rest."""
    unbeaten = {number for number, step in enumerate(steps) if step.is_unbeaten}
    left_out = unbeaten if _FEW_STEPS < len(unbeaten) < len(steps) else set()
    shown = sorted([number for number in worst_first(steps) if number not in left_out][:_SHOWN_STEPS])
    columns, note = step_columns(steps, shown)
    labels = ["", *map(_one_line, columns.pop("label", []))]
    columns.pop("findings", None)  # they are listed below the table
    table = aligned([list(columns), *zip(*columns.values(), strict=True)])
    pairs = zip_longest(table, labels, fillvalue="")
    lines = [f"{row:{len(table[0])}}  {label}".rstrip() for row, label in pairs]
    if left_out:
        lines.append(f"... and {len(left_out):,} undecided steps, in which no miss was found.")
    if hidden := len(steps) - len(shown) - len(left_out):
        lines.append(f"... and {counted(hidden, 'step')} no worse than these; --json gives all.")
    return [*lines, note]


def findings_by_kind(steps: Steps) -> Iterator[tuple[Finding, str]]:
    """Each kind of finding as it reads at its worst step, and where it is, such as "step 3 and 2 more"."""
    kinds: dict[str, list[tuple[int, Finding]]] = {}
    for number in worst_first(steps):
        for finding in steps[number].findings:
            kinds.setdefault(finding.code, []).append((number, finding))
    for (number, finding), *others in kinds.values():
        yield finding, f"step {number}" + f" and {len(others):,} more" * bool(others)


def _findings(steps: Steps, said: Sequence[str]) -> Iterator[str]:
    for finding, place in findings_by_kind(steps):
        yield f"  - {finding.code}{f' ({place})' * (len(steps) > 1)}: {_one_line(finding.cause)}"
        if finding.remedy not in said:
            yield f"    Remedy: {finding.remedy}"
