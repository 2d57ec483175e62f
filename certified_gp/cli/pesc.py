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
    help="Predictive entropy search with constraints.", no_args_is_help=True, rich_markup_mode=None
)

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A PESC file, in JSON or TOML.")]
SeedOption = Annotated[int | None, typer.Option(help="The seed for sampling minimisers.")]
SamplesOption = Annotated[int | None, typer.Option(help="How many minimisers to sample.")]
_SHOWN = 10


@pesc_app.command()
def score(
    file: FileArgument,
    task: Annotated[
        list[str] | None, typer.Option(help="Sum this task alone, by name or position. May be repeated.")
    ] = None,
    floats: Annotated[bool, typer.Option("--floats", help="Skip the proof: fast, and uncertified.")] = False,
    seed: SeedOption = None,
    samples: SamplesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Enclose every task's score at every candidate, at a proved fixed point of EP."""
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
        bool | None, typer.Option("--decoupled/--coupled", help="Observe one task a step, or all of them.")
    ] = None,
    seed: SeedOption = None,
    samples: SamplesOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the whole search in floats, and recommend a candidate."""
    from certified_gp import pesc

    problem = _load(file, steps=steps, decoupled=decoupled, seed=seed, samples=samples)
    done = itertools.count(1)
    with progress("steps", problem.steps) as advance:
        result = pesc.run(problem, on_step=lambda step: advance(next(done)))
    if as_json:
        print_json(result.to_dict())
    else:
        print_text("\n".join(_run_lines(result)))
    raise typer.Exit(result.status.exit_code)


def _load(file: Path, **options: Any) -> "PescProblem":
    from certified_gp.formats.pesc_file import load_pesc

    problem = load_pesc(file)
    changes = {name: value for name, value in options.items() if value is not None}
    return problem.replace(**changes) if changes else problem


def _score_lines(problem: "PescProblem", result: "Scores", summed: Sequence[int]) -> Iterator[str]:
    yield f"{result.status} ({result.reason}): {result.message}"
    for each in result.minimizers[:_SHOWN]:
        yield f"Minimisers: {', '.join(map(str, each.indices))}"
    yield from _sampling_lines(result.minimizers)
    if result.values is not None:
        total = result.total(summed)
        yield f"The highest of {len(total):,} scores, rounded; --json gives all of them in full:"
        rows = [
            [str(index), _point(problem.candidates.texts(index))]
            + [f"{value:.9f}" for value in (*result.values[summed, index], total[index])]
            for index in (-total).argsort(kind="stable")[:_SHOWN].tolist()
        ]
        yield from _table(["index", "x", *(result.tasks[position] for position in summed), "total"], rows)
        yield result.scope
    yield f"Numbers were read as {result.numbers}."


def _run_lines(result: "Run") -> Iterator[str]:
    from certified_gp.exact.numbers import brief

    yield f"{result.status} ({result.reason}): {result.message}"
    steps = [*result.trace, *([result.unobserved] if result.unobserved else [])]
    rows = []
    for number, step in enumerate(steps, 1):
        seen = dict.fromkeys(step.tasks, "wanted") | dict(zip(step.tasks, map(brief, step.y), strict=False))
        values = [seen.get(task, "") for task in range(len(result.tasks))]
        rows.append([str(number), str(step.index), _point(step.x), *values, f"{step.score:.4g}"])
    if rows:
        yield from _table(["step", "index", "x", *result.tasks, "score"], rows)
        yield from _sampling_lines([each for step in steps for each in step.minimizers])
    if best := result.recommendation:
        chances = "".join(
            f", P({name} ≥ 0) = {chance:.4f}"
            for name, chance in zip(result.tasks[1:], best.probabilities, strict=True)
        )
        yield f"Recommended: candidate {best.index} at {_point(best.x)}, with mean {best.mean:.6g}{chances}"
    elif steps or result.status.exit_code == 0:
        yield "No recommendation: no candidate meets every constraint with enough probability."
    yield result.scope
    yield f"Numbers were read as {result.numbers}."


def _sampling_lines(found: "Sequence[Minimizers]") -> Iterator[str]:
    if draws := sum(each.draws for each in found):
        infeasible, tied = (
            sum(each.infeasible_draws for each in found),
            sum(each.tied_draws for each in found),
        )
        yield (
            f"Of {draws:,} draws, {infeasible:,} had no feasible point and were redrawn, "
            f"and {tied:,} had a tie, which went to the least index."
        )
    if count := sum(each.stand_in for each in found):
        yield f"Samplings with no feasible draw, where the most probably feasible candidate stood in: {count}"
    if reasons := sorted({reason for each in found for _, reason in each.left_out}):
        count = sum(each.left_out_draws for each in found)
        yield f"Minimisers left out of a step's scores: {count:,} ({', '.join(reasons)})"


def _point(coordinates: Sequence[str]) -> str:
    shown = [text if len(text) <= 12 else f"{text[:11]}…" for text in coordinates[:4]]
    return ",".join([*shown, "…"] if len(coordinates) > 4 else shown)


def _table(header: list[str], rows: list[list[str]]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        yield "  ".join(cell.rjust(width) for cell, width in zip(row, widths, strict=True))
