"""Verdicts on printed equations, computed against the truth from the definitions."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from certified_gp.numbers.exact.enclosure import Enclosure
from certified_gp.numbers.exact.errors import UndecidedError
from certified_gp.pesc.caveats import catalogue
from certified_gp.pesc.caveats.algebra import Expression, inlined
from certified_gp.pesc.caveats.identities import proved_equal
from certified_gp.pesc.caveats.inputs import exact_inputs, read_inputs, spelled
from certified_gp.pesc.caveats.quadrature import PRECISIONS, enclose, narrow_enclosure, quadrature_digits
from certified_gp.pesc.caveats.step import Equation, PescStep, Values
from certified_gp.pesc.caveats.typesetting import plain


class Verdict(StrEnum):
    """True when confirmed, false when refuted, and neither when undecided."""

    REFUTED = "refuted"
    UNDECIDED = "undecided"
    CONFIRMED = "confirmed"

    def __bool__(self) -> bool:
        if self is Verdict.UNDECIDED:
            raise UndecidedError("the verdict is undecided, so it is neither true nor false")
        return self is Verdict.CONFIRMED


class Evidence(StrEnum):
    EXACT_INEQUALITY = "exact-inequality"
    DISJOINT_ENCLOSURES = "disjoint-enclosures"
    DIVISION_BY_ZERO = "division-by-zero"
    SYMBOLIC_IDENTITY = "symbolic-identity"
    EXACT_EQUALITY = "exact-equality"
    OVERLAPPING_ENCLOSURES = "overlapping-enclosures"

    @property
    def verdict(self) -> Verdict:
        if self is Evidence.OVERLAPPING_ENCLOSURES:
            return Verdict.UNDECIDED
        equal = self in (Evidence.SYMBOLIC_IDENTITY, Evidence.EXACT_EQUALITY)
        return Verdict.CONFIRMED if equal else Verdict.REFUTED

    @property
    def meaning(self) -> str:
        return _MEANINGS[self]


_MEANINGS = {
    Evidence.EXACT_INEQUALITY: "the two values are different rational numbers",
    Evidence.DISJOINT_ENCLOSURES: "rigorous enclosures of the two values do not meet",
    Evidence.DIVISION_BY_ZERO: "the formula divides by zero, though the true value exists",
    Evidence.SYMBOLIC_IDENTITY: "the formula equals the definition at all inputs where both are defined",
    Evidence.EXACT_EQUALITY: "the two values are exactly equal, at these inputs only",
    Evidence.OVERLAPPING_ENCLOSURES: f"{PRECISIONS[-1]:,} bits cannot tell the values apart",
}


@dataclass(frozen=True)
class Comparison:
    """One quantity by a formula and by its definition. None stands for a value with no enclosure."""

    quantity: str
    evidence: Evidence
    printed: Enclosure | None
    correct: Enclosure | None
    quadrature_digits: int | None = None
    """For a confirmed value whose definition is an integral: the digits on which Arb's quadrature agrees."""

    @property
    def verdict(self) -> Verdict:
        return self.evidence.verdict

    def to_dict(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict.value,
            "printed": json_enclosure(self.printed),
            "correct": json_enclosure(self.correct),
            "quantity": self.quantity,
            "evidence": self.evidence.value,
            "quadrature_digits": self.quadrature_digits,
        }


def json_enclosure(enclosure: Enclosure | None) -> list[str] | None:
    return None if enclosure is None else enclosure.to_json()


def decisive(comparisons: tuple[Comparison, ...]) -> Comparison:
    """The first refuted, else the first undecided, else the first with the weakest confirmation."""
    order = list(Verdict)
    return min(comparisons, key=lambda c: (order.index(c.verdict), c.evidence is Evidence.SYMBOLIC_IDENTITY))


