"""A check that a rule was read as the library means it.

The rule's formula is applied to the library's own means and variances, and must give its own scores.
So the check does not depend on how accurate those are, and it proves nothing about them.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from certified_gp.acquisitions.score import ApproxMarginal
from certified_gp.auditing.adapters.common import UnsupportedModelError
from certified_gp.auditing.rule import Rule
from certified_gp.auditing.snapshot import Predictions, Surrogate
from certified_gp.numbers.exact.arrays import Floats

_TOLERANCES = {"float64": 1e-5, "float32": 1e-2}
# Further out in the tail, a library's own formula may lose its digits. That is for the audit to report.
_LEAST_LOG, _LEAST_LOG_OF_PLAIN_SCORE = -300, -18


@np.errstate(all="ignore")
def require_scores(
    rule: Rule,
    given: Predictions,
    outputs: Sequence[Surrogate],
    constraints: Mapping[str, Any],
    precision: str,
) -> None:
    """`given` holds the moments of the whole objective, and the scores. `constraints` is that field."""
    score, marginals = rule.within({"constraints": constraints}).score, {}
    for position, each in enumerate([given, *(output.predictions for output in outputs)]):
        if each.mean is not None and (deviation := each.deviations()) is not None:
            marginals[position] = ApproxMarginal(each.mean, deviation)
    if given.scores is None or not marginals.keys() >= {0, *score.outputs}:
        return None
    ours, theirs = score.approx_heights(marginals)[0], given.scores
    if not score.is_nonnegative:
        mean, deviation = marginals[0][:2]
        sizes = np.abs(mean) + deviation + np.abs(np.abs(ours) - np.abs(mean))
        return _require_small(rule, (ours - theirs) / sizes, _TOLERANCES[precision])
    usable = ours > (_LEAST_LOG if rule.log_scores else _LEAST_LOG_OF_PLAIN_SCORE)
    gaps = (ours - (theirs if rule.log_scores else np.log(theirs))) / (1 + np.abs(ours))
    return _require_small(rule, gaps[usable], _TOLERANCES[precision])


def constraints_field(bounds: Iterable[tuple[Any, Any]], first: int = 1) -> dict[str, Any]:
    """For constraints on the further outputs from the `first` on."""
    numbered = dict(enumerate(bounds, first))
    return {"bounds": numbered} if numbered else {}


@np.errstate(all="ignore")
def require_sampled_scores(rule: Rule, ours: Floats, theirs: Floats, precision: str) -> None:
    """`ours` are the heights that our formula makes of the library's own samples."""
    if not rule.score.is_nonnegative:
        gaps = (ours - theirs) / np.nanmax(np.abs(ours))
    else:
        gaps = (ours - (theirs if rule.log_scores else np.log(theirs))) / (1 + np.abs(ours))
    _require_small(rule, gaps, 10 * _TOLERANCES[precision])


def _require_small(rule: Rule, gaps: Floats, tolerance: float) -> None:
    """A misreading shows at most points, and a library's rounding at a few."""
    gaps = np.abs(gaps[np.isfinite(gaps)])
    if len(gaps) and np.median(gaps) > tolerance:
        raise UnsupportedModelError(
            f"the library's {rule.name or 'rule'} gives other scores than its stored parameters describe, so "
            "it cannot be audited; this version of the library may store them differently"
        )
