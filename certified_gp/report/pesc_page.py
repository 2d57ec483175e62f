"""PESC's results as web pages, and as tables for notebooks."""

from collections.abc import Iterator, Sequence

import numpy as np

from certified_gp.numbers.exact.scalars import counted, nearest_float
from certified_gp.pesc import results
from certified_gp.pesc.results import RunOutcome, ScoresOutcome, Tasks, task_positions
from certified_gp.report import pesc_summary
from certified_gp.report.charts import SMALL, Axis, Chart
from certified_gp.report.names import point
from certified_gp.report.pages import NOTEBOOK_ROWS, PAGE_ROWS, Note, Overview, PageTable, render
from certified_gp.report.summary import READINGS
from certified_gp.report.terminal import both_ends
from certified_gp.report.text import clipped, column_names
from certified_gp.search.problem.outcome import SURROGATE_ONLY
from certified_gp.status import Status

_MOST_TASKS = 7  # that get a chart


def run_page(run: RunOutcome, in_notebook: bool = False) -> str:
    header, *rows = pesc_summary.run_table(run)
    shown, omitted = both_ends(rows, NOTEBOOK_ROWS if in_notebook else PAGE_ROWS)
    table = PageTable(header, shown, omitted, note=pesc_summary.RUN_LEGEND)
    figures = [("Steps", f"{len(run.trace):,}", "one task at each" if run.decoupled else "all tasks at each")]
    if best := run.recommendation:
        x = point(run.candidates, best.index)
        figures.insert(0, ("Recommended", f"candidate {best.index}", f"x = {x}"))
    charts = None if in_notebook else list(_run_charts(run))
    return _page(run, figures, pesc_summary.run_notes(run), table, charts, ("Step by step", "Steps"))


def scores_page(scores: ScoresOutcome, tasks: Tasks, in_notebook: bool = False) -> str:
    summed = task_positions(scores.tasks, tasks)
    most = NOTEBOOK_ROWS if in_notebook else PAGE_ROWS
    (header, *rows), legend = pesc_summary.score_table(scores, summed, most)
    figures = [("Highest score", f"candidate {row[0]}", f"x = {row[1]}") for row in rows[:1]]
    charts = None if in_notebook else list(_score_charts(scores, summed))
    table, notes = PageTable(header, rows, note=legend), pesc_summary.score_notes(scores)
    return _page(scores, figures, notes, table, charts, ("Scores", "Candidates"))


def _page(
    result: RunOutcome | ScoresOutcome,
    figures: list[tuple[str, str, str]],
    notes: pesc_summary.Notes,
    table: PageTable,
    charts: list[Chart] | None,
    headings: tuple[str, str],
) -> str:
    """Without `charts` it is the fragment for a notebook."""
    complete = result.status is Status.COMPLETE
    columns = counted(result.candidates.columns.shape[1], "column")
    overview = Overview(
        subject="PESC",
        verdict=result.status,
        reason=result.reason,
        tone="good" if complete else "bad" if result.status is Status.INADMISSIBLE_MODEL else "open",
        message=result.message,
        description=clipped(result.description, 2000),
        figures=[
            *figures,
            ("Candidates", f"{len(result.candidates):,}", columns),
            ("Constraints", f"{len(result.tasks) - 1:,}", clipped(", ".join(result.tasks[1:]), 60)),
        ],
        findings=[Note(*note) for note in notes],
        steps=table,
        proved=[results.CERTIFIED_SCOPE if result.certified and complete else results.NOTHING_PROVED],
        not_proved=[SURROGATE_ONLY if result.certified else result.scope],
    )
    if charts is None:
        return render("notebook.html", overview)
    settings = [("Objective", result.tasks[0]), ("Seed", result.seed), ("Numbers", READINGS[result.numbers])]
    return render("pesc.html", overview, stepper=None, charts=charts, settings=settings, headings=headings)


def _run_charts(run: RunOutcome) -> Iterator[Chart]:
    if not run.trace:
        return
    places = range(1, len(run.trace) + 1)
    steps = Axis.around(places, "step", whole=True)
    means = [step.recommendation.mean if step.recommendation else np.nan for step in run.trace]
    seen = [dict(zip(step.tasks, map(nearest_float, step.y), strict=True)) for step in run.trace]
    for task, name in enumerate(run.tasks[:_MOST_TASKS]):
        ys = [values.get(task, np.nan) for values in seen]
        chart = Chart(clipped(name, 40), SMALL, steps, Axis.around([*ys, *([0] if task else means)]))
        chart.dots("faint", places, ys, "observation")
        if task:
            chart.line("limit", [steps.low, steps.high], [0, 0], "feasible from here up")
        else:
            chart.stairs("mean", places, means, "mean at the recommendation")
        yield chart
    heights = [step.score for step in run.trace]
    chart = Chart("Score of the pick", SMALL, steps, Axis.around([0, *heights], "nats"))
    chart.dots("score value", places, heights)
    yield chart


def _score_charts(scores: ScoresOutcome, summed: Sequence[int]) -> Iterator[Chart]:
    if scores.values is None:
        return
    candidates = scores.candidates
    on_a_line = candidates.columns.shape[1] == 1 and not candidates.categories
    xs = candidates.columns.nearest[:, 0] if on_a_line else np.arange(len(candidates))
    across = Axis.around(
        xs, clipped(column_names(candidates)[0], 40) if on_a_line else "candidate", whole=not on_a_line
    )
    curves = [(scores.tasks[task], scores.values[task]) for task in summed[:_MOST_TASKS]]
    for name, values in [("Total", scores.total(summed)), *curves[: len(curves) * (len(summed) > 1)]]:
        chart = Chart(clipped(name, 40), SMALL, across, Axis.around(np.append(values, 0), "nats"))
        chart.dots("score value", xs, values)
        yield chart
