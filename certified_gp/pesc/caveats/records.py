"""A printed equation as data. It holds no verdict: that is computed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from certified_gp.pesc.caveats.algebra import Expression
from certified_gp.pesc.caveats.step import PescStep

SOURCES = {"M": "2015 paper", "S": "2015 supplement", "J": "2016 paper"}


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
        formulas = self.step.formulas
        mentioned = (*self.printed.values(), *self.corrected.values())
        needed = {*self.quantities, *(symbol.name for each in mentioned for symbol in each.free_symbols)}
        for name in reversed(list(formulas)):
            if name in needed:
                needed |= {symbol.name for symbol in formulas[name].free_symbols}
        return {name: formulas[name] for name in formulas if name in needed and name not in self.printed}
