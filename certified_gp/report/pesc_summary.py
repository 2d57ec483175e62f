"""PESC's results in a few lines of text, and as the rows of a spreadsheet."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import TypeAlias

from certified_gp.numbers.exact.scalars import brief, counted
from certified_gp.pesc.results import RunOutcome, ScoresOutcome, Tasks, task_positions
from certified_gp.pesc.sampling import Minimizers
from certified_gp.report import spreadsheet
from certified_gp.report.names import point
from certified_gp.report.spreadsheet import Cell, number
from certified_gp.report.summary import READINGS
from certified_gp.report.terminal import aligned, both_ends
from certified_gp.report.text import at_least, at_most, clipped, visible
from certified_gp.status import Status

Notes: TypeAlias = Iterator[tuple[str, str]]
RUN_LEGEND = (
    "Each row shows a pick and the values observed there. Its score estimates how much they would tell about "
    "where the minimiser is, in nats. The last column is the candidate that was recommended afterwards."
)
_SHOWN_STEPS, _SHOWN_CANDIDATES = 20, 10


def run_summary(run: RunOutcome) -> str:
    header, *rows = run_table(run)
    shown = (row or ["..."] for row in both_ends(rows, _SHOWN_STEPS)[0])
    return _summary(run, run_notes(run), [header, *shown], RUN_LEGEND)


def scores_summary(scores: ScoresOutcome, tasks: Tasks) -> str:
    return _summary(scores, score_notes(scores), *score_table(scores, tasks, _SHOWN_CANDIDATES))


def _summary(result: RunOutcome | ScoresOutcome, notes: Notes, table: list[list[str]], legend: str) -> str:
    lines = [f"Status: {result.status} ({result.reason})", result.message]
    lines += [f"{title}: {text}" for title, text in notes]
    if len(table) > 1:
        lines += ["", *aligned([list(map(visible, row)) for row in table]), "", legend]
    lines += ["", f"Numbers: {READINGS[result.numbers]}.", f"Scope: {result.scope}"]
    if result.status.exit_code:
        lines.append(f"To learn what this outcome means, run: certified-gp explain {result.reason}")
    return "\n".join(map(visible, lines))


def run_notes(run: RunOutcome) -> Notes:
    """Each has a title and some sentences."""
    if best := run.recommendation:
        chances = "".join(
            f" The probability that {name} ≥ 0 there is {chance:.4f}."
            for name, chance in zip(run.tasks[1:], best.probabilities, strict=True)
        )
        place = f"candidate {best.index}, at x = {point(run.candidates, best.index)}."
        mean = f"The posterior mean of {run.tasks[0]} there is {best.mean:.6g}."
        yield "Recommended", f"{place} {mean}{chances}"
    elif run.steps or run.status is Status.COMPLETE:
        unsafe = f"No candidate meets each constraint with the probability {run.confidence:g}."
        yield "No recommendation", unsafe
    if run.decoupled and run.steps:
        counts = zip(run.tasks, run.evaluations, strict=True)
        yield "Observations", ", ".join(f"{count:,} of {name}" for name, count in counts) + "."
    for rule, text in run.beyond_paper.items():
        count = sum(step.rule == rule for step in run.steps)
        yield "Beyond the paper", f'{counted(count, "step")} followed the rule "{rule}". {text}'
    for text in _sampling_notes([each for step in run.steps for each in step.minimizers]):
        yield "Sampling", text


def score_notes(scores: ScoresOutcome) -> Notes:
    for place, each in enumerate(scores.minimizers[:_SHOWN_CANDIDATES], 1):
        many = "s" * (len(each.indices) > 1)
        under = f" under hyperparameter sample {place}" * (len(scores.minimizers) > 1)
        listed = clipped(", ".join(map(str, each.indices)), 300)
        yield f"{'Sampled' if each.draws else 'Given'} minimiser{many}{under}", f"candidate{many} {listed}"
    yield from (("Sampling", text) for text in _sampling_notes(scores.minimizers))


def run_table(run: RunOutcome) -> list[list[str]]:
    """The header, and a row for each step."""
    rows = [["step", "pick", "x", *run.tasks, "score", "rule", "recommended"]]
    for place, step in enumerate(run.steps, 1):
        seen = dict.fromkeys(step.tasks, "missing") | dict(zip(step.tasks, map(brief, step.y), strict=False))
        values = [seen.get(task, "") for task in range(len(run.tasks))]
        pick = [str(place), str(step.index), point(run.candidates, step.index)]
        best = str(step.recommendation.index) if step.recommendation else "none"
        rows.append([*pick, *values, f"{step.score:.4g}", step.rule, best])
    return rows


def score_table(scores: ScoresOutcome, tasks: Tasks, most: int) -> tuple[list[list[str]], str]:
    """The header with a row for each of the best candidates, and a legend."""
    summed, size = task_positions(scores.tasks, tasks), len(scores.candidates)
    rows = [["candidate", "x", *(scores.tasks[position] for position in summed), "total"]]
    if scores.values is not None:
        total = scores.total(summed)
        for index in (-total).argsort(kind="stable")[:most].tolist():
            values = (f"{value:.9f}" for value in (*scores.values[summed, index], total[index]))
            rows.append([str(index), point(scores.candidates, index), *values])
    return rows, (
        "A score estimates how much observing a task (the objective or a constraint) at a candidate would "
        "tell about where the minimiser is, in nats. The table shows "
        f"{f'the {most} best of {size:,} candidates' if size > most else 'every candidate'}, with rounded "
        "scores. The CSV and the JSON have them all in full."
    )


def run_rows(run: RunOutcome) -> Iterator[list[Cell]]:
    """A row for each step. A task that was not observed is left empty."""
    values = [f"y.{name}" for name in run.tasks]
    yield spreadsheet.header(run.candidates, ["step", "index"], [*values, "score", "rule", "recommended"])
    for place, step in enumerate(run.steps, 1):
        seen = dict(zip(step.tasks, step.y, strict=False))
        ys = [number(seen.get(task)) for task in range(len(values))]
        best = step.recommendation.index if step.recommendation else None
        x = spreadsheet.coordinates(run.candidates, step.index)
        yield [place, step.index, *x, *ys, number(step.score), step.rule, best]


def score_rows(scores: ScoresOutcome, tasks: Tasks) -> Iterator[list[Cell]]:
    """A row for each candidate. The total's proved ends are rounded outward, and empty without a proof."""
    summed = task_positions(scores.tasks, tasks)
    names = [f"score.{name}" for name in scores.tasks]
    yield spreadsheet.header(scores.candidates, ["index"], [*names, "total", "total_low", "total_high"])
    if scores.values is not None:
        proved = None if scores.enclosures is None else scores.enclosed_total(summed)
        for index, row in enumerate(zip(*scores.values.tolist(), scores.total(summed).tolist(), strict=True)):
            ends: list[Cell] = [None, None]
            if proved is not None:
                ends = [Decimal(at_least(proved[index].low, 17)), Decimal(at_most(proved[index].high, 17))]
            yield [index, *spreadsheet.coordinates(scores.candidates, index), *map(number, row), *ends]


def _sampling_notes(found: Sequence[Minimizers]) -> Iterator[str]:
    """Only what was out of the ordinary."""
    draws = f"of the {sum(each.draws for each in found):,} draws from the posterior"
    if count := sum(each.infeasible_draws for each in found):
        yield f"In {count:,} {draws}, no candidate was feasible. Those draws were discarded."
    if count := sum(each.tied_draws for each in found):
        yield f"In {count:,} {draws}, several candidates tied. The first of them was the minimiser."
    if count := sum(each.stand_in for each in found):
        yield (
            f"In {count:,} of {len(found):,} rounds of sampling, every draw was infeasible. The candidate "
            "most likely to be feasible then took the place of the minimiser."
        )
    if reasons := sorted({reason for each in found for _, reason in each.left_out}):
        yield (
            "Expectation propagation (EP) failed for some sampled minimisers, so the scores average over the "
            f"others. `certified-gp explain` describes each cause: {', '.join(reasons)}."
        )
