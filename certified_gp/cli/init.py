"""certified-gp init: a first problem file for a table."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from certified_gp.cli.common import JsonOption, print_json, print_text
from certified_gp.numbers.exact.errors import InputError


def _columns(flag: str, purpose: str) -> object:
    return typer.Option(flag, metavar="COLUMN", help=f"{purpose} Repeat it for more.")


def init(
    table: Annotated[
        Path,
        typer.Argument(
            metavar="TABLE", help="A CSV file or a workbook (BOOK.xlsx#SHEET), a row for each candidate."
        ),
    ],
    targets: Annotated[
        list[str], typer.Option("--target", metavar="COLUMN", help="The column of measured values.")
    ],
    minimize: Annotated[bool, typer.Option("--minimize", "--minimise", help="Seek the least value.")] = False,
    acquisition: Annotated[
        str, typer.Option(metavar="ei|pi|ucb", help="The score that each pick maximises.")
    ] = "ei",
    refit: Annotated[bool, typer.Option(help="Fit the model again as data arrive.")] = True,
    average_replicates: Annotated[
        bool, typer.Option(help="Let a run observe the mean of rows with equal inputs.")
    ] = True,
    repeats: Annotated[bool, typer.Option(help="Allow a site to be picked more than once.")] = False,
    use: Annotated[list[str] | None, _columns("--use", "An input; then no other is chosen for you.")] = None,
    ignore: Annotated[list[str] | None, _columns("--ignore", "A column that is no input.")] = None,
    one_hot: Annotated[list[str] | None, _columns("--one-hot", "An input whose cells are labels.")] = None,
    exact_labels: Annotated[
        bool, typer.Option("--exact-labels", help="Labels such as Co and CO are meant to differ.")
    ] = False,
    campaign: Annotated[
        bool, typer.Option("--campaign", help="For ask and tell: measured rows become the initial data.")
    ] = False,
    horizon: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Observations in all. The default allows 30 picks.")
    ] = None,
    decimal: Annotated[
        str | None,
        typer.Option(metavar="MARK", help="The decimal mark, . or , where the cells leave it open."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="The default is TABLE's name with .toml."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the output if it exists.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Write a commented problem file for a table, with defaults that suit a search of it."""
    from certified_gp.formats.starter import survey
    from certified_gp.formats.starter_file import Wishes, choices, write_starter
    from certified_gp.formats.tables import load_table

    target, *others = dict.fromkeys(targets)
    if others:
        raise InputError(
            "a search has one target, so give --target once. Give other columns of results to --ignore, "
            "or they become inputs"
        )
    wishes = Wishes(
        minimize=minimize,
        average_replicates=average_replicates,
        no_repeats=not repeats,
        refit=refit,
        acquisition=acquisition.lower(),
        campaign=campaign,
        horizon=horizon,
        decimal=decimal,
        exact_labels=exact_labels,
    )
    use, ignore, one_hot = use or [], ignore or [], one_hot or []
    rows = load_table(table, [target, *use, *ignore, *one_hot], decimal)
    found = survey(rows, target, use, ignore, one_hot, exact_labels)
    output = output or Path(f"{table.stem}.toml")
    write_starter(found, wishes, table, output, force)
    notes = [*rows.notes, *choices(found, wishes)]
    if as_json:
        print_json(
            {
                "output": str(output),
                "target": found.target,
                "columns": [column.name for column in found.inputs],
                "one_hot": [column.name for column in found.inputs if column.labels],
                "left_out": [{"column": name, "reason": reason} for name, reason in found.left_out],
                "rows": found.rows,
                "sites": found.sites,
                "notes": notes,
            }
        )
        return
    path = shlex.quote(f"./{output}" if str(output).startswith("-") else str(output))
    lines = [
        f"Wrote {output}.",
        *notes,
        f"Next: certified-gp ask {path} --journal journal.jsonl"
        if campaign
        else f"Next: certified-gp run {path}",
    ]
    print_text("\n".join(lines))
