"""The frames of an audit's page: one for each of its worst steps, and for a spread of the others."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from certified_gp.auditing.description import describe
from certified_gp.auditing.findings.finding import UNFINISHED
from certified_gp.auditing.snapshot import Snapshot
from certified_gp.auditing.verdicts import StepAudit
from certified_gp.formats.audit_log import LogReader
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import counted
from certified_gp.report.audit_claims import about_misses, decision, sentence, worst_first
from certified_gp.report.audit_pictures import draw
from certified_gp.report.audit_summary import step_facts
from certified_gp.report.charts import spread
from certified_gp.report.pages import Frame, Stepper

_WORST_FRAMES, _SPREAD_FRAMES = 10, 20
_CHANGED = "This step cannot be drawn, since its log has moved or changed."


def has_posterior(step: StepAudit) -> bool:
    """A proof that broke off may have done so before the posterior was proved."""
    return step.t is not None and step.reason is None and UNFINISHED not in step.codes


def stepper(steps: Sequence[StepAudit]) -> Stepper | None:
    """The worst steps that have a posterior, and a spread of the others. It opens on the worst."""
    ranked = [number for number in worst_first(steps) if has_posterior(steps[number])]
    if not ranked:
        return None
    others = sorted(ranked[_WORST_FRAMES:])
    numbers = sorted([*ranked[:_WORST_FRAMES], *(others[at] for at in spread(len(others), _SPREAD_FRAMES))])
    frames = {number: Frame(_title(steps, number), _CHANGED) for number in numbers}
    about = ""
    for number, snapshot in _snapshots(steps, numbers):
        charts, layout, hint = draw(steps[number], snapshot)
        frames[number] = Frame(frames[number].title, _sentence(steps[number]), charts, layout)
        about = hint if number == ranked[0] else about
    skipped = f"{len(numbers)} of the {len(steps):,} steps are shown, the worst among them. "
    return Stepper(
        list(frames.values()), numbers.index(ranked[0]), skipped * (len(numbers) < len(steps)) + about
    )


def _snapshots(steps: Sequence[StepAudit], numbers: Sequence[int]) -> Iterator[tuple[int, Snapshot]]:
    """One at a time, since each may be large. A step of a log keeps none, so its line is read again."""
    wanted: dict[tuple[str, int | None], list[int]] = {}
    for number in numbers:
        if (step := steps[number]).snapshot is not None:
            yield number, step.snapshot
        elif step.log is not None:
            wanted.setdefault((step.log, step.line), []).append(number)
    for log in dict.fromkeys(log for log, _ in wanted):
        with suppress(InputError):
            for entry in LogReader(log):
                for number in wanted.get((log, entry.line), ()):
                    if isinstance(found := entry.content, Snapshot) and _is_of(steps[number], found):
                        yield number, found


def _is_of(step: StepAudit, snapshot: Snapshot) -> bool:
    return describe(snapshot) == step.model and snapshot.pick() == step.chosen


def _title(steps: Sequence[StepAudit], number: int) -> str:
    step = steps[number]
    label = f" ({step.label})" if step.label else ""
    place = f"Step {number}, after" if len(steps) > 1 else "After"
    return f"{place} {counted(step.t or 0, 'observation')}{label}"


def _sentence(step: StepAudit) -> str:
    if step.question is None:
        return "No pick was judged."
    facts = step_facts(step)
    names = [name for name in ("pick", "library's best", "true best", "better point") if name in facts]
    points = [f"The {name} is {facts[name]}." for name in names]
    return " ".join([sentence(decision([step])), *about_misses([step]), *points])
