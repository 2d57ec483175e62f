"""`certified-gp vectors`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from certified_gp.cli.common import JsonOption, print_json, print_text, progress
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import counted

_DEFAULT_FILE = Path("certified-gp-vectors.json")


def vectors(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help=f"Where to write. The default is {_DEFAULT_FILE}, or standard output with --json.",
        ),
    ] = None,
    kernel: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Write all cases of this kernel, or of every kernel with 'all'. Repeatable. "
            "Without it, only rbf and matern52 get every situation.",
        ),
    ] = None,
    grade: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Keep easy, moderate, hard, severe or beyond-float64. Repeatable."),
    ] = None,
    dtype: Annotated[
        str, typer.Option(metavar="NAME", help="Write the cases made for float64 or for float32.")
    ] = "float64",
    acquisition: Annotated[
        str, typer.Option(metavar="NAME", help="The rule that the picks follow: ucb, ei or pi.")
    ] = "ucb",
    noise_per_observation: Annotated[
        bool,
        typer.Option(
            "--noise-per-observation", help="Add cases in which each observation has its own noise."
        ),
    ] = False,
    max_observations: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, help="Leave out longer histories. Those with 132 to 810 are slow to prove."
        ),
    ] = 100,
    max_candidates: Annotated[
        int,
        typer.Option(
            metavar="N", min=1, help="Leave out cases with more candidates. The largest have 4,100."
        ),
    ] = 40,
    as_json: JsonOption = False,
) -> None:
    """Write test vectors for a GP back end in any language, with proved answers."""
    from certified_gp.formats.writing import check_output, write_text
    from certified_gp.testing.suite import cases
    from certified_gp.testing.vectors import document, vector

    target = _DEFAULT_FILE if output is None and not as_json else output
    if target is not None:
        check_output(target)
    chosen = cases(
        None if not kernel or "all" in kernel else kernel,
        [name.strip().lower() for name in grade] if grade else None,
        dtype=dtype,
        acquisition=acquisition,
        noise_per_observation=noise_per_observation,
        max_observations=max_observations,
        max_candidates=max_candidates,
        thinned=not kernel,
    )
    if not chosen:
        raise InputError("no vector meets all of these choices; allow more kernels or more grades")
    made = []
    with progress("Vectors", len(chosen)) as show:
        for case in chosen:
            made.append(vector(case))
            show(len(made))
    if target is None:
        print(document(made), end="")
        return
    write_text(target, document(made))
    grades = Counter(case.grade.value for case in chosen)
    if as_json:
        print_json({"file": str(target), "vectors": len(made), "grades": grades})
    else:
        counts = ", ".join(f"{count} {name}" for name, count in grades.items())
        print_text(f"Wrote {counted(len(made), 'vector')} to {target}: {counts}.")