@dataclass(frozen=True, kw_only=True)
class Finding(Comparison):
    """What an equation gives at some inputs. Its verdict and values are those of the decisive comparison."""

    equation: Equation
    inputs: Mapping[str, Any]
    comparisons: tuple[Comparison, ...]
    correction: Comparison
    """The corrected formulas, put through the same comparison."""

    @property
    def id(self) -> str:
        return self.equation.id

    def to_dict(self) -> dict[str, Any]:
        equation, correction = self.equation, self.correction.to_dict()
        return {
            "id": self.id,
            **super().to_dict(),
            "group": equation.group.value,
            "places": [place._asdict() for place in equation.places],
            "step": equation.step.name,
            "inputs": spelled(self.inputs),
            "printed_form": {name: plain(formula) for name, formula in equation.printed.items()},
            "corrected_form": {name: plain(formula) for name, formula in equation.corrected.items()},
            "comparisons": [each.to_dict() for each in self.comparisons],
            "correction": {key: correction[key] for key in ("verdict", "evidence", "quadrature_digits")},
        }


def verify(id: str | Equation, /, **inputs: Any) -> Finding:
    """Judge one equation at its witness, with any of the witness's inputs replaced by `inputs`."""
    equation = catalogue.equation(id)
    step, given = equation.step, {**equation.witness, **inputs}
    values = read_inputs(step, given)
    printed, corrected = (
        tuple(compare(step, formulas, quantity, values) for quantity in equation.quantities)
        for formulas in (equation.printed, equation.corrected)
    )
    shown = exact_inputs(step, given)
    return Finding(
        **vars(decisive(printed)),
        equation=equation,
        inputs=shown,
        comparisons=printed,
        correction=decisive(corrected),
    )


def verify_all(*, controls: bool = False) -> list[Finding]:
    """The 22 caveats at their witnesses, or else the controls."""
    return [verify(each) for each in (catalogue.CONTROLS if controls else catalogue.CAVEATS)]


def compare(step: PescStep, changed: Mapping[str, Expression], quantity: str, values: Values) -> Comparison:
    """One quantity of a step, computed with the formulas `changed`, against its definition."""
    truth = step.true_value(quantity, values)
    correct = narrow_enclosure(truth)
    try:
        claim = step.evaluator(values, changed)(quantity)
    except ZeroDivisionError:
        identical = is_identity(step, changed, quantity, step.truths[quantity])
        evidence = Evidence.SYMBOLIC_IDENTITY if identical else Evidence.DIVISION_BY_ZERO
        return Comparison(quantity, evidence, None, correct)

    printed = narrow_enclosure(claim)
    if claim.is_Rational and truth.is_Rational and claim != truth:
        return Comparison(quantity, Evidence.EXACT_INEQUALITY, printed, correct)
    if disjoint(printed, correct):
        return Comparison(quantity, Evidence.DISJOINT_ENCLOSURES, printed, correct)
    if is_identity(step, changed, quantity, step.truths[quantity]):
        return Comparison(
            quantity, Evidence.SYMBOLIC_IDENTITY, printed, correct, quadrature_digits(claim, truth)
        )
    # A finite enclosure shows that the formula is defined here, which `proved_equal` assumes.
    if printed is not None and correct is not None and proved_equal(claim, truth):
        return Comparison(
            quantity, Evidence.EXACT_EQUALITY, printed, correct, quadrature_digits(claim, truth)
        )
    for bits in PRECISIONS:
        finer = enclose(claim, bits), enclose(truth, bits)
        if disjoint(*finer):
            return Comparison(quantity, Evidence.DISJOINT_ENCLOSURES, *finer)
    return Comparison(quantity, Evidence.OVERLAPPING_ENCLOSURES, printed, correct)


def disjoint(first: Enclosure | None, second: Enclosure | None) -> bool:
    return first is not None and second is not None and not first.overlaps(second)


def is_identity(step: PescStep, changed: Mapping[str, Expression], quantity: str, target: Expression) -> bool:
    """Whether the quantity, computed with the formulas `changed`, is proved to be `target` at all inputs."""
    formulas = {**step.formulas, **changed}
    return proved_equal(inlined(formulas[quantity], formulas), target)


def proved_effects(id: str | Equation) -> dict[str, Expression]:
    """Those of an equation's effects that are proved: printed values in terms of true ones, at all inputs."""
    equation = catalogue.equation(id)
    step = equation.step
    return {
        quantity: effect
        for quantity, effect in equation.effect.items()
        if is_identity(step, equation.printed, quantity, inlined(effect, step.truths))
    }
