"""What a summary or a page says about refits, batches, failures, unplanned experiments and corrections."""

from collections.abc import Iterator, Sequence

from certified_gp.numbers.exact.scalars import brief
from certified_gp.records import BestScore, Observation
from certified_gp.report import names
from certified_gp.report.text import score_text
from certified_gp.search.fitting.fitter import fittable
from certified_gp.search.problem.events import Assumed, Corrected
from certified_gp.search.problem.outcome import Outcome, Outlook
from certified_gp.search.problem.problem import Problem
from certified_gp.search.selectors import may_stop
from certified_gp.search.stretches import fitted_model


def answers(outcome: Outcome) -> dict[int, str]:
    """For each pick, by its number, the value that it gave or a word on why there is none."""
    return {
        row.number: brief(row.y)
        if row.y is not None
        else "unavailable"
        if row.kind == "unobserved"
        else row.kind
        for row in outcome.rows()
        if row.number is not None
    }


def progress(problem: Problem, trace: Sequence[Observation], outlook: Outlook | None) -> Iterator[str]:
    """The best result so far, and how much better the model expects to do."""
    if trace:
        index, y = (min if problem.minimize else max)(trace, key=lambda observation: observation.y)
        where = f"candidate {index}, {names.settings(problem.candidates, index)}"
        name = "" if names.target(problem) == "y" else f" ({names.target(problem)})"
        yield f"Best observation: y = {brief(y, 9)}{name} at {where}"
    if outlook and outlook.improvement:
        yield expectation(problem, trace, outlook.improvement)


def expectation(problem: Problem, trace: Sequence[Observation], improvement: BestScore) -> str:
    change = "lower the least" if problem.minimize else "raise the best"
    text = (
        f"The model expects the most promising experiment to {change} {names.target(problem)} by "
        f"{score_text(improvement, 2)}, on average."
    )
    return text + " Its data are still too few for that to be a reason to stop." * (
        not may_stop(problem, trace)
    )


def notes(outcome: Outcome) -> Iterator[tuple[str, str]]:
    """What the table of picks does not show, each with a title."""
    problem, rows = outcome.problem, outcome.rows() if outcome.is_campaign else []
    target = names.target(problem)

    def named(index: int) -> str:
        return f"candidate {index} ({names.settings(problem.candidates, index)})"

    unplanned = [(row.y, row.index) for row in rows if row.kind == "unplanned" and row.y is not None]
    if unplanned:
        yield "Not suggested", _listed([f"{target} = {brief(y)} at {named(index)}" for y, index in unplanned])
    if failed := [named(row.index) for row in rows if row.kind == "failed"]:
        yield "Given up", _listed(failed)
    if assumptions := [event for event in outcome.events if isinstance(event, Assumed)]:
        yield "Assumed, not measured", assumed(problem, assumptions[-1])
    corrections = [event for event in outcome.events if isinstance(event, Corrected)]
    if corrected := [
        f"a value at {named(c.index)} {'was taken back' if c.y is None else f'became {brief(c.y)}'}"
        for c in corrections
    ]:
        yield "Corrected", _listed(corrected)
    if outcome.fits:
        fit = outcome.fits[-1]
        lengths = names.length_scales(problem.candidates, fittable(fitted_model(problem, fit).kernel))
        yield (
            "Last fit, not certified",
            f"mean {brief(fit.mean)}, variance {brief(fit.variance, 3)}, noise variance "
            f"{brief(fit.noise_variance, 3)}; length scales {lengths}",
        )


def assumed(problem: Problem, assumption: Assumed) -> str:
    return (
        f"The failures at candidates {names.listed([*map(str, assumption.indices)])} look like a region that "
        f"fails. To keep picks away, each counts as {names.target(problem)} = {brief(assumption.y)}."
    )


def _listed(texts: Sequence[str]) -> str:
    return names.listed(texts, "; ")
