"""A step of the method: its inputs, its corrected formulas, and what is true by definition."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from certified_gp.pesc.caveats.algebra import Expression, bind

Values = dict[str, Expression]


@dataclass(frozen=True)
class Input:
    meaning: str
    rank: int = 0
    """0 for a number, 1 for a vector, 2 for a matrix."""
    optional: bool = False


@dataclass(frozen=True, eq=False)
class PescStep:
    name: str
    definition: str
    """What must hold, in words."""
    inputs: Mapping[str, Input]
    complete: Callable[[Values], Values]
    """Checks the inputs and returns what follows from them: defaults, sizes, selection matrices."""
    formulas: Mapping[str, Expression]
    """Each quantity's corrected formula, in the inputs and the quantities before it."""
    truths: Mapping[str, Expression]
    """Each checkable quantity from its definition, in the inputs alone. None comes from `formulas`."""
    returns: tuple[str, ...]
    """The quantities that an implementation returning a tuple or one number is taken to give."""
    probes: tuple[Mapping[str, Any], ...] = field(repr=False)
    """Inputs, all doubles, at which every misprint of the step differs from the truth and the others."""
    other_reading: "PescStep | None" = field(default=None, repr=False)
    """The same step on other quantities of the same names. An implementation may follow either."""

    @property
    def results(self) -> list[str]:
        """The checkable quantities, in the order of their computation."""
        return [name for name in self.formulas if name in self.truths]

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
