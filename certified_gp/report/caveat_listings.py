"""What `certified-gp caveats` prints."""

import itertools
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

from certified_gp.numbers.exact.scalars import brief
from certified_gp.pesc import caveats
from certified_gp.pesc.caveats import Comparison, Finding, catalogue
from certified_gp.pesc.caveats.matching import TOLERANCE
from certified_gp.pesc.caveats.typesetting import inputs_text, pair_text, plain, value_text
from certified_gp.pesc.caveats.verdicts import json_enclosure
from certified_gp.report.terminal import aligned, text_width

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
_COLUMNS = ["quantity", "verdict", "printed", "correct", "evidence"]


class Listing(NamedTuple):
    json: Any
    lines: list[str]
    exit_code: int = 0


def named(name: str, inputs: dict[str, str], results: dict[str, str], tolerance: str | None) -> Listing:
    """An equation or a step, perhaps at the user's inputs, and perhaps against the user's results."""
    step = catalogue.step(name)
    is_step = name.strip().lower() == step.name
    if results:
        witness = {} if is_step else catalogue.equation(name).witness
        return _diagnosis(step.name, {**witness, **inputs}, results, tolerance)
    if is_step:
        return _truths(step.name, inputs) if inputs else steps([step.name])
    finding = caveats.verify(name, **inputs)
    return Listing([finding.to_dict()], _detail(finding), 7 if finding.verdict == "undecided" else 0)


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    return [f"  {line}" for line in aligned(rows, str.ljust)]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, text_width())


def _cells(comparison: Comparison) -> list[str]:
    values = pair_text(comparison.printed, comparison.correct)
    return [comparison.quantity, comparison.verdict.value, *values, comparison.evidence.value]


def _groups(findings: Sequence[Finding]) -> list[str]:
    lines = []
    for group, members in itertools.groupby(findings, lambda each: each.equation.group):
        rows = [[each.id, *_cells(each)] for each in members]
        lines += [_HEADINGS[group], *_table([["id", *_COLUMNS], *rows]), ""]
    return lines


def misprints() -> Listing:
    findings = caveats.verify_all()
    advice = (
        "`certified-gp caveats ID` shows an equation's page, both formulas and the inputs that were used."
    )
    lines = [*_wrapped(_LEGEND), "", *_groups(findings), *_wrapped(_SCOPE), *_wrapped(advice)]
    return Listing([each.to_dict() for each in findings], lines)


def controls() -> Listing:
    findings = caveats.verify_all(controls=True)
    return Listing([each.to_dict() for each in findings], _groups(findings)[:-1])


def _detail(finding: Finding) -> list[str]:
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
        lines += _wrapped(f"The corrected form is {correction.verdict}: {correction.evidence.meaning}.")
        lines.append(_SCOPE)
    return lines


def editions() -> Listing:
    found = caveats.revisions()
    rows = [[each.topic, each.before or "none", each.after, each.change.value] for each in found]
    return Listing(
        [each.to_dict() for each in found], _table([["formula", "2015", "2016", "in 2016"], *rows])
    )


def meaning() -> Listing:
    found, lines = caveats.remarks(), []
    for each in found:
        lines += ["", *_wrapped(f"{each.claim} ({each.verdict})")]
        lines += [f"  {line}" for line in (*_wrapped(each.example), *each.lines())]
    return Listing([each.to_dict() for each in found], lines[1:])


def own() -> Listing:
    found = [(step, each) for step, own in caveats.verify_own_equations().items() for each in own]
    verdicts = {each.verdict.value for _, each in found}
    header = ["step", *("ours" if column == "printed" else column for column in _COLUMNS)]
    return Listing(
        [{"step": step, **each.to_dict()} for step, each in found],
        _table([header, *([step, *_cells(each)] for step, each in found)]),
        1 if "refuted" in verdicts else 7 if "undecided" in verdicts else 0,
    )


def steps(names: Sequence[str] = ()) -> Listing:
    described, lines = [], []
    for step in (caveats.STEPS[name] for name in names or caveats.STEPS):
        inputs = {name: each.meaning for name, each in step.inputs.items()}
        formulas = {name: plain(formula) for name, formula in step.formulas.items()}
        ids = [each.id for each in caveats.CAVEATS if each.step is step]
        about = {"step": step.name, "inputs": inputs, "formulas": formulas}
        described.append(about | {"results": step.results, "misprints": ids})
        rows = [*inputs.items(), *((name, f"= {formula}") for name, formula in formulas.items())]
        lines += ["", *_wrapped(f"{step.name}: {step.definition}"), *_table(rows)]
        lines += [f"  Results to check: {', '.join(step.results)}. Misprints: {', '.join(ids) or 'none'}."]
    return Listing(described, lines[1:])


def _truths(step: str, inputs: dict[str, str]) -> Listing:
    found = caveats.true_values(step, **inputs)
    return Listing(
        {"step": step, "correct": {name: json_enclosure(value) for name, value in found.items()}},
        _table([[name, value_text(value, 17)] for name, value in found.items()]),
        7 if None in found.values() else 0,
    )


def _diagnosis(step: str, inputs: dict[str, Any], results: dict[str, str], tolerance: str | None) -> Listing:
    allowed = TOLERANCE if tolerance is None else tolerance
    diagnosis = caveats.check_values(step, inputs, results, tolerance=allowed)
    (sample,) = diagnosis.samples
    rows = [[name, results[name], value_text(value)] for name, value in sample.correct.items()]
    lines = [
        f"{step} at {inputs_text(sample.inputs)}, to a relative tolerance of {brief(diagnosis.tolerance)}",
        *_table([["quantity", "yours", "correct"], *rows]),
        diagnosis.message,
    ]
    if diagnosis.verdict == "neither":
        lines.append("If your numbers are rounded, give more digits or a larger --tolerance.")
    return Listing(diagnosis.to_dict(), lines, diagnosis.verdict.exit_code)
