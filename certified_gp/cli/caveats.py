"""`certified-gp caveats`: the misprints in the PESC papers, and a check of your own EP step."""

from typing import Annotated

import typer

from certified_gp.cli.common import JsonOption, print_json, print_text
from certified_gp.numbers.exact.errors import InputError


def caveats(
    name: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="An id such as S18 or X3, or a step such as cavity.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="One of your own inputs. A table is 1,2;3,4."),
    ] = None,
    got: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="One result of your own implementation at those inputs."),
    ] = None,
    tolerance: Annotated[
        str | None, typer.Option(metavar="NUMBER", help="Relative tolerance of --got.  [default: 1e-6]")
    ] = None,
    controls: Annotated[
        bool, typer.Option("--controls", help="Check the correctly printed equations.")
    ] = False,
    editions: Annotated[bool, typer.Option("--editions", help="What 2016 repairs, keeps or adds.")] = False,
    meaning: Annotated[bool, typer.Option("--meaning", help="Show what PESC's conditions mean.")] = False,
    own: Annotated[bool, typer.Option("--own", help="Check this project's own PESC equations.")] = False,
    steps: Annotated[bool, typer.Option("--steps", help="List the steps, their inputs and results.")] = False,
    json: JsonOption = False,
) -> None:
    """Prove the misprints in the PESC papers, or check your own EP step against them."""
    from certified_gp.report import caveat_listings as show

    offered = {
        show.controls: controls,
        show.editions: editions,
        show.meaning: meaning,
        show.own: own,
        show.steps: steps,
    }
    listings = [listing for listing, asked in offered.items() if asked]
    if len(listings) + (name is not None) > 1:
        raise InputError("give only one of an ID, --controls, --editions, --meaning, --own and --steps")
    if name is None and (settings or got):
        raise InputError("--set and --got need an ID or a step, as in: caveats S18 --set m=2")
    if tolerance is not None and not got:
        raise InputError("--tolerance applies to --got only")

    if name is None:
        value, lines, status = (listings[0] if listings else show.misprints)()
    else:
        value, lines, status = show.named(name, _pairs(settings, "--set"), _pairs(got, "--got"), tolerance)
    if json:
        print_json(value)
    else:
        print_text("\n".join(lines))
    raise typer.Exit(status)


def _pairs(items: list[str] | None, option: str) -> dict[str, str]:
    from certified_gp.numbers.exact.scalars import shorten

    pairs: dict[str, str] = {}
    for item in items or ():
        name, equals, value = (part.strip() for part in item.partition("="))
        if not equals or "=" in value:
            raise InputError(f"each {option} takes one NAME=VALUE, not {shorten(item)}")
        if name in pairs:
            raise InputError(f"{option} gives {shorten(name)} twice")
        pairs[name] = value
    return pairs
