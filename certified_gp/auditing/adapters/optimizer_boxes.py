"""The box that the arguments of BoTorch's `optimize_acqf` describe."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from certified_gp.domains.box import Box
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import finite, whole_number


def box_of_call(
    bounds: Any,
    fixed_features: Mapping[int, Any] | None = None,
    inequality_constraints: Sequence[Any] | None = None,
    equality_constraints: Sequence[Any] | None = None,
    integer: Sequence[int] = (),
) -> Box:
    """BoTorch's constraint (indices, coefficients, b) means Σ coefficient · x[index] ≥ b, or else = b."""
    if bounds.ndim != 2 or len(bounds) != 2:
        raise InputError("bounds: give a 2 × d tensor, with the low ends in its first row")
    ends, dimension = bounds.detach().clone(), bounds.shape[1]
    with located("fixed_features"):
        for column, value in (fixed_features or {}).items():
            if value is None or ExactArray.of(value).nearest.size != 1:
                raise InputError(f"give one number for column {column}")
            ends[:, _column(column, dimension)] = value
    with located("inequality_constraints"):
        inequalities = [_row(given, dimension, -1) for given in inequality_constraints or ()]
    with located("equality_constraints"):
        equalities = [_row(given, dimension, 1) for given in equality_constraints or ()]
    with located("bounds"):
        return Box(ends[0], ends[1], integer=integer, inequalities=inequalities, equalities=equalities)


def _column(given: Any, dimension: int) -> int:
    if not -dimension <= (column := whole_number(given)) < dimension:
        raise InputError(f"there is no column {column}")
    return column


def _row(given: Any, dimension: int, sign: int) -> tuple[list[Fraction], Fraction]:
    if not isinstance(given, Sequence) or len(given) != 3:
        raise InputError("give a list of triples (indices, coefficients, right side)")
    indices, coefficients, bound = map(ExactArray.of, given)
    if indices.shape[1:] == (2,):
        if indices.nearest[:, 0].any():
            raise InputError("a constraint between the points of a batch is not supported")
        indices = indices.take((slice(None), 1))
    if len(indices.shape) != 1 or indices.shape != coefficients.shape or bound.nearest.size != 1:
        raise InputError("give one coefficient for each index, and one number as the right side")
    row = [Fraction(0)] * dimension
    for index, coefficient in zip(indices.values(), coefficients.values(), strict=True):
        row[_column(index, dimension)] += sign * finite(coefficient)
    return row, sign * finite(bound.reshape(-1).at(0))
