"""The short form in which a log may give a Monte Carlo expected improvement, as `samples` beside an EI."""

from collections.abc import Mapping
from typing import Any

from certified_gp.acquisitions.expected_improvement import EI
from certified_gp.acquisitions.sampled import Sampled
from certified_gp.acquisitions.score import Score
from certified_gp.numbers.exact.errors import InputError


def sampled_improvement(
    rule: Score, samples: Mapping[str, Any], objective: Mapping[str, Any] | None
) -> Sampled:
    """`objective` has the weights and the shift, if the rule is of a weighted sum."""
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
