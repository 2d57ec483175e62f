"""certified-gp pesc: predictive entropy search with constraints."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certified_gp.cli.common import JsonOption, print_json, print_text, progress

if TYPE_CHECKING:
    from certified_gp.pesc import PescProblem, Run, Scores
    from certified_gp.pesc.sampling import Minimizers

pesc_app = typer.Typer(
    help="Minimise under unknown constraints, by predictive entropy search (PESC).",
    no_args_is_help=True,
    rich_markup_mode=None,
)

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A PESC file, in JSON or TOML.")]
SeedOption = Annotated[int | None, typer.Option(help="The seed for sampling minimisers.")]
SamplesOption = Annotated[int | None, typer.Option(help="How many minimisers to sample.")]
_SHOWN = 10


@pesc_app.command()
def score(
    file: FileArgument,
    task: Annotated[
        list[str] | None,
        typer.Option(
            help="Count only this task (the objective or a constraint) in the total. May be repeated."
        ),
    ] = None,
    floats: Annotated[
        bool, typer.Option("--floats", help="Skip the proof. This is faster, but the scores are uncertified.")
    ] = False,
    seed: SeedOption = None,
    samples: SamplesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score every candidate by what observing it would tell about the minimiser, with proved error bounds."""
    from certified_gp import pesc
    from certified_gp.pesc.results import task_positions

    problem = _load(file, seed=seed, samples=samples)
    summed = task_positions(problem.names, task or None)
    count = problem.samples if problem.minimizers is None else len(problem.minimizers)
    with progress("minimisers", count * len(problem.models)) as advance:
        result = pesc.score(problem, certify=not floats, on_minimizer=advance)
    if as_json:
        print_json(result.to_dict(summed))
    else:
        print_text("\n".join(_score_lines(problem, result, summed)))
    raise typer.Exit(result.status.exit_code)


@pesc_app.command()
def run(
    file: FileArgument,
    steps: Annotated[int | None, typer.Option(help="How many picks to make.")] = None,
    decoupled: Annotated[
        bool | None,
        typer.Option(
            "--decoupled/--coupled",
            help="At each step, observe only one of the objective and the constraints, or all of them.",
        ),
    ] = None,
    seed: SeedOption = None,
    samples: SamplesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the whole search in floating point, and recommend a candidate."""
    from certified_gp import pesc

    problem = _load(file, steps=steps, decoupled=decoupled, seed=seed, samples=samples)
    done = itertools.count(1)
    with progress("steps", problem.steps) as advance:
        result = pesc.run(problem, on_step=lambda step: advance(next(done)))
    if as_json:
        print_json(result.to_dict())
    else:
        print_text("\n".join(_run_lines(problem, result)))
    raise typer.Exit(result.status.exit_code)


def _load(file: Path, **options: Any) -> "PescProblem":
    from certified_gp.formats.pesc_file import load_pesc

    problem = load_pesc(file)
    changes = {name: value for name, value in options.items() if value is not None}
    return problem.replace(**changes) if changes else problem


def _score_lines(problem: "PescProblem", result: "Scores", summed: Sequence[int]) -> Iterator[str]:
    yield f"{result.status} ({result.reason}): {result.message}"
    for number, each in enumerate(result.minimizers[:_SHOWN], 1):
        many = "s" * (len(each.indices) > 1)
        under = f" under hyperparameter sample {number}" * (len(result.minimizers) > 1)
        listed = ", ".join(map(str, each.indices))
        yield (f"{'Sampled' if each.draws else 'Given'} minimiser{many}{under}: candidate{many} {listed}")
    yield from _sampling_lines(result.minimizers)
    if result.values is not None:
        total = result.total(summed)
        shown = (
            f"the {_SHOWN} best of {len(total):,} candidates" if len(total) > _SHOWN else "every candidate"
        )
        yield ""
        yield (
            "A score estimates how much observing a task (the objective or a constraint) at a candidate "
            f"would tell about where the minimiser is, in nats. The table shows {shown}, with rounded "
            "scores. Use --json to get all scores in full."
        )
        rows = [
            [str(index), _point(problem.candidates.texts(index))]
            + [f"{value:.9f}" for value in (*result.values[summed, index], total[index])]
            for index in (-total).argsort(kind="stable")[:_SHOWN].tolist()
        ]
        yield from _table(["candidate", "x", *(result.tasks[position] for position in summed), "total"], rows)
        yield result.scope
    yield from _closing_lines(result)


def _run_lines(problem: "PescProblem", result: "Run") -> Iterator[str]:
    from certified_gp.numbers.exact.scalars import brief

    yield f"{result.status} ({result.reason}): {result.message}"
    steps = [*result.trace, *([result.unobserved] if result.unobserved else [])]
    rows = []
    for number, step in enumerate(steps, 1):
        seen = dict.fromkeys(step.tasks, "missing") | dict(zip(step.tasks, map(brief, step.y), strict=False))
        values = [seen.get(task, "") for task in range(len(result.tasks))]
        rows.append([str(number), str(step.index), _point(step.x), *values, f"{step.score:.4g}"])
    if rows:
        yield ""
        yield (
            "Each row shows a pick and the values observed there. Its score estimates how much they would "
            "tell about where the minimiser is, in nats."
        )
        yield from _table(["step", "candidate", "x", *result.tasks, "score"], rows)
    if best := result.recommendation:
        chances = "".join(
            f" The probability that {name} ≥ 0 there is {chance:.4f}."
            for name, chance in zip(result.tasks[1:], best.probabilities, strict=True)
        )
        yield f"Recommended: candidate {best.index}, at x = {_point(best.x)}."
        yield f"The posterior mean of {result.tasks[0]} there is {best.mean:.6g}.{chances}"
    elif steps or result.status.exit_code == 0:
        yield (
            "No recommendation: no candidate meets each constraint with a probability of at least "
            f"{problem.confidence:g}."
        )
    yield from _sampling_lines([each for step in steps for each in step.minimizers])
    yield result.scope
    yield from _closing_lines(result)


def _sampling_lines(found: "Sequence[Minimizers]") -> Iterator[str]:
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


def _closing_lines(result: "Scores | Run") -> Iterator[str]:
    yield f"Numbers were read as {result.numbers}."
    if result.status.exit_code:
        yield f"To learn what this outcome means, run: certified-gp explain {result.reason}"


def _point(coordinates: Sequence[str]) -> str:
    shown = [text if len(text) <= 12 else f"{text[:11]}…" for text in coordinates[:4]]
    return ",".join([*shown, "…"] if len(coordinates) > 4 else shown)


def _table(header: list[str], rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    yield ""
    for row in (header, *rows):
        yield "  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True))
    yield ""
