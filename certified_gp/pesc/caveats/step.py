"""A step of the method, with its corrected formulas and what is true by definition, and how it is printed."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple

from certified_gp.pesc.caveats.algebra import Expression, bind

Values = dict[str, Expression]
SOURCES = {"M": "2015 paper", "S": "2015 supplement", "J": "2016 paper"}


@dataclass(frozen=True)
class Input:
    meaning: str
    rank: int = 0
    """0 for a number, 1 for a vector, 2 for a matrix."""
    optional: bool = False
    positive: bool = False


@dataclass(frozen=True, eq=False)
class PescStep:
    name: str
    definition: str
    """What must hold, in words."""
    inputs: Mapping[str, Input]
    formulas: Mapping[str, Expression]
    """Each quantity's corrected formula, in the inputs and the quantities before it."""
    truths: Mapping[str, Expression]
    """Each checkable quantity from its definition, in the inputs alone. None comes from `formulas`."""
    returns: tuple[str, ...]
    """The quantities that an implementation returning a tuple or one number is taken to give."""
    probes: tuple[Mapping[str, Any], ...] = field(repr=False)
    """Inputs, all doubles, at which every misprint of the step differs from the truth and the others."""
    conditions: Mapping[str, Expression] = field(default_factory=dict, repr=False)
    """What the inputs must satisfy, each under the message for those that do not."""
    complete: Callable[[Values], Values] = field(default=lambda values: {}, repr=False)
    """Checks what is left, and returns what follows from the inputs: defaults, sizes, selection matrices."""
    other_reading: "PescStep | None" = field(default=None, repr=False)
    """The same step on other quantities of the same names. An implementation may follow either."""

    @property
    def results(self) -> list[str]:
        """The checkable quantities, in the order of their computation."""
        return [name for name in self.formulas if name in self.truths]

    def needed_for(self, quantities: Iterable[str]) -> set[str]:
        """These, and all quantities and inputs from which the corrected formulas compute them."""
        needed = set(quantities)
        for name in reversed(list(self.formulas)):
            if name in needed:
                needed |= {symbol.name for symbol in self.formulas[name].free_symbols}
        return needed

    def true_value(self, quantity: str, values: Values) -> Expression:
        return bind(self.truths[quantity], values.__getitem__)

    def evaluator(self, values: Values, changed: Mapping[str, Expression]) -> Callable[[str], Expression]:
        """The function from a quantity's name to its value, with some formulas changed."""
        formulas, known = {**self.formulas, **changed}, dict(values)

        def value_of(name: str) -> Expression:
            if name not in known:
                known[name] = bind(formulas[name], value_of)
            return known[name]

        return value_of


class Group(StrEnum):
    RECORDED = "recorded"
    """Listed in the algorithm's curated record."""
    FURTHER = "further"
    """Not in that record."""
    CONTROL = "control"
    """Taken to be printed correctly, and put through the same checks."""


class Place(NamedTuple):
    source: str
    page: int
    equation: str

    def __str__(self) -> str:
        return f"{SOURCES[self.source]}, page {self.page}, {self.equation}"


class Example(NamedTuple):
    about: str
    inputs: Mapping[str, Any]


@dataclass(frozen=True, eq=False)
class Equation:
    """A printed equation as data. It holds no verdict: that is computed."""

    id: str
    group: Group
    places: tuple[Place, ...]
    step: PescStep = field(repr=False)
    printed: Mapping[str, Expression]
    """The printed formula of each quantity. All other quantities of the step keep their corrected ones."""
    witness: Mapping[str, Any]
    fault: str = field(default="", repr=False)
    compared: tuple[str, ...] = field(default=(), repr=False)
    """The quantities to compare with the truth, if not just the printed ones."""
    effect: Mapping[str, Expression] = field(default_factory=dict, repr=False)
    """The printed value in terms of the true quantities, where that is simple."""
    examples: tuple[Example, ...] = field(default=(), repr=False)
    accidents: tuple[Example, ...] = field(default=(), repr=False)
    """Inputs at which the misprint is expected to give the true value."""

    @property
    def corrected(self) -> dict[str, Expression]:
        return {quantity: self.step.formulas[quantity] for quantity in self.printed}

    @property
    def quantities(self) -> tuple[str, ...]:
        return self.compared or tuple(self.printed)

    @property
    def context(self) -> dict[str, Expression]:
        """The corrected formulas of the other quantities that the equation mentions or is compared on."""
        mentioned = (symbol.name for each in self.printed.values() for symbol in each.free_symbols)
        needed = self.step.needed_for([*self.quantities, *self.printed, *mentioned]) - set(self.printed)
        return {name: formula for name, formula in self.step.formulas.items() if name in needed}

    def repeated(self, id: str, place: Place, **changes: Any) -> "Equation":
        """The same misprint in another place."""
        return replace(self, id=id, group=_group(id), places=(place,), **changes)


def _group(id: str) -> Group:
    return Group.FURTHER if id.startswith("X") else Group.RECORDED


def misprint(id: str, *places: Place, **parts: Any) -> Equation:
    return Equation(id, _group(id), places, **parts)


def control(id: str, page: int, equation: str, step: PescStep, **printed: Expression) -> Equation:
    """An equation that is printed correctly. It shows that the checks can also confirm."""
    return Equation(id, Group.CONTROL, (Place(id[0], page, equation),), step, printed, step.probes[1])
