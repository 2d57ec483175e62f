"""certified-gp pesc: predictive entropy search with constraints."""

import itertools
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certified_gp.cli.common import JsonOption, print_json, print_result, print_text, progress
from certified_gp.cli.outputs import CsvOption, ReportOption, check_outputs, write_outputs

if TYPE_CHECKING:
    from certified_gp.pesc import PescProblem

pesc_app = typer.Typer(
    help="Minimise under unknown constraints, by predictive entropy search (PESC).",
    no_args_is_help=True,
    rich_markup_mode=None,
)

FileArgument = Annotated[Path, typer.Argument(metavar="FILE", help="A PESC file, in JSON or TOML.")]
SeedOption = Annotated[int | None, typer.Option(help="The seed for sampling minimisers.")]
SamplesOption = Annotated[int | None, typer.Option(help="How many minimisers to sample.")]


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
    report: ReportOption = None,
    csv: CsvOption = None,
    as_json: JsonOption = False,
) -> None:
    """Score every candidate by what observing it would tell about the minimiser, with proved error bounds."""
    from certified_gp import pesc
    from certified_gp.pesc.results import task_positions
    from certified_gp.report.pesc_summary import scores_summary

    problem = _load(file, seed=seed, samples=samples)
    check_outputs([report, csv])
    summed = task_positions(problem.names, task or None)
    with progress("minimisers", problem.minimizer_count) as advance:
        result = pesc.score(problem, certify=not floats, on_minimizer=advance)
    sheet, page = partial(result.to_csv, tasks=summed), partial(result.save_report, tasks=summed)
    failed = write_outputs([(csv, sheet), (report, page)])
    if as_json:
        print_json(result.to_dict(summed))
    else:
        print_text(scores_summary(result, summed))
    raise typer.Exit(2 if failed else result.status.exit_code)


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
    report: ReportOption = None,
    csv: CsvOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run the whole search in floating point, and recommend a candidate."""
    from certified_gp import pesc

    problem = _load(file, steps=steps, decoupled=decoupled, seed=seed, samples=samples)
    check_outputs([report, csv])
    done = itertools.count(1)
    with progress("steps", problem.steps) as advance:
        result = pesc.run(problem, on_step=lambda step: advance(next(done)))
    failed = write_outputs([(csv, result.to_csv), (report, result.save_report)])
    print_result(result, as_json)
    raise typer.Exit(2 if failed else result.status.exit_code)


def _load(file: Path, **options: Any) -> "PescProblem":
    from certified_gp.formats.pesc_file import load_pesc

    problem = load_pesc(file)
    changes = {name: value for name, value in options.items() if value is not None}
    return problem.replace(**changes) if changes else problem
