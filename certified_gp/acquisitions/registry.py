"""From data to a score. It is the reverse of `Score.fields`."""

from collections.abc import Mapping
from inspect import signature
from typing import Any

from certified_gp.acquisitions.base import KINDS, Acquisition
from certified_gp.acquisitions.constrained import Constrained
from certified_gp.acquisitions.expected_improvement import EI
from certified_gp.acquisitions.sampled import Sampled
from certified_gp.acquisitions.score import SCORES, Score
from certified_gp.acquisitions.weighted import Weighted
from certified_gp.numbers.exact.errors import InputError
from certified_gp.numbers.exact.scalars import shorten

# From the innermost to the outermost.
COMPOSITES = (Weighted, Constrained)


def score_of(given: Any, kinds: Mapping[str, type[Score]] = SCORES) -> Score:
    """From a score, the name of one of the `kinds`, or its fields. A field that is None is left out."""
    if isinstance(given, Score):
        return given
    stated = given if isinstance(given, Mapping) else {"type": given}
    fields = {key: value for key, value in stated.items() if value is not None}
    if not isinstance(name := fields.pop("type", None), str) or (kind := kinds.get(name.lower())) is None:
        raise InputError(
            f"{shorten(name)} is not the name of a score; choose from {', '.join(sorted(kinds))}"
        )
    around = {"samples", *(each.field for each in COMPOSITES)}
    try:
        return composed(kind.from_fields({key: fields[key] for key in fields.keys() - around}), fields)
    except (TypeError, LookupError, AttributeError):
        # The keywords of a sampled score may stand together, under its type.
        usable = {*signature(kind.__init__).parameters, *around, kind.type}
        for key in (key for key in fields if key not in usable):
            raise InputError(f"{kind.type} has no key {shorten(key)}") from None
        given = ", ".join(fields) or "no keys"
        raise InputError(f"{given}: something is missing or malformed for {kind.type}") from None


def acquisition_of(given: Any) -> Acquisition:
    """As `score_of`, for a search, which has one output and needs the exact order of its candidates."""
    if not isinstance(score := score_of(given, KINDS), Acquisition):
        raise InputError(f"a search takes a score of one mean and one variance: {', '.join(sorted(KINDS))}")
    return score


def composed(score: Score, fields: Mapping[str, Any]) -> Score:
    """`score` inside each composite whose field is among `fields`."""
    if fields.get("samples"):
        score = _sampled_improvement(score, fields["samples"], fields.get(Weighted.field))
        fields = {**fields, Weighted.field: None}
    for composite in COMPOSITES:
        if fields.get(composite.field):
            score = composite(score, **fields[composite.field])
    return score


def _sampled_improvement(
    rule: Score, samples: Mapping[str, Any], objective: Mapping[str, Any] | None
) -> Score:
    """The short form of a Monte Carlo EI, which a log may give as `samples` beside an analytic one."""
    if type(rule) is not EI:
        raise InputError("stored draws go with expected improvement only")
    baseline, weights = samples.get("baseline"), objective["weights"] if objective else {0: 1}
    if not samples["tau"] > 0:
        raise InputError("tau: give a finite number above 0")
    if baseline is not None and (rule.best is not None or objective):
        raise InputError("baseline: it takes the place of best, and goes with an objective without weights")
    return Sampled(
        draws=[samples["draws"]],
        sums=[[weights.get(j, 0) for j in range(max(weights) + 1)]],
        objectives=[[1, objective.get("shift", 0) if objective else 0]],
        anchors=None if baseline is None else [baseline],
        best=rule.best,
        xi=rule.xi,
        tau=samples["tau"],
        fat=samples.get("fat", True),
        minimize=rule.minimize,
    )
