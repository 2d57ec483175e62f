"""`certified-gp tell`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from certified_gp.cli.campaign import JournalOption
from certified_gp.cli.common import JsonOption
from certified_gp.numbers.exact.errors import InputError


def _flag(name: str, purpose: str) -> Any:
    return typer.Option(name, help=purpose)


def tell(
    journal: JournalOption,
    y: Annotated[
        str | None, typer.Option("--y", metavar="VALUE", help="The observation, such as -0.25, 1e-3 or 2/3.")
    ] = None,
    index: Annotated[int | None, typer.Option(help="The candidate. It is needed if several wait.")] = None,
    sheet: Annotated[
        Path | None,
        typer.Option("--from", metavar="SHEET", help="Record every filled row of a sheet, or of the table."),
    ] = None,
    target: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="With --from: the results, if the problem names none."),
    ] = None,
    decimal: Annotated[
        str | None, typer.Option(metavar="MARK", help="With --from: . or , where the cells leave it open.")
    ] = None,
    failed: Annotated[bool, _flag("--failed", "Give up this candidate. The campaign goes on.")] = False,
    unplanned: Annotated[bool, _flag("--unplanned", "The experiment was never suggested.")] = False,
    correct: Annotated[
        bool, _flag("--correct", "Replace the candidate's latest value or, with --failed, take it back.")
    ] = False,
    was: Annotated[
        str | None, typer.Option(metavar="VALUE", help="The value to correct, if the candidate has several.")
    ] = None,
    unavailable: Annotated[
        bool, _flag("--unavailable", "There is no observation, and the run ends.")
    ] = False,
    problem: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="With --from or --unplanned: the problem, if the journal cannot find it."
        ),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Record what an experiment gave. It is on disk when this exits 0."""
    from certified_gp.cli import answers

    if [y is not None, failed, unavailable, sheet is not None].count(True) != 1:
        raise InputError("give either --y VALUE or --unavailable or --failed or --from SHEET")
    if sheet is None:
        if target is not None or decimal is not None:
            raise InputError("--target and --decimal go with --from")
        answers.tell_value(journal, problem, index, y, failed, unplanned, correct, was, as_json)
        return
    if index is not None or was is not None:
        raise InputError("a sheet's rows are found by their inputs, so leave out --index and --was")
    search = answers.search_for_sheet(journal, problem)
    receipt = search.tell_from(sheet, correct=correct, unplanned=unplanned, target=target, decimal=decimal)
    answers.show_receipt(receipt, sheet, [pick.index for pick in search.waiting], as_json)
