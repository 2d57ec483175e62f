"""A user's inputs for a step, read by the project's number parser and never evaluated."""

import math
import re
from collections.abc import Iterable, Mapping
from fractions import Fraction
from typing import Any

import numpy as np
import sympy as sp

from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.limits import require_at_most
from certified_gp.numbers.exact.scalars import exact_text, finite, shorten
from certified_gp.pesc.caveats.algebra import Expression, bind
from certified_gp.pesc.caveats.step import PescStep, Values

ENTRIES = 2500
"""The most numbers in one input: a covariance of 50 points, which is inverted exactly."""
BITS = 2200
"""The longest numerator or common denominator of one input. Any set of doubles fits."""
INVERSE_BITS = 16_000
"""The most for a covariance's rows times its longest entry, which is about the length of its inverse's."""

_KINDS = ("one number", "a list of numbers, like 1,0.5", "a table of numbers, like 1,0.5;0.5,1")


def exact_inputs(step: PescStep, given: Mapping[str, Any]) -> dict[str, Any]:
    """The given inputs as Fractions, or lists or nested lists of them, in the step's order."""
    require_known(given, step.inputs, f"an input of the {step.name} step")
    missing = [name for name, each in step.inputs.items() if not each.optional and name not in given]
    require(not missing, f"the {step.name} step also needs {', '.join(missing)}")
    found = {}
    for name in (name for name in step.inputs if name in given):
        with located(name):
            found[name] = _read(given[name], step.inputs[name].rank)
    return found


def read_inputs(step: PescStep, given: Mapping[str, Any]) -> Values:
    """The step's inputs as exact sympy values, checked, with all that follows from them."""
    values = {}
    for name, value in exact_inputs(step, given).items():
        require(not step.inputs[name].positive or np.min(value) > 0, f"{name} must be positive")
        values[name] = sp.ImmutableMatrix(value) if isinstance(value, list) else sp.Rational(value)
    for message, condition in step.conditions.items():
        require(bind(condition, values.__getitem__), message)
    return values | step.complete(values)


def _read(value: Any, rank: int) -> Any:
    array = ExactArray.of(_split(value) if isinstance(value, str) else value)
    shape = array.shape
    fits = 0 not in shape and len(shape) <= 2 and sum(length > 1 for length in shape) <= rank
    require(fits, f"give {_KINDS[rank]}")
    require_at_most(math.prod(shape), ENTRIES, "the number of entries")
    numbers = [finite(array.at(*index)) for index in np.ndindex(shape)]
    denominator = 1
    for number in numbers:
        denominator = math.lcm(denominator, number.denominator)
        length = max(denominator, abs(number.numerator)).bit_length()
        require_at_most(length, BITS, "the length in bits of a numerator or of the common denominator")
    rows = shape[0] if len(shape) == 2 else 1
    return np.array(numbers, dtype=object).reshape([(), (-1,), (rows, -1)][rank]).tolist()


def _split(text: str) -> Any:
    """The cells of `1,2;3,4`, `[[1, 2], [3, 4]]` or `[1 2; 3 4]`."""
    plain = "/".join(part.strip() for part in text.split("/"))
    rows = [row.strip().strip(",").strip() for row in re.split(r"[;\n\[\]]", plain)]
    cells = [row.split(",") if "," in row else row.split() for row in rows if row]
    return cells[0][0] if [len(row) for row in cells] == [1] else cells


def spelled(value: Any) -> Any:
    """Exact inputs with each number as a string."""
    if isinstance(value, Fraction):
        return str(value) if value.denominator < 100 else exact_text(value)
    if isinstance(value, Mapping):
        return {name: spelled(each) for name, each in value.items()}
    return [spelled(each) for each in value]


def require(condition: Any, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_known(names: Iterable[str], known: Iterable[str], what: str) -> None:
    for name in names:
        require(name in known, f"{shorten(name)} is not {what}; choose from {', '.join(known)}")


def require_shapes(values: Values, **shapes: tuple[int, int]) -> None:
    for name, (rows, columns) in shapes.items():
        needed = f"{rows} × {columns} entries" if columns > 1 else f"{rows} entr{'ies' if rows > 1 else 'y'}"
        fits = name not in values or values[name].shape == (rows, columns)
        require(fits, f"{name} must have {needed}, since K has {rows} row{'s' * (rows > 1)}")


def require_covariance(matrix: Expression, name: str, *, definite: bool = False) -> None:
    """A symmetric A has real eigenvalues, so none is negative iff no coefficient of det(t I + A) is."""
    require(matrix == matrix.T, f"{name} must be exactly symmetric")
    longest = max(max(abs(entry.p), entry.q).bit_length() for entry in matrix)
    require_at_most(matrix.rows * longest, INVERSE_BITS, f"for {name}, rows × bits of the longest entry")
    coefficients = (-matrix).to_DM().to_dense().charpoly()
    require(all(each >= 0 for each in coefficients), f"{name} must be positive semidefinite")
    require(not definite or coefficients[-1] > 0, f"{name} must be positive definite")
