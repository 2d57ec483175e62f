"""A check that a rule was read as the library means it.

The rule's formula is applied to the library's own means and variances, and must give its own scores.
So the check does not depend on how accurate those are, and it proves nothing about them.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtr

from certified_gp.auditing.adapters.common import UnsupportedModelError
from certified_gp.auditing.rule import Rule, Samples
from certified_gp.auditing.snapshot import Output, Predictions
from certified_gp.numbers.exact.arrays import Floats
from certified_gp.numbers.exact.scalars import nearest_float

_TOLERANCES = {"float64": 1e-5, "float32": 1e-2}
# Further out in the tail, a library's own formula may lose its digits. That is for the audit to report.
_LEAST_LOG, _LEAST_LOG_OF_PLAIN_SCORE = -300, -18


@np.errstate(all="ignore")
def require_scores(rule: Rule, given: Predictions, outputs: Sequence[Output], precision: str) -> None:
    """`given` holds the moments of the whole objective, and the scores."""
    mean, deviation, scores = given.mean, given.deviations(), given.scores
    if mean is None or deviation is None or scores is None:
        return None
    sign = -1 if rule.minimize else 1
    if rule.kind == "ucb":
        kappa = nearest_float(rule.kappa or 0) if rule.beta is None else np.sqrt(nearest_float(rule.beta))
        gaps = (sign * mean + kappa * deviation - scores) / (np.abs(mean) + (1 + kappa) * deviation)
        return _require_small(rule, gaps, _TOLERANCES[precision])
    u = (sign * (mean - nearest_float(rule.best or 0)) - nearest_float(rule.xi)) / deviation
    logs = log_ndtr(u) if rule.kind == "pi" else np.zeros(len(u))
    if rule.kind == "ei":
        logs = np.log(deviation * (np.exp(-u * u / 2) / np.sqrt(2 * np.pi) + u * ndtr(u)))
    for output in outputs:
        logs = logs + _log_feasibility(output)
    usable = logs > (_LEAST_LOG if rule.log_scores else _LEAST_LOG_OF_PLAIN_SCORE)
    gaps = (logs - (scores if rule.log_scores else np.log(scores))) / (1 + np.abs(logs))
    return _require_small(rule, gaps[usable], _TOLERANCES[precision])


def _log_feasibility(output: Output) -> Floats | float:
    mean, deviation = output.predictions.mean, output.predictions.deviations()
    if not output.is_constraint or mean is None or deviation is None:
        return 0.0
    low = ((-np.inf if output.low is None else nearest_float(output.low)) - mean) / deviation
    high = ((np.inf if output.high is None else nearest_float(output.high)) - mean) / deviation
    logs: Floats = np.log(np.where(low > 0, ndtr(-low) - ndtr(-high), ndtr(high) - ndtr(low)))
    return logs


@np.errstate(all="ignore")
def require_sampled_scores(
    rule: Rule, samples: Samples, means: Floats, covariances: Floats, scores: Floats, precision: str
) -> None:
    """Each of a few candidates has a joint mean and covariance, of the baseline and then itself."""
    tau, gaps = nearest_float(samples.tau), []
    for mean, covariance, score in zip(means, covariances, scores, strict=True):
        try:
            values = mean + samples.draws.nearest @ np.linalg.cholesky(covariance).T
        except np.linalg.LinAlgError:
            continue
        best = nearest_float(rule.best or 0) if samples.baseline is None else values[:, :-1].max(axis=1)
        gains = (values[:, -1] - best) / tau
        logs = np.where(gains < -30, gains, np.log(np.logaddexp(0, gains)))
        if samples.fat:
            logs = np.logaddexp(logs, np.log(0.1) - np.log1p(gains * gains))
        ours = np.log(tau / len(gains)) + logsumexp(logs)
        gaps.append((ours - score) / (1 + abs(ours)))
    _require_small(rule, np.array(gaps), 10 * _TOLERANCES[precision])


def _require_small(rule: Rule, gaps: Floats, tolerance: float) -> None:
    """A misreading shows at most points, and a library's rounding at a few."""
    gaps = np.abs(gaps[np.isfinite(gaps)])
    if len(gaps) and np.median(gaps) > tolerance:
        raise UnsupportedModelError(
            f"the library's {rule.name or 'rule'} gives other scores than its stored parameters describe, so "
            "it cannot be audited; this version of the library may store them differently"
        )
