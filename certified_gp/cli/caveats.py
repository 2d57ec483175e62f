"""`certified-gp caveats`: the misprints in the PESC papers, and a check of your own EP step."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import typer

from certified_gp.cli.common import JsonOption, print_json, print_text
from certified_gp.numbers.exact.errors import InputError
from certified_gp.report.terminal import aligned, text_width

if TYPE_CHECKING:
    from certified_gp.pesc.caveats import Comparison, Finding

_SCOPE = "These are printing errors, and no finding about the papers' experiments."
_LEGEND = (
    "Each row is an equation from the papers on predictive entropy search with constraints (PESC). Its id "
    "gives the document and the equation's number: M is the 2015 paper, S its supplement and J the 2016 "
    "paper. The row shows one quantity at simple inputs, as the printed formula gives it and as it should "
    "be. The verdict `refuted` means that the two are proved to differ, and `evidence` says how."
)
_HEADINGS = {
    "recorded": "Misprints that were already on record",
    "further": "Further misprints",
    "control": "Controls: equations that are printed correctly, put through the same checks",
}

_Output = tuple[Any, list[str], int]
"""The JSON value, the lines of text, and the exit status."""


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
    offered = {_controls: controls, _editions: editions, _meaning: meaning, _own: own, _steps: steps}
    listings = [listing for listing, asked in offered.items() if asked]
    if len(listings) + (name is not None) > 1:
        raise InputError("give only one of an ID, --controls, --editions, --meaning, --own and --steps")
    if name is None and (settings or got):
        raise InputError("--set and --got need an ID or a step, as in: caveats S18 --set m=2")
    if tolerance is not None and not got:
        raise InputError("--tolerance applies to --got only")

    if name is None:
        value, lines, status = (listings[0] if listings else _all_caveats)()
    else:
        value, lines, status = _named(name, _pairs(settings, "--set"), _pairs(got, "--got"), tolerance)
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


def _named(name: str, inputs: dict[str, str], results: dict[str, str], tolerance: str | None) -> _Output:
    from certified_gp.pesc.caveats import catalogue, verify

    step = catalogue.step(name)
    is_step = name.strip().lower() == step.name
    if results:
        witness = {} if is_step else catalogue.equation(name).witness
        return _diagnosis(step.name, {**witness, **inputs}, results, tolerance)
    if is_step:
        return _truths(step.name, inputs) if inputs else _steps([step.name])
    finding = verify(name, **inputs)
    return [finding.to_dict()], _detail(finding), 7 if finding.verdict == "undecided" else 0


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    return [f"  {line}" for line in aligned(rows, str.ljust)]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, text_width())


def _cells(comparison: "Comparison") -> list[str]:
    from certified_gp.pesc.caveats.typesetting import pair_text

    values = pair_text(comparison.printed, comparison.correct)
    return [comparison.quantity, comparison.verdict.value, *values, comparison.evidence.value]


_COLUMNS = ["quantity", "verdict", "printed", "correct", "evidence"]


def _listing(findings: Sequence["Finding"]) -> list[str]:
    from certified_gp.pesc.caveats.verdicts import decisive

    lines = []
    for group in dict.fromkeys(each.equation.group for each in findings):
        members = (each for each in findings if each.equation.group is group)
        rows = [[each.id, *_cells(decisive(each.comparisons))] for each in members]
        lines += [_HEADINGS[group], *_table([["id", *_COLUMNS], *rows]), ""]
    return lines


def _all_caveats() -> _Output:
    from certified_gp.pesc.caveats import verify_all

    findings = verify_all()
    advice = (
        "`certified-gp caveats ID` shows an equation's page, both formulas and the inputs that were used."
    )
    lines = [*_wrapped(_LEGEND), "", *_listing(findings), *_wrapped(_SCOPE), *_wrapped(advice)]
    return [each.to_dict() for each in findings], lines, 0


def _controls() -> _Output:
    from certified_gp.pesc.caveats import verify_all

    findings = verify_all(controls=True)
    return [each.to_dict() for each in findings], _listing(findings)[:-1], 0


def _detail(finding: "Finding") -> list[str]:
    from certified_gp.pesc.caveats.typesetting import inputs_text, plain

    equation, correction = finding.equation, finding.correction
    is_caveat = equation.group != "control"
    forms = {"printed": equation.printed} | ({"corrected": equation.corrected} if is_caveat else {})
    forms["where"] = equation.context
    rows = [[label, f"{name} = {plain(form[name])}"] for label, form in forms.items() for name in form]
    lines = [
        *_wrapped(f"{finding.id}: {'; '.join(map(str, equation.places))}"),
        *_wrapped(equation.fault),
        "",
        *_table([*rows, ["inputs", inputs_text(finding.inputs)]]),
        "",
        *_table([_COLUMNS, *map(_cells, finding.comparisons)]),
        "",
        *_wrapped(f"What must hold: {equation.step.definition}"),
        *_wrapped(f"The printed form is {finding.verdict}: {finding.evidence.meaning}."),
    ]
    if is_caveat:
        lines += [
            *_wrapped(f"The corrected form is {correction.verdict}: {correction.evidence.meaning}."),
            _SCOPE,
        ]
    return lines


def _editions() -> _Output:
    from certified_gp.pesc.caveats import revisions

    found = revisions()
    rows = [[each.topic, each.before or "none", each.after, each.change.value] for each in found]
    return [each.to_dict() for each in found], _table([["formula", "2015", "2016", "in 2016"], *rows]), 0


def _meaning() -> _Output:
    from certified_gp.pesc.caveats import remarks

    found, lines = remarks(), []
    for each in found:
        lines += ["", *_wrapped(f"{each.claim} ({each.verdict})")]
        lines += [f"  {line}" for line in (*_wrapped(each.example), *each.lines())]
    return [each.to_dict() for each in found], lines[1:], 0


def _own() -> _Output:
    from certified_gp.pesc.caveats import verify_own_equations

    found = [(step, each) for step, comparisons in verify_own_equations().items() for each in comparisons]
    verdicts = {each.verdict.value for _, each in found}
    header = ["step", *("ours" if column == "printed" else column for column in _COLUMNS)]
    return (
        [{"step": step, **each.to_dict()} for step, each in found],
        _table([header, *([step, *_cells(each)] for step, each in found)]),
        1 if "refuted" in verdicts else 7 if "undecided" in verdicts else 0,
    )


def _steps(names: Sequence[str] = ()) -> _Output:
    from certified_gp.pesc.caveats import CAVEATS, STEPS
    from certified_gp.pesc.caveats.typesetting import plain

    described, lines = [], []
    for step in (STEPS[name] for name in names or STEPS):
        inputs = {name: each.meaning for name, each in step.inputs.items()}
        formulas = {name: plain(formula) for name, formula in step.formulas.items()}
        ids = [each.id for each in CAVEATS if each.step is step]
        described.append(
            {
                "step": step.name,
                "inputs": inputs,
                "formulas": formulas,
                "results": step.results,
                "misprints": ids,
            }
        )
        rows = [*inputs.items(), *((name, f"= {formula}") for name, formula in formulas.items())]
        lines += ["", *_wrapped(f"{step.name}: {step.definition}"), *_table(rows)]
        lines += [f"  Results to check: {', '.join(step.results)}. Misprints: {', '.join(ids) or 'none'}."]
    return described, lines[1:], 0


def _truths(step: str, inputs: dict[str, str]) -> _Output:
    from certified_gp.pesc.caveats import true_values
    from certified_gp.pesc.caveats.typesetting import value_text
    from certified_gp.pesc.caveats.verdicts import json_enclosure

    found = true_values(step, **inputs)
    return (
        {"step": step, "correct": {name: json_enclosure(value) for name, value in found.items()}},
        _table([[name, value_text(value, 17)] for name, value in found.items()]),
        7 if None in found.values() else 0,
    )


def _diagnosis(step: str, inputs: dict[str, Any], results: dict[str, str], tolerance: str | None) -> _Output:
    from certified_gp.numbers.exact.scalars import brief
    from certified_gp.pesc.caveats.matching import TOLERANCE, check_values
    from certified_gp.pesc.caveats.typesetting import inputs_text, value_text

    diagnosis = check_values(step, inputs, results, tolerance=TOLERANCE if tolerance is None else tolerance)
    (sample,) = diagnosis.samples
    rows = [[name, results[name], value_text(value)] for name, value in sample.correct.items()]
    lines = [
        f"{step} at {inputs_text(sample.inputs)}, to a relative tolerance of {brief(diagnosis.tolerance)}",
        *_table([["quantity", "yours", "correct"], *rows]),
        diagnosis.message,
    ]
    if diagnosis.verdict == "neither":
        lines.append("If your numbers are rounded, give more digits or a larger --tolerance.")
    return diagnosis.to_dict(), lines, diagnosis.verdict.exit_code
