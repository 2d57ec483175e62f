"""The points that `optimize_acqf` or `optimize_acqf_mixed` could pick, from the arguments of its call."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import torch
from scipy.spatial import ConvexHull

from certified_gp.auditing.adapters.optimizer_boxes import box_of_call
from certified_gp.auditing.adapters.spaces import Region
from certified_gp.domains.box import Box
from certified_gp.domains.restrictions import Condition

_PLAIN_SEARCHES = ("gen_candidates_scipy", "gen_candidates_torch")
_MOST_CUTS, _MOST_FACES, _MOST_HULL_COLUMNS = 100, 40, 4


def region_of_call(arguments: Mapping[str, Any], is_joint: bool) -> Region:
    """Where the call has a limit that numbers cannot state, the region only encloses those points.

    Post-processing is such a limit even if it gave only whole numbers, since it may give others elsewhere. A
    batch `is_joint` if the optimiser moved all its points together.
    """
    bounds = arguments["bounds"].detach().clone()
    given = arguments.get("fixed_features_list") or [arguments.get("fixed_features") or {}]
    settings = [_single_values(each, bounds) for each in given]
    shared = sorted(set.intersection(*map(set, settings)))
    for column in set().union(*settings):
        values = [each[column] for each in settings if column in each]
        values += [] if column in shared else bounds[:, column].tolist()
        bounds[:, column] = bounds.new_tensor([min(values), max(values)])
    listed = [column for column in shared if bounds[0, column] < bounds[1, column]]
    combinations = {tuple(each[column] for column in listed) for each in settings}
    levels = {column: sorted({each[column] for each in settings}) for column in listed}
    cuts = [*dict.fromkeys(_cuts(combinations, list(levels.values())))]

    linear = [arguments.get(name) or [] for name in ("inequality_constraints", "equality_constraints")]
    # Indices in pairs tie the points of a batch to one another.
    kept = [[row for row in rows if row[0].ndim == 1 or not is_joint] for rows in linear]
    integer = [column for column in arguments.get("integer", ()) if column not in shared]
    box = box_of_call(bounds, None, *kept)
    discrete = Box(box.low, box.high, integer=integer, values=levels).restricted(box.rows, ())

    search = arguments.get("gen_candidates")
    is_narrowed = (
        any(len(each) != len(shared) for each in given)
        or len(cuts) > _MOST_CUTS
        or list(map(len, kept)) != list(map(len, linear))
        or arguments.get("nonlinear_inequality_constraints")
        or arguments.get("post_processing_func") is not None
        or (search is not None and getattr(search, "__name__", "") not in _PLAIN_SEARCHES)
    )
    region = Region.of(discrete, "enclosing" if is_narrowed else "read")
    conditions = [_condition(cut, levels) for cut in cuts[:_MOST_CUTS]]
    conditions += _faces(combinations, levels) if cuts else []
    restrictions = replace(region.restrictions, conditions=(*region.restrictions.conditions, *conditions))
    return region._replace(restrictions=restrictions)


def _single_values(fixed: Mapping[int, Any], bounds: Any) -> dict[int, float]:
    """In the type of the bounds. A column may also be held at another value for each restart."""
    values = {c: torch.as_tensor(v, dtype=bounds.dtype) for c, v in fixed.items() if v is not None}
    return {int(c) % bounds.shape[1]: value.item() for c, value in values.items() if value.numel() == 1}


_Cut = tuple[tuple[int, tuple[float, ...]], ...]
"""Some positions, each with some values. No allowed combination has one of its values at each position."""


def _cuts(combinations: set[tuple[float, ...]], levels: list[list[float]]) -> Iterator[_Cut]:
    """Together they rule out each combination of the levels that is not listed.

    Such a combination follows a listed one up to some position, and there has a value that none of them has.
    """
    for position, values in enumerate(levels):
        following: dict[tuple[float, ...], set[float]] = {}
        for each in sorted(combinations):
            following.setdefault(each[:position], set()).add(each[position])
        for start, seen in following.items():
            if len(seen) == len(values):
                continue
            cut = dict(enumerate(start))
            for dropped in range(position):
                rest = {at: value for at, value in cut.items() if at != dropped}
                alike = (each for each in combinations if all(each[at] == v for at, v in rest.items()))
                cut = rest if all(each[position] in seen for each in alike) else cut
            missing = tuple(value for value in values if value not in seen)
            yield (*((at, (value,)) for at, value in cut.items()), (position, missing))


def _faces(combinations: set[tuple[float, ...]], levels: Mapping[int, list[float]]) -> list[Condition]:
    """The faces of the convex hull. They rule out nothing more, but a proof over cells can use them.

    Floats only suggest each direction, and its bound is the exact maximum over the combinations.
    """
    if not len(levels) < len(combinations) or len(levels) > _MOST_HULL_COLUMNS:
        return []
    normals = ConvexHull(sorted(combinations), qhull_options="QJ").equations[:, :-1]
    faces = []
    for normal in np.unique(normals.astype(np.float32).round(6), axis=0)[:_MOST_FACES].tolist():
        terms = {
            column: {value: Fraction(weight) * Fraction(value) for value in levels[column]}
            for column, weight in zip(levels, normal, strict=True)
        }
        bound = max(sum(terms[c][v] for c, v in zip(levels, each, strict=True)) for each in combinations)
        faces.append(Condition({c: tuple(term.values()) for c, term in terms.items()}, Fraction(bound)))
    return faces


def _condition(cut: _Cut, levels: Mapping[int, list[float]]) -> Condition:
    """Each column counts 1 if it has one of the cut's values, and not all may."""
    columns = list(levels)
    terms = {columns[at]: tuple(Fraction(v in values) for v in levels[columns[at]]) for at, values in cut}
    return Condition(terms, Fraction(len(cut) - 1))
