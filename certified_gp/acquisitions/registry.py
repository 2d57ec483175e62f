"""From data to a score. It is the reverse of `Score.fields`."""

from collections.abc import Mapping
from typing import Any

from certified_gp.acquisitions.base import acquisition_of
from certified_gp.acquisitions.composite import Composite
from certified_gp.acquisitions.constrained import Constrained
from certified_gp.acquisitions.monte_carlo import sampled_improvement
from certified_gp.acquisitions.score import SCORES, Score
from certified_gp.acquisitions.weighted import Weighted
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import shorten

# From the innermost to the outermost.
COMPOSITES: tuple[type[Composite], ...] = (Weighted, Constrained)


def score_of(given: Any) -> Score:
    """From a score, the name of one, or its fields. A field that is None is left out."""
    if isinstance(given, Score):
        return given
    if not isinstance(given, Mapping):
        return acquisition_of(given)
    fields = {name: value for name, value in given.items() if value is not None}
    if (kind := SCORES.get(name := str(fields.pop("type", "")).lower())) is None:
        raise InputError(
            f"{shorten(name)} is not the name of a score; choose from {', '.join(sorted(SCORES))}"
        )
    around = {name: fields.pop(name, None) for name in ("samples", *(each.field for each in COMPOSITES))}
    try:
        score = kind.from_fields(fields)
    except TypeError:
        raise InputError(f"{', '.join(fields)}: these are not the parameters of {name}") from None
    return composed(score, around)


def composed(score: Score, fields: Mapping[str, Any]) -> Score:
    """`score` inside each composite whose field is among `fields`."""
    if fields.get("samples"):
        score = sampled_improvement(score, fields["samples"], fields.get(Weighted.field))
        fields = {**fields, Weighted.field: None}
    if score.channels and fields.get(Weighted.field):
        raise InputError("weight: a sampled score has its weights in its own sums and objectives")
    for composite in COMPOSITES:
        if fields.get(composite.field):
            score = composite.around(score, fields[composite.field])
    return score
