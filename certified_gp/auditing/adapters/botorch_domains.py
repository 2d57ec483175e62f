"""The points that one of BoTorch's optimisers may pick, from the arguments of its call."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np
import torch
from scipy.spatial import ConvexHull

from certified_gp.auditing.adapters.common import doubles
from certified_gp.domains.box import Box
from certified_gp.domains.domain import PointList, Space
from certified_gp.domains.restrictions import Condition
from certified_gp.numbers.exact.arrays import ExactArray
from certified_gp.numbers.exact.errors import InputError, located
from certified_gp.numbers.exact.scalars import finite, whole_number

_PLAIN_SEARCHES = ("gen_candidates_scipy", "gen_candidates_torch")
_MOST_CUTS, _MOST_FACES, _MOST_HULL_COLUMNS = 100, 40, 4

_Levels: TypeAlias = dict[int, list[float]]
"""The values of each column that a list of fixed features varies. A *combination* has one for each."""


def space_of_call(arguments: Mapping[str, Any], is_joint: bool = False) -> Space:
    """Where the call has a limit that numbers cannot state, the space only encloses those points.

    Post-processing is such a limit even if it gave only whole numbers, since it may give others elsewhere. A
    batch `is_joint` if the optimiser moved all its points together.
    """
    bounds = arguments["bounds"].detach().clone()
    if bounds.ndim != 2 or len(bounds) != 2:
        raise InputError("bounds: give a 2 × d tensor, with the low ends in its first row")
    given = arguments.get("fixed_features_list") or [arguments.get("fixed_features") or {}]
    with located("fixed_features"):
        settings = [_single_values(each, bounds) for each in given]
    shared = sorted(set.intersection(*map(set, settings)))
    for column in set().union(*settings):
        values = [each[column] for each in settings if column in each]
        values += [] if column in shared else bounds[:, column].tolist()
        bounds[:, column] = bounds.new_tensor([min(values), max(values)])
    levels = {c: sorted({each[c] for each in settings}) for c in shared if bounds[0, c] < bounds[1, c]}
    combinations = sorted({tuple(each[column] for column in levels) for each in settings})
    cuts = [*dict.fromkeys(_cuts(combinations, levels))]

    search = arguments.get("gen_candidates")
    is_narrowed = (
        any(len(each) != len(shared) for each in given)
        or len(cuts) > _MOST_CUTS
        or arguments.get("nonlinear_inequality_constraints")
        or arguments.get("post_processing_func") is not None
        or (search is not None and getattr(search, "__name__", "") not in _PLAIN_SEARCHES)
    )
    rows: dict[str, Any] = {}
    for key, name, sign in (
        ("inequalities", "inequality_constraints", -1),
        ("equalities", "equality_constraints", 1),
    ):
        triples = arguments.get(name) or []
        # Indices in pairs tie the points of a batch to one another.
        kept = [triple for triple in triples if not is_joint or triple[0].ndim == 1]
        is_narrowed = is_narrowed or len(kept) < len(triples)
        with located(name):
            rows[key] = [_row(triple, bounds.shape[1], sign) for triple in kept]
    with located("bounds"):
        box = Box(bounds[0], bounds[1], integer=arguments.get("integer", ()), values=levels, **rows)
    space = Space.in_parameters(box, "enclosing" if is_narrowed else "read")
    conditions = [*space.restrictions.conditions, *(_condition(cut, levels) for cut in cuts[:_MOST_CUTS])]
    conditions += _faces(combinations, levels) if cuts else []
    return replace(space, restrictions=replace(space.restrictions, conditions=tuple(conditions)))


def _single_values(fixed: Mapping[int, Any], bounds: Any) -> dict[int, float]:
    """In the type of the bounds. A column may also be held at another value for each restart."""
    values = {c: torch.tensor(doubles(v)).to(bounds) for c, v in fixed.items() if v is not None}
    return {_column(c, bounds.shape[1]): value.item() for c, value in values.items() if value.numel() == 1}


def _column(given: Any, dimension: int) -> int:
    if not -dimension <= (column := whole_number(given)) < dimension:
        raise InputError(f"there is no column {column}")
    return column % dimension


def _row(given: Any, dimension: int, sign: int) -> tuple[list[Fraction], Fraction]:
    """BoTorch's constraint (indices, coefficients, b) means Σ coefficient · x[index] ≥ b, or else = b."""
    if not isinstance(given, Sequence) or len(given) != 3:
        raise InputError("give a list of triples (indices, coefficients, right side)")
    indices, coefficients, bound = map(ExactArray.of, given)
    if indices.shape[1:] == (2,):
        if indices.nearest[:, 0].any():
            raise InputError("a constraint between the points of a batch is not supported")
        indices = indices.take(np.s_[:, 1])
    if len(indices.shape) != 1 or indices.shape != coefficients.shape or bound.nearest.size != 1:
        raise InputError("give one coefficient for each index, and one number as the right side")
    row = [Fraction(0)] * dimension
    for index, coefficient in zip(indices.values(), coefficients.values(), strict=True):
        row[_column(index, dimension)] += sign * finite(coefficient)
    return row, sign * finite(bound.reshape(-1).at(0))


