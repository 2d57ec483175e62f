"""The steps of an audit as pictures: the true posterior beside the library's, with both of their picks."""

from collections.abc import Iterator, Sequence

import numpy as np

from certified_gp.auditing.description import describe
from certified_gp.auditing.snapshot import Snapshot
from certified_gp.auditing.step_problem import step_problem
from certified_gp.auditing.verdicts import AuditVerdict, StepAudit
from certified_gp.exact.arrays import Indices
from certified_gp.exact.errors import InputError
from certified_gp.exact.numbers import brief, nearest_float
from certified_gp.formats.audit_log import LogReader
from certified_gp.report.audit_summary import rank_text, worst_first
from certified_gp.report.charts import spread
from certified_gp.report.pages import Frame, Stepper
from certified_gp.report.replay import Curves, curves
from certified_gp.report.text import at_least, at_most, clipped
from certified_gp.report.views import Picture, placed_view, ranked_view
from certified_gp.search.loop import Loop
from certified_gp.search.selectors import selection_for

_WORST_FRAMES, _SPREAD_FRAMES = 10, 20
_CHANGED = "This step cannot be drawn, since its log has moved or changed."


def has_posterior(step: StepAudit) -> bool:
    return step.t is not None and step.reason is None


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
        frames[number], hint = _frame(steps[number], snapshot, frames[number].title)
        about = hint if number == ranked[0] else about
    skipped = f"{len(numbers)} of the {len(steps):,} steps are shown, the worst among them. "
    return Stepper(
        list(frames.values()), numbers.index(ranked[0]), skipped * (len(numbers) < len(steps)) + about
    )


def _snapshots(steps: Sequence[StepAudit], numbers: Sequence[int]) -> Iterator[tuple[int, Snapshot]]:
    """One at a time, since each may be large. A step of a log keeps none, so its line is read again."""
    wanted: dict[str, dict[int, list[int]]] = {}
    for number in numbers:
        step = steps[number]
        if step.snapshot is not None:
            yield number, step.snapshot
        elif step.log is not None and step.line is not None:
            wanted.setdefault(step.log, {}).setdefault(step.line, []).append(number)
    for log, lines in wanted.items():
        try:
            reader = LogReader(log)
        except InputError:
            continue
        for entry in reader:
            for number in lines.get(entry.line, ()):
                step, found = steps[number], entry.content
                if isinstance(found, Snapshot) and (describe(found), found.pick()) == (
                    step.model,
                    step.chosen,
                ):
                    yield number, found


def _frame(step: StepAudit, snapshot: Snapshot, title: str) -> tuple[Frame, str]:
    problem, size = step_problem(snapshot, step.chosen), len(snapshot.surrogate.candidates)
    loop = Loop(problem.conditioned_on(problem.initial))
    loop.ending()
    if (posterior := loop.posterior) is None:
        return Frame(title, _CHANGED), ""
    acquisition = None if step.chosen is None else selection_for(problem, posterior, loop.trace)
    view, about = placed_view(problem, size), "Coordinates are those that the kernel reads. "
    if view is None:
        pool = curves(posterior, np.arange(size), acquisition)
        merits, name = (pool.mean, "true mean") if acquisition is None else (pool.scores, "true score")
        view, about = ranked_view(problem, merits, name), ""
    # The library's curve must pass through its own peak, wherever the pick fell.
    scores = snapshot.library_scores()
    indices = view.indices(step.chosen, step.best, None if scores is None else int(scores.argmax()))
    sites = np.array([index for index, _ in loop.trace], np.intp)
    ys = np.array([nearest_float(y) for _, y in loop.trace])
    true, library = curves(posterior, indices, acquisition), _library_curves(snapshot, indices)
    [charts] = view.draw([Picture(indices, true, sites, ys, step.chosen, step.best, library)])
    return Frame(title, _sentence(step), charts, view.layout), about + view.about


def _library_curves(snapshot: Snapshot, indices: Indices) -> Curves:
    given = snapshot.predictions
    arrays = given.mean, given.deviations(), snapshot.library_scores() if snapshot.rule else None
    return Curves(*(np.full(len(indices), np.nan) if array is None else array[indices] for array in arrays))


def _title(steps: Sequence[StepAudit], number: int) -> str:
    step = steps[number]
    label = f" ({clipped(step.label, 60)})" if step.label else ""
    return f"Step {number}, " * (len(steps) > 1) + f"t = {step.t}{label}"


def _sentence(step: StepAudit) -> str:
    if step.chosen is None or step.delta is None or step.tolerance is None:
        return "No pick was judged."
    pick = f"The library picked candidate {step.chosen}"
    if step.verdict is AuditVerdict.OPTIMAL:
        tie = f" It ties with candidate {step.best}." * (step.best not in (None, step.chosen))
        return f"{pick}, a proved maximiser.{tie}"
    best = "the best score" if step.best is None else f"the true maximiser, candidate {step.best},"
    amount = f"at most {at_most(step.delta.high, 3)}"
    if step.verdict is AuditVerdict.MISS:
        amount = f"at least {at_least(step.delta.low, 3)}"
    return (
        f"{pick}, of rank {rank_text(step)}. It falls short of {best} by {amount}. "
        f"The tolerance is {brief(step.tolerance, 4)}."
    )