_Cut: TypeAlias = tuple[tuple[int, tuple[float, ...]], ...]
"""Some columns, each with some values. No listed combination has one of those values in each column."""


def _cuts(combinations: list[tuple[float, ...]], levels: _Levels) -> Iterator[_Cut]:
    """Together they rule out each combination of the levels that is not listed.

    Such a combination follows a listed one up to some position, and there has a value that none of them has.
    """
    columns = list(levels)
    for position, (column, values) in enumerate(levels.items()):
        following: dict[tuple[float, ...], set[float]] = {}
        for each in combinations:
            following.setdefault(each[:position], set()).add(each[position])
        for start, seen in following.items():
            if not (missing := tuple(value for value in values if value not in seen)):
                continue
            cut = dict(enumerate(start))
            for dropped in range(position):
                rest = {at: value for at, value in cut.items() if at != dropped}
                alike = (each for each in combinations if all(each[at] == v for at, v in rest.items()))
                cut = rest if all(each[position] in seen for each in alike) else cut
            yield (*((columns[at], (value,)) for at, value in cut.items()), (column, missing))


def _condition(cut: _Cut, levels: _Levels) -> Condition:
    """Each column counts 1 if it has one of the cut's values, and not all may."""
    terms = {column: tuple(Fraction(v in values) for v in levels[column]) for column, values in cut}
    return Condition(terms, Fraction(len(cut) - 1))


def _faces(combinations: list[tuple[float, ...]], levels: _Levels) -> Iterator[Condition]:
    """The faces of the convex hull. They rule out nothing more, but a proof over cells can use them.

    Floats only suggest each direction, and its bound is the exact maximum over the combinations.
    """
    if not len(levels) < len(combinations) or len(levels) > _MOST_HULL_COLUMNS:
        return
    normals = ConvexHull(combinations, qhull_options="QJ").equations[:, :-1]
    for normal in np.unique(normals.astype(np.float32).round(6), axis=0)[:_MOST_FACES].tolist():
        terms = {
            column: {value: Fraction(weight) * Fraction(value) for value in levels[column]}
            for column, weight in zip(levels, normal, strict=True)
        }
        bound = max(sum(terms[c][v] for c, v in zip(levels, each, strict=True)) for each in combinations)
        yield Condition({c: tuple(term.values()) for c, term in terms.items()}, Fraction(bound))


def choices_of_call(arguments: Mapping[str, Any], points: Any) -> tuple[PointList, int]:
    """The choices, of which some were ruled out as the optimiser does it, and the row of the last point."""
    choices, avoided = arguments["choices"].detach(), arguments.get("X_avoid")
    allowed = np.ones(len(choices), dtype=bool)

    def rows_of(point: Any) -> Any:
        return np.flatnonzero(allowed & (choices == point).all(dim=-1).cpu().numpy())

    for indices, weights, bound in arguments.get("inequality_constraints") or ():
        allowed &= ((choices[..., indices] * weights).sum(dim=-1) >= bound).cpu().numpy()
    if arguments["unique"]:
        for point in () if avoided is None else avoided:
            allowed[rows_of(point)] = False
        for point in points[:-1]:
            # A point that is listed twice can be picked twice.
            allowed[rows_of(point)[0]] = False
    return PointList((ExactArray(doubles(choices)),), allowed, source="read"), int(rows_of(points[-1])[0])
